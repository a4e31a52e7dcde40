"""Whatever a guest has missed, it ends with the host's world."""

import logging
import random
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import pytest
from panda3d.core import NodePath, Point3

from dxmessaging import ANY, BroadcastMessage, UntargetedMessage, retained
from dxmessaging.codec import CodecError
from dxmessaging.net import Cause, Disconnected, Guest, GuestJoined, Host, NetworkError, Protocol
from panda_bridge import MessageAwareComponent, load_game, save_game, share
from tests.messages import Health
from tests.net.conftest import Steer

pytestmark = pytest.mark.dx_no_trace


@retained
@dataclass(frozen=True)
class Level(UntargetedMessage):
    number: int


@retained
@dataclass(frozen=True)
class Holds(BroadcastMessage):
    thing: NodePath


@dataclass(frozen=True)
class Stats:
    strength: int


GAME = Protocol(orders=[Steer], news=[Level, Holds, Health])


class Thing(MessageAwareComponent):
    pass


def add(machine, parent, name, is_game_object=True):
    node = parent.attach_new_node(name)
    if is_game_object:
        machine.scene.attach(node, Thing())
    return node


def load(machine, number=1, is_game_object=False, swaps_late=False):
    old = machine.root.find("level")
    if old and not swaps_late:
        old.remove_node()
    level = add(machine, machine.root, "level", is_game_object)
    level.set_tag("id", str(number))
    for place, name in enumerate(("coin", "coin", "coin", "chest", "sword")):
        add(machine, level, name).set_tag("id", f"{number}.{place}")
    if old:
        old.remove_node()
    return level


def with_kinds(machine, **how):
    def orc(label="", parent=None):
        node = add(machine, parent or machine.root, "orc")
        node.set_tag("id", label)
        add(machine, node, "helmet")
        return node

    machine.scene.kinds["orc"] = orc
    listen(machine, Level, lambda level: load(machine, level.number, **how))


def listen(machine, cls, listener, **where):
    machine.scene.attach(machine.root).token.register(cls, listener, **where)


def world(machine):
    def describe(node):
        return f"{node}#{node.get_tag('id')} {machine.bus.latest(Health, source=node)}"

    return sorted(map(describe, machine.root.find_all_matches("**/*;+s")))


def come_back(game, guest, dx_step):
    game.cut(guest)
    dx_step(2)
    return lambda: (guest.end.rejoin(), dx_step(8))


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert not [r.message for r in caplog.get_records("call") if r.levelno >= logging.WARNING]


@pytest.mark.parametrize("seed", range(16))
def test_early_late_and_returning_guests_have_the_hosts_world(dx_network, dx_step, seed):
    rng, how = random.Random(seed), {"is_game_object": seed % 2, "swaps_late": seed % 4 > 1}
    game = dx_network(GAME, 2, latency=0.02, setup=partial(with_kinds, **how))
    host = game.host
    Level(0).emit(host.bus)
    for turn in range(1, 40):
        things = [each.node for each in host.scene.components(Thing) if each.node.name != "level"]
        act, guest = rng.randrange(10), rng.choice(game.guests)
        if act == 0:
            Level(turn).emit(host.bus)
        elif act < 3:
            host.shared.spawn("orc", str(turn), rng.choice([host.root, *things]))
        elif act < 5 and things:
            rng.choice(things).remove_node()
        elif act < 7 and things:
            Health(turn).emit_from(rng.choice(things), host.bus)
        elif act == 7 and guest.end.connected:
            game.cut(guest)
        elif act == 8 and not guest.end.connected:
            guest.end.rejoin()
        elif act == 9 and len(game.guests) < 4:
            game.join()
        dx_step(rng.randrange(3))
    dx_step(8)
    for guest in game.guests:
        guest.end.connected or guest.end.rejoin()
    game.join()
    dx_step(8)
    for thing in host.scene.components(Thing):
        thing.broadcast(Health(len(str(thing.node))))
    dx_step(4)
    for guest in game.guests:
        assert world(guest) == world(host)


def test_a_grant_follows_its_node_and_ends_with_it(dx_network, dx_step, log):
    game = dx_network(GAME, latency=0.05, setup=with_kinds)
    host, (guest,) = game.host, game.guests
    listen(host, Steer, lambda order, at: log.append(order.angle), target=ANY)
    Level(1).emit(host.bus)
    dx_step(5)
    chest = host.scene.components(Thing)[3]
    for address in ("level/sword", "level/chest", chest, ("lid", (chest.node,))):
        host.end.grant(1, address)
    host.scene.find("level/sword").reparent_to(host.scene.find("level/chest"))
    Steer(1).emit_at("level/sword", guest.bus)
    dx_step(5)
    Steer(2).emit_at("level/chest", guest.bus)  # level 1's, and it crosses the change
    Steer(3).emit_at(guest.scene.components(Thing)[3], guest.bus)
    Level(2).emit(host.bus)
    assert not host.end._holders
    host.end.grant(1, "level/chest")
    dx_step(5)
    Steer(4).emit_at("level/chest", guest.bus)
    dx_step(5)
    assert log == [1, 4]


def test_an_avatar_with_a_namesake_sends_an_order_from_awake(dx_network, dx_step, log):
    class Avatar(MessageAwareComponent):
        def awake(self):
            self.send(Steer(1), self.node)

    def setup(machine):
        def avatar(player):
            node = machine.root.attach_new_node("avatar")
            if getattr(machine.end, "number", 0) == player:
                machine.scene.attach(node, Avatar())
            return node

        machine.scene.kinds["avatar"] = avatar

    game = dx_network(GAME, 0, setup=setup)
    host, own = game.host, {}
    listen(host, Steer, lambda _, at: log.append(at == own[host.end.sender]), target=ANY)

    def welcome(joined):
        own[joined.guest] = host.shared.spawn("avatar", joined.guest)
        host.end.grant(joined.guest, own[joined.guest])

    listen(host, GuestJoined, welcome)
    game.join(), game.join()
    dx_step(8)
    assert log == [True, True]


def test_a_late_guest_finds_a_moved_sword_and_a_stand_in_for_the_dead(dx_network, dx_step):
    game = dx_network(GAME, 0, setup=with_kinds)
    host = game.host
    Level(1).emit(host.bus)
    hero, sword, chest = host.shared.spawn("orc"), *map(host.scene.find, ("**/sword", "**/chest"))
    Holds(sword).emit_from(hero, host.bus)
    Holds(chest).emit_from(sword, host.bus)
    host.shared.spawn("orc", "in the chest", chest).reparent_to(host.root)
    sword.reparent_to(hero)
    chest.remove_node()
    late = game.join()
    dx_step(5)
    sword = late.scene.find("level/sword")
    hero, survivor = sorted(late.scene.find_all("orc"), key=lambda orc: orc.get_tag("id"))
    assert late.bus.latest(Holds, source=hero).thing == sword and not late.root.find("**/chest")
    assert late.bus.latest(Holds, source=sword).thing.name == "a removed node"
    assert survivor.get_tag("id") == "in the chest"


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("is_flat", [False, True])
def test_state_waits_for_a_level_that_is_loading(dx_network, dx_step, is_late, is_flat):
    def build(machine):
        level = machine.root if is_flat else add(machine, machine.root, "level", False)
        return [add(machine, level, name) for name in ("door", "coin", "coin", "key")]

    game = dx_network(GAME, 0 if is_late else 1, setup=with_kinds)
    host = game.host
    door, coin, _, key = build(host)
    Health(1).emit_from(door, host.bus)
    kept, gone = (host.shared.spawn("orc", label, door) for label in ("kept", "gone"))
    host.shared.spawn("orc", "rider", kept)
    host.shared.sync(door)
    door.set_x(5)
    for node in (kept, gone, key):
        Health(2).emit_from(node, host.bus)
    for node in (gone, coin, key, kept.find("helmet")):
        node.remove_node()
    guest = game.join() if is_late else game.guests[0]
    for _ in range(20):
        door.set_x(door, 1)
        dx_step()
    assert world(guest) == []
    build(guest)
    dx_step(15)
    assert world(guest) == world(host) and guest.root.find("**/door").get_x() == 25


def test_a_level_that_is_loaded_again_as_a_guest_joins(dx_network, dx_step):
    game = dx_network(GAME, 0, setup=lambda machine: (with_kinds(machine), load(machine, 0)))
    host = game.host
    listen(host, GuestJoined, lambda joined: Level(joined.guest).emit(host.bus))
    for _ in range(3):
        game.join()
        dx_step(5)
        Health(1).emit_from("level/chest", host.bus)
        dx_step(2)
        assert all(world(guest) == world(host) for guest in game.guests)


def test_a_whole_level_as_a_kind(dx_network, dx_step):
    game = dx_network(GAME, setup=lambda each: each.scene.kinds.update(cave=partial(load, each)))
    cave = game.host.shared.spawn("cave")
    cave.find("coin").remove_node()
    Health(3).emit_from(cave.find("coin"), game.host.bus)
    game.join()
    dx_step(5)
    assert all(world(guest) == world(game.host) for guest in game.guests)
    cave.remove_node()
    dx_step(2)
    assert not any(map(world, game.guests))


def test_what_is_one_ends_own_is_left_alone(dx_network, dx_base, dx_step):
    game, own = dx_network(GAME, setup=with_kinds), []
    for machine in (game.host, *game.guests):
        machine.scene.base.camera = camera = machine.root.attach_new_node("camera")
        own.append([machine.scene.spawn("orc"), add(machine, camera, "gun")])
        own[-1].append(add(machine, machine.root, "plain", False))
        own[-1].append(pooled := add(machine, machine.root, "pooled"))
    before = world(game.guests[0])
    game.host.scene.game_object(own[0].pop()).destroy(keep_node=True)
    for node in own[0]:
        node.remove_node()
    dx_step(3)
    assert world(game.guests[0]) == before and game.guests[0].scene.game_object(pooled)


def test_parts_go_with_their_whole_as_on_the_host(dx_network, dx_step, log):
    class Looks(MessageAwareComponent):
        def on_destroy(self):
            log.append(bool(self.node.find("helmet")))

    game = dx_network(GAME, setup=with_kinds)
    orc = game.host.shared.spawn("orc")
    dx_step(2)
    for machine in (game.host, *game.guests):
        machine.scene.attach("orc", Looks())
    orc.remove_node()
    dx_step(2)
    assert log == [True, True]


@pytest.mark.parametrize("has_a_new_host", [False, True])
def test_joining_afresh_in_the_same_scene(dx_network, dx_step, has_a_new_host):
    game = dx_network(GAME, setup=with_kinds)
    host, (guest,) = game.host, game.guests
    Level(1).emit(host.bus), Level(2).emit(host.bus)
    first, _ = host.shared.spawn("orc", "first"), host.shared.spawn("orc", "second")
    dx_step(3)
    guest.shared.close()
    first.remove_node()
    if has_a_new_host:
        host = (game := dx_network(GAME, 0, setup=with_kinds)).host
        Level(7).emit(host.bus)
    Health(1).emit_from(host.shared.spawn("orc", "third"), host.bus)
    Health(2).emit_from("level/chest", host.bus)
    with game._network:
        share(guest.scene, Guest(GAME, host.end.invitation, guest.bus))
    dx_step(5)
    assert world(guest) == world(host)


def test_a_returning_guest_keeps_what_has_not_changed(dx_network, dx_step):
    game = dx_network(GAME, setup=with_kinds)
    host, (guest,) = game.host, game.guests
    Level(1).emit(host.bus)
    host.shared.spawn("orc")
    dx_step(3)
    things = guest.scene.components(Thing)
    come_back(game, guest, dx_step)()
    assert guest.end.connected and guest.scene.components(Thing) == things and len(things) == 7


def test_kinds_are_compared_and_a_later_one_is_waited_for(dx_network, dx_step, log, caplog):
    game = dx_network(GAME)
    with_kinds(game.host)
    game.host.shared.spawn("orc")
    late = game.join()
    late.scene.kinds["imp"] = NodePath
    listen(late, Disconnected, lambda news: log.append((news.cause, news.reason)))
    dx_step(5)
    assert log == [(Cause.MISMATCH, "the host has the kind 'orc', and the guest does not")]
    caplog.clear()
    with_kinds(game.guests[0])
    dx_step()
    assert world(game.guests[0]) == world(game.host)


def test_the_news_of_a_failed_spawn_is_sent_and_the_spawn_is_not(dx_network, dx_step):
    def setup(machine):
        def tower():
            Health(9).emit_from(castle, machine.bus)
            raise OSError("no model")

        castle, machine.scene.kinds["tower"] = add(machine, machine.root, "castle"), tower

    game = dx_network(GAME, setup=setup)
    with pytest.raises(OSError, match="no model"):
        game.host.shared.spawn("tower")
    game.join()
    dx_step(5)
    assert [world(guest) for guest in game.guests] == [["render/castle# Health(points=9)"]] * 2


def test_a_kinds_annotations_declare_its_dataclasses(dx_network, dx_step, log):
    def setup(machine):
        def orc(place: Point3, *more: Stats, crew: list[Stats], other=None):
            log.append((place, more, crew))
            return machine.root.attach_new_node("orc")

        share(machine.scene, machine.end, {"orc": orc})

    shared = dx_network(GAME, setup=setup).host.shared
    shared.spawn("orc", (1, 2, 3), Stats(1), crew=[Stats(2)])
    dx_step(2)
    assert log == [((1, 2, 3), (Stats(1),), [Stats(2)])] * 2
    with pytest.raises(CodecError, match="Argument other of 'orc' holds a Stats"):
        shared.spawn("orc", Point3(), crew=[], other=Stats(3))
    with pytest.raises(NetworkError, match="over 1 MB"):
        shared.spawn("orc", Point3(), crew=[], other=bytes(2**20))
    assert len(log) == 2


def test_a_long_game_leaves_little_for_a_late_guest(dx_network, dx_step):
    game = dx_network(GAME, setup=with_kinds)
    host = game.host
    add(host, host.root, "spark")
    for _ in range(300):
        add(host, host.root, "spark").remove_node()
        host.shared.sync(orc := host.shared.spawn("orc"))
        orc.remove_node()
    dx_step(2)
    assert sum(len(data) for _, data in host.end.sharing.for_newcomer()) < 100


def test_an_order_finds_a_node_that_only_the_guest_built_where_it_is_now(dx_network, dx_step, log):
    game = dx_network(GAME)
    host, (guest,) = game.host, game.guests
    hand = add(host, hero := add(host, host.root, "hero"), "hand")
    host.end.grant(1, hand)
    hero.reparent_to(add(host, host.root, "boat"))
    listen(host, Steer, lambda _, at: log.append(at), target=ANY)
    Steer(1).emit_at(
        add(guest, add(guest, add(guest, guest.root, "boat"), "hero"), "hand"), guest.bus
    )
    dx_step(2)
    assert log == [hand]


def test_a_guest_that_becomes_a_host_shares_the_spawns_that_it_has(dx_network, dx_step):
    old, new = (dx_network(GAME, setup=with_kinds) for _ in range(2))
    heir, joiner = old.guests[0], new.guests[0]
    old.host.shared.spawn("orc", "rider", old.host.shared.spawn("orc", "horse"))
    dx_step(2)
    heir.shared.close(), joiner.shared.close()
    with old._network:
        share(heir.scene, host := Host(GAME, heir.bus)).spawn("orc", "new")
        share(joiner.scene, Guest(GAME, host.invitation, joiner.bus))
    dx_step(5)
    assert world(joiner) == world(heir) and len(world(heir)) == 6


def test_a_levels_sword_outlasts_the_hero_of_an_earlier_visit(dx_network, dx_step):
    def setup(machine):
        with_kinds(machine), load(machine)
        listen(machine, Holds, lambda holds, hero: holds.thing.reparent_to(hero), source=ANY)

    game = dx_network(GAME, setup=setup)
    host, (guest,) = game.host, game.guests
    Holds(host.scene.find("level/sword")).emit_from(host.shared.spawn("orc"), host.bus)
    dx_step(2)
    guest.shared.close()
    with game._network:
        share(guest.scene, Guest(GAME, host.end.invitation, guest.bus))
    dx_step(5)
    assert world(guest) == world(host) and guest.root.find("orc/sword")


def test_a_load_on_the_host_reaches_every_guest(dx_network, dx_step, tmp_path):
    def setup(machine):
        def camp():
            level = load(machine)
            if isinstance(machine.end, Host):
                machine.shared.sync(machine.shared.spawn("orc", "guard", level))
            return level

        with_kinds(machine)
        machine.scene.kinds["camp"] = camp

    game = dx_network(GAME, setup=setup)
    host = game.host
    camp = host.shared.spawn("camp")
    host.shared.spawn("orc", "scout")
    camp.find("chest").remove_node()
    camp.find("orc").set_x(7)
    save_game(host.scene, tmp_path / "a.save")
    saved = world(host)
    camp.find("sword").remove_node(), camp.find("orc").set_x(9), host.shared.spawn("orc", "later")
    dx_step(15)
    load_game(host.scene, tmp_path / "a.save")
    game.join()
    dx_step(15)
    assert world(host) == saved
    for guest in game.guests:
        assert world(guest) == saved
        assert guest.root.find("level/orc").get_x() == 7


def with_caves(machine):
    with_kinds(machine)
    machine.scene.kinds["cave"] = lambda number=1: add_cave(machine, number)


def add_cave(machine, number):
    cave = add(machine, machine.root, "cave")
    for node in (cave, add(machine, add(machine, cave, "chest"), "key")):
        node.set_tag("id", str(number))
    return cave


def places(machine):
    return sorted(f"{node} {node.get_x():.1f}" for node in machine.root.find_all_matches("**/*"))


def warnings_in(caplog):
    text = caplog.text
    caplog.clear()
    return text


def test_a_returning_guest_loses_what_is_stale_before_it_hears_the_state(dx_network, dx_step, log):
    game = dx_network(GAME, setup=with_caves)
    host, (guest,) = game.host, game.guests
    cave = host.shared.spawn("cave", 1)
    Level(1).emit(host.bus)
    dx_step(2)
    rejoin = come_back(game, guest, dx_step)
    cave.remove_node(), host.bus.forget(Level)
    Health(1).emit_from(host.shared.spawn("cave", 2), host.bus)

    def look():
        log.append((guest.scene.find("cave").get_tag("id"), guest.bus.latest(Level)))

    listen(guest, Health, look, source=ANY)
    rejoin()
    assert log == [("2", None)]


@pytest.mark.parametrize("home", ["cave", "cave/chest"])
@pytest.mark.parametrize("frames", [0, 2])
def test_a_synced_part_outlives_its_home_for_every_guest(dx_network, dx_step, home, frames):
    game = dx_network(GAME, 2, setup=with_caves)
    host, away = game.host, game.guests[1]
    key = host.shared.spawn("cave", 1).find("**/key")
    dx_step(2)
    rejoin = come_back(game, away, dx_step)
    host.shared.sync(key)
    key.reparent_to(host.shared.spawn("orc"))
    frames and dx_step(frames)
    host.scene.find(home).remove_node()
    host.shared.teleport(key)
    game.join(), rejoin(), come_back(game, away, dx_step)()
    assert all(world(guest) == world(host) for guest in game.guests)
    rejoin = come_back(game, away, dx_step)
    key.remove_node()
    game.join(), rejoin()
    assert all(world(guest) == world(host) for guest in game.guests)
    assert len(host.end.sharing._spawns) == 1 + (home != "cave")


def test_a_part_that_nothing_can_build_again_is_reported(dx_network, dx_step, caplog):
    host = (game := dx_network(GAME, setup=with_caves)).host
    Level(1).emit(host.bus)
    sword, key = host.scene.find("**/sword"), host.shared.spawn("cave").find("**/key")
    host.shared.sync(sword)
    sword.reparent_to(host.root), key.reparent_to(host.root)
    Level(2).emit(host.bus), host.scene.find("cave").remove_node()
    with pytest.raises(NetworkError, match="Sync it before"):
        host.shared.sync(key)
    game.join()
    dx_step(5)
    assert "never get render/sword" in warnings_in(caplog)


@pytest.mark.parametrize("own", [("cave", 1), ("cave", 2), ("orc", 1)])
def test_two_ends_own_spawns_are_one_only_if_alike(dx_network, dx_step, caplog, log, own):
    game = dx_network(Protocol(orders=[Holds], news=[Health]), setup=with_caves)
    host, (guest,), is_alike = game.host, game.guests, own == ("cave", 1)
    cave = host.scene.spawn("cave", 1)
    mine = guest.scene.spawn(own[0], own[1] if own[0] == "cave" else "1")
    host.shared.sync(cave), cave.set_x(5), host.end.grant(1, cave)
    Health(1).emit_from(cave, host.bus)
    listen(host, Holds, lambda: log.append("order"), source=ANY)
    Holds(mine).emit_from(mine, guest.bus)
    dx_step(5)
    seen = mine.get_x() == 5, bool(guest.bus.latest(Health, source=mine)), bool(log)
    assert seen == (is_alike,) * 3 and ("shared.spawn" in warnings_in(caplog)) != is_alike
    cave.remove_node()
    dx_step(3)
    assert bool(guest.root.children) != is_alike


@pytest.mark.parametrize("is_caught_up", [False, True])
def test_a_removal_waits_for_a_level_and_spares_a_namesake(
    dx_network, dx_step, caplog, is_caught_up
):
    game = dx_network(GAME)
    host, (guest,) = game.host, game.guests
    add(host, host.root, "door"), add(host, host.root, "coin").remove_node()
    dx_step(24 if is_caught_up else 2, dt=0.5)
    for name in ("coin", "door")[: 1 + is_caught_up]:
        add(guest, guest.root, name)
    dx_step(2)
    assert bool(guest.root.find("coin")) == ("coin is kept" in warnings_in(caplog)) != is_caught_up


def test_a_spawn_is_placed_as_in_its_first_frame(dx_network, dx_step):
    game = dx_network(GAME, setup=with_kinds)
    horse, rider = (game.host.shared.spawn("orc") for _ in range(2))
    horse.set_x(4), rider.reparent_to(horse), rider.find("helmet").set_x(1)
    dx_step()
    game.join()
    dx_step(5)
    assert all(places(guest) == places(game.host) for guest in game.guests)


def test_a_load_keeps_grants_and_syncs_and_drops_news(dx_network, dx_step, tmp_path, log):
    game = dx_network(GAME, setup=with_caves)
    host, (guest,) = game.host, game.guests
    hero, cave = host.shared.spawn("orc"), host.shared.spawn("cave")
    host.end.grant(1, hero), host.end.grant(1, (cave.find("chest"), 1))
    hero.set_x(3), host.shared.sync(hero, mover=1)
    dx_step(2)
    cave.find("**/key").set_x(2)
    save_game(host.scene, tmp_path / "a.save")
    host.end.grant(1, host.shared.spawn("orc", "later"))
    Level(1).emit(host.bus)
    listen(host, Steer, lambda order: log.append(order.angle), target=ANY)
    for _ in range(2):
        dx_step(2)
        load_game(host.scene, tmp_path / "a.save")
    dx_step(3)
    assert places(guest) == places(host) and guest.bus.latest(Level) is None
    Steer(1).emit_at("orc", guest.bus)
    Steer(2).emit_at((guest.scene.find("cave/chest"), 1), guest.bus)
    guest.scene.find("orc").set_x(8)
    dx_step(20)
    assert log == [1, 2] and host.scene.find("orc").get_x() == 8 and len(host.end._holders) == 2


def test_another_games_save_gives_no_grant_for_something_else(dx_network, dx_step, tmp_path):
    old, new = (dx_network(GAME, setup=with_kinds).host for _ in range(2))
    old.shared.spawn("orc", "Ann").set_x(1)
    save_game(old.scene, tmp_path / "a.save")
    new.end.grant(1, new.shared.spawn("orc", "Ann"))
    load_game(new.scene, tmp_path / "a.save")
    assert not new.end._holders


def test_a_kind_with_other_parameters_is_a_mismatch(dx_network, dx_step, log, caplog):
    game = dx_network(GAME)
    with_kinds(game.host)
    early, late = game.guests[0], game.join()
    early.scene.kinds["orc"] = late.scene.kinds["orc"] = lambda: NodePath("orc")
    listen(late, Disconnected, lambda news: log.append((news.cause, news.reason)))
    game.host.shared.spawn("orc", "Grub")
    dx_step(5)
    reason = "the host has the kind 'orc' with the parameters (label=..., parent=...), and the"
    assert log == [(Cause.MISMATCH, reason + " guest does not")]
    assert "other parameters here" in warnings_in(caplog) and early.end.connected


def test_a_rider_who_has_left_the_scene_with_its_horse_on_top_is_loaded(dx_network, dx_step):
    host = (game := dx_network(GAME, setup=with_kinds)).host
    rider = host.shared.spawn("orc", "rider", horse := host.shared.spawn("orc", "horse"))
    rider.detach_node(), horse.reparent_to(rider)
    save_game(host.scene, file := BytesIO())
    load_game(host.scene, BytesIO(file.getvalue()))
    game.join()
    dx_step(5)
    for machine in (host, *game.guests):
        tops = [each.node.get_top().get_tag("id") for each in machine.scene.components(Thing)]
        assert tops == ["rider"] * 4

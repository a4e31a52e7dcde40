"""Identities, tickets and versions, and what a host's save holds of its guests."""

import json
import multiprocessing
import socket
from dataclasses import dataclass
from enum import Enum
from io import BytesIO

import pytest
from panda3d.core import ClockObject

from dxmessaging import ANY, MessageBus, MessageRegistrationToken
from dxmessaging.net import (
    CaughtUp,
    Cause,
    Connected,
    Disconnected,
    Guest,
    GuestJoined,
    Host,
    NetworkError,
    Protocol,
)
from panda_bridge import MessageAwareComponent, SaveError, load_game, save_game, share
from panda_bridge.replay import record, replay
from tests.messages import Damage, Health, Score
from tests.net.conftest import Said, Steer, on_sockets
from tests.net.test_players import Hand

GAME = Protocol(orders=[Steer], news=[Said, Damage, Health, Score], private=[Hand])


def port_of(host):
    return int(host.invitation.partition("/")[0].rpartition(":")[2])


def dealing(host):
    def deal(joined):
        if not joined.returning:
            host.grant(joined.guest, joined.guest)
            Hand([f"card {joined.guest}"]).emit_from(joined.guest, host.bus)

    host.rules = MessageRegistrationToken(host.bus)
    host.rules.register(GuestJoined, deal)
    return host


def cards_of(table, guest):
    table.until(lambda: any(type(each) is Hand for each in guest.heard))
    return [card for each in guest.heard if type(each) is Hand for card in each.cards]


def test_a_ticket_takes_over_from_the_older_connection(table):
    host = dealing(table.host(GAME))
    old = table.guest(host, GAME)
    new = table.guest(host, GAME, ticket=old.ticket)
    assert "another connection" in table.reason(old) and old.heard[-1].cause is Cause.SENT_AWAY
    assert (new.number, new.ticket, cards_of(table, new)) == (1, old.ticket, ["card 1"])
    assert host.heard[-1].returning and host.guests == (1,)


@pytest.mark.parametrize("fault", ["number", "signature", "another host's", "dismissed"])
def test_a_bad_ticket_gives_a_newcomers_place(table, fault):
    host = dealing(table.host(GAME))
    ann, bob = table.guest(host, GAME), table.guest(host, GAME)
    ticket = ann.ticket
    if fault == "number":
        ticket = ann.ticket[:15] + bob.ticket[15:]
    elif fault == "signature":
        ticket = ticket[:-1] + "01"[ticket[-1] == "0"]
    elif fault == "another host's":
        ticket = table.guest(table.host(GAME), GAME).ticket
    else:
        host.disconnect(1)
        table.until(lambda: host.guests == (2,))
    cy = table.guest(host, GAME, ticket=ticket)
    assert cy.number == 3 and cards_of(table, cy) == ["card 3"] and cy.ticket != ticket


def test_an_identity_gives_the_same_invitation_and_no_number_twice(table):
    old = dealing(table.host(GAME))
    ann = table.guest(old, GAME)
    old.close()
    table.reason(ann)
    host = dealing(table.host(GAME, port=port_of(old), identity=old.identity))
    assert (host.invitation, host.identity) == (old.invitation, old.identity)
    assert table.guest(host, GAME).number > 1000
    ann.rejoin()
    table.until(lambda: ann.connected)
    assert ann.number == 1 and host.heard[-1].returning


def test_a_secret_that_is_cut_or_of_the_other_kind_is_not_shown(table):
    host = table.host()
    ticket = table.guest(host).ticket
    for text in (ticket, host.identity[:-1]):
        with pytest.raises(NetworkError, match="not a whole identity") as caught:
            Host(GAME, MessageBus(), identity=text)
        assert text[-20:] not in str(caught.value)
    with pytest.raises(NetworkError, match="not a whole ticket"):
        Guest(GAME, host.invitation, MessageBus(), ticket=host.identity)


@pytest.mark.parametrize(("version", "shown"), [("1.1", "version 1.1"), (None, "no version")])
def test_versions_are_compared_first(table, version, shown):
    host = table.host(Protocol(news=[Said], version="1.2"))
    guest = table.guest(host, Protocol(version=version))
    assert guest.heard == [Disconnected(f"the host has version 1.2, and the guest has {shown}")]
    assert guest.heard[0].cause is Cause.MISMATCH
    assert table.guest(host, Protocol(news=[Said], version="1.2")).connected


def test_caught_up_follows_the_state_at_each_joining(table, log):
    host = dealing(table.host(GAME))
    Score(1).emit(host.bus)
    guest = table.add(Guest(GAME, host.invitation, MessageBus()))
    guest.token.register_global_accept_all(lambda message: log.append(type(message)))
    table.until(lambda: CaughtUp in log)
    table.cut(host, guest)
    Score(2).emit(host.bus)
    guest.rejoin()
    table.until(lambda: log.count(CaughtUp) == 2)
    assert log[:4] == [Connected, Score, Hand, CaughtUp]
    assert log[4:] == [Disconnected, Connected, Score, CaughtUp]


@on_sockets
def test_a_guest_tries_each_address_of_the_hosts_name(table, monkeypatch):
    host, other = table.host(), table.host()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ports = deaf.getsockname()[1], port_of(other), port_of(host)
        found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", n)) for n in ports]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        assert table.guest(host.invitation.replace("127.0.0.1", "localhost")).connected
    assert host.guests == (1,) and not other.guests


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_host_closes_and_frees_its_port_while_a_forked_worker_lives():
    host, context = Host(GAME, MessageBus()), multiprocessing.get_context("fork")
    worker = context.Process(target=(done := context.Event()).wait, args=[20])
    worker.start()
    try:
        host.close()
        Host(GAME, MessageBus(), port_of(host)).close()
        assert worker.is_alive()
    finally:
        done.set()
        worker.join()


class Team(Enum):
    RED = 1


class Side(Enum):
    CRIMSON = 1


class Legs(MessageAwareComponent):
    pass


class Wheels(MessageAwareComponent):
    pass


@dataclass
class Barrel(MessageAwareComponent):
    """It tells of each step of its life, and leaves loot."""

    not_saved = ("shared",)

    def start(self):
        self.emit(Said("start")), self.emit(Score(0))

    def on_destroy(self):
        if self.scene.loading:
            self.emit(Said("boom"))
            self.shared.spawn("orc", "loot")


def setup(machine):
    def orc(name="orc"):
        machine.built.append(name)
        node = machine.root.attach_new_node(name)
        node.attach_new_node("door")
        machine.scene.attach(node.attach_new_node("key"), Legs())
        return node

    def barrel():
        node = machine.root.attach_new_node("barrel")
        if isinstance(machine.end, Host):
            machine.scene.attach(node.attach_new_node("lid"), lid := Barrel())
            lid.shared = machine.shared
        return node

    machine.scene.kinds.update(orc=orc, barrel=barrel)
    machine.root.attach_new_node("gate")
    machine.built, machine.heard, token = [], [], MessageRegistrationToken(machine.bus)
    for cls in (Said, Score):
        token.register(cls, machine.heard.append)
    token.register(Hand, machine.heard.append, source=ANY)
    token.register(Steer, machine.heard.append, target=ANY)


@pytest.fixture
def game(dx_network):
    return dx_network(GAME, setup=setup)


def saved(machine, **options):
    save_game(machine.scene, file := BytesIO(), **options)
    return file.getvalue()


def load(machine, data, **options):
    load_game(machine.scene, BytesIO(data), **options)


def test_guests_get_only_the_outcome_of_a_load(game, dx_step):
    host, (guest,) = game.host, game.guests
    host.shared.spawn("barrel"), host.shared.spawn("barrel").find("lid").remove_node()
    dx_step()
    Score(7).emit(host.bus), Health(1).emit_from(Team.RED, host.bus)
    data = saved(host)
    Health(2).emit_from(Team.RED, host.bus), Health(3).emit_from(("hut", 2), host.bus)
    dx_step(2)
    guest.heard.clear(), host.heard.clear()
    load(host, data)
    dx_step(2)
    assert Said("boom") in host.heard and "loot" in host.built
    assert guest.heard == [Score(7)] and not guest.built and len(guest.root.children) == 3
    assert [guest.bus.latest(Health, source=s) for s in (Team.RED, ("hut", 2))] == [Health(1), None]


def test_a_load_that_fails_leaves_guests_grants_and_syncs_alone(game, dx_step):
    host, (guest,) = game.host, game.guests
    host.end.grant(1, hero := host.shared.spawn("orc")), host.shared.sync(hero, mover=1)
    host.shared.spawn("barrel").find("lid").remove_node()
    data = saved(host)
    dx_step(2)
    host.scene.kinds["barrel"] = lambda: 1 / 0
    with pytest.raises(SaveError):
        load(host, data)
    guest.root.find("orc").set_x(4), Steer(1).emit_at("orc", guest.bus)
    dx_step(12)
    assert hero.get_x() == 4 and host.heard == [Steer(1)] and guest.built == ["orc"]


def test_a_load_from_an_order_takes_later_grants_and_keeps_parents(game, dx_step):
    host, (guest,) = game.host, game.guests
    rider = host.shared.spawn("orc", "rider")
    rider.reparent_to(host.shared.spawn("orc", "horse"))
    host.end.grant(1, "gate")
    data = saved(host)
    host.end.grant(1, Team.RED), Hand(["ace"]).emit_from(Team.RED, host.bus)
    MessageRegistrationToken(host.bus).register(Steer, lambda: load(host, data), target=ANY)
    dx_step(2)
    Steer(1).emit_at("gate", guest.bus)
    dx_step(3)
    Hand(["two"]).emit_from(Team.RED, host.bus)
    late = game.join()
    dx_step(3)
    assert guest.heard == [Hand(["ace"])] and not guest.bus.latest(Hand, source=Team.RED)
    assert guest.root.find("horse/rider") and late.root.find("horse/rider")


def test_a_restarted_host_has_the_levels_syncs_and_a_dead_spawns_part(game, dx_step):
    host, (guest,) = game.host, game.guests
    dead, living = host.shared.spawn("orc", "dead"), host.shared.spawn("orc")
    for node in (dead.find("key"), living.find("door"), host.root.find("gate")):
        host.shared.sync(node, 60)
    host.end.grant(1, "gate"), dead.find("key").reparent_to(host.root)
    dead.remove_node(), living.find("door").remove_node()
    data = saved(host)
    host = game.restart_host()
    dx_step()
    guest.end.rejoin()
    dx_step(2)
    load(host, data)
    late = game.join()
    host.root.find("key").set_x(2), host.root.find("gate").set_x(3)
    Steer(1).emit_at("gate", guest.bus)
    dx_step(10)
    for each in (guest, late):
        nodes = {str(node)[7:]: node.get_x() for node in each.root.find_all_matches("**/*")}
        assert nodes == {"gate": 3, "key": 2, "orc": 0, "orc/key": 0}
    assert host.heard == [Steer(1)]


@pytest.mark.parametrize("is_dismissed", [False, True])
def test_a_load_has_a_place_for_one_who_left_and_not_for_one_sent_away(game, dx_step, is_dismissed):
    host, (guest,) = game.host, game.guests
    host.end.grant(1, hero := host.shared.spawn("orc")), host.shared.sync(hero, mover=1)
    Hand(["ace"]).emit_from(hero, host.bus)
    data = saved(host)
    host.end.disconnect(1) if is_dismissed else guest.shared.close()
    dx_step(2)
    load(host, data)
    again = game.join(ticket=guest.end.ticket)
    dx_step(3)
    (host if is_dismissed else again).root.find("orc").set_x(5)
    dx_step(12)
    assert host.root.find("orc").get_x() == again.root.find("orc").get_x() == 5
    assert (again.end.number, again.heard) == ((2, []) if is_dismissed else (1, [Hand(["ace"])]))


def test_a_guest_who_quit_before_the_save_has_its_number_and_no_grant(game, dx_step):
    host, (guest,) = game.host, game.guests
    host.end.grant(1, hero := host.shared.spawn("orc")), host.shared.sync(hero, mover=1)
    Hand(["ace"]).emit_from(hero, host.bus)
    for is_restarted in (False, True):
        guest.shared.close()
        dx_step(2)
        if is_restarted:
            data = saved(host)
            load(host := game.restart_host(), data)
        guest = game.join(ticket=guest.end.ticket)
        dx_step(3)
        assert guest.end.number == 1 and not guest.heard
        host.end.grant(1, "orc"), host.shared.sync(host.root.find("orc"), mover=1)
        dx_step(2)
        guest.root.find("orc").set_x(5 + is_restarted)
        dx_step(12)
        assert host.root.find("orc").get_x() == 5 + is_restarted and guest.heard == [Hand(["ace"])]


def test_a_ticket_that_was_dismissed_before_the_save_stays_void(game, dx_step):
    dealing(game.host.end).disconnect((ann := game.guests[0]).end.number)
    data = saved(game.host)
    load(game.restart_host(), data)
    again = game.join(ticket=ann.end.ticket)
    dx_step(3)
    assert again.end.connected and again.end.number > 1000


@pytest.mark.parametrize("is_early", [False, True])
def test_another_identitys_guest_gets_no_hand_from_a_save(dx_network, dx_step, is_early, caplog):
    def deal(machine):
        setup(machine)
        isinstance(machine.end, Host) and dealing(machine.end)

    old, new = (dx_network(GAME, guests, setup=deal) for guests in (1, int(is_early)))
    Hand(["ace"]).emit_from(1, old.host.bus)
    load(new.host, saved(old.host))
    new.join()
    dx_step(3)
    assert new.guests[-1].heard == [Hand(["card 2"])]
    assert all(Hand(["ace"]) not in guest.heard for guest in new.guests)
    assert ("Guest 1 has lost its grant" in caplog.text) == is_early


def test_a_later_guest_keeps_a_teams_grant_and_loses_an_earlier_guests_seat(game, dx_step):
    host, seat = game.host, ("seat", 1)
    host.end.grant(1, Team.RED), host.end.grant(1, seat), Hand(["ace"]).emit_from(seat, host.bus)
    data = saved(host)
    host.end.revoke(1, seat), Hand(["two"]).emit_from(seat, host.bus)
    bob = game.join()
    dx_step(3)
    host.end.grant(2, Team.RED), host.end.grant(2, seat)
    load(host, data)
    Hand(["team"]).emit_from(Team.RED, host.bus)
    dx_step(2)
    assert bob.heard == [Hand(["two"]), Hand(["team"])] and not bob.bus.latest(Hand, source=seat)
    assert game.guests[0].bus.latest(Hand, source=seat) == Hand(["ace"])


def test_renamed_reaches_grants_and_syncs(game, dx_step):
    host, (guest,) = game.host, game.guests
    orc, legs = host.shared.spawn("orc"), host.scene.component(Legs)
    for address in (legs, (orc.find("door"), Team.RED), ("gone", host.shared.spawn("barrel"))):
        host.end.grant(1, address)
    host.scene.component(Barrel).node.remove_node()
    host.shared.sync(orc.find("door"), mover=1), host.shared.sync(host.root.find("barrel"))
    data = saved(host)
    for machine in (host, guest):

        def ogre(machine=machine):
            node = machine.root.attach_new_node("orc")
            machine.scene.attach(node.attach_new_node("key"), Wheels())
            return node.attach_new_node("hatch").get_parent()

        machine.scene.kinds["ogre"] = ogre
    renamed = {"orc": "ogre", "orc/door": "ogre/hatch", "Legs": "Wheels", "barrel": None}
    load(host, data, renamed=renamed | {"Team": "Side", "Team.RED": "CRIMSON"})
    dx_step(2)
    (hatch := guest.scene.find("orc/hatch")).set_x(2)
    Steer(1).emit_at(guest.scene.component(Wheels), guest.bus)
    Steer(2).emit_at((hatch, Side.CRIMSON), guest.bus)
    dx_step(12)
    assert host.heard == [Steer(1), Steer(2)] and host.scene.find("orc/hatch").get_x() == 2
    assert len(host.end._holders) == 2
    host.scene.find("orc").remove_node()
    assert not (host.end._holders or host.end._tuple_addresses or host.end._objects_in_tuple)


@pytest.mark.parametrize(
    "damage",
    [{"guests": [0]}, {"used": [[1, 2**40]]}, {"syncs": [["@1", 0, None]]}]
    + [{"grants": [[1, address]]} for address in (None, "orc", {"node": 3}, {"Nope": "RED"})],
)
def test_a_damaged_save_is_refused(game, damage):
    orc, data = game.host.shared.spawn("orc"), json.loads(saved(game.host))
    data["network"] |= damage
    with pytest.raises(SaveError, match="network"):
        load(game.host, json.dumps(data).encode())
    assert game.host.root.find("orc") == orc


def test_a_save_refuses_to_hold_a_secret(game):
    for secret in (game.host.end.identity, game.guests[0].end.ticket):
        with pytest.raises(SaveError, match="file of its own"):
            saved(game.host, summary=secret)


def test_a_load_before_sharing_is_reported(game, dx_scene, caplog):
    game.host.shared.spawn("orc")
    dx_scene.kinds["orc"] = lambda: dx_scene.attach(dx_scene.base.render.attach_new_node("orc"))
    game.host.scene.component(Legs).node.remove_node()
    load_game(dx_scene, BytesIO(saved(game.host)))
    with game._network, share(dx_scene, Host(GAME)):
        assert "Call share() first" in caplog.text


def test_a_game_with_loads_and_a_restart_replays(dx_network, dx_step, tmp_path):
    def play():
        # The engine runs tasks in the order of their start times.
        ClockObject.get_global_clock().frame_time = 0
        game = dx_network(GAME, setup=setup)
        hero = game.host.shared.spawn("orc")
        game.host.end.grant(1, hero), game.host.shared.sync(hero, mover=1)
        data = saved(game.host)
        load(game.restart_host(), data)
        dx_step(2), game.guests[0].end.rejoin(), dx_step(4)
        game.guests[0].root.find("orc").set_x(3), Steer(1).emit_at("orc", game.guests[0].bus)
        dx_step(12)
        x = game.host.root.find("orc").get_x()
        game.host.scene.close(), game.guests[0].scene.close()
        return data, game.host.heard, x

    with record(tmp_path / "a"):
        first = play()
    with replay(tmp_path / "a"):
        again = play()
    assert again[1:] == first[1:] == ([Steer(1)], 3)
    assert json.loads(again[0])["network"] == json.loads(first[0])["network"]


def test_a_load_takes_back_a_levels_node_that_a_guest_was_given_later(game, dx_step):
    host, (guest,), gate = game.host, game.guests, game.host.root.find("gate")
    host.shared.sync(hero := host.shared.spawn("orc"), mover=1)
    room, whole = saved(host, only=hero), saved(host)
    host.shared.sync(gate, mover=1)
    for data, mover, x in ((room, guest, 2), (whole, host, 3)):
        load(host, data)
        dx_step(2)
        mover.root.find("gate").set_x(x), guest.root.find("orc").set_x(x)
        dx_step(12)
        assert gate.get_x() == guest.root.find("gate").get_x() == host.root.find("orc").get_x() == x


def test_a_load_on_a_guest_is_reported_if_it_replaces_the_hosts_spawns(game, dx_step, caplog):
    (guest,) = game.guests
    game.host.shared.spawn("orc"), game.host.shared.spawn("orc")
    dx_step(2)
    load(game.host, saved(game.host))
    dx_step(2)
    load(guest, saved(guest, only=guest.scene.spawn("orc", "own")))
    assert not caplog.text
    load(guest, saved(guest))
    assert caplog.text.count("Load only on the host") == 1


@pytest.mark.parametrize("is_below", [False, True])
@pytest.mark.parametrize("spawner", ["scene", "shared"])
def test_a_load_keeps_what_play_did_to_an_inner_spawn(game, spawner, is_below):
    host = game.host

    def cave():
        node, orc = host.root.attach_new_node("cave"), getattr(host, spawner).spawn("orc")
        is_below and orc.reparent_to(node)
        return node

    host.scene.kinds["cave"] = cave
    host.scene.spawn("cave")
    host.root.find("**/key").remove_node(), host.root.find("**/door").set_x(3)
    load(host, saved(host))
    assert {node.name: node.get_x() for node in host.root.find("**/orc").children} == {"door": 3}

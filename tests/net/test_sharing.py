"""Each scene is on its own bus, with a root of its own in place of `render`."""

from dataclasses import dataclass
from enum import Enum

import pytest
from panda3d.core import LColor, NodePath, Point3

from dxmessaging import ANY, AddressError, BroadcastMessage, MessageBus
from dxmessaging.codec import CodecError
from dxmessaging.net import Guest, GuestJoined, Host, NetworkError, Protocol
from panda_bridge import GameObject, MessageAwareComponent, Scene, share
from tests.messages import Damage, Health, Score
from tests.net.conftest import Said, Say, Steer


class Size(Enum):
    BIG = 1


@dataclass(frozen=True)
class Hit(BroadcastMessage):
    by: GameObject | None
    part: NodePath
    where: Point3
    tint: LColor
    sizes: tuple[Size, ...]


GAME = Protocol(orders=[Steer, Say], news=[Said, Damage, Health, Hit, Score])


class Ball(MessageAwareComponent):
    def __init__(self, is_host, args):
        self.is_host, self.args = is_host, args

    def awake(self):
        if self.is_host:
            self.broadcast(Health(1))

    def on_destroy(self):
        if self.is_host:
            self.broadcast(Health(0))


@pytest.fixture
def machine(dx_base, table):
    class View(type(dx_base)):
        def __init__(self):
            vars(self).update(vars(dx_base), render=NodePath("render"))

    def machine(host=None, prepare=id):
        scene = table.stack.enter_context(Scene(View(), MessageBus()))
        end = table.add(Guest(GAME, host.invitation, scene.bus) if host else Host(GAME, scene.bus))

        def ball(*args, **kwargs):
            node = scene.base.render.attach_new_node("ball")
            node.attach_new_node("nose")
            return scene.attach(node, Ball(host is None, (args, kwargs)))

        def ship():
            node = scene.base.render.attach_new_node("ship")
            if host is None:
                end.shared.spawn("child", node)
            return node

        kinds = {
            "ball": ball,
            "ship": ship,
            "child": lambda parent: parent.attach_new_node("child"),
        }
        for name in ("door", "a*/[b;", "twin", "twin"):
            scene.attach(scene.base.render.attach_new_node(name), MessageAwareComponent())
        end.scene, end.shared, end.at = scene, share(scene, end, kinds), []
        prepare(end)
        for cls, keyword in ((Health, "source"), (Damage, "target"), (Steer, "target")):
            end.token.register(
                cls, lambda m, at: end.at.append((m, getattr(at, "name", at))), **{keyword: ANY}
            )
        table.until(lambda: not host or end.connected)
        return end

    return machine


def test_a_spawn_is_built_everywhere_before_its_news_and_removed_everywhere(table, machine):
    host = machine()
    early = machine(host)
    args = (Point3(1, 2, 3), "a/*", Size.BIG, [1.5, None, (True,)]), {"tint": {1: LColor(1)}}
    first, second = (host.shared.spawn("ball", *args[0], **args[1]) for _ in range(2))
    first.remove_node()
    late = machine(host)
    table.settle(host, early, late)
    assert early.at == [(Health(1), "ball"), (Health(1), "ball"), (Health(0), "ball")]
    assert late.at == [(Health(1), "ball")]
    for guest in (early, late):
        assert guest.scene.component(Ball).args == args
        assert type(guest.scene.component(Ball).args[0][0]) is Point3
    second.remove_node()
    table.settle(host, early, late)
    assert early.scene.components(Ball) == late.scene.components(Ball) == []


def test_nodes_as_addresses_and_fields(table, machine, log):
    host = machine()
    guest, ball = machine(host), host.shared.spawn("ball")
    for target in ("door", "a[*]?[[]b?", ball.find("nose"), host.scene.component(Ball)) * 2:
        Damage().emit_at(target, host.bus)
    hit = Hit(host.scene.game_object("door"), ball, Point3(1), LColor(0.5), (Size.BIG,))
    hit.emit_from(ball, host.bus)
    guest.token.register(Damage, lambda _, at: log.append(at), target=ANY)
    table.settle(host, guest)
    find, own = guest.scene.find, guest.scene.component(Ball)
    assert log == [find("door"), find("a[*]?[[]b?"), find("ball/nose"), own] * 2
    assert guest.heard[-1] == Hit(
        guest.scene.game_object("door"), own.node, Point3(1), LColor(0.5), (Size.BIG,)
    )


def test_an_order_for_its_own_ball_alone(table, machine, caplog):
    host = machine()
    host.shared.spawn("ball")
    host.token.register(GuestJoined, lambda j: host.grant(j.guest, host.shared.spawn("ball")))
    guest = machine(host)
    table.settle(host, guest)
    for number, ball in enumerate(guest.scene.components(Ball)):
        ball.send(Steer(number), ball.node)
    table.settle(host, guest)
    assert host.at[-1] == (Steer(1), "ball") and "not granted" in caplog.text
    caplog.clear()
    host.scene.components(Ball)[1].node.remove_node()
    ball.send(Steer(2), ball.node)
    table.settle(host, guest)
    assert Steer(2) not in host.heard and not caplog.text and not host._present[1].grants


def test_text_from_a_peer_is_never_a_pattern(table, machine, caplog):
    host = machine()
    bot = table.guest(host, GAME)
    host.grant(bot.number, "door")
    for number, text in enumerate(("d*", "**/door", "door;+h", "door")):
        Steer(number).emit_at(text, bot.bus)
    table.settle(host, bot)
    assert host.at == [(Steer(3), "door")] and caplog.text.count("Guest 1's Steer was") == 3


def test_news_that_outlives_its_source(table, machine):
    host = machine()
    guest = machine(host)
    host.shared.spawn("ball")
    ball = host.scene.component(Ball)
    ball.node.remove_node()
    ball.broadcast(Health(-1))
    table.settle(host, guest)
    assert guest.at[-1] == (Health(-1), "a removed node") and not guest.bus._registry.news.by_type


def test_what_the_other_end_cannot_know(table, machine, caplog):
    host = machine()
    guest, render = machine(host), host.scene.base.render
    with pytest.raises(AddressError, match="not in the scene"):
        Damage().emit_at(NodePath("x"), host.bus)
    Damage().emit_at(render.attach_new_node("secret"), host.bus)
    table.settle(host, guest)
    assert "There is no node 'render/secret'" in caplog.text
    for bad, error, text in (
        (lambda: guest.shared.spawn("ball"), NetworkError, "Only an open host"),
        (lambda: host.shared.spawn("bal"), NetworkError, r"only \['ball', "),
        (lambda: host.shared.spawn("ball", object()), CodecError, "is not data"),
        (lambda: share(host.scene, host), NetworkError, "already shared"),
        (lambda: share(host.scene, guest), NetworkError, "another bus"),
    ):
        with pytest.raises(error, match=text):
            bad()
    assert host.scene.components(Ball) == []


def test_frames_poll_it_while_paused_and_the_scene_closes_it(table, machine, dx_step):
    host = machine()
    guest = machine(host)
    host.scene.paused = guest.scene.paused = True
    Say("hello").emit(guest.bus)
    table.until(lambda: dx_step() or Say("hello") in host.heard, but=table.ends)
    host.scene.close()
    assert host.closed and table.reason(guest) == "the host closed the game"


def test_a_late_guest_builds_in_the_order_in_which_things_came_about(table, machine):
    def load_level(end):
        end.token.register(Score, lambda: end.scene.base.render.attach_new_node("level"))

    load_level(host := machine())
    Score(1).emit(host.bus)
    host.shared.spawn("child", host.scene.find("level"))
    late = machine(host, load_level)
    table.settle(host, late)
    assert late.scene.find("level/child")


def test_a_spawn_inside_a_spawn_and_one_that_outlives_its_parent(table, machine):
    host = machine()
    early = machine(host)
    ship = host.shared.spawn("ship")
    host.shared.spawn("child", ship).name = "doomed"
    table.settle(host, early)
    assert len(early.scene.find_all("ship/child")) == 2
    host.scene.find("ship/child").reparent_to(host.scene.base.render)
    ship.remove_node()
    late = machine(host)
    table.settle(host, early, late)
    for guest in (early, late):
        assert [str(node) for node in guest.scene.find_all("**/child")] == ["render/child"]


def test_posted_news_from_a_node_of_the_level_that_then_dies(table, machine):
    host = machine()
    guest = machine(host)
    host.bus.post(Health(5), source="door")
    host.scene.find("door").remove_node()
    host.bus.flush()
    table.settle(host, guest)
    assert guest.at == [(Health(5), "a removed node")]

"""Saving, with each of the scene's other features."""

from dataclasses import dataclass
from io import BytesIO

import pytest
from direct.actor.Actor import Actor
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import (
    CardMaker,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
    NodePath,
)

from dxmessaging import BroadcastMessage, retained
from dxmessaging.net import Protocol
from panda_bridge import (
    CollisionEnter,
    CollisionExit,
    MessageAwareComponent,
    SaveError,
    attach_tagged,
    handles,
    load_game,
    save_game,
    watch_bullet,
    watch_collisions,
)
from panda_bridge.replay import record, replay

pytestmark = pytest.mark.filterwarnings("error")


class Lever(MessageAwareComponent):
    opens: NodePath = None
    pulls = 0


class Feeler(MessageAwareComponent):
    enters = exits = 0

    @handles(CollisionEnter)
    def enter(self):
        self.enters += 1

    @handles(CollisionExit)
    def leave(self):
        self.exits += 1


@pytest.mark.parametrize("when", ["never", "in its kind", "afterwards"])
def test_a_tagged_level_that_is_flattened(game, scene, when):
    def level():
        node = game.render.attach_new_node("level")
        for x in (10, 20):
            wing = node.attach_new_node("wing")
            wing.set_x(x)
            for name in ("wall", "wall", "gate", "lever"):
                wing.attach_new_node(CardMaker(name).generate()).set_y(1)
            wing.find("gate").set_tag("components", "Feeler")
            wing.find("lever").set_tag("components", "Lever")
            wing.find("lever").set_tag("Lever.opens", "gate")
        attach_tagged(scene, node, [Lever, Feeler])
        if when == "in its kind":
            node.flatten_strong()
        return node

    scene.kinds["level"] = level
    node = scene.spawn("level")
    if when == "afterwards":
        node.flatten_strong()
    first, second = scene.components(Lever)
    first.opens.remove_node()
    second.pulls = 2
    second.opens.set_z(3)
    for _ in range(2):
        gate = game.again(Feeler)
        first, second = scene.components(Lever)
        assert (first.pulls, second.pulls, second.opens) == (0, 2, gate.node) and not first.opens
        places = [each.node.get_pos(game.render) for each in (first, second, gate)]
        assert places == [(10, 1, 0), (20, 1, 0), (20, 1, 3)]


def test_a_kind_may_return_an_actor_that_it_gives_no_component(game, scene):
    class Pool(MessageAwareComponent):
        spare = None

    scene.kinds["panda"] = lambda: Actor("models/panda-model")
    pool, used = game.one(Pool), scene.spawn("panda")
    used.reparent_to(game.render)
    scene.attach(used, MessageAwareComponent())
    pool.spare = scene.spawn("panda")
    pool.spare.stash_to(pool.node)
    assert type(game.again(Pool).spare) is Actor
    assert type(scene.components(MessageAwareComponent)[-1].node) is Actor


def test_actors_are_actors_again_and_the_old_are_cleaned_up(game, scene, step):
    class Rider(MessageAwareComponent):
        pet: Actor

        def awake(self):
            self.pet = Actor("models/panda-model", {"walk": "models/panda-walk4"})
            self.pet.reparent_to(self.node)
            self.all = [self.node, self.pet]

        def start(self):
            self.pet.loop("walk")

    def rider():
        actor = Actor("models/panda-model")
        actor.reparent_to(game.render)
        return scene.attach(actor, Rider())

    scene.kinds["rider"] = rider
    old = scene.spawn("rider")
    old.set_h(30)
    new = game.again(Rider)
    step(seconds=0.2)
    assert old.is_empty() and new.node.get_h() == 30 and new.pet.get_current_frame("walk") > 0
    assert new.all[0] is new.node and new.all[1] is new.pet and type(new.node) is Actor


@pytest.mark.parametrize("first_frame", [1 / 60, 0.001])
def test_a_body_at_rest_and_one_in_flight(game, scene, step, first_frame):
    world = BulletWorld()
    world.set_gravity((0, 0, -10))
    watch_bullet(scene, world)

    class Physics(MessageAwareComponent):
        def fixed_update(self, dt):
            world.do_physics(dt, 0)

    def body(name, z, mass):
        node = game.render.attach_new_node(BulletRigidBodyNode(name))
        node.node().add_shape(BulletBoxShape((1, 1, 1)))
        node.node().set_mass(mass)
        node.set_z(z)
        world.attach(node.node())
        return scene.attach(node, Feeler())

    def play():
        step(dt=first_frame)
        step(20)
        return [
            (
                each.enters,
                each.exits,
                each.node.node().is_active(),
                *each.node.get_pos(),
                *each.node.get_hpr(),
            )
            for each in scene.components(Feeler)
        ]

    scene.kinds["body"] = body
    scene.attach(game.render.attach_new_node("physics"), Physics())
    scene.spawn("body", "floor", -1, 0), scene.spawn("body", "crate", 1, 1)
    step(seconds=3)
    shot = scene.spawn("body", "shot", 50, 1).node()
    shot.set_linear_velocity((5, 0, 9)), shot.set_angular_velocity((0, 0, 2))
    step(10)
    data, expected = game.save(), play()
    game.load(data)
    assert [row[:3] for row in expected[1:]] == [(1, 0, False), (0, 0, True)]
    assert play() == [pytest.approx(row, abs=1e-3) for row in expected]
    assert world.get_num_rigid_bodies() == 3
    scene.find("crate").set_z(9)
    step(2)
    assert scene.components(Feeler)[1].exits == 1


@pytest.mark.parametrize("leaves", [False, True])
def test_an_overlap_under_way_does_not_begin_again(game, scene, step, leaves):
    traverser, queue = CollisionTraverser(), CollisionHandlerQueue()
    watch_collisions(scene, traverser)

    def ball(name):
        node = game.render.attach_new_node(name)
        collider = node.attach_new_node(CollisionNode("solid"))
        collider.node().add_solid(CollisionSphere(0, 0, 0, 1))
        traverser.add_collider(collider, queue)
        return scene.attach(node, Feeler())

    scene.kinds["ball"] = ball
    ball("zone")
    scene.spawn("ball", "player")
    step(2)
    scene.find("player").set_x(9 * leaves)
    game.again()
    step(2)
    zone, player = scene.components(Feeler)
    assert (player.enters, player.exits) == (1, leaves)
    assert (zone.enters, zone.exits) == (1, leaves)


@retained
@dataclass(frozen=True)
class Pulled(BroadcastMessage):
    times: int


def test_a_recording_that_loads_needs_no_save_and_spoils_none(game, scene, step, tmp_path):
    slot, file = tmp_path / "slot", tmp_path / "game.replay"
    game.one(Lever).pulls = 4
    save_game(scene, slot)

    def play():
        step()
        with pytest.raises(SaveError, match="cannot be read"):
            load_game(scene, tmp_path / "other")
        load_game(scene, slot)
        lever = scene.component(Lever)
        lever.broadcast(Pulled(lever.pulls))
        step()
        save_game(scene, slot)
        lever.node.remove_node()
        step()
        return lever.pulls

    scene.find("lever").remove_node()
    with record(file):
        assert play() == 4
    slot.rename(tmp_path / "other")
    slot.write_bytes(b"the player's own")
    with replay(file) as result:
        assert play() == 4
    assert result.frames == result.total_frames and slot.read_bytes() == b"the player's own"


def test_a_host_loads_with_guests_connected(dx_network, step):
    def setup(machine):
        def lever(name):
            return machine.scene.attach(machine.root.attach_new_node(name), Lever())

        machine.scene.kinds.update(lever=lever, level=level)

    def level():
        for name in ("first", "second"):
            host.shared.spawn("lever", name)
        return host.root.attach_new_node("level")

    def levers(machine):
        nodes = [each.node for each in machine.scene.components(Lever)]
        return [(each.name, machine.bus.latest(Pulled, source=each)) for each in nodes]

    game = dx_network(Protocol(news=[Pulled]), guests=1, setup=setup)
    host = game.host
    host.scene.spawn("level")
    host.shared.spawn("lever", "third")
    first, second, third = host.scene.components(Lever)
    first.node.remove_node()
    second.pulls, third.opens = 2, second.node
    second.broadcast(Pulled(2)), third.broadcast(Pulled(3))
    save_game(host.scene, file := BytesIO())
    third.node.remove_node()
    host.shared.spawn("lever", "fourth")
    step(10)
    for _ in range(2):
        load_game(host.scene, BytesIO(file.getvalue()))
        save_game(host.scene, file := BytesIO())
    game.join()
    step(30)
    for machine in (host, *game.guests):
        assert levers(machine) == [("second", Pulled(2)), ("third", Pulled(3))]
    second, third = host.scene.components(Lever)
    assert (second.pulls, third.opens) == (2, second.node)


def test_an_exit_that_is_owed_comes_after_a_load(game, scene, step):
    traverser, queue = CollisionTraverser(), CollisionHandlerQueue()
    watch_collisions(scene, traverser)

    def ball(name):
        node = game.render.attach_new_node(CollisionNode(name))
        node.node().add_solid(CollisionSphere(0, 0, 0, 1))
        traverser.add_collider(node, queue)
        return scene.attach(node, Feeler())

    scene.kinds["ball"] = ball
    scene.spawn("ball", "wall")
    bullet = scene.spawn("ball", "bullet")
    step(2)
    bullet.stash()
    game.again()
    step(2)
    assert scene.components(Feeler)[0].exits == 1

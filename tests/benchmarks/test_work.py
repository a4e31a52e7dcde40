"""Timers, coroutines, collisions and levels, against the plain Panda3D way to do each."""

from dataclasses import dataclass
from itertools import repeat

import pytest
from direct.task import Task
from panda3d import bullet
from panda3d.core import (
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
    LColor,
    NodePath,
)

from panda_bridge import (
    CollisionEnter,
    CollisionStay,
    MessageAwareComponent,
    attach_tagged,
    handles,
    watch_bullet,
    watch_collisions,
)
from tests.benchmarks.entities import nodes_under
from tests.benchmarks.listeners import Listener
from tests.benchmarks.report import OURS


@pytest.fixture
def owner(our_scene):
    return (
        our_scene and our_scene.attach(our_scene.base.render, MessageAwareComponent()).components[0]
    )


@pytest.mark.parametrize("size", [1000, 10_000])
@pytest.mark.parametrize("work", ["timer, set and rung", "coroutine with one sleep"])
def test_waiting(measure, dx_base, dx_step, owner, side, work, size):
    listener, tasks = Listener(), dx_base.taskMgr

    async def nap(sleep):
        await sleep(0.02)
        listener.calls += 1

    start = {
        (True, True): lambda: owner.call_later(0.02, listener.hear_nothing),
        (True, False): lambda: tasks.do_method_later(0.02, listener.hear, "timer"),
        (False, True): lambda: owner.start_coroutine(nap(owner.sleep)),
        (False, False): lambda: tasks.add(nap(Task.pause), "nap"),
    }["timer" in work, side == OURS]

    def run():
        for _ in repeat(None, size):
            start()
        dx_step(5)

    assert measure(work, size, side, run, size, 2) == listener.calls


@pytest.mark.parametrize("side", [OURS])
@pytest.mark.parametrize("size", [1, 50_000])
def test_sleeping_timers(measure, dx_step, owner, side, size):
    handles = [owner.call_later(1e6 + n, print) for n in range(size)]
    measure("idle frame with sleeping timers", size, side, lambda: dx_step(50), 50, 20)
    assert not any(handle.done for handle in handles)


@dataclass
class Toucher(MessageAwareComponent):
    listener: Listener

    @handles(CollisionEnter)
    @handles(CollisionStay)
    def touch(self, hit):
        self.listener.hear(hit.contacts[0].point)


@pytest.mark.parametrize("size", [300, 3000])
@pytest.mark.parametrize("engine", ["traverser", "Bullet"])
def test_collisions(measure, dx_base, dx_step, our_scene, side, engine, size):
    """Every pair touches in every frame, and the owner of its mover is told where."""
    listener, traverser, world = Listener(), CollisionTraverser(), bullet.BulletWorld()
    handler = CollisionHandlerQueue()
    for number, node in enumerate(nodes_under(dx_base.render, size * 2)):
        node.set_x(number // 2 * 10 + number % 2)
        mover = number % 2
        if engine == "Bullet":
            body = (bullet.BulletGhostNode if mover else bullet.BulletRigidBodyNode)("body")
            body.add_shape(bullet.BulletSphereShape(1))
            node.attach_new_node(body)
            world.attach(body)
        else:
            collider = node.attach_new_node(CollisionNode("body"))
            collider.node().add_solid(CollisionSphere(0, 0, 0, 1))
            if mover:
                collider.node().set_into_collide_mask(0)
                traverser.add_collider(collider, handler)
        if mover and our_scene:
            our_scene.attach(node, Toucher(listener))
        elif mover:
            node.set_python_tag("owner", listener)
    if our_scene:
        watch_bullet(our_scene, world) if engine == "Bullet" else watch_collisions(
            our_scene, traverser
        )

    def tell(paths, point):
        for path in paths:
            if found := path.get_net_python_tag("owner"):
                found.hear(point)

    def run():
        if engine == "Bullet":
            world.do_physics(1 / 60, 0)
            for manifold in () if our_scene else world.get_manifolds():
                points = [point.position_world_on_b for point in manifold.manifold_points]
                tell(map(NodePath.any_path, (manifold.node0, manifold.node1)), points)
        else:
            traverser.traverse(dx_base.render)
            for entry in () if our_scene else handler.entries:
                tell(
                    (entry.from_node_path, entry.into_node_path),
                    entry.get_surface_point(dx_base.render),
                )
        dx_step()

    assert measure(f"{engine}, per touching pair", size, side, run, size, 10) == listener.calls


@dataclass
class Door(MessageAwareComponent):
    speed: float
    colour: LColor
    partner: NodePath


@pytest.mark.parametrize("size", [1000, 10_000])
def test_loading_a_level(measure, dx_scene, size):
    levels, made = [], set()

    def build():
        while levels:
            levels.pop().remove_node()
        levels.append(dx_scene.base.render.attach_new_node("level"))
        for number, node in enumerate(nodes_under(levels[0], size)):
            node.set_tag("components", "Door")
            node.set_tag("Door.speed", str(number))
            node.set_tag("Door.colour", "1, 0.5, 0")
            node.set_tag("Door.partner", f"n{size - 1 - number}")

    def run():
        made.add(len(attach_tagged(dx_scene, levels[0], [Door])))

    measure("attach_tagged, per node with 3 fields", size, OURS, run, size, 3, build)
    assert made == {size}

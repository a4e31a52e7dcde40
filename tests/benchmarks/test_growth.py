"""Each public operation among few things and many. What it does for each must not grow.

A job is given that many nodes. It sets up, yields what to time, and then checks the outcome.
"""

from itertools import repeat

import pytest
from panda3d import bullet
from panda3d.core import CollisionHandlerQueue, CollisionNode, CollisionTraverser, Point3

from dxmessaging import ANY, MessageBus, MessageRegistrationToken, use_bus
from dxmessaging.diagnostics import FlowGraph, explain, registrations, trace
from panda_bridge import MessageAwareComponent, Scene, handles, watch_bullet, watch_collisions
from tests.benchmarks.entities import Component, nodes_under, populate
from tests.benchmarks.listeners import Listener
from tests.benchmarks.report import GROWTH, OURS
from tests.counting import count_steps
from tests.messages import Damage, Died, Health, Paused

JOBS = {}


def job(function):
    JOBS[function.__name__.replace("_", " ")] = function
    return function


def owner_in(scene):
    return scene.attach(scene.base.render, MessageAwareComponent()).components[0]


def among_patterns(scene, nodes, pattern):
    listener, token = Listener(), MessageRegistrationToken()
    for number, node in enumerate(nodes):
        token.register(Died, listener.hear, source=pattern.format(number))
        node.name = f"room{number}_"
        node.set_tag("team", str(number))
        node.set_tag(f"flag{number}", "")
    doors = [node.attach_new_node("door") for node in nodes]
    yield lambda: [Died().emit_from(door) for door in doors]
    assert listener.calls == len(nodes)


for name, text in {
    "path": "room{}_",
    "glob": "r*m{}_*",
    "tag": "=team={}",
    "flag": "=flag{}",
}.items():
    JOBS[f"emit among {name} patterns"] = lambda s, n, text=text: among_patterns(
        s, n, f"**/{text}/door"
    )


@job
def explain_stashed_listeners(scene, nodes):
    populate(scene, nodes)
    scene.find("level").stash()
    yield lambda: nodes.append(explain(Paused))
    assert "stashed" in str(nodes[-1])


@job
def explain_a_pattern(scene, nodes):
    class Watcher(MessageAwareComponent):
        @handles(Died, source="**/player")
        def note(self): ...

    for node in nodes:
        scene.attach(node, Watcher())
    yield lambda: nodes.append(explain(Died, source=nodes[0]))
    assert "matches nothing" in str(nodes[-1])


@job
def list_registrations(scene, nodes):
    populate(scene, nodes)
    yield lambda: nodes.append(registrations())
    assert len(nodes[-1]) == 3 * (len(nodes) - 1)


@job
def filter_and_graph_a_trace(scene, nodes):
    populate(scene, nodes)
    with trace() as recording:
        scene.emit_down(Damage(), "level")
    yield lambda: nodes.append(FlowGraph(recording.filter(Damage, address="n7")).mermaid())
    assert "Component" in nodes[-1]


@job
def look_up_owners(scene, nodes):
    populate(scene, nodes)
    yield lambda: nodes.append([(scene.owner_of(node), scene.detached()) for node in nodes])
    assert all(owner for owner, _ in nodes[-1])


@job
def attach_and_remove_each(scene, nodes):
    def run():
        populate(scene, nodes)
        scene.base.taskMgr.step()
        for node in nodes:
            node.remove_node()

    yield run
    assert scene.components(Component) == []


@job
def spawn_with_news_and_a_pattern(scene, nodes):
    class Enemy(Component):
        def awake(self):
            self.broadcast(Health(10))

        @handles(Health, source="player")
        def gloat(self):
            self.calls += 1

    Health(1).emit_from(scene.base.render.attach_new_node("player"))
    yield lambda: [scene.attach(node, Enemy()) for node in nodes]
    assert {enemy.calls for enemy in scene.components(Enemy)} == {1}


@job
def components_of_one_node(scene, nodes):
    def run():
        game_object = scene.attach(nodes[0])
        for _ in nodes:
            scene.attach(nodes[0], Component())
        game_object.destroy()

    yield run
    assert scene.components(Component) == []


@job
def early_updates_join(scene, nodes):
    early = type("Early", (Component,), {"update_priority": -1})
    populate(scene, nodes)
    scene.base.taskMgr.step()
    late = [scene.attach(node, early()).components[1] for node in nodes[::5]]
    yield scene.base.taskMgr.step
    assert {component.calls for component in late} == {1}


@job
def switch_each_component(scene, nodes):
    group = populate(scene, nodes)
    scene.base.taskMgr.step()

    def run():
        for enabled in (False, True):
            for component in group[::2]:
                component.enabled = enabled
            scene.base.taskMgr.step()

    yield run
    assert (group[0].calls, group[1].calls) == (2, 3)


@job
def remove_waiters_of_one_timer(scene, nodes):
    timer = owner_in(scene).call_later(1000, print)

    class Waiter(MessageAwareComponent):
        async def start(self):
            await timer

    for node in nodes:
        scene.attach(node, Waiter())
    scene.base.taskMgr.step()
    yield scene.find("level").remove_node
    assert not scene.components(Waiter)


@job
def wake_waiters_for_one_message(scene, nodes):
    class Waiter(Component):
        async def start(self):
            await self.wait_for(Died, source=ANY)
            self.enabled = False

    group = [scene.attach(node, Waiter()).components[0] for node in nodes]
    scene.base.taskMgr.step()
    yield lambda: Died().emit_from(1)
    assert not any(each.enabled for each in group)


@job
def play_and_end_intervals(scene, nodes):
    owner = owner_in(scene)

    def run():
        nodes[:] = [owner.play_interval(node.posInterval(0.03, (1, 0, 0))) for node in nodes]
        for _ in repeat(None, 3):
            scene.base.taskMgr.step()

    yield run
    assert all(handle.done for handle in nodes)


@job
def post_from_the_dying(scene, nodes):
    listener = Listener()
    MessageRegistrationToken().register(Died, listener.hear, source="**/*")
    populate(scene, nodes)

    def run():
        for node in nodes:
            scene.bus.post(Died(), source=node)
            node.remove_node()
        scene.bus.flush()

    yield run
    assert listener.calls == len(nodes)


@job
def flatten_around_game_objects(scene, nodes):
    group = populate(scene, nodes[::10])
    yield scene.find("level").flatten_strong
    assert all(each.active for each in group)


@job
def park_colliders(scene, nodes):
    traverser, queue = CollisionTraverser(), CollisionHandlerQueue()
    watch_collisions(scene, traverser)
    for node in nodes:
        traverser.add_collider(node.attach_new_node(CollisionNode("body")), queue)
    yield scene.find("level").stash
    assert traverser.get_num_colliders() == 0


@job
def remove_jointed_bodies(scene, nodes):
    world, bodies = bullet.BulletWorld(), []
    watch_bullet(scene, world)
    for number, node in enumerate(nodes):
        bodies.append(bullet.BulletRigidBodyNode("body"))
        bodies[-1].add_shape(bullet.BulletSphereShape(1))
        node.attach_new_node(bodies[-1]).set_x(number * 3)
        world.attach(bodies[-1])
        if number % 2:
            world.attach(bullet.BulletSphericalConstraint(*bodies[-2:], Point3(), Point3()))
    yield scene.find("level").remove_node
    assert world.get_num_rigid_bodies() == world.get_num_constraints() == 0


@job
def close_the_scene(scene, nodes):
    populate(scene, nodes)
    yield scene.close
    assert scene.bus.registration_count == 0


@pytest.mark.parametrize("size", [1000, 10_000])
@pytest.mark.parametrize("work", JOBS)
def test_growth(benchmark, record, dx_scene, work, size):
    steps = JOBS[work](dx_scene, nodes_under(dx_scene.base.render.attach_new_node("level"), size))
    benchmark.pedantic(next(steps), rounds=1)
    assert next(steps, "checked") == "checked"
    if benchmark.enabled:
        record(GROWTH + work, size, OURS, benchmark.stats["min"] / size * 1e9)


@pytest.mark.parametrize("work", JOBS)
def test_no_step_is_quadratic(dx_base, work):
    def lines_for_each(size):
        with use_bus(MessageBus()), Scene(dx_base) as scene:
            level = dx_base.render.attach_new_node("level")
            steps = JOBS[work](scene, nodes_under(level, size))
            lines = count_steps(next(steps))["line"]
            assert next(steps, "checked") == "checked"
        dx_base.render.node().remove_all_children()
        return lines / size

    assert 0 < lines_for_each(800) < lines_for_each(200) * 1.2

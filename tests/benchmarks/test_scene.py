"""Objects and frames, against a DirectObject with three `accept`s and a task for each entity."""

import gc
import tracemalloc
from contextlib import nullcontext
from itertools import repeat

import pytest

from dxmessaging import MessageRegistrationToken
from dxmessaging.diagnostics import trace
from panda_bridge import Inspector, MessageAwareComponent
from tests.benchmarks.entities import Component, Entity, nodes_under, parents_for, populate
from tests.benchmarks.listeners import Listener, all_heard, listeners
from tests.benchmarks.report import BARE, OURS, PLAIN
from tests.messages import Damage, Died


@pytest.mark.parametrize(
    ("work", "size"), [("emit_at a NodePath", 10_000), ("traced emit_at a NodePath", 1)]
)
def test_emit_at_a_node(measure, dx_base, dx_bus, our_scene, side, work, size):
    nodes, message, messenger = nodes_under(dx_base.render, size), Damage(), dx_base.messenger
    group = populate(our_scene, nodes)
    laps = 10_000 // size
    nodes, names = nodes * laps, [f"damage-{n}" for n in range(size)] * laps

    def ours():
        for node in nodes:
            dx_bus.emit_at(message, node)

    def plain():
        for name in names:
            messenger.send(name, [message])

    with trace(dx_bus) if "traced" in work else nullcontext():
        done = measure(work, size, side, ours if our_scene else plain, len(nodes), 10)
    assert all_heard(group, done // size)


@pytest.mark.parametrize(("work", "path"), [("a **", "**/n7")])
def test_emit_at_a_path(measure, dx_base, dx_bus, our_scene, side, work, path):
    render, message, times = dx_base.render, Damage(), 5 if "*" in path else 200
    group = populate(our_scene, nodes_under(render, 10_000))

    def ours():
        for _ in repeat(None, times):
            dx_bus.emit_at(message, path)

    def plain():
        for _ in repeat(None, times):
            render.find_all_matches(path)
            dx_base.messenger.send("damage-7", [message])

    done = measure(f"emit_at {work} path", 10_000, side, ours if our_scene else plain, times, 20)
    assert group[7].calls == done


@pytest.mark.parametrize("side", [OURS, PLAIN, BARE])
def test_update(measure, dx_base, our_scene, side):
    size, run = 10_000, dx_base.taskMgr.step
    if side == BARE:
        group = [Component() for _ in range(size)]
        updates = [component.update for component in group]

        def run():
            for update in updates:
                update(0.016)
    else:
        group = populate(our_scene, nodes_under(dx_base.render, size))
    assert all_heard(group, measure("update", size, side, run, 1))


@pytest.mark.parametrize(
    ("side", "size"),
    [(OURS, 1000), (PLAIN, 1000), (OURS, 10_000), (PLAIN, 10_000), (OURS, 100_000)],
)
def test_attach_and_remove(measure, dx_base, dx_bus, our_scene, side, size):
    parents, peak = parents_for(dx_base.render, size), set()

    def ours():
        nodes = [parent.attach_new_node("n") for parent in parents]
        for node in nodes:
            our_scene.attach(node, Component())
        peak.add(dx_bus.registration_count // 3)
        for node in nodes:
            node.remove_node()
        dx_base.taskMgr.step()  # each side leaves some of the work to the next frame

    def plain():
        entities = [Entity(parent.attach_new_node("n"), n) for n, parent in enumerate(parents)]
        peak.add(len(dx_base.messenger.whoAccepts("paused")))
        for entity in entities:
            entity.ignore_everything()
            entity.node.remove_node()
        dx_base.taskMgr.step()

    rounds = 20 if size == 1000 else 3
    measure("attach and remove_node", size, side, ours if our_scene else plain, size, rounds)
    assert peak == {size} and dx_bus.registration_count == 0


def test_heap(benchmark, record, dx_base, our_scene, side):
    size = 10_000

    def build():
        gc.collect()
        tracemalloc.start()
        group = populate(our_scene, nodes_under(dx_base.render, size))
        dx_base.taskMgr.step()
        gc.collect()
        record("heap bytes per object", size, side, tracemalloc.get_traced_memory()[0] / size)
        tracemalloc.stop()
        return group

    assert all_heard(benchmark.pedantic(build, rounds=1), 1)


@pytest.mark.parametrize(
    ("side", "size"), [(OURS, 256), (OURS, 20_000), (PLAIN, 20_000), (OURS, 100_000)]
)
def test_idle_frame(measure, dx_base, our_scene, side, size):
    for node in nodes_under(dx_base.render, size) if our_scene else ():
        our_scene.attach(node, MessageAwareComponent())

    def run():
        for _ in repeat(None, 50):
            dx_base.taskMgr.step()

    assert measure("idle frame", size, side, run, 50, 20)
    assert not our_scene or len(our_scene.components(MessageAwareComponent)) == size


@pytest.mark.parametrize("method", ["reparent_to", "detach_node"])
def test_wrapper_overhead(measure, dx_base, our_scene, side, method):
    homes, away = parents_for(dx_base.render, 2000), dx_base.render.attach_new_node("away")
    nodes = [home.attach_new_node("n") for home in homes]
    others = parents_for(away, len(nodes))
    moves = list(zip(nodes, others, strict=True))

    def go_home():
        for node, home in zip(nodes, homes, strict=True):
            node.reparent_to(home)

    def reparent_to():
        for node, other in moves:
            node.reparent_to(other)

    def detach_node():
        for node in nodes:
            node.detach_node()

    measure(f"{method}, no GameObject", 1, side, locals()[method], len(nodes), 60, go_home)
    assert not any(home.get_num_children() for home in homes)


@pytest.mark.parametrize("size", [1000, 10_000])
def test_pooling(measure, dx_base, our_scene, side, size):
    nodes = nodes_under(dx_base.render, size)
    group = populate(our_scene, nodes)
    dx_base.taskMgr.step()

    def run():
        for node, member in zip(nodes, group, strict=True):
            node.stash()
            if not our_scene:
                member.ignore_everything()
        dx_base.taskMgr.step()
        for node, member in zip(nodes, group, strict=True):
            node.unstash()
            if not our_scene:
                member.listen()
        dx_base.taskMgr.step()

    assert all_heard(group, 1 + measure("stash and unstash", size, side, run, size, 2) // size)


@pytest.mark.parametrize("size", [1000, 10_000])
@pytest.mark.parametrize("work", ["emit_down", "emit_at_all", "emit_up"])
def test_many_nodes(measure, dx_base, our_scene, side, work, size):
    render, message = dx_base.render, Damage()
    if work == "emit_up":
        size //= 100
        nodes = [render]
        for _ in range(size):
            nodes.append(nodes[-1].attach_new_node("n"))
        del nodes[0]
    else:
        nodes = nodes_under(render, size)
    for number, node in enumerate(nodes):
        node.set_tag("id", str(number))
    group = populate(our_scene, nodes)

    def plain():
        for node in nodes[-1].ancestors if work == "emit_up" else render.find_all_matches("**/=id"):
            dx_base.messenger.send(f"damage-{node.get_tag('id')}", [message])

    def ours():
        getattr(our_scene, work)(
            message, {"emit_down": render, "emit_up": nodes[-1]}.get(work, "**/=id")
        )

    assert all_heard(
        group,
        measure(f"{work}, per node", size, side, ours if our_scene else plain, size, 10) // size,
    )


@pytest.mark.parametrize("size", [1, 1000])
def test_standing_patterns(measure, dx_scene, size):
    """One of `size` different patterns matches."""
    nodes, group, token = (
        nodes_under(dx_scene.base.render, 1000),
        listeners(size),
        MessageRegistrationToken(),
    )
    for number, listener in enumerate(group):
        token.register(Died, listener.hear, source=f"*/n{number}")
    dx_scene.attach(nodes[0])
    message = Died()

    def run():
        for _ in repeat(None, 100):
            message.emit_from(nodes[0])

    assert (
        group[0].calls
        == 0
        < measure("standing patterns", size, OURS, run, 100, 10)
        == group[0].calls
    )


@pytest.mark.parametrize("size", [1000, 10_000])
def test_open_inspector(measure, dx_scene, size):
    """Sixty frames, each with a hundred messages, cover every panel's refresh."""
    nodes, listener, message = nodes_under(dx_scene.base.render, size), Listener(), Damage()
    for node in nodes:
        dx_scene.attach(node).token.register(Damage, listener.hear, target=node)
    inspector = Inspector(dx_scene)
    inspector.visible, inspector.selected = True, dx_scene.game_object(nodes[0])

    def run():
        for _ in repeat(None, 60):
            for node in nodes[:100]:
                message.emit_at(node)
            dx_scene.base.taskMgr.step()

    assert measure("frame with the inspector open", size, OURS, run, 60, 3) * 100 == listener.calls

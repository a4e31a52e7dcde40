"""Reports name the game's coroutine or method, and never a private class of the library's."""

import io

import pytest
from direct.interval.IntervalGlobal import Func, Sequence, Wait
from panda3d.core import CollisionHandlerQueue, CollisionNode, CollisionSphere, CollisionTraverser

from dxmessaging.diagnostics import FlowGraph, explain, trace
from panda_bridge import (
    CollisionEnter,
    MessageAwareComponent,
    handles,
    load_game,
    save_game,
    watch_collisions,
)
from panda_bridge.extension import work_of
from tests.messages import Damage, Died, Paused


class Enemy(MessageAwareComponent):
    async def start(self):
        await self.first_of(self.live(), Wait(60))

    async def live(self):
        await self.hunt()

    async def hunt(self):
        while True:
            await self.first_of(self.wait_for(Damage), self.sleep(30))
            self.broadcast(Died())


class Walker(Enemy):
    pass


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_wait_is_named_by_its_coroutine(scene, render, step, is_loaded):
    scene.kinds["walker"] = lambda: scene.attach(render.attach_new_node("walker"), Walker())
    scene.spawn("walker")
    step()
    if is_loaded:
        save_game(scene, file := io.BytesIO())
        load_game(scene, io.BytesIO(file.getvalue()))
    assert "1. handler Walker.hunt for Damage" in str(explain(Damage, target="walker"))
    assert not explain(Damage, target="walker").near_misses
    assert "await_one" not in str(work_of(scene.component(Walker)))
    with trace() as recording:
        Damage().emit_at("walker")
    blow, death = recording
    assert (blow.address, blow.calls[0].listener) == ("render/walker", "Walker.hunt")
    assert death.sender == "Walker.hunt"
    assert 'label="Walker"' in FlowGraph(recording).dot()


def test_what_no_line_of_the_game_sends_is_named_by_its_work(scene, make, step):
    scene.attach(make("walker"), walker := Walker())
    step()
    with trace() as recording:
        walker.call_later(0, walker.emit, Paused())
        walker.play_interval(Sequence(Wait(0.1), Func(walker.emit, Paused())))
        walker.accept("x", walker.emit, Paused())
        step(seconds=0.2)
        scene.base.messenger.send("x")
        walker.game_object.destroy_later()
        step()
    assert [record.sender for record in recording] == [
        "Walker.call_later",
        "Walker.play_interval",
        "Walker.accept",
        "Scene",
    ]
    assert ".py" not in str(recording)


def test_a_collision_is_sent_by_its_watcher(scene, make, step):
    class Ball(MessageAwareComponent):
        @handles(CollisionEnter)
        def touch(self):
            pass

    watch_collisions(scene, traverser := CollisionTraverser())
    for name in "ab":
        ball = make(name).attach_new_node(CollisionNode("ball"))
        ball.node().add_solid(CollisionSphere(0, 0, 0, 1))
        scene.attach(make(name), Ball())
    with trace() as recording:
        traverser.add_collider(ball, CollisionHandlerQueue())
        step()
    assert {record.sender for record in recording} == {"CollisionWatcher"}

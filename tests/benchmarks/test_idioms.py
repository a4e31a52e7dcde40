"""What the manual teaches for every enemy, beside the plain Panda3D way. Both count their steps."""

from dataclasses import dataclass

import pytest
from direct.actor.Actor import Actor
from direct.interval.IntervalGlobal import Func, Sequence
from direct.showbase.DirectObject import DirectObject
from direct.task import Task
from panda3d.core import AsyncFuture, Point3

from dxmessaging import BroadcastMessage, TargetedMessage, retained
from panda_bridge import MessageAwareComponent, handles
from tests.benchmarks.entities import nodes_under, parents_for
from tests.benchmarks.listeners import Listener

SIZE, FRAMES = 1000, 60


class Ping(TargetedMessage):
    pass


@retained
@dataclass(frozen=True)
class Health(BroadcastMessage):
    points: int


@pytest.fixture
def crowd(dx_base, our_scene):
    """Each node with its component, or with None on the plain side."""

    def crowd(size=SIZE):
        nodes = nodes_under(dx_base.render, size)
        attach = our_scene and (lambda node: our_scene.attach(node, MessageAwareComponent()))
        return [(node, attach and attach(node).components[0]) for node in nodes]

    return crowd


@pytest.mark.parametrize("work", ["next_frame in a loop", "sleep in a loop"])
def test_waiting_in_a_loop(measure, dx_base, dx_step, crowd, side, work):
    listener, is_sleep = Listener(), "sleep" in work

    async def ours(owner):
        while True:
            await (owner.sleep(0.1) if is_sleep else owner.next_frame())
            listener.calls += 1

    class NextFrame:
        def __await__(self):
            yield

    async def plain(next_frame):
        while True:
            await (Task.pause(0.1 - 1e-6) if is_sleep else next_frame)
            listener.calls += 1

    for _, owner in crowd():
        owner.start_coroutine(ours(owner)) if owner else dx_base.taskMgr.add(plain(NextFrame()))
    dx_step(2)
    listener.calls = 0
    frames = measure(work, SIZE, side, lambda: dx_step(FRAMES), FRAMES * SIZE, 7)
    assert listener.calls == pytest.approx(frames / (6 if is_sleep else 1), rel=0.2)


@pytest.mark.parametrize("work", ["a looping posInterval", "a looping Sequence"])
def test_looping_intervals(measure, dx_step, crowd, side, work):
    listener, members = Listener(), crowd()
    for number, (node, owner) in enumerate(members):
        interval = node.posInterval(seconds := 1 + number / SIZE, (5, 0, 0), (0, 0, 0))
        if "Sequence" in work:
            back = node.posInterval(seconds, (0, 0, 0), (5, 0, 0))
            interval = Sequence(interval, back, Func(listener.hear_nothing))
        owner.play_interval(interval, loop=True) if owner else interval.loop()
        node.set_python_tag("interval", interval)
    frames = measure(work, SIZE, side, lambda: dx_step(FRAMES), FRAMES * SIZE, 7) / SIZE
    assert len({node.get_x() for node, _ in members}) > SIZE / 4
    if "Sequence" in work:
        laps = sum(int(frames / 60 / (2 + 2 * number / SIZE)) for number in range(SIZE))
        assert listener.calls == pytest.approx(laps, rel=0.05, abs=10)
    for node, _ in members:
        node.clear_python_tag("interval")


class Hud(MessageAwareComponent):
    shown = 0

    @handles(Health, source="**/n7")
    def show(self, health):
        self.shown = health.points


def test_a_small_idle_game(measure, dx_base, dx_step, crowd, our_scene, side):
    for _, owner in crowd(30):
        owner and owner.broadcast(Health(5))
    if our_scene:
        our_scene.attach(dx_base.aspect2d, hud := Hud())
    measure("a small idle game", 30, side, lambda: dx_step(100), 100, 20)
    assert not our_scene or hud.shown == 5


def test_a_small_game(measure, dx_base, dx_step, our_scene, side):
    """Twenty animated enemies walk to a point, turn towards the hero for a while, and rest."""
    listener, actors = Listener(), []

    async def patrol(actor, sleep, next_frame):
        while True:
            actor.loop("walk")
            await actor.posInterval(0.5, Point3(listener.calls % 7, 3, 0))
            for _ in range(20):
                actor.heads_up(0, 0, 0)
                await next_frame()
            actor.stop()
            await sleep(0.25)
            listener.calls += 1

    class NextFrame:
        def __await__(self):
            yield

    for _ in range(20):
        actors.append(actor := Actor("models/panda-model", {"walk": "models/panda-walk4"}))
        actor.reparent_to(dx_base.render)
        if our_scene:
            our_scene.attach(actor, enemy := MessageAwareComponent())
            enemy.start_coroutine(patrol(actor, enemy.sleep, enemy.next_frame))
        else:
            dx_base.taskMgr.add(patrol(actor, Task.pause, NextFrame))
    frames = measure("a small game", 20, side, lambda: dx_step(200), 200, 7)
    assert listener.calls == pytest.approx(20 * frames / 66, rel=0.2)


@pytest.mark.parametrize("work", ["wait_for in a loop", "first_of a wait and a sleep"])
def test_waiting_for_a_message(measure, dx_base, dx_step, crowd, side, work):
    """The plain side awaits a future that an event sets, with a timer for the time-out."""
    listener, is_raced, members = Listener(), "first_of" in work, crowd()

    async def ours(owner):
        while True:
            wait = owner.wait_for(Ping)
            await (owner.first_of(wait, owner.sleep(9)) if is_raced else wait)
            listener.calls += 1

    async def plain(name, ears):
        while True:
            ears.accept_once(name, (future := AsyncFuture()).set_result, [None])
            timer = is_raced and dx_base.taskMgr.do_method_later(9, future.set_result, "late")
            await future
            timer and timer.remove()
            listener.calls += 1

    for node, owner in members:
        if owner:
            owner.start_coroutine(ours(owner))
        else:
            dx_base.taskMgr.add(plain(node.name, DirectObject()))
    dx_step()

    def run():
        for node, owner in members:
            Ping().emit_at(node) if owner else dx_base.messenger.send(node.name)
        dx_step()

    assert measure(work, SIZE, side, run, SIZE, 7) == listener.calls


def test_hearing_a_key(measure, dx_base, crowd, side):
    listener = Listener()
    for _, owner in crowd():
        (owner or DirectObject()).accept("space", listener.hear_nothing)
    run = lambda: dx_base.messenger.send("space")  # noqa: E731
    assert measure("accept, for each key press", SIZE, side, run, SIZE) == listener.calls


class Walker(MessageAwareComponent):
    def update(self, dt):
        pass

    @handles(Ping)
    def hear(self):
        pass


class PlainWalker(DirectObject):
    def __init__(self, node):
        self.node = node
        self.wake()

    def wake(self):
        self.accept(f"ping-{id(self)}", print)
        self.add_task(lambda task: task.cont, "update")

    def rest(self):
        self.ignore_all()
        self.remove_all_tasks()


@pytest.mark.parametrize("work", ["stash and unstash", "get_component"])
def test_a_walker(measure, dx_base, dx_step, our_scene, side, work):
    nodes, listener = nodes_under(dx_base.render, SIZE), Listener()
    if our_scene:
        walkers = [our_scene.attach(node, Hud(), Walker()).components[0] for node in nodes]
    else:
        walkers = [PlainWalker(node) for node in nodes]
        for each in walkers:
            each.node.set_python_tag("walker", listener)

    def switch():
        for node, walker in zip(nodes, walkers, strict=True):
            node.stash(), our_scene or walker.rest()
            node.unstash(), our_scene or walker.wake()
            listener.calls += 1
        dx_step()

    def look_up():
        if our_scene:
            found = [each.get_component(Walker) for each in walkers]
        else:
            found = [each.node.get_python_tag("walker") for each in walkers]
        listener.calls += sum(map(bool, found))

    run = switch if "stash" in work else look_up
    assert measure(work, SIZE, side, run, SIZE, 7) == listener.calls


@pytest.mark.parametrize("work", ["spawn and remove", "an Actor, made and removed"])
def test_spawning(measure, dx_base, dx_step, our_scene, side, work):
    is_actor, made = "Actor" in work, []
    parents = parents_for(dx_base.render, size := 20 if is_actor else SIZE)

    def build(parent):
        if is_actor:
            (node := Actor("models/panda-model", {"walk": "models/panda-walk4"})).loop("walk")
            node.reparent_to(parent)
        else:
            node = parent.attach_new_node("walker")
        made.append(node)
        return our_scene.attach(node, Walker()) if our_scene else PlainWalker(node)

    if our_scene:
        our_scene.kinds["walker"] = build

    def run():
        walkers = [our_scene.spawn("walker", p) if our_scene else build(p) for p in parents]
        dx_step()
        for each in walkers:
            if our_scene:
                each.remove_node()
            else:
                each.rest(), each.node.cleanup() if is_actor else each.node.remove_node()

    assert measure(work, size, side, run, size, 7) == len(made)
    assert not dx_base.render.find("**/walker") and not dx_base.render.find("**/+Character")

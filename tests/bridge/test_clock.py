import time
from math import inf

import pytest
from direct.interval.IntervalGlobal import Func, LerpFunc, Parallel, Sequence, Wait
from direct.showbase.MessengerGlobal import messenger
from panda3d.core import ClockObject

from dxmessaging import MessageBus, MessagingError
from panda_bridge import MessageAwareComponent, Scene


class Ticker(MessageAwareComponent):
    updates, updated, fixed = 0, 0.0, 0.0

    def update(self, dt):
        self.updates, self.updated = self.updates + 1, self.updated + dt

    def fixed_update(self, dt):
        self.fixed += dt


@pytest.fixture
def ticker(scene, make):
    return scene.attach(make("ticker"), Ticker()).components[0]


@pytest.mark.parametrize("engine_limit", [-1, 0.02])
def test_a_blocking_load_counts_for_little_everywhere(scene, ticker, engine_limit):
    clock = ClockObject.get_global_clock()
    clock.mode, clock.max_dt = ClockObject.M_normal, engine_limit
    try:
        ticker.play_interval(ticker.node.posInterval(9, (9, 0, 0)))
        timer = ticker.call_later(9, print)
        for _ in range(3):
            time.sleep(0.15)
            scene.base.taskMgr.step()
    finally:
        clock.max_dt = -1
    assert 0 < scene.time <= 3 * (0.1 if engine_limit < 0 else 0.02) + 1e-9
    agreed = [ticker.updated, ticker.node.get_x(), 9 - timer.remaining]
    assert agreed == pytest.approx([scene.time] * 3, abs=1e-5)


@pytest.mark.parametrize("dt", [float("nan"), 1e30, -1])
def test_a_bad_dt_does_no_lasting_harm(scene, ticker, log, say, step, dt):
    clock = ClockObject.get_global_clock()
    ticker.call_later(1, say("rang"))
    clock.mode = ClockObject.M_slave
    step(dt=dt)
    step(60)
    assert log == ["rang"] and [scene.time, ticker.fixed] == pytest.approx([1, 1])


def test_absurd_times_are_refused(scene):
    with pytest.raises(ValueError, match="10,000"):
        scene.time_scale = 1e9
    with pytest.raises(ValueError, match="max_dt"):
        Scene(scene.base, MessageBus(), max_dt=0)


def test_fixed_steps_keep_up_with_fast_forward(scene, ticker, step):
    scene.time_scale = 50
    step(6)
    assert ticker.fixed == pytest.approx(5)


def test_a_pause_from_a_key_stops_that_very_frame(scene, ticker, step):
    step()
    scene.base.taskMgr.add(lambda task: setattr(scene, "paused", True), "input")
    step(3)
    assert (ticker.updates, scene.frame) == (1, 4) and scene.time == pytest.approx(1 / 60)


def test_stepping_a_paused_game(scene, ticker, log, say, step):
    with pytest.raises(MessagingError, match="paused"):
        scene.step()
    ticker.call_later(2 / 60, say("rang"))
    scene.paused = True
    for done in (1, 2):
        assert log == []
        scene.step()
        step(3)
        assert ticker.updates == done and ticker.fixed == pytest.approx(done / 60)
    assert log == ["rang"] and scene.paused


def test_a_hit_stop(scene, ticker, step):
    async def hit_stop():
        scene.time_scale = 0
        await ticker.sleep(0.25, real_time=True)
        scene.time_scale = 1

    ticker.start_coroutine(hit_stop())
    step(10, dt=0.1)
    assert ticker.updated == pytest.approx(0.75)


def test_time_survives_a_timer_that_raises(scene, ticker, step):
    ticker.call_later(0.05, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        step(dt=0.1)
    step(2, dt=0.1)  # the first only finishes the broken frame
    assert [scene.time, ticker.updated] == pytest.approx([0.2, 0.2])


def test_a_chain_of_tiny_sleeps_cannot_hang_a_frame(worker, log, step):
    async def spin():
        while True:
            await worker.sleep(1e-30)
            log.append(1)

    worker.start_coroutine(spin())
    step(2)
    assert 2 <= len(log) <= 202


def test_remaining(worker, step):
    move = worker.node.posInterval(4, (1, 0, 0))
    handles = [worker.call_later(2, print), worker.call_every(0.3, int), worker.play_interval(move)]
    move.setPlayRate(2)
    step(seconds=0.5)
    worker.enabled = False
    step(9)
    assert [handle.remaining for handle in handles] == pytest.approx([1.5, 0.1, 1.5])
    handles[0].cancel()
    assert (handles[0].remaining, worker.accept("key", print).remaining) == (0, inf)


MOVES = {
    "engine": lambda node: node.posInterval(1, (1, 0, 0), (0, 0, 0)),
    "python": lambda node: LerpFunc(node.set_x, duration=1),
    "sequence": lambda node: Sequence(Func(int), node.posInterval(1, (1, 0, 0), (0, 0, 0))),
}


@pytest.mark.parametrize("kind", MOVES)
def test_an_intervals_own_controls(worker, log, say, step, kind):
    node, move = worker.node, MOVES[kind](worker.node)
    move.setDoneEvent("arrived")
    worker.accept("arrived", say("arrived"))
    pause, handle = move.pause, worker.play_interval(move)
    for control, x in [
        (int, 0.2),
        (pause, 0.2),
        (lambda: (node.stash(), node.unstash()), 0.2),
        (move.resume, 0.4),
        (lambda: move.setPlayRate(2), 0.8),
        (lambda: move.setPlayRate(-1), 0.6),
        (lambda: (node.stash(), move.resume()), 0.6),
        (node.unstash, 0.4),
    ]:
        control()
        step(seconds=0.2)
        assert node.get_x() == pytest.approx(x, abs=2e-3) and not handle.done
    move.finish()
    step()
    assert node.get_x() == 1 and handle.done and log == ["arrived"]
    move.start()  # it is the engine's again
    step(seconds=0.5)
    assert node.get_x() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("kind", MOVES)
def test_a_resumed_interval_still_dies_with_its_node(worker, step, kind):
    node, move = worker.node, MOVES[kind](worker.node.attach_new_node("part"))
    worker.play_interval(move, loop=True)
    move.pause()
    step()
    move.resume()
    node.remove_node()
    assert not move.isPlaying()


@pytest.mark.parametrize("way", ["remove", "cancel", "pause", "stash", "scene"])
def test_no_later_call_runs(scene, worker, log, say, step, way, capfd):
    node, part = worker.node, worker.node.attach_new_node("part")
    stop, go = {
        "remove": (node.remove_node, None),
        "cancel": (lambda: handle.cancel(), None),
        "pause": (lambda: sequence.pause(), lambda: sequence.resume()),
        "stash": (node.stash, node.unstash),
        "scene": (lambda: setattr(scene, "paused", True), lambda: setattr(scene, "paused", False)),
    }[way]
    later = Parallel(part.posInterval(0.1, (1, 0, 0)), Sequence(Wait(0.1), Func(say("later"))))
    sequence = Sequence(Wait(0.1), Func(stop), Func(say("next")), later)
    handle = worker.play_interval(sequence)
    step(2, dt=1)
    assert log == [] and part.get_x() == 0 and handle.done == (go is None)
    if go:
        go()
        step(dt=1)
        assert log == ["next", "later"] and part.get_x() == 1 and handle.done
    assert capfd.readouterr().err == ""


def test_a_loop_calls_once_a_lap_under_an_eased_scale(scene, worker, log, say, step):
    worker.play_interval(Sequence(Func(say("first")), Wait(0.25), Func(say("last"))), loop=True)
    for _ in range(200):
        scene.time_scale *= 0.99
        step()
    assert log == ["first", "last"] * int(scene.time * 4) + ["first"]


def test_one_started_in_an_update_is_drawn_begun(scene, worker, step):
    move = worker.node.posInterval(1, (9, 0, 0), (5, 0, 0))
    scene.base.taskMgr.add(lambda task: worker.play_interval(move) and None, "late", sort=15)
    step()
    assert worker.node.get_x() == 5


def test_a_lone_wait_obeys_the_pause(scene, worker, log, step):
    async def nap():
        await Wait(0.1)
        log.append("woke")

    worker.start_coroutine(nap())
    scene.paused = True
    step(30)
    scene.paused = False
    step(5)
    assert log == []
    step()
    assert log == ["woke"]


def test_a_sequence_replaces_one_of_its_name(worker, log, say, step):
    first = worker.play_interval(Sequence(Wait(1), Func(say("old")), name="flash"))
    step()
    worker.play_interval(Sequence(Wait(0.1), Func(say("new")), name="flash"))
    step(seconds=2)
    assert log == ["old", "new"] and first.done


def test_keys_that_wait_out_a_pause(scene, worker, log, say):
    for event in ("w", "w-up"):
        worker.accept(event, say(event), while_paused=False)
    messenger.send("w")
    scene.paused = True
    for event in ("w-up", "w", "w-up"):
        messenger.send(event)
    assert log == ["w"]
    scene.paused = False
    assert log == ["w", "w-up"]


@pytest.mark.parametrize("chord", ["shift-", "control-alt-"])
def test_a_key_under_a_modifier_is_released(scene, make, log, say, chord):
    class Player(MessageAwareComponent):
        def on_enable(self):
            self.accept("w-up", say("w"))
            self.accept(f"{chord}e-up", say("e"))

    node = scene.attach(make("player"), Player()).node
    for event in ("e", "e-up", f"{chord}e", "e-up", f"{chord}w"):
        messenger.send(event)
    node.stash()
    assert log == ["e", "w"]

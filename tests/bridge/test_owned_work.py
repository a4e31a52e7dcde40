import pytest
from direct.fsm.FSM import FSM
from direct.interval.IntervalGlobal import Func, LerpFunc, Sequence, Wait
from direct.showbase.MessengerGlobal import messenger

from panda_bridge import (
    Handle,
    MessageAwareComponent,
    NodeRemoved,
)
from panda_bridge.extension import work_of
from tests.messages import Died


def start_each(component, say):
    """One piece of work of each kind, all of which act after one second."""

    async def nap():
        await component.sleep(1)
        say("coroutine")()

    return [
        component.call_later(1, say("later")),
        component.call_every(1, say("every")),
        component.play_interval(Sequence(Wait(1), Func(say("interval")))),
        component.start_coroutine(nap()),
        component.accept("key", say("key")),
        component.add_cleanup(say("cleanup")),
    ]


ALL = ["coroutine", "every", "interval", "later"]


@pytest.mark.parametrize("pause", ["stash", "disable", "scene", "scale"])
def test_work_pauses_and_keeps_its_remaining_time(scene, worker, log, say, step, pause):
    def switch(on):
        if pause == "stash":
            (worker.node.unstash if on else worker.node.stash)()
        elif pause == "disable":
            worker.enabled = on
        elif pause == "scene":
            scene.paused = not on
        else:
            scene.time_scale = float(on)

    handles = start_each(worker, say)
    step(seconds=0.5)
    switch(False)
    step(seconds=2)
    messenger.send("key")
    assert log == ["key"] * (pause in ("scene", "scale"))
    log.clear()
    switch(True)
    step(seconds=0.4)
    assert log == []
    step(seconds=0.2)
    assert sorted(log) == ALL and all(isinstance(handle, Handle) for handle in handles)
    assert [handle.done for handle in handles] == [True, False, True, True, False, False]


@pytest.mark.parametrize("end", ["remove", "component", "close", "cancel"])
def test_work_ends(scene, worker, log, say, step, end):
    handles = start_each(worker, say)
    step(5)
    {
        "remove": worker.node.remove_node,
        "component": lambda: worker.game_object.remove_component(worker),
        "close": scene.close,
        "cancel": lambda: [handle.cancel() for handle in handles * 2],
    }[end]()
    assert all(handle.done for handle in handles)
    step(seconds=2)
    messenger.send("key")
    assert log == ["cleanup"] * (end != "cancel") and not messenger.whoAccepts("key")


def test_work_started_in_on_enable_ends_at_on_disable(scene, make, log, say, step):
    class Pooled(MessageAwareComponent):
        def on_enable(self):
            start_each(self, say)

    node = make("orc")
    scene.attach(node, Pooled())
    for _ in range(3):
        step(5)
        node.stash()
        node.unstash()
    step(seconds=1.1)
    messenger.send("key")
    assert sorted(log) == sorted([*ALL, "key", *["cleanup"] * 3])


def test_work_started_on_the_dead_is_over_at_once(worker, log, say, step):
    worker.node.remove_node()
    assert all(handle.done for handle in start_each(worker, say))
    step(seconds=2)
    assert log == ["cleanup"]


def test_time_scale_and_menus(scene, worker, make, log, say, step):
    class Menu(MessageAwareComponent):
        runs_while_paused = True

    menu = Menu()
    scene.attach(make("menu"), menu)
    start_each(worker, say)
    step(seconds=0.2)
    scene.time_scale = 4
    step(seconds=0.25)
    assert sorted(log) == ALL
    log.clear()
    scene.paused = True
    start_each(menu, say)
    step(seconds=0.9)
    assert log == []
    step(seconds=0.2)
    assert sorted(log) == ALL


def test_a_respawn_timer_runs_while_inactive(worker, step):
    worker.node.stash()
    worker.call_later(1, lambda: worker.node.unstash(), while_inactive=True)
    step(59)
    assert not worker.active
    step()
    assert worker.active


def test_call_every_does_not_drift_and_catches_up_within_a_limit(worker, log, say, step):
    timer = worker.call_every(0.07, say("tick"))
    step(seconds=7)
    assert len(log) == 100
    step(dt=0.35)
    assert len(log) == 105
    step(dt=1000)
    assert 190 < len(log) <= 205
    timer.cancel()


def test_a_timer_that_raises_loses_no_other(worker, log, say, step):
    worker.call_later(0, lambda: 1 / 0)
    worker.call_later(0, say("second"))
    with pytest.raises(ZeroDivisionError):
        step()
    step(2)
    assert log == ["second"]


def test_cleanups_run_newest_first_before_on_destroy(add, log, say):
    orc = add("orc")
    orc.add_cleanup(say("old"))
    orc.add_cleanup(lambda: 1 / 0)
    orc.add_cleanup(say("new"))
    with pytest.raises(ZeroDivisionError):
        orc.node.remove_node()
    assert log == ["orc disable", "new", "old", "orc destroy"]


def test_bad_work(worker):
    for error, mistake in [
        (ValueError, lambda: worker.call_later(-1, print)),
        (ValueError, lambda: worker.sleep(float("nan"))),
        (ValueError, lambda: worker.call_every(0, print)),
        (TypeError, lambda: worker.call_later(print, 1)),
        (TypeError, lambda: worker.call_later(1, None)),
        (TypeError, lambda: worker.call_later(1, lambda task: None)),
        (TypeError, lambda: worker.accept(NodeRemoved, print)),
        (TypeError, lambda: worker.play_interval(None)),
        (TypeError, lambda: worker.start_coroutine(print)),
    ]:
        with pytest.raises(error):
            mistake()
    assert not worker._dx_attachment.open_scope().work


@pytest.mark.parametrize("kind", ["engine", "python", "sequence"])
def test_a_looping_interval_follows_game_time(scene, worker, step, kind):
    node = worker.node.attach_new_node("part")
    move = (
        LerpFunc(node.set_x, duration=1)
        if kind == "python"
        else node.posInterval(1, (1, 0, 0), (0, 0, 0))
    )
    interval = Sequence(move) if kind == "sequence" else move
    worker.play_interval(interval, loop=True)
    step(seconds=1.25)
    worker.enabled = False
    step(seconds=0.3)
    scene.time_scale = 2
    worker.enabled = True
    step(seconds=0.6)
    assert node.get_x() == pytest.approx(0.45, abs=0.08)
    worker.node.remove_node()
    assert not interval.isPlaying() and interval.getPlayRate() == 1


def test_an_interval_may_remove_its_own_node(worker, log, say, step):
    remove = Func(worker.node.remove_node)
    worker.play_interval(Sequence(Wait(0.1), remove, Wait(0.1), Func(say("after"))))
    step(seconds=1)
    assert worker.game_object.destroyed and log == []


def test_an_interval_that_ends_by_stashing_its_node_is_not_played_again(worker, log, say, step):
    handle = worker.play_interval(Sequence(Wait(0.1), Func(say("ran")), Func(worker.node.stash)))
    step(seconds=0.5)
    worker.node.unstash()
    step(seconds=0.5)
    assert log == ["ran"] and handle.done and worker.active


class Walker(MessageAwareComponent):
    held = releases = 0

    def bind(self):
        self.accept("w", lambda: setattr(self, "held", True))
        self.accept("w-up", self.release)

    def release(self):
        self.held = False
        self.releases += 1


@pytest.mark.parametrize("hook", ["awake", "on_enable"])
def test_a_key_released_in_a_pause_does_not_stick(scene, make, hook):
    walker = type("Bound", (Walker,), {hook: Walker.bind})()
    scene.attach(make("player"), walker)
    messenger.send("w")
    walker.enabled = False
    for event in ("w-up", "w", "w-up"):
        messenger.send(event)
    walker.enabled = True
    assert (walker.held, walker.releases) == (False, 1)
    walker.enabled = False
    messenger.send("w")
    messenger.send("w-up")
    walker.enabled = True
    assert walker.releases == 1


def test_accept_passes_arguments_and_takes_several_functions(worker, log):
    worker.accept("event", lambda *args: log.append(args))
    worker.accept("event", lambda *args: log.append(args))
    messenger.send("event", [1, 2])
    assert log == [(1, 2)] * 2


def test_intervals_follow_a_time_scale_that_changes_every_frame(scene, worker, step):
    def slow_down(scale):
        scene.time_scale = scale

    move = worker.play_interval(worker.node.posInterval(1, (10, 0, 0)))
    ramp = worker.play_interval(LerpFunc(slow_down, fromData=1, toData=0.5, duration=1))
    step(seconds=1.6)
    assert (worker.node.get_x(), scene.time_scale, move.done, ramp.done) == (10, 0.5, True, True)


def test_a_key_that_pauses_its_own_component_does_not_stick(worker, log, say):
    worker.accept("e", worker.node.stash)
    worker.accept("e-up", say("released"))
    worker.accept("level-up", say("not a key"))
    for event in ("e", "e-up", "level-up"):
        messenger.send(event)
    worker.node.unstash()
    assert log == ["released"]


@pytest.mark.parametrize("key", ["arrow_up", "raw-w", "gamepad-face_a", "mouse1", "é", "-"])
def test_every_kind_of_button_is_released(worker, log, say, key):
    worker.accept(f"{key}-up", say("released"))
    messenger.send(key)
    worker.enabled = False
    messenger.send(f"{key}-up")
    worker.enabled = True
    assert log == ["released"]


def test_timers_and_hooks_take_extra_arguments(worker, step, log, dx_base):
    worker.call_later(1, log.append, "later")
    worker.call_every(1.5, lambda a, b=0: log.append(a + b), 1, 2)
    worker.accept("roar", lambda *args: log.append(args), "own")
    step(seconds=2)
    dx_base.messenger.send("roar", ["sent"])
    assert log == ["later", 3, ("own", "sent")]
    with pytest.raises(TypeError, match="will be called with 2 arguments"):
        worker.call_later(1, lambda one: None, 1, 2)


@pytest.mark.parametrize("dt", [0.005, 1 / 30, 0.1])
def test_a_sequence_that_repeats_a_part_makes_each_call_at_its_time(scene, worker, step, log, dt):
    shot = Sequence(Func(lambda: log.append(round(scene.time, 3))), Wait(0.03))
    burst = Sequence(shot, shot, shot, shot)
    worker.play_interval(burst)
    worker.call_later(0.04, worker.play_interval, burst)
    worker.call_later(0.11, worker.node.remove_node)
    step(seconds=0.3, dt=dt)
    assert log == [0, 0.03, 0.04, 0.07, 0.1]


def test_a_base_that_hides_a_method_is_refused(scene, make):
    class Radio:
        def send(self):
            pass

    for base in (FSM, Radio):
        hider = type("Guard", (base, MessageAwareComponent), {"__init__": lambda self: None})
        with pytest.raises(TypeError, match=rf"Guard\(MessageAwareComponent, {base.__name__}\)"):
            scene.attach(make("guard"), hider())


def test_a_state_machine_ignores_its_keys_and_leaves_nothing(scene, make, step, log, dx_base):
    class Guard(MessageAwareComponent, FSM):
        def awake(self):
            self.accept_once("once", log.append, ["once"])
            self.do_method_later(1, log.append, "late")

        def enterAlert(self):
            self.accept("space", log.append, "space")

        def exitAlert(self):
            self.ignore("space")

    scene.attach(make("guard"), guard := Guard("guard"))
    for state in ("Alert", "Off"):
        guard.request(state)
        dx_base.messenger.send("space")
    guard.node.remove_node()
    dx_base.messenger.send("once")
    step(seconds=2)
    assert log == ["space"]


def test_work_describes_itself(worker, step):
    async def patrol():
        await worker.sleep(2)

    async def guard():
        await worker.first_of(patrol(), worker.wait_for(Died, source="boss"))

    worker.call_every(1, worker.next_frame)
    worker.start_coroutine(guard())
    worker.accept("space", print)
    step(dt=0.25)
    line = patrol.__code__.co_firstlineno + 1
    assert work_of(worker) == [
        "call_every 1 s MessageAwareComponent.next_frame, 0.75 s left",
        f"coroutine guard (test_owned_work.py:{line + 3}) awaits "
        "first_of(wait_for Died of pattern 'boss'; patrol)",
        f"coroutine patrol (test_owned_work.py:{line}) awaits sleep, 1.75 s left",
        "accept 'space' print",
    ]

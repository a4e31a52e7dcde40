"""Pauses and slow motions that end with their holder."""

import pytest

from dxmessaging import MessageRegistrationToken
from panda_bridge import MessageAwareComponent, PauseChanged


@pytest.fixture
def holder(scene, make):
    return lambda name: scene.attach(make(name), MessageAwareComponent()).components[0]


def test_the_game_goes_on_when_the_last_holder_lets_go(scene, holder, dx_messages):
    menu, dialogue = holder("menu"), holder("dialogue")
    scene.paused = True
    with menu.pause_scene():
        dialogue.pause_scene()
        scene.paused = False
    assert scene.paused
    dialogue.node.remove_node()
    assert not scene.paused
    assert dx_messages.of(PauseChanged) == [PauseChanged(True), PauseChanged(False)]


def test_factors_multiply_the_scale_that_the_game_set(scene, worker, step):
    scene.time_scale = 2
    with worker.slow_scene(0.5), worker.slow_scene(0.25):
        step(dt=1)
        assert (scene.time, scene.time_scale) == (0.25, 2)
    step(dt=1)
    assert scene.time == 2.25


def test_a_sword_that_dies_in_its_hit_stop_frees_the_game(scene, worker, step):
    async def hit_stop():
        with worker.slow_scene(0):
            await worker.sleep(9, real_time=True)

    worker.start_coroutine(hit_stop())
    step(dt=1)
    worker.node.remove_node()
    step(dt=1)
    assert scene.time == 1


def test_a_hold_whose_announcement_fails_is_not_left_behind(scene, worker):
    MessageRegistrationToken().register(PauseChanged, lambda news: 1 / (not news.paused))
    with pytest.raises(ZeroDivisionError):
        worker.pause_scene()
    assert not scene.paused and scene.bus.latest(PauseChanged) == PauseChanged(False)


@pytest.mark.parametrize("factor", [-1, float("nan"), 1e9, None, "slow"])
def test_a_bad_factor_is_refused(scene, worker, factor):
    with pytest.raises(ValueError, match="from 0 to 10,000"):
        worker.slow_scene(factor)


def test_a_loading_screen_ends_its_pause_after_a_set_number_of_frames(scene, worker, step):
    async def load():
        with worker.pause_scene():
            return await scene.base.loader.load_model("models/panda", blocking=False, noCache=True)

    loading = worker.start_coroutine(load())
    frames = [step() or scene.paused for _ in range(3)]
    assert frames == [True, False, False] and loading.done


def test_a_loading_screen_may_wait_a_frame_under_its_own_pause(scene, worker, holder, step):
    async def load():
        with worker.pause_scene():
            other = holder("other").next_frame()
            await worker.next_frame()
            assert not other.done
        await other

    loading = worker.start_coroutine(load())
    step(2)
    assert loading.done and not scene.paused


@pytest.mark.parametrize("stop", [lambda c: c.pause_scene(), lambda c: c.slow_scene(0)])
@pytest.mark.parametrize(
    "work",
    [
        lambda c: c.sleep(1),
        lambda c: c.node.posInterval(1, (1, 0, 0)),
        lambda c: c.first_of(c.sleep(1), c.call_later(1, int)),
    ],
)
def test_waiting_for_game_time_under_its_own_hold_is_loud(worker, holder, recwarn, stop, work):
    async def wait(component, work):
        await work(component)

    stop(worker)
    (other := holder("other")).start_coroutine(wait(other, work))
    worker.start_coroutine(wait(worker, lambda c: c.sleep(1, real_time=True)))
    worker.start_coroutine(wait(worker, lambda c: c.wait_for(PauseChanged, timeout=1)))
    assert not recwarn
    with pytest.warns(RuntimeWarning, match=r"test_holds.py:.*real_time=True"):
        worker.start_coroutine(wait(worker, work))

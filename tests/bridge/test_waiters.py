import gc
import threading
import warnings
from concurrent.futures import CancelledError

import pytest
from direct.interval.IntervalGlobal import Func, Sequence, Wait

from dxmessaging import MessagingError
from tests.messages import Damage, Paused


def fail():
    raise KeyError


async def fail_later(worker):
    await worker.sleep(0.1)
    fail()


FAILING = {
    "coroutine": lambda c: c.start_coroutine(fail_later(c)),
    "timer": lambda c: c.call_later(0.1, fail),
    "repeating": lambda c: c.call_every(0.1, fail),
    "interval": lambda c: c.play_interval(Sequence(Wait(0.1), Func(fail))),
    "first_of": lambda c: c.first_of(c.sleep(9), fail_later(c)),
}


@pytest.fixture
def wait(worker, log):
    async def run(awaitable):
        try:
            log.append(await awaitable)
        except (KeyError, CancelledError) as error:
            log.append(KeyError if isinstance(error, KeyError) else CancelledError)

    return lambda awaitable: worker.start_coroutine(run(awaitable))


@pytest.mark.parametrize("kind", FAILING)
def test_an_exception_goes_to_each_waiter(worker, wait, log, step, kind):
    handle = FAILING[kind](worker)
    wait(handle)
    wait(handle)
    step(seconds=1)
    assert log == [KeyError, KeyError] and handle.done


@pytest.mark.parametrize("kind", FAILING)
def test_with_no_waiter_it_leaves_the_frame(worker, step, kind):
    FAILING[kind](worker)
    with pytest.raises(KeyError):
        step(seconds=1)


def test_one_whose_waiter_dies_untold_is_not_lost(worker, wait, add, step):
    wait(add("other").call_later(0.1, fail))
    worker.enabled = False
    step(seconds=1)
    worker.node.remove_node()
    with pytest.raises(KeyError):
        step()


@pytest.mark.parametrize("ending", ["result", "error", "cancel"])
def test_a_chain_of_ten_thousand(worker, wait, log, step, ending):
    async def follow(before):
        return await before

    first = last = worker.call_later(0.01, fail if ending == "error" else int)
    for _ in range(10_000):
        last = worker.start_coroutine(follow(last))
    wait(last)
    if ending == "cancel":
        first.cancel()
    step()
    assert log == [{"result": None, "error": KeyError, "cancel": CancelledError}[ending]]


def test_first_of_cancels_the_rest(scene, worker, wait, log, say, step):
    async def patrol():
        try:
            await worker.sleep(9)
        finally:
            log.append("stopped")

    timer, move = worker.call_later(9, print), Sequence(Wait(1), Func(say("moved")))
    wait(worker.first_of(timer, patrol(), move, worker.wait_for(Damage)))
    Damage(3).emit_at(worker)
    step(seconds=2)
    assert log == ["stopped", Damage(3)] and timer.done
    assert scene.bus.registration_count == 0 and not worker._dx_attachment.scope.work


def test_first_of_with_finished_and_cancelled_rivals(worker, wait, log, step):
    async def answer():
        return 42

    with warnings.catch_warnings(action="error"):
        wait(worker.first_of(answer(), fail_later(worker), worker.sleep(1)))
        gc.collect()
    a, b = worker.call_later(1, print), worker.call_later(1, print)
    wait(worker.first_of(a, b))
    a.cancel()
    step()
    assert log == [42]
    b.cancel()
    step()
    assert log == [42, CancelledError]


def test_refused_work_leaves_nothing(scene, worker):
    move, refused = worker.node.posInterval(1, (1, 0, 0)), []

    def start_each():
        for start in (
            lambda: worker.play_interval(move),
            lambda: worker.wait_for(Damage),
            lambda: worker.accept("key", print),
            lambda: worker.start_coroutine(fail_later(worker)),
        ):
            try:
                start()
            except MessagingError:
                refused.append(start)

    with warnings.catch_warnings(action="error"):
        thread = threading.Thread(target=start_each)
        thread.start()
        thread.join()
        with pytest.raises(TypeError, match="awaited"):
            worker.first_of(worker.wait_for(Damage), fail_later(worker), 5)
        gc.collect()
    assert len(refused) == 4 and not move.isPlaying() and scene.bus.registration_count == 0
    assert not scene.base.messenger.whoAccepts("key")


def test_a_burst_from_another_thread_arrives_whole_on_the_main_one(scene, worker, log, step):
    async def listen():
        while True:
            damage = await worker.wait_for(Damage)
            log.append((damage.amount, threading.current_thread().name))

    def burst():
        for amount in range(50):
            Damage(amount).emit_at(worker)

    worker.start_coroutine(listen())
    thread = threading.Thread(target=burst)
    thread.start()
    thread.join()
    Damage(50).emit_at(worker)
    step()
    assert log == [(amount, "MainThread") for amount in range(51)]
    worker.node.remove_node()
    assert scene.bus.registration_count == 0


def test_a_loop_does_not_hear_what_it_emits_between_waits(worker, log):
    async def echo():
        while True:
            log.append(await worker.wait_for(Paused))
            Paused().emit()

    worker.start_coroutine(echo())
    Paused().emit()
    assert len(log) == 1

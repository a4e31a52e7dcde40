import asyncio
import gc
import sys
import time
import weakref

import pytest
from direct.interval.IntervalGlobal import Func, Sequence, Wait
from direct.task import Task
from panda3d.core import (
    AsyncFuture,
)

from dxmessaging import (
    AddressError,
)
from panda_bridge import (
    MessageAwareComponent,
    handles,
)
from tests.messages import Damage, Died, Paused


@pytest.fixture
def wait(worker, log):
    """Start a coroutine that awaits one thing, and logs what comes of it."""

    async def run(build):
        try:
            log.append(await build())
        except (AddressError, TimeoutError) as error:
            log.append(type(error))
        finally:
            log.append("finally")

    return lambda build: worker.start_coroutine(run(build))


def test_next_frame_and_async_start(scene, make, log, step):
    class Counter(MessageAwareComponent):
        async def start(self):
            for number in range(3):
                log.append(number)
                await self.next_frame()

    scene.attach(make("counter"), Counter())
    for frames in (1, 2, 3):
        step()
        assert log == list(range(frames))


def test_an_async_handler(scene, make, log, step):
    class Burning(MessageAwareComponent):
        @handles(Damage)
        async def burn(self, damage):
            log.append("lit")
            await self.sleep(1)
            log.append(damage.amount)

    scene.attach(make("orc"), Burning())
    Damage(3).emit_at("orc")
    step(seconds=1)
    assert log == ["lit", 3]


def test_wait_for_misses_nothing_in_a_loop_and_leaves_nothing(scene, worker, log):
    async def count():
        for _ in range(3):
            log.append((await worker.wait_for(Damage)).amount)

    worker.start_coroutine(count())
    for amount, address in enumerate((worker, worker.node, "worker", worker)):
        Damage(amount).emit_at(address)
    assert log == [0, 1, 2] and scene.bus.registration_count == 0


def test_wait_for_times_out_and_hears_nothing_while_inactive(worker, wait, log, step):
    wait(lambda: worker.wait_for(Paused, timeout=1))
    worker.enabled = False
    Paused().emit()
    step(seconds=2)
    worker.enabled = True
    step(59)
    assert log == []
    step()
    assert log == [TimeoutError, "finally"]


@pytest.mark.parametrize("address", ["node", "component", "bare"])
def test_wait_for_an_address_that_dies(scene, worker, wait, add, make, log, step, address):
    source = (
        make("boss")
        if address == "bare"
        else add("boss")
        if address == "component"
        else add("boss").node
    )
    wait(lambda: worker.wait_for(Died, source=source))
    make("boss").remove_node()
    step()
    assert log[-2:] == [AddressError, "finally"]
    assert scene.bus.registration_count == 0 and not scene._parts.store.deaths.callbacks


def test_the_killing_blow_and_last_words_still_arrive(worker, wait, add, log, step):
    boss = add("boss", hit=lambda c: c.node.remove_node(), destroy=lambda c: c.broadcast(Died()))
    wait(lambda: worker.wait_for(Damage, target=boss.node))
    wait(lambda: worker.wait_for(Died, source=boss.node))
    Damage().emit_at(boss.node)
    step(2)
    assert [type(item) for item in log if not isinstance(item, str)] == [Died, Damage]


AWAITABLES = {
    "sleep": lambda c: c.sleep(0.1),
    "timer": lambda c: c.call_later(0.1, lambda: None),
    "owned interval": lambda c: c.play_interval(Sequence(Wait(0.1))),
    "pause": lambda c: Task.pause(0.1),
    "gather": lambda c: Task.gather(c.scene.base.taskMgr.do_method_later(0.1, lambda t: None, "t")),
    "sequence": lambda c: Sequence(Wait(0.1)),
    "lerp": lambda c: c.node.posInterval(0.1, (1, 0, 0)),
    "asyncio": lambda c: asyncio.sleep(0),
}


@pytest.mark.parametrize("kind", AWAITABLES)
def test_what_can_be_awaited(worker, wait, log, step, kind):
    handle = wait(lambda: AWAITABLES[kind](worker))
    assert log == []
    step(12)
    assert len(log) == 2 and handle.done


@pytest.mark.parametrize("kind", [*AWAITABLES, "future", "message"])
def test_destruction_runs_finally_at_once_and_never_the_next_line(worker, wait, log, step, kind):
    future = AsyncFuture()
    builds = {**AWAITABLES, "future": lambda c: future, "message": lambda c: c.wait_for(Damage)}
    handle = weakref.ref(wait(lambda: builds[kind](worker)))
    worker.node.remove_node()
    assert log == ["finally"]
    gc.collect()
    assert handle() is None
    future.set_result(1)
    step(12)
    assert log == ["finally"]


def test_an_awaited_interval_dies_with_its_coroutine(worker, wait, log, say, step):
    wait(lambda: Sequence(Wait(0.1), Func(say("outlived")))).cancel()
    step(12)
    assert log == ["finally"]


def test_the_asynchronous_loader(scene, wait, log, step):
    handle = wait(lambda: scene.base.loader.load_model("models/box", blocking=False))
    deadline = time.monotonic() + 60
    while not handle.done and time.monotonic() < deadline:
        step()
    assert log[0].name == "box.egg"


@pytest.mark.parametrize("already_done", [False, True])
def test_a_coroutine_that_destroys_its_own_node(worker, log, step, already_done):
    finished = worker.call_later(0, lambda: None)
    step()

    async def die():
        try:
            await worker.next_frame()
            worker.node.remove_node()
            log.append("rest of the step")
            await (finished if already_done else worker.sleep(0))
            log.append("never")
        finally:
            log.append("finally")

    worker.start_coroutine(die())
    step()
    assert log == ["rest of the step", "finally"]


def test_results_and_cancellation_pass_to_the_waiter(worker, wait, log, step):
    async def answer():
        await worker.sleep(0.1)
        return 42

    wait(lambda: worker.start_coroutine(answer()))
    step(6)
    inner = worker.start_coroutine(answer())
    outer = wait(lambda: inner)
    inner.cancel()
    step()
    assert (
        log == [42, "finally", "finally"]
        and outer.done
        and not worker._dx_attachment.open_scope().work
    )


def test_exceptions_are_never_swallowed(worker, step):
    async def fail_after(awaitable):
        if awaitable:
            await awaitable
        raise KeyError

    with pytest.raises(KeyError):
        worker.start_coroutine(fail_after(None))
    worker.start_coroutine(fail_after(worker.wait_for(Paused)))
    with pytest.raises(KeyError):
        Paused().emit()
    kept = worker.start_coroutine(fail_after(Task.pause(0.05)))
    with pytest.raises(KeyError):
        step(10)
    assert kept.done


def test_one_started_in_awake_waits_until_it_is_active(scene, make, log, step):
    class Early(MessageAwareComponent):
        enabled = False

        def awake(self):
            self.start_coroutine(self.speak())

        async def speak(self):
            log.append("spoke")

    early = Early()
    scene.attach(make("early"), early)
    step()
    assert log == []
    early.enabled = True
    step()
    assert log == ["spoke"]


def test_a_wait_that_is_never_awaited_warns(worker, step):
    with pytest.warns(RuntimeWarning, match="never awaited") as caught:
        worker.sleep(0)
        worker.wait_for(Paused, timeout=0)
        polled = worker.sleep(0)
        step()
        assert polled.done
        del polled
        gc.collect()
    assert len(caught) == 2


def test_a_generator_is_not_silently_dropped(worker, step):
    worker.call_later(0, lambda: (yield))
    with pytest.raises(TypeError, match="async def"):
        step()


def test_a_plain_task_can_await_a_handle(scene, worker, log, step):
    async def task(_):
        log.append(await worker.wait_for(Damage))

    scene.base.taskMgr.add(task)
    step()
    Damage().emit_at(worker)
    step(2)
    assert log == [Damage()]


def test_next_frame_from_a_key_is_not_this_frame(scene, worker, wait, log, step):
    scene.base.taskMgr.add(lambda task: wait(worker.next_frame) and None, "input")
    step()
    assert log == []
    step()
    assert log == [None, "finally"]


@pytest.mark.parametrize("is_pause", [False, True])
def test_a_dead_waiter_leaves_nothing_on_the_engines_future(dx_scene, dx_step, is_pause):
    future, tasks = AsyncFuture(), dx_scene.base.taskMgr

    async def wait():
        await (Task.pause(600) if is_pause else future)

    def blocks_and_tasks_after(lives):
        for _ in range(lives):
            orc = dx_scene.attach(
                dx_scene.base.render.attach_new_node("orc"), MessageAwareComponent()
            )
            orc.components[0].start_coroutine(wait())
            orc.destroy()
        dx_step(2)
        gc.collect()
        return sys.getallocatedblocks(), len(tasks.getAllTasks())

    before, after = blocks_and_tasks_after(50), blocks_and_tasks_after(500)
    assert after[0] - before[0] < 250 and after[1] == before[1]

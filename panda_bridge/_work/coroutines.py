"""Runs a component's coroutines. The engine's tasks cannot: they cannot be stopped in a wait."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Coroutine
from pathlib import PurePath
from types import CoroutineType, GeneratorType
from typing import Any, TypeVar
from weakref import WeakMethod

from panda3d.core import AsyncFuture, AsyncTask, AsyncTaskManager

from dxmessaging._for_bridge import brief, name_of

from .._base.errors import Errors
from .handle import Awaiting, Handle, Waiter, WorkCancelled, wake_all
from .scope import Scope
from .timeline import Alarm

R = TypeVar("R")

executing: list[Routine[Any]] = []


def call_as_owned(
    owner: Scope, enabling: bool, function: Callable[..., object], *args: object
) -> None:
    """Call a function, and if it is an `async def`, run it as the component's coroutine."""
    if owner.enabling is enabling and not owner.in_on_enable:
        result = function(*args)
    else:
        result = owner.run(enabling, function, *args)
    if result is None:
        return
    if type(result) is CoroutineType:
        owner.run(enabling, Routine, owner, result)
    elif type(result) is GeneratorType:
        raise TypeError(
            f"{result.__qualname__} is a generator. Write it as `async def`, with await."
        )


class Routine(Handle[R]):
    """A coroutine, stepped whenever what it awaits has ended and its component is active."""

    __slots__ = ("_alarm", "_awaited", "_coroutine", "_ready", "_stepping", "_timeline")

    def __init__(self, owner: Scope, coroutine: Coroutine[Any, Any, R]) -> None:
        if not isinstance(coroutine, Coroutine):
            raise TypeError(
                f"Expected a coroutine, not {brief(coroutine)}. Call the `async def` function, "
                "as in self.start_coroutine(self.patrol())."
            )
        self._coroutine = coroutine
        self._awaited: Any = None
        self._alarm: Alarm | None = None
        self._ready = self._stepping = False
        self._timeline = owner.timeline  # in which it is woken
        super().__init__(owner)
        self._wake_now()

    @property
    def title(self) -> str:
        return name_of(self._coroutine)

    def _describe(self) -> str:
        text, inner, frame = f"coroutine {self.title}", self._coroutine, None
        while type(inner) is CoroutineType:
            frame, inner = inner.cr_frame, inner.cr_await  # type: ignore[assignment]
        if frame is not None:
            text += f" ({PurePath(frame.f_code.co_filename).name}:{frame.f_lineno})"
        if isinstance(awaited := self._awaited, Routine):
            return f"{text} awaits {awaited.title}"
        if isinstance(awaited, Handle):
            return f"{text} awaits {awaited}"
        return text if awaited is None else f"{text} awaits the engine's {type(awaited).__name__}"

    def wake(self, queue: deque[Waiter]) -> None:
        """It goes on now, or when its component is next active."""
        if not self._done:
            self._ready = True
            if self._running:
                self._step(queue)

    def _wake_now(self) -> None:
        queue: deque[Waiter] = deque()
        try:
            self.wake(queue)
        finally:
            if queue:
                wake_all(queue)

    def wake_soon(self) -> None:
        if not self._done:
            self._ready = True
            if self._running:
                self._run()

    def _run(self) -> None:
        if self._ready and self._alarm is None:
            self._alarm = self._owner.clock.set_alarm(self._timeline, 0, self._age, self._ring)

    def _halt(self) -> None:
        if self._alarm is not None:
            self._timeline.cancel(self._alarm)
            self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        polled = self._awaited
        if hasattr(polled, "_asyncio_future_blocking") and not polled.done():
            self._run()
        else:
            self._wake_now()

    def _step(self, queue: deque[Waiter]) -> None:
        self._halt()
        executing.append(self)
        self._stepping = True
        result = error = None
        try:
            self._owner.run(self._ends_at_disable, self._run_until_it_waits)
            ended = False
        except StopIteration as stop:
            ended, result = True, stop.value
        except BaseException as raised:
            ended, error = True, raised
        finally:
            self._stepping = False
            executing.pop()
        is_awaited = bool(self._waiters) and not self._done and isinstance(error, Exception)
        if self._done:
            self._coroutine.close()  # it was ended from within, and this is its next await
        elif ended:
            kept = error if error is None or isinstance(error, Exception) else WorkCancelled()
            queue.extendleft(reversed(self._end(result, kept)))
            self._release()
        # A coroutine whose awaited work was cancelled ends too, with no error.
        if error is not None and not is_awaited and not isinstance(error, WorkCancelled):
            try:
                raise error
            finally:
                error = kept = None  # this frame is in its traceback

    def _run_until_it_waits(self) -> None:
        while self._running:
            awaited, self._awaited, self._ready = self._awaited, None, False
            if isinstance(awaited, Handle):
                awaited._remove_waiter(self, told=True)
            if self._wait_on(self._coroutine.send(None)):
                break

    def _wait_on(self, awaited: Any) -> bool:
        """Arrange to be woken. Returns False if there is nothing to wait for."""
        if self._done:
            if type(awaited) is Awaiting:
                awaited.handle._remove_waiter(self, told=False)
            return True
        # A wait for the engine's own work ends even in a pause, as a loading screen needs.
        is_ours = type(awaited) is Awaiting
        self._timeline = self._owner.timeline if is_ours else self._owner.clock.real_time
        if is_ours:
            handle = awaited.handle
            if handle is self:
                raise RuntimeError("A coroutine cannot await its own handle.")
            if handle._done:
                self._ready = True
                return False
            handle._add_waiter(self)
            self._awaited = handle
            if (
                not self._owner.clock.rate
                and self._owner.holds_time()
                and handle._needs_game_time()
            ):
                text = (
                    f"{self._owner.name} has stopped game time, and its {self}, which needs that "
                    "time. Use sleep(seconds, real_time=True), or set runs_while_paused = True in "
                    "its class."
                )
                warnings.warn(text, RuntimeWarning, stacklevel=1)
        elif isinstance(awaited, AsyncFuture) and not awaited.done():
            self._awaited = awaited
            self._wait_on_future(awaited)
        elif awaited is None or isinstance(awaited, AsyncFuture):
            self.wake_soon()
        elif hasattr(awaited, "_asyncio_future_blocking"):
            self._awaited = awaited  # the asynchronous loader's request, which can only be polled
            self.wake_soon()
        else:
            raise TypeError(
                f"A component's coroutine cannot wait for {brief(awaited)}. Await self.sleep(), "
                "self.wait_for(), a handle, or what a Panda3D task can await."
            )
        return True

    def _wait_on_future(self, future: AsyncFuture) -> None:
        # Weakly, because the engine cannot take a callback off again, and never collects it.
        wake = WeakMethod(self._wake_from_future)
        main_thread = self._owner.main_thread

        def on_done(_: AsyncFuture) -> None:
            if method := wake():
                main_thread.later(method, None)

        future.add_done_callback(on_done)
        if isinstance(future, AsyncTask) and not future.is_alive():
            AsyncTaskManager.get_global_ptr().add(future)  # as a task does for `Task.pause`

    def _wake_from_future(self, _: None, errors: Errors) -> None:
        self.wake_soon()

    def _release(self) -> None:
        self._halt()
        awaited, self._awaited = self._awaited, None
        if isinstance(awaited, Handle):
            awaited._remove_waiter(self, told=False)
        if not self._stepping:
            self._coroutine.close()

"""Runs a component's coroutines. The engine's tasks cannot: they cannot be stopped in a wait."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from types import CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakMethod

from panda3d.core import AsyncFuture, AsyncTask, AsyncTaskManager

from .._base.errors import Errors
from .handle import Awaiting, Handle, WorkCancelled
from .timeline import Alarm

if TYPE_CHECKING:
    from .scope import Scope

R = TypeVar("R")

executing: list[Routine[Any]] = []


def call_as_owned(owner: Scope, function: Callable[..., object], *args: object) -> None:
    """Call a function, and if it is an `async def`, run it as the component's coroutine."""
    result = function(*args)
    if type(result) is CoroutineType:
        Routine(owner, result)
    elif type(result) is GeneratorType:
        raise TypeError(
            f"{result.__qualname__} is a generator. Write it as `async def`, with await."
        )


class Routine(Handle[R]):
    __slots__ = ("_alarm", "_awaited", "_coroutine", "_ready", "_scoped", "_stepping")

    def __init__(self, owner: Scope, coroutine: Coroutine[Any, Any, R]) -> None:
        if not isinstance(coroutine, Coroutine):
            raise TypeError(
                f"Expected a coroutine, not {coroutine!r}. Call the `async def` function, as in "
                "self.start_coroutine(self.patrol())."
            )
        self._coroutine = coroutine
        self._awaited: Any = None
        self._alarm: Alarm | None = None
        self._ready = self._stepping = False
        self._scoped = owner.enabling
        super().__init__(owner)
        self.wake()

    def wake(self) -> None:
        """What it waited for has come. It goes on now, or when its component is next active."""
        if not self._done:
            self._ready = True
            if self._running:
                self._step()

    def wake_soon(self) -> None:
        if not self._done:
            self._ready = True
            if self._running:
                self._run()

    def _run(self) -> None:
        if self._ready and self._alarm is None:
            timeline = self._owner.timeline
            self._alarm = timeline.set_alarm(timeline.now, self._ring)

    def _halt(self) -> None:
        if self._alarm is not None:
            self._owner.timeline.cancel(self._alarm)
            self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        polled = self._awaited
        if hasattr(polled, "_asyncio_future_blocking") and not polled.done():
            self._run()
        else:
            self._step()

    def _step(self) -> None:
        owner = self._owner
        # Only a coroutine that on_enable began may tie more work to the next on_disable.
        enabling = owner.enabling
        owner.enabling = enabling and self._scoped
        executing.append(self)
        self._stepping = True
        try:
            while self._running:
                self._ready, self._awaited = False, None
                if self._wait_on(self._coroutine.send(None)):
                    break
        except StopIteration as stop:
            finished: tuple[object] | None = (stop.value,)
        except BaseException as error:
            self._stepping = False
            self.cancel()
            if isinstance(error, WorkCancelled):
                return  # what it awaited was cancelled, and so is it
            raise
        else:
            finished = None
        finally:
            self._stepping = False
            executing.pop()
            owner.enabling = enabling
        if self._done:
            self._coroutine.close()  # it was ended from within, and this is its next await
        elif finished is not None:
            self._finish(*finished)

    def _wait_on(self, awaited: Any) -> bool:
        """Arrange to be woken. Returns False if there is nothing to wait for."""
        if self._done:
            return True
        if type(awaited) is Awaiting:
            handle = awaited.handle
            if handle is self:
                raise RuntimeError("A coroutine cannot await its own handle.")
            if handle._done:
                self._ready = True
                return False
            handle._waiters += (self,)
            self._awaited = handle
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
                f"A component's coroutine cannot wait for {awaited!r}. Await self.sleep(), "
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
            awaited._waiters = tuple(other for other in awaited._waiters if other is not self)
            if awaited._ends_with_waiter and not awaited._waiters:
                awaited.cancel()
        if not self._stepping:
            self._coroutine.close()

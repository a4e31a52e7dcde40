"""Runs a component's coroutines. The engine's tasks cannot: they cannot be stopped in a wait."""

from __future__ import annotations

import warnings
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import PurePath
from types import CoroutineType, FrameType, GeneratorType
from typing import Any, TypeVar

from panda3d.core import AsyncFuture

from dxmessaging._for_bridge import brief, name_of

from .futures import stop_waiting, wait_on_future
from .handle import (
    CANCELLED,
    Awaiting,
    Handle,
    Record,
    Waiters,
    WorkCancelled,
    executing,
    label_of,
    wake_all,
)
from .scope import Scope

R = TypeVar("R")


def call_as_owned(
    owner: Scope, enabling: bool, function: Callable[..., object], *args: object
) -> None:
    """Call a function, and if it is an `async def`, run it as the component's coroutine."""
    result = function(*args) if owner.enabling is enabling else owner.run(enabling, function, *args)
    if result is None:
        return
    if type(result) is CoroutineType:
        owner.run(enabling, Routine, owner, result)
    elif type(result) is GeneratorType:
        raise TypeError(
            f"{result.__qualname__} is a generator. Write it as `async def`, with await."
        )


async def await_one(awaitable: Awaitable[object]) -> object:
    """How `first_of` waits for what is neither a coroutine nor a handle."""
    return await awaitable


def _is_await_one(frame: FrameType | None) -> bool:
    """By its module, since a load runs a copy of the function's code."""
    return frame is not None and frame.f_globals is globals()


class Routine(Handle[R]):
    """A coroutine, stepped whenever what it awaits has ended and its component is active."""

    __slots__ = ("_awaited", "_coroutine", "_ready", "_stepping", "_timeline")
    _kind = "coroutine"

    def __init__(self, owner: Scope, coroutine: Coroutine[Any, Any, R]) -> None:
        if type(coroutine) is not CoroutineType and not isinstance(coroutine, Coroutine):
            raise TypeError(
                f"Expected a coroutine, not {brief(coroutine)}. Call the `async def` function, "
                "as in self.start_coroutine(self.patrol())."
            )
        self._coroutine = coroutine
        self._awaited: Any = None
        self._ready = self._stepping = False
        self._timeline = owner.timeline  # `wake_soon` sets its alarm in this timeline
        Handle.__init__(self, owner)
        if waiters := self.wake():
            wake_all(waiters)

    @property
    def title(self) -> str:
        return self._title_of(self._coroutine)

    @property
    def innermost_title(self) -> str:
        """Of the coroutine that has the `await` at which this one waits."""
        inner: Any = self._coroutine
        while type(getattr(inner, "cr_await", None)) is CoroutineType:
            inner = inner.cr_await
        return self._title_of(inner)

    def _title_of(self, coroutine: Any) -> str:
        """A method is named by its own object's class, as a listener is, and not by a base."""
        frame = getattr(coroutine, "cr_frame", None)
        if _is_await_one(frame):
            return f"{self._owner.name}.first_of"
        is_method = frame is not None and frame.f_code.co_varnames[:1] == ("self",)
        # A load leaves `self` out if the coroutine never reads it again.
        if frame and is_method and (subject := frame.f_locals.get("self")) is not None:
            return f"{type(subject).__name__}.{coroutine.__name__}"
        return name_of(coroutine)

    def _label(self) -> str:
        return label_of(self._coroutine)

    def _record(self) -> Record:
        """Its coroutines, each of which awaits the next, and what the last of them awaits."""
        chain, inner = [], self._coroutine
        while type(inner) is CoroutineType:
            chain.append(inner)
            inner = inner.cr_await  # type: ignore[assignment]
        awaited = self._awaited
        if awaited is None and getattr(inner, "gi_code", None) is Handle.__await__.__code__:
            awaited = inner.gi_frame.f_locals["self"]  # type: ignore[attr-defined]
        overdue = None if self._bucket is None else self._when - self._timeline.now
        return {"chain": chain, "awaits": awaited, "remaining": overdue}

    def _restore(self, owner: Scope, record: Any) -> None:
        """`record.coroutine` has not begun, or its first step does nothing but await."""
        self._coroutine, self._awaited, self._timeline = record.coroutine, None, owner.timeline
        self._ready = self._stepping = False
        Handle.__init__(self, owner)

    def _reconnect(self, record: Any) -> None:
        if record.awaits is not None:
            executing.append(self)
            try:
                awaited = self._coroutine.send(None)
            finally:
                executing.pop()
            if self._wait_on(awaited):
                return
        self._ready = True
        if self._running:
            self._owner.clock.set_alarm(self, self._timeline, min(record.remaining or 0, 0))

    def _describe(self) -> str:
        text, inner, frame = f"coroutine {self.title}", self._coroutine, None
        while type(inner) is CoroutineType:
            frame, inner = inner.cr_frame, inner.cr_await  # type: ignore[assignment]
        if frame is not None and not _is_await_one(frame):
            text += f" ({PurePath(frame.f_code.co_filename).name}:{frame.f_lineno})"
        if isinstance(awaited := self._awaited, Routine):
            return f"{text} awaits {awaited.title}"
        if isinstance(awaited, Handle):
            return f"{text} awaits {awaited}"
        return text if awaited is None else f"{text} awaits the engine's {type(awaited).__name__}"

    def wake(self) -> Waiters | None:
        """Run it until it has to wait again. If its component is inactive, that comes later."""
        if not self._running:
            self._ready = True
            return None
        owner = self._owner
        if owner.enabling is not self._ends_at_disable:
            return owner.run(self._ends_at_disable, self.wake)
        if self._bucket is not None:
            self._halt()
        executing.append(self)
        self._stepping = True
        try:
            while self._running:
                if isinstance(awaited := self._awaited, Handle) and awaited._waiters:
                    awaited._waiters.pop(self, None)
                self._awaited, self._ready = None, False
                if self._wait_on(self._coroutine.send(None)):
                    break
        except BaseException as error:
            self._stepping = False
            executing.pop()
            return self._end_with(error)
        self._stepping = False
        executing.pop()
        if self._done:
            self._coroutine.close()  # it was ended from within, and this is its next await
        return None

    def _end_with(self, ending: BaseException) -> Waiters | None:
        """Its coroutine has returned or raised. An error goes to its waiters, or else upwards."""
        result, error = (ending.value, None) if type(ending) is StopIteration else (None, ending)
        is_for_waiters = bool(self._waiters) and not self._done and isinstance(error, Exception)
        waiters = None
        if self._done:
            self._coroutine.close()
        else:
            waiters = self._end(result, error if isinstance(error, Exception | None) else CANCELLED)
            self._release()
        # A coroutine whose awaited work was cancelled ends too, with no error.
        if error is None or is_for_waiters or isinstance(error, WorkCancelled):
            return waiters
        try:
            raise error
        finally:
            del error, ending  # this frame is in the error's traceback
            if waiters:
                wake_all(waiters)

    def wake_soon(self) -> None:
        if not self._done:
            self._ready = True
            if self._running:
                self._run()

    def _run(self) -> None:
        if self._ready and self._bucket is None:
            self._owner.clock.set_alarm(self, self._timeline, 0)

    def _halt(self) -> None:
        self._timeline.cancel(self)

    def _ring(self) -> None:
        polled = self._awaited
        if hasattr(polled, "_asyncio_future_blocking") and not polled.done():
            self._run()
        elif waiters := self.wake():
            wake_all(waiters)

    def _wait_on(self, awaited: Any) -> bool:
        """Arrange to be woken. Returns False if there is nothing to wait for."""
        if not isinstance(awaited, Handle):
            return self._wait_on_another_sort(awaited)
        if self._done:
            awaited._remove_waiter(self)
            return True
        if awaited._done:
            self._ready = True
            return False
        if awaited._waiters is None and awaited is not self:
            awaited._waiters = {self: None}
        elif awaited is self:
            raise RuntimeError("A coroutine cannot await its own handle.")
        else:
            awaited._add_waiter(self)
        owner = self._owner
        self._awaited, self._timeline = awaited, owner.timeline
        if not owner.clock.rate and owner.holds_time() and awaited._needs_game_time():
            text = (
                f"{owner.name} has stopped game time, and its {self}, which needs that time. Use "
                "sleep(seconds, real_time=True), or set runs_while_paused = True in its class."
            )
            warnings.warn(text, RuntimeWarning, stacklevel=1)
        return True

    def _wait_on_another_sort(self, awaited: Any) -> bool:
        """Such a wait for the engine's own work ends even in a pause, as a loading screen needs."""
        if type(awaited) is Awaiting:  # the coroutine was begun elsewhere
            return self._wait_on(awaited.handle)
        if self._done:
            return True
        self._timeline = self._owner.clock.real_time
        if isinstance(awaited, AsyncFuture) and not awaited.done():
            self._awaited = awaited
            wait_on_future(awaited, self, self._owner.main_thread)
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

    def _release(self) -> None:
        self._halt()
        awaited, self._awaited = self._awaited, None
        if isinstance(awaited, Handle):
            awaited._remove_waiter(self)
        elif isinstance(awaited, AsyncFuture):
            stop_waiting(awaited, self)
        if not self._stepping:
            self._coroutine.close()


class AwaitedRoutine(Routine[R]):
    """An inner coroutine that a load has begun again, while the outer one keeps its place."""

    __slots__ = ()
    _ends_with_waiter = True

"""The one rule for all work that a component starts."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from inspect import iscoroutinefunction
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from .._base.errors import Errors, attempt, raise_first

if TYPE_CHECKING:
    from .coroutines import Routine
    from .scope import Scope

R_co = TypeVar("R_co", covariant=True)


class WorkCancelled(CancelledError):
    """Raised in a coroutine that awaits cancelled work."""


class Handle(Generic[R_co]):
    """A timer, interval, event hook, clean-up, coroutine or wait. It can be awaited.

    It pauses while its component is inactive and ends at destruction. If it was started inside
    `on_enable`, it ends at the next `on_disable`.
    """

    __slots__ = (
        "__weakref__",
        "_done",
        "_failure",
        "_noticed",
        "_owner",
        "_result",
        "_running",
        "_waiters",
    )
    _ends_with_waiter = False

    def __init__(self, owner: Any) -> None:
        """Only a component makes one. Subclasses call this last, when they are ready to run."""
        owner.main_thread.require("Starting a component's work")
        self._owner: Scope = owner
        self._done = self._running = self._noticed = False
        self._result: object = None
        self._failure: Callable[[], BaseException] | None = None
        self._waiters: tuple[Routine[Any], ...] = ()
        if owner.ended:
            self._expire()
            return
        owner.work[self] = None
        if owner.enabling:
            owner.until_disable.append(self._expire)
        if owner.active:
            self._resume()

    @property
    def done(self) -> bool:
        """Whether it has finished, been cancelled, or ended with its component."""
        self._noticed = True
        return self._done

    def cancel(self) -> None:
        """End it now. May be repeated."""
        if not self._done:
            self._owner.main_thread.require("cancel")
            self._failure = WorkCancelled
            # The waiters learn of it next frame, by when those that are ending too have ended.
            for waiter in self._end():
                waiter.wake_soon()
            self._release()

    def __await__(self) -> Generator[Any, None, R_co]:
        # It yields even when done, so that a destroyed coroutine never passes an await.
        self._noticed = True
        yield Awaiting(self)
        if self._failure is not None:
            raise self._failure()
        return cast(R_co, self._result)

    def _run(self) -> None:
        """Begin or go on."""

    def _halt(self) -> None:
        """Stop for now."""

    def _release(self) -> None:
        """Let go of everything, for good."""

    def _resume(self) -> None:
        if not self._running and not self._done:
            self._running = True
            self._run()

    def _pause(self) -> None:
        if self._running:
            self._running = False
            self._halt()

    def _expire(self) -> None:
        """End because the component has, or because it is disabled after `on_enable`."""
        self.cancel()

    def _end(self) -> tuple[Routine[Any], ...]:
        self._done, self._running = True, False
        self._owner.work.pop(self, None)
        waiters, self._waiters = self._waiters, ()
        return waiters

    def _finish(self, result: object = None, then: Callable[[], object] | None = None) -> None:
        self._result = result
        waiters = self._end()
        self._release()
        errors: Errors = []
        if then is not None:
            attempt(errors, then)
        for waiter in waiters:
            attempt(errors, waiter.wake)
        if errors:
            raise_first(errors)


class Awaiting:
    """What awaiting a handle yields. A plain Panda3D task knows how to poll this shape."""

    __slots__ = ("_asyncio_future_blocking", "handle")

    def __init__(self, handle: Handle[Any]) -> None:
        self.handle = handle
        self._asyncio_future_blocking = True

    def done(self) -> bool:
        return self.handle.done


class Cleanup(Handle[None]):
    __slots__ = ("_function",)

    def __init__(self, owner: Scope, function: Callable[[], object]) -> None:
        if iscoroutinefunction(require_no_arguments(function)):
            raise TypeError("A clean-up cannot be async: nothing is left to run it afterwards.")
        self._function: Callable[[], object] | None = function
        super().__init__(owner)

    def _expire(self) -> None:
        if not self._done:
            self._finish(then=self._function)

    def _release(self) -> None:
        self._function = None


def require_callable(function: Callable[..., object]) -> Callable[..., object]:
    if not callable(function):
        raise TypeError(
            f"Expected a function, not {function!r}. Pass it without calling it, or use a lambda."
        )
    return function


def require_no_arguments(function: Callable[..., object]) -> Callable[..., object]:
    """Catches the engine's habit of a `task` parameter now, and not when a timer runs out."""
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is FunctionType:
        required = plain.__code__.co_argcount - len(plain.__defaults__ or ())
        if required > (plain is not function):
            raise TypeError(
                f"{plain.__qualname__} will be called with no arguments, not even a task. "
                "Remove its parameters, or bind them with functools.partial."
            )
    return require_callable(function)

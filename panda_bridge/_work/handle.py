"""The one rule for all work that a component starts."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from functools import lru_cache, partial
from inspect import CO_VARARGS, iscoroutinefunction
from itertools import count
from math import inf
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from dxmessaging._for_bridge import brief, name_of

from .._base.errors import Errors, raise_first
from .timeline import Alarm

if TYPE_CHECKING:
    from .scope import Scope

R_co = TypeVar("R_co", covariant=True)
_ages = count()
Record = dict[str, Any]
"""What it takes to begin some work again where it is now, by the keys of a saved game."""


class WorkCancelled(CancelledError):
    """Raised in a coroutine that awaits cancelled work."""


CANCELLED = WorkCancelled()
"""The `_error` of all cancelled work. It is never raised itself."""


class Waiter(Protocol):
    def wake(self) -> Waiters | None:
        """What it awaits has ended. If it ends in turn, it returns its own waiters."""

    def wake_soon(self) -> None:
        """What it awaits has been cancelled."""


Waiters = dict[Waiter, None]
executing: list[Any] = []
"""The components' coroutines that are running now, innermost last."""
setting_up: list[object] = []
"""Not empty in a kind, `awake`, `on_enable` or `start`. A load runs those again."""
SET_UP, IN_PLAY = -2, -1
"""The origin of work. That of other work is the age of the coroutine that began it."""


def wake_all(waiters: Waiters) -> None:
    """In a loop, so that a chain of waiters takes no stack. An error does not stop the rest."""
    due: list[Waiter] = [*reversed(waiters)]
    errors: Errors = []
    while due:
        try:
            if further := due.pop().wake():
                due += reversed(further)
        except BaseException as error:
            errors.append(error)
    if errors:
        raise_first(errors)


class Handle(Alarm, Generic[R_co]):
    """A timer, interval, event hook, hold, clean-up, coroutine or wait.

    It can be awaited, and leaving a `with` block cancels it.

    It pauses while its component is inactive and ends at destruction. If it was started by
    `on_enable`, or by work that stems from that, it ends at the next `on_disable`.
    """

    __slots__ = (
        "__weakref__",
        "_done",
        "_ends_at_disable",
        "_error",
        "_is_entered",
        "_noticed",
        "_origin",
        "_owner",
        "_result",
        "_running",
        "_waiters",
    )
    _ends_with_waiter = False
    _kind: ClassVar[str]  # in a saved game

    def __init__(self, owner: Any, while_inactive: bool = False) -> None:
        """Only a component makes one. Subclasses call this last, when they are ready to run."""
        self._owner: Scope = owner
        self._age = next(_ages)
        self._origin: int = SET_UP if setting_up else executing[-1]._age if executing else IN_PLAY
        self._done = self._running = self._noticed = self._is_entered = False
        self._bucket = None
        self._result: object = None
        self._error: BaseException | None = None
        self._waiters: Waiters | None = None
        self._ends_at_disable: bool = owner.in_on_enable if while_inactive else owner.enabling
        if owner.ended or (self._ends_at_disable and not owner.active):
            self._expire()  # what would have ended it has happened already
            return
        owner.work[self] = None
        if self._ends_at_disable:
            owner.has_enabling_work = True
        if owner.active or while_inactive:
            self._running = True
            self._run()

    @property
    def done(self) -> bool:
        """Whether it has finished, been cancelled, or ended with its component."""
        self._noticed = True
        return self._done

    @property
    def remaining(self) -> float:
        """Its seconds to go: until the next call, if it repeats. 0 once done; `inf` if unknown."""
        return 0.0 if self._done else max(0.0, self._time_left())

    def cancel(self) -> None:
        """End it now. May be repeated."""
        if not self._done:
            self._owner.main_thread.require("cancel")
            # Waiters are woken next frame, so that one which ends along with this never runs.
            for waiter in [*(self._end(None, CANCELLED) or ())]:
                waiter.wake_soon()
            self._release()

    def __await__(self) -> Generator[Any, None, R_co]:
        # It yields even when done, so that a destroyed coroutine never passes an await.
        yield self if executing else Awaiting(self)
        self._noticed = True
        if self._error is not None:
            raise WorkCancelled if type(self._error) is WorkCancelled else self._error
        return self._result  # type: ignore[return-value]

    def __enter__(self) -> Self:
        self._is_entered = True
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.cancel()

    def __str__(self) -> str:
        if self._done:
            return "work that is done"
        left = self.remaining
        return self._describe() + ("" if left == inf else f", {left:.2f} s left")

    def __repr__(self) -> str:
        return f"<{self}>"

    def _describe(self) -> str:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Callable[[], Handle[None]], tuple[()]]:
        return ended_handle, ()  # a copy of a component has none of its work

    def _record(self) -> Record:
        raise NotImplementedError

    def _restore(self, owner: Scope, record: Any) -> None:
        """In place of `__init__`. `record` has the keys of `_record` as attributes."""
        raise NotImplementedError

    def _reconnect(self, record: Any) -> None:
        """After every `_restore` of a load, wait for other work again."""

    def _label(self) -> str:
        """The `label_of` the game's function that it runs, or that began it."""
        return ""

    def _time_left(self) -> float:
        return inf

    def _needs_game_time(self) -> bool:
        """Whether it cannot end while game time stands still."""
        return False

    def _ends_quietly(self) -> bool:
        """Whether `_expire` would run no code of the game's."""
        return False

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

    def _end(self, result: object, error: BaseException | None) -> Waiters | None:
        self._done, self._running, self._result, self._error = True, False, result, error
        self._owner.work.pop(self, None)
        return self._waiters

    def _finish(self, result: object = None, error: BaseException | None = None) -> None:
        waiters = self._end(result, error)
        self._release()
        if waiters:
            wake_all(waiters)

    def _finish_with(self, call: Callable[..., object], *args: object) -> None:
        """It is done by the time of its last call, whose exception goes to its waiters if any."""
        self._end(None, None)
        self._release()
        try:
            call(*args)
        except BaseException as error:
            self._error = error if isinstance(error, Exception) else CANCELLED
            if self._error is not error or not self._waiters:
                raise
        finally:
            if self._waiters:
                wake_all(self._waiters)

    def _fail(self, error: Exception) -> bool:
        """After one of its calls has raised. Returns False if there is no waiter to tell."""
        if self._done or not self._waiters:
            return False
        self._finish(None, error)
        return True

    def _add_waiter(self, waiter: Waiter) -> None:
        if self._waiters is None:
            self._waiters = {}
        self._waiters[waiter] = None

    def _remove_waiter(self, waiter: Waiter) -> None:
        """That waiter has ended, without having been told the result."""
        if self._waiters:
            self._waiters.pop(waiter, None)
        if self._waiters:
            return
        error = self._error
        if self._ends_with_waiter and not self._done:
            self.cancel()
        elif error is not None and not self._noticed and type(error) is not WorkCancelled:
            self._noticed = True  # nobody is left to raise the error in, so the next frame does
            self._owner.main_thread.later(lambda lost, errors: errors.append(lost), error)


def ended_handle(
    result: object = None, error: BaseException | None = CANCELLED, cls: Any = Handle
) -> Handle[Any]:
    """Work of no component's that has ended, by default as cancelled."""
    handle: Handle[Any] = object.__new__(cls)
    handle._done = handle._noticed = True
    handle._result, handle._error, handle._waiters, handle._running = result, error, None, False
    return handle


def label_of(function: Any) -> str:
    """A function's or a coroutine's name from its method on: "jump", or "awake.<lambda>"."""
    while isinstance(function, partial):
        function = function.func
    return label_for(str(getattr(function, "__qualname__", "")))


@lru_cache(maxsize=1024)
def label_for(qualified_name: str) -> str:
    """Without the class, which a patch may rename."""
    parts = re.sub(r"<\w+comp>\.", "", qualified_name).split(".<locals>.")
    first = max((at for at, part in enumerate(parts) if "." in part), default=0)
    return ".".join([parts[first].rpartition(".")[2], *parts[first + 1 :]])


class Awaiting:
    """What awaiting a handle yields in a plain Panda3D task, which knows how to poll this."""

    __slots__ = ("_asyncio_future_blocking", "handle")

    def __init__(self, handle: Handle[Any]) -> None:
        self.handle = handle
        self._asyncio_future_blocking = True

    def done(self) -> bool:
        return self.handle.done


class Standing(Handle[None]):
    """Work that has no progress to save, so a load keeps what its fresh build has set up."""

    __slots__ = ("_function",)
    _function: Callable[..., object] | None

    def cancel(self) -> None:
        # Not when it only ends with `on_disable`, after which `on_enable` sets it up again.
        is_the_games_wish = not self._done and (self._owner.active or not self._ends_at_disable)
        if is_the_games_wish and self._origin == SET_UP and not self._owner.ended:
            self._owner.note_changed(self._label())
        super().cancel()

    def _label(self) -> str:
        return label_of(self._function)

    def _rebind(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self._function = function


class Cleanup(Standing):
    __slots__ = ()
    _kind = "cleanup"

    def __init__(self, owner: Scope, function: Callable[[], object]) -> None:
        if iscoroutinefunction(require_arguments(function, 0)):
            raise TypeError("A clean-up cannot be async: nothing is left to run it afterwards.")
        self._function = function
        super().__init__(owner)

    def _expire(self) -> None:
        if not self._done and self._function is not None:
            self._finish_with(self._function)

    def _release(self) -> None:
        self._function = None

    def _describe(self) -> str:
        return f"add_cleanup {name_of(self._function)}"

    def _record(self) -> Record:
        return {"function": self._function}

    def _restore(self, owner: Scope, record: Any) -> None:
        Cleanup.__init__(self, owner, record.function)


def require_callable(function: Callable[..., object]) -> Callable[..., object]:
    if not callable(function):
        raise TypeError(
            f"Expected a function, not {brief(function)}. "
            "Pass it without calling it, or use a lambda."
        )
    return function


def require_arguments(function: Callable[..., object], count: int) -> Callable[..., object]:
    """Catches the engine's habit of a `task` parameter now, and not when a timer runs out."""
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is FunctionType:
        most = plain.__code__.co_argcount - (plain is not function)
        if count != most and (
            count < most - len(plain.__defaults__ or ())
            or (count > most and not plain.__code__.co_flags & CO_VARARGS)
        ):
            given = f"{count} argument{'s' * (count > 1)}" if count else "no arguments"
            raise TypeError(
                f"{plain.__qualname__} will be called with {given}, not even a task. Change its "
                "parameters, or give a timer their values, as in call_later(1, self.heal, 5)."
            )
    return require_callable(function)

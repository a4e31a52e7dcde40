"""Timers and sleeps, in game time."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache
from math import inf
from numbers import Real
from typing import Any

from dxmessaging._for_bridge import ActsForTheGame, name_of

from .coroutines import call_as_owned
from .handle import Handle, Record, label_of, require_arguments, wake_all
from .scope import Scope
from .timeline import AN_INSTANT, Timeline

_LONGEST = 1e300  # JSON has no infinity


def check_seconds(seconds: float) -> float:
    if type(seconds) is float and seconds >= 0:
        return seconds
    if type(seconds) is not int and not isinstance(seconds, Real):
        raise TypeError(f"Expected a number of seconds, not {seconds!r}. The time comes first.")
    if not 0 <= seconds <= inf:
        raise ValueError(f"A time must be 0 seconds or more, not {seconds!r}.")
    return float(seconds)


class Countdown(Handle[None]):
    """Work with an alarm that keeps its remaining time through a pause."""

    __slots__ = ("_remaining", "_timeline")
    _remaining: float  # the seconds left when its alarm was last set or cancelled
    _timeline: Timeline

    def _time_left(self) -> float:
        return self._remaining if self._bucket is None else self._when - self._timeline.now

    def _needs_game_time(self) -> bool:
        return self._timeline is self._owner.clock.game_time and 0 < self._remaining < inf

    def _run(self) -> None:
        if self._remaining != inf:
            self._owner.clock.set_alarm(self, self._timeline, self._remaining)

    def _time_to_resume_with(self) -> float:
        """Above 0 for an alarm that is due at this very moment, or it would slip a frame."""
        return max(self._time_left(), min(self._remaining, AN_INSTANT))

    def _halt(self) -> None:
        if self._bucket is not None:
            self._remaining = self._time_to_resume_with()
            self._timeline.cancel(self)

    def _release(self) -> None:
        self._timeline.cancel(self)

    def _record(self) -> Record:
        # One for no time at all is overdue, and so rings before those that fall due later.
        left = self._time_to_resume_with() if self._remaining else self._time_left()
        is_real = self._timeline is self._owner.clock.real_time
        return {"remaining": None if left == inf else left, "real_time": is_real}

    def _restore_time_left(self, seconds: float | None) -> None:
        self._timeline.cancel(self)
        self._remaining = inf if seconds is None else max(0.0, seconds)
        if self._running and seconds is not None:
            self._owner.clock.set_alarm(self, self._timeline, seconds)


class Wait(Countdown):
    """A sleep, and the base of a wait for a message. It exists only to be awaited."""

    __slots__ = ()
    _ends_with_waiter = True
    _kind = "sleep"

    def __init__(self, owner: Scope, seconds: float, real_time: bool) -> None:
        """`seconds` has been checked."""
        if owner.clock.paused and not seconds:
            real_time |= owner.holds_time()  # a loading screen waits a frame, to be drawn
        self._remaining = seconds
        self._timeline = owner.clock.real_time if real_time else owner.timeline
        Handle.__init__(self, owner)

    def _describe(self) -> str:
        return "sleep"

    def _restore(self, owner: Scope, record: Any) -> None:
        Wait.__init__(self, owner, inf, record.real_time)
        self._noticed = True
        self._restore_time_left(record.remaining)

    def _ring(self) -> None:
        if waiters := self._end(None, None):
            wake_all(waiters)
        else:
            self._remind()

    def _remind(self) -> None:
        """It has ended, and nobody has awaited it so far."""
        if self._waiters is None and not self._noticed:
            cls: type = type(self)
            self.__class__ = _with_a_warning(cls)


@cache
def _with_a_warning(cls: type) -> Any:
    """A subclass for waits that nobody has awaited, so that no other pays for a `__del__`."""

    def warn(wait: Wait) -> None:
        if not wait._noticed:
            name = wait._owner.name
            text = f"{name} called sleep, next_frame or wait_for, and never awaited the result."
            warnings.warn(text, RuntimeWarning, stacklevel=1)

    return type(cls.__name__, (cls,), {"__slots__": (), "__del__": warn})


class Timer(Countdown, ActsForTheGame):
    """Calls a function once, or for each period that passes."""

    __slots__ = ("_args", "_function", "_period", "_while_inactive")
    _kind = "timer"

    def __init__(
        self,
        owner: Scope,
        seconds: float,
        function: Callable[..., object],
        args: tuple[object, ...],
        repeats: bool,
        while_inactive: bool,
        real_time: bool,
    ) -> None:
        self._remaining = check_seconds(seconds)
        self._period = self._remaining if repeats else None
        if self._period == 0:
            raise ValueError("call_every needs a time above 0. For every frame, override update.")
        self._function: Callable[..., object] | None = require_arguments(function, len(args))
        self._args, self._while_inactive = args, while_inactive
        self._timeline = owner.clock.real_time if real_time else owner.timeline
        Handle.__init__(self, owner, while_inactive)

    def _pause(self) -> None:
        if not self._while_inactive:
            super()._pause()

    def _release(self) -> None:
        if self._bucket is not None:
            self._timeline.cancel(self)
        self._function, self._args = None, ()

    def _describe(self) -> str:
        how = "call_later" if self._period is None else f"call_every {self._period:g} s"
        return f"{how} {name_of(self._function)}"

    def _name_in_reports(self) -> str:
        return f"{self._owner.name}.{'call_later' if self._period is None else 'call_every'}"

    def _ring(self) -> None:
        function, owner = self._function, self._owner
        if function is None:
            return
        if self._period is None:
            self._finish_with(call_as_owned, owner, self._ends_at_disable, function, *self._args)
            return
        self._remaining = period = self._period
        owner.clock.set_alarm(self, self._timeline, period)
        try:
            call_as_owned(owner, self._ends_at_disable, function, *self._args)
        except Exception as error:
            if not self._fail(error):
                raise

    def _label(self) -> str:
        return label_of(self._function)

    def _ends_quietly(self) -> bool:
        return not self._waiters

    def _record(self) -> Record:
        return {
            **super()._record(),
            "function": self._function,
            "args": self._args,
            "every": self._period and min(self._period, _LONGEST),
            "while_inactive": self._while_inactive,
        }

    def _restore(self, owner: Scope, record: Any) -> None:
        period, function, args = record.every, record.function, (*record.args,)
        Timer.__init__(
            self,
            owner,
            period or inf,
            function,
            args,
            bool(period),
            record.while_inactive,
            record.real_time,
        )
        self._restore_time_left(record.remaining)

"""Timers and sleeps, in game time."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from math import inf
from numbers import Real
from typing import Any

from dxmessaging._for_bridge import name_of

from .coroutines import call_as_owned
from .handle import Handle, Record, WorkCancelled, require_arguments
from .scope import Scope
from .timeline import AN_INSTANT, Alarm

_LONGEST = 1e300  # JSON has no infinity


def check_seconds(seconds: float) -> float:
    if type(seconds) is not float and type(seconds) is not int and not isinstance(seconds, Real):
        raise TypeError(f"Expected a number of seconds, not {seconds!r}. The time comes first.")
    if not 0 <= seconds <= inf:
        raise ValueError(f"A time must be 0 seconds or more, not {seconds!r}.")
    return float(seconds)


class Countdown(Handle[None]):
    """Work with an alarm that keeps its remaining time through a pause."""

    __slots__ = ("_alarm", "_remaining", "_timeline")

    def __init__(
        self, owner: Scope, seconds: float, real_time: bool, while_inactive: bool = False
    ) -> None:
        self._remaining = check_seconds(seconds)
        if not seconds and self._ends_with_waiter and owner.clock.paused:
            real_time |= owner.holds_time()  # a loading screen waits a frame, to be drawn
        self._timeline = owner.clock.real_time if real_time else owner.timeline
        self._alarm: Alarm | None = None
        super().__init__(owner, while_inactive)

    def _time_left(self) -> float:
        return self._remaining if self._alarm is None else self._alarm.when - self._timeline.now

    def _needs_game_time(self) -> bool:
        return self._timeline is self._owner.clock.game_time and 0 < self._remaining < inf

    def _run(self) -> None:
        if self._remaining != inf:
            clock = self._owner.clock
            self._alarm = clock.set_alarm(self._timeline, self._remaining, self._age, self._ring)

    def _time_to_resume_with(self) -> float:
        """Above 0 for an alarm that is due at this very moment, or it would slip a frame."""
        return max(self._time_left(), min(self._remaining, AN_INSTANT))

    def _halt(self) -> None:
        if self._alarm is not None:
            self._remaining = self._time_to_resume_with()
            Countdown._release(self)

    def _release(self) -> None:
        if self._alarm is not None:
            self._timeline.cancel(self._alarm)
            self._alarm = None

    def _ring(self) -> None:
        self._finish()

    def _record(self) -> Record:
        # One for no time at all is overdue, and so rings before those that fall due later.
        left = self._time_to_resume_with() if self._remaining else self._time_left()
        is_real = self._timeline is self._owner.clock.real_time
        return {"remaining": None if left == inf else left, "real_time": is_real}

    def _restore_time_left(self, seconds: float | None) -> None:
        Countdown._release(self)
        self._remaining = inf if seconds is None else max(0.0, seconds)
        if self._running:
            Countdown._run(self)
        if self._alarm is not None and seconds is not None and seconds < 0:
            self._alarm.when += seconds  # it is not in the heap until the next frame


class Wait(Countdown):
    """A sleep, and the base of a wait for a message. It exists only to be awaited."""

    __slots__ = ()
    _ends_with_waiter = True

    def _describe(self) -> str:
        return "sleep"

    def __del__(self) -> None:
        # Warn as Python does of a coroutine. `_noticed` is missing if `__init__` raised.
        if not getattr(self, "_noticed", True) and not (
            self._waiters is not None or type(self._error) is WorkCancelled
        ):
            name = self._owner.name
            text = f"{name} called sleep, next_frame or wait_for, and never awaited the result."
            warnings.warn(text, RuntimeWarning, stacklevel=1)


class Timer(Countdown):
    """Calls a function once, or for each period that passes."""

    __slots__ = ("_args", "_function", "_period", "_while_inactive")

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
        self._period = check_seconds(seconds) if repeats else None
        if self._period == 0:
            raise ValueError("call_every needs a time above 0. For every frame, override update.")
        self._function: Callable[..., object] | None = require_arguments(function, len(args))
        self._args, self._while_inactive = args, while_inactive
        super().__init__(owner, seconds, real_time, while_inactive)

    def _pause(self) -> None:
        if not self._while_inactive:
            super()._pause()

    def _release(self) -> None:
        super()._release()
        self._function, self._args = None, ()

    def _describe(self) -> str:
        how = "call_later" if self._period is None else f"call_every {self._period:g} s"
        return f"{how} {name_of(self._function)}"

    def _ring(self) -> None:
        function, owner = self._function, self._owner
        if function is None:
            return
        if self._period is None:
            self._finish_with(call_as_owned, owner, self._ends_at_disable, function, *self._args)
            return
        self._remaining = period = self._period
        self._alarm = owner.clock.set_alarm(self._timeline, period, self._age, self._ring)
        try:
            call_as_owned(owner, self._ends_at_disable, function, *self._args)
        except Exception as error:
            if not self._fail(error):
                raise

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

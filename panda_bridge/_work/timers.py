"""Timers and sleeps, in game time."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from math import inf
from numbers import Real
from typing import TYPE_CHECKING

from .coroutines import call_as_owned
from .handle import Handle, WorkCancelled, require_no_arguments
from .timeline import Alarm

if TYPE_CHECKING:
    from .scope import Scope

_MOST_CALLS_A_FRAME = 100


def check_seconds(seconds: float) -> float:
    if type(seconds) is not float and type(seconds) is not int and not isinstance(seconds, Real):
        raise TypeError(f"Expected a number of seconds, not {seconds!r}. The time comes first.")
    if not 0 <= seconds <= inf:
        raise ValueError(f"A time must be 0 seconds or more, not {seconds!r}.")
    return float(seconds)


class Countdown(Handle[None]):
    """Work with an alarm that keeps its remaining time through a pause."""

    __slots__ = ("_alarm", "_remaining", "_timeline")

    def __init__(self, owner: Scope, seconds: float) -> None:
        self._remaining = check_seconds(seconds)
        self._timeline = owner.timeline
        self._alarm: Alarm | None = None
        super().__init__(owner)

    def _run(self) -> None:
        if self._remaining != inf:
            when = self._timeline.now + self._remaining
            self._alarm = self._timeline.set_alarm(when, self._ring)

    def _halt(self) -> None:
        if self._alarm is not None:
            self._remaining = self._alarm.when - self._timeline.now
            self._timeline.cancel(self._alarm)
            self._alarm = None

    def _release(self) -> None:
        self._timeline.cancel(self._alarm)
        self._alarm = None

    def _ring(self) -> None:
        self._finish()


class Wait(Countdown):
    """A sleep, and the base of a wait for a message. It exists only to be awaited."""

    __slots__ = ()
    _ends_with_waiter = True

    def __del__(self) -> None:
        # As Python does for a coroutine. One that failed to start has no `_noticed`.
        if not getattr(self, "_noticed", True) and self._failure is not WorkCancelled:
            name = self._owner.name
            text = f"{name} called sleep, next_frame or wait_for, and never awaited the result."
            warnings.warn(text, RuntimeWarning, stacklevel=1)


class Timer(Countdown):
    __slots__ = ("_function", "_period", "_while_inactive")

    def __init__(
        self,
        owner: Scope,
        seconds: float,
        function: Callable[[], object],
        repeats: bool,
        while_inactive: bool,
    ) -> None:
        self._period = check_seconds(seconds) if repeats else None
        if self._period == 0:
            raise ValueError("call_every needs a time above 0. For every frame, override update.")
        self._function: Callable[[], object] | None = require_no_arguments(function)
        self._while_inactive = while_inactive
        super().__init__(owner, seconds)
        if while_inactive:
            self._resume()

    def _pause(self) -> None:
        if not self._while_inactive:
            super()._pause()

    def _release(self) -> None:
        super()._release()
        self._function = None

    def _ring(self) -> None:
        function, period, timeline = self._function, self._period, self._timeline
        if function is None or self._alarm is None:
            return
        if period is None:
            self._finish(then=partial(call_as_owned, self._owner, function))
            return
        when = max(self._alarm.when + period, timeline.now - period * (_MOST_CALLS_A_FRAME - 2))
        # A period too small to move the clock would otherwise catch up for ever.
        self._alarm = timeline.set_alarm(when, self._ring, catch_up=period > 1e-6)
        call_as_owned(self._owner, function)

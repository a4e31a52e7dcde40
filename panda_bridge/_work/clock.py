"""A scene's time."""

from __future__ import annotations

from typing import Protocol

from panda3d.core import ClockObject

from .._base.errors import Errors, attempt, raise_first
from .timeline import Timeline


class Playing(Protocol):
    """An interval, as far as the clock needs to know it."""

    def cancel(self) -> None: ...
    def retime(self, between_steps: bool = False) -> None: ...
    def finish_if_over(self) -> None: ...


class Clock:
    """Game time and real time, the pause and the scale, and what waits on them."""

    def __init__(self) -> None:
        self.paused = False
        self.time_scale = 1.0
        self.real_dt = self.dt = 0.0
        self.game_time, self.real_time = Timeline(), Timeline()
        self.intervals: dict[int, Playing] = {}
        self.finishing: dict[Playing, None] = {}  # the intervals whose end is looked for
        self.retiming: dict[Playing, None] = {}

    @property
    def rate(self) -> float:
        return 0.0 if self.paused else self.time_scale

    def set_pace(self, paused: bool, time_scale: float) -> None:
        self.paused, self.time_scale = paused, time_scale
        errors: Errors = []
        for interval in list(self.intervals.values()):
            attempt(errors, interval.retime)
        raise_first(errors)

    def tick(self) -> None:
        """Before input, so that a wait begun by a key is not credited with this frame's time."""
        self.real_dt = ClockObject.get_global_clock().dt
        self.real_time.advance(self.real_dt)
        if not self.paused:
            self.game_time.advance(self.real_dt * self.time_scale)

    def fix_dt(self) -> None:
        self.dt = self.real_dt * self.rate

    def ring(self) -> None:
        self.real_time.ring()
        if not self.paused:
            self.game_time.ring()

    def finish_intervals(self) -> None:
        while self.retiming:
            self.retiming.popitem()[0].retime(between_steps=True)
        for interval in list(self.finishing):
            interval.finish_if_over()

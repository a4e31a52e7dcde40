"""Holds, steps, slows and hurries the whole game, which cannot tell: a held frame never happens."""

from __future__ import annotations

import time

from direct.showbase.ShowBase import ShowBase
from panda3d.core import CallbackGraphicsWindow, ClockObject, GraphicsWindow

SPEED_CYCLE = (1, 0.5, 0.25, 0.1, 4, 2)
_LONGEST_WAIT = 1 / 30


class Pace:
    def __init__(self, base: ShowBase) -> None:
        self._base, self._clock = base, ClockObject.get_global_clock()
        self.reset()

    def reset(self) -> None:
        self.paused, self.steps, self.speed = False, 0, 1.0
        self._part_of_a_frame, self._last = 0.0, time.perf_counter()

    def step(self) -> None:
        self.paused, self.steps = True, self.steps + 1

    def frames_due(self) -> int:
        if self.paused:
            due, self.steps = min(self.steps, 1), max(self.steps - 1, 0)
            return due
        if self.speed == 1:
            return 1
        if self.speed > 1:
            then, self._last = self._last, time.perf_counter()
            gain = (self.speed - 1) * min(self._last - then, _LONGEST_WAIT)
            self._clock.set_real_time(self._clock.get_real_time() + gain)
            if self._clock.mode != ClockObject.M_non_real_time:
                return 1
        due, self._part_of_a_frame = divmod(self._part_of_a_frame + self.speed + 1e-9, 1)  # type: ignore[assignment]
        return int(due)

    def draw_held_frame(self) -> None:
        clock, window = self._clock, self._base.win
        mode, began, clock.mode = clock.mode, clock.get_real_time(), ClockObject.M_slave
        try:
            self._base.graphicsEngine.render_frame()
            if isinstance(window, GraphicsWindow) and type(window) is not CallbackGraphicsWindow:
                length = 1 / 60 if self.paused else min(clock.dt, _LONGEST_WAIT)
                time.sleep(max(0, length - (clock.get_real_time() - began)))
        finally:
            clock.mode = mode
            clock.set_real_time(began)

"""The engine's clock, which a recording holds at 0 during the set-up, and a replay sets."""

from __future__ import annotations

import builtins
from contextlib import ExitStack
from math import inf, isclose
from typing import Any

from panda3d.core import ClockObject, ConfigVariable, ConfigVariableDouble

CLOCK = ClockObject.get_global_clock()


def set_clock(dt: float, time: float) -> None:
    mode, CLOCK.mode = CLOCK.mode, ClockObject.M_slave
    CLOCK.dt, CLOCK.frame_time = dt, time
    CLOCK.mode = mode


def _take_frame_rate(clock: ClockObject) -> float:
    """Its cap, or its fixed rate. The engine reveals that only by making it the clock's dt."""
    mode, max_dt = clock.mode, clock.max_dt
    clock.mode, clock.max_dt = ClockObject.M_non_real_time, -1
    rate = 1 / clock.dt if clock.dt else inf
    clock.mode, clock.max_dt = mode, max_dt
    return rate


class BorrowedClock:
    """Sets the clock, and gives it back with the mode and the cap that the game last chose."""

    def __init__(self) -> None:
        self._chosen = self._left = CLOCK.mode, _take_frame_rate(ClockObject(CLOCK))

    def set(self, dt: float, time: float, mode: Any = None) -> None:
        rate = self._note_choices()
        if mode is not None:
            CLOCK.mode = mode
        set_clock(dt, time)  # which also sets the frame rate
        self._left = CLOCK.mode, 1 / dt if dt else rate

    def _note_choices(self) -> float:
        mode, rate = CLOCK.mode, _take_frame_rate(CLOCK)
        self._chosen = (
            self._chosen[0] if mode == self._left[0] else mode,
            self._chosen[1] if isclose(rate, self._left[1]) else rate,
        )
        return rate

    def give_back(self) -> None:
        self._note_choices()
        CLOCK.set_mode(self._chosen[0])
        CLOCK.set_frame_rate(self._chosen[1])


def configure_at_first_use(undo: ExitStack) -> None:
    """The engine reads the clock's settings once, as a game imports `direct`. The command has done
    that before the game could load its own, so they are read again at the game's import.
    """
    original, defaults = builtins.__import__, _settings()

    def importing(name: str, *args: Any, **kwargs: Any) -> Any:
        if builtins.__import__ is importing and name.startswith(("direct.", "panda_bridge")):
            builtins.__import__ = original
            mode, rate, max_dt = _settings()
            if mode != defaults[0] and CLOCK.mode == defaults[0]:
                CLOCK.mode = mode
            if rate != defaults[1]:
                CLOCK.set_frame_rate(rate)
            if max_dt != defaults[2] and CLOCK.max_dt == defaults[2]:
                CLOCK.max_dt = max_dt
        return original(name, *args, **kwargs)

    builtins.__import__ = importing
    undo.callback(setattr, builtins, "__import__", original)


def _settings() -> tuple[Any, float, float]:
    mode = ConfigVariable("clock-mode").get_string_value().lower().replace("-", "_")
    return (
        getattr(ClockObject, f"M_{mode}", ClockObject.M_normal),
        ConfigVariableDouble("clock-frame-rate").value,
        ConfigVariableDouble("max-dt").value,
    )

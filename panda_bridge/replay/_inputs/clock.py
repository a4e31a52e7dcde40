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
    """A clock's cap or fixed rate. The engine reveals the rate only by overwriting `clock.dt`."""
    mode, max_dt = clock.mode, clock.max_dt
    clock.mode, clock.max_dt = ClockObject.M_non_real_time, -1
    rate = 1 / clock.dt if clock.dt else inf
    clock.mode, clock.max_dt = mode, max_dt
    return rate


class BorrowedClock:
    """Sets the clock, and gives it back with the mode and the cap that the game last chose."""

    def __init__(self) -> None:
        self._chosen = self._last_set = CLOCK.mode, _take_frame_rate(ClockObject(CLOCK))

    def set(self, dt: float, time: float, mode: Any = None) -> None:
        rate = self._note_choices()
        if mode is not None:
            CLOCK.mode = mode
        # Setting dt also sets the frame rate.
        set_clock(dt, time)
        self._last_set = CLOCK.mode, 1 / dt if dt else rate

    def _note_choices(self) -> float:
        """A mode or a rate that differs from the last one set here was chosen by the game."""
        mode, rate = CLOCK.mode, _take_frame_rate(CLOCK)
        self._chosen = (
            self._chosen[0] if mode == self._last_set[0] else mode,
            self._chosen[1] if isclose(rate, self._last_set[1]) else rate,
        )
        return rate

    def give_back(self) -> None:
        self._note_choices()
        CLOCK.set_mode(self._chosen[0])
        CLOCK.set_frame_rate(self._chosen[1])


def configure_at_first_use(undo: ExitStack) -> None:
    """Read the clock's settings again when the game first imports `direct`.

    The engine reads them once, at that import, which the command made before the game could load
    its own settings.
    """
    original, defaults = builtins.__import__, _settings()

    def import_hook(name: str, *args: Any, **kwargs: Any) -> Any:
        if builtins.__import__ is import_hook and name.startswith(("direct.", "panda_bridge")):
            builtins.__import__ = original
            mode, rate, max_dt = _settings()
            if mode != defaults[0] and CLOCK.mode == defaults[0]:
                CLOCK.mode = mode
            if rate != defaults[1]:
                CLOCK.set_frame_rate(rate)
            if max_dt != defaults[2] and CLOCK.max_dt == defaults[2]:
                CLOCK.max_dt = max_dt
        return original(name, *args, **kwargs)

    builtins.__import__ = import_hook
    undo.callback(setattr, builtins, "__import__", original)


def _settings() -> tuple[Any, float, float]:
    mode = ConfigVariable("clock-mode").get_string_value().lower().replace("-", "_")
    return (
        getattr(ClockObject, f"M_{mode}", ClockObject.M_normal),
        ConfigVariableDouble("clock-frame-rate").value,
        ConfigVariableDouble("max-dt").value,
    )

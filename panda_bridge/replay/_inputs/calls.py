"""Calls whose results come from outside the game: the time, the screens, the pointer."""

from __future__ import annotations

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from os.path import basename, dirname, join
from threading import get_ident
from types import ModuleType
from typing import Any

from .._stored.records import Results

_TOOLS = {
    *("dxmessaging", "panda_bridge", "pytest_dxmessaging", "tqdm"),
    *("_pytest", "pluggy", "pytest_benchmark", "hypothesis", "coverage", "execnet"),
}
_STANDARD_FOLDER = dirname(getattr(os, "__file__", ""))
# As unique as `id`, which a session replaces, and each call of which goes to the audit hook.
_identity_of = object.__hash__
# After this many reads in one frame, as in a loop that waits, time moves in steps of a millisecond.
_MOST_EXACT_TIMES = 256


def _are_game_globals(names: Mapping[str, Any]) -> bool:
    return _is_game_module(str(names.get("__name__")), str(names.get("__file__") or ""))


@lru_cache(maxsize=4096)
def _is_game_module(name: str, file: str) -> bool:
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names:
        # A game may have a module with a standard name, such as its own wave.py.
        return bool(file) and not file.startswith(join(_STANDARD_FOLDER, package))
    return package not in _TOOLS and not name.startswith("direct.task")


def install_stand_ins(
    stand_ins: Mapping[Any, object], home_modules: list[ModuleType], undo: ExitStack
) -> None:
    """Replace compiled functions and classes in their modules, and where a game imported them."""
    by_id = {_identity_of(original): stand_in for original, stand_in in stand_ins.items()}
    for module in [*sys.modules.values()]:
        names = getattr(module, "__dict__", {})
        is_searched = module in home_modules or _are_game_globals(names)
        if is_searched and not by_id.keys().isdisjoint(map(_identity_of, [*names.values()])):
            for name, value in [*names.items()]:
                if _identity_of(value) in by_id:
                    names[name] = by_id[_identity_of(value)]
                    undo.callback(names.__setitem__, name, value)


class Calls:
    """In a recording, makes each call and notes its result."""

    current: Calls | None = None

    def __init__(self) -> None:
        self.noted: dict[str, list[Any]] = {}
        self._thread = get_ident()

    def result(self, key: str, live: Callable[[], Any]) -> Any:
        value, runs = live(), self.noted.setdefault(key, [])
        if runs and runs[-1][0] == value:
            runs[-1][1] += 1
        else:
            runs.append([value, 1])
        return value

    def time(self, key: str, clock: Callable[[], Any]) -> Any:
        runs = self.noted.get(key, [])
        if len(runs) < _MOST_EXACT_TIMES:
            return self.result(key, clock)
        now, last = clock(), runs[-1][0]
        step = 1e6 if type(now) is int else 1e-3
        return self.result(key, lambda: last if 0 <= now - last < step else now)

    def result_for_game(self, name: str, clock: Callable[[], Any], is_time: bool = True) -> Any:
        """Called by a stand-in for a function. Each calling file has its own results."""
        caller = sys._getframe(2)
        if get_ident() != self._thread or not _are_game_globals(caller.f_globals):
            return clock()
        key = f"{name} {basename(caller.f_code.co_filename)}"
        return self.time(key, clock) if is_time else self.result(key, clock)

    def open(self, undo: ExitStack) -> None:
        Calls.current = self
        undo.callback(setattr, Calls, "current", None)
        install_stand_ins(_CLOCK_STAND_INS, [time], undo)
        with suppress(ImportError):
            self._wrap_screeninfo(undo)

    def _wrap_screeninfo(self, undo: ExitStack) -> None:
        """Ursina lays its window out by the monitors that `screeninfo` reports."""
        import screeninfo  # type: ignore[import-not-found,unused-ignore]

        original = screeninfo.get_monitors

        def measure() -> list[dict[str, Any]] | None:
            with suppress(screeninfo.ScreenInfoError):
                return [dict(vars(monitor)) for monitor in original()]
            return None

        def get_monitors(*args: Any, **kwargs: Any) -> Any:
            calls = Calls.current
            if (found := calls.result("screens", measure) if calls else measure()) is None:
                raise screeninfo.ScreenInfoError("No enumerators available")
            return [screeninfo.Monitor(**each) for each in found]

        vars(screeninfo)["get_monitors"] = get_monitors
        undo.callback(setattr, screeninfo, "get_monitors", original)


class ReplayedCalls(Calls):
    """In a replay, gives each call its recorded result."""

    def __init__(self) -> None:
        super().__init__()
        self._remaining: dict[str, deque[list[Any]]] = {}
        self._recorded_keys: dict[str, str] = {}
        self._unclaimed: dict[str, None] = {}
        # How far each recorded clock is ahead of this run's clock.
        self._leads: dict[str, float] = {}

    def load(self, noted: Results) -> None:
        self._remaining = {key: deque(map(list, runs)) for key, runs in noted.items()}
        self._unclaimed |= {key: None for key in noted if key not in self._recorded_keys.values()}

    def _recorded_key(self, key: str) -> str:
        """A renamed source file gets the results that no other file has asked for."""
        if key not in self._recorded_keys:
            candidates = [old for old in self._unclaimed if old.split()[:1] == key.split()[:1]]
            if candidates:
                claimed = self._recorded_keys[key] = key if key in candidates else candidates[-1]
                del self._unclaimed[claimed]
        return self._recorded_keys.get(key, key)

    def result(self, key: str, live: Callable[[], Any]) -> Any:
        if not (runs := self._remaining.get(key) or self._remaining.get(self._recorded_key(key))):
            return live()
        if key in self._unclaimed:
            self._recorded_key(key)
        runs[0][1] -= 1
        return (runs[0] if runs[0][1] > 0 else runs.popleft())[0]

    def time(self, key: str, clock: Callable[[], Any]) -> Any:
        """With no recorded result left, time runs on from the last time that was recorded."""
        name, now = key.partition(" ")[0], clock()
        value = self.result(key, lambda: now + self._leads.get(name, 0))
        self._leads[name] = value - now
        return value


class _StandIn:
    """Replaces a function of `time`, and works on after the session, as a module may keep it.

    It is an object and not a function, so that a class which holds it does not bind it as a method.
    """

    def __init__(self, clock: Callable[[], Any]) -> None:
        self._clock, self.__name__, self.__module__ = clock, clock.__name__, "time"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self) -> Any:
        calls = Calls.current
        return calls.result_for_game(self.__name__, self._clock) if calls else self._clock()


_CLOCK_STAND_INS = {
    (clock := getattr(time, name + unit)): _StandIn(clock)
    for name in ("time", "monotonic", "perf_counter")
    for unit in ("", "_ns")
}


def as_input(name: str, is_time: bool, original: Any) -> Any:
    """Wrap a method or a property of the engine's, so that its results are recorded."""
    read = original if callable(original) else original.__get__

    def wrapper(clock: object, /, *args: Any) -> object:
        if (calls := Calls.current) is None:
            return read(clock, *args)
        return calls.result_for_game(name, lambda: read(clock, *args), is_time)

    return wrapper if callable(original) else property(wrapper, original.__set__)

"""What a recording and a replay have in common: the frames, the clock and the list of emits."""

from __future__ import annotations

import builtins
import random
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from math import inf, isclose
from threading import get_ident
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    ClockObject,
    GraphicsEngine,
    GraphicsWindow,
)

from dxmessaging import Message, MessageBus
from dxmessaging._for_bridge import Tap, set_tap

from ..extension import REPEATABLE_LOADS, FrameWrapper, Patch
from ._snapshots import Snapshots

Method = Callable[..., Any]
CLOCK = ClockObject.get_global_clock()
_SET_BY_HAND = (ClockObject.M_non_real_time, ClockObject.M_forced, ClockObject.M_slave)


def main_window() -> GraphicsWindow | None:
    window = getattr(getattr(builtins, "base", None), "win", None)
    return window if isinstance(window, GraphicsWindow) and window.get_num_input_devices() else None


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


class Session(Tap):
    """Frame 0 is the game's set-up. Each frame lasts until the next `taskMgr.step()`."""

    def __init__(self) -> None:
        super().__init__()
        self.frame = self.messages = 0
        self.snapshots = Snapshots()
        self.is_noting = True  # False from an exception until the next frame
        self.undo = ExitStack()
        self.closed = False
        self.flushes: Counter[int] = Counter()  # of each bus, in this frame
        self._buses: WeakKeyDictionary[MessageBus, int] = WeakKeyDictionary()
        self._numbers = count()
        set_tap(self)
        self.undo.callback(set_tap, None)

    def open(self, seed: int) -> None:
        random.seed(seed)
        self.undo.callback(FrameWrapper(self.run_frame).close)
        self.patch(
            (GraphicsEngine, "render_frame", self._ticking),
            (ClockObject, "tick", self._ticking),
            (ShowBase, "openMainWindow", self.opening),
            (GraphicsWindow, "get_pointer", self._pointing),
        )
        REPEATABLE_LOADS.acquire()
        self.undo.callback(REPEATABLE_LOADS.release)
        self._hold_the_clock()

    def patch(self, *wraps: tuple[type, str, Callable[[Method], Method]]) -> None:
        patch = Patch(wraps)
        patch.acquire()
        self.undo.callback(patch.release)

    def _hold_the_clock(self) -> None:
        """The time that a set-up takes differs from run to run, so it counts as none."""
        if self.frame == 0 and CLOCK.mode not in _SET_BY_HAND:
            set_clock(0, 0)
            CLOCK.set_real_time(0)

    def _ticking(self, original: Method) -> Method:
        def wrapper(ticker: Any, /, *args: Any, **kwargs: Any) -> None:
            is_ours = not isinstance(ticker, ClockObject) or ticker.this == CLOCK.this  # type: ignore[attr-defined]
            if not is_ours or CLOCK.mode == ClockObject.M_slave or self.thread != get_ident():
                original(ticker, *args, **kwargs)
            elif self.frame:
                self.tick(lambda: original(ticker, *args, **kwargs))
            else:
                original(ticker, *args, **kwargs)
                self._hold_the_clock()

        return wrapper

    def _pointing(self, original: Method) -> Method:
        """A window would ask the system again, and give what no frame has had."""

        def wrapper(window: GraphicsWindow, /, device: int) -> Any:
            source: Any = self.input_window() if device == 0 and window == main_window() else None
            return source.get_input_device(0).get_pointer() if source else original(window, device)

        return wrapper

    def emitting(self, message: Message, address: str, code: CodeType, offset: int) -> None:
        if self.is_noting:
            self.snapshots.add(message, address, self.depth, code, offset)

    def number_of(self, bus: MessageBus) -> int:
        if (number := self._buses.get(bus)) is None:
            number = self._buses[bus] = next(self._numbers)
        return number

    def next_frame(self) -> None:
        self._hold_the_clock()
        self.frame += 1
        self.is_noting = True
        self.flushes.clear()
        self.snapshots.next_frame()

    def run_frame(self, step: Callable[[], None]) -> None:
        raise NotImplementedError

    def tick(self, engine_call: Callable[[], None]) -> None:
        raise NotImplementedError

    def opening(self, original: Method) -> Method:
        raise NotImplementedError

    def input_window(self) -> GraphicsWindow | None:
        return main_window()

"""What a recording and a replay have in common: the frames, the inputs and what is looked at."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary

from direct.showbase.Messenger import Messenger
from direct.showbase.ShowBase import ShowBase
from panda3d.core import AudioSound, ClockObject, GraphicsEngine

from dxmessaging import MessageBus
from dxmessaging._for_bridge import Tap, set_tap

from ..extension import REPEATABLE_LOADS, FrameWrapper, Patch
from ._compared.emits import Emits
from ._compared.events import Events
from ._compared.labels import Labels
from ._compared.masks import Masks
from ._compared.values import Values
from ._compared.world import World
from ._inputs.calls import Calls, as_input
from ._inputs.clock import CLOCK, set_clock

Method = Callable[..., Any]
_SET_BY_HAND = (ClockObject.M_non_real_time, ClockObject.M_forced, ClockObject.M_slave)
_PACKAGES = ("dxmessaging.", "panda_bridge.")
_OF_SOUNDS = ("length", "status", "get_time")
_REAL_TIMES = ("real_time", "long_time", "average_frame_rate")


class Session(Tap):
    """Frame 0 is the game's set-up. Each frame lasts until the next `taskMgr.step()`."""

    def __init__(self, calls: Calls) -> None:
        super().__init__()
        self.frame = self.messages = 0
        self.calls, self.masks = calls, Masks()
        self.labels = Labels(self.masks)
        self.values = Values(self.masks, self.labels.of)
        self.events = Events(self.values)
        self.look_with(Emits(self.values, self.labels))
        self.world = World(self.values.text)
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
        self.undo.callback(self.world.close)
        self.undo.callback(self.labels.close)
        self.undo.callback(self.masks.watch_ids())
        self.calls.open(self.undo)
        self.patch(
            (GraphicsEngine, "render_frame", self._ticking),
            (ClockObject, "tick", self._ticking),
            (Messenger, "send", self.events.noting),
            *((AudioSound, name, partial(as_input, name, False)) for name in _OF_SOUNDS),
            (ShowBase, "destroy", self._checking_first),
            *(
                (ClockObject, form + name, partial(as_input, name, True))
                for name in _REAL_TIMES
                for form in ("", "get_")
            ),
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

    def _checking_first(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /) -> object:
            if not self.closed:
                self.check("destroy")
            return original(base)

        return wrapper

    def look_with(self, emits: Emits) -> None:
        self.emits = emits
        vars(self).update(
            emitting=emits.add, intercepted=emits.intercepted, answered=emits.answered
        )  # a call less each

    def leave_out(self, new_messages: tuple[str, ...]) -> None:
        """Those classes of the library's did not exist when the file was recorded."""
        add = self.emits.add

        def emitting(message: Any, *details: Any) -> None:
            cls = type(message)
            if not (cls.__name__ in new_messages and cls.__module__.startswith(_PACKAGES)):
                add(message, *details)

        vars(self)["emitting"] = emitting

    def hide(self, secret: str) -> None:
        self.masks.hide(secret)

    def number_of(self, bus: MessageBus) -> int:
        if (number := self._buses.get(bus)) is None:
            number = self._buses[bus] = next(self._numbers)
        return number

    def next_frame(self) -> None:
        self._hold_the_clock()
        if self.frame == 0:
            self.labels.close()  # names begin anew, since a test's set-up may not have been seen
        self.labels.begin_frame()
        self.frame += 1
        self.flushes.clear()
        self.emits.next_frame()

    def run_frame(self, step: Callable[[], None]) -> None:
        raise NotImplementedError

    def tick(self, engine_call: Callable[[], None]) -> None:
        raise NotImplementedError

    def check(self, moment: str) -> None:
        """Record, or compare, the events and the world. See `Check`."""
        raise NotImplementedError

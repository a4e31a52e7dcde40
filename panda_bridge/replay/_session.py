"""What a recording and a replay have in common: the frames, the inputs and what is compared."""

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

from .._inner_seam import Method, Wrap
from ..extension import REPEATABLE_LOADS, FrameWrapper, Patch
from ._compared.emits import Emits
from ._compared.events import Events
from ._compared.graph import GraphScanner
from ._compared.labels import Labels
from ._compared.masks import Masks
from ._compared.values import Values
from ._inputs.calls import Calls, as_input
from ._inputs.clock import CLOCK, set_clock

_MANUAL_CLOCK_MODES = (ClockObject.M_non_real_time, ClockObject.M_forced, ClockObject.M_slave)
_PACKAGES = ("dxmessaging.", "panda_bridge.")
_SOUND_READINGS = ("length", "status", "get_time")
_CLOCK_READINGS = ("real_time", "long_time", "average_frame_rate")


class GameSession(Tap):
    """Frame 0 is the game's set-up. Each frame lasts until the next `taskMgr.step()`."""

    def __init__(self, calls: Calls) -> None:
        super().__init__()
        self.frame = self.messages = 0
        self.calls, self.masks = calls, Masks()
        self.labels = Labels(self.masks)
        self.values = Values(self.masks, self.labels.of)
        self.events = Events(self.values)
        self.collect_emits_with(Emits(self.values, self.labels))
        self.graph = GraphScanner(self.values.text)
        self.undo = ExitStack()
        self.closed = False
        self.flushes_in_frame: Counter[int] = Counter()
        self._bus_numbers: WeakKeyDictionary[MessageBus, int] = WeakKeyDictionary()
        self._numbers = count()
        set_tap(self)
        self.undo.callback(set_tap, None)

    def open(self, seed: int) -> None:
        """Seed `random`, and wrap the frames, the clocks and the messenger until `undo` closes."""
        random.seed(seed)
        self.undo.callback(FrameWrapper(self.run_frame).close)
        self.undo.callback(self.graph.close)
        self.undo.callback(self.labels.close)
        self.undo.callback(self.masks.watch_ids())
        self.calls.open(self.undo)
        self.patch(
            (GraphicsEngine, "render_frame", self._wrap_tick),
            (ClockObject, "tick", self._wrap_tick),
            (Messenger, "send", self.events.wrap_send),
            *((AudioSound, name, partial(as_input, name, False)) for name in _SOUND_READINGS),
            (ShowBase, "destroy", self._wrap_destroy),
            *(
                (ClockObject, form + name, partial(as_input, name, True))
                for name in _CLOCK_READINGS
                for form in ("", "get_")
            ),
        )
        REPEATABLE_LOADS.acquire()
        self.undo.callback(REPEATABLE_LOADS.release)
        self._keep_set_up_at_zero()

    def reading(self, name: str, read: Callable[[], Any]) -> Any:
        return self.calls.result(name, read)

    def patch(self, *wraps: tuple[type, str, Wrap]) -> None:
        patch = Patch(wraps)
        patch.acquire()
        self.undo.callback(patch.release)

    def _keep_set_up_at_zero(self) -> None:
        """The time that a set-up takes differs from run to run, so the clock stays at 0."""
        if self.frame == 0 and CLOCK.mode not in _MANUAL_CLOCK_MODES:
            set_clock(0, 0)
            CLOCK.set_real_time(0)

    def _wrap_tick(self, original: Method) -> Method:
        def wrapper(ticker: Any, /, *args: Any, **kwargs: Any) -> None:
            is_game_clock = not isinstance(ticker, ClockObject) or ticker.this == CLOCK.this  # type: ignore[attr-defined]
            if not is_game_clock or CLOCK.mode == ClockObject.M_slave or self.thread != get_ident():
                original(ticker, *args, **kwargs)
            elif self.frame:
                self.tick(lambda: original(ticker, *args, **kwargs))
            else:
                original(ticker, *args, **kwargs)
                self._keep_set_up_at_zero()

        return wrapper

    def _wrap_destroy(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /) -> object:
            if not self.closed:
                self.check("destroy")
            return original(base)

        return wrapper

    def collect_emits_with(self, emits: Emits) -> None:
        self.emits = emits
        # The collector's methods replace the Tap's hooks, which saves a call in each emit.
        hooks = vars(self)
        hooks.update(emitting=emits.add, intercepted=emits.intercepted, answered=emits.answered)

    def ignore_classes(self, names: tuple[str, ...]) -> None:
        """Skip the library's message classes that did not exist when the file was recorded."""
        add = self.emits.add

        def emitting(message: Any, *details: Any) -> None:
            cls = type(message)
            if not (cls.__name__ in names and cls.__module__.startswith(_PACKAGES)):
                add(message, *details)

        vars(self)["emitting"] = emitting

    def hide(self, secret: str) -> None:
        self.masks.hide(secret)

    def number_of(self, bus: MessageBus) -> int:
        if (number := self._bus_numbers.get(bus)) is None:
            number = self._bus_numbers[bus] = next(self._numbers)
        return number

    def next_frame(self) -> None:
        self._keep_set_up_at_zero()
        if self.frame == 0:
            # Names begin anew, since the session may not have seen a test's set-up.
            self.labels.close()
        self.labels.begin_frame()
        self.frame += 1
        self.flushes_in_frame.clear()
        self.emits.next_frame()

    def run_frame(self, step: Callable[[], None]) -> None:
        raise NotImplementedError

    def tick(self, engine_call: Callable[[], None]) -> None:
        raise NotImplementedError

    def check(self, moment: str) -> None:
        """Record, or compare, the events and the scene graph. See `Check`."""
        raise NotImplementedError

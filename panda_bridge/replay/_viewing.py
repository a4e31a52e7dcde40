"""A replay in a window: its pace, and its stops in the inspector."""

from __future__ import annotations

import builtins
import time

from panda3d.core import CallbackGraphicsWindow

from dxmessaging import MessageBus

from .._inspector.inspector import Inspector, inspectors
from ..extension import Scene, open_scenes
from ._inputs.clock import CLOCK
from ._inputs.recorded_window import main_window

_RUN_UP = 180  # frames at their own pace, before the one that it stops at
_MOST_UNDRAWN, _LATE = 15, 0.05


class Viewing:
    """Keeps to the engine's real time, which the inspector holds back or hurries on."""

    def __init__(self, until: int | None, opens_inspector: bool) -> None:
        self._rush_to = 0 if until is None else until - _RUN_UP
        self._undrawn, self._has_opened, self._opens = 0, False, opens_inspector

    def inspector(self) -> Inspector | None:
        if inspectors:
            return next(iter(inspectors))
        base = getattr(builtins, "base", None)
        scene = next(iter(open_scenes()), None) or (base and Scene(base, MessageBus()))
        return Inspector(scene) if scene else None

    def wait_for(self, frame: int, game_time: float) -> None:
        is_due = self._opens and frame >= self._rush_to
        if is_due and not (self._has_opened and inspectors) and open_scenes():
            self._has_opened = True
            if (inspector := self.inspector()) is not None:
                inspector.visible = True  # so that its feed has what leads up to a stop
        lead = game_time - CLOCK.get_real_time()
        is_rushing = frame < self._rush_to
        if is_rushing or abs(lead) > 0.5:
            CLOCK.set_real_time(game_time)
        elif lead > 0:
            time.sleep(lead)
        may_skip = (is_rushing or lead < -_LATE) and self._undrawn < _MOST_UNDRAWN
        self._undrawn = self._undrawn + 1 if may_skip else 0
        self.draw(not may_skip)

    def draw(self, drawn: bool) -> None:
        window = main_window()
        if window is not None and not isinstance(window, CallbackGraphicsWindow):
            window.set_active(drawn)

    def stop(self, why: str) -> bool:
        """Returns False if there is nothing to show it in."""
        if main_window() is None or (inspector := self.inspector()) is None:
            return False
        inspector.visible = inspector.paused = True
        inspector._say(why)
        return True

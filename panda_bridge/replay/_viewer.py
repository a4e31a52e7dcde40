"""Shows a replay in a window: sets its pace, and stops it in the inspector."""

from __future__ import annotations

import builtins
import time

from panda3d.core import CallbackGraphicsWindow, NodePath

from dxmessaging import MessageBus

from .._inspector.inspector import Inspector, inspectors, pause_with_remark
from ..extension import Scene, open_scenes
from ._inputs.clock import CLOCK
from ._inputs.recorded_window import main_window

# A replay rushes ahead, but plays this many frames at normal speed before it stops.
_FRAMES_BEFORE_STOP = 180
_MOST_UNDRAWN, _MOST_SECONDS_LATE = 15, 0.05


class Viewer:
    """Keeps to the engine's real time, which the inspector holds back or hurries on."""

    def __init__(self, until: int | None, opens_inspector: bool) -> None:
        self._rush_to = 0 if until is None else until - _FRAMES_BEFORE_STOP
        self._undrawn, self._has_opened, self._opens_inspector = 0, False, opens_inspector
        # The next stop selects this node.
        self.differing_node: NodePath | None = None

    def inspector(self) -> Inspector | None:
        if inspectors:
            return next(iter(inspectors))
        base = getattr(builtins, "base", None)
        scene = next(iter(open_scenes()), None) or (base and Scene(base, MessageBus()))
        return Inspector(scene) if scene else None

    def wait_for(self, frame: int, game_time: float) -> None:
        """Sleep until a frame is due. Skip drawing it if the replay is late, or is rushing."""
        is_due = self._opens_inspector and frame >= self._rush_to
        if is_due and not (self._has_opened and inspectors) and open_scenes():
            self._has_opened = True
            if (inspector := self.inspector()) is not None:
                # The inspector opens early, so that its feed has what leads up to a stop.
                inspector.visible = True
        lead = game_time - CLOCK.get_real_time()
        is_rushing = frame < self._rush_to
        if is_rushing or abs(lead) > 0.5:
            CLOCK.set_real_time(game_time)
        elif lead > 0:
            time.sleep(lead)
        may_skip = (is_rushing or lead < -_MOST_SECONDS_LATE) and self._undrawn < _MOST_UNDRAWN
        self._undrawn = self._undrawn + 1 if may_skip else 0
        self.set_drawn(not may_skip)

    def set_drawn(self, drawn: bool) -> None:
        window = main_window()
        if window is not None and not isinstance(window, CallbackGraphicsWindow):
            window.set_active(drawn)

    def stop(self, why: str) -> bool:
        """Pause in the inspector, which shows `why`. Returns False if no inspector can open."""
        if main_window() is None or (inspector := self.inspector()) is None:
            return False
        pause_with_remark(inspector, why, self.differing_node)
        self.differing_node = None
        return True

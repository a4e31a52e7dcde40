"""Shares a window's input between the inspector and the game, before the engine sees any of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from panda3d.core import GraphicsWindow, LPoint2f

from ..extension import ButtonChange, give_buttons, take_buttons

Pointer = tuple[bool, float, float]
_TEXT = ("type", "type-half", "compose")


class Panel(Protocol):
    is_typing: bool

    def covers(self, place: LPoint2f) -> bool: ...
    def press(self, button: str, place: LPoint2f) -> bool: ...
    def type(self, change: ButtonChange) -> None: ...


class InputSplitter:
    def __init__(self) -> None:
        self._pending: list[ButtonChange] = []  # for the game's next frame
        self._taken: set[tuple[str, str]] = set()  # the releases of presses that it has taken
        self._down: set[tuple[str, str]] = set()  # the presses that the game has had
        self._real: Pointer | None = None  # the true pointer, while the game is shown `_shown`
        self._shown: Pointer = (False, 0.0, 0.0)

    def read(
        self,
        window: GraphicsWindow,
        keys: Mapping[str, Callable[[], None]],
        panel: Panel | None,
        is_held: bool,
    ) -> None:
        self._real = None
        place = None if panel is None else self._follow_pointer(window, panel, is_held)
        for change in take_buttons(window):
            action, button, _ = change
            is_typed = panel is not None and panel.is_typing and len(button) == 1
            if (action, button) in self._taken:
                self._taken.remove((action, button))
                continue
            if button in keys and not is_typed:
                if action == "down" and ("up", button) not in self._taken:
                    keys[button]()
            elif panel is None or not self._is_for(panel, change, place):
                self._keep(change, is_held)
                continue
            if action.endswith("down"):
                self._taken.add((action.replace("down", "up"), button))

    def _follow_pointer(self, window: Any, panel: Panel, is_held: bool) -> LPoint2f | None:
        (is_inside, x, y), (width, height) = (now := _pointer_of(window)), window.size
        place = LPoint2f(x / max(width, 1) * 2 - 1, 1 - y / max(height, 1) * 2)
        is_dragging = any(button.startswith("mouse") for _, button in self._down)
        if is_held or (is_inside and panel.covers(place) and not is_dragging):
            self._real = now
        return place if is_inside else None

    def _is_for(self, panel: Panel, change: ButtonChange, place: LPoint2f | None) -> bool:
        if change.button.startswith(("mouse", "wheel_")):
            return (
                change.action == "down" and place is not None and panel.press(change.button, place)
            )
        if panel.is_typing and change.action in ("down", "raw-down", *_TEXT):
            panel.type(change)
            return True
        return False

    def _keep(self, change: ButtonChange, is_held: bool) -> None:
        """Of a held game's input, only what is still down or up at its next frame counts."""
        action, button, _ = change
        if is_held:
            press = (action.replace("up", "down"), button)
            was_pending = any(each[:2] == press for each in self._pending)
            if was_pending and action != press[0]:
                self._pending = [each for each in self._pending if each[:2] != press]
            is_repeat = press in self._down and action == press[0]
            if action in _TEXT or was_pending or is_repeat:
                return
        if action.endswith("up"):
            self._down.discard((action.replace("up", "down"), button))
        self._pending.append(change)

    def run_with_input(self, window: GraphicsWindow, step: Callable[[], None]) -> None:
        """Run one of the game's frames, with the input that the inspector has left to it."""
        self.hand_over(window)
        if self._real is None:
            self._shown = _pointer_of(window)
            return step()
        _move_pointer(window, self._shown)
        try:
            step()
        finally:
            if _pointer_of(window) == self._shown:
                _move_pointer(window, self._real)

    def hand_over(self, window: GraphicsWindow) -> None:
        pending, self._pending = self._pending, []
        for action, button, _ in pending:
            if action.endswith("down"):
                self._down.add((action, button))
            elif action.endswith("up"):
                self._down.discard((action.replace("up", "down"), button))
        if pending:
            give_buttons(window, pending)


def _pointer_of(window: Any) -> Pointer:
    pointer = window.get_input_device(0).get_pointer()
    return pointer.in_window, pointer.x, pointer.y


def _move_pointer(window: Any, pointer: Pointer) -> None:
    device = window.get_input_device(0)
    device.set_pointer_in_window(*pointer[1:])
    if not pointer[0]:
        device.set_pointer_out_of_window()

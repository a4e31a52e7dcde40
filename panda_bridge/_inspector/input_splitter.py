"""Shares a window's input between the inspector and the game, before the engine sees any of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from panda3d.core import GraphicsWindow, LPoint2f

from .._inner_seam import move_pointer, pointer_of
from ..extension import ButtonChange, give_buttons, take_buttons

Pointer = tuple[bool, float, float]
_TEXT_ACTIONS = ("type", "type-half", "compose")


class Panel(Protocol):
    @property
    def is_typing(self) -> bool: ...
    def point_at(self, place: LPoint2f | None) -> None: ...
    def covers(self, place: LPoint2f) -> bool: ...
    def press(self, button: str, place: LPoint2f) -> bool: ...
    def type(self, change: ButtonChange) -> None: ...


class InputSplitter:
    def __init__(self) -> None:
        # The game gets the pending changes in its next frame.
        self._pending: list[ButtonChange] = []
        # When the inspector takes a press, the game must not get its release either.
        self._releases_to_drop: set[tuple[str, str]] = set()
        self._down_in_game: set[tuple[str, str]] = set()
        # While `_real_pointer` is set, the game is shown `_game_pointer` in its place.
        self._real_pointer: Pointer | None = None
        self._game_pointer: Pointer = (False, 0.0, 0.0)

    def read(
        self,
        window: GraphicsWindow,
        keys: Mapping[str, Callable[[], None]],
        panel: Panel | None,
        is_held: bool,
    ) -> None:
        """Take the window's input: run the inspector's `keys`, feed the panel, keep the rest."""
        self._real_pointer = None
        place = None if panel is None else self._follow_pointer(window, panel, is_held)
        # The game must miss all of the key that ends the typing: its raw press and its character.
        was_typing = False
        for change in take_buttons(window):
            action, button, _ = change
            was_typing |= panel is not None and panel.is_typing
            is_typed = was_typing and len(button) == 1
            if (action, button) in self._releases_to_drop:
                self._releases_to_drop.remove((action, button))
                continue
            if button in keys and not is_typed:
                if action == "down" and ("up", button) not in self._releases_to_drop:
                    keys[button]()
            elif panel is None or not self._offer_to_panel(panel, change, place, was_typing):
                self._keep_for_game(change, is_held)
                continue
            if action.endswith("down"):
                self._releases_to_drop.add((action.replace("down", "up"), button))

    def _follow_pointer(self, window: Any, panel: Panel, is_held: bool) -> LPoint2f | None:
        (is_inside, x, y), (width, height) = (now := pointer_of(window)), window.size
        place = LPoint2f(x / max(width, 1) * 2 - 1, 1 - y / max(height, 1) * 2)
        is_dragging = any(button.startswith("mouse") for _, button in self._down_in_game)
        if is_held or (is_inside and panel.covers(place) and not is_dragging):
            self._real_pointer = now
        panel.point_at(place if is_inside else None)
        return place if is_inside else None

    def _offer_to_panel(
        self, panel: Panel, change: ButtonChange, place: LPoint2f | None, was_typing: bool
    ) -> bool:
        if change.button.startswith(("mouse", "wheel_")):
            return (
                change.action == "down" and place is not None and panel.press(change.button, place)
            )
        if was_typing and change.action in ("down", "raw-down", *_TEXT_ACTIONS):
            panel.type(change)
            return True
        # An Escape that has ended the typing repeats while it is held, and would quit the game.
        return (change.action.replace("down", "up"), change.button) in self._releases_to_drop

    def _keep_for_game(self, change: ButtonChange, is_held: bool) -> None:
        """A held game gets only the buttons that end up changed by its next frame."""
        action, button, _ = change
        if is_held:
            press = (action.replace("up", "down"), button)
            was_pending = any(each[:2] == press for each in self._pending)
            if was_pending and action != press[0]:
                self._pending = [each for each in self._pending if each[:2] != press]
            is_repeat = press in self._down_in_game and action == press[0]
            if action in _TEXT_ACTIONS or was_pending or is_repeat:
                return
        if action.endswith("up"):
            self._down_in_game.discard((action.replace("up", "down"), button))
        self._pending.append(change)

    def run_with_input(self, window: GraphicsWindow, step: Callable[[], None]) -> None:
        """Run one of the game's frames, with the input that the inspector has left to it."""
        self.hand_over(window)
        if self._real_pointer is None:
            self._game_pointer = pointer_of(window)
            return step()
        move_pointer(window, self._game_pointer)
        try:
            step()
        finally:
            if pointer_of(window) == self._game_pointer:
                move_pointer(window, self._real_pointer)

    def hand_over(self, window: GraphicsWindow) -> None:
        pending, self._pending = self._pending, []
        for action, button, _ in pending:
            if action.endswith("down"):
                self._down_in_game.add((action, button))
            elif action.endswith("up"):
                self._down_in_game.discard((action.replace("up", "down"), button))
        if pending:
            give_buttons(window, pending)

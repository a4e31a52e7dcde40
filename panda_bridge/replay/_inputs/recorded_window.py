"""Notes what the windows give a game, and the windows' answers to the game's calls."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import partial
from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import GraphicsPipe, GraphicsWindow

from ..._inner_seam import Method, Wrap, pointer_of
from ...extension import ButtonChange, give_buttons, take_buttons
from .._stored.records import FrameInput, FrameOutcome, Pointer, Window
from .calls import Calls

Wraps = list[tuple[type, str, Wrap]]


def _takes_input(window: Any) -> bool:
    return isinstance(window, GraphicsWindow) and window.get_num_input_devices() > 0


def main_window(base: ShowBase | None = None) -> GraphicsWindow | None:
    window = getattr(base or getattr(builtins, "base", None), "win", None)
    return window if _takes_input(window) else None


def other_windows() -> list[GraphicsWindow]:
    """The windows that the game has opened beside its main window."""
    base = getattr(builtins, "base", None)
    others = getattr(base, "winList", ())[1:]
    return [each for each in others if _takes_input(each) and each.name != "virtual window"]


def mouse_moves_camera() -> bool:
    link = vars(builtins)["base"].mouse2cam
    return bool(link and link.has_parent())


def _buttons_of(window: GraphicsWindow) -> list[ButtonChange]:
    give_buttons(window, buttons := take_buttons(window))
    return buttons


def _state_of(window: GraphicsWindow) -> Window:
    now = window.get_properties()
    width, height = window.get_size()
    return Window(
        width,
        height,
        now.get_foreground(),
        now.get_minimized(),
        not window.is_closed(),
        now.get_fullscreen(),
        now.get_cursor_hidden(),
        now.get_mouse_mode(),
    )


class RecordedWindow:
    """Fills in the windows' part of each frame's records. `outcome` gives the current record."""

    def __init__(self, calls: Calls, outcome: Callable[[], FrameOutcome]) -> None:
        self._calls, self._outcome = calls, outcome
        self._pointer: Pointer | None = None
        self._state: Window | None = None
        self.wraps: Wraps = [
            (ShowBase, "open_main_window", self._wrap_open_main_window),
            (GraphicsWindow, "get_pointer", self._wrap_get_pointer),
            (GraphicsWindow, "move_pointer", self._wrap_move_pointer),
            (GraphicsWindow, "get_keyboard_map", self._wrap_get_keyboard_map),
            (GraphicsPipe, "get_display_width", partial(self._wrap_get_display_size, "width")),
            (GraphicsPipe, "get_display_height", partial(self._wrap_get_display_size, "height")),
        ]

    def fill_in(self, frame_input: FrameInput) -> None:
        if (window := main_window()) is None:
            return
        if self._state is None:
            self._calls.result("trackball", mouse_moves_camera)
        frame_input.buttons = _buttons_of(window)
        if (pointer := pointer_of(window)) != self._pointer:
            frame_input.pointer = self._pointer = pointer
        if (state := _state_of(window)) != self._state:
            frame_input.window = self._state = state
        frame_input.other_windows = [
            (pointer_of(each), _buttons_of(each)) for each in other_windows()
        ]

    def note_as_opened(self, base: ShowBase | None = None) -> None:
        if (window := main_window(base)) is not None:
            self._outcome().opened = _state_of(window)

    def note_set_up(self) -> None:
        """Note the size even if no window takes input, since the game lays out its HUD by it."""
        if self._outcome().opened is None:
            self.note_as_opened()
        if base := getattr(builtins, "base", None):
            self._outcome().size = base.get_size() if base.win else (0, 0)

    def count_event(self, window: GraphicsWindow) -> None:
        if window == main_window():
            self._outcome().window_events = min(self._outcome().window_events + 1, 10_000)

    def _wrap_open_main_window(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /, *args: Any, **kwargs: Any) -> object:
            result = original(base, *args, **kwargs)
            self.note_as_opened(base)
            return result

        return wrapper

    def _wrap_get_pointer(self, original: Method) -> Method:
        def wrapper(window: Any, /, device: int) -> object:
            if device or window != main_window():
                return original(window, device)
            self._calls.result_for_game("pointer", lambda: pointer_of(window), is_time=False)
            return window.get_input_device(0).get_pointer()

        return wrapper

    def _wrap_move_pointer(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, *args: Any, **kwargs: Any) -> object:
            return self._calls.result("move_pointer", lambda: original(window, *args, **kwargs))

        return wrapper

    def _wrap_get_keyboard_map(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /) -> object:
            if (keys := original(window)) is not None:
                self._outcome().keyboard = [
                    (
                        keys.get_raw_button(n).name,
                        keys.get_mapped_button(n).name,
                        keys.get_mapped_button_label(n),
                    )
                    for n in range(keys.get_num_buttons())
                ]
            return keys

        return wrapper

    def _wrap_get_display_size(self, side: str, original: Method) -> Method:
        def wrapper(pipe: GraphicsPipe, /) -> object:
            pixels = self._outcome().display[side] = original(pipe)
            return pixels

        return wrapper

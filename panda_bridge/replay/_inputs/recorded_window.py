"""Notes what the windows give a game, and what they tell it when it asks."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import partial
from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import GraphicsPipe, GraphicsWindow

from ...extension import ButtonChange, give_buttons, take_buttons
from .._stored.records import After, Before, Pointer, Window
from .calls import Calls

Method = Callable[..., Any]
Wraps = list[tuple[type, str, Callable[[Method], Method]]]


def _takes_input(window: Any) -> bool:
    return isinstance(window, GraphicsWindow) and window.get_num_input_devices() > 0


def main_window(base: ShowBase | None = None) -> GraphicsWindow | None:
    window = getattr(base or getattr(builtins, "base", None), "win", None)
    return window if _takes_input(window) else None


def other_windows() -> list[GraphicsWindow]:
    """Those that the game has opened beside its main one."""
    base = getattr(builtins, "base", None)
    others = getattr(base, "winList", ())[1:]
    return [each for each in others if _takes_input(each) and each.name != "virtual window"]


def mouse_moves_camera() -> bool:
    link = vars(builtins)["base"].mouse2cam
    return bool(link and link.has_parent())


def pointer_of(window: Any) -> Pointer:
    """From its device. The window would ask the system again, and give what no frame has had."""
    place = window.get_input_device(0).get_pointer()
    return place.in_window, place.x, place.y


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
    """`after` gives the record that is being filled in."""

    def __init__(self, calls: Calls, after: Callable[[], After]) -> None:
        self._calls, self._after = calls, after
        self._pointer: Pointer | None = None
        self._state: Window | None = None
        self.wraps: Wraps = [
            (ShowBase, "open_main_window", self._opening),
            (GraphicsWindow, "get_pointer", self._pointing),
            (GraphicsWindow, "move_pointer", self._warping),
            (GraphicsWindow, "get_keyboard_map", self._noting_the_keyboard),
            (GraphicsPipe, "get_display_width", partial(self._noting_the_display, "width")),
            (GraphicsPipe, "get_display_height", partial(self._noting_the_display, "height")),
        ]

    def fill_in(self, before: Before) -> None:
        if (window := main_window()) is None:
            return
        if self._state is None:
            self._calls.result("trackball", mouse_moves_camera)
        before.buttons = _buttons_of(window)
        if (pointer := pointer_of(window)) != self._pointer:
            before.pointer = self._pointer = pointer
        if (state := _state_of(window)) != self._state:
            before.window = self._state = state
        before.others = [(pointer_of(each), _buttons_of(each)) for each in other_windows()]

    def note_as_opened(self, base: ShowBase | None = None) -> None:
        if (window := main_window(base)) is not None:
            self._after().opened = _state_of(window)

    def note_the_set_up(self) -> None:
        """A game with no window that takes input has a size too, by which it lays out its HUD."""
        if self._after().opened is None:
            self.note_as_opened()
        if base := getattr(builtins, "base", None):
            self._after().size = base.get_size() if base.win else (0, 0)

    def count_event(self, window: GraphicsWindow) -> None:
        if window == main_window():
            self._after().window_events = min(self._after().window_events + 1, 10_000)

    def _opening(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /, *args: Any, **kwargs: Any) -> object:
            result = original(base, *args, **kwargs)
            self.note_as_opened(base)
            return result

        return wrapper

    def _pointing(self, original: Method) -> Method:
        def wrapper(window: Any, /, device: int) -> object:
            if device or window != main_window():
                return original(window, device)
            self._calls.by_the_game("pointer", lambda: pointer_of(window), is_time=False)
            return window.get_input_device(0).get_pointer()

        return wrapper

    def _warping(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, *args: Any, **kwargs: Any) -> object:
            return self._calls.result("move_pointer", lambda: original(window, *args, **kwargs))

        return wrapper

    def _noting_the_keyboard(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /) -> object:
            if (keys := original(window)) is not None:
                self._after().keyboard = [
                    (
                        keys.get_raw_button(n).name,
                        keys.get_mapped_button(n).name,
                        keys.get_mapped_button_label(n),
                    )
                    for n in range(keys.get_num_buttons())
                ]
            return keys

        return wrapper

    def _noting_the_display(self, side: str, original: Method) -> Method:
        def wrapper(pipe: GraphicsPipe, /) -> object:
            pixels = self._after().display[side] = original(pipe)
            return pixels

        return wrapper

"""Gives a replayed game the window, the mouse and the keys that the recorded game had."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    ButtonHandle,
    ButtonRegistry,
    CallbackGraphicsWindow,
    Event,
    EventParameter,
    EventQueue,
    GraphicsOutput,
    GraphicsPipe,
    GraphicsWindow,
    LVecBase2i,
    WindowProperties,
)

from ..._inner_seam import Method, Wrap, move_pointer, pointer_of
from ...extension import give_buttons, take_buttons
from ...virtual_window import VirtualWindow
from .._errors import ReplayError
from .._stored.records import FrameInput, FrameOutcome, Window
from .calls import Calls
from .recorded_window import Wraps, main_window, other_windows

_IGNORED_EVENT = "panda_bridge-live-window-event"


class _Keyboard:
    """Stands in for a ButtonMap, which Python cannot fill."""

    def __init__(self, keys: list[tuple[str, str, str]]) -> None:
        self._keys = keys

    def _find(self, key: object) -> tuple[str, ...]:
        if isinstance(key, int):
            return self._keys[key]
        name = key.name if isinstance(key, ButtonHandle) else key
        return next((each for each in self._keys if each[0] == name), ("", "", ""))

    def get_num_buttons(self) -> int:
        return len(self._keys)

    def get_raw_button(self, index: int) -> ButtonHandle:
        return ButtonRegistry.ptr().find_button(self._keys[index][0])

    def get_mapped_button(self, key: object) -> ButtonHandle:
        return ButtonRegistry.ptr().find_button(self._find(key)[1])

    def get_mapped_button_label(self, key: object) -> str:
        return self._find(key)[2]

    getNumButtons, getRawButton = get_num_buttons, get_raw_button
    getMappedButton, getMappedButtonLabel = get_mapped_button, get_mapped_button_label


class _FirstAspectRatio(float):
    """An aspect ratio with which ShowBase lays out its 2D nodes as it does at start-up.

    At start-up ShowBase treats every window as wide, and lays out again at the first window event.
    """

    def __lt__(self, other: object) -> bool:
        return False

    def __ne__(self, other: object) -> bool:
        return True


def _drop_live_window_events() -> None:
    """The system may have reported on the window while it opened, or may do so only later."""
    queue, others = EventQueue.get_global_event_queue(), []
    while not queue.is_queue_empty():
        if (event := queue.dequeue_event()).name != "window-event":
            others.append(event)
    for event in others:
        queue.queue_event(event)


class ReplayedWindow:
    """Makes the main window answer as it did when recorded. Input comes from a virtual window."""

    def __init__(self, calls: Calls, watch: bool) -> None:
        """`wraps` lists the engine's methods that the session must patch."""
        self._calls, self._watch, self._undo = calls, watch, ExitStack()
        self._state: Window | None = None
        self._main: GraphicsWindow | None = None
        self._source: Any = None
        # True from taking over a window that a test has made, until the first frame.
        self._is_new_test_window = False
        self._pointer = False, 0.0, 0.0
        self._keyboard, self._display = _Keyboard([]), {"width": 0, "height": 0}
        sizes: dict[str, Callable[[Window], object]] = {
            "size": lambda state: LVecBase2i(state.width, state.height),
            "x_size": lambda state: state.width,
            "y_size": lambda state: state.height,
        }
        self.wraps: Wraps = [
            (ShowBase, "open_main_window", self._wrap_open_main_window),
            (ShowBase, "open_window", self._wrap_open_window),
            (GraphicsWindow, "get_pointer", self._wrap_get_pointer),
            (GraphicsWindow, "get_properties", self._wrap_get_properties),
            (GraphicsWindow, "move_pointer", self._wrap_move_pointer),
            (GraphicsWindow, "get_keyboard_map", lambda _: lambda window: self._keyboard),
            (GraphicsPipe, "get_display_width", lambda _: lambda pipe: self._display["width"]),
            (GraphicsPipe, "get_display_height", lambda _: lambda pipe: self._display["height"]),
            *(
                (GraphicsOutput, f"get_{side}{name}", self._wrap_get_size(measure))
                for name, measure in sizes.items()
                for side in ("", "sbs_left_")
            ),
        ]

    def load(self, outcome: FrameOutcome) -> None:
        self._display |= outcome.display
        if self._main is None:
            self._state = outcome.opened or self._state
        if outcome.opened and not self._watch and not os.environ.get("DISPLAY"):
            # Some games open a window only if there is a display.
            os.environ["DISPLAY"] = "replay"
            self._undo.callback(os.environ.pop, "DISPLAY", None)
        if outcome.keyboard:
            self._keyboard = _Keyboard(outcome.keyboard)

    def fit_test_window(self, set_up: FrameOutcome | None) -> None:
        """Give the recorded size to a window that a test opened before the replay began."""
        size = (self._state.width, self._state.height) if self._state else set_up and set_up.size
        base = getattr(builtins, "base", None)
        if not (base and size and isinstance(base.win, CallbackGraphicsWindow)):
            return
        if size == (0, 0):
            # The recorded game had no window, and so no cameras.
            for camera in (base.camera, base.camera2d, base.camera2dp):
                camera.set_tag("unrecorded", "")
        elif size != base.get_size():
            self._state = self._state or Window(*size, foreground=True, minimized=False, open=True)
            self._take_over(base)
            self._is_new_test_window = True
            base.adjustWindowAspectRatio(_FirstAspectRatio(base.getAspectRatio()))
            base.a2dRight = base.a2dpRight = float(base.a2dRight)
            for pixels in (base.pixel2d, base.pixel2dp):
                pixels.set_scale(2 / max(size[0], 1), 1, 2 / max(size[1], 1))

    def _is_replaced(self, base: Any, options: dict[str, Any]) -> bool:
        is_onscreen = (options.get("type") or base.windowType) != "offscreen"
        return is_onscreen and not (self._watch or "callbackWindowDict" in options)

    def _wrap_open_main_window(self, original: Method) -> Method:
        def wrapper(base: Any, /, *args: Any, **kwargs: Any) -> object:
            if not self._is_replaced(base, kwargs):
                result = original(base, *args, **kwargs)
                if self._watch and self._state is not None and base.win is None:
                    raise ReplayError("No window would open. Replay it without --watch.")
            elif self._state is None:
                # No window would open when the game was recorded.
                return False
            else:
                result = base.win or VirtualWindow(base, (self._state.width, self._state.height))
            self._take_over(base)
            return bool(result)

        return wrapper

    def _wrap_open_window(self, original: Method) -> Method:
        def wrapper(base: Any, /, *args: Any, **kwargs: Any) -> object:
            if not self._is_replaced(base, kwargs) or self._main is None:
                return original(base, *args, **kwargs)
            kwargs.update(pipe=self._main.get_pipe(), gsg=self._main.get_gsg(), type="onscreen")
            window = original(base, *args, **kwargs, callbackWindowDict={"inputDevices": ["mouse"]})
            window.set_active(False)
            return window

        return wrapper

    def _take_over(self, base: Any) -> None:
        if (window := main_window(base)) is None or window == self._main:
            return
        self._main = window
        if isinstance(window, CallbackGraphicsWindow):
            self._source = window
        else:
            self._source = self._undo.enter_context(closing(VirtualWindow(base))).window
        self._undo.callback(window.set_window_event, window.get_window_event())
        for each in (window, self._source):
            each.set_window_event(_IGNORED_EVENT)
        _drop_live_window_events()
        if self._state is not None:
            self._resize(self._state)

    def _resize(self, state: Window) -> None:
        for window in filter(None, (self._main, self._source)):
            window.request_properties(WindowProperties(size=(state.width, state.height)))
        self._source.get_engine().open_windows()

    def feed(self, frame_input: FrameInput, window_events: int) -> None:
        """Give the windows one frame's recorded state, input and events."""
        base = getattr(builtins, "base", None)
        if frame_input.window is not None and base is not None and self._main is None:
            # A test's ShowBase has no window.
            if base.win is None:
                VirtualWindow(base)
            self._state = None
        self._is_new_test_window |= self._main is None
        self._take_over(base)
        if self._main is None:
            return
        if self._is_new_test_window:
            self._is_new_test_window = False
            _drop_live_window_events()
            # A test's window has the trackball off.
            if self._calls.result("trackball", bool) is True:
                vars(builtins)["base"].use_trackball()
        if (state := frame_input.window) is not None:
            old, self._state = self._state, state
            if old is None or (old.width, old.height) != (state.width, state.height):
                self._resize(state)
        self._pointer = frame_input.pointer or self._pointer
        inputs = [(self._pointer, frame_input.buttons), *frame_input.other_windows]
        windows = [self._source, *other_windows()]
        for window, (pointer, buttons) in zip(windows, inputs, strict=False):
            # Live input is thrown away.
            take_buttons(window)
            give_buttons(window, buttons)
            move_pointer(window, pointer)
        for _ in range(window_events):
            event = Event("window-event")
            event.add_parameter(EventParameter(self._main))
            EventQueue.get_global_event_queue().queue_event(event)

    def release(self) -> None:
        """Give the main window back to its player, with no key held."""
        self._undo.close()
        self._main = self._state = None

    def _wrap_get_pointer(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, device: int) -> object:
            if device or window != self._main:
                return original(window, device)
            pointer = self._calls.result_for_game(
                "pointer", lambda: pointer_of(self._source), False
            )
            move_pointer(self._source, pointer)
            return self._source.get_input_device(0).get_pointer()

        return wrapper

    def _wrap_get_properties(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /) -> WindowProperties:
            properties = WindowProperties(original(window))
            if window == self._main and (state := self._state) is not None:
                properties.set_size(state.width, state.height)
                properties.foreground, properties.minimized = state.foreground, state.minimized
                properties.open, properties.fullscreen = state.open, state.fullscreen
                properties.cursor_hidden = state.cursor_hidden
                properties.set_mouse_mode(state.mouse_mode)  # type: ignore[arg-type]
            return properties

        return wrapper

    def _wrap_get_size(self, measure: Callable[[Window], object]) -> Wrap:
        def wrap(original: Method) -> Method:
            def wrapper(window: GraphicsOutput, /) -> object:
                state = self._state if window == self._main else None
                return original(window) if state is None else measure(state)

            return wrapper

        return wrap

    def _wrap_move_pointer(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, device: int, x: int, y: int) -> object:
            if self._main is None or (state := self._state) is None:
                return original(window, device, x, y)
            # Systems differ on whether the pointer moves. Format 1 has no result, so X11's is used.
            moved = self._calls.result(
                "move_pointer", lambda: state.foreground and self._pointer[0]
            )
            if moved and window == self._main:
                move_pointer(self._source, (True, x, y))
            return moved

        return wrapper

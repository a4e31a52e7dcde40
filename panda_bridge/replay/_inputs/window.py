"""Gives a replayed game the window, the mouse and the keys that the recorded one had."""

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

from ...extension import give_buttons, take_buttons
from ...virtual_window import VirtualWindow
from .._errors import ReplayError
from .._stored.records import After, Before, Pointer, Window
from .calls import Calls
from .recorded_window import Method, Wraps, main_window, other_windows, pointer_of

_NOBODY_HEARS = "panda_bridge-live-window-event"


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
    """Has ShowBase lay out its 2D nodes as it does at its start, when it takes any window for a
    wide one, and lay them out again at the first window event.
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
    """The main window answers as the recorded one did. All input comes from a virtual one."""

    def __init__(self, calls: Calls, watch: bool) -> None:
        self._calls, self._watch, self._undo = calls, watch, ExitStack()
        self._state: Window | None = None
        self._main: GraphicsWindow | None = None
        self.source: Any = None
        self._is_new_to_a_test = False  # until the first frame, in a window that a test has made
        self._pointer = False, 0.0, 0.0
        self._keyboard, self._display = _Keyboard([]), {"width": 0, "height": 0}
        sizes: dict[str, Callable[[Window], object]] = {
            "size": lambda state: LVecBase2i(state.width, state.height),
            "x_size": lambda state: state.width,
            "y_size": lambda state: state.height,
        }
        self.wraps: Wraps = [
            (ShowBase, "open_main_window", self._opening),
            (ShowBase, "open_window", self._opening_another),
            (GraphicsWindow, "get_pointer", self._pointing),
            (GraphicsWindow, "get_properties", self._describing),
            (GraphicsWindow, "move_pointer", self._warping),
            (GraphicsWindow, "get_keyboard_map", lambda _: lambda window: self._keyboard),
            (GraphicsPipe, "get_display_width", lambda _: lambda pipe: self._display["width"]),
            (GraphicsPipe, "get_display_height", lambda _: lambda pipe: self._display["height"]),
            *(
                (GraphicsOutput, f"get_{side}{name}", self._measuring(measure))
                for name, measure in sizes.items()
                for side in ("", "sbs_left_")
            ),
        ]

    def learn(self, after: After) -> None:
        self._display |= after.display
        if self._main is None:
            self._state = after.opened or self._state
        if after.opened and not self._watch and not os.environ.get("DISPLAY"):
            os.environ["DISPLAY"] = "replay"  # for a game that opens a window only if there is one
            self._undo.callback(os.environ.pop, "DISPLAY", None)
        if after.keyboard:
            self._keyboard = _Keyboard(after.keyboard)

    def fit_a_tests_window(self, set_up: After | None) -> None:
        """That window was there before the replay, at the default size."""
        size = (self._state.width, self._state.height) if self._state else set_up and set_up.size
        base = getattr(builtins, "base", None)
        if not (base and size and isinstance(base.win, CallbackGraphicsWindow)):
            return
        if size == (0, 0):  # the recorded game had none, and so no cameras
            for camera in (base.camera, base.camera2d, base.camera2dp):
                camera.set_tag("unrecorded", "")
        elif size != base.get_size():
            self._state = self._state or Window(*size, foreground=True, minimized=False, open=True)
            self._take_over(base)
            self._is_new_to_a_test = True
            base.adjustWindowAspectRatio(_FirstAspectRatio(base.getAspectRatio()))
            base.a2dRight = base.a2dpRight = float(base.a2dRight)
            for pixels in (base.pixel2d, base.pixel2dp):
                pixels.set_scale(2 / max(size[0], 1), 1, 2 / max(size[1], 1))

    def _is_replaced(self, base: Any, options: dict[str, Any]) -> bool:
        is_onscreen = (options.get("type") or base.windowType) != "offscreen"
        return is_onscreen and not (self._watch or "callbackWindowDict" in options)

    def _opening(self, original: Method) -> Method:
        def wrapper(base: Any, /, *args: Any, **kwargs: Any) -> object:
            if not self._is_replaced(base, kwargs):
                result = original(base, *args, **kwargs)
                if self._watch and self._state is not None and base.win is None:
                    raise ReplayError("No window would open. Replay it without --watch.")
            elif self._state is None:
                return False  # none would open when it was recorded
            else:
                result = base.win or VirtualWindow(base, (self._state.width, self._state.height))
            self._take_over(base)
            return bool(result)

        return wrapper

    def _opening_another(self, original: Method) -> Method:
        def wrapper(base: Any, /, *args: Any, **kwargs: Any) -> object:
            if not self._is_replaced(base, kwargs) or self._main is None:
                return original(base, *args, **kwargs)
            kwargs |= {
                "pipe": self._main.get_pipe(),
                "gsg": self._main.get_gsg(),
                "type": "onscreen",
            }
            window = original(base, *args, **kwargs, callbackWindowDict={"inputDevices": ["mouse"]})
            window.set_active(False)
            return window

        return wrapper

    def _take_over(self, base: Any) -> None:
        if (window := main_window(base)) is None or window == self._main:
            return
        self._main = window
        is_virtual = isinstance(window, CallbackGraphicsWindow)
        self.source = (
            window if is_virtual else self._undo.enter_context(closing(VirtualWindow(base))).window
        )
        self._undo.callback(window.set_window_event, window.get_window_event())
        for each in (window, self.source):
            each.set_window_event(_NOBODY_HEARS)
        _drop_live_window_events()
        if self._state is not None:
            self._resize(self._state)

    def _resize(self, state: Window) -> None:
        for window in filter(None, (self._main, self.source)):
            window.request_properties(WindowProperties(size=(state.width, state.height)))
        self.source.get_engine().open_windows()

    def feed(self, before: Before, window_events: int) -> None:
        base = getattr(builtins, "base", None)
        if before.window is not None and base is not None and self._main is None:
            if base.win is None:  # a test's ShowBase
                VirtualWindow(base)
            self._state = None
        self._is_new_to_a_test |= self._main is None
        self._take_over(base)
        if self._main is None:
            return
        if self._is_new_to_a_test:
            self._is_new_to_a_test = False
            _drop_live_window_events()
            if self._calls.result("trackball", bool) is True:  # a test's window has that off
                vars(builtins)["base"].use_trackball()
        if (state := before.window) is not None:
            old, self._state = self._state, state
            if old is None or (old.width, old.height) != (state.width, state.height):
                self._resize(state)
        self._pointer = before.pointer or self._pointer
        inputs = [(self._pointer, before.buttons), *before.others]
        for window, (pointer, buttons) in zip(
            [self.source, *other_windows()], inputs, strict=False
        ):
            take_buttons(window)  # live input
            give_buttons(window, buttons)
            _place(window, pointer)
        for _ in range(window_events):
            event = Event("window-event")
            event.add_parameter(EventParameter(self._main))
            EventQueue.get_global_event_queue().queue_event(event)

    def let_go(self) -> None:
        """Give the main window back to its player, with no key held."""
        self._undo.close()
        self._main = self._state = None

    def _pointing(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, device: int) -> object:
            if device or window != self._main:
                return original(window, device)
            source = self.source
            _place(source, self._calls.by_the_game("pointer", lambda: pointer_of(source), False))
            return source.get_input_device(0).get_pointer()

        return wrapper

    def _describing(self, original: Method) -> Method:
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

    def _measuring(self, measure: Callable[[Window], object]) -> Callable[[Method], Method]:
        def wrap(original: Method) -> Method:
            def wrapper(window: GraphicsOutput, /) -> object:
                state = self._state if window == self._main else None
                return original(window) if state is None else measure(state)

            return wrapper

        return wrap

    def _warping(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /, device: int, x: int, y: int) -> object:
            if self._main is None or (state := self._state) is None:
                return original(window, device, x, y)
            # Whether it may move differs by system. Format 1 has no results, and takes X11's rule.
            moved = self._calls.result(
                "move_pointer", lambda: state.foreground and self._pointer[0]
            )
            if moved and window == self._main:
                _place(self.source, (True, x, y))
            return moved

        return wrapper


def _place(window: Any, pointer: Pointer) -> None:
    is_inside, x, y = pointer
    (device := window.get_input_device(0)).set_pointer_in_window(x, y)
    if not is_inside:
        device.set_pointer_out_of_window()

"""Lets a tool stand between the program and the engine: before each frame, and before its input."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from direct.task.Task import TaskManager
from panda3d.core import ButtonEvent, ButtonRegistry, GraphicsWindow

from .._base.patching import Method, Patch

Step = Callable[[], None]
_wrappers: list[FrameWrapper] = []  # innermost first


def _wrapping(original: Method) -> Method:
    running = False

    def step(manager: TaskManager) -> None:
        nonlocal running
        run: Step = partial(original, manager)
        if running:
            return run()
        for wrapper in _wrappers:
            run = partial(wrapper._run, run)
        running = True
        try:
            return run()
        finally:
            running = False

    return step


_PATCH = Patch([(TaskManager, "step", _wrapping)])


class FrameWrapper:
    """Until `close()`, `taskMgr.step()` calls `run(step)`, which may run the frame or hold it."""

    def __init__(self, run: Callable[[Step], None], *, outermost: bool = False) -> None:
        self._run = run
        _PATCH.acquire()
        _wrappers.insert(len(_wrappers) if outermost else 0, self)

    def close(self) -> None:
        """May be repeated."""
        if self in _wrappers:
            _wrappers.remove(self)
            _PATCH.release()


class ButtonChange(NamedTuple):
    """A press, a release or a typed character, as a window has reported it."""

    action: str
    """One of down, up, resume, raw-down, raw-up and type."""
    button: str
    """The button's name, or the character."""
    time: float


_ACTIONS = {
    "down": (ButtonEvent.T_down, "button_down"),
    "up": (ButtonEvent.T_up, "button_up"),
    "resume": (ButtonEvent.T_resume_down, "button_resume_down"),
    "raw-down": (ButtonEvent.T_raw_down, "raw_button_down"),
    "raw-up": (ButtonEvent.T_raw_up, "raw_button_up"),
}
_NAMES = {kind: action for action, (kind, _) in _ACTIONS.items()}


def take_buttons(window: GraphicsWindow) -> list[ButtonChange]:
    """What the next frame would have got from a window. It now gets none of it."""
    device, changes = window.get_input_device(0), []
    for event in device.get_button_events().events if device.has_button_event() else ():
        if event.type in _NAMES:
            changes.append(ButtonChange(_NAMES[event.type], event.button.name, event.time))
        elif event.type == ButtonEvent.T_keystroke and not 0xD800 <= event.keycode < 0xE000:
            changes.append(ButtonChange("type", chr(event.keycode), event.time))
    return changes


def give_buttons(window: GraphicsWindow, changes: Iterable[ButtonChange]) -> None:
    """Have the next frame get these from a window."""
    device: Any = window.get_input_device(0)
    for action, button, time in changes:
        if action == "type" and len(button) == 1:
            device.keystroke(ord(button), time)
        elif action in _ACTIONS and (handle := ButtonRegistry.ptr().find_button(button)):
            getattr(device, _ACTIONS[action][1])(handle, time)

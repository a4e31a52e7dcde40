"""Lets a tool stand between the program and the engine: before each frame, and before its input."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from direct.task.Task import TaskManager
from panda3d.core import (
    AsyncTask,
    AsyncTaskManager,
    ButtonEvent,
    ButtonEventList,
    ButtonRegistry,
    GraphicsWindow,
    Loader,
    TextEncoder,
)

from .._base.patching import Method, Patch

Step = Callable[[], None]
# The innermost wrapper comes first.
_wrappers: list[FrameWrapper] = []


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
        """Stop wrapping frames. May be repeated."""
        if self in _wrappers:
            _wrappers.remove(self)
            _PATCH.release()


class ButtonChange(NamedTuple):
    """A press, a release or typed text, as a window has reported it."""

    action: str
    """One of down, up, resume, raw-down, raw-up, type, type-half and compose."""
    button: str
    """The button's name, or the character. For type-half, a UTF-16 surrogate in decimal. For an
    input method's compose, the highlight's start and end, the cursor, and its UTF-8 in hex."""
    time: float
    """When it happened, as the engine stamps its button events."""


_ACTIONS = {
    "down": (ButtonEvent.T_down, "button_down"),
    "up": (ButtonEvent.T_up, "button_up"),
    "resume": (ButtonEvent.T_resume_down, "button_resume_down"),
    "raw-down": (ButtonEvent.T_raw_down, "raw_button_down"),
    "raw-up": (ButtonEvent.T_raw_up, "raw_button_up"),
}
_ACTION_OF_TYPE = {kind: action for action, (kind, _) in _ACTIONS.items()}
_COMPOSITION = re.compile(r"(\d{1,5}) (\d{1,5}) (\d{1,5}) ((?:[0-9a-f]{2})*)")
_END_OF_STREAM_BYTES = 5


def take_buttons(window: GraphicsWindow) -> list[ButtonChange]:
    """Take the button changes that a window has for the next frame, which then gets none."""
    device, changes = window.get_input_device(0), []
    for event in device.get_button_events().events if device.has_button_event() else ():
        if event.type in _ACTION_OF_TYPE:
            changes.append(ButtonChange(_ACTION_OF_TYPE[event.type], event.button.name, event.time))
        elif event.type == ButtonEvent.T_candidate:
            changes.append(ButtonChange("compose", _composition_in(event), 0.0))
        elif event.type == ButtonEvent.T_keystroke and 0xD800 <= event.keycode < 0xE000:
            changes.append(ButtonChange("type-half", str(event.keycode), event.time))
        elif event.type == ButtonEvent.T_keystroke:
            changes.append(ButtonChange("type", chr(event.keycode), event.time))
    return changes


def _composition_in(event: ButtonEvent) -> str:
    """The engine gives Python an input method's text only in the event's serialised form."""
    events = ButtonEventList()
    start = len(events.encode_to_bam_stream()) - _END_OF_STREAM_BYTES
    events.add_event(event)
    encoding = TextEncoder.get_default_encoding()
    # The game's own encoding may not be able to hold this text.
    TextEncoder.set_default_encoding(TextEncoder.E_utf8)
    data = events.encode_to_bam_stream()[start:-_END_OF_STREAM_BYTES]
    TextEncoder.set_default_encoding(encoding)
    _, _, text, *places = struct.unpack(f"<BH{len(data) - 9}s3H", data)
    return " ".join([*map(str, places), text.hex()])


def give_buttons(window: GraphicsWindow, changes: Iterable[ButtonChange]) -> None:
    """Have the next frame get these button changes from a window."""
    device: Any = window.get_input_device(0)
    for action, button, time in changes:
        if action == "type" and len(button) == 1:
            device.keystroke(ord(button), time)
        elif action == "type-half" and len(button) == 5 and button.isdecimal():
            device.keystroke(int(button), time)
        elif action == "compose" and (parts := _COMPOSITION.fullmatch(button)):
            # Only a damaged replay file has text that is not UTF-8.
            with suppress(UnicodeDecodeError):
                text = bytes.fromhex(parts[4]).decode(errors="surrogatepass")
                device.candidate(text, *map(int, parts.groups()[:3]))
        elif action in _ACTIONS and (handle := ButtonRegistry.ptr().find_button(button)):
            getattr(device, _ACTIONS[action][1])(handle, time)


def _load_in_a_frame(loader: Loader, request: AsyncTask, /) -> None:
    request.set_task_chain("default")
    AsyncTaskManager.get_global_ptr().add(request)


REPEATABLE_LOADS = Patch([(Loader, "load_async", lambda original: _load_in_a_frame)])
"""While this is acquired, a background load runs as a task of the next frame, not on a thread."""

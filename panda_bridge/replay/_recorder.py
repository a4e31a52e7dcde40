"""Writes down what a game is given, and what it emits."""

from __future__ import annotations

import atexit
import os
import random
import secrets
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from direct.showbase.DirectObject import DirectObject
from direct.showbase.ShowBase import ShowBase
from panda3d.core import GraphicsPipe, GraphicsWindow

from dxmessaging import Message, MessageBus, MessagingError, UntargetedMessage
from dxmessaging._for_bridge import brief

from ..extension import give_buttons, take_buttons
from ._file import Writer
from ._outside import codec_for
from ._records import After, Before, Outside, Start, Stop, Window
from ._session import CLOCK, Method, Session, main_window

R = TypeVar("R")
_NO_EMITS = msgspec.Raw(b"\x90")


def record(file: str | os.PathLike[str]) -> Recorder:
    """Record from now until `close()`, the end of a `with` block, or the program's end.

    Call it before the game is built. It replaces an earlier replay, and no other kind of file.
    """
    return Recorder(Path(file).expanduser())


class Recorder:
    """A recording that is being made. It prints as a summary."""

    def __init__(self, path: Path) -> None:
        """Only `record` makes one."""
        self._session = _Recording(path)

    @property
    def frames(self) -> int:
        """How many it has recorded."""
        return self._session.frame

    @property
    def refusal(self) -> str:
        """What it could not record, and stopped at. Empty if there was nothing."""
        return self._session.refusal

    def close(self) -> None:
        """Finish the file. May be repeated."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __str__(self) -> str:
        session = self._session
        counts = f"{self.frames:,} frames and {session.messages:,} messages"
        text = f"Recorded {counts} to {session.path}."
        return f"{text} It stopped early: {self.refusal}" if self.refusal else text


def hash_seed() -> int | None:
    text = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    return int(text) if text.isdecimal() else None


def _state_of(window: GraphicsWindow) -> Window:
    now = window.get_properties()
    width, height = window.get_size()
    is_open = not window.is_closed()
    return Window(
        width,
        height,
        now.get_foreground(),
        now.get_minimized(),
        is_open,
        now.get_fullscreen(),
        now.get_cursor_hidden(),
        now.get_mouse_mode(),
    )


class _Recording(Session):
    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            self._writer = Writer(path)
        except BaseException:
            self.undo.close()
            raise
        self.path, self.refusal = path, ""
        self._after: After | None = After(_NO_EMITS, -1)
        self._done = 0
        self._pointer: tuple[bool, float, float] | None = None
        self._window: Window | None = None
        self._writer.add(Start(seed := secrets.randbits(63), hash_seed()))
        self.open(seed)
        self.patch(
            (ShowBase, "attachInputDevice", self._refusing_devices),
            (GraphicsWindow, "get_keyboard_map", self._noting_the_keyboard),
            *(
                (GraphicsPipe, f"get_display_{side}", partial(self._noting_the_display, side))
                for side in ("width", "height")
            ),
        )
        listener = DirectObject()
        listener.accept("window-event", self._count_window_event)
        self.undo.callback(listener.ignore_all)
        atexit.register(self.close)
        self.undo.callback(atexit.unregister, self.close)

    def run_frame(self, step: Callable[[], None]) -> None:
        self._end_frame()
        if self._writer.problem:
            self._refuse(f"{self._writer.problem}.")
        if self.refusal:
            self.close()
            return step()
        self.next_frame()
        after = self._after = After(_NO_EMITS, 0)
        self._writer.add(self._what_is_given())
        try:
            step()
        except BaseException as error:
            after.inside, after.error = len(self.snapshots.emits), brief(error)
            if not self.closed:
                self._end_frame()
                self._writer.flush()
            raise
        after.inside = len(self.snapshots.emits)

    def _what_is_given(self) -> Before:
        dt = CLOCK.dt if abs(CLOCK.dt) < 1e12 else 0.0
        before = Before(dt, CLOCK.frame_time if dt == CLOCK.dt else 0.0, CLOCK.mode)
        if self.frame == 1:
            before.random_state = list(random.getstate()[1])
        if (window := main_window()) is not None:
            before.buttons = take_buttons(window)
            give_buttons(window, before.buttons)
            place = window.get_pointer(0)
            if (pointer := (place.in_window, place.x, place.y)) != self._pointer:
                before.pointer = self._pointer = pointer
            if (state := _state_of(window)) != self._window:
                before.window = self._window = state
        return before

    def _end_frame(self) -> None:
        after, self._after, self.is_noting = self._after, None, False
        if after is not None and not self.refusal:
            emits = self.snapshots.emits
            after.emits, after.sites = (
                msgspec.Raw(msgspec.msgpack.encode(emits)),
                self.snapshots.new_sites,
            )
            if self.frame == 0:
                after.inside = len(emits)
                if after.opened is None and (window := main_window()) is not None:
                    after.opened = _state_of(window)
            self.messages += len(emits)
            self._writer.add(after)

    def tick(self, engine_call: Callable[[], None]) -> None:
        engine_call()
        if self._after is not None and abs(CLOCK.dt) + abs(CLOCK.frame_time) < 1e12:
            self._after.ticks.append((CLOCK.dt, CLOCK.frame_time))

    def opening(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /, *args: Any, **kwargs: Any) -> object:
            result = original(base, *args, **kwargs)
            if self._after is not None and isinstance(base.win, GraphicsWindow):
                self._after.opened = _state_of(base.win)
            return result

        return wrapper

    def _noting_the_keyboard(self, original: Method) -> Method:
        def wrapper(window: GraphicsWindow, /) -> object:
            keys = original(window)
            if keys is not None and self._after is not None:
                self._after.keyboard = [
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
            pixels = original(pipe)
            if self._after is not None:
                self._after.display[side] = pixels
            return pixels

        return wrapper

    def _count_window_event(self, window: GraphicsWindow) -> None:
        if self._after is not None and window == main_window():
            self._after.window_events = min(self._after.window_events + 1, 10_000)

    def flushing(self, bus: MessageBus, done: int) -> None:
        self._done = done
        self.flushes[self.number_of(bus)] += not done

    def came_from_outside(self, bus: MessageBus, message: Message, address: object) -> None:
        codec, cls, number = codec_for(bus), type(message), self.number_of(bus)
        try:
            place = None if isinstance(message, UntargetedMessage) else codec.pack_address(address)
            data = codec.encode(message)
        except MessagingError as error:
            self._refuse(f"another thread posted a {cls.__name__}. {error}")
            return
        if self._after is not None:
            where = number, self.flushes[number], self._done
            self._after.outside.append(
                Outside(*where, cls.__module__, cls.__qualname__, data, place)
            )

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        arrived = fetch()
        if self._after is not None:
            self._after.received.append(arrived)
        return arrived

    def emitting_elsewhere(self, message: Message) -> None:
        self._refuse(
            f"another thread emitted a {type(message).__name__}, whose listeners run at a moment "
            "that cannot be repeated. Send it with bus.post instead."
        )

    def _refusing_devices(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /, *args: Any, **kwargs: Any) -> object:
            self._refuse("the game attached a gamepad or another device. Record without it.")
            return original(base, *args, **kwargs)

        return wrapper

    def _refuse(self, cause: str) -> None:
        """The game goes on: it is the tester's, and has done nothing wrong."""
        if not self.refusal:
            self.refusal = cause
            print(f"The recording stops at frame {self.frame:,}: {cause}", file=sys.stderr)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._end_frame()
            self.undo.close()
            self._writer.add(Stop(self.refusal))
            self._writer.close()
            if self._writer.problem:
                self._refuse(f"{self._writer.problem}.")

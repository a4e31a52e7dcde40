"""Writes down what a game is given, and what it emits."""

from __future__ import annotations

import atexit
import os
import random
import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from direct.showbase.DirectObject import DirectObject
from direct.showbase.ShowBase import ShowBase

from dxmessaging import Message, MessageBus, MessagingError, UntargetedMessage
from dxmessaging._for_bridge import Closable, brief

from ._inputs.calls import Calls
from ._inputs.clock import CLOCK
from ._inputs.outside import codec_for
from ._inputs.recorded_window import RecordedWindow
from ._session import Method, Session
from ._stored.file import Writer
from ._stored.records import After, Before, Check, Early, Outside, Start, Stop

R = TypeVar("R")
_NO_EMITS = msgspec.Raw(b"\x90")
# The world is looked at whenever the visits to its nodes that frames have saved up will pay for it,
# and at least once a second. So a small one is compared in every frame.
_VISITS_A_FRAME, _MOST_SAVED_VISITS, _VISITS_A_CHANGE = 16, 40_000, 8
_LONGEST_UNSEEN, _MOST_FRAMES_UNSEEN = 0.9, 60


def record(file: str | os.PathLike[str]) -> Recorder:
    """Record from now until `close()`, the end of a `with` block, or the program's end.

    Call it before the game is built. An earlier replay at that path is kept, under a numbered name.
    """
    return Recorder(Path(file).expanduser())


class Recorder(Closable):
    """A recording that is being made. It prints as a summary."""

    def __init__(self, path: Path) -> None:
        """Only `record` makes one."""
        self._session = _Recording(path)

    @property
    def frames(self) -> int:
        """How many are in the file."""
        return self._session.writer.frames

    @property
    def refusal(self) -> str:
        """What it could not record, and stopped at. Empty if there was nothing."""
        return self._session.refusal

    def close(self) -> None:
        """Finish the file. May be repeated."""
        self._session.close()

    def __str__(self) -> str:
        session = self._session
        counts = f"{self.frames:,} frames and {session.messages:,} messages"
        text = f"Recorded {counts} to {session.path}."
        if earlier := session.writer.earlier:
            text += f" The earlier recording is now {earlier}."
        return f"{text} It stopped early: {self.refusal}" if self.refusal else text


def hash_seed() -> int | None:
    text = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    return int(text) if text.isdecimal() else None


class _Recording(Session):
    def __init__(self, path: Path) -> None:
        super().__init__(Calls())
        try:
            self.writer = Writer(path)
        except BaseException:
            self.undo.close()
            raise
        self.path, self.refusal = path, ""
        self._after, self._is_in_frame = After(_NO_EMITS, -1), True
        self._done = self._unwritten = 0
        self._visits, self._last_seen = _MOST_SAVED_VISITS, (0, 0.0)
        self._is_destroyed = False
        self._window = RecordedWindow(self.calls, lambda: self._after)
        self.writer.add(Start(seed := secrets.randbits(63), hash_seed(), time.time(), revision=1))
        self._write()
        self.open(seed)
        self.patch((ShowBase, "attach_input_device", self._refusing_devices), *self._window.wraps)
        listener = DirectObject()
        listener.accept("window-event", self._window.count_event)
        self.undo.callback(listener.ignore_all)
        atexit.register(self.close)
        self.undo.callback(atexit.unregister, self.close)

    def run_frame(self, step: Callable[[], None]) -> None:
        if self.frame == 0:
            self.check("set-up")
        self._end_frame()
        if not self.refusal:
            self.next_frame()
            self._after, self._is_in_frame = After(_NO_EMITS, 0), True
            self.writer.add(self._what_is_given())
            self._write()
        if self.refusal:
            self.close()
            return step()
        after = self._after
        try:
            step()
        except BaseException as error:
            after.inside, after.error = len(self.emits.emits), self.masks.text(brief(error))
            if not self.closed:
                if isinstance(error, SystemExit):
                    self.check("exit")
                self.events.take()
                if self._end_frame():
                    self._write()
            raise
        after.inside = len(self.emits.emits)
        if not self.closed:
            self.check("frame")

    def _what_is_given(self) -> Before:
        dt = CLOCK.dt if abs(CLOCK.dt) < 1e12 else 0.0
        before = Before(dt, CLOCK.frame_time if dt == CLOCK.dt else 0.0, CLOCK.mode)
        if self.frame == 1:
            before.random_state = list(random.getstate()[1])
        self._window.fill_in(before)
        return before

    def check(self, moment: str) -> None:
        if not self._is_in_frame:
            return
        frames, seconds = self.frame - self._last_seen[0], CLOCK.frame_time - self._last_seen[1]
        self._visits = min(self._visits + _VISITS_A_FRAME, _MOST_SAVED_VISITS)
        is_due = frames >= _MOST_FRAMES_UNSEEN or abs(seconds) + CLOCK.dt >= _LONGEST_UNSEEN
        world = None
        if (self._visits > 0 or is_due or moment != "frame") and moment != "set-up":
            world, self._last_seen = self.world.changes(), (self.frame, CLOCK.frame_time)
            cost = self.world.visits + _VISITS_A_CHANGE * (len(world.looks) + len(world.new))
            self._visits = max(self._visits - cost * (self.frame > 1), -_MOST_SAVED_VISITS // 10)
        self._is_destroyed = moment == "destroy"
        self._after.checks.append(Check(moment, self.events.take(), world))

    def _end_frame(self) -> bool:
        """Returns whether there is something to write."""
        after, was_in_frame = self._after, self._is_in_frame
        self._is_in_frame = False
        if not was_in_frame or self.refusal:
            return False
        emits = self.emits
        after.emits = msgspec.Raw(msgspec.msgpack.encode(emits.emits))
        after.sites, after.changes = emits.take_new_sites(), emits.changes
        after.results, self.calls.noted = self.calls.noted, {}
        if self.frame == 0:
            after.inside = len(emits.emits)
            self._window.note_the_set_up()
        self._unwritten += len(emits.emits)
        self.writer.add(after)
        self._after = After(_NO_EMITS, 0)  # for what comes before the next frame, which is dropped
        return True

    def _write(self) -> None:
        if self.writer.flush():
            self.messages += self._unwritten
        else:
            self._refuse(f"{self.writer.problem}.")
        self._unwritten = 0

    def _write_early(self) -> None:
        if self._is_in_frame and not self.refusal:
            after = self._after
            self.writer.add(Early(after.received, after.outside))
            after.received, after.outside = [], []
            self._write()

    def tick(self, engine_call: Callable[[], None]) -> None:
        engine_call()
        if abs(CLOCK.dt) + abs(CLOCK.frame_time) < 1e12:
            self._after.ticks.append((CLOCK.dt, CLOCK.frame_time))

    def flushing(self, bus: MessageBus, done: int) -> None:
        self._done = done
        self.flushes[self.number_of(bus)] += not done

    def came_from_outside(self, bus: MessageBus, message: Message, address: object) -> None:
        codec, cls, number = codec_for(self.labels, False, bus), type(message), self.number_of(bus)
        try:
            place = None if isinstance(message, UntargetedMessage) else codec.pack_address(address)
            data = codec.encode(message)
        except MessagingError as error:
            self._refuse(f"another thread posted a {cls.__name__}. {error}")
            return
        where = number, self.flushes[number], self._done
        self._after.outside.append(Outside(*where, cls.__module__, cls.__qualname__, data, place))
        self._write_early()

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        self._after.received.append(arrived := fetch())
        if arrived:
            self._write_early()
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
            self.refusal = cause = self.masks.text(cause)
            print(f"The recording stops at frame {self.frame:,}: {cause}", file=sys.stderr)

    def close(self) -> None:
        if not self.closed:
            if not self._is_destroyed:
                self.check("close")
            self.closed = True
            if self._end_frame():
                self._write()
            self.undo.close()
            self.writer.add(Stop(self.refusal))
            self._write()
            self.writer.close()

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

from .._inner_seam import Method
from ._inputs.calls import Calls
from ._inputs.clock import CLOCK
from ._inputs.recorded_window import RecordedWindow
from ._inputs.thread_posts import codec_for
from ._session import GameSession
from ._stored.file import RecordWriter
from ._stored.records import (
    Check,
    EarlyInput,
    FrameInput,
    FrameOutcome,
    GraphChanges,
    Start,
    Stop,
    ThreadPost,
)

R = TypeVar("R")
_NO_EMITS = msgspec.Raw(b"\x90")
# Each frame adds to a budget of visits to nodes. The scene graph is scanned whenever that budget is
# positive, and at least once a second. So a small graph is compared in every frame.
_VISITS_A_FRAME, _MOST_SAVED_VISITS, _VISITS_A_CHANGE = 16, 40_000, 8
_MOST_SECONDS_UNSCANNED, _MOST_FRAMES_UNSCANNED = 0.9, 60


def record(file: str | os.PathLike[str]) -> Recorder:
    """Record from now until `close()`, the end of a `with` block, or the program's end.

    Call this before the game is built. An earlier replay at `file` is kept, under a numbered name.
    """
    return Recorder(Path(file).expanduser())


class Recorder(Closable):
    """A recording that is being made. It prints as a summary."""

    def __init__(self, path: Path) -> None:
        """Only `record` makes one."""
        self._session = _RecordingSession(path)

    @property
    def frames(self) -> int:
        """How many frames are in the file."""
        return self._session.writer.frames_written

    @property
    def refusal(self) -> str:
        """Why the recording stopped early, or "" if it did not."""
        return self._session.refusal

    def close(self) -> None:
        """Finish the file. May be repeated."""
        self._session.close()

    def __str__(self) -> str:
        session = self._session
        counts = f"{self.frames:,} frames and {session.messages:,} messages"
        text = f"Recorded {counts} to {session.path}."
        if earlier := session.writer.earlier_file:
            text += f" The earlier recording is now {earlier}."
        return f"{text} It stopped early: {self.refusal}" if self.refusal else text


def hash_seed() -> int | None:
    text = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    return int(text) if text.isdecimal() else None


class _RecordingSession(GameSession):
    def __init__(self, path: Path) -> None:
        """Open the file, write its first record, and begin to record the game's set-up."""
        super().__init__(Calls())
        try:
            self.writer = RecordWriter(path)
        except BaseException:
            self.undo.close()
            raise
        self.path, self.refusal = path, ""
        self._outcome, self._is_in_frame = FrameOutcome(_NO_EMITS, -1), True
        self._posts_in_flush = self._unwritten_emits = 0
        self._visit_budget, self._last_scan = _MOST_SAVED_VISITS, (0, 0.0)
        self._is_destroyed = False
        self._window = RecordedWindow(self.calls, lambda: self._outcome)
        self.writer.add(
            Start(seed := secrets.randbits(63), hash_seed(), time.time(), self.revision)
        )
        self._write()
        self.open(seed)
        self.patch((ShowBase, "attach_input_device", self._wrap_attach_device), *self._window.wraps)
        listener = DirectObject()
        listener.accept("window-event", self._window.count_event)
        self.undo.callback(listener.ignore_all)
        atexit.register(self.close)
        self.undo.callback(atexit.unregister, self.close)

    def run_frame(self, step: Callable[[], None]) -> None:
        """Write the frame before and this frame's input, and then run this frame."""
        if self.frame == 0:
            self.check("set-up")
        self._end_frame()
        if not self.refusal:
            self.next_frame()
            self._outcome, self._is_in_frame = FrameOutcome(_NO_EMITS, 0), True
            self.writer.add(self._read_input())
            self._write()
        if self.refusal:
            self.close()
            return step()
        outcome = self._outcome
        try:
            step()
        except BaseException as error:
            outcome.emits_in_frame = len(self.emits.emits)
            outcome.error = self.masks.text(brief(error))
            if not self.closed:
                if isinstance(error, SystemExit):
                    self.check("exit")
                self.events.take()
                if self._end_frame():
                    self._write()
            raise
        outcome.emits_in_frame = len(self.emits.emits)
        if not self.closed:
            self.check("frame")

    def _read_input(self) -> FrameInput:
        dt = CLOCK.dt if abs(CLOCK.dt) < 1e12 else 0.0
        frame_input = FrameInput(dt, CLOCK.frame_time if dt == CLOCK.dt else 0.0, CLOCK.mode)
        if self.frame == 1:
            frame_input.random_state = list(random.getstate()[1])
        self._window.fill_in(frame_input)
        return frame_input

    def check(self, moment: str) -> None:
        if not self._is_in_frame:
            return
        self._visit_budget = min(self._visit_budget + _VISITS_A_FRAME, _MOST_SAVED_VISITS)
        changes = self._scan() if self._is_scan_due(moment) else None
        self._is_destroyed = moment == "destroy"
        self._outcome.checks.append(Check(moment, self.events.take(), changes))

    def _is_scan_due(self, moment: str) -> bool:
        if moment != "frame":
            return moment != "set-up"
        last_frame, last_time = self._last_scan
        return (
            self._visit_budget > 0
            or self.frame - last_frame >= _MOST_FRAMES_UNSCANNED
            or abs(CLOCK.frame_time - last_time) + CLOCK.dt >= _MOST_SECONDS_UNSCANNED
        )

    def _scan(self) -> GraphChanges:
        changes, self._last_scan = self.graph.changes(), (self.frame, CLOCK.frame_time)
        if self.frame > 1:
            changed = len(changes.appearances) + len(changes.new)
            cost = self.graph.visits + _VISITS_A_CHANGE * changed
            self._visit_budget = max(self._visit_budget - cost, -_MOST_SAVED_VISITS // 10)
        return changes

    def _end_frame(self) -> bool:
        """Hand the frame's outcome to the writer. Returns whether there was a frame to end."""
        outcome, was_in_frame = self._outcome, self._is_in_frame
        self._is_in_frame = False
        if not was_in_frame or self.refusal:
            return False
        emits = self.emits
        outcome.emits = msgspec.Raw(msgspec.msgpack.encode(emits.emits))
        outcome.sites, outcome.interceptions = emits.take_new_sites(), emits.interceptions
        outcome.results, self.calls.noted = self.calls.noted, {}
        if self.frame == 0:
            outcome.emits_in_frame = len(emits.emits)
            self._window.note_set_up()
        self._unwritten_emits += len(emits.emits)
        self.writer.add(outcome)
        # This record takes whatever comes before the next frame, and is never written.
        self._outcome = FrameOutcome(_NO_EMITS, 0)
        return True

    def _write(self) -> None:
        if self.writer.flush():
            self.messages += self._unwritten_emits
        else:
            self._refuse(f"{self.writer.problem}.")
        self._unwritten_emits = 0

    def _write_early(self) -> None:
        if self._is_in_frame and not self.refusal:
            outcome = self._outcome
            self.writer.add(EarlyInput(outcome.received, outcome.thread_posts))
            outcome.received, outcome.thread_posts = [], []
            self._write()

    def tick(self, engine_call: Callable[[], None]) -> None:
        engine_call()
        if abs(CLOCK.dt) + abs(CLOCK.frame_time) < 1e12:
            self._outcome.ticks.append((CLOCK.dt, CLOCK.frame_time))

    def flushing(self, bus: MessageBus, done: int) -> None:
        self._posts_in_flush = done
        self.flushes_in_frame[self.number_of(bus)] += not done

    def came_from_outside(self, bus: MessageBus, message: Message, address: object) -> None:
        codec, cls, number = codec_for(self.labels, False, bus), type(message), self.number_of(bus)
        try:
            place = None if isinstance(message, UntargetedMessage) else codec.pack_address(address)
            data = codec.encode(message)
        except MessagingError as error:
            self._refuse(f"another thread posted a {cls.__name__}. {error}")
            return
        where = number, self.flushes_in_frame[number], self._posts_in_flush
        post = ThreadPost(*where, cls.__module__, cls.__qualname__, data, place)
        self._outcome.thread_posts.append(post)
        self._write_early()

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        self._outcome.received.append(arrived := fetch())
        if arrived:
            self._write_early()
        return arrived

    def emitting_elsewhere(self, message: Message) -> None:
        self._refuse(
            f"another thread emitted a {type(message).__name__}, whose listeners run at a moment "
            "that cannot be repeated. Send it with bus.post instead."
        )

    def edited(self, what: str) -> bool:
        self._refuse(f"{what} was edited in the inspector, which a replay cannot repeat.")
        return True

    def _wrap_attach_device(self, original: Method) -> Method:
        def wrapper(base: ShowBase, /, *args: Any, **kwargs: Any) -> object:
            self._refuse("the game attached a gamepad or another device. Record without it.")
            return original(base, *args, **kwargs)

        return wrapper

    def _refuse(self, cause: str) -> None:
        """Stop recording. The game goes on, since it has done nothing wrong."""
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

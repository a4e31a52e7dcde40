"""Feeds a game what was recorded, and checks what it emits."""

from __future__ import annotations

import atexit
import os
import random
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import ClockObject

from dxmessaging import MessageBus
from dxmessaging._for_bridge import brief, printable

from .._inner_seam import audit_as_0_3_0_did
from ._compared.differences import print_report
from ._comparer import Comparer
from ._errors import ReplayDifference
from ._files.engine_calls import watch_engine_files
from ._files.python_calls import watch_python_files
from ._format_1 import OldEmits, OldValues, old_codec_for
from ._inputs.calls import ReplayedCalls
from ._inputs.clock import CLOCK, BorrowedClock, set_clock
from ._inputs.recorded_window import main_window
from ._inputs.replayed_window import ReplayedWindow
from ._inputs.thread_posts import ReplayedPosts, codec_for
from ._session import GameSession
from ._stored.frame_reader import FrameReader
from ._stored.records import FrameInput
from ._viewer import Viewer

R = TypeVar("R")
# A recorded error that begins with one of these names means that the tester quit.
_QUITTING = ("SystemExit", "KeyboardInterrupt")


def replay(
    file: str | os.PathLike[str],
    *,
    check: bool = True,
    watch: bool = False,
    until: int | None = None,
    play_on: bool = False,
) -> Replay:
    """Play a file into the game that the `with` block builds and runs, and then leave the block.

    The first difference raises ReplayDifference, unless `check` is False. With `watch` the replay
    plays in the game's window, and stops in the inspector. `until` is a frame to stop after, and
    with `play_on` the player takes over there. Files that the game changes are put back.
    """
    if until is not None and (type(until) is not int or until < 1):
        raise ValueError(f"until must be the number of a frame, from 1, not {until!r}.")
    return Replay(Path(file).expanduser(), check, watch or play_on, until, play_on)


class _ReplayEnded(SystemExit):
    """Ends the game as its own quit would, past any `except Exception`."""


class Replay:
    """A replay that is under way or over. It prints as a summary."""

    def __init__(
        self, path: Path, check: bool, watch: bool, until: int | None, play_on: bool
    ) -> None:
        """Only `replay` makes one."""
        self._session = _ReplaySession(FrameReader(path), check, watch, until, play_on)

    @property
    def frames(self) -> int:
        """How many frames have been played."""
        return self._session.frame

    @property
    def total_frames(self) -> int:
        """How many frames the file has."""
        return self._session.reader.frames

    @property
    def messages(self) -> int:
        """How many messages have matched."""
        return self._session.messages

    def already_built(self) -> None:
        """Say that the game was set up before the replay began, so the set-up is not compared."""
        self._session.skip_set_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        session = self._session
        session.close(has_quit=error is None or isinstance(error, SystemExit))
        if session.is_interrupted and error is None:
            raise KeyboardInterrupt
        if session.report and not isinstance(error, KeyboardInterrupt):
            raise ReplayDifference(session.report) from (None if session.is_over else error)
        return isinstance(error, _ReplayEnded)

    def __str__(self) -> str:
        return self._session.summary()


class _ReplaySession(GameSession):
    is_replay = True

    def __init__(
        self, reader: FrameReader, check: bool, watch: bool, until: int | None, play_on: bool
    ) -> None:
        """Patch the engine, and begin to replay the game's set-up."""
        super().__init__(calls := ReplayedCalls())
        self.format, self.revision = reader.format, reader.start.revision
        self._replayed_calls = calls
        self.reader, self.report, self.is_over = reader, "", False
        self.is_interrupted = False
        # An error of the game's waits here while the inspector shows the frame that raised it.
        self._held_error: BaseException | None = None
        self._is_checked, self._until = check, until
        self.is_checking = check
        self._play_on, self._is_live = play_on, False
        stop_at = until or (reader.frames if play_on else None)
        self._viewer = Viewer(stop_at, opens_inspector=not play_on) if watch else None
        self._posts = ReplayedPosts(partial(codec_for, self.labels, True))
        if reader.format == 1:
            self.collect_emits_with(OldEmits(OldValues(self.masks, str), self.labels))
            self._posts = ReplayedPosts(partial(old_codec_for, self.labels))
        if self.revision == 0:
            self.ignore_classes(("GameLoaded", "CaughtUp"))
            audit_as_0_3_0_did(self.undo)
        self._comparer = Comparer(self, reader, watch_python_files(self.undo))
        watch_engine_files(self.undo)
        self._emits_in_frame = sys.maxsize
        self._ticks: deque[tuple[float, float]] = deque()
        self._received: deque[list[Any]] = deque()
        self._is_compared = self._has_raised = self._is_at_end = False
        self._window = ReplayedWindow(calls, watch)
        self.patch(*self._window.wraps, *self._comparer.wraps)
        self.undo.callback(self._window.release)
        self._load_outcome()
        self._window.fit_test_window(reader.outcome)
        self.open(reader.start.seed)
        self._clock = BorrowedClock()
        self.undo.callback(self._clock.give_back)
        atexit.register(self.undo.close)
        self.undo.callback(atexit.unregister, self.undo.close)

    def _load_outcome(self) -> None:
        outcome = self.reader.outcome
        self._ticks = deque(outcome.ticks if outcome else ())
        self._received = deque(self.reader.received)
        self._posts.add(self.frame, self.reader.thread_posts)
        self._replayed_calls.load(outcome.results if outcome else {})
        self._comparer.begin_frame()
        if outcome is not None:
            self._window.load(outcome)
        self._is_compared = self._has_raised = False

    def skip_set_up(self) -> None:
        self._is_compared = True
        self.events.take()
        set_clock(0, 0)
        for task in taskMgr.getDoLaters():
            task.recalc_wake_time()

    def run_frame(self, step: Callable[[], None]) -> None:
        """Compare the frame before, and then play the file's next frame, if there is one."""
        if self._is_live:
            self.events.take()
            self.emits.next_frame()
            return step()
        window, held, self._held_error = main_window(), self._held_error, None
        if held is not None:
            raise held
        if self.is_over or (self._viewer and window is not None and window.is_closed()):
            self._end()
        if self.frame == 0 and not self._is_compared:
            self.check("set-up")
        if self._compare():
            return self._stop(self.report)
        if (frame_input := self._next_input()) is None:
            was_at_end, self._is_at_end = self._is_at_end, True
            return self._finish(again=was_at_end)
        if self._play(frame_input, step) and self.frame == self._until:
            if self._compare(only_in_frame=True):
                return self._stop(self.report)
            self._finish()

    def _next_input(self) -> FrameInput | None:
        frame_input = None if self._is_at_end else self.reader.next_frame()
        error = self.reader.outcome and self.reader.outcome.error
        # A player who takes over must not be given the frame in which the tester quit.
        return None if self._play_on and error and error.startswith(_QUITTING) else frame_input

    def _play(self, frame_input: FrameInput, step: Callable[[], None]) -> bool:
        """Run one frame. Returns False if the game raised an error, which the inspector shows."""
        self.next_frame()
        self._load_outcome()
        self._feed(frame_input)
        try:
            step()
            self.check("frame")
        except KeyboardInterrupt:
            # The engine's own loop swallows a KeyboardInterrupt.
            self.is_interrupted = True
            raise
        except BaseException as error:
            self._compare_after_error(error)
            if not (self._viewer and self._viewer.stop(why := self._describe_error(error))):
                raise
            self._held_error = error
            print_report(why)
            return False
        finally:
            self._emits_in_frame = len(self.emits.emits)
            if self._viewer:
                self._viewer.set_drawn(True)
        return True

    def _finish(self, again: bool = False) -> None:
        if not self._play_on or main_window() is None:
            return self._stop(self.summary(), again)
        print_report(f"{self.summary()} Play on.")
        self._is_live, self.is_replay, self.is_checking = True, False, False
        self._window.release()
        self._replayed_calls.load({})
        self._received.clear()
        self._clock.give_back()
        CLOCK.set_real_time(CLOCK.frame_time)

    def check(self, moment: str) -> None:
        if self._is_checked and not (self.report or self._is_live):
            self._comparer.check(moment)
        else:
            self.events.take()

    def _compare_after_error(self, error: BaseException) -> None:
        self._has_raised, self._emits_in_frame = True, len(self.emits.emits)
        if isinstance(error, SystemExit):
            self.check("exit")
        self.events.take()
        # An error usually says more than the messages that it has cut off.
        self._compare(may_be_short=not isinstance(error, SystemExit))
        if isinstance(error, SystemExit) and error.code and not self.report:
            outcome, text = self.reader.outcome, brief(error)
            if outcome is None or outcome.error != self.masks.text(text):
                self.report = f"Frame {self.frame:,}: unlike the recording, it ends in {text}."

    def _describe_error(self, error: BaseException) -> str:
        is_exit = isinstance(error, SystemExit)
        ending = "The game quits here." if is_exit else f"The game raised {brief(error)}."
        return self.report or f"{self.summary()} {ending}"

    def _feed(self, frame_input: FrameInput) -> None:
        if self._viewer:
            self._viewer.wait_for(self.frame, frame_input.time)
        if frame_input.random_state is not None:
            try:
                random.setstate((3, tuple(frame_input.random_state), None))
            except (ValueError, OverflowError) as error:
                raise self.reader.damaged(error) from None
        self._clock.set(frame_input.dt, frame_input.time, frame_input.clock_mode)
        outcome = self.reader.outcome
        self._window.feed(frame_input, outcome.window_events if outcome else 0)

    def _compare(self, only_in_frame: bool = False, may_be_short: bool = False) -> bool:
        """Compare this frame, unless that has been done. Returns whether it differs."""
        outcome = self.reader.outcome
        was_compared, self._is_compared = self._is_compared, True
        if was_compared or outcome is None or not self._is_checked or self.report:
            return False
        is_last, in_frame = self.reader.is_at_last_frame, outcome.emits_in_frame
        required = 0 if may_be_short else in_frame if only_in_frame or is_last else sys.maxsize
        # What a game emits as it ends depends on how it was ended.
        allows_more = outcome.error is not None or (is_last and self._emits_in_frame <= in_frame)
        matched, report = self._comparer.compare_frame(required, allows_more)
        self.messages += matched
        if report:
            if self._viewer:
                self._viewer.differing_node = self._comparer.differing_node
            self.report = f"{f'Frame {self.frame:,}' if self.frame else 'The set-up'}: {report}"
        return bool(report)

    def _stop(self, why: str, again: bool = False) -> None:
        if self._viewer is None or not self._viewer.stop(why):
            self._end()
        if not again:
            print_report(why)

    def _end(self) -> None:
        self.is_over = True
        raise _ReplayEnded(self.report or 0)

    def tick(self, engine_call: Callable[[], None]) -> None:
        if self._is_live:
            return engine_call()
        mode, CLOCK.mode = CLOCK.mode, ClockObject.M_slave
        try:
            engine_call()
        finally:
            CLOCK.frame_count += 1
            CLOCK.mode = mode
            if self._ticks:
                self._clock.set(*self._ticks.popleft())

    def flushing(self, bus: MessageBus, done: int) -> None:
        number = self.number_of(bus)
        self.flushes_in_frame[number] += not done
        self._posts.emit_due(bus, number, (self.frame, self.flushes_in_frame[number], done))

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        if self._is_live:
            return fetch()
        return self._received.popleft() if self._received else []

    def summary(self) -> str:
        outcome, frames = self.reader.outcome, f"{self.frame:,} frames"
        if self.frame < self.reader.frames and not self.reader.ending:
            frames = f"{self.frame:,} of {self.reader.frames:,} frames"
        text = f"{frames} and {self.messages:,} messages matched."
        lines = [
            text if self._is_checked else f"{frames} were played, unchecked.",
            self.reader.ending,
        ]
        if self._is_checked and self.format == 1:
            lines.insert(1, "A file of format 1 has no scene graph or events to compare.")
        error = outcome.error if outcome and not self._has_raised else None
        if error and not error.startswith(_QUITTING):
            lines.append(
                f"The recorded game raised {printable(error)} there, and this one did not."
            )
        return " ".join(filter(None, lines))

    def close(self, has_quit: bool) -> None:
        if self.closed:
            return
        self.closed = True
        has_quit = has_quit and not self.is_over and not self._viewer
        if has_quit:
            self.check("close")
            self._compare()
        self.undo.close()
        if has_quit and self._is_checked and not self.report and not self.reader.is_at_last_frame:
            self.report = (
                f"Frame {self.frame:,}: the game has ended, and the recorded one went on to "
                f"frame {self.reader.frames:,}."
            )
        self.reader.close()

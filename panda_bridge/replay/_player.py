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

from ._compared.differences import say
from ._errors import ReplayDifference
from ._files.engine_calls import watch_engine_files
from ._files.python_calls import watch_python_files
from ._format_1 import OldEmits, OldValues, is_chance, old_codec_for
from ._inputs.calls import ReplayedCalls
from ._inputs.clock import CLOCK, BorrowedClock, set_clock
from ._inputs.outside import OutsidePosts, codec_for
from ._inputs.recorded_window import main_window
from ._inputs.window import ReplayedWindow
from ._judge import Judge
from ._session import Session
from ._stored.records import Before
from ._stored.script import Script
from ._viewing import Viewing

R = TypeVar("R")


def replay(
    file: str | os.PathLike[str],
    *,
    check: bool = True,
    watch: bool = False,
    until: int | None = None,
    play_on: bool = False,
) -> Replay:
    """Play a file into the game that the `with` block builds and runs. It ends that block.

    It raises ReplayDifference at the first difference, unless `check` is False. With `watch` it
    plays in the game's window, and stops in the inspector. `until` is a frame to stop after, and
    with `play_on` the player takes over there. Files that the game changes are put back.
    """
    if until is not None and (type(until) is not int or until < 1):
        raise ValueError(f"until must be the number of a frame, from 1, not {until!r}.")
    return Replay(Path(file).expanduser(), check, watch or play_on, until, play_on)


class _Over(SystemExit):
    """Ends the game as its own quit would, past any `except Exception`."""


class Replay:
    """A replay that is under way or over. It prints as a summary."""

    def __init__(
        self, path: Path, check: bool, watch: bool, until: int | None, play_on: bool
    ) -> None:
        """Only `replay` makes one."""
        self._session = _Playing(Script(path), check, watch, until, play_on)

    @property
    def frames(self) -> int:
        """How many have been played."""
        return self._session.frame

    @property
    def total_frames(self) -> int:
        """How many the file has."""
        return self._session.script.frames

    @property
    def messages(self) -> int:
        """How many have matched."""
        return self._session.messages

    def already_built(self) -> None:
        """Say that the game was set up before the replay began, so that is not compared."""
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
        return isinstance(error, _Over)

    def __str__(self) -> str:
        return self._session.summary()


class _Playing(Session):
    is_replay = True

    def __init__(
        self, script: Script, check: bool, watch: bool, until: int | None, play_on: bool
    ) -> None:
        super().__init__(calls := ReplayedCalls())
        self.format, self._results = script.format, calls
        self.script, self.report, self.is_over = script, "", False
        self.is_interrupted = False
        self._held_error: BaseException | None = None  # while the inspector shows its frame
        self._check, self._until = check, until
        self._play_on, self._is_live = play_on, False
        self._viewing = (
            Viewing(until or (script.frames if play_on else None), not play_on) if watch else None
        )
        self._outside, excuse = OutsidePosts(partial(codec_for, self.labels, True)), None
        if script.format == 1:
            self.look_with(OldEmits(OldValues(self.masks, str), self.labels))
            self._outside = OutsidePosts(partial(old_codec_for, self.labels))
            excuse = partial(is_chance, ids=self.masks.ids)
        if script.start.revision == 0:
            self.leave_out(("GameLoaded", "CaughtUp"))
        self._judge = Judge(self, script, excuse, watch_python_files(self.undo))
        watch_engine_files(self.undo)
        self._inside = sys.maxsize  # the emits that came before this frame's end
        self._ticks: deque[tuple[float, float]] = deque()
        self._received: deque[list[Any]] = deque()
        self._is_compared = self._has_raised = self._is_at_end = False
        self._window = ReplayedWindow(calls, watch)
        self.patch(*self._window.wraps, *self._judge.wraps)
        self.undo.callback(self._window.let_go)
        self._load()
        self._window.fit_a_tests_window(script.after)
        self.open(script.start.seed)
        self._clock = BorrowedClock()
        self.undo.callback(self._clock.give_back)
        atexit.register(self.undo.close)
        self.undo.callback(atexit.unregister, self.undo.close)

    def _load(self) -> None:
        after = self.script.after
        self._ticks = deque(after.ticks if after else ())
        self._received = deque(self.script.received)
        self._outside.add(self.frame, self.script.outside)
        self._results.load(after.results if after else {})
        self._judge.begin_frame()
        if after is not None:
            self._window.learn(after)
        self._is_compared = self._has_raised = False

    def skip_set_up(self) -> None:
        self._is_compared = True
        self.events.take()
        set_clock(0, 0)
        for task in taskMgr.getDoLaters():
            task.recalc_wake_time()

    def run_frame(self, step: Callable[[], None]) -> None:
        if self._is_live:
            self.events.take()
            self.emits.next_frame()
            return step()
        window, held, self._held_error = main_window(), self._held_error, None
        if held is not None:
            raise held
        if self.is_over or (self._viewing and window is not None and window.is_closed()):
            self._end()
        if self.frame == 0 and not self._is_compared:
            self.check("set-up")
        if self._compare():
            return self._stop(self.report)
        before = None if self._is_at_end else self.script.next_frame()
        ending = self.script.after and self.script.after.error
        if self._play_on and ending and ending.startswith(("SystemExit", "KeyboardInterrupt")):
            before = None  # the frame in which the tester quit
        if before is None:
            was_at_end, self._is_at_end = self._is_at_end, True
            return self._finish(again=was_at_end)
        self.next_frame()
        self._load()
        self._give(before)
        try:
            step()
            self.check("frame")
        except KeyboardInterrupt:
            self.is_interrupted = True  # the engine's own loop swallows that
            raise
        except BaseException as error:
            self._note_the_end(error)
            if not (self._viewing and self._viewing.stop(why := self._last_words(error))):
                raise
            self._held_error = error
            say(why)
            return None
        finally:
            self._inside = len(self.emits.emits)
            if self._viewing:
                self._viewing.draw(True)
        if self.frame == self._until:
            if self._compare(only_inside=True):
                return self._stop(self.report)
            self._finish()

    def _finish(self, again: bool = False) -> None:
        if not self._play_on or main_window() is None:
            return self._stop(self.summary(), again)
        say(f"{self.summary()} Play on.")
        self._is_live, self.is_replay = True, False
        self._window.let_go()
        self._results.load({})
        self._received.clear()
        self._clock.give_back()
        CLOCK.set_real_time(CLOCK.frame_time)

    def check(self, moment: str) -> None:
        if self._check and not (self.report or self._is_live):
            self._judge.check(moment)
        else:
            self.events.take()

    def _note_the_end(self, error: BaseException) -> None:
        self._has_raised, self._inside = True, len(self.emits.emits)
        if isinstance(error, SystemExit):
            self.check("exit")
        self.events.take()
        # Most often an error is the news, and not the messages that it has cut off.
        self._compare(may_be_short=not isinstance(error, SystemExit))
        after = self.script.after
        is_failure = isinstance(error, SystemExit) and error.code
        if (
            is_failure
            and not self.report
            and (after is None or after.error != self.masks.text(brief(error)))
        ):
            self.report = f"Frame {self.frame:,}: unlike the recording, it ends in {brief(error)}."

    def _last_words(self, error: BaseException) -> str:
        ending = (
            "The game quits here."
            if isinstance(error, SystemExit)
            else f"The game raised {brief(error)}."
        )
        return self.report or f"{self.summary()} {ending}"

    def _give(self, before: Before) -> None:
        if self._viewing:
            self._viewing.wait_for(self.frame, before.time)
        if before.random_state is not None:
            try:
                random.setstate((3, tuple(before.random_state), None))
            except (ValueError, OverflowError) as error:
                raise self.script.damaged(error) from None
        self._clock.set(before.dt, before.time, before.clock_mode)
        self._window.feed(before, self.script.after.window_events if self.script.after else 0)

    def _compare(self, only_inside: bool = False, may_be_short: bool = False) -> bool:
        """Once a frame. Returns whether it has found a difference."""
        script, after = self.script, self.script.after
        was_compared, self._is_compared = self._is_compared, True
        if was_compared or after is None or not self._check or self.report:
            return False
        is_last = script.is_at_last_frame
        may_end = 0 if may_be_short else after.inside if only_inside or is_last else sys.maxsize
        # What a game emits as it ends depends on how it was ended.
        may_go_on = after.error is not None or (is_last and self._inside <= after.inside)
        matched, report = self._judge.verdict(may_end, may_go_on)
        self.messages += matched
        if report:
            self.report = f"{f'Frame {self.frame:,}' if self.frame else 'The set-up'}: {report}"
        return bool(report)

    def _stop(self, why: str, again: bool = False) -> None:
        if self._viewing is None or not self._viewing.stop(why):
            self._end()
        if not again:
            say(why)

    def _end(self) -> None:
        self.is_over = True
        raise _Over(self.report or 0)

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
        self.flushes[number] += not done
        self._outside.emit_due(bus, number, (self.frame, self.flushes[number], done))

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        if self._is_live:
            return fetch()
        return self._received.popleft() if self._received else []

    def summary(self) -> str:
        after, frames = self.script.after, f"{self.frame:,} frames"
        if self.frame < self.script.frames and not self.script.ending:
            frames = f"{self.frame:,} of {self.script.frames:,} frames"
        text = f"{frames} and {self.messages:,} messages matched."
        lines = [text if self._check else f"{frames} were played, unchecked.", self.script.ending]
        if self._check and self.format == 1:
            lines.insert(1, "A file of format 1 has no scene graph or events to compare.")
        error = after.error if after and not self._has_raised else None
        if error and not error.startswith(("SystemExit", "KeyboardInterrupt")):
            lines.append(
                f"The recorded game raised {printable(error)} there, and this one did not."
            )
        return " ".join(filter(None, lines))

    def close(self, has_quit: bool) -> None:
        if self.closed:
            return
        self.closed = True
        has_quit = has_quit and not self.is_over and not self._viewing
        if has_quit:
            self.check("close")
            self._compare()
        self.undo.close()
        if has_quit and self._check and not self.report and not self.script.is_at_last_frame:
            self.report = (
                f"Frame {self.frame:,}: the game has ended, and the recorded one went on to "
                f"frame {self.script.frames:,}."
            )
        self.script.close()

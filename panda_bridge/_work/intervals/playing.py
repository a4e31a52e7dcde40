"""Panda3D intervals in the scene's time."""

from __future__ import annotations

import sys
from math import inf
from pathlib import PurePath
from typing import Any

from direct.interval.Interval import Interval
from direct.interval.IntervalManager import IntervalManager, ivalMgr
from direct.interval.MetaInterval import Sequence
from panda3d.direct import CInterval

from dxmessaging._for_bridge import ActsForTheGame, brief

from ..._base.errors import Errors, attempt, raise_first
from ..._base.patching import Method
from ..handle import Handle, Record, executing, label_for
from ..scope import Scope
from ..timeline import AN_INSTANT, TOLERANCE, Timeline
from .playhead import ROUNDING, Playhead
from .sounds import Sound

_owned: dict[object, PlayingInterval] = {}  # by `_key_of`: as the engine tells intervals apart
_STARTED = CInterval.S_started


Caller = tuple[str, str, int]
"""A function's qualified name, its file, and a line."""


def caller() -> Caller:
    """Of the function that calls this. An interval has no function of its own to be known by."""
    frame = sys._getframe(2)
    return frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno


def _key_of(interval: Any) -> object:
    return interval.getName() if isinstance(interval, CInterval) else id(interval)


class Intervals:
    """Brings the intervals of one scene up to its time."""

    def __init__(self) -> None:
        self.running: dict[PlayingInterval, None] = {}
        self.new: dict[PlayingInterval, None] = {}
        self.manager = IntervalManager()
        self.manager.set_event_queue(ivalMgr.eventQueue)  # so that done events are sent

    def step(self) -> None:
        """Move each interval. One that is gliding needs only the engine's own step."""
        self.new.clear()
        errors: Errors = []
        for each in [*self.running]:
            interval, now = each._interval, each._timeline.now
            if (
                now < each._glides_until
                and interval.get_state() == _STARTED
                and interval.get_t() == each._position
                and interval.get_play_rate() == each._rate
            ):
                if now != each._since:
                    position = each._position = each._position + (now - each._since) * each._rate
                    each._since = now
                    interval.priv_step(position)
            else:
                attempt(errors, each._ring)
        while self.manager.get_next_removal() >= 0:
            pass  # each call frees the manager's slot for one paused interval
        raise_first(errors)

    def begin_new(self) -> None:
        """Give the intervals started since `step` their first pose, before the frame is drawn."""
        if self.new:
            new, self.new = self.new, {}
            errors: Errors = []
            for each in new:
                attempt(errors, each._ring)
            raise_first(errors)

    def jump(self, timeline: Timeline, now: float) -> None:
        """Before that timeline is set to another time."""
        for interval in self.running:
            if interval._timeline is timeline:
                interval._since = now + (interval._since - timeline.now)
                interval._glides_until = -inf


class PlayingInterval(Handle[None], ActsForTheGame):
    """Moves in each frame, and at an alarm for each of its calls, which puts those in order.

    Until `_glides_until` it has no Python code to run, unless the game pauses, moves or hurries it.
    """

    __slots__ = (
        "_all",
        "_begun_by",
        "_glides_until",
        "_has_rung",
        "_interval",
        "_key",
        "_playhead",
        "_position",
        "_rate",
        "_since",
        "_timeline",
        "_unplayed",
        "_was_moving",
    )
    _kind = "interval"

    def __init__(self, owner: Scope, interval: Any, loops: bool, begun_by: Caller) -> None:
        """Start the interval, in place of any that has the same name."""
        if not isinstance(interval, Interval | CInterval):
            raise TypeError(
                f"Expected a Panda3D interval, not {brief(interval)}. "
                "Do not call its start() yourself."
            )
        self._key = _key_of(interval)
        earlier = _owned.get(self._key)
        if earlier is not None and earlier._playhead is not None:
            if earlier._playhead.interval is not interval:
                earlier._playhead.interval.finish()  # as the engine does to one of the same name
                earlier._ring()
            earlier.cancel()  # playing it again restarts it
        self._all, self._begun_by = owner.intervals, begun_by
        self._interval: Any = interval
        self._timeline, self._glides_until, self._has_rung = owner.timeline, -inf, False
        self._since = self._unplayed = self._position = self._rate = 0.0
        self._was_moving = False
        self._playhead: Playhead | None = Playhead(
            interval, loops, self._all.manager, self._may_go_on
        )
        _owned[self._key] = self
        super().__init__(owner)

    def _describe(self) -> str:
        if type(self._interval) is Sound:
            return f"play_sound {PurePath(self._interval.sound.get_name()).name}".rstrip()
        return f"interval {self._playhead and self._playhead.interval.getName()}"

    def _name_in_reports(self) -> str:
        return f"{self._owner.name}.play_interval"

    def _label(self) -> str:
        return label_for(self._begun_by[0])

    def _record(self) -> Record:
        playhead: Any = self._playhead
        return {
            **playhead.record(),
            "interval": self._interval,
            "unplayed": self._timeline.now - self._since if self._running else self._unplayed,
            "awaited": self._ends_with_waiter,
            "remaining": None if self._bucket is None else self._when - self._timeline.now,
        }

    def _restore(self, owner: Scope, record: Any) -> None:
        if record.awaited:
            self.__class__ = _AwaitedInterval
        record.interval.setPlayRate(record.rate)
        begun_by = record.label.replace(".", ".<locals>."), "", 0
        PlayingInterval.__init__(self, owner, record.interval, record.loops, begun_by)
        self._stop()
        if self._playhead is not None:
            self._playhead.restore(record)
        self._unplayed = record.unplayed
        if self._running:
            self._run()
        if self._bucket is not None and record.remaining is not None:  # to the very nanosecond
            self._timeline.cancel(self)
            owner.clock.set_alarm(self, self._timeline, max(record.remaining, AN_INSTANT))

    def _needs_game_time(self) -> bool:
        return not self._time_moves() and self._time_left() > 0

    def _time_moves(self) -> bool:
        owner = self._owner
        return owner.timeline is owner.clock.real_time or owner.clock.rate != 0

    def _may_go_on(self) -> bool:
        return self._running and (not self._was_moving or self._time_moves())

    def _time_left(self) -> float:
        if (playhead := self._playhead) is None or not (rate := playhead.interval.getPlayRate()):
            return inf
        position = playhead.position(rate > 0)
        unplayed = self._owner.timeline.now - self._since if self._running else self._unplayed
        left: float = (playhead.duration - position if rate > 0 else position) / abs(rate)
        return left - (unplayed if playhead.interval.isPlaying() else 0.0)

    def _run(self) -> None:
        self._since = self._owner.timeline.now - self._unplayed
        self._all.running[self] = self._all.new[self] = None
        self._set_alarm()

    def _halt(self) -> None:
        self._unplayed = self._owner.timeline.now - self._since
        self._stop()
        if self._playhead is not None:
            self._playhead.interrupt()

    def _stop(self) -> None:
        self._all.running.pop(self, None)
        self._all.new.pop(self, None)
        self._timeline.cancel(self)
        self._glides_until, self._has_rung = -inf, False

    def _set_alarm(self) -> None:
        """For its next call, or its end. Until just before that it may glide."""
        playhead, timeline = self._playhead, self._timeline
        if playhead is None or not playhead.duration or not (rate := self._interval.getPlayRate()):
            return
        position = playhead.position(rate > 0)
        stop = position if playhead.begins_with_a_call() else playhead.next_stop(position, rate > 0)
        when = self._since + abs((stop - position) / rate)
        if self._bucket is None or abs(self._when - when) > TOLERANCE:
            # One that has just been stopped must not ring again until time has moved.
            has_rung = self._has_rung and self._bucket is None
            least = 2 * TOLERANCE if has_rung and not self._time_moves() else AN_INSTANT
            timeline.cancel(self)
            self._owner.clock.set_alarm(self, timeline, max(when - timeline.now, least))
            self._has_rung = True
        if playhead.can_glide:
            self._position, self._rate = position, rate
            self._glides_until = when - 2 * ROUNDING / abs(rate)

    def _ring(self) -> None:
        """Bring it up to the present, and make the calls on the way."""
        playhead, owner = self._playhead, self._owner
        if playhead is None or playhead.moving:
            return
        now, self._glides_until = owner.timeline.now, -inf
        if owner.clock.is_stopped and owner.timeline is owner.clock.game_time:
            now = max(self._since, now - 2 * TOLERANCE)  # a call that is due just now has to wait
        seconds, self._since = now - self._since, now
        moves = self._was_moving = self._time_moves()
        ended = playhead.is_finished()
        if self._running and not ended and (moves or seconds):
            try:
                ended = owner.run(self._ends_at_disable, playhead.move, seconds)
            except Exception as error:
                if not self._fail(error):
                    raise
        if self._done:
            return
        if ended or playhead.is_finished():
            self._finish()
            return
        if not self._time_moves():
            playhead.interrupt()
        if self._running and playhead.interval.isPlaying():
            self._set_alarm()

    def _release(self) -> None:
        self._stop()
        playhead, self._playhead, self._interval = self._playhead, None, None
        del _owned[self._key]
        if playhead is not None:
            playhead.release()


class _AwaitedInterval(PlayingInterval):
    __slots__ = ()
    _ends_with_waiter = True


def own_when_awaited(original: Method | None) -> Method:
    def wrapper(interval: Any) -> object:
        if not executing or not executing[-1]._owner.main_thread.is_current():
            # The engine cannot await one that is written in Python, except in a Sequence.
            return original(interval) if original else Sequence(interval).__await__()
        owned = _owned.get(_key_of(interval))
        if owned and owned._playhead and owned._playhead.interval is interval:
            return owned.__await__()
        return _AwaitedInterval(executing[-1]._owner, interval, False, caller()).__await__()

    return wrapper

"""Moves a Panda3D interval by hand, in place of the engine's manager."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from direct.interval.IntervalManager import IntervalManager
from direct.interval.MetaInterval import MetaInterval
from panda3d.direct import CInterval

from ..timeline import TOLERANCE

_MOST_LAPS_A_STEP = 100
ROUNDING = 0.00051  # a Sequence rounds its time to a millisecond, which would make a call early


class _Event(NamedTuple):
    """What a Sequence leaves for Python to do with one of its parts."""

    part: Any
    time: float
    kind: int


def _name_the_calls(sequence: Any) -> list[str]:
    """The engine tells a part's time only by its name, so a repeated one needs another name."""
    sequence.getDuration()  # this makes the Sequence list its parts
    names = [part.getName() for part in sequence.pythonIvals]
    if len(set(names)) < len(names):
        names.clear()

        def add_renamed(index: int, name: str, *timing: object) -> None:
            names.append(f"{name} ({index})")
            type(sequence).addExtIndex(sequence, index, names[-1], *timing)

        vars(sequence).update(addExtIndex=add_renamed, pythonIvals=[], _MetaInterval__ivalsDirty=1)
        try:
            sequence.getDuration()
        finally:
            del vars(sequence)["addExtIndex"]
    return names


class Playhead:
    """Holds one interval, whose own `pause`, `resume`, `finish` and `setPlayRate` still work.

    The engine keeps "is it playing?" in a manager or in a task. So the interval is given a manager
    that is never stepped, or stand-ins for the methods that make its task.
    """

    def __init__(
        self, interval: Any, loops: bool, manager: IntervalManager, may_go_on: Callable[[], bool]
    ) -> None:
        """Starts the interval. `may_go_on` is asked before each step and each call."""
        self.interval, self.loops = interval, loops
        self.moving = False
        self._may_go_on = may_go_on
        self._held: deque[_Event] = deque()  # calls that were due when an earlier one paused it
        self._lag = 0.0  # how far it has been kept behind its true position
        self._stops: list[float] = []
        self._stand_ins: dict[str, object] = {}
        self._has_task = self._released = False
        interval.clearToInitial()
        names = _name_the_calls(interval) if isinstance(interval, MetaInterval) else []
        if isinstance(interval, CInterval):
            self._old_manager = interval.getManager()
            interval.setManager(manager)
        else:
            self._stand_ins = {
                "_Interval__spawnTask": lambda: setattr(self, "_has_task", True),
                "_Interval__removeTask": lambda: setattr(self, "_has_task", False),
                "isPlaying": lambda: self._has_task,
            }
        if isinstance(interval, MetaInterval):
            self._stand_ins = {"privPostEvent": self._make_calls}
        if self._stand_ins:
            vars(interval).update(self._stand_ins)
        (interval.loop if loops else interval.start)(0, -1, interval.getPlayRate())
        self.duration: float = interval.getDuration()
        if self._stand_ins:
            self._stand_ins["setupPlay"] = vars(interval)["setupPlay"] = self._restart
        if isinstance(interval, MetaInterval):
            # It stops at each call, so that nothing later has happened if that call ends it.
            self._stops = sorted(set(map(interval.getIntervalStartTime, names)))
        parts = getattr(interval, "pythonIvals", ())
        self.can_glide = isinstance(interval, CInterval) and not any(p.getDuration() for p in parts)
        """Whether it runs no Python code between its stops."""

    def _restart(self, start: float, end: float, rate: float, loops: bool) -> None:
        """Its own `start` or `loop` has been called again."""
        interval = self.interval
        self._held.clear()
        interval.clearToInitial()
        type(interval).setupPlay(interval, start, end, rate, loops)
        self.loops = bool(loops)
        if start > 0:
            interval.setT(start)

    def record(self) -> dict[str, Any]:
        """`calls` are those of this very moment that have yet to be made."""
        interval = self.interval
        while self.moving and self._stops and interval.isEventReady():
            self._held.append(self._next_event())
        is_at_its_end = interval.getState() == CInterval.S_final and (
            self.moving or not interval.isPlaying()
        )
        return {
            "position": interval.getT() if is_at_its_end or not interval.isStopped() else None,
            "lag": 0.0 if interval.isStopped() else self._lag,
            "rate": interval.getPlayRate(),
            "loops": self.loops and not self.is_finished(),
            "playing": bool(interval.isPlaying()) or is_at_its_end,
            "calls": [(interval.pythonIvals.index(part), *rest) for part, *rest in self._held],
        }

    def restore(self, record: Any) -> None:
        """Go to a position without making any call. Lerps on the way do move their nodes."""
        interval, position = self.interval, record.position
        if position is not None and not isinstance(interval, CInterval):
            interval.state, interval.currT = CInterval.S_paused, position
        elif position is not None:
            (interval.privInitialize if record.rate >= 0 else interval.privReverseInitialize)(
                position
            )
            interval.privInterrupt()
            while self._stops and interval.isEventReady():
                part, time, kind = self._next_event()
                if kind in (CInterval.ET_initialize, CInterval.ET_reverse_initialize):
                    part.state, part.currT = CInterval.S_paused, time
        self._lag = record.lag
        self._held += [_Event(interval.pythonIvals[index], *rest) for index, *rest in record.calls]
        if not record.playing:
            interval.pause()

    def _next_event(self) -> _Event:
        interval = self.interval
        part = interval.pythonIvals[interval.getEventIndex()]
        event = _Event(part, interval.getEventT(), interval.getEventType())
        interval.popEvent()
        return event

    def is_finished(self) -> bool:
        return not self.interval.isPlaying() and self.interval.getState() == CInterval.S_final

    def begins_with_a_call(self) -> bool:
        return bool(self._held) or (self._stops[:1] == [0] and self.interval.isStopped())

    def position(self, forwards: bool) -> float:
        if self.interval.isStopped():
            return 0.0 if forwards else self.duration
        position: float = self.interval.getT() + self._lag
        return position

    def next_stop(self, position: float, forwards: bool) -> float:
        stops = self._stops
        if forwards:
            index = bisect_right(stops, position + TOLERANCE)
            return min(stops[index], self.duration) if index < len(stops) else self.duration
        index = bisect_left(stops, position - TOLERANCE)
        return stops[index - 1] if index else 0.0

    def move(self, seconds: float) -> bool:
        """Play for a time, or until one of its calls stops it. Returns True if it has ended."""
        self.moving = True
        try:
            return self._move(seconds)
        finally:
            self.moving = False

    def _move(self, seconds: float) -> bool:
        """From stop to stop and lap to lap, until the time is used up."""
        interval, laps = self.interval, 0
        if self._held:
            self._make_calls()
        position = None
        while self._is_free():
            rate = interval.getPlayRate()
            forwards = rate >= 0
            if position is None:
                position = self.position(forwards)
            if interval.isStopped() and self._stops:
                self._step(position, forwards)
                position = None
                continue
            stop, reach = self.next_stop(position, forwards), seconds * abs(rate)
            if reach < abs(stop - position) - TOLERANCE:
                goal = shown = position + seconds * rate
                if self._stops and forwards:
                    shown = max(min(goal, stop - ROUNDING), position - self._lag)
                self._step(shown, forwards, goal - shown)
                break
            seconds = max(0.0, seconds - abs(stop - position) / abs(rate)) if rate else 0.0
            if self._stops and stop != position:
                self._step(stop, forwards)
                position = None
                continue
            self._end_lap(forwards)
            if not self.loops:
                return True
            laps, position = laps + 1, 0.0 if forwards else self.duration
            if not self.duration:
                break
            if laps == _MOST_LAPS_A_STEP and rate:
                seconds %= self.duration / abs(rate)
        return False

    def _is_free(self) -> bool:
        return self._may_go_on() and self.interval.isPlaying()

    def _step(self, position: float, forwards: bool, lag: float = 0.0) -> None:
        interval, self._lag = self.interval, lag
        if not interval.isStopped():
            interval.privStep(position)
        elif forwards or not isinstance(interval, CInterval):
            interval.privInitialize(position)
        else:
            interval.privReverseInitialize(position)
        if self._stand_ins:
            interval.privPostEvent()

    def _end_lap(self, forwards: bool) -> None:
        interval = self.interval
        if interval.isStopped():
            (interval.privInstant if forwards else interval.privReverseInstant)()
        else:
            (interval.privFinalize if forwards else interval.privReverseFinalize)()
        interval.privPostEvent()

    def _make_calls(self) -> None:
        """As a Sequence does itself, except that it looks before each whether it may."""
        interval, held = self.interval, self._held
        while True:
            finishing = not self._released and self.is_finished()
            may_call = finishing or (self._is_free() if self.moving else not self._released)
            if held and may_call and (self.moving or finishing):
                event = held.popleft()
            elif interval.isEventReady():
                event = self._next_event()
            else:
                return
            if may_call or event.kind == CInterval.ET_interrupt:
                event.part.privDoEvent(event.time, event.kind)
                event.part.privPostEvent()
            else:
                held.append(event)

    def interrupt(self) -> None:
        """Silence its sounds until it moves again."""
        if self.interval.getState() == CInterval.S_started:
            self.interval.privInterrupt()
            self.interval.privPostEvent()

    def release(self) -> None:
        """Stop it where it is, and give it back to the engine."""
        interval, self._released = self.interval, True
        try:
            interval.pause()
        finally:
            self._held.clear()
            for name in self._stand_ins:
                del vars(interval)[name]
            self._stand_ins, self._may_go_on = {}, lambda: False
            if isinstance(interval, CInterval):
                interval.setManager(self._old_manager)

"""A scene's time."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable
from math import inf, prod
from operator import neg
from typing import Any

from panda3d.core import ClockObject

from dxmessaging._for_bridge import do_nothing

from .._base.errors import Errors, attempt, raise_first
from .timeline import TOLERANCE, Alarm, Timeline

MOST_IN_A_CHAIN = 100  # alarms in one frame, where each was set by the one before
_SET_BY_HAND = (ClockObject.M_non_real_time, ClockObject.M_slave, ClockObject.M_forced)
_LONGEST_FRAME = 1e9
_FASTEST = 10_000
_NO_TIME = 1e-4  # at the highest speed, an alarm this near may tie with those that are ringing


def check_scale(scale: float, name: str) -> float:
    if not isinstance(scale, int | float) or not 0 <= scale <= _FASTEST:
        raise ValueError(f"{name} must be a number from 0 to {_FASTEST:,}, not {scale!r}.")
    return float(scale)


class Clock:
    """Game time and real time, with the pause and the scale.

    In each frame both move from alarm to alarm, so what an alarm starts, stops or rescales
    happens at that alarm's own moment, whatever the frame rate.
    """

    def __init__(self, max_dt: float) -> None:
        self.paused = self._announced = False
        self._scale = 1.0
        # By holder: a Hold, or the scene for what the game has set by hand.
        self._pauses: set[object] = set()
        self.factors: dict[object, float] = {}
        self.frame = 0
        self.steps = 0  # the frames still to run although it is paused
        self.real_dt = self.dt = 0.0
        self.game_runs = False  # whether this frame is one of the game's
        self.game_time, self.real_time = Timeline(), Timeline()
        self.on_pause: dict[Callable[[], None], None] = {}  # called as `paused` changes
        self.announce_pause: Callable[[bool], object] = do_nothing  # called after `on_pause`
        self._max_dt = max_dt
        self._engine = ClockObject.get_global_clock()
        self._stepping = False
        self._set_pace()
        # `_chain` minus `_chain_base` is how many alarms of this frame led to the ringing one.
        # `_chain_base` rises with each frame, so an earlier frame's alarm begins a new chain.
        self._chain, self._chain_base, self._chain_limit = 0, 0, MOST_IN_A_CHAIN
        self.jumps = 0  # how often a load has set the time
        self._pace_began: float | None = None  # the game time, while alarms are ringing
        # Carried into the next frame if an alarm raises: time yet to pass, and time that has.
        self._real_left = self._real_passed = self._game_passed = 0.0
        self.updated_to = 0.0  # the game time up to which the updates have been given time

    def set_factor(self, holder: object, factor: float) -> None:
        self.factors[holder] = factor
        if factor == 1:
            del self.factors[holder]
        factors = self.factors.values()
        self._scale = min(prod(factors, start=1.0), _FASTEST) if all(factors) else 0.0
        self._set_pace()

    def _set_pace(self) -> None:
        self.is_stopped = self.paused and not self._stepping
        self.rate = 0.0 if self.is_stopped else self._scale
        self._must_look_again = True  # for the next alarm, if some are ringing

    def set_pause(self, holder: object, is_held: bool) -> None:
        (self._pauses.add if is_held else self._pauses.discard)(holder)
        if bool(self._pauses) is not self.paused:
            self.paused, self.steps, self._stepping = not self.paused, 0, False
            self._set_pace()
            errors: Errors = []
            for notice in list(self.on_pause):
                attempt(errors, notice)
            if self._announced is not self.paused:  # a notice may have changed `paused` back
                self._announced = self.paused
                attempt(errors, self.announce_pause, self.paused)
            raise_first(errors)

    def record(self) -> tuple[float, float]:
        """The game time, and how much of that has yet to be given to `update`."""
        return self.game_time.now, max(0.0, self.game_time.now - self.updated_to)

    def restore(self, now: float, since_update: float) -> None:
        """Set the game time. What has passed of it in this frame is not given to `update`."""
        passed = 0.0 if self._pace_began is None else self.game_time.now - self._pace_began
        self._pace_began = None if self._pace_began is None else now - passed
        self.updated_to, self._game_passed = now - since_update, since_update - passed
        self.dt, self.jumps, self._must_look_again = 0.0, self.jumps + 1, True
        self.game_time.jump_to(now)

    def set_alarm(self, alarm: Alarm, timeline: Timeline, seconds: float) -> None:
        """It rings in the next frame if `seconds` is 0 or less, or its chain is too long."""
        when = alarm._when = timeline.now + seconds
        alarm._chain = chain = self._chain
        key = (when * 1e9 + 0.5) // 1 if when < 1e200 else 1e300  # `key_of`, without the call
        if seconds <= 0 or chain >= self._chain_limit:
            if (bucket := timeline.next_frame.get(key)) is None:
                bucket = timeline.next_frame[key] = {}
        else:
            if (bucket := timeline.buckets.get(key)) is None:
                bucket = timeline.add_bucket(key, {})
            elif bucket is timeline.ringing:
                insort(timeline.ringing_ages, alarm._age, key=neg)
            if seconds < _NO_TIME:
                self._must_look_again = True
        bucket[alarm._age], alarm._bucket = alarm, bucket

    def begin_frame(self) -> None:
        self.frame += 1
        self._chain = self._chain_base = self.frame * 2 * MOST_IN_A_CHAIN
        self._chain_limit = self._chain + MOST_IN_A_CHAIN
        self.real_dt = self.dt = 0.0
        self.game_runs = self._stepping = False
        self._set_pace()
        for timeline in (self.game_time, self.real_time):
            if timeline.next_frame:
                timeline.begin_frame()

    def lost_time(self) -> float:
        """By how much this frame is longer than the scene counts it."""
        seconds = self._engine.dt
        is_capped = self._max_dt < seconds <= _LONGEST_FRAME
        return seconds - self._max_dt if is_capped and self._engine.mode not in _SET_BY_HAND else 0

    def holders(self) -> list[object]:
        """What keeps game time still."""
        return [*self._pauses, *(holder for holder, factor in self.factors.items() if not factor)]

    def advance(self) -> None:
        """Let this frame's time pass, and ring the alarms on the way."""
        seconds = self._engine.dt
        if not 0 <= seconds <= _LONGEST_FRAME:
            seconds = 0.0
        elif seconds > self._max_dt and self.lost_time():
            seconds = self._max_dt
        self._real_left += seconds
        if self.steps:
            self.steps -= 1
            self._stepping = True
            self._set_pace()
        while not self._run_at_one_pace():
            pass
        self.real_dt, self.dt = self._real_passed, self._game_passed
        self._real_passed = self._game_passed = 0.0
        self.updated_to = self.game_time.now
        self.game_runs = self.dt > 0 or not self.is_stopped

    def _run_at_one_pace(self) -> bool:
        """Ring alarms until the frame ends (True), or one changes the pace or loads (False)."""
        game, real, rate, stopped = self.game_time, self.real_time, self.rate, self.is_stopped
        game_start, real_start, length, passed = game.now, real.now, self._real_left, 0.0
        self._pace_began, jumps = game_start, self.jumps
        try:
            while (found := self._next_alarm(game_start, real_start, length)) is not None:
                alarm, timeline, due, stop_age = found
                if due > passed:
                    passed = due if due < length else length
                    game.now, real.now = game_start + passed * rate, real_start + passed
                    timeline.now = alarm._when
                self._ring_bucket(timeline, stop_age)
                if self.rate != rate or self.is_stopped is not stopped or self.jumps != jumps:
                    return False
            passed = length
            game.now = max(game.now, game_start + length * rate)
            real.now = max(real.now, real_start + length)
            return True
        finally:
            self._chain, self._pace_began = self._chain_base, None
            self._real_left = length - passed
            self._real_passed += passed
            self._game_passed += passed * rate

    def _next_alarm(
        self, game_start: float, real_start: float, length: float
    ) -> tuple[Alarm, Timeline, float, float] | None:
        """The first that is due within `length` real seconds of those times, if any.

        It comes with its timeline, its real seconds from the start, and the age of the other
        timeline's first alarm at that moment, before which only older alarms may ring.
        """
        game, real, rate = self.game_time, self.real_time, self.rate
        found = None
        alarm = game.first() if game.buckets and not self.is_stopped else None
        if alarm is not None and alarm._when <= game_start + length * rate + TOLERANCE:
            found = alarm, game, (alarm._when - game_start) / rate if rate else 0.0, inf
        other = real.first() if real.buckets else None
        if other is None or (due := other._when - real_start) > length + TOLERANCE:
            return found
        if found is None or found[2] - due > TOLERANCE:
            return other, real, due, inf
        if found[2] - due <= -TOLERANCE:
            return found
        if other._age < found[0]._age:
            return other, real, due, found[0]._age
        return *found[:3], other._age

    def _ring_bucket(self, timeline: Timeline, stop_age: float) -> None:
        """Ring the alarms of one moment, oldest first, until one changes what comes next."""
        bucket: Any = timeline.ringing
        ages, base, self._must_look_again = timeline.ringing_ages, self._chain_base, False
        while ages and ages[-1] < stop_age:
            if (alarm := bucket.pop(ages.pop(), None)) is not None:
                alarm._bucket = None
                self._chain = (alarm._chain if alarm._chain > base else base) + 1
                alarm._ring()
                if self._must_look_again:
                    return

"""A scene's time."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, prod

from panda3d.core import ClockObject

from dxmessaging._for_bridge import do_nothing

from .._base.errors import Errors, attempt, raise_first
from .timeline import TOLERANCE, Alarm, Timeline

MOST_IN_A_CHAIN = 100  # of alarms in one frame, each set by the one before
_SET_BY_HAND = (ClockObject.M_non_real_time, ClockObject.M_slave, ClockObject.M_forced)
_LONGEST_FRAME = 1e9
_FASTEST = 10_000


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
        self.announce_pause: Callable[[bool], object] = do_nothing  # called after those
        self._max_dt = max_dt
        self._engine = ClockObject.get_global_clock()
        self._stepping = False
        self._set_pace()
        self._depth = 0
        self.jumps = 0  # how often a load has set the time
        self._pace_began: float | None = None  # the game time, while alarms are ringing
        # Carried into the next frame if an alarm raises: time yet to pass, and time that has.
        self._real_left = self._real_passed = self._game_passed = 0.0
        self.updated_to = 0.0  # the game time up to which that has been handed to them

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

    def set_pause(self, holder: object, is_held: bool) -> None:
        (self._pauses.add if is_held else self._pauses.discard)(holder)
        if bool(self._pauses) is not self.paused:
            self.paused, self.steps, self._stepping = not self.paused, 0, False
            self._set_pace()
            errors: Errors = []
            for notice in list(self.on_pause):
                attempt(errors, notice)
            if self._announced is not self.paused:  # or one of those has changed it again
                self._announced = self.paused
                attempt(errors, self.announce_pause, self.paused)
            raise_first(errors)

    def record(self) -> tuple[float, float]:
        """The game time, and how much of that has yet to be given to `update`."""
        return self.game_time.now, max(0.0, self.game_time.now - self.updated_to)

    def restore(self, now: float, since_update: float) -> None:
        """The part of this frame that has passed counts for nothing."""
        passed = 0.0 if self._pace_began is None else self.game_time.now - self._pace_began
        self._pace_began = None if self._pace_began is None else now - passed
        self.updated_to, self._game_passed = now - since_update, since_update - passed
        self.dt, self.jumps = 0.0, self.jumps + 1
        self.game_time.jump_to(now)

    def set_alarm(
        self, timeline: Timeline, seconds: float, age: int, callback: Callable[[], None]
    ) -> Alarm:
        """One for no time at all rings in the next frame."""
        alarm = Alarm()
        alarm.when, alarm.age, alarm.key = timeline.now + seconds, age, -1
        alarm.callback, alarm.frame, alarm.depth = callback, self.frame, self._depth
        if seconds <= 0 or self._depth >= MOST_IN_A_CHAIN:
            timeline.next_frame.append(alarm)
        else:
            timeline.push(alarm)
        return alarm

    def begin_frame(self) -> None:
        self.frame += 1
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
        """Returns True at the end of the frame, and False if an alarm has set pace or time."""
        game, real, rate, stopped = self.game_time, self.real_time, self.rate, self.is_stopped
        game_start, real_start, length, passed = game.now, real.now, self._real_left, 0.0
        game_end = -inf if stopped else game_start + length * rate + TOLERANCE
        real_end, self._pace_began = real_start + length + TOLERANCE, game_start
        try:
            while True:
                alarm, timeline, due = game.first(), game, inf
                if alarm is not None and alarm.when <= game_end:
                    due = (alarm.when - game_start) / rate if rate else 0.0
                other = real.first() if real.alarms else None
                if other is not None and other.when <= real_end:
                    lead = due - (other.when - real_start)
                    if alarm is None or lead > (-TOLERANCE if other.age < alarm.age else TOLERANCE):
                        alarm, timeline, due = other, real, other.when - real_start
                if alarm is None or due == inf:
                    passed = length
                    game.now = max(game.now, game_start + length * rate)
                    real.now = max(real.now, real_start + length)
                    return True
                if due > passed:
                    passed = due if due < length else length
                    game.now, real.now = game_start + passed * rate, real_start + passed
                    timeline.now = alarm.when
                self._depth = alarm.depth + 1 if alarm.frame == self.frame else 1
                callback, alarm.callback = alarm.callback, None
                del timeline.alarms[alarm.key]
                now = game.now
                if callback is not None:
                    callback()
                if self.rate != rate or self.is_stopped is not stopped or game.now != now:
                    return False
        finally:
            self._depth, self._pace_began = 0, None
            self._real_left = length - passed
            self._real_passed += passed
            self._game_passed += passed * rate

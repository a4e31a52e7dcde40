"""Estimates another machine's clock. All times are sums of frames, so a replay repeats them."""

from __future__ import annotations

from collections import deque
from math import inf

_SECONDS_REMEMBERED, _MOST_JITTER, _TOO_FAR_TO_EASE = 4.0, 0.15, 0.25
_SECONDS_OF_MARGIN = 0.01
_SECONDS_BETWEEN_READINGS, _MOST_DRIFT = 1.0, 0.01

Reading = tuple[float, float, float]
"""A time on the host's clock, the scene's time then, and the scene's speed."""


class Lag:
    """How far this end's clock is past a sender's stamps as they arrive, at a given quantile."""

    def __init__(self, quantile: float) -> None:
        self._quantile = quantile
        self._seen: deque[tuple[float, float]] = deque(maxlen=80)
        self._wanted = self._eased = inf
        self._eased_at = 0.0

    def note(self, now: float, stamp: float) -> None:
        seen = self._seen
        while seen and seen[0][0] < now - _SECONDS_REMEMBERED:
            seen.popleft()
        seen.append((now, now - stamp))
        lags = sorted(lag for _, lag in seen)
        # A longer lag came from a stall, and is left out.
        usual = [lag for lag in lags if lag <= lags[0] + _MOST_JITTER]
        self._wanted = usual[int(self._quantile * len(usual))]

    def time_at(self, now: float) -> float:
        """The sender's time. It runs at most a tenth fast or slow, so nobody sees it adjust."""
        most, self._eased_at = (now - self._eased_at) / 10, now
        if abs(error := self._wanted - self._eased) < _TOO_FAR_TO_EASE:
            self._eased += max(-most, min(most, error))
        else:
            self._eased = self._wanted
        return now - self._eased


class Playout:
    """The sender's time to draw: just old enough that the next pose has nearly always come."""

    __slots__ = ("__weakref__", "_at", "_time", "lag")

    def __init__(self) -> None:
        self.lag = Lag(0.9)
        self._at, self._time = -1.0, -inf

    def time_at(self, now: float) -> float:
        if now != self._at:
            self._at, self._time = now, max(self._time, self.lag.time_at(now) - _SECONDS_OF_MARGIN)
        return self._time


class ClockSender:
    """On the host: takes a reading once a second, and whenever the last reading would mislead."""

    def __init__(self, scene_time: float) -> None:
        self.reading: Reading = (-inf, scene_time, 0.0)
        self._last = 0.0, scene_time

    def has_new_reading(self, now: float, scene_time: float) -> bool:
        (before, earlier), self._last = self._last, (now, scene_time)
        if now == before:
            return False
        stamp, base_time, speed = self.reading
        actual = (scene_time - earlier) / (now - before)
        is_old = now - stamp >= _SECONDS_BETWEEN_READINGS
        has_drifted = abs(base_time + (now - stamp) * speed - scene_time) > _MOST_DRIFT
        if is_due := is_old or has_drifted or abs(actual - speed) > 1e-3:
            self.reading = now, scene_time, actual
        return is_due

    def note_jump(self, scene_time: float) -> None:
        """A load has set the time, which says nothing of the scene's speed."""
        self._last = self._last[0], scene_time

    def reading_at(self, now: float) -> Reading:
        """The last reading, stamped with the time of sending, which may be much later."""
        stamp, base_time, speed = self.reading
        return now, base_time + (now - stamp) * speed, speed


class HostClock:
    """On a guest: the host's `scene.time`."""

    def __init__(self) -> None:
        self.time = 0.0
        self._lag = Lag(0.4)
        self._reading: Reading | None = None

    def hear(self, now: float, reading: Reading) -> None:
        self._lag.note(now, reading[0])
        self._reading = reading

    def advance(self, now: float, round_trip: float) -> None:
        if self._reading is not None:
            stamp, base_time, speed = self._reading
            time = base_time + max(0, self._lag.time_at(now) + round_trip / 2 - stamp) * speed
            # The estimate waits for a small error to pass, and does not run backwards.
            if not (speed and 0 < self.time - time < _TOO_FAR_TO_EASE * speed):
                self.time = time

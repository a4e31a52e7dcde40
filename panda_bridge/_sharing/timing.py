"""Another machine's clock, as it is seen from here. All times are sums of frames, as a replay's."""

from __future__ import annotations

from collections import deque
from math import inf

_SECONDS_REMEMBERED, _MOST_JITTER, _TOO_FAR_TO_EASE = 4.0, 0.15, 0.25
_SPARE = 0.01
_SECONDS_BETWEEN_READINGS, _MOST_DRIFT = 1.0, 0.01

Reading = tuple[float, float, float]
"""A time on the host's clock, its scene's time then, and the speed of that."""


class Lag:
    """How far our clock is past a sender's stamps as they arrive, for that share of them."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._seen: deque[tuple[float, float]] = deque(maxlen=80)
        self._wanted = self._eased = inf
        self._eased_at = 0.0

    def note(self, now: float, stamp: float) -> None:
        seen = self._seen
        while seen and seen[0][0] < now - _SECONDS_REMEMBERED:
            seen.popleft()
        seen.append((now, now - stamp))
        lags = sorted(lag for _, lag in seen)
        usual = [lag for lag in lags if lag <= lags[0] + _MOST_JITTER]  # the rest were in a stall
        self._wanted = usual[int(self._share * len(usual))]

    def time_at(self, now: float) -> float:
        """On the sender's clock. It runs at most a tenth fast or slow, so nobody sees it adjust."""
        most, self._eased_at = (now - self._eased_at) / 10, now
        if abs(error := self._wanted - self._eased) < _TOO_FAR_TO_EASE:
            self._eased += max(-most, min(most, error))
        else:
            self._eased = self._wanted
        return now - self._eased


class Playout:
    """The sender's time that is drawn: just so old that the next pose has nearly always come."""

    __slots__ = ("__weakref__", "_at", "_time", "lag")

    def __init__(self) -> None:
        self.lag = Lag(0.9)
        self._at, self._time = -1.0, -inf

    def time_at(self, now: float) -> float:
        if now != self._at:
            self._at, self._time = now, max(self._time, self.lag.time_at(now) - _SPARE)
        return self._time


class ClockSender:
    """On the host: a reading once a second, and whenever the last would mislead."""

    def __init__(self, scene_time: float) -> None:
        self.reading: Reading = (-inf, scene_time, 0.0)
        self._last = 0.0, scene_time

    def has_new_reading(self, now: float, scene_time: float) -> bool:
        (before, earlier), self._last = self._last, (now, scene_time)
        if now == before:
            return False
        stamp, then, speed = self.reading
        actual = (scene_time - earlier) / (now - before)
        is_due = now - stamp >= _SECONDS_BETWEEN_READINGS or abs(actual - speed) > 1e-3
        if is_due := is_due or abs(then + (now - stamp) * speed - scene_time) > _MOST_DRIFT:
            self.reading = now, scene_time, actual
        return is_due

    def reading_at(self, now: float) -> Reading:
        """Its stamp is when it is sent, which may be long after it was taken."""
        stamp, then, speed = self.reading
        return now, then + (now - stamp) * speed, speed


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
            stamp, then, speed = self._reading
            time = then + max(0, self._lag.time_at(now) + round_trip / 2 - stamp) * speed
            if not (speed and 0 < self.time - time < _TOO_FAR_TO_EASE * speed):  # or it waits
                self.time = time

"""A clock with alarms. An alarm that is not due costs a frame nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

TOLERANCE = 1e-9  # sixty sixtieths of a second must add up to one


@dataclass(slots=True, eq=False)
class Alarm:
    when: float
    callback: Callable[[], None] | None  # None once it is cancelled or has rung


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0
        self._heap: list[tuple[float, int, Alarm]] = []  # by time, then by age
        self._due: deque[Alarm] = deque()
        self._made = 0
        self._cancelled = 0

    def set_alarm(self, when: float, callback: Callable[[], None], catch_up: bool = False) -> Alarm:
        """One that is already due rings in the next frame, or with `catch_up` in this one."""
        self._made += 1
        alarm = Alarm(when, callback)
        if catch_up and when <= self.now + TOLERANCE:
            self._due.append(alarm)
        else:
            heappush(self._heap, (when, self._made, alarm))
        return alarm

    def cancel(self, alarm: Alarm | None) -> None:
        if alarm is not None and alarm.callback is not None:
            alarm.callback = None
            self._cancelled += 1
            if self._cancelled > 64 + len(self._heap) // 2:
                self._heap = [other for other in self._heap if other[2].callback is not None]
                heapify(self._heap)
                self._cancelled = 0

    def advance(self, dt: float) -> None:
        self.now += dt
        heap, limit = self._heap, self.now + TOLERANCE
        while heap and heap[0][0] <= limit:
            self._due.append(heappop(heap)[2])

    def ring(self) -> None:
        """Ring what `advance` found due. After an error, the rest wait for the next frame."""
        due = self._due
        while due:
            alarm = due.popleft()
            callback, alarm.callback = alarm.callback, None
            if callback is not None:
                callback()

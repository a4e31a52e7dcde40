"""A time that moves forward, with alarms. An alarm that is not due costs a frame nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

TOLERANCE = 1e-9  # sixty sixtieths of a second must add up to one
AN_INSTANT = 1e-100  # more than no time, which means the next frame, and too little to add up
_NEVER = 1e200


@dataclass(slots=True, eq=False)
class Alarm:
    when: float
    age: int  # of its work, which breaks a tie
    callback: Callable[[], None] | None  # None once it is cancelled or has rung
    frame: int  # in which it was set
    depth: int  # how many alarms of that frame led to it


class Timeline:
    """Game time or real time, and the alarms that are set in it."""

    def __init__(self) -> None:
        self.now = 0.0
        self.next_frame: list[Alarm] = []  # those that must not ring in this one
        self._heap: list[tuple[int, int, int, Alarm]] = []
        self._pushed = self._cancelled = 0

    def push(self, alarm: Alarm) -> None:
        if alarm.when < _NEVER:
            self._pushed += 1
            # In whole nanoseconds, so that rounding errors do not decide a tie.
            heappush(self._heap, (round(alarm.when * 1e9), alarm.age, self._pushed, alarm))

    def begin_frame(self) -> None:
        waiting, self.next_frame = self.next_frame, []
        for alarm in waiting:
            if alarm.callback is not None:
                self.push(alarm)

    def first(self) -> Alarm | None:
        heap = self._heap
        while heap:
            if (alarm := heap[0][3]).callback is not None:
                return alarm
            heappop(heap)
        return None

    def cancel(self, alarm: Alarm) -> None:
        if alarm.callback is not None:
            alarm.callback = None
            self._cancelled += 1
            if self._cancelled > 64 + len(self._heap) // 2:
                self._heap[:] = [each for each in self._heap if each[3].callback is not None]
                heapify(self._heap)
                self._cancelled = 0

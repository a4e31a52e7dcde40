"""A time that moves forward, with alarms. An alarm that is not due costs a frame nothing."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush

TOLERANCE = 1e-9  # sixty sixtieths of a second must add up to one
AN_INSTANT = 1e-100  # a delay that rings in this frame, whereas 0 means the next frame
_NEVER = 1e200


class Alarm:
    __slots__ = ("age", "callback", "depth", "frame", "key", "when")
    when: float
    age: int  # of its work, which breaks a tie. No work has two alarms at once
    key: int  # `when` and `age` as one number that sorts; -1 until it is in the heap
    callback: Callable[[], None] | None  # None once it is cancelled or has rung
    frame: int  # in which it was set
    depth: int  # how many alarms of that frame led to it


class Timeline:
    """Game time or real time, and the alarms that are set in it."""

    __slots__ = ("alarms", "heap", "next_frame", "now")

    def __init__(self) -> None:
        self.now = 0.0
        self.next_frame: list[Alarm] = []  # the alarms that must not ring in this frame
        self.alarms: dict[int, Alarm] = {}
        self.heap: list[int] = []  # their keys, and those of some that have rung or been cancelled

    def push(self, alarm: Alarm) -> None:
        if alarm.when < _NEVER:
            # In whole nanoseconds, so that rounding errors do not decide a tie.
            key = alarm.key = round(alarm.when * 1e9) << 44 | alarm.age
            self.alarms[key] = alarm
            heappush(self.heap, key)

    def jump_to(self, now: float) -> None:
        """Each alarm keeps the time that it has left."""
        alarms = [*self.alarms.values()]
        for alarm in (*alarms, *self.next_frame):
            alarm.when = now + (alarm.when - self.now)
        self.now = now
        self.alarms.clear()
        self.heap.clear()
        for alarm in alarms:
            self.push(alarm)

    def begin_frame(self) -> None:
        waiting, self.next_frame = self.next_frame, []
        for alarm in waiting:
            if alarm.callback is not None:
                self.push(alarm)

    def first(self) -> Alarm | None:
        heap = self.heap
        while heap:
            if (alarm := self.alarms.get(heap[0])) is not None:
                return alarm
            heappop(heap)
        return None

    def cancel(self, alarm: Alarm) -> None:
        if alarm.callback is not None:
            alarm.callback = None
            if alarm.key >= 0:
                del self.alarms[alarm.key]
                if len(self.heap) > 2 * len(self.alarms) + 64:
                    self.heap[:] = sorted(self.alarms)

"""A time that moves forward, with alarms. An alarm that is not due costs a frame nothing."""

from __future__ import annotations

from heapq import heappop, heappush

TOLERANCE = 1e-9  # sixty sixtieths of a second must add up to one
AN_INSTANT = 1e-100  # a delay that rings in this frame, whereas 0 means the next frame

Bucket = dict[int, "Alarm"]
"""The alarms of one nanosecond, by age. So rounding errors do not decide a tie."""


class Alarm:
    """The part of a piece of work that a clock can set and ring."""

    __slots__ = ("_age", "_bucket", "_chain", "_when")
    _age: int  # lower is older, and wins a tie
    _bucket: Bucket | None  # None while it is not set
    _chain: int  # the clock's `chain` as it was set
    _when: float

    def _ring(self) -> None:
        raise NotImplementedError


class Timeline:
    """Game time or real time, and the alarms that are set in it, in buckets by their nanosecond."""

    __slots__ = ("_heap", "buckets", "next_frame", "now", "ringing", "ringing_ages")

    def __init__(self) -> None:
        self.now = 0.0
        self.buckets: dict[float, Bucket] = {}
        self.next_frame: dict[float, Bucket] = {}  # the alarms that must not ring in this frame
        self._heap: list[float] = []  # the keys of `buckets`, and of some that have gone
        # The bucket that `first` last gave, and its ages with the next to ring last.
        self.ringing: Bucket | None = None
        self.ringing_ages: list[int] = []

    def add_bucket(self, key: float, bucket: Bucket) -> Bucket:
        self.buckets[key] = bucket
        heappush(self._heap, key)
        if len(self._heap) > 2 * len(self.buckets) + 64:
            self._heap = sorted(self.buckets)
        return bucket

    def first(self) -> Alarm | None:
        """The next alarm to ring. Its bucket becomes `ringing`."""
        while self._heap:
            if bucket := self.buckets.get(self._heap[0]):
                if bucket is not self.ringing:
                    self.ringing, self.ringing_ages = bucket, sorted(bucket, reverse=True)
                ages = self.ringing_ages
                while ages[-1] not in bucket:  # it has been cancelled
                    ages.pop()
                return bucket[ages[-1]]
            self.buckets.pop(heappop(self._heap), None)
        return None

    def cancel(self, alarm: Alarm) -> None:
        if (bucket := alarm._bucket) is not None:
            alarm._bucket = None
            del bucket[alarm._age]
            if not bucket and self.buckets.get(key := key_of(alarm._when)) is bucket:
                del self.buckets[key]

    def begin_frame(self) -> None:
        waiting, self.next_frame, self.ringing = self.next_frame, {}, None
        for key, bucket in waiting.items():
            if (earlier := self.buckets.get(key)) is None:
                self.add_bucket(key, bucket)
            else:
                for alarm in earlier.values():
                    alarm._bucket = bucket
                bucket.update(earlier)
                self.buckets[key] = bucket

    def jump_to(self, now: float) -> None:
        """Each alarm keeps the time that it has left."""
        for buckets in (self.buckets, self.next_frame):
            alarms = [alarm for bucket in buckets.values() for alarm in bucket.values()]
            buckets.clear()
            for alarm in alarms:
                alarm._when = now + (alarm._when - self.now)
                alarm._bucket = buckets.setdefault(key_of(alarm._when), {})
                alarm._bucket[alarm._age] = alarm
        self.now, self._heap, self.ringing = now, sorted(self.buckets), None


def key_of(when: float) -> float:
    return (when * 1e9 + 0.5) // 1 if when < 1e200 else 1e300

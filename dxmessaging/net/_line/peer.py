"""One side's talk over a link: frames, the round trip, and whether the other side keeps up."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf
from statistics import median_low

from .._wire import Arrival, RoundTrip, report
from .link import ALIVE, HEADER, LATEST, PING, PONG, RECEIPT, Link, frame

LARGEST_BACKLOG = 64 * 2**20
OVERSIZED = -1  # in place of a frame's kind
_SECONDS_BETWEEN_PINGS, _SECONDS_BETWEEN_RECEIPTS = 0.5, 0.1
_SECONDS_TO_READ_THE_LATEST = 0.35  # beyond the quickest round trip


class Peer:
    def __init__(self, link: Link, connection: int, largest: int) -> None:
        self.link, self.connection, self._largest = link, connection, largest
        self.due = 0.0
        """When `chatter` next has something to say."""
        self.is_unread = False
        """Whether `frames` was left before its end."""
        self._buffer = bytearray()
        self._ping_at, self._pinged_at = 0.0, inf
        self._trips: deque[float] = deque(maxlen=5)
        self._quickest, self._end_of_pong = inf, 0
        self._unread: deque[float] = deque()  # when each of our latest was sent
        self._unreceipted, self._receipt_at = 0, 0.0  # of the other side's

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Those that have come whole. One that is too long is refused by its header."""
        buffer, has_taken, self.is_unread = self._buffer, False, True
        while True:
            if len(buffer) >= HEADER.size:
                length, kind = HEADER.unpack_from(buffer)
                if length > self._largest:
                    yield OVERSIZED, b""
                    return
                if len(buffer) >= (end := HEADER.size + length):
                    data = bytes(buffer[HEADER.size : end])
                    del buffer[:end]
                    yield kind, data
                    continue
            if has_taken or not (taken := self.link.take()):
                self.is_unread = False
                return
            buffer += taken
            has_taken = True

    def hear(self, kind: int, data: bytes, now: float, arrivals: list[Arrival]) -> bool:
        """A frame that either side may send. Returns False if it is not one of those."""
        if kind == LATEST:
            arrivals.append(Arrival("latest", self.connection, data))
            self._unreceipted += 1
            self.due = min(self.due, self._receipt_at)
        elif kind == RECEIPT:
            for _ in range(min(int.from_bytes(data[:4]), len(self._unread))):
                self._unread.popleft()
        elif kind == PING:
            if self.link.dequeued >= self._end_of_pong:  # or one who never reads could pile them up
                self.link.put(frame(PONG))
                self._end_of_pong = self.link.queued
        elif kind == PONG and self._pinged_at <= now:
            self._trips.append(now - self._pinged_at)
            self._quickest = min(self._quickest, self._trips[-1])
            self._ping_at, self._pinged_at = self._pinged_at + _SECONDS_BETWEEN_PINGS, inf
            self.due = min(self.due, self._ping_at)
            arrivals.append(report(self.connection, RoundTrip(median_low(self._trips))))
        else:
            return kind == ALIVE
        return True

    def chatter(self, now: float) -> None:
        if now >= self._ping_at:
            self.link.put(frame(PING))
            self._ping_at, self._pinged_at = inf, now
        if self._unreceipted and now >= self._receipt_at:
            self.link.put(frame(RECEIPT, self._unreceipted.to_bytes(4)))
            self._unreceipted, self._receipt_at = 0, now + _SECONDS_BETWEEN_RECEIPTS
        self.due = min(self._ping_at, self._receipt_at if self._unreceipted else inf)

    def is_caught_up(self, now: float) -> bool:
        """Whether more of the latest would be read, and not wait behind what went before."""
        patience = _SECONDS_TO_READ_THE_LATEST + (self._quickest if self._trips else 0)
        return not (self.link.is_behind or (self._unread and now - self._unread[0] > patience))

    def put_latest(self, framed: bytes, now: float) -> None:
        self.link.put(framed)
        self._unread.append(now)

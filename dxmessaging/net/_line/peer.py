"""What both sides do with a stream: split frames, time the round trip, and pace the latest."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf
from statistics import median_low

from .._wire import Arrival, RoundTrip, report
from .stream import ALIVE, HEADER, LATEST, PING, PONG, RECEIPT, Stream, frame

LARGEST_BACKLOG = 64 * 2**20
# `Peer.frames` gives this in place of the kind of a frame that is too long.
OVERSIZED = -1
_SECONDS_BETWEEN_PINGS, _SECONDS_BETWEEN_RECEIPTS = 0.5, 0.1
# A peer has this long, beyond the quickest round trip, to send a receipt for the latest.
_SECONDS_TO_READ_THE_LATEST = 0.35


class Peer:
    """The other side of one stream."""

    def __init__(self, stream: Stream, connection: int, largest: int) -> None:
        self.stream, self.connection, self._largest = stream, connection, largest
        self.next_send_at = 0.0
        """When `send_pings_and_receipts` next has something to say."""
        self.has_unread_frames = False
        """Whether the caller of `frames` stopped before the last frame."""
        self._buffer = bytearray()
        self._ping_at, self._pinged_at = 0.0, inf
        self._round_trips: deque[float] = deque(maxlen=5)
        self._quickest, self._end_of_pong = inf, 0
        # When each LATEST frame was sent for which the peer has yet to send a receipt.
        self._latest_sent_at: deque[float] = deque()
        # How many of the peer's LATEST frames await a receipt, and when the next receipt may go.
        self._receipts_owed, self._receipt_at = 0, 0.0

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """The frames that have arrived whole. A frame that is too long is refused by its header."""
        buffer, has_taken, self.has_unread_frames = self._buffer, False, True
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
            if has_taken or not (taken := self.stream.take()):
                self.has_unread_frames = False
                return
            buffer += taken
            has_taken = True

    def handle_common_frame(
        self, kind: int, data: bytes, now: float, arrivals: list[Arrival]
    ) -> bool:
        """Handle a frame that either side may send. Returns False for any other kind of frame."""
        if kind == LATEST:
            arrivals.append(Arrival("latest", self.connection, data))
            self._receipts_owed += 1
            self.next_send_at = min(self.next_send_at, self._receipt_at)
        elif kind == RECEIPT:
            for _ in range(min(int.from_bytes(data[:4]), len(self._latest_sent_at))):
                self._latest_sent_at.popleft()
        elif kind == PING:
            # Only one pong waits at a time, or a peer that never reads could pile them up.
            if self.stream.dequeued >= self._end_of_pong:
                self.stream.put(frame(PONG))
                self._end_of_pong = self.stream.queued
        elif kind == PONG and self._pinged_at <= now:
            self._round_trips.append(now - self._pinged_at)
            self._quickest = min(self._quickest, self._round_trips[-1])
            self._ping_at, self._pinged_at = self._pinged_at + _SECONDS_BETWEEN_PINGS, inf
            self.next_send_at = min(self.next_send_at, self._ping_at)
            arrivals.append(report(self.connection, RoundTrip(median_low(self._round_trips))))
        else:
            return kind == ALIVE
        return True

    def send_pings_and_receipts(self, now: float) -> None:
        if now >= self._ping_at:
            self.stream.put(frame(PING))
            self._ping_at, self._pinged_at = inf, now
        if self._receipts_owed and now >= self._receipt_at:
            self.stream.put(frame(RECEIPT, self._receipts_owed.to_bytes(4)))
            self._receipts_owed, self._receipt_at = 0, now + _SECONDS_BETWEEN_RECEIPTS
        self.next_send_at = min(self._ping_at, self._receipt_at if self._receipts_owed else inf)

    def is_caught_up(self, now: float) -> bool:
        """Whether another LATEST frame would be read, and not wait behind earlier frames."""
        timeout = _SECONDS_TO_READ_THE_LATEST + (self._quickest if self._round_trips else 0)
        is_overdue = self._latest_sent_at and now - self._latest_sent_at[0] > timeout
        return not (self.stream.is_behind or is_overdue)

    def put_latest(self, framed: bytes, now: float) -> None:
        self.stream.put(framed)
        self._latest_sent_at.append(now)

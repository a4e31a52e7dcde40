"""What a line is built on: a stream of bytes each way, over sockets or in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from struct import Struct
from typing import Protocol

from .._messages import Cause
from .invitation import Invitation
from .tls import Identity

HEADER = Struct("<IB")
"""A frame's header: the length of the data that follows, and the frame's kind."""
ALIVE, JOIN, PACKET, LATEST, RECEIPT, PING, PONG, BYE, TICKET = range(9)
# A JOIN frame has the guest's secret, a byte of these flags, its ticket if any, and its hello.
SECRET_BYTES, WAS_ADMITTED, HAS_TICKET = 16, 1, 2
SECONDS_OF_SILENCE, SECONDS_TO_JOIN = 6, 10
MOST_BYTES_A_POLL = 2**21
MOST_PENDING = 256
"""How many connections may be in the handshake at once."""
_PIECE_BYTES = 2**16


def frame(kind: int, data: bytes = b"") -> bytes:
    return HEADER.pack(len(data), kind) + data


class Stream:
    """One connection. Frames wait here, shared with other streams, until the peer has room."""

    def __init__(self) -> None:
        self.end_cause: Cause | None = None
        """Why no more bytes will arrive, beyond the bytes that `take` still has."""
        self.is_behind = False
        """Whether the last flush left bytes unsent."""
        self.has_input = False
        """Whether there may be bytes to take, or an `end_cause` to report."""
        self._inbox = bytearray()
        self._queue: deque[bytes | Iterator[bytes]] = deque()
        # The bytes so far. The backlog is two counts because two threads change it.
        self.queued = self.dequeued = 0

    @property
    def backlog(self) -> int:
        return self.queued - self.dequeued

    @property
    def has_unsent(self) -> bool:
        return self.is_behind or bool(self._queue)

    @property
    def is_exhausted(self) -> bool:
        return self.end_cause is not None and not self._inbox

    def put(self, frame: bytes) -> int:
        """Queue a frame, and return the backlog."""
        self.queued += len(frame)
        self._queue.append(frame)
        return self.queued - self.dequeued

    def put_lazily(self, frames: Iterator[bytes]) -> None:
        """Queue frames that are made only when there is room, and so are no backlog.

        Another thread may make them.
        """
        self._queue.append(frames)

    def _next_piece(self) -> bytes:
        queue, parts, size = self._queue, [], 0
        while queue and size < _PIECE_BYTES:
            if isinstance(first := queue[0], bytes):
                self.dequeued += len(part := first)
                queue.popleft()
            elif not (part := next(first, b"")):
                queue.popleft()
            parts.append(part)
            size += len(part)
        return b"".join(parts)

    def discard_unsent(self) -> None:
        self._queue.clear()
        self.dequeued = self.queued

    def flush(self) -> None:
        """Send as much as the peer has room for, without blocking."""
        raise NotImplementedError

    def read(self) -> None:
        """Fetch what has arrived, as far as there is room, without blocking."""
        raise NotImplementedError

    def take(self) -> bytearray:
        """Hand over the bytes that have been read. Until then, the peer is held back."""
        taken, self._inbox, self.has_input = self._inbox, bytearray(), self.end_cause is not None
        return taken

    def close(self) -> None:
        """Close the stream. Queued frames are still sent, for a while."""
        raise NotImplementedError


class Acceptor(Protocol):
    """Accepts a host's connections, and reads and flushes their streams."""

    invitation: Invitation

    def poll(self) -> list[Stream]:
        """Read each stream, and return the new streams whose peers have shown the key."""

    def flush(self, streams: list[Stream]) -> None:
        """Flush these streams, which have something to send."""

    def close(self) -> None: ...


class Medium(Protocol):
    """A network and its clock: real sockets, or memory for tests."""

    def now(self) -> float: ...

    def listen(self, interface: str, port: int, identity: Identity) -> Acceptor: ...

    def dial(self, invitation: Invitation) -> Stream:
        """Connect without blocking. A failure becomes the stream's `end_cause`."""

    def drain(self, streams: list[Stream]) -> None:
        """Give closed streams a second to send their last frames, as the program may now end."""


chosen_medium: ContextVar[Medium] = ContextVar("chosen_medium")
"""The medium of the ends that are made from now on. If this is not set, they use sockets."""

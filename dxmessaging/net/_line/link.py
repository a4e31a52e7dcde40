"""What a line is built on: a stream of bytes each way, over sockets or in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from struct import Struct
from typing import Protocol

from .._messages import Cause
from .invitation import Invitation

HEADER = Struct("<IB")
"""Of a frame: the length of the rest, and its kind."""
ALIVE, KNOCK, PACKET, LATEST, RECEIPT, PING, PONG, BYE = range(8)
SECONDS_OF_SILENCE, SECONDS_TO_JOIN = 6, 10
MOST_BYTES_A_POLL, MOST_AT_THE_DOOR = 2**21, 256
_PIECE = 2**16


def frame(kind: int, data: bytes = b"") -> bytes:
    return HEADER.pack(len(data), kind) + data


class Link:
    """One connection. Frames wait here, shared with other links, until the peer has room."""

    def __init__(self) -> None:
        self.ending: Cause | None = None
        """Why no more will arrive, beyond what `take` still has."""
        self.is_behind = False
        """Whether the last flush left something."""
        self.has_news = False
        """Whether there may be something to take, or an ending."""
        self._inbox = bytearray()
        self._queue: deque[bytes | Iterator[bytes]] = deque()
        self.queued = self.dequeued = 0  # bytes so far: two counts, since two threads keep them

    @property
    def backlog(self) -> int:
        return self.queued - self.dequeued

    @property
    def has_unsent(self) -> bool:
        return self.is_behind or bool(self._queue)

    @property
    def has_run_out(self) -> bool:
        return self.ending is not None and not self._inbox

    def put(self, frame: bytes) -> int:
        """Returns the backlog."""
        self.queued += len(frame)
        self._queue.append(frame)
        return self.queued - self.dequeued

    def put_lazily(self, frames: Iterator[bytes]) -> None:
        """Each is made when there is room for it, maybe on another thread, and is no backlog."""
        self._queue.append(frames)

    def _next_piece(self) -> bytes:
        queue, parts, size = self._queue, [], 0
        while queue and size < _PIECE:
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
        """Send as much as the peer has room for. It never blocks."""
        raise NotImplementedError

    def read(self) -> None:
        """Fetch what has arrived, as far as there is room. It never blocks."""
        raise NotImplementedError

    def take(self) -> bytearray:
        """What has been read. While nobody takes it, the peer is held back."""
        taken, self._inbox, self.has_news = self._inbox, bytearray(), self.ending is not None
        return taken

    def close(self) -> None:
        """What has been put is still sent, for a while."""
        raise NotImplementedError


class Door(Protocol):
    """Where a host's links come from."""

    invitation: Invitation

    def poll(self) -> list[Link]:
        """Read what has come for its links, and return the new ones that have shown the key."""

    def flush(self, links: list[Link]) -> None:
        """Those of its links that have something to send."""

    def close(self) -> None: ...


class Medium(Protocol):
    def now(self) -> float: ...

    def listen(self, interface: str, port: int) -> Door: ...

    def dial(self, invitation: Invitation) -> Link:
        """It never blocks. A failure is the link's `ending`."""

    def drain(self, links: list[Link]) -> None:
        """Give closed links a second to send their last words, since the program may now end."""


chosen_medium: ContextVar[Medium] = ContextVar("chosen_medium")
"""For the ends that are made from now on. If there is none, they use sockets."""

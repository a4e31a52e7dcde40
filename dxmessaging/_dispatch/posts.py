"""The queue of posted messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from threading import RLock
from typing import Any

from .._core.errors import MessagingError
from .._core.messages import Message


@dataclass(slots=True)
class Post:
    kind: type[Message]
    message: Any
    address: object
    origin: Any  # for a tracer: where it was posted
    number: int = 0


class PostQueue:
    """Takes posts from any thread, and gives them back in order."""

    def __init__(self, lock: RLock) -> None:
        self.waiting: deque[Post] = deque()
        self._lock = lock
        self._posted = 0

    def put(self, post: Post, limit: int) -> None:
        with self._lock:
            if len(self.waiting) >= limit:
                raise MessagingError(
                    f"{len(self.waiting):,} posted messages are waiting. Call bus.flush() every "
                    "frame, or raise the limit with MessageBus(max_pending=...)."
                )
            post.number = self._posted = self._posted + 1
            self.waiting.append(post)

    def take_those_so_far(self) -> Iterator[Post]:
        """One at a time, so that after an error the rest stay queued."""
        waiting, last = self.waiting, self._posted
        while waiting:
            with self._lock:
                if not waiting or waiting[0].number > last:
                    return
                post = waiting.popleft()
            yield post

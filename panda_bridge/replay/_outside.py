"""Emits again what other threads posted, each at its place in its flush."""

from __future__ import annotations

from collections import defaultdict, deque
from functools import lru_cache
from typing import Any

from dxmessaging import BroadcastMessage, Message, MessageBus, TargetedMessage
from dxmessaging.engine import printable

from ._errors import ReplayDifference
from ._nodes import codec_for
from ._records import Outside


class OutsidePosts:
    def __init__(self) -> None:
        self._waiting: dict[int, deque[tuple[int, Outside]]] = defaultdict(deque)
        self._class_named = lru_cache(maxsize=256)(_class_named)

    def add(self, frame: int, posts: list[Outside]) -> None:
        for post in posts:
            self._waiting[post.bus].append((frame, post))

    def emit_due(self, bus: MessageBus, number: int, now: tuple[int, int, int]) -> None:
        """`now` is the frame, the flush, and the posts that this has emitted."""
        waiting = self._waiting.get(number)
        while waiting and (waiting[0][0], waiting[0][1].flush, waiting[0][1].after) <= now:
            post, codec = waiting.popleft()[1], codec_for(bus)
            try:
                message: Any = codec.decode(self._class_named(post.module, post.name), post.data)
                address = None if post.address is None else codec.unpack_address(post.address)
            except Exception as error:
                raise ReplayDifference(
                    printable(f"Frame {now[0]:,}: a posted {post.name} no longer fits. {error}")
                ) from None
            if isinstance(message, TargetedMessage):
                bus.emit_at(message, address)
            elif isinstance(message, BroadcastMessage):
                bus.emit_from(message, address)
            else:
                bus.emit(message)


def _class_named(module: str, name: str) -> Any:
    found, stack = [], [Message]
    while stack:
        stack += (classes := stack.pop().__subclasses__())
        found += [cls for cls in classes if cls.__qualname__ == name]
    if not found:
        raise LookupError("The game has no such class.")
    # A test imports what was run as a script. The newest, since slots make a dataclass twice.
    return max(reversed(found), key=lambda cls: cls.__module__ == module)

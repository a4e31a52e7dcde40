"""The queue of posted messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .._core.addresses import AddressPattern
from .._core.errors import MessagingError
from .._core.messages import BroadcastMessage, UntargetedMessage
from .._registry.entries import Entry
from .._registry.registry import Registry
from .._registry.tables import PLAIN_ADDRESSES
from .planning import all_entries, general_entries, own_entries, patterns_matching


@dataclass(slots=True, eq=False)
class Post:
    message: Any
    address: object
    origin: Any  # for a tracer: where it was posted
    is_outside: bool  # for a tap: whether another thread posted it
    number: int = 0
    # A broadcast is delivered even if its source dies first, so these note who listened there.
    source: object = None
    patterns: tuple[AddressPattern, ...] = ()
    last_listeners: tuple[Entry, ...] = ()
    only: Callable[[Entry], bool] | None = None
    """For a post from a saved game: which of the other listeners it is for."""


def nobody_else(entry: Entry) -> bool:
    return False


class PostQueue:
    """Takes posts from any thread, and gives them back in order."""

    def __init__(self, registry: Registry) -> None:
        self.waiting: deque[Post] = deque()
        self.by_source: dict[object, deque[Post]] = {}
        self._registry = registry
        self._posted = 0
        registry.posted_from, registry.source_dies = self.by_source, self.source_dies

    def put(self, post: Post, limit: int) -> None:
        registry = self._registry
        with registry.lock:
            if len(self.waiting) >= limit:
                raise MessagingError(
                    f"{len(self.waiting):,} posted messages are waiting. Call bus.flush() every "
                    "frame, or raise the limit with MessageBus(max_pending=...)."
                )
            if (
                isinstance(post.message, BroadcastMessage)
                and post.only is not nobody_else
                and registry.resolver is not PLAIN_ADDRESSES
            ):
                post.source = registry.resolver.resolve(post.address, BroadcastMessage)
                self._match(post)
                self.by_source.setdefault(post.source, deque()).append(post)
            post.number = self._posted = self._posted + 1
            self.waiting.append(post)

    def _match(self, post: Post) -> None:
        ancestry = type(post.message).__mro__
        post.patterns += patterns_matching(self._registry, ancestry, post.source, post.message)

    def source_dies(self, key: object) -> None:
        with self._registry.lock:
            for post in self.by_source.pop(key, ()):
                self._match(post)
                ancestry = frozenset(type(post.message).__mro__)
                post.last_listeners = (*own_entries(self._registry.find(key), ancestry),)
                post.source = None

    def key_of(self, post: Post) -> object:
        if post.address is None or isinstance(post.message, UntargetedMessage):
            return None
        return self._registry.resolver.resolve(post.address, BroadcastMessage)

    def listeners_of(self, post: Post, key: object) -> Iterable[Entry]:
        """The listeners that hear a post's source now, and those that did while the post waited."""
        registry, cls = self._registry, type(post.message)
        with registry.lock:
            entries = (
                *filter(post.only, all_entries(registry, cls, key, post.message)),
                *filter(post.only, general_entries(registry, cls.__mro__, post.patterns)),
                *post.last_listeners,
            )
        return {entry.age: entry for entry in entries if entry.is_live()}.values()

    def take_those_so_far(self) -> Iterator[Post]:
        """One at a time, so that after an error the rest stay queued."""
        return self._take_up_to(self._posted)

    def _take_up_to(self, last: int) -> Iterator[Post]:
        waiting = self.waiting
        while waiting:
            with self._registry.lock:
                if not waiting or waiting[0].number > last:
                    return
                post = waiting.popleft()
                if post.source is not None:
                    self.by_source[post.source].popleft()
                    if not self.by_source[post.source]:
                        del self.by_source[post.source]
            yield post

    def clear(self) -> None:
        self.waiting.clear()
        self.by_source.clear()

"""Records emits as trees of cause and effect."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from operator import attrgetter
from os import PathLike
from threading import Lock
from time import perf_counter
from typing import Any, Self

from .._bus import MessageBus
from .._core.addresses import check_address
from .._core.messages import OMITTED, Message
from .._default_bus import chosen_bus
from .._tracing.records import EmitRecord
from .._tracing.traced_emit import TracedEmit
from .._tracing.tracer import Watcher
from ._chrome import save_chrome_trace


class _Collector(Watcher):
    """Keeps the newest trees, within a limit on their records."""

    def __init__(self, limit: int, on_emit: Callable[[EmitRecord], object] | None) -> None:
        self.trees: OrderedDict[EmitRecord, int] = OrderedDict()  # each root, and its size
        self.dropped = 0
        self._room = limit
        self._on_emit = on_emit
        self._lock = Lock()
        self._since = perf_counter()

    def ended(self, record: TracedEmit) -> None:
        root: EmitRecord | None = record
        size = record.size
        if record.root is not None:
            root, size = record.root, record.root.size
            if record.root.started < self._since:
                # Its tree began before this recording, so the record may be a root here.
                root = record if record.caused_at < self._since else None
                size = sum(1 + len(emit.calls) for emit in record.walk()) if root else 0
            elif not record.posted:
                root = None  # its root has yet to end
        if root is not None:
            trees = self.trees
            with self._lock:
                room = self._room - size
                if root is not record:  # a post has made an earlier tree grow
                    room += trees.get(root, 0)
                trees[root] = size
                while room < 0 and len(trees) > 1:
                    room += trees.popitem(False)[1]
                    self.dropped += 1
                self._room = room
        if self._on_emit is not None:
            self._on_emit(record)

    def roots(self) -> list[EmitRecord]:
        with self._lock:
            return sorted(self.trees, key=attrgetter("started"))

    def clear(self) -> None:
        with self._lock:
            self._room += sum(self.trees.values())
            self.trees.clear()
            self.dropped = 0


class Recording:
    """The emits of a bus, from `trace` until `stop()` or the end of its `with` block.

    It prints as an indented tree. Iterating gives every emit, each cause before its effects.
    """

    def __init__(self, bus: MessageBus, collector: Any) -> None:
        """Only `trace` makes one."""
        self._bus = bus
        self._collector: _Collector = collector

    @property
    def roots(self) -> list[EmitRecord]:
        """The emits that no other emit caused, oldest first."""
        return self._collector.roots()

    @property
    def dropped(self) -> int:
        """How many of the oldest roots were let go to stay within the limit."""
        return self._collector.dropped

    def filter(self, *message_types: type[Message], address: object = OMITTED) -> Recording:
        """A copy with only the trees in which an emit has one of these classes and this address.

        `address` is the address itself, or the text that the trace shows for it, or that text's
        ending after a slash.
        """
        if address is not OMITTED:
            check_address(address)

        def matches(record: EmitRecord) -> bool:
            return issubclass(record.message_type, message_types or Message) and (
                address is OMITTED or (record._note is not None and record._note.matches(address))
            )

        copy = _Collector(0, None)
        copy.trees.update((root, 0) for root in self.roots if any(map(matches, root.walk())))
        return Recording(self._bus, copy)

    def save(self, file: str | PathLike[str]) -> None:
        """Write it in the Chrome trace format, which ui.perfetto.dev opens."""
        save_chrome_trace(self.roots, file)

    def clear(self) -> None:
        """Forget what has been recorded so far."""
        self._collector.clear()

    def stop(self) -> None:
        """Stop recording, and keep what there is. May be repeated."""
        self._bus._tracer.watch(self._collector, False)

    def __iter__(self) -> Iterator[EmitRecord]:
        return (record for root in self.roots for record in root.walk())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __str__(self) -> str:
        earlier = [f"({self.dropped:,} earlier emits were dropped)"] if self.dropped else []
        return "\n".join([*earlier, *map(str, self.roots)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()


def trace(
    bus: MessageBus | None = None,
    *,
    limit: int = 100_000,
    on_emit: Callable[[EmitRecord], object] | None = None,
    reasons: bool | Callable[[EmitRecord], bool] = False,
) -> Recording:
    """Start recording a bus, by default the global one. What is delivered does not change.

    Past `limit` records of emits and listener calls, the oldest trees are dropped. `on_emit` is
    given each emit's record as that emit ends. `reasons` has `explain`'s near misses noted for each
    unheard emit, or for those that it returns True for, which takes a look at every registration.
    """
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number above 0, not {limit!r}.")
    bus = chosen_bus(bus)
    collector = _Collector(limit, on_emit)
    if reasons:
        collector.wants_reasons = reasons if callable(reasons) else lambda record: True
    bus._tracer.watch(collector, True)
    return Recording(bus, collector)

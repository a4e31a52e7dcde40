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
from .._for_diagnostics import has_address, tracer_of
from .._tracing.records import EmitRecord
from .._tracing.traced_emit import TracedEmit
from .._tracing.tracer import Watcher
from ._chrome import save_chrome_trace


class _Collector(Watcher):
    """Keeps the newest trees of emits, within a limit on the number of their records."""

    def __init__(self, limit: int, on_emit: Callable[[EmitRecord], object] | None) -> None:
        self.tree_sizes: OrderedDict[EmitRecord, int] = OrderedDict()
        self.dropped = 0
        self._room = limit
        self._on_emit = on_emit
        self._lock = Lock()
        self._since = perf_counter()

    def ended(self, record: TracedEmit) -> None:
        """Keep the tree that this emit completes or has grown, and drop the oldest trees."""
        root: EmitRecord | None = record
        size = record.tree_size
        if record.root is not None:
            root, size = record.root, record.root.tree_size
            if record.root.started < self._since:
                # The emit's tree began before this recording, so the emit may be a root here.
                root = record if record.parent_started < self._since else None
                size = sum(1 + len(emit.calls) for emit in record.walk()) if root else 0
            elif not record.posted:
                # The tree is kept later, when its root ends.
                root = None
        if root is not None:
            tree_sizes = self.tree_sizes
            with self._lock:
                room = self._room - size
                if root is not record:
                    # A post has grown an earlier tree, whose old size is already counted.
                    room += tree_sizes.get(root, 0)
                tree_sizes[root] = size
                while room < 0 and len(tree_sizes) > 1:
                    room += tree_sizes.popitem(False)[1]
                    self.dropped += 1
                self._room = room
        if self._on_emit is not None:
            self._on_emit(record)

    def roots(self) -> list[EmitRecord]:
        with self._lock:
            return sorted(self.tree_sizes, key=attrgetter("started"))

    def clear(self) -> None:
        with self._lock:
            self._room += sum(self.tree_sizes.values())
            self.tree_sizes.clear()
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
                address is OMITTED or has_address(record, address)
            )

        copy = _Collector(0, None)
        copy.tree_sizes.update((root, 0) for root in self.roots if any(map(matches, root.walk())))
        return Recording(self._bus, copy)

    def save(self, file: str | PathLike[str]) -> None:
        """Write the recording in the Chrome trace format, which ui.perfetto.dev opens."""
        save_chrome_trace(self.roots, file)

    def clear(self) -> None:
        """Forget what has been recorded so far."""
        self._collector.clear()

    def stop(self) -> None:
        """Stop recording, and keep the records so far. May be repeated."""
        tracer_of(self._bus).watch(self._collector, False)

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
    given each emit's record as that emit ends. `reasons=True` notes `explain`'s near misses for
    each unheard emit, which takes a look at every registration. A function chooses such emits.
    """
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number above 0, not {limit!r}.")
    bus = chosen_bus(bus)
    collector = _Collector(limit, on_emit)
    if reasons:
        collector.wants_reasons = reasons if callable(reasons) else lambda record: True
    tracer_of(bus).watch(collector, True)
    return Recording(bus, collector)

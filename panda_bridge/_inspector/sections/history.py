"""The emits that the inspector keeps, within a limit on their number and their age."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from operator import attrgetter
from threading import RLock

from dxmessaging.diagnostics import EmitRecord

from ..text_field import TextFilter

# Emits and listener calls both count as records.
_MOST_RECORDS = 20_000
# A larger tree counts as this many records, so that one such tree cannot empty the history.
_HEAVIEST_TREE = 500
_MOST_SERIES = 1000
# A message that comes back after this long starts a new series.
QUIET_SECONDS = 1.0


@dataclass(slots=True, eq=False)
class KeptEmit:
    """`root` heads the emit's tree. `weight` counts the records that are kept for this emit."""

    record: EmitRecord
    root: EmitRecord
    frame: int
    weight: int = 1
    # What the filter searches. It is made when a filter first needs it.
    text: str = ""


@dataclass(slots=True, eq=False)
class EmitSeries:
    """Similar emits that follow each other closely, oldest first."""

    key: tuple[type, str, str]
    latest: EmitRecord
    emits: deque[KeptEmit] = field(default_factory=deque)
    weight: int = 0
    # How many of the series' emits were let go for lack of room.
    dropped: int = 0
    # The latest emit whose reasons were found.
    explained: EmitRecord | None = None

    def matching(self, wanted: TextFilter) -> list[KeptEmit]:
        """A pass for each word is several times quicker than `wanted.matches` for each emit."""
        emits = [*self.emits]
        for emit in emits if wanted.words else ():
            emit.text = emit.text or searched_text(emit.record).casefold()
        for word, is_wanted in wanted.words:
            emits = [emit for emit in emits if (word in emit.text) is is_wanted]
        return emits


def searched_text(record: EmitRecord) -> str:
    return f"{record.title} {record.sender} {record.outcome.removeprefix('delivered')}"


def _key_of(record: EmitRecord) -> tuple[type, str, str]:
    return record.message_type, record.sender, record.outcome


class History:
    def __init__(self) -> None:
        # The series with the latest emit comes last.
        self.series: dict[EmitSeries, None] = {}
        self._by_key: dict[tuple[type, str, str], EmitSeries] = {}
        # Any thread may emit, and each has its own tree under way.
        self._awaiting_root: dict[int, list[tuple[EmitSeries, KeptEmit]]] = {}
        self._weight, self._lock = 0, RLock()

    def series_like(self, record: EmitRecord) -> EmitSeries | None:
        return self._by_key.get(_key_of(record))

    def add(self, record: EmitRecord, frame: int) -> tuple[EmitSeries, KeptEmit]:
        series = self._by_key.get(key := _key_of(record))
        if series is None or record.started - series.latest.started > QUIET_SECONDS:
            series = self._by_key[key] = EmitSeries(key, record)
        series.latest = record
        added = series, KeptEmit(record, record, frame)
        self._awaiting_root.setdefault(record.thread, []).append(added)
        # A root emit ends after all the emits inside it, so only now is their root known.
        if not record.depth:
            with self._lock:
                self._keep_tree(record)
        return added

    def _keep_tree(self, root: EmitRecord) -> None:
        """Put a tree's emits into their series, and make room for them."""
        tree, size = self._awaiting_root.pop(root.thread), 0
        for series, emit in tree:
            emit.root = root
            self.series[series] = self.series.pop(series, None)
            series.emits.append(emit)
            series.weight += 1
            size += 1 + len(emit.record.calls)
        self._weight += len(tree)
        # Any one emit keeps its whole tree in memory, so each series' last emit is charged for it.
        rest = min(size, _HEAVIEST_TREE) - 1
        for series, emit in dict(tree).items():
            emit.weight += rest
            series.weight += rest
            self._weight += rest
        while len(self.series) > _MOST_SERIES:
            oldest = next(iter(self.series))
            self._drop(oldest, len(oldest.emits))
        while self._weight > _MOST_RECORDS:
            # The commonest message gives way, so that footsteps do not push out a death.
            heaviest = max(self.series, key=attrgetter("weight"))
            self._drop(heaviest, len(heaviest.emits) // 16 + 1)

    def forget_before(self, frame: int) -> None:
        with self._lock:
            for series in [*self.series]:
                while series.emits and series.emits[0].frame < frame:
                    self._drop(series, 1)
                    series.dropped = 0

    def _drop(self, series: EmitSeries, count: int) -> None:
        weight = sum(series.emits.popleft().weight for _ in range(count))
        series.weight -= weight
        series.dropped += count
        self._weight -= weight
        if not series.emits:
            del self.series[series]
            if self._by_key.get(series.key) is series:
                del self._by_key[series.key]

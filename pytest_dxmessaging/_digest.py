"""The trace in a failure's report, with repeats merged so that they crowd nothing out."""

from __future__ import annotations

from dataclasses import dataclass, field
from threading import Lock

from dxmessaging.diagnostics import EmitRecord

_MOST_GROUPS, _MOST_VARIANTS, _MOST_LINES = 40, 5, 30


@dataclass
class _EmitGroup:
    """The emits of one class from one line."""

    variants: dict[object, tuple[EmitRecord, int]] = field(default_factory=dict)
    dropped: int = 0


class Digest:
    """Keeps the latest few different emits of each group, and counts the rest."""

    def __init__(self) -> None:
        self._groups: dict[object, _EmitGroup] = {}
        self._lock = Lock()

    def add(self, record: EmitRecord) -> None:
        if not record.depth:
            with self._lock:
                self._add(record)

    def _add(self, record: EmitRecord) -> None:
        key = (record.message_type, record.file, record.line, record.outcome)
        group = self._groups[key] = self._groups.pop(key, _EmitGroup())
        shape = tuple((emit.title, len(emit.calls)) for emit in record.walk())
        _, count = group.variants.pop(shape, (record, 0))
        group.variants[shape] = (record, count + 1)
        if len(group.variants) > _MOST_VARIANTS:
            group.dropped += group.variants.pop(next(iter(group.variants)))[1]
        if len(self._groups) > _MOST_GROUPS:
            del self._groups[next(iter(self._groups))]

    def __str__(self) -> str:
        trees = []
        for group in list(self._groups.values()):
            dropped = f" (after {group.dropped:,} others from this line)" if group.dropped else ""
            for record, count in list(group.variants.values()):
                first, *rest = str(record).split("\n")
                if len(rest) > _MOST_LINES:
                    rest[_MOST_LINES:] = [f"  ... and {len(rest) - _MOST_LINES:,} more lines"]
                repeats = f" ({count:,} times)" if count > 1 else ""
                trees.append((record.started, "\n".join([first + repeats + dropped, *rest])))
                dropped = ""
        return "\n".join(text for _, text in sorted(trees))

"""The trace in a failure's report, with repeats merged so that they crowd nothing out."""

from __future__ import annotations

from dataclasses import dataclass, field
from threading import Lock

from dxmessaging.diagnostics import EmitRecord

_MOST_KINDS, _MOST_VARIANTS, _MOST_LINES = 40, 5, 30


@dataclass
class _Kind:
    """The emits of one class from one line."""

    variants: dict[object, tuple[EmitRecord, int]] = field(default_factory=dict)
    earlier: int = 0


class Digest:
    """Keeps the latest few different emits of each kind, and counts the rest."""

    def __init__(self) -> None:
        self._kinds: dict[object, _Kind] = {}
        self._lock = Lock()

    def add(self, record: EmitRecord) -> None:
        if not record.depth:
            with self._lock:
                self._add(record)

    def _add(self, record: EmitRecord) -> None:
        key = (record.message_type, record.file, record.line, record.outcome)
        kind = self._kinds[key] = self._kinds.pop(key, _Kind())
        shape = tuple((emit.title, len(emit.calls)) for emit in record.walk())
        _, count = kind.variants.pop(shape, (record, 0))
        kind.variants[shape] = (record, count + 1)
        if len(kind.variants) > _MOST_VARIANTS:
            kind.earlier += kind.variants.pop(next(iter(kind.variants)))[1]
        if len(self._kinds) > _MOST_KINDS:
            del self._kinds[next(iter(self._kinds))]

    def __str__(self) -> str:
        trees = []
        for kind in list(self._kinds.values()):
            earlier = f" (after {kind.earlier:,} others from this line)" if kind.earlier else ""
            for record, count in list(kind.variants.values()):
                first, *rest = str(record).split("\n")
                if len(rest) > _MOST_LINES:
                    rest[_MOST_LINES:] = [f"  ... and {len(rest) - _MOST_LINES:,} more lines"]
                repeats = f" ({count:,} times)" if count > 1 else ""
                trees.append((record.started, "\n".join([first + repeats + earlier, *rest])))
                earlier = ""
        return "\n".join(text for _, text in sorted(trees))

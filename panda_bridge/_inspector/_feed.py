"""The live list of messages, with repeats merged, and the causal tree of the selected one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from dxmessaging.diagnostics import CallRecord, EmitRecord

from ._rows import ACCENT, BAD, DIM, TEXT, WARN, Row

_MOST_LINES = 200
_QUIET_SECONDS = 1.0  # a message that comes back after this long starts a new line
_COLOURS = {"delivered": TEXT, "unheard": DIM, "cancelled": WARN}


@dataclass(slots=True, eq=False)
class _Line:
    latest: EmitRecord
    root: EmitRecord
    count: int = 0


class Feed:
    def __init__(self) -> None:
        self.paused = False
        self.filter = ""
        self._lines: list[_Line] = []
        self._merging: dict[tuple[type, str, str], _Line] = {}
        self._awaiting_root: dict[_Line, None] = {}
        self._selected: tuple[_Line, EmitRecord, EmitRecord] | None = None

    def add(self, record: EmitRecord) -> None:
        if self.paused:
            return
        if not self.filter or self._matches(record):
            key = (record.message_type, record.sender, record.outcome)
            line = self._merging.get(key)
            if line is None or record.started - line.latest.started > _QUIET_SECONDS:
                line = self._merging[key] = _Line(record, record)
                self._lines.append(line)
                if len(self._lines) > _MOST_LINES:
                    oldest = min(self._lines, key=lambda other: other.latest.started)
                    self._lines.remove(oldest)
                    self._merging = {k: v for k, v in self._merging.items() if v is not oldest}
            line.latest = line.root = record
            line.count += 1
            self._awaiting_root[line] = None
        if not record.depth:  # an emit ends after all those inside it
            while self._awaiting_root:
                self._awaiting_root.popitem()[0].root = record

    def _matches(self, record: EmitRecord) -> bool:
        return self.filter.casefold() in f"{record.title} {record.sender}".casefold()

    def rows(self) -> list[Row]:
        """Newest first."""
        return [
            Row(
                _title(line.latest),
                f"x{line.count:,}" if line.count > 1 else "",
                _COLOURS.get(line.latest.outcome, BAD),
                ACCENT,
                selected=self._selected is not None and self._selected[0] is line,
                click=partial(self._select, line),
            )
            for line in reversed(self._lines)
            if self._matches(line.latest)
        ]

    def _select(self, line: _Line) -> None:
        self._selected = (line, line.latest, line.root)

    def causes(self) -> list[Row]:
        if self._selected is None:
            return [Row("Click a message above.", colour=DIM)]
        _, chosen, root = self._selected
        rows: list[Row] = []
        stack: list[tuple[EmitRecord | CallRecord, int]] = [(root, 0)]
        while stack and len(rows) < 1000:
            item, depth = stack.pop()
            if isinstance(item, EmitRecord):
                note = item.outcome if item.outcome != "delivered" else "" if depth else item.sender
                colour = _COLOURS.get(item.outcome, BAD)
                rows.append(Row(_title(item), note, colour, indent=depth, selected=item is chosen))
                stack += [(call, depth + 1) for call in reversed(item.calls)]
            else:
                text = f"{item.listener} {item.verdict}"
                rows.append(Row(text, f"{item.duration * 1000:.2f} ms", ACCENT, indent=depth))
                stack += [(emit, depth + 1) for emit in reversed(item.emits)]
        return rows


def _title(record: EmitRecord) -> str:
    """Short enough for a narrow list: the node's own name, and long fields left to the end."""
    name = record.message_type.__name__
    fields = re.sub(r"(\.\d\d)\d+", r"\1", record.message.removeprefix(name)).removesuffix("()")
    if not record.address:
        return name + fields
    word = record.title[len(record.message) :].split()[0]
    return f"{name} {word} {record.address.rpartition('/')[2]}  {fields}"

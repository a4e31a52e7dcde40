"""The live list of messages, with repeats merged, and the causal tree of the selected one."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from functools import partial

from dxmessaging.diagnostics import CallRecord, EmitRecord

from .rows import ACCENT, BAD, DIM, TEXT, WARN, Row

_MOST_LINES = 200
_MOST_RECENT = 2000
_QUIET_SECONDS = 1.0  # a message that comes back after this long starts a new line
_COLOURS = {"delivered": TEXT, "unheard": DIM, "cancelled": WARN}


@dataclass(slots=True, eq=False)
class _Line:
    latest: EmitRecord
    root: EmitRecord
    count: int = 0
    many_addresses: bool = False


class Feed:
    def __init__(self) -> None:
        self.paused = False
        self.filter = ""
        self._lines: list[_Line] = []
        self._merging: dict[tuple[type, str, str], _Line] = {}
        self._recent: deque[tuple[_Line, EmitRecord]] = deque(maxlen=_MOST_RECENT)
        self._awaiting_root: dict[_Line, None] = {}
        self._selected: tuple[_Line, EmitRecord, EmitRecord] | None = None

    def add(self, record: EmitRecord) -> None:
        if self.paused:
            return
        key = (record.message_type, record.sender, record.outcome)
        line = self._merging.get(key)
        if line is None or record.started - line.latest.started > _QUIET_SECONDS:
            line = self._merging[key] = _Line(record, record)
            self._lines.append(line)
            if len(self._lines) > _MOST_LINES:
                oldest = min(self._lines, key=lambda other: other.latest.started)
                self._lines.remove(oldest)
                self._merging = {k: v for k, v in self._merging.items() if v is not oldest}
        if record.address != line.latest.address:
            line.many_addresses = True
        line.latest = line.root = record
        line.count += 1
        self._recent.append((line, record))
        self._awaiting_root[line] = None
        if not record.depth:  # an emit ends after all those inside it
            while self._awaiting_root:
                self._awaiting_root.popitem()[0].root = record

    def rows(self) -> list[Row]:
        """Newest first. Of a line that a filter matches only in part, the latest emits count."""
        wanted = self.filter.casefold()
        parts: dict[_Line, list[EmitRecord]] = {}
        for line, record in self._recent.copy() if wanted else ():
            if line.many_addresses and wanted in record.title.casefold():
                parts.setdefault(line, []).append(record)
        rows = []
        for line in reversed(self._lines):
            latest = line.latest
            common = latest.message_type.__name__ if line.many_addresses else latest.title
            if wanted in f"{common} {latest.sender}".casefold():
                rows.append(self._row(line, latest, line.count, line.many_addresses))
            elif part := parts.get(line):
                many = len({record.address for record in part}) > 1
                rows.append(self._row(line, part[-1], len(part), many))
        return rows

    def _row(self, line: _Line, record: EmitRecord, count: int, many_addresses: bool) -> Row:
        return Row(
            _title(record, many_addresses),
            f"x{count:,}" if count > 1 else "",
            _COLOURS.get(record.outcome, BAD),
            ACCENT,
            selected=self._selected is not None and self._selected[0] is line,
            click=partial(
                self._select, line, record, line.root if record is line.latest else record
            ),
        )

    def _select(self, line: _Line, record: EmitRecord, root: EmitRecord) -> None:
        self._selected = (line, record, root)

    def causes(self) -> list[Row]:
        if self._selected is None:
            return [Row("Click a message above.", colour=DIM)]
        _, chosen, root = self._selected
        rows: list[Row] = []
        stack: list[tuple[EmitRecord | CallRecord, int]] = [(root, 0)]
        while stack and len(rows) < 1000:
            item, depth = stack.pop()
            if isinstance(item, EmitRecord):
                note = item.outcome
                if note == "delivered":
                    note = "" if depth else item.sender.partition("._")[0]
                colour = _COLOURS.get(item.outcome, BAD)
                rows.append(Row(_title(item), note, colour, indent=depth, selected=item is chosen))
                stack += [(call, depth + 1) for call in reversed(item.calls)]
            else:
                text = f"{item.listener} {item.verdict}"
                rows.append(Row(text, f"{item.duration * 1000:.2f} ms", ACCENT, indent=depth))
                stack += [(emit, depth + 1) for emit in reversed(item.emits)]
        return rows


def _title(record: EmitRecord, many_addresses: bool = False) -> str:
    """Short enough for a narrow list: the node's own name, and long fields left to the end."""
    name = record.message_type.__name__
    fields = re.sub(r"(\.\d\d)\d+", r"\1", record.message.removeprefix(name)).removesuffix("()")
    if not record.address:
        return name + fields
    word = record.title[len(record.message) :].split()[0]
    if many_addresses:
        return f"{name} {word} several"
    return f"{name} {word} {record.address.rpartition('/')[2]}  {fields}"

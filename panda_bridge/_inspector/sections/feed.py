"""The live list of messages, with repeats merged, and the selected message's tree of causes."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from functools import partial
from os.path import basename
from time import perf_counter

from dxmessaging.diagnostics import CallRecord, EmitRecord

from ..rows import ACCENT, BAD, DIM, TEXT, WARN, Row, wrapped

_MOST_LINES = 200
_MOST_RECENT = 2000
# A message that comes back after this long starts a new line.
_QUIET_SECONDS = 1.0
# Finding why an emit was unheard looks at every registration, so only this share of time is spent.
_TIME_SHARE_FOR_REASONS = 0.05
_COLOURS = {"delivered": TEXT, "unheard": DIM, "cancelled": WARN}


@dataclass(slots=True, eq=False)
class _FeedLine:
    """A run of similar emits. `explained` is the latest of them whose reasons were found."""

    latest: EmitRecord
    root: EmitRecord
    count: int = 0
    many_addresses: bool = False
    explained: EmitRecord | None = None


def _key_of(record: EmitRecord) -> tuple[type, str, str]:
    """What the emits of one line have in common."""
    return record.message_type, record.sender, record.outcome


class Feed:
    def __init__(self) -> None:
        self.frozen = self.breaks = False
        self.filter = ""
        self.clear()

    def clear(self) -> None:
        # The remark says why the game is held.
        self.remark = ""
        self._awaiting_reasons: EmitRecord | None = None
        self._next_search_time = 0.0
        self._break_match: tuple[_FeedLine, EmitRecord] | None = None
        # The line with the latest emit comes last.
        self._lines: dict[_FeedLine, None] = {}
        self._lines_by_key: dict[tuple[type, str, str], _FeedLine] = {}
        self._recent: deque[tuple[_FeedLine, EmitRecord]] = deque(maxlen=_MOST_RECENT)
        self._awaiting_root: dict[_FeedLine, None] = {}
        self._selected: tuple[_FeedLine, EmitRecord, EmitRecord] | None = None

    @property
    def selected_emit(self) -> EmitRecord | None:
        return self._selected[1] if self._selected else None

    def _is_match(self, record: EmitRecord) -> bool:
        return self.filter.strip().casefold() in f"{record.title} {record.sender}".casefold()

    def wants_reasons(self, record: EmitRecord) -> bool:
        line = self._lines_by_key.get(_key_of(record))
        known = line and line.explained
        is_due = not known or record.started - known.started > _QUIET_SECONDS
        if (is_due and perf_counter() >= self._next_search_time and not self.frozen) or (
            self.breaks and self._break_match is None and self._is_match(record)
        ):
            self._awaiting_reasons = record
        return self._awaiting_reasons is record

    def add(self, record: EmitRecord, may_break: bool) -> bool:
        """Merge an emit into its line. Returns whether the game should be held."""
        breaks = self.breaks and may_break and self._is_match(record)
        if self.frozen and not breaks and self._break_match is None:
            return False
        key = _key_of(record)
        line = self._lines_by_key.get(key)
        if line is None or record.started - line.latest.started > _QUIET_SECONDS:
            line = self._lines_by_key[key] = _FeedLine(record, record)
        self._lines[line] = self._lines.pop(line, None)
        if len(self._lines) > _MOST_LINES:
            del self._lines[oldest := next(iter(self._lines))]
            if self._lines_by_key[_key_of(oldest.latest)] is oldest:
                del self._lines_by_key[_key_of(oldest.latest)]
        if record.address != line.latest.address:
            line.many_addresses = True
        line.latest = line.root = record
        line.count += 1
        if self._awaiting_reasons is record:
            line.explained, now = record, perf_counter()
            spent = now - record.started - record.duration
            # Finding reasons is slow in a large scene, so the next search waits in proportion.
            wait = spent / _TIME_SHARE_FOR_REASONS
            self._next_search_time = max(self._next_search_time, now - 2) + wait
        if breaks:
            self._break_match = line, record
        self._recent.append((line, record))
        self._awaiting_root[line] = None
        # A root emit ends after all the emits inside it, so only now is their root known.
        if not record.depth:
            while self._awaiting_root:
                self._awaiting_root.popitem()[0].root = record
            if self._break_match is not None:
                self._selected, self._break_match = (*self._break_match, record), None
        return breaks

    def rows(self) -> list[Row]:
        """Newest first. If the filter matches only some emits of a line, the recent ones count."""
        wanted = self.filter.strip().casefold()
        parts: dict[_FeedLine, list[EmitRecord]] = {}
        for line, record in self._recent.copy() if wanted else ():
            if line.many_addresses and wanted in record.title.casefold():
                parts.setdefault(line, []).append(record)
        rows = []
        for line in reversed([*self._lines]):
            latest = line.latest
            common = latest.message_type.__name__ if line.many_addresses else latest.title
            if wanted in f"{common} {latest.sender}".casefold():
                rows.append(self._row(line, latest, line.count, line.many_addresses))
            elif part := parts.get(line):
                many = len({record.address for record in part}) > 1
                rows.append(self._row(line, part[-1], len(part), many))
        return rows

    def _row(self, line: _FeedLine, record: EmitRecord, count: int, many_addresses: bool) -> Row:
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

    def _select(self, line: _FeedLine, record: EmitRecord, root: EmitRecord) -> None:
        self._selected = (line, record, root)

    def causes(self) -> list[Row]:
        """The remark, the selected emit's details, and the tree that the emit is in."""
        rows = [row for text in self.remark.splitlines() for row in wrapped(text, WARN)]
        if self._selected is None:
            return rows or [Row("Click a message above.", colour=DIM)]
        line, emit, root = self._selected
        rows += _details(emit, line.explained)
        stack: list[tuple[EmitRecord | CallRecord, int]] = [(root, 0)]
        while stack and len(rows) < 1000:
            item, depth = stack.pop()
            if isinstance(item, EmitRecord):
                note = item.outcome
                if note == "delivered":
                    note = "" if depth else item.sender.partition("._")[0]
                colour = _COLOURS.get(item.outcome, BAD)
                rows.append(Row(_title(item), note, colour, indent=depth, selected=item is emit))
                stack += [(call, depth + 1) for call in reversed(item.calls)]
            else:
                text = f"{item.listener} {item.verdict}"
                rows.append(Row(text, f"{item.duration * 1000:.2f} ms", ACCENT, indent=depth))
                stack += [(effect, depth + 1) for effect in reversed(item.emits)]
        return rows


def _details(record: EmitRecord, explained: EmitRecord | None) -> list[Row]:
    rows = wrapped(f"Sent by {record.sender} ({basename(record.file)}:{record.line})", TEXT)
    rows += wrapped(record.title[len(record.message) :].strip(), TEXT)
    if record.outcome == "unheard":
        if record.reasons or explained is None or explained.address == record.address:
            explained = record if record.reasons else explained
        else:
            rows += wrapped(f"A similar one, at {explained.address}:", DIM)
        reasons = explained.reasons if explained else ("The next one will bring the reasons.",)
        for reason in reasons or ("Nothing listens for it, there or nearby.",):
            rows += wrapped(reason, WARN, 1)
    return rows


def _title(record: EmitRecord, many_addresses: bool = False) -> str:
    """A title for a narrow list: the node's name without its path, and the fields at the end."""
    name = record.message_type.__name__
    fields = re.sub(r"(\.\d\d)\d+", r"\1", record.message.removeprefix(name)).removesuffix("()")
    if not record.address:
        return name + fields
    word = record.title[len(record.message) :].split()[0]
    if many_addresses:
        return f"{name} {word} several"
    return f"{name} {word} {record.address.rpartition('/')[2]}  {fields}"

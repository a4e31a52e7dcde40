"""The list of messages, with repeats merged, and the selected message's tree of causes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import NamedTuple

from dxmessaging.diagnostics import CallRecord, EmitRecord

from ..rows import ACCENT, BAD, DIM, TEXT, WARN, Row, wrapped
from ..text_field import TextFilter
from .history import QUIET_SECONDS, EmitSeries, History, KeptEmit, searched_text

# A series with more addresses than this has one row, which opens into a row for each address.
_MOST_ADDRESSES = 6
# Finding why an emit was unheard looks at every registration, so only this share of time is spent.
_TIME_SHARE_FOR_REASONS = 0.05
_COLOURS = {"delivered": TEXT, "unheard": DIM, "cancelled": WARN}


class _FeedLine(NamedTuple):
    """Emits that share a row. `part` is their address, None for many, or the one emit."""

    series: EmitSeries
    part: str | KeptEmit | None
    emits: list[KeptEmit]
    indent: int = 0

    def ended(self) -> float:
        return (record := self.emits[-1].record).started + record.duration

    def by_address(self, indent: int) -> list[_FeedLine]:
        parts: dict[str, list[KeptEmit]] = {}
        for emit in self.emits:
            parts.setdefault(emit.record.address, []).append(emit)
        return [_FeedLine(self.series, *part, indent) for part in parts.items()]


class Feed:
    def __init__(self, wanted: TextFilter) -> None:
        self.frozen = self.breaks = False
        self._wanted = wanted
        self.history = History()
        self._awaiting_reasons: EmitRecord | None = None
        self._next_search_time = 0.0
        self.deselect()

    def deselect(self) -> None:
        # The remark says why the game is held.
        self.remark = ""
        self._selected: tuple[EmitSeries, KeptEmit] | None = None
        # A line is known by its series and its part.
        self._selected_line: tuple[object, ...] = ()
        self._open_lines: set[tuple[object, ...]] = set()
        self._is_breaking = False

    @property
    def selected_emit(self) -> KeptEmit | None:
        return self._selected[1] if self._selected else None

    def wants_reasons(self, record: EmitRecord) -> bool:
        series = self.history.series_like(record)
        known = series and series.explained
        is_due = not known or record.started - known.started > QUIET_SECONDS
        if (is_due and perf_counter() >= self._next_search_time and not self.frozen) or (
            not self._is_breaking and self._is_break(record)
        ):
            self._awaiting_reasons = record
        return self._awaiting_reasons is record

    def _is_break(self, record: EmitRecord) -> bool:
        return self.breaks and self._wanted.matches(searched_text(record))

    def add(self, record: EmitRecord, frame: int, may_break: bool) -> bool:
        """Keep an emit. Returns whether the game should be held."""
        breaks = may_break and self._is_break(record)
        # A frozen list still takes a break's emit, and the emits that it is inside.
        if self.frozen and not (breaks or self._is_breaking):
            return False
        series, emit = self.history.add(record, frame)
        if self._awaiting_reasons is record:
            series.explained, now = record, perf_counter()
            spent = now - record.started - record.duration
            # Finding reasons is slow in a large scene, so the next search waits in proportion.
            wait = spent / _TIME_SHARE_FOR_REASONS
            self._next_search_time = max(self._next_search_time, now - 2) + wait
        if breaks:
            self._selected, self._selected_line = (series, emit), (series, record.address)
        self._is_breaking = (breaks or self._is_breaking) and record.depth > 0
        return breaks

    def rows(self, first: int, count: int) -> tuple[list[Row], int]:
        """`count` rows from `first`, newest first, and the number of all rows."""
        tops = []
        for series in [*self.history.series]:
            whole = _FeedLine(series, None, series.matching(self._wanted))
            tops += [whole] if _has_many_addresses(whole.emits) else whole.by_address(0)
        lines = [*self._with_their_parts(tops)]
        if not lines and self._wanted.words:
            return [Row("No message matches the filter.", colour=DIM)], 1
        return [self._row(line) for line in lines[first : first + count]], len(lines)

    def _with_their_parts(self, lines: list[_FeedLine]) -> Iterator[_FeedLine]:
        """Newest first. An open line is followed by its addresses, or else by its emits."""
        for line in sorted(lines, key=_FeedLine.ended, reverse=True):
            yield line
            if line[:2] in self._open_lines and len(line.emits) > 1:
                series, part, emits, indent = line
                if part is None:
                    yield from self._with_their_parts(line.by_address(indent + 1))
                else:
                    yield from (_FeedLine(series, e, [e], indent + 1) for e in reversed(emits))

    def _row(self, line: _FeedLine) -> Row:
        series, part, emits, indent = line
        record, note = emits[-1].record, f"x{len(emits):,}" * (len(emits) > 1)
        if len(emits) == len(series.emits) and series.dropped:
            note = f"x{len(emits) + series.dropped:,}"
        elif note and series.dropped:
            note += "+"
        return Row(
            _title(record, many_addresses=part is None),
            note,
            _COLOURS.get(record.outcome, BAD),
            ACCENT,
            indent,
            line[:2] == self._selected_line,
            f"{emits[-1].frame:,}",
            partial(self._click, line),
        )

    def _click(self, line: _FeedLine) -> None:
        """The first click selects a line's latest emit, and the next opens or closes the line."""
        if line[:2] == self._selected_line:
            self._open_lines ^= {line[:2]}
        self._selected, self._selected_line = (line.series, line.emits[-1]), line[:2]

    def causes(self) -> list[Row]:
        """The remark, the selected emit's details, and the tree that the emit is in."""
        rows = [row for text in self.remark.splitlines() for row in wrapped(text, WARN)]
        if self._selected is None:
            return rows or [Row("Click a message above.", colour=DIM)]
        series, kept = self._selected
        emit, root = kept.record, kept.root
        rows += _details(emit, kept.frame, series.explained)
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


def _has_many_addresses(emits: list[KeptEmit]) -> bool:
    return len({emit.record.address for emit in emits}) > _MOST_ADDRESSES


def _details(record: EmitRecord, frame: int, explained: EmitRecord | None) -> list[Row]:
    sender = record.sending.removeprefix(record.title).partition(" by ")[2]
    rows = wrapped(f"Sent in frame {frame:,} by {sender}", TEXT)
    rows += wrapped(record.title[len(record.message) :].strip(), TEXT)
    if record.outcome == "unheard":
        if record.reasons or explained is None or explained.address == record.address:
            explained = record if record.reasons else explained
        else:
            rows += wrapped(f"A similar one, at {explained.address}:", DIM)
        reasons = (
            explained.reasons
            if explained
            else ("The next one, with the inspector open, will say why.",)
        )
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
    steps = record.address.split("/")
    # The hands of two namesakes differ only in the number of an ancestor.
    start = next((index for index, step in enumerate(steps) if "#" in step), -1)
    return f"{name} {word} {'/'.join(steps[start:])}  {fields}"

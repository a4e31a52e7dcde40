"""Rates, slow listeners, unheard messages and leaks, over the last second."""

from __future__ import annotations

from collections import Counter

from dxmessaging import Message
from dxmessaging.diagnostics import EmitRecord

from ..rows import ACCENT, BAD, DIM, TEXT, WARN, Row


def _is_built_in(message_type: type) -> bool:
    return message_type.__module__.startswith(("panda_bridge.", "dxmessaging."))


class Statistics:
    def __init__(self, now: float, detached: int) -> None:
        self._since = now
        self._detached_at_first = detached
        self._emits: dict[type[Message], int] = {}
        self._seconds: dict[str, float] = {}
        self._unheard: Counter[type[Message]] = Counter()
        self._rates: list[Row] = [Row("Measuring...", colour=DIM)]

    def add(self, record: EmitRecord) -> None:
        self._emits[record.message_type] = self._emits.get(record.message_type, 0) + 1
        if record.outcome == "unheard":
            self._unheard[record.message_type] += 1
        for call in record.calls:
            own = call.duration
            for emit in call.emits:
                own -= emit.duration
            self._seconds[call.listener] = self._seconds.get(call.listener, 0.0) + own

    def rows(self, now: float, detached: int) -> list[Row]:
        """The section's rows. The rates are worked out again once a second."""
        if (elapsed := now - self._since) >= 1:
            emits, seconds = Counter(self._emits), self._seconds
            self._since, self._emits, self._seconds = now, {}, {}
            self._rates = [Row("Messages", f"{emits.total() / elapsed:,.0f} /s", TEXT, ACCENT)]
            for cls, count in emits.most_common(2):
                self._rates.append(Row(cls.__name__, f"{count / elapsed:,.0f} /s", DIM, indent=1))
            self._rates.append(Row("Slowest listeners"))
            for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:2]:
                cost = f"{seconds[name] / elapsed * 1000:.2f} ms/s"
                self._rates.append(Row(name, cost, DIM, indent=1))
        # The bridge sends its own messages whether or not the game needs them, so they go last.
        unheard = sorted(self._unheard.most_common(), key=lambda item: _is_built_in(item[0]))
        growth = detached - self._detached_at_first
        growth_colour = BAD if growth > 0 else DIM
        return [
            *self._rates,
            Row("Detached GameObjects", f"{detached:,} ({growth:+,})", TEXT, growth_colour),
            Row("Heard by nobody", "" if unheard else "none"),
            *(
                Row(cls.__name__, f"x{count:,}", DIM if _is_built_in(cls) else WARN, indent=1)
                for cls, count in unheard
            ),
        ]

"""Retained news: the last message of a class from a source, and who has yet to get it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from .._core.rules import HANDLER, POST_PROCESSOR
from .entries import NOBODY, Entry

_serials = count(1)
next_serial = _serials.__next__


class Kept:
    """One class's news from one source. The registry holds it as it does a registration."""

    __slots__ = ("general_types", "key", "keys", "message", "missed", "serial", "types")
    size, owner = 0, NOBODY

    def __init__(self, message_type: type, key: object) -> None:
        self.types: tuple[type, ...] = (message_type,)
        self.key = key
        self.keys: tuple[object, ...] = () if key is None else (key,)
        self.general_types = self.types if key is None else ()
        self.message: Any = None
        self.serial = 0
        self.missed: set[int] | None = None  # the ages of entries that were deaf at their turn

    @property
    def rule(self) -> Kept:
        return self

    def entries(self) -> list[Entry]:
        return []

    def keep(self, message: object) -> None:
        self.message, self.serial, self.missed = message, next(_serials), None

    def note_missed(self, entry: Entry) -> None:
        self.missed = self.missed or set()
        self.missed.add(entry.order)


class Debt(NamedTuple):
    serial: int
    kept: Kept
    entry: Entry


class News:
    """All that one bus has retained."""

    def __init__(self) -> None:
        self.by_type: dict[type, dict[object, Kept]] = {}
        self.heard_as: set[type] = set()  # those classes and their bases

    def get(self, message_type: type, key: object) -> Kept | None:
        same = self.by_type.get(message_type)
        return None if same is None else same.get(key)

    def add(self, kept: Kept) -> None:
        self.by_type.setdefault(kept.types[0], {})[kept.key] = kept
        self.heard_as.update(kept.types[0].__mro__)

    def discard(self, kept: Kept) -> None:
        same = self.by_type[kept.types[0]]
        del same[kept.key]
        if not same:
            del self.by_type[kept.types[0]]
        kept.message, kept.serial = None, 0

    def stop_hearing(self, entries: Iterable[Entry]) -> None:
        serial = next(_serials)
        for entry in entries:
            entry.heard_up_to = serial

    def owed_to(self, entry: Entry) -> Iterator[Debt]:
        """What it would hear, and has not."""
        if entry.rule.role is not HANDLER and entry.rule.role is not POST_PROCESSOR:
            return
        for cls, same in self.by_type.items():
            if issubclass(cls, entry.rule.message_type):
                for kept in (
                    [same[key] for key in entry.keys if key in same]
                    if entry.keys
                    else same.values()
                ):
                    missed = kept.missed is not None and entry.order in kept.missed
                    if (missed or kept.serial > entry.heard_up_to) and (
                        entry.pattern is None or entry.pattern.matches(kept.key, kept.message)
                    ):
                        if kept.missed:
                            kept.missed.discard(entry.order)
                        yield Debt(kept.serial, kept, entry)

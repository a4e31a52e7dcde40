"""Many entries, kept so that adding, removing and selecting cost the same however many."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ._entries import Entry


class Shelf:
    """Entries by message class. It stands in for the short list that most addresses have."""

    __slots__ = ("_by_type",)

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._by_type: dict[type, dict[Entry, None]] = {}
        for entry in entries:
            self.append(entry)

    def append(self, entry: Entry) -> None:
        try:
            self._by_type[entry.rule.message_type][entry] = None
        except KeyError:
            self._by_type[entry.rule.message_type] = {entry: None}

    def remove(self, entry: Entry) -> None:
        same_type = self._by_type[entry.rule.message_type]
        del same_type[entry]
        if not same_type:
            del self._by_type[entry.rule.message_type]

    def has_any(self, types: Collection[type]) -> bool:
        return not self._by_type.keys().isdisjoint(types)

    def select(self, types: frozenset[type]) -> list[Entry]:
        return [entry for cls in types for entry in self._by_type.get(cls, ())]

    def __bool__(self) -> bool:
        return bool(self._by_type)

    def __iter__(self) -> Iterator[Entry]:
        return (entry for same_type in self._by_type.values() for entry in same_type)

"""The entries that have a pattern, filed so that an emit pays only for those that match."""

from __future__ import annotations

from collections.abc import Iterable

from ._addresses import AddressPattern, AddressResolver
from ._entries import Entry, HeldEntry
from ._messages import Message
from ._shelf import Shelf


class PatternIndex:
    def __init__(self) -> None:
        self.counts: dict[type, int] = {}  # the entries for each class
        self._shelves: dict[AddressPattern, Shelf] = {}
        self._by_hint: dict[object, dict[AddressPattern, Shelf]] = {}

    def put(self, entry: HeldEntry, pattern: AddressPattern) -> bool:
        """Returns whether it is the first for its class."""
        shelf = self._shelves.get(pattern)
        if shelf is None:
            shelf = self._shelves[pattern] = Shelf()
            self._by_hint.setdefault(pattern.hint, {})[pattern] = shelf
        shelf.put(entry, entry.rule.types)
        cls = entry.rule.message_type
        self.counts[cls] = self.counts.get(cls, 0) + 1
        return self.counts[cls] == 1

    def take(self, entry: HeldEntry, pattern: AddressPattern) -> bool:
        """Returns whether it was the last for its class."""
        shelf, cls = self._shelves[pattern], entry.rule.message_type
        shelf.take(entry, entry.rule.types)
        if not shelf:
            del self._shelves[pattern], self._by_hint[pattern.hint][pattern]
            if not self._by_hint[pattern.hint]:
                del self._by_hint[pattern.hint]
        self.counts[cls] -= 1
        if not self.counts[cls]:
            del self.counts[cls]
        return cls not in self.counts

    def matching(
        self,
        ancestry: frozenset[type],
        key: object,
        message: Message | None,
        resolver: AddressResolver,
    ) -> tuple[AddressPattern, ...]:
        matched = []
        for hint in {None: None, resolver.hint_for(key): None}:
            if shelves := self._by_hint.get(hint):
                for pattern, shelf in shelves.copy().items():  # another thread may be changing it
                    if not shelf.keys().isdisjoint(ancestry) and pattern.matches(key, message):
                        matched.append(pattern)
        return (*matched,)

    def entries(
        self,
        patterns: Iterable[AddressPattern] | None = None,
        ancestry: frozenset[type] | None = None,
    ) -> list[Entry]:
        """By default all. The caller holds the table's lock."""
        shelves = [self._shelves.get(p) for p in (self._shelves if patterns is None else patterns)]
        items = (item for shelf in shelves if shelf for item in shelf.of_types(ancestry or shelf))
        return [entry for item in items for entry in item.entries()]

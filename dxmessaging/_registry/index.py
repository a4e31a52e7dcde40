"""Many registered items, kept so that adding, removing and selecting cost the same however many."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._core.addresses import AddressPattern, PatternIndex
from .bundles import Bundle
from .entries import Entry, SingleEntry
from .kept import Kept

Item = SingleEntry | Bundle | Kept


class ByClass(dict[type, dict[Item, None]]):
    """Items by message class. It stands in for the short tuple that most addresses have."""

    __slots__ = ()

    def put(self, item: Item, types: Iterable[type]) -> None:
        for cls in types:
            same_type = self.get(cls)
            if same_type is None:
                self[cls] = {item: None}
            else:
                same_type[item] = None

    def take(self, item: Item, types: Iterable[type]) -> None:
        for cls in types:
            same_type = self[cls]
            del same_type[item]
            if not same_type:
                del self[cls]

    def of_types(self, types: Collection[type]) -> Collection[Item]:
        return {item: None for cls in types for item in self.get(cls, ())}


class ByPattern(dict[AddressPattern, dict[Entry, None]]):
    """The entries of one message class that have a pattern, and the index that matches those."""

    __slots__ = ("index",)

    def __init__(self, index: PatternIndex) -> None:
        self.index = index

    def put(self, entry: Entry, pattern: AddressPattern) -> None:
        if pattern not in self:
            self[pattern] = {}
            self.index.add(pattern)
        self[pattern][entry] = None

    def take(self, entry: Entry, pattern: AddressPattern) -> None:
        del self[pattern][entry]
        if not self[pattern]:
            del self[pattern]
            self.index.remove(pattern)

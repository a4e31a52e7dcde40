"""Many filed items, kept so that adding, removing and selecting cost the same however many."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ._bundles import Bundle
from ._entries import HeldEntry

Item = HeldEntry | Bundle


class Shelf(dict[type, dict[Item, None]]):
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

    def of_types(self, types: Collection[type]) -> Iterator[Item]:
        return iter({item: None for cls in types for item in self.get(cls, ())})

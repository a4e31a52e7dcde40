"""The listeners of one message class that are for more than one address."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._core.addresses import AddressPattern, AddressResolver, PatternIndex
from .._core.rules import INTERCEPTOR, Rule
from .entries import Entry
from .members import Roster

Filed = tuple[Entry | Roster, Rule]
"""A registration, or a declaration for all the members of its roster."""


class General:
    """One class's listeners that have no single address, by pattern. The pattern None is ANY."""

    __slots__ = ("by_pattern", "index", "intercepting")

    def __init__(self) -> None:
        self.by_pattern: dict[AddressPattern | None, dict[Filed, None]] = {}
        self.index: PatternIndex | None = None  # while there are patterns
        self.intercepting: Counter[float] = Counter()  # how many interceptors have each priority

    def put(self, filed: Filed, pattern: AddressPattern | None, resolver: AddressResolver) -> None:
        if pattern is not None and pattern not in self.by_pattern:
            self.index = self.index or resolver.index_patterns()
            self.index.add(pattern)
        self.by_pattern.setdefault(pattern, {})[filed] = None
        if filed[1].role is INTERCEPTOR:
            self.intercepting[filed[1].priority] += 1

    def take(self, filed: Filed, pattern: AddressPattern | None) -> None:
        del self.by_pattern[pattern][filed]
        if filed[1].role is INTERCEPTOR:
            self.intercepting -= Counter([filed[1].priority])
        if not self.by_pattern[pattern]:
            del self.by_pattern[pattern]
            if pattern is not None and self.index is not None:
                self.index.remove(pattern)
                if len(self.by_pattern) == (None in self.by_pattern):
                    self.index = None

    def entries(self, pattern: AddressPattern | None) -> Iterator[Entry]:
        """One pattern's entries, disabled ones too."""
        for holder, rule in self.by_pattern.get(pattern, ()):
            if isinstance(holder, Roster):
                yield from (m._entry_for(rule) for m in holder.members if rule not in m._spent)
            else:
                yield holder

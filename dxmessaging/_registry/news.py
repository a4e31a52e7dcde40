"""Retained news: the last message of a class from a source, and who has been given it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import Any

from .._core.addresses import AddressPattern
from .places import Members, Place
from .plans import Matched

next_serial = count(1).__next__
_FEW = 16

Edition = tuple[Any, int, int, tuple[Any, ...], Members]
"""One emit of retained news: the message, a serial number, the thread, the plan's `ages`, and the
members that those refer to. It is a tuple because every such emit makes one."""


def ages_in(edition: Edition) -> list[int]:
    """The ages of the listeners that an edition's emit calls, first to last."""
    *_, ages, members = edition
    return [age if type(age) is int else members[age[0]]._first_age + age[1] for age in ages]


class Kept:
    """One class's news from one source. An emit replaces `edition` in one step, with no lock."""

    __slots__ = (
        "_told",
        "_told_of",
        "copy",
        "edition",
        "has_new_match",
        "left_at",
        "patterns",
        "place",
        "prune_at",
    )
    edition: Edition
    _told: set[int]

    def __init__(self, place: Place) -> None:
        self.place = place
        self.copy: Any = None  # the network's encoded copy, which is dropped with the news
        self.patterns: Matched = ()  # the patterns that its source matched when last tested
        self.has_new_match = False  # a new match that only one listener has been told of
        self.prune_at = 0  # the size at which ended listeners are dropped from `_told`
        self._told_of = 0  # the serial of the edition that `_told` is about
        self.left_at = 0  # the serial when its source last ceased to match a pattern

    def told(self, edition: Edition) -> set[int]:
        """The ages of the listeners that have had an edition, or will at their turn."""
        if self._told_of != (serial := edition[1]):
            told = set(ages_in(edition))
            if serial != self.edition[1]:
                return told
            self._told, self._told_of, self.prune_at = told, serial, 2 * len(told) + 64
        return self._told


class News:
    """All that one bus has retained. The registry's lock guards every change."""

    __slots__ = ("_by_pattern", "_gained_at", "by_type", "catching_up", "retained_types", "skipped")

    def __init__(self) -> None:
        self.by_type: dict[type, dict[Kept, None]] = {}
        self.retained_types: set[type] = set()  # the classes that have been kept, and their bases
        self.catching_up: dict[
            int, int
        ] = {}  # by age, the thread on which a listener is catching up
        self.skipped: set[int] = set()  # the ages of those that an emit has skipped meanwhile
        # The news that may match each pattern, so that a new listener need not test every source.
        self._by_pattern: dict[AddressPattern, dict[type, dict[Kept, None]]] = {}
        # The serial when each pattern last gained a source with news for it.
        self._gained_at: dict[AddressPattern, dict[type, int]] = {}

    def keep(self, place: Place, edition: Edition) -> Kept:
        cls, place._news = type(edition[0]), place._news or {}
        kept: Kept = place._news.get(cls) or Kept(place)
        kept.edition, place._news[cls] = edition, kept
        if cls not in self.by_type:
            self.by_type[cls] = {}
            self.retained_types.update(cls.__mro__)
        self.by_type[cls][kept] = None
        return kept

    def discard(self, kept: Kept) -> None:
        cls = type(kept.edition[0])
        if kept.patterns:
            self.file(kept, ())
        del self.by_type[cls][kept], (kept.place._news or {})[cls]
        if not self.by_type[cls]:
            del self.by_type[cls]
        kept.edition = (*kept.edition[:3], (), ())  # a new tuple, which an emit under way notices

    def file(self, kept: Kept, patterns: Matched) -> list[AddressPattern]:
        """Note which patterns its source matches now.

        Returns the patterns that it matches again after they had another source's news, as a
        HUD's does when the player swaps characters and back. Their listeners need the news again.
        """
        cls, moved_on = type(kept.edition[0]), []
        for pattern in patterns:
            if pattern not in kept.patterns:
                gained_at = self._gained_at.setdefault(pattern, {})
                if has_moved_on := 0 < kept.left_at < gained_at.get(cls, 0):
                    moved_on.append(pattern)
                if has_moved_on or kept.left_at < kept.edition[1]:
                    gained_at[cls] = next_serial()
                self._by_pattern.get(pattern, {}).get(cls, {})[kept] = None
        for pattern in kept.patterns:
            if pattern not in patterns:
                self._by_pattern.get(pattern, {}).get(cls, {}).pop(kept, None)
                kept.left_at = next_serial()
        kept.patterns = patterns
        return moved_on

    def matching(self, pattern: AddressPattern, cls: type) -> Iterable[Kept]:
        known, every = self._by_pattern.setdefault(pattern, {}), self.by_type[cls]
        # With few sources all are tested, which also finds a rename that is not yet reported.
        candidates = known[cls] if cls in known and len(every) > _FEW else every
        found: dict[Kept, None] = {}
        for kept in candidates:
            matches = bool(pattern.matches(kept.place._key, kept.edition[0]))
            if matches:
                found[kept] = None
            if matches is not (pattern in kept.patterns):
                kept.has_new_match |= matches
                others = (each for each in kept.patterns if each is not pattern)
                kept.patterns = (*others, pattern) if matches else (*others,)
        known[cls] = found
        return [*found]

    def pattern_left(self, pattern: AddressPattern) -> None:
        """A pattern has lost its last listener, so emits no longer keep its matches up to date."""
        self._by_pattern.pop(pattern, None)
        self._gained_at.pop(pattern, None)

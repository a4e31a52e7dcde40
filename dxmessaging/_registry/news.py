"""Retained news: the last message of a class from a source, and who has been given it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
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
    return [members[age[0]]._first_age + age[1] if type(age) is tuple else age for age in ages]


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


class _NewsByLabel:
    """One class's news, by the label that one function reads of each source."""

    def __init__(self, read: Callable[[Any], Hashable], news: Iterable[Kept]) -> None:
        self._read = read
        self._by_label: dict[Hashable, dict[Kept, None]] = {}
        self._label_of: dict[Kept, Hashable] = {}
        self.unread = dict.fromkeys(news)  # news that is new, or whose source may have changed

    def drop(self, kept: Kept) -> None:
        self.unread.pop(kept, None)
        if kept in self._label_of:
            alike = self._by_label[label := self._label_of.pop(kept)]
            del alike[kept]
            if not alike:
                del self._by_label[label]

    def news_with(self, label: Hashable) -> Iterable[Kept]:
        unread, self.unread = self.unread, {}
        for kept in unread:
            self.drop(kept)
            own = self._label_of[kept] = self._read(kept.place._key)
            self._by_label.setdefault(own, {})[kept] = None
        return self._by_label.get(label, ())


class News:
    """All that one bus has retained. The registry's lock guards every change."""

    __slots__ = (
        "_by_pattern",
        "_gained_at",
        "_labels",
        "by_type",
        "catching_up",
        "retained_types",
        "skipped",
    )

    def __init__(self) -> None:
        self.by_type: dict[type, dict[Kept, None]] = {}
        self.retained_types: set[type] = set()  # the classes that have been kept, and their bases
        # By a listener's age, the thread on which it is catching up.
        self.catching_up: dict[int, int] = {}
        self.skipped: set[int] = set()  # the ages of the listeners that an emit skipped meanwhile
        self._labels: dict[type, dict[object, _NewsByLabel]] = {}  # by class, and then by function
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
        self.read_labels_again(kept)
        return kept

    def read_labels_again(self, kept: Kept) -> None:
        if self._labels:
            for labels in self._labels.get(type(kept.edition[0]), {}).values():
                labels.unread[kept] = None

    def discard(self, kept: Kept) -> None:
        cls = type(kept.edition[0])
        if kept.patterns:
            self.file(kept, ())
        del self.by_type[cls][kept], (kept.place._news or {})[cls]
        for labels in self._labels.get(cls, {}).values():
            labels.drop(kept)
        if not self.by_type[cls]:
            del self.by_type[cls]
            self._labels.pop(cls, None)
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
        """A class's news whose source matches a pattern."""
        known = self._by_pattern.setdefault(pattern, {})
        found: dict[Kept, None] = {}
        for kept in self._candidates(pattern, cls):
            matches = bool(pattern.matches(kept.place._key, kept.edition[0]))
            if matches:
                found[kept] = None
            if matches is not (pattern in kept.patterns):
                kept.has_new_match |= matches
                others = (each for each in kept.patterns if each is not pattern)
                kept.patterns = (*others, pattern) if matches else (*others,)
        known[cls] = found
        return [*found]

    def _candidates(self, pattern: AddressPattern, cls: type) -> Iterable[Kept]:
        every, known = self.by_type[cls], self._by_pattern[pattern]
        if len(every) <= _FEW:
            return every  # testing all also finds a rename that has not been reported yet
        if cls in known:
            return known[cls]
        if pattern._label is None:
            return every
        read, label = pattern._label
        by_function = self._labels.setdefault(cls, {})
        if read not in by_function:
            by_function[read] = _NewsByLabel(read, every)
        return by_function[read].news_with(label)

    def pattern_left(self, pattern: AddressPattern) -> None:
        """A pattern has lost its last listener, so emits no longer keep its matches up to date."""
        self._by_pattern.pop(pattern, None)
        self._gained_at.pop(pattern, None)
        if not self._by_pattern:
            self._labels.clear()  # with no pattern, nothing reports that a source has changed

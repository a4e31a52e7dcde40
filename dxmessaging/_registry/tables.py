"""Where a bus files its run-time registrations, and what each change to them makes stale."""

from __future__ import annotations

from collections.abc import Mapping
from threading import RLock
from typing import Any

from .._core.addresses import AddressPattern, AddressResolver
from .._core.rules import Rule
from .entries import Entry
from .index import General
from .log import RegistrationLog
from .members import Member, Roster
from .news import Kept, News
from .places import Kinds, Place
from .plans import Route

PLAIN_ADDRESSES = AddressResolver()


class Tables:
    """Each change retires the plans that it touches.

    The caller of every method holds the lock, except where that says otherwise.
    """

    def __init__(self) -> None:
        self.lock = RLock()
        self.places: dict[object, Place] = {}  # those that the bus has made
        self.objects: Mapping[Any, Place] = (
            self.places
        )  # an engine's own places, such as GameObjects
        self.everyone = Place(None)  # where untargeted messages go
        self.everyone._plans = {}
        self.general: dict[type, General] = {}  # untargeted, ANY, pattern and accept-all listeners
        self.routes: dict[type, Route] = {}
        self.routes_below: dict[type, list[Route]] = {}  # of a class and its subclasses
        self.kinds, self.news, self.log = Kinds(), News(), RegistrationLog()
        self.resolver = PLAIN_ADDRESSES
        self.count = 0  # of entries, less the declarations that have been removed
        self.next_age = 0
        self.listened: dict[type, int] = {}  # how many entries and rosters are for each class
        self.newly_listened: set[type] = set()  # the classes that have gained a first listener

    def find(self, key: object) -> Place | None:
        """The place for a key, if there is one. It needs no lock."""
        return self.everyone if key is None else self.objects.get(key) or self.places.get(key)

    def place_at(self, key: object, make: bool = True) -> Place | None:
        """A key's place. A member's subject gets one even without `make`, since it listens."""
        if (place := self.find(key)) is None:
            member: Member | None = self.resolver.member_of(key)
            if make or member is not None:
                place = self.places[key] = Place(key)
                if member is not None:
                    member._alone, place._members = place, (member,)
        return place

    def _add(self, entry: Entry) -> None:
        """File an entry under its owner, and at its address or among the general listeners."""
        cls, owner = entry.rule.message_type, entry.owner
        if owner._entries is None:
            owner._entries = {}
        owner._entries[entry.identity] = entry
        entry._update_hearer()
        if entry.keys:
            place: Any = self.place_at(entry.keys[0])
            entry.place = place
            if place._entries:
                place._entries.setdefault(cls, {})[entry] = None
                place._retire_own_plans(cls)
            else:
                place._entries = {cls: {entry: None}}
                self.kinds.changed(place)
        else:
            self._file(entry, entry.rule, entry.pattern)
        self._count_class(cls, 1)
        self.count += 1
        if self.log.enabled:
            self.log._record("add", (entry,), self.resolver)

    def _discard(self, entry: Entry, is_dying: bool = False) -> None:
        if self.log.enabled:
            self.log._record("remove", (entry,), self.resolver)
        cls = entry.rule.message_type
        self.count -= 1
        self._count_class(cls, -1)
        if not entry.keys:
            return self._unfile(entry, entry.rule, entry.pattern)
        place, by_type = entry.place, entry.place._entries or {}
        del by_type[cls][entry]
        if not by_type[cls]:
            del by_type[cls]
        if by_type:
            place._retire_own_plans(cls)
        elif not is_dying:
            self.kinds.changed(place)
            self._release_if_unused(place)

    def discard_news(self, kept: Kept) -> None:
        self.news.discard(kept)
        self._release_if_unused(kept.place)

    def _release_if_unused(self, place: Place) -> None:
        if not (place._entries or place._news or place._members or place is self.everyone):
            place._retire_own_plans()
            if self.places.get(place._key) is place:
                del self.places[place._key]
            self.resolver.released(place._key)

    def _file(self, holder: Entry | Roster, rule: Rule, pattern: AddressPattern | None) -> None:
        if rule.message_type not in self.general:
            self.general[rule.message_type] = General()
        self.general[rule.message_type].put((holder, rule), pattern, self.resolver)
        self._drop_routes(rule, None)

    def _unfile(self, holder: Entry | Roster, rule: Rule, pattern: AddressPattern | None) -> None:
        general = self.general[rule.message_type]
        general.take((holder, rule), pattern)
        if pattern is not None and pattern not in general.by_pattern:
            self.news.pattern_left(pattern)
        if not general.by_pattern:
            del self.general[rule.message_type]
        self._drop_routes(rule, None)

    def _drop_routes(self, rule: Rule, pattern: AddressPattern | None) -> None:
        """Drop a class's plans. With a pattern, only those for addresses that patterns match."""
        for route in self.routes_below.get(rule.message_type, ()):
            if route.matched or (pattern is None and route.general):
                route.drop(only_matched=pattern is not None)

    def reset_routes(self) -> None:
        for route in self.routes.values():
            route.drop()
        self.routes.clear()
        self.routes_below.clear()

    def _count_class(self, cls: type, change: int) -> None:
        count = self.listened[cls] = self.listened.get(cls, 0) + change
        if not count:
            del self.listened[cls]
        elif count == change and self.resolver is not PLAIN_ADDRESSES:
            self.newly_listened.add(cls)

    def move(self, old: Place, new: Place) -> None:
        """Have another place, with an equal key, take over all that one has."""
        old._retire_own_plans()
        if self.places.get(old._key) is old:
            del self.places[old._key]
        for cls, entries in (old._entries or {}).items():
            new._entries = new._entries or {}
            new._entries.setdefault(cls, {}).update(entries)
            for entry in entries:
                table: Any = entry.owner._entries
                del table[entry.identity]
                entry.keys, entry.identity = (new._key,), (*entry.identity[:-1], new._key)
                entry.place = new
                table[entry.identity] = entry
        for cls, kept in [*(old._news or {}).items()]:
            if cls in (new._news or ()):  # another thread has emitted at the new place already
                self.news.discard(kept)
            else:
                kept.place = new
        new._news = {**(old._news or {}), **(new._news or {})} or None
        self.kinds.changed(new)

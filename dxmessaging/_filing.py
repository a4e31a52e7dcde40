"""Every registration of one bus, filed by address."""

from __future__ import annotations

from collections.abc import Collection
from threading import RLock
from typing import Any

from ._addresses import AddressResolver
from ._bundles import Bundle
from ._entries import NOBODY, Entry, HeldEntry, Owner
from ._pattern_index import PatternIndex
from ._registration_log import RegistrationLog
from ._router import Router
from ._shelf import Item, Shelf

PLAIN_ADDRESSES = AddressResolver()
_LONGEST_TUPLE = 12

# A link is [owner, was hearing, next link], and the newest is still empty. The filing holds only
# the newest, so an emit that keeps one sees each later change, and history frees itself.
Toggles = list[Any]


class Filing:
    """Each change takes the lock, and drops the plans that it touches."""

    __slots__ = (
        "count",
        "filed",
        "general",
        "lock",
        "log",
        "next_order",
        "patterns",
        "resolver",
        "router",
        "toggles",
        "watched",
    )

    def __init__(self) -> None:
        self.lock = RLock()
        self.filed: dict[object, tuple[Item, ...] | Shelf] = {}
        self.general = Shelf()  # untargeted, ANY and accept-all entries
        self.patterns = PatternIndex()
        self.router = Router()
        self.resolver = PLAIN_ADDRESSES
        self.log = RegistrationLog()
        self.count = 0
        self.next_order = 0
        self.toggles: Toggles = []
        self.watched = False

    def add(self, item: Item) -> None:
        """File an item. The caller holds the lock."""
        types = item.rule.types
        if types:
            filed, alone = self.filed, (item,)
            for key in item.keys:
                held = filed.setdefault(key, alone)
                if held is alone:
                    continue
                if isinstance(held, tuple):
                    if len(held) < _LONGEST_TUPLE:
                        filed[key] = held + alone
                        continue
                    others, held = held, Shelf()
                    for other in others:
                        held.put(other, other.rule.types)
                    filed[key] = held
                held.put(item, types)
        if general_types := item.general_types:
            self.general.put(item, general_types)
        elif type(item) is HeldEntry and item.pattern is not None:
            self.router.invalidate_matches(types[0], self.patterns.put(item, item.pattern))
        self.router.invalidate(item)
        self.count += item.size
        if self.log.enabled:
            self.log._record("add", item.entries(), self.resolver)

    def _unfile(self, item: Item) -> None:
        if self.log.enabled:
            self.log._record("remove", item.entries(), self.resolver)
        self.count -= item.size
        self.router.invalidate(item)
        if general_types := item.general_types:
            self.general.take(item, general_types)
        elif type(item) is HeldEntry and item.pattern is not None:
            last = self.patterns.take(item, item.pattern)
            self.router.invalidate_matches(item.rule.message_type, last)
        types, filed = item.rule.types, self.filed
        for key in item.keys if types else ():
            held = filed[key]
            if isinstance(held, Shelf):
                held.take(item, types)
                if held:
                    continue
            elif len(held) > 1:
                index = held.index(item)
                filed[key] = held[:index] + held[index + 1 :]
                continue
            del filed[key]
            if type(item) is not Bundle:
                self.resolver.released(key)

    def remove(self, entry: Entry) -> bool:
        """End one registration. Returns False if it had been removed before."""
        with self.lock:
            owner = entry.owner
            if owner is NOBODY:
                return False
            entry.owner = NOBODY
            if isinstance(entry, HeldEntry):
                if owner._made and owner._made.get(entry.identity) is entry:  # or it was forgotten
                    del owner._made[entry.identity]
                    self._unfile(entry)
            elif (bundle := owner._declared) is not None:
                bundle.entries().remove(entry)
                bundle.size -= 1
                self.count -= 1
                self.router.invalidate(bundle)
                if self.log.enabled:
                    self.log._record("remove", (entry,), self.resolver)
            return True

    def remove_all(self, owner: Owner) -> None:
        """End all of a token's registrations. The caller holds the lock."""
        bundle, made = owner._declared, owner._made
        owner._declared = owner._made = None
        if bundle is not None:
            self._unfile(bundle)
            for declared in bundle.made or ():
                declared.owner = NOBODY
        for entry in made.values() if made else ():
            entry.owner = NOBODY
            self._unfile(entry)

    def forget(self, key: object) -> None:
        """End the registrations for a dead address.

        They keep their owner, so an emit under way still calls them while their token hears.
        """
        with self.lock:
            for item in self.items_at(key):
                if isinstance(item, HeldEntry) and item.owner._made:
                    del item.owner._made[item.identity]
                    self._unfile(item)
                else:
                    self.remove_all(item.owner)  # it is the declaring object's own address

    def set_hearing(self, owner: Owner, hearing: bool) -> None:
        """Enable or disable a token. The caller holds the lock."""
        link, self.toggles = self.toggles, []
        link += (owner, owner._hearing, self.toggles)
        owner._hearing = hearing
        if (bundle := owner._declared) is not None:
            self.router.invalidate(bundle)
        for entry in owner._made.values() if owner._made else ():
            self.router.invalidate(entry)
            if entry.pattern is not None:
                self.router.invalidate_matches(entry.rule.message_type, False)
        if self.log.enabled:
            self.log._record("enable" if hearing else "disable", owner._entries(), self.resolver)

    def rekey(self, old: object, new: object) -> None:
        """File an address's entries under an equal key. The caller holds the lock."""
        self.filed[new] = self.filed.pop(old)
        for entry in self.items_at(new):
            made = entry.owner._made
            if made is not None and isinstance(entry, HeldEntry):
                del made[entry.identity]
                entry.keys, entry.identity = (new,), (*entry.identity[:-1], new)
                made[entry.identity] = entry

    def items_at(self, key: object, ancestry: Collection[type] | None = None) -> list[Item]:
        """What is filed under a key, or with None for every address. The caller holds the lock."""
        held = self.general if key is None else self.filed.get(key, ())
        return list(held.of_types(ancestry or held) if isinstance(held, Shelf) else held)

    def entries(self) -> list[Entry]:
        with self.lock:
            items = {item: None for key in (None, *self.filed) for item in self.items_at(key)}
            return [entry for item in items for entry in item.entries()] + self.patterns.entries()

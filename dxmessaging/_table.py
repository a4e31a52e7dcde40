"""Every registration of one bus, filed by address."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from threading import RLock
from typing import Any

from ._addresses import AddressResolver
from ._entries import NOBODY, Entry, HeldEntry, Owner
from ._plans import Plan, Route
from ._registration_log import RegistrationLog
from ._router import Router
from ._shelf import Shelf

PLAIN_ADDRESSES = AddressResolver()
_LONGEST_LIST = 12

# A link is [owner, was hearing, next link], and the newest is still empty. The table holds only
# the newest, so an emit that keeps one sees each later change, and history frees itself.
Toggles = list[Any]


class Table:
    """Changes take the lock. Emits do not, except to make a plan."""

    __slots__ = (
        "count",
        "filed",
        "general",
        "lock",
        "log",
        "next_order",
        "resolver",
        "router",
        "toggles",
        "watched",
    )

    def __init__(self) -> None:
        self.lock = RLock()
        self.filed: dict[object, list[Entry] | Shelf] = {}
        self.general = Shelf()  # untargeted, ANY, pattern and accept-all entries
        self.router = Router()
        self.resolver = PLAIN_ADDRESSES
        self.log = RegistrationLog()
        self.count = 0
        self.next_order = 0
        self.toggles: Toggles = []
        self.watched = False

    def add(self, entries: tuple[Entry, ...]) -> None:
        """File new entries. The caller holds the lock."""
        filed, dependents = self.filed, self.router.dependents
        for entry in entries:
            entry.order = self.next_order
            self.next_order += 1
            keys = entry.keys
            if keys:
                for key in keys:
                    held = filed.get(key)
                    if held is None:
                        filed[key] = [entry]
                    else:
                        held.append(entry)
                        if type(held) is list and len(held) > _LONGEST_LIST:
                            filed[key] = Shelf(held)
            else:
                self.general.append(entry)
            if entry.rule.message_type in dependents:
                self.router.invalidate(entry.rule.message_type, keys)
        self.count += len(entries)
        if self.log.enabled:
            self.log._record("add", entries, self.resolver)

    def remove(self, entry: Entry) -> bool:
        """End one registration. Returns False if it had been removed before."""
        with self.lock:
            owner = entry.owner
            if owner is NOBODY:
                return False
            entry.owner = NOBODY
            if _disown(entry, owner):
                self._unfile((entry,))
            return True

    def remove_all(self, owner: Owner) -> None:
        """End all of a token's registrations. The caller holds the lock."""
        entries = owner._entries()
        owner._declared = ()
        owner._made = None
        for entry in entries:
            entry.owner = NOBODY
        self._unfile(entries)

    def forget(self, key: object) -> None:
        """End the registrations for a dead address.

        They keep their owner, so an emit under way still calls them while their token hears.
        """
        with self.lock:
            entries = tuple(self.filed.get(key, ()))
            for entry in entries:
                _disown(entry, entry.owner)
            self._unfile(entries)

    def _unfile(self, entries: tuple[Entry, ...]) -> None:
        if self.log.enabled:
            self.log._record("remove", entries, self.resolver)
        filed, dependents = self.filed, self.router.dependents
        self.count -= len(entries)
        for entry in entries:
            keys = entry.keys
            if entry.rule.message_type in dependents:
                self.router.invalidate(entry.rule.message_type, keys)
            if keys:
                for key in keys:
                    held = filed[key]
                    held.remove(entry)
                    if not held:
                        del filed[key]
                        self.resolver.released(key)
            else:
                self.general.remove(entry)

    def set_hearing(self, owner: Owner, hearing: bool) -> None:
        """Enable or disable a token. The caller holds the lock."""
        link, self.toggles = self.toggles, []
        link += (owner, owner._hearing, self.toggles)
        owner._hearing = hearing
        entries = owner._entries()
        dependents = self.router.dependents
        for entry in entries:
            if entry.rule.message_type in dependents:
                self.router.invalidate(entry.rule.message_type, entry.keys)
        if self.log.enabled:
            self.log._record("enable" if hearing else "disable", entries, self.resolver)

    def rekey(self, old: object, new: object) -> None:
        """File an address's entries under an equal key. The caller holds the lock."""
        entries = self.filed[new] = self.filed.pop(old)
        for entry in entries:
            entry.keys = (new,)
            made = entry.owner._made
            if made is not None and isinstance(entry, HeldEntry):
                del made[entry.identity]
                entry.identity = (*entry.identity[:-1], new)
                made[entry.identity] = entry

    def entries(self) -> list[Entry]:
        with self.lock:
            groups: list[Iterable[Entry]] = [self.general, *self.filed.values()]
            return list(dict.fromkeys(entry for group in groups for entry in group))

    def entries_for(self, ancestry: frozenset[type], key: object) -> list[Entry]:
        """All entries that an emit at `key` concerns, disabled ones too."""
        with self.lock:
            entries = self.general.select(ancestry)
            held = self.filed.get(key, ())
            if isinstance(held, Shelf):
                return entries + held.select(ancestry)
            return entries + [entry for entry in held if entry.rule.message_type in ancestry]

    def concerns_anyone(self, ancestry: Collection[type], key: object) -> bool:
        return self.general.has_any(ancestry) or self._has_own(ancestry, key)

    def _has_own(self, ancestry: Collection[type], key: object) -> bool:
        held = self.filed.get(key)
        if type(held) is list:
            for entry in held.copy():  # another thread may be changing it
                if entry.rule.message_type in ancestry:
                    return True
            return False
        return isinstance(held, Shelf) and held.has_any(ancestry)

    def plan_for(self, route: Route, key: object) -> Plan:
        # A plan is kept under a key only while a listener for that key is in it, or would be if
        # enabled. That listener's removal drops the plan, and so emitting stores no address.
        if key in self.filed:
            plan = route.plans.get(key)
            if plan is not None:
                return plan
            if self._has_own(route.ancestry, key):
                return self._make_plan(route, key)
        return route.shared or self._make_plan(route, None)

    def _make_plan(self, route: Route, key: object) -> Plan:
        with self.lock:
            entries = self.entries_for(route.ancestry, key)
            plan = Plan([entry for entry in entries if entry.owner._hearing])
            if key is not None:
                # The registration's own key is kept, never the emitter's equal object.
                own = next((entry for entry in reversed(entries) if entry.keys), None)
                key = None if own is None else own.keys[own.keys.index(key)]
            if self.router.routes.get(route.message_type) is route:
                direct = not self.watched and self.resolver.is_literal(key)
                self.router.store(route, key, plan, direct)
            else:
                plan.retire()  # no change would reach it
            return plan


def _disown(entry: Entry, owner: Owner) -> bool:
    """Take an entry from its token. Returns False if the token no longer had it."""
    if isinstance(entry, HeldEntry):
        made = owner._made
        if made is None or made.get(entry.identity) is not entry:
            return False
        del made[entry.identity]
        return True
    declared = owner._declared
    owner._declared = tuple(other for other in declared if other is not entry)
    return len(owner._declared) < len(declared)

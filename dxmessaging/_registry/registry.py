"""Every registration of one bus, by address."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from threading import RLock
from typing import Any

from .._core.addresses import AddressResolver
from .bundles import Bundle
from .entries import NOBODY, Entry, Owner, SingleEntry
from .index import ByClass, ByPattern, Item
from .kept import Debt, Kept, News
from .log import RegistrationLog
from .routes import Routes

PLAIN_ADDRESSES = AddressResolver()
EARLY_EMITS = 20
_LONGEST_TUPLE = 12


class Account(Owner):
    """The registrations of one token."""

    __slots__ = ("_bundle", "_registry", "_singles")
    _registry: Registry
    _bundle: Bundle | None
    _singles: dict[object, SingleEntry] | None  # by identity, which finds duplicates

    def _entries(self) -> list[Entry]:
        declared = self._bundle.entries() if self._bundle else []
        return [*declared, *self._singles.values()] if self._singles else declared

    def _remove(self, entry: Entry) -> bool:
        return self._registry.remove(self, entry)

    def _skipped(self, entry: Entry, message: object, key: object) -> None:
        kept = self._registry.news.get(type(message), key)
        if kept is not None and kept.message is message:
            kept.note_missed(entry)


class Switch:
    """The next time that a token is enabled or disabled, filled in when it happens.

    The registry holds only the one still to come. So an emit that keeps that sees each later
    change, and history frees itself.
    """

    __slots__ = ("following", "owner", "was_hearing")
    owner: Owner
    was_hearing: bool
    following: Switch


class Registry:
    """Keeps registrations. Each change takes the lock, and drops the plans that it touches."""

    __slots__ = (
        "count",
        "general",
        "keyed",
        "listened_for",
        "lock",
        "log",
        "network",
        "new_rules",
        "news",
        "next_order",
        "next_switch",
        "owing",
        "patience",
        "patterns",
        "resolver",
        "routes",
        "rule_counts",
    )

    def __init__(self) -> None:
        self.lock = RLock()
        self.keyed: dict[object, tuple[Item, ...] | ByClass] = {}
        self.general = ByClass()  # untargeted, ANY and accept-all entries
        self.patterns: dict[type, ByPattern] = {}
        self.routes = Routes()
        self.resolver = PLAIN_ADDRESSES
        self.log = RegistrationLog()
        self.count = 0
        self.network: object = None  # its Host or Guest
        self.news = News()
        self.owing: dict[Account, list[Debt]] = {}  # retained news that is about to be given
        self.rule_counts: dict[object, int] = {}
        self.listened_for: dict[object, bool] = {}  # an engine's notes, good while those stay
        self.new_rules: set[Any] = set()  # for a connected engine
        self.patience = 0  # the emits at an object before plans are cached for it
        self.next_order = 0
        self.next_switch = Switch()

    def add(self, item: Item) -> None:
        """The caller holds the lock."""
        types = item.rule.types
        if types:
            keyed, alone = self.keyed, (item,)
            for key in item.keys:
                held = keyed.setdefault(key, alone)
                if held is alone:
                    continue
                if isinstance(held, tuple):
                    if len(held) < _LONGEST_TUPLE:
                        keyed[key] = held + alone
                        continue
                    others, held = held, ByClass()
                    for other in others:
                        held.put(other, other.rule.types)
                    keyed[key] = held
                held.put(item, types)
        if type(item) is SingleEntry and item.pattern is not None:
            if types[0] not in self.patterns:
                self.patterns[types[0]] = ByPattern(self.resolver.index_patterns())
            self.patterns[types[0]].put(item, item.pattern)
        elif item.general_types:
            self.general.put(item, item.general_types)
        if item.general_types or self.routes.by_key:
            self.routes.invalidate(item)
        self.count += item.size
        if type(item) is not Kept:
            rule, counts = item.rule, self.rule_counts
            counts[rule] = counts.get(rule, 0) + 1
            if counts[rule] == 1 and self.resolver is not PLAIN_ADDRESSES:
                self.new_rules.add(rule)
                self.listened_for.clear()
            if self.news.by_type and item.owner._hearing:
                self._owe(item)
        if self.log.enabled:
            self.log._record("add", item.entries(), self.resolver)

    def _is_for_news(self, item: Item) -> bool:
        heard_as = self.news.heard_as
        return not (
            heard_as.isdisjoint(item.rule.types) and heard_as.isdisjoint(item.general_types)
        )

    def _owe(self, item: Item) -> None:
        if isinstance(owner := item.owner, Account) and self._is_for_news(item):
            debts = [debt for entry in item.entries() for debt in self.news.owed_to(entry)]
            if debts:
                self.owing.setdefault(owner, []).extend(debts)

    def keep(self, message: object, key: object) -> None:
        """Retain a message that has passed the interceptors."""
        with self.lock:
            kept = self.news.get(type(message), key)
            if kept is None:
                if key is not None and self.resolver.is_dead(key):
                    return
                kept = Kept(type(message), key if key is None else self.resolver.keep(key))
                self.news.add(kept)
                self.add(kept)
            kept.keep(message)

    def discard(self, item: Item) -> None:
        if self.log.enabled:
            self.log._record("remove", item.entries(), self.resolver)
        self.count -= item.size
        if type(item) is Kept:
            self.news.discard(item)
        elif self.rule_counts[item.rule] == 1:
            del self.rule_counts[item.rule]
            self.listened_for.clear()
        else:
            self.rule_counts[item.rule] -= 1
        if item.general_types or self.routes.by_key:
            self.routes.invalidate(item)
        types, keyed = item.rule.types, self.keyed
        if type(item) is SingleEntry and item.pattern is not None:
            self.patterns[types[0]].take(item, item.pattern)
            if not self.patterns[types[0]]:
                del self.patterns[types[0]]
        elif item.general_types:
            self.general.take(item, item.general_types)
        for key in item.keys if types else ():
            held = keyed[key]
            if isinstance(held, ByClass):
                held.take(item, types)
                if held:
                    continue
            elif len(held) > 1:
                index = held.index(item)
                keyed[key] = held[:index] + held[index + 1 :]
                continue
            del keyed[key]
            if type(item) is not Bundle:  # whose keys the engine forgets
                self.routes.drop_plans(key)
                self.resolver.released(key)

    def remove(self, owner: Account, entry: Entry) -> bool:
        """End one registration. Returns False if it had been removed before."""
        with self.lock:
            if entry.owner is NOBODY:
                return False
            entry.owner = NOBODY
            if isinstance(entry, SingleEntry):
                singles = owner._singles
                if singles and singles.get(entry.identity) is entry:  # or it was forgotten
                    del singles[entry.identity]
                    self.discard(entry)
            elif (bundle := owner._bundle) is not None:
                bundle.size -= 1
                self.count -= 1
                self.routes.invalidate(bundle)
                if self.log.enabled:
                    self.log._record("remove", (entry,), self.resolver)
            return True

    def remove_all(self, owner: Account) -> None:
        """End all of a token's registrations. The caller holds the lock."""
        bundle, singles = owner._bundle, owner._singles
        owner._bundle = owner._singles = None
        if self.owing:
            self.owing.pop(owner, None)
        if bundle is not None:
            self.discard(bundle)
            if bundle.emits:
                self.patience = EARLY_EMITS
            bundle.owner = NOBODY
            for declared in bundle.made or ():
                declared.owner = NOBODY
        for entry in singles.values() if singles else ():
            entry.owner = NOBODY
            self.discard(entry)

    def forget(self, key: object) -> None:
        """End the registrations for a dead address.

        They keep their owner, so an emit under way still calls them while their token hears.
        """
        with self.lock:
            if key in self.routes.by_key:
                self.routes.drop_plans(key)
            for item in (*self.items_at(key),) if key in self.keyed else ():
                if type(item) is Kept:
                    self.discard(item)
                elif isinstance(owner := item.owner, Account):
                    if isinstance(item, SingleEntry) and owner._singles:
                        del owner._singles[item.identity]
                        self.discard(item)
                    else:
                        self.remove_all(owner)  # it is the declaring object's own address

    def set_hearing(self, owner: Account, hearing: bool) -> None:
        """Enable or disable a token. The caller holds the lock."""
        switch = self.next_switch
        switch.owner, switch.was_hearing = owner, owner._hearing
        switch.following = self.next_switch = Switch()
        owner._hearing = hearing
        items: list[Item] = [] if owner._bundle is None else [owner._bundle]
        if owner._singles:
            items += owner._singles.values()
        for item in items:
            self.routes.invalidate(item)
            if not self.news.by_type:
                pass
            elif hearing:
                self._owe(item)
            elif self._is_for_news(item):
                self.news.stop_hearing(item.entries())
        if self.log.enabled:
            self.log._record("enable" if hearing else "disable", owner._entries(), self.resolver)

    def rekey(self, old: object, new: object) -> None:
        """Keep an address's entries under an equal key. The caller holds the lock."""
        self.keyed[new] = self.keyed.pop(old)
        for entry in self.items_at(new):
            owner = entry.owner
            if isinstance(entry, Kept):
                same = self.news.by_type[entry.types[0]]
                del same[old]
                entry.key, entry.keys, same[new] = new, (new,), entry
            elif isinstance(entry, SingleEntry) and isinstance(owner, Account) and owner._singles:
                del owner._singles[entry.identity]
                entry.keys, entry.identity = (new,), (*entry.identity[:-1], new)
                owner._singles[entry.identity] = entry

    # The caller of each of the rest holds the lock.

    def items_at(self, key: object, ancestry: Collection[type] | None = None) -> Iterable[Item]:
        """What is kept under a key, or with None for every address: at least these classes'."""
        held = self.general if key is None else self.keyed.get(key, ())
        return held.of_types(ancestry or held) if isinstance(held, ByClass) else held

    def entries_at(self, key: object, ancestry: frozenset[type]) -> list[Entry]:
        """The entries for these classes at a key, or with None at ANY. Disabled ones too."""
        found = []
        for item in self.items_at(key, ancestry):
            if key is None or not ancestry.isdisjoint(item.rule.types):
                for entry in item.entries():
                    if entry.rule.message_type in ancestry and (
                        not entry.keys if key is None else key in entry.keys
                    ):
                        found.append(entry)
        return found

    def patterns_for(self, ancestry: frozenset[type]) -> tuple[ByPattern, ...]:
        return tuple(self.patterns[cls] for cls in ancestry if cls in self.patterns)

    def entries_with_patterns(self) -> list[Entry]:
        return [e for group in self.patterns.values() for same in group.values() for e in same]

    def entries(self) -> list[Entry]:
        items = {item: None for key in (None, *self.keyed) for item in self.items_at(key)}
        return [entry for item in items for entry in item.entries()] + self.entries_with_patterns()

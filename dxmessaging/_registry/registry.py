"""Every registration of one bus: making them, switching them, and ending them."""

from __future__ import annotations

import logging
import weakref
from collections.abc import Callable, Container
from functools import partial
from types import MethodType
from typing import Any

from .._core.addresses import ANY, AddressPattern, check_address
from .._core.listeners import do_nothing, hashable, name_of
from .._core.messages import OMITTED
from .._core.rules import Rule
from .declarations import Declarations
from .entries import NOBODY, Account, Entry, Registration
from .members import DeclaredEntry, Member, Roster
from .places import UNSETTLED, Members, Place
from .tables import Tables

_logger = logging.getLogger("dxmessaging")
_SETTLED_AT_ONCE = 8  # members. With more, finding the kind as each is enabled would be quadratic


class Switch:
    """The next time that an account is enabled or disabled, filled in when it happens.

    A redirect must know who was enabled as its emit began. The emit keeps the registry's
    `next_switch` and follows the chain from there. Nothing else holds the chain, so it is freed.
    """

    __slots__ = ("following", "owner", "was_hearing")
    owner: Account
    was_hearing: bool
    following: Switch


class Registry(Tables):
    """Makes, switches and ends registrations. Each public method takes the lock."""

    def __init__(self) -> None:
        super().__init__()
        self.rosters: dict[Declarations, Roster] = {}
        self.next_switch = Switch()
        self.posted_from: Container[object] = ()  # the sources of news that waits for a flush
        self.source_dies: Callable[[object], object] = do_nothing

    def register(
        self, owner: Account, rule: Rule, listener: Any, address: object, age: int | None = None
    ) -> Registration:
        """Only a declaration has an `age`. A duplicate gives the first registration."""
        with self.lock:
            called, is_the_subjects = listener, owner._subject is not None and age is None
            if is_the_subjects:
                called, address = self.resolver.adapt(owner._subject, listener, address)
            key = pattern = None
            if address is not OMITTED and address is not ANY:
                check_address(address)
                if isinstance(key := self.resolver.keep(address), AddressPattern):
                    pattern = key
            identity = (rule.role, rule.message_type, rule.priority, hashable(listener), key)
            if first := self._duplicate(owner, identity):
                text = "%s is already registered for %s"
                _logger.info(text, name_of(listener), rule.message_type.__name__)
                return first
            if age is None:
                age, self.next_age = self.next_age, self.next_age + 1
            keys = () if key is None or pattern else (key,)
            entry = Entry(rule, called, keys, pattern, owner, age)
            entry.identity, entry.is_adapted = identity, called is not listener
            entry.registration = Registration(weakref.ref(entry), self)
            self._add(entry)
            if is_the_subjects:
                owner._registered(entry)
            return entry.registration

    def _duplicate(self, owner: Account, identity: tuple[Any, ...]) -> Registration | None:
        if owner._entries and (first := owner._entries.get(identity)):
            return first.registration
        if isinstance(owner, Member) and identity[1] in owner._roster.declarations._types:
            for entry in owner._declared_entries():
                same = entry.rule.role, entry.rule.message_type, entry.rule.priority, entry.listener
                if identity in [(*same, key) for key in entry.keys or (entry.pattern,)]:
                    return Registration(partial(owner._entry_for, entry.rule), self)
        return None

    def remove(self, entry: Entry) -> bool:
        """Returns False if the entry had been removed before."""
        with self.lock:
            owner = entry.owner
            if isinstance(entry, DeclaredEntry):
                return self._spend(entry)
            entry.owner, entry._hearer = NOBODY, None
            # An entry whose address has died is no longer among its owner's.
            if owner._entries and owner._entries.get(entry.identity) is entry:
                del owner._entries[entry.identity]
                self._discard(entry)
            return owner is not NOBODY

    def _spend(self, entry: DeclaredEntry) -> bool:
        member = entry.owner
        if member._closed or entry.rule in member._spent:
            return False
        if self.log.enabled:
            self.log._record("remove", (entry,), self.resolver)
        member._spent += (entry.rule,)
        self.count -= 1
        self._member_changed(member)
        return True

    def set_enabled(self, owner: Account, enabled: bool) -> None:
        """The token's switch. Its listeners hear while this and the engine's are both on."""
        with self.lock:
            wanted = owner._hearing if owner._if_enabled is None else owner._if_enabled
            owner._if_enabled = None
            self.set_hearing(owner, wanted and enabled)
            if not enabled:
                owner._if_enabled = wanted

    def set_hearing(self, owner: Account, hearing: bool) -> None:
        """The engine's switch."""
        self.lock.acquire()  # here and below, since `with` takes three times as long
        try:
            if owner._if_enabled is not None:
                owner._if_enabled = hearing
                return
            if owner._hearing is hearing or owner._closed:
                return
            switch = self.next_switch
            switch.owner, switch.was_hearing = owner, not hearing
            switch.following = self.next_switch = Switch()
            owner._hearing = hearing
            if isinstance(owner, Member):
                self._member_changed(owner)
                members = owner._place._members
                if hearing and members[-1] is owner and len(members) <= _SETTLED_AT_ONCE:
                    self.kinds.settle(owner._place)  # now, so that its first emit is no slower
            if owner._entries:
                for entry in owner._entries.values():
                    entry._update_hearer()
                    if entry.keys:
                        entry.place._retire_own_plans(entry.rule.message_type)
                    else:
                        self._drop_routes(entry.rule, entry.pattern)
            if self.log.enabled:
                action = "enable" if hearing else "disable"
                self.log._record(action, owner._all_entries(), self.resolver)
        finally:
            self.lock.release()

    def _member_changed(self, member: Member) -> None:
        member._hearer = member._subject if member._hearing and not member._spent else None
        if member._place._plans is not UNSETTLED:
            self.kinds.changed(member._place)
        if member._alone is not None:
            self.kinds.changed(member._alone)
        if member._roster.general:
            for rule, pattern in member._roster.general.items():
                self._drop_routes(rule, pattern)

    def close(self, owner: Account) -> None:
        """End all of an account's registrations for good."""
        with self.lock:
            for entry in owner._all_entries():
                self.remove(entry)
            owner._closed, owner._hearing = True, False
            if not isinstance(owner, Member):
                owner._subject = None

    def join(
        self, member: Member, place: Place, subject: object, declared: Declarations, hearing: bool
    ) -> None:
        """Give a place one more member, whose `subject` has these declarations."""
        self.lock.acquire()
        try:
            roster = member._roster = self.rosters.get(declared) or self._open_roster(declared)
            roster.members[member] = member._entries = member._alone = member._if_enabled = None
            member._place, member._subject, member._spent = place, subject, ()
            member._hearing, member._closed = hearing, False
            member._hearer, key = (subject, declared) if hearing else (None, None)
            member._first_age = self.next_age
            self.next_age += roster.size + 1
            kind = place._kind if place._members or place._entries else self.kinds.roots[0]
            if kind is None:
                self.kinds.changed(place)
            else:
                kind = place._kind = kind.with_one_more.get(key) or self.kinds.grow(kind, key)
                place._plans = kind.plans
            place._members += (member,)
            if roster.is_filed or self.log.enabled:
                self._file_member(member)
        finally:
            self.lock.release()

    def _file_member(self, member: Member) -> None:
        roster = member._roster
        for rule, pattern in roster.general.items():
            self._drop_routes(rule, pattern)
        if self.log.enabled:
            self.log._record("add", member._declared_entries(), self.resolver)
        for each in roster.fixed:
            listener = MethodType(each._function, member._subject)
            self.register(member, each, listener, each._address, member._first_age + each._number)

    def _open_roster(self, declared: Declarations) -> Roster:
        roster = self.rosters[declared] = Roster(declared)
        for each in declared._all:
            self._count_class(each.message_type, 1)
            if not each._sides:
                key = None if each._address is ANY else self.resolver.keep(each._address)
                if key is None or isinstance(key, AddressPattern):
                    roster.general[each] = key
                    self._file(roster, each, key)
                else:
                    roster.fixed.append(each)
                roster.is_filed = True
        return roster

    def leave(self, member: Member) -> None:
        """End a member, and the registrations for its subject."""
        self.lock.acquire()
        try:
            if member._subject is not None:
                place = member._place
                if place._plans is not UNSETTLED:
                    self.kinds.changed(place)
                index = place._members.index(member)
                place._members = place._members[:index] + place._members[index + 1 :]
                self._drop_members((member,))
        finally:
            self.lock.release()

    def _drop_members(self, members: Members) -> list[object]:
        """Returns their subjects, so that no `__del__` runs until the tables are consistent."""
        subjects = []
        for member in members:
            subjects.append(member._subject)
            roster = member._roster
            if member._entries or member._spent or roster.general or self.log.enabled:
                self._unfile_member(member)
            member._subject = member._hearer = None
            member._closed, member._hearing = True, False
            del roster.members[member]
            if not roster.members:
                self._close_roster(roster)
            if member._alone is not None:
                alone, member._alone = member._alone, None
                alone._members = ()
                self.end(alone)
        return subjects

    def _unfile_member(self, member: Member) -> None:
        if self.log.enabled:
            self.log._record("remove", member._declared_entries(), self.resolver)
        for entry in Account._all_entries(member):
            self.remove(entry)
        for rule, pattern in member._roster.general.items():
            self._drop_routes(rule, pattern)
        self.count += len(member._spent)

    def _close_roster(self, roster: Roster) -> None:
        del self.rosters[roster.declarations]
        for each in roster.declarations._all:
            self._count_class(each.message_type, -1)
            if each in roster.general:
                self._unfile(roster, each, roster.general[each])

    def end(self, place: Place) -> object:
        """End a dead address: its members, its news, and the registrations for it.

        The entries keep their owner, so an emit under way still calls them if their token hears.
        The members' subjects live for as long as the caller keeps the result.
        """
        self.lock.acquire()
        try:
            if self.posted_from and place._key in self.posted_from:
                self.source_dies(place._key)
            subjects = self._drop_members(place._members)
            while place._news:
                self.news.discard(next(iter(place._news.values())))
            if place._entries:
                for entry in [entry for same in place._entries.values() for entry in same]:
                    del (entry.owner._entries or {})[entry.identity]
                    entry._hearer = None
                    self._discard(entry, is_dying=True)
            if place._kind is None and place._plans:
                place._retire_own_plans()
            place._members, place._kind, place._plans = (), None, UNSETTLED
            if type(place) is Place:
                self.places.pop(place._key, None)
            return subjects
        finally:
            self.lock.release()

    def registration_count(self) -> int:
        with self.lock:
            rosters = self.rosters.values()
            return self.count + sum(len(r.members) * (r.size - len(r.fixed)) for r in rosters)

    def entries(self) -> list[Entry]:
        with self.lock:
            found = [
                entry
                for place in {*self.places.values(), *self.objects.values()}
                for same in (place._entries or {}).values()
                for entry in same
            ]
            for general in self.general.values():
                filed = [holder for same in general.by_pattern.values() for holder, _ in same]
                found += [holder for holder in filed if isinstance(holder, Entry)]
            for roster in self.rosters.values():
                found += [e for member in roster.members for e in member._declared_entries()]
        return sorted(found, key=lambda entry: entry.age)

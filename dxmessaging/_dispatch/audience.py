"""A snapshot of who hears a class at one place, so that an exit can follow each one's enter."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from .._core.messages import Message
from .._core.rules import INTERCEPTOR, Rule
from .._registry.entries import NOBODY, Entry
from .._registry.places import Place
from .delivery import Channel
from .planning import is_still, plan_for, variant_for


def _slot_of(entry: Entry) -> tuple[object, ...]:
    return entry.rule.role, entry.rule.message_type, entry.keys, entry.pattern


class Audience:
    """The listeners for a class and its bases at one place, as they were when it was made."""

    __slots__ = (
        "_channel",
        "_entries",
        "_matcher",
        "_members",
        "_place",
        "_plan",
        "subjects",
        "types",
    )

    def __init__(self, channel: Channel, message_type: type, place: Place) -> None:
        self._channel, self._place = channel, place
        registry, route = channel.registry, channel.route_of(message_type)
        with registry.lock:
            plan = plan_for(registry, route, place)
            self._matcher, self._members = plan.matcher, place._members
            if plan.matcher and (matched := plan.matcher(place._key, None)):
                plan = variant_for(registry, route, place, matched)
            self._plan, steps = plan, plan.interceptors + plan.receivers
            entries = [
                (place._members[who] if type(who) is int else who)._entry_for(rule)
                for who, _, _, rule in steps
            ]
        self._entries = [(entry, entry.owner) for entry in entries]
        self.subjects: frozenset[object] = frozenset(
            entry.owner._subject for entry in entries if entry.rule.role is not INTERCEPTOR
        ) - {None}
        """The engine's objects, such as components, that listen here with their own tokens."""
        self.types: tuple[type[Message], ...] = (*{entry.rule.message_type for entry in entries},)
        """The classes that are listened for."""

    def is_current(self) -> bool:
        """Whether an emit now would reach the same listeners."""
        return is_still(self._plan, self._place, self._members) and (
            self._matcher is None or self._matcher(self._place._key, None) == self._plan.matched
        )

    def emit(self, message: Message, admits: Callable[[object], bool], missed: set[object]) -> bool:
        """Emit to the interceptors, and to the listeners whose subject, or None, is admitted.

        `missed` gains each admitted subject that listens for the message and did not get it.
        """
        entries = [*self._admitted(message, admits, missed)]
        return self._channel.deliver_to(entries, message, self._place._key)

    def _entries_now(self) -> Iterable[Entry]:
        """An entry that has ended is replaced by its token's entries of that class and address."""
        found: dict[Entry, None] = {}
        for entry, owner in self._entries:
            if entry.owner is not NOBODY:
                found[entry] = None
            else:
                found.update(
                    (e, None) for e in owner._all_entries() if _slot_of(e) == _slot_of(entry)
                )
        return found

    def _admitted(
        self, message: Message, admits: Callable[[object], bool], missed: set[object]
    ) -> Iterator[Entry]:
        for entry in self._entries_now():
            if isinstance(message, entry.rule.message_type):
                subject = entry.owner._subject
                if entry.rule.role is INTERCEPTOR or (subject is None and admits(None)):
                    yield entry
                elif subject is not None and admits(subject):
                    missed.add(subject)
                    yield _ReportingEntry(entry, partial(missed.discard, subject))


class _ReportingEntry(Entry):
    """Stands in for an entry in one emit, and calls `called` as the entry's turn comes."""

    __slots__ = ("_called", "_entry")

    def __init__(self, entry: Entry, called: Callable[[], None]) -> None:
        super().__init__(entry.rule, entry.listener, entry.keys, None, entry.owner, entry.age)
        self._entry, self._called = entry, called

    def _entry_for(self, rule: Rule) -> Entry:
        if self._entry.is_live():
            self._called()
        return self._entry

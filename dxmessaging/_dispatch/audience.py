"""Who hears a class at one key, for an engine that must tell each of them a whole story."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._core.messages import Message
from .._core.rules import INTERCEPTOR
from .._registry.entries import NOBODY, Entry
from .._registry.registry import Account, Registry
from .._registry.routes import Route
from .planning import lineup, matching, plan_for


def subject_of(entry: Entry) -> object:
    return getattr(entry.owner, "_subject", None)


def _place(entry: Entry) -> tuple[object, ...]:
    return entry.rule.role, entry.rule.message_type, entry.keys, entry.pattern


class Audience:
    """The listeners for a class and its bases at one key, as they were when it was made."""

    __slots__ = (
        "_emit",
        "_entries",
        "_key",
        "_matched",
        "_owners",
        "_plan",
        "_route",
        "_version",
        "subjects",
        "types",
    )

    def __init__(self, registry: Any, route: Any, key: object, emit: Any) -> None:
        """Only a Connection makes one."""
        held: Registry = registry
        self._route: Route = route
        self._key, self._emit = key, emit
        with held.lock:
            self._plan = plan_for(held, route, key)
            interceptors, receivers = lineup(route, self._plan, key, None)
            self._version = route.version
        self._matched = matching(route.patterns, key, None)
        self._entries = interceptors + receivers
        self._owners = [entry.owner for entry in self._entries]
        self.subjects: frozenset[object] = frozenset(map(subject_of, receivers)) - {None}
        """The objects that are in it with their own tokens."""
        self.types: tuple[type[Message], ...] = (*{e.rule.message_type for e in self._entries},)
        """The classes that are listened for."""

    def is_current(self) -> bool:
        """Whether an emit now would reach the same listeners."""
        route = self._route
        return (
            route.version is self._version
            and not self._plan.dropped
            and (not route.patterns or matching(route.patterns, self._key, None) == self._matched)
        )

    def emit(self, message: Message, admits: Callable[[object], bool], missed: set[object]) -> bool:
        """Emit to the interceptors, and to the listeners whose subject, or None, is admitted.

        `missed` gains each admitted subject that listens for the message and did not get it.
        """
        entries = [*self._admitted(message, admits, missed)]
        result: bool = self._emit(entries, message, self._key)
        return result

    def _entries_now(self) -> Iterable[Entry]:
        """A registration that has ended gives way to its token's like ones at the same address."""
        found: dict[Entry, None] = {}
        for entry, owner in zip(self._entries, self._owners, strict=True):
            if entry.owner is not NOBODY:
                found[entry] = None
            elif isinstance(owner, Account) and owner._singles:
                for other in (*owner._singles.values(),):
                    if _place(other) == _place(entry):
                        found[other] = None
        return found

    def _admitted(
        self, message: Message, admits: Callable[[object], bool], missed: set[object]
    ) -> Iterator[Entry]:
        for entry in self._entries_now():
            if isinstance(message, entry.rule.message_type):
                subject = subject_of(entry)
                if entry.rule.role is INTERCEPTOR or (subject is None and admits(None)):
                    yield entry
                elif subject is not None and admits(subject):
                    missed.add(subject)
                    yield _Witnessed(entry, lambda subject=subject: missed.discard(subject))


class _Witnessed(Entry):
    """Stands in for an entry in one emit, and says when that is called."""

    __slots__ = ("_entry",)

    def __init__(self, entry: Entry, called: Callable[..., None]) -> None:
        def listener(*arguments: object) -> None:
            if entry.rule.once or entry.owner._hearing:
                called()
                entry.listener(*arguments)

        wrapper: Any = listener
        wrapper.__wrapped__ = getattr(entry.listener, "__wrapped__", entry.listener)
        super().__init__(entry.rule, listener, entry.keys, entry.pattern, entry.owner, entry.order)
        self._entry = entry

    def remove(self) -> bool:
        return self._entry.remove()

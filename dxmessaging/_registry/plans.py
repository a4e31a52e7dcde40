"""Who runs, and in what order, for one class of message at one address."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from types import MethodType
from typing import Any

from .._core.rules import INTERCEPTOR
from .entries import Entry, Show

Entries = tuple[Entry, ...]
Calls = list[Callable[[Any], object]]

_rank = attrgetter("rule.priority", "order")


def in_calling_order(entries: Iterable[Entry]) -> list[Entry]:
    """By role, then an address's own before those for ANY, then by priority, then by age."""
    return sorted(
        entries,
        key=lambda e: (e.rule.step, e.rule.role is not INTERCEPTOR and not e.keys, _rank(e)),
    )


class Listeners:
    """The listeners of one address, or those for all addresses, by role and in order."""

    __slots__ = ("accepting", "handlers", "interceptors", "post_processors", "receivers")

    def __init__(self, entries: list[Entry]) -> None:
        steps: tuple[list[Entry], ...] = [], [], [], []
        if len(entries) > 1:
            entries.sort(key=_rank)
        for entry in entries:
            steps[entry.rule.step].append(entry)
        self.interceptors, self.accepting, self.handlers, self.post_processors = map(tuple, steps)
        self.receivers: Entries = self.accepting + self.handlers + self.post_processors

    def joined(self, general: Listeners) -> tuple[Entries, Entries]:
        """The interceptors and the receivers, when the listeners for all addresses run too."""
        if self is NO_LISTENERS:
            return general.interceptors, general.receivers
        interceptors = self.interceptors + general.interceptors
        if self.interceptors and general.interceptors:
            interceptors = (*sorted(interceptors, key=_rank),)
        handlers = general.accepting + self.handlers + general.handlers
        return interceptors, handlers + self.post_processors + general.post_processors


NO_LISTENERS = Listeners([])
ALONE = object()
"""The version of a class's general listeners while it has none."""


class Plan:
    """An address's own listeners for one class. `key` is None if the address is its own key.

    Once it is compiled, an emit is a bare loop over `calls`, for as long as the class's general
    listeners stay at `version`.
    """

    __slots__ = (
        "addresses",
        "calls",
        "compiled_from",
        "dropped",
        "key",
        "own",
        "refused",
        "seen",
        "version",
    )
    is_fixed = False
    calls: Calls
    compiled_from: tuple[Entries, Show]

    def __init__(self, own: Listeners, addresses: tuple[object, ...], key: object) -> None:
        self.own = own
        self.addresses = addresses  # those under which its route has it
        self.key = key
        self.version: object = None
        self.seen: object = None  # the version at its last emit
        self.dropped = False
        self.refused: object = None  # the version at which it could not be compiled

    def compile(self, receivers: Entries, version: object, show: Show) -> bool:
        """Returns False if a listener needs more than a bare loop can give it."""
        calls = []
        for entry in receivers:
            rule = entry.rule
            if rule.takes_only_message:
                calls.append(entry.listener)
            elif rule.once or (rule.arity and self.key is None):
                return False
            elif rule.arity:
                calls.append(Call(entry, self.key, show).with_address)
            else:
                calls.append(MethodType(without_message, entry.listener))
        self.calls, self.compiled_from, self.version = calls, (receivers, show), version
        return True

    def retire(self) -> None:
        """Make the emits still looping over `calls` check each listener before they call it."""
        self.version = self.refused = None
        receivers, show = self.compiled_from
        if len(receivers) > 1:
            self.calls[:] = [Call(entry, self.key, show).if_hearing for entry in receivers]
        del self.calls, self.compiled_from


class FixedPlan(Plan):
    """For one emit that goes to exactly these listeners."""

    __slots__ = ()
    is_fixed = True

    def __init__(self, entries: Iterable[Entry]) -> None:
        super().__init__(Listeners([]), (), None)
        ordered = in_calling_order(entries)
        count = sum(entry.rule.role is INTERCEPTOR for entry in ordered)
        self.own.interceptors, self.own.receivers = (*ordered[:count],), (*ordered[count:],)


def without_message(listener: Callable[[], object], message: object) -> object:
    return listener()


class Call:
    """An entry at one address. Each method stands in for its listener in a bare loop."""

    __slots__ = ("entry", "key", "listener", "show")

    def __init__(self, entry: Entry, key: object, show: Show) -> None:
        self.entry = entry
        self.listener = entry.listener
        self.key = key
        self.show = show

    def with_address(self, message: object) -> object:
        return self.listener(message, self.show(self.key))

    def if_hearing(self, message: object) -> object:
        return self.entry.run(message, self.key, self.show) if self.entry.owner._hearing else None

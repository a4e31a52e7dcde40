"""Who runs, and in what order, for one class of message at one address."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from types import MethodType
from typing import Any

from .._core.addresses import AddressResolver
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
        self.interceptors: Entries = (*steps[0],)
        self.accepting: Entries = (*steps[1],)
        self.handlers: Entries = (*steps[2],)
        self.post_processors: Entries = (*steps[3],)
        self.receivers: Entries = self.accepting + self.handlers + self.post_processors

    def joined(self, general: Listeners) -> tuple[Entries, Entries]:
        """The interceptors and the receivers, when the listeners for all addresses run too."""
        if general is NO_LISTENERS:
            return self.interceptors, self.receivers
        if self is NO_LISTENERS:
            return general.interceptors, general.receivers
        interceptors = self.interceptors + general.interceptors
        if self.interceptors and general.interceptors:
            interceptors = (*sorted(interceptors, key=_rank),)
        handlers = general.accepting + self.handlers + general.handlers
        return interceptors, handlers + self.post_processors + general.post_processors


NO_LISTENERS = Listeners([])
NO_CALLS: Calls = []
"""The calls of a plan whose listeners are worked out, but need each emit's own address."""
ALONE = object()
"""The version of a class's general listeners while it has none."""


class Plan:
    """An address's own listeners for one class. `key` is None if the address is its own key.

    Once it is compiled, an emit is a bare loop over `calls`, for as long as the class's general
    listeners stay at `version`. Those are the listeners themselves or, where that is not enough,
    one call that runs `interceptors` and `receivers`.
    """

    __slots__ = (
        "addresses",
        "calls",
        "dropped",
        "interceptors",
        "is_new",
        "key",
        "matched",
        "matcher",
        "own",
        "published",
        "receivers",
        "refused",
        "route",
        "seen",
        "version",
    )
    calls: Calls
    interceptors: Entries
    matched: object  # the patterns whose listeners are among those

    def __init__(
        self, route: Any, own: Listeners, addresses: tuple[object, ...], key: object
    ) -> None:
        self.route = route
        self.own = own
        self.addresses = addresses  # those that emits may find its calls by
        self.published: tuple[object, ...] = ()
        self.key = key
        self.receivers: Entries | None = None  # with the general ones, once they are worked out
        self.matcher: Callable[[Any], object] | None = None
        self.version: object = None
        self.seen: object = None  # the version at its last emit
        self.refused: object = None  # the version at which it could not be compiled
        self.dropped = False
        self.is_new = True  # False if its message is retained news, given again

    def retire(self, show: Show) -> None:
        """Make the emits still looping over `calls` check each listener before they call it."""
        if len(self.calls) > 1 and self.receivers:
            key = self.addresses[0] if self.addresses else None
            self.calls[-len(self.receivers) :] = [Guard(each, key, show) for each in self.receivers]
        self.version = self.refused = self.receivers = self.matcher = None
        self.published = ()
        del self.calls, self.interceptors


def fixed_plan(route: object, entries: Iterable[Entry]) -> Plan:
    """For one emit that goes to exactly these listeners."""
    plan, ordered = Plan(route, NO_LISTENERS, (), None), in_calling_order(entries)
    count = sum(entry.rule.role is INTERCEPTOR for entry in ordered)
    plan.interceptors, plan.receivers = (*ordered[:count],), (*ordered[count:],)
    return plan


def bare_calls(receivers: Entries, key: object, resolver: AddressResolver) -> Calls | None:
    """None if a listener needs more than a bare loop can give it."""
    calls = []
    for entry in receivers:
        rule = entry.rule
        if rule.takes_only_message:
            calls.append(entry.listener)
        elif rule.once:
            return None
        elif rule.arity:
            calls.append(MethodType(with_address, (entry.listener, resolver.show_later(key))))
        else:
            calls.append(MethodType(without_message, entry.listener))
    return calls


def without_message(listener: Callable[[], object], message: object) -> object:
    return listener()


def with_address(
    parts: tuple[Callable[..., object], Callable[[], object]], message: object
) -> object:
    listener, show = parts
    return listener(message, show())


@dataclass(slots=True)
class Guard:
    """Stands in for a listener in a bare loop that a change has overtaken."""

    entry: Entry
    key: object
    show: Show

    def __call__(self, message: object) -> object:
        entry = self.entry
        if entry.owner._hearing:
            return entry.run(message, self.key, self.show)
        entry.owner._skipped(entry, message, self.key)
        return None


def listener_behind(call: Any) -> object:
    """The user's listener for one of a plan's calls, or None if that stands for several."""
    if isinstance(call, Guard | Entry):
        return (call.entry if isinstance(call, Guard) else call).listener
    if type(call) is MethodType:
        bound: Any = call.__self__
        if call.__func__ in (with_address, without_message):
            return bound[0] if call.__func__ is with_address else bound
        if type(bound) is Plan:
            return None
    return call

"""Who runs, and in what order, for one class of message at one address."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from types import MethodType
from typing import Any

from ._addresses import AddressPattern, AddressResolver
from ._entries import Entry
from ._messages import Message, kind_of
from ._rules import INTERCEPTOR

Calls = list[Callable[[Any], object]]

_MOST_SETS_OF_MATCHES = 256
_place_in_line = attrgetter("step", "rule.priority", "order")


def in_calling_order(entries: Iterable[Entry]) -> list[Entry]:
    """By the step of the emit, then by priority, then by age."""
    return sorted(entries, key=_place_in_line)


def without_message(listener: Callable[[], object], message: object) -> None:
    listener()


class Plan:
    """The listeners of an emit.

    When they need nothing but the message, `calls` holds the bare callables, and the emit is a
    bare loop over them.
    """

    __slots__ = ("calls", "interceptors", "listeners", "patterns")

    def __init__(self, entries: list[Entry]) -> None:
        self.patterns = None
        self.calls: Calls | None = None
        self.interceptors: list[Entry] = []
        self.listeners: list[Entry] = []
        if patterned := [entry for entry in entries if entry.pattern is not None]:
            self.patterns = _Patterns([e for e in entries if e.pattern is None], patterned)
        else:
            self._lay_out(entries)

    def _lay_out(self, entries: list[Entry]) -> None:
        calls: Calls = []
        for entry in in_calling_order(entries):
            rule = entry.rule
            if rule.role is INTERCEPTOR:
                self.interceptors.append(entry)
            else:
                self.listeners.append(entry)
                if rule.arity < 2 and not rule.once:
                    listener = entry.listener
                    calls.append(listener if rule.arity else MethodType(without_message, listener))
        if len(calls) == len(entries):
            self.calls = calls

    def retire(self) -> None:
        """Make the emits still looping over `calls` check each listener before they call it."""
        if self.calls:
            self.calls[:] = self.listeners


class _Patterns:
    """The entries of a plan that has patterns. Each set of matches gets a plain plan of its own."""

    def __init__(self, always: list[Entry], patterned: list[Entry]) -> None:
        self._always = always
        self._entries: dict[AddressPattern | None, list[Entry]] = {}
        self._by_hint: dict[object, list[AddressPattern]] = {}
        self._plans: dict[tuple[AddressPattern, ...], Plan] = {}
        for entry in patterned:
            if entry.pattern is not None and entry.pattern not in self._entries:
                self._by_hint.setdefault(entry.pattern.hint, []).append(entry.pattern)
            self._entries.setdefault(entry.pattern, []).append(entry)
        self._unhinted = self._by_hint.pop(None, [])

    def plan_for(self, key: object, message: Message, resolver: AddressResolver) -> Plan:
        candidates = self._unhinted + self._by_hint.get(resolver.hint_for(key), [])
        matched = tuple([pattern for pattern in candidates if pattern.matches(key, message)])
        plan = self._plans.get(matched)
        if plan is None:
            if len(self._plans) > _MOST_SETS_OF_MATCHES:
                self._plans.clear()
            plan = Plan([])
            plan._lay_out(self._always + [e for pattern in matched for e in self._entries[pattern]])
            self._plans[matched] = plan
        return plan


class Route:
    """The plans made so far for one class of message."""

    __slots__ = ("ancestry", "direct", "kind", "message_type", "plans", "shared")

    def __init__(self, message_type: type) -> None:
        self.message_type = message_type
        self.ancestry = frozenset(c for c in message_type.__mro__ if issubclass(c, Message))
        self.kind = kind_of(message_type) or Message
        self.shared: Plan | None = None  # for all addresses without listeners of their own
        self.plans: dict[object, Plan] = {}
        self.direct: dict[object, Calls] = {}  # the plans that an emit may run unasked

    def drop(self, keys: Iterable[object]) -> None:
        for key in keys:
            plan = self.plans.pop(key, None)
            if plan is not None:
                self.direct.pop(key, None)
                plan.retire()

    def drop_all(self) -> None:
        if self.plans:
            self.drop(list(self.plans))
        if self.shared is not None:
            self.shared.retire()
            self.shared = None

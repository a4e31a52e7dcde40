"""Who runs, and in what order, for one class of message at one address."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from types import MethodType
from typing import Any

from ._addresses import AddressPattern
from ._entries import Entry
from ._messages import Message, kind_of
from ._rules import INTERCEPTOR

Calls = list[Callable[[Any], object]]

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
        self.interceptors: list[Entry] = []
        self.listeners: list[Entry] = []
        self.patterns: list[AddressPattern] = []
        calls: Calls = []
        for entry in in_calling_order(entries):
            rule = entry.rule
            if rule.role is INTERCEPTOR:
                self.interceptors.append(entry)
            else:
                self.listeners.append(entry)
                if entry.pattern is None and not rule.once and rule.arity < 2:
                    listener = entry.listener
                    calls.append(listener if rule.arity else MethodType(without_message, listener))
            if entry.pattern is not None:
                self.patterns.append(entry.pattern)
        if self.patterns:
            self.patterns = list(dict.fromkeys(self.patterns))
        self.calls: Calls | None = calls if len(calls) == len(entries) else None

    def retire(self) -> None:
        """Make the emits still looping over `calls` check each listener before they call it."""
        if self.calls:
            self.calls[:] = self.listeners

    def matching(self, key: object, message: Message | None) -> tuple[list[Entry], list[Entry]]:
        """The interceptors and the other listeners, less those whose pattern does not match."""
        missed = [pattern for pattern in self.patterns if not pattern.matches(key, message)]
        if not missed:
            return self.interceptors, self.listeners
        skip = set(missed)
        return (
            [entry for entry in self.interceptors if entry.pattern not in skip],
            [entry for entry in self.listeners if entry.pattern not in skip],
        )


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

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

    __slots__ = ("calls", "interceptors", "listeners", "patterned")

    def __init__(self, entries: list[Entry], patterned: bool = False) -> None:
        self.patterned = patterned  # whether each emit has patterns to test first
        self.interceptors: list[Entry] = []
        self.listeners: list[Entry] = []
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
        self.calls = calls if len(calls) == len(entries) and not patterned else None

    def retire(self) -> None:
        """Make the emits still looping over `calls` check each listener before they call it."""
        if self.calls:
            self.calls[:] = self.listeners


class Route:
    """The plans made so far for one class of message."""

    __slots__ = ("ancestry", "direct", "kind", "matched", "message_type", "plans", "shared")

    def __init__(self, message_type: type) -> None:
        self.message_type = message_type
        self.ancestry = frozenset(c for c in message_type.__mro__ if issubclass(c, Message))
        self.kind = kind_of(message_type) or Message
        self.shared: Plan | None = None  # for all addresses without listeners of their own
        self.plans: dict[object, Plan] = {}
        self.direct: dict[object, Calls] = {}  # the plans that an emit may run unasked
        self.matched: dict[tuple[Plan, tuple[AddressPattern, ...]], Plan] = {}
        """Plans with the listeners of some patterns added."""

    def drop(self, keys: Iterable[object]) -> None:
        for key in keys:
            plan = self.plans.pop(key, None)
            if plan is not None:
                self.direct.pop(key, None)
                self.matched.clear()
                plan.retire()

    def drop_all(self) -> None:
        self.matched.clear()
        if self.plans:
            self.drop(list(self.plans))
        if self.shared is not None:
            self.shared.retire()
            self.shared = None

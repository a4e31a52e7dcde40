"""Who runs, and in what order, for one class of message at one kind of address."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any, Protocol

from .._core.addresses import AddressPattern
from .._core.messages import Message, is_retained
from .._core.rules import INTERCEPTOR
from .entries import Entry

Step = tuple[Any, Callable[..., Any], int, Any]
"""Who listens (an entry, a member, or a member's index at its place), the function, how many of
(message, address) that takes or else `CHECKED`, and the rule."""
Steps = tuple[Step, ...]
Matched = tuple[AddressPattern, ...]
Watcher = Callable[..., bool]


class Deliverer(Protocol):
    """The channel that runs a plan."""

    collects_answers: bool

    def guard(self, key: object, step: Step, message: object) -> None: ...


def in_calling_order(entries: Iterable[Entry]) -> list[Entry]:
    """By role, then an address's own before those for ANY, then by priority, then by age."""
    return sorted(
        entries,
        key=lambda e: (
            e.rule.step,
            e.rule.role is not INTERCEPTOR and not e.keys,
            e.rule.priority,
            e.age,
        ),
    )


class Route:
    """What is cached for one class of message. A change to its general listeners drops it all."""

    __slots__ = (
        "ancestry",
        "channel",
        "general",
        "is_traced",
        "matched",
        "message_type",
        "plans",
        "retains",
        "variants",
        "watcher",
    )

    def __init__(
        self, message_type: type, channel: Deliverer, watcher: Watcher | None, is_traced: bool
    ) -> None:
        self.message_type, self.channel = message_type, channel
        self.ancestry = frozenset(c for c in message_type.__mro__ if issubclass(c, Message))
        self.retains = is_retained(message_type)
        self.watcher = watcher  # while the bus is traced or recorded, it takes each emit
        self.is_traced = is_traced
        self.general: list[Steps] = []  # the listeners for ANY, by role
        self.matched: dict[Matched, list[Steps]] = {}  # those, with the matching patterns'
        self.plans: dict[Plan, None] = {}
        self.variants: dict[Plan, None] = {}

    def drop(self, only_matched: bool = False) -> None:
        self.matched.clear()
        self.general = self.general if only_matched else []
        for plan in [*self.variants, *(() if only_matched else self.plans)]:
            plan.retire()


class Guard(partial[object]):
    """Replaces a listener in a retired plan's `calls`, and checks that it is still live."""


class Plan:
    """The listeners that were live when it was made. It is retired when that changes.

    A plan is bare if each listener needs only a call with the message. Then `calls` lists those,
    and `bare` is the channel. If patterns listen, `variants` has a plan for each set that matches.
    """

    __slots__ = (
        "_home",
        "ages",
        "among",
        "bare",
        "calls",
        "channel",
        "guard",
        "interceptors",
        "is_catch_up",
        "is_current",
        "is_special",
        "keeps",
        "matched",
        "matcher",
        "receivers",
        "route",
        "variants",
        "watcher",
    )
    among: dict[type, Plan]  # the plans of the kind or the place that it is for
    _home: tuple[dict[Any, Plan], object, dict[Plan, None]]
    calls: list[Callable[[Any], object]]
    guard: Callable[[Step, Any], object]
    variants: dict[Matched, Plan]
    ages: tuple[Any, ...]  # if retained: each receiver's, or (member's index, declaration's)

    def __init__(self, route: Route, interceptors: Steps, receivers: Steps) -> None:
        self.route, self.channel = route, route.channel
        self.interceptors, self.receivers = interceptors, receivers
        self.matcher: Callable[[Any, Any], Matched] | None = None
        self.matched: Matched = ()  # the patterns that a variant is for
        self.keeps = route.retains
        self.watcher = route.watcher
        # Whether there is more to do than to call each receiver that is still live.
        self.is_special = bool(interceptors or route.retains or route.watcher)
        self.is_current = False  # whether emits can find it
        self.is_catch_up = False  # whether it gives retained news to a late listener
        self.bare: Deliverer | None = None

    def keep_in(self, home: dict[Any, Plan], key: object, listed: dict[Plan, None]) -> Plan:
        self._home, home[key], listed[self] = (home, key, listed), self, None
        self.is_current = True
        return self

    def retire(self) -> None:
        if not self.is_current:
            return
        home, key, listed = self._home
        del home[key], listed[self], self._home
        self.is_current = False
        for variant in [*self.variants.values()] if self.matcher else ():
            variant.retire()
        if self.bare and len(self.calls) > 1:
            # An emit may be looping over the calls, and must now check each listener at its turn.
            self.calls[:] = map(Guard, repeat(self.guard), self.receivers)

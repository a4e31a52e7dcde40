"""The cache of plans: made at the first emit that needs one, and dropped by any change to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from .._core.addresses import AddressPattern
from .._core.messages import KINDS, Message, Query, UntargetedMessage, is_retained, kind_of
from .index import ByPattern, Item
from .plans import ALONE, NO_CALLS, NO_LISTENERS, Calls, Entries, Listeners, Plan
from .shapes import Shape

# A game that makes classes at run time must not have them all kept.
_MOST_ROUTES = 4096

Deliver = Callable[[Plan, Any, object, Any, Any], object]
Table = dict[type, Any]
"""By class, what an emit tries first: its compiled calls, or those of each address."""


class Route:
    """What is cached for one class of message.

    Its general listeners, those for ANY and for patterns, are kept apart from each address's own,
    so that a change to either leaves the other as it is.
    """

    __slots__ = (
        "_alone",
        "_joined",
        "_joined_plans",
        "_table",
        "ancestry",
        "general",
        "is_addressed",
        "is_optional",
        "kind",
        "matched",
        "message_type",
        "patterns",
        "registry",
        "retains",
        "shape",
        "shapes_made",
        "shared",
        "tracer",
        "version",
    )

    general: Listeners | None

    def __init__(self, message_type: type, registry: Any, tracer: Deliver | None) -> None:
        self.message_type = message_type
        self.ancestry = frozenset(c for c in message_type.__mro__ if issubclass(c, Message))
        self.kind = Query if issubclass(message_type, Query) else kind_of(message_type) or Message
        self.retains = is_retained(message_type)
        self.is_optional = hasattr(message_type, "__dx_optional__")  # sent only if it is heard
        self.is_addressed = self.kind is not UntargetedMessage
        self.registry = registry
        self.tracer = tracer  # while the bus is watched, it takes each emit
        self.shared = Plan(self, NO_LISTENERS, (), None)  # for addresses with no plan of their own
        self.shape, self.shapes_made = Shape(self, []), 0
        self.patterns: tuple[ByPattern, ...] = ()
        self._table: Table = registry.routes.by_kind[self.kind]
        # Compiled calls by address: without the general listeners, and with the present ones.
        self._alone: dict[object, Calls] = {}
        self._joined_plans: dict[Plan, None] = {}
        self.drop_general()

    def set_general(self, general: Listeners, patterns: tuple[ByPattern, ...]) -> None:
        self.general, self.patterns = general, patterns
        if general is NO_LISTENERS and not patterns:
            self.version = ALONE
            self._offer(self._alone)

    def drop_general(self) -> None:
        self.general = None  # until an emit needs it
        self.version = object()  # of `general`
        self.matched: dict[tuple[AddressPattern, ...], Listeners] = {}
        self._joined: dict[object, Calls] = {}
        self._offer(self._joined)
        while self._joined_plans:
            self._joined_plans.popitem()[0].retire(self.registry.resolver.show)

    def _offer(self, calls: dict[object, Calls]) -> None:
        if self.kind is UntargetedMessage:
            self._table.pop(self.message_type, None)
        else:
            self._table[self.message_type] = calls

    def compile(self, plan: Plan, interceptors: Entries, receivers: Entries, calls: Calls) -> None:
        if plan.version is not None:
            self.retire(plan)
        plan.interceptors, plan.receivers, plan.calls = interceptors, receivers, calls
        plan.version, plan.refused = self.version, self.version if calls is NO_CALLS else None
        if not self.is_addressed:
            self._table[self.message_type] = calls
        if self.version is not ALONE or not self.is_addressed:
            self._joined_plans[plan] = None

    def publish(self, plan: Plan, address: object) -> None:
        """Let emits find a compiled plan by one of its addresses. The others would take room."""
        for own in reversed(plan.addresses):
            if own is address or own == address:
                (self._alone if plan.version is ALONE else self._joined)[own] = plan.calls
                plan.published += (own,)
                return

    def retire(self, plan: Plan) -> None:
        calls = self._alone if plan.version is ALONE else self._joined
        for address in plan.published:
            calls.pop(address, None)
        self._joined_plans.pop(plan, None)
        plan.retire(self.registry.resolver.show)

    def close(self) -> None:
        """An emit that still has it will put nothing more where others would find it."""
        self._table = {}
        self.drop_general()


_NO_PLANS: dict[Route, Plan] = {}


class Routes:
    """The routes of one bus. The registry's lock guards every change."""

    __slots__ = ("by_ancestor", "by_key", "by_kind", "by_type")

    def __init__(self) -> None:
        # One table a kind, so that a hit also proves that the right emit was used.
        self.by_kind: dict[type, Table] = {kind: {} for kind in (*KINDS, Query)}
        self.by_type: dict[type, Route] = {}
        self.by_ancestor: dict[type, list[Route]] = {}
        self.by_key: dict[object, dict[Route, Plan]] = {}

    def add(self, message_type: type, registry: object, tracer: Deliver | None) -> Route:
        if len(self.by_type) >= _MOST_ROUTES:
            self.reset()
        route = self.by_type[message_type] = Route(message_type, registry, tracer)
        for ancestor in route.ancestry:
            self.by_ancestor.setdefault(ancestor, []).append(route)
        return route

    def invalidate(self, item: Item) -> None:
        """Drop what an item's listeners belong in."""
        for cls in item.general_types:
            for route in self.by_ancestor.get(cls, ()):
                if route.general is not None:
                    route.drop_general()
        if self.by_key:
            for key in item.keys:
                if key in self.by_key:
                    self.drop_plans(key, item.rule.types)

    def drop_plans(self, key: object, types: Collection[type] | None = None) -> None:
        """Those for some classes, or all."""
        plans = self.by_key.pop(key, _NO_PLANS)
        for route, plan in plans.items():
            if types is not None and route.ancestry.isdisjoint(types):
                self.by_key.setdefault(key, {})[route] = plan
            else:
                plan.dropped = True
                if plan.version is not None:
                    route.retire(plan)

    def reset(self) -> None:
        for key in (*self.by_key,):
            self.drop_plans(key)
        for route in self.by_type.values():
            route.close()
        self.by_ancestor.clear()
        self.by_type.clear()
        for table in self.by_kind.values():
            table.clear()

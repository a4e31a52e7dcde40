"""The cache of plans: made at the first emit that needs one, and dropped by any change to it."""

from __future__ import annotations

from collections.abc import Iterable

from ._messages import (
    BroadcastMessage,
    TargetedMessage,
    UntargetedMessage,
)
from ._plans import Calls, Plan, Route
from ._shelf import Item

# A game that makes classes at run time must not have them all kept.
_MOST_ROUTES = 4096


class Router:
    """The routes of one bus. The table's lock guards every change."""

    __slots__ = ("broadcast", "dependents", "routes", "targeted", "untargeted")

    def __init__(self) -> None:
        self.routes: dict[type, Route] = {}
        self.dependents: dict[type, list[Route]] = {}  # by each class of a route's ancestry
        # One table a kind, so that a hit also proves that the right emit was used.
        self.untargeted: dict[type, Calls] = {}
        self.targeted: dict[type, dict[object, Calls]] = {}
        self.broadcast: dict[type, dict[object, Calls]] = {}

    def route_of(self, message_type: type) -> Route:
        route = self.routes.get(message_type)
        if route is None:
            if len(self.routes) >= _MOST_ROUTES:
                self.reset()
            route = Route(message_type)
            for ancestor in route.ancestry:
                self.dependents.setdefault(ancestor, []).append(route)
            if route.kind is TargetedMessage:
                self.targeted[message_type] = route.direct
            elif route.kind is BroadcastMessage:
                self.broadcast[message_type] = route.direct
            self.routes[message_type] = route
        return route

    def store(self, route: Route, key: object, plan: Plan, direct: bool) -> Plan:
        """Keep a plan for `key`, or with None for all addresses that have no listeners.

        Returns the plan to use. If another thread was first, only its plan will be retired.
        """
        if key is None:
            plan = route.shared = route.shared or plan
            if direct and plan.calls is not None and route.kind is UntargetedMessage:
                self.untargeted[route.message_type] = plan.calls
        else:
            plan = route.plans.setdefault(key, plan)
            if direct and plan.calls is not None:
                route.direct[key] = plan.calls
        return plan

    def invalidate(self, item: Item) -> None:
        """Drop the plans that an item's listeners belong in."""
        dependents = self.dependents
        for cls in item.general_types:
            if cls in dependents:
                self._drop_all(dependents[cls])
        for cls in item.rule.types:
            if cls in dependents:
                for route in dependents[cls]:
                    if route.plans:
                        route.drop(item.keys)

    def invalidate_matches(self, message_type: type, every_plan: bool) -> None:
        """After a pattern's listener changes. Only a class's first or last affects all plans."""
        routes = self.dependents.get(message_type, ())
        for route in routes:
            route.matched.clear()
        if every_plan:
            self._drop_all(routes)

    def _drop_all(self, routes: Iterable[Route]) -> None:
        for route in routes:
            if route.shared is not None or route.plans:
                self.untargeted.pop(route.message_type, None)
                route.drop_all()

    def reset(self) -> None:
        self._drop_all(self.routes.values())
        for table in (self.routes, self.dependents, self.targeted, self.broadcast):
            table.clear()

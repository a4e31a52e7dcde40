"""The cache of plans: made at the first emit that needs one, and dropped by any change to it."""

from __future__ import annotations

from ._messages import (
    BroadcastMessage,
    Message,
    TargetedMessage,
    UntargetedMessage,
    reject_message,
)
from ._plans import Calls, Plan, Route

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

    def route_for(self, message: object, kind: type[Message]) -> Route:
        message_type = type(message)
        if not issubclass(message_type, kind):
            reject_message(message)
        route = self.routes.get(message_type)
        if route is None:
            if len(self.routes) >= _MOST_ROUTES:
                self.reset()
            route = Route(message_type, kind)
            for ancestor in route.ancestry:
                self.dependents.setdefault(ancestor, []).append(route)
            if kind is TargetedMessage:
                self.targeted[message_type] = route.direct
            elif kind is BroadcastMessage:
                self.broadcast[message_type] = route.direct
            self.routes[message_type] = route
        return route

    def store(self, route: Route, key: object, plan: Plan, direct: bool) -> None:
        """Keep a plan for `key`, or with None for all addresses that have no listeners."""
        if key is None:
            route.shared = plan
            if direct and plan.calls is not None and route.kind is UntargetedMessage:
                self.untargeted[route.message_type] = plan.calls
        else:
            route.plans[key] = plan
            if direct and plan.calls is not None:
                route.direct[key] = plan.calls

    def invalidate(self, message_type: type, keys: tuple[object, ...]) -> None:
        """Drop the plans that a listener for this class at these keys, or at all, belongs in."""
        for route in self.dependents.get(message_type, ()):
            if not keys:
                self.untargeted.pop(route.message_type, None)
                route.drop_all()
            elif route.plans:
                route.drop(keys)

    def reset(self) -> None:
        self.invalidate(Message, ())
        for table in (self.routes, self.dependents, self.targeted, self.broadcast):
            table.clear()

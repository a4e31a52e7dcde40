"""Answers an emit's question of the registry, and caches the answer: who is to run?"""

from __future__ import annotations

from collections.abc import Iterable

from .._core.addresses import AddressPattern
from .._registry.entries import Entry
from .._registry.index import ByPattern
from .._registry.plans import NO_LISTENERS, Calls, Entries, Listeners, Plan
from .._registry.registry import Registry
from .._registry.routes import Route

_MOST_SETS_OF_MATCHES = 4096


def plan_for(registry: Registry, route: Route, key: object) -> Plan:
    """A plan is kept only for a key whose end the bus is told of, so emitting stores no address."""
    if key not in registry.keyed and not registry.resolver.addresses_of(key):
        return route.shared
    plans = registry.routes.by_key.get(key)
    if plans is not None and (plan := plans.get(route)) is not None:
        return plan
    with registry.lock:
        addresses = registry.resolver.addresses_of(key)
        if addresses:
            key = addresses[0]
        elif item := next(iter(registry.items_at(key)), None):
            key = item.keys[item.keys.index(key)]  # the registration's own, and not the emit's
        else:
            return route.shared
        plans = registry.routes.by_key.setdefault(key, {})
        if route not in plans:
            own = _hearing(registry.entries_at(key, route.ancestry))
            if addresses:
                plan = Plan(own, addresses, key)
            else:
                plan = Plan(own, (key,) if registry.resolver.is_literal(key) else (), None)
            plans[route] = plan
            for address in plan.addresses:
                route.plans[address] = plan
        return plans[route]


def _hearing(entries: list[Entry]) -> Listeners:
    hearing = [entry for entry in entries if entry.owner._hearing]
    return Listeners(hearing) if hearing else NO_LISTENERS


def general_of(registry: Registry, route: Route) -> Listeners:
    """The listeners of a class that are for ANY."""
    with registry.lock:
        general = route.general
        if general is None:
            general = _hearing(registry.entries_at(None, route.ancestry))
            route.set_general(general, registry.patterns_for(route.ancestry))
        return general


def lineup(
    registry: Registry, route: Route, plan: Plan, key: object, message: object
) -> tuple[Entries, Entries]:
    """The interceptors and the receivers of an emit."""
    general = route.general or general_of(registry, route)
    if route.patterns and (matched := matching(route.patterns, key, message)):
        general = route.matched.get(matched) or _with_patterns(registry, route, matched)
    return plan.own.joined(general)


def would_hear(registry: Registry, route: Route, key: object) -> bool:
    """False only if an emit could reach nobody."""
    if (route.general or general_of(registry, route)) is not NO_LISTENERS or route.patterns:
        return True
    held = registry.keyed.get(key, ())
    if isinstance(held, dict):
        return not route.ancestry.isdisjoint(held)
    for item in held:
        if not route.ancestry.isdisjoint(item.rule.types):
            return True
    return False


def matching(
    groups: tuple[ByPattern, ...], key: object, message: object
) -> tuple[AddressPattern, ...]:
    matched: tuple[AddressPattern, ...] = ()
    for group in groups:
        matched += group.index.matching(key, message)
    return matched


def entries_of(groups: tuple[ByPattern, ...], patterns: Iterable[AddressPattern]) -> list[Entry]:
    return [e for pattern in set(patterns) for group in groups for e in group.get(pattern, ())]


def _with_patterns(
    registry: Registry, route: Route, matched: tuple[AddressPattern, ...]
) -> Listeners:
    with registry.lock:
        general = general_of(registry, route)
        if len(route.matched) > _MOST_SETS_OF_MATCHES:
            route.matched.clear()
        fuller = route.matched[matched] = _hearing(
            [*general.interceptors, *general.receivers, *entries_of(route.patterns, matched)]
        )
        return fuller


def all_entries(
    registry: Registry, ancestry: frozenset[type], key: object, message: object
) -> list[Entry]:
    """Every entry that an emit concerns, disabled ones too, with nothing cached."""
    with registry.lock:
        entries = registry.entries_at(None, ancestry)
        if key is None:
            return entries
        groups = registry.patterns_for(ancestry)
        entries += entries_of(groups, matching(groups, key, message))
        return entries + registry.entries_at(key, ancestry)


def compiled(registry: Registry, route: Route, plan: Plan, address: object) -> Calls | None:
    """A plan as a bare loop, which later emits at this address find at once, if it can be one."""
    with registry.lock:
        general = general_of(registry, route)
        if plan.version is not route.version:
            interceptors, receivers = plan.own.joined(general)
            if not (interceptors or route.patterns or plan.dropped):
                route.compile(plan, receivers, registry.resolver.show)
        if plan.version is not route.version:
            plan.refused = route.version
            return None
        route.publish(plan, address)
        return plan.calls

"""Answers an emit's question of the registry, and caches the answer: who is to run?"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core.addresses import AddressPattern
from .._registry.bundles import Bundle
from .._registry.entries import Entry
from .._registry.index import ByPattern
from .._registry.plans import ALONE, NO_LISTENERS, Entries, Listeners, Plan
from .._registry.registry import EARLY_EMITS, Registry
from .._registry.routes import Route

_MOST_SETS_OF_MATCHES = 4096
_FEW = 4


def early_plan(registry: Registry, route: Route, key: object, held: Any) -> Plan | None:
    """The plan of an address's shape, for the first emits at an object's own key.

    `held` is what is registered there. While no object dies, there is nothing to wait for.
    """
    if type(held) is not tuple:
        return None
    first = held[0]
    if type(first) is not Bundle or first.keys[0] is not key:
        return None
    if first.emits > registry.patience:
        registry.patience -= registry.patience > 0
        return None
    shape = route.shape
    for item in held:
        if not item.owner._hearing:
            shape = shape[None]
        elif type(item) is Bundle:
            shape = shape[item.rule]
        elif item.rule.message_type in route.ancestry:
            return None
        else:
            shape = shape[None]
    first.emits += EARLY_EMITS // 2 if route.patterns else 1  # a plan saves matching those again
    plan = shape.plan
    if route.version is ALONE or not plan.own.interceptors:
        return plan
    # Interceptors for ANY or a pattern would mingle with these by age, which a shape lacks.
    general = route.general or general_of(registry, route)
    return None if general.interceptors or route.patterns else plan


def plan_for(registry: Registry, route: Route, key: object) -> Plan:
    """A plan is kept only for a key whose end the bus is told of, so emitting stores no address."""
    by_key = registry.routes.by_key
    plans = by_key.get(key)
    if plans is not None and (plan := plans.get(route)) is not None:
        return plan
    with registry.lock:
        addresses = registry.resolver.addresses_of(key)
        own_key = None
        if addresses:
            key = own_key = addresses[0]
        elif item := next(iter(registry.items_at(key)), None):
            key = item.keys[item.keys.index(key)]  # the registration's own, and not the emit's
            addresses = (key,) if registry.resolver.is_literal(key) else ()
        else:
            return route.shared
        entries = registry.entries_at(key, route.ancestry)
        plan = Plan(route, _hearing(entries) if entries else NO_LISTENERS, addresses, own_key)
        if len(entries) <= _FEW:
            plan.seen = route.version  # so few that compiling pays at once
        return by_key.setdefault(key, {}).setdefault(route, plan)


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


def lineup(route: Route, plan: Plan, key: object, message: object) -> tuple[Entries, Entries]:
    """The interceptors and the receivers of an emit."""
    general = route.general or general_of(route.registry, route)
    if route.patterns and (matched := matching(route.patterns, key, message)):
        general = with_patterns(route, matched)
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


def with_patterns(route: Route, matched: tuple[AddressPattern, ...]) -> Listeners:
    """The general listeners, with those of some patterns."""
    if (known := route.matched.get(matched)) is not None:
        return known
    registry = route.registry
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

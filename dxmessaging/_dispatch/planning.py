"""Works out which listeners an emit calls, and caches that as a plan.

The caller of each function holds the registry's lock.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from types import MethodType
from typing import Any

from .._core.rules import CHECKED, INTERCEPTOR
from .._registry.entries import Entry
from .._registry.index import General
from .._registry.members import Member, Roster
from .._registry.places import UNSETTLED, Members, Place
from .._registry.plans import Matched, Plan, Route, Step, Steps, in_calling_order
from .._registry.registry import Registry

_MOST_SETS_OF_MATCHES = 4096


def plan_for(registry: Registry, route: Route, place: Place) -> Plan:
    """A class's plan at a place. A new one is shared with every place of the same `Kind`."""
    if place._plans is UNSETTLED:
        registry.kinds.settle(place)
    if (plan := place._plans.get(route.message_type)) is not None:
        return plan
    groups, own = _groups(registry, route.ancestry), _own_steps(route, place)
    if own[0] and any(
        rule.priority in group.intercepting for *_, rule in own[0] for group in groups
    ):
        # A tie with an interceptor for ANY goes by age, which differs by place: share no plan.
        place._kind, place._plans = None, {} if place._kind else place._plans
    route.general = route.general or _general_steps(route, groups, (None,))
    plan = _joined(registry, route, place, own, route.general)
    if any(group.index is not None for group in groups):
        plan.matcher = matcher_for(registry, route.ancestry)
        plan.variants, plan.is_special, plan.bare = {}, True, None
    return plan.keep_in(place._plans, route.message_type, route.plans)


def variant_for(registry: Registry, route: Route, place: Place, matched: Matched) -> Plan:
    """The plan for a place that these patterns match."""
    if len(route.variants) > _MOST_SETS_OF_MATCHES:
        route.drop(only_matched=True)
    plan = plan_for(registry, route, place)
    if plan.matcher is None:
        return plan  # another thread has ended the last pattern
    if matched not in route.matched:
        groups = _groups(registry, route.ancestry)
        route.matched[matched] = _general_steps(route, groups, {None, *matched})
    if matched not in plan.variants:
        variant = _joined(registry, route, place, _own_steps(route, place), route.matched[matched])
        variant.keep_in(plan.variants, matched, route.variants).matched = matched
    return plan.variants[matched]


def is_still(plan: Plan, place: Place, members: Members) -> bool:
    """Whether an emit that began now would have the same listeners. It needs no lock."""
    return plan.is_current and place._members is members and place._plans is plan.among


def fixed_plan(route: Route, entries: Iterable[Entry]) -> Plan:
    """For one emit that goes to exactly these listeners. It needs no lock."""
    steps = [(entry, entry.function, CHECKED, entry.rule) for entry in in_calling_order(entries)]
    count = sum(rule.role is INTERCEPTOR for *_, rule in steps)
    plan = Plan(route, (*steps[:count],), (*steps[count:],))
    plan.ages = (*(entry.age for entry, *_ in steps[count:]),)
    return plan


def _groups(registry: Registry, ancestry: Iterable[type]) -> list[General]:
    return [registry.general[cls] for cls in ancestry if cls in registry.general]


def _matching(indices: list[Any], key: object, message: object) -> Matched:
    return (*(pattern for index in indices for pattern in index.matching(key, message)),)


def _own_steps(route: Route, place: Place) -> list[Steps]:
    side = bool(place._members) and place._members[0]._alone is place
    steps: list[Step] = [
        (member, rule._function, rule.form, rule)
        for member in place._members
        if member._hearing and not route.ancestry.isdisjoint(member._roster.declarations._types)
        for rule in member._roster.declarations._all
        if side in rule._sides and rule.message_type in route.ancestry and rule not in member._spent
    ]
    for cls in route.ancestry.intersection(place._entries or ()):
        steps += _steps_of((place._entries or {})[cls])
    return _by_role(steps)


def _general_steps(route: Route, groups: list[General], patterns: Iterable[Any]) -> list[Steps]:
    steps: list[Step] = []
    for holder, rule in [f for g in groups for p in patterns for f in g.by_pattern.get(p, ())]:
        if isinstance(holder, Roster):
            function, form = rule._function, rule.form  # type: ignore[attr-defined]
            steps += [
                (member, function, form, rule)
                for member in holder.members
                if member._hearing and rule not in member._spent
            ]
        else:
            steps += _steps_of((holder,))
    return _by_role(steps)


def _steps_of(entries: Iterable[Entry]) -> list[Step]:
    return [(e, e.function, e.rule.form, e.rule) for e in entries if e.owner._hearing]


def age_of(step: Any) -> int:
    age: int = step[0].age if isinstance(step[0], Entry) else step[0]._first_age + step[3]._number
    return age


def _rank(step: Step) -> tuple[float, int]:
    return step[3].priority, age_of(step)


def _by_role(steps: list[Step]) -> list[Steps]:
    roles: list[list[Step]] = [[], [], [], []]
    for step in sorted(steps, key=_rank) if len(steps) > 1 else steps:
        roles[step[3].step].append(step)
    return [*map(tuple, roles)]


def _joined(
    registry: Registry, route: Route, place: Place, own: list[Steps], general: list[Steps]
) -> Plan:
    """One plan from a place's own steps and the general ones. Both come grouped by role."""
    interceptors = own[0] + general[0]
    if own[0] and general[0]:
        interceptors = (*sorted(interceptors, key=_rank),)
    is_shared = place._kind is not None
    if is_shared and any(own):
        # Members are named by their index, so that the plan serves every place of this kind.
        index = {member: number for number, member in enumerate(place._members)}
        carried = {id(step): (index[step[0]], *step[1:]) for steps in own for step in steps}
        interceptors = (*(carried.get(id(step), step) for step in interceptors),)
        own = [(*(carried[id(step)] for step in steps),) for steps in own]
    receivers = general[1] + own[2] + general[2] + own[3] + general[3]
    if route.is_traced:
        interceptors, receivers = (
            (*((who, function, CHECKED, rule) for who, function, _, rule in steps),)
            for steps in (interceptors, receivers)
        )
    plan = Plan(route, interceptors, receivers)
    plan.among = place._plans
    if plan.keeps:
        plan.ages = (
            *((s[0], s[3]._number) if type(s[0]) is int else age_of(s) for s in receivers),
        )
    elif not (plan.is_special or route.channel.collects_answers):
        _make_bare(registry, plan, None if is_shared else place)
    return plan


def _make_bare(registry: Registry, plan: Plan, place: Place | None) -> None:
    """Fill in `plan.calls` if every listener allows it. `place` is None for a shared plan."""
    calls: list[Callable[[Any], object]] = []
    for who, function, form, _ in plan.receivers:
        if type(who) is int or form == CHECKED or (form == 2 and not place):
            return
        call = MethodType(function, who._subject) if isinstance(who, Member) else who.listener
        if form == 0:
            call = MethodType(_without_message, call)
        elif form == 2 and place:
            call = MethodType(_with_address, (call, registry.resolver.show, place._key))
        calls.append(call)
    plan.calls, plan.bare, plan.is_special = calls, plan.channel, True
    plan.guard = partial(plan.channel.guard, place and place._key)


def _without_message(listener: Callable[[], object], message: object) -> object:
    return listener()


def _with_address(parts: tuple[Any, Any, object], message: object) -> object:
    listener, show, key = parts
    return listener(message, show(key))


def listener_behind(call: Any) -> Any:
    """The user's listener behind one of `Plan.calls`."""
    function = getattr(call, "__func__", None)
    if function is _with_address:
        return call.__self__[0]
    return call.__self__ if function is _without_message else call


def patterns_matching(
    registry: Registry, ancestry: Iterable[type], key: object, message: object
) -> Matched:
    return matcher_for(registry, ancestry)(key, message)


def matcher_for(registry: Registry, ancestry: Iterable[type]) -> Callable[[Any, Any], Matched]:
    """A function of a key and a message, which gives those classes' patterns that match."""
    indices = [group.index for group in _groups(registry, ancestry) if group.index]
    return indices[0].matching if len(indices) == 1 else partial(_matching, indices)


def general_entries(
    registry: Registry, ancestry: Iterable[type], patterns: Iterable[Any]
) -> list[Entry]:
    """The entries for some classes and patterns, where None is ANY. Disabled ones too."""
    return [
        e for group in _groups(registry, ancestry) for p in set(patterns) for e in group.entries(p)
    ]


def own_entries(place: Place | None, ancestry: frozenset[type] | None) -> list[Entry]:
    """A place's own entries for some classes, or with None for all. Disabled ones too."""
    if place is None:
        return []
    found = [e for m in place._members for e in m._declared_entries() if place._key in e.keys]
    for cls, entries in (place._entries or {}).items():
        found += entries if ancestry is None or cls in ancestry else ()
    return [entry for entry in found if ancestry is None or entry.rule.message_type in ancestry]


def all_entries(registry: Registry, cls: type, key: object, message: object) -> list[Entry]:
    """Every entry that an emit concerns, disabled ones too. It takes the lock."""
    ancestry = frozenset(cls.__mro__)
    with registry.lock:
        if key is None:
            return general_entries(registry, ancestry, (None,))
        patterns = (None, *patterns_matching(registry, ancestry, key, message))
        own = own_entries(registry.place_at(key, make=False), ancestry)
        return general_entries(registry, ancestry, patterns) + own

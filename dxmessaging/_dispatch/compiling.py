"""Decides once, for a class and an address that recur, what each emit would otherwise decide."""

from __future__ import annotations

from functools import partial
from types import MethodType

from .._core.messages import Query
from .._registry.plans import NO_CALLS, Calls, Entries, Plan, bare_calls
from .._registry.registry import Registry
from .._registry.routes import Route
from .delivery import deliver
from .planning import general_of, matching


def compiled(registry: Registry, route: Route, plan: Plan, address: object) -> Calls | None:
    """A plan's calls, which later emits at this address find at once; None if it can have none."""
    with registry.lock:
        general = route.general or general_of(registry, route)
        if plan.version is not route.version and not plan.dropped:
            _compile(registry, route, plan, *plan.own.joined(general))
        if plan.version is not route.version or plan.calls is NO_CALLS:
            plan.refused = route.version
            return None
        route.publish(plan, address)
        return plan.calls


def _compile(
    registry: Registry, route: Route, plan: Plan, interceptors: Entries, receivers: Entries
) -> None:
    patterns, key = route.patterns, plan.key
    if key is None and patterns:
        return
    # A call is given only the message, so the plan must know the address if anything needs that.
    if (
        key is None
        and route.is_addressed
        and (route.tracer or any(e.rule.arity == 2 for e in interceptors + receivers))
    ):
        calls: Calls | None = NO_CALLS
    else:
        is_bare = not (interceptors or patterns or route.tracer)
        calls = bare_calls(receivers, key, registry.resolver) if is_bare else None
        if route.kind is Query and not (calls and len(calls) == 1 and receivers[0].rule.answers):
            calls = NO_CALLS  # the answers have to be collected
    if route.retains and calls is not None and calls is not NO_CALLS:
        kept = registry.news.get(route.message_type, plan.addresses[0] if plan.addresses else None)
        calls = [kept.keep, *calls] if kept else None
    if route.retains and calls is None and route.is_addressed and key is None:
        calls = NO_CALLS
    if calls is None:
        calls = [MethodType(route.tracer or deliver, plan)]
    route.compile(plan, interceptors, receivers, calls)
    if patterns:
        single = len(patterns) == 1
        plan.matcher = (
            patterns[0].index.matcher(key) if single else partial(matching, patterns, key)
        )
        plan.matched = ()

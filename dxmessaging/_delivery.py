"""An emit that needs more than a bare loop: interceptors, patterns, addresses, or a tracer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._addresses import Redirect, check_address
from ._entries import Entry, Owner
from ._failures import explain_failure
from ._filing import Toggles
from ._listeners import name_of
from ._messages import UntargetedMessage
from ._plans import Plan, Route
from ._table import Table

if TYPE_CHECKING:
    from ._probe import Probe


def deliver(
    table: Table, route: Route, plan: Plan, message: Any, key: object, probe: Probe | None
) -> bool:
    """Run a plan. Returns False if the message was cancelled."""
    resolver = table.resolver
    if plan.patterned:
        plan = table.with_matches(route, plan, key, message)
    interceptors = plan.interceptors
    show = resolver.show
    try:
        if interceptors:
            first_new, toggles = table.next_order, table.toggles
            passed: frozenset[Entry] | tuple[()] = ()
        while interceptors:
            for entry in interceptors:
                if not entry.owner._hearing:
                    continue
                if probe is None:
                    verdict = entry.run(message, key, show)
                else:
                    verdict = probe.run(entry, message, key, show)
                if verdict is None or verdict is True:
                    continue
                if verdict is False:
                    return False
                if type(verdict) is route.message_type:
                    message = verdict
                    continue
                key = resolver.resolve(_new_address(verdict, entry, route), route.kind)
                if key is None:
                    return False
                if probe is not None:
                    probe.redirected(resolver.describe(key))
                passed = frozenset((*passed, *interceptors[: interceptors.index(entry) + 1]))
                plan = _plan_as_it_was(table, route, key, message, first_new, toggles)
                interceptors = [other for other in plan.interceptors if other not in passed]
                break
            else:
                break
        for entry in plan.listeners:
            if entry.owner._hearing:
                if probe is None:
                    entry.run(message, key, show)
                else:
                    probe.run(entry, message, key, show)
    except Exception as error:
        explain_failure(error, entry, message)
        raise
    return True


def _new_address(verdict: object, entry: Entry, route: Route) -> object:
    name = route.message_type.__name__
    addressed = route.kind is not UntargetedMessage
    if type(verdict) is Redirect and addressed:
        check_address(verdict.address)
        return verdict.address
    redirect = ", or Redirect(address)" if addressed else f". {name} has no address to redirect"
    raise TypeError(
        f"The interceptor {name_of(entry.listener)} returned {verdict!r}. Return None or True to "
        f"pass the message on, False to cancel it, a {name} to replace it{redirect}."
    )


def _plan_as_it_was(
    table: Table, route: Route, key: object, message: Any, first_new: int, toggles: Toggles
) -> Plan:
    """The plan for a redirect: of the listeners that were live when the emit began."""
    if first_new == table.next_order and not toggles:
        plan = table.plan_for(route, key)
        return table.with_matches(route, plan, key, message) if plan.patterned else plan
    was_hearing: dict[Owner, bool] = {}
    while toggles:
        owner, hearing, toggles = toggles
        was_hearing.setdefault(owner, hearing)
    return Plan(
        [
            entry
            for entry in table.all_entries_for(route, key, message)
            if entry.order < first_new and was_hearing.get(entry.owner, entry.owner._hearing)
        ]
    )

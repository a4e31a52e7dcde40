"""An emit in full: interceptors, redirects, and each listener checked at its turn."""

from __future__ import annotations

from typing import Any, Protocol

from .._core.addresses import Redirect, check_address
from .._core.listeners import name_of
from .._core.messages import Message, kind_of
from .._core.text import brief
from .._registry.entries import Entry, Owner, Show
from .._registry.plans import ALONE, Entries, Plan, fixed_plan
from .._registry.registry import Switch
from .._registry.routes import Route
from .._registry.shapes import SHARED, own_entry
from .failures import explain_failure
from .planning import all_entries, lineup, plan_for, with_patterns
from .stack import emit_context

Answers = list[tuple[Entry, object]]
CANCELLED = object()
"""What `deliver` returns for a cancelled message. No listener can."""
SENT_AWAY = object()
"""The verdict of a guest's own interceptor for an order, which is delivered on the host."""
VETTED = object()
"""The context of news that has passed the host's interceptors."""


class Observer(Protocol):
    """Makes the calls of one emit on its behalf, in order to record them."""

    def run(self, entry: Entry, message: object, key: object, show: Show) -> object: ...
    def redirected(self, address: str) -> None: ...


def deliver(
    plan: Plan,
    message: Any,
    key: object = None,
    answers: Answers | None = None,
    held: Any = None,
    observer: Observer | None = None,
) -> object:
    """Run a plan's listeners.

    `key` is needed only if the plan has none, and `held`, the key's items, if it is a shape's.
    """
    route: Route = plan.route
    if plan.key is not None:
        key = plan.key
    if plan.matcher is not None and (matched := plan.matcher(message)) is not plan.matched:
        _rematch(route, plan, matched)
    receivers = plan.receivers
    if receivers is not None and (plan.version is route.version or plan.version is None):
        interceptors = plan.interceptors
    elif route.version is ALONE:
        interceptors, receivers = plan.own.interceptors, plan.own.receivers
    else:
        interceptors, receivers = lineup(route, plan, key, message)
    # In both loops the commonest forms are spelt out, and `Entry.run` does for all the rest.
    entry: Any
    try:
        if interceptors:
            registry = route.registry
            if registry.network is not None and emit_context() is VETTED:
                interceptors = ()
            first_new, switch, passed = registry.next_order, registry.next_switch, _NO_ENTRIES
        while interceptors:
            for entry in interceptors:
                if entry.owner._hearing and entry.rule.takes_only_message and observer is None:
                    verdict = entry.listener(message)
                elif (
                    entry.owner is SHARED
                    and observer is None
                    and (subject := entry.plain_subject(held)) is not None
                ):
                    verdict = entry.listener(subject, message)
                elif not (
                    entry.owner._hearing or (entry := own_entry(entry, held, route)).owner._hearing
                ):
                    continue
                elif observer is not None:
                    verdict = observer.run(entry, message, key, registry.resolver.show)
                else:
                    verdict = entry.run(message, key, registry.resolver.show)
                if verdict is None or verdict is True:
                    continue
                if type(verdict) is route.message_type:
                    message = verdict
                    continue
                if verdict is False or verdict is SENT_AWAY:
                    return CANCELLED if verdict is False else None
                entry = own_entry(entry, held, route)
                key = registry.resolver.resolve(
                    _new_address(verdict, entry, route), kind_of(route.message_type) or Message
                )
                if key is None:
                    return CANCELLED
                if observer is not None:
                    observer.redirected(registry.resolver.describe(key))
                interceptors = _own_entries(interceptors, held, route)
                passed += interceptors[: interceptors.index(entry) + 1]
                interceptors, receivers = _as_it_was(route, key, message, first_new, switch)
                interceptors = _without(interceptors, passed)
                break
            else:
                break
        if route.retains and plan.is_new:
            route.registry.keep(message, key)
        for entry in receivers:
            if entry.owner._hearing and entry.rule.takes_only_message and observer is None:
                answer = entry.listener(message)
            elif entry.owner._hearing and entry.rule.takes_address and observer is None:
                answer = entry.listener(message, route.registry.resolver.show(key))
            elif (
                entry.owner is SHARED
                and observer is None
                and (subject := entry.plain_subject(held)) is not None
            ):
                answer = entry.listener(subject, message)
            elif not (
                entry.owner._hearing or (entry := own_entry(entry, held, route)).owner._hearing
            ):
                entry.owner._skipped(entry, message, key)
                continue
            elif observer is not None:
                answer = observer.run(entry, message, key, route.registry.resolver.show)
            else:
                answer = entry.run(message, key, route.registry.resolver.show)
            if answers is not None and answer is not None and entry.rule.answers:
                answers.append((own_entry(entry, held, route), answer))
    except BaseException as error:
        switch = None  # or a kept traceback would hold every switch from now on
        if isinstance(error, Exception):
            explain_failure(error, own_entry(entry, held, route), message)
        raise
    return None


_NO_ENTRIES: Entries = ()


def _own_entries(entries: Entries, held: Any, route: Route) -> Entries:
    return (*(own_entry(entry, held, route) for entry in entries),)


def _without(entries: Entries, passed: Entries) -> Entries:
    return (*(entry for entry in entries if entry not in passed),)


def _rematch(route: Route, plan: Plan, matched: Any) -> None:
    with route.registry.lock:
        if plan.version is route.version:
            plan.interceptors, plan.receivers = plan.own.joined(with_patterns(route, matched))
            plan.matched = matched


def _as_it_was(
    route: Route, key: object, message: object, first_new: int, switch: Switch
) -> tuple[Entries, Entries]:
    """The lineup after a redirect: of the listeners that were live when the emit began."""
    registry = route.registry
    if first_new == registry.next_order and switch is registry.next_switch:
        return lineup(route, plan_for(registry, route, key), key, message)
    was_hearing: dict[Owner, bool] = {}
    with registry.lock:
        while switch is not registry.next_switch:
            was_hearing.setdefault(switch.owner, switch.was_hearing)
            switch = switch.following
        live = [
            entry
            for entry in all_entries(registry, route.ancestry, key, message)
            if entry.order < first_new and was_hearing.get(entry.owner, entry.owner._hearing)
        ]
    plan = fixed_plan(route, live)
    return plan.interceptors, plan.receivers or ()


def _new_address(verdict: object, entry: Entry, route: Route) -> object:
    name = route.message_type.__name__
    addressed = route.is_addressed
    if type(verdict) is Redirect and addressed:
        check_address(verdict.address)
        return verdict.address
    redirect = ", or Redirect(address)" if addressed else f". {name} has no address to redirect"
    raise TypeError(
        f"The interceptor {name_of(entry.listener)} returned {brief(verdict)}. Return None or "
        f"True to pass the message on, False to cancel it, a {name} to "
        f"replace it{redirect}."
    )

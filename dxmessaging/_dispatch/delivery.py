"""An emit in full: interceptors, redirects, and each listener checked at its turn."""

from __future__ import annotations

from typing import Any, Protocol

from .._core.addresses import Redirect, check_address
from .._core.listeners import name_of
from .._core.messages import UntargetedMessage
from .._core.text import brief
from .._registry.entries import Entry, Owner, Show
from .._registry.plans import ALONE, Entries, FixedPlan, Plan
from .._registry.registry import Registry, Switch
from .._registry.routes import Route
from .failures import explain_failure
from .planning import all_entries, lineup, plan_for


class Observer(Protocol):
    """Makes the calls of one emit on its behalf, in order to record them."""

    def run(self, entry: Entry, message: object, key: object, show: Show) -> object: ...
    def redirected(self, address: str) -> None: ...


class Dispatcher:
    """Delivers the emits of one bus that have no compiled plan."""

    __slots__ = ("_registry",)

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def deliver(
        self, route: Route, plan: Plan, message: Any, key: object, observer: Observer | None = None
    ) -> bool:
        """Returns False if the message was cancelled."""
        registry = self._registry
        if plan.key is not None:
            key = plan.key
        if route.version is ALONE or plan.is_fixed:
            interceptors, receivers = plan.own.interceptors, plan.own.receivers
        else:
            interceptors, receivers = lineup(registry, route, plan, key, message)
        show = registry.resolver.show
        if interceptors:
            first_new = registry.next_order
            switch: Switch | None = registry.next_switch
            passed: Entries = ()
        try:
            while interceptors:
                for entry in interceptors:
                    if not entry.owner._hearing:
                        continue
                    if observer is not None:
                        verdict = observer.run(entry, message, key, show)
                    elif entry.rule.takes_only_message:
                        verdict = entry.listener(message)
                    else:
                        verdict = entry.run(message, key, show)
                    if verdict is None or verdict is True:
                        continue
                    if type(verdict) is route.message_type:
                        message = verdict
                        continue
                    if verdict is False:
                        return False
                    key = registry.resolver.resolve(_new_address(verdict, entry, route), route.kind)
                    if key is None:
                        return False
                    if observer is not None:
                        observer.redirected(registry.resolver.describe(key))
                    passed += interceptors[: interceptors.index(entry) + 1]
                    interceptors, receivers = self._as_it_was(
                        route, key, message, first_new, switch
                    )
                    interceptors = (*(other for other in interceptors if other not in passed),)
                    break
                else:
                    break
            for entry in receivers:
                if not entry.owner._hearing:
                    continue
                if observer is not None:
                    observer.run(entry, message, key, show)
                elif entry.rule.takes_only_message:
                    entry.listener(message)
                else:
                    entry.run(message, key, show)
        except Exception as error:
            explain_failure(error, entry, message)
            raise
        finally:
            switch = None  # or a kept traceback would hold every switch from now on
        return True

    def _as_it_was(
        self, route: Route, key: object, message: object, first_new: int, switch: Any
    ) -> tuple[Entries, Entries]:
        """The lineup after a redirect: of the listeners that were live when the emit began."""
        registry = self._registry
        if first_new == registry.next_order and switch is registry.next_switch:
            return lineup(registry, route, plan_for(registry, route, key), key, message)
        was_hearing: dict[Owner, bool] = {}
        with registry.lock:
            while switch is not registry.next_switch:
                was_hearing.setdefault(switch.owner, switch.was_hearing)
                switch = switch.following
            live = FixedPlan(
                entry
                for entry in all_entries(registry, route.ancestry, key, message)
                if entry.order < first_new and was_hearing.get(entry.owner, entry.owner._hearing)
            ).own
        return live.interceptors, live.receivers


def _new_address(verdict: object, entry: Entry, route: Route) -> object:
    name = route.message_type.__name__
    addressed = route.kind is not UntargetedMessage
    if type(verdict) is Redirect and addressed:
        check_address(verdict.address)
        return verdict.address
    redirect = ", or Redirect(address)" if addressed else f". {name} has no address to redirect"
    raise TypeError(
        f"The interceptor {name_of(entry.listener)} returned {brief(verdict)}. Return None or "
        f"True to pass the message on, False to cancel it, a {name} to "
        f"replace it{redirect}."
    )

"""An emit: finding its plan, and running the interceptors and then each listener at its turn."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from threading import get_ident
from types import MethodType
from typing import Any, Protocol

from .._core.addresses import NOT_ADDRESSES, Redirect, check_address
from .._core.listeners import name_of
from .._core.messages import Message, Query, TargetedMessage, UntargetedMessage, reject_message
from .._core.rules import Rule
from .._core.text import brief
from .._registry.entries import Account, Entry
from .._registry.members import Member
from .._registry.news import Edition, Kept, next_serial
from .._registry.places import Place
from .._registry.plans import Plan, Route, Step, Steps
from .._registry.registry import Registry, Switch
from .._registry.tables import PLAIN_ADDRESSES
from . import news
from .failures import explain_failure
from .planning import age_of, all_entries, fixed_plan, plan_for, variant_for
from .stack import begins_an_emit

Answers = list[tuple[Any, Rule, object]]
"""Who answered (an entry or a member), by which rule, and what."""
SENT_AWAY = object()
"""The verdict of a guest's own interceptor for an order, which is delivered on the host."""
VETTED = object()
"""The context of news that has passed the host's interceptors."""
NOWHERE = Place(None)
"""Stands for an address that has to be resolved. It has no plans."""
_MOST_ROUTES = 4096  # a game that makes classes at run time must not have them all kept


class Observer(Protocol):
    """Makes the calls of one emit on its behalf, in order to record them."""

    def run(self, entry: Entry, arguments: tuple[object, ...]) -> object: ...
    def redirected(self, address: str) -> None: ...


class Watchers(Protocol):
    def stand_in(self) -> object: ...
    def dropped(self, message: object) -> None: ...


Underway = tuple[Place, Plan, list[Member], Observer | None]
"""An emit whose plan has been found: the members are those that the plan's indices mean."""


class Channel:
    """Delivers one kind of message on one bus. A plan names its channel, which proves both."""

    __slots__ = ("carrier", "collects_answers", "kind", "objects", "places", "registry", "watchers")

    def __init__(self, kind: type[Message], registry: Registry, watchers: Watchers) -> None:
        self.kind, self.registry, self.watchers = kind, registry, watchers
        self.collects_answers = kind is Query
        self.carrier: type | None = None  # the engine's subclass of Place
        self.places = {None: registry.everyone} if kind is UntargetedMessage else registry.places
        self.objects: Mapping[Any, Place] = self.places

    @begins_an_emit
    def deliver(
        self,
        message: Any,
        address: Any,
        answers: Answers | None = None,
        context: object = None,
        underway: Underway | None = None,
    ) -> bool:
        """Returns False if it was cancelled. Its own listeners can ask for the `context`."""
        place: Any
        if underway is None:
            try:
                place = (
                    address
                    if type(address) is self.carrier
                    else self.objects.get(address) or self.places.get(address, NOWHERE)
                )
            except TypeError:
                place = NOWHERE
            # Read together, with no call between, so that no other thread changes one of them.
            plans, members, observer = place._plans, place._members, None
            plan = plans.get(type(message))
            if plan is None or plan.channel is not self:
                if (found := self._look_up(message, address)) is None:
                    return False
                place, plan, members = found
                plans = place._plans
        else:
            place, plan, members, observer = underway
            plans = place._plans
        subject: Any = None
        pending: Any = answers  # what has to be seen to after each listener
        try:
            if not plan.is_plain:
                if plan.matcher and not underway and (matched := plan.matcher(place._key, message)):
                    variant = plan.variants.get(matched)
                    if variant is None:
                        with self.registry.lock:
                            variant = variant_for(self.registry, plan.route, place, matched)
                            members = place._members
                    plan = variant
                if plan.bare:
                    for subject in plan.calls:
                        subject(message)
                    return True
                if plan.route.watcher is not None and underway is None:
                    passed_on: bool = plan.route.watcher.take(
                        self, message, answers, context, (place, plan, members, None)
                    )
                    return passed_on
            # In both loops the commonest forms are spelt out, and `_run` does for all the rest.
            if plan.interceptors and context is not VETTED:
                first_new, switch = self.registry.next_order, self.registry.next_switch
                passed: tuple[int, ...] = ()
                steps = plan.interceptors
                while steps:
                    for who, call, form, rule in steps:
                        if type(who) is int:
                            who = members[who]
                        if form == 1 and (subject := who._hearer) is not None:
                            verdict = call(subject, message)
                        else:
                            subject = None
                            verdict = self._run(who, rule, message, place, observer)
                        if verdict is None or verdict is True:
                            continue
                        if type(verdict) is type(message):
                            message = verdict
                            continue
                        if verdict is False or verdict is SENT_AWAY:
                            return verdict is SENT_AWAY
                        key = self._new_key(verdict, who, rule, message, observer)
                        if key is None:
                            return False
                        subject, passed = None, passed + _ages_up_to(who, rule, steps, members)
                        place = self.registry.place_at(key, make=False) or Place(key)
                        plan = self._as_it_was(plan.route, key, message, first_new, switch, passed)
                        steps = plan.interceptors
                        break
                    else:
                        break
            if plan.keeps:
                edition = (message, next_serial(), get_ident(), plan.ages, members)
                pending = place._news and place._news.get(type(message))
                if pending and pending.patterns is plan.matched:
                    pending.edition = edition
                else:
                    subject = None
                    pending = news.keep(self.registry, place, edition, plan.matched)
                    place = pending.place if pending else place
            for who, call, form, rule in plan.receivers:
                if type(who) is int:
                    who = members[who]
                if form < 0 or (subject := who._hearer) is None:
                    subject = None
                    answer = self._run(who, rule, message, place, observer)
                elif form == 1:
                    answer = call(subject, message)
                elif form:
                    answer = call(subject, message, self.registry.resolver.show(place._key))
                else:
                    answer = call(subject)
                if pending is None:
                    continue
                if answers is not None:
                    if answer is not None and rule.answers:
                        answers.append((who, rule, answer))
                elif pending.edition is not edition and self._is_overtaken(
                    pending, edition, who, rule
                ):
                    break
            if pending is not answers and not (
                plan.is_current and place._plans is plans and place._members is members
            ):
                subject = None
                news.offer(
                    self.registry, pending, self.give_again
                )  # one may have come too late for the plan
        except BaseException as error:
            switch = None  # or a kept traceback would hold every later one
            if isinstance(error, Exception):
                listener = subject if plan.bare or subject is None else _bound(call, subject)
                explain_failure(error, listener, message)
            raise
        return True

    def _look_up(self, message: Any, address: Any) -> tuple[Place, Plan, list[Member]] | None:
        """For an emit that finds no plan at once. None if its address has been removed."""
        registry, resolver = self.registry, self.registry.resolver
        route = registry.routes.get(type(message))
        if route is None or route.channel is not self:
            if not isinstance(message, self.kind) or isinstance(message, Query) != (
                self.kind is Query
            ):
                reject_message(message)
            route = self.route_of(type(message))
        key = address
        if self.kind is not UntargetedMessage and type(address) in NOT_ADDRESSES:
            check_address(address)
        if self.kind is not UntargetedMessage and resolver is not PLAIN_ADDRESSES:
            key = resolver.resolve(address, TargetedMessage if self.kind is Query else self.kind)
            if key is None or (self.kind is Query and resolver.is_dead(key)):
                self.watchers.dropped(message)
                return None
        try:
            place = registry.find(key)
        except TypeError:
            check_address(key)
            raise
        if place is None and resolver.member_of(key) is None:
            plan = registry.kinds.roots[0].plans.get(route.message_type)
            if plan is not None:
                return NOWHERE if plan.bare else Place(key), plan, []
        with registry.lock:
            # An emit stores no address, so one that nothing listens to gets a passing place.
            place = place or registry.place_at(key, make=False) or Place(key)
            return place, plan_for(registry, self.route_of(type(message)), place), place._members

    def route_of(self, message_type: type) -> Route:
        registry = self.registry
        if (route := registry.routes.get(message_type)) is not None:
            return route
        with registry.lock:
            watcher = self.watchers.stand_in()
            if len(registry.routes) >= _MOST_ROUTES:
                registry.reset_routes()
            new = Route(message_type, self, watcher)
            if (route := registry.routes.setdefault(message_type, new)) is new:
                for ancestor in route.ancestry:
                    registry.routes_below.setdefault(ancestor, []).append(route)
            return route

    def deliver_to(
        self, entries: Iterable[Entry], message: Message, key: object, is_again: bool = False
    ) -> bool:
        """To exactly these listeners. `is_again` is for retained news that a late one is given."""
        route = self.route_of(type(message))
        plan, place = fixed_plan(route, entries), self.registry.find(key) or Place(key)
        plan.is_again, plan.keeps = is_again, plan.keeps and not is_again
        if route.watcher is None:
            return self.deliver(message, key, None, None, (place, plan, [], None))
        passed_on: bool = route.watcher.take(self, message, None, None, (place, plan, [], None))
        return passed_on

    def give_again(self, entry: Entry, message: Message, key: object) -> None:
        self.deliver_to((entry,), message, key, is_again=True)

    def guard(self, key: object, step: Step, message: object) -> None:
        """Stands in for a listener in a bare loop that a change has overtaken."""
        self._run(step[0], step[3], message, Place(key), None)

    def _run(
        self, who: Any, rule: Rule, message: object, place: Place, observer: Observer | None
    ) -> object:
        """Call a listener in any form, if it is still live."""
        entry, registry = who._entry_for(rule), self.registry
        if not news.may_hear_now(registry, entry, place, message):
            return None
        if rule.once and not registry.remove(entry):
            return None  # another thread was first
        arguments = (message, registry.resolver.show(place._key) if rule.arity == 2 else None)
        try:
            if observer is not None:
                return observer.run(entry, arguments[: rule.arity])
            return entry.listener(*arguments[: rule.arity])
        except Exception as error:
            explain_failure(error, entry.listener, message)
            raise

    def _is_overtaken(self, kept: Kept, edition: Edition, who: Any, rule: Rule) -> bool:
        """Whether newer news has been kept while a listener ran. The rest have heard that."""
        latest = news.kept_at(self.registry, type(edition[0]), kept.place._key)
        if latest is None or latest.edition[1] == edition[1]:
            return False
        if latest.edition[2] != get_ident():
            news.repeat(self.registry, latest, who._entry_for(rule), self.give_again)
        return True

    def _new_key(
        self, verdict: object, who: Any, rule: Rule, message: object, observer: Observer | None
    ) -> object:
        is_addressed, resolver = self.kind is not UntargetedMessage, self.registry.resolver
        if type(verdict) is not Redirect or not is_addressed:
            name = type(message).__name__
            other = (
                ", or Redirect(address)" if is_addressed else f". {name} has no address to redirect"
            )
            raise TypeError(
                f"The interceptor {name_of(who._entry_for(rule).listener)} returned "
                f"{brief(verdict)}. Return None or True to pass the message on, False to cancel "
                f"it, a {name} to replace it{other}."
            )
        check_address(verdict.address)
        key = resolver.resolve(
            verdict.address, TargetedMessage if self.kind is Query else self.kind
        )
        if key is not None and observer is not None:
            observer.redirected(resolver.describe(key))
        return key

    def _as_it_was(
        self,
        route: Route,
        key: object,
        message: object,
        first_new: int,
        switch: Switch,
        passed: tuple[int, ...],
    ) -> Plan:
        """The plan after a redirect: of the listeners that were live when the emit began."""
        was_hearing: dict[Account, bool] = {}
        with self.registry.lock:
            while switch is not self.registry.next_switch:
                was_hearing.setdefault(switch.owner, switch.was_hearing)
                switch = switch.following
            live = [
                entry
                for entry in all_entries(self.registry, route.message_type, key, message)
                if entry.order < first_new
                and entry.order not in passed
                and was_hearing.get(entry.owner, entry.owner._hearing)
            ]
        return fixed_plan(route, live)


def _ages_up_to(who: Any, rule: Rule, steps: Steps, members: list[Member]) -> tuple[int, ...]:
    ages = [age_of((members[s[0]], *s[1:]) if type(s[0]) is int else s) for s in steps]
    return (*ages[: ages.index(age_of((who, None, 0, rule))) + 1],)


def _bound(function: Any, subject: object) -> object:
    return subject if function is operator.call else MethodType(function, subject)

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
from .._registry.news import Edition, Kept, next_serial
from .._registry.places import Members, Place
from .._registry.plans import Matched, Plan, Route, Step, Watcher
from .._registry.registry import Registry, Switch
from .._registry.tables import PLAIN_ADDRESSES
from . import news
from .failures import explain_failure
from .planning import age_of, all_entries, fixed_plan, is_still, plan_for, variant_for
from .stack import begins_an_emit

Answers = list[tuple[Any, Rule, object]]
"""Who answered (an entry or a member), by which rule, and what."""
NOWHERE = Place(None)
"""A place with no plans, which sends an emit on to `_look_up`."""
ELSEWHERE = object()
"""Passed as the address when `Given.found` has the place already."""
_MOST_ROUTES = 4096  # a game that makes classes at run time must not have them all kept


class Observer(Protocol):
    """Makes the calls of one emit on its behalf, in order to record them."""

    def run(self, rule: Rule, listener: Any, arguments: tuple[object, ...]) -> object: ...
    def redirected(self, address: str) -> None: ...


class InterceptionTap(Protocol):
    depth: int

    def intercepted(self, interceptor: object, verdict: object, depth: int) -> None: ...


class Watchers(Protocol):
    def stand_in(self) -> tuple[Watcher | None, bool]: ...
    def dropped(self, message: object) -> None: ...


class Taken(str):
    """An interceptor's verdict that ends an emit without cancelling it. A trace shows its text."""


class Given:
    """The rare extras of an emit, in one argument so that other emits pay for none of them."""

    __slots__ = ("context", "found", "history", "is_intercepted", "observer", "tap")

    def __init__(self, context: object, is_intercepted: bool = True) -> None:
        self.context = context  # what `emit_context()` gives this emit's listeners
        self.is_intercepted = is_intercepted  # False skips the interceptors
        # Set if its plan is known already. The members are those that the plan's indices mean.
        self.found: tuple[Place, Plan, Members] | None = None
        self.observer: Observer | None = None
        self.tap: InterceptionTap | None = None
        # After a redirect: the registry's `next_age` and `next_switch` as the emit began, and the
        # ages of the interceptors that have run.
        self.history: tuple[int, Switch, tuple[int, ...]] | None = None


class Channel:
    """Delivers one kind of message on one bus.

    Each plan names its channel, so finding a plan also checks the message's kind.
    """

    __slots__ = (
        "address_kind",
        "collects_answers",
        "kind",
        "objects",
        "place_type",
        "places",
        "registry",
        "watchers",
    )

    def __init__(self, kind: type[Message], registry: Registry, watchers: Watchers) -> None:
        self.kind, self.registry, self.watchers = kind, registry, watchers
        self.collects_answers = kind is Query
        self.address_kind = TargetedMessage if kind is Query else kind
        self.place_type: type | None = None  # the engine's subclass of Place
        self.places = {None: registry.everyone} if kind is UntargetedMessage else registry.places
        self.objects: Mapping[Any, Place] = self.places

    @begins_an_emit
    def deliver(
        self, message: Any, address: Any, pending: Any = None, given: Given | None = None
    ) -> bool:
        """Run a message's listeners. Returns False if it was cancelled.

        `pending` is a question's list of answers, or the `Kept` of retained news, or else None.
        Variables are reused for several things, since each local adds to the cost of every emit.
        """
        place: Any
        start: Any
        subject: Any = None
        try:
            if type(address) is self.place_type:
                place = address
            else:
                place = self.objects.get(address) or self.places.get(address, NOWHERE)
            # Read together, with no call between, so that no other thread changes only one of them.
            members, plan = place._members, place._plans.get(type(message))
        except TypeError:
            plan = None
        if plan is None or plan.channel is not self:
            place, plan, members = (given and given.found) or self._look_up(message, address)
            if plan is None:
                return False
        try:
            if plan.is_special:
                if plan.bare:
                    for subject in plan.calls:
                        subject(message)
                    return True
                if (plan.matcher or plan.watcher) and not (given and given.found):
                    if plan.matcher and (verdict := plan.matcher(place._key, message)):
                        if (subject := plan.variants.get(verdict)) is None:
                            subject, members = self._variant(plan, place, verdict)
                        plan, subject = subject, None
                    if plan.watcher:
                        given = given or Given(None)
                        given.found = place, plan, members
                        return plan.watcher(self, message, pending, given)  # type: ignore[no-any-return]
                # In both loops the commonest forms are spelt out, and `_run` does for the rest.
                if plan.interceptors and (given is None or given.is_intercepted):
                    start = self.registry.next_age, self.registry.next_switch
                    for who, call, form, rule in plan.interceptors:
                        if type(who) is int:
                            who = members[who]
                        if form == 1 and (subject := who._hearer) is not None:
                            verdict = call(subject, message)
                        else:
                            subject = None
                            verdict = self._run(who, rule, message, place, given)
                        if verdict is None or verdict is True:
                            continue
                        if given is not None and given.tap and verdict is not message:
                            subject = who.listener if type(who) is Entry else rule._function
                            given.tap.intercepted(subject, verdict, given.tap.depth)
                        if type(verdict) is type(message):
                            message = verdict
                        elif verdict is False or type(verdict) is Taken:
                            return verdict is not False
                        else:
                            subject = None
                            given = self._redirected(
                                verdict,
                                message,
                                (who, call, form, rule),
                                plan,
                                members,
                                start,
                                given,
                            )
                            return given is not None and self.deliver(
                                message, ELSEWHERE, pending, given
                            )
                if plan.keeps:
                    start = (message, next_serial(), get_ident(), plan.ages, members)
                    pending = place._news and place._news.get(type(message))
                    if pending and pending.patterns is plan.matched:
                        pending.edition = start
                    else:
                        subject = None
                        pending = news.keep(self.registry, place, start, plan.matched)
                        place = pending.place if pending else place
            for who, call, form, rule in plan.receivers:
                if type(who) is int:
                    who = members[who]
                subject = who._hearer
                if form == 1 and subject is not None:
                    verdict = call(subject, message)
                elif form < 0 or subject is None:
                    subject = None
                    verdict = self._run(who, rule, message, place, given)
                elif form:
                    verdict = call(subject, message, place._shown(self.registry))
                else:
                    verdict = call(subject)
                if pending is None:
                    continue
                if not plan.keeps:
                    if verdict is not None and rule.answers:
                        pending.append((who, rule, verdict))
                elif pending.edition is not start and self._is_overtaken(pending, start, who, rule):
                    break
        except BaseException as error:
            if plan.keeps and pending is not None and isinstance(error, Exception):
                news.cut_short(self.registry, pending, start, age_of((who, call, form, rule)))
            start = None  # or a traceback that the game keeps would hold every later `Switch`
            if isinstance(error, Exception):
                is_listener = subject is None or "call" not in locals()  # as in the bare loop
                listener = subject if is_listener else _bound(call, subject)
                explain_failure(error, listener, message)
            raise
        if pending is not None and plan.keeps and not is_still(plan, place, members):
            news.offer(self.registry, pending, self.give_again)  # to listeners added meanwhile
        return True

    def _variant(self, plan: Plan, place: Place, matched: Matched) -> tuple[Plan, Members]:
        with self.registry.lock:
            return variant_for(self.registry, plan.route, place, matched), place._members

    def _look_up(self, message: Any, address: Any) -> tuple[Place, Any, Members]:
        """The slow way to an emit's place, plan and members. The plan is None at a removed node."""
        registry, resolver = self.registry, self.registry.resolver
        route = registry.routes.get(type(message))
        if route is None or route.channel is not self:
            is_query = isinstance(message, Query)
            if not isinstance(message, self.kind) or is_query is not self.collects_answers:
                reject_message(message)
            route = self.route_of(type(message))
        key = address
        if self.kind is not UntargetedMessage:
            if type(address) in NOT_ADDRESSES:
                check_address(address)
            if resolver is not PLAIN_ADDRESSES:
                key = resolver.resolve(address, self.address_kind)
                if key is None or (self.kind is Query and resolver.is_dead(key)):
                    self.watchers.dropped(message)
                    return NOWHERE, None, ()
        try:
            place = self.objects.get(key) or self.places.get(key)
        except TypeError:
            check_address(key)
            raise
        if place is not None:
            members, plan = place._members, place._plans.get(route.message_type)
            if plan is not None:
                return place, plan, members
        elif resolver is PLAIN_ADDRESSES or resolver.member_of(key) is None:
            plan = registry.kinds.roots[0].plans.get(route.message_type)
            if plan is not None:
                return NOWHERE if plan.bare else Place(key), plan, ()
        with registry.lock:
            # An emit stores no address, so one that nothing listens to gets a temporary place.
            place = place or registry.place_at(key, make=False) or Place(key)
            return place, plan_for(registry, self.route_of(type(message)), place), place._members

    def route_of(self, message_type: type) -> Route:
        registry = self.registry
        if (route := registry.routes.get(message_type)) is not None:
            return route
        with registry.lock:
            watcher, is_traced = self.watchers.stand_in()
            if len(registry.routes) >= _MOST_ROUTES:
                registry.reset_routes()
            new = Route(message_type, self, watcher, is_traced)
            if (route := registry.routes.setdefault(message_type, new)) is new:
                for ancestor in route.ancestry:
                    registry.routes_below.setdefault(ancestor, []).append(route)
            return route

    def deliver_to(
        self, entries: Iterable[Entry], message: Message, key: object, is_catch_up: bool = False
    ) -> bool:
        """Emit to exactly these listeners. `is_catch_up` is for late retained news."""
        route = self.route_of(type(message))
        plan, place = fixed_plan(route, entries), self.registry.find(key) or Place(key)
        plan.is_catch_up, plan.keeps = is_catch_up, plan.keeps and not is_catch_up
        given = Given(None)
        given.found = place, plan, ()
        if route.watcher is None:
            return self.deliver(message, ELSEWHERE, None, given)
        return route.watcher(self, message, None, given)

    def give_again(self, entry: Entry, message: Message, key: object) -> None:
        self.deliver_to((entry,), message, key, is_catch_up=True)

    def guard(self, key: object, step: Step, message: object) -> None:
        """Calls a listener if it is still live, for a plan that was retired during its emit."""
        self._run(step[0], step[3], message, Place(key), None)

    def _run(
        self, who: Any, rule: Any, message: object, place: Place, given: Given | None
    ) -> object:
        """Call a listener in any form, if it is still live."""
        registry, subject = self.registry, who._hearer
        if subject is None or rule.once:
            entry = who._entry_for(rule)
            if not news.may_hear_now(registry, entry, place, message):
                return None
            if rule.once and not registry.remove(entry):
                return None  # another thread was first
            listener = entry.listener
        else:
            listener = who.listener if type(who) is Entry else MethodType(rule._function, subject)
        arguments = (
            (message, place._shown(registry)) if rule.arity == 2 else (message,) * rule.arity
        )
        try:
            if given is not None and given.observer is not None:
                return given.observer.run(rule, listener, arguments)
            return listener(*arguments)
        except Exception as error:
            explain_failure(error, listener, message)
            raise

    def _is_overtaken(self, kept: Kept, edition: Edition, who: Any, rule: Rule) -> bool:
        """Whether newer news was emitted while a listener ran. Later listeners have had it."""
        latest = news.kept_at(self.registry, type(edition[0]), kept.place._key)
        _, serial, thread, *_ = (latest or kept).edition  # its source may have died since
        if serial == edition[1]:
            return False
        if latest and thread != get_ident():
            news.repeat(self.registry, latest, who._entry_for(rule), self.give_again)
        return True

    def _redirected(
        self,
        verdict: object,
        message: object,
        step: Step,
        plan: Plan,
        members: Members,
        start: Any,
        given: Given | None,
    ) -> Given | None:
        """How the emit goes on: at the new address, with the listeners that were live as it began.

        None if that address has been removed.
        """
        registry, given = self.registry, given or Given(None)
        if (key := self._new_key(verdict, message, step[0]._entry_for(step[3]))) is None:
            return None
        if given.observer is not None:
            given.observer.redirected(registry.resolver.describe(key))
        first_new, switch, passed = given.history or (start[0], start[1], ())
        ages = [
            age_of((members[s[0]], *s[1:]) if type(s[0]) is int else s) for s in plan.interceptors
        ]
        passed += (*ages[: ages.index(age_of(step)) + 1],)
        given.history = first_new, switch, passed
        was_hearing: dict[Account, bool] = {}
        with registry.lock:
            while switch is not registry.next_switch:
                was_hearing.setdefault(switch.owner, switch.was_hearing)
                switch = switch.following
            live = [
                entry
                for entry in all_entries(registry, type(message), key, message)
                if entry.age < first_new
                and entry.age not in passed
                and was_hearing.get(entry.owner, entry.owner._hearing)
            ]
        given.found = registry.find(key) or Place(key), fixed_plan(plan.route, live), ()
        return given

    def _new_key(self, verdict: object, message: object, entry: Entry) -> object:
        is_addressed = self.kind is not UntargetedMessage
        if type(verdict) is not Redirect or not is_addressed:
            name = type(message).__name__
            other = (
                ", or Redirect(address)" if is_addressed else f". {name} has no address to redirect"
            )
            raise TypeError(
                f"The interceptor {name_of(entry.listener)} returned {brief(verdict)}. Return None "
                f"or True to pass the message on, False to cancel it, a {name} to replace "
                f"it{other}."
            )
        check_address(verdict.address)
        return self.registry.resolver.resolve(verdict.address, self.address_kind)


def _bound(function: Any, subject: object) -> object:
    return subject if function is operator.call else MethodType(function, subject)

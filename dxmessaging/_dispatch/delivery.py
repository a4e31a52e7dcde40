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
from .planning import age_of, all_entries, fixed_plan, plan_for, variant_for
from .stack import begins_an_emit

Answers = list[tuple[Any, Rule, object]]
"""Who answered (an entry or a member), by which rule, and what."""
History = tuple[int, Switch, tuple[int, ...]]
"""The registry's `next_age` and `next_switch` as an emit began, and the interceptors run so far."""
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
    def current_watcher(self) -> tuple[Watcher | None, bool]: ...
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
        self.history: History | None = None  # once it has been redirected

    def tell_the_tap(self, who: Any, rule: Any, verdict: object) -> None:
        """An interceptor has replaced, cancelled or redirected the message."""
        if self.tap:
            listener = who.listener if type(who) is Entry else rule._function
            self.tap.intercepted(listener, verdict, self.tap.depth)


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
        self, message: Any, address: Any, answers: Any = None, given: Given | None = None
    ) -> bool:
        """Run a message's listeners. Returns False if it was cancelled.

        `answers` is a question's list to fill. Finding the plan and calling the listeners stay in
        this one frame, since a call for each would more than double the time of an emit. All that
        only some emits need is in other methods.
        """
        place: Any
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
        kept = None
        if plan.is_special:
            if plan.bare:
                try:
                    for call in plan.calls:
                        call(message)
                except Exception as error:
                    explain_failure(error, call, message)
                    raise
                return True
            if (plan.matcher or plan.watcher) and not (given and given.found):
                if plan.matcher and (matched := plan.matcher(place._key, message)):
                    plan, members = self._variant(plan, place, members, matched)
                if plan.watcher:
                    return self._hand_to_watcher(plan, place, members, message, answers, given)
            if plan.interceptors:
                message = self._intercept(plan, place, members, message, answers, given)
                if type(message) is bool:
                    return message
            if plan.keeps:
                edition = (message, next_serial(), get_ident(), plan.ages, members)
                kept = place._news and place._news.get(type(message))
                if kept and kept.patterns is plan.matched:
                    kept.edition = edition
                elif kept := news.keep(self.registry, place, edition, plan.matched):
                    place = kept.place
        try:
            # `form` is how many arguments the listener takes, or negative if `_run` must call it.
            for who, call, form, rule in plan.receivers:
                if type(who) is int:
                    who = members[who]
                subject = who._hearer
                if form == 1 and subject is not None:
                    answer = call(subject, message)
                elif form < 0 or subject is None:
                    subject = None
                    answer = self._run(who, rule, message, place, given)
                elif form:
                    answer = call(subject, message, place._shown(self.registry))
                else:
                    answer = call(subject)
                if kept:
                    if kept.edition is not edition and self._is_overtaken(kept, edition, who, rule):
                        break
                elif answers is not None and answer is not None and rule.answers:
                    answers.append((who, rule, answer))
        except Exception as error:
            if kept:
                news.cut_short(self.registry, kept, edition, age_of((who, call, form, rule)))
            explain_failure(error, _bound(call, subject), message)
            raise
        if kept and not (
            plan.is_current and place._plans is plan.among and place._members is members
        ):
            news.offer(self.registry, kept, self.give_again)  # to the listeners added meanwhile
        return True

    def _variant(
        self, plan: Plan, place: Place, members: Members, matched: Matched
    ) -> tuple[Plan, Members]:
        """The plan with the listeners of these patterns too."""
        if (variant := plan.variants.get(matched)) is not None:
            return variant, members
        with self.registry.lock:
            return variant_for(self.registry, plan.route, place, matched), place._members

    def _hand_to_watcher(
        self, plan: Any, place: Place, members: Members, message: Any, answers: Any, given: Any
    ) -> bool:
        """A trace or a recording takes the emit, and calls `deliver` again."""
        given = given or Given(None)
        given.found = place, plan, members
        return plan.watcher(self, message, answers, given)  # type: ignore[no-any-return]

    def _intercept(
        self, plan: Plan, place: Place, members: Members, message: Any, answers: Any, given: Any
    ) -> Any:
        """Run the interceptors. Returns the message to deliver, or the result if the emit ends."""
        if given is not None and not given.is_intercepted:
            return message
        first_new_age, switch = self.registry.next_age, self.registry.next_switch
        try:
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
                if given is not None and verdict is not message:
                    given.tell_the_tap(who, rule, verdict)
                if type(verdict) is type(message):
                    message = verdict
                elif verdict is False or type(verdict) is Taken:
                    return verdict is not False
                else:
                    subject, given = None, given or Given(None)
                    given.history = given.history or (first_new_age, switch, ())
                    given.history = _past(
                        given.history, plan, members, age_of((who, call, form, rule))
                    )
                    key = self._new_key(verdict, message, who._entry_for(rule))
                    return key is not None and self._redirect(key, plan, message, answers, given)
        except BaseException as error:
            del switch  # or a traceback that the game keeps would hold every later `Switch`
            if isinstance(error, Exception):
                explain_failure(error, _bound(call, subject), message)
            raise
        return message

    def _look_up(self, message: Any, address: Any) -> tuple[Place, Any, Members]:
        """The slow way to an emit's place, plan and members. The plan is None at a removed node."""
        registry, resolver, cls = self.registry, self.registry.resolver, type(message)
        route = registry.routes.get(cls)
        if route is None or route.channel is not self:
            self._check_kind(message)
        key = address
        if self.kind is not UntargetedMessage and (key := self._key_of(address)) is None:
            self.watchers.dropped(message)
            return NOWHERE, None, ()
        try:
            place = self.objects.get(key) or self.places.get(key)
        except TypeError:
            check_address(key)
            raise
        if place is not None:
            members, plan = place._members, place._plans.get(cls)
            if plan is not None:
                return place, plan, members
        elif resolver is PLAIN_ADDRESSES or resolver.member_of(key) is None:
            plan = registry.kinds.roots[0].plans.get(cls)
            if plan is not None:
                return NOWHERE if plan.bare else Place(key), plan, ()
        with registry.lock:
            # An emit stores no address, so one that nothing listens to gets a temporary place.
            place = place or registry.place_at(key, make=False) or Place(key)
            return place, plan_for(registry, self.route_of(cls), place), place._members

    def _check_kind(self, message: object) -> None:
        is_query = isinstance(message, Query)
        if not isinstance(message, self.kind) or is_query is not self.collects_answers:
            reject_message(message)

    def _key_of(self, address: object) -> object:
        """None for a node that has been removed."""
        if type(address) in NOT_ADDRESSES:
            check_address(address)
        if (resolver := self.registry.resolver) is PLAIN_ADDRESSES:
            return address
        key = resolver.resolve(address, self.address_kind)
        return None if self.collects_answers and resolver.is_dead(key) else key

    def route_of(self, message_type: type) -> Route:
        registry = self.registry
        if (route := registry.routes.get(message_type)) is not None:
            return route
        with registry.lock:
            watcher, is_traced = self.watchers.current_watcher()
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
        """Replaces each call of a bare plan that retires in mid-emit, to skip ended listeners."""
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
        """Whether newer news was emitted while a listener ran. Later listeners have had it.

        If another thread emitted it, this listener is given it again, to end on the latest.
        """
        latest = news.kept_at(self.registry, type(edition[0]), kept.place._key)
        _, serial, thread, *_ = (latest or kept).edition  # its source may have died since
        if serial == edition[1]:
            return False
        if latest and thread != get_ident():
            news.repeat(self.registry, latest, who._entry_for(rule), self.give_again)
        return True

    def _redirect(self, key: object, plan: Plan, message: Any, answers: Any, given: Any) -> bool:
        """Go on at the new address, with the listeners that were live as the emit began."""
        registry = self.registry
        if given.observer is not None:
            given.observer.redirected(registry.resolver.describe(key))
        first_new_age, switch, have_run = given.history
        was_hearing: dict[Account, bool] = {}
        with registry.lock:
            while switch is not registry.next_switch:
                was_hearing.setdefault(switch.owner, switch.was_hearing)
                switch = switch.following
            live = [
                entry
                for entry in all_entries(registry, type(message), key, message)
                if entry.age < first_new_age
                and entry.age not in have_run
                and was_hearing.get(entry.owner, entry.owner._hearing)
            ]
        given.found = registry.find(key) or Place(key), fixed_plan(plan.route, live), ()
        return self.deliver(message, ELSEWHERE, answers, given)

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


def _past(history: History, plan: Plan, members: Members, last_age: int) -> History:
    """The history once a plan's interceptors have run, up to the one of that age."""
    steps = [(members[who] if type(who) is int else who, *rest) for who, *rest in plan.interceptors]
    ages = [*map(age_of, steps)]
    return *history[:2], (*history[2], *ages[: ages.index(last_age) + 1])


def _bound(function: Any, subject: object) -> object:
    """The listener of a step. None if `_run` made the call, since `_run` names the listener."""
    return (
        subject if subject is None or function is operator.call else MethodType(function, subject)
    )

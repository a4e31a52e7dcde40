"""Answers an emit's question of the filed registrations: who is to run?"""

from __future__ import annotations

from ._entries import Entry
from ._filing import Filing
from ._messages import Message
from ._plans import Plan, Route
from ._shelf import Shelf

_MOST_SETS_OF_MATCHES = 256


class Table(Filing):
    """Emits take the lock only to make a plan."""

    __slots__ = ()

    def entries_for(self, ancestry: frozenset[type], key: object) -> list[Entry]:
        """The entries without a pattern that an emit at `key` concerns, disabled ones too."""
        entries = []
        with self.lock:
            for place in (None,) if key is None else (key, None):
                for item in self.items_at(place, ancestry):
                    entries += item.select(ancestry, place)
        return entries

    def all_entries_for(self, route: Route, key: object, message: Message | None) -> list[Entry]:
        """Those, and the entries whose pattern matches."""
        matched = self.patterns.matching(route.ancestry, key, message, self.resolver)
        with self.lock:
            return self.entries_for(route.ancestry, key) + self.patterns.entries(
                matched, route.ancestry
            )

    def with_matches(self, route: Route, plan: Plan, key: object, message: Message) -> Plan:
        """A plan, with the listeners added whose patterns match this emit."""
        matched = self.patterns.matching(route.ancestry, key, message, self.resolver)
        fuller = route.matched.get((plan, matched)) if matched else plan
        if fuller is None:
            with self.lock:
                added = [
                    e for e in self.patterns.entries(matched, route.ancestry) if e.owner._hearing
                ]
                if len(route.matched) > _MOST_SETS_OF_MATCHES:
                    route.matched.clear()
                fuller = route.matched[plan, matched] = Plan(
                    plan.interceptors + plan.listeners + added
                )
        return fuller

    def own_key(self, ancestry: frozenset[type], key: object) -> object:
        """If something for these classes is filed under `key`: the equal key that it was given."""
        held = self.filed.get(key, ())
        if isinstance(held, Shelf):
            with self.lock:
                held = tuple(next(iter(held[cls])) for cls in ancestry if cls in held)
        for item in held:
            if not ancestry.isdisjoint(item.rule.types):
                return item.keys[item.keys.index(key)]
        return None

    def plan_for(self, route: Route, key: object) -> Plan:
        # A plan is kept under a key only while a listener for its class is filed there. That
        # listener's removal drops the plan, and so emitting stores no address.
        if key in self.filed:
            plan = route.plans.get(key)
            if plan is not None:
                return plan
            if self.own_key(route.ancestry, key) is not None:
                return self._make_plan(route, key)
        return route.shared or self._make_plan(route, None)

    def _make_plan(self, route: Route, key: object) -> Plan:
        with self.lock:
            key = self.own_key(route.ancestry, key)  # again, now that nothing can change
            entries = self.entries_for(route.ancestry, key)
            patterned = not self.patterns.counts.keys().isdisjoint(route.ancestry)
            plan = Plan([entry for entry in entries if entry.owner._hearing], patterned)
            if self.router.routes.get(route.message_type) is route:
                direct = not self.watched and self.resolver.is_literal(key)
                plan = self.router.store(route, key, plan, direct)
            else:
                plan.retire()  # no change would reach it
            return plan

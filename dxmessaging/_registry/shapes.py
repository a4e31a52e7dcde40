"""Plans that are shared by all addresses whose objects have the same declarations.

Many objects die young, and making and dropping a plan for one costs as much as twenty emits.
"""

from __future__ import annotations

from typing import Any

from .bundles import Bundle, Declaration, Declarations
from .entries import Entry, Owner
from .plans import Listeners, Plan

# A game that makes classes at run time must not have them all kept.
_MOST_SHAPES = 1024

SHARED = Owner()
"""The owner of every `SharedEntry`. It is deaf, so no loop takes one for an object's own."""
SHARED._hearing = False


class SharedEntry(Entry):
    """A declared function, of whichever bundle is at `place` among an address's items."""

    __slots__ = ("number", "place")

    def __init__(self, declared: Declaration, place: int, number: int, order: int) -> None:
        super().__init__(declared._rule, declared._function, (), None, SHARED, order)
        self.place, self.number = place, number

    def plain_subject(self, bundles: tuple[Bundle, ...]) -> object:
        """The object to call it on with just the message, or None if `own_entry` must decide."""
        bundle = bundles[self.place]
        if bundle.made is None and bundle.owner._hearing and self.rule.takes_only_message:
            return bundle.subject
        return None


def own_entry(entry: Entry, bundles: tuple[Bundle, ...], route: Any) -> Entry:
    """The registration that an entry of a plan stands for, at the address with these items."""
    if type(entry) is not SharedEntry:
        return entry
    bundle = bundles[entry.place]
    if bundle.made is not None:
        return bundle.made[entry.number]
    with route.registry.lock:
        return bundle.make()[entry.number]


class Shape(dict[Declarations | None, "Shape"]):
    """One class's listeners among an address's first items, and the shape after each next item.

    That is known by its declarations, or as None if it is deaf or has none.
    """

    __slots__ = ("_entries", "_length", "plan")

    def __init__(self, route: Any, entries: list[Entry], length: int = 0) -> None:
        self._entries, self._length = entries, length
        self.plan: Plan = route.shared
        if entries:
            self.plan = Plan(route, Listeners([*entries]), (), None)
            self.plan.dropped = True  # which keeps it from being compiled

    def __missing__(self, declarations: Declarations | None) -> Shape:
        route, entries = self.plan.route, [*self._entries]
        for number, (_, declared, own) in enumerate(declarations._bundled if declarations else ()):
            if declared._rule.message_type in route.ancestry and own.start == 0:
                entries.append(SharedEntry(declared, self._length, number, len(entries)))
        route.shapes_made += 1
        if route.shapes_made % _MOST_SHAPES == 0:
            route.shape = Shape(route, [])
        shape = self[declarations] = Shape(route, entries, self._length + 1)
        return shape

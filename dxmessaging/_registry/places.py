"""An address as the bus keeps it, and the kinds by which addresses share their plans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .declarations import Declarations
from .entries import Entry, Registrar
from .plans import Plan

if TYPE_CHECKING:
    from .members import Member
    from .news import Kept

Members = tuple["Member", ...]
# A game that makes classes at run time must not have them all kept.
MOST_KINDS = 1024

UNSETTLED: dict[type, Plan] = {}
"""The plans of a place whose kind is not known. It stays empty, so that each look-up misses."""


class Kind:
    """The places whose members have the same declarations in the same order, and hear alike."""

    __slots__ = ("plans", "with_one_more")

    def __init__(self) -> None:
        self.plans: dict[type, Plan] = {}
        self.with_one_more: dict[Declarations | None, Kind] = {}  # None: a member that is disabled


class Place:
    """One address, with the listeners that it carries. An engine's objects may subclass it."""

    __slots__ = ("_entries", "_key", "_kind", "_members", "_news", "_plans")

    def __init__(self, key: object) -> None:
        self._key: Any = key
        self._members: Members = ()
        self._entries: dict[type, dict[Entry, None]] | None = None  # registered at run time
        self._news: dict[type, Kept] | None = None
        self._kind: Kind | None = None  # None while it shares no plans
        self._plans = UNSETTLED

    def _shown(self, registry: Registrar) -> object:
        """What a listener that takes the address is given."""
        return registry.resolver.show(self._key)

    def _has_ended(self) -> bool:
        """Whether its object is destroyed, although its key may come to stand for another."""
        return False

    def _retire_own_plans(self, message_type: type = object) -> None:
        if self._kind is None:
            for cls in [cls for cls in self._plans if issubclass(cls, message_type)]:
                self._plans[cls].retire()


class Kinds:
    """The kinds of one bus. The registry's lock guards every change."""

    __slots__ = ("_all", "roots")

    def __init__(self) -> None:
        self.roots = Kind(), Kind()  # with no members: for a node, and for `Member._alone`
        self._all: list[Kind] = []

    def grow(self, kind: Kind, declarations: Declarations | None) -> Kind:
        if len(self._all) >= MOST_KINDS:
            self.clear()
        self._all.append(grown := kind.with_one_more.setdefault(declarations, Kind()))
        return grown

    def clear(self) -> None:
        """Drop every kind, and so let go of the classes and functions in their plans."""
        for old in (*self.roots, *self._all):
            old.with_one_more.clear()
            for plan in [*old.plans.values()]:
                plan.retire()
        self._all.clear()

    def changed(self, place: Place) -> None:
        """A place's members, or which of them hear, have changed. Its next emit finds its kind."""
        if place._kind is None and place._plans:
            place._retire_own_plans()
        place._kind, place._plans = None, UNSETTLED

    def settle(self, place: Place) -> None:
        members, is_rare = place._members, bool(place._entries)
        kind = self.roots[bool(members) and members[0]._alone is place]
        for member in () if is_rare else members:
            declarations = member._roster.declarations if member._hearing else None
            kind = kind.with_one_more.get(declarations) or self.grow(kind, declarations)
            if member._spent:
                is_rare = True
        place._kind, place._plans = (None, {}) if is_rare else (kind, kind.plans)

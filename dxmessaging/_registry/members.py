"""Objects whose class declares their listeners, so that a new one registers nothing."""

from __future__ import annotations

from types import MethodType
from typing import Any

from .._core.addresses import AddressPattern
from .._core.rules import Rule
from .declarations import Declaration, Declarations
from .entries import NOBODY, Account, Entry
from .places import Place


class Roster:
    """The members of one class on one bus, oldest first."""

    __slots__ = ("declarations", "fixed", "general", "is_filed", "members", "size")

    def __init__(self, declarations: Declarations) -> None:
        self.declarations, self.size = declarations, len(declarations._all)
        self.members: dict[Member, None] = {}
        self.general: dict[Declaration, AddressPattern | None] = {}  # None is for ANY
        self.fixed: list[Declaration] = []  # for one given address; each member registers these
        self.is_filed = False  # whether `general` or `fixed` has any


class Member(Account):
    """An object with declared listeners, at a `Place`. `Connection.join` fills one in.

    An engine may subclass it, to keep what else it knows of that object.
    """

    __slots__ = ("_alone", "_first_age", "_hearer", "_place", "_roster", "_spent")
    _alone: Place | None  # the place for messages to the object itself, made at the first
    _hearer: object  # the object while all of its declarations are live, or else None
    _first_age: int  # the age of its first declaration
    _place: Any
    _roster: Roster
    _spent: tuple[Rule, ...]  # its declarations that have been removed, as by `once`

    def __init__(self) -> None:
        """It has no state until it joins."""

    def _entry_for(self, declaration: Any) -> Entry:
        """A temporary Entry for one of its declarations."""
        if self._subject is None:
            return Entry(declaration, declaration._function, (), None, NOBODY, -1)
        keys = (self._place._key, self._subject)
        return DeclaredEntry(
            declaration,
            MethodType(declaration._function, self._subject),
            (*map(keys.__getitem__, declaration._sides),),
            None if declaration._sides else self._roster.general[declaration],
            self,
            self._first_age + declaration._number,
        )

    def _declared_entries(self) -> list[Entry]:
        """Without the declarations for one given address, which are in `_entries`."""
        if self._subject is None:
            return []
        skipped = (*self._spent, *self._roster.fixed)
        return [self._entry_for(d) for d in self._roster.declarations._all if d not in skipped]

    def _all_entries(self) -> list[Entry]:
        return self._declared_entries() + super()._all_entries()

    def _update_hearer(self) -> None:
        self._hearer = self._subject if self._hearing and not self._spent else None


class DeclaredEntry(Entry):
    """A view of one member's declaration."""

    __slots__ = ()
    owner: Member

    def is_live(self) -> bool:
        return self.owner._hearing and self.rule not in self.owner._spent

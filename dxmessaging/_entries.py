"""A registration, as the bus files it and as its maker holds it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from ._addresses import AddressPattern
from ._rules import Rule

if TYPE_CHECKING:
    from ._table import Table

Show = Callable[[object], object]


class Owner:
    """A token, as far as the table needs to know it."""

    __slots__ = ("_declared", "_hearing", "_made", "_table")
    _table: Table
    _hearing: bool
    _declared: tuple[Entry, ...]
    _made: dict[object, HeldEntry] | None  # by identity, which finds duplicates

    def _entries(self) -> tuple[Entry, ...]:
        return (*self._declared, *self._made.values()) if self._made else self._declared


NOBODY = Owner()
"""The owner of every removed entry, so that one test covers both removed and disabled."""
NOBODY._hearing = False


class Entry:
    """One listener in one role. With no `keys`, it hears every address that `pattern` allows."""

    __slots__ = ("__weakref__", "keys", "listener", "order", "owner", "pattern", "rule")
    order: int  # given by the table: its age

    def __init__(
        self,
        rule: Rule,
        listener: Callable[..., Any],
        keys: tuple[object, ...],
        pattern: AddressPattern | None,
        owner: Owner,
    ) -> None:
        self.rule = rule
        self.listener = listener
        self.keys = keys
        self.pattern = pattern
        self.owner = owner

    def run(self, message: object, key: object, show: Show) -> object:
        """Call the listener with as many arguments as it takes."""
        rule = self.rule
        if rule.once and not self.remove():
            return None  # another thread was first
        if rule.arity == 1:
            return self.listener(message)
        return self.listener(message, show(key)) if rule.arity else self.listener()

    def __call__(self, message: object) -> None:
        """Stand in for the listener in a plan that a change has overtaken."""
        if self.owner._hearing:
            self.run(message, None, repr)

    def remove(self) -> bool:
        owner = self.owner
        return owner is not NOBODY and owner._table.remove(self)


class HeldEntry(Entry):
    """An entry made by a `register` call, and not by a declaration."""

    __slots__ = ("identity", "registration")
    identity: tuple[object, ...]
    registration: Registration


class Registration:
    """One listener's place on a bus. Leaving a `with` block removes it."""

    __module__ = "dxmessaging"
    __slots__ = ("_entry",)

    def __init__(self, entry: Entry) -> None:
        # Weak, so that keeping this does not keep a listener whose registration has ended.
        self._entry = weakref.ref(entry)

    def remove(self) -> None:
        """End the registration, even for an emit under way. May be repeated."""
        if entry := self._entry():
            entry.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()

"""A registration, as the bus files it and as its maker holds it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Self

from ._addresses import AddressPattern
from ._rules import Rule

if TYPE_CHECKING:
    from ._bundles import Bundle
    from ._table import Table

Show = Callable[[object], object]


class Owner:
    """A token, as far as the table needs to know it."""

    __slots__ = ("_declared", "_hearing", "_made", "_table")
    _table: Table
    _hearing: bool
    _declared: Bundle | None
    _made: dict[object, HeldEntry] | None  # by identity, which finds duplicates

    def _entries(self) -> list[Entry]:
        declared = self._declared.entries() if self._declared else []
        return [*declared, *self._made.values()] if self._made else declared


NOBODY = Owner()
"""The owner of every removed entry, so that one test covers both removed and disabled."""
NOBODY._hearing = False


class Entry:
    """One listener in one role. With no `keys`, it hears every address that `pattern` allows."""

    __slots__ = (
        "__weakref__",
        "keys",
        "label",
        "listener",
        "order",
        "owner",
        "pattern",
        "rule",
        "step",
    )
    label: str  # the listener's name, once a tracer has asked for it

    def __init__(
        self,
        rule: Rule,
        listener: Callable[..., Any],
        keys: tuple[object, ...],
        pattern: AddressPattern | None,
        owner: Owner,
        order: int,
    ) -> None:
        self.rule = rule
        self.listener = listener
        self.keys = keys
        self.pattern = pattern
        self.owner = owner
        self.step = rule.step if keys else rule.step_for_any
        self.order = order  # its age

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

    def select(self, ancestry: Collection[type], key: object) -> list[Entry]:
        return [self] if self.rule.message_type in ancestry else []

    def entries(self) -> list[Entry]:
        return [self]

    def remove(self) -> bool:
        owner = self.owner
        return owner is not NOBODY and owner._table.remove(self)


class HeldEntry(Entry):
    """An entry that is filed by itself, and not in a bundle."""

    __slots__ = ("identity", "registration")
    identity: tuple[object, ...]
    registration: Registration
    size = 1  # in registrations, of which a bundle has several

    @property
    def general_types(self) -> tuple[type, ...]:
        """The classes that it hears at every address."""
        return () if self.keys or self.pattern is not None else self.rule.types


class Registration:
    """One listener's place on a bus. Leaving a `with` block removes it."""

    __module__ = "dxmessaging"
    __slots__ = ("_entry",)

    def __init__(self, entry: Any) -> None:
        """Only a token makes one."""
        # Weak, so that keeping this does not keep a listener whose registration has ended.
        self._entry: weakref.ref[Entry] = weakref.ref(entry)

    def remove(self) -> None:
        """End the registration, even for an emit under way. May be repeated."""
        if entry := self._entry():
            entry.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()

"""A registration, as the bus keeps it and as its maker holds it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Self

from .._core.addresses import AddressPattern
from .._core.rules import Rule

Show = Callable[[object], object]


class Owner:
    """A token, as far as an entry needs to know it."""

    __slots__ = ("_hearing",)
    _hearing: bool

    def _remove(self, entry: Entry) -> bool:
        return False

    def _skipped(self, entry: Entry, message: object, key: object) -> None:
        """An emit has passed over one of its entries, because it stopped hearing meanwhile."""


NOBODY = Owner()
"""The owner of every removed entry, so that one test covers both removed and disabled."""
NOBODY._hearing = False


class Entry:
    """One listener in one role. With no `keys`, it hears every address that `pattern` allows."""

    __slots__ = (
        "__weakref__",
        "heard_up_to",
        "keys",
        "label",
        "listener",
        "order",
        "owner",
        "pattern",
        "rule",
    )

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
        self.order = order  # its age
        self.heard_up_to = 0  # the retained news, when it last stopped hearing
        self.label = ""  # the listener's name, once a tracer has asked for it

    def run(self, message: object, key: object, show: Show) -> object:
        """Call the listener with as many arguments as it takes."""
        rule = self.rule
        if rule.once and not self.remove():
            return None  # another thread was first
        if rule.arity == 1:
            return self.listener(message)
        return self.listener(message, show(key)) if rule.arity else self.listener()

    def remove(self) -> bool:
        """Returns False if it had been removed before."""
        return self.owner._remove(self)


class SingleEntry(Entry):
    """An entry that was registered by itself, and not in a bundle."""

    __slots__ = ("identity", "is_adapted", "registration")
    identity: tuple[object, ...]  # equal for a duplicate
    is_adapted: bool  # whether an engine replaced its listener
    registration: Registration
    size = 1  # in registrations, of which a bundle has several

    @property
    def general_types(self) -> tuple[type, ...]:
        """The classes that it hears at more than one address."""
        return () if self.keys else self.rule.types

    def entries(self) -> list[Entry]:
        return [self]


class Registration:
    """One listener's place on a bus. Leaving a `with` block removes it."""

    __slots__ = ("_entry",)

    def __init__(self, entry: Any) -> None:
        """Only a token makes one."""
        # Weak, so that keeping this does not keep a listener whose registration has ended.
        self._entry: weakref.ref[Entry] | None = entry and weakref.ref(entry)

    def remove(self) -> None:
        """End the registration, even for an emit under way. May be repeated."""
        if entry := self._entry and self._entry():
            entry.remove()

    def __reduce__(self) -> tuple[type[Self], tuple[None]]:
        return type(self), (None,)  # a copy of its holder gets one that has ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()

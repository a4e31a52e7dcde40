"""A registration, as the bus keeps it and as its maker holds it, and the account that owns it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from .._core.addresses import AddressPattern, AddressResolver
from .._core.rules import Rule

if TYPE_CHECKING:
    from .places import Place


class Registrar(Protocol):
    resolver: AddressResolver

    def remove(self, entry: Entry) -> bool: ...


class Account:
    """The registrations behind one token. `_subject` is the engine's object whose own they are."""

    __slots__ = ("_closed", "_entries", "_hearing", "_if_enabled", "_subject")
    _takes_news: ClassVar[bool] = True

    def __init__(self, subject: object = None) -> None:
        self._subject: Any = subject
        self._hearing, self._closed = True, False
        self._if_enabled: bool | None = None  # None, or what `_hearing` will be at `enable()`
        self._entries: dict[object, Entry] | None = None  # by identity, which finds duplicates

    def _all_entries(self) -> list[Entry]:
        return [*self._entries.values()] if self._entries else []

    def _registered(self, entry: Entry) -> None:
        """For an engine's subclass: its subject has registered a listener at run time."""


NOBODY = Account()
"""The owner of every removed entry, so that one test covers both removed and disabled."""
NOBODY._hearing = False


class Entry:
    """One listener in one role. With no `keys`, it hears every address that `pattern` allows.

    `_hearer` is the first argument of `function`: a method's object, or else the listener itself.
    While it is set the listener is live, so `deliver` tests nothing else. If None, ask `is_live`.
    """

    __slots__ = (
        "__weakref__",
        "_hearer",
        "age",
        "identity",
        "is_adapted",
        "keys",
        "listener",
        "owner",
        "pattern",
        "place",
        "registration",
        "rule",
    )
    identity: tuple[object, ...]  # equal for a duplicate
    is_adapted: bool  # whether an engine replaced its listener
    place: Place  # where it is filed, if it has a key
    registration: Registration

    def __init__(
        self,
        rule: Rule,
        listener: Callable[..., Any],
        keys: tuple[object, ...],
        pattern: AddressPattern | None,
        owner: Account,
        age: int,
    ) -> None:
        self.rule, self.listener, self.keys, self.pattern = rule, listener, keys, pattern
        self.owner = owner
        self.age = age  # lower is older, and no other registration on its bus has the same
        self._hearer: object = None

    def is_live(self) -> bool:
        return self.owner._hearing

    @property
    def given_listener(self) -> Any:
        """As it was before an engine adapted it."""
        is_adapted = getattr(self, "is_adapted", False)
        return getattr(self.listener, "__wrapped__") if is_adapted else self.listener  # noqa: B009

    @property
    def function(self) -> Callable[..., Any]:
        return self.listener.__func__ if type(self.listener) is MethodType else operator.call

    def _update_hearer(self) -> None:
        hearer = self.listener.__self__ if type(self.listener) is MethodType else self.listener
        self._hearer = hearer if self.owner._hearing else None

    def _entry_for(self, rule: Rule) -> Entry:
        return self


class Registration:
    """One listener's place on a bus. Leaving a `with` block removes it."""

    __slots__ = ("_find", "_registry")

    def __init__(self, find: Any, registry: Any = None) -> None:
        """Only a token makes one."""
        # Not the entry itself, so that this does not keep a listener whose registration has ended.
        self._find: Callable[[], Entry | None] | None = find
        self._registry: Registrar = registry

    def remove(self) -> None:
        """End the registration, even for an emit under way. May be repeated."""
        if entry := self._entry():
            self._registry.remove(entry)

    def _entry(self) -> Entry | None:
        return self._find() if self._find else None

    def __reduce__(self) -> tuple[type[Self], tuple[None]]:
        return type(self), (None,)  # a copy of its holder gets one that has ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()

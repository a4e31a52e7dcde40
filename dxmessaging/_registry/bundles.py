"""An object's declared listeners, kept as one item.

Most declared listeners of most objects are never called. So a bundle's entries are made only when
an emit first needs them, and until then adding or removing an object costs one item, not many.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from types import MethodType

from .._core.addresses import ANY
from .._core.listeners import arity_of
from .._core.messages import Message
from .._core.rules import Role, Rule
from .entries import NOBODY, Entry, Owner


class Own(Enum):
    """Which of its object's two own addresses a declaration listens at."""

    FIRST = slice(0, 1)
    SECOND = slice(1, 2)
    BOTH = slice(0, 2)


class Declaration:
    """A method as a listener. `address` is an `Own`, or one for all instances, such as `ANY`."""

    __slots__ = ("_address", "_function", "_rule")

    def __init__(
        self,
        role: Role,
        message_type: type[Message],
        function: Callable[..., object],
        address: object,
        *,
        priority: int = 0,
        once: bool = False,
    ) -> None:
        self._rule = Rule(role, message_type, priority, once, arity_of(MethodType(function, self)))
        self._function = function
        self._address = address


class Declarations:
    """The declarations of a class, checked and sorted out once for all of its instances."""

    __slots__ = ("_bundled", "_count", "_general_types", "_separate", "types")

    def __init__(self, declarations: Iterable[Declaration]) -> None:
        self._bundled: list[tuple[int, Declaration, slice]] = []
        self._separate: list[tuple[int, Declaration]] = []
        self._count = 0
        keyed: set[type] = set()
        general: set[type] = set()
        for declaration in declarations:
            address = declaration._address
            if isinstance(address, Own):
                self._bundled.append((self._count, declaration, address.value))
                keyed.add(declaration._rule.message_type)
            elif address is ANY:
                self._bundled.append((self._count, declaration, slice(0)))
                general.add(declaration._rule.message_type)
            else:
                self._separate.append((self._count, declaration))
            self._count += 1
        self.types: tuple[type, ...] = tuple(keyed)
        """The classes that are heard at the object's own addresses."""
        self._general_types = tuple(general)


class Bundle:
    """The declared listeners of one object."""

    __slots__ = (
        "emits",
        "general_types",
        "keys",
        "made",
        "order",
        "owner",
        "rule",
        "size",
        "subject",
    )

    def __init__(
        self,
        rule: Declarations,
        subject: object,
        keys: tuple[object, ...],
        owner: Owner,
        order: int,
    ) -> None:
        self.rule = rule
        self.subject = subject
        self.keys = keys
        self.owner = owner
        self.order = order
        self.general_types = rule._general_types
        self.size = len(rule._bundled)  # its entries that have not been removed
        self.made: list[Entry] | None = None
        self.emits = 0  # at its first key, until that has plans of its own

    def entries(self) -> list[Entry]:
        """Those not removed. The caller holds the registry's lock."""
        made = self.make()
        return made if len(made) == self.size else [e for e in made if e.owner is not NOBODY]

    def make(self) -> list[Entry]:
        """One for each declaration, removed or not. The caller holds the registry's lock."""
        if self.made is None:
            subject, keys, owner, order = self.subject, self.keys, self.owner, self.order
            self.made = [
                Entry(d._rule, MethodType(d._function, subject), keys[own], None, owner, order + n)
                for n, d, own in self.rule._bundled
            ]
        return self.made

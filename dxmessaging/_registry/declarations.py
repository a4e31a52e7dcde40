"""The methods that a class declares as listeners."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from types import MethodType

from .._core.listeners import arity_of
from .._core.messages import Message
from .._core.rules import Role, Rule


class Own(Enum):
    """Where a declaration listens: at its member's `PLACE`, its `SUBJECT` alone, or `BOTH`."""

    PLACE = (0,)
    SUBJECT = (1,)
    BOTH = (0, 1)


class Declaration(Rule):
    """A method as a listener. `address` is an `Own`, or one for all instances, such as `ANY`."""

    __slots__ = ("_address", "_function", "_number", "_sides")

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
        super().__init__(role, message_type, priority, once, arity_of(MethodType(function, self)))
        self._function, self._address = function, address
        self._number = 0  # its index in its class's `Declarations`
        # Indices into (its place, the object alone). Empty if the address is the same for all.
        self._sides: tuple[int, ...] = address.value if isinstance(address, Own) else ()


class Declarations:
    """The declarations of one class, oldest first."""

    __slots__ = ("_all", "_types")

    def __init__(self, declarations: Iterable[Declaration]) -> None:
        self._all = (*declarations,)
        self._types = frozenset(each.message_type for each in self._all)
        for number, declaration in enumerate(self._all):
            declaration._number = number

"""What an address is, and how an engine adds its own types of address."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum
from types import NoneType
from typing import Any, Final

from .errors import AddressError
from .messages import OMITTED, Message
from .text import brief


class _Any(Enum):
    """The type of `ANY`."""

    ANY = "ANY"

    def __repr__(self) -> str:
        return "ANY"

    __str__ = __repr__


ANY: Final = _Any.ANY
"""In a registration: every target, or every source."""


NOT_ADDRESSES: set[type] = {NoneType, _Any, type(OMITTED)}


class RelativeAddress(Enum):
    """The base of addresses such as OWN_NODE, which mean something only to one object's token."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        NOT_ADDRESSES.add(cls)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Redirect:
    """Returned by an interceptor to give the message another target or source."""

    address: object
    """Where the message goes instead."""


class AddressPattern:
    """A test that stands in for an address. Its listeners run among those for `ANY`.

    Equal patterns are tested once per emit.
    """

    _label: tuple[Callable[[Any], Hashable], Hashable] | None = None
    """A function of a key, and what it gives for all that match, such as a node's name.

    Patterns with equal functions share an index, so that a new one need not test every source.
    """

    def matches(self, key: object, message: Message | None) -> bool:
        """Whether the address that resolved to `key` is one of those meant."""
        raise NotImplementedError


class PatternIndex:
    """Finds which of one message class's patterns match a key. This one asks each in turn."""

    def __init__(self) -> None:
        self._patterns: dict[AddressPattern, None] = {}

    def add(self, pattern: AddressPattern) -> None:
        """Called as a pattern gets its first listener."""
        self._patterns[pattern] = None

    def remove(self, pattern: AddressPattern) -> None:
        """Called as a pattern loses its last listener."""
        del self._patterns[pattern]

    def matching(self, key: object, message: Any) -> tuple[AddressPattern, ...]:
        """Called at each emit, on any thread."""
        return (*(each for each in (*self._patterns,) if each.matches(key, message)),)


class AddressResolver:
    """Turns an engine's addresses into *keys*, the hashable values that listeners are kept under.

    Every method is given all addresses, and leaves those of other types as they are. This base
    class is what a bus without an engine uses.
    """

    advice: str = ""
    """Added to the error when an object's own token is given no address."""

    def resolve(self, address: object, kind: type[Message]) -> object:
        """The key for an emit, or None to drop the message. A key must resolve to itself."""
        return address

    def hold(self, address: object, kind: type[Message]) -> object:
        """What a post keeps, to be resolved at the flush, or None to drop the message."""
        return self.resolve(address, kind)

    def keep(self, address: object) -> object:
        """The key or the `AddressPattern` for a registration."""
        return address

    def adapt(
        self, subject: object, listener: Callable[..., object], address: object
    ) -> tuple[Callable[..., object], object]:
        """The listener and the address to register, when an object's own token is given these."""
        return listener, address

    def is_dead(self, key: object) -> bool:
        """Whether a key stands for what has died, which answers nothing and keeps no news."""
        return False

    def is_ready(self, subject: object) -> bool:
        """Whether an object may be given retained news now. If not, call `catch_up` once it may."""
        return True

    def owns(self, address: object) -> bool:
        """Whether this engine's bus may be meant by an emit at this address that names no bus."""
        return False

    def adopt(self, address: object) -> object:
        """An equal key for an address that the bus had before the engine came, or an error."""
        return address

    def show(self, key: object) -> object:
        """What a listener that asks for the address is given."""
        return key

    def member_of(self, key: object) -> Any:
        """The live `Member` whose subject this key is, or None."""
        return None

    def index_patterns(self) -> PatternIndex:
        """A new, empty index for the patterns of one message class."""
        return PatternIndex()

    def released(self, key: object) -> None:
        """Called when the last registration for `key` has been removed."""

    def describe(self, key: object) -> str:
        """A short name for logs and traces."""
        return brief(key)

    @staticmethod
    def without_marks(description: str) -> str:
        """A description, without marks that a user would not type when asking for the address."""
        return description

    @staticmethod
    def stands_for(address: object) -> object:
        """The value whose type and hash identify an address, whether or not it still lives."""
        return address

    def near_misses(self, key: object, listened: object) -> str | None:
        """How `listened`, a key or pattern that does not match `key`, comes close to it."""
        return None

    def why_disabled(self, subject: object) -> str | None:
        """Why the engine has disabled an object's own token."""
        return None


def check_address(address: object) -> None:
    """Raise unless a message can be sent to or from `address`."""
    if address is None:
        raise AddressError("None is not an address. Was a look-up that missed passed on?")
    if address is ANY:
        raise AddressError(
            "ANY is for listening. Send to one address, or use an UntargetedMessage to reach all."
        )
    if address is OMITTED:
        raise TypeError("The address is missing: write emit_at(target) or emit_from(source).")
    if isinstance(address, RelativeAddress):
        raise AddressError(
            f"{address!r} means something only in a component's declarations, token and wait_for. "
            "Here, give the node or the component itself."
        )
    try:
        hash(address)
    except TypeError:
        raise AddressError(
            f"An address must be hashable, and this {type(address).__name__} is not. Use an id "
            "or a tuple, or declare a dataclass with eq=False."
        ) from None

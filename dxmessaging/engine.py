"""The bus's extension point: how an engine teaches it new types of address.

`panda_bridge` is built on this module. A game needs none of it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any

from ._addresses import AddressPattern, AddressResolver, check_address
from ._bus import MessageBus
from ._callers import hide_frames
from ._default_bus import chosen_bus
from ._entries import Entry, Registration
from ._errors import MessagingError
from ._listeners import arity_of
from ._messages import OMITTED, Message
from ._rules import Role, Rule, choose_address
from ._table import PLAIN_ADDRESSES
from ._token import MessageRegistrationToken

__all__ = [
    "OMITTED",
    "AddressPattern",
    "AddressResolver",
    "Connection",
    "Declaration",
    "Place",
    "Role",
    "check_address",
    "choose_address",
    "hide_frames",
]

Place = tuple[object, ...] | AddressPattern
"""Where a declaration listens: at some keys, at every address if none, or by a pattern."""


class Declaration:
    """A method as a listener, checked once for its class and then registered for each instance.

    `place` is any hashable name, which `Connection.declare` looks up for each instance.
    """

    __slots__ = ("_function", "_place", "_rule")

    def __init__(
        self,
        role: Role,
        message_type: type[Message],
        function: Callable[..., object],
        place: object,
        *,
        priority: int = 0,
        once: bool = False,
    ) -> None:
        self._rule = Rule(role, message_type, priority, once, arity_of(MethodType(function, self)))
        self._function = function
        self._place = place


class Connection:
    """An engine's hold on a bus, from now until `close()`. A bus has one at most.

    Addresses that the bus already has are given to `resolver.adopt`, which may refuse them.
    """

    def __init__(self, bus: MessageBus | None, resolver: AddressResolver) -> None:
        self.bus: MessageBus = chosen_bus(bus)
        table = self._table = self.bus._table
        with table.lock:
            if table.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus already has an open scene. Close that one, or give the new one a "
                    "bus of its own: Scene(base, MessageBus())."
                )
            keys = [(old, resolver.adopt(old)) for old in table.filed]
            self._readdress_posts(resolver.adopt)
            for old, new in keys:
                if new is not old:
                    table.rekey(old, new)
            table.resolver = resolver
            table.router.reset()

    def heard_keys(self) -> list[object]:
        """The keys that have registrations."""
        with self._table.lock:
            return list(self._table.filed)

    def is_heard(self, key: object) -> bool:
        """Whether any registration, enabled or not, is for `key`."""
        return key in self._table.filed

    def would_hear(self, message_type: type[Message], key: object) -> bool:
        """False only if nothing is registered for that emit, so the message need not be made."""
        return self._table.concerns_anyone(message_type.__mro__, key)

    def forget(self, key: object) -> None:
        """End every registration for a dead address. They still hear the emits under way."""
        if key in self._table.filed:
            self._table.forget(key)

    def declare(
        self,
        owner: object,
        declarations: tuple[Declaration, ...],
        places: Mapping[Any, Place],
        enabled: bool,
    ) -> MessageRegistrationToken:
        """Make a token that holds the declared methods of `owner`."""
        token = MessageRegistrationToken(self.bus)
        token._hearing = enabled
        entries = []
        for declaration in declarations:
            listener = MethodType(declaration._function, owner)
            place = places[declaration._place]
            if type(place) is tuple:
                entries.append(Entry(declaration._rule, listener, place, None, token))
            elif isinstance(place, AddressPattern):
                entries.append(Entry(declaration._rule, listener, (), place, token))
        with self._table.lock:
            token._declared = (*entries,)
            self._table.add(token._declared)
        return token

    def mark(self) -> int:
        """A point in time, for `registered_since`."""
        return self._table.next_order

    def registered_since(self, token: MessageRegistrationToken, mark: int) -> list[Registration]:
        """The registrations that `token` has gained since `mark`, duplicates left out."""
        gained = []
        with self._table.lock:
            for entry in reversed((token._made or {}).values()):
                if entry.order < mark:
                    break
                gained.append(entry.registration)
        return gained

    def close(self) -> None:
        """End the registrations that have a pattern, and give the bus its plain addresses back."""
        table = self._table
        with table.lock:
            for entry in [entry for entry in table.general if entry.pattern is not None]:
                entry.remove()
            self._readdress_posts(table.resolver.show)
            table.resolver = PLAIN_ADDRESSES
            table.router.reset()

    def _readdress_posts(self, convert: Callable[[object], object]) -> None:
        posts = self.bus._posts
        converted = [
            (number, kind, message, convert(address), origin)
            for number, kind, message, address, origin in posts
        ]
        posts.clear()
        posts.extend(converted)

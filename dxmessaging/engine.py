"""The bus's extension point: how an engine teaches it new types of address.

`panda_bridge` is built on this module. A game needs none of it.
"""

from __future__ import annotations

from collections.abc import KeysView
from types import MethodType

from ._addresses import AddressPattern, AddressResolver, check_address
from ._bundles import Bundle, Declaration, Declarations, Own
from ._bus import MessageBus
from ._callers import hide_frames
from ._default_bus import chosen_bus
from ._entries import Registration
from ._errors import MessagingError
from ._filing import PLAIN_ADDRESSES
from ._messages import OMITTED, Message
from ._rules import Role, choose_address
from ._token import MessageRegistrationToken

__all__ = [
    "OMITTED",
    "AddressPattern",
    "AddressResolver",
    "Connection",
    "Declaration",
    "Declarations",
    "Own",
    "Role",
    "check_address",
    "choose_address",
    "hide_frames",
]


class Connection:
    """An engine's hold on a bus, from now until `close()`. A bus has one at most.

    Addresses that the bus already has are given to `resolver.adopt`, which may refuse them.
    """

    def __init__(self, bus: MessageBus | None, resolver: AddressResolver) -> None:
        self.bus: MessageBus = chosen_bus(bus)
        table = self._table = self.bus._table
        self.heard: KeysView[object] = table.filed.keys()
        """The keys that have registrations, enabled or not. It stays up to date."""
        with table.lock:
            if table.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus already has an open scene. Close that one, or give the new one a "
                    "bus of its own: Scene(base, MessageBus())."
                )
            keys = [(old, resolver.adopt(old)) for old in table.filed]
            posts = [(*post[:3], resolver.adopt(post[3]), post[4]) for post in self.bus._posts]
            self.bus._posts.clear()
            self.bus._posts.extend(posts)
            for old, new in keys:
                if new is not old:
                    table.rekey(old, new)
            table.resolver = resolver
            table.router.reset()

    def would_hear(self, message_type: type[Message], key: object, or_trace: bool = False) -> bool:
        """False only if nothing is registered for that emit, so that it can be skipped."""
        table = self._table
        route = table.router.routes.get(message_type)
        if route is None:
            with table.lock:
                route = table.router.route_of(message_type)
        return (
            (or_trace and table.watched)
            or not table.general.keys().isdisjoint(route.ancestry)
            or not table.patterns.counts.keys().isdisjoint(route.ancestry)
            or table.own_key(route.ancestry, key) is not None
        )

    def forget(self, key: object) -> None:
        """End every registration for a dead address. They still hear the emits under way."""
        self._table.forget(key)

    def declare(
        self,
        subject: object,
        declarations: Declarations,
        own_keys: tuple[object, object],
        enabled: bool,
    ) -> MessageRegistrationToken:
        """Make a token that holds an object's declared methods. Close it before its keys die."""
        token = MessageRegistrationToken(self.bus)
        token._hearing = enabled
        if declarations._count:
            table = self._table
            with table.lock:
                order = table.next_order
                table.next_order += declarations._count
                bundle = token._declared = Bundle(declarations, subject, own_keys, token, order)
                table.add(bundle)
                for number, declared in declarations._separate:
                    listener = MethodType(declared._function, subject)
                    token._add(declared._rule, listener, declared._address, order + number)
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
            for entry in table.patterns.entries():
                entry.remove()
            table.resolver = PLAIN_ADDRESSES
            table.router.reset()

"""The bus's extension point: how an engine teaches it new types of address.

`panda_bridge` is built on this module. A game needs none of it.
"""

from __future__ import annotations

from collections.abc import KeysView
from types import MethodType

from ._bus import MessageBus
from ._core.addresses import AddressPattern, AddressResolver, PatternIndex, check_address
from ._core.callers import hide_frames
from ._core.errors import MessagingError
from ._core.exports import name_exports
from ._core.messages import OMITTED, Message
from ._core.rules import Role, choose_address
from ._default_bus import chosen_bus
from ._dispatch.planning import general_of
from ._registry.bundles import Bundle, Declaration, Declarations, Own
from ._registry.entries import Registration
from ._registry.plans import NO_LISTENERS
from ._registry.registry import PLAIN_ADDRESSES
from ._token import MessageRegistrationToken
from ._tracing.notes import AddressNote

__all__ = [
    "OMITTED",
    "AddressNote",
    "AddressPattern",
    "AddressResolver",
    "Connection",
    "Declaration",
    "Declarations",
    "Own",
    "PatternIndex",
    "Role",
    "check_address",
    "choose_address",
    "hide_frames",
    "name_exports",
    "note_address",
]


class Connection:
    """An engine's hold on a bus, from now until `close()`. A bus has one at most.

    Addresses that the bus already has are given to `resolver.adopt`, which may refuse them.
    """

    def __init__(self, bus: MessageBus | None, resolver: AddressResolver) -> None:
        self.bus: MessageBus = chosen_bus(bus)
        self.resolver: AddressResolver = resolver
        registry = self._registry = self.bus._registry
        self.heard: KeysView[object] = registry.keyed.keys()
        """The keys that have registrations, enabled or not. It stays up to date."""
        with registry.lock:
            if registry.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus already has an open scene. Close that one, or give the new one a "
                    "bus of its own: Scene(base, MessageBus())."
                )
            keys = [(old, resolver.adopt(old)) for old in registry.keyed]
            posts = [(post, resolver.adopt(post.address)) for post in self.bus._posts.waiting]
            for post, address in posts:
                post.address = address
            for old, new in keys:
                if new is not old:
                    registry.rekey(old, new)
            registry.resolver = resolver
            registry.routes.reset()

    def would_hear(self, message_type: type[Message], key: object, or_trace: bool = False) -> bool:
        """False only if nothing is registered for that emit, so that it can be skipped."""
        registry = self._registry
        route = registry.routes.by_type.get(message_type) or self.bus._route_of(message_type)
        if (route.general or general_of(registry, route)) is not NO_LISTENERS or route.patterns:
            return True
        if or_trace and self.bus._tracer.watchers:
            return True
        held = registry.keyed.get(key, ())
        if isinstance(held, dict):
            return not route.ancestry.isdisjoint(held)
        for item in held:
            if not route.ancestry.isdisjoint(item.rule.types):
                return True
        return False

    def forget(self, key: object) -> None:
        """End every registration for a dead address. They still hear the emits under way."""
        self._registry.forget(key)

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
            registry = self._registry
            with registry.lock:
                order = registry.next_order
                registry.next_order += declarations._count
                bundle = token._bundle = Bundle(declarations, subject, own_keys, token, order)
                registry.add(bundle)
                for number, declared in declarations._separate:
                    listener = MethodType(declared._function, subject)
                    token._add(declared._rule, listener, declared._address, order + number)
        return token

    def mark(self) -> int:
        """A point in time, for `registered_since`."""
        return self._registry.next_order

    def registered_since(self, token: MessageRegistrationToken, mark: int) -> list[Registration]:
        """The registrations that `token` has gained since `mark`, duplicates left out."""
        gained = []
        with self._registry.lock:
            for entry in reversed((token._singles or {}).values()):
                if entry.order < mark:
                    break
                gained.append(entry.registration)
        return gained

    def close(self) -> None:
        """End the registrations that have a pattern, and give the bus its plain addresses back."""
        registry = self._registry
        with registry.lock:
            for entry in registry.entries_with_patterns():
                entry.remove()
            registry.resolver = PLAIN_ADDRESSES
            registry.routes.reset()


def note_address(bus: MessageBus, address: object) -> AddressNote:
    """Remember an address that a listener was given, as a trace would."""
    return AddressNote(address, bus._registry.resolver)


name_exports(globals())

"""The bus's extension point: how an engine teaches it new types of address.

`panda_bridge` is built on this module. A game needs none of it.
"""

from __future__ import annotations

from collections.abc import KeysView, Sized
from types import MethodType
from typing import Any

from ._bus import MessageBus, all_buses
from ._core.addresses import (
    AddressPattern,
    AddressResolver,
    PatternIndex,
    RelativeAddress,
    check_address,
)
from ._core.callers import hide_frames, line_at, user_frame
from ._core.errors import MessagingError
from ._core.listeners import signature_of
from ._core.messages import OMITTED, Message
from ._core.rules import Role, choose_address
from ._core.text import brief, printable
from ._default_bus import chosen_bus, connected, global_bus, set_global_bus
from ._dispatch.audience import Audience
from ._dispatch.planning import would_hear
from ._dispatch.stack import emit_context, in_context
from ._registry.bundles import Bundle, Declaration, Declarations, Own
from ._registry.registry import PLAIN_ADDRESSES
from ._token import MessageRegistrationToken
from ._tracing.notes import AddressNote
from ._tracing.tap import Tap

__all__ = [
    "OMITTED",
    "AddressNote",
    "AddressPattern",
    "AddressResolver",
    "Audience",
    "Connection",
    "Declaration",
    "Declarations",
    "Own",
    "PatternIndex",
    "RelativeAddress",
    "Role",
    "Tap",
    "brief",
    "check_address",
    "choose_address",
    "emit_context",
    "hide_frames",
    "in_context",
    "line_at",
    "note_address",
    "printable",
    "sent_only_if_heard",
    "set_tap",
    "signature_of",
    "user_frame",
]


class Connection:
    """An engine's hold on a bus, from now until `close()`. A bus has one at most.

    Addresses that the bus already has are given to `resolver.adopt`, which may refuse them.
    """

    def __init__(self, bus: MessageBus | None, resolver: AddressResolver) -> None:
        self.bus: MessageBus = chosen_bus(bus)
        self._posted_from = self.bus._posts.by_source
        self.owing: Sized = self.bus._registry.owing
        """Empty unless some token has retained news waiting for `catch_up`."""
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
        connected.append(self.bus)
        set_global_bus(global_bus())

    def would_hear(self, message_type: type[Message], key: object, or_trace: bool = False) -> bool:
        """False only if nothing is registered for that emit, so that it can be skipped."""
        registry = self._registry
        route = registry.routes.by_type.get(message_type) or self.bus._route_of(message_type)
        return (or_trace and route.tracer is not None) or would_hear(registry, route, key)

    def audience(self, message_type: type[Message], key: object) -> Audience:
        """Who hears a class and its bases at a key for which `addresses_of` vouches."""
        route = self._registry.routes.by_type.get(message_type) or self.bus._route_of(message_type)
        return Audience(self._registry, route, key, self.bus._emit_to)

    def forget(self, key: object) -> None:
        """End every registration for a dead address. They still hear the emits under way."""
        if key in self._posted_from:
            self.bus._posts.source_dies(key)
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
        token._hearing, token._subject = enabled, subject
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

    def new_types(self) -> set[type]:
        """The classes that have gained a listener since this was last asked."""
        rules, types = self._registry.new_rules, set[type]()
        while rules:
            types.update(_types_of(rules.pop()))
        return types

    def listens_for(self, *message_types: type[Message]) -> bool:
        """Whether anything is registered for one of these classes, at whatever address."""
        registry = self._registry
        if (known := registry.listened_for.get(message_types)) is not None:
            return known
        with registry.lock:
            heard = tuple(cls for rule in registry.rule_counts for cls in _types_of(rule))
            known = any(issubclass(wanted, heard) for wanted in message_types)
            return registry.listened_for.setdefault(message_types, known)

    def catch_up(self, token: MessageRegistrationToken) -> None:
        """Give a token the retained news that has waited until its subject `is_ready`."""
        token._catch_up()

    def token_for_new_emits(self) -> MessageRegistrationToken:
        """One whose listeners are given no retained news."""
        return _ForNewEmits(self.bus)

    def subject_of(self, token: object) -> object:
        """The object that a token was declared for, or None."""
        return token._subject if isinstance(token, MessageRegistrationToken) else None

    def remove_adapted(self, token: MessageRegistrationToken) -> None:
        """End the token's registrations whose listeners `adapt` replaced."""
        for entry in (*token._singles.values(),) if token._singles else ():
            if entry.is_adapted:
                entry.remove()

    def close(self) -> None:
        """End the registrations that have a pattern, and give the bus its plain addresses back."""
        registry = self._registry
        with registry.lock:
            for entry in registry.entries_with_patterns():
                entry.remove()
            registry.resolver = PLAIN_ADDRESSES
            registry.routes.reset()
            registry.new_rules.clear()
            registry.listened_for.clear()
        if self.bus in connected:
            connected.remove(self.bus)
        set_global_bus(global_bus())


class _ForNewEmits(MessageRegistrationToken):
    __slots__ = ()

    def _catch_up(self) -> None:
        self._registry.owing.pop(self, None)


def _types_of(rule: Any) -> tuple[type, ...]:
    return (*rule.types, *getattr(rule, "_general_types", ()))


def set_tap(tap: Tap | None) -> None:
    """Show every bus's emits to one Tap, or with None to none."""
    if tap is not None and Tap.current is not None:
        raise MessagingError("A recording or a replay is already under way. Close it first.")
    Tap.current = tap
    for bus in list(all_buses):
        with bus._registry.lock:
            bus._registry.routes.reset()


def sent_only_if_heard(message_type: type[Message]) -> None:
    """Mark a class that an engine may not bother to emit. A Tap sees only those that are heard."""
    setattr(message_type, "__dx_optional__", True)  # noqa: B010


def note_address(bus: MessageBus, address: object) -> AddressNote:
    """Remember an address that a listener was given, as a trace would."""
    return AddressNote(address, bus._registry.resolver)

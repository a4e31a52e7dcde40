"""What is registered now, and which message classes exist."""

from __future__ import annotations

from collections.abc import Iterable

from .._bus import MessageBus
from .._core.addresses import ANY, check_address
from .._core.messages import KINDS, OMITTED, Message, Query
from .._default_bus import chosen_bus
from .._dispatch.planning import general_entries, own_entries
from .._for_diagnostics import account_of, bus_of, entries_of, registry_of
from .._registry.entries import Entry
from .._registry.log import RegistrationInfo, describe_entry
from .._registry.plans import in_calling_order
from .._registry.registry import Registry
from .._token import MessageRegistrationToken


class Listing(tuple[RegistrationInfo, ...]):
    """Registrations, which print one to a line."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def registrations(
    bus: MessageBus | None = None,
    message_type: type[Message] = Message,
    *,
    address: object = OMITTED,
    token: MessageRegistrationToken | None = None,
) -> Listing:
    """What is registered, disabled listeners included, in the order in which it is called.

    `message_type` keeps the listeners for that class, its bases and its subclasses. `address`
    keeps the listeners for exactly that target or source, and `token` keeps one token's listeners.
    """
    registry = registry_of(chosen_bus(bus) if token is None else bus_of(token))
    owner = None if token is None else account_of(token)
    with registry.lock:
        entries: Iterable[Entry]
        if address is ANY:
            entries = general_entries(registry, registry.general, (None,))
        elif address is not OMITTED:
            check_address(address)
            key = registry.resolver.resolve(address, Message)
            entries = (
                own_entries(registry.place_at(key, make=False), None) if key is not None else ()
            )
        else:
            entries = registry.entries() if token is None else entries_of(token)
        kept = [
            entry
            for entry in entries
            if (owner is None or owner is entry.owner)
            and (
                issubclass(entry.rule.message_type, message_type)
                or issubclass(message_type, entry.rule.message_type)
            )
        ]
    return listing_of(kept, registry)


def listing_of(entries: Iterable[Entry], registry: Registry) -> Listing:
    return Listing(describe_entry(entry, registry.resolver) for entry in in_calling_order(entries))


def message_types(kind: type[Message] = Message) -> list[type[Message]]:
    """Every message class defined so far, or all below one class, sorted by module and name."""
    found: dict[type[Message], None] = {}
    stack = [kind]
    while stack:
        for cls in stack.pop().__subclasses__():
            stack.append(cls)
            if cls not in KINDS and cls is not Query and not cls.__name__.startswith("_"):
                found[cls] = None
    # @dataclass(slots=True) makes its class twice, and the first class lingers until collected.
    slotted = {(c.__module__, c.__qualname__) for c in found if "__slots__" in vars(c)}
    kept = [
        c for c in found if "__slots__" in vars(c) or (c.__module__, c.__qualname__) not in slotted
    ]
    return sorted(kept, key=lambda cls: (cls.__module__, cls.__qualname__))

"""The bus that is used when none is named."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ._bus import MessageBus
from ._core.errors import AddressError
from ._core.messages import Message, current, kind_of
from ._core.text import brief
from ._dispatch.planning import all_entries

connected: list[MessageBus] = []
"""The buses that have an engine's connection."""


def _by_address(method: str, message: Message, address: object, *more: Any) -> bool:
    """Stands in for a method of the global bus, while a scene is open on another bus."""
    passed: bool = getattr(bus_for(message, address), method)(message, address, *more)
    return passed


def bus_for(message: Message, address: object) -> MessageBus:
    """The bus for an emit that names no bus: usually that of the scene which owns the address."""
    owners = [bus for bus in connected if bus._registry.resolver.owns(address)]
    owners.sort(key=lambda bus: bus is not current.bus)
    if not owners or owners == [current.bus] or kind_of(type(message)) is None:
        return current.bus
    if current.bus not in connected:
        owners.append(current.bus)
    heard = [bus for bus in owners if _is_heard(bus, type(message), address)]
    if current.bus in heard and current.bus in connected:
        return current.bus
    if len(heard) > 1:
        raise AddressError(
            f"{type(message).__name__} has listeners for {brief(address)} on several buses. Name "
            "one: pass scene.bus, or use a component's self.send or self.broadcast."
        )
    return (heard or owners)[0]


def _is_heard(bus: MessageBus, message_type: type[Message], address: object) -> bool:
    key = bus._registry.resolver.resolve(address, Message)
    return bool(all_entries(bus._registry, message_type, key, None))


def set_global_bus(bus: MessageBus) -> None:
    current.bus, current.choose = bus, bus_for
    is_alone = all(other is bus for other in connected)
    current.emit_at, current.emit_from, current.ask = (
        getattr(bus, method) if is_alone else partial(_by_address, method)
        for method in ("_emit_at", "_emit_from", "_ask")
    )


set_global_bus(MessageBus())


def global_bus() -> MessageBus:
    """The bus that messages, tokens and scenes use when they are given none."""
    return current.bus


@contextmanager
def use_bus(bus: MessageBus) -> Iterator[MessageBus]:
    """Make `bus` the global bus, for all threads, until the `with` block ends."""
    previous = current.bus
    set_global_bus(chosen_bus(bus))
    try:
        yield bus
    finally:
        set_global_bus(previous)


def chosen_bus(bus: MessageBus | None) -> MessageBus:
    if bus is None:
        return current.bus
    if not isinstance(bus, MessageBus):
        raise TypeError(
            f"Expected a MessageBus, such as MessageBus() or scene.bus, not {brief(bus)}."
        )
    return bus

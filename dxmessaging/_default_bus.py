"""The bus that is used when none is named."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ._bus import MessageBus
from ._core.messages import current

current.bus = MessageBus()


def global_bus() -> MessageBus:
    """The bus that messages, tokens and scenes use when they are given none."""
    return current.bus


@contextmanager
def use_bus(bus: MessageBus) -> Iterator[MessageBus]:
    """Make `bus` the global bus, for all threads, until the `with` block ends."""
    previous, current.bus = current.bus, chosen_bus(bus)
    try:
        yield bus
    finally:
        current.bus = previous


def chosen_bus(bus: MessageBus | None) -> MessageBus:
    if bus is None:
        return current.bus
    if not isinstance(bus, MessageBus):
        raise TypeError(f"Expected a MessageBus, such as MessageBus() or scene.bus, not {bus!r}.")
    return bus

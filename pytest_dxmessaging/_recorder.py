"""Keeps the messages of a test, so that the test can assert on them."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

from dxmessaging import Message, MessageBus, MessageRegistrationToken
from dxmessaging._for_bridge import AddressNote, note_address

M = TypeVar("M", bound=Message)


class Sent(NamedTuple):
    """A message and its target or source, which is None for an untargeted message."""

    message: Message
    """The message, as the interceptors left it."""
    address: Any
    """Its target or source."""


class MessageRecorder:
    """Every message that passed a bus's interceptors, in `sent`. It adds one registration."""

    def __init__(self, bus: MessageBus) -> None:
        self.sent: list[Sent] = []
        self._bus = bus
        # Each address is noted when it is used, since removal changes how a node prints.
        self._notes: dict[int, AddressNote] = {}
        self._token = MessageRegistrationToken(bus)
        self._token.register_global_accept_all(self._keep)

    def _keep(self, message: Message, address: object) -> None:
        self.sent.append(sent := Sent(message, address))
        if address is not None:
            self._notes[id(sent)] = note_address(self._bus, address)

    def of(self, message_type: type[M], address: Any = None) -> list[M]:
        """The messages of a class and its subclasses, in order. `address` narrows them down.

        A node may be given as a NodePath, as its GameObject, or as the end of its path.
        """
        return [
            sent.message
            for sent in self.sent
            if isinstance(sent.message, message_type)
            and (address is None or ((note := self._notes.get(id(sent))) and note.matches(address)))
        ]

    def clear(self) -> None:
        """Forget the messages so far."""
        self.sent.clear()
        self._notes.clear()

    def close(self) -> None:
        """Stop recording."""
        self._token.close()

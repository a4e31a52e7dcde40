"""Keeps the messages of a test, for it to assert on."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

from dxmessaging import Message, MessageBus, MessageRegistrationToken

M = TypeVar("M", bound=Message)


class Sent(NamedTuple):
    """A message and its target or source, which is None for an untargeted one."""

    message: Message
    address: Any


class MessageRecorder:
    """Every message that passed a bus's interceptors, in `sent`. It adds one registration."""

    def __init__(self, bus: MessageBus) -> None:
        self.sent: list[Sent] = []
        self._token = MessageRegistrationToken(bus)
        self._token.register_global_accept_all(self._keep)

    def _keep(self, message: Message, address: object) -> None:
        self.sent.append(Sent(message, address))

    def of(self, message_type: type[M], address: object = None) -> list[M]:
        """The messages of a class and its subclasses, in order; with `address`, only that one's."""
        return [
            message
            for message, where in self.sent
            if isinstance(message, message_type) and (address is None or where == address)
        ]

    def clear(self) -> None:
        """Forget the messages so far."""
        self.sent.clear()

    def close(self) -> None:
        """Stop recording."""
        self._token.close()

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
        self._paths: dict[int, str] = {}  # as each node printed then: removal changes that
        self._token = MessageRegistrationToken(bus)
        self._token.register_global_accept_all(self._keep)

    def _keep(self, message: Message, address: object) -> None:
        self.sent.append(sent := Sent(message, address))
        self._paths[id(sent)] = f"/{address}".replace("/@@", "/") if _is_node(address) else ""

    def of(self, message_type: type[M], address: Any = None) -> list[M]:
        """The messages of a class and its subclasses, in order; with `address`, only that one's.

        A node may be given as a NodePath, as its GameObject, or as the end of its path.
        """
        if hasattr(address, "require_component"):
            address = address.node
        return [
            sent.message
            for sent in self.sent
            if isinstance(sent.message, message_type)
            and _is_meant(address, sent.address, self._paths.get(id(sent), ""))
        ]

    def clear(self) -> None:
        """Forget the messages so far."""
        self.sent.clear()
        self._paths.clear()

    def close(self) -> None:
        """Stop recording."""
        self._token.close()


def _is_node(address: object) -> bool:
    return hasattr(address, "find_all_matches")  # asked so, because Panda3D may not be loaded


def _is_meant(wanted: object, address: object, path: str) -> bool:
    if path and type(wanted) is str:
        return path.endswith(f"/{wanted}")
    if path and _is_node(wanted):
        return hash(wanted) == hash(address)  # which even an emptied NodePath keeps
    return wanted is None or address == wanted

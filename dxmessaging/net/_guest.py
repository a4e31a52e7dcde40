"""The end that sends orders, and takes the host's word for what has happened."""

from __future__ import annotations

from functools import partial

from .._bus import MessageBus
from .._core.errors import MessagingError
from .._core.messages import Message, UntargetedMessage, is_retained
from .._core.rules import INTERCEPTOR
from .._core.text import printable
from .._dispatch.delivery import SENT_AWAY, VETTED
from . import _wire as wire
from ._end import End
from ._errors import logger
from ._guest_socket import GuestSocket
from ._invitation import read_invitation
from ._messages import Connected, Disconnected
from ._protocol import Protocol
from ._wire import Arrival, Batch, Bye, Hello, Item, Note, Welcome


class Guest(End):
    """Joins a host. Its bus hears Connected, or Disconnected with the reason, in a later poll."""

    def __init__(self, protocol: Protocol, invitation: str, bus: MessageBus | None = None) -> None:
        super().__init__(protocol, bus)
        where = read_invitation(invitation)
        self.number: int | None = None
        """What the host calls it, from Connected on."""
        self._has_left = False
        self._socket = None if self._is_replayed else GuestSocket(where)
        if self._socket is not None:
            self._socket.greet(wire.encode(Hello(wire.VERSION, protocol._summary)))
        self._open(INTERCEPTOR, protocol.orders)

    @property
    def connected(self) -> bool:
        """From Connected until Disconnected or `close()`."""
        return self.number is not None and not (self._has_left or self.closed)

    def _pass_on(self, number: int, message: Message, address: object) -> object:
        if self._has_left:
            return False
        self._outbox.append(self._item(number, message, address, wire.LARGEST_ORDER))
        return SENT_AWAY

    def _send(self, items: list[Item]) -> None:
        if self._socket is not None and not self._has_left:
            self._socket.send(items)

    def _fetch(self) -> list[Arrival]:
        return self._socket.receive() if self._socket else []

    def _take(self, what: str, guest: int, data: bytes) -> None:
        if self._has_left:
            return
        packet = Bye(data.decode(errors="replace")) if what == "left" else wire.decode(data)
        if type(packet) is Batch and self.number is not None:
            self._first([partial(self._hear, *item) for item in packet.items])
        elif type(packet) is Welcome and self.number is None:
            self.number = packet.guest
            self.bus.emit(Connected())
        elif type(packet) is Note:
            logger.warning("The host says: your %s", printable(packet.text))
        else:
            self._has_left = True
            if self._socket is not None:
                self._socket.close()
            reason = packet.reason if type(packet) is Bye else "the host broke the protocol"
            self.bus.emit(Disconnected(printable(reason)))

    def _hear(self, number: int, place: bytes, data: bytes) -> None:
        if number == wire.SHARING and self.sharing is not None:
            self.sharing.hear(data)
            return
        name = "message"
        try:
            if number == wire.SHARING:
                raise MessagingError("The host shares a scene: call share(scene, guest, kinds).")
            cls = self._class_of(self._protocol.news, number)
            name = cls.__name__
            address = None if issubclass(cls, UntargetedMessage) else self._address_in(place)
            message = self._codec.decode(cls, data)
        except MessagingError as error:
            logger.warning("The host's %s was dropped. %s", name, printable(str(error)))
            return
        self.bus._deliver(message, address, VETTED)
        if self.sharing and self.sharing.is_gone(address) and is_retained(cls):
            self.bus.forget(cls, source=address)  # type: ignore[arg-type]

    def _close_socket(self) -> None:
        if self._socket is not None:
            self._socket.close(says_goodbye=True)

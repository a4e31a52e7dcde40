"""The end that has the last word: it takes orders, and sends news."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter

from .._bus import MessageBus
from .._core.addresses import check_address
from .._core.errors import AddressError, MessagingError
from .._core.messages import Message, UntargetedMessage
from .._core.rules import ACCEPT_ALL
from .._core.text import brief, printable
from .._dispatch.stack import emit_context
from .._registry.news import next_serial
from . import _wire as wire
from ._end import End
from ._errors import logger
from ._host_socket import HostSocket
from ._invitation import Invitation
from ._messages import GuestJoined, GuestLeft
from ._protocol import Protocol
from ._wire import Arrival, Batch, Hello, Item, Note, Welcome


@dataclass(eq=False)
class _Visitor:
    number: int
    grants: set[bytes] = field(default_factory=set)
    faults: int = 0


class Host(End):
    """Listens on `interface`, by default for this machine alone. Port 0 is any free one.

    A guest is refused past `max_guests`, and disconnected past `max_rate` orders a second.
    """

    def __init__(
        self,
        protocol: Protocol,
        bus: MessageBus | None = None,
        port: int = 0,
        interface: str = "127.0.0.1",
        *,
        max_guests: int = 64,
        max_rate: int = 5000,
    ) -> None:
        super().__init__(protocol, bus)
        for name, value, least, most in (
            ("port", port, 0, 65_535),
            ("max_guests", max_guests, 1, 1000),
            ("max_rate", max_rate, 100, 10**9),
        ):
            if type(value) is not int or not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most:,}, not {value!r}.")
        if not isinstance(interface, str):
            raise TypeError(f"interface is an IP address as text, not {interface!r}.")
        interface = "127.0.0.1" if interface == "localhost" else interface
        socket = self._socket = None if self._is_replayed else HostSocket(interface, port, max_rate)
        self.invitation: str = str(
            socket.invitation if socket else Invitation("replay", 1, bytes(32))
        )
        """One line of text. Whoever has it can join."""
        self._max_guests = max_guests
        self._visitors: dict[int, _Visitor] = {}
        self._held: list[tuple[int, Message, object]] | None = None
        self._open(ACCEPT_ALL, protocol.news)

    @property
    def guests(self) -> tuple[int, ...]:
        """Those who are here, in order of joining."""
        return tuple(self._visitors)

    @property
    def sender(self) -> int | None:
        """In a listener, the guest whose order is being delivered. Otherwise None."""
        context = emit_context()
        return context.number if isinstance(context, _Visitor) else None

    def grant(self, guest: int, address: object) -> None:
        """Accept this guest's orders at an address, until it leaves or the address dies."""
        self._grants_of(guest).add(self._place_of(address))

    def revoke(self, guest: int, address: object) -> None:
        """Take that back. May be repeated."""
        self._grants_of(guest).discard(self._place_of(address))

    def _grants_of(self, guest: int) -> set[bytes]:
        if type(guest) is not int:
            raise TypeError(f"Expected a guest's number, from GuestJoined, not {brief(guest)}.")
        return self._visitors.get(guest, _Visitor(0)).grants  # it may have just left

    def _place_of(self, address: object) -> bytes:
        check_address(address)
        if type(address) is str:
            address = self.bus._registry.resolver.resolve(address, Message)
        return wire.encode(self._codec.pack_address(address))

    def disconnect(self, guest: int, reason: str = "the host sent it away") -> None:
        """End a guest's connection, and tell it why. GuestLeft follows in the next poll."""
        self._grants_of(guest)
        self.send()
        if self._visitors.pop(guest, None) is not None:
            self._refuse(guest, reason := printable(reason))
            self._inbox.append(partial(self.bus.emit, GuestLeft(guest, reason)))

    def announce(self, data: bytes) -> None:
        """For a `Sharing`: have each guest's `hear` this, in order with the news."""
        if len(data) > wire.LARGEST_NEWS:
            raise MessagingError(f"That takes over {wire.LARGEST_NEWS:,} bytes. Send less.")
        if self._visitors:
            self._outbox.append((wire.SHARING, b"", data))

    @contextmanager
    def holding_news(self) -> Iterator[int]:
        """For a `Sharing`: encode news only after the block, which may give its nodes names.

        It gives the present moment, as `for_newcomer` counts them.
        """
        if self._held is not None:
            yield next_serial()
            return
        held = self._held = []
        try:
            yield next_serial()
        finally:
            self._held = None
        for news in held:
            self._pass_on(*news)

    def _pass_on(self, number: int, message: Message, address: object) -> None:
        if self._held is not None:
            self._held.append((number, message, address))
            return
        item = self._item(number, message, address, wire.LARGEST_NEWS)
        if self._visitors:
            self._outbox.append(item)

    def _send(self, items: list[Item]) -> None:
        self._send_to(self._visitors, deque(items))
        if self._socket is not None:
            self._socket.probe()

    def _send_to(self, guests: Collection[int], items: deque[Item]) -> None:
        while items and self._socket is not None:
            self._socket.send(guests, wire.encode(wire.take_batch(items, wire.LARGEST_NEWS)))

    def _fetch(self) -> list[Arrival]:
        return self._socket.receive() if self._socket else []

    def _take(self, what: str, guest: int, data: bytes) -> None:
        if what == "left":
            if self._visitors.pop(guest, None) is not None:
                self.bus.emit(GuestLeft(guest, printable(data.decode(errors="replace"))))
        elif type(packet := wire.decode(data)) is Hello:
            self._admit(guest, packet)
        elif type(packet) is Batch and (visitor := self._visitors.get(guest)):
            self._first([partial(self._obey, visitor, *item) for item in packet.items])

    def _admit(self, guest: int, hello: Hello) -> None:
        if hello.version != wire.VERSION:
            refusal = "the two ends have releases of dxmessaging that cannot talk to each other"
        elif mismatch := self._protocol._mismatch(hello.protocol):
            refusal = f"the protocols differ: {mismatch}"
        else:
            refusal = "the game is full" if len(self._visitors) >= self._max_guests else ""
        if refusal:
            logger.log(_level_for(guest), "A guest was refused, because %s.", refusal)
            self._refuse(guest, refusal)
            return
        self.send()  # the newcomer gets the state that this news has led to
        self._visitors[guest] = _Visitor(guest)
        if self._socket is not None:
            self._socket.send([guest], wire.encode(Welcome(guest)))
            self._send_to([guest], deque(self._present_state()))
        self.bus.emit(GuestJoined(guest))

    def _present_state(self) -> Iterator[Item]:
        """In the order in which it came about, since a spawn may need what news has built."""
        made = self.sharing.for_newcomer() if self.sharing else []
        state = [(moment, (wire.SHARING, b"", data)) for moment, data in made]
        registry = self.bus._registry
        for number, cls in enumerate(self._protocol.news):
            for kept in [*registry.news.by_type.get(cls, ())]:
                message, serial, *_ = kept.edition
                try:
                    source = registry.resolver.show(kept.place._key)
                    state.append((serial, self._item(number, message, source, wire.LARGEST_NEWS)))
                except MessagingError as error:
                    logger.warning("A new guest did not get %s. %s", brief(message), error)
        return (item for _, item in sorted(state, key=itemgetter(0)))

    def _refuse(self, guest: int, reason: str) -> None:
        if self._socket is not None:
            self._socket.drop(guest, reason)

    def _obey(self, visitor: _Visitor, number: int, place: bytes, data: bytes) -> None:
        if visitor.number not in self._visitors:
            return
        name, address = "order", None
        try:
            cls = self._class_of(self._protocol.orders, number)
            name = cls.__name__
            if not issubclass(cls, UntargetedMessage):
                address = self._address_in(place)
                if place not in visitor.grants and self._place_of(address) not in visitor.grants:
                    if self.sharing and self.sharing.is_gone(address):
                        return  # it could not have known yet
                    raise AddressError(f"{brief(address)} is not granted to it: see host.grant.")
            message = self._codec.decode(cls, data)
        except MessagingError as error:
            self._note_fault(visitor, f"{name} was dropped. {error}", None)
            return
        try:
            self.bus._deliver(message, address, visitor)
        except Exception as error:  # no guest's order may end the game for all
            self._note_fault(visitor, f"{name} made a listener on the host raise.", error)

    def _note_fault(self, visitor: _Visitor, text: str, error: Exception | None) -> None:
        visitor.faults += 1
        if _level_for(visitor.faults) == logging.WARNING:
            text = printable(text) + f" That is its fault number {visitor.faults:,}." * (
                visitor.faults > 10
            )
            level = logging.ERROR if error else logging.WARNING
            logger.log(level, "Guest %d's %s", visitor.number, text, exc_info=error)
            if self._socket is not None:
                self._socket.send([visitor.number], wire.encode(Note(text)))

    def _close_socket(self) -> None:
        self._visitors.clear()
        if self._socket is not None:
            self._socket.close("the host closed the game")


def _level_for(count: int) -> int:
    """So that no guest can fill a log."""
    return logging.WARNING if count <= 20 or count.bit_count() == 1 else logging.DEBUG

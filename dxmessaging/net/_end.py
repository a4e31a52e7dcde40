"""What a host and a guest have in common: a bus, a codec, and queues to and from the line.

An end knows no time. Whatever depends on that reaches it as an Arrival, which a replay repeats.
"""

from __future__ import annotations

import atexit
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from threading import get_ident
from typing import Any

import msgspec

from .._relay import (
    AddressError,
    Closable,
    Message,
    MessageBus,
    Relay,
    Tap,
    UntargetedMessage,
    brief,
    chosen_bus,
)
from ..codec import Codec, CodecError, Nodes
from . import _wire as wire
from ._errors import NetworkError
from ._format_1 import Format1
from ._protocol import Protocol
from ._sharing import Sharing
from ._wire import Arrival, Item

_decode_any = msgspec.msgpack.Decoder().decode


class End(Closable):
    """A Host or a Guest. Leaving a `with` block closes it."""

    def __init__(self, protocol: Protocol, bus: MessageBus | None) -> None:
        if not isinstance(protocol, Protocol):
            raise TypeError(f"The first argument is the Protocol, not {brief(protocol)}.")
        self.bus: MessageBus = chosen_bus(bus)
        self._relay = Relay(self.bus)
        if self._relay.is_bus_taken:
            raise NetworkError(
                "This bus already has a Host or a Guest. Close that, or give each a bus of its own."
            )
        self.closed: bool = False
        self._protocol, self._codec, self._thread = protocol, Codec(), get_ident()
        self._reader: Any = self._codec  # of what arrives
        self._sharing: Sharing | None = None
        self._inbox: deque[Callable[[], object]] = deque()
        self._is_replayed = Tap.current is not None and Tap.current.is_replay
        self._old_format = None
        if self._is_replayed and Tap.current and Tap.current.format == 1:
            self._old_format = Format1(protocol)
            self._reader = self._old_format.reader
        self._is_receiving = False
        self._known: set[type] = {*protocol.orders, *protocol._from_host}  # or warned of

    def _open(self, listen: Callable[[Any, Any], None], classes: Iterable[type[Message]]) -> None:
        for number, cls in enumerate(classes):
            listen(cls, partial(self._pass_on, cls, number))
        self._relay.open()
        atexit.register(self.close)

    @property
    def sharing(self) -> Sharing | None:
        """What names an engine's objects. It may be set."""
        return self._sharing

    @sharing.setter
    def sharing(self, sharing: Sharing | None) -> None:
        self._sharing = sharing
        self._codec.nodes = self._reader.nodes = sharing or Nodes()
        if sharing is not None:
            self._shared()

    def poll(self) -> None:
        """`receive`, and then `send`. Call it once a frame. It never blocks."""
        try:
            self.receive()
        finally:
            self.send()

    def receive(self) -> None:
        """Emit what has arrived. After an error the rest stays queued."""
        if self.closed or self._is_receiving:
            return
        self._require_own_thread()
        tap, inbox, self._is_receiving = Tap.current, self._inbox, True
        try:
            is_tapped = tap is not None and tap.thread == self._thread
            self._queue(tap.receive(self._fetch) if tap and is_tapped else self._fetch())
            while inbox:
                inbox.popleft()()
        finally:
            self._is_receiving = False

    def send(self) -> None:
        """Send, as one batch, what has been emitted since the last time."""
        if not self.closed:
            self._require_own_thread()
            self._send()

    def close(self) -> None:
        """Send what is waiting, tell the other side, and leave the bus. May be repeated."""
        if not self.closed:
            self._thread = get_ident()
            try:
                self.send()
            finally:
                self.closed = True
                self._relay.close()
                self._inbox.clear()
                self.sharing = None
                atexit.unregister(self.close)
                self._close_line()

    def _hide(self, invitation: str) -> None:
        """From a recording, wherever the game shows it."""
        for secret in (invitation, invitation.partition("/")[0]) if Tap.current else ():
            Tap.current.hide(secret)  # type: ignore[union-attr]

    def _require_own_thread(self) -> None:
        if get_ident() != self._thread:
            raise NetworkError(
                "Use an end from the thread that made it. From another, use bus.post."
            )

    def _keep_here(self, cls: type, message: Message) -> None:
        """One whose class is a subclass of the listed one."""
        if (other := type(message)) not in self._known:
            self._known.add(other)
            text = (
                f"{other.__name__} stays on this machine: the Protocol lists only {cls.__name__}."
            )
            warnings.warn(f"{text} List it too.", RuntimeWarning, stacklevel=1)

    def _item(self, number: int, message: Any, address: object, largest: int, tag: int = 0) -> Item:
        if type(address) is int and 0 <= address < 2**30:  # the commonest, which is its own form
            place = wire.encode(address)
        else:
            place = b"" if address is None else wire.encode(self._codec.pack_address(address))
        data = self._codec.encode(message)
        if len(place) + len(data) > largest:
            raise CodecError(
                f"This {type(message).__name__} takes {len(place) + len(data):,} bytes, and the "
                f"limit is {largest:,}. Send it in parts."
            )
        return number, place, data, tag

    def _latest(self, since: int, largest: int) -> tuple[int, bytes] | None:
        latest = self._sharing.latest(since) if self._sharing else None
        if latest is not None and len(latest[1]) > largest:
            raise NetworkError(f"What has moved takes over {largest:,} bytes. Share less at once.")
        return latest

    def _class_of(self, classes: tuple[type[Message], ...], number: int) -> type[Message]:
        if not 0 <= number < len(classes):
            raise CodecError("Its class is not listed for that direction.")
        return classes[number]

    def _address_in(self, cls: type, place: bytes) -> object:
        if issubclass(cls, UntargetedMessage):
            return None
        return self._address_at(place)

    def _address_at(self, place: bytes) -> object:
        try:
            if type(address := _decode_any(place)) is not int:
                address = self._reader.unpack_address(address)
        except AddressError:
            raise
        except (ValueError, TypeError, RecursionError):
            raise AddressError("It has no address.") from None
        if type(address) is str and self._relay.has_engine:
            raise AddressError("Its address is text, which is a path here. Call share(scene, end).")
        return address

    def _queue(self, arrivals: list[Arrival]) -> None:
        if self._old_format is not None:
            arrivals = [self._old_format.translate(*arrival) for arrival in arrivals]
        self._inbox += [partial(self._take, *arrival) for arrival in arrivals]

    def _first(self, jobs: list[Callable[[], object]]) -> None:
        self._inbox.extendleft(reversed(jobs))

    def _in_turn(self, job: Callable[[Item], object], items: Iterator[Item]) -> None:
        """After an error, or a job that puts others first, the rest of the items stay queued."""
        inbox = self._inbox
        inbox.appendleft(rest := partial(self._in_turn, job, items))
        for item in items:
            job(item)
            if not inbox or inbox[0] is not rest:
                return
        inbox.popleft()

    def _shared(self) -> None:
        """It has been given a Sharing."""

    def _pass_on(self, cls: type, number: int, message: Message, address: object) -> object:
        raise NotImplementedError

    def _fetch(self) -> list[Arrival]:
        raise NotImplementedError

    def _take(self, what: str, connection: int, data: bytes) -> None:
        raise NotImplementedError

    def _send(self) -> None:
        raise NotImplementedError

    def _close_line(self) -> None:
        raise NotImplementedError

"""What a host and a guest have in common: a bus, a codec, and queues to and from the line.

An end knows no time. Whatever depends on time comes as an Arrival, which a replay repeats.
"""

from __future__ import annotations

import atexit
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import sha256
from threading import get_ident
from typing import Any, TypeVar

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
from ._line.invitation import read_secret, write_secret
from ._protocol import Protocol
from ._sharing import Sharing
from ._wire import Arrival, Item

R = TypeVar("R")
_decode_any = msgspec.msgpack.Decoder().decode


class End(Closable):
    """A Host or a Guest. Leaving a `with` block closes the end."""

    def __init__(self, protocol: Protocol, bus: MessageBus | None) -> None:
        """Only checks and prepares. A subclass calls `_open` once nothing more can fail."""
        if not isinstance(protocol, Protocol):
            raise TypeError(f"The first argument is the Protocol, not {brief(protocol)}.")
        self.bus: MessageBus = chosen_bus(bus)
        """The bus whose messages it carries."""
        self._relay = Relay(self.bus)
        if self._relay.is_bus_taken:
            raise NetworkError(
                "This bus already has a Host or a Guest. Close that, or give each a bus of its own."
            )
        self.closed: bool = False
        """Whether it has been closed."""
        self._protocol, self._codec, self._thread = protocol, Codec(), get_ident()
        # A replay of format 1 needs another codec for what arrives.
        self._arrival_codec: Any = self._codec
        self._sharing: Sharing | None = None
        self._inbox: deque[Callable[[], object]] = deque()
        tap = Tap.current
        self._is_replayed = tap is not None and tap.is_replay
        self._is_old_replay = tap is not None and tap.revision == 0
        self._process, self._old_format = os.getpid(), None
        if tap is not None and tap.is_replay and tap.format == 1:
            self._old_format = Format1(protocol)
            self._arrival_codec = self._old_format.reader
        self._is_receiving = False
        # The classes that the Protocol lists, and the subclasses that have had their warning.
        self._known_classes: set[type] = {*protocol.orders, *protocol._from_host}

    def _open(self, listen: Callable[[Any, Any], None], classes: Iterable[type[Message]]) -> None:
        for number, cls in enumerate(classes):
            listen(cls, partial(self._on_emit, cls, number))
        self._relay.open()
        atexit.register(self.close)

    @property
    def sharing(self) -> Sharing | None:
        """What names an engine's objects. Set this before the first poll."""
        return self._sharing

    @sharing.setter
    def sharing(self, sharing: Sharing | None) -> None:
        self._sharing = sharing
        self._codec.nodes = self._arrival_codec.nodes = sharing or Nodes()
        if sharing is not None:
            self._on_sharing_set()

    def poll(self) -> None:
        """`receive`, and then `send`, without blocking. Call this once a frame."""
        try:
            self.receive()
        finally:
            self.send()

    def receive(self) -> None:
        """Emit what has arrived. After an error, the later arrivals stay queued."""
        if self.closed or self._is_receiving:
            return
        self._require_own_thread()
        inbox, self._is_receiving = self._inbox, True
        try:
            self._queue(self._recorded(self._fetch))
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
        # A forked worker shares its parent's sockets, and must not end its parent's game.
        if not self.closed and os.getpid() == self._process:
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

    def _recorded(self, fetch: Callable[[], list[R]]) -> list[R]:
        """What `fetch` gets from the line. A recording keeps that, and a replay gives it again."""
        tap = Tap.current
        return tap.receive(fetch) if tap and tap.thread == self._thread else fetch()

    def _hide_from_recording(self, secret: str) -> str:
        """Keep a secret, and an invitation's address, out of a recording. Returns the secret."""
        if tap := Tap.current:
            tap.hide(secret)
            tap.hide(secret.partition("/")[0])
        return secret

    def _secret_text(self, kind: str, secret: bytes | None, size: int) -> str:
        """An identity or a ticket as text. A replay has no secret, and gets a stand-in."""
        secret = secret or sha256(kind.encode()).digest()[:size]
        return self._hide_from_recording(write_secret(kind, secret))

    def _read_secret(self, kind: str, text: str | None, size: int) -> bytes | None:
        """A replay connects to nobody, so it takes any text."""
        if text is None:
            return None
        secret = None if self._is_replayed else read_secret(kind, text, size)
        self._hide_from_recording(text.strip())
        return secret

    def _sharing_summary(self) -> list[str] | None:
        return self._sharing.summary() if self._sharing else None

    def _require_own_thread(self) -> None:
        if get_ident() != self._thread:
            raise NetworkError(
                "Use an end from the thread that made it. From another, use bus.post."
            )

    def _warn_of_subclass(self, cls: type, message: Message) -> None:
        """Warn, once for each class, that a subclass of a listed class does not travel."""
        if (subclass := type(message)) not in self._known_classes:
            self._known_classes.add(subclass)
            text = f"{subclass.__name__} stays on this machine: the Protocol lists only"
            warnings.warn(f"{text} {cls.__name__}. List it too.", RuntimeWarning, stacklevel=1)

    def _make_item(
        self, number: int, message: Any, address: object, largest: int, tag: int = 0
    ) -> Item:
        # A small int is the commonest address, and needs no packing.
        if type(address) is int and 0 <= address < 2**30:
            address_key = wire.encode(address)
        else:
            address_key = b"" if address is None else wire.encode(self._codec.pack_address(address))
        data = self._codec.encode(message)
        if (size := len(address_key) + len(data)) > largest:
            raise CodecError(
                f"This {type(message).__name__} takes {size:,} bytes, and the limit is "
                f"{largest:,}. Send it in parts."
            )
        return number, address_key, data, tag

    def _latest(self, since: int, largest: int) -> tuple[int, bytes] | None:
        latest = self._sharing.latest(since) if self._sharing else None
        if latest is not None and len(latest[1]) > largest:
            raise NetworkError(f"What has moved takes over {largest:,} bytes. Share less at once.")
        return latest

    def _class_of(self, classes: tuple[type[Message], ...], number: int) -> type[Message]:
        if not 0 <= number < len(classes):
            raise CodecError("Its class is not listed for that direction.")
        return classes[number]

    def _address_for(self, cls: type, address_key: bytes) -> object:
        if issubclass(cls, UntargetedMessage):
            return None
        return self._unpack_address(address_key)

    def _unpack_address(self, address_key: bytes) -> object:
        try:
            if type(address := _decode_any(address_key)) is not int:
                address = self._arrival_codec.unpack_address(address)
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
        self._inbox += [partial(self._handle_arrival, *arrival) for arrival in arrivals]

    def _run_next(self, jobs: list[Callable[[], object]]) -> None:
        """Put jobs at the front of the inbox, in their order."""
        self._inbox.extendleft(reversed(jobs))

    def _for_each_item(self, job: Callable[[Item], object], items: Iterator[Item]) -> None:
        """Run `job` for each item, as one entry of the inbox.

        After an error, or a job that calls `_run_next`, the remaining items stay queued.
        """
        inbox = self._inbox
        inbox.appendleft(rest := partial(self._for_each_item, job, items))
        for item in items:
            job(item)
            if not inbox or inbox[0] is not rest:
                return
        inbox.popleft()

    def _on_sharing_set(self) -> None:
        """Called when the end has been given a Sharing."""

    def _on_emit(self, cls: type, number: int, message: Message, address: object) -> object:
        raise NotImplementedError

    def _fetch(self) -> list[Arrival]:
        raise NotImplementedError

    def _handle_arrival(self, what: str, connection: int, data: bytes) -> None:
        raise NotImplementedError

    def _send(self) -> None:
        raise NotImplementedError

    def _close_line(self) -> None:
        raise NotImplementedError

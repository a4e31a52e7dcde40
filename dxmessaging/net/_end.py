"""What a host and a guest have in common: a bus, a codec, and queues to and from the socket."""

from __future__ import annotations

import atexit
import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from math import inf
from threading import get_ident
from typing import Self

import msgspec

from .._bus import MessageBus
from .._core.errors import AddressError
from .._core.messages import OMITTED, Message
from .._core.rules import Role
from .._core.text import brief
from .._default_bus import chosen_bus
from .._registry.tables import PLAIN_ADDRESSES
from .._token import MessageRegistrationToken
from .._tracing.tap import Tap
from ..codec import Codec, CodecError, Nodes
from . import _wire as wire
from ._errors import NetworkError
from ._protocol import Protocol
from ._wire import Arrival, Item

_decode_any = msgspec.msgpack.Decoder().decode


class Sharing(Nodes):
    """How an engine adds its objects to a game, as `panda_bridge.share` does."""

    def is_gone(self, address: object) -> bool:
        """Whether `find` gave this for an object that has been removed."""
        return False

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        """On the host: what a new guest must hear among the retained news, each at its moment."""
        return []

    def hear(self, data: bytes) -> None:
        """On a guest: that, and whatever the host has given to `announce`."""


class End:
    """A Host or a Guest. Leaving a `with` block closes it."""

    def __init__(self, protocol: Protocol, bus: MessageBus | None) -> None:
        if not isinstance(protocol, Protocol):
            raise TypeError(f"The first argument is the Protocol, not {brief(protocol)}.")
        self.bus: MessageBus = chosen_bus(bus)
        if self.bus._registry.network is not None:
            raise NetworkError(
                "This bus already has a Host or a Guest. Close that, or give each a bus of its own."
            )
        self.closed: bool = False
        self._protocol, self._codec, self._thread = protocol, Codec(), get_ident()
        self._token = MessageRegistrationToken(self.bus)
        self._outbox: deque[Item] = deque()
        self._inbox: deque[Callable[[], object]] = deque()
        self._is_replayed = Tap.current is not None and Tap.current.is_replay
        self._is_receiving = False
        self._known: set[type] = {*protocol.orders, *protocol.news}  # or warned of

    def _open(self, role: Role, classes: tuple[type[Message], ...]) -> None:
        for number, cls in enumerate(classes):
            self._token._register(role, cls, partial(self._see, cls, number), OMITTED, -inf, False)  # type: ignore[arg-type]
        self.bus._registry.network = self
        atexit.register(self.close)

    @property
    def sharing(self) -> Sharing | None:
        """What names an engine's objects. It may be set."""
        return self._codec.nodes if isinstance(self._codec.nodes, Sharing) else None

    @sharing.setter
    def sharing(self, sharing: Sharing | None) -> None:
        self._codec.nodes = sharing or Nodes()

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
            for arrival in tap.receive(self._fetch) if tap and is_tapped else self._fetch():
                inbox.append(partial(self._take, *arrival))
            while inbox:
                inbox.popleft()()
        finally:
            self._is_receiving = False

    def send(self) -> None:
        """Send, as one batch, what has been emitted since the last time."""
        if not self.closed:
            self._require_own_thread()
            outbox = self._outbox
            self._send([outbox.popleft() for _ in range(len(outbox))])

    def close(self) -> None:
        """Send what is waiting, tell the other side, and leave the bus. May be repeated."""
        if not self.closed:
            self._thread = get_ident()
            self.send()
            self.closed = True
            self._token.close()
            self._inbox.clear()
            self.bus._registry.network = self.sharing = None
            atexit.unregister(self.close)
            self._close_socket()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _require_own_thread(self) -> None:
        if get_ident() != self._thread:
            raise NetworkError(
                "Use an end from the thread that made it. From another, use bus.post."
            )

    def _see(self, cls: type, number: int, message: Message, address: object) -> object:
        if type(message) is cls:
            return self._pass_on(number, message, address)
        if (other := type(message)) not in self._known:
            self._known.add(other)
            text = (
                f"{other.__name__} stays on this machine: the Protocol lists only {cls.__name__}."
            )
            warnings.warn(f"{text} List it too.", RuntimeWarning, stacklevel=1)
        return None

    def _item(self, number: int, message: Message, address: object, largest: int) -> Item:
        place = b"" if address is None else wire.encode(self._codec.pack_address(address))
        item = number, place, self._codec.encode(message)
        if len(place) + len(item[2]) > largest:
            raise CodecError(
                f"This {type(message).__name__} takes {len(place) + len(item[2]):,} bytes, and the "
                f"limit is {largest:,}. Send it in parts."
            )
        return item

    def _class_of(self, classes: tuple[type[Message], ...], number: int) -> type[Message]:
        if not 0 <= number < len(classes):
            raise CodecError("Its class is not listed for that direction.")
        return classes[number]

    def _address_in(self, place: bytes) -> object:
        try:
            address = self._codec.unpack_address(_decode_any(place))
        except AddressError:
            raise
        except (ValueError, TypeError, RecursionError):
            raise AddressError("It has no address.") from None
        if type(address) is str and self.bus._registry.resolver is not PLAIN_ADDRESSES:
            raise AddressError("Its address is text, which is a path here. Call share(scene, end).")
        return address

    def _first(self, jobs: list[Callable[[], object]]) -> None:
        self._inbox.extendleft(reversed(jobs))

    def _pass_on(self, number: int, message: Message, address: object) -> object:
        raise NotImplementedError

    def _fetch(self) -> list[Arrival]:
        raise NotImplementedError

    def _take(self, what: str, guest: int, data: bytes) -> None:
        raise NotImplementedError

    def _send(self, items: list[Item]) -> None:
        raise NotImplementedError

    def _close_socket(self) -> None:
        raise NotImplementedError

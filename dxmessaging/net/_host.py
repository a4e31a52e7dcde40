"""The end that decides what happens: it takes orders, and sends news."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import CO_COROUTINE
from itertools import groupby
from operator import itemgetter
from traceback import walk_stack
from typing import NamedTuple

from .._relay import (
    AddressError,
    Message,
    MessageBus,
    MessagingError,
    brief,
    check_address,
    do_nothing,
    emit_context,
    next_serial,
    printable,
)
from ..codec import CodecError
from . import _wire as wire
from ._end import End
from ._errors import logger
from ._line.host import HostLine
from ._line.invitation import Invitation
from ._line.tls import SEED_BYTES
from ._messages import Cause, GuestJoined, GuestLeft
from ._protocol import Protocol, mismatch, version_mismatch
from ._sharing import sharing_mismatch
from ._state import RetainedCopies
from ._wire import Arrival, Bye, Hello, Item, ItemBatch, JoinRequest, Note, RoundTrip, Welcome

_MOST_AWAY = 1000


class _Admission(NamedTuple):
    """A guest's state while its GuestJoined is being emitted."""

    moment: int
    """When the emit began."""
    news: list[Item]
    """What the listeners have emitted, which the guest gets after the game's state."""
    skip_listeners: Callable[[], object]
    """Skips GuestJoined's remaining listeners."""


@dataclass(eq=False)
class _GuestRecord:
    """A guest, for as long as it is here or may return. `connection` is 0 while it is away."""

    number: int
    connection: int = 0
    grants: set[bytes] = field(default_factory=set)
    faults: int = 0
    round_trip: float = 0.0
    # The mark that `Sharing.latest` last gave for this guest.
    latest_mark: int = 0
    admission: _Admission | None = None
    # What the guest's Sharing has said of its next order.
    order_description: bytes = b""


# The guests who get an item. None means every guest.
_Audience = tuple[_GuestRecord, ...] | None


class Host(End):
    """Listens on `interface`, by default for this machine alone. Port 0 is any free one.

    A guest is refused past `max_guests`, and disconnected past `max_rate` orders a second. With
    an earlier Host's `identity` and port it has that host's invitation, and knows its guests.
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
        identity: str | None = None,
    ) -> None:
        """Starts to listen at once, unless the game is a replay."""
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
        self._max_guests = max_guests
        # The guests by number. A guest who has quit or lost its line is away, and may return.
        self._present: dict[int, _GuestRecord] = {}
        self._away: dict[int, _GuestRecord] = {}
        self._connections: dict[int, _GuestRecord] = {}
        # No load brings back a guest whom `disconnect` has sent away.
        self._sent_away: set[int] = set()
        # The guests who hold a grant for each address.
        self._holders: dict[bytes, tuple[_GuestRecord, ...]] = {}
        # The granted addresses that are tuples, by each of the engine's objects in them.
        self._tuple_addresses: dict[bytes, set[bytes]] = {}
        self._objects_in_tuple: dict[bytes, set[bytes]] = {}
        # While a game is being loaded, no news is sent: see `HostSaves.loading`.
        self._is_loading = False
        self._outbox: deque[tuple[_Audience, Item]] = deque()
        self._outbox_bytes = 0
        # The news that `holding_news` keeps back, or None outside that block.
        self._held: list[tuple[_Audience, Item]] | None = None
        item_for = partial(self._make_item, largest=wire.LARGEST_NEWS)
        self._copies = RetainedCopies(protocol, self._relay, self._codec, item_for)
        seed = self._read_secret("identity", identity, SEED_BYTES)
        line = None if self._is_replayed else HostLine(interface, port, max_rate, seed)
        self._line = line
        self.identity: str = self._secret_text("identity", line.seed if line else None, SEED_BYTES)
        """Secret text for the game to keep, with which a later Host takes this one's place."""
        invitation = line.invitation if line else Invitation("replay", 1, bytes(range(32)))
        self.invitation: str = str(invitation)
        """One line of text, with which anyone can join."""
        self._hide_from_recording(self.invitation)
        self._open(self._relay.watch, protocol._from_host)

    @property
    def guests(self) -> tuple[int, ...]:
        """The numbers of the guests who are here, in order of joining."""
        return tuple(self._present)

    @property
    def sender(self) -> int | None:
        """In a listener, the guest whose order is being delivered. Otherwise None."""
        context = emit_context()
        return context.number if isinstance(context, _GuestRecord) else None

    def round_trip(self, guest: int) -> float:
        """The seconds that a message takes to a guest and back, or 0 until that is known."""
        return record.round_trip if (record := self._record_of(guest)) else 0.0

    def grant(self, guest: int, address: object) -> None:
        """Accept this guest's orders at an address, and send it the private news there.

        The grant lasts until the address dies or the guest quits or is sent away.
        """
        record, address_key = self._record_of(guest), self._pack_address(address)
        if record is None or address_key in record.grants:
            return
        record.grants.add(address_key)
        if isinstance(address, tuple):
            objects = [
                part for part in _parts_of(address) if isinstance(part, self._codec.nodes.types)
            ]
            object_keys = self._objects_in_tuple.setdefault(address_key, set())
            for object_key in map(self._pack_address, objects):
                object_keys.add(object_key)
                self._tuple_addresses.setdefault(object_key, set()).add(address_key)
        self._holders[address_key] = (*self._holders.get(address_key, ()), record)
        if self._is_loading:
            return
        for item in self._copies.private_at(address, address_key):
            # News from before an admission is sent with the game's state.
            if record.admission is None or item[3] > record.admission.moment:
                self._post((record,), item)

    def revoke(self, guest: int, address: object) -> None:
        """Take a grant back. May be repeated."""
        record, address_key = self._record_of(guest), self._pack_address(address)
        if record is not None and address_key in record.grants:
            self._revoke(record, address_key)

    def revoke_all(self, name: object) -> None:
        """For a `Sharing`: the object with this name has died, so its grants end."""
        own = wire.encode({"node": name})
        for address_key in (own, *self._tuple_addresses.get(own, ())):
            for record in self._holders.get(address_key, ()):
                self._revoke(record, address_key)

    def before_load(self) -> Callable[[], None]:
        """For a `Sharing` that will replace its objects. Returns what grants their addresses again.

        While the returned function runs, `find` must give each new object for the old one's name.
        """
        grants = [(each, key) for key, holders in self._holders.items() for each in holders]

        def grant_again() -> None:
            for record, address_key in grants:
                with suppress(AddressError):
                    parts = _parts_of(address := self._unpack_address(address_key))
                    if self._sharing and not any(map(self._sharing.is_gone, parts)):
                        self.grant(record.number, address)

        return grant_again

    def share_forgetting(self) -> None:
        """For a `Sharing`: have guests drop the untargeted news that the host has forgotten."""
        for item in self._copies.forget_items():
            self._post(None, item)

    def _revoke(self, record: _GuestRecord, address_key: bytes) -> None:
        record.grants.remove(address_key)
        if others := tuple(each for each in self._holders.pop(address_key) if each is not record):
            self._holders[address_key] = others
            return
        for object_key in self._objects_in_tuple.pop(address_key, ()):
            self._tuple_addresses[object_key].remove(address_key)
            if not self._tuple_addresses[object_key]:
                del self._tuple_addresses[object_key]

    def _record_of(self, guest: int) -> _GuestRecord | None:
        """None for a guest who has left for good, which may have only just happened."""
        if type(guest) is not int:
            raise TypeError(f"Expected a guest's number, from GuestJoined, not {brief(guest)}.")
        return self._present.get(guest) or self._away.get(guest)

    def _pack_address(self, address: object) -> bytes:
        check_address(address)
        address = self._relay.resolve(address) if type(address) is str else address
        return wire.encode(self._codec.pack_address(address))

    def disconnect(self, guest: int, reason: str = "the host sent it away") -> None:
        """End a guest's connection for good, and tell it why. GuestLeft follows in a poll."""
        record, bye = self._record_of(guest), Bye(printable(reason), Cause.SENT_AWAY)
        self._require_own_thread()
        self._send_news()
        if record is None:
            return
        if record.admission is None:
            self._sent_away.add(guest)
        if guest in self._away:
            return self._forget(record)
        if record.admission is not None:
            record.admission.skip_listeners()
        elif _is_in_async_join_listener(guest):
            logger.warning(
                "Guest %d was sent away after it had been given the game's state. To refuse a "
                "guest, call disconnect before the GuestJoined listener's first await.",
                guest,
            )
        if self._line is not None:
            emitted = record.admission.news if record.admission else ()
            self._line.put([record.connection], [i for i in emitted if i[0] != wire.SHARING])
            self._line.drop(record.connection, bye)
        self._inbox.append(partial(self.bus.emit, self._remove_guest(record, bye)))

    def announce(self, data: bytes) -> None:
        """For a `Sharing`: pass `data` to each guest's `hear`, in order with the news."""
        if len(data) > wire.LARGEST_NEWS:
            raise MessagingError(f"That takes over {wire.LARGEST_NEWS:,} bytes. Send less.")
        self._post(None, (wire.SHARING, b"", data, 0))

    @contextmanager
    def holding_news(self) -> Iterator[int]:
        """For a `Sharing`: what is announced in the block is sent ahead of the block's news.

        The news is sent even if the block raises. Yields the present moment, for `for_newcomer`.
        """
        if self._held is not None:
            yield next_serial()
            return
        held = self._held = []
        try:
            yield next_serial()
        finally:
            self._held = None
            for audience, item in held:
                self._post(audience, item)

    def _on_sharing_set(self) -> None:
        self._copies.capture_earlier_news()

    def _on_emit(self, cls: type, number: int, message: Message, address: object) -> None:
        if type(message) is not cls:
            return self._warn_of_subclass(cls, message)
        if self._is_loading:
            return
        item = self._make_item(number, message, address, wire.LARGEST_NEWS)
        if cls in self._protocol._retained:
            if (tagged := self._copies.capture(cls, address, item)) is None:
                return
            item = tagged
        if self._sharing is not None:
            self._sharing.before_news()
        if number < len(self._protocol.news):
            self._post(None, item)
        elif holders := self._holders.get(item[1]):
            self._post(holders, item)

    def _post(self, audience: _Audience, item: Item) -> None:
        if self._held is not None and item[0] != wire.SHARING:
            self._held.append((audience, item))
        elif self._present:
            self._outbox.append((audience, item))
            self._outbox_bytes += len(item[2])

    def _send(self) -> None:
        self._send_news()
        if self._line is not None:
            try:
                if self._sharing is not None:
                    self._send_latest(self._line)
            finally:
                self._line.flush()

    def _send_news(self) -> None:
        """Pass the outbox to the line.

        This runs before a guest comes or goes, so that each guest gets the news of its own stay.
        """
        outbox, self._outbox_bytes = self._outbox, 0
        for audience, run in groupby([outbox.popleft() for _ in range(len(outbox))], itemgetter(0)):
            items, connections = [item for _, item in run], []
            for record in audience or self._present.values():
                if record.admission is not None:
                    record.admission.news.extend(items)
                elif record.connection:
                    connections.append(record.connection)
            if self._line is not None and connections:
                self._line.put(connections, items)

    def _send_latest(self, line: HostLine) -> None:
        by_mark: dict[int, list[_GuestRecord]] = {}
        for connection in line.caught_up_connections():
            if (record := self._connections.get(connection)) and record.admission is None:
                by_mark.setdefault(record.latest_mark, []).append(record)
        for since, records in by_mark.items():
            if (latest := self._latest(since, wire.LARGEST_NEWS)) is not None:
                line.put_latest([record.connection for record in records], latest[1])
                for record in records:
                    record.latest_mark = latest[0]

    def _fetch(self) -> list[Arrival]:
        if self._line is None:
            return [wire.report(connection, wire.REPLAY_ENDED) for connection in self._connections]
        return self._line.receive()

    def _queue(self, arrivals: list[Arrival]) -> None:
        self._copies.capture_earlier_news(is_last_try=True)
        super()._queue(arrivals)

    def _handle_arrival(self, what: str, connection: int, data: bytes) -> None:
        record = self._connections.get(connection)
        packet = None if what == "latest" else wire.decode(data)
        if type(packet) is JoinRequest:
            self._on_join_request(connection, packet)
        elif record is None:
            return
        elif type(packet) is ItemBatch:
            self._for_each_item(partial(self._deliver_order, record), iter(packet.items))
        elif type(packet) is RoundTrip:
            record.round_trip = packet.seconds
        elif type(packet) is Bye:
            self.bus.emit(self._remove_guest(record, packet))
        elif self._sharing is not None:
            try:
                self._sharing.hear_latest(data, record.number)
            except Exception as error:
                self._note_fault(record, "movement was dropped.", error)

    def _on_join_request(self, connection: int, request: JoinRequest) -> None:
        """Admit a guest, or refuse it with the first reason that applies."""
        number, packet = request.guest, wire.decode(request.hello)
        hello: object = None
        if request.is_from_earlier_host and self._record_of(number) is None:
            self._keep_place(number)
        if reason := self._mismatch_with(packet):
            return self._refuse(connection, number, Bye(reason, Cause.MISMATCH))
        if isinstance(packet, Hello) and self._protocol.hello is not None:
            try:
                hello = self._codec.decode(self._protocol.hello, packet.hello)
            except MessagingError as error:
                reason = f"its hello cannot be read: {printable(str(error)).rstrip('.')}"
                return self._refuse(connection, number, Bye(reason, Cause.MISMATCH))
        if request.is_returning and number not in self._away:
            return self._refuse(connection, number, wire.NO_PLACE_KEPT)
        if len(self._present) >= self._max_guests:
            return self._refuse(connection, number, Bye("the game is full", Cause.FULL))
        self._admit(connection, GuestJoined(number, hello, request.is_returning))

    def _refuse(self, connection: int, number: int, bye: Bye) -> None:
        logger.log(_log_level_for(connection), "A guest was refused, because %s.", bye.reason)
        if self._line is not None:
            self._line.drop(connection, bye)
            if number not in self._away:
                self._line.tickets.forget(number)

    def _mismatch_with(self, packet: object) -> str:
        own_version = self._protocol._version_text
        if type(packet) is Hello and packet.game_version != own_version and not self._is_old_replay:
            return version_mismatch(own_version, packet.game_version)
        release = wire.VERSION_OF_0_3_0 if self._is_old_replay else wire.VERSION
        if type(packet) is not Hello or packet.version != release:
            return "the two ends have releases of dxmessaging that cannot talk to each other"
        if difference := mismatch(self._protocol._summary, packet.protocol):
            return f"the protocols differ: {difference}"
        return sharing_mismatch(self._sharing_summary(), packet.sharing)

    def _admit(self, connection: int, joined: GuestJoined) -> None:
        """Emit GuestJoined, and then send the game's state unless a listener has refused."""
        if self._sharing is not None:
            self._sharing.before_news()
        self._send_news()
        record = self._away.pop(joined.guest, None) or _GuestRecord(joined.guest)
        self._present[record.number] = self._connections[connection] = record
        record.connection, record.latest_mark, record.order_description = connection, 0, b""
        moment = next_serial()
        emit, skip = self._relay.stoppable_emit(joined)
        # In a replay of format 1, every listener runs, as it did in that release.
        admission = _Admission(moment, [], do_nothing if self._old_format else skip)
        record.admission = admission
        try:
            if not emit() and record.connection and self._old_format is None:
                self.disconnect(record.number, "the host refused it")
                if not joined.returning:
                    # Drop the guest's GuestLeft, since no listener has heard of the guest.
                    self._inbox.pop()
            self._send_news()
            if record.connection:
                self._welcome(record, admission)
        except Exception as error:
            # A listener that the error skipped might have refused the guest.
            if self._old_format is None:
                self.disconnect(record.number, "the host failed to let it in")
            if joined.hello is None:
                raise
            self._note_fault(record, "hello made a listener on the host raise.", error)
        finally:
            record.admission = None

    def _welcome(self, record: _GuestRecord, admission: _Admission) -> None:
        """Send the game's state, oldest first, since a spawn may need what news has built."""
        entries = self._sharing.for_newcomer() if self._sharing else []
        state = self._copies.forget_items()
        state += [(wire.SHARING, b"", data, moment) for moment, data in entries]
        state += self._copies.for_guest(record.grants)
        welcome = Welcome(record.number, self._sharing_summary())
        welcome.opening = self._sharing.opening() if self._sharing else b""
        if self._line is not None:
            older = [item for item in state if item[3] < admission.moment]
            self._line.welcome(record.connection, welcome, sorted(older, key=itemgetter(3)))
            self._line.put([record.connection], admission.news)
        self._post((record,), (wire.CAUGHT_UP, b"", b"", 0))

    def _remove_guest(self, record: _GuestRecord, bye: Bye) -> GuestLeft:
        del self._present[record.number], self._connections[record.connection]
        record.connection, record.admission = 0, None
        if bye.cause is Cause.CLOSED:
            # Its ticket still tells who it is, though the game may give its seat to another.
            self._take_all_from(record)
        if bye.cause in (Cause.LOST, Cause.CLOSED):
            self._keep_place(record.number, record)
        else:
            self._forget(record)
        return GuestLeft(record.number, printable(bye.reason), bye.cause)

    def _keep_place(self, number: int, record: _GuestRecord | None = None) -> None:
        self._away[number] = record or _GuestRecord(number)
        if len(self._away) > _MOST_AWAY:
            self._forget(next(iter(self._away.values())))

    def _forget(self, record: _GuestRecord) -> None:
        self._away.pop(record.number, None)
        if self._line is not None:
            self._line.tickets.forget(record.number)
        self._take_all_from(record)

    def _take_all_from(self, record: _GuestRecord) -> None:
        for address_key in [*record.grants]:
            self._revoke(record, address_key)
        if self._sharing is not None:
            self._sharing.guest_gone(record.number)

    def _deliver_order(self, record: _GuestRecord, item: Item) -> None:
        """Check a guest's order and emit it. A bad order is logged as that guest's fault."""
        number, address_key, data, tag = item
        if not record.connection:
            return
        if number == wire.ORDER_DESCRIPTION:
            record.order_description = data
            return
        name, description, record.order_description = "order", record.order_description, b""
        try:
            cls = self._class_of(self._protocol.orders, number)
            name = cls.__name__
            address = self._address_for(cls, address_key)
            is_granted = address is None or address_key in record.grants
            if not is_granted and self._pack_address(address) not in record.grants:
                # This is no fault, since the guest could not yet have known of the removal.
                if self._sharing and self._sharing.is_gone(address):
                    return self._decline(record, tag, "Its target has been removed.")
                raise AddressError(f"{brief(address)} is not granted to it: see host.grant.")
            message = self._arrival_codec.decode(cls, data)
        except MessagingError as error:
            return self._note_fault(record, f"{name} was dropped. {error}", None, tag)
        try:
            if description:
                answers = self._emit_as_described(message, address, record, description)
            else:
                answers = self._relay.emit(message, address, record)
        except Exception as error:
            # No guest's order may end the game for everyone.
            self._note_fault(record, f"{name} made a listener on the host raise.", error, tag)
        else:
            if cls in self._protocol._answers:
                self._answer(record, cls, answers, tag)
        if self._outbox_bytes > wire.LARGEST_NEWS:
            # Only the line can see that a guest asks for much and reads nothing.
            self._send_news()

    def _emit_as_described(
        self, message: Message, address: object, record: _GuestRecord, description: bytes
    ) -> list[object]:
        """Emit an order inside the Sharing's block. A bad description does not stop the order."""
        with ExitStack() as stack:
            try:
                if self._sharing is not None:
                    stack.enter_context(self._sharing._around_order(description, record.number))
            except Exception as error:
                self._note_fault(record, "movement was dropped.", error)
            return self._relay.emit(message, address, record)

    def _answer(
        self, record: _GuestRecord, cls: type[Message], answers: list[object], tag: int
    ) -> None:
        if len(answers) > 1:
            text = f"{cls.__name__} was answered by {len(answers)} handlers, and not by one."
            return self._note_fault(record, text, None, tag)
        if not answers:
            return self._decline(record, tag, "No handler answered, or it was cancelled.")
        try:
            answer = self._protocol._answers[cls](answers[0])
            if self._sharing is not None:
                self._sharing.before_news()
            item = self._make_item(wire.ANSWER, answer, None, wire.LARGEST_NEWS, tag)
            self._post((record,), item)
        except (CodecError, AddressError) as error:
            self._note_fault(record, f"{cls.__name__}'s answer cannot be sent.", error, tag)

    def _decline(self, record: _GuestRecord, tag: int, why: str) -> None:
        if tag:
            self._post((record,), (wire.NO_ANSWER, b"", why.encode(), tag))

    def _note_fault(
        self, record: _GuestRecord, text: str, error: Exception | None, tag: int = 0
    ) -> None:
        """Log a fault. The guest is told `text`, and never the error, which may hold secrets."""
        record.faults += 1
        self._decline(record, tag, text := printable(text))
        if _log_level_for(record.faults) == logging.WARNING:
            text += f" That is its fault number {record.faults:,}." * (record.faults > 10)
            level = logging.ERROR if error else logging.WARNING
            logger.log(level, "Guest %d's %s", record.number, text, exc_info=error)
            if self._line is not None:
                self._line.note(record.connection, Note(text))

    def _close_line(self) -> None:
        for record in self._present.values():
            record.connection = 0
        for table in (self._present, self._away, self._connections, self._holders):
            table.clear()
        self._tuple_addresses.clear()
        self._objects_in_tuple.clear()
        for kept in self._relay.retained(self._protocol._retained):
            kept.copy = None
        if self._line is not None:
            self._line.close(Bye("the host closed the game", Cause.CLOSED))


def _is_in_async_join_listener(guest: int) -> bool:
    return any(
        type(value) is GuestJoined and value.guest == guest
        for frame, _ in walk_stack(sys._getframe())
        if frame.f_code.co_flags & CO_COROUTINE
        for value in frame.f_locals.values()
    )


def _parts_of(address: object) -> list[object]:
    """What a tuple holds, at any depth. Any other address is its own only part."""
    if isinstance(address, tuple):
        return [part for each in address for part in _parts_of(each)]
    return [address]


def _log_level_for(count: int) -> int:
    """A warning for the first 20 and then at each power of two, so that no guest fills a log."""
    return logging.WARNING if count <= 20 or count.bit_count() == 1 else logging.DEBUG

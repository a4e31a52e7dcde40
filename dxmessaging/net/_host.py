"""The end that has the last word: it takes orders, and sends news."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import CO_COROUTINE
from itertools import groupby
from operator import itemgetter
from traceback import walk_stack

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
from ._messages import Cause, GuestJoined, GuestLeft
from ._protocol import Protocol, mismatch
from ._sharing import lacking
from ._state import State
from ._wire import Arrival, Batch, Bye, Hello, Item, Joining, Note, RoundTrip, Welcome

_MOST_AWAY = 1000


@dataclass(eq=False)
class _Visitor:
    """A guest, for as long as it is here or may return."""

    number: int
    connection: int = 0
    grants: set[bytes] = field(default_factory=set)
    faults: int = 0
    round_trip: float = 0.0
    mark: int = 0  # of the Sharing's latest
    # While GuestJoined is being emitted: the moment when that began, and its listeners' news.
    at_the_door: tuple[int, list[Item]] | None = None
    skip_listeners: Callable[[], object] = do_nothing  # the rest of those


_Audience = tuple[_Visitor, ...] | None  # None is everyone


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
        self._max_guests = max_guests
        self._visitors: dict[int, _Visitor] = {}  # by number, as are those who are away
        self._away: dict[int, _Visitor] = {}
        self._connections: dict[int, _Visitor] = {}
        self._holders: dict[bytes, tuple[_Visitor, ...]] = {}  # of the grants for each address
        self._tuples: dict[bytes, set[bytes]] = {}  # those addresses, by each object in them
        self._outbox: deque[tuple[_Audience, Item]] = deque()
        self._unsent = 0  # bytes in the outbox
        self._held: list[tuple[_Audience, Item]] | None = None
        item_for = partial(self._item, largest=wire.LARGEST_NEWS)
        self._state = State(protocol, self._relay, self._codec, item_for)
        line = self._line = None if self._is_replayed else HostLine(interface, port, max_rate)
        where = line.invitation if line else Invitation("replay", 1, bytes(range(32)))
        self.invitation: str = str(where)
        """One line of text. Whoever has it can join."""
        self._hide(self.invitation)
        self._open(self._relay.watch, protocol._from_host)

    @property
    def guests(self) -> tuple[int, ...]:
        """Those who are here, in order of joining."""
        return tuple(self._visitors)

    @property
    def sender(self) -> int | None:
        """In a listener, the guest whose order is being delivered. Otherwise None."""
        context = emit_context()
        return context.number if isinstance(context, _Visitor) else None

    def round_trip(self, guest: int) -> float:
        """The seconds that a message takes to a guest and back, or 0 until that is known."""
        return visitor.round_trip if (visitor := self._visitor(guest)) else 0.0

    def grant(self, guest: int, address: object) -> None:
        """Accept this guest's orders at an address, and send it the private news there.

        That lasts until the address dies or the guest leaves for good.
        """
        visitor, place = self._visitor(guest), self._place_of(address)
        if visitor is None or place in visitor.grants:
            return
        visitor.grants.add(place)
        for part in _parts_of(address) if isinstance(address, tuple) else ():
            if isinstance(part, self._codec.nodes.types):
                self._tuples.setdefault(self._place_of(part), set()).add(place)
        self._holders[place] = (*self._holders.get(place, ()), visitor)
        for item in self._state.private_at(address, place):
            if visitor.at_the_door is None or item[3] > visitor.at_the_door[0]:  # or it is state
                self._post((visitor,), item)

    def revoke(self, guest: int, address: object) -> None:
        """Take that back. May be repeated."""
        visitor, place = self._visitor(guest), self._place_of(address)
        if visitor is not None and place in visitor.grants:
            self._revoke(visitor, place)

    def revoke_all(self, name: object) -> None:
        """For a `Sharing`: the object that it gave this name has died, and its grants end."""
        own = wire.encode({"node": name})
        for place in (own, *self._tuples.pop(own, ())):
            for visitor in self._holders.get(place, ()):
                self._revoke(visitor, place)

    def before_load(self) -> Callable[[], None]:
        """For a `Sharing` that will replace its objects. Returns what grants their addresses again.

        While that runs, `find` must give each new object for the old one's name.
        """
        grants = [(each, place) for place, holders in self._holders.items() for each in holders]

        def grant_again() -> None:
            for visitor, place in grants:
                with suppress(AddressError):
                    parts = _parts_of(address := self._address_at(place))
                    if self._sharing and not any(map(self._sharing.is_gone, parts)):
                        self.grant(visitor.number, address)

        return grant_again

    def share_forgetting(self) -> None:
        """For a `Sharing`: have guests drop the untargeted news that the host has forgotten."""
        for item in self._state.absences():
            self._post(None, item)

    def _revoke(self, visitor: _Visitor, place: bytes) -> None:
        visitor.grants.remove(place)
        if others := tuple(each for each in self._holders.pop(place) if each is not visitor):
            self._holders[place] = others

    def _visitor(self, guest: int) -> _Visitor | None:
        """None if it has left for good, which it may have just done."""
        if type(guest) is not int:
            raise TypeError(f"Expected a guest's number, from GuestJoined, not {brief(guest)}.")
        return self._visitors.get(guest) or self._away.get(guest)

    def _place_of(self, address: object) -> bytes:
        check_address(address)
        address = self._relay.resolve(address) if type(address) is str else address
        return wire.encode(self._codec.pack_address(address))

    def disconnect(self, guest: int, reason: str = "the host sent it away") -> None:
        """End a guest's connection for good, and tell it why. GuestLeft follows in a poll."""
        visitor, bye = self._visitor(guest), Bye(printable(reason), Cause.SENT_AWAY)
        self._require_own_thread()
        self._send_news()
        if visitor is None:
            return
        if guest in self._away:
            return self._forget(visitor)
        if visitor.at_the_door is not None:
            visitor.skip_listeners()
        elif _is_in_async_listener_for(guest):
            logger.warning(
                "Guest %d was sent away after it had been given the game's state. To refuse a "
                "guest, call disconnect before the GuestJoined listener's first await.",
                guest,
            )
        if self._line is not None:
            emitted = visitor.at_the_door[1] if visitor.at_the_door else ()
            self._line.put([visitor.connection], [i for i in emitted if i[0] != wire.SHARING])
            self._line.drop(visitor.connection, bye)
        self._inbox.append(partial(self.bus.emit, self._see_off(visitor, bye)))

    def announce(self, data: bytes) -> None:
        """For a `Sharing`: have each guest's `hear` this, in order with the news."""
        if len(data) > wire.LARGEST_NEWS:
            raise MessagingError(f"That takes over {wire.LARGEST_NEWS:,} bytes. Send less.")
        self._post(None, (wire.SHARING, b"", data, 0))

    @contextmanager
    def holding_news(self) -> Iterator[int]:
        """For a `Sharing`: what is announced in the block is sent ahead of the block's news.

        That is sent even if the block raises. It gives the present moment, for `for_newcomer`.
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

    def _shared(self) -> None:
        self._state.capture_older()

    def _pass_on(self, cls: type, number: int, message: Message, address: object) -> None:
        if type(message) is not cls:
            return self._keep_here(cls, message)
        item = self._item(number, message, address, wire.LARGEST_NEWS)
        if cls in self._protocol._retained:
            item = self._state.capture(cls, address, item)
        if self._sharing is not None:
            self._sharing.before_news()
        if number < len(self._protocol.news):
            self._post(None, item)
        elif holders := self._holders.get(item[1]):
            self._post(holders, item)

    def _post(self, audience: _Audience, item: Item) -> None:
        if self._held is not None and item[0] != wire.SHARING:
            self._held.append((audience, item))
        elif self._visitors:
            self._outbox.append((audience, item))
            self._unsent += len(item[2])

    def _send(self) -> None:
        self._send_news()
        if self._line is not None:
            try:
                if self._sharing is not None:
                    self._send_latest(self._line)
            finally:
                self._line.flush()

    def _send_news(self) -> None:
        """Before anyone comes or goes, so that each gets what was emitted while it was here."""
        outbox, self._unsent = self._outbox, 0
        for audience, run in groupby([outbox.popleft() for _ in range(len(outbox))], itemgetter(0)):
            items, connections = [item for _, item in run], []
            for visitor in audience or self._visitors.values():
                if visitor.at_the_door is not None:
                    visitor.at_the_door[1].extend(items)
                elif visitor.connection:
                    connections.append(visitor.connection)
            if self._line is not None and connections:
                self._line.put(connections, items)

    def _send_latest(self, line: HostLine) -> None:
        by_mark: dict[int, list[_Visitor]] = {}
        for connection in line.level():
            if (visitor := self._connections.get(connection)) and visitor.at_the_door is None:
                by_mark.setdefault(visitor.mark, []).append(visitor)
        for since, visitors in by_mark.items():
            if (latest := self._latest(since, wire.LARGEST_NEWS)) is not None:
                line.put_latest([visitor.connection for visitor in visitors], latest[1])
                for visitor in visitors:
                    visitor.mark = latest[0]

    def _fetch(self) -> list[Arrival]:
        if self._line is None:
            bye = Bye("the replay has ended", Cause.CLOSED)
            return [wire.report(connection, bye) for connection in self._connections]
        return self._line.receive()

    def _queue(self, arrivals: list[Arrival]) -> None:
        self._state.capture_older(is_last_try=True)
        super()._queue(arrivals)

    def _take(self, what: str, connection: int, data: bytes) -> None:
        visitor = self._connections.get(connection)
        packet = None if what == "latest" else wire.decode(data)
        if type(packet) is Joining:
            self._consider(connection, packet)
        elif visitor is None:
            return
        elif type(packet) is Batch:
            self._in_turn(partial(self._obey, visitor), iter(packet.items))
        elif type(packet) is RoundTrip:
            visitor.round_trip = packet.seconds
        elif type(packet) is Bye:
            self.bus.emit(self._see_off(visitor, packet))
        elif self._sharing is not None:
            try:
                self._sharing.hear_latest(data, visitor.number)
            except Exception as error:
                self._note_fault(visitor, "movement was dropped.", error)

    def _consider(self, connection: int, joining: Joining) -> None:
        number, greeting = joining.guest, wire.decode(joining.hello)
        hello: object = None
        cause, reason = Cause.MISMATCH, self._mismatch_with(greeting)
        if not reason and isinstance(greeting, Hello) and self._protocol.hello is not None:
            try:
                hello = self._codec.decode(self._protocol.hello, greeting.hello)
            except MessagingError as error:
                reason = f"its hello cannot be read: {printable(str(error)).rstrip('.')}"
        if not reason and joining.is_returning and number not in self._away:
            cause, reason = Cause.SENT_AWAY, "the host has kept no place for it"
        if not reason and len(self._visitors) >= self._max_guests:
            cause, reason = Cause.FULL, "the game is full"
        if not reason:
            return self._admit(connection, GuestJoined(number, hello, joining.is_returning))
        logger.log(_level_for(connection), "A guest was refused, because %s.", reason)
        if self._line is not None:
            self._line.drop(connection, Bye(reason, cause))
            if number not in self._away:
                self._line.forget(number)

    def _mismatch_with(self, greeting: object) -> str:
        if type(greeting) is not Hello or greeting.version != wire.VERSION:
            return "the two ends have releases of dxmessaging that cannot talk to each other"
        if difference := mismatch(self._protocol._summary, greeting.protocol):
            return f"the protocols differ: {difference}"
        return lacking(self._sharing.summary() if self._sharing else None, greeting.sharing)

    def _admit(self, connection: int, joined: GuestJoined) -> None:
        if self._sharing is not None:
            self._sharing.before_news()
        self._send_news()
        visitor = self._away.pop(joined.guest, None) or _Visitor(joined.guest)
        self._visitors[visitor.number] = self._connections[connection] = visitor
        visitor.connection, visitor.mark = connection, 0
        moment, emitted = visitor.at_the_door = next_serial(), []
        emit, skip_listeners = self._relay.stoppable_emit(joined)
        visitor.skip_listeners = do_nothing if self._old_format else skip_listeners
        try:
            if not emit() and visitor.connection and self._old_format is None:
                self.disconnect(visitor.number, "the host refused it")
                if not joined.returning:
                    self._inbox.pop()  # its GuestLeft, since no listener has heard of it
            self._send_news()
            if visitor.connection:
                self._welcome(visitor, moment, emitted)
        except Exception as error:  # the listener that it skipped may have been the one to refuse
            if self._old_format is None:
                self.disconnect(visitor.number, "the host failed to let it in")
            if joined.hello is None:
                raise
            self._note_fault(visitor, "hello made a listener on the host raise.", error)
        finally:
            visitor.at_the_door, visitor.skip_listeners = None, do_nothing

    def _welcome(self, visitor: _Visitor, moment: int, emitted: list[Item]) -> None:
        """The state goes in the order of its making: a spawn may need what news has built."""
        made = self._sharing.for_newcomer() if self._sharing else []
        state = self._state.absences() + [(wire.SHARING, b"", data, when) for when, data in made]
        state += self._state.for_guest(visitor.grants)
        welcome = Welcome(visitor.number, self._sharing.summary() if self._sharing else None)
        welcome.opening = self._sharing.opening() if self._sharing else b""
        if self._line is not None:
            older = sorted((item for item in state if item[3] < moment), key=itemgetter(3))
            self._line.welcome(visitor.connection, welcome, older)
            self._line.put([visitor.connection], emitted)

    def _see_off(self, visitor: _Visitor, bye: Bye) -> GuestLeft:
        del self._visitors[visitor.number], self._connections[visitor.connection]
        visitor.connection, visitor.at_the_door = 0, None
        if bye.cause is Cause.LOST:
            self._away[visitor.number] = visitor
            if len(self._away) > _MOST_AWAY:
                self._forget(next(iter(self._away.values())))
        else:
            self._forget(visitor)
        return GuestLeft(visitor.number, printable(bye.reason), bye.cause)

    def _forget(self, visitor: _Visitor) -> None:
        self._away.pop(visitor.number, None)
        for place in [*visitor.grants]:
            self._revoke(visitor, place)
        if self._line is not None:
            self._line.forget(visitor.number)
        if self._sharing is not None:
            self._sharing.guest_gone(visitor.number)

    def _obey(self, visitor: _Visitor, item: Item) -> None:
        number, place, data, tag = item
        if not visitor.connection:
            return
        name = "order"
        try:
            cls = self._class_of(self._protocol.orders, number)
            name = cls.__name__
            address = self._address_in(cls, place)
            is_granted = address is None or place in visitor.grants
            if not is_granted and self._place_of(address) not in visitor.grants:
                if self._sharing and self._sharing.is_gone(address):  # it could not have known yet
                    return self._decline(visitor, tag, "Its target has been removed.")
                raise AddressError(f"{brief(address)} is not granted to it: see host.grant.")
            message = self._reader.decode(cls, data)
        except MessagingError as error:
            return self._note_fault(visitor, f"{name} was dropped. {error}", None, tag)
        try:
            answers = self._relay.emit(message, address, visitor)
        except Exception as error:  # no guest's order may end the game for all
            self._note_fault(visitor, f"{name} made a listener on the host raise.", error, tag)
        else:
            if cls in self._protocol._answers:
                self._answer(visitor, cls, answers, tag)
        if self._unsent > wire.LARGEST_NEWS:
            self._send_news()  # where the line can see a guest that asks for much and reads nothing

    def _answer(
        self, visitor: _Visitor, cls: type[Message], answers: list[object], tag: int
    ) -> None:
        if len(answers) > 1:
            text = f"{cls.__name__} was answered by {len(answers)} handlers, and not by one."
            return self._note_fault(visitor, text, None, tag)
        if not answers:
            return self._decline(visitor, tag, "No handler answered, or it was cancelled.")
        try:
            answer = self._protocol._answers[cls](answers[0])
            if self._sharing is not None:
                self._sharing.before_news()
            self._post((visitor,), self._item(wire.ANSWER, answer, None, wire.LARGEST_NEWS, tag))
        except (CodecError, AddressError) as error:
            self._note_fault(visitor, f"{cls.__name__}'s answer cannot be sent.", error, tag)

    def _decline(self, visitor: _Visitor, tag: int, why: str) -> None:
        if tag:
            self._post((visitor,), (wire.NO_ANSWER, b"", why.encode(), tag))

    def _note_fault(
        self, visitor: _Visitor, text: str, error: Exception | None, tag: int = 0
    ) -> None:
        """The guest is told the text, and never the error, which may show the host's secrets."""
        visitor.faults += 1
        self._decline(visitor, tag, text := printable(text))
        if _level_for(visitor.faults) == logging.WARNING:
            text += f" That is its fault number {visitor.faults:,}." * (visitor.faults > 10)
            level = logging.ERROR if error else logging.WARNING
            logger.log(level, "Guest %d's %s", visitor.number, text, exc_info=error)
            if self._line is not None:
                self._line.note(visitor.connection, Note(text))

    def _close_line(self) -> None:
        for visitor in self._visitors.values():
            visitor.connection = 0
        for table in (self._visitors, self._away, self._connections, self._holders):
            table.clear()
        for kept in self._relay.retained(self._protocol._retained):
            kept.copy = None
        if self._line is not None:
            self._line.close(Bye("the host closed the game", Cause.CLOSED))


def _is_in_async_listener_for(guest: int) -> bool:
    return any(
        type(value) is GuestJoined and value.guest == guest
        for frame, _ in walk_stack(sys._getframe())
        if frame.f_code.co_flags & CO_COROUTINE
        for value in frame.f_locals.values()
    )


def _parts_of(address: object) -> list[object]:
    if isinstance(address, tuple):
        return [part for each in address for part in _parts_of(each)]
    return [address]


def _level_for(count: int) -> int:
    """So that no guest can fill a log."""
    return logging.WARNING if count <= 20 or count.bit_count() == 1 else logging.DEBUG

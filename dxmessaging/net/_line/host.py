"""The host's side of the line, and the limits that keep one guest from hurting the rest."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, count

from .. import _wire as wire
from .._messages import Cause
from .._wire import Arrival, Batch, Bye, CaughtUp, Item, Joining, Note, Welcome
from .guest import SECRET_BYTES
from .link import (
    BYE,
    KNOCK,
    LATEST,
    MOST_AT_THE_DOOR,
    PACKET,
    SECONDS_OF_SILENCE,
    Link,
    chosen_medium,
    frame,
)
from .peer import LARGEST_BACKLOG, OVERSIZED, Peer
from .sockets import SOCKETS

_MOST_ORDERS_A_POLL = 2000  # for each guest
_SECONDS_OF_BURST, _BYTES_AN_ORDER, _CHATTER_AN_ORDER = 4, 256, 8
_SECONDS_OF_A_STALL, _MOST_CREDIT, _SECONDS_TO_CATCH_UP = 1, 250_000, 30
_SECONDS_TO_READ = 5
_LARGEST_PACKET = 2 * wire.LARGEST_ORDER + 1024
_LOST = Bye("its connection was lost", Cause.LOST)


class _Guest(Peer):
    def __init__(self, link: Link, connection: int, allowance: float, now: float) -> None:
        super().__init__(link, connection, _LARGEST_PACKET)
        self.allowance, self.last_heard = allowance, now
        self.credit = 0.0  # for the orders that have piled up while the host did not poll
        self.number = 0  # until it has knocked
        self.overdue: tuple[float, int] | None = None  # when its backlog was last large, and that


class HostLine:
    def __init__(self, interface: str, port: int, max_rate: float) -> None:
        self._medium = chosen_medium.get(SOCKETS)
        self._door = self._medium.listen(interface, port)
        self.invitation, self._rate = self._door.invitation, max_rate
        self._peers: dict[int, _Guest] = {}  # by connection
        self._strangers: dict[int, None] = {}  # those that have yet to knock
        self._connections, self._numbers = count(1), count(1)
        self._number_of: dict[bytes, int] = {}  # by secret, for each guest that may return
        self._secret_of: dict[int, bytes] = {}
        self._arrivals: list[Arrival] = []
        self._last_poll = self._last_stall = self._medium.now()

    def receive(self) -> list[Arrival]:
        now = self._medium.now()
        self._allow_for_a_stall(now)
        for link in self._door.poll():
            connection, allowance = next(self._connections), self._rate * _SECONDS_OF_BURST
            self._peers[connection] = _Guest(link, connection, allowance, now)
            self._strangers[connection] = None
            if len(self._strangers) > 4 * MOST_AT_THE_DOOR:
                self.drop(next(iter(self._strangers)), _LOST)
        for peer in [peer for peer in self._peers.values() if peer.link.has_news or peer.is_unread]:
            if peer.connection in self._peers:
                self._read(peer, now)
        arrivals, self._arrivals = self._arrivals, []
        return arrivals

    def _allow_for_a_stall(self, now: float) -> None:
        gap, self._last_poll = now - self._last_poll, now
        if gap > _SECONDS_OF_A_STALL:
            self._last_stall = now
            for peer in self._peers.values():
                peer.credit = min(peer.credit + gap * self._rate, _MOST_CREDIT)

    def _read(self, peer: _Guest, now: float) -> None:
        orders = 0.0
        for kind, data in peer.frames():
            orders += self._take(peer, kind, data, now)
            if orders >= _MOST_ORDERS_A_POLL or peer.connection not in self._peers:
                return
        if peer.link.has_run_out:
            self._cut_off(peer, _LOST)

    def _take(self, peer: _Guest, kind: int, data: bytes, now: float) -> float:
        """Returns how many orders it counts as."""
        cost = len(data) // _BYTES_AN_ORDER + (1 if kind == LATEST else 1 / _CHATTER_AN_ORDER)
        packet = wire.decode(data) if kind == PACKET and peer.number else None
        is_batch = type(packet) is Batch and len(packet.items) <= wire.MOST_IN_AN_ORDER_BATCH
        if type(packet) is Batch:
            cost = max(1, cost, len(packet.items))
        if not self._can_afford(peer, cost, now):
            reason = f"it sent more than {self._rate:,.0f} orders a second"
            self._cut_off(peer, Bye(reason, Cause.OVER_LIMIT))
        elif is_batch:
            self._arrivals.append(Arrival("packet", peer.connection, data))
        elif kind == KNOCK and not peer.number and len(data) > SECRET_BYTES:
            self._let_knock(peer, data)
        elif kind == BYE:
            self._cut_off(peer, Bye("it closed its end", Cause.CLOSED))
        elif not peer.hear(kind, data, now, self._arrivals if peer.number else []):
            fault = "over the size limit" if kind == OVERSIZED else "not in the protocol"
            self._cut_off(peer, Bye(f"it sent something that is {fault}", Cause.OVER_LIMIT))
        return cost

    def _can_afford(self, peer: _Guest, cost: float, now: float) -> bool:
        free = min(cost, peer.credit) if now - self._last_stall < _SECONDS_TO_CATCH_UP else 0
        # A guest is never silent unless its line has stalled, and then its orders come all at once.
        silence = min(now - peer.last_heard, SECONDS_OF_SILENCE)
        most = self._rate * (_SECONDS_OF_BURST + silence * (silence > _SECONDS_OF_BURST))
        saved = min(most, peer.allowance + silence * self._rate)
        peer.allowance = max(peer.allowance, saved) + free - cost
        peer.credit, peer.last_heard = peer.credit - free, now
        return peer.allowance >= 0

    def _let_knock(self, peer: _Guest, data: bytes) -> None:
        secret, claims_a_place = data[:SECRET_BYTES], data[SECRET_BYTES]
        number = self._number_of.get(secret)
        if number is None and claims_a_place:
            bye = Bye("the host has kept no place for it", Cause.SENT_AWAY)
            return self.drop(peer.connection, bye)
        for dead in [each for each in self._peers.values() if each.number == number]:
            self._cut_off(dead, _LOST)  # the guest has noticed before the host
        del self._strangers[peer.connection]
        peer.number = self._number_of[secret] = number or next(self._numbers)
        self._secret_of[peer.number] = secret
        joining = Joining(peer.number, number is not None, data[SECRET_BYTES + 1 :])
        self._arrivals.append(wire.report(peer.connection, joining))

    def forget(self, number: int) -> None:
        """That guest cannot return."""
        self._number_of.pop(self._secret_of.pop(number, b""), None)

    def welcome(self, connection: int, welcome: Welcome, state: list[Item]) -> None:
        if peer := self._peers.get(connection):
            packets = chain([wire.encode(welcome)], wire.batches(state), [wire.encode(CaughtUp())])
            peer.link.put_lazily(frame(PACKET, packet) for packet in packets)

    def put(self, connections: list[int], items: Iterable[Item]) -> None:
        for batch in wire.batches(items):
            self._put(connections, frame(PACKET, batch))

    def note(self, connection: int, note: Note) -> None:
        self._put([connection], frame(PACKET, wire.encode(note)))

    def _put(self, connections: list[int], framed: bytes) -> None:
        for peer in filter(None, map(self._peers.get, connections)):
            if peer.link.put(framed) > LARGEST_BACKLOG:
                self._require_reading(peer)
            else:
                peer.overdue = None

    def _require_reading(self, peer: _Guest) -> None:
        """A large backlog may come at once, but then it must shrink."""
        now, backlog = self._medium.now(), peer.link.backlog
        since, earlier = peer.overdue = peer.overdue or (now, backlog)
        is_time = now - since > _SECONDS_TO_READ
        if backlog > 2 * LARGEST_BACKLOG or (is_time and backlog >= earlier):
            reason = "it stopped reading, and its backlog of news passed the limit"
            self._cut_off(peer, Bye(reason, Cause.LOST))
        elif is_time:
            peer.overdue = now, backlog

    def level(self) -> list[int]:
        """The connections that are ready for the latest."""
        now = self._medium.now()
        return [connection for connection, peer in self._peers.items() if peer.is_caught_up(now)]

    def put_latest(self, connections: list[int], data: bytes) -> None:
        framed, now = frame(LATEST, data), self._medium.now()
        for connection in connections:
            self._peers[connection].put_latest(framed, now)

    def flush(self) -> None:
        now = self._medium.now()
        for peer in self._peers.values():
            if now >= peer.due and peer.number:
                peer.chatter(now)
        self._door.flush([peer.link for peer in self._peers.values() if peer.link.has_unsent])

    def _cut_off(self, peer: _Guest, bye: Bye) -> None:
        peer.link.discard_unsent()
        self.drop(peer.connection, bye)
        if peer.number:
            self._arrivals.append(wire.report(peer.connection, bye))

    def drop(self, connection: int, bye: Bye) -> None:
        """After what has been put."""
        if peer := self._peers.pop(connection, None):
            self._strangers.pop(connection, None)
            peer.link.put(frame(BYE, wire.encode(bye)))
            peer.link.close()

    def close(self, bye: Bye) -> None:
        links = [peer.link for peer in self._peers.values()]
        for link in self._door.poll():
            link.put(frame(BYE, wire.encode(bye)))
            link.close()
        for connection in [*self._peers]:
            self.drop(connection, bye)
        self._door.close()
        self._medium.drain(links)

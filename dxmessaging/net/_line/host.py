"""The host's side of the line, and the limits that keep one guest from hurting the rest."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from itertools import chain, count

from .. import _wire as wire
from .._messages import Cause
from .._wire import Arrival, Bye, EndOfState, Item, ItemBatch, JoinRequest, Note, Welcome
from .peer import LARGEST_BACKLOG, OVERSIZED, Peer
from .sockets import SOCKETS
from .stream import (
    BYE,
    HAS_TICKET,
    JOIN,
    LATEST,
    MOST_PENDING,
    PACKET,
    SECONDS_OF_SILENCE,
    SECRET_BYTES,
    TICKET,
    WAS_ADMITTED,
    Stream,
    chosen_medium,
    frame,
)
from .tickets import TICKET_BYTES, Tickets
from .tls import SEED_BYTES, Identity

# A poll delivers about this many orders from each guest.
_MOST_ORDERS_A_POLL = 2000
_SECONDS_OF_BURST, _BYTES_AN_ORDER, _CONTROL_FRAMES_AN_ORDER = 4, 256, 8
_SECONDS_OF_A_STALL, _MOST_STALL_CREDIT, _SECONDS_TO_CATCH_UP = 1, 250_000, 30
_SECONDS_TO_READ = 5
_LARGEST_PACKET = 2 * wire.LARGEST_ORDER + 1024
_LOST = Bye("its connection was lost", Cause.LOST)
_REPLACED = Bye("another connection has joined with its ticket", Cause.SENT_AWAY)


class _GuestPeer(Peer):
    """A guest's connection. `allowance` is how many orders the guest may still send at once."""

    def __init__(self, stream: Stream, connection: int, allowance: float, now: float) -> None:
        super().__init__(stream, connection, _LARGEST_PACKET)
        self.allowance, self.last_heard = allowance, now
        # Extra allowance, for the orders that piled up while the host did not poll.
        self.stall_credit = 0.0
        # The guest's number, which is 0 until its JOIN frame has come.
        self.number = 0
        # The time at which the backlog last passed the limit, and its size then.
        self.large_backlog: tuple[float, int] | None = None


class HostLine:
    """All of a host's connections. Each has a number that is never used again."""

    def __init__(self, interface: str, port: int, max_rate: float, seed: bytes | None) -> None:
        """`seed` is that of an earlier host's identity, or None for a new identity."""
        self.seed = seed or secrets.token_bytes(SEED_BYTES)
        self.identity = Identity(self.seed)
        self.tickets = Tickets(self.identity, is_resumed=seed is not None)
        # Tells a returning guest whether this is the very Host that it was connected to.
        self._run = secrets.randbits(63)
        self._medium = chosen_medium.get(SOCKETS)
        self._acceptor = self._medium.listen(interface, port, self.identity)
        self.invitation, self._rate = self._acceptor.invitation, max_rate
        self._peers: dict[int, _GuestPeer] = {}
        # The connections that have yet to send a JOIN frame, oldest first.
        self._unidentified: dict[int, None] = {}
        self._connections = count(1)
        self._arrivals: list[Arrival] = []
        self._last_poll = self._last_stall = self._medium.now()

    def receive(self) -> list[Arrival]:
        now = self._medium.now()
        self._allow_for_a_stall(now)
        for stream in self._acceptor.poll():
            connection, allowance = next(self._connections), self._rate * _SECONDS_OF_BURST
            self._peers[connection] = _GuestPeer(stream, connection, allowance, now)
            self._unidentified[connection] = None
            if len(self._unidentified) > 4 * MOST_PENDING:
                self.drop(next(iter(self._unidentified)), _LOST)
        peers = self._peers.values()
        for peer in [peer for peer in peers if peer.stream.has_input or peer.has_unread_frames]:
            if peer.connection in self._peers:
                self._read(peer, now)
        arrivals, self._arrivals = self._arrivals, []
        return arrivals

    def _allow_for_a_stall(self, now: float) -> None:
        gap, self._last_poll = now - self._last_poll, now
        if gap > _SECONDS_OF_A_STALL:
            self._last_stall = now
            for peer in self._peers.values():
                peer.stall_credit = min(peer.stall_credit + gap * self._rate, _MOST_STALL_CREDIT)

    def _read(self, peer: _GuestPeer, now: float) -> None:
        orders = 0.0
        for kind, data in peer.frames():
            orders += self._handle_frame(peer, kind, data, now)
            if orders >= _MOST_ORDERS_A_POLL or peer.connection not in self._peers:
                return
        if peer.stream.is_exhausted:
            self._drop_and_report(peer, _LOST)

    def _handle_frame(self, peer: _GuestPeer, kind: int, data: bytes, now: float) -> float:
        """Act on one frame from a guest. Returns how many orders the frame counts as."""
        base_cost = 1 if kind == LATEST else 1 / _CONTROL_FRAMES_AN_ORDER
        cost = base_cost + len(data) // _BYTES_AN_ORDER
        packet = wire.decode(data) if kind == PACKET and peer.number else None
        is_batch = type(packet) is ItemBatch and len(packet.items) <= wire.MOST_IN_AN_ORDER_BATCH
        if type(packet) is ItemBatch:
            orders = sum(item[0] != wire.ORDER_DESCRIPTION for item in packet.items)
            cost = max(1, cost, orders)
        if not self._charge(peer, cost, now):
            reason = f"it sent more than {self._rate:,.0f} orders a second"
            self._drop_and_report(peer, Bye(reason, Cause.OVER_LIMIT))
        elif is_batch:
            self._arrivals.append(Arrival("packet", peer.connection, data))
        elif kind == JOIN and not peer.number and len(data) > SECRET_BYTES:
            self._identify(peer, data)
        elif kind == BYE:
            self._drop_and_report(peer, Bye("it closed its end", Cause.CLOSED))
        elif not peer.handle_common_frame(kind, data, now, self._arrivals if peer.number else []):
            fault = "over the size limit" if kind == OVERSIZED else "not in the protocol"
            self._drop_and_report(peer, Bye(f"it sent something that is {fault}", Cause.OVER_LIMIT))
        return cost

    def _charge(self, peer: _GuestPeer, cost: float, now: float) -> bool:
        """Take `cost` from the guest's allowance. Returns False if the guest is over its rate."""
        free = min(cost, peer.stall_credit) if now - self._last_stall < _SECONDS_TO_CATCH_UP else 0
        # A guest is never silent unless its line has stalled, and then its orders come all at once.
        silence = min(now - peer.last_heard, SECONDS_OF_SILENCE)
        most = self._rate * (_SECONDS_OF_BURST + (silence if silence > _SECONDS_OF_BURST else 0))
        saved = min(most, peer.allowance + silence * self._rate)
        peer.allowance = max(peer.allowance, saved) + free - cost
        peer.stall_credit, peer.last_heard = peer.stall_credit - free, now
        return peer.allowance >= 0

    def _identify(self, peer: _GuestPeer, data: bytes) -> None:
        """Handle a JOIN frame: give the guest its old number or a new one, and tell the host."""
        secret, flags, rest = data[:SECRET_BYTES], data[SECRET_BYTES], data[SECRET_BYTES + 1 :]
        ticket = rest[:TICKET_BYTES] if flags & HAS_TICKET else b""
        earlier = self.tickets.earlier_number(secret, ticket)
        if earlier is None and flags & WAS_ADMITTED:
            return self.drop(peer.connection, wire.NO_PLACE_KEPT)
        for old_peer in [each for each in self._peers.values() if each.number == earlier]:
            # If the old connection's process is alive, it must not take this for a lost line and
            # come back in its turn.
            self._drop_and_report(old_peer, _LOST, _REPLACED)
        del self._unidentified[peer.connection]
        peer.number = earlier or self.tickets.new_number()
        request = JoinRequest(peer.number, earlier is not None, rest[len(ticket) :])
        request.is_from_earlier_host = bool(earlier) and not self.tickets.is_kept(peer.number)
        self.tickets.keep(peer.number, secret)
        self._arrivals.append(wire.report(peer.connection, request))

    def welcome(self, connection: int, welcome: Welcome, state: list[Item]) -> None:
        if peer := self._peers.get(connection):
            # The ticket has a frame of its own, since a recording keeps every packet.
            peer.stream.put(frame(TICKET, self.tickets.ticket_for(peer.number)))
            welcome.run = self._run
            first, last = wire.encode(welcome), wire.encode(EndOfState())
            packets = chain([first], wire.batches(state), [last])
            peer.stream.put_lazily(frame(PACKET, packet) for packet in packets)

    def put(self, connections: list[int], items: Iterable[Item]) -> None:
        for batch in wire.batches(items):
            self._put(connections, frame(PACKET, batch))

    def note(self, connection: int, note: Note) -> None:
        self._put([connection], frame(PACKET, wire.encode(note)))

    def _put(self, connections: list[int], framed: bytes) -> None:
        for peer in filter(None, map(self._peers.get, connections)):
            if peer.stream.put(framed) > LARGEST_BACKLOG:
                self._require_reading(peer)
            else:
                peer.large_backlog = None

    def _require_reading(self, peer: _GuestPeer) -> None:
        """Drop a guest whose large backlog does not shrink. A burst of news alone is no fault."""
        now, backlog = self._medium.now(), peer.stream.backlog
        since, earlier_backlog = peer.large_backlog = peer.large_backlog or (now, backlog)
        is_overdue = now - since > _SECONDS_TO_READ
        if backlog > 2 * LARGEST_BACKLOG or (is_overdue and backlog >= earlier_backlog):
            reason = "it stopped reading, and its backlog of news passed the limit"
            self._drop_and_report(peer, Bye(reason, Cause.LOST))
        elif is_overdue:
            peer.large_backlog = now, backlog

    def caught_up_connections(self) -> list[int]:
        """The connections that are ready for another LATEST frame."""
        now = self._medium.now()
        return [connection for connection, peer in self._peers.items() if peer.is_caught_up(now)]

    def put_latest(self, connections: list[int], data: bytes) -> None:
        framed, now = frame(LATEST, data), self._medium.now()
        for connection in connections:
            self._peers[connection].put_latest(framed, now)

    def flush(self) -> None:
        now, peers = self._medium.now(), self._peers.values()
        for peer in peers:
            if now >= peer.next_send_at and peer.number:
                peer.send_pings_and_receipts(now)
        self._acceptor.flush([peer.stream for peer in peers if peer.stream.has_unsent])

    def _drop_and_report(self, peer: _GuestPeer, bye: Bye, for_guest: Bye | None = None) -> None:
        peer.stream.discard_unsent()
        self.drop(peer.connection, for_guest or bye)
        if peer.number:
            self._arrivals.append(wire.report(peer.connection, bye))

    def drop(self, connection: int, bye: Bye) -> None:
        """Close a connection, after the frames that are queued for it."""
        if peer := self._peers.pop(connection, None):
            self._unidentified.pop(connection, None)
            peer.stream.put(frame(BYE, wire.encode(bye)))
            peer.stream.close()

    def close(self, bye: Bye) -> None:
        streams = [peer.stream for peer in self._peers.values()]
        for stream in self._acceptor.poll():
            stream.put(frame(BYE, wire.encode(bye)))
            stream.close()
        for connection in [*self._peers]:
            self.drop(connection, bye)
        self._acceptor.close()
        self._medium.drain(streams)

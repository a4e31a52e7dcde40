"""The host's socket, and the limits that keep one guest from hurting the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from time import monotonic

import zmq
from zmq.utils import z85

from . import _wire as wire
from ._errors import NetworkError
from ._invitation import Invitation, this_machine
from ._wire import Arrival, Batch, Bye, Hello, Received

_MOST_PACKETS_A_POLL, _MOST_ORDERS_A_POLL = 1024, 2000  # in all; for each guest
_SECONDS_OF_BURST, _BYTES_AN_ORDER = 4, 256
_SECONDS_BETWEEN_PROBES, _SECONDS_TO_READ = 0.1, 1.0
_MOST_CREDIT, _SECONDS_TO_CATCH_UP = 250_000, 30
_LARGEST_PACKET = 2 * wire.LARGEST_ORDER + 1024
_MORE, _LAST = int(zmq.DONTWAIT | zmq.SNDMORE), int(zmq.DONTWAIT)


@dataclass(slots=True)
class _Peer:
    number: int
    route: bytes
    allowance: float
    last_heard: float
    last_read: float  # when it was last seen to keep up
    credit: float = 0.0  # for the orders that have piled up while the host did not poll
    last_sent: float = 0.0
    sent: int = 0
    read: int = 0
    batches: int = 0
    waiting: deque[tuple[bytes, int]] = field(default_factory=deque)
    reason: str = ""  # why it is leaving, once its last orders have been given out
    is_cut_off: bool = False


class HostSocket:
    def __init__(self, interface: str, port: int, max_rate: float) -> None:
        address = f"[{interface}]" if ":" in interface else interface
        router = wire.open_socket(zmq.ROUTER, address, 2 * _LARGEST_PACKET, 2 * wire.WINDOW)
        public, router.curve_secretkey = zmq.curve_keypair()
        router.curve_server = router.router_mandatory = True
        try:
            router.bind(f"tcp://{address}:{port or '*'}")
        except zmq.ZMQError as error:
            wire.close_socket(router, False)
            raise NetworkError(
                f"Cannot host on port {port} of {interface}: {error.strerror}. Choose another "
                "port, or 0 for any free one, and an IP address that this machine has."
            ) from None
        if interface in ("0.0.0.0", "::"):
            address = this_machine()
        port = int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self.invitation = Invitation(address, port, z85.decode(public))
        self._router, self._rate = router, max_rate
        self._by_route: dict[bytes, _Peer] = {}
        self._peers: dict[int, _Peer] = {}
        self._numbers = count(1)
        self._last_poll = self._last_stall = monotonic()

    def receive(self) -> list[Arrival]:
        now, is_drained = monotonic(), False
        self._allow_for_a_stall(now)
        for _ in range(_MOST_PACKETS_A_POLL):
            if (parts := wire.receive(self._router)) is None:
                is_drained = True
                break
            self._take(parts[0], parts[1] if len(parts) == 2 else b"", now)
        arrivals = []
        for peer in list(self._peers.values()):
            orders = 0
            while peer.waiting and orders < _MOST_ORDERS_A_POLL:
                data, cost = peer.waiting.popleft()
                arrivals.append(Arrival("packet", peer.number, data))
                orders += cost
            # What it sent before it was cut off may still be on its way up from the socket.
            if peer.is_cut_off and (is_drained or now - peer.last_heard > _SECONDS_TO_READ):
                peer.reason = peer.reason or "its connection was lost"
            if peer.reason and not peer.waiting:
                arrivals.append(Arrival("left", peer.number, peer.reason.encode()))
                del self._peers[peer.number], self._by_route[peer.route]
        return arrivals

    def _allow_for_a_stall(self, now: float) -> None:
        gap, self._last_poll = now - self._last_poll, now
        if gap > _SECONDS_TO_READ:
            self._last_stall = now
            for peer in self._peers.values():
                peer.credit = min(peer.credit + gap * self._rate, _MOST_CREDIT)

    def _take(self, route: bytes, data: bytes, now: float) -> None:
        peer = self._by_route.get(route)
        if peer is not None and peer.reason:
            return
        packet = wire.decode(data) if len(data) <= _LARGEST_PACKET else None
        if peer is None:
            if type(packet) is Hello:
                peer = _Peer(next(self._numbers), route, self._rate * _SECONDS_OF_BURST, now, now)
                self._peers[peer.number] = self._by_route[route] = peer
                peer.waiting.append((data, 1))
            else:
                self._post(route, wire.encode(Bye("the host does not know this guest")))
            return
        cost = 1 + len(data) // _BYTES_AN_ORDER
        if type(packet) is Batch and len(packet.items) <= wire.MOST_IN_AN_ORDER_BATCH:
            cost = max(cost, len(packet.items))
        elif type(packet) is Received:
            if peer.read < packet.count <= peer.sent:
                peer.read, peer.last_read = packet.count, now
        elif type(packet) is Bye:
            peer.reason = "it closed its end"
        else:
            size = "over the size limit" if len(data) > _LARGEST_PACKET else "not in the protocol"
            self.drop(peer.number, f"it sent something that is {size}")
        most = self._rate * _SECONDS_OF_BURST
        free = min(cost, peer.credit) if now - self._last_stall < _SECONDS_TO_CATCH_UP else 0
        earned = (now - peer.last_heard) * self._rate
        peer.credit, peer.allowance = (
            peer.credit - free,
            min(most, peer.allowance + earned) + free - cost,
        )
        peer.last_heard = now
        if peer.allowance < 0 or len(peer.waiting) > most + _MOST_PACKETS_A_POLL:
            self.drop(peer.number, f"it sent more than {self._rate:,.0f} orders a second")
        if type(packet) is Batch and not peer.reason:
            peer.waiting.append((data, cost))
            peer.batches += 1
            if peer.batches % (wire.WINDOW // 4) == 0:
                self.send([peer.number], wire.encode(Received(peer.batches)))

    def send(self, numbers: Iterable[int], data: bytes) -> None:
        now = monotonic()
        for number in numbers:
            peer = self._peers.get(number)
            if peer is None or peer.reason or peer.is_cut_off:
                continue
            backlog = peer.sent - peer.read
            if backlog <= wire.LARGEST_BACKLOG:
                peer.last_read = now
            is_stuck = (
                now - peer.last_read > _SECONDS_TO_READ or backlog > 16 * wire.LARGEST_BACKLOG
            )
            error = zmq.EAGAIN if is_stuck else self._post(peer.route, data)
            if error == zmq.EAGAIN:
                self.drop(number, "it stopped reading, and its backlog of news passed the limit")
            peer.is_cut_off = error == zmq.EHOSTUNREACH
            peer.sent, peer.last_sent = peer.sent + wire.weight(data), now

    def probe(self) -> None:
        """Only a send shows that a connection has ended."""
        due = monotonic() - _SECONDS_BETWEEN_PROBES
        self.send(
            [peer.number for peer in self._peers.values() if peer.last_sent < due], wire.PROBE
        )

    def _post(self, route: bytes, data: bytes) -> int | None:
        try:
            self._router.send(route, _MORE)
            self._router.send(data, _LAST)
        except zmq.ZMQError as error:
            return error.errno
        return None

    def drop(self, number: int, reason: str) -> None:
        peer = self._peers.get(number)
        if peer is not None and not peer.reason:
            peer.reason = reason
            peer.waiting.clear()
            self._post(peer.route, wire.encode(Bye(reason)))

    def close(self, reason: str) -> None:
        for number in self._peers:
            self.drop(number, reason)
        wire.close_socket(self._router, bool(self._peers))

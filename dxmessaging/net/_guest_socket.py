"""A guest's socket. It connects once: a second connection could lose or repeat messages."""

from __future__ import annotations

import os
from collections import deque
from math import inf
from time import monotonic

import zmq
from zmq.utils.monitor import parse_monitor_message

from . import _wire as wire
from ._errors import NetworkError
from ._invitation import Invitation
from ._wire import Arrival, Bye, Item, Received

_SECONDS_TO_JOIN = 10
_BYTES_BETWEEN_RECEIPTS = 2**17
_MOST_BYTES_A_POLL = 2**21
_NEVER = 2**30


class GuestSocket:
    def __init__(self, invitation: Invitation) -> None:
        self._place = f"{invitation.address}:{invitation.port}"
        dealer = wire.open_socket(zmq.DEALER, invitation.address, 4 * wire.LARGEST_NEWS, 200_000)
        dealer.curve_publickey, dealer.curve_secretkey = zmq.curve_keypair()
        dealer.curve_serverkey = invitation.key
        dealer.routing_id = b"g" + os.urandom(16)
        dealer.reconnect_ivl = _NEVER  # -1 would also throw away what has yet to be read
        self._dealer, self._monitor = dealer, dealer.get_monitor_socket()
        self._deadline = monotonic() + _SECONDS_TO_JOIN
        self._is_reached = self._is_in = self._is_closed = False
        self._ending = ""
        self._unsent: deque[Item] = deque()
        self._backlog = self._sent = self._taken = self._read = self._told = 0
        try:
            dealer.connect(f"tcp://{self._place}")
        except zmq.ZMQError as error:
            self.close()
            raise NetworkError(f"Cannot reach {self._place}: {error.strerror}. Check it.") from None

    def receive(self) -> list[Arrival]:
        if self._is_closed:
            return []
        self._follow_connection()
        arrivals, until = [], self._read + _MOST_BYTES_A_POLL
        while (parts := wire.receive(self._dealer)) is not None:
            data = parts[0]
            self._read += wire.weight(data)
            # Whatever is longer is news, which is decoded only once.
            if len(data) < 16 and type(packet := wire.decode(data)) is Received:
                self._taken = packet.count
            elif data != wire.PROBE:
                arrivals.append(Arrival("packet", 0, data))
            if self._read > until:
                break
        else:
            if self._ending:
                arrivals.append(Arrival("left", 0, self._ending.encode()))
        if self._read - self._told > _BYTES_BETWEEN_RECEIPTS and self._post(
            wire.encode(Received(self._read))
        ):
            self._told = self._read
        return arrivals

    def _follow_connection(self) -> None:
        while not self._ending and (parts := wire.receive(self._monitor)) is not None:
            event = parse_monitor_message(parts)["event"]
            self._is_reached |= event == zmq.EVENT_CONNECTED
            self._is_in |= event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            if event in (zmq.EVENT_DISCONNECTED, zmq.EVENT_CONNECT_RETRIED):
                self._ending = self._why_it_ended()
        if not (self._ending or self._is_in) and monotonic() > self._deadline:
            self._ending = f"no host answered at {self._place} in {_SECONDS_TO_JOIN} seconds"

    def _why_it_ended(self) -> str:
        if self._is_in:
            return "the connection to the host was lost"
        if self._is_reached:
            return f"{self._place} refused the invitation. Each game that is hosted has a new one"
        return f"no host is listening at {self._place}"

    def greet(self, hello: bytes) -> None:
        self._post(hello)

    def send(self, items: list[Item]) -> None:
        """No more is on its way than the host has room for, however long that takes to poll."""
        self._unsent += items
        self._backlog += sum(wire.weight(place, data) for _, place, data in items)
        self._send_up_to(self._taken + wire.WINDOW)
        if self._backlog > 16 * wire.LARGEST_BACKLOG and not self._ending:
            self._ending = "the host is not reading, and the backlog of orders passed the limit"
            self._unsent.clear()

    def _send_up_to(self, last_batch: float) -> None:
        unsent = self._unsent
        while unsent and self._sent < last_batch:
            batch = wire.take_batch(unsent, wire.LARGEST_ORDER, wire.MOST_IN_AN_ORDER_BATCH)
            if not self._post(wire.encode(batch)):
                unsent.extendleft(reversed(batch.items))
                return
            self._sent += 1
            self._backlog -= sum(wire.weight(place, data) for _, place, data in batch.items)

    def _post(self, data: bytes) -> bool:
        try:
            self._dealer.send(data, zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True

    def close(self, says_goodbye: bool = False) -> None:
        if not self._is_closed:
            self._follow_connection()
            self._is_closed = True
            says_goodbye = says_goodbye and not self._ending
            if says_goodbye:
                self._send_up_to(inf)
                self._post(wire.encode(Bye("")))
            self._dealer.disable_monitor()
            self._monitor.close(0)
            wire.close_socket(self._dealer, says_goodbye)

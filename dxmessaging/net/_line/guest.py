"""A guest's side of the line."""

from __future__ import annotations

import secrets

from .. import _wire as wire
from .._messages import Cause
from .._wire import Arrival, Bye, Item
from .invitation import Invitation
from .peer import LARGEST_BACKLOG, Peer
from .sockets import SOCKETS
from .stream import (
    BYE,
    HAS_TICKET,
    JOIN,
    LATEST,
    PACKET,
    SECONDS_TO_JOIN,
    SECRET_BYTES,
    TICKET,
    WAS_ADMITTED,
    chosen_medium,
    frame,
)
from .tickets import TICKET_BYTES


class GuestLine:
    """The host knows a returning guest by its ticket or, if that never arrived, by its secret."""

    def __init__(self, invitation: Invitation, ticket: bytes) -> None:
        self._medium, self._invitation = chosen_medium.get(SOCKETS), invitation
        self._secret = secrets.token_bytes(SECRET_BYTES)
        self.ticket, self._was_admitted = ticket, False
        self.dial_again(has_number=False)

    def dial_again(self, has_number: bool) -> None:
        self._was_admitted |= has_number
        self.stream = self._medium.dial(self._invitation)
        self._peer = Peer(self.stream, 0, 2 * wire.LARGEST_NEWS)
        self._is_closed = False

    def send_hello(self, hello: bytes) -> None:
        flags = WAS_ADMITTED * self._was_admitted + HAS_TICKET * bool(self.ticket)
        self.stream.put(frame(JOIN, self._secret + bytes([flags]) + self.ticket + hello))
        self.stream.flush()

    def receive(self) -> list[Arrival]:
        arrivals: list[Arrival] = []
        if self._is_closed:
            return arrivals
        now = self._medium.now()
        self.stream.read()
        for kind, data in self._peer.frames():
            if kind == PACKET:
                arrivals.append(Arrival("packet", 0, data))
            elif kind == TICKET and len(data) == TICKET_BYTES:
                self.ticket = data
            elif kind == BYE or not self._peer.handle_common_frame(kind, data, now, arrivals):
                return [*arrivals, Arrival("report", 0, data if kind == BYE else b"")]
        if self.stream.is_exhausted and (cause := self.stream.end_cause):
            arrivals.append(wire.report(0, Bye(self._reason_for(cause), cause)))
        elif self.stream.backlog > LARGEST_BACKLOG:
            reason = "the host is not reading, and the backlog of orders passed the limit"
            arrivals.append(wire.report(0, Bye(reason, Cause.LOST)))
        return arrivals

    def _reason_for(self, cause: Cause) -> str:
        where = f"{self._invitation.address}:{self._invitation.port}"
        if cause is Cause.NO_HOST:
            return f"no host is listening at {where}, or none answered in {SECONDS_TO_JOIN} seconds"
        if cause is Cause.WRONG_INVITATION:
            return f"{where} refused the invitation. Its host now has another"
        return "the connection to the host was lost"

    def put(self, items: list[Item]) -> None:
        for batch in wire.batches(items, wire.MOST_IN_AN_ORDER_BATCH):
            self.stream.put(frame(PACKET, batch))

    def is_caught_up(self) -> bool:
        return self._peer.is_caught_up(self._medium.now())

    def put_latest(self, data: bytes) -> None:
        self._peer.put_latest(frame(LATEST, data), self._medium.now())

    def flush(self) -> None:
        self._peer.send_pings_and_receipts(self._medium.now())
        self.stream.flush()

    def hang_up(self, bye: Bye) -> None:
        """End the connection, once the guest is disconnected. Unsent orders are dropped."""
        self._is_closed = True
        self._was_admitted |= bye.cause is Cause.SENT_AWAY
        self.stream.discard_unsent()
        if bye.cause is not Cause.LOST:
            self.stream.put(frame(BYE))
        self.stream.close()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.stream.put(frame(BYE))
            self.stream.close()
            self._medium.drain([self.stream])

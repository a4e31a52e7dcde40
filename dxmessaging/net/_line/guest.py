"""A guest's side of the line."""

from __future__ import annotations

import secrets

from .. import _wire as wire
from .._messages import Cause
from .._wire import Arrival, Bye, Item
from .invitation import Invitation
from .link import BYE, KNOCK, LATEST, PACKET, SECONDS_TO_JOIN, chosen_medium, frame
from .peer import LARGEST_BACKLOG, Peer
from .sockets import SOCKETS

SECRET_BYTES = 16


class GuestLine:
    """It has one secret for all of its connections, by which the host knows it again."""

    def __init__(self, invitation: Invitation) -> None:
        self._medium, self._invitation = chosen_medium.get(SOCKETS), invitation
        self._secret = secrets.token_bytes(SECRET_BYTES)
        self._has_had_a_place = False
        self.dial_again(has_number=False)

    def dial_again(self, has_number: bool) -> None:
        self._has_had_a_place |= has_number
        self.link = self._medium.dial(self._invitation)
        self._peer = Peer(self.link, 0, 2 * wire.LARGEST_NEWS)
        self._is_over = False

    def greet(self, hello: bytes) -> None:
        self.link.put(frame(KNOCK, self._secret + bytes([self._has_had_a_place]) + hello))
        self.link.flush()

    def receive(self) -> list[Arrival]:
        arrivals: list[Arrival] = []
        if self._is_over:
            return arrivals
        now = self._medium.now()
        self.link.read()
        for kind, data in self._peer.frames():
            if kind == PACKET:
                arrivals.append(Arrival("packet", 0, data))
            elif kind == BYE or not self._peer.hear(kind, data, now, arrivals):
                return [*arrivals, Arrival("report", 0, data if kind == BYE else b"")]
        if self.link.has_run_out and (ending := self.link.ending):
            arrivals.append(wire.report(0, Bye(self._words_for(ending), ending)))
        elif self.link.backlog > LARGEST_BACKLOG:
            reason = "the host is not reading, and the backlog of orders passed the limit"
            arrivals.append(wire.report(0, Bye(reason, Cause.LOST)))
        return arrivals

    def _words_for(self, ending: Cause) -> str:
        place = f"{self._invitation.address}:{self._invitation.port}"
        if ending is Cause.NO_HOST:
            return f"no host is listening at {place}, or none answered in {SECONDS_TO_JOIN} seconds"
        if ending is Cause.WRONG_INVITATION:
            return f"{place} refused the invitation. Each game that is hosted has a new one"
        return "the connection to the host was lost"

    def put(self, items: list[Item]) -> None:
        for batch in wire.batches(items, wire.MOST_IN_AN_ORDER_BATCH):
            self.link.put(frame(PACKET, batch))

    def is_caught_up(self) -> bool:
        return self._peer.is_caught_up(self._medium.now())

    def put_latest(self, data: bytes) -> None:
        self._peer.put_latest(frame(LATEST, data), self._medium.now())

    def flush(self) -> None:
        self._peer.chatter(self._medium.now())
        self.link.flush()

    def hang_up(self, bye: Bye) -> None:
        """After Disconnected."""
        self._is_over = True
        self._has_had_a_place |= bye.cause is Cause.SENT_AWAY
        self.link.discard_unsent()
        if bye.cause is not Cause.LOST:
            self.link.put(frame(BYE))
        self.link.close()

    def close(self) -> None:
        if not self._is_over:
            self._is_over = True
            self.link.put(frame(BYE))
            self.link.close()
            self._medium.drain([self.link])

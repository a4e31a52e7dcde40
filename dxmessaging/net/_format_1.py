"""Reads the arrivals in a replay file of format 1, which are in version 1 of the wire."""

from __future__ import annotations

from typing import Any

import msgspec

from ..codec import Nodes
from ..codec.format_1 import OldCodec, shape_of
from . import _wire as wire
from ._messages import Cause
from ._protocol import Protocol
from ._wire import Arrival, Bye, Hello, ItemBatch, JoinRequest, Note, Welcome

# Version 1 gave a reason and no cause. These words from its own reasons tell the cause.
_CAUSES = {
    "connection was lost": Cause.LOST,
    "host was lost": Cause.LOST,
    "reading": Cause.LOST,
    "closed its end": Cause.CLOSED,
    "closed the game": Cause.CLOSED,
    "it sent ": Cause.OVER_LIMIT,
    "the game is full": Cause.FULL,
    "protocols differ": Cause.MISMATCH,
    "cannot talk": Cause.MISMATCH,
    "no host ": Cause.NO_HOST,
    "refused the invitation": Cause.WRONG_INVITATION,
}


class Format1:
    def __init__(self, protocol: Protocol) -> None:
        self.reader, self._protocol = OldCodec(Nodes()), protocol

    def translate(self, what: str, guest: int, data: bytes) -> Arrival:
        """An old arrival in the present form. A guest's number was also its connection's."""
        # A report comes from the end itself, after the replay has ended.
        if what == "report":
            return Arrival("report", guest, data)
        if what == "left":
            return wire.report(guest, _bye(data.decode(errors="replace")))
        return Arrival(
            "packet", guest, wire.encode(self._packet(guest, msgspec.msgpack.decode(data)))
        )

    def _packet(self, guest: int, old: Any) -> wire.Packet | None:
        """The present packet for a decoded packet of version 1, or None if there is none."""
        match old:
            case [0, version, summary]:
                is_same = summary == self._protocol._summarise(shape_of)
                summary = self._protocol._summary if is_same else summary
                hello = Hello(wire.VERSION_OF_0_3_0 if version == 1 else 0, summary, None, b"")
                return JoinRequest(guest, False, wire.encode(hello))
            case [1, number]:
                return Welcome(number, None)
            case [2, items]:
                return ItemBatch([(number, place, data, 0) for number, place, data in items])
            case [4, text]:
                return Note(text)
            case [5, reason]:
                return _bye(reason)
        return None


def _bye(reason: str) -> Bye:
    causes = (cause for words, cause in _CAUSES.items() if words in reason)
    return Bye(reason, next(causes, Cause.SENT_AWAY))

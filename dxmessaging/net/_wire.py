"""The packets that the two ends exchange, and their limits. Replay files hold packets too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import inf
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from ._messages import Cause

VERSION, VERSION_OF_0_3_0 = 3, 2
LARGEST_ORDER, LARGEST_NEWS = 32 * 2**10, 2**20
MOST_IN_AN_ORDER_BATCH = 256
# An item that is not a message has one of these in place of a class's number.
SHARING, ANSWER, NO_ANSWER, FORGET, CAUGHT_UP, ORDER_DESCRIPTION = -1, -2, -3, -4, -5, -6

Item = tuple[int, bytes, bytes, int]
"""The number of a class in its list, the encoded address (its key), the fields, and a tag.

The tag is the number of a question and of its answer, or the moment of retained news, or else 0.
"""


class Hello(Struct, array_like=True, tag=0):
    """A guest's first packet. `protocol` and `sharing` are summaries, which the host compares."""

    version: int
    protocol: dict[str, int]
    sharing: list[str] | None
    hello: bytes
    # The Protocol's `version` as text, or None if it has none.
    game_version: str | None = None


class Welcome(Struct, array_like=True, tag=1):
    """Admits a guest. The game's state follows, and then EndOfState."""

    guest: int
    sharing: list[str] | None
    # What the host's `Sharing.opening` gave.
    opening: bytes = b""
    # Differs for each Host, even of one identity.
    run: int = 0


class ItemBatch(Struct, array_like=True, tag=2):
    items: list[Item]


class EndOfState(Struct, array_like=True, tag=3):
    pass


class Note(Struct, array_like=True, tag=4):
    """Tells a guest what became of a faulty order."""

    text: str


class Bye(Struct, array_like=True, tag=5):
    reason: str
    cause: Cause


class JoinRequest(Struct, array_like=True, tag=6):
    """From the host's line to the host: the guest's Hello, without the guest's secret."""

    guest: int
    is_returning: bool
    hello: bytes
    # Whether it returns by the ticket of an earlier Host, which this Host knew nothing of.
    is_from_earlier_host: bool = False


class RoundTrip(Struct, array_like=True, tag=7):
    """From a line to its own end."""

    seconds: float


class Arrival(NamedTuple):
    """What a line gives its end. An arrival is plain data, so a replay can give it again.

    A "packet" comes from the peer, and the "latest" from the peer's Sharing. A "report" comes from
    the line itself, and is a JoinRequest, a RoundTrip or, last of all, a Bye.
    """

    what: Literal["packet", "latest", "report"]
    connection: int
    data: bytes


NO_PLACE_KEPT = Bye("the host has kept no place for it", Cause.SENT_AWAY)
REPLAY_ENDED = Bye("the replay has ended", Cause.CLOSED)

Packet = Hello | Welcome | ItemBatch | EndOfState | Note | Bye | JoinRequest | RoundTrip
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Packet).decode


def decode(data: bytes) -> Packet | None:
    try:
        packet: Packet = _decode(data)
    except (ValueError, RecursionError):
        return None
    return packet


def report(connection: int, packet: JoinRequest | RoundTrip | Bye) -> Arrival:
    return Arrival("report", connection, encode(packet))


def batches(items: Iterable[Item], most: float = inf) -> Iterator[bytes]:
    """The items as packets. Each packet is under `LARGEST_ORDER`, apart from its last item."""
    taken: list[Item] = []
    size = 0
    for item in items:
        taken.append(item)
        size += len(item[1]) + len(item[2]) + 24
        if size >= LARGEST_ORDER or len(taken) >= most:
            yield encode(ItemBatch(taken))
            taken, size = [], 0
    if taken:
        yield encode(ItemBatch(taken))

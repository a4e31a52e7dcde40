"""What the two ends say to each other, and the limits on that. Replay files hold these too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import inf
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from ._messages import Cause

VERSION = 2
LARGEST_ORDER, LARGEST_NEWS = 32 * 2**10, 2**20
MOST_IN_AN_ORDER_BATCH = 256
SHARING, ANSWER, NO_ANSWER, FORGET = -1, -2, -3, -4  # in place of a class's number

Item = tuple[int, bytes, bytes, int]
"""The number of a class in its list, the address, the fields, and a tag.

The tag is the number of a question and of its answer, or the moment of retained news, or else 0.
"""


class Hello(Struct, array_like=True, tag=0):
    version: int
    protocol: dict[str, int]
    sharing: list[str] | None
    hello: bytes


class Welcome(Struct, array_like=True, tag=1):
    """The game's state follows, and then CaughtUp."""

    guest: int
    sharing: list[str] | None
    opening: bytes = b""  # of the host's Sharing


class Batch(Struct, array_like=True, tag=2):
    items: list[Item]


class CaughtUp(Struct, array_like=True, tag=3):
    pass


class Note(Struct, array_like=True, tag=4):
    """What became of an order."""

    text: str


class Bye(Struct, array_like=True, tag=5):
    reason: str
    cause: Cause


class Joining(Struct, array_like=True, tag=6):
    """From the host's line to the host. It has the guest's Hello, and not its secret."""

    guest: int
    is_returning: bool
    hello: bytes


class RoundTrip(Struct, array_like=True, tag=7):
    """From a line to its own end."""

    seconds: float


class Arrival(NamedTuple):
    """What a line gives its end. It is plain data, which a replay can give again.

    A "packet" is the peer's, the "latest" is its Sharing's, and a "report" is the line's own:
    a Joining, a RoundTrip or, last of all, a Bye.
    """

    what: Literal["packet", "latest", "report"]
    connection: int
    data: bytes


Packet = Hello | Welcome | Batch | CaughtUp | Note | Bye | Joining | RoundTrip
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Packet).decode


def decode(data: bytes) -> Packet | None:
    try:
        packet: Packet = _decode(data)
    except (ValueError, RecursionError):
        return None
    return packet


def report(connection: int, packet: Joining | RoundTrip | Bye) -> Arrival:
    return Arrival("report", connection, encode(packet))


def batches(items: Iterable[Item], most: float = inf) -> Iterator[bytes]:
    """Each is under `LARGEST_ORDER` but for its last item."""
    taken: list[Item] = []
    size = 0
    for item in items:
        taken.append(item)
        size += len(item[1]) + len(item[2]) + 24
        if size >= LARGEST_ORDER or len(taken) >= most:
            yield encode(Batch(taken))
            taken, size = [], 0
    if taken:
        yield encode(Batch(taken))

"""What the two ends say to each other, the limits on that, and the socket that both use."""

from __future__ import annotations

from collections import deque
from math import inf
from typing import Any, Literal, NamedTuple

import msgspec
import zmq
from msgspec import Struct

VERSION = 1
LARGEST_ORDER, LARGEST_NEWS = 32 * 2**10, 2**20
MOST_IN_AN_ORDER_BATCH = 256
LARGEST_BACKLOG = 4 * 2**20
WINDOW = 128  # the batches that a guest may send before the host has said that it has them
SHARING = -1  # in place of a class's number

Item = tuple[int, bytes, bytes]
"""The number of a class in its list, the address, and the fields."""


class Hello(Struct, array_like=True, tag=0):
    version: int
    protocol: dict[str, int]


class Welcome(Struct, array_like=True, tag=1):
    guest: int


class Batch(Struct, array_like=True, tag=2):
    items: list[Item]


class Received(Struct, array_like=True, tag=3):
    """So far: from a guest the bytes, and from the host the batches."""

    count: int


class Note(Struct, array_like=True, tag=4):
    """What became of an order."""

    text: str


class Bye(Struct, array_like=True, tag=5):
    reason: str


class Arrival(NamedTuple):
    """What a socket gives its end. It is plain data, which a replay can give again."""

    what: Literal["packet", "left"]
    guest: int
    data: bytes


Packet = Hello | Welcome | Batch | Received | Note | Bye
encode = msgspec.msgpack.Encoder().encode
PROBE = encode(Batch([]))
_decode = msgspec.msgpack.Decoder(Packet).decode


def decode(data: bytes) -> Packet | None:
    try:
        packet: Packet = _decode(data)
    except (ValueError, RecursionError):
        return None
    return packet


def weight(data: bytes, more: bytes = b"") -> int:
    """What a packet or an item counts for in a backlog. Both ends must count alike."""
    return len(data) + len(more) + 64


def take_batch(items: deque[Item], largest: int, most: float = inf) -> Batch:
    """It is under twice `largest`, since no item is over that."""
    taken: list[Item] = []
    size = 0
    while items and size < largest and len(taken) < most:
        taken.append(item := items.popleft())
        size += len(item[1]) + len(item[2]) + 16
    return Batch(taken)


def open_socket(kind: int, address: str, largest: int, most_waiting: int) -> zmq.Socket[Any]:
    """With a context of its own, so that closing it frees its port and its threads at once."""
    socket = zmq.Context().socket(kind)
    socket.linger, socket.ipv6 = 0, ":" in address
    socket.maxmsgsize, socket.rcvhwm, socket.sndhwm = largest, most_waiting, 4096
    socket.heartbeat_ivl, socket.heartbeat_timeout, socket.handshake_ivl = 1000, 5000, 10_000
    return socket


def close_socket(socket: zmq.Socket[Any], has_last_words: bool) -> None:
    socket.close(linger=1000 * has_last_words)
    socket.context.term()


def receive(socket: zmq.Socket[Any]) -> list[bytes] | None:
    try:
        parts: list[bytes] = socket.recv_multipart(zmq.DONTWAIT)
    except zmq.Again:
        return None
    return parts

"""What a host announces of its world, in order with the news. Replay files hold these too."""

from __future__ import annotations

import re
import zlib
from enum import IntEnum
from typing import Any

import msgspec
from msgspec import Struct

from dxmessaging._for_bridge import number_count

from .._inner_seam import Named, Names, Spawn
from .poses import Pose

_TOP_SPAWN = re.compile(r"[#@]\d{1,18}")


class Loss(IntEnum):
    """What has been removed."""

    THING = 0
    BRANCH = 1  # something with parts that had names, such as a level
    HOLDER = 2  # the same, but it was no GameObject, so only the GameObjects in it go


class Ages(Struct, array_like=True, tag=0):
    """For a newcomer, first of all: the host's `Names.generations`, in parts."""

    generations: dict[str, int]
    is_last: bool
    living: list[str] = []  # the names of its shared spawns and its synced nodes


class Settled(Struct, array_like=True, tag=1):
    """A newcomer has heard all that had happened by the time that its Ages were read."""


class Spawned(Struct, array_like=True, tag=2):
    name: str
    kind: str
    args: list[Any]
    kwargs: dict[str, Any]
    is_over: bool = False  # it has been removed, and is built only for its synced parts


class Removed(Struct, array_like=True, tag=3):
    """One node or, for a newcomer, all the `born` namesakes of that but for the `spared` places."""

    name: str
    loss: Loss = Loss.THING
    is_last: bool = False  # of its namesakes
    born: int = 0
    spared: frozenset[int] = frozenset()


class Synced(Struct, array_like=True, tag=4):
    """A jump. A node's poses go by this number from now on, so those still under way are void."""

    number: int
    name: str
    rate: float
    mover: int | None
    parent: str
    pose: Pose
    is_jump: bool = True  # or only the rate is new, and its mover carries on


class Placed(Struct, array_like=True, tag=5):
    """Where a node that is not synced was put in the frame of its spawn."""

    name: str
    parent: str | None  # if that has changed
    pose: Pose


class Twin(Struct, array_like=True, tag=6):
    """Comes before any name within a spawn of the host's own. With no likeness, it has ended."""

    name: str
    likeness: int | None


Change = Ages | Settled | Spawned | Removed | Synced | Placed | Twin
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Change).decode


def top_of(name: str) -> str:
    """The outermost spawn that a name is within, if any: `@7` is shared, and `#7` is not."""
    return found[0] if (found := _TOP_SPAWN.match(name)) else ""


def shared_name(named: Named) -> str:
    """`@7` for that spawn, however else it is spelt. For any other node, nothing."""
    if type(named) is Spawn and named.is_shared:
        return next((n for n in (named.name, *named.aliases) if n[0] == "@" and top_of(n) == n), "")
    return ""


def likeness_of(spawn: Named | None) -> int | None:
    """Two ends' own spawns of one number are taken for each other only if this is equal."""
    if type(spawn) is not Spawn:
        return None
    values = *spawn.args, *(value for _, value in sorted(spawn.kwargs.items()))
    plain = [v for v in values if type(v) in (int, float, str) or number_count(type(v))]
    return zlib.crc32(ascii([spawn.kind, *plain]).encode())


def has_outlived_its_home(name: str, names: Names) -> bool:
    """Whether the spawn or any of the nodes in which it was built has been removed."""
    homes = top_of(name), *(name[:end] for end, sign in enumerate(name) if sign == "/")
    return any(home and home not in names.by_name for home in homes)

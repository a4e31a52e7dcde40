"""What a host announces of its world, in order with the news. Replay files hold changes too."""

from __future__ import annotations

import re
import zlib
from enum import IntEnum
from typing import Any

import msgspec
from msgspec import Struct

from dxmessaging._for_bridge import number_count

from .._inner_seam import Named, Names, Spawn
from .movement.poses import Pose, Tick

_OUTER_SPAWN = re.compile(r"[#@]\d{1,18}")


class RemovalKind(IntEnum):
    """What sort of node has been removed."""

    SINGLE = 0
    # A node with parts that had names, such as a level.
    BRANCH = 1
    # A branch that was no GameObject, so a guest removes only the GameObjects in it.
    PLAIN_BRANCH = 2


class Generations(Struct, array_like=True, tag=0):
    """For a newcomer, first of all: the host's `Names.generations`, in parts."""

    generations: dict[str, int]
    is_last: bool
    # The names of the host's shared spawns and synced nodes.
    living: list[str] = []


class NamesSettled(Struct, array_like=True, tag=1):
    """A newcomer has heard all that had happened by the time its Generations were read."""


class Spawned(Struct, array_like=True, tag=2):
    """A shared spawn, which each guest builds with its own function for `kind`."""

    name: str
    kind: str
    args: list[Any]
    kwargs: dict[str, Any]
    # A spawn that has been removed is built only for its synced parts.
    is_removed: bool = False


class Removed(Struct, array_like=True, tag=3):
    """One removed node. For a newcomer, `born` namesakes, apart from the places in `survivors`."""

    name: str
    kind: RemovalKind = RemovalKind.SINGLE
    # Whether no namesake of the node is left.
    is_last: bool = False
    born: int = 0
    survivors: frozenset[int] = frozenset()
    # For a synced node that was moving, the last stretch of its way.
    last_tick: Tick | None = None


class Synced(Struct, array_like=True, tag=4):
    """A node's poses go by this number from now on, so poses that are under way are ignored."""

    number: int
    name: str
    rate: float
    mover: int | None
    parent: str
    pose: Pose
    # False if only the rate is new, so that the node's mover carries on.
    is_jump: bool = True


class Placed(Struct, array_like=True, tag=5):
    """Where a node that is not synced was put, in the frame of its spawn or of a new parent."""

    name: str
    # The new parent's name, or None if the parent has not changed. GONE is out of the scene.
    parent: str | None
    pose: Pose
    # Later ones have higher numbers. Release 0.3.0 gave none.
    number: int = 0


class LocalSpawn(Struct, array_like=True, tag=6):
    """A `scene.spawn` of the host's, announced before any name within that spawn is used.

    A checksum of None says that the spawn has ended.
    """

    name: str
    checksum: int | None


class LoadBegan(Struct, array_like=True, tag=7):
    """All that follows, up to LoadEnded, is the outcome of the load of a whole game."""


class LoadEnded(Struct, array_like=True, tag=8):
    # False if the host has kept its old game.
    has_loaded: bool


WorldChange = Generations | NamesSettled | Spawned | Removed | Synced | Placed | LocalSpawn
Change = WorldChange | LoadBegan | LoadEnded
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Change).decode


def outer_spawn_of(name: str) -> str:
    """The outermost spawn in a name, or "". The spawn `@7` is shared, and `#7` is local."""
    return found[0] if (found := _OUTER_SPAWN.match(name)) else ""


def shared_name(named: Named) -> str:
    """A shared spawn's name in the form `@7`, which may be an alias. "" for any other node."""
    if type(named) is Spawn and named.is_shared:
        return next(
            (n for n in (named.name, *named.aliases) if n[0] == "@" and outer_spawn_of(n) == n), ""
        )
    return ""


def checksum_of(spawn: Named | None) -> int | None:
    """Two ends' local spawns of one number count as the same only if this checksum is equal."""
    if type(spawn) is not Spawn:
        return None
    values = *spawn.args, *(value for _, value in sorted(spawn.kwargs.items()))
    plain = [v for v in values if type(v) in (int, float, str) or number_count(type(v))]
    return zlib.crc32(ascii([spawn.kind, *plain]).encode())


def has_outlived_its_origin(name: str, names: Names) -> bool:
    """Whether the spawn or any of the nodes in which the named node was built has been removed."""
    origins = outer_spawn_of(name), *(name[:end] for end, sign in enumerate(name) if sign == "/")
    return any(origin and origin not in names.by_name for origin in origins)

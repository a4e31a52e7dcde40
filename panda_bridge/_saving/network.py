"""What a host adds to a save, and gets back from a load: places, grants and syncs."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError

from .._inner_seam import HostRecord, SharedScene
from .finding import Finder
from .format import Game, SavedNetwork
from .news import node_of
from .values.packing import Packer
from .values.unpacking import SceneUnpacker, Unpacker

_SECRET = re.compile(rb"identity-[0-9a-f]{64}|ticket-[0-9a-f]{40}")


def _nodes_in(address: object) -> list[NodePath]:
    if isinstance(address, tuple):
        return [node for part in address for node in _nodes_in(part)]
    return [] if (node := node_of(address)) is None else [node]


def note_network(
    game: Game, host: SharedScene, packer: Packer, is_saved: Callable[[NodePath], bool]
) -> None:
    """A whole game holds every grant and sync, and a room those of its own nodes."""
    places, grants, syncs = host.record()
    network = game.network = SavedNetwork(*places)
    for guest, address in grants:
        if game.scene or any(map(is_saved, _nodes_in(address))):
            network.grants.append((guest, packer.codec.pack_address(address)))
    for path, rate, mover in syncs:
        if game.scene or is_saved(path):
            network.syncs.append((packer.saved_name(path), rate, mover))


def secrets_in(data: bytes) -> list[str]:
    """Faults, since players pass saves around. Only the game's own values could hold a secret."""
    if not (b"identity-" in data or b"ticket-" in data) or not _SECRET.search(data):
        return []
    return [
        "It would hold a host's identity or a guest's ticket, which is a secret. Keep that in a "
        "file of its own, and list the attribute that holds it in not_saved."
    ]


def check_network(game: Game, unpacker: Unpacker) -> None:
    for _, data in game.network.grants if game.network else ():
        if type(unpacker.codec.unpack_address(data)) is str:
            raise TypeError("A grant's address is text, which is a path in a scene.")


def restore_network(game: Game, host: SharedScene, finder: Finder, unpacker: SceneUnpacker) -> None:
    """A grant or a sync is left out if the load has not built its node."""
    if (network := game.network) is None:
        return
    record = HostRecord((network.host, network.used, network.guests), [], [])
    for guest, data in network.grants:
        with suppress(AddressError):
            record.grants.append((guest, _address(data, unpacker)))
    for name, rate, mover in network.syncs:
        if name and (path := finder.find(name)) is not None:
            record.syncs.append((path.get_ancestor(0), rate, mover))
    host.restore(record, is_room=game.scene is None)


def _address(data: Any, unpacker: SceneUnpacker) -> object:
    match data:
        case list():
            return tuple(_address(part, unpacker) for part in data)
        case {"node": name}:
            if (found := unpacker.find_living(name) if name else None) is None:
                raise AddressError
            return found
    return data if type(data) is str else unpacker.codec.unpack_address(data)

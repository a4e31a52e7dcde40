"""`save_game`."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b

from dxmessaging._for_bridge import brief

from .._inner_seam import Spawn, resumer_of, spawner_of
from ..extension import Extension, Node, Scene
from . import files
from .files import SaveError
from .ledger import ledger_of, own_name
from .snapshot import Snapshot


def save_game(
    scene: Scene, file: files.File, *, version: int = 0, only: Node | None = None
) -> None:
    """Write all that is spawned to a path or a binary file, whole or not at all.

    `version` is the game's own number, which `migrate` is given. With `only`, it is that spawn and
    all that is spawned below it. Raises SaveError, which lists all that cannot be saved.
    """
    resumer = resumer_of(scene, "save_game")
    files.path_of(file, "write")
    if type(version) is not int:
        raise TypeError(f"version is a whole number, not {brief(version)}.")
    if spawner_of(scene).names.building:
        raise SaveError("A kind cannot save the game, since its own spawn is half built.")
    room = None if only is None else _spawn_at(scene, only)
    with no_collections():
        snapshot = Snapshot(scene, resumer, room)
        snapshot.take(version)
        if snapshot.faults:
            raise SaveError(files.NOT_SAVED, snapshot.faults)
        data, texts = files.to_bytes(snapshot.game), snapshot.warnings
        vars(snapshot).clear()  # before the collector is back
    files.write(file, data)
    (ledger := ledger_of(scene)).files.add(digest := digest_of(data))
    if room is not None:
        ledger.rooms[digest] = own_name(room)
    for text in texts:
        warnings.warn(text, RuntimeWarning, stacklevel=2)


def digest_of(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


@contextmanager
def no_collections() -> Iterator[None]:
    """All that a save or a load makes is in use until its end, so the collector would only look."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _spawn_at(scene: Scene, node: Node) -> Spawn:
    with Extension(scene) as extension:
        path = extension.node_path(node)
    if type(spawn := spawner_of(scene).names.by_key.get(path.get_key())) is not Spawn:
        raise SaveError(f"{path} was not spawned. For `only`, give a node that scene.spawn made.")
    return spawn

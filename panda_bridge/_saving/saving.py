"""`save_game`."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from dxmessaging._for_bridge import brief

from .._inner_seam import SceneState, Spawn, shown_path, state_of
from ..extension import Extension, Node, Scene
from . import files
from .files import SaveError
from .ledger import adopt_scenery_with_components, ledger_of, own_name
from .network import secrets_in
from .selection import Selection
from .snapshot import Snapshot


def save_game(
    scene: Scene,
    file: files.File,
    *,
    version: int = 0,
    only: Node | None = None,
    summary: object = None,
) -> None:
    """Write all that is spawned to a path or a binary file, whole or not at all.

    `version` is the game's own number, which `migrate` is given. With `only`, it is that spawn and
    all that is spawned below it. `summary` is plain data for `read_summary`. Raises SaveError,
    which lists all that cannot be saved.
    """
    state = state_of(scene, "save_game")
    files.path_of(file, "write")
    if type(version) is not int:
        raise TypeError(f"version is a whole number, not {brief(version)}.")
    if scene.loading:
        return  # a `start` that saves is running again, and the game is only half there
    if state.names.building:
        raise SaveError("A kind cannot save the game, since its own spawn is half built.")
    room = None if only is None else _spawn_at(scene, state, only)
    with no_collections():
        adopt_scenery_with_components(state)
        selection = Selection(scene, state, room, is_all=room is None)
        snapshot = Snapshot(scene, state, selection)
        snapshot.take(version, files.pack_summary(summary))
        if snapshot.faults:
            raise SaveError(files.NOT_SAVED, snapshot.faults)
        data, texts = files.to_bytes(snapshot.game), snapshot.warnings
        vars(snapshot).clear()  # before the collector is back
    if faults := secrets_in(data):
        raise SaveError(files.NOT_SAVED, faults)
    files.write(file, data)
    if room is not None:
        ledger_of(scene).rooms[files.digest_of(data)] = own_name(room)
        selection.note_references(state)
    for text in texts:
        warnings.warn(text, RuntimeWarning, stacklevel=2)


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


def _spawn_at(scene: Scene, state: SceneState, node: Node) -> Spawn:
    with Extension(scene) as extension:
        path = extension.node_path(node)
    if type(spawn := state.names.by_key.get(path.get_key())) is not Spawn:
        raise SaveError(
            f"{shown_path(path)} was not spawned. For `only`, give a node that scene.spawn made."
        )
    return spawn

"""`load_game`."""

from __future__ import annotations

import warnings

from dxmessaging._for_bridge import brief

from .._inner_seam import Resumer, Spawn, head_of, resumer_of, spawner_of
from ..extension import Scene, raise_first
from . import files
from .checking import Check
from .classes import SCALARS
from .files import SaveError
from .format import Game
from .ledger import all_spawns, ledger_of, own_name
from .rebuilding import Rebuilding
from .saving import digest_of, no_collections
from .snapshot import Snapshot
from .unpacking import Classes

_loading: set[Scene] = set()


def load_game(scene: Scene, file: files.File, *, migrate: files.Migrate | None = None) -> None:
    """Replace all that is spawned with what a path or a binary file holds.

    `migrate(data, version)` may first change the file's plain data, or return other data. Raises
    SaveError, which lists every cause, and leaves the game as it was.
    """
    resumer = resumer_of(scene, "load_game")
    if spawner_of(scene).names.building or resumer.being_destroyed or scene in _loading:
        raise SaveError(
            "A game cannot be loaded from a kind, or while a node is being removed or a game "
            "loaded. Post a message, and load when that is heard."
        )
    data = files.read(file)
    with no_collections():
        game, classes = files.from_bytes(data, migrate), Classes()
        if faults := Check(game, classes, scene).faults:
            raise SaveError(files.NOT_LOADED, faults)
        _loading.add(scene)
        try:
            rebuilding = _replace(scene, resumer, game, classes, data)
        finally:
            _loading.remove(scene)
        rebuilding.announce()
        texts, errors = rebuilding.warnings, rebuilding.errors
        vars(rebuilding).clear()  # before the collector is back
        del game
    for text in texts:
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    raise_first(errors)


def _replace(
    scene: Scene, resumer: Resumer, game: Game, classes: Classes, data: bytes
) -> Rebuilding:
    """Only building shows whether a kind will raise, so the running game waits aside."""
    digest, ledger = digest_of(data), ledger_of(scene)
    room = None if game.scene else _room_of(scene, game, digest)
    room_name = own_name(room) if room else None
    before = Snapshot(scene, resumer, room) if game.scene or room else None
    rebuilding = Rebuilding(scene, resumer, game, classes)
    before_load = spawner_of(scene).before_load
    carry_over = None
    if before_load and before:
        before.take(None)  # by which a host tells what takes the place of what
        carry_over = before_load()
    try:
        rebuilding.run(before.members if before else set())
    except Exception as error:
        if carry_over:
            carry_over(lambda name: None)
        outcome = "was loaded only in part" if rebuilding.has_replaced else "was not loaded"
        cause = str(error) if type(error) is SaveError else f"Building it raised {brief(error)}."
        raise SaveError(f"The save {outcome}:", [cause]) from error
    if carry_over and before:
        # In another game's file, the same id may be another player's avatar.
        carry_over(rebuilding.successors(before) if digest in ledger.files else lambda name: None)
    if game.scene and digest not in ledger.files:
        ledger.files = {digest}
    if (name := _note_ids(scene, rebuilding, game, room_name)) is not None:
        ledger.rooms[digest] = name
    return rebuilding


def _room_of(scene: Scene, game: Game, digest: bytes) -> Spawn | None:
    """The one that a file was saved from, or that has taken its place in a load."""
    ledger, by_name = ledger_of(scene), spawner_of(scene).names.by_name
    if type(found := by_name.get(ledger.rooms.get(digest, ""))) is Spawn:
        is_same = any(each.kind == found.kind for each in game.spawns)
        return found if is_same else None
    found = by_name.get(ledger.head_with(game.room or "") or "")
    for saved in game.spawns:
        if saved.id == game.room and type(found) is Spawn and saved.kind == found.kind:
            pairs = [*zip(saved.args, found.args, strict=False)]
            pairs += [(data, found.kwargs.get(name)) for name, data in saved.kwargs.items()]
            if all(type(data) not in SCALARS or data == value for data, value in pairs):
                return found
    return None


def _note_ids(scene: Scene, done: Rebuilding, game: Game, replaced: str | None) -> str | None:
    """Each new spawn keeps its id, unless a living one has that. Returns the name of a new room."""
    ledger, names = ledger_of(scene), spawner_of(scene).names
    new = {saved_id: head for saved_id, head in done.heads.items() if head}
    if game.scene is not None:
        ledger.begin_again(new)
        return None
    living = {head_of(spawn.name) for spawn in all_spawns(names)}
    room = new.get(game.room or "")
    if room is not None:
        ledger.rooms = {d: room if name == replaced else name for d, name in ledger.rooms.items()}
    ledger.keep_only(living)
    for saved_id, head in new.items():
        if ledger.head_with(saved_id) not in living:
            ledger.note(head, saved_id)
    return room

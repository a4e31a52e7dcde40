"""`load_game`."""

from __future__ import annotations

from dxmessaging._for_bridge import brief

from .._inner_seam import Resumer, Spawn, head_of, resumer_of, spawner_of
from ..extension import Scene, raise_first
from . import files
from .checking import Check
from .errors import SaveError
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
    raise_first(rebuilding.errors)


def _replace(
    scene: Scene, resumer: Resumer, game: Game, classes: Classes, data: bytes
) -> Rebuilding:
    """Only building shows whether a kind will raise, so the running game is saved first."""
    ledger, names = ledger_of(scene), spawner_of(scene).names
    digest, room, before = b"", None, None
    if game.scene is None:  # a room takes the place of the one that it was saved from
        found = names.by_name.get(ledger.rooms.get(digest := digest_of(data), ""))
        room = found if type(found) is Spawn else None
    if game.scene is not None or room is not None:
        before = Snapshot(scene, resumer, room, None)
    room_name = own_name(room) if room else None
    rebuilding = Rebuilding(scene, resumer, game, classes)
    before_load = spawner_of(scene).before_load
    carry_over = before_load() if before_load and before else None
    try:
        rebuilding.run(None if game.scene else before.members if before else set())
    except Exception as error:
        outcome = "has been put back as it was"
        try:
            rebuilding.remove_others(and_its_own=True)
            if before is not None:
                back = Rebuilding(scene, resumer, before.game, Classes())
                back.run(None if room is None else set())
                if carry_over:
                    carry_over(back.successors(before))
                _note_ids(scene, back, before.game, room_name)
                back.announce()
        except Exception as second:
            outcome = f"could not be built again either ({brief(second)})"
        cause = str(error) if type(error) is SaveError else f"Building it raised {brief(error)}."
        raise SaveError(f"The save was not loaded, and the game {outcome}:", [cause]) from error
    if carry_over and before:
        carry_over(rebuilding.successors(before))
    if (name := _note_ids(scene, rebuilding, game, room_name)) is not None:
        ledger.rooms[digest] = name
    return rebuilding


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

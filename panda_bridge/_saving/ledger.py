"""The spawns of a scene, and the ids by which its saves know them.

A load spawns afresh, under new names. Each spawn keeps the id that it had in the file, so that a
room which was put away before the load still finds the player.
"""

from __future__ import annotations

from collections.abc import Set
from operator import attrgetter
from weakref import WeakKeyDictionary

from panda3d.core import NodePath

from .._inner_seam import (
    Named,
    Names,
    SceneState,
    Spawn,
    Spawner,
    attachments_on,
    engine_node_of,
    head_of,
    path_of,
)
from ..extension import Scene
from .format import Game
from .values.layouts import SCALARS
from .values.stored import Table


def own_name(spawn: Spawn) -> str:
    """The shortest, since it may also be known as a part of itself."""
    if not spawn.aliases or spawn.name[1:].isdigit():
        return spawn.name
    head = head_of(spawn.name)
    return min((name for name in (spawn.name, *spawn.aliases) if name.startswith(head)), key=len)


def parts_of(spawn: Spawn, names: Names) -> list[tuple[str, Named | None]]:
    """The name of each node that it builds, with its record if it still lives."""
    parts = [(own_name(spawn), names.by_key.get(spawn.key))]
    if spawn.built:
        parts += [(name, names.by_name.get(name)) for name in spawn.built]
    for inner in spawn.inner:
        parts += parts_of(inner, names)[inner.key == spawn.key :]  # its kind may return that node
    return parts


def shared_within(spawn: Spawn) -> list[str]:
    """The names of the shared spawns that its kind made. In a file they are `#1@0` and so on."""
    found = []
    for inner in spawn.inner:
        found += [head_of(inner.name)] * inner.is_shared + shared_within(inner)
    return found


def outermost(named: Named) -> Spawn | None:
    """The spawn that builds a node again. It may have died, as a chest does before its sword."""
    spawn = named if type(named) is Spawn else named.built_by
    while spawn is not None and spawn.outer is not None:
        spawn = spawn.outer
    return spawn


def all_spawns(names: Names, but: Set[Spawn] = frozenset()) -> list[Spawn]:
    """The outermost ones of which anything lives, oldest first."""
    found = dict.fromkeys(map(outermost, names.by_key.values()))
    spawns = [spawn for spawn in found if spawn is not None and spawn not in but]
    spawns.sort(key=attrgetter("age"))
    if len({spawn.age for spawn in spawns}) < len(spawns):  # some have no components
        spawns.sort(key=lambda spawn: (spawn.age, int(head_of(spawn.name)[1:])))
    return spawns


def adopt_scenery_with_components(state: SceneState) -> None:
    """A barrel that play has set on fire is a GameObject of its spawn's from now on."""
    names = state.names
    for key, game_object in state.game_objects.items():
        is_listed = key in names.by_key and outermost(names.by_key[key])
        if is_listed or not attachments_on(game_object):
            continue
        above = (names.by_key.get(each.get_key()) for each in path_of(game_object).get_ancestors())
        for spawn in filter(None, map(outermost, filter(None, above))):
            if spawn.as_built and spawn.as_built.rows_of(engine_node_of(game_object)):
                named = names.by_name[name := names.name_of(game_object)]
                named.built_by, spawn.built = spawn, (*spawn.built, name)
                break


def strays_below(
    members: set[int], state: SceneState, camera: NodePath | None
) -> list[tuple[NodePath, Named, bool]]:
    """The GameObjects that hang below these nodes and that no spawn built.

    Each comes with the nearest of those nodes above it, and with whether it came from outside.
    """
    by_key, game_objects, found = state.names.by_key, state.game_objects, []
    others = [game_objects[key] for key in game_objects.keys() - members]
    aged = [(attachments_on(each)[0].age, path_of(each)) for each in others if attachments_on(each)]
    paths = {path.get_key(): (path, age) for age, path in sorted(aged, key=lambda each: each[0])}
    if camera:
        paths[camera.get_key()] = camera, -1
    for key, (path, age) in paths.items():
        if key in members or (key in by_key and outermost(by_key[key])):
            continue
        for above in [each.get_key() for each in path.get_ancestors()][1:]:
            if above in members:
                spawn = outermost(by_key[above])
                is_older = spawn is not None and age < spawn.age
                has_own_name = key in by_key and not head_of(by_key[key].name)
                found.append((path.get_ancestor(0), by_key[above], is_older or has_own_name))
            if above in members or above in paths:
                break
    return found


class Ledger:
    """What one scene remembers from one save or load to the next."""

    def __init__(self) -> None:
        self.ids: dict[str, str] = {}  # by the name of a spawn, where they differ
        self.heads: dict[str, str] = {}  # the reverse
        # By the digest of a file made with `only`, its spawn's name.
        self.rooms: dict[bytes, str] = {}
        self.stored: Table = {}  # what attributes hold of the rooms that have been saved

    def note(self, head: str, saved_id: str) -> None:
        self.ids[head], self.heads[saved_id] = saved_id, head

    def id_of(self, head: str, spawner: Spawner) -> str:
        if head not in self.ids:
            if head not in self.heads:
                return head
            spawner.count += 1  # a loaded spawn has that id
            self.note(head, f"#{spawner.count}")
        return self.ids[head]

    def head_with(self, saved_id: str) -> str | None:
        return self.heads.get(saved_id, None if saved_id in self.ids else saved_id)

    def room_of(self, game: Game, digest: bytes, names: Names) -> Spawn | None:
        """The spawn that a room's file was saved from, or that has taken its place in a load."""
        if type(found := names.by_name.get(self.rooms.get(digest, ""))) is Spawn:
            return found if any(each.kind == found.kind for each in game.spawns) else None
        found = names.by_name.get(self.head_with(game.room or "") or "")
        for saved in game.spawns:
            if saved.id == game.room and type(found) is Spawn and saved.kind == found.kind:
                pairs = [*zip(saved.args, found.args, strict=False)]
                pairs += [(data, found.kwargs.get(name)) for name, data in saved.kwargs.items()]
                if all(type(data) not in SCALARS or data == value for data, value in pairs):
                    return found
        return None

    def note_game_load(self, heads: dict[str, str]) -> None:
        """`heads` has the name of each new spawn, by its id."""
        self.rooms = {
            digest: heads[saved_id] + name[len(head) :]
            for digest, name in self.rooms.items()
            if (saved_id := self.ids.get(head := head_of(name), head)) in heads
        }
        self.heads, self.ids = heads, dict(zip(heads.values(), heads, strict=True))

    def note_room_load(
        self,
        digest: bytes,
        heads: dict[str, str],
        room: str | None,
        replaced: Spawn | None,
        names: Names,
    ) -> None:
        """Each new spawn keeps its id, unless a living one has that."""
        living = {head_of(spawn.name) for spawn in all_spawns(names)}
        if room is not None:
            earlier = replaced and own_name(replaced)
            self.rooms = {d: room if name == earlier else name for d, name in self.rooms.items()}
            self.rooms[digest] = room
        self.rooms = {d: name for d, name in self.rooms.items() if head_of(name) in living}
        self.ids = {head: saved_id for head, saved_id in self.ids.items() if head in living}
        self.heads = {saved_id: head for head, saved_id in self.ids.items()}
        for saved_id, head in heads.items():
            if self.head_with(saved_id) not in living:
                self.note(head, saved_id)


_ledgers: WeakKeyDictionary[Scene, Ledger] = WeakKeyDictionary()


def ledger_of(scene: Scene) -> Ledger:
    return _ledgers.setdefault(scene, Ledger())

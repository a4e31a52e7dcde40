"""The spawns that a save holds or a load replaces, and their names in a file."""

from __future__ import annotations

import re

from panda3d.core import NodePath

from .._inner_seam import Named, SceneState, Spawn, head_of, path_of
from ..extension import Scene
from .format import Game
from .ledger import all_spawns, ledger_of, own_name, parts_of, shared_within
from .values.stored import references_into

_AFTER_A_NAME = re.compile(r"[/#+]|\Z")
Parts = list[tuple[str, Named | None]]


class Selection:
    """All of a scene's spawns, or those in a room. `keys` are those of their living parts."""

    def __init__(self, scene: Scene, state: SceneState, room: Spawn | None, is_all: bool) -> None:
        self.room = room
        self._spawner, self._names, self._ledger = state.spawner, state.names, ledger_of(scene)
        self.spawns: list[tuple[Spawn, Parts]] = []
        self.others: dict[str, str] = {}  # by id, the kinds of the spawns that a room has named
        self._promoted: dict[str, str] = {}  # inner spawns that are saved without their outer ones
        for spawn in all_spawns(self._names):
            if is_all:
                self.spawns.append((spawn, parts_of(spawn, self._names)))
            elif room is not None:
                self._choose(spawn, room.path)
        self.keys = {named.key for _, parts in self.spawns for _, named in parts if named}
        self._shared_within = {
            head: (spawn, f"@{number}")
            for spawn, _ in self.spawns
            if spawn.inner
            for number, head in enumerate(shared_within(spawn))
        }
        self._is_whole_game = is_all and not self._shared_within

    @staticmethod
    def replaced_by(game: Game, digest: bytes, scene: Scene, state: SceneState) -> Selection:
        room = None if game.scene else ledger_of(scene).room_of(game, digest, state.names)
        return Selection(scene, state, room, is_all=game.scene is not None)

    def _choose(self, spawn: Spawn, room: NodePath) -> None:
        """Keep of a spawn what is in the room. The rest of it counts as gone."""
        names, parts = self._names, parts_of(spawn, self._names)
        inside = {name for name, named in parts if named and room.is_ancestor_of(named.path)}
        if parts[0][0] in inside:  # then so is what it built beside itself, such as a health bar
            for name, named in parts:
                top = names.by_name.get(name.partition("/")[0])
                if named and type(top) is Named and top.path.is_ancestor_of(named.path):
                    inside.add(name)
        elif inside.isdisjoint(spawn.built):
            for inner in spawn.inner if inside else ():
                self._choose(inner, room)
            return
        if spawn.outer is not None:
            self._spawner.count += 1
            self._promoted[own_name(spawn)] = f"#{self._spawner.count}"
        self.spawns.append((spawn, [(n, named if n in inside else None) for n, named in parts]))

    def note_references(self, state: SceneState) -> None:
        """Remember what the rest of the game holds of this room, for when the room is loaded."""

        def name_inside(path: NodePath) -> str:
            is_inside = not self.keys.isdisjoint(map(NodePath.get_key, path.get_ancestors()))
            name = self._names.name_of(path) if is_inside else ""
            return self.name_in_file(name) if head_of(name) else ""

        kinds = {self.name_in_file(parts[0][0]): spawn.kind for spawn, parts in self.spawns}
        outside = [
            each
            for each in state.all_attachments()
            if path_of(each.game_object).get_key() not in self.keys
        ]
        self._ledger.stored = references_into(outside, name_inside, kinds, self._ledger.stored)

    def name_in_file(self, name: str) -> str:
        """For the name of a spawn, or of a node below one."""
        if self._is_whole_game and name[1:].isdigit():  # as most are
            return self._ledger.id_of(name, self._spawner)
        for prefix, saved_id in self._promoted.items():
            if name.startswith(prefix) and _AFTER_A_NAME.match(name, len(prefix)):
                return saved_id + name[len(prefix) :]
        if (head := head_of(name)) in self._shared_within:
            outer, step = self._shared_within[head]
            return self.name_in_file(own_name(outer)) + step + name[len(head) :]
        saved_id = self._ledger.id_of(head, self._spawner)
        if self.room is not None and type(spawn := self._names.by_name.get(head)) is Spawn:
            self.others[saved_id] = spawn.kind
        return saved_id + name[len(head) :]

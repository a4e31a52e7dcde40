"""Finds the nodes that a file names, among those that a load has built and those outside."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from panda3d.core import NodePath

from dxmessaging import AddressError

from .._inner_seam import Names, Spawn, head_of
from ..extension import Scene
from .format import CAMERA, Game
from .ledger import ledger_of, shared_within
from .patches.renaming import Dropped, Renaming


class Finder:
    def __init__(self, scene: Scene, names: Names, game: Game, renaming: Renaming | None) -> None:
        self._scene, self._names, self._game, self._renaming = scene, names, game, renaming
        self._moved: dict[str, str] = {}  # by name, the name in the scene of what a patch has moved
        self.file_format = game.format
        self.others = dict(game.others)  # by id, the kinds of the spawns around a room
        self.listed = {spawned.id: spawned for spawned in game.spawns}
        self.heads: dict[str, str] = {}  # by id, the name of each new spawn
        self.spawns: dict[str, Spawn] = {}  # by id
        self.known: dict[str, NodePath] = {}  # by name: outside nodes, and those that the load made
        self.build_first: Callable[[str], None] | None = None
        """While it is set, it is given the id of a spawn that is wanted before its turn."""

    def find(self, name: str) -> NodePath | None:
        """The living node that has this name in the file."""
        if name in self.known:
            return self.known[name]
        if not (saved_id := head_of(name)):
            path = self._scene.base.camera if name == CAMERA else self._names.find_latest(name)
            return self.known.setdefault(name, path.get_ancestor(0)) if path else None
        if self.build_first and saved_id in self.listed:
            self.build_first(saved_id)
        if (self._moved or self._renaming) and (found := self._after_a_patch(name)) is not None:
            return self._in_the_scene(found)
        return self._in_the_scene(self._name_now(saved_id, name[len(saved_id) :]))

    def _in_the_scene(self, name_now: str | None) -> NodePath | None:
        if not name_now:
            return None
        if (named := self._names.by_name.get(name_now)) is not None:
            return named.path
        with suppress(AddressError):
            return self._names.find(name_now)
        return None

    def has_the_kind(self, saved_id: str, kind: str) -> bool:
        """Whether the spawn with that id, in the file or around the room, is of that kind."""
        if saved_id in self.listed:
            return self.listed[saved_id].kind == kind
        return self.others.setdefault(saved_id, kind) == kind

    def note_moved(self, name: str, path: NodePath) -> None:
        self._moved[name] = self._names.name_of(path)

    def has_moved(self, name: str) -> bool:
        """Whether a patch has given the node, or one above it, another path."""
        return bool(self._moved or self._renaming) and self._after_a_patch(name) is not None

    def is_dropped(self, name: str) -> bool:
        """Whether `renamed` has None for the node, or for one above it."""
        return bool(self._renaming) and self._after_a_patch(name) == ""

    def _after_a_patch(self, name: str) -> str | None:
        """The name in the scene: "" for a node that is dropped, and None if nothing has changed."""
        above = name
        while above:
            if above in self._moved:
                return self._moved[above] + name[len(above) :]
            above = above.rpartition("/")[0]
        spawned = self.listed.get(saved_id := head_of(name))
        if self._renaming is None or not (
            kind := spawned.kind if spawned else self.others.get(saved_id)
        ):
            return "" if self._renaming and saved_id in self._renaming.dropped_spawns else None
        # A node that was renamed twice leads through both entries.
        found, tried = None, {name}
        try:
            while (name := self._renaming.node(name, kind, spawned)) not in tried:
                tried.add(name)
                if self._in_the_scene(found := self._name_now(saved_id, name[len(saved_id) :])):
                    break
        except Dropped:
            return ""
        return found

    def forget_outside_nodes(self) -> None:
        """The old game's hooks may have removed some, such as its health bars."""
        self.known = {name: path for name, path in self.known.items() if head_of(name)}

    def _name_now(self, saved_id: str, rest: str) -> str | None:
        if rest[:1] == "@" and (step := head_of(rest)) and (spawn := self.spawns.get(saved_id)):
            heads = shared_within(spawn)[int(step[1:]) :]
            return heads[0] + rest[len(step) :] if heads else None
        head = self.heads.get(saved_id) or self._head_outside_the_room(saved_id)
        return head and head + rest

    def _head_outside_the_room(self, saved_id: str) -> str | None:
        kind = self.others.get(saved_id)
        head = ledger_of(self._scene).head_with(saved_id) if kind else None
        spawn = self._names.by_name.get(head or "")
        return head if type(spawn) is Spawn and spawn.kind == kind else None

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


class Finder:
    def __init__(self, scene: Scene, names: Names, game: Game) -> None:
        self._scene, self._names, self._game = scene, names, game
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
        if (name_now := self._name_now(saved_id, name[len(saved_id) :])) is None:
            return None
        if (named := self._names.by_name.get(name_now)) is not None:
            return named.path
        with suppress(AddressError):
            return self._names.find(name_now)
        return None

    def forget_outside_nodes(self) -> None:
        """The old game's hooks may have removed some, such as its health bars."""
        self.known = {name: path for name, path in self.known.items() if head_of(name)}

    def find_listed(self, name: str) -> NodePath | None:
        return self.find(name) if head_of(name) in self.listed else None

    def _name_now(self, saved_id: str, rest: str) -> str | None:
        if rest[:1] == "@" and (step := head_of(rest)) and (spawn := self.spawns.get(saved_id)):
            heads = shared_within(spawn)[int(step[1:]) :]
            return heads[0] + rest[len(step) :] if heads else None
        head = self.heads.get(saved_id) or self._head_outside_the_room(saved_id)
        return head and head + rest

    def _head_outside_the_room(self, saved_id: str) -> str | None:
        kind = self._game.others.get(saved_id)
        head = ledger_of(self._scene).head_with(saved_id) if kind else None
        spawn = self._names.by_name.get(head or "")
        return head if type(spawn) is Spawn and spawn.kind == kind else None

"""What play has changed of the nodes that kinds built. The rest is not in a file."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from panda3d.core import NodePath

from dxmessaging import AddressError

from ..._inner_seam import (
    NODE_CLASSES,
    PROPERTIES,
    BuiltNodes,
    Names,
    SceneState,
    Spawn,
    address_of,
    all_data_of,
    engine_node_of,
    head_of,
    settle_body,
)
from ...extension import attempt
from ..finding import Finder
from ..format import Game, SavedNode, Scenery
from ..ledger import outermost
from . import placing
from .actors import restore_actor

_DATA_TYPES = {row.key: row.data_type for row in PROPERTIES}


def checked(key: str, data: Any) -> Any:
    """A property's data as its row takes it. Raises TypeError."""
    if key not in _DATA_TYPES:
        raise TypeError(f"A node has no property {key!r:.50}.")
    try:
        return msgspec.convert(data, _DATA_TYPES[key])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise TypeError(f"Its {key} is {data!r:.80}: {error}.") from None


def _baselines(spawns: Iterable[Spawn]) -> Iterator[tuple[BuiltNodes, NodePath]]:
    """Each with its spawn's path. A room may be saved without the spawn that built it."""
    tops = {top: None for each in spawns if (top := each if each.as_built else outermost(each))}
    return ((top.as_built, top.path) for top in tops if top.as_built)


def _baseline_of(path: NodePath, names: Names) -> BuiltNodes | None:
    """Of the spawn in which a node was made."""
    spawn = names.by_name.get(head_of(names.name_of(path)))
    return spawn.as_built if type(spawn) is Spawn else None


class SceneryRecorder:
    """For one pass of a save. `name_of` gives a node's name in the file."""

    def __init__(
        self,
        game: Game,
        spawns: list[Spawn],
        name_of: Callable[[NodePath], str],
        faults: list[str],
    ) -> None:
        self._by_id = {spawned.id: spawned for spawned in game.spawns}
        self._name_of, self._faults = name_of, faults
        self._baselines = [*_baselines(spawns)]
        self._name_counts: dict[BuiltNodes, Counter[str]] = {}

    def name_inside(self, path: NodePath) -> str:
        """Empty for a node that no saved spawn built, such as a camera that a kind has taken."""
        with suppress(AddressError):
            if head_of(name := self._name_of(path)) in self._by_id:
                return name
        return ""

    def _entry(self, name: str, built: BuiltNodes, index: int) -> Scenery:
        if built not in self._name_counts:
            self._name_counts[built] = Counter(row[3][0] for row in built.rows)
        is_lone = self._name_counts[built][built.rows[index][3][0]] == 1
        scenery = self._by_id[head := head_of(name)].scenery
        return scenery.setdefault(name[len(head) :], Scenery(lone=is_lone))

    def _is_listed(self, name: str) -> bool:
        return name[len(head := head_of(name)) :] in self._by_id[head].objects

    def note_gone(self, in_file: Callable[[str], str]) -> None:
        """One whose namesake has taken its place was only made again, as a label's text may be."""
        for built, _ in self._baselines:
            successors = built.successors() if built.gone else {}
            for index, (own_name, _) in built.gone.items():
                parent = built.rows[index][1]
                went_with_its_parent = parent >= 0 and built.rows[parent][0] is None
                if went_with_its_parent or head_of(name := in_file(own_name)) not in self._by_id:
                    continue
                if self._is_listed(name):
                    continue
                if index in successors:
                    self._note_all_of(name, successors[index])
                else:
                    self._entry(name, built, index).gone = True

    def _note_all_of(self, name: str, node: Any) -> None:
        with suppress(TypeError):  # a load then leaves it as it is made
            data = {key: checked(key, each) for key, each in all_data_of(node).items()}
            self._by_id[head := head_of(name)].made[name[len(head) :]] = data

    def note_made_later(self, held: dict[str, NodePath], names: Names) -> None:
        """Of the nodes that attributes hold, those that no kind built. A `start` may have."""
        for name, path in held.items():
            if (built := _baseline_of(path, names)) is None or head_of(name) not in self._by_id:
                continue
            path = NodePath.get_ancestor(path, 0)
            if self._is_listed(name) or built.rows_of(path.node()):
                continue
            # Its transform is for the parent under which a hook would make it again.
            if path.has_parent() and self.name_inside(path.get_parent()) == name.rpartition("/")[0]:
                self._note_all_of(name, path.node())

    def note_displaced(self, place_of: Callable[[NodePath], SavedNode | None]) -> None:
        """`place_of` gives None for a node that has left the room which is being saved."""
        for built, top in self._baselines:
            for index in built.displaced():
                path = built.path_of(index, top)
                if (name := self.name_inside(path)) and not self._is_listed(name):
                    entry = self._entry(name, built, index)
                    entry.place = place_of(path)
                    entry.gone = entry.place is None

    def note_changes(self, placed: set[int]) -> None:
        """`placed` has the addresses of the nodes whose places the file has already."""
        for built, top in self._baselines:
            names: dict[int, str] = {}
            for index, row, _, data in built.changes(placed):
                if index not in names:
                    names[index] = self.name_inside(built.path_of(index, top))
                try:
                    if names[index]:
                        changes = self._entry(names[index], built, index).changes
                        changes[row.key] = checked(row.key, data)
                except TypeError as error:
                    self._faults.append(f"{built.path_of(index, top)}: {error}")

    def is_as_built(self, path: NodePath, names: Names) -> bool:
        built = _baseline_of(path, names)
        return built is not None and built.is_as_built(path.node())


class SceneryLoader:
    """Gives the nodes their looks and places. What the file does not list was as it is built."""

    def __init__(
        self, game: Game, finder: Finder, state: SceneState, errors: list[BaseException]
    ) -> None:
        self._game, self._finder, self._state, self._errors = game, finder, state, errors
        self._changed: list[tuple[NodePath, dict[str, Any]]] = []
        self._places_only: set[int] = set()  # the keys of the nodes whose records hold no transform
        self._with_new_parents: dict[str, NodePath] = {}  # by name

    def _baselines(self) -> list[tuple[BuiltNodes, NodePath]]:
        """None for format 1, which holds no scenery: what a `start` does to that must stand."""
        return [*_baselines(self._finder.spawns.values())] if self._game.format > 1 else []

    def add(self, name: str, path: NodePath, saved: Scenery) -> None:
        self._changed.append((path, saved.changes))
        if saved.place is not None:
            self._places_only.add(path.get_key())
        if "transform" in saved.changes and saved.place is None and self._finder.has_moved(name):
            self.note_new_parent(name, path)

    def note_new_parent(self, name: str, path: NodePath) -> None:
        """A patch has given it one, and the saved transform is relative to the old one."""
        self._with_new_parents[name] = path

    def exposed_in_play(self) -> list[str]:
        """The names of the nodes that follow joints, and that the file must make again."""
        return [
            joint.node
            for spawned in self._game.spawns
            for actor in spawned.actors.values()
            for joint in actor.joints
            if (owner := self._finder.listed.get(head := head_of(joint.node)))
            and (saved := owner.objects.get(joint.node[len(head) :]))
            and saved.plain
        ]

    def put_back_the_displaced(self, listed: set[int]) -> None:
        """Undo a hook's stashing and reparenting, for the nodes whose keys are not listed."""
        for built, top in self._baselines():
            for index in built.displaced():
                path, (_, parent, is_stashed, _) = built.path_of(index, top), built.rows[index]
                if path.get_key() in listed or built.rows[parent][0] is None:
                    continue
                above = built.path_of(parent, top)
                if path.get_parent() != above and not path.is_ancestor_of(above):
                    attempt(self._errors, path.reparent_to, above)
                if path.is_stashed() is not is_stashed:
                    attempt(self._errors, placing.set_stashed, path, is_stashed)

    def restore(self, nodes: list[tuple[NodePath, int, SavedNode]], is_final: bool) -> None:
        """It is done once for the `start` hooks to see, and then over what they have done."""
        game_objects = self._state.game_objects
        placed = [
            (path, engine_node_of(game_objects[key]) if key in game_objects else path.node(), saved)
            for path, key, saved in nodes
            if key not in self._places_only
        ]
        addresses = {address_of(node) for _, node, _ in placed}
        changed = {address_of(path.node()): changes for path, changes in self._changed}
        for path, _, saved in placed:  # first, since play's changes came after the flattening
            placing.flatten_again(path, saved)
        made = self._made_later() if is_final else []
        if is_final:
            self._undo_the_hooks(addresses, changed)
        for path, changes in (*self._changed, *made):
            for row, _ in NODE_CLASSES[type(node := path.node())].properties:
                if row.key in changes:
                    row.write(node, checked(row.key, changes[row.key]))
        for path, node, saved in placed:
            placing.restore(path, node, saved, self._game.format)
        for name, path in sorted(self._with_new_parents.items(), key=lambda each: len(each[0])):
            is_placed = (address := address_of(path.node())) in addresses
            old_parent = self._finder.find(name.rpartition("/")[0])
            if old_parent and (is_placed or "transform" in changed.get(address, ())):
                placing.keep_its_place(path, old_parent)
        if is_final:
            self._settle_the_bodies()
            self._restore_the_actors()

    def _made_later(self) -> list[tuple[NodePath, dict[str, Any]]]:
        spawns, find = self._game.spawns, self._finder.find
        found = [
            (find(each.id + rest), data) for each in spawns for rest, data in each.made.items()
        ]
        return [(path, data) for path, data in found if path is not None]

    def _undo_the_hooks(self, placed: set[int], changed: dict[int, dict[str, Any]]) -> None:
        """A gate that `start` hides, and that play has shown since, is not in the file."""
        for built, _ in self._baselines():
            for index, row, data, _ in [*built.changes(placed)]:
                if row.key not in changed.get(address_of(node := built.rows[index][0]), ()):
                    attempt(self._errors, row.write, node, data)

    def _settle_the_bodies(self) -> None:
        """A load is a jump, so no body has come from where it was built."""
        if "panda3d.bullet" in sys.modules:
            for built, _ in _baselines(self._finder.spawns.values()):
                for node, *_ in built.rows:
                    if hasattr(node, "set_transform_dirty"):
                        settle_body(node)

    def _restore_the_actors(self) -> None:
        for spawned in self._game.spawns:
            for rest, saved in spawned.actors.items():
                path = self._finder.find(spawned.id + rest)
                if path is not None and (actor := self._state.actor_at(path)):
                    attempt(self._errors, restore_actor, actor, saved, self._finder.find)

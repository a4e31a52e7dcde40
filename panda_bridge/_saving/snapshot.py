"""Looks at a scene, and gives what a file holds of it. It runs none of the game's code."""

from __future__ import annotations

import random
import struct
from operator import itemgetter
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError

from .._inner_seam import (
    Attachment,
    SceneState,
    Spawn,
    actors,
    address_of,
    attachments_on,
    engine_node_of,
    head_of,
    listeners,
    shown_path,
    work,
)
from ..extension import Scene
from .format import FORMAT, Component, Game, SavedNode, SavedScene, SavedSpawn
from .ledger import ledger_of, own_name, strays_below
from .network import note_network
from .news import note_news
from .selection import Parts, Selection
from .values.game_code import GameCode
from .values.holders import Holders
from .values.layouts import Layout
from .values.packing import Packer
from .work.posts import note_posts
from .work.recording import WorkRecorder
from .work.unowned import nodes_in_unowned_lerps
from .world import placing
from .world.actors import note_actor
from .world.scenery import SceneryRecorder

RANDOM_STATE = struct.Struct("<625I")
_NOTHING_SPAWNED = (
    "Only what is spawned is saved, and this scene has GameObjects but no spawn. Put the function "
    "that builds your level in scene.kinds, and call scene.spawn."
)


class Snapshot:
    """After `take`, it has `game`, the `faults` that keep that from being whole, and `warnings`."""

    def __init__(self, scene: Scene, state: SceneState, selection: Selection) -> None:
        self._scene, self._state, self._selection = scene, state, selection
        self._names, self._dying, self._room = state.names, state.dying_keys(), selection.room
        self._is_removing, self._to_destroy_later = state.is_removing, state.to_destroy_later

    def take(self, version: object, summary: object) -> None:
        """Once more for as long as a pass finds that two places share a value."""
        shared: dict[int, object] = {}
        code, in_file = GameCode(self._scene), self._selection.name_in_file
        living = filter(None, map(self._state.game_objects.get, self._selection.keys - self._dying))
        attachments = [a for each in living for a in attachments_on(each) if a.is_live]
        self._work = WorkRecorder(self._state, attachments)
        holders = Holders(self._state, attachments, self._scene.base, code)
        while True:
            self._packer = Packer(self._scene, self._names, code, in_file, shared)
            self._packer.holders, self._packer.stored = holders, ledger_of(self._scene).stored
            self._packer.dying, self.faults = self._dying, self._packer.faults
            self.warnings: dict[str, None] = {}
            self.game = Game(FORMAT, version, None, [], summary, values=self._packer.values)
            self._take()
            if not (self._packer.found_more_shared() or self._work.needs_another_pass):
                break

    def _take(self) -> None:
        """Fill `game` with the selected spawns, their work and their news."""
        game, state, packer, selection = self.game, self._state, self._packer, self._selection
        self._spots: dict[int, tuple[str, int, bool, int | None]] = {}
        self._parents: list[tuple[NodePath, str]] = []
        self._placed: set[int] = set()  # the addresses of the nodes whose transforms are saved
        self._added: list[tuple[int, int, Component | None]] = []
        if not selection.spawns and any(map(attachments_on, state.game_objects.values())):
            self.faults.append(_NOTHING_SPAWNED)
        if self._room is None:
            game.scene = self._saved_scene()
        self._work.number(packer)
        game.spawns = [self._spawned(spawn, parts) for spawn, parts in selection.spawns]
        self._number_the_added()
        self._note_strays()
        self._note_scenery()
        note_news(game, state, packer, self._is_saved)
        game.work = self._work.pack()
        lerped = filter(self._is_saved, nodes_in_unowned_lerps())
        game.unowned_lerps = sorted({*map(packer.saved_name, lerped)})
        note_posts(game, state, packer, selection.keys - self._dying)
        self._note_pairs()
        if state.host is not None:
            note_network(game, state.host, packer, self._is_saved)
        game.methods = {each.name: each.own_methods for each in packer.layouts.values()}
        game.attributes = {each.name: each.recorded for each in packer.layouts.values()}
        if game.scene is not None:
            game.scene.spawned = state.spawner.count
        elif self._room is not None:
            game.room = head_of(selection.name_in_file(own_name(self._room)))
            own_ids = {spawned.id for spawned in game.spawns}
            game.others = {k: kind for k, kind in selection.others.items() if k not in own_ids}

    def _saved_scene(self) -> SavedScene:
        _, numbers, gauss = random.getstate()
        time, since_fixed_step, since_update = self._state.clock_record()
        random_state = RANDOM_STATE.pack(*numbers).hex()
        return SavedScene(time, since_fixed_step, 0, random_state, gauss, since_update)

    def _number_the_added(self) -> None:
        """Give each component that was added in play its turn among the spawns."""
        if self._added:
            self._added += [(spawn.age, -1, None) for spawn, _ in self._selection.spawns]
            for turn, (_, _, component) in enumerate(sorted(self._added, key=itemgetter(0, 1))):
                if component is not None:
                    component.added = turn

    def _spawned(self, spawn: Spawn, parts: Parts) -> SavedSpawn:
        in_file = self._selection.name_in_file
        spawned = SavedSpawn(in_file(parts[0][0]), spawn.kind, {}, shared=spawn.is_shared)
        if spawn.args or spawn.kwargs:
            pack, label = self._packer.pack_or_note, f"An argument of spawn({spawn.kind!r})"
            fix = "Give a kind only data and nodes, and bind the rest with functools.partial."
            spawned.args = [pack(each, label, fix) for each in spawn.args]
            spawned.kwargs = {name: pack(each, label, fix) for name, each in spawn.kwargs.items()}
        for name, named in parts:
            is_gone = named is None or named.key in self._dying
            rest = "" if named is spawn else in_file(name)[len(spawned.id) :]
            spawned.objects[rest] = None if is_gone else self._part(named, spawn)
        return spawned

    def _part(self, named: Any, spawn: Spawn) -> SavedNode:
        state, first = self._state, named.first_components
        game_object = state.game_objects.get(named.key)
        node = engine_node_of(game_object) if game_object else named.path.node()
        saved = self._saved_node(named.path, named.key, node)
        present = attachments_on(game_object) if game_object else ()
        if present is first and spawn.outer is None and not self._is_removing:
            saved.components = [self._component(each, False) for each in present]
        else:
            saved.components = self._changed_components(first, present, spawn)
        if game_object in self._to_destroy_later:
            saved.dying = True
        return saved

    def _place_of(self, path: NodePath, key: int) -> SavedNode:
        if (spot := self._spots.get(key) or self._survey(path, key)) is None:
            return SavedNode(None)
        return SavedNode(spot[0], spot[1], stashed=spot[2], arrival=spot[3])

    def _saved_node(self, path: NodePath, key: int, node: object) -> SavedNode:
        saved = self._place_of(path, key)
        self._placed.add(address_of(node))
        try:
            placing.note(node, key, saved)
        except ValueError as error:
            self.faults.append(f"{shown_path(path)} has {error} in its transform or velocity.")
        return saved

    def _unbuilt_node(self, path: NodePath) -> SavedNode:
        """No kind builds it, so nothing else tells whether it is hidden."""
        saved = self._saved_node(path, path.get_key(), path.node())
        saved.hidden, saved.plain = path.node().is_overall_hidden(), True
        return saved

    def _survey(self, path: NodePath, key: int) -> tuple[str, int, bool, int | None] | None:
        """Note the places of a node and its siblings, among those of them that are saved."""
        try:
            if not (parent := path.get_parent()) or not (name := self._packer.saved_name(parent)):
                return None
        except AddressError:
            return None
        self._parents.append((parent, name))
        keys, count = placing.children_of(parent)
        places = {each: place for place, each in enumerate(keys)}
        arrived, arrivals = self._state.arrival_order(parent), {}
        if arrived != keys and (by_place := sorted(arrived, key=places.__getitem__)) != arrived:
            arrivals = dict(zip(arrived, map(places.__getitem__, by_place), strict=True))
        for each, place in places.items():
            self._spots[each] = name, place, place >= count, arrivals.get(each)
        return self._spots[key]

    def _note_scenery(self) -> None:
        """What play has changed of each node that a kind built, and the Actors."""
        selection, self._by_id = self._selection, {each.id: each for each in self.game.spawns}
        spawns = [spawn for spawn, _ in selection.spawns]
        scenery = SceneryRecorder(self.game, spawns, self._packer.saved_name, self.faults)

        def follower(path: NodePath) -> str:
            if name := scenery.name_inside(path):
                self._parents.append((path, name))
            return name

        for actor in actors.living():
            if self._is_saved(path := actor.get_ancestor(0)):
                name = self._packer.saved_name(path)
                if spawned := self._by_id.get(head := head_of(name)):
                    spawned.actors[name[len(head) :]] = note_actor(actor, follower)
        scenery.note_gone(selection.name_in_file)
        scenery.note_displaced(self._place_in_the_room)
        self._note_plain_parents(scenery)
        scenery.note_changes(self._placed)
        scenery.note_made_later(self._packer.held_nodes, self._names)

    def _place_in_the_room(self, path: NodePath) -> SavedNode | None:
        saved = self._place_of(path, path.get_key())
        has_left = self._room and saved.parent and head_of(saved.parent) not in self._by_id
        return None if has_left else saved

    def _note_plain_parents(self, scenery: SceneryRecorder) -> None:
        """A pivot that play has made, or flattened, moves the GameObjects below it."""
        for path, name in self._parents:  # which grows meanwhile
            key, head = path.get_key(), head_of(name)
            is_in_room = self._room is None or self._room.path.is_ancestor_of(path)
            if key not in self._selection.keys and head in self._by_id and is_in_room:
                if scenery.is_as_built(path, self._names):
                    self._place_of(path, key)  # which goes on to its own parent
                else:
                    spawned, rest = self._by_id[head], name[len(head) :]
                    spawned.objects[rest] = self._unbuilt_node(path)
                    if rest in spawned.scenery:  # the fuller record takes the place of that one
                        spawned.scenery[rest].place = None

    def _note_strays(self) -> None:
        camera = self._scene.base.camera
        for path, above, is_outsider in strays_below(self._selection.keys, self._state, camera):
            if is_outsider and not head_of(name := self._packer.saved_name(path)):
                self.game.riders[name] = self._unbuilt_node(path)
            if path != camera and path.get_key() not in self._dying:
                self.warnings.setdefault(
                    f"The GameObject {self._names.text_of(path)!r} in "
                    f"{self._names.text_of(above.path)!r} is not saved, since no spawn built it. "
                    "Make it with scene.spawn, or in its spawn's kind or an `awake` there."
                )

    def _changed_components(self, first: Any, present: Any, spawn: Spawn) -> list[Component]:
        """`first` are the attachments that the kind made, and `present` those that there are."""
        first = [each for each in first if each.age < spawn.last_age]
        components = [
            self._component(each, False)
            if each.is_live
            else Component(self._packer.layouts[each.blueprint.cls].name, removed=True)
            for each in first
        ]
        for each in present:
            if each not in first and each.is_live:
                components.append(self._component(each, True))
                self._added.append((each.age, 0, components[-1]))
        return components

    def _component(self, attachment: Attachment, is_added: bool) -> Component:
        component, layout = attachment.component, self._packer.layouts[attachment.blueprint.cls]
        saved = Component(layout.name)
        others = self._packer.attributes(component, layout, saved)
        if not layout.expected <= vars(component).keys():
            saved.deleted = layout.deleted_from(component)
        saved.enabled, has_started, saved.spent = attachment.record()
        if not has_started:
            saved.start = "due"
        saved.token = listeners.token_state(attachment)
        if attachment.scope is not None:
            saved.changed = (*sorted(work.changed_set_up(attachment)),)
        if is_added:
            self._check_added(component, layout, saved, others)
        return saved

    def _check_added(self, added: Any, layout: Layout, saved: Component, others: list[str]) -> None:
        """No kind makes it again, so all that it was given must be data."""
        own, lacking = layout.attributes_of(added), layout.lacking(saved.fields | saved.extra)
        lost = [
            n for n in others if n in layout.parameters and own[n] != layout.parameters[n].default
        ]
        if lacking:  # so its constructor cannot be called
            made = layout.set_by_constructor
            lost += [name for name in own if name in made and (name in others or not layout[name])]
        for name in lost:
            if not name.startswith("_dx_") and name != "enabled":
                self.faults.append(
                    f"{layout.cls.__name__}.{name} is not saved, and no kind makes it again, since "
                    "that component was added in play. Set it in `awake`, or attach it in a kind."
                )

    def _is_saved(self, path: NodePath) -> bool:
        """Whether a node is, or is a plain part of, one that is saved."""
        for each in path.get_ancestors():
            if (key := each.get_key()) in self._selection.keys:
                return key not in self._dying and bool(head_of(self._packer.saved_name(path)))
        return False

    def _note_pairs(self) -> None:
        for label, now, _ in self._state.pairs:
            for first, second in now():
                if self._is_saved(first):
                    pair = self._packer.saved_name(first), self._packer.saved_name(second)
                    self.game.pairs.setdefault(label, []).append(pair)

"""Calls a kind's function, and keeps what it takes to call that again."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import get_ident
from types import NoneType
from typing import Any
from weakref import WeakSet

from panda3d.core import NodePath, Point2, Point3, Vec2, Vec3

from dxmessaging import MessagingError
from dxmessaging._for_bridge import brief, field_names, is_record, number_count

from .._graph.links import ancestor_of, is_empty
from .._objects.game_object import GameObject
from .._objects.store import Store
from .._work.handle import setting_up
from .as_built import BuiltNodes, Row, read_rows
from .changes import Watch
from .names import Building, Names
from .records import Named, Spawn, escaped, head_of

_UNCHANGING = frozenset((NoneType, bool, int, float, str, bytes, GameObject))
_Call = tuple[str, tuple[Any, ...], dict[str, Any] | None, int]
"""A kind, its arguments, its keyword arguments, and the registry's next age before the call."""
_Note = tuple[str, _Call, int, tuple[Any, ...], list[Row]]
"""A spawn's name, its call, the registry's next age after it, its components and its nodes."""
_SHOWBASE_PREFIXES = ("render", "aspect2d", "pixel2d", "a2d", "cam")
_VECTORS = frozenset((Point2, Point3, Vec2, Vec3))  # the commonest, to be quick
_spawners: WeakSet[Spawner] = WeakSet()


class Spawner:
    """One scene's kinds, spawns and names."""

    def __init__(self, store: Store) -> None:
        self.kinds: dict[str, Callable[..., NodePath | GameObject]] = {}
        self.names = Names(store.mirror)
        self.watch = Watch(self.names)
        self.failures: list[Building] | None = None
        """If it is a list, it gains what each kind that raises had built."""
        self.count = 0
        """The number in the latest name."""
        self._store, self._registry = store, store.connection._registry
        self._spare: Building | None = None
        self._as_they_are = {*_UNCHANGING}  # the classes of the arguments that need no copy
        # Until a name is needed, a spawn that is one GameObject is only noted, by its key.
        self._notes: dict[int, _Note] | None = {}
        store.named, store.on_named_end = self._notes, self._drop_note
        store.on_nodes_kept, self.watch.on_begin = self._keep_names, self._record_the_noted
        self.names.on_name_ended.append(self._let_go_of_the_node)
        _spawners.add(self)

    def _let_go_of_the_node(self, named: Named) -> None:
        if type(named) is Spawn and named.outer is None:
            return
        by_name = self.names.by_name
        spawn = named if type(named) is Spawn else by_name.get(head_of(named.name))
        while type(spawn) is Spawn and spawn.outer:  # a shared inner spawn heads its own names
            spawn = spawn.outer
        if type(spawn) is Spawn and spawn.as_built:
            parent = by_name.get(named.name.rpartition("/")[0])
            above = parent.path.node() if parent and parent.path else None
            spawn.as_built.note_removed(named.path.node(), named.name, above)

    def _drop_note(self, key: int) -> None:
        if self._notes:
            del self._notes[key]
        self.names.mark_removed(key)

    def _record_the_noted(self) -> None:
        if (notes := self._notes) is None:
            return
        store, names, self._notes = self._store, self.names, None
        store.named, store.on_named_end = names.by_key, names.mark_removed
        for key, (name, (kind, args, kwargs, age), last_age, components, rows) in notes.items():
            spawn = Spawn(name, store.game_objects[key]._key)
            spawn.kind, spawn.args, spawn.kwargs = kind, args, kwargs or {}
            spawn.age, spawn.last_age, spawn.first_components = age, last_age, components
            spawn.outer, spawn.inner, spawn.built, spawn.is_shared = None, (), (), False
            names.by_key[key] = names.by_name[name] = spawn
            spawn.as_built = BuiltNodes(rows)
        self._catch_up([names.by_key[key] for key, note in notes.items() if len(note[4]) > 1])

    def _catch_up(self, spawns: list[Any]) -> None:
        """Name what play has done to these spawns' plain nodes while nothing was watching."""
        in_place = {address for each in spawns for address in each.as_built.addresses_in_place()}
        for spawn in spawns:
            top, built = spawn.path, spawn.as_built
            built.stand_in_for_lost_instances(in_place)
            dropped = built.dropped()
            renamed = [index for index, row, _, _ in built.changes() if row.key == "name"]
            built.name_as_built(self.names, top, built.displaced() + renamed)
            for path in [built.path_of(index, top) for index in dropped]:
                self.watch.removed(path)

    def spawns(self) -> list[Spawn]:
        """Those that live, in the order in which their kinds returned."""
        self._record_the_noted()
        return [named for named in self.names.by_key.values() if type(named) is Spawn]

    def is_spawn(self, key: int) -> bool:
        return key in (self._notes or ()) or type(self.names.by_key.get(key)) is Spawn

    def spawn(
        self, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any], name: str | None = None
    ) -> NodePath:
        """Call a kind's function, and keep the kind and a copy of its arguments.

        `name` is for a spawn that another machine numbers. It begins with `@`.
        """
        store, names = self._store, self.names
        if store.main_thread.closed or get_ident() != store.main_thread.ident:
            store.main_thread.require_open("spawn")
        if (build := self.kinds.get(kind) if type(kind) is str else None) is None:
            raise MessagingError(
                f"There is no kind {brief(kind)}, only {brief(sorted(self.kinds))}. Add its "
                f"function first: scene.kinds[{brief(kind)}] = …"
            )
        outer = names.building[-1] if names.building and name is None else None
        if outer is not None:
            name = names.next_name_in(outer, "#", kind)
        elif name is None:
            self.count += 1
            name = f"#{self.count}"
        needs_no_copy = self._as_they_are.issuperset(map(type, args))
        kept_args = args if needs_no_copy else self._captured_args(args)
        call = kind, kept_args, _captured(kwargs) if kwargs else None, self._registry.next_age
        building, self._spare = self._spare or Building(name), None
        building.name = name
        names.building.append(building)
        setting_up.append(build)
        earlier, store.new_game_objects = store.new_game_objects, building.game_objects
        try:
            built = build(*args, **kwargs)
        except BaseException:
            if self.failures is not None:
                self.failures.append(building)
            raise
        finally:
            names.building.pop()
            setting_up.pop()
            store.new_game_objects = earlier
        if outer is None and (node := self._try_short_note(building, call, built)) is not None:
            return node
        return self._record_in_full(building, call, built, outer)

    def _try_short_note(self, building: Building, call: _Call, built: object) -> NodePath | None:
        """Only note a spawn that is one GameObject, and give its node. None if it needs more."""
        if self._notes is None or len(made := building.game_objects) != 1:
            return None
        given = (only := made[0])._given
        if not given or (built is not only and built is not given[0]):
            return None
        if is_empty(node := (only._node if built is only else None) or given[0]):
            return None
        rows = read_rows([only._engine_node])
        self._notes[only._id] = building.name, call, self._registry.next_age, only._members, rows
        made.clear()
        self._spare = building
        return node

    def _record_in_full(
        self, building: Building, call: _Call, built: object, outer: Building | None
    ) -> NodePath:
        """Keep a whole record of a spawn, unless it has been removed already. Gives its node."""
        self._record_the_noted()
        node = built.node if isinstance(built, GameObject) else built
        if not isinstance(node, NodePath):
            raise TypeError(
                f"The function for {call[0]!r} must return its node, not {brief(built)}."
            )
        if is_empty(node) or getattr(built, "destroyed", False) or self._store.main_thread.closed:
            return node
        spawn = self._file_names(building, ancestor_of(node, 0))
        spawn.kind, spawn.args, kwargs, spawn.age = call
        spawn.kwargs, spawn.last_age = kwargs or {}, self._registry.next_age
        if outer is not None:
            outer.inner.append(spawn)
        else:
            self._note_as_built(spawn, building)
        return node

    def _note_as_built(self, spawn: Spawn, building: Building) -> None:
        tops = [spawn.path]
        if building.families:  # it may have built something beside its own node
            found = filter(None, map(self.names.by_key.get, building.placed))
            beside = [each for each in found if "+" in each.name and "/" not in each.name]
            tops += [b.path for b in beside if not spawn.path.is_ancestor_of(b.path)]
        due = [*spawn.inner]
        for inner in due:  # which grows meanwhile
            due += inner.inner
            is_read = any(top.is_ancestor_of(inner.path) for top in tops)
            if inner.key in self.names.by_key and not is_read:
                tops.append(inner.path)
        spawn.as_built = BuiltNodes(read_rows([top.node() for top in tops]))
        self.watch.settle(building.placed)

    def _captured_args(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Copy the arguments, and remember which classes need no copy."""
        kept = (*map(_captured, args),)
        for argument, copied in zip(args, kept, strict=True):
            if copied is argument and not isinstance(argument, NodePath | tuple):
                self._as_they_are.add(type(argument))
        return kept

    def _file_names(self, building: Building, path: NodePath) -> Spawn:
        """Make the record of a spawn whose kind has returned this node, and file its names."""
        names, spawn = self.names, Spawn(building.name, path)
        spawn.outer, spawn.inner, spawn.built, spawn.is_shared = None, (*building.inner,), (), False
        spawn.as_built = None
        for inner in spawn.inner:
            inner.outer, inner.as_built = spawn, None
        made, placed = building.game_objects, building.placed
        is_alone = len(made) == 1 and made[0]._id == spawn.key and placed.keys() <= {spawn.key}
        if (known := names.by_key.get(spawn.key)) is not None:
            self._take_over(spawn, known)
        elif self.watch.is_on:
            names.unmark_removed(spawn.key)
            if is_alone and not building.families:  # so it has no namesakes to be counted among
                spawn.aliases = (f"{building.name}+{escaped(names.text_of(path))}",)
            else:
                spawn.aliases = (names.next_name_in(building, "+", names.text_of(path)),)
        names.by_key[spawn.key] = names.by_name[spawn.name] = spawn
        for alias in spawn.aliases:
            names.by_name[alias] = spawn
        if (own := self._store.game_objects.get(spawn.key)) is not None:
            spawn.first_components = own._members
        else:
            self.watch.has_plain_spawns = True
        if not is_alone:
            self._name_parts(spawn, building)
        return spawn

    def _take_over(self, spawn: Spawn, known: Named) -> None:
        """Replace the record that the spawn's node has already, and keep both names.

        That record comes from the node's own `awake`, an inner spawn, or a life in a pool.
        """
        if type(known) is Spawn and known not in spawn.inner:
            raise MessagingError(
                f"{spawn.path} was spawned before. A kind must build a new node each time."
            )
        spawn.families, spawn.family = known.families, known.family
        spawn.aliases = (known.name, *known.aliases)
        if known.name.startswith((spawn.name + "+", spawn.name + "#")):
            spawn.name, spawn.aliases = known.name, (spawn.name, *known.aliases)
        del self.names.by_key[spawn.key]

    def _name_parts(self, spawn: Spawn, building: Building) -> None:
        """Name the other nodes and GameObjects that a spawn's kind has built."""
        names, was_watching = self.names, self.watch.is_on
        self.watch.begin()
        # The kind has not built the nodes that it only listens to, nor ShowBase's own.
        made = [
            each
            for each in building.game_objects
            if each._given and not self._is_showbase_node(each)
        ]
        for path in building.placed.values() if was_watching else [each._key for each in made]:
            # What it built beside its own node, such as a health bar on the screen.
            above = [each.get_key() for each in path.get_ancestors()]
            is_below = any(key == spawn.key or key in building.placed for key in above[1:])
            is_there = path.has_parent() or path in names.mirror.links
            if is_there and not (is_below or above[0] in names.by_key or names.is_removed(path)):
                names.assign_name_in(building, path.get_ancestor(0))
        built, head = [], head_of(building.name)
        for each in made:
            if each._id != spawn.key and head_of(name := names.name_of(each)) == head:
                part = names.by_name[name]
                part.built_by, part.first_components = spawn, each._members
                built.append(name)
        spawn.built = (*built,)
        for inner in spawn.inner:  # the outer kind may have added components to these
            for key in keys_of(inner, names):
                if (game_object := self._store.game_objects.get(key)) is not None:
                    names.by_key[key].first_components = game_object._members

    def _is_showbase_node(self, game_object: GameObject) -> bool:
        text = self.names.text_of(path := game_object._key)
        return (
            text.startswith(_SHOWBASE_PREFIXES) and vars(self._store.scene.base).get(text) == path
        )

    def _keep_names(self) -> None:
        """GameObjects end and leave their nodes, so the wrappers must end those nodes' names."""
        if self.names.by_key or self._notes:
            self.watch.begin()


@contextmanager
def not_counted_as_play(top: NodePath) -> Iterator[None]:
    """Around flattening, which changes nodes in ways that a save could not give back one by one."""
    keys = [*map(NodePath.get_key, (*top.get_ancestors(), *top.find_all_matches("**/*;+s")))]
    spawners = [each for each in _spawners if each._store.main_thread.is_current()]
    for spawner in spawners:
        if spawner._notes and not spawner._notes.keys().isdisjoint(keys):
            spawner.watch.begin()
    found = [each.names.by_key.get(key) for each in spawners for key in keys]
    built = [each.as_built for each in found if type(each) is Spawn and each.as_built]
    before = read_rows([top.node()]) if built else []
    yield
    for each in built:
        each.ignore_flattening(before)


def keys_of(spawn: Spawn, names: Names) -> list[int]:
    """The keys of a spawn's living nodes: its own, its parts', and its inner spawns'."""
    keys = [spawn.key] if spawn.key in names.by_key else []
    keys += [part.key for part in map(names.by_name.get, spawn.built) if part is not None]
    for inner in spawn.inner:
        keys += keys_of(inner, names)
    return keys


def _captured(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """A copy that later changes do not reach. Nodes and components are themselves."""
    cls: Any = type(value)
    if cls in _UNCHANGING:
        return value
    if cls in _VECTORS:
        return cls(value)
    copies = {} if copies is None else copies
    if id(value) not in copies:
        copies[id(value)] = value  # for where it holds itself
        with suppress(RecursionError):  # which a save or a message would refuse anyway
            copies[id(value)] = _copy_of(value, cls, copies)
    return copies[id(value)]


def _copy_of(value: Any, cls: Any, copies: dict[int, Any]) -> Any:
    if cls in (list, tuple, set):
        return cls(_captured(item, copies) for item in value)
    if cls is dict:
        return {key: _captured(item, copies) for key, item in value.items()}
    if isinstance(value, NodePath):
        return ancestor_of(value, 0) if cls is NodePath and value else value
    if hasattr(value, "_dx_attachment"):
        return value
    if number_count(cls):
        return cls(value)
    if not is_record(cls) or cls.__eq__ is object.__eq__:
        return value
    made = copy.copy(value)
    for name in {*(field_names(cls) or ())}.intersection(dir(value)):
        object.__setattr__(made, name, _captured(getattr(value, name), copies))
    return made

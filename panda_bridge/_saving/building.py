"""Spawns what a checked file lists, and pairs each node and component with its record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from os.path import basename
from traceback import extract_tb
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import CodecError

from .._inner_seam import (
    Attachment,
    SceneState,
    Spawn,
    attachment_of,
    attachments_on,
    head_of,
    path_of,
    set_enabled_before_attach,
)
from ..extension import MessageAwareComponent, Scene, attempt
from .files import NOT_LOADED, SaveError
from .finding import Finder
from .format import Component, Game, SavedNode, SavedSpawn
from .ledger import outermost
from .patches.fields import questions_on_a_component
from .patches.moved import MovedNodes, text_of
from .patches.renaming import Renaming, advice, entry
from .values.layouts import SCALARS, Layout, items_of
from .values.unpacking import Classes, SceneUnpacker
from .world import placing
from .world.scenery import SceneryLoader

_GIVE_IT_THE_NODE = (
    " A kind runs again at each load, when a node that it looks for may be gone. Give it the node "
    "as an argument."
)


class Builder:
    """What hooks raise, apart from a kind's and an `awake`'s, goes to `errors`."""

    def __init__(
        self,
        scene: Scene,
        state: SceneState,
        game: Game,
        classes: Classes,
        errors: list[BaseException],
        renaming: Renaming | None,
    ) -> None:
        self._scene, self._state, self._game, self._errors = scene, state, game, errors
        self.classes, self._names = classes, state.names
        self.finder = Finder(scene, state.names, game, renaming)
        self.scenery = SceneryLoader(game, self.finder, state, errors)
        self._faults: list[str] = []
        self.nodes: list[tuple[NodePath, int, SavedNode]] = []  # each with its key
        self.matched: dict[Attachment, Component] = {}
        self.dead_nodes: list[NodePath] = []
        self.dead_components: list[Attachment] = []
        self.warnings: dict[str, None] = {}
        self._parents: dict[str | None, NodePath | None] = {None: None}  # by name
        # Until the references are set, nothing else may hold an Actor that a kind has returned.
        self._returned: list[NodePath] = []
        self._is_new = state.watching_for_new_nodes()

    def new_unpacker(self) -> SceneUnpacker:
        """Each has its own copy of every value, since hooks may change those of the last."""
        unpacker = SceneUnpacker(
            self._game, self.classes, self._scene, self._state, self.finder.find
        )
        unpacker.listed, unpacker.is_dropped = self.matched, self.finder.is_dropped
        unpacker.subclassed = cache(self._actors_and_widgets)
        unpacker.is_new = self._is_new
        return unpacker

    def _actors_and_widgets(self) -> dict[int, NodePath]:
        """Those that the fresh components hold, by key. The engine gives only plain paths."""
        values = (
            v for each in self.matched for v in getattr(each.component, "__dict__", {}).values()
        )
        paths = [item for value in values for item in items_of(value) if isinstance(item, NodePath)]
        return {
            NodePath.get_key(path): path for path in paths if path and type(path) is not NodePath
        }

    def riders(self) -> list[NodePath]:
        """The nodes from outside that the file puts below a spawn, such as the camera."""
        names = [name for name in self._game.riders if not head_of(name)]
        return [*filter(None, map(self.finder.find, names))]

    @property
    def has_dead(self) -> bool:
        return bool(self.dead_nodes or self.dead_components)

    def keys(self) -> set[int]:
        return {key for _, key, _ in self.nodes}

    def build(self) -> None:
        """Call the kinds, give each node its parent, and switch on what was on."""
        game, spawner = self._game, self._state.spawner
        numbers = [int(spawned.id[1:]) for spawned in game.spawns if spawned.id[0] == "#"]
        spawner.count = max(spawner.count, game.scene.spawned if game.scene else 0, *numbers)
        self._unpacker = self.new_unpacker()
        with self._unpacker.lending_the_dead() as living_stand_ins:
            self._build_in_order()
            self._require_the_same_game()
            for name, saved in game.riders.items():
                if (path := self.finder.find(name)) is not None:
                    self.nodes.append((path, path.get_key(), saved))
            self._give_parents(is_last_try=False)
        self.dead_nodes += [path_of(each).get_ancestor(0) for each in living_stand_ins]
        self._switch_on()

    def _require_the_same_game(self) -> None:
        """Raises SaveError for what a patch may have renamed. The fresh values tell the types."""
        unpack = partial(self.new_unpacker().unpack, annotation=Any, label="A field")
        asked: set[object] = set()
        for attachment, saved in self.matched.items():
            layout = self.classes.layouts[attachment.blueprint.cls]
            recorded = self._game.attributes.get(saved.cls)
            if recorded == layout.recorded:
                continue
            if (
                shape := (layout.cls, *saved.fields, *map(type, saved.fields.values()))
            ) not in asked:
                asked.add(shape)
                fresh = attachment.component
                self._faults += questions_on_a_component(fresh, saved, layout, recorded, unpack)
        if self._faults:
            raise SaveError(NOT_LOADED, self._faults)

    def try_the_references(self) -> None:
        """One may not fit its attribute, which must show while the old game is still there."""
        unpacker = self.new_unpacker()
        for attachment, saved in self.matched.items():
            layout = self.classes.layouts[attachment.blueprint.cls]
            if saved.extra or not layout.is_plain(saved.fields):
                for name, data, annotation in layout.saved_attributes(saved):
                    unpacker.unpack(data, annotation or Any, name)

    def _build_in_order(self) -> None:
        """That of the saved game, which is the order of updates and of listeners."""
        added = [
            (saved.added, spawned.id, rest, saved)
            for spawned in self._game.spawns
            for rest, node in spawned.objects.items()
            if node
            for saved in node.components
            if saved.added is not None
        ]
        added.sort(key=lambda each: each[0], reverse=True)
        turn = 0
        for spawned in self._game.spawns:
            while added and added[-1][0] <= turn:
                self._add_component(*added.pop()[1:])
                turn += 1
            self._spawn(spawned.id)
            turn += 1
        while added:
            self._add_component(*added.pop()[1:])

    def _spawn(self, saved_id: str) -> None:
        """Unless that has been done. It pairs each of the spawn's nodes with its record."""
        finder, game_objects = self.finder, self._state.game_objects
        if saved_id in finder.heads:
            return
        finder.heads[saved_id], spawned = "", finder.listed[saved_id]
        self._returned.append(node := self._call_the_kind(spawned))
        spawn = self._names.by_key.get(NodePath.get_key(node))
        if type(spawn) is not Spawn:  # it has removed itself
            return
        finder.heads[saved_id] = head_of(spawn.name)
        finder.spawns[saved_id], spawn.is_shared = spawn, spawned.shared
        if len(spawned.objects) > 1 or spawned.scenery.keys() - {""}:
            moved = MovedNodes(spawned, spawn, finder, self._state)
            moved.find_all()
            self._faults += moved.faults
            self.warnings |= dict.fromkeys(moved.warnings)
        for rest, saved in spawned.objects.items():
            if (path := finder.find(saved_id + rest) if rest else spawn.path) is None:
                continue  # it had died, is dropped, or is a parent that play has made
            if saved is None:
                self.dead_nodes.append(path)
                continue
            self._add_node(saved_id + rest, path, key := path.get_key(), saved)
            if saved.components:
                game_object = game_objects.get(key)
                self._match([*attachments_on(game_object)] if game_object else [], saved.components)
        for rest, scenery in spawned.scenery.items():
            if (path := finder.find(saved_id + rest)) is not None and scenery.gone:
                self.dead_nodes.append(path)
            elif path is not None:
                self.scenery.add(saved_id + rest, path, scenery)
                if scenery.place is not None:
                    self._add_node(saved_id + rest, path, path.get_key(), scenery.place)

    def _add_node(self, name: str, path: NodePath, key: int, saved: SavedNode) -> None:
        """One that a patch has moved keeps its new name and parent, unless play changed them."""
        if self.finder.has_moved(name):
            saved = copy(saved)
            saved.name = None if saved.name == text_of(name) else saved.name
            if saved.parent == name.rpartition("/")[0] and path.has_parent():
                self.scenery.note_new_parent(name, path)
                saved.parent = f"{name}/.."
                self.finder.known[saved.parent] = path.get_parent()
        self.nodes.append((path, key, saved))

    def _call_the_kind(self, spawned: SavedSpawn) -> NodePath:
        args, kwargs, host = spawned.args, spawned.kwargs, self._state.host
        if not SCALARS.issuperset(map(type, args)):
            args = [*map(self._argument, args)]
        kwargs = {name: self._argument(data) for name, data in kwargs.items()} if kwargs else {}
        spawner = host if host and spawned.shared else self._state.spawner
        try:
            return spawner.spawn(spawned.kind, (*args,), kwargs)
        except Exception as error:
            fix = _GIVE_IT_THE_NODE if isinstance(error, AddressError) else ""
            raise SaveError(
                f"The kind {spawned.kind!r} raised {type(error).__name__}: {error}{fix}"
            ) from error

    def _argument(self, data: Any) -> Any:
        return data if type(data) in SCALARS else self._unpacker.unpack(data, Any, "An argument")

    def _match(self, fresh: list[Attachment], components: list[Component]) -> None:
        """Pair the components that a kind has attached with their records, by class and order."""
        unmatched = []
        for saved in components:
            if saved.added is None:
                title = saved.cls.rpartition(":")[2]
                for attachment in fresh:
                    cls = attachment.blueprint.cls
                    if title == cls.__qualname__ or title == cls.__name__:
                        self._pair(attachment, saved, fresh)
                        break
                else:
                    unmatched.append(saved)
        for saved in unmatched:
            self._match_a_subclass(saved, fresh)

    def _match_a_subclass(self, saved: Component, fresh: list[Attachment]) -> None:
        try:
            cls = self.classes[saved.cls].cls
        except CodecError:  # which the check allows for one that was removed
            return
        if heirs := [each for each in fresh if isinstance(each.component, cls)]:
            self._pair(heirs[0], saved, fresh)
        elif not saved.removed and (saved.fields or saved.extra):
            self.warnings.setdefault(
                f"The saved {cls.__name__} is left out, since its kind no longer attaches one. "
                f"If another class has taken its place, load with {entry(cls.__name__, 'Other')}."
            )

    def _pair(self, attachment: Attachment, saved: Component, fresh: list[Attachment]) -> None:
        fresh.remove(attachment)
        if saved.removed:
            self.dead_components.append(attachment)
        else:
            self.matched[attachment] = saved

    def _add_component(self, saved_id: str, rest: str, saved: Component) -> None:
        """One that was added in play."""
        self._spawn(saved_id)
        if (path := self.finder.find(saved_id + rest)) is None:
            return
        layout = self.classes[saved.cls]
        for attachment in self._unlisted_on(path.get_key()):
            if attachment.blueprint.cls is layout.cls:  # a kind or a hook has added it again
                self.matched[attachment] = saved
                return
        component = self._construct(saved, layout)
        self._scene.attach(self._state.actor_at(path) or path.get_ancestor(0), component)
        if (added := attachment_of(component)) is not None:
            self.matched[added] = saved

    def _construct(self, saved: Component, layout: Layout) -> Any:
        cls: Any = layout.cls
        can_call = not layout.lacking(saved.fields | saved.extra)
        # What its hooks are given has to be there, even if that was spawned later.
        hooks, earlier = ("awake", "on_enable"), self.finder.build_first
        if any(getattr(cls, hook) is not getattr(MessageAwareComponent, hook) for hook in hooks):
            self.finder.build_first = self._spawn
        try:
            values = {
                name: self._unpacker.unpack(data, annotation, name) if annotation else data
                for name, data, annotation in layout.saved_attributes(saved)
                if name in layout.parameters or not can_call
            }
        finally:
            self.finder.build_first = earlier
        component = cls(**values) if can_call else object.__new__(cls)
        for name, value in values.items():
            object.__setattr__(component, name, value)
        set_enabled_before_attach(component, saved.enabled)
        return component

    def _unlisted_on(self, key: int) -> list[Attachment]:
        """A node's components that neither its kind nor the file has put there."""
        game_object, named = self._state.game_objects.get(key), self._names.by_key.get(key)
        if game_object is None or named is None:
            return []
        if (present := attachments_on(game_object)) is (first := named.first_components):
            return []
        return [each for each in present if each not in first and each not in self.matched]

    def unlisted_components(self) -> list[Attachment]:
        keys = [key for _, key, saved in self.nodes if saved.components]
        return [each for unlisted in map(self._unlisted_on, keys) for each in unlisted]

    def _give_parents(self, is_last_try: bool) -> None:
        """A parent that is missing at the first try may be one that a `start` builds."""
        moves, parents = [], self._parents
        for path, key, saved in self.nodes:  # which may grow meanwhile
            if (parent := parents.get(saved.parent)) is None and saved.parent is not None:
                parent = parents[saved.parent] = self._parent_named(saved.parent, is_last_try)
            if parent is not None and path.get_parent() != parent and key in self._names.by_key:
                moves.append((path, parent))
        # A rider who will be detached may now carry the horse on which it was built.
        above = {each for parent in {*dict(moves).values()} for each in parent.get_ancestors()}
        for path, _, saved in self.nodes if moves else ():
            if saved.parent is None and path in above and path.get_num_nodes() > 2:
                moves.append((path, path.get_top()))
        placing.give_parents(moves, self._errors)

    def _parent_named(self, name: str, may_make_it: bool) -> NodePath | None:
        """A saved node's parent. None for one that play made, until the load may make it again."""
        if (path := self.finder.find(name)) is not None:
            return path
        saved_id = head_of(name)
        spawned, spawn = self.finder.listed.get(saved_id), self.finder.spawns.get(saved_id)
        if self.finder.is_dropped(name) and name != saved_id:
            return self._parent_named(name.rpartition("/")[0] or saved_id, may_make_it)
        if not (spawned and spawn):
            raise SaveError(f"A saved node was below {brief(name)}. Build that before loading.")
        if not (saved := spawned.objects.get(rest := name[len(saved_id) :])):
            raise SaveError(
                f"A saved node was below {brief(old := spawned.kind + rest)}, which its kind no "
                f"longer builds. {advice(old, spawned.kind + '/its new path')}."
            )
        if not may_make_it:
            if saved.parent:  # so that a missing grandparent shows while the old game is there
                self._parent_named(saved.parent, False)
            return None
        # A plain node that was made in play, to hold others.
        path = self.finder.known[name] = spawn.path.attach_new_node(text_of(name))
        self._names.name_of(path)  # as a part of that spawn, wherever it goes next
        self.nodes.append((path, path.get_key(), saved))
        return path

    def finish_parents(self) -> None:
        """After `start`, which may have built a parent, or moved a node."""
        paired = {key for _, key, _ in self.nodes}
        for name in [name for name, parent in self._parents.items() if name and parent is None]:
            if (path := self.finder.find(name)) is not None and path.get_key() not in paired:
                saved = self.finder.listed[head := head_of(name)].objects[name[len(head) :]]
                self.nodes += [(path, path.get_key(), saved)] if saved else []
        for name in self.scenery.exposed_in_play():
            self._parent_named(name, may_make_it=True)
        self._give_parents(is_last_try=True)
        self.scenery.put_back_the_displaced(self.keys())
        for path, key, saved in self.nodes:
            if saved.parent is None and key in self._names.by_key and path.has_parent():
                attempt(self._errors, path.detach_node)

    def _switch_on(self) -> None:
        for path, key, saved in self.nodes:
            game_object = self._state.game_objects.get(key)
            if not (saved.stashed or (game_object and game_object.active)) and path.is_stashed():
                attempt(self._errors, placing.set_stashed, path, False)
        for attachment, component in self.matched.items():
            if component.spent:
                self._state.connection.set_spent(attachment, component.spent)
            if component.enabled and not attachment.enabled and attachment.is_live:
                attempt(self._errors, setattr, attachment.component, "enabled", True)

    def attachments_to_start(self) -> list[Attachment]:
        started = [
            a
            for a, saved in self.matched.items()
            if a.blueprint.needs_frames and saved.start != "due"
        ]
        dead = [each for path in self.dead_nodes for each in self._state.attachments_below(path)]
        dead = [each for each in (*dead, *self.dead_components) if each not in self.matched]
        return started + [each for each in dead if each.active and each.blueprint.start]

    def run_again(self, call: Callable[[], object]) -> None:
        """For a `start` or a death. It meets a later world than at first, so it may well fail."""
        try:
            call()
        except Exception as error:
            frames = extract_tb(error.__traceback__)
            frame = ([each for each in frames if each.name in ("start", "on_destroy")] or frames)[
                -1
            ]
            self.warnings.setdefault(
                f"A load ran {frame.name} again ({basename(frame.filename)}:{frame.lineno}), and "
                f"it raised {brief(error)}. Check `self.scene.loading` there."
            )

    def switch_off(self) -> None:
        """Stash and disable what was so, and put siblings in their order."""
        families = defaultdict(list)
        for path, key, saved in self.nodes:
            if saved.parent is not None and key in self._names.by_key:
                families[saved.parent].append((path, key, saved))
        for name, family in families.items():
            if (parent := self._parents[name]) is not None:
                placing.give_places(parent, family, self._state, self._errors)
        for attachment, component in self.matched.items():
            if attachment.enabled is not component.enabled and attachment.is_live:
                attempt(self._errors, setattr, attachment.component, "enabled", component.enabled)

    def place(self, is_final: bool) -> None:
        self.scenery.restore(self.nodes, is_final)

    def resume_overlaps_and_removals(self) -> None:
        state, find = self._state, self.finder.find
        for name, _, resume in state.pairs:
            # Format 1 gave a second part of one name a "+".
            names = [
                p for key, same in self._game.pairs.items() if key.rstrip("+") == name for p in same
            ]
            pairs = [(find(first), find(second)) for first, second in names]
            resume([(a.get_ancestor(0), b.get_ancestor(0)) for a, b in pairs if a and b])
        for _, key, saved in self.nodes:
            if (saved.dying or state.to_destroy_later) and key in state.game_objects:
                state.to_destroy_later.pop(state.game_objects[key], None)
                if saved.dying:
                    state.game_objects[key].destroy_later()

    def attachments_with_on_load(self) -> list[Attachment]:
        """Also those that a newer kind has attached, which the file does not list."""
        rosters: list[Any] = self._state.connection.rosters()
        by_key, built = self._names.by_key, {*self.finder.spawns.values()}
        return [
            each
            for roster in rosters
            if next(iter(roster)).blueprint.on_load
            for each in roster
            if (named := by_key.get(path_of(each.game_object).get_key()))
            and outermost(named) in built
        ]

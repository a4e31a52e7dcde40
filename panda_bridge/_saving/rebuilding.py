"""Spawns what a checked file lists, and makes that what it was."""

from __future__ import annotations

import random
from collections import defaultdict
from contextlib import suppress
from functools import cache
from math import inf
from typing import Any
from urllib.parse import unquote

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief, is_retained
from dxmessaging.codec import CodecError, full_name

from .._inner_seam import (
    STAND_IN,
    Handle,
    Hold,
    Resumer,
    Spawn,
    Successor,
    Timer,
    head_of,
    spawner_of,
)
from ..extension import GameObject, MessageAwareComponent, Scene, attempt
from .checking import random_state
from .classes import SCALARS, Layout, once_label
from .clearing import Clearing, nodes_held_by
from .files import SaveError
from .format import CAMERA, Component, Game, Spawned, Thing
from .ledger import all_spawns, ledger_of, outermost, shared_within
from .packing import handles_in
from .placing import Placement, give_parents, give_places, joint_for, set_node, set_pose
from .snapshot import Snapshot, cancelled_by, is_games_own
from .unpacking import Classes, SceneUnpacker, Unpacker

_GIVE_IT_THE_NODE = (
    " A kind runs again at each load, when a node that it looks for may be gone. Give it the node "
    "as an argument."
)


class Rebuilding:
    """One load. An error in a kind or an `awake` ends it. Those of other hooks go to `errors`."""

    def __init__(self, scene: Scene, resumer: Resumer, game: Game, classes: Classes) -> None:
        self._scene, self._resumer, self._game, self._classes = scene, resumer, game, classes
        self._spawner, self._ledger = spawner_of(scene), ledger_of(scene)
        self._names = self._spawner.names
        self.errors: list[BaseException] = []
        self._clearing = Clearing(scene, resumer, self.errors)
        self.spawns: dict[str, Spawn | None] = {}  # by id
        self._listed = {spawned.id: spawned for spawned in game.spawns}
        self.heads: dict[str, str] = {}  # by id, the name of each new spawn
        self._outside: dict[str, NodePath | None] = {}  # and the plain parents that it has made
        self._spared: set[Spawn] = set()
        self._things: list[tuple[NodePath, int, Thing]] = []
        self._gone: list[NodePath] = []
        self._matched: dict[Any, Component] = {}  # by attachment
        self._may_hurry = self.has_replaced = False
        self.warnings: dict[str, None] = {}
        self._fresh_work: dict[tuple[Any, str], dict[Handle[Any], None]] = {}  # by its attribute
        self._gained = cache(self._new_methods)
        self._restored: SceneUnpacker | None = None
        self._kept: dict[type, object] = {}  # the file's untargeted news

    def run(self, replaced: set[int]) -> None:
        """`replaced` has the keys of the nodes that go, once all else has worked."""
        self._news_before = self._untargeted_news()
        clock = self._scene.time, self._resumer.fixed_debt, self._resumer.update_debt
        self._prepare_scene()
        with self._spawner.hold_spawns():
            self._build_beside(replaced, clock)
        unpacker = self._unpacker()
        if self._game.scene is None:
            self._put_news_back()
        self._forget_news()
        if self._game.news:
            # Listeners find all as it was, and what they change on hearing it again is undone.
            self._tell_news(self._restored or unpacker)
        self._clearing.remove_others(self._spared | {*self.spawns.values()})
        self._remove_unclaimed()
        self._restore(unpacker, with_work=True)
        self._resume(unpacker)

    def _build_beside(self, replaced: set[int], clock: tuple[float, float, float]) -> None:
        resumer, spawner, base = self._resumer, self._spawner, self._scene.base
        self._spared = {*all_spawns(self._names)}
        dice = random.getstate()
        outsiders = self._clearing.outsiders_below(replaced)
        riders = [base.camera, *outsiders, *map(self._locate, filter(_is_plain, self._game.riders))]
        places = [(p, p.get_parent(), p.get_transform()) for p in riders if p and p.has_parent()]
        for path in outsiders:
            attempt(self.errors, path.wrt_reparent_to, base.render)
        (old := resumer.aside(self._clearing.tops(replaced))).hide()
        failed: list[Any] = []
        spawner.on_failure = failed.append
        try:
            self._build_game(is_trial=bool(replaced))
        except BaseException:
            attempt(
                [],
                self._clearing.remove_what_was_built,
                failed,
                {*self.heads.values()} - {""},
                self._spared,
            )
            resumer.set_time(*clock)
            self._put_news_back()
            old.show()
            for path, parent, transform in places:
                if path.get_parent() != parent:
                    attempt([], path.reparent_to, parent)
                path.set_transform(transform)
            random.setstate(dice)
            raise
        finally:
            spawner.on_failure = id
        self.has_replaced = True
        (old.show if old.has_hooks else old.let_go)()
        self._remove_old(replaced, old.has_hooks)

    def _build_game(self, is_trial: bool) -> None:
        builder = self._unpacker()
        builder.last_rites = []
        try:
            self._build_all(builder)
            placements = self._placements()
            for path, key, thing in self._things:
                each = self._resumer.game_objects.get(key)
                set_node(path, each._engine_node if each else path.node(), key, thing)
            give_parents(placements, self.errors)
            for path, thing, _ in placements:
                if thing.joint and (joint := joint_for(path)) is not None:
                    joint.add_net_transform(path.node())
        finally:
            for game_object in builder.last_rites:
                if game_object._members or game_object._children:
                    self._clearing.discard([game_object._key])
                elif not game_object.destroyed:
                    game_object._end_quietly()
        gone = [path for path in self._gone if path.get_key() in self._names.by_key]
        self._clearing.discard(
            gone + self._clearing.left_by(gone, self._matched.keys()) if gone else []
        )
        give_places(placements, self._resumer, self.errors)
        self._switch_components()
        if is_trial or self._game.news:  # a reference may not fit, and the old game is still there
            self._restored = self._unpacker()
            self._restore(self._restored)

    def _remove_old(self, replaced: set[int], has_hooks: bool) -> None:
        """Its hooks find their own game, and cannot reach the new one."""
        built = self._clearing.others(self._spared) if has_hooks else []
        new = self._resumer.aside(self._clearing.tops(self._clearing.keys_of(built)))
        news = self._untargeted_news()
        new.hide()
        self._spawner.is_replacing = True
        try:
            for path in self._clearing.tops(replaced):
                if path.get_key() in self._names.by_key:
                    attempt(self.errors, path.remove_node)
        finally:
            self._spawner.is_replacing = False
            new.show()
        for cls in self._untargeted_news().keys() - news.keys() if self._game.scene else ():
            self._scene.bus.forget(cls)

    def _unpacker(self) -> SceneUnpacker:
        unpacker = SceneUnpacker(self._game, self._classes, self._scene, self._locate)
        unpacker.subclassed = cache(self._subclassed)
        return unpacker

    def _untargeted_news(self) -> dict[Any, Any]:
        news = self._resumer.connection.all_news()
        return {type(each): each for each, source in news if source is None and is_games_own(each)}

    def _put_news_back(self) -> None:
        """What an `awake` has told of a fresh start is not true of the game that goes on."""
        now = self._untargeted_news()
        for cls in now.keys() - self._news_before.keys():
            self._scene.bus.forget(cls)
        for cls, message in self._news_before.items():
            if now.get(cls) is not message:
                attempt(self.errors, self._resumer.connection.emit_again, message, None)

    def _forget_news(self) -> None:
        """That of the fresh build. A class that the saved game never knew keeps its news."""
        known, bus = {*self._game.news_classes}, self._scene.bus
        news: list[Any] = self._resumer.connection.all_news()
        keys = {key for _, key, _ in self._things} if news else set()
        for message, source in news:
            node = source.node if isinstance(source, MessageAwareComponent) else source
            if full_name(type(message)) not in known or not is_games_own(message):
                continue
            if source is None and self._game.scene and self._kept.get(type(message)) is not message:
                bus.forget(type(message))
            elif isinstance(node, NodePath) and node.get_key() in keys:
                bus.forget(type(message), source=source)

    def _prepare_scene(self) -> None:
        """Kinds and `awake` find the time and the news of the saved game."""
        game, connection = self._game, self._resumer.connection
        numbers = [int(spawned.id[1:]) for spawned in game.spawns if spawned.id[0] == "#"]
        self._spawner.count = max(
            self._spawner.count, game.scene.spawned if game.scene else 0, *numbers
        )
        if game.scene is None:
            return
        self._resumer.set_time(
            game.scene.time, game.scene.since_fixed_step, game.scene.since_update
        )
        for cls in self._news_before:
            connection.bus.forget(cls)
        unpacker = Unpacker(game, self._classes)
        for news in game.news:
            if news.source is None:
                references, message = (
                    unpacker.references,
                    unpacker.unpack(news.message, Any, "News"),
                )
                if is_retained(type(message)) and unpacker.references == references:
                    connection.keep_quietly(message)
                    self._kept[type(message)] = message

    def _locate(self, name: str) -> NodePath | None:
        """The living node that has this name in the file."""
        if name in self._outside:
            return self._outside[name]
        if not (saved_id := head_of(name)):
            path = self._scene.base.camera if name == CAMERA else self._names.find_latest(name)
            if path:
                path = self._outside[name] = path.get_ancestor(0)
            return path or None
        if self._may_hurry and saved_id in self._listed and saved_id not in self.heads:
            self._build(self._listed[saved_id])
        if (head := self.heads.get(saved_id) or self._other(saved_id)) is None:
            return None
        rest = name[len(saved_id) :]
        if rest[:1] == "@" and (step := head_of(rest)) and (spawn := self.spawns.get(saved_id)):
            within = shared_within(spawn)[int(step[1:]) :]
            if not within:
                return None
            head, rest = within[0], rest[len(step) :]
        name = head + rest
        if (named := self._names.by_name.get(name)) is not None:
            return named.path
        try:
            return self._names.find(name)
        except AddressError:
            return None

    def successors(self, before: Snapshot) -> Successor:
        """For a file whose ids are the running game's."""

        def successor(name: str) -> NodePath | None:
            name = before.name_in_file(name) if head_of(name) else ""
            return self._locate(name) if head_of(name) in self._listed else None

        return successor

    def _other(self, saved_id: str) -> str | None:
        """The name of a spawn that a room refers to."""
        head = self._ledger.head_with(saved_id) if saved_id in self._game.others else None
        spawn = self._names.by_name.get(head or "")
        return head if type(spawn) is Spawn and spawn.kind == self._game.others[saved_id] else None

    def _build_all(self, builder: SceneUnpacker) -> None:
        """In the order of the saved game, which is that of updates and of listeners."""
        self._builder = builder
        added = [
            (saved.added, spawned, rest, saved)
            for spawned in self._game.spawns
            for rest, thing in spawned.objects.items()
            if thing
            for saved in thing.components
            if saved.added is not None
        ]
        added.sort(key=lambda each: each[0], reverse=True)
        turn = 0
        for spawned in self._game.spawns:
            while added and added[-1][0] <= turn:
                self._add(*added.pop()[1:])
                turn += 1
            self._build(spawned)
            turn += 1
        while added:
            self._add(*added.pop()[1:])

    def _build(self, spawned: Spawned) -> None:
        if spawned.id in self.heads:
            return
        self.heads[spawned.id], spawner, by_name = "", self._spawner, self._names.by_name
        args, kwargs = spawned.args, spawned.kwargs
        if not SCALARS.issuperset(map(type, args)):
            args = [*map(self._argument, args)]
        kwargs = {name: self._argument(data) for name, data in kwargs.items()} if kwargs else {}
        spawn_as = (
            spawner.spawn_shared if spawned.shared and spawner.spawn_shared else spawner.spawn
        )
        try:
            node = spawn_as(spawned.kind, (*args,), kwargs)
        except Exception as error:
            fix = _GIVE_IT_THE_NODE if isinstance(error, AddressError) else ""
            raise SaveError(
                f"The kind {spawned.kind!r} raised {type(error).__name__}: {error}{fix}"
            ) from error
        spawn = self._names.by_key.get(NodePath.get_key(node))
        if type(spawn) is not Spawn:  # it has removed itself
            self.spawns[spawned.id] = None
            return
        head = self.heads[spawned.id] = head_of(spawn.name)
        self.spawns[spawned.id], spawn.is_shared = spawn, spawned.shared
        for rest, thing in spawned.objects.items():
            named = by_name.get(head + rest) if rest else spawn
            if (path := named.path if named else self._locate(spawned.id + rest)) is None:
                continue  # its kind no longer builds that
            if thing is None:
                self._gone.append(path)
            else:
                self._things.append((path, key := named.key if named else path.get_key(), thing))
                if game_object := self._resumer.game_objects.get(key):
                    self._match(game_object, thing.components)

    def _argument(self, data: Any) -> Any:
        return data if type(data) in SCALARS else self._builder.unpack(data, Any, "An argument")

    def _match(self, game_object: GameObject, components: list[Component]) -> None:
        fresh, unmatched = [*game_object._members], []
        for saved in components:
            if saved.added is None:
                title = saved.cls.rpartition(":")[2]
                for attachment in fresh:
                    cls = attachment.blueprint.cls
                    if title == cls.__qualname__ or title == cls.__name__:
                        fresh.remove(attachment)
                        self._pair(attachment, saved)
                        break
                else:
                    unmatched.append(saved)
        for saved in unmatched:
            self._match_by_descent(saved, fresh)

    def _match_by_descent(self, saved: Component, fresh: list[Any]) -> None:
        """The kind may now attach a subclass."""
        try:
            cls = self._classes[saved.cls].cls
        except CodecError:  # which `Check` allows for one that was removed
            return
        if (heir := next((e for e in fresh if isinstance(e._subject, cls)), None)) is not None:
            fresh.remove(heir)
            self._pair(heir, saved)
        elif not saved.removed and (saved.fields or saved.extra):
            self.warnings.setdefault(
                f"The saved {cls.__name__} is left out, since its kind no longer attaches one. "
                "Rename it or take it out in `migrate`."
            )

    def _pair(self, attachment: Any, saved: Component) -> None:
        if saved.removed:
            self._clearing.discard_component(attachment)
        else:
            self._matched[attachment] = saved

    def _add(self, spawned: Spawned, rest: str, saved: Component) -> None:
        self._build(spawned)
        if (path := self._locate(spawned.id + rest)) is None:
            return
        layout = self._classes[saved.cls]
        for attachment in self._unclaimed(path.get_key()):
            if attachment.blueprint.cls is layout.cls:  # a kind or a hook has added it again
                self._matched[attachment] = saved
                return
        component = self._constructed(saved, layout)
        self._scene.attach(path.get_ancestor(0), component)
        self._matched[component._dx_attachment] = saved

    def _constructed(self, saved: Component, layout: Layout) -> Any:
        cls: Any = layout.cls
        can_call = not layout.lacking(saved.fields | saved.extra)
        # What its hooks are given has to be there, even if it was spawned later.
        self._may_hurry = any(
            getattr(cls, hook) is not getattr(MessageAwareComponent, hook)
            for hook in ("awake", "on_enable")
        )
        try:
            values = {
                name: self._builder.unpack(data, annotation, name) if annotation else data
                for name, data, annotation in self._builder.attributes(saved, layout)
                if name in layout.parameters or not can_call
            }
        finally:
            self._may_hurry = False
        component = cls(**values) if can_call else object.__new__(cls)
        for name, value in values.items():
            object.__setattr__(component, name, value)
        component._dx_enabled = saved.enabled
        return component

    def _unclaimed(self, key: int) -> list[Any]:
        """A node's components that neither its kind nor the file has put there."""
        game_object, named = self._resumer.game_objects.get(key), self._names.by_key.get(key)
        if game_object is None or named is None or game_object._members is named.first_components:
            return []
        first, matched = named.first_components, self._matched
        return [each for each in game_object._members if each not in first and each not in matched]

    def _remove_unclaimed(self) -> None:
        for _, key, thing in self._things:
            for attachment in self._unclaimed(key) if thing.components else ():
                self._clearing.discard_component(attachment)

    def _placements(self) -> list[Placement]:
        for name, thing in self._game.riders.items():
            if (path := self._locate(name)) is not None:
                self._things.append((path, path.get_key(), thing))
        parents: dict[str | None, NodePath | None] = {None: None}
        placements = []
        for path, key, thing in self._things:  # which may grow meanwhile
            if thing.parent not in parents:
                parents[thing.parent] = self._parent(thing.parent or "")
            if key in self._names.by_key:
                placements.append((path, thing, parents[thing.parent]))
        return placements

    def _parent(self, name: str) -> NodePath:
        if (path := self._locate(name)) is not None:
            return path
        saved_id = head_of(name)
        spawned, spawn = self._listed.get(saved_id), self.spawns.get(saved_id)
        if not (spawn and (thing := spawned and spawned.objects.get(name[len(saved_id) :]))):
            raise SaveError(f"A saved node was below {brief(name)}. Build that before loading.")
        # A plain node that was made in play, to hold others.
        text = name.rpartition("/")[2].partition("~")[0].partition("^")[0]
        path = self._outside[name] = spawn.path.attach_new_node(unquote(text))
        self._names.name_of(path)  # as a part of that spawn, wherever it goes next
        self._things.append((path, path.get_key(), thing))
        return path

    def _switch_components(self) -> None:
        connection = self._resumer.connection
        for attachment, saved in self._matched.items():
            if attachment._subject is None:
                continue
            for each in attachment._roster.declarations._all if saved.spent else ():
                if each.once and once_label(each) in saved.spent:
                    connection.spend(attachment, each)
            if attachment.enabled is not saved.enabled:
                attempt(self.errors, setattr, attachment._subject, "enabled", saved.enabled)

    def _restore(self, unpacker: SceneUnpacker, with_work: bool = False) -> None:
        game_objects, layouts = self._resumer.game_objects, self._classes.layouts
        for path, key, thing in self._things:
            each = game_objects.get(key)
            set_pose(each._engine_node if each else path.node(), thing)
        spare: list[Any] = self._restore_work(unpacker) if with_work else []
        held = self._fresh_work
        for attachment, saved in self._matched.items():
            if (component := attachment._subject) is None:
                continue
            layout = layouts[type(component)]
            if attachment.scope is not None:
                for name in (*saved.fields, *saved.extra, *saved.deleted):
                    if layout[name]:
                        self._note_fresh_work(attachment, name)
            if not (saved.extra or saved.deleted) and layout.is_plain(saved.fields):
                vars(component).update(saved.fields)
                continue
            for name, value, annotation in unpacker.attributes(saved, layout):
                if annotation:
                    self._note_fresh_work(attachment, name)
                    unpacker.fresh_work = [*held.get((attachment, name), ())]
                    value = unpacker.unpack(data := value, annotation, name)
                    if _is_unbuilt(data, value) and isinstance(
                        getattr(component, name, 0), NodePath
                    ):
                        continue  # a part that it has built for itself, under another name
                object.__setattr__(component, name, value)
            for name in saved.deleted:
                with suppress(AttributeError):
                    if layout[name]:
                        object.__delattr__(component, name)
        if with_work:  # the saved game had ended that, or put other work in its place
            for (attachment, _), works in held.items():
                owned = attachment.scope.work if attachment.scope else ()
                spare += [work for work in works if work in owned and work not in unpacker.claimed]
            for work in spare:
                attempt(self.errors, work.cancel)

    def _note_fresh_work(self, attachment: Any, name: str) -> None:
        if type(value := getattr(attachment._subject, name, None)) not in SCALARS:
            for work in handles_in(value):
                self._fresh_work.setdefault((attachment, name), {})[work] = None

    def _new_methods(self, cls: type, saved_name: str) -> set[object]:
        """Those that a class has gained since the save, and that no saved timer calls."""
        if (known := self._game.methods.get(saved_name)) is None:
            return set()
        layout = self._classes.layouts[cls]
        new = {*layout.own_methods} - {*known}
        if new:
            new -= {work.method for work in self._game.work}
        return {method for method, name in layout.methods.items() if name in new}

    def _subclassed(self) -> dict[int, NodePath]:
        """The Actors and widgets that the fresh components hold. The engine gives plain paths."""
        held = nodes_held_by(self._matched)
        return {NodePath.get_key(path): path for path in held if type(path) is not NodePath}

    def _restore_work(self, unpacker: SceneUnpacker) -> list[Hold]:
        """Returns the fresh holds whose places have been taken."""
        resumer, fresh_holds, taken = self._resumer, defaultdict(list), []
        for attachment, component in self._matched.items():
            for work in [*attachment.scope.work] if attachment.scope else ():
                if type(work) is Timer:
                    method = resumer.method_of(work, attachment._subject)
                    gained = self._gained(attachment.blueprint.cls, component.cls)
                    if (method and method not in gained) or cancelled_by(work):
                        attempt(self.errors, work.cancel)
                elif type(work) is Hold:
                    fresh_holds[attachment, work._factor].append(work)
        for number, saved in enumerate(self._game.work):
            cls = self._classes[saved.owner["class"]].cls
            if (owner := unpacker.living(saved.owner["of"], cls, saved.owner["n"])) is None:
                continue
            attachment, until_disable = owner._dx_attachment, saved.ends_at_disable
            if saved.hold:
                unpacker.handles[number] = resumer.add_hold(attachment, saved.factor, until_disable)
                if same := fresh_holds[attachment, saved.factor]:
                    taken.append(same.pop())
                continue
            unpacker.handles[number] = resumer.add_timer(
                attachment,
                getattr(type(owner), saved.method).__get__(owner)
                if saved.method is not None
                else unpacker.work(saved.cancels or 0).cancel,
                (*saved.args,),
                inf if saved.remaining is None else saved.remaining,
                saved.every,
                saved.while_inactive,
                saved.real_time,
                until_disable,
            )
        for timer in unpacker.handles.values():  # last, since an argument may be a timer
            if type(timer) is Timer and timer._args:
                timer._args = (
                    *(unpacker.unpack(data, Any, "An argument") for data in timer._args),
                )
        return taken

    def _tell_news(self, unpacker: SceneUnpacker) -> None:
        for news in self._game.news:
            message = unpacker.unpack(news.message, Any, "News")
            source = None if news.source is None else unpacker.find(news.source, None)
            is_there = not isinstance(source, NodePath) or source.name != STAND_IN
            if is_retained(type(message)) and is_there:
                attempt(self.errors, self._resumer.connection.emit_again, message, source)

    def _resume(self, unpacker: SceneUnpacker) -> None:
        game, resumer = self._game, self._resumer
        for label, (_, resume) in resumer.pairs.items():
            pairs = [(self._locate(a), self._locate(b)) for a, b in game.pairs.get(label, ())]
            resume([(a.get_ancestor(0), b.get_ancestor(0)) for a, b in pairs if a and b])
        for _, key, thing in self._things:
            if thing.dying and key in resumer.game_objects:
                resumer.game_objects[key].destroy_later()
        for attachment, saved in self._matched.items():
            if saved.start != "due" and (attachment.blueprint.start or not attachment.active):
                gained = self._gained(attachment.blueprint.cls, saved.cls)
                resumer.restart(attachment, saved.start == "done", gained)

    def announce(self) -> None:
        """Call each `on_load`. What those draw from `random` does not count."""
        rosters: list[Any] = self._resumer.connection.rosters()
        by_key, built = self._names.by_key, {*self.spawns.values()} - {None}
        hearers = [
            each
            for roster in rosters
            if next(iter(roster)).blueprint.on_load
            for each in roster
            if (named := by_key.get(each._place._id)) and outermost(named) in built
        ]
        hearers.sort(key=lambda each: (each._subject.update_priority, each._first_age))
        if state := random_state(self._game):
            random.setstate(state)
        for attachment in hearers:
            if attachment._subject is not None:
                attempt(self.errors, attachment._subject.on_load)
        if state:
            random.setstate(state)


def _is_plain(name: str) -> bool:
    return not head_of(name)


def _is_unbuilt(data: Any, value: object) -> bool:
    """Whether it is a node that lived when it was saved, and that the load has not built."""
    if type(value) is not NodePath or not value or value.name != STAND_IN:
        return False
    name = data.get("any", data)["node"]
    return type(name) is str or "given" in name

"""Looks at a scene, and gives what a file holds of it. It runs none of the game's code."""

from __future__ import annotations

import random
import re
import struct
from math import inf
from operator import itemgetter
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError, MessagingError
from dxmessaging._for_bridge import is_retained, name_of
from dxmessaging.codec import full_name

from .._inner_seam import Handle, Hold, Named, Resumer, Spawn, Timer, head_of, spawner_of
from ..extension import MessageAwareComponent, Scene
from .classes import Layout, items_of, once_label
from .format import FORMAT, Component, Game, News, Spawned, Thing, Work, World
from .ledger import all_spawns, ledger_of, own_name, parts_of, shared_within, strays_below
from .packing import NotData, Packer
from .placing import children_of, joint_for, note_node, note_pose

RANDOM_STATE = struct.Struct("<625I")
_AFTER_A_NAME = re.compile(r"[/#+]|\Z")
Parts = list[tuple[str, Named | None]]


def is_games_own(message: object) -> bool:
    """The library's news, such as the pause, tells of what a load leaves alone."""
    return type(message).__module__.partition(".")[0] not in ("dxmessaging", "panda_bridge")


def cancelled_by(timer: Any) -> object:
    """The work whose `cancel` it calls, or None."""
    is_cancel = getattr(timer._function, "__func__", None) is Handle.cancel
    return timer._function.__self__ if is_cancel else None


class Snapshot:
    """Has `members`. After `take`: `game`, the `faults` that keep that from being whole, and
    `warnings`.
    """

    def __init__(self, scene: Scene, resumer: Resumer, only: Spawn | None) -> None:
        self._scene, self._resumer, self._only = scene, resumer, only
        self._spawner, self._ledger = spawner_of(scene), ledger_of(scene)
        self._names, self._dying = self._spawner.names, resumer.dying()
        self._promoted: dict[str, str] = {}  # inner spawns that are saved without their outer ones
        self._spawns: list[tuple[Spawn, Parts]] = []
        for spawn in all_spawns(self._names):
            if only is None:
                self._spawns.append((spawn, parts_of(spawn, self._names)))
            else:
                self._choose(spawn, only.path)
        self.members = {named.key for _, parts in self._spawns for _, named in parts if named}
        self._within = {
            head: (spawn, f"@{number}")
            for spawn, _ in self._spawns
            if spawn.inner
            for number, head in enumerate(shared_within(spawn))
        }

    def take(self, version: object) -> None:
        shared: dict[int, object] = {}
        while True:
            self._packer = Packer(self._scene, self._names, self.name_in_file, shared)
            self._packer.dying, self.faults = self._dying, self._packer.faults
            self.warnings: dict[str, None] = {}
            self.game = Game(FORMAT, version, None, [], values=self._packer.values)
            self._take()
            if not self._packer.found_more_shared():
                break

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
        self._spawns.append((spawn, [(n, named if n in inside else None) for n, named in parts]))

    def name_in_file(self, name: str) -> str:
        for prefix, saved_id in self._promoted.items():
            if name.startswith(prefix) and _AFTER_A_NAME.match(name, len(prefix)):
                return saved_id + name[len(prefix) :]
        if (head := head_of(name)) in self._within:
            outer, step = self._within[head]
            return self.name_in_file(own_name(outer)) + step + name[len(head) :]
        saved_id = self._ledger.id_of(head, self._spawner)
        if self._only is not None and type(spawn := self._names.by_name.get(head)) is Spawn:
            self.game.others[saved_id] = spawn.kind
        return saved_id + name[len(head) :]

    def _take(self) -> None:
        game, resumer = self.game, self._resumer
        self._spots: dict[int, tuple[str, int, bool, int | None]] = {}
        self._parents: list[tuple[NodePath, str]] = []
        self._added: list[tuple[int, int, Component | None]] = []
        self._note_work()
        for spawn, parts in self._spawns:
            game.spawns.append(self._spawned(spawn, parts))
        if self._added:
            self._added += [(spawn.age, -1, None) for spawn, _ in self._spawns]
            for turn, (_, _, component) in enumerate(sorted(self._added, key=itemgetter(0, 1))):
                if component is not None:
                    component.added = turn
        self._note_strays()
        self._note_plain_parents()
        self._note_news()
        self._note_pairs()
        game.methods = {each.name: each.own_methods for each in self._packer.layouts.values()}
        if self._only is None:
            _, state, gauss = random.getstate()
            time, count, dice = self._scene.time, self._spawner.count, RANDOM_STATE.pack(*state)
            game.scene = World(time, resumer.fixed_debt, count, dice.hex(), gauss)
            game.scene.since_update = resumer.update_debt
        else:
            game.room = head_of(self.name_in_file(own_name(self._only)))
            for spawned in game.spawns:
                game.others.pop(spawned.id, None)

    def _pack(self, value: object, label: str, fix: str) -> Any:
        if type(value) is str or (type(value) is int and value.bit_length() < 63):
            return value
        try:
            return self._packer.pack(value, Any, label)
        except NotData as error:
            self.faults.append(f"{label} holds a {type(error.args[0]).__name__}. {fix}")
        except MessagingError as error:
            self.faults.append(str(error))
        return None

    def _spawned(self, spawn: Spawn, parts: Parts) -> Spawned:
        own, objects = parts[0][0], dict[str, Thing | None]()
        is_plain = self._only is None and not self._ledger.ids
        spawned = Spawned(own if is_plain else self.name_in_file(own), spawn.kind, objects)
        if spawn.args or spawn.kwargs:
            label = f"An argument of spawn({spawn.kind!r})"
            fix = "Give a kind only data and nodes, and bind the rest with functools.partial."
            spawned.args = [self._pack(each, label, fix) for each in spawn.args]
            spawned.kwargs = {k: self._pack(each, label, fix) for k, each in spawn.kwargs.items()}
        if spawn.is_shared:
            spawned.shared = True
        game_objects, length = self._resumer.game_objects, len(own)
        for name, named in parts:
            rest = name[length:]
            if self._within and head_of(name) in self._within and name != own:
                rest = self.name_in_file(name)[len(spawned.id) :]
            if named is None or named.key in self._dying:
                objects[rest] = None
                continue
            game_object, first = game_objects.get(named.key), named.first_components
            node = game_object._engine_node if game_object else named.path.node()
            thing = objects[rest] = self._thing(named.path, named.key, node)
            members = game_object._members if game_object else ()
            if members is first and spawn.outer is None and not self._resumer.being_destroyed:
                thing.components = [self._component(each, False) for each in members]
            else:
                thing.components = self._changed_components(first, members, spawn)
            if game_object in self._resumer.pending_destroy:
                thing.dying = True
        return spawned

    def _thing(self, path: NodePath, key: int, node: object) -> Thing:
        if (spot := self._spots.get(key) or self._survey(path, key)) is None:
            thing = Thing(None)
        else:
            thing = Thing(spot[0], spot[1])
            thing.stashed, thing.arrival = spot[2], spot[3]
        try:
            note_pose(node, thing)
            note_node(node, key, thing)
        except ValueError as error:
            self.faults.append(f"{path} has {error} in its transform or velocity.")
        return thing

    def _survey(self, path: NodePath, key: int) -> tuple[str, int, bool, int | None] | None:
        """Note the places of a node and its siblings, among those of them that are saved."""
        try:
            if not (parent := path.get_parent()) or not (name := self._packer.saved_name(parent)):
                return None
        except AddressError:
            return None
        self._parents.append((parent, name))
        keys, count = children_of(parent)
        link = self._resumer.links.get(parent)
        arrived = (link._children if link else None) or {}
        places = {each: place for place, each in enumerate(keys)}
        arrivals = {}
        if [*arrived] != keys and (by_place := sorted(arrived, key=places.__getitem__)) != [
            *arrived
        ]:
            arrivals = dict(zip(arrived, map(places.__getitem__, by_place), strict=True))
        for each, place in places.items():
            self._spots[each] = name, place, place >= count, arrivals.get(each)
        return self._spots[key]

    def _note_plain_parents(self) -> None:
        """A pivot that has been turned, or flattened away, moves the GameObjects below it."""
        by_id = {spawned.id: spawned for spawned in self.game.spawns}
        for path, name in self._parents:  # which grows meanwhile
            key, head = path.get_key(), head_of(name)
            is_in_room = self._only is None or self._only.path.is_ancestor_of(path)
            if key not in self.members and head in by_id and is_in_room:
                thing = by_id[head].objects[name[len(head) :]] = self._thing(path, key, path.node())
                if (joint := joint_for(path)) is not None:
                    thing.joint = joint.has_net_transform(path.node())

    def _note_strays(self) -> None:
        camera = self._scene.base.camera
        for path, above, is_outsider in strays_below(
            self.members, self._spawner, self._resumer, camera
        ):
            if is_outsider and not head_of(name := self._packer.saved_name(path)):
                self.game.riders[name] = self._thing(path, path.get_key(), path.node())
            if path != camera and path.get_key() not in self._dying:
                self.warnings.setdefault(
                    f"The GameObject {self._names.text_of(path)!r} in "
                    f"{self._names.text_of(above.path)!r} is not saved, since no spawn built it. "
                    "Make it with scene.spawn, or in its spawn's kind or an `awake` there."
                )

    def _changed_components(self, first: Any, members: Any, spawn: Spawn) -> list[Component]:
        is_live, layouts = self._resumer.is_live, self._packer.layouts
        first = [each for each in first if each._first_age < spawn.last_age]
        components = [
            self._component(each, False)
            if is_live(each)
            else Component(layouts[each.blueprint.cls].name, removed=True)
            for each in first
        ]
        for each in members:
            if each not in first and is_live(each):
                components.append(self._component(each, True))
                self._added.append((each._first_age, 0, components[-1]))
        return components

    def _component(self, attachment: Any, is_added: bool) -> Component:
        component, blueprint = attachment._subject, attachment.blueprint
        layout = self._packer.layouts[blueprint.cls]
        saved = Component(layout.name)
        others = self._packer.attributes(component, layout, saved)
        if not layout.expected <= vars(component).keys():
            saved.deleted = layout.deleted_from(component)
        if not attachment.enabled:
            saved.enabled = False
        if blueprint.start:
            saved.start = self._resumer.progress_of(attachment)  # type: ignore[assignment]
        elif not (attachment.active or attachment.started) and blueprint.needs_frames:
            saved.start = "due"
        if attachment._spent or attachment._roster.fixed:
            saved.spent = [*map(once_label, self._resumer.connection.spent(attachment))]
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

    def _note_work(self) -> None:
        resumer, packer, found = self._resumer, self._packer, []
        for key in self.members - self._dying:
            for attachment in each._members if (each := resumer.game_objects.get(key)) else ():
                if attachment.scope is not None and resumer.is_live(attachment):
                    found += [(work._age, work, attachment) for work in attachment.scope.work]
        found.sort(key=itemgetter(0))
        for _, work, attachment in found:
            if type(work) is Timer:
                saved = self._timer(work, attachment._subject)
            else:
                saved = self._hold(work, attachment) if type(work) is Hold else None
            if saved is not None:
                saved.ends_at_disable, packer.work[work] = work._ends_at_disable, len(packer.work)
                self.game.work.append(saved)
        for timer, saved in zip(packer.work, self.game.work, strict=True):
            if type(timer) is Timer and timer._args:
                label = f"An argument of the timer on {name_of(timer._function)}"
                saved.args = [self._pack(each, label, "Give it only data.") for each in timer._args]

    def _timer(self, timer: Timer, component: MessageAwareComponent) -> Work | None:
        layout = self._packer.layouts[type(component)]
        method = layout.methods.get(self._resumer.method_of(timer, component))
        cancels = self._packer.work.get(cancelled_by(timer))
        if method is None and cancels is None:
            self.warnings.setdefault(
                f"{layout.cls.__name__}'s timer on {name_of(timer._function)} is not saved. Give "
                "it one of the component's own methods, as in call_later(1, self.heal, 5)."
            )
            return None
        # One for no time at all is overdue, and so rings before those that fall due later.
        left = timer._time_to_resume_with() if timer._remaining else timer._time_left()
        period = timer._period
        saved = Work(self._packer.name(component), method, None if left == inf else left)
        saved.cancels, saved.every = cancels, period and min(period, 1e300)
        saved.while_inactive = timer._while_inactive
        saved.real_time = self._resumer.counts_real_time(timer)
        return saved

    def _hold(self, hold: Hold, attachment: Any) -> Work | None:
        """One that only lost work would let go of must not come back, since that does not."""
        component, resumer = attachment._subject, self._resumer
        layout = self._packer.layouts[type(component)]
        own = layout.attributes_of(component).items()
        names = [name for name, value in own if any(each is hold for each in items_of(value))]
        timers = [work for work in attachment.scope.work if type(work) is Timer]
        is_kept = any(layout[name] for name in names) or any(
            each is hold for timer in timers for each in (cancelled_by(timer), *timer._args)
        )
        running = resumer.coroutines_of(attachment)
        if not is_kept:
            has_lambdas = not all(resumer.method_of(timer, component) for timer in timers)
            if names or running or has_lambdas:
                return None
        elif any(title != layout.start_title for title in running):
            self.warnings.setdefault(
                f"{layout.cls.__name__}'s {hold._describe()} is not saved, since a coroutine "
                "may be what ends it. Keep the two on separate components, or use a timer."
            )
            return None
        elif running and layout.start_holds:
            return None
        return Work(self._packer.name(component), hold=True, factor=hold._factor)

    def _is_saved(self, path: NodePath) -> bool:
        """Whether a node is, or is a plain part of, one that is saved."""
        for each in path.get_ancestors():
            if (key := each.get_key()) in self.members:
                return key not in self._dying and bool(head_of(self._packer.saved_name(path)))
        return False

    def _note_news(self) -> None:
        classes = self._resumer.connection._registry.news.retained_types
        self.game.news_classes = sorted(map(full_name, filter(is_retained, classes)))
        for message, source in self._resumer.connection.all_news():
            node = source.node if isinstance(source, MessageAwareComponent) else source
            if source is None:
                is_saved = self._only is None and is_games_own(message)
            else:
                is_saved = isinstance(node, NodePath) and self._is_saved(node)
            if is_saved:
                label, fix = f"The retained {type(message).__name__}", "Keep only data in news."
                data = self._pack(message, label, fix)
                self.game.news.append(News(data, source and self._packer.name(source)))

    def _note_pairs(self) -> None:
        for label, (now, _) in self._resumer.pairs.items():
            for first, second in now():
                if self._is_saved(first):
                    pair = self._packer.saved_name(first), self._packer.saved_name(second)
                    self.game.pairs.setdefault(label, []).append(pair)

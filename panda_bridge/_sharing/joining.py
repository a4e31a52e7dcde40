"""A guest's scene: it builds and removes what the host does, and waits for what is loading."""

from __future__ import annotations

from collections.abc import Hashable
from logging import getLogger
from typing import Any

from panda3d.core import NodePath

from dxmessaging import MessagingError
from dxmessaging._for_bridge import brief, printable
from dxmessaging.net import Guest, NetworkError, NotHereYet

from .._inner_seam import GONE, STAND_IN, Named, NoSuchNode, Spawn, keys_of
from ..extension import Scene
from . import changes, poses
from .changes import (
    Ages,
    Placed,
    Removed,
    Spawned,
    Synced,
    Twin,
    has_outlived_its_home,
    likeness_of,
    shared_name,
    top_of,
)
from .removals import Removals
from .sampling import Sampler, Source
from .side import Side
from .timing import HostClock
from .tracks import place_under

_FRAMES_BETWEEN_SEARCHES = 16


class Joining(Side):
    def __init__(self, scene: Scene, guest: Guest) -> None:
        super().__init__(scene, guest)
        self._guest, self.clock = guest, HostClock()
        self._searched: set[str] = set()  # the parents whose children have lately all been named
        self._earlier: set[str] = set()  # what was shared before it joined
        self._begin(False)

    def _begin(self, is_returning: bool) -> None:
        self._is_returning = is_returning
        self._removals = Removals(self.scene, self.names, self._find, self._is_shared)
        self._generations: dict[str, int] = {}
        self._waiting: dict[str, bool] = {}  # spawns, with whether the host still has each
        self._twins: dict[str, int] = {}  # the likeness of each spawn of the host's own
        self._numbers: dict[str, int] = {}  # of the synced nodes, by the host's name
        self._synced: dict[int, Synced] = {}  # by the node's key
        self._sources: dict[int, Source] = {}  # by number, of those that this guest moves
        self._sampler = Sampler(None)

    def _close(self) -> None:
        self.names.is_catching_up = False
        super()._close()

    def _is_shared(self, named: Named) -> bool:
        return named.key in self._synced or named.name in self._numbers or bool(shared_name(named))

    def name(self, node: Any) -> object:
        name = super().name(node)
        if type(name) is not str or name[:1] != "#":
            return name
        return {"own": name, "likeness": likeness_of(self.names.by_name.get(top_of(name)))}

    def _find(self, name: str) -> NodePath | None:
        names, top = self.names, top_of(name)
        if self._waiting.get(top):
            raise NoSuchNode(name, top)
        if top[:1] == "#":
            if top not in self._twins:
                return None
            is_other = likeness_of(names.by_name.get(top)) not in (self._twins[top], None)
            if is_other:  # and it must stay so when this end's own has gone
                self._twins[top] = -1
            if self._twins[top] < 0 or int(top[1:]) > self.spawner.count:
                raise NoSuchNode(name, top)
        try:
            return names.find(name, is_quick=True)
        except NoSuchNode as error:
            if (parent := error.missing.rpartition("/")[0]) in self._searched:
                raise
            self._searched.add(parent)
        return names.find(name)

    def find_path(self, name: Any) -> NodePath:
        if type(name) is not str:
            return super().find_path(name)
        if (known := self.names.by_name.get(name)) is not None and name[0] != "#":
            return known.path.get_ancestor(0)
        try:
            return self._find(name) or NodePath(STAND_IN)
        except NoSuchNode as error:
            is_own = error.missing[:1] == "#" and error.missing == top_of(name)
            text = "A node of the host's own scene.spawn has no twin here. Use shared.spawn."
            raise NotHereYet(text if is_own else str(error), error.missing) from None

    def has_appeared(self, awaited: Hashable) -> bool:
        if isinstance(awaited, tuple):
            return awaited[0] in self.scene.kinds
        try:
            self._find(str(awaited))
        except NoSuchNode:
            return False
        return True

    def _begin_frame(self) -> None:
        if not self.scene.frame % _FRAMES_BETWEEN_SEARCHES:
            self._searched.clear()
        self.clock.advance(self.now, self._guest.round_trip)
        self._removals.catch_up()
        super()._begin_frame()

    def _end_frame(self) -> None:
        self._removals.catch_up()
        self._sampler.sample(self.now)
        super()._end_frame()

    def joining(self, is_returning: bool) -> None:
        # Other parts that have outlived their spawn may still be the host's, if that is the same.
        parts = self._numbers.keys() | self._removals.listed | self._earlier
        parts = parts if is_returning else {n for n in self.names.by_name if n[0] == "@"}
        self._earlier = {name for name in parts if has_outlived_its_home(name, self.names)}
        self._earlier.update(filter(None, map(shared_name, self.spawner.spawns())))
        self._drop_tracks()
        self._begin(is_returning)
        if is_returning:
            self._removals.had_before = {*self.names.by_key}
        else:  # their numbers were another host's, or may have been
            self._remove_unlisted()

    def _remove_unlisted(self) -> None:
        unlisted, self._earlier = self._earlier - self._removals.listed, set()
        for name in sorted(unlisted, key=lambda name: (-int(top_of(name)[1:] or 0), name)):
            if (named := self.names.by_name.get(name)) is not None:
                self._removals.put_down_what_it_carries(named.path)
                self._removals.remove(named.path)

    def hear(self, data: bytes) -> None:
        try:
            change = changes.decode(data)
        except ValueError as error:
            raise NetworkError(f"The host shares something else: {brief(error)}") from None
        if isinstance(change, Spawned):
            self._hear_spawn(change)
        elif isinstance(change, Synced):
            self._hear_sync(change)
        elif isinstance(change, Removed):
            self._hear_removal(change)
        elif isinstance(change, Ages):
            self._generations |= change.generations
            self._removals.listed.update(change.living)
            if change.is_last:
                self.names.adopt(self._generations, renames=not self._is_returning)
                self.names.is_catching_up = True
                self._remove_unlisted()
        elif isinstance(change, Placed):
            self._hear_place(change)
        elif isinstance(change, Twin):
            self._twins.pop(change.name, None)
            if change.likeness is not None:
                self._twins[change.name] = change.likeness
        else:
            self.names.is_catching_up = False

    def _hear_removal(self, removed: Removed) -> None:
        if removed.name in self._waiting:
            self._waiting[removed.name] = False
        if not removed.born:
            self._removals.listed.discard(removed.name)
            self._drop(self._numbers.pop(removed.name, 0))
        self._removals.hear(removed)

    def _hear_spawn(self, spawned: Spawned) -> None:
        name, kind = spawned.name, spawned.kind
        self._removals.listed.discard(name)
        if not self._waiting.pop(name, True) or name in self.names.by_name:
            return
        if spawned.is_over and any(top_of(n) == name for n in self.names.by_name if n[0] == "@"):
            return
        try:
            if kind not in self.scene.kinds:
                raise NotHereYet(f"There is no kind {brief(kind)} here. Add it.", (kind,))
            args, kwargs = self.arguments.unpack(kind, spawned.args, spawned.kwargs)
        except NotHereYet:
            self._waiting[name] = True
            raise
        except MessagingError as error:
            text = "The host's spawn of %s was dropped. %s"
            return getLogger("dxmessaging.net").warning(text, brief(kind), printable(str(error)))
        self.build(name, kind, tuple(args), kwargs)
        if spawned.is_over and type(spawn := self.names.by_name.get(name)) is Spawn:
            for key in keys_of(spawn, self.names):
                part = self.names.by_key.get(key)
                if part and (part is spawn or not self._removals.is_in_what_is_kept(part.path)):
                    self._removals.remove(part.path)

    def _hear_place(self, placed: Placed) -> None:
        path, parent = self.find_path(placed.name), self.find_path(placed.parent or GONE)
        is_old = path.get_key() in self._removals.had_before
        if not (is_old or self.is_gone(path) or placed.name in self._numbers):
            if not self.is_gone(parent):
                place_under(parent, path)
            path.set_transform(poses.state_of(placed.pose))

    def build(self, name: str, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.spawner.spawn(kind, args, kwargs, name)
        if type(spawn := self.names.by_name.get(name)) is Spawn:
            spawn.is_shared = True
            if self.is_gone(spawn.path.get_top()):  # it has outlived the parent that it had
                spawn.path.reparent_to(self.scene.base.render)

    def _hear_sync(self, synced: Synced) -> None:
        if synced.number < (latest := self._numbers.get(synced.name, 0)):
            return  # it has been replaced while it waited
        is_mine = synced.mover is not None and synced.mover == self._guest.number
        carries_on = is_mine and not synced.is_jump and latest in self._sources
        if synced.number > latest:
            self._numbers[synced.name] = synced.number
            if not is_mine:  # before the old one goes, which may be the last to hold their clock
                self.tracks.add(synced, None)
            self._drop(latest)
        path = self.find_path(synced.name)
        self._removals.listed.discard(synced.name)
        if self.is_gone(path):
            del self._numbers[synced.name]
            return self._drop(synced.number)
        if not is_mine:
            self._synced[path.get_key()] = synced
            return self.tracks.begin(self.tracks.by_number[synced.number], path, self.now)
        parent = None if self.is_gone(found := self.find_path(synced.parent)) else found
        if parent is not None and not place_under(parent, path):
            raise NotHereYet(f"The new parent of {path} is still below it.", synced.parent)
        if not carries_on:
            path.set_transform(poses.state_of(synced.pose))
        if path.get_key() in self.names.by_key:  # or a hook has removed it as it moved
            self._synced[path.get_key()] = synced
            source = self._sources[synced.number] = Source(synced.number, path, parent)
            source.state = poses.state_of(synced.pose) if carries_on else source.state
            self._sampler.add(source, synced.rate, self.now)

    def _drop(self, number: int) -> None:
        self.tracks.remove(number)
        if (source := self._sources.pop(number, None)) is not None:
            self._sampler.remove(source)

    def _died(self, named: Named) -> None:
        if (synced := self._synced.pop(named.key, None)) is not None:
            self._drop(self._numbers.pop(synced.name, 0))

    def latest(self, since: int) -> tuple[int, bytes] | None:
        if since == self._sampler.mark or not (ticks := self._sampler.since(since)):
            return None
        return self._sampler.mark, poses.encode(poses.Batch(ticks), False)

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        batch = poses.decode(data, True)
        if batch.clock is not None:
            self.clock.hear(self.now, batch.clock)
            self.clock.advance(self.now, self._guest.round_trip)
        self.hear_poses(batch, None)

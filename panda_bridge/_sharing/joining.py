"""A guest's scene: it builds and removes what the host does, and waits for what is loading."""

from __future__ import annotations

from collections.abc import Hashable
from logging import getLogger
from typing import Any

from panda3d.core import NodePath

from dxmessaging import MessagingError
from dxmessaging._for_bridge import brief, printable
from dxmessaging.net import Guest, NetworkError, NotHereYet

from .._inner_seam import STAND_IN, Named, NoSuchNode, Spawn
from ..extension import Scene
from . import changes, poses
from .changes import Ages, Removed, Spawned, Synced, shared_name, top_of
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
        self._begin(False)

    def _begin(self, is_returning: bool) -> None:
        self._is_returning = is_returning
        self._removals = Removals(self.scene, self.names, self._find, self._is_shared)
        self._generations: dict[str, int] = {}
        self._waiting: dict[str, bool] = {}  # spawns, with whether the host still has each
        self._unlisted: set[str] = set()  # the spawns that it had before joining
        self._numbers: dict[str, int] = {}  # of the synced nodes, by the host's name
        self._synced: dict[int, Synced] = {}  # by the node's key
        self._sources: dict[int, Source] = {}  # by number, of those that this guest moves
        self._sampler = Sampler(None)

    def _close(self) -> None:
        self.names.is_catching_up = False
        super()._close()

    def _is_shared(self, named: Named) -> bool:
        return named.key in self._synced or bool(shared_name(named))

    def _find(self, name: str) -> NodePath | None:
        names, top = self.names, top_of(name)
        if self._waiting.get(top) or (top[:1] == "#" and int(top[1:]) > self.spawner.count):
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
        if (known := self.names.by_name.get(name)) is not None:
            return known.path.get_ancestor(0)
        try:
            return self._find(name) or NodePath(STAND_IN)
        except NoSuchNode as error:
            raise NotHereYet(str(error), error.missing) from None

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
        self._removals.catch_up(self.now)
        super()._begin_frame()

    def _end_frame(self) -> None:
        self._removals.catch_up(self.now)
        self._sampler.sample(self.now)
        super()._end_frame()

    def joining(self, is_returning: bool) -> None:
        self._drop_tracks()
        self._begin(is_returning)
        self._unlisted = {*filter(None, map(shared_name, self.spawner.spawns()))}
        if is_returning:
            self._removals.had_before = {*self.names.by_key}
        else:  # their numbers were another host's, or may have been
            self.caught_up()

    def caught_up(self) -> None:
        unlisted, self._unlisted = self._unlisted, set()
        for name in sorted(unlisted, key=lambda name: -int(name[1:])):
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
            if change.is_last:
                self.names.adopt(self._generations, renames=not self._is_returning)
                self.names.is_catching_up = True
        else:
            self.names.is_catching_up = False

    def _hear_removal(self, removed: Removed) -> None:
        if removed.name in self._waiting:
            self._waiting[removed.name] = False
        if not removed.born and (number := self._numbers.pop(removed.name, None)):
            self._drop(number)
        self._removals.hear(removed, self.now)

    def _hear_spawn(self, spawned: Spawned) -> None:
        name, kind = spawned.name, spawned.kind
        self._unlisted.discard(name)
        if not self._waiting.pop(name, True) or name in self.names.by_name:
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
        if synced.number > latest:
            self._numbers[synced.name] = synced.number
            if not is_mine:  # before the old one goes, which may be the last to hold their clock
                self.tracks.add(synced, None)
            self._drop(latest)
        path = self.find_path(synced.name)
        if self.is_gone(path):
            del self._numbers[synced.name]
            return self._drop(synced.number)
        if not is_mine:
            self._synced[path.get_key()] = synced
            return self.tracks.begin(self.tracks.by_number[synced.number], path, self.now)
        parent = None if self.is_gone(found := self.find_path(synced.parent)) else found
        if parent is not None:
            place_under(parent, path)
        path.set_transform(poses.state_of(synced.pose))
        if path.get_key() in self.names.by_key:  # or a hook has removed it as it moved
            self._synced[path.get_key()] = synced
            source = self._sources[synced.number] = Source(synced.number, path, parent)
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

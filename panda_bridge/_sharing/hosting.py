"""The host's scene: it spawns, says what has been removed, and sends poses."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.net import Host, NetworkError

from .._inner_seam import GONE, Named, NoSuchNode, Spawn, before_each_removal
from ..extension import Scene
from . import poses
from .changes import Settled, Spawned, Synced, encode, shared_name
from .losses import Losses
from .poses import MOST_FOR_A_MOVER, MOST_SYNCED
from .sampling import Sampler, Source
from .side import Side
from .timing import ClockSender


@dataclass(slots=True)
class _Spawn:
    moment: int
    spawned: Spawned
    needs: list[str]  # the names in its arguments


@dataclass(slots=True)
class _Sync:
    path: NodePath
    rate: float
    mover: int | None
    source: Source | None = None  # once it has been announced
    moment: int = 0


class Hosting(Side):
    def __init__(self, scene: Scene, host: Host) -> None:
        super().__init__(scene, host)
        self._host, self._losses = host, Losses(scene, self.names)
        self._spawns: dict[str, _Spawn] = {}
        self._unannounced: list[_Spawn] = []  # while a kind is building, as are the next
        self._removals: list[bytes] = []
        self._needs: list[str] | None = None
        self._components: dict[str, list[object]] = {}  # that have been named, by their node
        self._syncs: dict[str, _Sync] = {}
        self._jumping: dict[str, None] = {}
        self._moved_by: dict[int, dict[str, _Sync]] = {}
        self._sampler, self._sync_numbers = Sampler(self._parent_name), count(1)
        self._clock, self._clock_mark = ClockSender(scene.time), 0
        self.spawner.spawn_shared = self.spawn
        before_each_removal(self.extension, self._losses.note_game_object)
        self._numbers = count(1 + self._take_over_earlier_spawns())

    def _take_over_earlier_spawns(self) -> int:
        """Those of the scene's last game are a part of this. Returns their highest number."""
        earlier = {int(name[1:]): s for s in self.spawner.spawns() if (name := shared_name(s))}
        for number, spawn in sorted(earlier.items()):
            record = self._record(f"@{number}", spawn.kind, spawn.args, spawn.kwargs)
            self._spawns[record.spawned.name] = record
        return max(earlier, default=0)

    def _close(self) -> None:
        self.spawner.spawn_shared = None
        super()._close()

    def _moment(self) -> int:
        with self._host.holding_news() as moment:
            return moment

    def name(self, node: Any) -> object:
        name = super().name(node)
        if isinstance(name, dict):
            if name["of"] != GONE and name not in self._components.setdefault(name["of"], []):
                self._components[name["of"]].append(name)
        elif self._needs is not None and isinstance(name, str):
            self._needs.append(name)
        return name

    def find_path(self, name: Any) -> NodePath:
        """A guest that moved a node before it had a name, or has no scene, says where it is now."""
        try:
            return super().find_path(name)
        except NoSuchNode as error:
            above, _, step = error.missing.rpartition("/")
            parent = self.names.by_name.get(above)
            found = (
                [c for c in parent.path.children if self.names.text_of(c) == step] if parent else []
            )
            if len(found) != 1:
                raise
            below = name.split("/")[error.missing.count("/") + 1 :]
            return super().find_path("/".join([self.names.name_of(found[0]), *below]))

    def spawn(self, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NodePath:
        if type(kind) is not str or kind not in self.scene.kinds:
            raise NetworkError(
                f"There is no kind {brief(kind)}, only {brief(sorted(self.scene.kinds))}. Give "
                "share() the same kinds on every end."
            )
        name, is_outermost = f"@{next(self._numbers)}", not self._unannounced
        self._unannounced.append(self._record(name, kind, args, kwargs))
        try:
            with self._host.holding_news():
                try:
                    built = self.spawner.spawn(kind, args, kwargs, name)
                    if type(spawn := self.names.by_name.get(name)) is Spawn:
                        spawn.is_shared = True
                        if self.names.building:  # that kind will spawn it again
                            self.names.building[-1].inner.append(spawn)
                    return built
                finally:
                    if is_outermost:
                        self._announce_spawns()
        finally:
            while is_outermost and self._removals:
                self._host.announce(self._removals.pop(0))

    def _record(self, name: str, kind: str, args: Any, kwargs: Any) -> _Spawn:
        needs = self._needs = []
        try:
            spawned = Spawned(name, kind, *self.arguments.pack(kind, args, kwargs))
        finally:
            self._needs = None
        if len(encode(spawned)) > 2**20:
            raise NetworkError(f"The arguments of {kind!r} take over 1 MB. Send the rest as news.")
        return _Spawn(self._moment(), spawned, needs)

    def _announce_spawns(self) -> None:
        """Not one whose kind has failed, or has removed it."""
        records, self._unannounced = self._unannounced, []
        for record in records:
            if (name := record.spawned.name) in self.names.by_name:
                self._spawns[name] = record
                self._host.announce(encode(record.spawned))

    def _died(self, named: Named) -> None:
        self._host.revoke_all(named.name)
        for component in self._components.pop(named.name, ()):
            self._host.revoke_all(component)
        self._spawns.pop(shared_name(named), None)
        was_synced = self._unsync(named.name) is not None
        if (removed := self._losses.of(named, was_synced, self._moment)) is not None:
            if self._unannounced:
                self._removals.append(encode(removed))
            else:
                self._host.announce(encode(removed))

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        state = self._losses.for_newcomer()
        state += [(each.moment, self._as_of_now(each)) for each in self._spawns.values()]
        for name, sync in self._syncs.items():
            if sync.source is not None:
                state.append((sync.moment, _synced(name, sync, sync.source)))
        self._host.announce(encode(Settled()))
        return [(moment, encode(change)) for moment, change in state]

    def _as_of_now(self, record: _Spawn) -> Spawned:
        """With a stand-in for each argument that has died, for which a guest would wait in vain."""
        old = record.spawned
        if all(name in self.names.by_name for name in record.needs):
            return old
        args, kwargs = self.arguments.unpack(old.kind, old.args, old.kwargs)
        return Spawned(old.name, old.kind, *self.arguments.pack(old.kind, args, kwargs))

    def sync(self, path: NodePath, rate: float, mover: int | None) -> None:
        if (name := self.names.name_of(path)) == GONE:
            raise AddressError(f"{path} has been removed, so it cannot be synced.")
        if (old := self._syncs.get(name)) and (old.rate, old.mover) == (rate, mover):
            return
        if not old and len(self._syncs) >= MOST_SYNCED:
            raise NetworkError(f"At most {MOST_SYNCED:,} nodes are synced. Sync their parents.")
        if mover and len(self._moved_by.get(mover, {}).keys() - {name}) >= MOST_FOR_A_MOVER:
            raise NetworkError(
                f"A guest moves at most {MOST_FOR_A_MOVER} nodes. Move the rest here."
            )
        self._restart(name, _Sync(path, rate, mover))

    def teleport(self, path: NodePath) -> None:
        if (sync := self._syncs.get(name := self.names.name_of(path))) is None:
            raise NetworkError(f"{path} is not synced. Call shared.sync(node) first.")
        self._restart(name, sync)

    def _restart(self, name: str, sync: _Sync) -> None:
        """It is announced as the frame ends, with the pose that it then has."""
        self._unsync(name)
        self._syncs[name], self._jumping[name] = sync, None
        if sync.mover:
            self._moved_by.setdefault(sync.mover, {})[name] = sync

    def _unsync(self, name: str) -> _Sync | None:
        if (sync := self._syncs.pop(name, None)) is not None:
            self._jumping.pop(name, None)
            if sync.mover:
                del self._moved_by[sync.mover][name]
                if not self._moved_by[sync.mover]:
                    del self._moved_by[sync.mover]
            if (source := sync.source) is not None:
                self._sampler.remove(source)
                self.tracks.remove(source.number)
                sync.source = None
        return sync

    def _parent_name(self, parent: NodePath) -> str:
        try:
            return self.names.name_of(parent) if parent else GONE
        except AddressError:  # it is out of the scene, in a pool
            return GONE

    def _end_frame(self) -> None:
        for syncs in [*self._moved_by.values()]:
            for name, sync in [*syncs.items()]:
                if sync.source and sync.path.get_parent() != sync.source.parent:
                    self._restart(name, sync)  # its mover's poses are for the old parent
        while self._jumping:
            del self._jumping[name := next(iter(self._jumping))]
            self._announce_sync(name, self._syncs[name])
        has_reading = self._clock.has_new_reading(self.now, self.scene.time)
        self._sampler.sample(self.now, has_reading)
        if has_reading:
            self._clock_mark = self._sampler.mark
        super()._end_frame()

    def _announce_sync(self, name: str, sync: _Sync) -> None:
        source = sync.source = Source(next(self._sync_numbers), sync.path)
        self._sampler.add(source, sync.rate, self.now)
        sync.moment, synced = self._moment(), _synced(name, sync, source)
        self._host.announce(encode(synced))
        if sync.mover:
            self.tracks.begin(self.tracks.add(synced, sync.mover), sync.path, self.now)

    def latest(self, since: int) -> tuple[int, bytes] | None:
        if since == self._sampler.mark:
            return None
        batch = poses.Batch(self._sampler.since(since))
        if since < self._clock_mark:
            batch.clock = self._clock.reading_at(self.now)
        return self._sampler.mark, poses.encode(batch, True)

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        self.hear_poses(poses.decode(data, False), guest)


def _synced(name: str, sync: _Sync, source: Source) -> Synced:
    pose = poses.pose_of(source.state)
    return Synced(source.number, name, sync.rate, sync.mover, source.parent_name, pose)

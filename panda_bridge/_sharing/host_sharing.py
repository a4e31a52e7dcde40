"""The host's scene: it spawns, says what has been removed, and sends poses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count
from logging import getLogger
from typing import Any, NamedTuple

from msgspec.structs import replace
from panda3d.core import NodePath, TransformState

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.net import Host, NetworkError
from dxmessaging.net._for_bridge import HostSaves

from .._inner_seam import (
    GONE,
    HostRecord,
    Named,
    NoSuchNode,
    Spawn,
    before_each_change,
    before_each_removal,
    keys_of,
    take_part_in_loads,
)
from ..extension import Scene
from .changes import (
    Change,
    LoadBegan,
    LoadEnded,
    LocalSpawn,
    NamesSettled,
    Placed,
    Removed,
    Spawned,
    Synced,
    checksum_of,
    encode,
    has_outlived_its_origin,
    outer_spawn_of,
    shared_name,
)
from .host_removals import HostRemovals
from .movement import poses
from .movement.poses import MOST_FOR_A_MOVER, MOST_SYNCED
from .movement.sampling import Sampler, Source
from .movement.timing import ClockSender
from .scene_sharing import SceneSharing


@dataclass(slots=True)
class _SpawnRecord:
    moment: int
    spawned: Spawned
    # The names of the nodes in the spawn's arguments.
    argument_names: list[str]


@dataclass(slots=True)
class _SyncRecord:
    path: NodePath
    rate: float
    mover: int | None
    # None until the sync has been announced.
    source: Source | None = None
    moment: int = 0
    is_jump: bool = True
    # A plain node has lost its parent by the time that its name ends.
    parent_at_removal: NodePath | None = None


class _Placement(NamedTuple):
    """Where guests take a node to be, during the frame in which the node is spawned or moved."""

    path: NodePath
    parent: NodePath
    # None if only a new parent counts.
    state: TransformState | None
    # The moment for the node's next announcement, or 0 for the moment of announcing.
    moment: int


def _placement_of(path: NodePath, moment: int = 0) -> _Placement:
    return _Placement(path, path.get_parent(), path.get_transform(), moment)


class HostSharing(SceneSharing):
    def __init__(self, scene: Scene, host: Host) -> None:
        """Takes part in the scene's loads and removals, and shares an earlier game's spawns."""
        super().__init__(scene, host)
        self._host, self._removals = host, HostRemovals(scene, self.names)
        self._spawns: dict[str, _SpawnRecord] = {}
        # The spawns and the removals that are held back while a kind is building.
        self._unannounced: list[_SpawnRecord] = []
        self._held_removals: list[Removed | LocalSpawn] = []
        # Collects the names of nodes while a spawn's arguments are being packed.
        self._argument_names: list[str] | None = None
        # The components that have been named, by their node's name, so that their grants can end.
        self._components: dict[str, list[object]] = {}
        self._syncs: dict[str, _SyncRecord] = {}
        # The names of the synced nodes in each shared spawn.
        self._synced_in: dict[str, set[str]] = {}
        # The nodes to check for a move before the next news.
        self._to_check: dict[str, _Placement] = {}
        # The nodes that have been checked in this frame, and are checked again as the frame ends.
        self._checked: dict[str, _Placement] = {}
        self._placed: dict[str, tuple[int, Placed]] = {}
        self._local_spawns: dict[str, LocalSpawn] = {}
        self._gone_movers: set[int] = set()
        self._saves, self._place_numbers = HostSaves(host), count(1)
        # During a load, the names of the shared spawns that it has built. Otherwise None.
        self._loaded: set[str] | None = None
        self._moved_by: dict[int, dict[str, _SyncRecord]] = {}
        self._sampler, self._sync_numbers = Sampler(self._parent_name), count(1)
        self._clock, self._clock_mark = ClockSender(scene.time), 0
        self._is_holding = False
        take_part_in_loads(self.extension, self)
        before_each_removal(self.extension, self._removals.note_game_object)
        before_each_change(self.extension, self._before_change)
        self._spawn_numbers = count(1 + self._take_over_earlier_spawns())

    def _take_over_earlier_spawns(self) -> int:
        """Keep the shared spawns of the scene's last game, and return their highest number."""
        earlier = {int(name[1:]): s for s in self.spawner.spawns() if (name := shared_name(s))}
        if any(each.is_shared and not shared_name(each) for each in self.spawner.spawns()):
            getLogger("dxmessaging.net").warning(
                "A host's save was loaded before the scene was shared, so guests get none of its "
                "spawns, grants or syncs. Call share() first, and then load_game."
            )
        for number, spawn in sorted(earlier.items()):
            record = self._record_spawn(f"@{number}", spawn.kind, spawn.args, spawn.kwargs)
            self._spawns[record.spawned.name] = record
        return max(earlier, default=0)

    def _moment(self) -> int:
        with self._host.holding_news() as moment:
            return moment

    def name(self, node: Any) -> object:
        name = super().name(node)
        if isinstance(name, dict):
            if name["of"] != GONE and name not in self._components.setdefault(name["of"], []):
                self._components[name["of"]].append(name)
        elif isinstance(name, str):
            self._announce_local_spawn(name)
            if self._argument_names is not None:
                self._argument_names.append(name)
        return name

    def _announce_local_spawn(self, name: str) -> str:
        """Return the name, after announcing any local spawn in it: a guest's `#7` may differ."""
        is_new = name[:1] == "#" and (spawn_name := outer_spawn_of(name)) not in self._local_spawns
        if is_new and (checksum := checksum_of(self.names.by_name.get(spawn_name))) is not None:
            self._local_spawns[spawn_name] = LocalSpawn(spawn_name, checksum)
            self._host.announce(encode(self._local_spawns[spawn_name]))
        return name

    def find_path(self, name: Any) -> NodePath:
        """The node for a guest's name.

        A guest that has no scene, or moved a node before naming it, gives the node's present path.
        """
        match name:
            case {"own": str(name), "likeness": checksum}:
                own = checksum_of(self.names.by_name.get(outer_spawn_of(name)))
                if None not in (own, checksum) and own != checksum:
                    raise AddressError("It holds a spawn of that guest's own. Use shared.spawn.")
        try:
            return super().find_path(name)
        except NoSuchNode as error:
            parent_name, _, step = error.missing.rpartition("/")
            if (parent := self.names.by_name.get(parent_name)) is None:
                raise
            found = [child for child in parent.path.children if self.names.text_of(child) == step]
            if len(found) != 1:
                raise
            below = name.split("/")[error.missing.count("/") + 1 :]
            return super().find_path("/".join([self.names.name_of(found[0]), *below]))

    def spawn(self, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NodePath:
        """Build a spawn here, and announce it ahead of any news that its kind emits."""
        if type(kind) is not str or kind not in self.scene.kinds:
            raise NetworkError(
                f"There is no kind {brief(kind)}, only {brief(sorted(self.scene.kinds))}. Give "
                "share() the same kinds on every end."
            )
        self.before_news()
        name = f"@{next(self._spawn_numbers)}"
        self._unannounced.append(self._record_spawn(name, kind, args, kwargs))
        if self._loaded is not None:
            self._loaded.add(name)
        with self._holding_spawns():
            built = self.spawner.spawn(kind, args, kwargs, name)
            if type(spawn := self.names.by_name.get(name)) is Spawn:
                spawn.is_shared, moment = True, self._moment()
                for part in map(self.names.by_key.__getitem__, keys_of(spawn, self.names)):
                    self._to_check.setdefault(part.name, _placement_of(part.path, moment))
                # The kind that is building will make this spawn again, so it counts as a part.
                if self.names.building:
                    self.names.building[-1].inner.append(spawn)
            return built

    @contextmanager
    def _holding_spawns(self) -> Iterator[None]:
        """Hold back the block's spawns, news and removals, and then send them in that order."""
        is_outermost, self._is_holding = not self._is_holding, True
        try:
            with self._host.holding_news():
                try:
                    yield
                finally:
                    if is_outermost:
                        self._is_holding = False
                        self._announce_spawns()
        finally:
            if is_outermost:
                self._announce_held_removals()

    def _announce_held_removals(self) -> None:
        removals, self._held_removals = self._held_removals, []
        for change in removals:
            self._announce_removal(change)

    def _record_spawn(self, name: str, kind: str, args: Any, kwargs: Any) -> _SpawnRecord:
        argument_names = self._argument_names = []
        try:
            spawned = Spawned(name, kind, *self.arguments.pack(kind, args, kwargs))
        finally:
            self._argument_names = None
        if len(encode(spawned)) > 2**20:
            raise NetworkError(f"The arguments of {kind!r} take over 1 MB. Send the rest as news.")
        return _SpawnRecord(self._moment(), spawned, argument_names)

    def _announce_spawns(self) -> None:
        """Announce the held spawns, except any whose kind has failed or has removed it."""
        records, self._unannounced = self._unannounced, []
        for record in records:
            name = record.spawned.name
            if name in self.names.by_name or (self._loaded and name in self._synced_in):
                self._spawns[name] = record
                self._host.announce(encode(record.spawned))

    def _before_change(self, named: Named, is_removal: bool) -> None:
        """Have a shared spawn looked at before the next news, in case it gets another parent."""
        name, path = named.name, named.path
        if (sync := self._syncs.get(name)) is not None:
            sync.parent_at_removal = path.get_parent() if is_removal else None
        elif not is_removal and shared_name(named):
            placement = self._to_check.get(name) or self._checked.get(name)
            if placement is None:
                placement = _Placement(path, path.get_parent(), None, 0)
            elif placement.state is None and placement.parent != path.get_parent():
                # A pooled bullet may leave and come back in one frame. No node is its own parent.
                placement = placement._replace(parent=path)
            self._to_check[name] = placement

    def _last_tick(self, name: str) -> poses.Tick | None:
        """The rest of a dying node's way. A load removes the old game at once."""
        sync = self._syncs.get(name)
        if sync is None or sync.source is None or self._loaded is not None:
            return None
        parent = sync.path.get_parent() if sync.path.has_parent() else sync.parent_at_removal
        return sync.source.last_tick(self.now) if parent == sync.source.parent else None

    def _on_node_removed(self, named: Named) -> None:
        """End a node's grants and its sync, forget its records, and tell the guests if need be."""
        self._host.revoke_all(named.name)
        for component in self._components.pop(named.name, ()):
            self._host.revoke_all(component)
        last_tick = self._last_tick(named.name)
        was_synced, spawn_name = self._unsync(named.name) is not None, outer_spawn_of(named.name)
        self._placed.pop(named.name, None)
        if (synced := self._synced_in.get(spawn_name)) is not None:
            synced.discard(named.name)
            if not synced:
                del self._synced_in[spawn_name]
        # A spawn's record is kept for as long as a synced part of the spawn lives.
        for name in (spawn_name, shared_name(named)):
            if name not in self.names.by_name and name not in self._synced_in:
                self._spawns.pop(name, None)
        # A plain node that a load builds and removes may have been synced when it died.
        is_lost_again = spawn_name in (self._loaded or ()) and not named.path.has_parent()
        removed = self._removals.removal_for(named, was_synced or is_lost_again, self._moment)
        if removed is not None:
            removed = replace(removed, last_tick=last_tick) if last_tick else removed
            self._announce_local_spawn(removed.name)
            self._announce_removal(removed)
        has_no_parts = type(named) is Spawn and not (named.families or named.built or named.inner)
        has_ended = has_no_parts and spawn_name not in self.names.by_name
        if has_ended and spawn_name in self._local_spawns:
            del self._local_spawns[spawn_name]
            self._announce_removal(LocalSpawn(spawn_name, None))

    def _announce_removal(self, change: Removed | LocalSpawn) -> None:
        if self._loaded is None:
            must_wait = bool(self._unannounced)
        else:
            must_wait = outer_spawn_of(change.name) in self._loaded
        if must_wait:
            self._held_removals.append(change)
        else:
            # A part that has just been synced and taken out must not go with the removed node.
            self.before_news()
            self._host.announce(encode(change))

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        """The changes that give a late guest the host's world, each with its moment."""
        by_name, state = self.names.by_name, list[tuple[int, Change]]()
        state += [(0, local_spawn) for local_spawn in self._local_spawns.values()]
        living = [name for name in self._spawns if name in by_name]
        state += self._removals.for_newcomer([*living, *self._syncs])
        for name, record in self._spawns.items():
            spawned = replace(self._with_stand_ins(record), is_removed=name not in by_name)
            state.append((record.moment, spawned))
        state += self._placed.values()
        for name, sync in self._syncs.items():
            if sync.source is not None:
                state.append((sync.moment, _synced(name, sync, sync.source)))
            is_in_a_shared_spawn = outer_spawn_of(name) in self._spawns
            if not is_in_a_shared_spawn and has_outlived_its_origin(name, self.names):
                getLogger("dxmessaging.net").warning(
                    "A guest has joined who may never get %s, which has outlived the level that "
                    "built it. Make it, or that level, with shared.spawn.",
                    sync.path,
                )
        self._host.announce(encode(NamesSettled()))
        return [(moment, encode(change)) for moment, change in state]

    def opening(self) -> bytes:
        reading = self.now, self.scene.time, self._clock.reading[2]
        return poses.encode(poses.PoseBatch([], reading), True)

    def record(self) -> HostRecord:
        syncs = [(sync.path, sync.rate, sync.mover) for sync in self._syncs.values()]
        return HostRecord(self._saves.places(), self._saves.grants(), syncs)

    @contextmanager
    def loading(self, is_room: bool) -> Iterator[None]:
        """Guests lose the old game at once, and get the new game when it is whole."""
        self.before_news()
        if not is_room:
            self._host.announce(encode(LoadBegan()))
        has_loaded = False
        try:
            with self._saves.loading(self._announce_loaded):
                self._loaded, self._is_holding = set(), True
                yield
            has_loaded = True
        finally:
            if not is_room:
                self._host.announce(encode(LoadEnded(has_loaded)))

    def _announce_loaded(self) -> None:
        """Guests never hear of a spawn that came and went within the load, as loot does."""
        last_moment = max((record.moment for record in self._unannounced), default=0)
        self._announce_spawns()
        self._loaded, self._is_holding = None, False
        # For a late guest, a node is placed after any spawn that may be its parent.
        for name, placement in self._to_check.items():
            moment = max(placement.moment, last_moment)
            self._to_check[name] = placement._replace(moment=moment)
        self.before_news()
        removals = self._held_removals
        removals[:] = [each for each in removals if outer_spawn_of(each.name) in self._spawns]
        self._announce_held_removals()
        self._clock.note_jump(self.scene.time)

    def restore(self, record: HostRecord, is_room: bool) -> None:
        """A mover who has no place here any more leaves its node to the host."""
        own = self._saves.restore_places(record.places, is_room)
        self._gone_movers -= own.intersection(mover for *_, mover in record.syncs)
        self._saves.restore_grants(record.grants, own, is_room)
        if not is_room:
            # As with grants, a guest whom the save knows keeps nothing that it was given later.
            saved = {path for path, *_ in record.syncs}
            for sync in [*self._syncs.values()]:
                if sync.mover in own and sync.path not in saved:
                    self.sync(sync.path, sync.rate, None)
        for path, rate, mover in record.syncs:
            if mover is not None and mover not in own:
                # A hook may have given the node to one of this host's guests.
                present = self._syncs.get(self.names.name_of(path))
                mover = present.mover if present and self._saves.has_place(present.mover) else None
            self.sync(path, rate, mover)

    def guest_gone(self, guest: int) -> None:
        for sync in [*self._moved_by.get(guest, {}).values()]:
            self._gone_movers.add(guest)
            self.sync(sync.path, sync.rate, None)

    def _with_stand_ins(self, record: _SpawnRecord) -> Spawned:
        """The spawn with a stand-in for each dead argument, which a guest would await in vain."""
        old = record.spawned
        if all(name in self.names.by_name for name in record.argument_names):
            return old
        args, kwargs = self.arguments.unpack(old.kind, old.args, old.kwargs)
        return Spawned(old.name, old.kind, *self.arguments.pack(old.kind, args, kwargs))

    def sync(self, path: NodePath, rate: float, mover: int | None) -> None:
        """Begin or change a node's sync. Raises for a node that guests lack, or past a limit."""
        if (name := self.names.name_of(path)) == GONE:
            raise AddressError(f"{path} has been removed, so it cannot be synced.")
        if mover in self._gone_movers and mover in self._host.guests:
            self._gone_movers.discard(mover)
        mover = None if mover in self._gone_movers else mover
        if (old := self._syncs.get(name)) and (old.rate, old.mover) == (rate, mover):
            return
        if not old and len(self._syncs) >= MOST_SYNCED:
            raise NetworkError(f"At most {MOST_SYNCED:,} nodes are synced. Sync their parents.")
        if mover and len(self._moved_by.get(mover, {}).keys() - {name}) >= MOST_FOR_A_MOVER:
            raise NetworkError(
                f"A guest moves at most {MOST_FOR_A_MOVER} nodes. Move the rest here."
            )
        if (spawn_name := outer_spawn_of(self._announce_local_spawn(name)))[:1] == "@":
            is_new = self.names.building or spawn_name in (self._loaded or ())
            if not (old or is_new or spawn_name in self.names.by_name):
                raise NetworkError(f"Guests lost {path} with its spawn. Sync it before that goes.")
            self._synced_in.setdefault(spawn_name, set()).add(name)
        is_jump = not old or old.mover != mover or (old.is_jump and not old.source)
        self._placed.pop(name, None)
        self._restart_sync(name, _SyncRecord(path, rate, mover), is_jump)

    def teleport(self, path: NodePath) -> None:
        if (sync := self._syncs.get(name := self.names.name_of(path))) is None:
            raise NetworkError(f"{path} is not synced. Call shared.sync(node) first.")
        self._restart_sync(name, sync)

    def _restart_sync(self, name: str, sync: _SyncRecord, is_jump: bool = True) -> None:
        """Have the sync announced before the next news, with the pose that the node has then."""
        self._unsync(name)
        self._syncs[name], sync.is_jump = sync, is_jump
        self._to_check[name] = _placement_of(sync.path, self._moment())
        if sync.mover:
            self._moved_by.setdefault(sync.mover, {})[name] = sync

    def _unsync(self, name: str) -> _SyncRecord | None:
        if (sync := self._syncs.pop(name, None)) is not None:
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
            return self._announce_local_spawn(self.names.name_of(parent)) if parent else GONE
        except AddressError:
            # The parent is out of the scene, as in a pool.
            return GONE

    def _restart_reparented_movers(self) -> None:
        """A mover's poses are relative to the old parent, and would undo the host's placing."""
        for syncs in [*self._moved_by.values()]:
            for name, sync in [*syncs.items()]:
                if sync.source and sync.path.get_parent() != sync.source.parent:
                    self._restart_sync(name, sync)

    def _draw(self) -> None:
        if not self.is_old_replay:
            self._restart_reparented_movers()
        super()._draw()

    def _end_frame(self) -> None:
        self._restart_reparented_movers()
        self._to_check = self._checked | self._to_check
        self.before_news()
        self._checked.clear()
        has_reading = self._clock.has_new_reading(self.now, self.scene.time)
        self._sampler.sample(self.now, has_reading)
        if has_reading:
            self._clock_mark = self._sampler.mark
        super()._end_frame()

    def before_news(self) -> None:
        """Announce the new syncs, and the new spawns that have moved, ahead of the next news."""
        if not self._to_check or self._unannounced or self._loaded is not None:
            return
        to_check, self._to_check = self._to_check, {}
        for name, placement in to_check.items():
            path, parent, state, moment = placement
            if name not in self.names.by_name:
                continue
            has_new_parent = path.get_parent() != parent
            has_moved = has_new_parent or (state is not None and path.get_transform() != state)
            if (sync := self._syncs.get(name)) and (has_moved or sync.source is None):
                if sync.source is not None:
                    self._restart_sync(name, sync)
                    del self._to_check[name]
                self._announce_sync(name, sync, moment or self._moment())
            elif has_moved:
                earlier = self._placed[name][1].parent if name in self._placed else None
                parent_name = self._parent_name(path.get_parent()) if has_new_parent else earlier
                pose = poses.pose_of(path.get_transform())
                placed = Placed(name, parent_name, pose, next(self._place_numbers))
                self._placed[name] = moment or self._moment(), placed
                self._host.announce(encode(placed))
            self._checked[name] = (
                _placement_of(path) if has_moved or state is not None else placement
            )

    def _announce_sync(self, name: str, sync: _SyncRecord, moment: int) -> None:
        source = sync.source = Source(next(self._sync_numbers), sync.path)
        self._sampler.add(source, sync.rate, self.now)
        sync.moment, synced = moment, _synced(name, sync, source)
        synced.is_jump = sync.is_jump
        self._host.announce(encode(synced))
        if sync.mover:
            self.tracks.begin(self.tracks.add(synced, sync.mover), sync.path, self.now)

    def latest(self, since: int) -> tuple[int, bytes] | None:
        if since == self._sampler.mark:
            return None
        batch = poses.PoseBatch(self._sampler.since(since))
        if since < self._clock_mark:
            batch.clock = self._clock.reading_at(self.now)
        return self._sampler.mark, poses.encode(batch, True)

    def _around_order(self, data: bytes, guest: int) -> AbstractContextManager[object]:
        return self.tracks.standing_at(poses.decode_for_an_order(data), guest)

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        self.hear_poses(poses.decode(data, False), guest)


def _synced(name: str, sync: _SyncRecord, source: Source) -> Synced:
    pose = poses.pose_of(source.state)
    return Synced(source.number, name, sync.rate, sync.mover, source.parent_name, pose)

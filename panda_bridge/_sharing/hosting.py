"""The host's scene: it spawns, says what has been removed, and sends poses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from logging import getLogger
from typing import Any, NamedTuple

from msgspec.structs import replace
from panda3d.core import NodePath, TransformState

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.net import Host, NetworkError

from .._inner_seam import (
    GONE,
    STAND_IN,
    Named,
    NoSuchNode,
    Spawn,
    Successor,
    before_each_removal,
    keys_of,
    take_part_in_loads,
)
from ..extension import Scene
from . import poses
from .changes import (
    Change,
    Placed,
    Removed,
    Settled,
    Spawned,
    Synced,
    Twin,
    encode,
    has_outlived_its_home,
    likeness_of,
    shared_name,
    top_of,
)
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
    is_jump: bool = True


class _Spot(NamedTuple):
    """Where guests take a node to be, in the frame in which it is spawned or jumps."""

    path: NodePath
    parent: NodePath
    state: TransformState
    moment: int  # for what is announced of it next, or 0 for the present one


def _spot_of(path: NodePath, moment: int = 0) -> _Spot:
    return _Spot(path, path.get_parent(), path.get_transform(), moment)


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
        self._synced_in: dict[str, set[str]] = {}  # their names, by shared spawn
        self._due: dict[str, _Spot] = {}  # to be looked at before the next news
        self._told: dict[str, _Spot] = {}  # and again as the frame ends
        self._placed: dict[str, tuple[int, Placed]] = {}
        self._twins: dict[str, Twin] = {}
        self._gone_movers: set[int] = set()
        self._successor: Successor | None = None  # as a load ends
        self._is_loading = False  # until it begins to build
        self._moved_by: dict[int, dict[str, _Sync]] = {}
        self._sampler, self._sync_numbers = Sampler(self._parent_name), count(1)
        self._clock, self._clock_mark = ClockSender(scene.time), 0
        self._is_holding = False
        take_part_in_loads(self.extension, self)
        before_each_removal(self.extension, self._losses.note_game_object)
        self._numbers = count(1 + self._take_over_earlier_spawns())

    def _take_over_earlier_spawns(self) -> int:
        """Those of the scene's last game are a part of this. Returns their highest number."""
        earlier = {int(name[1:]): s for s in self.spawner.spawns() if (name := shared_name(s))}
        for number, spawn in sorted(earlier.items()):
            record = self._record(f"@{number}", spawn.kind, spawn.args, spawn.kwargs)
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
            self._introduce(name)
            if self._needs is not None:
                self._needs.append(name)
        return name

    def _introduce(self, name: str) -> str:
        """A guest's own `#7` may be something else altogether."""
        is_new = name[:1] == "#" and (top := top_of(name)) not in self._twins
        if is_new and (likeness := likeness_of(self.names.by_name.get(top))) is not None:
            self._twins[top] = Twin(top, likeness)
            self._host.announce(encode(self._twins[top]))
        return name

    def find_path(self, name: Any) -> NodePath:
        """A guest that moved a node before it had a name, or has no scene, says where it is now."""
        if self._successor is not None and name not in self.names.by_name:
            return self._successor(name) or NodePath(STAND_IN)
        match name:
            case {"own": str(name), "likeness": likeness}:
                own = likeness_of(self.names.by_name.get(top_of(name)))
                if None not in (own, likeness) and own != likeness:
                    raise AddressError("It holds a spawn of that guest's own. Use shared.spawn.")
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
        self.before_news()
        name = f"@{next(self._numbers)}"
        self._unannounced.append(self._record(name, kind, args, kwargs))
        with self.holding_spawns():
            built = self.spawner.spawn(kind, args, kwargs, name)
            if type(spawn := self.names.by_name.get(name)) is Spawn:
                spawn.is_shared, moment = True, self._moment()
                for part in map(self.names.by_key.__getitem__, keys_of(spawn, self.names)):
                    self._due.setdefault(part.name, _spot_of(part.path, moment))
                if self.names.building:  # that kind will spawn it again
                    self.names.building[-1].inner.append(spawn)
            return built

    @contextmanager
    def holding_spawns(self) -> Iterator[None]:
        if self._is_loading:  # the guests' kinds must not hear the news that it has dropped
            self._is_loading = False
            self._host.share_forgetting()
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
            while is_outermost and self._removals:
                self.before_news()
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
        was_synced, top = self._unsync(named.name) is not None, top_of(named.name)
        self._placed.pop(named.name, None)
        if (synced := self._synced_in.get(top)) is not None:
            synced.discard(named.name)
            if not synced:
                del self._synced_in[top]
        for name in (top, shared_name(named)):  # a spawn is kept for as long as a synced part lives
            if name not in self.names.by_name and name not in self._synced_in:
                self._spawns.pop(name, None)
        if (removed := self._losses.of(named, was_synced, self._moment)) is not None:
            self._introduce(removed.name)
            self._announce_end(removed)
        is_simple = type(named) is Spawn and not (named.families or named.built or named.inner)
        if is_simple and top not in self.names.by_name and top in self._twins:
            del self._twins[top]
            self._announce_end(Twin(top, None))

    def _announce_end(self, change: Removed | Twin) -> None:
        is_of_the_old_game = self.scene.loading and not self.names.building
        if self._unannounced and not is_of_the_old_game:
            self._removals.append(encode(change))
        else:
            self.before_news()  # a part that has just been synced and taken out must not go with it
            self._host.announce(encode(change))

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        by_name, state = self.names.by_name, list[tuple[int, Change]]()
        state += [(0, twin) for twin in self._twins.values()]
        living = [name for name in self._spawns if name in by_name]
        state += self._losses.for_newcomer([*living, *self._syncs])
        for name, each in self._spawns.items():
            state.append((each.moment, replace(self._as_of_now(each), is_over=name not in by_name)))
        state += self._placed.values()
        for name, sync in self._syncs.items():
            if sync.source is not None:
                state.append((sync.moment, _synced(name, sync, sync.source)))
            if top_of(name) not in self._spawns and has_outlived_its_home(name, self.names):
                getLogger("dxmessaging.net").warning(
                    "A guest has joined who may never get %s, which has outlived the level that "
                    "built it. Make it, or that level, with shared.spawn.",
                    sync.path,
                )
        self._host.announce(encode(Settled()))
        return [(moment, encode(change)) for moment, change in state]

    def opening(self) -> bytes:
        reading = self.now, self.scene.time, self._clock.reading[2]
        return poses.encode(poses.Batch([], reading), True)

    def before_load(self) -> Callable[[Successor], None]:
        """Returns what gives the grants and syncs of the nodes that go to those that come."""
        syncs, grant_again, self._is_loading = {**self._syncs}, self._host.before_load(), True

        def carry_over(successor: Successor) -> None:
            self._is_loading, self._successor = False, successor
            try:
                self._host.share_forgetting()
                for name, sync in syncs.items():
                    if name not in self.names.by_name and (path := successor(name)):
                        self.sync(path, sync.rate, sync.mover)
                grant_again()
            finally:
                self._successor = None

        return carry_over

    def guest_gone(self, guest: int) -> None:
        for sync in [*self._moved_by.get(guest, {}).values()]:
            self._gone_movers.add(guest)
            self.sync(sync.path, sync.rate, None)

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
        mover = None if mover in self._gone_movers else mover
        if (old := self._syncs.get(name)) and (old.rate, old.mover) == (rate, mover):
            return
        if not old and len(self._syncs) >= MOST_SYNCED:
            raise NetworkError(f"At most {MOST_SYNCED:,} nodes are synced. Sync their parents.")
        if mover and len(self._moved_by.get(mover, {}).keys() - {name}) >= MOST_FOR_A_MOVER:
            raise NetworkError(
                f"A guest moves at most {MOST_FOR_A_MOVER} nodes. Move the rest here."
            )
        if (top := top_of(self._introduce(name)))[:1] == "@":
            if not old and top not in self.names.by_name and not self.names.building:
                raise NetworkError(f"Guests lost {path} with its spawn. Sync it before that goes.")
            self._synced_in.setdefault(top, set()).add(name)
        is_jump = not old or old.mover != mover or (old.is_jump and not old.source)
        self._placed.pop(name, None)
        self._restart(name, _Sync(path, rate, mover), is_jump)

    def teleport(self, path: NodePath) -> None:
        if (sync := self._syncs.get(name := self.names.name_of(path))) is None:
            raise NetworkError(f"{path} is not synced. Call shared.sync(node) first.")
        self._restart(name, sync)

    def _restart(self, name: str, sync: _Sync, is_jump: bool = True) -> None:
        """It is announced before the next news, with the pose that it then has."""
        self._unsync(name)
        self._syncs[name], sync.is_jump = sync, is_jump
        self._due[name] = _spot_of(sync.path, self._moment())
        if sync.mover:
            self._moved_by.setdefault(sync.mover, {})[name] = sync

    def _unsync(self, name: str) -> _Sync | None:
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
            return self._introduce(self.names.name_of(parent)) if parent else GONE
        except AddressError:  # it is out of the scene, in a pool
            return GONE

    def _end_frame(self) -> None:
        for syncs in [*self._moved_by.values()]:
            for name, sync in [*syncs.items()]:
                if sync.source and sync.path.get_parent() != sync.source.parent:
                    self._restart(name, sync)  # its mover's poses are for the old parent
        self._due = self._told | self._due
        self.before_news()
        self._told.clear()
        has_reading = self._clock.has_new_reading(self.now, self.scene.time)
        self._sampler.sample(self.now, has_reading)
        if has_reading:
            self._clock_mark = self._sampler.mark
        super()._end_frame()

    def before_news(self) -> None:
        if not self._due or self._unannounced:
            return
        due, self._due = self._due, {}
        for name, (path, parent, state, moment) in due.items():
            if name not in self.names.by_name:
                continue
            has_new_parent = path.get_parent() != parent
            has_moved = has_new_parent or path.get_transform() != state
            if (sync := self._syncs.get(name)) and (has_moved or sync.source is None):
                if sync.source is not None:
                    self._restart(name, sync)
                    del self._due[name]
                self._announce_sync(name, sync, moment or self._moment())
            elif has_moved:
                earlier = self._placed[name][1].parent if name in self._placed else None
                above = self._parent_name(path.get_parent()) if has_new_parent else earlier
                placed = Placed(name, above, poses.pose_of(path.get_transform()))
                self._placed[name] = moment or self._moment(), placed
                self._host.announce(encode(placed))
            self._told[name] = _spot_of(path)

    def _announce_sync(self, name: str, sync: _Sync, moment: int) -> None:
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
        batch = poses.Batch(self._sampler.since(since))
        if since < self._clock_mark:
            batch.clock = self._clock.reading_at(self.now)
        return self._sampler.mark, poses.encode(batch, True)

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        self.hear_poses(poses.decode(data, False), guest)


def _synced(name: str, sync: _Sync, source: Source) -> Synced:
    pose = poses.pose_of(source.state)
    return Synced(source.number, name, sync.rate, sync.mover, source.parent_name, pose)

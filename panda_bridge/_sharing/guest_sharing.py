"""A guest's scene: it builds and removes what the host does, and waits for what is loading."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import nullcontext
from logging import getLogger
from typing import Any

from panda3d.core import NodePath

from dxmessaging import MessagingError
from dxmessaging._for_bridge import brief, printable
from dxmessaging.net import Guest, NetworkError, NotHereYet

from .._inner_seam import GONE, STAND_IN, GameLoaded, Named, NoSuchNode, Spawn, keys_of, state_of
from ..extension import Scene
from . import changes
from .arguments import takes
from .camera import GuestCamera
from .changes import (
    Generations,
    LoadBegan,
    LoadEnded,
    LocalSpawn,
    Placed,
    Removed,
    Spawned,
    Synced,
    WorldChange,
    checksum_of,
    has_outlived_its_origin,
    outer_spawn_of,
    shared_name,
)
from .guest_removals import GuestRemovals
from .movement import poses
from .movement.poses import MOST_WITH_AN_ORDER
from .movement.sampling import Sampler, Source
from .movement.timing import HostClock
from .scene_sharing import SceneSharing

_FRAMES_BETWEEN_SEARCHES = 16
_NO_MATCH = -1
_MOST_SECONDS_TO_LEAVE = 1


class GuestSharing(SceneSharing):
    def __init__(self, scene: Scene, guest: Guest) -> None:
        super().__init__(scene, guest)
        self._guest, self.clock = guest, HostClock()
        self._state = state_of(scene, "share")
        self._camera = GuestCamera(scene, self.spawner, self.is_old_replay)
        # The parents whose children have lately all been named, so that searching again is useless.
        self._searched: set[str] = set()
        # The names that were shared before this connection, and go unless the host lists them.
        self._shared_before: set[str] = set()
        # The number of the latest Placed for each node, by the node's key.
        self._placed: dict[int, int] = {}
        # The spawns that the host has removed and that are still being drawn, each with a deadline.
        self._leaving: dict[str, float] = {}
        self._reset_connection(False)

    def _reset_connection(self, is_returning: bool) -> None:
        self._is_returning, self._has_warned_of_a_load = is_returning, False
        self._is_host_loading = False
        self._removals = GuestRemovals(
            self.scene, self.names, self._find, self._is_shared, self._camera
        )
        self._generations: dict[str, int] = {}
        # The spawns that wait for a kind or a node, each with whether the host still has it.
        self._waiting_spawns: dict[str, bool] = {}
        # The checksum of each of the host's local spawns, or `_NO_MATCH`.
        self._host_checksums: dict[str, int] = {}
        # The number of each synced node, by the host's name for the node.
        self._sync_numbers: dict[str, int] = {}
        # The latest Synced for each node, by the node's key.
        self._synced: dict[int, Synced] = {}
        # The nodes that this guest moves, by number.
        self._sources: dict[int, Source] = {}
        self._sampler = Sampler(None)

    def _close(self) -> None:
        self.names.is_catching_up = False
        self._remove_leaving([*self._leaving])
        super()._close()

    def _is_shared(self, named: Named) -> bool:
        is_synced = named.key in self._synced or named.name in self._sync_numbers
        return (is_synced or bool(shared_name(named))) and named.name not in self._leaving

    def name(self, node: Any) -> object:
        name = super().name(node)
        if type(name) is not str or name[:1] != "#":
            return name
        return {"own": name, "likeness": checksum_of(self.names.by_name.get(outer_spawn_of(name)))}

    def _find(self, name: str) -> NodePath | None:
        """The node for a host's name. None if it has died, and NoSuchNode if it is yet to come."""
        names, spawn_name = self.names, outer_spawn_of(name)
        if self._waiting_spawns.get(spawn_name):
            raise NoSuchNode(name, spawn_name)
        if spawn_name[:1] == "#":
            if spawn_name not in self._host_checksums:
                return None
            own_checksum = checksum_of(names.by_name.get(spawn_name))
            # The mismatch must be remembered after this guest's own spawn has gone.
            if own_checksum not in (self._host_checksums[spawn_name], None):
                self._host_checksums[spawn_name] = _NO_MATCH
            if self._host_checksums[spawn_name] < 0 or int(spawn_name[1:]) > self.spawner.count:
                raise NoSuchNode(name, spawn_name)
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
            is_local = error.missing[:1] == "#" and error.missing == outer_spawn_of(name)
            text = "A node of the host's own scene.spawn has no twin here. Use shared.spawn."
            raise NotHereYet(text if is_local else str(error), error.missing) from None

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
        self._removals.apply_deferred()
        self._remove_leaving([name for name in self._leaving if self._has_arrived(name)])
        super()._begin_frame()

    def _end_frame(self) -> None:
        self._removals.apply_deferred()
        self._sampler.sample(self.now)
        super()._end_frame()

    def joining(self, is_returning: bool) -> None:
        self._remove_leaving([*self._leaving])
        # If the host is the same, other parts that have outlived their spawn may still be its own.
        if is_returning:
            parts = self._sync_numbers.keys() | self._removals.listed | self._shared_before
        else:
            parts = {name for name in self.names.by_name if name[0] == "@"}
        self._shared_before = {name for name in parts if has_outlived_its_origin(name, self.names)}
        self._shared_before.update(filter(None, map(shared_name, self.spawner.spawns())))
        self._drop_tracks()
        self._reset_connection(is_returning)
        if is_returning:
            self._removals.keys_before_rejoin = {*self.names.by_key}
        else:
            # The earlier spawns may have had their numbers from another host.
            self._remove_unlisted()
            self.clock = HostClock()

    def _remove_unlisted(self) -> None:
        unlisted, self._shared_before = self._shared_before - self._removals.listed, set()
        for name in sorted(unlisted, key=lambda name: (-int(outer_spawn_of(name)[1:] or 0), name)):
            if (named := self.names.by_name.get(name)) is not None:
                self._removals.return_level_nodes(named.path)
                self._removals.remove(named.path)

    def hear(self, data: bytes) -> None:
        """Apply one change that the host has announced."""
        try:
            change = changes.decode(data)
        except ValueError as error:
            raise NetworkError(f"The host shares something else: {brief(error)}") from None
        if isinstance(change, LoadBegan):
            # These died before the load.
            self._remove_leaving([*self._leaving])
            self._is_host_loading = True
            self._camera.before_load()
        elif isinstance(change, LoadEnded):
            self._is_host_loading = False
            self._camera.after_load()
            if change.has_loaded:
                self.scene.bus.emit(GameLoaded())
        else:
            # A large load may arrive over several frames, and play between its parts is no load.
            with self._state.loading() if self._is_host_loading else nullcontext():
                self._hear_change(change)

    def _is_in_a_load(self) -> bool:
        return self._is_host_loading

    def _emits_itself(self, cls: type) -> bool:
        return cls is GameLoaded

    def _hear_change(self, change: WorldChange) -> None:
        """Apply one change that the host has announced."""
        if isinstance(change, Spawned):
            self._hear_spawn(change)
        elif isinstance(change, Synced):
            self._hear_sync(change)
        elif isinstance(change, Removed):
            self._hear_removal(change)
        elif isinstance(change, Generations):
            self._generations |= change.generations
            self._removals.listed.update(change.living)
            if change.is_last:
                self.names.adopt_generations(self._generations, renames=not self._is_returning)
                self.names.is_catching_up = True
                self._remove_unlisted()
        elif isinstance(change, Placed):
            self._hear_place(change)
        elif isinstance(change, LocalSpawn):
            self._host_checksums.pop(change.name, None)
            if change.checksum is not None:
                self._host_checksums[change.name] = change.checksum
        else:
            self.names.is_catching_up = False

    def _hear_removal(self, removed: Removed) -> None:
        track = self.tracks.by_number.get(self._sync_numbers.get(removed.name, 0))
        if removed.last_tick and track and track.path:
            self.tracks.hear(removed.last_tick, self.now, None)
            if removed.name[0] == "@" and removed.name == outer_spawn_of(removed.name):
                self._leaving[removed.name] = self.now + _MOST_SECONDS_TO_LEAVE
                return
            # Any other node must go at once, since its next namesake is named by whether it lives.
            if track.parent_name == track.samples[-1].parent:
                track.put_at(track.samples[-1].pose, track.path)
        if removed.name in self._waiting_spawns:
            self._waiting_spawns[removed.name] = False
        if not removed.born:
            self._removals.listed.discard(removed.name)
            self._end_sync(self._sync_numbers.pop(removed.name, 0))
        self._removals.hear(removed)

    def _has_arrived(self, name: str) -> bool:
        track = self.tracks.by_number.get(self._sync_numbers.get(name, 0))
        return track is None or track.has_arrived or self.now > self._leaving[name]

    def _remove_leaving(self, names: list[str]) -> None:
        for name in names:
            if self._leaving.pop(name, None) is not None:
                self._hear_removal(Removed(name))

    def _make_way_for(self, kind: str) -> None:
        """A game that never has two bosses on the host must not find two on a guest."""

        def is_of_the_kind(name: str) -> bool:
            return getattr(self.names.by_name.get(name), "kind", None) == kind

        if leaving := [*filter(is_of_the_kind, self._leaving)]:
            others = (name for name in self._sync_numbers if name not in self._leaving)
            if not any(map(is_of_the_kind, others)):
                self._remove_leaving(leaving)

    def _hear_spawn(self, spawned: Spawned) -> None:
        """Build a shared spawn, or raise NotHereYet while its kind or an argument is missing."""
        name, kind = spawned.name, spawned.kind
        self._removals.listed.discard(name)
        if not self._waiting_spawns.pop(name, True) or name in self.names.by_name:
            return
        # A returning guest already has the parts for which a removed spawn would be built.
        if spawned.is_removed and self._has_a_part_of(name):
            return
        try:
            if kind not in self.scene.kinds:
                raise NotHereYet(f"There is no kind {brief(kind)} here. Add it.", (kind,))
            args, kwargs = self.arguments.unpack(kind, spawned.args, spawned.kwargs)
        except NotHereYet:
            self._waiting_spawns[name] = True
            raise
        except MessagingError as error:
            text = "The host's spawn of %s was dropped. %s"
            return getLogger("dxmessaging.net").warning(text, brief(kind), printable(str(error)))
        self._make_way_for(kind)
        try:
            self.build(name, kind, tuple(args), kwargs)
        except TypeError:
            if takes(self.scene.kinds[kind], args, kwargs):
                raise
            # One end added the kind after joining, when the kinds had been compared.
            text = "The host's spawn of %s was dropped. That kind has other parameters here."
            return getLogger("dxmessaging.net").warning(text, brief(kind))
        if spawned.is_removed and type(spawn := self.names.by_name.get(name)) is Spawn:
            for key in keys_of(spawn, self.names):
                part = self.names.by_key.get(key)
                if part and (part is spawn or not self._removals.is_in_kept_branch(part.path)):
                    self._removals.remove(part.path)

    def _has_a_part_of(self, spawn_name: str) -> bool:
        return any(outer_spawn_of(n) == spawn_name for n in self.names.by_name if n[0] == "@")

    def _hear_place(self, placed: Placed) -> None:
        path, parent = self.find_path(placed.name), self.find_path(placed.parent or GONE)
        if placed.number:
            # It has been heard before a rejoin, or a later Placed has passed it while it waited.
            is_old = placed.number <= self._placed.get(path.get_key(), 0)
        else:
            is_old = path.get_key() in self._removals.keys_before_rejoin
        if not (is_old or self.is_gone(path) or placed.name in self._sync_numbers):
            if placed.parent is not None:
                self._give_parent(path, parent, placed.parent)
            if path.get_key() in self.names.by_key:
                self._placed[path.get_key()] = placed.number
                path.set_transform(poses.state_of(placed.pose))

    def _give_parent(self, path: NodePath, parent: NodePath, parent_name: str) -> None:
        if parent_name == GONE:
            self.parents.take_out(path)
        elif not self.is_gone(parent) and not self.parents.place_under(parent, path):
            raise NotHereYet(f"The new parent of {path} is still below it.", parent_name)

    def build(self, name: str, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.spawner.spawn(kind, args, kwargs, name)
        if type(spawn := self.names.by_name.get(name)) is Spawn:
            spawn.is_shared = True
            # The spawn has outlived the parent that its kind gave it.
            if self.is_gone(spawn.path.get_top()):
                spawn.path.reparent_to(self.scene.base.render)
            elif not spawn.path.has_parent():
                self.parents.take_out(spawn.path)

    def _hear_sync(self, synced: Synced) -> None:
        """Begin to follow a node's poses or, if this guest is the node's mover, to send them."""
        if synced.number < (last_number := self._sync_numbers.get(synced.name, 0)):
            # A later Synced has replaced this Synced while it waited.
            return
        is_mover = synced.mover is not None and synced.mover == self._guest.number
        carries_on = is_mover and not synced.is_jump and last_number in self._sources
        if synced.number > last_number:
            self._sync_numbers[synced.name] = synced.number
            # The new track comes first, since the old track may be the last to hold their Playout.
            if not is_mover:
                self.tracks.add(synced, None)
            self._end_sync(last_number)
        path = self.find_path(synced.name)
        self._removals.listed.discard(synced.name)
        if self.is_gone(path):
            del self._sync_numbers[synced.name]
            return self._end_sync(synced.number)
        if not is_mover:
            self._synced[path.get_key()] = synced
            return self.tracks.begin(self.tracks.by_number[synced.number], path, self.now)
        parent = None if self.is_gone(found := self.find_path(synced.parent)) else found
        self._give_parent(path, found, synced.parent)
        if not carries_on:
            path.set_transform(poses.state_of(synced.pose))
        # A hook may have removed the node as it moved.
        if path.get_key() in self.names.by_key:
            self._synced[path.get_key()] = synced
            source = self._sources[synced.number] = Source(synced.number, path, parent)
            source.state = poses.state_of(synced.pose) if carries_on else source.state
            self._sampler.add(source, synced.rate, self.now)

    def _end_sync(self, number: int) -> None:
        self.tracks.remove(number)
        if (source := self._sources.pop(number, None)) is not None:
            self._sampler.remove(source)

    def _on_node_removed(self, named: Named) -> None:
        is_own_load = self.scene.loading and not self._is_host_loading
        if is_own_load and shared_name(named) and self._guest.connected:
            self._warn_of_a_load()
        self._placed.pop(named.key, None)
        self.parents.taken_out.pop(named.key, None)
        if (synced := self._synced.pop(named.key, None)) is not None:
            self._end_sync(self._sync_numbers.pop(synced.name, 0))

    def _warn_of_a_load(self) -> None:
        if not self._has_warned_of_a_load:
            self._has_warned_of_a_load = True
            getLogger("dxmessaging.net").warning(
                "A load on this guest has replaced the host's spawns with copies, which do not "
                "follow the host. Load only on the host: its guests get the outcome."
            )

    def _describe_order(self, address: object) -> bytes:
        """Where this guest's nodes stand. If they are many, the order's own target comes first."""
        sources = [*self._sources.values()]
        if len(sources) > MOST_WITH_AN_ORDER:
            node = getattr(address, "node", None)
            if isinstance(node := address if isinstance(address, NodePath) else node, NodePath):
                sources.sort(key=lambda source: not (node and source.path.is_ancestor_of(node)))
        chosen = sources[:MOST_WITH_AN_ORDER]
        return poses.encode_for_an_order({each.number: each.pose_now() for each in chosen})

    def latest(self, since: int) -> tuple[int, bytes] | None:
        if since == self._sampler.mark or not (ticks := self._sampler.since(since)):
            return None
        return self._sampler.mark, poses.encode(poses.PoseBatch(ticks), False)

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        batch = poses.decode(data, True)
        if batch.clock is not None:
            self.clock.hear(self.now, batch.clock)
            self.clock.advance(self.now, self._guest.round_trip)
        self.hear_poses(batch, None)

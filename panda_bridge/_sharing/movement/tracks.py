"""Draws the nodes that another machine moves, between the poses that have arrived."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from logging import getLogger
from math import inf, isfinite
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from panda3d.core import LQuaternionf, LVecBase3f, LVector3f, NodePath, TransformState

from ..._inner_seam import GONE
from ..changes import Synced
from ..parents import Parents
from .poses import (
    Pose,
    Tick,
    after_step,
    check_guest_pose,
    pose_of,
    state_of,
    unpack_keyframe,
    unpack_steps,
)
from .timing import Playout

# For how many seconds a movement goes on past the last pose, while the next pose is late.
_MOST_EXTRAPOLATION = 0.06
_SECONDS_TO_FIND_A_PARENT, _SECONDS_BETWEEN_CHECKS, _MOST_SAMPLES = 10, 0.5, 128


class _Sample(NamedTuple):
    time: float
    pose: Pose
    parent: str
    is_keyframe: bool


class Track:
    """One node's poses, which are added up even while the node itself has yet to appear."""

    def __init__(self, synced: Synced, playout: Playout) -> None:
        self.synced, self.playout = synced, playout
        self.samples = deque([_Sample(-inf, synced.pose, synced.parent, True)], _MOST_SAMPLES)
        self.path: NodePath | None = None
        # None until the node has been put under its first parent.
        self.parent_name: str | None = None
        # The node that the poses are relative to.
        self.parent: NodePath | None = None
        self.lacks_parent_since = inf
        # Whether it has been drawn at its last sample.
        self.has_arrived = False
        self.rests_at: TransformState | None = None
        self._body: Any = None

    def add(self, tick: Tick, sample: _Sample) -> None:
        samples, self.has_arrived = self.samples, False
        if (last := samples[-1]).time >= sample.time:
            samples.clear()
        # The node has been at rest, so its movement starts only at the tick's beginning.
        elif last.is_keyframe and last.time < tick.before:
            samples.append(last._replace(time=tick.before))
        samples.append(sample)

    def check_guest_pose(self, pose: Pose, guest: int) -> None:
        if self.synced.mover != guest:
            raise ValueError("It is not that node's mover: see shared.sync.")
        check_guest_pose(pose, self.synced.pose)

    def put_at(self, pose: Sequence[float], path: NodePath) -> None:
        if not isfinite(sum(pose)):
            # The host's node has a pose that is not finite, which is no reason to raise here.
            pass
        elif self.parent is None or path.get_parent() == self.parent:
            path.set_transform(state_of(pose))
        elif not path.is_ancestor_of(self.parent):
            path.set_transform(self.parent, state_of(pose))

    def hold_body(self) -> None:
        """This end's own physics must not move a Bullet body that is moved from elsewhere.

        The body is not made kinematic, since a body that enters a world so never gets its gravity.
        """
        body: Any = self.path and self.path.node()
        if hasattr(body, "linear_factor") and body.mass:
            self._body = body, LVector3f(body.linear_factor), LVector3f(body.angular_factor)
            body.linear_factor = body.angular_factor = LVector3f(0)
            body.linear_velocity = body.angular_velocity = LVector3f(0)

    def release_body(self) -> None:
        if self._body is not None:
            (body, body.linear_factor, body.angular_factor), self._body = self._body, None
            body.active = True


class Tracks:
    """The tracks of all the nodes that other ends move. Only the active tracks are drawn."""

    def __init__(self, find: Callable[[str], NodePath | None], parents: Parents) -> None:
        self._find, self._parents = find, parents
        self.by_number: dict[int, Track] = {}
        self._active: dict[Track, None] = {}
        self._playouts: WeakValueDictionary[object, Playout] = WeakValueDictionary()
        self._checked_at, self._has_warned = 0.0, False

    def add(self, synced: Synced, sender: int | None) -> Track:
        playout = self._playouts.setdefault((sender, synced.rate), Playout())
        track = self.by_number[synced.number] = Track(synced, playout)
        return track

    def begin(self, track: Track, path: NodePath, now: float) -> None:
        track.path, self._active[track] = path, None
        track.hold_body()
        self._draw(track, path, now)

    def remove(self, number: int) -> None:
        if (track := self.by_number.pop(number, None)) is not None:
            self._active.pop(track, None)
            track.release_body()

    @contextmanager
    def standing_at(self, poses: dict[int, Pose], guest: int) -> Iterator[None]:
        """Put a guest's nodes at these poses for the block. One that the block moves stays so."""
        found = [(self.by_number[n], pose) for n, pose in poses.items() if n in self.by_number]
        for track, pose in found:
            track.check_guest_pose(pose, guest)
        moved = []
        for track, pose in found:
            if (path := track.path) is not None:
                drawn = path.get_transform()
                track.put_at(pose, path)
                moved.append((track, path, drawn, path.get_transform(), path.get_parent()))
        try:
            yield
        finally:
            for track, path, drawn, state, parent in moved:
                is_untouched = path.get_transform() == state and path.get_parent() == parent
                if is_untouched and track.synced.number in self.by_number:
                    path.set_transform(drawn)

    def hear(self, tick: Tick, now: float, guest: int | None) -> None:
        """Add a tick's poses to their tracks. Raises ValueError for a bad tick from a guest.

        A number with no track is skipped: its sync has been replaced, or its node has died.
        """
        if guest is not None and not -1e12 < tick.before <= tick.time < 1e12:
            raise ValueError("Its times are out of order.")
        keyframes = [
            (number, unpack_keyframe(data), parent) for number, parent, data in tick.keyframes
        ]
        steps = [(number, step, None) for number, step in unpack_steps(tick)]
        track = None
        for number, pose, parent in (*keyframes, *steps):
            if number in self.by_number:
                track = self.by_number[number]
                last, is_keyframe = track.samples[-1], parent is not None
                pose = pose if is_keyframe else after_step(last.pose, pose)
                if guest is not None:
                    track.check_guest_pose(pose, guest)
                parent = last.parent if parent is None or guest is not None else parent
                track.add(tick, _Sample(tick.time, pose, parent, is_keyframe))
                self._active[track] = None
        if track is not None:
            track.playout.lag.note(now, tick.before)

    def draw(self, now: float) -> None:
        for track in [*self._active]:
            # A hook may have removed the track while an earlier track was drawn.
            if track.path is not None and track in self._active:
                self._draw(track, track.path, now)
        if now - self._checked_at > _SECONDS_BETWEEN_CHECKS:
            self._checked_at = now
            for track in [each for each in self.by_number.values() if each not in self._active]:
                if track.path is not None and track.path.get_transform() != track.rests_at:
                    self._put_back(track, track.path, now)

    def _put_back(self, track: Track, path: NodePath, now: float) -> None:
        """Undo a move made on the wrong end. The node is at rest, so no pose would correct it."""
        wrong = path.get_transform()
        self._draw(track, path, now)
        if not (self._has_warned or wrong.get_mat().almost_equal(path.get_mat(), 0.01)):
            self._has_warned = True
            getLogger("dxmessaging.net").warning(
                "%s was moved here and has been put back, since another end moves it. On the "
                "host, call shared.teleport(node) too. On a guest, send an order.",
                path,
            )

    def _draw(self, track: Track, path: NodePath, now: float) -> None:
        """Put a node where its samples have it at the playout time, under the right parent."""
        samples, time = track.samples, track.playout.time_at(now)
        while len(samples) > 2 and samples[1].time <= time:
            samples.popleft()
        old, new = samples[0], samples[min(1, len(samples) - 1)]
        is_finished = old is new or time >= new.time + (
            0 if new.is_keyframe else _MOST_EXTRAPOLATION
        )
        pose: Sequence[float]
        if old is new or (is_finished and new.is_keyframe):
            pose, parent = new.pose, new.parent
        elif time <= old.time or old.time == -inf:
            pose, parent = old.pose, old.parent
        else:
            time, parent = min(time, new.time + _MOST_EXTRAPOLATION), new.parent
            start = old.pose if old.parent == parent else self._pose_under(parent, old, new)
            pose = _interpolate(start, new.pose, (time - old.time) / (new.time - old.time))
        if parent != track.parent_name:
            self._change_parent(track, path, parent, now)
        track.put_at(pose, path)
        track.has_arrived = is_finished
        if is_finished and parent == track.parent_name:
            self._active.pop(track, None)
            track.rests_at = path.get_transform()

    def _pose_under(self, name: str, old: _Sample, new: _Sample) -> Pose:
        """The old sample's pose under the new parent, so that a change of parent is smooth."""
        before, after = self._find(old.parent), self._find(name)
        if before is None or after is None:
            return new.pose
        return pose_of(before.get_transform(after).compose(state_of(old.pose)))

    def _change_parent(self, track: Track, path: NodePath, name: str, now: float) -> None:
        track.parent = parent = self._find(name)
        if name == GONE:
            self._parents.take_out(path)
        if name == GONE or (parent is not None and self._parents.place_under(parent, path)):
            track.parent_name, track.lacks_parent_since = name, inf
        elif now - track.lacks_parent_since > _SECONDS_TO_FIND_A_PARENT:
            track.parent_name, track.lacks_parent_since = name, inf
            text = "The host has put %s under %r, which is not here. Build that on every end."
            getLogger("dxmessaging.net").warning(text, path, name)
        else:
            track.lacks_parent_since = min(track.lacks_parent_since, now)


def _interpolate(old: Pose, new: Pose, fraction: float) -> list[float]:
    """A pose between two poses. The rotation takes the shorter way round."""
    pose = [a + (b - a) * fraction for a, b in zip(old, new, strict=True)]
    turned_axes = [n for n in (3, 4, 5) if old[n] != new[n]]
    if len(turned_axes) > 1:
        first, second = LQuaternionf(), LQuaternionf()
        first.set_hpr(LVecBase3f(*old[3:6]))
        second.set_hpr(LVecBase3f(*new[3:6]))
        sign = 1 if first.dot(second) >= 0 else -1
        turn = LQuaternionf(first * (1 - fraction) + second * (fraction * sign))
        turn.normalize()
        pose[3:6] = turn.get_hpr()
    elif turned_axes:
        axis = turned_axes[0]
        pose[axis] = old[axis] + ((new[axis] - old[axis] + 180) % 360 - 180) * fraction
    return pose

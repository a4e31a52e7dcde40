"""Reads the poses of the nodes that this end moves, and says what has changed since a mark."""

from __future__ import annotations

from collections.abc import Callable
from math import floor

from panda3d.core import LVecBase3f, NodePath, TransformState

from .poses import Pose, Tick, pack_keyframe, pack_steps, pose_of

_MOST_IN_A_GROUP = 128
_GOLDEN_RATIO = 0.618
_AN_INSTANT = 1e-3


class Source:
    """A node whose poses are sent, relative to `reference` or else to the node's own parent."""

    __slots__ = (
        "group", "is_moving", "mark", "number", "parent", "parent_name", "path", "reference",
        "scale", "sent", "state",
    )  # fmt: skip
    group: _Group

    def __init__(self, number: int, path: NodePath, reference: NodePath | None = None) -> None:
        self.number, self.path, self.reference = number, path, reference
        self.parent, self.parent_name = path.get_parent(), ""
        self.state: TransformState = path.get_transform()
        # The scale, if it was sent exactly and with no shear. Steps can then leave both out.
        self.scale: LVecBase3f | None = None
        # The pose as the receivers have added it up.
        self.sent: Pose = ()
        self.mark, self.is_moving = 0, False

    def pose_now(self) -> Pose:
        path, reference = self.path, self.reference
        if reference is not None and path.get_parent() != reference:
            return pose_of(path.get_transform(reference))
        return pose_of(path.get_transform())

    def last_tick(self, now: float) -> Tick | None:
        """For a node that is being removed: its way since the last reading, unless it rests."""
        if not self.is_moving and self.path.get_transform() == self.state:
            return None
        keyframe = self.number, self.parent_name, pack_keyframe(self.pose_now())
        return Tick(self.group.time, max(now, self.group.time + _AN_INSTANT), [keyframe])


class _Group:
    """Sources of one rate, which are read in the same frame."""

    def __init__(self, rate: float, phase: float, now: float) -> None:
        self.rate, self.phase = rate, phase
        self.sources: dict[int, Source] = {}
        self.before = self.time = now - 1 / rate
        self.period = self.period_at(now)

    def period_at(self, now: float) -> int:
        return floor(now * self.rate + self.phase + 1e-3)


class Sampler:
    def __init__(self, name_of: Callable[[NodePath], str] | None) -> None:
        """`name_of` is None on a guest, since only a host names parents."""
        self._name_of = name_of
        self._groups: list[_Group] = []
        self.mark = 1
        # What changed between the previous mark and this mark.
        self._ticks: list[Tick] = []

    def add(self, source: Source, rate: float, now: float) -> None:
        for group in reversed(self._groups):
            if group.rate == rate and len(group.sources) < _MOST_IN_A_GROUP:
                break
        else:
            # Spread the groups over the frames: evenly if a period is three frames, else roughly.
            trio, place = divmod(len(self._groups), 3)
            self._groups.append(group := _Group(rate, (place + trio * _GOLDEN_RATIO % 1) / 3, now))
        group.sources[source.number], source.group = source, group
        if self._name_of is not None:
            source.parent_name = self._name_of(source.parent)

    def remove(self, source: Source) -> None:
        del source.group.sources[source.number]
        if not source.group.sources:
            self._groups.remove(source.group)

    def sample(self, now: float, has_other_news: bool = False) -> None:
        ticks = []
        for group in self._groups:
            if (period := group.period_at(now)) != group.period:
                group.period, group.before, group.time = period, group.time, now
                ticks += self._read_group(group)
        if ticks or has_other_news:
            self.mark, self._ticks = self.mark + 1, ticks

    def _read_group(self, group: _Group) -> list[Tick]:
        """The ticks for what has moved in a group: steps where possible, or else keyframes."""
        mark, name_of = self.mark + 1, self._name_of
        keyframes: dict[Source, Pose] = {}
        narrow: dict[Source, Pose] = {}
        whole: dict[Source, Pose] = {}
        for source in group.sources.values():
            path = source.path
            state, parent = path.get_transform(), path.get_parent()
            if parent != source.parent and name_of is not None:
                source.parent, source.parent_name, source.sent = parent, name_of(parent), ()
            else:
                if source.reference is not None and parent != source.reference:
                    state = path.get_transform(source.reference)
                if state == source.state:
                    # A movement ends on a keyframe, which is exact and says that the node rests.
                    if source.is_moving:
                        source.is_moving, source.mark = False, mark
                        keyframes[source] = pose_of(state)
                    continue
            source.state, source.is_moving, source.mark = state, True, mark
            scale = source.scale
            if not source.sent:
                keyframes[source] = pose_of(state)
            elif scale is not None and scale == state.get_scale() and not state.has_nonzero_shear():
                p, r = state.get_pos(), state.get_hpr()
                narrow[source] = p[0], p[1], p[2], r[0], r[1], r[2]
            else:
                source.scale, whole[source] = None, pose_of(state)
        ticks = [_tick_of_steps(group, poses, keyframes) for poses in (narrow, whole) if poses]
        ticks = [tick for tick in ticks if tick.gaps]
        if keyframes:
            ticks.append(tick := Tick(group.before, group.time, []))
            for source, pose in keyframes.items():
                source.sent, source.scale = pose, None if any(pose[9:]) else LVecBase3f(*pose[6:9])
                tick.keyframes.append((source.number, source.parent_name, pack_keyframe(pose)))
        return ticks

    def since(self, mark: int) -> list[Tick]:
        """Steps for a peer that has had every earlier mark, and otherwise the present keyframes."""
        if mark == self.mark - 1 and mark:
            return self._ticks
        ticks = []
        for group in self._groups:
            keyframes = [
                (source.number, source.parent_name, pack_keyframe(source.sent))
                for source in group.sources.values()
                if source.mark > mark and source.sent
            ]
            ticks += [Tick(group.before, group.time, keyframes)] if keyframes else []
        return ticks


def _tick_of_steps(group: _Group, poses: dict[Source, Pose], keyframes: dict[Source, Pose]) -> Tick:
    """A tick with the poses as steps. If a step is too long, all go into `keyframes` instead."""
    tick, numbers = Tick(group.before, group.time, []), [source.number for source in poses]
    try:
        sums = pack_steps(tick, numbers, [source.sent for source in poses], [*poses.values()])
    except OverflowError:
        keyframes |= {source: pose_of(source.state) for source in poses}
    else:
        for source, pose in zip(poses, sums, strict=True):
            source.sent = pose
    return tick

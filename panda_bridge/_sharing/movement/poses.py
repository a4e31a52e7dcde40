"""Transforms as few bytes.

A *keyframe* is a whole pose. A *step* is the change since the last pose, in floats of 14 bits, so
small and large worlds are equally precise. The next step makes up for a step's rounding.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from itertools import accumulate
from math import isfinite
from operator import add, sub

import msgspec
from msgspec import Struct
from panda3d.core import LVecBase3f, TransformState

Pose = tuple[float, ...]
"""Position, rotation, scale and shear."""
# How many numbers a step has: without the scale and the shear, and with them.
NARROW, WHOLE = 6, 12
# These limits let the keyframes of all the nodes fit in one batch.
MOST_SYNCED, MOST_FOR_A_MOVER = 10_000, 400
MOST_WITH_AN_ORDER = 4
_KEYFRAME, _NO_SHEAR = struct.Struct(f"<{WHOLE}f"), (0.0, 0.0, 0.0)
_NUMBERED_KEYFRAME = struct.Struct(f"<I{WHOLE}f")
_TWO_BITS_FEWER = bytes(byte & 0xFC for byte in range(256))


class Tick(Struct, array_like=True):
    """What changed in some nodes of one rate, between two times on the sender's clock."""

    before: float
    time: float
    # Each keyframe has a node's number, its parent's name, and its pose.
    keyframes: list[tuple[int, str, bytes]]
    # The differences between the numbers of the nodes that have steps.
    gaps: list[int] = []
    steps: bytes = b""


class PoseBatch(Struct, array_like=True):
    ticks: list[Tick]
    # A time on the host's clock, the scene's time then, and the scene's speed.
    clock: tuple[float, float, float] | None = None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(PoseBatch).decode


def encode(batch: PoseBatch, is_from_host: bool) -> bytes:
    """Only a host's batch is compressed, so a guest's costs the host no more than its length."""
    if not is_from_host:
        return _encode(batch)
    packer = zlib.compressobj(1, wbits=-12, memLevel=6, strategy=zlib.Z_RLE)
    return packer.compress(_encode(batch)) + packer.flush()


def decode(data: bytes, is_from_host: bool) -> PoseBatch:
    if is_from_host:
        return _decode(zlib.decompress(data, wbits=-12))
    batch, numbers = _decode(data), set[int]()
    for tick in batch.ticks:
        count = len(numbers) + len(tick.keyframes) + len(tick.gaps)
        numbers.update([keyframe[0] for keyframe in tick.keyframes], accumulate(tick.gaps))
        if not (tick.keyframes or tick.gaps) or not len(numbers) == count <= MOST_FOR_A_MOVER:
            raise ValueError("It has no pose, too many, or two for one node.")
    return batch


def encode_for_an_order(poses: dict[int, Pose]) -> bytes:
    """Where a guest's nodes stand as it gives an order, by their numbers."""
    return b"".join(_NUMBERED_KEYFRAME.pack(number, *pose) for number, pose in poses.items())


def decode_for_an_order(data: bytes) -> dict[int, Pose]:
    if len(data) > MOST_WITH_AN_ORDER * _NUMBERED_KEYFRAME.size:
        raise ValueError("Its order has too many poses.")
    return {each[0]: each[1:] for each in _NUMBERED_KEYFRAME.iter_unpack(data)}


def pose_of(state: TransformState) -> Pose:
    p, r, s = state.get_pos(), state.get_hpr(), state.get_scale()
    shear = state.get_shear() if state.has_nonzero_shear() else _NO_SHEAR
    return p[0], p[1], p[2], r[0], r[1], r[2], s[0], s[1], s[2], shear[0], shear[1], shear[2]


def state_of(pose: Sequence[float]) -> TransformState:
    x, y, z, h, p, r, width, depth, height, xy, xz, yz = pose
    return TransformState.make_pos_hpr_scale_shear(
        LVecBase3f(x, y, z),
        LVecBase3f(h, p, r),
        LVecBase3f(width, depth, height),
        LVecBase3f(xy, xz, yz),
    )


def pack_keyframe(pose: Pose) -> bytes:
    return _KEYFRAME.pack(*pose)


def unpack_keyframe(data: bytes) -> Pose:
    return _KEYFRAME.unpack(data)


def pack_steps(tick: Tick, numbers: list[int], old: list[Pose], new: list[Pose]) -> list[Pose]:
    """Put the steps into `tick`, and return the new poses as a receiver will add them up.

    Raises OverflowError for too long a step. Similar bytes are put together, which compresses well,
    since most nodes leave much of their pose alone.
    """
    columns, half_floats, data = (
        [*zip(*old, strict=True)],
        struct.Struct(f"<{len(numbers)}e"),
        bytearray(),
    )
    for index, column in enumerate(zip(*new, strict=True)):
        if column == columns[index]:
            data += bytes(half_floats.size)
            continue
        steps = bytearray(half_floats.pack(*map(sub, column, columns[index])))
        steps[::2] = steps[::2].translate(_TWO_BITS_FEWER)
        columns[index] = (*map(add, columns[index], half_floats.unpack(steps)),)
        data += steps
    tick.gaps, tick.steps = [*map(sub, numbers, [0, *numbers])], bytes(data[::2] + data[1::2])
    return [*zip(*columns, strict=True)]


def unpack_steps(tick: Tick) -> list[tuple[int, Pose]]:
    """Each step of the tick, with its node's number."""
    count, data, half = len(tick.gaps), bytearray(tick.steps), len(tick.steps) // 2
    if len(data) not in (2 * NARROW * count, 2 * WHOLE * count):
        raise ValueError("Its steps are not whole.")
    data[::2], data[1::2] = tick.steps[:half], tick.steps[half:]
    values = struct.unpack(f"<{half}e", data)
    return [(number, values[n::count]) for n, number in enumerate(accumulate(tick.gaps))]


def after_step(pose: Pose, step: Pose) -> Pose:
    return (*map(add, pose, step), *pose[len(step) :])


def check_guest_pose(pose: Pose, host_pose: Pose) -> None:
    """Raises ValueError for a guest's pose on which the engine's own arithmetic would fail."""
    if not isfinite(sum(pose)) or max(map(abs, pose)) > 1e9 or max(map(abs, pose[9:])) > 1e3:
        raise ValueError("Its pose is not finite, or is past 1e9.")
    for scale, host_scale in zip(pose[6:9], host_pose[6:9], strict=True):
        if not abs(host_scale) / 1e3 <= abs(scale) <= (abs(host_scale) or 1) * 1e3:
            raise ValueError("Its scale is over a thousand times from the one that the host gave.")

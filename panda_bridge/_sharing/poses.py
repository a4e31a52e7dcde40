"""Transforms as few bytes.

A *key* is a whole pose. A *step* is its change since the last, in floats of 14 bits, so it is
as good for an ant as for a planet. The next step makes up for its rounding.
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
NARROW, WHOLE = 6, 12  # numbers in a step, without the scale and the shear or with them
MOST_SYNCED, MOST_FOR_A_MOVER = 10_000, 400  # so that all their keys fit in one batch
_KEY, _NO_SHEAR = struct.Struct(f"<{WHOLE}f"), (0.0, 0.0, 0.0)
_TWO_BITS_FEWER = bytes(byte & 0xFC for byte in range(256))


class Tick(Struct, array_like=True):
    """What changed in some nodes of one rate, between two times on the sender's clock."""

    before: float
    time: float
    keys: list[tuple[int, str, bytes]]  # a node's number, its parent's name, and its pose
    gaps: list[int] = []  # between the numbers of the nodes that have steps
    steps: bytes = b""


class Batch(Struct, array_like=True):
    ticks: list[Tick]
    clock: tuple[float, float, float] | None = None  # a time, the scene's time then, and its speed


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Batch).decode


def encode(batch: Batch, is_from_host: bool) -> bytes:
    """A guest's is not compressed, so that what it costs the host is bounded by its length."""
    if not is_from_host:
        return _encode(batch)
    packer = zlib.compressobj(1, wbits=-12, memLevel=6, strategy=zlib.Z_RLE)
    return packer.compress(_encode(batch)) + packer.flush()


def decode(data: bytes, is_from_host: bool) -> Batch:
    if is_from_host:
        return _decode(zlib.decompress(data, wbits=-12))
    batch, numbers = _decode(data), set[int]()
    for tick in batch.ticks:
        count = len(numbers) + len(tick.keys) + len(tick.gaps)
        numbers.update([key[0] for key in tick.keys], accumulate(tick.gaps))
        if not (tick.keys or tick.gaps) or not len(numbers) == count <= MOST_FOR_A_MOVER:
            raise ValueError("It has no pose, too many, or two for one node.")
    return batch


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


def pack_key(pose: Pose) -> bytes:
    return _KEY.pack(*pose)


def unpack_key(data: bytes) -> Pose:
    return _KEY.unpack(data)


def pack_steps(tick: Tick, numbers: list[int], old: list[Pose], new: list[Pose]) -> list[Pose]:
    """Returns the new poses as they will be added up. Raises OverflowError for too long a step.

    Like bytes go together, since most nodes leave much of their pose alone.
    """
    columns, form, data = [*zip(*old, strict=True)], struct.Struct(f"<{len(numbers)}e"), bytearray()
    for place, column in enumerate(zip(*new, strict=True)):
        if column == columns[place]:
            data += bytes(form.size)
            continue
        steps = bytearray(form.pack(*map(sub, column, columns[place])))
        steps[::2] = steps[::2].translate(_TWO_BITS_FEWER)
        columns[place] = (*map(add, columns[place], form.unpack(steps)),)
        data += steps
    tick.gaps, tick.steps = [*map(sub, numbers, [0, *numbers])], bytes(data[::2] + data[1::2])
    return [*zip(*columns, strict=True)]


def unpack_steps(tick: Tick) -> list[tuple[int, Pose]]:
    """Each with its node's number."""
    count, data, half = len(tick.gaps), bytearray(tick.steps), len(tick.steps) // 2
    if len(data) not in (2 * NARROW * count, 2 * WHOLE * count):
        raise ValueError("Its steps are not whole.")
    data[::2], data[1::2] = tick.steps[:half], tick.steps[half:]
    values = struct.unpack(f"<{half}e", data)
    return [(number, values[n::count]) for n, number in enumerate(accumulate(tick.gaps))]


def after_step(pose: Pose, step: Pose) -> Pose:
    return (*map(add, pose, step), *pose[len(step) :])


def require_sane(pose: Pose, given: Pose) -> None:
    """A guest's pose must not be one on which the engine's own sums fail."""
    if not isfinite(sum(pose)) or max(map(abs, pose)) > 1e9 or max(map(abs, pose[9:])) > 1e3:
        raise ValueError("Its pose is not finite, or is past 1e9.")
    for scale, first in zip(pose[6:9], given[6:9], strict=True):
        if not abs(first) / 1e3 <= abs(scale) <= (abs(first) or 1) * 1e3:
            raise ValueError("Its scale is over a thousand times from the one that the host gave.")

"""What a render state and the draw masks mean for whether a surface is seen."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from panda3d.core import (
    BitMask32,
    ClipPlaneAttrib,
    ColorAttrib,
    ColorScaleAttrib,
    CullBinAttrib,
    CullBinManager,
    CullFaceAttrib,
    DepthOffsetAttrib,
    DepthTestAttrib,
    DepthWriteAttrib,
    NodePath,
    PandaNode,
    RenderAttrib,
    RenderState,
    TransparencyAttrib,
)

_LAYERING = (CullBinAttrib, DepthTestAttrib, DepthWriteAttrib, DepthOffsetAttrib)
_FAINTEST = 1 / 255
_HIDDEN_SIDE = {CullFaceAttrib.M_cull_clockwise: -1, CullFaceAttrib.M_cull_counter_clockwise: 1}


class Look(NamedTuple):
    is_faded: bool
    hidden_side: int  # 1 for the front, -1 for the back, 0 for neither
    clip_planes: tuple[Any, ...]
    turn: tuple[int, int]  # its bin's place in the frame, and its own in a bin that has an order
    tests_depth: bool
    writes_depth: bool
    depth_offset: int


def _attrib(state: RenderState, cls: Any) -> Any:
    return state.get_attrib_def(cls.get_class_slot())


@lru_cache(maxsize=64)
def look_of(state: RenderState) -> Look:
    colour, clip = _attrib(state, ColorAttrib), _attrib(state, ClipPlaneAttrib)
    alpha = _attrib(state, ColorScaleAttrib).get_scale()[3]
    if colour.get_color_type() == ColorAttrib.T_flat:
        alpha *= colour.get_color()[3]
    bins, index = CullBinManager.get_global_ptr(), state.get_bin_index()
    is_ordered = bins.get_bin_type(index) == CullBinManager.BT_fixed
    test = _attrib(state, DepthTestAttrib).get_mode()
    return Look(
        is_faded=alpha < _FAINTEST and bool(_attrib(state, TransparencyAttrib).get_mode()),
        hidden_side=_HIDDEN_SIDE.get(_attrib(state, CullFaceAttrib).get_effective_mode(), 0),
        clip_planes=(*clip.get_on_planes(),),
        turn=(bins.get_bin_sort(index), state.get_draw_order() if is_ordered else 0),
        tests_depth=test not in (RenderAttrib.M_none, RenderAttrib.M_always),
        writes_depth=test != RenderAttrib.M_none
        and bool(_attrib(state, DepthWriteAttrib).get_mode()),
        depth_offset=_attrib(state, DepthOffsetAttrib).get_offset(),
    )


def may_be_out_of_order(state: RenderState) -> bool:
    """Whether it may be drawn over something nearer, or under something farther."""
    return not state.is_empty() and any(state.has_attrib(cls.get_class_slot()) for cls in _LAYERING)


def is_shown(path: NodePath, camera_mask: BitMask32) -> bool:
    if not path.is_hidden(camera_mask):
        return True
    shown = BitMask32.all_on()  # `is_hidden` knows nothing of `show_through`
    for ancestor in reversed(path.get_ancestors()):
        node = ancestor.node()
        control = node.get_draw_control_mask()
        shown = (shown & ~control) | (node.get_draw_show_mask() & control)
    overall = PandaNode.get_overall_bit()
    return shown.has_bits_in_common(overall) and shown.has_bits_in_common(camera_mask & ~overall)

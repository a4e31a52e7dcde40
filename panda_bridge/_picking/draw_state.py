"""What a render state and the draw masks mean for whether a surface is seen."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from panda3d.core import (
    BitMask32,
    ClipPlaneAttrib,
    ColorAttrib,
    ColorScaleAttrib,
    ColorWriteAttrib,
    CullBinAttrib,
    CullBinManager,
    CullFaceAttrib,
    DepthOffsetAttrib,
    DepthTestAttrib,
    DepthWriteAttrib,
    GeomNode,
    GeomVertexReader,
    LVecBase4f,
    NodePath,
    PandaNode,
    RenderAttrib,
    RenderState,
    ScissorAttrib,
    TransparencyAttrib,
)

_DEPTH = (DepthTestAttrib, DepthWriteAttrib, DepthOffsetAttrib)
_LAYERING = (*_DEPTH, CullBinAttrib, ColorWriteAttrib, ScissorAttrib)
_FAINTEST = 1 / 255
_HIDDEN_SIDE = {CullFaceAttrib.M_cull_clockwise: -1, CullFaceAttrib.M_cull_counter_clockwise: 1}


class DrawState(NamedTuple):
    """The parts of a RenderState that decide whether a surface is seen."""

    is_faded: bool
    has_vertex_alpha: bool
    paints: bool
    """False for a surface that only writes depth."""
    scissor: Any
    hidden_side: int
    """1 for the front, -1 for the back, and 0 for neither."""
    clip_planes: tuple[Any, ...]
    draw_order: tuple[int, int]
    """The bin's place in the frame, and the surface's place in a bin that has a fixed order."""
    follows_graph_order: bool
    """Whether surfaces with the same `draw_order` are drawn in the graph's order."""
    tests_depth: bool
    writes_depth: bool
    depth_offset: int


def _attrib(state: RenderState, cls: Any) -> Any:
    return state.get_attrib_def(cls.get_class_slot())


@lru_cache(maxsize=64)
def draw_state_of(state: RenderState) -> DrawState:
    """Read what a pick needs of a net state. A scene has few states, so the result is cached."""
    colour, clip = _attrib(state, ColorAttrib), _attrib(state, ClipPlaneAttrib)
    alpha = _attrib(state, ColorScaleAttrib).get_scale()[3]
    if colour.get_color_type() == ColorAttrib.T_flat:
        alpha *= colour.get_color()[3]
    bins, index = CullBinManager.get_global_ptr(), state.get_bin_index()
    is_fixed_bin = bins.get_bin_type(index) == CullBinManager.BT_fixed
    test = _attrib(state, DepthTestAttrib).get_mode()
    blends = bool(_attrib(state, TransparencyAttrib).get_mode())
    scissor: Any = state.get_attrib(ScissorAttrib.get_class_slot())
    return DrawState(
        is_faded=blends and alpha < _FAINTEST,
        has_vertex_alpha=blends and colour.get_color_type() == ColorAttrib.T_vertex,
        paints=bool(_attrib(state, ColorWriteAttrib).get_channels() & ColorWriteAttrib.C_rgb),
        scissor=scissor and LVecBase4f(scissor.get_frame()),
        hidden_side=_HIDDEN_SIDE.get(_attrib(state, CullFaceAttrib).get_effective_mode(), 0),
        clip_planes=(*clip.get_on_planes(),),
        draw_order=(bins.get_bin_sort(index), state.get_draw_order() if is_fixed_bin else 0),
        follows_graph_order=is_fixed_bin or bins.get_bin_type(index) == CullBinManager.BT_unsorted,
        tests_depth=test not in (RenderAttrib.M_none, RenderAttrib.M_always),
        writes_depth=test != RenderAttrib.M_none
        and bool(_attrib(state, DepthWriteAttrib).get_mode()),
        depth_offset=_attrib(state, DepthOffsetAttrib).get_offset(),
    )


def has_faded(node: GeomNode, drawn: DrawState) -> bool:
    """Whether all of a node is transparent. Flattening and bevels put alpha in the vertices."""
    for geom in node.get_geoms() if drawn.has_vertex_alpha and not drawn.is_faded else ():
        colours = GeomVertexReader(geom.get_vertex_data(), "color")
        if not colours.has_column():
            return False
        for primitive in geom.get_primitives():
            for index in range(primitive.get_num_vertices()):
                colours.set_row(primitive.get_vertex(index))
                if colours.get_data4()[3] >= _FAINTEST:
                    return False
    return drawn.is_faded or drawn.has_vertex_alpha


def may_ignore_depth(state: RenderState) -> bool:
    """Whether a state may draw over something nearer, under something farther, or only in part."""
    return not state.is_empty() and any(state.has_attrib(cls.get_class_slot()) for cls in _LAYERING)


def is_shown(path: NodePath, camera_mask: BitMask32) -> bool:
    if not path.is_hidden(camera_mask):
        return True
    # The engine's `is_hidden` knows nothing of `show_through`.
    shown = BitMask32.all_on()
    for ancestor in reversed(path.get_ancestors()):
        node = ancestor.node()
        control = node.get_draw_control_mask()
        shown = (shown & ~control) | (node.get_draw_show_mask() & control)
    overall = PandaNode.get_overall_bit()
    return shown.has_bits_in_common(overall) and shown.has_bits_in_common(camera_mask & ~overall)

"""Nodes that are drawn otherwise than the engine's ray finds them.

This package calls such a node *special*: a billboard, a compass, a level of detail, text, a widget,
an animated character, or a node that is scaled flat.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any

from panda3d.core import (
    BillboardEffect,
    Character,
    CompassEffect,
    FiniteBoundingVolume,
    GeomNode,
    LMatrix4f,
    LODNode,
    LPoint3f,
    LVector3f,
    NodePath,
    PandaNode,
    PGItem,
    RenderState,
    SequenceNode,
    SwitchNode,
    TextNode,
    TransformState,
    heads_up,
    look_at,
)

from .._inner_seam import FORCED_LEVEL

_BILLBOARD, _COMPASS = BillboardEffect.get_class_type(), CompassEffect.get_class_type()
# A sphere has room for a pose that has changed since it was measured, and for nested billboards.
_MARGIN = 2
# The thickness that a flat node is given, as a share of its width.
_THINNEST = 1e-4
Leaf = tuple[NodePath, Any, TransformState, RenderState]
"""The path that a pick gives, the GeomNode that is drawn for it, and its transform and state."""

# Called unbound, because a TextNode has another method of this name.
_own_transform = PandaNode.get_transform


def is_flat(transform: TransformState) -> bool:
    """Whether a transform scales by zero. The engine's `is_singular` would print a warning."""
    return abs(transform.get_mat().get_upper_3().determinant()) < 1e-12


def is_special(node: PandaNode) -> bool:
    if isinstance(node, Character | TextNode | LODNode | PGItem) or is_flat(_own_transform(node)):
        return True
    return node.has_effect(_BILLBOARD) or node.has_effect(_COMPASS)


class SpecialBranch:
    """A special node, with a sphere in the world that holds all that its branch may draw."""

    __slots__ = ("_net", "_radius", "_scale", "path", "sphere")

    _net: TransformState | None

    def __init__(self, path: NodePath) -> None:
        self.path = path
        self.measure()

    def measure(self) -> None:
        node = self.path.node()
        if isinstance(node, Character):
            node.update()
        own, bounds = _own_transform(node), node.get_bounds()
        # Both kinds of bounds are in the parent's space. The tight ones leave out a widget's frame.
        corners = [*(self.path.get_tight_bounds() or ())]
        has_widget = isinstance(node, PGItem) or self.path.find("**/+PGItem")
        if has_widget and isinstance(bounds, FiniteBoundingVolume) and not bounds.is_empty():
            corners += bounds.get_min(), bounds.get_max()
        centre, extent = own.get_mat().get_row3(3), LVector3f()
        for corner in corners:
            extent = LVector3f(extent.fmax(corner - centre).fmax(centre - corner))
        self._radius, self._scale, self._net = extent.length() * _MARGIN, _scales(own), None
        billboard: Any = node.get_effect(_BILLBOARD)
        if node.has_effect(_COMPASS) or (billboard and billboard.get_offset()):
            self._radius = inf
        self.update_sphere()

    def update_sphere(self) -> None:
        if (net := self.path.get_net_transform()) != self._net:
            if not _scales(self.path.get_transform()).almost_equal(self._scale, 1e-6):
                return self.measure()
            self._net = net
            radius = self._radius * max(_scales(self.path.get_parent().get_net_transform()))
            self.sphere = (*net.get_mat().get_row3(3), radius * radius)


def _scales(transform: TransformState) -> LVector3f:
    row = transform.get_mat().get_row3
    return LVector3f(row(0).length(), row(1).length(), row(2).length())


def leaves_of(top: NodePath, camera: NodePath) -> Iterator[Leaf]:
    """What the renderer would draw of a branch for this camera."""
    above = top.get_parent()
    stack = [(top, top.node(), above.get_net_transform(), above.get_net_state(), False)]
    while stack:
        # A text or a widget has internal nodes, which are drawn but are not in the graph.
        path, node, net, state, is_internal = stack.pop()
        net, state = _drawn_transform(node, net, camera), state.compose(PandaNode.get_state(node))
        if isinstance(node, GeomNode):
            if not is_flat(net):
                yield path, node, net, state
            elif not is_flat(solid := thickened(net)):
                yield path, _baked(node, solid), TransformState.make_identity(), state
        elif isinstance(node, TextNode):
            stack.append((path, node.generate(), net, state, True))
        elif isinstance(node, PGItem):
            stack.append((path, node.get_state_def(node.get_state()).node(), net, state, True))
        elif isinstance(node, Character):
            node.update()
        for child in _shown_children(node, net, camera):
            if not (is_internal and child.is_overall_hidden()):
                stack.append(
                    (path if is_internal else NodePath(path, child), child, net, state, is_internal)
                )


def _baked(node: GeomNode, net: TransformState) -> GeomNode:
    """A ray cannot be brought exactly into so thin a space, so the vertices are brought out."""
    copy: Any = node.make_copy()
    for geom in copy.modify_geoms():
        geom.set_vertex_data(geom.get_animated_vertex_data(True))
        geom.transform_vertices(net.get_mat())
    return copy  # type: ignore[no-any-return]


def thickened(net: TransformState) -> TransformState:
    """Give a flat transform a little depth. The engine's ray misses what is scaled flat."""
    if not is_flat(net):
        return net
    matrix = LMatrix4f(net.get_mat())
    rows = [LVector3f(matrix.get_row3(row)) for row in range(3)]
    normals = [rows[row - 2].cross(rows[row - 1]) for row in range(3)]
    width = max(normal.length() for normal in normals) ** 0.5
    for row in range(3) if width else ():
        matrix.set_row(row, rows[row] + normals[row] * (_THINNEST / width))
    return TransformState.make_mat(matrix)


def _shown_children(node: PandaNode, net: TransformState, camera: Any) -> list[PandaNode]:
    children = list(node.get_children())
    if isinstance(node, LODNode):
        if (level := node.get_python_tag(FORCED_LEVEL)) is not None:
            return children[level:][:1]
        eye = (camera.node().get_lod_center() or camera).get_net_transform()
        centre = eye.invert_compose(net).get_mat().xform_point(node.get_center())
        square = centre.length_squared() * node.get_lod_scale() * camera.node().get_lod_scale()
        ranges = zip(children, node.get_outs(), node.get_ins(), strict=False)
        return [child for child, near, far in ranges if near * near <= square < far * far]
    if isinstance(node, SwitchNode):
        return children[node.get_visible_child() :][:1]
    return children[node.get_frame() :][:1] if isinstance(node, SequenceNode) else children


def drawn_net_transform(path: NodePath, camera: NodePath) -> TransformState:
    """A path's net transform, with each billboard and compass on the way."""
    net = TransformState.make_identity()
    for node in reversed(path.get_nodes()):
        net = _drawn_transform(node, net, camera)
    return net


def _drawn_transform(node: PandaNode, above: TransformState, camera: NodePath) -> TransformState:
    own = _own_transform(node)
    if (billboard := node.get_effect(_BILLBOARD)) is not None and not is_flat(above):
        own = _billboard_transform(billboard, above, own, camera)
    compass = node.get_effect(_COMPASS)
    return (above if compass is None else _compass_transform(compass, above)).compose(own)


def _billboard_transform(
    billboard: Any, above: TransformState, own: TransformState, camera: NodePath
) -> TransformState:
    """A billboard's own transform, once it faces the camera or the node that it was given."""
    place = own.get_mat().get_row3(3)
    faced = (billboard.get_look_at() or camera).get_net_transform()
    seen = above.compose(TransformState.make_pos(place)).invert_compose(faced).get_mat()
    up = billboard.get_up_vector()
    if billboard.get_eye_relative():
        up, ahead = seen.xform_vec(up), seen.xform_vec(LVector3f.forward())
    else:
        ahead = -seen.xform_point(billboard.get_look_at_point())
    turn = LMatrix4f()
    (heads_up if billboard.get_axial_rotate() else look_at)(turn, LVector3f(ahead), up)
    if (offset := billboard.get_offset()) or billboard.get_fixed_depth():
        eye = seen.get_row3(3)
        turn.set_row(3, eye * billboard.get_fixed_depth() + eye.normalized() * offset)
    placed = own.set_pos(LPoint3f()).get_mat() * turn * LMatrix4f.translate_mat(place)
    return TransformState.make_mat(placed)


def _compass_transform(compass: Any, net: TransformState) -> TransformState:
    """A compass takes some parts of its parent's place in the world from another node."""
    reference, parts = compass.get_reference(), compass.get_properties()
    other = reference.get_net_transform() if reference else TransformState.make_identity()

    def mixed(own: Any, taken: Any, *flags: int) -> LVector3f:
        return LVector3f(*(taken[n] if parts & flag else own[n] for n, flag in enumerate(flags)))

    place = mixed(net.get_pos(), other.get_pos(), compass.P_x, compass.P_y, compass.P_z)
    if not parts & ~compass.P_pos:
        return net.set_pos(place)
    return TransformState.make_pos_quat_scale(
        place,
        (other if parts & compass.P_rot else net).get_quat(),
        mixed(net.get_scale(), other.get_scale(), compass.P_sx, compass.P_sy, compass.P_sz),
    )

"""Nodes that are drawn otherwise than the engine's ray finds them.

Those are billboards, compasses, levels of detail, text and animated characters.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any

from panda3d.core import (
    BillboardEffect,
    Character,
    CompassEffect,
    GeomNode,
    LMatrix4f,
    LODNode,
    LPoint3f,
    LVector3f,
    NodePath,
    PandaNode,
    RenderState,
    SequenceNode,
    SwitchNode,
    TextNode,
    TransformState,
    heads_up,
    look_at,
)

_BILLBOARD, _COMPASS = BillboardEffect.get_class_type(), CompassEffect.get_class_type()
_MARGIN = 2  # for a pose that has changed since it was measured, and a billboard inside another
Leaf = tuple[NodePath, Any, TransformState, RenderState]
"""The node that is picked, its GeomNode, and where in the world and how that is drawn."""


def is_shifting(node: PandaNode) -> bool:
    if isinstance(node, Character | TextNode | LODNode):
        return True
    return node.has_effect(_BILLBOARD) or node.has_effect(_COMPASS)


class Shifter:
    """The top of such a branch, with a sphere in the world that holds all that it may draw."""

    __slots__ = ("_net", "_reach", "path", "sphere")

    _net: TransformState | None

    def __init__(self, path: NodePath) -> None:
        self.path = path
        self.measure()

    def measure(self) -> None:
        node = self.path.node()
        if isinstance(node, Character):
            node.update()
        low, high = self.path.get_tight_bounds(self.path) or (LPoint3f(), LPoint3f())
        self._reach, self._net = (-low).fmax(high).length() * _MARGIN, None
        billboard: Any = node.get_effect(_BILLBOARD)
        if node.has_effect(_COMPASS) or (billboard and billboard.get_offset()):
            self._reach = inf
        self.follow()

    def follow(self) -> None:
        if (net := self.path.get_net_transform()) != self._net:
            self._net = net
            # A billboard turns between its own scale and its parent's.
            above = self.path.get_parent().get_net_transform()
            scale = _largest_scale(self.path.get_transform()) * _largest_scale(above)
            radius = self._reach * scale
            self.sphere = (*net.get_mat().get_row3(3), radius * radius)


def _largest_scale(transform: TransformState) -> float:
    matrix = transform.get_mat()
    return max(
        matrix.get_row3(0).length(), matrix.get_row3(1).length(), matrix.get_row3(2).length()
    )


def leaves_of(top: NodePath, camera: NodePath) -> Iterator[Leaf]:
    """What the renderer would draw of a branch for this camera."""
    stack = [(top, top.get_parent().get_net_transform())]
    while stack:
        path, above = stack.pop()
        node = path.node()
        net = _placed(node, above, camera)
        if net.is_singular():
            continue
        if isinstance(node, GeomNode):
            yield path, node, net, path.get_net_state()
        elif isinstance(node, TextNode):
            (text := NodePath("text")).node().add_child(node.generate())
            for part in text.find_all_matches("**/+GeomNode"):
                state = path.get_net_state().compose(part.get_net_state())
                yield path, part.node(), net.compose(part.get_net_transform()), state
        elif isinstance(node, Character):
            node.update()
        stack += [(NodePath(path, child), net) for child in _shown_children(node, net, camera)]


def _shown_children(node: PandaNode, net: TransformState, camera: Any) -> list[PandaNode]:
    children = list(node.get_children())
    if isinstance(node, LODNode):
        eye = (camera.node().get_lod_center() or camera).get_net_transform()
        centre = eye.invert_compose(net).get_mat().xform_point(node.get_center())
        square = centre.length_squared() * node.get_lod_scale() * camera.node().get_lod_scale()
        ranges = zip(children, node.get_outs(), node.get_ins(), strict=False)
        return [child for child, near, far in ranges if near * near <= square < far * far]
    if isinstance(node, SwitchNode):
        return children[node.get_visible_child() :][:1]
    return children[node.get_frame() :][:1] if isinstance(node, SequenceNode) else children


def _placed(node: PandaNode, above: TransformState, camera: NodePath) -> TransformState:
    own = PandaNode.get_transform(node)  # a TextNode has another of this name
    if (billboard := node.get_effect(_BILLBOARD)) is not None and not above.is_singular():
        own = _turned(billboard, above, own, camera)
    compass = node.get_effect(_COMPASS)
    return (above if compass is None else _pointed(compass, above)).compose(own)


def _turned(
    billboard: Any, above: TransformState, own: TransformState, camera: NodePath
) -> TransformState:
    """A billboard's own transform, once it faces the camera or the node that it was given."""
    place = own.get_mat().get_row3(3)
    watched = (billboard.get_look_at() or camera).get_net_transform()
    seen = above.compose(TransformState.make_pos(place)).invert_compose(watched).get_mat()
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


def _pointed(compass: Any, net: TransformState) -> TransformState:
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

"""Where in the window a camera's picture is, and what cuts it off."""

from __future__ import annotations

from typing import Any

from panda3d.core import LPoint2f, LPoint3f, LVecBase4f, NodePath, ScissorEffect

from .special_nodes import drawn_net_transform

WHOLE_WINDOW = LVecBase4f(0, 1, 0, 1)
SCISSOR = ScissorEffect.get_class_type()


def place_in(edges: LVecBase4f, place: LPoint2f) -> LPoint2f:
    """A place in a part of the screen. The edges run from 0 to 1, and places from -1 to 1."""
    left, right, bottom, top = edges
    if right <= left or top <= bottom:
        return LPoint2f(2)
    x, y = place.x + 1 - left - right, place.y + 1 - bottom - top
    return LPoint2f(x / (right - left), y / (top - bottom))


def is_inside(place: LPoint2f) -> bool:
    return abs(place.x) <= 1 and abs(place.y) <= 1


def regions_of(camera: Any) -> tuple[list[Any], list[Any]]:
    """A camera's active regions in its window, and the other regions that may cover them."""
    own, covers = list[Any](), list[Any]()
    regions = camera.get_display_region(0).get_window().get_active_display_regions()
    # The regions are listed in the order in which they are drawn.
    for region in regions if camera.is_active() else ():
        if (other := region.get_camera()) and other.node() == camera:
            own, covers = [region, *own], []
        elif own and (region.get_clear_color_active() or region.get_dimensions() != WHOLE_WINDOW):
            covers.append(region)
    return own, covers


def is_scissored(path: NodePath, camera: Any, place: LPoint2f) -> bool:
    """Whether `set_scissor`, or a scrolled frame, cuts a node off at a place in a camera's view."""
    for above in path.get_ancestors():
        effect: Any = above.get_effect(SCISSOR)
        if effect is None:
            continue
        edges = effect.get_frame()
        if not effect.is_screen():
            matrix, corners = camera.node().get_lens().get_projection_mat(), list[LPoint3f]()
            for space, point in zip(effect.get_nodes(), effect.get_points(), strict=True):
                net = space.get_net_transform() if space else drawn_net_transform(above, camera)
                seen = camera.get_net_transform().invert_compose(net).get_mat().xform_point(point)
                corners.append((matrix.xform_point_general(seen) + LPoint3f(1)) / 2)
            across, up, _ = zip(*corners, strict=True)
            edges = LVecBase4f(min(across), max(across), min(up), max(up))
        if not is_inside(place_in(edges, place)):
            return True
    return False

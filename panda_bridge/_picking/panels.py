"""Whether DirectGui covers a place on the screen."""

from __future__ import annotations

from typing import Any

from panda3d.core import LPoint2f, LPoint3f, LVector3f, MouseWatcherRegion, NodePath, TransformState

from .draw_state import draw_state_of, has_faded
from .regions import is_scissored
from .special_nodes import is_flat, thickened


def is_on_active_widget(mouse: Any) -> bool:
    region = mouse and mouse.get_over_region()
    return region is not None and bool(
        region.get_suppress_flags() & MouseWatcherRegion.SF_mouse_button
    )


def is_on_panel(render2d: NodePath, camera: NodePath, place: LPoint2f) -> bool:
    """Whether a DirectFrame or a label is there. The engine only knows what takes clicks."""
    point = LPoint3f(LVector3f.rfu(place.x, 0, place.y))
    for path in render2d.find_all_matches("**/+PGItem;-h"):
        item: Any = path.node()
        if item.get_active():
            continue
        net, look = path.get_transform(render2d), item.get_state_def(item.get_state())
        if _covers(look, net, point) and not (camera and is_scissored(path, camera, place)):
            # A widget's frame, image and geom block the pointer. Bare text blocks nothing.
            for part in look.find_all_matches("**/+GeomNode;-h"):
                state, node = path.get_net_state().compose(part.get_net_state()), part.node()
                drawn = (draw_state_of(state.compose(own)) for own in node.get_geom_states())
                above = net.compose(part.get_parent().get_net_transform())
                if _covers(part, above, point) and not all(has_faded(node, each) for each in drawn):
                    return True
    return False


def _covers(part: NodePath, above: TransformState, point: LPoint3f) -> bool:
    if is_flat(above := thickened(above)) or (bounds := part.get_tight_bounds()) is None:
        return False
    (low, high), up, at = bounds, LVector3f.up(), above.get_inverse().get_mat().xform_point(point)
    return low.x <= at.x <= high.x and low.dot(up) <= at.dot(up) <= high.dot(up)

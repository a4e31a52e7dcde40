"""Whether DirectGui covers a place on the screen."""

from __future__ import annotations

from typing import Any

from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import LPoint2f, LPoint3f, LVector3f, MouseWatcherRegion, NodePath

from .looks import look_of


def is_on_active_widget(mouse: Any) -> bool:
    region = mouse and mouse.get_over_region()
    return region is not None and bool(
        region.get_suppress_flags() & MouseWatcherRegion.SF_mouse_button
    )


def is_on_panel(render2d: NodePath, place: LPoint2f) -> bool:
    """A DirectFrame or a label takes no clicks itself, so the engine knows nothing of it."""
    on_screen = LPoint3f(LVector3f.rfu(place.x, 0, place.y))
    for path in render2d.find_all_matches("**/+PGItem;-h") if DirectGuiWidget.guiDict else ():
        item: Any = path.node()
        if item.get_active() or path.get_net_transform().is_singular():
            continue
        point, drawn = (
            path.get_relative_point(render2d, on_screen),
            item.get_state_def(item.get_state()),
        )
        if _covers(drawn, drawn, point):
            # A bevel has its colours in its vertices.
            is_clear = not item.get_frame_style(item.get_state()).get_color()[3]
            # Its frame, its image and its geom. Bare text blocks nothing.
            for part in drawn.find_all_matches("**/+GeomNode;-h"):
                if is_clear and part.name in ("bevel", "groove"):
                    continue
                state = path.get_net_state().compose(part.get_net_state())
                looks = (look_of(state.compose(own)) for own in part.node().get_geom_states())
                if _covers(part, drawn, point) and not all(look.is_faded for look in looks):
                    return True
    return False


def _covers(part: NodePath, space: NodePath, point: LPoint3f) -> bool:
    if (bounds := part.get_tight_bounds(space)) is None:
        return False
    (low, high), up = bounds, LVector3f.up()
    return low.x <= point.x <= high.x and low.dot(up) <= point.dot(up) <= high.dot(up)

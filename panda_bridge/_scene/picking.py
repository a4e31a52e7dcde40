"""Finds what is under the pointer."""

from __future__ import annotations

from typing import Any, NamedTuple

from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import (
    BitMask32,
    CollisionEntry,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionRay,
    CollisionTraverser,
    GeomNode,
    LPoint2f,
    LPoint3f,
    LVecBase4f,
    LVector3f,
    MouseWatcherRegion,
    NodePath,
    PGFrameStyle,
)

from .._objects.game_object import GameObject
from .scene import Scene

_WHOLE_WINDOW = LVecBase4f(0, 1, 0, 1)
_SAME_DEPTH = 1e-4  # as a share of the distance


class Pick(NamedTuple):
    """The owner is None for scenery, and the entry for nothing at all."""

    owner: GameObject | None
    entry: CollisionEntry | None


NOTHING = Pick(None, None)


class Picker:
    """Casts a ray from a camera through a place on the screen, which runs from -1 to 1."""

    def __init__(
        self, scene: Scene, mask: BitMask32 | None = None, camera: NodePath | None = None
    ) -> None:
        self._scene, self._camera = scene, camera
        self._ray = CollisionRay()
        node = CollisionNode("pointer")
        node.add_solid(self._ray)
        node.set_from_collide_mask(GeomNode.get_default_collide_mask() if mask is None else mask)
        node.set_into_collide_mask(BitMask32())
        self._path = NodePath(node)
        self._queue, self._traverser = CollisionHandlerQueue(), CollisionTraverser("pointer")
        self._traverser.add_collider(self._path, self._queue)

    def _aim(self, place: LPoint2f) -> NodePath | None:
        """Returns what the camera looks at, or None if the place is outside its view."""
        camera: Any = self._scene.base.cam if self._camera is None else self._camera
        if not camera:
            return None
        node, x, y = camera.node(), place.x, place.y
        if node.get_num_display_regions():
            region = node.get_display_region(0)
            if (edges := region.get_dimensions()) != _WHOLE_WINDOW:
                left, right, bottom, top = edges
                x, y = (
                    (x + 1 - left - right) / (right - left),
                    (y + 1 - bottom - top) / (top - bottom),
                )
        seen: NodePath = node.get_scene() or camera.get_top()
        # It must be in the graph, and the game must not meet it.
        if not seen.is_same_graph(camera):
            self._path.stash_to(seen)
            self._path.set_transform(camera.get_transform(seen))
        elif self._path.get_parent() != camera:
            self._path.stash_to(camera)
            self._path.clear_transform()
        return seen if self._ray.set_from_lens(node, x, y) and max(abs(x), abs(y)) <= 1 else None

    def close(self) -> None:
        """Take its ray out of the graph."""
        self._path.detach_node()

    def ray(self) -> tuple[LPoint3f, LVector3f]:
        """Its start and its direction in the world, as it was last aimed."""
        matrix = self._path.get_net_transform().get_mat()
        direction = LVector3f(matrix.xform_vec(self._ray.get_direction()).normalized())
        return LPoint3f(matrix.xform_point(self._ray.get_origin())), direction

    def pick(
        self,
        place: LPoint2f,
        favourite: GameObject | None = None,
        *,
        through: GameObject | None = None,
        through_widgets: bool = False,
    ) -> Pick:
        """The nearest thing that is shown, and under no widget. In a tie the favourite wins."""
        if (root := self._aim(place)) is None:
            return NOTHING
        self._traverser.traverse(root)
        self._queue.sort_entries()
        nearest, reach = NOTHING, 0.0
        for entry in self._queue.get_entries():
            path = entry.get_into_node_path()
            if (path.get_parent() if type(path.node()) is CollisionNode else path).is_hidden():
                continue
            if through is not None and NodePath.is_ancestor_of(through.node, path):
                continue
            owner = self._scene.owner_of(path)
            if nearest is NOTHING:
                nearest = Pick(owner, entry)
                if favourite is None or owner is favourite:
                    break
                reach = self._depth(entry) * (1 + _SAME_DEPTH)
            elif self._depth(entry) > reach:
                break
            elif owner is favourite:
                nearest = Pick(owner, entry)
                break
        self._queue.clear_entries()
        is_covered = nearest.entry and not through_widgets and self.is_on_widget(place)
        return NOTHING if is_covered else nearest

    def is_on_widget(self, place: LPoint2f) -> bool:
        """Whether DirectGui is in the way, for the place that the mouse is at."""
        base = self._scene.base
        return _is_on_active_widget(base.mouseWatcherNode) or _is_on_panel(base.render2d, place)

    def _depth(self, entry: CollisionEntry) -> float:
        return (entry.get_surface_point(self._path) - self._ray.get_origin()).length()


def _is_on_active_widget(mouse: Any) -> bool:
    region = mouse and mouse.get_over_region()
    return region is not None and bool(
        region.get_suppress_flags() & MouseWatcherRegion.SF_mouse_button
    )


def _is_on_panel(render2d: NodePath, place: LPoint2f) -> bool:
    """A DirectFrame or a label takes no clicks itself, so the engine knows nothing of it."""
    on_screen = LPoint3f(LVector3f.rfu(place.x, 0, place.y))
    for path in render2d.find_all_matches("**/+PGItem;-h") if DirectGuiWidget.guiDict else ():
        item: Any = path.node()
        if item.get_active() or not item.has_frame() or path.get_net_transform().is_singular():
            continue
        style = item.get_frame_style(item.get_state())
        if style.get_type() != PGFrameStyle.T_none and style.get_color()[3] > 0:
            point = path.get_relative_point(render2d, on_screen)
            left, right, bottom, top = item.get_frame()
            if left <= point.x <= right and bottom <= point.dot(LVector3f.up()) <= top:
                return True
    return False

"""Finds what is under the pointer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from panda3d.core import (
    BitMask32,
    CollisionEntry,
    GeomNode,
    LPoint2f,
    LPoint3f,
    LVecBase4f,
    LVector3f,
    NodePath,
    RenderState,
)

from .._objects.game_object import GameObject
from .._scene.scene import Scene
from .census import EFFECT_PATCH, Census
from .hits import SAME_DEPTH, Hit, Ray, on_top
from .looks import is_shown, look_of
from .panels import is_on_active_widget, is_on_panel
from .shifting import Leaf, is_shifting, leaves_of

_WHOLE_WINDOW = LVecBase4f(0, 1, 0, 1)
_COLLIDER = look_of(RenderState.make_empty())._replace(hidden_side=0)


class Pick(NamedTuple):
    """The owner is None for scenery, and the rest for nothing at all."""

    owner: GameObject | None
    entry: CollisionEntry | None
    node: NodePath | None = None


NOTHING = Pick(None, None)


class Picker:
    """Casts a ray from a camera through a place on the screen, which runs from -1 to 1."""

    def __init__(
        self, scene: Scene, mask: BitMask32 | None = None, camera: NodePath | None = None
    ) -> None:
        self._scene, self._camera = scene, camera
        self._mask = GeomNode.get_default_collide_mask() if mask is None else mask
        self._ray = Ray(self._mask)
        self._census: Census | None = None  # from its first pick until it is closed

    def _viewer(self) -> Any:
        return self._scene.base.cam if self._camera is None else self._camera

    def _aim(self, camera: Any, place: LPoint2f) -> NodePath | None:
        """Returns what the camera looks at, or None if the place is outside its view."""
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
        ray = self._ray.path  # which must be in the graph, where the game must not meet it
        if not seen.is_same_graph(camera):
            ray.stash_to(seen)
            ray.set_transform(camera.get_transform(seen))
        elif ray.get_parent() != camera:
            ray.stash_to(camera)
            ray.clear_transform()
        is_aimed = self._ray.solid.set_from_lens(node, x, y)
        return seen if is_aimed and max(abs(x), abs(y)) <= 1 else None

    def close(self) -> None:
        """Take its ray out of the graph, and let go of the nodes that it knows."""
        self._ray.path.detach_node()
        if self._census is not None:
            self._census = None
            EFFECT_PATCH.release()

    def ray(self, place: LPoint2f | None = None) -> tuple[LPoint3f, LVector3f]:
        """Its start and its direction in the world: through a place, or as it was last aimed."""
        if place is not None:
            self._aim(self._viewer(), place)
        matrix, solid = self._ray.path.get_net_transform().get_mat(), self._ray.solid
        direction = LVector3f(matrix.xform_vec(solid.get_direction()).normalized())
        return LPoint3f(matrix.xform_point(solid.get_origin())), direction

    def pick(
        self,
        place: LPoint2f,
        favourite: GameObject | None = None,
        *,
        through: GameObject | None = None,
        through_widgets: bool = False,
        is_hover: bool = False,
    ) -> Pick:
        """What is drawn there, if it is under no widget. In a tie the favourite wins.

        `is_hover` is for a pick in every frame. It spreads the search for billboards over frames.
        """
        if (root := self._aim(camera := self._viewer(), place)) is None:
            return NOTHING
        if (census := self._census) is None:
            EFFECT_PATCH.acquire()
            census = self._census = Census()
        census.update(root, is_hover)
        hits = self._hits(root, camera, census, through)
        if not hits or (not through_widgets and self.is_on_widget(place)):
            return NOTHING
        first = None
        for _, path, entry, _ in on_top(hits) if len(hits) > 1 else hits:
            pick = Pick(self._scene.owner_of(path), entry, path)
            if favourite is None or pick.owner is favourite:
                return pick
            first = first or pick
        return first or NOTHING

    def _hits(
        self, root: NodePath, camera: Any, census: Census, through: GameObject | None
    ) -> list[Hit]:
        ray, viewer = self._ray, camera.node()
        mask, initial = viewer.get_camera_mask(), viewer.get_initial_state()
        hits: list[Hit] = []
        leaves: dict[NodePath, Leaf] = {}

        def counts(path: NodePath, shown: NodePath) -> bool:
            is_passed = through is not None and NodePath.is_ancestor_of(through.node, path)
            return is_shown(shown, mask) and not (is_passed or path.has_net_tag("unpickable"))

        limit = 1.0
        for entry in ray.cast(root):
            if (depth := ray.depth_of(entry)) > limit:
                break
            node: Any = (path := entry.get_into_node_path()).node()
            if type(node) is not GeomNode and node.is_collision_node():
                if not counts(path, path.get_parent()):
                    continue
                look = _COLLIDER
            elif not counts(path, path) or (census.shifters and _is_below_a_shifter(path, root)):
                continue
            else:
                state = initial.compose(path.get_net_state())
                look = look_of(state.compose(node.get_geom_state(0)))
                if node.get_num_geoms() > 1 and any(  # an entry does not name its Geom
                    look_of(state.compose(own)) != look for own in node.get_geom_states()
                ):
                    leaves[path] = path, node, path.get_net_transform(), path.get_net_state()
                    continue
            if ray.is_drawn(entry, look):
                hits.append(Hit(depth, path, entry, look))
                if not census.has_layers:
                    limit = min(limit, depth * (1 + SAME_DEPTH))
        if census.shifters or leaves:
            shifted = [leaf for leaf in self._shifted(camera, census) if counts(leaf[0], leaf[0])]
            for path, entry, state in ray.cast_at([*leaves.values(), *shifted]):
                look, depth = look_of(initial.compose(state)), ray.depth_of(entry)
                if depth <= limit and ray.is_drawn(entry, look):
                    hits.append(Hit(depth, path, entry, look))
        return hits

    def _shifted(self, camera: NodePath, census: Census) -> Iterator[Leaf]:
        for shifter in census.near(*self.ray()):
            if shifter.path.is_same_graph(self._ray.path) and not shifter.path.is_stashed():
                for leaf in leaves_of(shifter.path, camera):
                    if leaf[1].get_into_collide_mask().has_bits_in_common(self._mask):
                        yield leaf

    def is_on_widget(self, place: LPoint2f) -> bool:
        """Whether DirectGui is in the way, for the place that the mouse is at."""
        base = self._scene.base
        return is_on_active_widget(base.mouseWatcherNode) or is_on_panel(base.render2d, place)


def _is_below_a_shifter(path: NodePath, root: NodePath) -> bool:
    while path and path != root:
        if is_shifting(path.node()):
            return True
        path = path.get_parent()
    return False

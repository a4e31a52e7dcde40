"""Finds what is under the pointer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import (
    BitMask32,
    CollisionEntry,
    GeomNode,
    LPoint2f,
    LPoint3f,
    LVector3f,
    NodePath,
    RenderState,
)

from ..extension import GameObject, Scene
from .census import DRAWN, EFFECT_PATCH, Census
from .hits import Hit, Ray
from .looks import Look, is_shown, look_of
from .panels import is_on_active_widget, is_on_panel
from .regions import WHOLE_WINDOW, is_inside, is_scissored, place_in, regions_of
from .shifting import Leaf, is_shifting, leaves_of

_MAY_TIE = 1.001  # times the nearest depth
_HOVERS_BETWEEN_LOOKS = 60  # at the window's regions, while their number stays the same
_COLLIDER = look_of(RenderState.make_empty())._replace(hidden_side=0)


class Pick(NamedTuple):
    """The owner is None for scenery, and the rest for nothing at all."""

    owner: GameObject | None
    entry: CollisionEntry | None
    node: NodePath | None = None


NOTHING = Pick(None, None)


class Picker:
    """Casts a ray from a camera through a place on the screen, which runs from -1 to 1."""

    _of_watchers: ClassVar[list[Picker]] = []

    def __init__(
        self, scene: Scene, mask: BitMask32 | None = None, camera: NodePath | None = None
    ) -> None:
        self._scene, self._camera, self._mask = scene, camera, mask
        self._base: Any = scene.base
        self._owner_of = scene._parts.store.owner_of
        self._ray = Ray(DRAWN if mask is None else mask)
        self._census: Census | None = None  # from its first pick until it is closed
        self._in_view = LPoint2f()  # where it is aimed, in the camera's own region
        self._regions: tuple[list[Any], list[Any]] = [], []
        self._bits = DRAWN
        self._layout: object = None
        self._window: Any = None
        self._hovers = 0
        self._insets: dict[NodePath, Picker] = {}

    def _viewer(self) -> Any:
        return self._base.cam if self._camera is None else self._camera

    def _aim(self, camera: Any, place: LPoint2f, is_hover: bool = False) -> NodePath | None:
        """Returns what the camera looks at, or None if the place is outside its view."""
        if not camera:
            return None
        node, in_view, is_seen = camera.node(), place, True
        if own_count := node.get_num_display_regions():
            window, self._hovers = self._window, self._hovers + 1
            layout = node, own_count, window and window.get_num_active_display_regions()
            if not is_hover or layout != self._layout or self._hovers > _HOVERS_BETWEEN_LOOKS:
                window = self._window = node.get_display_region(0).get_window()
                self._layout = node, own_count, window.get_num_active_display_regions()
                self._regions, self._hovers = regions_of(node), 0
            is_seen = False
            for region in self._regions[0]:
                is_seen = (edges := region.get_dimensions()) == WHOLE_WINDOW
                in_view = place if is_seen else place_in(edges, place)
                if is_seen := is_seen or is_inside(in_view):
                    break
        seen: NodePath = (scene := node.get_scene()) or camera.get_top()
        ray = self._ray.path  # which must be in the graph, where the game must not meet it
        if scene and not seen.is_same_graph(camera):
            ray.stash_to(seen)
            ray.set_transform(camera.get_transform(seen))
        elif ray.get_parent() != camera:
            ray.stash_to(camera)
            ray.clear_transform()
        self._in_view = in_view
        return seen if self._ray.solid.set_from_lens(node, in_view) and is_seen else None

    def _is_under_inset(self, place: LPoint2f, is_hover: bool) -> bool:
        for region in self._regions[1]:
            if is_inside(place_in(region.get_dimensions(), place)):
                if region.get_clear_color_active():
                    return True
                if camera := region.get_camera():
                    if camera not in self._insets:
                        self._insets[camera] = Picker(self._scene, camera=camera)
                    inset = self._insets[camera]
                    if inset.pick(place, through_widgets=True, is_hover=is_hover).node:
                        return True
        return False

    def close(self) -> None:
        """Take its ray out of the graph, and let go of the nodes that it knows."""
        self._ray.path.detach_node()
        self._layout, self._window, self._regions = None, None, ([], [])
        while self._insets:
            self._insets.popitem()[1].close()
        if self._census is not None:
            self._census = None
            EFFECT_PATCH.release()

    def ray(self, place: LPoint2f | None = None) -> tuple[LPoint3f, LVector3f]:
        """Its start and its direction in the world: through a place, or as it was last aimed."""
        if place is not None:
            self._aim(self._viewer(), place, True)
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
        if (root := self._aim(camera := self._viewer(), place, is_hover)) is None:
            return NOTHING
        if self._regions[1] and self._is_under_inset(place, is_hover):
            return NOTHING
        if (census := self._census) is None:
            EFFECT_PATCH.acquire()
            census = self._census = Census()
        census.update(root, is_hover)
        if self._mask is None and census.mask is not self._bits:
            self._bits = census.mask
            self._ray.node.set_from_collide_mask(census.mask)
        hits = self._hits(root, camera, census, through)
        if not hits or (not through_widgets and self.is_on_widget(place)):
            return NOTHING
        first = None
        if len(hits) > 1 or census.has_layers:
            hits = self._ray.on_top(hits)
        for _, path, entry, _ in hits:
            pick = tuple.__new__(Pick, (self._owner_of(path), entry, path))
            if favourite is None or pick.owner is favourite:
                return pick
            first = first or pick
        return first or NOTHING

    def _hits(
        self, root: NodePath, camera: Any, census: Census, through: GameObject | None
    ) -> list[Hit]:
        ray, viewer = self._ray, camera.node()
        mask, initial = viewer.get_camera_mask(), viewer.get_initial_state()
        lens = viewer.get_lens()
        hits: list[Hit] = []
        leaves: dict[NodePath, Leaf] = {}
        limit = 1.0
        for entry in ray.cast(root):
            if (depth := ray.depth_of(entry)) > limit:
                break
            node: Any = (path := entry.get_into_node_path()).node()
            if type(node) is not GeomNode and node.is_collision_node():
                if self._mask is None or not _counts(path.get_parent(), path, mask, through):
                    continue
                look = _COLLIDER
            elif not _counts(path, path, mask, through) or (
                census.shifters and _is_below_a_shifter(path, root)
            ):
                continue
            else:
                state = initial.compose(path.get_net_state())
                look = look_of(state.compose(node.get_geom_state(0)))
                if node.get_num_geoms() > 1 and any(  # an entry does not name its Geom
                    look_of(state.compose(own)) != look for own in node.get_geom_states()
                ):
                    leaves[path] = path, node, path.get_net_transform(), path.get_net_state()
                    continue
            if ray.is_drawn(entry, path, look, lens):
                hits.append((depth, path, entry, look))
                if depth * _MAY_TIE < limit and not census.has_layers:
                    limit = depth * _MAY_TIE
        if census.shifters or leaves:
            shifted = self._shifted(camera, census)
            counted = (leaf for leaf in shifted if _counts(leaf[0], leaf[0], mask, through))
            for path, entry, state in ray.cast_at([*leaves.values(), *counted]):
                look, depth = look_of(initial.compose(state)), ray.depth_of(entry)
                if depth <= limit and ray.is_drawn(entry, entry.get_into_node_path(), look, lens):
                    hits.append((depth, path, entry, look))
        if census.has_layers:
            return [hit for hit in hits if not self._is_cut_off(hit[1], hit[3], camera)]
        return hits

    def _is_cut_off(self, path: NodePath, look: Look, camera: NodePath) -> bool:
        if look.scissor is not None and not is_inside(place_in(look.scissor, self._in_view)):
            return True
        return is_scissored(path, camera, self._in_view)

    def _shifted(self, camera: NodePath, census: Census) -> Iterator[Leaf]:
        for shifter in census.near(*self.ray()):
            if shifter.path.is_same_graph(self._ray.path) and not shifter.path.is_stashed():
                yield from self._leaves_of(shifter.path, camera)

    def _leaves_of(self, top: NodePath, camera: NodePath) -> Iterator[Leaf]:
        mask = BitMask32.all_on() if self._mask is None else self._mask
        for leaf in leaves_of(top, camera):
            if leaf[1].get_into_collide_mask().has_bits_in_common(mask):
                yield leaf

    def is_on_widget(self, place: LPoint2f) -> bool:
        """Whether DirectGui is in the way, for the place that the mouse is at."""
        base = self._base
        return is_on_active_widget(base.mouseWatcherNode) or (
            bool(DirectGuiWidget.guiDict) and is_on_panel(base.render2d, base.cam2d, place)
        )


def _counts(shown: NodePath, path: NodePath, mask: BitMask32, through: GameObject | None) -> bool:
    if through is not None and NodePath.is_ancestor_of(through.node, path):
        return False
    return not path.has_net_tag("unpickable") and is_shown(shown, mask)


def _is_below_a_shifter(path: NodePath, root: NodePath) -> bool:
    while path and path != root:
        if is_shifting(path.node()):
            return True
        path = path.get_parent()
    return False

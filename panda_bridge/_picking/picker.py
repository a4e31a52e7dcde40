"""Finds what is under the pointer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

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

from .._inner_seam import owner_finder
from ..extension import GameObject, Scene
from .draw_state import draw_state_of, is_shown
from .hits import Hit, Ray
from .panels import is_on_active_widget, is_on_panel
from .regions import WHOLE_WINDOW, is_inside, is_scissored, place_in, regions_of
from .special_index import DRAWN, EFFECT_PATCH, SpecialIndex
from .special_nodes import Leaf, is_special, leaves_of

# A hit may tie with the nearest hit if its depth is at most this many times as great.
_TIE_FACTOR = 1.001
# While a window's number of display regions stays the same, hovers seldom list them again.
_HOVERS_BETWEEN_REGION_READS = 60
_COLLIDER_STATE = draw_state_of(RenderState.make_empty())._replace(hidden_side=0)


class Pick(NamedTuple):
    """The `node` that a Picker has found, its `owner`, and the engine's `entry` for the hit.

    Scenery has no owner, and with nothing there all are None.
    """

    owner: GameObject | None
    entry: CollisionEntry | None
    node: NodePath | None = None


NOTHING = Pick(None, None)

pickers_in_use: list[Picker] = []
"""The picker of each open pointer watcher, whose camera and mask `picked_at` copies."""


class Picker:
    """Casts a ray from a camera through a place on the screen, which runs from -1 to 1."""

    def __init__(
        self, scene: Scene, mask: BitMask32 | None = None, camera: NodePath | None = None
    ) -> None:
        self._scene, self._camera, self._mask = scene, camera, mask
        self._base: Any = scene.base
        self._owner_of = owner_finder(scene)
        self._ray = Ray(DRAWN if mask is None else mask)
        # The index is kept from the first pick until `close`.
        self._index: SpecialIndex | None = None
        # Where the ray is aimed, within the camera's own display region.
        self._place_in_view = LPoint2f()
        self._own_regions: list[Any] = []
        self._covering_regions: list[Any] = []
        self._applied_mask = DRAWN
        self._layout: object = None
        self._window: Any = None
        self._hovers_since_read = 0
        self._insets: dict[NodePath, Picker] = {}

    def _current_camera(self) -> Any:
        return self._base.cam if self._camera is None else self._camera

    def _aim(self, camera: Any, place: LPoint2f, is_hover: bool = False) -> NodePath | None:
        """Aim the ray. Returns what the camera looks at, or None if the place is out of view."""
        if not camera:
            return None
        node, in_view, is_seen = camera.node(), place, True
        if own_count := node.get_num_display_regions():
            window = self._window
            layout = node, own_count, window and window.get_num_active_display_regions()
            self._hovers_since_read += 1
            is_due = self._hovers_since_read > _HOVERS_BETWEEN_REGION_READS
            if not is_hover or is_due or layout != self._layout:
                window = self._window = node.get_display_region(0).get_window()
                self._layout = node, own_count, window.get_num_active_display_regions()
                self._own_regions, self._covering_regions = regions_of(node)
                self._hovers_since_read = 0
            is_seen = False
            for region in self._own_regions:
                is_seen = (edges := region.get_dimensions()) == WHOLE_WINDOW
                in_view = place if is_seen else place_in(edges, place)
                if is_seen := is_seen or is_inside(in_view):
                    break
        seen: NodePath = (scene := node.get_scene()) or camera.get_top()
        # The ray must be in the graph. It is stashed, so that the game does not meet it there.
        ray = self._ray.path
        if scene and not seen.is_same_graph(camera):
            ray.stash_to(seen)
            ray.set_transform(camera.get_transform(seen))
        elif ray.get_parent() != camera:
            ray.stash_to(camera)
            ray.clear_transform()
        self._place_in_view = in_view
        return seen if self._ray.solid.set_from_lens(node, in_view) and is_seen else None

    def _is_under_inset(self, place: LPoint2f, is_hover: bool) -> bool:
        for region in self._covering_regions:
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
        """Take the ray out of the graph, and let go of all nodes. A later pick starts afresh."""
        self._ray.path.detach_node()
        self._layout = self._window = None
        self._own_regions, self._covering_regions = [], []
        while self._insets:
            self._insets.popitem()[1].close()
        if self._index is not None:
            self._index = None
            EFFECT_PATCH.release()

    def ray(self, place: LPoint2f | None = None) -> tuple[LPoint3f, LVector3f]:
        """The ray's start and direction in the world: through a place, or as it was last aimed."""
        if place is not None:
            self._aim(self._current_camera(), place, True)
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
        """What is drawn at a place, unless a widget covers it. In a tie the favourite wins.

        `is_hover` is for a pick in every frame. It spreads the search for billboards over frames.
        """
        if (root := self._aim(camera := self._current_camera(), place, is_hover)) is None:
            return NOTHING
        if self._covering_regions and self._is_under_inset(place, is_hover):
            return NOTHING
        if (index := self._index) is None:
            EFFECT_PATCH.acquire()
            index = self._index = SpecialIndex()
        index.update(root, is_hover)
        if self._mask is None and index.mask is not self._applied_mask:
            self._applied_mask = index.mask
            self._ray.node.set_from_collide_mask(index.mask)
        hits = self._hits(root, camera, index, through)
        if index.has_layers:
            hits = [hit for hit in hits if not self._is_cut_off(hit, camera)]
        if not hits or (not through_widgets and self.is_on_widget(place)):
            return NOTHING
        first = None
        if len(hits) > 1 or index.has_layers:
            hits = self._ray.on_top(hits)
        for _, path, entry, _ in hits:
            pick = tuple.__new__(Pick, (self._owner_of(path), entry, path))
            if favourite is None or pick.owner is favourite:
                return pick
            first = first or pick
        return first or NOTHING

    def _hits(
        self, root: NodePath, camera: Any, index: SpecialIndex, through: GameObject | None
    ) -> list[Hit]:
        """The drawn surfaces that the ray meets, without any that are surely behind another."""
        ray, viewer = self._ray, camera.node()
        mask, initial = viewer.get_camera_mask(), viewer.get_initial_state()
        lens = viewer.get_lens()
        hits: list[Hit] = []
        # An entry does not name its Geom, so nodes whose Geoms differ in state are cast at again.
        mixed: dict[NodePath, Leaf] = {}
        limit = 1.0
        for entry in ray.cast(root):
            if (depth := ray.depth_of(entry)) > limit:
                break
            node: Any = (path := entry.get_into_node_path()).node()
            if type(node) is not GeomNode and node.is_collision_node():
                if self._mask is None or not _is_pickable(path, path.get_parent(), mask, through):
                    continue
                drawn = _COLLIDER_STATE
            elif not _is_pickable(path, path, mask, through) or (
                index.specials and _is_below_a_special_node(path, root)
            ):
                continue
            else:
                state = initial.compose(path.get_net_state())
                drawn = draw_state_of(state.compose(node.get_geom_state(0)))
                if node.get_num_geoms() > 1 and any(
                    draw_state_of(state.compose(own)) != drawn for own in node.get_geom_states()
                ):
                    mixed[path] = path, node, path.get_net_transform(), path.get_net_state()
                    continue
            if ray.is_drawn(entry, path, drawn, lens):
                hits.append((depth, path, entry, drawn))
                if depth * _TIE_FACTOR < limit and not index.has_layers:
                    limit = depth * _TIE_FACTOR
        if index.specials or mixed:
            leaves = [*mixed.values(), *self._special_leaves(camera, index, through)]
            if leaves:
                hits += self._hits_on_leaves(leaves, viewer, limit)
        return hits

    def _special_leaves(
        self, camera: Any, index: SpecialIndex, through: GameObject | None
    ) -> Iterator[Leaf]:
        """The pickable leaves of the special branches that the ray comes near."""
        for special in index.near(*self.ray()):
            if special.path.is_same_graph(self._ray.path) and not special.path.is_stashed():
                mask = camera.node().get_camera_mask()
                for leaf in self._leaves_of(special.path, camera):
                    if _is_pickable(leaf[0], leaf[0], mask, through):
                        yield leaf

    def _hits_on_leaves(self, leaves: list[Leaf], viewer: Any, limit: float) -> Iterator[Hit]:
        ray, initial, lens = self._ray, viewer.get_initial_state(), viewer.get_lens()
        for path, entry, state in ray.cast_at(leaves):
            drawn, depth = draw_state_of(initial.compose(state)), ray.depth_of(entry)
            if depth <= limit and ray.is_drawn(entry, entry.get_into_node_path(), drawn, lens):
                yield depth, path, entry, drawn

    def _is_cut_off(self, hit: Hit, camera: NodePath) -> bool:
        (_, path, _, drawn), place = hit, self._place_in_view
        if drawn.scissor is not None and not is_inside(place_in(drawn.scissor, place)):
            return True
        return is_scissored(path, camera, place)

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


def _is_pickable(
    path: NodePath, shown: NodePath, mask: BitMask32, through: GameObject | None
) -> bool:
    """`shown` is the node that must be visible: for a collider, which is hidden, its parent."""
    if through is not None and NodePath.is_ancestor_of(through.node, path):
        return False
    return not path.has_net_tag("unpickable") and is_shown(shown, mask)


def _is_below_a_special_node(path: NodePath, root: NodePath) -> bool:
    while path and path != root:
        if is_special(path.node()):
            return True
        path = path.get_parent()
    return False

"""The surfaces that a ray meets, and which of them the renderer leaves on top."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from math import inf
from typing import Any

from panda3d.core import (
    BitMask32,
    CollisionEntry,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionRay,
    CollisionTraverser,
    GeomNode,
    NodePath,
    OmniBoundingVolume,
    RenderState,
)

from .draw_state import DrawState, has_faded
from .special_nodes import Leaf

# The rounding error of the engine's arithmetic, as a share of the distances involved.
_ROUNDING = 5e-6
# How much nearer each unit of a depth offset draws a surface, as a share of its depth.
_OFFSET_STEP = 3e-4


Hit = tuple[float, NodePath, CollisionEntry, DrawState]
"""A surface that the ray meets. The float is its depth: 0 at the near plane, 1 at the far one."""


class Ray:
    """The engine's ray, with what it needs to be cast."""

    def __init__(self, mask: BitMask32) -> None:
        self.solid = CollisionRay()
        node = self.node = CollisionNode("pointer")
        node.add_solid(self.solid)
        node.set_from_collide_mask(mask)
        node.set_into_collide_mask(BitMask32())
        self.path = NodePath(node)
        # These are references into the solid, so they change whenever the ray is aimed.
        self._start, self._direction = self.solid.get_origin(), self.solid.get_direction()
        self._queue, self._traverser = CollisionHandlerQueue(), CollisionTraverser("pointer")
        self._traverser.add_collider(self.path, self._queue)

    def cast(self, root: NodePath) -> tuple[CollisionEntry, ...]:
        """What the ray meets below a root, nearest first."""
        self._traverser.traverse(root)
        self._queue.sort_entries()
        entries = self._queue.get_entries()
        self._queue.clear_entries()
        return entries

    def cast_at(self, leaves: list[Leaf]) -> Iterator[tuple[NodePath, CollisionEntry, RenderState]]:
        """Cast at a copy of each Geom, placed as it is drawn and with no bounds to cull it."""
        world, other, found = NodePath("world"), Ray(BitMask32.all_on()), dict[object, Any]()
        other.solid.set_origin(self.solid.get_origin())
        other.solid.set_direction(self.solid.get_direction())
        other.path.set_transform(self.path.get_net_transform())
        world.node().add_child(other.path.node())
        for path, node, net, state in leaves:
            for geom, own_state in zip(node.get_geoms(), node.get_geom_states(), strict=True):
                copy, alone = geom.make_copy(), GeomNode(node.name)
                copy.set_bounds(OmniBoundingVolume())
                alone.add_geom(copy)
                alone.set_transform(net)
                world.node().add_child(alone)
                found[alone] = path, state.compose(own_state)
        for entry in other.cast(world):
            path, state = found[entry.get_into_node()]
            yield path, entry, state

    def depth_of(self, entry: CollisionEntry) -> float:
        direction, point = self._direction, entry.get_surface_point(self.path)
        point -= self._start
        return direction.dot(point) / direction.length_squared()

    def is_drawn(self, entry: CollisionEntry, surface: Any, drawn: DrawState, lens: Any) -> bool:
        """Whether a surface is drawn where the ray meets it: not faded, culled or clipped."""
        if drawn.is_faded or (drawn.has_vertex_alpha and has_faded(surface.node(), drawn)):
            return False
        if drawn.hidden_side:
            matrix = self.path.get_transform(surface).get_mat()
            facing = matrix.xform_vec(self._direction).dot(entry.get_surface_normal(surface))
            # A mirror turns each triangle over, and so do left-handed coordinates.
            handedness = (matrix * lens.get_projection_mat()).get_upper_3().determinant()
            if facing * handedness * drawn.hidden_side > 0:
                return False
        for plane in drawn.clip_planes:
            if plane.node().get_plane().dist_to_plane(entry.get_surface_point(plane)) < 0:
                return False
        return True

    def on_top(self, hits: list[Hit]) -> list[Hit]:
        """The hit that the renderer would paint last, and any that only a tie in depth hides."""
        start = self.path.get_net_transform().get_mat().xform_point(self._start)
        from_origin = start.length() / self._direction.length()
        nearest, top = inf, list[Hit]()
        for hit in sorted(hits, key=_draw_order_of):
            depth, _, _, drawn = hit
            depth *= 1 - _OFFSET_STEP * drawn.depth_offset
            tie = (depth + from_origin) * _ROUNDING
            if not drawn.tests_depth or depth < nearest - tie:
                top = [hit] if drawn.paints else top
            elif depth <= nearest + tie and drawn.paints and top and top[0][3].writes_depth:
                top.insert(0, hit)
            else:
                continue
            if drawn.writes_depth:
                nearest = depth
        return top


def _draw_order_of(hit: Hit) -> tuple[object, ...]:
    depth, path, _, drawn = hit
    nodes = reversed(path.get_nodes()) if drawn.follows_graph_order else ()
    return drawn.draw_order, [parent.find_child(child) for parent, child in pairwise(nodes)], -depth

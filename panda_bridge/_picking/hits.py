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

from .looks import Look, has_faded
from .shifting import Leaf

_ROUNDING = 5e-6  # of the engine's arithmetic, as a share of the distances in it
_OFFSET_STEP = 3e-4  # for each unit of a depth offset, as a share of the depth


Hit = tuple[float, NodePath, CollisionEntry, Look]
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
        self._start, self._way = self.solid.get_origin(), self.solid.get_direction()  # both live
        self._queue, self._traverser = CollisionHandlerQueue(), CollisionTraverser("pointer")
        self._traverser.add_collider(self.path, self._queue)

    def cast(self, root: NodePath) -> tuple[CollisionEntry, ...]:
        """Nearest first."""
        self._traverser.traverse(root)
        self._queue.sort_entries()
        entries = self._queue.get_entries()
        self._queue.clear_entries()
        return entries

    def cast_at(self, leaves: list[Leaf]) -> Iterator[tuple[NodePath, CollisionEntry, RenderState]]:
        """Cast at a copy of each Geom, placed as it is drawn and with no bounds to cull it."""
        if not leaves:
            return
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
        way, point = self._way, entry.get_surface_point(self.path)
        point -= self._start
        return way.dot(point) / way.length_squared()

    def is_drawn(self, entry: CollisionEntry, surface: Any, look: Look, lens: Any) -> bool:
        """Whether a surface is drawn there: it is not faded out, culled or clipped."""
        if look.is_faded or (look.has_vertex_alpha and has_faded(surface.node(), look)):
            return False
        if look.hidden_side:
            matrix = self.path.get_transform(surface).get_mat()
            facing = matrix.xform_vec(self._way).dot(entry.get_surface_normal(surface))
            # A mirror turns each triangle over, and so do left-handed coordinates.
            turn = (matrix * lens.get_projection_mat()).get_upper_3().determinant()
            if facing * turn * look.hidden_side > 0:
                return False
        for plane in look.clip_planes:
            if plane.node().get_plane().dist_to_plane(entry.get_surface_point(plane)) < 0:
                return False
        return True

    def on_top(self, hits: list[Hit]) -> list[Hit]:
        """The hit that the renderer would paint last, and any that only a tie in depth hides."""
        start = self.path.get_net_transform().get_mat().xform_point(self._start)
        from_origin, nearest, top = start.length() / self._way.length(), inf, list[Hit]()
        for hit in sorted(hits, key=_turn_of):
            depth, _, _, look = hit
            depth *= 1 - _OFFSET_STEP * look.depth_offset
            tie = (depth + from_origin) * _ROUNDING
            if not look.tests_depth or depth < nearest - tie:
                top = [hit] if look.paints else top
            elif depth <= nearest + tie and look.paints and top and top[0][3].writes_depth:
                top.insert(0, hit)
            else:
                continue
            if look.writes_depth:
                nearest = depth
        return top


def _turn_of(hit: Hit) -> tuple[object, ...]:
    depth, path, _, look = hit
    line = reversed(path.get_nodes()) if look.goes_by_graph else ()
    return look.turn, [parent.find_child(child) for parent, child in pairwise(line)], -depth

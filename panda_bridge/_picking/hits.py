"""The surfaces that a ray meets, and which of them the renderer leaves on top."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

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

from .looks import Look
from .shifting import Leaf

SAME_DEPTH = 1e-4  # as a share of the distance


class Hit(NamedTuple):
    depth: float  # from 0 at the near plane to 1 at the far one
    path: NodePath
    entry: CollisionEntry
    look: Look


class Ray:
    """The engine's ray, with what it needs to be cast."""

    def __init__(self, mask: BitMask32) -> None:
        self.solid = CollisionRay()
        node = CollisionNode("pointer")
        node.add_solid(self.solid)
        node.set_from_collide_mask(mask)
        node.set_into_collide_mask(BitMask32())
        self.path = NodePath(node)
        self._queue, self._traverser = CollisionHandlerQueue(), CollisionTraverser("pointer")
        self._traverser.add_collider(self.path, self._queue)

    def cast(self, root: NodePath) -> tuple[CollisionEntry, ...]:
        """Nearest first."""
        way = self.solid.get_direction()
        self._start, self._gauge = self.solid.get_origin(), way / way.length_squared()
        self._traverser.traverse(root)
        self._queue.sort_entries()
        entries = self._queue.get_entries()
        self._queue.clear_entries()
        return entries

    def cast_at(self, leaves: list[Leaf]) -> Iterator[tuple[NodePath, CollisionEntry, RenderState]]:
        """At each Geom alone, in a graph of its own where it has no bounds to be wrong."""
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
        """Along the ray as it was last cast."""
        return self._gauge.dot(entry.get_surface_point(self.path) - self._start)

    def is_drawn(self, entry: CollisionEntry, look: Look) -> bool:
        """As far as its state and its side go."""
        if look.is_faded:
            return False
        if look.hidden_side:
            surface = entry.get_into_node_path()
            matrix = self.path.get_transform(surface).get_mat()
            facing = matrix.xform_vec(self.solid.get_direction()).dot(
                entry.get_surface_normal(surface)
            )
            # A mirror turns each triangle over.
            if facing * matrix.get_upper_3().determinant() * look.hidden_side < 0:
                return False
        for plane in look.clip_planes:
            if plane.node().get_plane().dist_to_plane(entry.get_surface_point(plane)) < 0:
                return False
        return True


def on_top(hits: list[Hit]) -> list[Hit]:
    """Paints them as the renderer does. Gives the last, and any that only a tie put under it."""
    nearest, top = inf, list[Hit]()
    for hit in sorted(hits, key=lambda hit: (hit.look.turn, -hit.depth)):
        look = hit.look
        depth = hit.depth * (1 - 3 * SAME_DEPTH * look.depth_offset)
        if not look.tests_depth or depth < nearest * (1 - SAME_DEPTH):
            top = [hit]
        elif depth <= nearest * (1 + SAME_DEPTH) and top[0].look.writes_depth:
            top.insert(0, hit)
        else:
            continue
        if look.writes_depth:
            nearest = depth
    return top

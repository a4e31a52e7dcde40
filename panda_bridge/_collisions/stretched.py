"""Whether a sphere touches a solid that is scaled unevenly, which the engine gets wrong."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations, product
from typing import Any

from panda3d.core import (
    CollisionBox,
    CollisionCapsule,
    CollisionPlane,
    CollisionPolygon,
    CollisionSphere,
    LMatrix4d,
    LMatrix4f,
    LPoint3d,
    LPoint3f,
    LVector3d,
)

_MOST_STEPS = 40
# Each convex solid is the hull of some points, grown by a radius.
_HULLS: dict[type, Callable[[Any], tuple[Any, float]]] = {
    CollisionSphere: lambda solid: ([solid.center], solid.radius),
    CollisionCapsule: lambda solid: ([solid.point_a, solid.point_b], solid.radius),
    CollisionPolygon: lambda solid: (solid.points, 0),
    CollisionBox: lambda solid: (product(*zip(solid.min, solid.max, strict=True)), 0),
}
STRETCHABLE = frozenset((*_HULLS, CollisionPlane))


def is_within(solid: Any, transform: LMatrix4f, centre: LPoint3f, radius: float) -> bool:
    """Whether a solid comes within `radius` of a point, by the Gilbert-Johnson-Keerthi search."""
    if type(solid) is CollisionPlane:
        plane = solid.plane * transform
        return bool(plane.dist_to_plane(centre) <= radius * plane.get_normal().length())
    matrix, origin = LMatrix4d(*(n for row in transform.rows for n in row)), LPoint3d(*centre)
    points, thickness = _HULLS[type(solid)](solid)
    corners = [LVector3d(matrix.xform_point(LPoint3d(*point)) - origin) for point in points]
    axes = [matrix.get_row3(row) for row in range(3)]

    def farthest(direction: LVector3d) -> LVector3d:
        bulge = LVector3d(*(axis.dot(direction) for axis in axes)).normalized() * thickness
        return LVector3d(max(corners, key=direction.dot) + matrix.xform_vec(bulge))

    nearest, face = corners[0], corners[:1]
    for _ in range(_MOST_STEPS):
        if (distance := nearest.length()) <= radius:
            return True
        new = farthest(-nearest)
        if new.dot(nearest) > radius * distance:
            return False  # A plane separates the solid from the sphere.
        faces = [[new, *others] for size in (0, 1, 2) for others in combinations(face, size)]
        candidates = ((_nearest_on(each), each) for each in faces)
        nearest, face = min(candidates, key=lambda pair: pair[0].length())
    return True


def _nearest_on(face: list[LVector3d]) -> LVector3d:
    """The point of a corner, an edge or a triangle that is nearest the origin.

    If that point is on a triangle's rim, this gives the first corner: the edges are tried too.
    """
    first, *rest = face
    if len(rest) == 1 and (edge := rest[0] - first).length_squared():
        return first + edge * min(1, max(0, -first.dot(edge) / edge.length_squared()))
    if len(rest) == 2 and (normal := (rest[0] - first).cross(rest[1] - first)).length_squared():
        sides = zip(face, (*rest, first), strict=True)
        if all(start.cross(end).dot(normal) >= 0 for start, end in sides):
            return normal * (first.dot(normal) / normal.length_squared())
    return first

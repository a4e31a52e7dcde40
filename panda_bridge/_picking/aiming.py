"""Where on the screen a node may be picked, for a test that means to click it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, product

from panda3d.core import GeomVertexReader, LPoint2f, LPoint3f, NodePath

from .picker import Picker
from .regions import is_inside
from .shifting import Leaf, is_shifting

_MOST_TRIANGLES = 100  # of one primitive
_GRID = [LPoint2f(x / 16, y / 16) for x, y in product(range(-15, 16), repeat=2)]


def picked_at(node: NodePath, first: LPoint2f, size: tuple[int, int]) -> LPoint2f | None:
    """A pixel's place at which a watcher of the pointer picks a node: `first` if that will do.

    It is None if the node is nowhere on top, and `first` if no watcher looks for anything in it.
    """
    is_pickable = False
    for own in Picker._of_watchers:
        with closing(Picker(own._scene, own._mask, own._camera)) as picker:
            for tried, place in enumerate(chain([first], _places_on(picker, node))):
                is_pickable |= tried > 0
                at = LPoint2f(
                    *(round((n + 1) / 2 * s) / s * 2 - 1 for n, s in zip(place, size, strict=True))
                )
                found = picker.pick(at, own._scene.owner_of(node), through_widgets=True).node
                if is_inside(at) and found and node.is_ancestor_of(found):
                    return at
    return None if is_pickable else first


def _places_on(picker: Picker, top: NodePath) -> Iterator[LPoint2f]:
    """Screen places at which to try a node, likeliest first. None if it draws nothing pickable."""
    if not (camera := picker._viewer()):
        return
    node, places = camera.node(), []
    left, right, bottom, up = (
        node.get_display_region(0).get_dimensions()
        if node.get_num_display_regions()
        else (0, 1) * 2
    )
    start = next((path for path in reversed(top.get_ancestors()) if is_shifting(path.node())), top)
    leaves = (leaf for leaf in picker._leaves_of(start, camera) if top.is_ancestor_of(leaf[0]))
    if not (own := [leaf for leaf in leaves if not leaf[0].has_net_tag("unpickable")]):
        return
    for point in (point for leaf in own for point in _centres(leaf)):
        if node.get_lens().project(camera.get_relative_point(NodePath(), point), at := LPoint2f()):
            x, y = at.x * (right - left) + left + right, at.y * (up - bottom) + bottom + up
            places.append(LPoint2f(x - 1, y - 1))
    middle = sum(places, LPoint2f()) / max(len(places), 1)
    for some in (places, _GRID):
        yield from sorted(some, key=lambda place: (place - middle).length())


def _centres(leaf: Leaf) -> Iterator[LPoint3f]:
    """The centres of a leaf's triangles, in the world."""
    _, node, net, _ = leaf
    for geom in node.get_geoms():
        posed = geom.get_animated_vertex_data(True)
        reader = GeomVertexReader(posed, "vertex")
        for primitive in geom.decompose().get_primitives():
            count = primitive.get_num_vertices() // 3
            for face in range(0, count, count // _MOST_TRIANGLES + 1):
                total = LPoint3f()
                for corner in range(face * 3, face * 3 + 3):
                    reader.set_row(primitive.get_vertex(corner))
                    total += reader.get_data3()
                yield LPoint3f(net.get_mat().xform_point(total / 3))

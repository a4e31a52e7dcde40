"""Where on the screen a node may be picked, for a test that means to click it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, product

from panda3d.core import GeomNode, GeomVertexReader, LPoint2f, LPoint3f, NodePath, TransformState

from .picker import Picker, pickers_in_use
from .regions import is_inside
from .special_nodes import is_special

_MOST_TRIANGLES_PER_PRIMITIVE = 100
_GRID = [LPoint2f(x / 16, y / 16) for x, y in product(range(-15, 16), repeat=2)]


def picked_at(node: NodePath, first: LPoint2f, size: tuple[int, int]) -> LPoint2f | None:
    """A pixel's place at which a watcher of the pointer picks a node: `first` if that will do.

    The result is None if the node is nowhere on top, and `first` if no watcher can pick any of it.
    """
    is_pickable = False
    for in_use in pickers_in_use:
        with closing(Picker(in_use._scene, in_use._mask, in_use._camera)) as picker:
            for tried, place in enumerate(chain([first], _places_on(picker, node))):
                is_pickable |= tried > 0
                pixel = LPoint2f(
                    *(round((n + 1) / 2 * s) / s * 2 - 1 for n, s in zip(place, size, strict=True))
                )
                found = picker.pick(pixel, in_use._scene.owner_of(node), through_widgets=True).node
                if is_inside(pixel) and found and node.is_ancestor_of(found):
                    return pixel
    return None if is_pickable else first


def _places_on(picker: Picker, top: NodePath) -> Iterator[LPoint2f]:
    """Screen places at which to try a node, likeliest first, if it draws anything pickable."""
    if not (camera := picker._current_camera()):
        return
    node, places = camera.node(), []
    left, right, bottom, up = (
        node.get_display_region(0).get_dimensions()
        if node.get_num_display_regions()
        else (0, 1) * 2
    )
    start = next((path for path in reversed(top.get_ancestors()) if is_special(path.node())), top)
    leaves = [
        (geom_node, net)
        for path, geom_node, net, _ in picker._leaves_of(start, camera)
        if top.is_ancestor_of(path) and not path.has_net_tag("unpickable")
    ]
    if not leaves:
        return
    for point in (point for leaf in leaves for point in _centres(*leaf)):
        if node.get_lens().project(camera.get_relative_point(NodePath(), point), at := LPoint2f()):
            x, y = at.x * (right - left) + left + right, at.y * (up - bottom) + bottom + up
            places.append(LPoint2f(x - 1, y - 1))
    middle = sum(places, LPoint2f()) / max(len(places), 1)
    for some in (places, _GRID):
        yield from sorted(some, key=lambda place: (place - middle).length())


def _centres(node: GeomNode, net: TransformState) -> Iterator[LPoint3f]:
    """The centres of a node's triangles, in the world."""
    for geom in node.get_geoms():
        posed = geom.get_animated_vertex_data(True)
        reader = GeomVertexReader(posed, "vertex")
        for primitive in geom.decompose().get_primitives():
            count = primitive.get_num_vertices() // 3
            for face in range(0, count, count // _MOST_TRIANGLES_PER_PRIMITIVE + 1):
                total = LPoint3f()
                for corner in range(face * 3, face * 3 + 3):
                    reader.set_row(primitive.get_vertex(corner))
                    total += reader.get_data3()
                yield LPoint3f(net.get_mat().xform_point(total / 3))

"""A box around the selected GameObject."""

from __future__ import annotations

from itertools import combinations, product

from direct.showbase.ShowBase import ShowBase
from panda3d.core import LineSegs, LMatrix4f, LPoint3f, LVecBase4f, LVector3f, NodePath

from ..extension import GameObject
from .rows import WARN

_CORNERS = list(product((0, 1), repeat=3))
_EDGES = [
    (a, b)
    for a, b in combinations(range(8), 2)
    if sum(p != q for p, q in zip(_CORNERS[a], _CORNERS[b], strict=True)) == 1
]
_NEAREST = 1e-3


class Highlight:
    """The box is drawn on the overlay, so the game can neither pick, flatten nor save it."""

    def __init__(self, base: ShowBase, overlay: NodePath) -> None:
        self._base, self._overlay = base, overlay
        self._box: NodePath = NodePath()
        self._corners: list[LVecBase4f] = []

    def measure(self, game_object: GameObject | None) -> None:
        if game_object is not None:
            node = game_object.node
            bounds = None if node.get_net_transform().is_singular() else node.get_tight_bounds(node)
            ends = bounds or (LPoint3f(-0.25), LPoint3f(0.25))
            self._corners = [LVecBase4f(ends[x].x, ends[y].y, ends[z].z, 1) for x, y, z in _CORNERS]

    def follow(self, game_object: GameObject | None) -> None:
        """Draw the box again, where the GameObject now appears on the screen."""
        self._box.remove_node()
        to_screen = (
            self._projection(game_object.node) if game_object and game_object.active else None
        )
        if to_screen is None or not self._corners:
            return
        points = [to_screen.xform(corner) for corner in self._corners]
        lines = LineSegs("inspector highlight")
        lines.set_color(WARN)
        lines.set_thickness(2)
        for a, b in _EDGES:
            start, end = sorted((points[a], points[b]), key=lambda point: point[3])
            if end[3] > _NEAREST and not (start.is_nan() or end.is_nan()):
                # An edge that reaches behind the camera is cut short.
                if start[3] < _NEAREST:
                    start = start + (end - start) * ((_NEAREST - start[3]) / (end[3] - start[3]))
                lines.move_to(LVector3f.rfu(start.x / start[3], 0, start.y / start[3]))
                lines.draw_to(LVector3f.rfu(end.x / end[3], 0, end.y / end[3]))
        self._box = self._overlay.attach_new_node(lines.create())
        self._box.set_transform(self._overlay.get_top().get_transform(self._overlay))

    def _projection(self, node: NodePath) -> LMatrix4f | None:
        base = self._base
        camera = base.cam2d if node.get_top() == base.render2d else base.cam
        if not camera or camera.get_net_transform().is_singular():
            return None
        transform = node.get_transform(camera)
        if not transform.has_mat():
            return None
        return LMatrix4f(transform.get_mat() * camera.node().get_lens().get_projection_mat())

"""A box around the selected GameObject in the 3D view."""

from __future__ import annotations

from itertools import combinations, product

from panda3d.core import LineSegs, LPoint3f, NodePath, TransformState

from ..extension import GameObject
from .rows import WARN


class Highlight:
    """It follows the node without being its child, so the game's own branch is left alone."""

    def __init__(self) -> None:
        lines = LineSegs("inspector highlight")
        lines.set_color(WARN)
        lines.set_thickness(2)
        for start, end in combinations(product((0, 1), repeat=3), 2):
            if sum(a != b for a, b in zip(start, end, strict=True)) == 1:
                lines.move_to(*start)
                lines.draw_to(*end)
        self._box = NodePath(lines.create())
        self._box.set_light_off(1)
        self._box.set_fog_off(1)
        self._box.set_depth_test(False)
        self._box.set_bin("fixed", 100)
        self._shape = TransformState.make_identity()

    def measure(self, game_object: GameObject | None) -> None:
        self._box.detach_node()
        if game_object is not None:
            node = game_object.node
            low, high = node.get_tight_bounds(node) or (LPoint3f(-0.25), LPoint3f(0.25))
            size = LPoint3f(high - low).fmax(LPoint3f(0.01))
            self._shape = TransformState.make_pos_hpr_scale(low, (0, 0, 0), size)

    def follow(self, game_object: GameObject | None) -> None:
        if game_object is None or not game_object.active:
            self._box.detach_node()
            return
        top = game_object.node.get_top()
        if self._box.get_parent() != top:
            self._box.reparent_to(top)
        self._box.set_transform(game_object.node.get_transform(top).compose(self._shape))

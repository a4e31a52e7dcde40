"""Finds the place on the screen for a node, a path or a point that a test names."""

from __future__ import annotations

from typing import Any

from panda3d.core import LPoint2f, LPoint3f, LVector3f, NodePath, PGItem

from panda_bridge import GameObject, MessageAwareComponent
from panda_bridge.extension import picked_at


def screen_place(base: Any, where: Any, size: tuple[int, int]) -> tuple[float, float]:
    """The place for the mouse, from -1 to 1 each way. Raises ValueError if there is none."""
    target = _find(base, where) if isinstance(where, str) else where
    if isinstance(target, GameObject | MessageAwareComponent):
        target = target.node
    point: Any = target
    node = None
    if isinstance(target, NodePath):
        if target.is_empty() or target.get_top() not in (base.render, base.render2d):
            raise ValueError(f"{where} is not in the scene, so the mouse cannot be put on it.")
        if target.is_hidden():
            raise ValueError(f"{where} is hidden, so the mouse cannot be put on it.")
        top, path = target.get_top(), target.get_ancestor(0)
        middle = top.get_relative_point(path, _middle_of(path))
        if top == base.render:
            point, node = middle, path
        else:
            point = middle.x, middle.dot(LVector3f.up())
    place = LPoint2f(*point) if len(point) == 2 else _projected(base, point)
    picked = place if node is None else picked_at(node, place, size)
    place = place if picked is None else picked
    if max(abs(place.x), abs(place.y)) > 1:
        raise ValueError(
            f"{where} is not in view. Point base.camera at it, which starts at the origin and "
            "looks along the Y axis."
        )
    if picked is None:
        raise ValueError(
            f"The pointer cannot pick {where} anywhere: it is covered, faded out or turned away. "
            "To put the mouse there all the same, give a point, such as node.get_pos(render)."
        )
    return place.x, place.y


def _projected(base: Any, point: Any) -> LPoint2f:
    """Where the camera shows a point of the world, or a place off the screen if it does not."""
    if len(point) == 3:
        seen = base.cam.get_relative_point(base.render, LPoint3f(*point))
        if base.cam.node().get_lens().project(seen, place := LPoint2f()):
            return place
    return LPoint2f(2)


def _find(base: Any, path: str) -> NodePath:
    first, _, rest = path.partition("/")
    if first in ("render", "render2d", "aspect2d") and rest:
        matches = getattr(base, first).find_all_matches(rest)
    else:
        matches = base.render.find_all_matches(path)
    if len(matches) != 1:
        raise ValueError(f"The path {path!r} matches {len(matches)} nodes, and must match one.")
    found: NodePath = matches[0]
    return found


def _middle_of(path: NodePath) -> LPoint3f:
    node = path.node()
    if isinstance(node, PGItem) and node.has_frame():
        left, right, bottom, top = node.get_frame()
        return LPoint3f(LVector3f.rfu(left + right, 0, bottom + top) / 2)
    bounds = None if path.get_net_transform().is_singular() else path.get_tight_bounds(path)
    low, high = bounds or (LPoint3f(), LPoint3f())
    return LPoint3f((low + high) / 2)

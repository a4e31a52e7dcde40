"""Where on the screen a test means."""

from __future__ import annotations

from typing import Any

from panda3d.core import LPoint2f, LPoint3f, LVector3f, NodePath, PGItem

from panda_bridge import GameObject, MessageAwareComponent
from panda_bridge.extension import picked_at


def screen_place(base: Any, where: Any, size: tuple[int, int]) -> tuple[float, float]:
    """From -1 to 1 each way."""
    given, node = where, None
    if isinstance(where, str):
        where = _find(base, where)
    elif isinstance(where, GameObject | MessageAwareComponent):
        where = where.node
    if isinstance(where, NodePath):
        if where.is_empty() or where.get_top() not in (base.render, base.render2d):
            raise ValueError(f"{given} is not in the scene, so the mouse cannot be put on it.")
        if where.is_hidden():
            raise ValueError(f"{given} is hidden, so the mouse cannot be put on it.")
        top, where = where.get_top(), where.get_ancestor(0)
        node = where if top == base.render else None
        point = top.get_relative_point(where, _middle_of(where))
        where = (point.x, point.dot(LVector3f.up())) if top == base.render2d else point
    place = LPoint2f(*where) if len(where) == 2 else LPoint2f(2)
    if len(where) == 3:
        seen = base.cam.get_relative_point(base.render, LPoint3f(*where))
        if not base.cam.node().get_lens().project(seen, place):
            place = LPoint2f(2)
    picked = place if node is None else picked_at(node, place, size)
    place = place if picked is None else picked
    if max(abs(place.x), abs(place.y)) > 1:
        raise ValueError(
            f"{given} is not in view. Point base.camera at it, which starts at the origin and "
            "looks along the Y axis."
        )
    if picked is None:
        raise ValueError(
            f"The pointer cannot pick {given} anywhere: it is covered, faded out or turned away. "
            "To put the mouse there all the same, give a point, such as node.get_pos(render)."
        )
    return place.x, place.y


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

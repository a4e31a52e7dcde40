"""Remembers which level of detail the game has forced. The engine does not tell."""

from __future__ import annotations

from panda3d.core import LODNode

from .._base.patching import Wrap, followed_by

FORCED_LEVEL = "panda_bridge.forced_level"
"""The key of the Python tag in which a LODNode keeps its forced level."""


@followed_by
def _noting_the_level(node: LODNode, /, index: int | None = None) -> None:
    if index is None:
        node.clear_python_tag(FORCED_LEVEL)
    else:
        node.set_python_tag(FORCED_LEVEL, index)


DETAIL_WRAPS: list[tuple[type, str, Wrap]] = [
    (LODNode, name, _noting_the_level) for name in ("force_switch", "clear_force_switch")
]

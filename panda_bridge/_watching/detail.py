"""Remembers which level of detail the game has forced. The engine does not tell."""

from __future__ import annotations

from typing import Any

from panda3d.core import LODNode

from .._base.patching import Method, Wrap

FORCED_LEVEL = "panda_bridge.forced_level"  # a Python tag


def _noting(original: Method) -> Method:
    def wrapper(node: LODNode, /, *args: Any, **kwargs: Any) -> None:
        original(node, *args, **kwargs)
        node.clear_python_tag(FORCED_LEVEL)
        for level in (*args, *kwargs.values()):
            node.set_python_tag(FORCED_LEVEL, level)

    return wrapper


DETAIL_WRAPS: list[tuple[type, str, Wrap]] = [
    (LODNode, name, _noting) for name in ("force_switch", "clear_force_switch")
]

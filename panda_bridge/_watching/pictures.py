"""Keeps a GameObject through `setImage` and `setGeom`, which remove their node and make another."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from .._base.patching import Method
from .._graph.links import ancestor_of, is_empty, node_of, watched


def keeping_the_path(original: Method) -> Method:
    """Wraps `setImage` or `setGeom`, so that the path of a node which a scene knows survives."""

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        """Let the engine work on a stand-in, and then put its new node in the old node's place."""
        if is_empty(self) or node_of(self) not in watched:
            return original(self, *args, **kwargs)
        path, scratch = ancestor_of(self, 0), NodePath("workshop")
        stand_in = scratch.attach_new_node("stand-in")
        stand_in.set_transform(path.get_transform())
        stand_in.set_state(path.get_state())
        NodePath.assign(self, stand_in)
        try:
            result = original(self, *args, **kwargs)
            made = None if is_empty(self) else node_of(self)
        finally:
            NodePath.assign(self, path)
        if made is None:
            NodePath.remove_node(self)
            return result
        old = path.node()
        for child in (*old.get_children(), *old.get_stashed()):
            if child not in watched:
                old.remove_child(child)
        scratch.node().remove_all_children()
        transform, state = made.get_transform(), made.get_state()
        made.name = old.name
        made.replace_node(old)
        made.set_transform(transform)
        made.set_state(state)
        return result

    return wrapper

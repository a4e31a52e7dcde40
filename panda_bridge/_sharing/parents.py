"""Gives a node the parent that it has on the host, or takes it out of the scene."""

from __future__ import annotations

from panda3d.core import NodePath


class Parents:
    """A node that this end has itself stashed or detached stays so."""

    def __init__(self, follows_out: bool) -> None:
        self._follows_out = follows_out
        self.taken_out: dict[int, NodePath] = {}
        """The nodes that the host has out of the scene, by key. Nothing else may hold them here."""

    def take_out(self, path: NodePath) -> None:
        if self._follows_out:
            self.taken_out[path.get_key()] = path
            path.detach_node()

    def place_under(self, parent: NodePath, path: NodePath) -> bool:
        """Reparent `path`, or return False while `parent` is still below it."""
        if path.is_ancestor_of(parent):
            return False
        was_taken_out = self.taken_out.pop(path.get_key(), None) is not None
        if (was_taken_out or path.has_parent()) and path.get_parent() != parent:
            (path.stash_to if path.is_stashed() else path.reparent_to)(parent)
        return True

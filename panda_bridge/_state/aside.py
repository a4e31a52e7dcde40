"""Hides a part of the scene while a load is under way. None of the game's code runs for that."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from .._base.life import ALIVE
from .._objects.game_object import GameObject
from .._objects.store import Store
from .._watching.flatten import _reparent, _stash_to


class Aside:
    """Branches that no search finds and no message reaches, from now until `show` or `let_go`."""

    def __init__(self, store: Store, paths: list[NodePath]) -> None:
        """Stash these nodes and disable their listeners, without calling any hook."""
        self._store = store
        tops = filter(None, map(store.mirror.links.get, paths))
        links: list[Any] = [
            link for top in tops for link in (top._parents_first() if top._children else (top,))
        ]
        game_objects = [link for link in links if link._life is ALIVE]
        self.has_hooks = not all(map(GameObject._is_quiet, game_objects))
        """Whether removing them would run any of the game's code."""
        self._members = [each for link in game_objects for each in link._members if each._hearing]
        self._with_tokens = [each for each in game_objects if each._token and each._active]
        self._stashed = {*paths}
        # Stashing loses a node's place among its siblings.
        self._families = {
            parent: [*parent.get_children()]
            for parent in {*map(NodePath.get_parent, paths)}
            if parent
        }
        for parent, children in self._families.items():
            for child in children:
                if child in self._stashed:
                    _move(_stash_to, child, parent)
        store.aside = {each._id for each in game_objects}
        for member in self._members:
            store.connection.set_hearing(member, False)
        for each in self._with_tokens:
            store.connection.set_token_hearing(each._token, False)

    def show(self) -> None:
        """Each goes back to its place among its siblings, and hears again."""
        for parent, children in self._families.items():
            shown = self._stashed | {*parent.get_children()}
            for child in children:
                if child in shown and child.get_parent() == parent:
                    _move(_reparent, child, parent)
        self.let_go()
        for member in self._members:
            member.listen()
        for each in self._with_tokens:
            self._store.connection.set_token_hearing(each._token, each._active)

    def let_go(self) -> None:
        """In place of `show`, for branches with no hooks that are about to be removed."""
        self._store.aside = set()


def _move(engine_call: Any, child: NodePath, parent: NodePath) -> None:
    """The engine wakes a body that changes its parents."""
    node: Any = child.node()
    sleeps = type(node).__name__ == "BulletRigidBodyNode" and not node.is_active()
    engine_call(child, parent, child.get_sort())
    if sleeps:
        node.set_active(False, True)

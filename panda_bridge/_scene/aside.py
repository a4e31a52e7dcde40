"""Hides a part of the scene while a load is under way. None of the game's code runs for that."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from panda3d.core import NodePath

from .._objects.store import Store
from .._watching.flatten import _reparent, _stash_to


class Aside:
    """Branches that no search finds and no message reaches, between `hide` and `show`."""

    def __init__(self, store: Store, paths: Iterable[NodePath]) -> None:
        self._store, self._paths = store, [path.get_ancestor(0) for path in paths]

    def hide(self) -> None:
        store, links = self._store, self._store.mirror.links
        tops = [links[path] for path in self._paths if path in links]
        found = [each for top in tops for link in top._descend() if (each := link._game_object)]
        self._members = [member for each in found for member in each._members if member._hearing]
        self._listening = [each for each in found if each._token and each._active]
        self.has_hooks = not all(each._is_quiet() for each in found)  # that a removal would run
        self._families = {
            parent: [(child, child.get_sort()) for child in parent.get_children()]
            for parent in {path.get_parent() for path in self._paths if path.has_parent()}
        }
        self._stashed = {*self._paths}
        for parent, family in self._families.items():
            for child, sort in family:
                if child in self._stashed:
                    _move(_stash_to, child, parent, sort)
        store.aside = {each._id for each in found}
        self._switch(True)

    def show(self) -> None:
        """Each goes back to its place among its siblings."""
        for parent, family in self._families.items():
            shown = self._stashed | {*parent.get_children()}
            for child, sort in family:
                if child in shown and child.get_parent() == parent:
                    _move(_reparent, child, parent, sort)
        self.let_go()

    def let_go(self) -> None:
        """In place of `show`, for what is about to be removed."""
        self._store.aside = set()
        self._switch(False)

    def _switch(self, hides: bool) -> None:
        connection = self._store.connection
        for member in self._members:
            if hides:
                connection.set_hearing(member, False)
            else:
                member.listen()
        for each in self._listening:
            connection.set_token_hearing(each._token, each._active and not hides)


def _move(engine_call: Any, child: NodePath, parent: NodePath, sort: int) -> None:
    """The engine wakes a body that changes its parents."""
    node: Any = child.node()
    sleeps = type(node).__name__ == "BulletRigidBodyNode" and not node.is_active()
    engine_call(child, parent, sort)
    if sleeps:
        node.set_active(False, True)

"""Catches changes that bypassed the wrappers, by checking a slice of the scene each frame."""

from __future__ import annotations

import logging
from math import ceil

from .._base.errors import Errors
from .._graph.links import Link, is_empty, was_removed
from .._objects.activation import nodes_moved
from .._objects.game_object import GameObject
from .._objects.store import Store
from .flatten import flattening
from .removal import remove_unseen

LARGEST_SLICE = 32
_logger = logging.getLogger("dxmessaging")


class Audit:
    """Checks a sixth of the GameObjects against the engine's graph at each run, in turn."""

    smallest_slice = 5

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: list[int] = []  # the ids of those still to check in this round, last first

    def run(self, errors: Errors) -> None:
        """Catch up with the removals, moves, names and tags of the next GameObjects."""
        store = self._store
        if flattening or not store.game_objects:
            return
        size = min(max(ceil(len(store.game_objects) / 6), self.smallest_slice), LARGEST_SLICE)
        self._due = self._due or [*reversed(store.game_objects)]
        turn = [*filter(None, map(store.game_objects.get, self._due[: -size - 1 : -1]))]
        del self._due[-size:]
        removed, stale = _find_changes(turn)
        for link in stale:
            _logger.info("%s was moved by a call that the scene could not see", link._key)
        for link in removed:
            if link._game_object is not None:
                remove_unseen(link, errors)
        if stale:
            nodes_moved(stale, errors)
        # The engine has no event for a new name or tag either.
        if store.news and store.connection.patterns_hear_news():
            store.connection.rematch_all(turn, errors)


def _find_changes(game_objects: list[GameObject]) -> tuple[list[Link], list[Link]]:
    """Those that were removed unseen, and the links at or above them that were moved unseen."""
    removed: list[Link] = []
    stale: list[Link] = []
    checked: set[Link] = set()
    for own in game_objects:
        node = own._node
        for given in own._given if node is None else (node, *own._given):
            if is_empty(given) and was_removed(given):
                removed.append(own)
        link: Link | None = own
        while link is not None and link not in checked:
            checked.add(link)
            if link._is_stale():
                stale.append(link)
            link = link._parent
    return removed, stale

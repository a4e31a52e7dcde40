"""Catches changes that bypassed the wrappers, by checking a slice of the scene each frame."""

from __future__ import annotations

import logging

from .._base.errors import Errors, attempt
from .._graph.links import Link, is_empty, was_removed
from .._objects.activation import nodes_moved
from .._objects.store import Store
from .flatten import flattening
from .removal import remove_unseen

SLICE = 32
_logger = logging.getLogger("dxmessaging")


class Audit:
    """Checks a few GameObjects against the engine's graph at each run, in turn."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: list[int] = []  # the ids of those still to check in this round, last first

    def run(self, errors: Errors) -> None:
        if flattening:
            return
        store = self._store
        self._due = self._due or [*reversed(store.game_objects)]
        turn = [*filter(None, map(store.game_objects.get, self._due[: -SLICE - 1 : -1]))]
        del self._due[-SLICE:]
        removed: list[Link] = []
        stale: list[Link] = []
        checked: set[Link] = set()
        for own in turn:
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
        for link in stale:
            _logger.info("%s was moved by a call that the scene could not see", link._key)
        for link in removed:
            if link._game_object is not None:
                remove_unseen(link, errors)
        if stale:
            nodes_moved(stale, errors)
        # A new name or tag has no event either.
        if store.news and store.connection.patterns_hear_news():
            for own in turn:
                if own._news:
                    attempt(errors, store.connection.rematch, own)

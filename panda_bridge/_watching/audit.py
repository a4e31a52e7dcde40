"""Catches changes that bypassed the wrappers, by checking a slice of the scene each frame."""

from __future__ import annotations

import logging

from .._base.errors import Errors
from .._graph.links import Link, is_empty, was_removed
from .._objects.activation import nodes_moved
from .._objects.game_object import GameObject
from .flatten import flattening
from .removal import remove_unseen

SLICE = 32
_logger = logging.getLogger("dxmessaging")


class Audit:
    """Checks a few GameObjects against the engine's graph at each run, in turn."""

    def __init__(self, game_objects: list[GameObject]) -> None:
        self._game_objects = game_objects
        self._cursor = 0

    def run(self, errors: Errors) -> None:
        if flattening:
            return
        game_objects = self._game_objects
        start = self._cursor if SLICE < len(game_objects) > self._cursor else 0
        self._cursor = start + SLICE
        removed: list[Link] = []
        stale: list[Link] = []
        checked: set[Link] = set()
        for game_object in game_objects[start : start + SLICE]:
            own, node = game_object._link, game_object._node
            for given in game_object._given if node is None else (node, *game_object._given):
                if is_empty(given) and was_removed(given):
                    removed.append(own)
            link: Link | None = own
            while link is not None and link not in checked:
                checked.add(link)
                if link.is_stale():
                    stale.append(link)
                link = link.parent
        for link in stale:
            _logger.info("%s was moved by a call that the scene could not see", link.path)
        for link in removed:
            if link.game_object is not None:
                remove_unseen(link, errors)
        if stale:
            nodes_moved(stale, errors)

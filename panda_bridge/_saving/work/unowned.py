"""Notices an interval that was begun with the engine's own `start`, which no file can hold."""

from __future__ import annotations

from collections.abc import Iterator

from direct.interval.IntervalManager import ivalMgr
from panda3d.core import NodePath

from ..finding import Finder
from ..format import Game
from ..values.intervals import lerped_nodes


def nodes_in_unowned_lerps() -> list[NodePath]:
    indices = range(ivalMgr.get_max_index())
    playing = [*filter(None, ivalMgr.ivals), *filter(None, map(ivalMgr.get_c_interval, indices))]
    return [path for each in playing for path in lerped_nodes(each) if path.has_parent()]


def warnings_of_lost_lerps(game: Game, finder: Finder) -> Iterator[str]:
    """For after `on_load`. A kind or a hook may have begun one again, such as a coin's spin."""
    moving = {*map(NodePath.get_key, nodes_in_unowned_lerps())} if game.unowned_lerps else set()
    for path in filter(None, map(finder.find, game.unowned_lerps)):
        if path.get_key() not in moving:
            yield (
                f"The node {path.name!r} was saved in the middle of an interval that no component "
                "owned, and stays where it was. Begin it with self.play_interval."
            )

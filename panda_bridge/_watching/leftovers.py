"""Finds the widgets, Actors and Ursina Entities in a removal. None ends with its node alone."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

from direct.actor.Actor import Actor
from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import NodePath, PandaNode, PGItem

from .._base.patching import Method, followed_by
from .._graph.links import address_of, ancestor_of, is_empty, node_of


class _Actors:
    """Every Actor that has been seen. The engine keeps no list of them."""

    def __init__(self) -> None:
        self.by_node: WeakValueDictionary[int, Actor] = WeakValueDictionary()  # by its address
        self._has_older = False

    def listing(self, original: Method) -> Method:
        """Wraps `Actor.__init__`."""
        self._has_older = False
        return followed_by(lambda actor, /, *args, **kwargs: self.add(actor))(original)

    def add(self, actor: Actor) -> None:
        if not is_empty(actor):
            self.by_node[address_of(node_of(actor))] = actor

    def living(self) -> list[Actor]:
        found = (reference() for reference in self.by_node.valuerefs())
        return [actor for actor in found if actor is not None and not is_empty(actor)]

    def below(self, path: NodePath) -> Iterator[Actor]:
        return filter(None, map(self._around, path.find_all_matches("**/+Character;+s")))

    def _around(self, character: NodePath) -> Actor | None:
        if not self._has_older:  # Actors made before the scene opened are found once
            self._has_older = True
            for each in gc.get_objects():
                if issubclass(type(each), Actor):
                    self.add(each)
        for path in character.get_ancestors():
            actor = self.by_node.get(address_of(node := path.node()))
            if actor is not None and not is_empty(actor) and node_of(actor) == node:
                return actor
        return None


actors = _Actors()


Leftover = tuple[NodePath, NodePath]
"""A plain path, and the widget, Actor or Entity there."""


def leftovers(top: NodePath, node: PandaNode, owners: list[NodePath]) -> list[Leftover]:
    """Those at or below `owners`. Parents come first, since a widget destroys its own parts."""
    found: list[NodePath | None] = []
    if node.get_num_children() or node.get_num_stashed():
        found += actors.below(top)
        if DirectGuiWidget.guiDict:
            found += map(_widget_at, (top, *top.find_all_matches("**/+PGItem;+s")))
    elif isinstance(node, PGItem):
        found.append(_widget_at(top))
    if "ursina" in sys.modules:
        found += map(entity_at, top.find_all_matches("**;+s"))
    if not found:
        return []
    paths = set(owners)
    owned = [each for each in found if each is not None and _is_only_under(each, paths)]
    return [(ancestor_of(each, 0), each) for each in owned]


def entity_at(path: NodePath) -> Any:
    """Ursina keeps each Entity in a tag of its node, and a copy of the node has that tag too."""
    entity = path.get_python_tag("Entity")
    is_its_own = isinstance(entity, NodePath) and (is_empty(entity) or entity == path)
    return entity if is_its_own and "ursina" in sys.modules else None


def _widget_at(path: NodePath) -> NodePath | None:
    node = path.node()
    widget = DirectGuiWidget.guiDict.get(node.get_id()) if isinstance(node, PGItem) else None
    return widget if widget == path else None


def _is_only_under(node: NodePath, paths: set[NodePath]) -> bool:
    """Whether a node is below one of these paths, and has no instance elsewhere."""
    for path in () if is_empty(node) else NodePath.get_ancestors(node):
        if path.node().get_num_parents() > 1:
            return False
        if path in paths:
            return True
    return False

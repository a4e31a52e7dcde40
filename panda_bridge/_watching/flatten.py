"""Flattens a level without baking, merging or deleting its GameObjects.

Each is lifted out while the engine works. A stand-in that the engine never removes collects the
transform and the state that it pushes down, and the GameObject takes those over on its return.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from panda3d.core import (
    GeomNode,
    ModelNode,
    ModelRoot,
    NodePath,
    PandaNode,
    RenderState,
    TransformState,
)

from .._base.patching import Method
from .._graph.links import Link, ancestor_of, is_empty, links_cut_with, links_of, node_of, watched
from .._objects.activation import call_and_react

# The engine's own, taken before any scene wraps them: these moves must run no hooks.
_detach, _reparent, _stash_to = NodePath.detach_node, NodePath.reparent_to, NodePath.stash_to
_replace_child = PandaNode.replace_child

_logger = logging.getLogger("dxmessaging")
_ALL_ATTRIBUTES = -1
_PLAIN_TYPES = (PandaNode, ModelNode, ModelRoot, GeomNode)

flattening: list[None] = []
"""Not empty while GameObjects are lifted out, which another thread's frame must not notice."""


@dataclass
class _Lifted:
    path: NodePath
    stand_in: NodePath
    sort: int
    stashed: bool
    shared: bool


class _Survey:
    """Which nodes below a top must be lifted. It goes by node, so that no instance is missed."""

    def __init__(self, top: PandaNode) -> None:
        self.links: list[Link] = []
        self.kept: set[PandaNode] = set()
        below, stack = {top}, [top]
        while stack:
            node = stack.pop()
            if node in watched:
                self.links += (links := links_of(node))
                if any(
                    link.game_object or link.followers or link in link.mirror.roots
                    for link in links
                ):
                    self.kept.add(node)
            for child in (*node.get_children(), *node.get_stashed()):
                if child not in below:
                    below.add(child)
                    stack.append(child)
        self.leads_to_kept = set(self.kept)
        stack = list(self.kept)
        while stack:
            for parent in stack.pop().get_parents():
                if parent in below and parent not in self.leads_to_kept:
                    self.leads_to_kept.add(parent)
                    stack.append(parent)
        self.shared = {node for node in self.leads_to_kept if node.get_num_parents() > 1}

    def highest_below(self, top: NodePath) -> list[NodePath]:
        """The engine would copy a shared branch and overlook a stashed one, so those go whole."""
        found, stack = [], [top]
        while stack:
            parent = stack.pop()
            found += [c for c in parent.get_stashed_children() if c.node() in self.leads_to_kept]
            for child in parent.get_children():
                if (node := child.node()) in self.leads_to_kept:
                    whole = (
                        node in self.kept or node in self.shared or type(node) not in _PLAIN_TYPES
                    )
                    (found if whole else stack).append(child)
        return found


def sparing_game_objects(original: Method) -> Method:
    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        if args or kwargs or is_empty(self):
            return original(self, *args, **kwargs)  # which it refuses
        survey = _Survey(node_of(self))

        def flatten_unwatched() -> int:
            flattening.append(None)
            try:
                return _flatten(ancestor_of(self, 0), survey, original)
            finally:
                flattening.pop()

        return call_and_react(survey.links, flatten_unwatched)

    return wrapper


def _flatten(top: NodePath, survey: _Survey, flatten: Callable[[NodePath], int]) -> int:
    removed, pending = 0, [top]
    while pending:
        path = pending.pop()
        highest = survey.highest_below(path)
        if any(map(_has_twin, highest)):
            _logger.warning("%s is not flattened: another instance of it has GameObjects", path)
            continue
        lifted = [_lift(each, each.node() in survey.shared) for each in highest]
        try:
            removed += flatten(path) if path is top else _flatten_inside(path, flatten)
        finally:
            # Merging cuts old paths loose, or leaves several to one node that are not equal. So
            # each goes back under the path that a search finds.
            matches = path.find_all_matches("**/-ModelNode") if lifted else ()
            found = {each.node(): each for each in matches}
            for item in lifted:
                item.stand_in = found[item.stand_in.node()]
                _put_back(item)
        pending += [item.path for item in lifted if _is_plain(item)]
    return removed


def _has_twin(path: NodePath) -> bool:
    """Whether lifting it would cut another instance's path, which nothing can join up again."""
    return any(link.path != path for link in links_cut_with(path))


def _is_plain(item: _Lifted) -> bool:
    return type(item.path.node()) in _PLAIN_TYPES and not item.shared and not item.stashed


def _lift(path: NodePath, shared: bool) -> _Lifted:
    parent, node = path.get_parent(), path.node()
    stashed_at = parent.node().find_stashed(node)
    sort = parent.node().get_stashed_sort(stashed_at) if stashed_at >= 0 else path.get_sort()
    stand_in = ModelNode(node.name)
    stand_in.set_preserve_transform(ModelNode.PT_net)
    stand_in.set_preserve_attributes(_ALL_ATTRIBUTES)
    if stashed_at >= 0:
        _detach(path)
        return _Lifted(path, parent.attach_new_node(stand_in, sort), sort, True, shared)
    # In its very place, because a switch or a level of detail picks its children by number.
    index = parent.node().find_child(node)
    _replace_child(parent.node(), node, stand_in)
    return _Lifted(path, parent.get_child(index), sort, False, shared)


def _put_back(item: _Lifted) -> None:
    path, stand_in = item.path, item.stand_in
    parent = stand_in.get_parent()
    transform, state = stand_in.get_transform(), stand_in.get_state()
    if item.shared or item.stashed:
        _detach(stand_in)
    else:
        _replace_child(parent.node(), stand_in.node(), path.node())
    inherits = not transform.is_identity() or not state.is_empty()
    if item.shared and (inherits or path.node().find_parent(parent.node()) >= 0):
        # Other instances share this node, so it needs a parent of its own to differ from them.
        parent = parent.attach_new_node(stand_in.name, item.sort)
        parent.set_transform(transform)
        parent.set_state(state)
    elif inherits:
        path.set_transform(transform.compose(path.get_transform()))
        path.set_state(state.compose(path.get_state()))
    if path.get_parent() != parent:
        (_stash_to if item.stashed else _reparent)(path, parent, item.sort)


def _flatten_inside(path: NodePath, flatten: Callable[[NodePath], int]) -> int:
    """Flatten what is below a GameObject, and keep its own transform and state out of it."""
    node = path.node()
    if not node.get_num_children():
        return 0
    transform, state = node.get_transform(), node.get_state()
    node.set_transform(TransformState.make_identity())
    node.set_state(RenderState.make_empty())
    try:
        return flatten(path)
    finally:
        node.set_transform(transform)
        node.set_state(state)

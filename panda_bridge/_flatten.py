"""Flattens a level without baking, merging or deleting its GameObjects.

Each is lifted out while the engine works. A stand-in that the engine never removes collects the
transform and the state that it pushes down, and the GameObject takes those over on its return.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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

from ._activation import nodes_moved
from ._errors import Errors, raise_first
from ._links import Link, ancestor_of, links_of, node_of

# The engine's own, taken before any scene wraps them: these moves must run no hooks.
_detach, _reparent, _stash_to = NodePath.detach_node, NodePath.reparent_to, NodePath.stash_to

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


def flatten_around_game_objects(subject: NodePath, engine_call: partial[Any]) -> object:
    def flatten(path: NodePath) -> int:
        return int(engine_call.func(path, *engine_call.args[1:], **engine_call.keywords))

    links = [link for top in links_of(node_of(subject)) for link in top.descend()]
    errors: Errors = []
    removed = 0
    flattening.append(None)
    try:
        # By node, so that every scene's GameObjects are spared.
        kept = {link.node for link in links if _must_keep(link)}
        shared = {node for node in kept if node.get_num_parents() > 1}
        pending = [(ancestor_of(subject, 0), False)]
        while pending:
            path, is_kept = pending.pop()
            lifted = [_lift(below, below.node() in shared) for below in _highest_below(path, kept)]
            try:
                removed += _flatten_inside(path, flatten) if is_kept else flatten(path)
            finally:
                for item in lifted:
                    _put_back(item)
            pending += [(item.path, True) for item in lifted if _is_plain(item)]
    except BaseException as error:
        errors.append(error)
    flattening.pop()
    nodes_moved(links, errors)
    raise_first(errors)
    return removed


def _must_keep(link: Link) -> bool:
    """The engine would also skip a stashed branch, copy a shared one, and merge away a root."""
    return bool(
        link.game_object
        or link.followers
        or link.stashed
        or link.node.get_num_parents() > 1
        or link in link.world.mirror.roots
    )


def _highest_below(top: NodePath, kept: set[PandaNode]) -> list[NodePath]:
    found: dict[tuple[PandaNode, PandaNode], NodePath] = {}
    # Through `top` itself first: lifting an edge cuts the paths of other instances that share it.
    tops = sorted(links_of(top.node()), key=lambda link: link.path == top)
    while tops:
        parent = tops.pop()
        for link in parent.children or ():
            if link.path.get_parent() == parent.path:
                if link.node in kept:
                    found.setdefault((parent.node, link.node), link.path)
                else:
                    tops.append(link)
    return list(found.values())


def _is_plain(item: _Lifted) -> bool:
    return type(item.path.node()) in _PLAIN_TYPES and not item.shared and not item.stashed


def _lift(path: NodePath, shared: bool) -> _Lifted:
    parent, node = path.get_parent(), path.node()
    stashed_at = parent.node().find_stashed(node)
    sort = parent.node().get_stashed_sort(stashed_at) if stashed_at >= 0 else path.get_sort()
    stand_in = ModelNode(node.name)
    stand_in.set_preserve_transform(ModelNode.PT_net)
    stand_in.set_preserve_attributes(_ALL_ATTRIBUTES)
    lifted = _Lifted(path, parent.attach_new_node(stand_in, sort), sort, stashed_at >= 0, shared)
    _detach(path)
    return lifted


def _put_back(item: _Lifted) -> None:
    path, stand_in = item.path, item.stand_in
    parent = stand_in.get_parent()
    transform, state = stand_in.get_transform(), stand_in.get_state()
    _detach(stand_in)
    if not transform.is_identity() or not state.is_empty():
        if item.shared:
            # Other instances share this node, so what it inherits needs a node of its own.
            parent = parent.attach_new_node(stand_in.name, item.sort)
            parent.set_transform(transform)
            parent.set_state(state)
        else:
            path.set_transform(transform.compose(path.get_transform()))
            path.set_state(state.compose(path.get_state()))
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

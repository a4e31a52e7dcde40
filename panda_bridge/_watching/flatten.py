"""Flattens a level without baking, merging or deleting its GameObjects.

Each GameObject is lifted out while the engine works. A stand-in, which the engine never removes,
collects the transform and the state that are pushed down, and the GameObject takes both over on its
return. Ancestors that were merged meanwhile are made again, so that the GameObject keeps its path.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from direct.actor.Actor import Actor
from panda3d.core import (
    GeomNode,
    LMatrix4f,
    ModelNode,
    ModelRoot,
    NodePath,
    PandaNode,
    RenderState,
    TransformState,
    WeakNodePath,
)

from .._base.patching import Method
from .._graph.links import Link, ancestor_of, is_empty, links_cut_with, links_of, node_of, watched
from .._names.spawning import not_counted_as_play
from .._objects.activation import call_and_react
from .leftovers import actors

# The engine's methods, taken before any scene wraps them: these moves must run no hooks.
_detach, _reparent, _stash_to = NodePath.detach_node, NodePath.reparent_to, NodePath.stash_to
_add_child, _replace_child = PandaNode.add_child, PandaNode.replace_child

_logger = logging.getLogger("dxmessaging")
_ALL_ATTRIBUTES = -1
_PLAIN_TYPES = (PandaNode, ModelNode, ModelRoot, GeomNode)

Flatten = Callable[[NodePath], int | None]

flattening: list[None] = []
"""Not empty while GameObjects are lifted out, which another thread's frame must not notice."""


baked: dict[int, tuple[WeakNodePath, LMatrix4f]] = {}
"""By key, the transform that each flattened node has lost to what is below it. For a save."""


class _Ancestor(NamedTuple):
    """A node with the name that it had before the flattening, since a merge may rename it."""

    node: PandaNode
    name: str


@dataclass
class _LiftedNode:
    path: NodePath
    stand_in: NodePath
    sort: int
    stashed: bool
    shared: bool
    # From the flattened node's child down to the lifted node's parent.
    ancestors: list[_Ancestor]


class _LiftPlan:
    """Which nodes below a top must be lifted. It goes by node, so that no instance is missed."""

    def __init__(self, path: NodePath, actors_below: list[Actor]) -> None:
        """Find the nodes that must be kept, and then all their ancestors up to the top."""
        top = path.node()
        self.links: list[Link] = []
        self.kept: set[PandaNode] = set()
        below, stack = {top}, [top]
        while stack:
            node = stack.pop()
            if node in watched:
                self.links += (links := links_of(node))
                if any(
                    link._game_object or link._followers or link._id in link._mirror.roots
                    for link in links
                ):
                    self.kept.add(node)
            for child in (*node.get_children(), *node.get_stashed()):
                if child not in below:
                    below.add(child)
                    stack.append(child)
        self.actors = {*map(node_of, actors_below)}
        if self.kept <= {top}:
            self.actors.discard(top)
        self.kept |= self.actors & below
        self.leads_to_kept = set(self.kept)
        stack = list(self.kept)
        while stack:
            for parent in stack.pop().get_parents():
                if parent in below and parent not in self.leads_to_kept:
                    self.leads_to_kept.add(parent)
                    stack.append(parent)
        self.shared = {node for node in self.leads_to_kept if node.get_num_parents() > 1}

    def highest_below(self, top: NodePath) -> list[NodePath]:
        """The paths to lift. A shared or stashed branch goes whole.

        The engine would copy a shared branch, and would overlook a stashed branch.
        """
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


def flattening_around_game_objects(original: Method) -> Method:
    """Wraps one of NodePath's flatten methods, so that it leaves GameObjects as they are."""

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        if args or kwargs or is_empty(self):
            return original(self, *args, **kwargs)  # The engine refuses such a call.
        flatten = partial(_noting_what_is_baked, original)
        with not_counted_as_play(top := ancestor_of(self, 0)):
            return _flatten_around_game_objects(top, flatten)

    return wrapper


def _noting_what_is_baked(flatten: Flatten, path: NodePath) -> int | None:
    before, key = path.get_transform(), path.get_key()
    count = flatten(path)
    lost = path.get_transform().invert_compose(before)
    if not lost.is_invalid():
        earlier = baked[key][1] if key in baked else LMatrix4f.ident_mat()
        baked[key] = WeakNodePath(path), earlier * lost.get_mat()
        # Deleted nodes are dropped each time that the table doubles.
        if len(baked).bit_count() == 1:
            for dead in [key for key, (weak, _) in baked.items() if weak.was_deleted()]:
                del baked[dead]
    return count


def reducing_around_game_objects(original: Method) -> Method:
    """Wraps a SceneGraphReducer's method, so that it leaves GameObjects as they are."""

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> object:
        name = next((name for name in ("node", "root") if name in kwargs), "")
        top = args[0] if args else kwargs.get(name)
        if not isinstance(top, PandaNode):
            return original(self, *args, **kwargs)
        rest = {key: value for key, value in kwargs.items() if key != name}
        with not_counted_as_play(path := NodePath.any_path(top)):
            return _flatten_around_game_objects(
                path, lambda each: original(self, each.node(), *args[1:], **rest)
            )

    return wrapper


def _is_owned(path: NodePath) -> bool:
    return any(link._game_object for each in path.get_ancestors() for link in links_of(each.node()))


def _flatten_around_game_objects(top: NodePath, flatten: Flatten) -> int | None:
    """Flatten a branch, with whatever must be kept lifted out. Returns the engine's count."""
    found = [*actors.below(top)]
    is_watched = not watched.keys().isdisjoint(map(node_of, top.find_all_matches("**/*;+s")))
    if not (is_watched or (found and _is_owned(top))):
        count = flatten(top)
        # An Actor's node may have been merged into another, so each is indexed again.
        for actor in found:
            actors.add(actor)
        return count
    plan = _LiftPlan(top, found)
    # An Actor's joints would overwrite the transforms that were pushed down to them.
    if top.node() in plan.actors:
        return 0

    def flatten_unwatched() -> int | None:
        flattening.append(None)
        try:
            return _flatten_by_plan(top, plan, flatten)
        finally:
            flattening.pop()

    return cast(int | None, call_and_react(plan.links, flatten_unwatched))


def _flatten_by_plan(top: NodePath, plan: _LiftPlan, flatten: Flatten) -> int | None:
    """Flatten the top around what is lifted, and then the inside of each lifted node in turn."""
    removed: int | None = 0
    pending = [top]
    while pending:
        path = pending.pop()
        highest = plan.highest_below(path)
        if any(map(_would_cut_an_instance, highest)):
            _logger.warning("%s is not flattened: another instance of it has GameObjects", path)
            continue
        # A shared child cannot take over a transform, which its other instances would get too.
        loses_transform = path is top and not any(
            each.node() in plan.shared and each.get_parent() == top for each in highest
        )
        lifted = [_lift(each, path, each.node() in plan.shared) for each in highest]
        try:
            count = flatten(path) if loses_transform else _flatten_inside(path, flatten)
            removed = None if count is None else count + (removed or 0)
        finally:
            # Merging cuts old paths loose, or leaves several to one node that are not equal. So
            # each lifted node goes back under the path that a search finds.
            matches = path.find_all_matches("**/-ModelNode") if lifted else ()
            found = {each.node(): each for each in matches}
            ancestry = _Ancestry(path)
            for item in lifted:
                item.stand_in = found[item.stand_in.node()]
                ancestry.restore(item)
            for item in lifted:
                _put_back(item)
        pending += [
            item.path for item in lifted if _is_plain(item) and item.path.node() not in plan.actors
        ]
    return removed


class _Ancestry:
    """Finds or makes again, below a flattened node, each ancestor that a GameObject had."""

    def __init__(self, top: NodePath) -> None:
        self._top = top
        self._restored: dict[PandaNode, NodePath] = {}
        self._taken: set[PandaNode] = set()
        self._by_name: dict[PandaNode, dict[str, list[PandaNode]]] = {}

    def restore(self, item: _LiftedNode) -> None:
        parent = self._top
        for ancestor in item.ancestors:
            if ancestor.node not in self._restored:
                self._restored[ancestor.node] = self._find_or_make(ancestor, parent)
            parent = self._restored[ancestor.node]
        stand_in = item.stand_in
        if stand_in.get_parent() != parent:
            transform, state = stand_in.get_transform(parent), stand_in.get_state(parent)
            _reparent(stand_in, parent, item.sort)
            stand_in.set_transform(transform)
            stand_in.set_state(state)

    def _find_or_make(self, ancestor: _Ancestor, parent: NodePath) -> NodePath:
        """The ancestor if it is still in place, or else what it was merged into, or a new node."""
        above = parent.node()
        if above not in self._by_name:
            names = self._by_name[above] = {}
            for child in above.get_children():
                if type(child) is PandaNode and not child.has_tags():
                    names.setdefault(child.name, []).append(child)
        node = ancestor.node
        if node.find_parent(above) < 0 or node.name != ancestor.name or node in self._taken:
            named = self._by_name[above].get(ancestor.name, [])
            while named and named[-1] in self._taken:
                named.pop()
            node = named[-1] if named else PandaNode(ancestor.name)
            node.copy_tags(ancestor.node)
            if not named:
                _add_child(above, node)
        self._taken.add(node)
        return NodePath(parent, node)


def _would_cut_an_instance(path: NodePath) -> bool:
    """Whether lifting a node would cut another instance's path, which nothing can mend."""
    return any(link._key != path for link in links_cut_with(path))


def _is_plain(item: _LiftedNode) -> bool:
    return type(item.path.node()) in _PLAIN_TYPES and not item.shared and not item.stashed


def _lift(path: NodePath, top: NodePath, shared: bool) -> _LiftedNode:
    """Take a node out of the graph, and leave a stand-in there."""
    parent, node = path.get_parent(), path.node()
    between = list(parent.get_ancestors())[: parent.get_num_nodes() - top.get_num_nodes()]
    ancestors = [_Ancestor(each.node(), each.name) for each in reversed(between)]
    stashed_at = parent.node().find_stashed(node)
    sort = parent.node().get_stashed_sort(stashed_at) if stashed_at >= 0 else path.get_sort()
    stand_in = ModelNode(node.name)
    stand_in.set_preserve_transform(ModelNode.PT_net)
    stand_in.set_preserve_attributes(_ALL_ATTRIBUTES)
    if stashed_at >= 0:
        _detach(path)
        return _LiftedNode(
            path, parent.attach_new_node(stand_in, sort), sort, True, shared, ancestors
        )
    # The stand-in takes the node's index, since a switch or a level of detail picks by index.
    index = parent.node().find_child(node)
    _replace_child(parent.node(), node, stand_in)
    return _LiftedNode(path, parent.get_child(index), sort, False, shared, ancestors)


def _put_back(item: _LiftedNode) -> None:
    """Replace a stand-in with its node, which takes over what the stand-in has collected."""
    path, stand_in = item.path, item.stand_in
    parent = stand_in.get_parent()
    transform, state = stand_in.get_transform(), stand_in.get_state()
    if item.shared or item.stashed:
        _detach(stand_in)
    else:
        _replace_child(parent.node(), stand_in.node(), path.node())
    inherits = not transform.is_identity() or not state.is_empty()
    if item.shared and inherits:
        # Other instances share this node, so what it inherits goes on a copy of its parent.
        parent_copy = parent.get_parent().attach_new_node(parent.name)
        parent_copy.node().copy_tags(parent.node())
        parent_copy.set_transform(parent.get_transform().compose(transform))
        parent_copy.set_state(parent.get_state().compose(state))
        parent = parent_copy
    elif inherits:
        path.set_transform(transform.compose(path.get_transform()))
        path.set_state(state.compose(path.get_state()))
    if path.get_parent() != parent:
        (_stash_to if item.stashed else _reparent)(path, parent, item.sort)


def _flatten_inside(path: NodePath, flatten: Flatten) -> int | None:
    """Flatten what is below a GameObject, and keep its own transform and state out of it."""
    if not path.get_num_children():
        return 0
    transform, state = path.get_transform(), path.get_state()
    path.set_transform(TransformState.make_identity())
    path.set_state(RenderState.make_empty())
    try:
        return flatten(path)
    finally:
        path.set_transform(transform)
        path.set_state(state)

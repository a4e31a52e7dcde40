"""Flattens a level without baking, merging or deleting its GameObjects.

Each is lifted out while the engine works. A stand-in that the engine never removes collects the
transform and the state that it pushes down, and the GameObject takes those over on its return.
The ancestors that were merged meanwhile are made again, so that it keeps its path.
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
    node: PandaNode
    name: str  # which a merge may change


@dataclass
class _Lifted:
    path: NodePath
    stand_in: NodePath
    sort: int
    stashed: bool
    shared: bool
    ancestors: list[_Ancestor]  # from below the flattened node down to its parent


class _Survey:
    """Which nodes below a top must be lifted. It goes by node, so that no instance is missed."""

    def __init__(self, path: NodePath, found: list[Actor]) -> None:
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
        self.actors = {*map(node_of, found)} - ({top} if self.kept <= {top} else set())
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
    """Wraps a NodePath's method."""

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        if args or kwargs or is_empty(self):
            return original(self, *args, **kwargs)  # which it refuses
        return _spare(ancestor_of(self, 0), partial(_noting_what_is_baked, original))

    return wrapper


def _noting_what_is_baked(flatten: Flatten, path: NodePath) -> int | None:
    before, key = path.get_transform(), path.get_key()
    count = flatten(path)
    lost = path.get_transform().invert_compose(before)
    if not lost.is_invalid():
        earlier = baked[key][1] if key in baked else LMatrix4f.ident_mat()
        baked[key] = WeakNodePath(path), earlier * lost.get_mat()
        if len(baked).bit_count() == 1:
            for dead in [key for key, (weak, _) in baked.items() if weak.was_deleted()]:
                del baked[dead]
    return count


def reducing_around_game_objects(original: Method) -> Method:
    """Wraps a SceneGraphReducer's method."""

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> object:
        name = next((name for name in ("node", "root") if name in kwargs), "")
        top = args[0] if args else kwargs.get(name)
        if not isinstance(top, PandaNode):
            return original(self, *args, **kwargs)
        rest = {key: value for key, value in kwargs.items() if key != name}
        return _spare(
            NodePath.any_path(top), lambda path: original(self, path.node(), *args[1:], **rest)
        )

    return wrapper


def _is_owned(path: NodePath) -> bool:
    return any(link._game_object for each in path.get_ancestors() for link in links_of(each.node()))


def _spare(top: NodePath, flatten: Flatten) -> int | None:
    found = [*actors.below(top)]
    is_watched = not watched.keys().isdisjoint(map(node_of, top.find_all_matches("**/*;+s")))
    if not (is_watched or (found and _is_owned(top))):
        count = flatten(top)
        for actor in found:
            actors.add(actor)  # its node may have been merged into another
        return count
    survey = _Survey(top, found)
    if top.node() in survey.actors:
        return 0  # its joints would overwrite the transforms that were pushed down to them

    def flatten_unwatched() -> int | None:
        flattening.append(None)
        try:
            return _flatten(top, survey, flatten)
        finally:
            flattening.pop()

    return cast(int | None, call_and_react(survey.links, flatten_unwatched))


def _flatten(top: NodePath, survey: _Survey, flatten: Flatten) -> int | None:
    removed: int | None = 0
    pending = [top]
    while pending:
        path = pending.pop()
        highest = survey.highest_below(path)
        if any(map(_has_twin, highest)):
            _logger.warning("%s is not flattened: another instance of it has GameObjects", path)
            continue
        # A shared child cannot take over a transform, which its other instances would get too.
        loses_transform = path is top and not any(
            each.node() in survey.shared and each.get_parent() == top for each in highest
        )
        lifted = [_lift(each, path, each.node() in survey.shared) for each in highest]
        try:
            count = flatten(path) if loses_transform else _flatten_inside(path, flatten)
            removed = None if count is None else count + (removed or 0)
        finally:
            # Merging cuts old paths loose, or leaves several to one node that are not equal. So
            # each goes back under the path that a search finds.
            matches = path.find_all_matches("**/-ModelNode") if lifted else ()
            found = {each.node(): each for each in matches}
            ancestry = _Ancestry(path)
            for item in lifted:
                item.stand_in = found[item.stand_in.node()]
                ancestry.restore(item)
            for item in lifted:
                _put_back(item)
        pending += [
            item.path
            for item in lifted
            if _is_plain(item) and item.path.node() not in survey.actors
        ]
    return removed


class _Ancestry:
    """Finds or makes again, below a flattened node, each ancestor that a GameObject had."""

    def __init__(self, top: NodePath) -> None:
        self._top = top
        self._now: dict[PandaNode, NodePath] = {}
        self._taken: set[PandaNode] = set()
        self._by_name: dict[PandaNode, dict[str, list[PandaNode]]] = {}

    def restore(self, item: _Lifted) -> None:
        parent = self._top
        for ancestor in item.ancestors:
            if ancestor.node not in self._now:
                self._now[ancestor.node] = self._stand_for(ancestor, parent)
            parent = self._now[ancestor.node]
        stand_in = item.stand_in
        if stand_in.get_parent() != parent:
            transform, state = stand_in.get_transform(parent), stand_in.get_state(parent)
            _reparent(stand_in, parent, item.sort)
            stand_in.set_transform(transform)
            stand_in.set_state(state)

    def _stand_for(self, ancestor: _Ancestor, parent: NodePath) -> NodePath:
        """Itself if it has survived in place, or else what it was merged into, or a new node."""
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


def _has_twin(path: NodePath) -> bool:
    """Whether lifting it would cut another instance's path, which nothing can join up again."""
    return any(link._key != path for link in links_cut_with(path))


def _is_plain(item: _Lifted) -> bool:
    return type(item.path.node()) in _PLAIN_TYPES and not item.shared and not item.stashed


def _lift(path: NodePath, top: NodePath, shared: bool) -> _Lifted:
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
        return _Lifted(path, parent.attach_new_node(stand_in, sort), sort, True, shared, ancestors)
    # In its very place, because a switch or a level of detail picks its children by number.
    index = parent.node().find_child(node)
    _replace_child(parent.node(), node, stand_in)
    return _Lifted(path, parent.get_child(index), sort, False, shared, ancestors)


def _put_back(item: _Lifted) -> None:
    path, stand_in = item.path, item.stand_in
    parent = stand_in.get_parent()
    transform, state = stand_in.get_transform(), stand_in.get_state()
    if item.shared or item.stashed:
        _detach(stand_in)
    else:
        _replace_child(parent.node(), stand_in.node(), path.node())
    inherits = not transform.is_identity() or not state.is_empty()
    if item.shared and inherits:
        # Other instances share this node, so what it inherits goes on a twin of its parent.
        twin = parent.get_parent().attach_new_node(parent.name)
        twin.node().copy_tags(parent.node())
        twin.set_transform(parent.get_transform().compose(transform))
        twin.set_state(parent.get_state().compose(state))
        parent = twin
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

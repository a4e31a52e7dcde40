"""Every engine method that a scene wraps. Panda3D has no event for a change to the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from direct.actor.Actor import Actor
from direct.gui.DirectGuiBase import DirectGuiWidget
from direct.gui.OnscreenGeom import OnscreenGeom
from direct.gui.OnscreenImage import OnscreenImage
from direct.interval.ActorInterval import LerpAnimInterval
from direct.interval.FunctionInterval import Wait
from direct.interval.Interval import Interval
from direct.interval.LerpInterval import LerpNodePathInterval
from direct.interval.MetaInterval import MetaInterval
from panda3d.core import NodePath, NodePathCollection, PandaNode, SceneGraphReducer

from .._base.patching import Method, Patch, Wrap
from .._graph.links import Link, is_empty, links_of, node_of, parent_node, watched
from .._names.changes import name_before_a_change, name_before_unstashing, note_new_node, watches
from .._objects.activation import call_and_react
from .._objects.game_object import GameObject
from .._work.intervals.playing import own_when_awaited
from .animation import ANIMATION_WRAPS, animator
from .detail import DETAIL_WRAPS
from .flatten import flattening_around_game_objects, reducing_around_game_objects
from .leftovers import actors
from .lights import LIGHT_WRAPS
from .pictures import keeping_the_path
from .removal import end_alone, is_cleaned_up_by_scene, remove, remove_named

Arguments = tuple[Any, ...]
NameFirst = Callable[[NodePath], None]
FindLinks = Callable[[Any, Arguments], list[Link]]
any_actors = actors.by_node.data  # type: ignore[attr-defined]  # which is quicker to test


def _acts_on_own_node(
    react: Callable[[NodePath, partial[Any]], object], name_first: NameFirst | None = None
) -> Wrap:
    """For the methods that games call most. A node of no interest costs one look-up."""

    def wrap(original: Method) -> Method:
        def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
            if watches and name_first:
                name_first(self)
            if any_actors or type(self) is not NodePath:
                animator.note(self)
            # `bool` is quicker than `is_empty`, but a subclass may have overridden it.
            if (self or not is_empty(self)) and node_of(self) in watched:
                return react(self, partial(original, self, *args, **kwargs))
            if kwargs:
                return original(self, *args, **kwargs)
            if not args:  # spelt out, because unpacking costs as much as the look-up
                return original(self)
            return original(self, args[0]) if len(args) == 1 else original(self, *args)

        return wrapper

    return wrap


def _acts_on(find_links: FindLinks, name_first: NameFirst | None = None) -> Wrap:
    def wrap(original: Method) -> Method:
        def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> object:
            if watches and name_first:
                for path in self:
                    name_first(path)
            values = (*args, *kwargs.values()) if kwargs else args
            if any_actors:
                animator.note_nodes(() if find_links is _whole_families else values)
            if links := find_links(self, values):
                return call_and_react(links, partial(original, self, *args, **kwargs))
            return original(self, *args, **kwargs)

        return wrapper

    return wrap


def _attaches_node(original: Method) -> Method:
    """Given a name, as it nearly always is, `attach_new_node` moves nothing."""
    general = _acts_on(_node_given)(original)

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        if len(args) == 1 and not kwargs and type(args[0]) is str:
            made = original(self, args[0])
        else:
            made = general(self, *args, **kwargs)
        return note_new_node(made) if watches else made

    return wrapper


def _makes_an_instance(original: Method) -> Method:
    general = _acts_on_own_node(_instance)(original)

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        return note_new_node(general(self, *args, **kwargs))

    return wrapper


def _removes_node(original: Method) -> Method:
    general = _acts_on_own_node(_remove)(original)

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        if animator.has_instances:
            animator.note(self)
        if args or kwargs or not (self or not is_empty(self)):
            return remove_named(self, partial(general, self, *args, **kwargs))
        if watches:
            return remove_named(self, partial(remove_plainly, self))
        return remove_plainly(self)

    def remove_plainly(self: NodePath) -> object:
        held = watched.get(node_of(self))
        if held is None or (type(held) is GameObject and end_alone(held, self)):
            return original(self)
        return general(self)

    return wrapper


def _cleans_up(original: Method) -> Method:
    general = _acts_on_own_node(_clean_up)(original)

    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        return remove_named(self, partial(general, self, *args, **kwargs), takes_children_off=True)

    return wrapper


def _removes_actor(original: Method) -> Method:
    """The Actor's own method only adds a warning that it has not been cleaned up."""

    def wrapper(self: Actor, /) -> object:
        return NodePath.remove_node(self) if is_cleaned_up_by_scene(self) else original(self)

    return wrapper


def _move(path: NodePath, engine_call: partial[Any]) -> object:
    return call_and_react(_same_edge(path), engine_call)


def _instance(path: NodePath, engine_call: partial[Any]) -> object:
    """The engine may reuse a path that has no parent, or one that has the same new parent."""
    values = (*engine_call.args[1:], *engine_call.keywords.values())
    parents = [node_of(v) for v in values if isinstance(v, NodePath) and not is_empty(v)]
    return call_and_react(links_of(node_of(path), (None, *parents)), engine_call)


def _remove(path: NodePath, engine_call: partial[Any]) -> object:
    if len(engine_call.args) > 1 or engine_call.keywords:
        # Let the engine refuse bad arguments before anything is destroyed.
        engine_call.func(NodePath("trial"), *engine_call.args[1:], **engine_call.keywords)
    remove(path, engine_call, cleans_up=False)
    return None


def _clean_up(path: NodePath, engine_call: partial[Any]) -> object:
    if len(engine_call.args) > 1 or engine_call.keywords:
        return engine_call()  # it takes no arguments, and will say so
    remove(path, engine_call, cleans_up=True)
    return None


def _same_edge(path: NodePath) -> list[Link]:
    node = node_of(path)
    held = watched.get(node)
    return [held] if isinstance(held, Link) else links_of(node, (parent_node(path),))


def _each_path(paths: Iterable[NodePath], values: Arguments) -> list[Link]:
    return [
        link
        for path in paths
        if not is_empty(path) and node_of(path) in watched
        for link in _same_edge(path)
    ]


def _node_given(path: NodePath, values: Arguments) -> list[Link]:
    for value in values:
        if isinstance(value, PandaNode) and value in watched:
            return links_of(value, (None, None if is_empty(path) else node_of(path)))
    return []


def _children_given(parent: PandaNode, values: Arguments) -> list[Link]:
    """The children named by node or, in the first argument, by index."""
    nodes = [value for value in values if isinstance(value, PandaNode)]
    for index in () if nodes else values:
        if isinstance(index, int):
            nodes += [side[index] for side in _sides(parent) if 0 <= index < len(side)]
    return [link for node in nodes for link in links_of(node, (None, parent))]


def _stashed_below(path: NodePath, values: Arguments) -> list[Link]:
    if is_empty(path):
        return []
    return _each_path((path, *NodePath.find_all_matches(path, "**/@@*;+s")), values)


def _whole_families(subject: PandaNode, values: Arguments) -> list[Link]:
    parents = [subject, *(value for value in values if isinstance(value, PandaNode))]
    children = [child for parent in parents for side in _sides(parent) for child in side]
    return [link for node in (*parents, *children) for link in links_of(node)]


def _sides(parent: PandaNode) -> tuple[Any, Any]:
    return PandaNode.get_children(parent), PandaNode.get_stashed(parent)


def _each(cls: type, names: Iterable[str], wrap: Wrap) -> Iterator[tuple[type, str, Wrap]]:
    return ((cls, name, wrap) for name in names)


WRAPS = [
    *_each(
        NodePath,
        ("reparent_to", "wrt_reparent_to", "detach_node", "stash", "stash_to"),
        _acts_on_own_node(_move, name_before_a_change),
    ),
    (NodePath, "unstash", _acts_on_own_node(_move, name_before_unstashing)),
    (NodePath, "instance_to", _makes_an_instance),
    (NodePath, "instance_under_node", _acts_on_own_node(_instance)),
    *_each(
        NodePath,
        ("flatten_light", "flatten_medium", "flatten_strong"),
        flattening_around_game_objects,
    ),
    *_each(SceneGraphReducer, ("apply_attribs", "flatten"), reducing_around_game_objects),
    (NodePath, "remove_node", _removes_node),
    (NodePath, "attach_new_node", _attaches_node),
    (NodePath, "unstash_all", _acts_on(_stashed_below)),
    *_each(
        NodePathCollection,
        ("reparent_to", "wrt_reparent_to", "detach", "stash"),
        _acts_on(_each_path, name_before_a_change),
    ),
    (NodePathCollection, "unstash", _acts_on(_each_path, name_before_unstashing)),
    *_each(
        PandaNode,
        (
            "add_child",
            "remove_child",
            "replace_child",
            "stash_child",
            "unstash_child",
            "add_stashed",
            "remove_stashed",
        ),
        _acts_on(_children_given),
    ),
    *_each(
        PandaNode,
        ("remove_all_children", "steal_children", "copy_children", "replace_node"),
        _acts_on(_whole_families),
    ),
    # These two take their children off first, so `remove_node` alone would come too late.
    (Actor, "cleanup", _cleans_up),
    (DirectGuiWidget, "destroy", _cleans_up),
    (Actor, "remove_node", _removes_actor),
    (Actor, "__init__", actors.listing),
    (OnscreenImage, "setImage", keeping_the_path),
    (OnscreenGeom, "setGeom", keeping_the_path),
    # Awaiting an interval starts it, and it would then outlive the coroutine.
    *(
        (cls, "__await__", own_when_awaited)
        for cls in (Interval, Wait, MetaInterval, LerpNodePathInterval, LerpAnimInterval)
    ),
    *ANIMATION_WRAPS,
    *DETAIL_WRAPS,
    *LIGHT_WRAPS,
]

ENGINE_PATCH = Patch(WRAPS)

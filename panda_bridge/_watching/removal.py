"""What `remove_node`, `Actor.cleanup` and a widget's `destroy` do to a node of interest."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from direct.actor.Actor import Actor
from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import NodePath, PGItem

from .._base.errors import Errors, attempt, raise_first, require_stack_room
from .._base.life import ALIVE
from .._graph.links import Link, ancestor_of, is_empty, links_cut_with, node_of, watched
from .._names.changes import own_watches
from .._objects.activation import nodes_moved
from .._objects.destruction import Ended, destructions
from .._objects.game_object import GameObject
from .leftovers import Leftover, entity_at, leftovers


def end_alone(held: GameObject, subject: NodePath) -> bool:
    """The fast path: end a GameObject with no children, followers or hooks. False if it has any."""
    node = held._engine_node
    if (
        held._life is not ALIVE
        or held._children
        or held._followers
        or held._id in held._mirror.roots
        or destructions.under_way
        or held._key != subject
        or not (held._node is None or type(held._node) is NodePath)
        or node.get_num_children()
        or node.get_num_stashed()
        or isinstance(node, PGItem)
        or not held._mirror.main_thread.is_current()
    ):
        return False
    require_stack_room()
    if is_quiet := held._is_quiet():
        held._end_quietly()
    return is_quiet


def is_cleaned_up_by_scene(actor: NodePath) -> bool:
    """Whether an Actor is a GameObject or a spawn, whose removal calls its `cleanup`."""
    if is_empty(actor):
        return False
    path = ancestor_of(actor, 0)
    return any(link._game_object for link in links_cut_with(path)) or any(
        path in watch.plain_spawns_below(path) for watch in own_watches()
    )


def remove_named(
    subject: NodePath, removal: Callable[[], object], takes_children_off: bool = False
) -> object:
    """Run `removal`, end its nodes' names, and clean up after spawns that are no GameObjects."""
    if not (watches := own_watches()) or is_empty(subject):
        return removal()
    path, left = ancestor_of(subject, 0), []
    for watch in watches:
        watch.changing(path, is_back=False)
        if watch.has_plain_spawns and (spawns := watch.plain_spawns_below(path)):
            left += leftovers(path, path.node(), spawns)
    below = [*path.find_all_matches("**/*;+s")] if takes_children_off else ()
    try:
        result = removal()
    finally:
        for watch in watches:
            for child in below:
                if not (child.has_parent() or child.node() in watched):
                    watch.removed(child)
            watch.removed(path)
    if left and not path.has_parent():  # with a parent, its removal has had to wait
        errors: Errors = []
        for leftover in left:
            _clean_up_leftover(leftover, subject, errors)
        raise_first(errors)
    return result


def remove_with_leftovers(path: NodePath) -> None:
    """`remove_node`, and the end of each widget, Actor and Entity there, whoever owns them."""
    left, errors = leftovers(path, path.node(), [path]), Errors()
    attempt(errors, ancestor_of(path, 0).remove_node)
    for leftover in left if not path.has_parent() else ():
        _clean_up_leftover(leftover, None, errors)
    raise_first(errors)


def remove(subject: NodePath, engine_call: Callable[[], object], cleans_up: bool) -> None:
    """Destroy the GameObjects that go with a node, and then make the engine's own call.

    `cleans_up` means that the call is `Actor.cleanup` or a widget's `destroy`.
    """
    if is_empty(subject):
        return  # removed by something else while it waited
    require_stack_room()
    held = watched.get(node_of(subject))
    links: list[Link]
    if type(held) is GameObject and held._key == subject:
        path, links = held._key, [held]
    else:
        path = ancestor_of(subject, 0)
        links = links_cut_with(path)
    for link in [*links]:
        if not link._mirror.main_thread.is_current():
            links.remove(link)
            link._mirror.main_thread.later(remove_unseen, link)
    if not links:
        engine_call()
        return
    if cleans_up:
        destructions.clean_ups[id(subject)] = engine_call
    if destructions.under_way and (
        (is_held_up := destructions.holds_up(links)) or destructions.is_too_deep()
    ):
        retry = partial(remove, subject, engine_call, False)
        if cleans_up:
            retry = partial(_retry_clean_up, subject, path)
        destructions.waiting.append(retry if is_held_up else _disabled_until(retry, links))
    else:
        _remove_now(subject, path, links, None if cleans_up else engine_call)


def _remove_now(
    subject: NodePath, path: NodePath, tops: list[Link], engine_call: Callable[[], object] | None
) -> None:
    """Hooks, then Actors and widgets, then followers, and then the engine's call.

    `path` is a copy of `subject`, which a hook may empty. With no `engine_call`, the subject's own
    clean-up removes it.
    """
    errors: Errors = []
    node = node_of(path)
    ended = destructions.destroy_below(partial(_own_links_cut_with, path), tops, errors)
    left = leftovers(path, node, [each.path for each in ended]) if ended else []
    _clean_up_given(ended, errors)
    still_linked = _own_links_cut_with(path) if node in watched else []
    if still_linked:
        _drop_followers(still_linked, errors)
    if engine_call is None:
        _run_own_clean_up(subject, errors)
    elif not is_empty(subject):
        attempt(errors, engine_call)
    for leftover in left:
        _clean_up_leftover(leftover, None, errors)
    if still_linked:
        nodes_moved(still_linked, errors)
    if errors or destructions.waiting:
        destructions.finish(errors)


def _disabled_until(retry: Callable[[], None], tops: list[Link]) -> Callable[[], None]:
    """Disable a branch's listeners while its removal waits, so that it is not killed twice."""
    game_objects = [
        link._game_object for top in tops for link in top._parents_first() if link._game_object
    ]
    members = [(each._store, m) for each in game_objects for m in each._members if m._hearing]
    tokens = [each._token for each in game_objects if each._token and each._token.enabled]

    def switch(hears: bool) -> None:
        for store, member in members:
            store.connection.set_hearing(member, hears)
        for token in tokens:
            (token.enable if hears else token.disable)()

    def hear_again_and_retry() -> None:
        switch(True)  # for its own NodeRemoved
        retry()

    switch(False)
    return hear_again_and_retry


def _retry_clean_up(subject: NodePath, path: NodePath) -> None:
    if engine_call := destructions.clean_ups.pop(id(subject), None):
        if is_empty(subject):
            NodePath.assign(subject, path)
        remove(subject, engine_call, True)


def remove_unseen(link: Link, errors: Errors) -> None:
    """Catch up with a node that was removed on another thread, or behind the wrappers' back."""
    links = link._mirror.links

    def find() -> list[Link]:
        return [links[link._key]] if link._key in links else []

    ended = destructions.destroy_below(find, find(), errors)
    left = leftovers(link._key, link._engine_node, [each.path for each in ended])
    _clean_up_given(ended, errors)
    for leftover in left:
        _clean_up_leftover(leftover, None, errors)
    _drop_followers(find(), errors)
    nodes_moved(find(), errors)
    attempt(errors, destructions.finish, [])


def _own_links_cut_with(path: NodePath) -> list[Link]:
    return [link for link in links_cut_with(path) if link._mirror.main_thread.is_current()]


def _drop_followers(tops: list[Link], errors: Errors) -> None:
    """Tell the followers at or below each top that their node is removed, children first."""
    for top in tops:
        mirror = top._mirror
        for link in mirror.links.get(top._key, top)._children_first():
            if top._key.is_ancestor_of(link._key):
                link = mirror.links.get(link._key, link)
                followers, link._followers = link._followers or (), None
                for follower in followers:
                    attempt(errors, follower.node_removed)
                mirror.roots.pop(link._id, None)
                mirror.prune(link)


def _clean_up_given(ended: list[Ended], errors: Errors) -> None:
    for each in ended:
        if (node := each.given) is None:
            continue
        if id(node) in destructions.clean_ups:
            _run_own_clean_up(node, errors)
        elif isinstance(node, Actor | DirectGuiWidget):
            if is_empty(node):
                if isinstance(node, DirectGuiWidget) and node.guiId not in node.guiDict:
                    continue
                NodePath.assign(node, each.path)  # neither can clean up once it is emptied
            _clean_up(node, errors)


def _clean_up_leftover(leftover: Leftover, emptied: NodePath | None, errors: Errors) -> None:
    """`emptied` is what `remove_node` was called on, if that has yet to be cleaned up."""
    path, node = leftover
    is_entity = entity_at(path) is node
    if is_empty(node) and (is_entity or node is emptied):
        NodePath.assign(node, path)
    if is_entity:
        attempt(errors, sys.modules["ursina"].destroy, node)
    else:
        _clean_up(node, errors)


def _clean_up(node: NodePath, errors: Errors) -> None:
    if not is_empty(node) and isinstance(node, Actor | DirectGuiWidget):
        attempt(errors, node.cleanup if isinstance(node, Actor) else node.destroy)


def _run_own_clean_up(subject: NodePath, errors: Errors) -> None:
    if engine_call := destructions.clean_ups.pop(id(subject), None):
        attempt(errors, engine_call)

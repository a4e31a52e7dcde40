"""Tells GameObjects and their components that their node has entered or left the scene."""

from __future__ import annotations

from collections.abc import Callable

from .._base.errors import Errors, attempt, raise_first, require_stack_room
from .._graph.links import Link
from .._graph.mirror import Mirror
from .game_object import GameObject


def call_and_react(links: list[Link], engine_call: Callable[[], object]) -> object:
    """Make an engine call that may move these links, and run the hooks that become due."""
    require_stack_room()
    errors: Errors = []
    result = None
    try:
        result = engine_call()
    except BaseException as error:
        errors.append(error)  # the engine may have made half of the change
    nodes_moved(links, errors)
    if errors:
        raise_first(errors)
    return result


def nodes_moved(links: list[Link], errors: Errors) -> None:
    """React to a change in the graph at these links, which may be of several scenes."""
    by_mirror: dict[Mirror, list[Link]] = {}
    for link in links:
        by_mirror.setdefault(link.mirror, []).append(link)
    # Every mirror is right before any hook runs, since a hook may use another scene.
    changes = []
    for mirror, moved in by_mirror.items():
        if mirror.main_thread.is_current():
            changes.append((mirror, moved, mirror.refresh(moved)))
        else:
            mirror.main_thread.later(nodes_moved, moved)
    for mirror, moved, changed in changes:
        if changed:
            _announce(changed, errors)
        for link in moved:
            if mirror.departed.pop(link, None) and link.parent is None and not link.active:
                attempt(errors, mirror.on_detach, link)


def _announce(changed: list[Link[GameObject]], errors: Errors) -> None:
    # Hooks may move nodes, so each step looks again at where its link is by then.
    for link in reversed(changed):
        if link.game_object is not None and not link.active:
            link.game_object._leave(errors)
    entering = []
    for link in changed:
        for follower in (*link.followers,) if link.followers else ():
            attempt(errors, follower.node_moved, link.active)
        if link.game_object is not None and link.active:
            # All hear before any is enabled, so that an `on_enable` can reach a child.
            link.game_object._begin_to_enter()
            entering.append(link.game_object)
    for game_object in entering:
        game_object._enter(errors)

"""Tells GameObjects and their components that their node has entered or left the scene."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.errors import Errors, attempt, raise_first, require_stack_room
from .._base.life import ALIVE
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
        by_mirror.setdefault(link._mirror, []).append(link)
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
            if mirror.departed.pop(link._id, None) and link._parent is None and not link._in_scene:
                attempt(errors, mirror.on_detach, link)
        attempt(errors, mirror.on_moved, moved)


def _announce(changed: list[Any], errors: Errors) -> None:
    # Hooks may move and destroy nodes, so each step looks again at the link that is there now.
    for link in reversed(changed):
        if (link := _present(link))._life is ALIVE and not link._in_scene:
            link._leave(errors)
    entering: list[GameObject] = []
    for link in changed:
        link = _present(link)
        for tie in (*link._followers,) if link._followers else ():
            attempt(errors, tie.node_moved, tie.link._in_scene)
        if (link := _present(link))._life is ALIVE and link._in_scene:
            # All hear before any is enabled, so that an `on_enable` can reach a child.
            link._begin_to_enter()
            entering.append(link)
    for game_object in entering:
        game_object._enter(errors)


def _present(link: Any) -> Any:
    return link if link._life is ALIVE else link._mirror.links.get(link._key, link)

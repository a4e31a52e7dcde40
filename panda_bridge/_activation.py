"""Tells GameObjects and their components that their node has entered or left the scene."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ._errors import Errors, attempt, has_overflowed, raise_first
from ._links import Link
from ._node_messages import ACTIVATED, DEACTIVATED
from ._stages import ALIVE

if TYPE_CHECKING:
    from ._game_object import GameObject
    from ._world import World


def call_and_react(links: list[Link], engine_call: Callable[[], object]) -> object:
    """Make an engine call that may move these links, and run the hooks that become due."""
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
    by_world: dict[World, list[Link]] = {}
    for link in links:
        by_world.setdefault(link.world, []).append(link)
    # Every mirror is right before any hook runs, since a hook may use another scene.
    changes = []
    for world, moved in by_world.items():
        if world.on_main_thread():
            changes.append((world, moved, world.mirror.refresh(moved)))
        else:
            world.later(nodes_moved, moved)
    for world, moved, changed in changes:
        if changed:
            _announce(changed, errors)
        for link in moved:
            world.mirror.departed.pop(link, None)


def _announce(changed: list[Link], errors: Errors) -> None:
    # Hooks may move nodes, so each step looks again at where its link is by then.
    for link in reversed(changed):
        if link.game_object is not None and not link.active:
            _leave(link.game_object, errors)
    if notices := changed[0].world.before_leaving:
        leaving = {link: None for link in changed if not link.active}
        for link in leaving:
            for notice in () if link.parent in leaving else notices:
                attempt(errors, notice, link)
    entering = []
    for link in changed:
        for follower in link.followers:
            attempt(errors, follower.node_moved, link.active)
        game_object = link.game_object
        if game_object is not None and link.active and game_object._stage is ALIVE:
            # All hear before any is enabled, so that an `on_enable` can reach a child.
            game_object._active = True
            _listen(game_object)
            entering.append(game_object)
    for game_object in entering:
        _enter(game_object, errors)


def _listen(game_object: GameObject) -> None:
    if game_object._token is not None:
        (game_object._token.enable if game_object._active else game_object._token.disable)()
    if game_object._active:
        for attachment in game_object._attachments:
            attachment.listen()


def _leave(game_object: GameObject, errors: Errors) -> None:
    if game_object._stage is not ALIVE or not game_object._active:
        return
    game_object._active = False
    game_object._departures += 1
    if game_object._announced:
        game_object._announced = False
        attempt(errors, game_object._world.bus.emit_from, DEACTIVATED, game_object._link.path)
    _listen(game_object)
    for attachment in game_object._attachments:
        attachment.settle(errors)


def _enter(game_object: GameObject, errors: Errors) -> None:
    for attachment in game_object._attachments:
        attachment.settle(errors)
    due = game_object._stage is ALIVE and game_object._active and not game_object._announced
    if due and not has_overflowed(errors):
        game_object._announced = True
        attempt(errors, game_object._world.bus.emit_from, ACTIVATED, game_object._link.path)

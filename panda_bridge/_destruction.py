"""Destroys GameObjects, children first, while their hooks are free to change the scene."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from panda3d.core import NodePath

from dxmessaging import AddressError, MessagingError

from ._errors import Errors, attempt, raise_first
from ._links import Link, watched
from ._node_messages import REMOVED, NodeRemoved
from ._stages import ALIVE, DEAD, DYING, PLACED

if TYPE_CHECKING:
    from ._attachment import Attachment
    from ._game_object import GameObject

# Hooks may attach to what is being destroyed, and what they attach may do so again.
_MOST_GENERATIONS = 8
# A chain of explosions would overflow the stack, so past this the next removal waits its turn.
_DEEPEST = 24
_MOST_RETRIES = 100_000

under_way: list[NodePath] = []
"""The paths being destroyed, in any scene. Removing one of them, or an ancestor, has to wait."""
waiting: deque[Callable[[], object]] = deque()
_exhausted: list[None] = []
_retrying: list[None] = []

Remains = list[tuple[NodePath, NodePath]]
"""The Actors, widgets and other NodePath subclasses of destroyed GameObjects, with their paths."""


def is_too_deep() -> bool:
    return len(under_way) >= _DEEPEST


def must_wait(links: Iterable[Link]) -> bool:
    return any(link.path.is_ancestor_of(path) for link in links for path in under_way)


def refuse_attachment(link: Link | None) -> None:
    """Raise if a hook may not attach to this node during the destruction under way."""
    if link and link.game_object and link.game_object._stage is not ALIVE:
        raise AddressError(f"{link.path} is being destroyed. Attach to another node.")
    if _exhausted:
        raise MessagingError(
            "Hooks keep attaching components under a node that is being destroyed. Respawn from "
            "a timer or a posted message, not from on_destroy or NodeRemoved."
        )


def destroy_below(find_tops: Callable[[], list[Link]], tops: list[Link], errors: Errors) -> Remains:
    """Destroy every GameObject at or below some links, until hooks have left no new ones."""
    remains: Remains = []
    generation, depth = 0, len(under_way)
    try:
        while tops:
            generation += 1
            if generation == _MOST_GENERATIONS:
                _exhausted.append(None)
            destroyed = 0
            for top in tops:
                for notice in top.world.before_leaving:
                    attempt(errors, notice, top)
                if top.children:
                    destroyed += _destroy_branch(top, remains, errors)
                elif top.game_object is not None:
                    destroyed += _destroy(top.game_object, remains, errors)
            if not destroyed or (len(tops) == 1 and top.node not in watched):
                break
            tops = find_tops()
    finally:
        # Even if the stack overflows in here, later removals must not wait for this one.
        del under_way[depth:]
        if generation >= _MOST_GENERATIONS:
            del _exhausted[-1]
    return remains


def _destroy_branch(top: Link, remains: Remains, errors: Errors) -> int:
    under_way.append(top.path)
    destroyed = 0
    for link in top.ascend():
        # A hook may have moved it to safety.
        if link.game_object is not None and top.path.is_ancestor_of(link.path):
            destroyed += _destroy(link.game_object, remains, errors)
    under_way.pop()
    return destroyed


def _destroy(game_object: GameObject, remains: Remains, errors: Errors) -> bool:
    if game_object._stage is not ALIVE:
        return False
    game_object._stage = DYING
    world, path = game_object._world, game_object._link.path
    under_way.append(path)
    if world.connection.would_hear(NodeRemoved, path, True):
        attempt(errors, world.bus.emit_from, REMOVED, path)
    game_object._active = False
    if game_object._token is not None:
        game_object._token.disable()
    _end_components(game_object._attachments, errors)
    if game_object._token is not None:
        game_object._token.close()
    if path in world.connection.heard:
        world.addresses.bury(path)
    node = game_object._node
    if node is not None and type(node) is not NodePath:
        remains.append((node, path))
    if world.frame.doomed:
        world.frame.doomed.pop(game_object, None)
    game_object._unlist(DEAD)
    under_way.pop()
    return True


def _end_components(attachments: Iterable[Attachment], errors: Errors) -> None:
    ending = []
    for attachment in attachments:
        stage = attachment.stage
        if stage is not DYING and stage is not DEAD:
            attachment.stage = DYING
            ending.append((attachment, stage is not PLACED))
    for attachment, _ in ending:
        if attachment.active:
            attachment.deactivate(errors)
    for attachment, woke in ending:
        attachment.end(woke, errors)


def remove_component(attachment: Attachment) -> None:
    errors: Errors = []
    under_way.append(attachment.game_object._link.path)
    try:
        _end_components((attachment,), errors)
    finally:
        del under_way[-1]
    finish(errors)


def finish(errors: Errors) -> None:
    """Once no destruction is under way, do what had to wait. Then raise what the hooks raised."""
    if waiting and not under_way and not _retrying:
        _retrying.append(None)
        try:
            for _ in range(_MOST_RETRIES):
                if not waiting:
                    break
                attempt(errors, waiting.popleft())
            else:
                waiting.clear()
                raise MessagingError("Hooks create and remove nodes without end. Post a message.")
        finally:
            del _retrying[-1]
    if errors:
        raise_first(errors)


def when_idle(job: Callable[[], object]) -> None:
    """Do a job now, or as soon as no destruction is under way."""
    if under_way:
        waiting.append(partial(when_idle, job))
    else:
        job()

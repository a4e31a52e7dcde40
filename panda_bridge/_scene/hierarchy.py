"""Sending one message to many nodes: down a branch, up through ancestors, or to all matches."""

from __future__ import annotations

from panda3d.core import NodePath

from dxmessaging import Query, TargetedMessage
from dxmessaging._for_bridge import brief, emit_in_context

from .._base.life import ALIVE, DEAD, DYING
from .._graph.links import ancestor_of
from .._objects.store import Store


class Bubble:
    """An `emit_up` under way, which a handler finds as `scene.bubble`."""

    def __init__(self, origin: NodePath) -> None:
        self._origin = ancestor_of(origin, 0)
        self._stopped = False

    @property
    def origin(self) -> NodePath:
        """The node where the message began."""
        return ancestor_of(self._origin, 0)

    def stop(self) -> None:
        """Let the message go no higher. This node's other listeners still hear it."""
        self._stopped = True


def check_targeted(message: object) -> None:
    """Check a message first, since with no node to reach, no emit would find the mistake."""
    if isinstance(message, Query):
        raise TypeError(f"{type(message).__name__} is a Query: ask each target, with .ask(target).")
    if not isinstance(message, TargetedMessage):
        raise TypeError(
            f"Expected an instance of a TargetedMessage class, such as Damage(5), "
            f"not {brief(message)}."
        )


def emit_down(store: Store, message: TargetedMessage, path: NodePath) -> int:
    top = store.mirror.links.get(path)
    if top is None:
        return 0
    game_objects = [
        link for link in top._parents_first() if link._life is ALIVE or link._life is DYING
    ]
    sent = 0
    for game_object in game_objects:
        if game_object._life is not DEAD:
            store.emit_at(message, game_object)
            sent += 1
    return sent


def emit_up(store: Store, message: TargetedMessage, bubble: Bubble) -> bool:
    # Listed first, so that a helmet which removes itself still passes the blow to the body.
    game_objects = []
    link = store.mirror.at_or_above(bubble._origin)
    while link is not None:
        if link._game_object is not None:
            game_objects.append(link._game_object)
        link = link._parent
    for game_object in game_objects:
        if game_object._life is not DEAD and (
            not emit_in_context(store.bus, message, game_object, bubble) or bubble._stopped
        ):
            return False
    return True


def emit_at_each(store: Store, message: TargetedMessage, matches: list[NodePath]) -> int:
    links = store.mirror.links
    # A handler may remove a later match. A GameObject is then dead, and a bare node has a new top.
    earlier = [
        (link._game_object if (link := links.get(match)) else None) or match.get_top()
        for match in matches
    ]
    sent = 0
    for match, before in zip(matches, earlier, strict=True):
        if match.get_top() == before if isinstance(before, NodePath) else before._life is not DEAD:
            store.emit_at(message, match)
            sent += 1
    return sent

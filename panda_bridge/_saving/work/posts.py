"""The messages that a save interrupts: waiting posts, and the rest of each emit under way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dxmessaging import Message, UntargetedMessage
from dxmessaging._for_bridge import Entry, is_retained
from dxmessaging.engine import Role

from ..._inner_seam import SceneState, attachment_of, listeners, path_of, work
from ...extension import GameObject, MessageAwareComponent
from ..format import Game, SavedPost
from ..ledger import outermost
from ..values.packing import Packer
from ..values.unpacking import Unpacker

_FIX = "Keep only data in a message that is posted, or that saves the game."


def _is_inside(entry: Entry, state: SceneState, has_node: Callable[[int], bool]) -> bool:
    """Whether a listener belongs to a GameObject whose key passes the test."""
    subject, hearer = listeners.hearer_of(entry)
    if isinstance(hearer, work.Handle):
        subject = state.owner_of_work(hearer)
    game_object = getattr(subject, "game_object", subject)
    return isinstance(game_object, GameObject) and has_node(path_of(game_object).get_key())


def note_posts(game: Game, state: SceneState, packer: Packer, keys: set[int]) -> None:
    """`keys` are those of the saved nodes."""
    with packer.packing_work():
        for message, key, entries, is_open in state.connection.unheard():
            entries = [each for each in entries if _is_inside(each, state, keys.__contains__)]
            label, faults = f"The {type(message).__name__} that is on its way", len(packer.faults)
            address = None if key is None else state.connection.resolver.show(key)
            post = SavedPost(*(packer.pack_or_note(v, label, _FIX) for v in (message, address)))
            if not is_open or game.scene is None:
                hearers = [listeners.hearer_of(each) for each in entries]
                post.listeners = [
                    (packer.pack_or_note(subject, label, _FIX), packer.pack_or_note(h, label, _FIX))
                    for subject, h in hearers
                    if not isinstance(subject, GameObject)
                ]
            if not entries and len(packer.faults) > faults:
                del packer.faults[faults:]  # such as a thread's result, on its way to a menu
            elif entries or post.listeners is None:
                game.posts.append(post)


def unpack_post(post: SavedPost, unpacker: Unpacker) -> tuple[Message, object, list[Any] | None]:
    message, address = (
        unpacker.unpack(data, Any, "A post") for data in (post.message, post.address)
    )
    if not isinstance(message, Message):
        raise TypeError("It holds no message.")
    if post.listeners is None:
        if isinstance(message, UntargetedMessage) is not (address is None):
            raise TypeError(f"Its address does not fit a {type(message).__name__}.")
        return message, address, None
    hearers = [[unpacker.unpack(data, Any, "A listener") for data in p] for p in post.listeners]
    return message, address, hearers


def restore_post(post: SavedPost, unpacker: Unpacker, state: SceneState) -> None:
    """Listeners outside the spawns are not a part of the saved game, and do not hear it again."""
    message, address, hearers = unpack_post(post, unpacker)
    if hearers is not None:
        owners = [
            attachment_of(s) if isinstance(s, MessageAwareComponent) else None for s, _ in hearers
        ]
        found = [
            listeners.entry_for(owner, hearer, message)
            for owner, (_, hearer) in zip(owners, hearers, strict=True)
        ]
        return state.connection.post_again(message, address, [*filter(None, found)])

    def is_spawned(key: int) -> bool:
        return key in state.names.by_key and outermost(state.names.by_key[key]) is not None

    def admits(entry: Entry) -> bool:
        return entry.rule.role is Role.INTERCEPTOR or _is_inside(entry, state, is_spawned)

    state.connection.post_again(message, address, None if is_retained(type(message)) else admits)

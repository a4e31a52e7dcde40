"""Replays what other threads posted, each message at its recorded place in a flush."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from panda3d.core import NodePath

from dxmessaging import Message, MessageBus
from dxmessaging._for_bridge import emit_in_context, printable
from dxmessaging.codec import Codec, classes_named

from ..._inner_seam import GONE
from ..._node_codec import SceneNodes
from ...extension import GameObject, Scene, open_scenes
from .._compared.labels import Labels
from .._errors import ReplayDifference
from .._stored.records import ThreadPost

# The prefix for a node that had been removed by the flush. No live node's name begins with it.
_REMOVED = "/"
_Moment = tuple[int, int, int]
"""A frame, a flush in that frame, and the number of posts that the flush has emitted."""


def scene_on(bus: MessageBus) -> Scene | None:
    return next((scene for scene in open_scenes() if scene.bus is bus), None)


def codec_for(labels: Labels, stored: bool, bus: MessageBus) -> Codec:
    scene = scene_on(bus)
    nodes = _PostedNodes(scene, labels.names_in(scene)) if scene else None
    return Codec(nodes, finite=False, stored=stored)


class _PostedNodes(SceneNodes):
    def name(self, node: Any) -> object:
        if (name := super().name(node)) != GONE:
            return name
        path = node.node if isinstance(node, GameObject) else node
        return _REMOVED + (path.name if path else "")

    def find_path(self, name: Any) -> NodePath:
        if not name.startswith(_REMOVED):
            return super().find_path(name)
        self.names.mark_removed((path := NodePath(name[1:])).get_key())
        return path

    def find_text(self, text: str) -> object:
        return text


def _class_named(module: str, name: str) -> Any:
    if not (classes := classes_named(f"{module}:{name}", Message)):
        raise LookupError("The game has no such class.")
    return classes[-1]


class ReplayedPosts:
    def __init__(self, codec_for: Callable[[MessageBus], Codec]) -> None:
        self._codec_for = codec_for
        self._class_named = lru_cache(maxsize=256)(_class_named)
        self._waiting: dict[int, deque[tuple[_Moment, ThreadPost]]] = defaultdict(deque)

    def add(self, frame: int, posts: list[ThreadPost]) -> None:
        for post in posts:
            self._waiting[post.bus].append(((frame, post.flush, post.posts_before), post))

    def emit_due(self, bus: MessageBus, number: int, now: _Moment) -> None:
        waiting = self._waiting.get(number)
        while waiting and waiting[0][0] <= now:
            post, codec = waiting.popleft()[1], self._codec_for(bus)
            try:
                message = codec.decode(self._class_named(post.module, post.name), post.data)
                address = None if post.address is None else codec.unpack_address(post.address)
            except Exception as error:
                raise ReplayDifference(
                    printable(f"Frame {now[0]:,}: a posted {post.name} no longer fits. {error}")
                ) from None
            emit_in_context(bus, message, address)

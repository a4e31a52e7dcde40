"""What other threads post: how its nodes are named, and where in a flush it is emitted again."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from functools import lru_cache
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError, BroadcastMessage, Message, MessageBus, TargetedMessage
from dxmessaging._for_bridge import printable
from dxmessaging.codec import Codec, CodecError
from dxmessaging.codec.format_1 import OldCodec

from .._naming import SceneNodes
from ..extension import Extension, open_scenes
from ._errors import ReplayDifference
from ._records import Outside


class OutsidePosts:
    def __init__(self) -> None:
        self._waiting: dict[int, deque[tuple[int, Outside]]] = defaultdict(deque)
        self._class_named = lru_cache(maxsize=256)(_class_named)

    def add(self, frame: int, posts: list[Outside]) -> None:
        for post in posts:
            self._waiting[post.bus].append((frame, post))

    def emit_due(self, bus: MessageBus, number: int, now: tuple[int, int, int]) -> None:
        """`now` is the frame, the flush, and the posts that this has emitted."""
        waiting = self._waiting.get(number)
        while waiting and (waiting[0][0], waiting[0][1].flush, waiting[0][1].after) <= now:
            post, codec = waiting.popleft()[1], codec_for(bus)
            try:
                cls = self._class_named(post.module, post.name)
                try:
                    message: Any = codec.decode(cls, post.data)
                except CodecError:
                    message = OldCodec(codec.nodes).decode(cls, post.data)
                address = None if post.address is None else codec.unpack_address(post.address)
            except Exception as error:
                raise ReplayDifference(
                    printable(f"Frame {now[0]:,}: a posted {post.name} no longer fits. {error}")
                ) from None
            if isinstance(message, TargetedMessage):
                bus.emit_at(message, address)
            elif isinstance(message, BroadcastMessage):
                bus.emit_from(message, address)
            else:
                bus.emit(message)


def _class_named(module: str, name: str) -> Any:
    found, stack = [], [Message]
    while stack:
        stack += (classes := stack.pop().__subclasses__())
        found += [cls for cls in classes if cls.__qualname__ == name]
    if not found:
        raise LookupError("The game has no such class.")
    # A test imports what was run as a script. The newest, since slots make a dataclass twice.
    return max(reversed(found), key=lambda cls: cls.__module__ == module)


def codec_for(bus: MessageBus) -> Codec:
    scene = next((scene for scene in open_scenes() if scene.bus is bus), None)
    return Codec(_ByPlace(scene, scene._parts.spawner.names) if scene else None, finite=False)


def _name(path: NodePath) -> str:
    return re.sub(r"(?<=pg)\d+", "", path.name)


class _ByPlace(SceneNodes):
    """Each step is a name, and which of the siblings with that name it is."""

    def _namesakes(self, parent: NodePath | None, name: str) -> list[NodePath]:
        if parent is None:
            with Extension(self.scene) as extension:
                paths = [top.node.get_top() for top in extension.tops()]
        else:
            paths = [*parent.get_children(), *parent.get_stashed_children()]
        return [path for path in paths if _name(path) == name]

    def name(self, node: Any) -> object:
        if not isinstance(node, NodePath) and not hasattr(node, "_members"):
            return super().name(node)
        path = node if isinstance(node, NodePath) else node.node
        steps, parent = [], None
        for each in reversed(path.get_ancestors()):
            kin = self._namesakes(parent, _name(each))
            steps.append([_name(each), kin.index(each) if each in kin else -1])
            parent = each
        return steps

    def find_path(self, name: Any) -> NodePath:
        path: NodePath | None = None
        for step, place in name:
            kin = self._namesakes(path, step)
            if 0 <= place < len(kin):
                path = kin[place]
            else:  # it had died by the flush, and only listeners for ANY heard
                path = NodePath(step) if path is None else path.attach_new_node(step)
        if path is None:
            raise AddressError("It names no node.")
        return path

"""Turns a game's values into data as format 1 did, so that a file of that format still compares."""

from __future__ import annotations

import dataclasses
import re
import zlib
from collections.abc import Callable, Mapping, Set
from enum import Enum
from functools import lru_cache
from itertools import islice
from numbers import Integral, Real
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError, Message, MessageBus
from dxmessaging._for_bridge import brief, is_matrix, is_vector
from dxmessaging.codec import Codec
from dxmessaging.codec.format_1 import OldCodec

from .._inner_seam import address_key_of, attachment_of
from .._node_codec import SceneNodes
from ..extension import Extension, GameObject, MessageAwareComponent
from ._compared.emits import Emits
from ._compared.labels import Labels
from ._compared.values import PLAIN_TYPES, Values
from ._inputs.thread_posts import scene_on

_DEEPEST, _MOST_ITEMS, _LONGEST_TEXT = 5, 256, 200
# A memory address, in either base, or the running number of a widget.
_ADDRESS_OR_WIDGET = re.compile(
    r"(?<=at )0x\w+|0x[0-9a-fA-F]{9,16}\b|(?<![\d.])\d{9,15}(?!\d)|(?<=pg)\d+"
)


def differ_only_by_address(old: object, new: object, ids: set[int]) -> bool:
    """Whether two values differ only by memory addresses, which format 1 did not mask."""
    if type(old) is type(new) is str:
        return _ADDRESS_OR_WIDGET.sub("", old) == _ADDRESS_OR_WIDGET.sub("", new)
    return type(old) is type(new) is int and new in ids


class OldValues(Values):
    def of(self, value: Any) -> object:
        is_whole = isinstance(value, Message) and not dataclasses.is_dataclass(value)
        return _plain(value, 0 if is_whole else 1, [_MOST_ITEMS])


class OldEmits(Emits):
    def _address(self, place: Any) -> Any:
        key = address_key_of(place)
        if isinstance(key, MessageAwareComponent) and attachment_of(key) is not None:
            return f"{type(key).__name__} of {key.node}"
        text = "" if key is None else str(key) if isinstance(key, NodePath) else brief(key)
        return text if text.isascii() else _text(text)

    def _fields_of(self, cls: Any) -> tuple[str, ...] | None:
        return _fields_of(cls)

    def _read_with_extras(self, message: Message, fields: tuple[str, ...]) -> list[object]:
        return super()._read_with_extras(message, fields)[:-1]


@lru_cache(maxsize=1024)
def _fields_of(cls: Any) -> tuple[str, ...] | None:
    if issubclass(cls, Enum):
        return None
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls) if field.compare)
    return getattr(cls, "__match_args__", None)


def _plain(value: Any, depth: int, budget: list[int]) -> object:
    """`budget` holds how many more values may be looked at, which bounds the time."""
    budget[0] -= 1
    if type(value) in PLAIN_TYPES:
        return value
    cls: Any = type(value)
    if (leaf := _leaf_of(cls)) is not None:
        return leaf(value)
    if depth > _DEEPEST or budget[0] < 0:
        return "..."
    depth += 1
    if isinstance(value, Set | Mapping):
        if len(value) > budget[0]:
            return f"{len(value)} items"
        share, budget[0] = budget[0] // max(1, len(value)), budget[0] // 2
        items = value.items() if isinstance(value, Mapping) else value
        return {"": sorted((_plain(item, depth, [share]) for item in items), key=repr)}
    if isinstance(value, list | tuple):
        kept = [_plain(item, depth, budget) for item in islice(value, budget[0])]
        return kept if len(kept) == len(value) else [*kept, f"of {len(value)}"]
    return _plain_object(value, cls, depth, budget)


def _plain_object(value: object, cls: Any, depth: int, budget: list[int]) -> object:
    if (fields := _fields_of(cls)) is None and isinstance(value, Message):
        slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
        fields = (*(n for n in (*slots, *getattr(value, "__dict__", ())) if n[0] != "_"),)
    if fields is not None:
        return {name: _plain(getattr(value, name), depth, budget) for name in fields}
    has_a_value = cls.__eq__ is not object.__eq__ and not cls.__module__.startswith("panda3d")
    return _text(brief(value)) if has_a_value else cls.__name__


@lru_cache(maxsize=1024)
def _leaf_of(cls: Any) -> Callable[[Any], object] | None:
    if issubclass(cls, Enum):
        return lambda member: f"{cls.__name__}.{member.name}"
    if is_vector(cls):
        return list
    if is_matrix(cls):
        return lambda matrix: [list(row) for row in matrix.rows]
    for kinds, leaf in _LEAVES:
        if issubclass(cls, kinds):
            return leaf
    return None


def _text(text: str | bytes | bytearray) -> str:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    start = data[:_LONGEST_TEXT].decode(errors="replace")
    is_whole = len(data) <= _LONGEST_TEXT and isinstance(text, str)
    return start if is_whole else f"{start}... #{zlib.crc32(data):x}"


def _component(component: MessageAwareComponent) -> str:
    return type(component).__name__ + (f" of {component.node}" if component.active else "")


_LEAVES: list[tuple[Any, Callable[[Any], object]]] = [
    ((str, bytes, bytearray), _text),
    (Integral, lambda number: int(number) if abs(number) < 2**63 else _text(hex(number))),
    (Real, float),
    (NodePath, NodePath.__repr__),
    (GameObject, repr),
    (MessageAwareComponent, _component),
]


def old_codec_for(labels: Labels, bus: MessageBus) -> Codec:
    scene = scene_on(bus)
    return OldCodec(_NodesByPosition(scene, labels.names_in(scene)) if scene else None)


class _NodesByPosition(SceneNodes):
    """In format 1, each step of a path is a name and a position among siblings with that name."""

    def find(self, name: Any, cls: type | None) -> object:
        if isinstance(name, list) and cls not in (None, NodePath):
            name = {"game object" if cls is GameObject else "given": name}
        return super().find(name, cls)

    def find_text(self, text: str) -> object:
        return text

    def find_path(self, name: Any) -> NodePath:
        path: NodePath | None = None
        for step, place in name:
            if path is None:
                with Extension(self.scene) as extension:
                    paths = [top.node.get_top() for top in extension.tops()]
            else:
                paths = [*path.get_children(), *path.get_stashed_children()]
            namesakes = [each for each in paths if re.sub(r"(?<=pg)\d+", "", each.name) == step]
            if 0 <= place < len(namesakes):
                path = namesakes[place]
            else:
                # The node had been removed by the flush, so only listeners for ANY heard.
                path = NodePath(step) if path is None else path.attach_new_node(step)
        if path is None:
            raise AddressError("It names no node.")
        return path

"""Looks at a game as format 1 did, so that a file of that format compares with what it holds."""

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

from .._node_codec import SceneNodes
from ..extension import Extension, GameObject, MessageAwareComponent
from ._compared.emits import Emits
from ._compared.labels import Labels
from ._compared.values import AS_THEY_ARE, Values
from ._inputs.outside import scene_on

_DEEPEST, _MOST_ITEMS, _LONGEST_TEXT = 5, 256, 200
# A memory address, in either base, or the running number of a widget.
_CHANCE = re.compile(r"(?<=at )0x\w+|0x[0-9a-fA-F]{9,16}\b|(?<![\d.])\d{9,15}(?!\d)|(?<=pg)\d+")


def is_chance(old: object, new: object, ids: set[int]) -> bool:
    """Whether two values differ only by where things were in memory. The file does not say."""
    if type(old) is type(new) is str:
        return _CHANCE.sub("", old) == _CHANCE.sub("", new)
    return type(old) is type(new) is int and new in ids


class OldValues(Values):
    def of(self, value: Any) -> object:
        is_whole = isinstance(value, Message) and not dataclasses.is_dataclass(value)
        return plain(value, 0 if is_whole else 1, [_MOST_ITEMS])


class OldEmits(Emits):
    def _address(self, place: Any) -> Any:
        key = place._key
        if isinstance(key, MessageAwareComponent) and key._dx_attachment is not None:
            return f"{type(key).__name__} of {key.node}"
        text = "" if key is None else str(key) if isinstance(key, NodePath) else brief(key)
        return text if text.isascii() else _text(text)

    def _fields_of(self, cls: Any) -> tuple[str, ...] | None:
        return _fields_of(cls)

    def _all(self, message: Message, fields: tuple[str, ...]) -> list[object]:
        return super()._all(message, fields)[:-1]


@lru_cache(maxsize=1024)
def _fields_of(cls: Any) -> tuple[str, ...] | None:
    if issubclass(cls, Enum):
        return None
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls) if field.compare)
    return getattr(cls, "__match_args__", None)


def plain(value: Any, depth: int, budget: list[int]) -> object:
    """`budget` holds how many more values may be looked at, which bounds the time."""
    budget[0] -= 1
    if type(value) in AS_THEY_ARE:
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
        return {"": sorted((plain(item, depth, [share]) for item in items), key=repr)}
    if isinstance(value, list | tuple):
        kept = [plain(item, depth, budget) for item in islice(value, budget[0])]
        return kept if len(kept) == len(value) else [*kept, f"of {len(value)}"]
    if (fields := _fields_of(cls)) is None and isinstance(value, Message):
        slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
        fields = (*(n for n in (*slots, *getattr(value, "__dict__", ())) if n[0] != "_"),)
    if fields is not None:
        return {name: plain(getattr(value, name), depth, budget) for name in fields}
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
    return OldCodec(_ByPlace(scene, labels.names_in(scene)) if scene else None)


class _ByPlace(SceneNodes):
    """Each step is a name, and which of the siblings with that name it is."""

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
            kin = [each for each in paths if re.sub(r"(?<=pg)\d+", "", each.name) == step]
            if 0 <= place < len(kin):
                path = kin[place]
            else:  # it had died by the flush, and only listeners for ANY heard
                path = NodePath(step) if path is None else path.attach_new_node(step)
        if path is None:
            raise AddressError("It names no node.")
        return path

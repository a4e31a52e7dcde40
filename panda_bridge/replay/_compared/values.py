"""Turns any value into plain data that is the same in every run, and differs if any part does."""

from __future__ import annotations

import dataclasses
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping, Set
from enum import Enum
from functools import lru_cache
from hashlib import blake2b
from numbers import Integral, Real
from types import FunctionType, MethodType, NoneType
from typing import Any

import msgspec
from direct.showbase.DirectObject import DirectObject
from panda3d.core import BitMask32, ButtonHandle, Filename, NodePath, TransformState

from dxmessaging import Message
from dxmessaging._for_bridge import brief, field_names, is_matrix, is_vector, number_count

from ...extension import GameObject, MessageAwareComponent
from .masks import AN_ID, Masks

ShowNode = Callable[[str], str]
"""Turns a node's label in the file into its text in a report."""
PLAIN_TYPES = frozenset((float, bool, NoneType))
# No field can have one of these keys as its name.
CLASS, NODE, ITEMS = "@", "@node", ""
_NUMBERS = frozenset((*PLAIN_TYPES, int))
_MOST_VALUES_KEPT, _LONGEST_TEXT, _DEEPEST = 512, 400, 40
_ENGINE_PACKAGES = {"direct", "panda3d", "ursina", "dxmessaging", "panda_bridge"}
_LIBRARIES = sys.stdlib_module_names | _ENGINE_PACKAGES


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


class Values:
    """A long value is kept as its start and a digest of the whole."""

    def __init__(self, masks: Masks, name_of: Callable[[Any], str]) -> None:
        self._masks, self._name_of = masks, name_of
        # How many plain values the current call of `of` has made.
        self._size = 0
        # For each container's id: the container, its data, and the size of that data.
        self._converted: dict[int, tuple[object, object, int]] = {}
        self._too_deep: list[object] = []
        self._is_in_object = False

    def of(self, value: object) -> object:
        try:
            data = self._plain(value, 0)
            # A long chain would overflow the stack, so its deep parts are converted from here.
            if self._too_deep:
                rest = [self._plain(each, 0) for each in self._too_deep]
                return [data, "#" + _digest(msgspec.msgpack.encode(rest))]
            return data
        finally:
            self._size, self._is_in_object = 0, False
            if self._converted:
                self._converted, self._too_deep = {}, []

    def _plain(self, value: Any, depth: int) -> object:
        """Convert a value. A container is converted only once, so a cycle ends."""
        self._size += 1
        cls: Any = type(value)
        if cls in PLAIN_TYPES:
            return value
        if (leaf := _leaf_of(cls)) is not None:
            return leaf(self, value)
        if (known := self._converted.get(key := object.__hash__(value))) is not None:
            self._size += known[2]
            return known[1]
        if depth == _DEEPEST:
            self._too_deep.append(value)
            return "..."
        self._converted[key] = value, f"what holds this, at depth {depth}", 0
        before, data = self._size, self._parts(value, cls, depth + 1)
        if (size := self._size - before) > _MOST_VALUES_KEPT:
            start = brief(data[:3] if type(data) is list else cls.__name__)
            data, size = f"{start}... #{_digest(msgspec.msgpack.encode(data))}", 0
            self._size = before
        self._converted[key] = value, data, size
        return data

    def _parts(self, value: Any, cls: Any, depth: int) -> object:
        """Convert a value that is not a leaf: a record, a collection or any other object."""
        plain = self._plain
        if (names := fields_of(cls)) is not None:
            return self._record(value, (*names, *_attributes(value, names)), depth)
        if isinstance(value, list | tuple | deque):
            if (
                _NUMBERS.issuperset(map(type, value))
                and max(map(abs, filter(None, value)), default=0) < 1e6
            ):
                self._size += len(value)
                return list(value)
            return [plain(item, depth) for item in value]
        if isinstance(value, Mapping):
            pairs = [[plain(key, depth), plain(item, depth)] for key, item in value.items()]
            return pairs if isinstance(value, OrderedDict) else {ITEMS: sorted(pairs, key=repr)}
        if isinstance(value, Set):
            return {ITEMS: sorted((plain(item, depth) for item in value), key=repr)}
        if hasattr(cls, "tolist"):
            return plain(value.tolist(), depth)
        return self._object(value, cls, depth)

    def _object(self, value: object, cls: Any, depth: int) -> object:
        package, has_a_value = cls.__module__.partition(".")[0], cls.__eq__ is not object.__eq__
        if package in _LIBRARIES and not isinstance(value, Message):
            has_repr = has_a_value and package in sys.stdlib_module_names and not callable(value)
            return self.text(repr(value)) if has_repr else cls.__name__
        if has_a_value or isinstance(value, Message):
            return self._record(value, _attributes(value), depth)
        # One game object may lead to the whole game, so the objects that it refers to are not read.
        if self._is_in_object or isinstance(value, DirectObject):
            return cls.__name__
        self._is_in_object = True
        data = self._record(value, _attributes(value), depth)
        self._is_in_object = False
        return data

    def _record(self, value: object, names: tuple[str, ...], depth: int) -> object:
        data = {name: self._plain(getattr(value, name, None), depth) for name in names}
        return {CLASS: type(value).__name__, **data}

    def text(self, text: str) -> str:
        if len(text := self._masks.text(text)) <= _LONGEST_TEXT:
            return text
        return f"{text[:100]}... #{_digest(text.encode())}"

    def number(self, number: Any) -> object:
        if (whole := int(number)) in self._masks.ids:
            return AN_ID
        return whole if abs(whole) < 2**63 else self.text(hex(whole))

    def node(self, node: Any) -> object:
        return {NODE: self._name_of(node)}


@lru_cache(maxsize=1024)
def fields_of(cls: Any) -> tuple[str, ...] | None:
    """The names of a class's fields, or None if the class declares none."""
    return None if issubclass(cls, Enum) else field_names(cls)


def _attributes(value: object, but: tuple[str, ...] = ()) -> tuple[str, ...]:
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    names = {*slots, *getattr(value, "__dict__", ())}.difference(but)
    return tuple(sorted(name for name in names if not name.startswith(("__", "_attrs_"))))


Leaf = Callable[[Values, Any], object]
_LEAVES: list[tuple[Any, Leaf]] = [
    (Enum, lambda values, member: f"{type(member).__name__}.{member.name or member.value}"),
    (str, Values.text),
    (bytes | bytearray, lambda values, data: values.text(repr(bytes(data)))),
    (Integral, Values.number),
    (NodePath | GameObject | MessageAwareComponent, Values.node),
    (type | FunctionType | MethodType, lambda values, named: named.__name__),
    (BaseException, lambda values, error: values.text(brief(error))),
    (Filename | BitMask32 | ButtonHandle, lambda values, value: values.text(str(value))),
    (TransformState, lambda values, transform: [list(row) for row in transform.get_mat().rows]),
]


@lru_cache(maxsize=1024)
def _leaf_of(cls: Any) -> Leaf | None:
    if is_vector(cls):
        indices = range(number_count(cls))
        return lambda values, vector: list(map(vector.__getitem__, indices))
    if is_matrix(cls):
        return lambda values, matrix: [list(row) for row in matrix.rows]
    for kinds, leaf in _LEAVES:
        if issubclass(cls, kinds):
            return leaf
    is_float = issubclass(cls, Real) and not dataclasses.is_dataclass(cls)
    return (lambda values, number: float(number)) if is_float else None


def shown(data: Any, show_node: ShowNode) -> str:
    """Plain data as a programmer would write the value that it was made from."""
    if isinstance(data, list):
        return f"[{', '.join(shown(item, show_node) for item in data[:50])}]"
    if not isinstance(data, dict):
        return brief(data)
    if isinstance(data.get(NODE), str):
        return show_node(data[NODE])
    if isinstance(data.get(ITEMS), list):
        return "{" + shown(data[ITEMS], show_node)[1:-1] + "}"
    fields = (f"{name}={shown(item, show_node)}" for name, item in data.items() if name != CLASS)
    return f"{data.get(CLASS, '')}({', '.join(fields)})"

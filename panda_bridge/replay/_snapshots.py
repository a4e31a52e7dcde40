"""What each emit was, as plain data that is the same in every run of the same game."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Callable, Mapping, Set
from enum import Enum
from functools import lru_cache
from itertools import islice
from numbers import Integral, Real
from os.path import basename
from types import CodeType, NoneType
from typing import Any

from panda3d.core import NodePath

from dxmessaging import BroadcastMessage, Message, TargetedMessage
from dxmessaging._for_bridge import brief, line_at

from ..extension import GameObject, MessageAwareComponent
from ._records import Emit, Site

_AS_THEY_ARE = frozenset((float, bool, NoneType))
_DEEPEST, _MOST_ITEMS, _LONGEST_TEXT, _MOST_SITES = 5, 256, 200, 4096


class Snapshots:
    """Collects the emits of one frame."""

    def __init__(self) -> None:
        self.emits: list[Emit] = []
        self.sites: dict[int, Site] = {}
        self.new_sites: dict[int, Site] = {}
        # By the code's id, since its hash is slow. The value keeps that id in use.
        self._known: dict[object, tuple[int, tuple[str, ...] | None, CodeType]] = {}

    def add(self, message: Message, address: str, depth: int, code: CodeType, offset: int) -> None:
        key = (type(message), id(code), offset)
        number, fields, _ = self._known.get(key) or self._learn(key, message, code, offset)
        try:
            if fields is None:
                values = [plain(message, 0, [_MOST_ITEMS])]
            else:
                values = []
                for name in fields:
                    value = getattr(message, name)
                    if type(value) not in _AS_THEY_ARE and not (
                        type(value) is int and -1e18 < value < 1e18
                    ):
                        value = plain(value, 1, [_MOST_ITEMS])
                    values.append(value)
        except Exception:  # looking on must not change what a game does
            values = []
        self.emits.append((number, depth, address if address.isascii() else _text(address), values))

    def _learn(
        self, key: object, message: Message, code: CodeType, offset: int
    ) -> tuple[int, tuple[str, ...] | None, CodeType]:
        cls: Any = type(message)
        fields, number = _fields_of(cls), len(self._known)
        word = (
            "at" if issubclass(cls, TargetedMessage) else "from" * issubclass(cls, BroadcastMessage)
        )
        function = code.co_qualname.rpartition("<locals>.")[2]
        sender = f"{function} ({basename(code.co_filename)}:{line_at(code, offset)})"
        site = Site(cls.__name__, word, ("",) if fields is None else fields, _text(sender))
        self.sites[number] = self.new_sites[number] = site
        known = self._known[key] = number, fields, code
        return known

    def next_frame(self) -> None:
        self.emits, self.new_sites = [], {}
        if len(self._known) > _MOST_SITES:  # a game that makes classes as it runs
            self._known.clear()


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
    if type(value) in _AS_THEY_ARE:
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
    if (count := getattr(cls, "num_components", 0)) in (2, 3, 4):
        indices = range(count)
        return lambda vector: list(map(vector.__getitem__, indices))
    if count in (9, 16):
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

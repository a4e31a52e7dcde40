"""Users' objects as short text, in bounded time whatever they refer to."""

from __future__ import annotations

import dataclasses
import gc
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache
from types import FunctionType, ModuleType, NoneType
from typing import Any

from .callers import is_library

_LONGEST = 160
_MOST_REFERENCES = 300
_SCALARS = frozenset((bool, float, NoneType))
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
    deque: ("deque([", "])"),
    dict: ("{", "}"),
}
_SIZED = (str, bytes, bytearray, *_BRACKETS)
engine_reprs: dict[type, Callable[[Any], str]] = {}
"""What is shown in place of the repr of an engine's class, such as a node, or of a subclass."""


def brief(value: object) -> str:
    """A short repr that never raises, since looking on must not change what a game does."""
    try:
        text = _write(value, _LONGEST)
    except Exception:
        return f"{type(value).__name__}(?)"
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _write(value: Any, room: int) -> str:
    """Stops once the text is longer than `room`, which bounds the time however big `value` is."""
    cls: Any = type(value)
    if cls in _SCALARS or (cls is int and value.bit_length() < 400):
        return repr(value)
    if (names := _generated_fields(cls)) is None:
        if (whole := _write_without_fields(value, cls, room)) is not None:
            return whole
        names = getattr(cls, "__match_args__", None) or getattr(value, "__dict__", ())
        names = [name for name in names if not name.startswith("_")]
    text = comma = ""
    for name in names:
        if (left := room - len(text) - 2) < -2:
            break
        text, comma = f"{text}{comma}{name}={_write(getattr(value, name), left)}", ", "
    return f"{cls.__name__}({text})"


def _write_without_fields(value: Any, cls: Any, room: int) -> str | None:
    """Text, a collection or the like. None for an object that is best shown by its attributes."""
    if cls is str or cls is bytes:
        return repr(value[: max(room, 0)])
    if cls is int:
        return f"<an int of {value.bit_length():,} bits>"
    if cls in _BRACKETS and len(value) > (cls is tuple):
        opening, closing = _BRACKETS[cls]
        if cls is dict:
            return _join(opening, value.items(), ": ", room) + closing
        return _join(opening, (("", item) for item in value), "", room) + closing
    for base, show in engine_reprs.items():
        if issubclass(cls, base):
            return show(value)
    if _is_small(value):
        return repr(value).replace(cls.__qualname__, cls.__name__)
    if isinstance(value, BaseException | tuple | list):
        items = value.args if isinstance(value, BaseException) else value
        return _join(f"{cls.__name__}(", (("", item) for item in items), "", room) + ")"
    return None


def _join(text: str, pairs: Iterable[tuple[object, object]], mark: str, room: int) -> str:
    for key, item in pairs:
        if len(text) > room:
            break
        text += _write(key, room - len(text)) + mark if mark else ""
        text += _write(item, room - len(text)) + ", "
    return text.removesuffix(", ")


@lru_cache(maxsize=1024)
def _generated_fields(cls: Any) -> Iterable[str] | None:
    """The fields that a class's generated repr shows, or None if its repr is hand-written."""
    owner = next(base for base in cls.__mro__ if "__repr__" in vars(base))
    if owner is object:
        return ()
    code = getattr(getattr(owner.__repr__, "__wrapped__", None), "__code__", None)
    if dataclasses.is_dataclass(owner) and code and code.co_filename == "<string>":
        return tuple(field.name for field in dataclasses.fields(owner) if field.repr)
    return None


def _is_small(value: object) -> bool:
    """Whether `repr` would be quick, even if it visited a shared object once for each reference."""
    stack, budget = [value], _MOST_REFERENCES
    while stack:
        each = stack.pop()
        cls = type(each)
        if issubclass(cls, type | ModuleType | FunctionType | Enum) or is_library(cls.__module__):
            continue
        if issubclass(cls, _SIZED) and len(each) > _MOST_REFERENCES:  # type: ignore[arg-type]
            return False
        found = each.args if isinstance(each, BaseException) else gc.get_referents(each)
        budget -= len(found)
        if budget < 0:
            return False
        stack += found
    return True


def printable(text: str, longest: int = 500) -> str:
    """Text from a file or a peer, which can then neither forge a line nor drive a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text[:longest])

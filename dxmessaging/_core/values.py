"""What a field and a vector are, for every walk over values. It imports no library."""

import dataclasses
from typing import Any

from .messages import Message


def field_names(cls: Any) -> tuple[str, ...] | None:
    """Of a dataclass, an attrs class, a Struct, a named tuple or a bare message. Otherwise None."""
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    if hasattr(cls, "__attrs_attrs__"):
        return tuple(field.name for field in cls.__attrs_attrs__)
    if hasattr(cls, "__struct_fields__"):
        return tuple(cls.__struct_fields__)
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", None)
    return () if issubclass(cls, Message) and cls.__init__ is object.__init__ else None


def is_record(cls: type) -> bool:
    """Whether it is a dataclass or an attrs class, whose fields can be set one at a time."""
    return dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")


def number_count(cls: object) -> int:
    """How many numbers one of Panda3D's vectors or matrices has. 0 for any other class."""
    return getattr(cls, "num_components", 0)


def is_vector(cls: type) -> bool:
    """Whether it is one of Panda3D's vectors, points, colours, quaternions or planes."""
    return number_count(cls) in (2, 3, 4)


def is_matrix(cls: type) -> bool:
    return number_count(cls) in (9, 16)

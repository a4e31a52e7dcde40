"""Reads the messages in a replay file of format 1, whose bytes have no tags."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from .._core.errors import AddressError
from .._core.text import brief
from .._core.values import is_vector
from ._classes import CodecError, classes_named
from ._codec import Codec

M = TypeVar("M")


class OldCodec(Codec):
    """Reads format 1, and writes the present format as any codec does."""

    def decode(self, cls: type[M], data: bytes) -> M:
        """Reads a message by its declared types, through the class's constructor."""
        try:
            expected = cls if shape_of(cls) else None
            message: M = msgspec.msgpack.decode(data, type=expected, dec_hook=self._from_data)
            return cls() if message is None else message
        except AddressError:
            raise
        # A `__post_init__` may raise any exception.
        except Exception as error:
            raise CodecError(f"That is not a {cls.__name__}: {error}.") from None

    def _from_data(self, cls: Any, data: Any) -> object:
        if is_vector(cls):
            return cls(*data)
        if issubclass(cls, self.nodes.types):
            return self.nodes.find(data, cls)
        raise TypeError(f"Expected a {cls.__name__}, which is not data")

    def unpack_address(self, data: object, depth: int = 0) -> object:
        """Also reads the form that an Enum had in format 1."""
        match data:
            case {"enum": [str(module), str(name), str(member)]}:
                for cls in classes_named(f"{module}:{name}", Enum):
                    if member in cls.__members__:
                        return cls[member]
                raise AddressError(f"The game has no {brief(f'{name}.{member}')}.")
        return super().unpack_address(data, depth)


def shape_of(cls: type) -> str:
    """The text by which the recorded ends compared their protocols."""
    try:
        info = inspect.type_info(cls)
    except (TypeError, NameError) as error:
        raise CodecError(f"{cls.__name__} cannot be encoded: {error}.") from None
    return "" if isinstance(info, inspect.CustomType) else " ".join(_words(info, []))


def _words(info: Any, enclosing: list[type]) -> Iterator[str]:
    cls: Any = getattr(info, "cls", None)
    yield (cls or type(info)).__name__.removesuffix("Type")
    if cls in enclosing:
        return
    if isinstance(info, inspect.EnumType):
        yield repr([member.value for member in cls])
    elif isinstance(info, inspect.LiteralType):
        yield repr(info.values)
    parts = [(f"{field.name}:", field.type) for field in getattr(info, "fields", ())]
    for name in ("type", "item_type", "key_type", "value_type", "types", "item_types"):
        inner = getattr(info, name, ())
        parts += [("", each) for each in (inner if isinstance(inner, tuple) else (inner,))]
    for label, part in parts:
        yield f"({label}"
        yield from _words(part, [*enclosing, cls] if cls else enclosing)
        yield ")"

"""Converts messages, values and addresses to bytes or plain data, and back."""

from __future__ import annotations

from enum import Enum
from math import isfinite
from typing import Any, TypeVar

import msgspec

from .._core.errors import AddressError, MessagingError
from .._core.text import brief
from ._classes import CodecError, Nodes
from ._forms import MAX_DEPTH, BadValue
from ._shapes import Shapes

M = TypeVar("M")
_to_bytes, _from_bytes = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class Codec:
    """Reads back a value equal to the one that was written, type for type, or raises CodecError.

    `finite` refuses NaN and infinity. `stored` is for files, which outlive a build: a class may
    have gained or lost fields, and a field of type `Any` may hold any dataclass that the game has.
    """

    def __init__(
        self, nodes: Nodes | None = None, *, finite: bool = True, stored: bool = False
    ) -> None:
        self.nodes: Nodes = nodes or Nodes()
        """What names an engine's objects."""
        self._shapes = Shapes(lambda: self.nodes, finite, stored)

    def encode(self, message: object) -> bytes:
        """The fields of a message, or of any dataclass, as they are now."""
        cls, shapes = type(message), self._shapes
        try:
            return _to_bytes((shapes.records.get(cls) or shapes.record(cls)).pack(message, 0))
        except Exception as error:
            raise _public_error(error, cls.__name__) from None

    def decode(self, cls: type[M], data: bytes) -> M:
        """The message in `data`. Raises CodecError, or AddressError for a node that is not here."""
        shapes = self._shapes
        try:
            form = shapes.records.get(cls) or shapes.record(cls)
            message: M = form.unpack(_from_bytes(data), 0)
        except Exception as error:
            raise _public_error(error, cls.__name__) from None
        return message

    def pack(self, value: object, annotation: Any = Any, name: str = "The value") -> Any:
        """Any value as plain data, for MessagePack or JSON. An error calls the value `name`."""
        try:
            return self._shapes.of(annotation).pack(value, 0)
        except Exception as error:
            raise _public_error(error, name) from None

    def unpack(self, data: object, annotation: Any = Any, name: str = "The value") -> Any:
        """The reverse of `pack`, for data that cannot be trusted."""
        try:
            return self._shapes.of(annotation).unpack(data, 0)
        except Exception as error:
            raise _public_error(error, name) from None

    def class_of(self, data: object, name: str = "The value") -> type:
        """The class of the collection or dataclass that `unpack` would make. Nothing is made."""
        try:
            return self._shapes.of(Any).class_of(data)
        except Exception as error:
            raise _public_error(error, name) from None

    def pack_address(self, address: object, depth: int = 0) -> object:
        """An address as plain data. Raises AddressError for an address that cannot travel."""
        if _is_plain(address):
            return address
        if isinstance(address, self.nodes.types):
            return {"node": self.nodes.name(address)}
        if isinstance(address, Enum):
            return self.pack(address, name="The address")
        if isinstance(address, tuple) and depth < MAX_DEPTH:
            return [self.pack_address(part, depth + 1) for part in address]
        raise AddressError(
            f"{brief(address)} means nothing in another process. Use a number, text, an Enum, a "
            "tuple of those, or a node of a scene that is shared."
        )

    def unpack_address(self, data: object, depth: int = 0) -> object:
        """The reverse of `pack_address`, for data that cannot be trusted."""
        match data:
            case str() if not depth:
                return self.nodes.find_text(data)
            case {"node": name}:
                return self.nodes.find(name, None)
            case list() if depth < MAX_DEPTH:
                return tuple(self.unpack_address(part, depth + 1) for part in data)
            case dict():
                try:
                    return self.unpack(data, Enum, "The address")
                except CodecError as error:
                    raise AddressError(str(error)) from None
        if not _is_plain(data):
            raise AddressError(f"{brief(data)} is not an address.")
        return data


def _is_plain(value: Any) -> bool:
    cls = type(value)
    if cls is int:
        return bool(-(2**63) <= value < 2**64)
    return cls is str or cls is bool or (cls is float and isfinite(value))


def _public_error(error: Exception, name: str) -> Exception:
    if isinstance(error, MessagingError):
        return error
    if isinstance(error, BadValue):
        return CodecError(f"{name}{error.place:.200} {error}.")
    return CodecError(f"{name} cannot be converted: {brief(error)}.")

"""Messages and addresses as bytes, for replays and the network. Reading never runs or imports."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from math import isfinite
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ._core.errors import AddressError, MessagingError
from ._core.messages import Message
from ._core.text import brief

__all__ = ["Codec", "CodecError", "Nodes", "shape_of"]

M = TypeVar("M", bound=Message)
_DEEPEST = 32
# Bytes without these cannot be too deep or hold a NaN, which spares most messages the walk.
_NOT_OPENERS = bytes(set(range(256)) - {*range(0x80, 0xA0), *range(0xDC, 0xE0)})
_MAYBE_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]|\xca[\x7f\xff][\x80-\xff]")


class CodecError(MessagingError):
    """A message does not fit the types of its fields, or bytes do not make one."""


class Nodes:
    """How an engine's objects are named as addresses and in fields. This one knows none."""

    types: tuple[type, ...] = ()
    """The classes of those objects."""

    def name(self, node: Any) -> object:
        """Plain data from which `find` gets it again."""
        raise NotImplementedError

    def find(self, name: Any, cls: type | None) -> object:
        """As an address, or as a field of that class. The name cannot be trusted."""
        raise AddressError("It names a node, and this end does not share a scene.")

    def find_text(self, text: str) -> object:
        """What an address that arrives as text stands for."""
        return text


class Codec:
    """Checks types both ways. With `finite`, it refuses NaN and infinity too."""

    def __init__(self, nodes: Nodes | None = None, *, finite: bool = True) -> None:
        self.nodes: Nodes = nodes or Nodes()
        self._finite = finite
        self._encoder = msgspec.msgpack.Encoder(enc_hook=self._to_data)
        self._decoders: dict[type, msgspec.msgpack.Decoder[Any]] = {}

    def encode(self, message: Message) -> bytes:
        """Its fields. It is read back at once, so that a mistake is raised at the sender's line."""
        cls = type(message)
        try:
            is_empty = (self._decoders.get(cls) or self._decoder_for(cls)).type is None
            if is_empty and getattr(message, "__dict__", None):
                raise TypeError("it has attributes, and no fields. Make it a dataclass")
            data = self._encoder.encode(None if is_empty else message)
            self._read(cls, data)
        except (AddressError, CodecError):
            raise
        except Exception as error:
            raise CodecError(f"{brief(message)} cannot be encoded: {error}.") from None
        return data

    def decode(self, cls: type[M], data: bytes) -> M:
        """Raises CodecError, or AddressError for a node that is not here."""
        try:
            message: M = self._read(cls, data)
        except AddressError:
            raise
        except Exception as error:  # which includes whatever a `__post_init__` raises
            raise CodecError(f"That is not a {cls.__name__}: {error}.") from None
        return message

    def _read(self, cls: type, data: bytes) -> Any:
        if len(data.translate(None, _NOT_OPENERS)) > _DEEPEST or _MAYBE_NOT_FINITE.search(data):
            self._check(msgspec.msgpack.decode(data), 0)
        decoder = self._decoders.get(cls) or self._decoder_for(cls)
        message = decoder.decode(data)
        return cls() if message is None else message

    def _decoder_for(self, cls: type) -> msgspec.msgpack.Decoder[Any]:
        expected = cls if shape_of(cls) else None
        decoder = self._decoders[cls] = msgspec.msgpack.Decoder(expected, dec_hook=self._from_data)
        return decoder

    def _check(self, data: object, depth: int) -> None:
        if isinstance(data, float) and self._finite and not isfinite(data):
            raise ValueError(f"it holds {data}, and numbers must be finite")
        if isinstance(data, list | tuple | dict):
            if depth == _DEEPEST:
                raise ValueError(f"it is nested more than {_DEEPEST} deep")
            for item in (*data, *data.values()) if isinstance(data, dict) else data:
                self._check(item, depth + 1)

    def _to_data(self, value: Any) -> object:
        if _is_vector(type(value)):
            return [value[index] for index in range(value.num_components)]
        if isinstance(value, self.nodes.types):
            return self.nodes.name(value)
        raise TypeError(
            f"a {type(value).__name__} is not data. Use numbers, text, vectors, Enums, "
            "dataclasses, collections of those, or the nodes of a scene"
        )

    def _from_data(self, cls: Any, data: Any) -> object:
        if _is_vector(cls):
            if type(data) is not list or len(data) != cls.num_components:
                raise TypeError(f"Expected the {cls.num_components} numbers of a {cls.__name__}")
            vector = cls(*data)
            if self._finite and not (
                isfinite(vector.length_squared()) or all(map(isfinite, vector))
            ):
                raise ValueError(f"The {cls.__name__} is too large")
            return vector
        if issubclass(cls, self.nodes.types):
            return self.nodes.find(data, cls)
        raise TypeError(f"Expected a {cls.__name__}, which is not data")

    def pack_address(self, address: object, depth: int = 0) -> object:
        """An address as plain data. Raises AddressError if it has no such form."""
        if _is_plain(address):
            return address
        if isinstance(address, self.nodes.types):
            return {"node": self.nodes.name(address)}
        if isinstance(address, Enum) and address.name in type(address).__members__:
            return {"enum": [type(address).__module__, type(address).__qualname__, address.name]}
        if isinstance(address, tuple) and depth < _DEEPEST:
            return [self.pack_address(part, depth + 1) for part in address]
        raise AddressError(
            f"{brief(address)} means nothing in another process. Use a number, text, an Enum, a "
            "tuple of those, or a node of a scene that is shared."
        )

    def unpack_address(self, data: object, depth: int = 0) -> object:
        """The reverse, for data that cannot be trusted."""
        match data:
            case str() if not depth:
                return self.nodes.find_text(data)
            case {"node": name}:
                return self.nodes.find(name, None)
            case {"enum": [str(module), str(cls), str(member)]}:
                return _enum_member(module, cls, member)
            case list() if depth < _DEEPEST:
                return tuple(self.unpack_address(part, depth + 1) for part in data)
        if not _is_plain(data):
            raise AddressError(f"{brief(data)} is not an address.")
        return data


def _is_plain(value: Any) -> bool:
    cls = type(value)
    if cls is int:
        return bool(-(2**63) <= value < 2**64)
    return cls is str or cls is bool or (cls is float and isfinite(value))


def _is_vector(cls: type) -> bool:
    return getattr(cls, "num_components", 0) in (2, 3, 4)


@lru_cache(maxsize=1024)
def _enum_member(module: str, name: str, member: str) -> Enum:
    found, stack = [], [Enum]
    while stack:
        stack += (classes := stack.pop().__subclasses__())
        found += [cls for cls in classes if cls.__qualname__ == name and member in cls.__members__]
    # One end may run as a script what the other imports.
    found = [cls for cls in found if cls.__module__ == module] or found
    if len(set(found)) != 1:
        raise AddressError(f"This end does not have exactly one {brief(f'{name}.{member}')}.")
    return found[0][member]


def shape_of(cls: type) -> str:
    """A class's fields and their types, as text. Raises CodecError if it cannot be encoded."""
    try:
        info = inspect.type_info(cls)
        if not isinstance(info, inspect.CustomType):
            return " ".join(_words(info, []))
    except (TypeError, NameError) as error:
        raise CodecError(f"{cls.__name__} cannot be encoded: {error}.") from None
    if cls.__init__ is not object.__init__:  # type: ignore[misc]
        raise CodecError(
            f"{cls.__name__} cannot be encoded: make it a dataclass with typed fields."
        )
    return ""


def _words(info: Any, within: list[type]) -> Iterator[str]:
    cls: Any = getattr(info, "cls", None)
    yield (cls or type(info)).__name__.removesuffix("Type")
    if cls in within:
        return
    if isinstance(info, inspect.EnumType):
        yield repr([member.value for member in cls])
    elif isinstance(info, inspect.LiteralType):
        yield repr(info.values)
    elif within and dataclasses.is_dataclass(cls) and cls.__eq__ is object.__eq__:
        raise TypeError(f"a {cls.__name__} is one object, and would be copied. Send its node")
    parts = [(f"{field.name}:", field.type) for field in getattr(info, "fields", ())]
    for name in ("type", "item_type", "key_type", "value_type", "types", "item_types"):
        inner = getattr(info, name, ())
        parts += [("", each) for each in (inner if isinstance(inner, tuple) else (inner,))]
    for label, part in parts:
        yield f"({label}"
        yield from _words(part, [*within, cls] if cls else within)
        yield ")"

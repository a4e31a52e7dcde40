"""The arguments of a spawn as plain data. They have no declared types, so each says its own."""

from __future__ import annotations

from enum import Enum
from typing import Any

from panda3d import core

from dxmessaging._for_bridge import brief
from dxmessaging.codec import Codec, CodecError

from ..extension import GameObject

_VECTORS: dict[str, Any] = {
    cls.__name__: cls
    for name, cls in vars(core).items()
    if name.startswith("L") and getattr(cls, "num_components", 0) in (2, 3, 4)
}
_DEEPEST = 16


def pack(codec: Codec, value: Any, depth: int = 0) -> object:
    cls = type(value)
    if value is None or cls in (str, bytes):
        return value
    if cls.__name__ in _VECTORS:
        return {"vector": [cls.__name__, *map(codec.pack_address, value)]}
    if cls in (list, tuple, dict) and depth < _DEEPEST:
        items = value.items() if cls is dict else value
        return {cls.__name__: [pack(codec, item, depth + 1) for item in items]}
    if isinstance(value, (int, float, Enum, *codec.nodes.types)):
        return {"game object" if cls is GameObject else "one": codec.pack_address(value)}
    raise CodecError(
        f"spawn cannot send {brief(value)}. Use numbers, text, vectors, Enums, shared nodes, and "
        "lists, tuples and dicts of those."
    )


def unpack(codec: Codec, data: Any) -> Any:
    match data:
        case {"vector": [name, *numbers]}:
            return _VECTORS[name](*numbers)
        case {"list": items}:
            return [unpack(codec, item) for item in items]
        case {"tuple": items}:
            return tuple(unpack(codec, item) for item in items)
        case {"dict": items}:
            return dict(unpack(codec, item) for item in items)
        case {"game object": {"node": name}}:
            return codec.nodes.find(name, GameObject)
        case {"one": value}:
            return codec.unpack_address(value)
    return data

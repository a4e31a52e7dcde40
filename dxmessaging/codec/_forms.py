"""How the values of one class become plain data, and are made from that again."""

from __future__ import annotations

import datetime
from base64 import b64decode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from enum import Flag
from fractions import Fraction
from functools import cached_property
from inspect import getattr_static
from math import isfinite
from types import MemberDescriptorType
from typing import Any, NamedTuple, Protocol
from uuid import UUID

import msgspec

from .._core.text import brief
from .._core.values import number_count

DEEPEST = 32
Convert = Callable[[Any, int], Any]
"""It is given a value or its data, and how deep that is."""


class Form(NamedTuple):
    pack: Convert
    unpack: Convert


class Part(Protocol):
    """What is inside a collection, or in a field."""

    bare: frozenset[type]  # classes whose values are their own data, with nothing to check

    def pack(self, value: Any, depth: int) -> Any: ...
    def unpack(self, data: Any, depth: int) -> Any: ...


class Unfit(Exception):
    """Says what is wrong, and gathers the place as it leaves each field and collection."""

    place = ""

    def inside(self, step: str) -> Unfit:
        self.place = step + self.place
        return self


def expect(data: Any, cls: type) -> Any:
    if type(data) is not cls:
        raise Unfit(f"has {brief(data)} in place of a {cls.__name__}")
    return data


def _deeper(depth: int) -> int:
    if depth >= DEEPEST:
        raise Unfit(f"is nested more than {DEEPEST} deep, or holds itself")
    return depth + 1


def _each(convert: Convert, part: Part, items: Any, depth: int) -> list[Any]:
    depth, done = _deeper(depth), list(items)
    if not part.bare.issuperset(map(type, done)):
        try:
            for index, item in enumerate(done):
                done[index] = convert(item, depth)
        except Unfit as error:
            raise error.inside(f"[{index}]") from None
    return done


def sequence(cls: Any, part: Part) -> Form:
    return Form(
        lambda value, depth: _each(part.pack, part, value, depth),
        lambda data, depth: cls(_each(part.unpack, part, expect(data, list), depth)),
    )


def fixed_tuple(parts: Sequence[Part]) -> Form:
    def convert(ways: Sequence[Convert], items: Any, depth: int) -> list[Any]:
        if len(items) != len(ways):
            raise Unfit(f"has {len(items)} items, and is declared with {len(ways)}")
        depth, done = _deeper(depth), list[Any]()
        try:
            done.extend(way(item, depth) for way, item in zip(ways, items, strict=True))
        except Unfit as error:
            raise error.inside(f"[{len(done)}]") from None
        return done

    packs, unpacks = [part.pack for part in parts], [part.unpack for part in parts]
    return Form(
        lambda value, depth: convert(packs, value, depth),
        lambda data, depth: tuple(convert(unpacks, expect(data, list), depth)),
    )


def _mapping(cls: Any, keys: Part, values_at: Callable[[Any], Part], needs: Any = ()) -> Form:
    def convert(pairs: Any, depth: int, packs: bool) -> list[list[Any]]:
        depth, done = _deeper(depth), []
        for key, value in pairs:
            try:
                part = values_at(key)
                if packs:
                    done.append([keys.pack(key, depth), part.pack(value, depth)])
                else:
                    done.append([keys.unpack(key, depth), part.unpack(value, depth)])
            except Unfit as error:
                raise error.inside(f"[{brief(key)}]") from None
        if needs and (missing := needs - {key for key, _ in done}):
            raise Unfit(f"lacks {min(missing)!r}")
        return done

    def unpack(data: Any, depth: int) -> Any:
        pairs: Any = convert([expect(pair, list) for pair in expect(data, list)], depth, False)
        return cls(dict(pairs))

    return Form(lambda value, depth: convert(value.items(), depth, True), unpack)


def typed_dict(keys: Part, parts: dict[str, Part], required: frozenset[str]) -> Form:
    def part_at(key: Any) -> Part:
        if type(key) is not str or key not in parts:
            raise Unfit("is not a key of its TypedDict")
        return parts[key]

    return _mapping(dict, keys, part_at, required)


_FACTORIES = {cls.__name__: cls for cls in (bool, int, float, str, list, set, dict)}
MAPPINGS = (dict, OrderedDict, Counter, defaultdict)
COLLECTIONS = (list, tuple, set, frozenset, deque, *MAPPINGS)


def collection(cls: type, parts: Sequence[Part]) -> Form:
    """`parts` are its items', or its keys' and its values'."""
    if cls is deque:
        items = sequence(list, parts[0])
        return Form(
            lambda value, depth: [items.pack(value, depth), value.maxlen],
            lambda data, depth: deque(items.unpack(data[0], depth), data[1]),
        )
    if cls not in MAPPINGS:
        return sequence(cls, parts[0])
    pairs = _mapping(dict if cls is defaultdict else cls, parts[0], lambda key: parts[1])
    if cls is not defaultdict:
        return pairs

    def pack(value: Any, depth: int) -> object:
        if (factory := value.default_factory) not in _FACTORIES.values():
            raise Unfit(f"is a defaultdict of {brief(factory)}, which is not data. Use a dict")
        return [pairs.pack(value, depth), factory.__name__]

    return Form(
        pack, lambda data, depth: defaultdict(_FACTORIES[data[1]], pairs.unpack(data[0], depth))
    )


def _fraction(text: str) -> Fraction:
    return Fraction(*map(int, text.split("/")))  # its own parser would work out "1e999999999"


AS_TEXT: dict[type, Callable[[str], object]] = {
    complex: complex,
    Decimal: Decimal,
    Fraction: _fraction,
    UUID: UUID,
    **{cls: cls.fromisoformat for cls in (datetime.date, datetime.time, datetime.datetime)},
}


def as_text(cls: type, finite: bool) -> Form:
    def unpack(data: Any, depth: int) -> Any:
        value: Any = AS_TEXT[cls](expect(data, str))
        if finite and cls in (complex, Decimal):
            require_finite(value, abs(value) if cls is complex else float(value))
        return value

    def pack(value: Any, depth: int) -> str:
        again = unpack(text := str(value), depth)
        has_a_zone = not isinstance(getattr(value, "tzinfo", None), datetime.timezone | None)
        if has_a_zone or (again != value and str(again) != text):
            raise Unfit(f"holds {brief(value)}, which would come back changed")
        return text

    return Form(pack, unpack)


def binary(cls: type) -> Form:
    """JSON has no bytes, and holds them as Base64."""
    return Form(
        lambda value, depth: bytes(value),
        lambda data, depth: cls(b64decode(data) if type(data) is str else expect(data, bytes)),
    )


def require_finite(value: object, *numbers: float) -> None:
    if not all(map(isfinite, numbers)):
        raise Unfit(f"holds {brief(value)}, and numbers must be finite")


def vector(cls: Any, finite: bool) -> Form:
    indices = range(number_count(cls))

    def pack(value: Any, depth: int) -> list[Any]:
        numbers = list(map(value.__getitem__, indices))
        if isfinite(sum(numbers)):
            return numbers
        require_finite(value, *numbers if finite else ())
        return [number if isfinite(number) else str(number) for number in numbers]

    def unpack(data: Any, depth: int) -> Any:
        if type(data) is not list or len(data) != len(indices):
            raise Unfit(f"does not have the {len(indices)} numbers of a {cls.__name__}")
        value = cls()
        value.set(*(data if finite else [float(n) if type(n) is str else n for n in data]))
        if finite and not sum(map(abs, data)) < 1e38:  # past that, single precision overflows
            require_finite(value, *value)
        return value

    return Form(pack, unpack)


def member_of(cls: Any) -> Form:
    """By name, so that the order and the values of an Enum's members may differ."""

    def unpack(data: Any, depth: int) -> Any:
        if type(data) is list and issubclass(cls, Flag):
            flags = cls(0)
            for name in data:
                flags |= unpack(expect(name, str), depth)
            return flags
        if expect(data, str) not in cls.__members__:
            raise Unfit(f"has {brief(data)}, which is not a member of {cls.__name__}")
        return cls[data]

    def pack(value: Any, depth: int) -> object:
        if value._name_ in cls.__members__:
            return value._name_
        names = [flag._name_ for flag in value] if isinstance(value, Flag) else None
        if names is None or unpack(names, depth) != value:
            raise Unfit(f"holds {brief(value)}, which has no name in {cls.__name__}")
        return names

    return Form(pack, unpack)


def record(
    cls: Any, fields: dict[str, Part], others: Part | None, defaults: Callable[[str], Any] | None
) -> Form:
    """An instance by its fields. Neither `__init__` nor `__post_init__` runs as it is read.

    `others` is for attributes that are not fields. With `defaults`, fields may come and go.
    """
    listed = [(name, part.bare, part.pack, part.unpack) for name, part in fields.items()]
    slots = {
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and "__slots__" in vars(base)
    }
    slots = {name for name in slots - {*fields} if not name.startswith(("__", "_attrs_"))}
    if trouble := _why_it_cannot_be_made(cls, fields):
        raise Unfit(f"cannot be encoded: {cls.__name__} {trouble}")
    make = _maker(cls)

    def pack(value: Any, depth: int) -> dict[str, Any]:
        depth, data = _deeper(depth), {}
        try:
            for name, bare, pack_field, _ in listed:
                item = getattr(value, name)
                data[name] = item if type(item) in bare else pack_field(item, depth)
            own = getattr(value, "__dict__", ())
            if slots or (own and own.keys() != data.keys()):
                for name in (*own, *(name for name in slots if hasattr(value, name))):
                    if name not in data and not _is_cache(cls, name):
                        if others is None or not is_free(name):
                            raise Unfit(
                                "is not a field. Make the class a dataclass, and declare it"
                            )
                        data[name] = others.pack(getattr(value, name), depth)
        except Unfit as error:
            raise error.inside(f".{name}") from None
        except AttributeError:
            raise Unfit("has not been set").inside(f".{name}") from None
        return data

    def is_free(name: str) -> bool:
        return name in slots or (cls.__dictoffset__ and not hasattr(cls, name))

    def unpack(data: Any, depth: int) -> Any:
        depth, values = _deeper(depth), {}
        expect(data, dict)
        try:
            for name, bare, _, unpack_field in listed:
                if name in data:
                    item = data[name]
                    values[name] = item if type(item) in bare else unpack_field(item, depth)
                elif defaults is None:
                    raise Unfit("is missing")
                else:
                    values[name] = defaults(name)
            for name in data.keys() - fields if defaults or len(data) != len(values) else ():
                if others is not None and is_free(name):
                    values[name] = others.unpack(data[name], depth)
                elif defaults is None:
                    raise Unfit("is not a field here")
        except Unfit as error:
            raise error.inside(f".{name!s:.50}") from None
        return make(values)

    return Form(pack, unpack)


def _why_it_cannot_be_made(cls: Any, fields: Iterable[str]) -> str:
    if issubclass(cls, list | dict | set | str | int | float | BaseException):
        return "is also a built-in type. Hold that in a field"
    if issubclass(cls, msgspec.Struct):
        return "is a Struct with a __post_init__, which would run again" * hasattr(
            cls, "__post_init__"
        )
    for name in () if issubclass(cls, tuple) else fields:
        kind = type(getattr_static(cls, name, None))
        if hasattr(kind, "__set__") and kind is not MemberDescriptorType:
            return f"sets {name} through a descriptor, which would run again"
    return ""


def _is_cache(cls: type, name: str) -> bool:
    is_pythons = name in ("__orig_class__", "_attrs_cached_hash")
    return is_pythons or isinstance(getattr(cls, name, None), cached_property)


def _maker(cls: Any) -> Callable[[dict[str, Any]], Any]:
    if issubclass(cls, tuple):
        return lambda values: tuple.__new__(cls, [values[name] for name in cls._fields])
    if issubclass(cls, msgspec.Struct):
        return lambda values: cls(**values)
    assign = object.__setattr__
    constructor = getattr(cls.__init__, "__code__", None)
    caches_hash = (
        constructor and "_attrs_cached_hash" in constructor.co_consts + constructor.co_names
    )

    def make(values: dict[str, Any]) -> Any:
        made = object.__new__(cls)
        for name, value in values.items():
            assign(made, name, value)
        if caches_hash:
            assign(made, "_attrs_cached_hash", None)
        return made

    return make

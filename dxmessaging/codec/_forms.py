"""How the values of one class become plain data, and are made from that data again."""

from __future__ import annotations

import datetime
from base64 import b64decode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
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

MAX_DEPTH = 32
Convert = Callable[[Any, int], Any]
"""Packs a value or unpacks its data. The second argument is the depth of nesting."""

Defaults = Callable[[str], Any]
"""Gives the default of the field with that name."""


class Form(NamedTuple):
    """The two conversions for one class."""

    pack: Convert
    unpack: Convert


class PartShape(Protocol):
    """What a form needs of the Shape of a collection's items, or of a field."""

    # The classes whose values are their own data, with nothing to check.
    bare: frozenset[type]

    def pack(self, value: Any, depth: int) -> Any: ...
    def unpack(self, data: Any, depth: int) -> Any: ...


class BadValue(Exception):
    """Says what is wrong. `place` grows as the error leaves each field and collection."""

    place = ""

    def inside(self, step: str) -> BadValue:
        self.place = step + self.place
        return self


def expect(data: Any, cls: type) -> Any:
    if type(data) is not cls:
        raise BadValue(f"has {brief(data)} in place of a {cls.__name__}")
    return data


def _deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise BadValue(f"is nested more than {MAX_DEPTH} deep, or holds itself")
    return depth + 1


def _convert_items(convert: Convert, part: PartShape, items: Any, depth: int) -> list[Any]:
    depth, converted = _deeper(depth), list(items)
    if not part.bare.issuperset(map(type, converted)):
        try:
            for index, item in enumerate(converted):
                converted[index] = convert(item, depth)
        except BadValue as error:
            raise error.inside(f"[{index}]") from None
    return converted


def sequence(cls: Any, part: PartShape) -> Form:
    return Form(
        lambda value, depth: _convert_items(part.pack, part, value, depth),
        lambda data, depth: cls(_convert_items(part.unpack, part, expect(data, list), depth)),
    )


def fixed_tuple(parts: Sequence[PartShape]) -> Form:
    def convert(converters: Sequence[Convert], items: Any, depth: int) -> list[Any]:
        if len(items) != len(converters):
            raise BadValue(f"has {len(items)} items, and is declared with {len(converters)}")
        depth, converted = _deeper(depth), list[Any]()
        try:
            converted.extend(
                converter(item, depth) for converter, item in zip(converters, items, strict=True)
            )
        except BadValue as error:
            raise error.inside(f"[{len(converted)}]") from None
        return converted

    packs, unpacks = [part.pack for part in parts], [part.unpack for part in parts]
    return Form(
        lambda value, depth: convert(packs, value, depth),
        lambda data, depth: tuple(convert(unpacks, expect(data, list), depth)),
    )


def _mapping(
    cls: Any, keys: PartShape, part_at: Callable[[Any], PartShape], required: Any = ()
) -> Form:
    """A mapping as a list of pairs. `part_at` gives the shape of the value at a key."""

    def convert(pairs: Any, depth: int, is_packing: bool) -> list[list[Any]]:
        depth, converted = _deeper(depth), []
        for key, value in pairs:
            try:
                part = part_at(key)
                if is_packing:
                    converted.append([keys.pack(key, depth), part.pack(value, depth)])
                else:
                    converted.append([keys.unpack(key, depth), part.unpack(value, depth)])
            except BadValue as error:
                raise error.inside(f"[{brief(key)}]") from None
        if required and (missing := required - {key for key, _ in converted}):
            raise BadValue(f"lacks {min(missing)!r}")
        return converted

    def unpack(data: Any, depth: int) -> Any:
        pairs: Any = convert([expect(pair, list) for pair in expect(data, list)], depth, False)
        return cls(dict(pairs))

    return Form(lambda value, depth: convert(value.items(), depth, True), unpack)


def typed_dict(keys: PartShape, parts: dict[str, PartShape], required: frozenset[str]) -> Form:
    def part_at(key: Any) -> PartShape:
        if type(key) is not str or key not in parts:
            raise BadValue("is not a key of its TypedDict")
        return parts[key]

    return _mapping(dict, keys, part_at, required)


_FACTORIES = {cls.__name__: cls for cls in (bool, int, float, str, list, set, dict)}
MAPPINGS = (dict, OrderedDict, Counter, defaultdict)
COLLECTIONS = (list, tuple, set, frozenset, deque, *MAPPINGS)


def collection(cls: type, parts: Sequence[PartShape]) -> Form:
    """A built-in collection. `parts` convert its items, or its keys and its values."""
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
            raise BadValue(f"is a defaultdict of {brief(factory)}, which is not data. Use a dict")
        return [pairs.pack(value, depth), factory.__name__]

    return Form(
        pack, lambda data, depth: defaultdict(_FACTORIES[data[1]], pairs.unpack(data[0], depth))
    )


def _fraction(text: str) -> Fraction:
    # Fraction's own parser would work out "1e999999999".
    return Fraction(*map(int, text.split("/")))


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
            raise BadValue(f"holds {brief(value)}, which would come back changed")
        return text

    return Form(pack, unpack)


def binary(cls: type) -> Form:
    """Bytes or a bytearray. JSON has no bytes, and holds them as Base64."""
    return Form(
        lambda value, depth: bytes(value),
        lambda data, depth: cls(b64decode(data) if type(data) is str else expect(data, bytes)),
    )


def require_finite(value: object, *numbers: float) -> None:
    if not all(map(isfinite, numbers)):
        raise BadValue(f"holds {brief(value)}, and numbers must be finite")


def vector(cls: Any, finite: bool) -> Form:
    """One of Panda3D's vectors, as a list of numbers. NaN and infinity are written as text."""
    indices = range(number_count(cls))

    def pack(value: Any, depth: int) -> list[Any]:
        numbers = list(map(value.__getitem__, indices))
        if isfinite(sum(numbers)):
            return numbers
        require_finite(value, *numbers if finite else ())
        return [number if isfinite(number) else str(number) for number in numbers]

    def unpack(data: Any, depth: int) -> Any:
        if type(data) is not list or len(data) != len(indices):
            raise BadValue(f"does not have the {len(indices)} numbers of a {cls.__name__}")
        value = cls()
        value.set(*(data if finite else [float(n) if type(n) is str else n for n in data]))
        # Past 1e38, single precision may overflow.
        if finite and not sum(map(abs, data)) < 1e38:
            require_finite(value, *value)
        return value

    return Form(pack, unpack)


def enum_member(cls: Any, advice_on: Callable[[str], str]) -> Form:
    """An Enum's member by its name, so that the order and the values of the members may differ."""

    def unpack(data: Any, depth: int) -> Any:
        if type(data) is list and issubclass(cls, Flag):
            flags = cls(0)
            for name in data:
                flags |= unpack(expect(name, str), depth)
            return flags
        if expect(data, str) not in cls.__members__:
            advice = advice_on(f"{cls.__name__}.{data}")
            raise BadValue(f"has {brief(data)}, which is not a member of {cls.__name__}{advice}")
        return cls[data]

    def pack(value: Any, depth: int) -> object:
        if value._name_ in cls.__members__:
            return value._name_
        names = [flag._name_ for flag in value] if isinstance(value, Flag) else None
        if names is None or unpack(names, depth) != value:
            raise BadValue(f"holds {brief(value)}, which has no name in {cls.__name__}")
        return names

    return Form(pack, unpack)


def record(
    cls: Any, fields: Mapping[str, PartShape], extras: PartShape | None, defaults: Defaults | None
) -> Form:
    """An instance by its fields. Neither `__init__` nor `__post_init__` runs when it is read.

    `extras` converts attributes that are not fields. With `defaults`, fields may come and go.
    """
    if trouble := _why_it_cannot_be_made(cls, fields):
        raise BadValue(f"cannot be encoded: {cls.__name__} {trouble}")
    return Form(
        _record_packer(cls, fields, extras), _record_unpacker(cls, fields, extras, defaults)
    )


def _record_packer(cls: Any, fields: Mapping[str, PartShape], extras: PartShape | None) -> Convert:
    """Makes the function that turns an instance into a dict of its attributes."""
    listed = [(name, part.bare, part.pack) for name, part in fields.items()]
    slots = _extra_slots(cls, fields)

    def pack(value: Any, depth: int) -> dict[str, Any]:
        """Packs the fields, and then any other attribute that is not a cache."""
        depth, data = _deeper(depth), {}
        try:
            for name, bare, pack_field in listed:
                item = getattr(value, name)
                data[name] = item if type(item) in bare else pack_field(item, depth)
            own = getattr(value, "__dict__", ())
            if slots or (own and own.keys() != data.keys()):
                for name in (*own, *(name for name in slots if hasattr(value, name))):
                    if name not in data and not _is_cache(cls, name):
                        if extras is None or not _can_hold_extra(cls, slots, name):
                            raise BadValue(
                                "is not a field. Make the class a dataclass, and declare it"
                            )
                        data[name] = extras.pack(getattr(value, name), depth)
        except BadValue as error:
            raise error.inside(f".{name}") from None
        except AttributeError:
            raise BadValue("has not been set").inside(f".{name}") from None
        return data

    return pack


def _record_unpacker(
    cls: Any, fields: Mapping[str, PartShape], extras: PartShape | None, defaults: Defaults | None
) -> Convert:
    """Makes the function that builds an instance from a dict of its attributes."""
    listed = [(name, part.bare, part.unpack) for name, part in fields.items()]
    slots, make = _extra_slots(cls, fields), _maker(cls)

    def unpack(data: Any, depth: int) -> Any:
        """Unpacks the fields, and then any other attribute that the class can hold."""
        depth, values = _deeper(depth), {}
        expect(data, dict)
        try:
            for name, bare, unpack_field in listed:
                if name in data:
                    item = data[name]
                    values[name] = item if type(item) in bare else unpack_field(item, depth)
                elif defaults is None:
                    raise BadValue("is missing")
                else:
                    values[name] = defaults(name)
            if defaults or len(data) != len(values):
                for name in data.keys() - fields:
                    if extras is not None and _can_hold_extra(cls, slots, name):
                        values[name] = extras.unpack(data[name], depth)
                    elif defaults is None:
                        raise BadValue("is not a field here")
        except BadValue as error:
            raise error.inside(f".{name!s:.50}") from None
        return make(values)

    return unpack


def _extra_slots(cls: Any, fields: Iterable[str]) -> set[str]:
    """The slots that are not fields, and belong neither to Python nor to attrs."""
    slots = {
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and "__slots__" in vars(base)
    }
    return {name for name in slots - {*fields} if not name.startswith(("__", "_attrs_"))}


def _can_hold_extra(cls: Any, slots: set[str], name: str) -> bool:
    """Whether an instance has room for the attribute, without hiding one of its class's."""
    return name in slots or (cls.__dictoffset__ != 0 and not hasattr(cls, name))


def _why_it_cannot_be_made(cls: Any, fields: Iterable[str]) -> str:
    if issubclass(cls, list | dict | set | str | int | float | BaseException):
        return "is also a built-in type. Hold that in a field"
    if issubclass(cls, msgspec.Struct):
        has_hook = hasattr(cls, "__post_init__")
        return "is a Struct with a __post_init__, which would run again" if has_hook else ""
    for name in () if issubclass(cls, tuple) else fields:
        kind = type(getattr_static(cls, name, None))
        if hasattr(kind, "__set__") and kind is not MemberDescriptorType:
            return f"sets {name} through a descriptor, which would run again"
    return ""


def _is_cache(cls: type, name: str) -> bool:
    is_internal = name in ("__orig_class__", "_attrs_cached_hash")
    return is_internal or isinstance(getattr(cls, name, None), cached_property)


def _maker(cls: Any) -> Callable[[dict[str, Any]], Any]:
    """Makes the function that builds an instance from its values, without the game's code."""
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

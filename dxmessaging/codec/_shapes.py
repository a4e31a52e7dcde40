"""What one annotation allows, and the plain data for each such value.

None, bools, numbers, text and lists are their own data. Any other value is `{tag: data}`, where the
tag names its class. So a value comes back as the class that it was, whatever was declared.
"""

from __future__ import annotations

import dataclasses
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import timedelta
from enum import Enum
from functools import partial
from math import isfinite
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, is_typeddict

import msgspec

from .._core.text import brief
from .._core.values import field_names, is_vector
from . import _forms as forms
from ._classes import (
    Nodes,
    alternatives,
    annotations_of,
    classes_named,
    full_name,
    is_enum_or_record,
)
from ._forms import BadValue, Convert, Form, expect

_SCALARS = (NoneType, bool, str, int, float)
_SIMPLE = (bytes, bytearray, timedelta, *forms.AS_TEXT)
_BY_TAG = {cls.__name__: cls for cls in (int, float, *_SIMPLE, *forms.COLLECTIONS)}
_NODE = "node"


class Shapes:
    """One codec's cache: a Shape for each annotation, and a Form for each Enum or record."""

    def __init__(self, nodes: Callable[[], Nodes], finite: bool, stored: bool) -> None:
        self.nodes, self.finite, self.stored = nodes, finite, stored
        self._shapes: dict[object, Shape] = {}
        self.records: dict[type, Form] = {}

    def of(self, annotation: Any) -> Shape:
        try:
            return self._shapes.get(annotation) or self._shapes.setdefault(
                annotation, Shape(self, annotation)
            )
        # The annotation has metadata that cannot be hashed.
        except TypeError:
            return Shape(self, annotation)

    def record(self, cls: Any) -> Form:
        if (form := self.records.get(cls)) is not None:
            return form
        if issubclass(cls, Enum):
            form = forms.enum_member(cls, lambda name: self.nodes().advice_on(name))
        elif (names := field_names(cls)) is None:
            raise BadValue("cannot be encoded: make it a dataclass with typed fields")
        else:
            fields = {name: self.of(hint) for name, hint in annotations_of(cls, names).items()}
            has_post_init = hasattr(cls, "__post_init__") or hasattr(cls, "__attrs_post_init__")
            extras = self.of(Any) if has_post_init or self.stored else None
            defaults = partial(_default_of, cls) if self.stored else None
            form = forms.record(cls, fields, extras, defaults)
            if self.stored:
                form = Form(form.pack, partial(self._unpack_stored, cls, {*fields}, form))
        return self.records.setdefault(cls, form)

    def _unpack_stored(self, cls: type, names: set[str], form: Form, data: Any, depth: int) -> Any:
        if type(data) is dict and data.keys() != names:
            self.nodes().check_fields(cls, data)
        return form.unpack(data, depth)


def _default_of(cls: Any, name: str) -> Any:
    field: Any = getattr(cls, "__dataclass_fields__", {}).get(name)
    if field and field.default is not dataclasses.MISSING:
        return field.default
    if field and field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if name in getattr(cls, "_field_defaults", ()):
        return cls._field_defaults[name]
    raise BadValue("is missing, and has no default")


class Shape:
    """Packs and unpacks the values that one annotation allows."""

    def __init__(self, shapes: Shapes, annotation: Any) -> None:
        self._shapes = shapes
        plain_name = "" if get_args(annotation) else getattr(annotation, "__name__", "")
        self._name = plain_name or str(annotation).replace("typing.", "")
        self._options = options = list(alternatives(annotation))
        bases: list[Any] = [
            dict if is_typeddict(each) else get_origin(each) or each for each in options
        ]
        self._bases: list[Any] = [
            None if base is Annotated or not isinstance(base, type) else base for base in bases
        ]
        self._scalars = {cls for cls in _SCALARS if self._options_for(cls)}
        if object not in options:
            # A bool is a wrong type for an int field, although Python counts it as an int.
            self._scalars -= {bool} - {*options}
        self.bare = frozenset(self._scalars - {int, float})
        self._by_class: dict[type, tuple[str, Form]] = {}
        self._by_tag: dict[str, Form] = {}
        self._class_by_tag: dict[str, type] = {}

    def _options_for(self, cls: type) -> list[Any]:
        return [
            option
            for option, base in zip(self._options, self._bases, strict=True)
            if base is not None and (type.__subclasscheck__(base, cls) or _fits_loosely(cls, base))
        ]

    def pack(self, value: Any, depth: int) -> Any:
        """The value as plain data. This runs for each field, so the common cases are inline."""
        cls = type(value)
        if cls in self._scalars:
            if cls is int and not -(2**63) <= value < 2**64:
                return {"int": hex(self._allow_extreme(value))}
            if cls is float and not isfinite(value):
                return {"float": str(self._allow_extreme(value))}
            return value
        if self._shapes.stored and cls not in _SCALARS:
            if (name := (nodes := self._shapes.nodes()).stored_name(value)) is not None:
                self._require_fit(value)
                return {_NODE: name}
            if cls is set or cls is frozenset:
                tag, form = self._by_class.get(cls) or self._learn_class(cls, value)
                return {tag: form.pack(nodes.in_order(value), depth)}
        if (known := self._by_class.get(cls)) is None:
            if cls in _SCALARS:
                return self._convert_scalar(value)
            if cls.__module__ == "numpy" and (scalar := _numpy_scalar(value)) is not None:
                return self.pack(scalar, depth)
            if isinstance(value, (nodes := self._shapes.nodes()).types):
                return {_NODE: nodes.name_in_field(self._require_fit(value))}
            known = self._learn_class(cls, value)
        tag, form = known
        data = form.pack(value, depth)
        return data if cls is list else {tag: data}

    def unpack(self, data: Any, depth: int) -> Any:
        """The value for plain data, which cannot be trusted."""
        cls = type(data)
        if cls in self._scalars:
            return self._allow_extreme(data) if cls is float and not isfinite(data) else data
        if cls in _SCALARS:
            return self._convert_scalar(data)
        if cls is list:
            tag, inner = "list", data
        elif cls is dict and len(data) == 1:
            ((tag, inner),) = data.items()
        else:
            raise self._type_error(data)
        if (form := self._by_tag.get(tag)) is None:
            if tag == _NODE:
                return self._node_named(inner)
            if tag in ("int", "float") and _BY_TAG[tag] in self._scalars:
                number = int(inner, 16) if tag == "int" else float(expect(inner, str))
                return self._allow_extreme(number)
            form = self._by_tag[tag] = self._form_of(self._class_tagged(expect(tag, str)))
        try:
            return form.unpack(inner, depth)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise BadValue(f"is not a whole {tag}: {brief(error)}") from None

    def _allow_extreme(self, number: Any) -> Any:
        """Returns an int of over 64 bits, a NaN or an infinity, if this codec allows that."""
        if type(number) is int and not self._shapes.stored:
            raise BadValue(f"holds an int of {number.bit_length():,} bits, and the limit is 64")
        if type(number) is float and self._shapes.finite:
            forms.require_finite(number, number)
        return number

    def _convert_scalar(self, value: Any) -> Any:
        """For a scalar of an undeclared class: an int for a float, a Literal, or a limited type."""
        for option in self._options:
            if option is float and type(value) is int and abs(value) <= 2**53:
                return float(value)
            if get_origin(option) is Literal and any(
                type(each) is type(value) and each == value for each in get_args(option)
            ):
                return value
        return self._shape_within_limits(value).pack(value, 0)

    def _shape_within_limits(self, value: Any) -> Shape:
        """The shape inside an annotation with msgspec's limits, if the value keeps the limits."""
        for option in self._options:
            if get_origin(option) is Annotated:
                try:
                    msgspec.convert(value, option)
                except (msgspec.ValidationError, TypeError):
                    continue
                return self._shapes.of(get_args(option)[0])
        raise self._type_error(value)

    def _node_named(self, name: object) -> object:
        nodes = self._shapes.nodes()
        wanted = [base for base in self._bases if base and issubclass(base, nodes.types)]
        return self._require_fit(nodes.find(name, wanted[0] if len(wanted) == 1 else object))

    def _require_fit(self, value: object) -> object:
        fits = self._shapes.nodes().fits
        for base in self._bases:
            if base and (fits(value, base) or _fits_loosely(type(value), base)):
                return value
        if self._shapes.stored and any(get_origin(each) is Annotated for each in self._options):
            self._shape_within_limits(value)
            return value
        raise self._type_error(value)

    def class_of(self, data: Any) -> type:
        """The class that `unpack` would make for a collection, a vector or a dataclass."""
        (tag,) = ("list",) if type(data) is list else expect(data, dict)
        if tag not in self._class_by_tag:
            self._class_by_tag[tag] = self._class_tagged(tag)
        return self._class_by_tag[tag]

    def _type_error(self, value: object) -> BadValue:
        found = f"{brief(value)}, a {type(value).__name__}"
        return BadValue(f"holds {found}, and is declared as {self._name}")

    def _learn_class(self, cls: Any, value: object) -> tuple[str, Form]:
        """Finds and caches the class's form, and the shortest tag that leads back to the class."""
        form = self._form_of(cls, value)
        tags = [full_name(cls)]
        if not is_enum_or_record(cls) or object not in self._bases:
            tags.insert(0, cls.__name__)
        for tag in tags:
            if tag != _NODE and self._classes_tagged(tag) == [cls]:
                return self._by_class.setdefault(cls, (tag, form))
        if object in self._bases and field_names(cls) is not None and not self._shapes.stored:
            raise BadValue(
                f"holds a {cls.__name__}, which its type does not name. Declare it there"
            )
        raise BadValue(f"holds a {cls.__name__}, whose name now means another class")

    def _classes_tagged(self, tag: str) -> list[Any]:
        engine_class = vars(sys.modules.get("panda3d.core", sys)).get(tag)
        if isinstance(engine_class, type) and is_vector(engine_class):
            return [engine_class]
        if tag in _BY_TAG:
            return [_BY_TAG[tag]]
        return [*filter(is_enum_or_record, classes_named(tag, *self._allowed_bases()))]

    def _allowed_bases(self) -> list[type]:
        """The classes that unpacking may make. Their subclasses are allowed too."""
        loose = object if self._shapes.stored else Enum
        bases = [loose if base is object else base for base in self._bases if base]
        for option in self._options:
            if get_origin(option) is Literal:
                bases += [type(each) for each in get_args(option) if isinstance(each, Enum)]
        return bases

    def _class_tagged(self, tag: str) -> Any:
        if len(found := self._classes_tagged(tag)) != 1:
            raise BadValue(
                f"holds a {brief(tag)}, and {len(found) or 'no'} classes of that name fit "
                f"{self._name}{self._shapes.nodes().advice_on(re.split('[:.]', tag)[-1])}"
            )
        return found[0]

    def _form_of(self, cls: Any, value: object = ...) -> Form:
        """Chooses the form for a class, or raises BadValue. `value` is only for the error."""
        shapes, options = self._shapes, self._options_for(cls)
        if not options:
            return self._limited_form(cls, value)
        if cls in forms.COLLECTIONS:
            return _best_of([self._collection(cls, option) for option in options])
        if cls in forms.AS_TEXT:
            return forms.as_text(cls, shapes.finite)
        if cls is timedelta:
            return Form(
                lambda span, depth: [span.days, span.seconds, span.microseconds],
                lambda data, depth: timedelta(*data),
            )
        if cls in (bytes, bytearray):
            return forms.binary(cls)
        if is_vector(cls) and cls.__module__ == "panda3d.core":
            return forms.vector(cls, shapes.finite)
        if not is_enum_or_record(cls):
            raise BadValue(
                f"holds a {cls.__name__}, which is not data. Use numbers, text, vectors, Enums, "
                "dataclasses, collections of those, or the nodes of a scene"
            )
        if field_names(cls) and cls.__eq__ is object.__eq__ and not shapes.stored:
            raise BadValue(f"holds a {cls.__name__}, which is one object and would be copied")
        return shapes.record(cls)

    def _limited_form(self, cls: Any, value: object) -> Form:
        """The form for a Literal of Enum members, or for a collection with msgspec's limits."""
        for option in self._options:
            origin, (first, *rest) = get_origin(option), get_args(option) or [None]
            if origin is Literal and cls in map(type, allowed := [first, *rest]):
                return _checked(self._shapes.record(cls), partial(self._require_among, allowed))
            if origin is Annotated and (inner := self._shapes.of(first))._options_for(cls):
                return _checked(inner._form_of(cls), self._shape_within_limits)
        raise self._type_error(cls if value is ... else value)

    def _require_among(self, allowed: list[object], value: object) -> None:
        if value not in allowed:
            raise self._type_error(value)

    def _collection(self, cls: type, option: Any) -> Form:
        shape_of, arguments = self._shapes.of, get_args(option)
        if is_typeddict(option) and cls is not dict:
            raise BadValue(f"holds a {cls.__name__}, and a TypedDict is a plain dict")
        if is_typeddict(option):
            parts: Any = {name: shape_of(hint) for name, hint in annotations_of(option).items()}
            return forms.typed_dict(shape_of(str), parts, option.__required_keys__)
        if get_origin(option) is tuple and arguments[-1:] != (...,) and hasattr(option, "__args__"):
            return forms.fixed_tuple([*map(shape_of, arguments)])
        if issubclass(cls, Mapping) and len(arguments) == 1:
            arguments += (int if cls is Counter else Any,)
        return forms.collection(cls, [*map(shape_of, (*arguments, Any, Any)[:2])])


def _numpy_scalar(value: Any) -> object:
    """Python's own bool, number or text for one of numpy's. None for any other value."""
    if getattr(value, "ndim", None) != 0 or value.dtype.kind not in "biufU":
        return None
    return scalar if type(scalar := value.item()) in _SCALARS else None


def _fits_loosely(cls: type, base: Any) -> bool:
    """Whether `cls` fits without inheriting: an abstract base, or a point for a vector."""
    if is_vector(base) and is_vector(cls):
        family = ("LVecBase", "LVector", "LPoint")
        return bool(base.__name__.startswith(family) and base.__name__[-2:] == cls.__name__[-2:])
    return base.__module__ in ("collections.abc", "numbers") and issubclass(cls, base)


def _checked(form: Form, check: Callable[[Any], object]) -> Form:
    def pack(value: Any, depth: int) -> Any:
        check(value)
        return form.pack(value, depth)

    def unpack(data: Any, depth: int) -> Any:
        check(value := form.unpack(data, depth))
        return value

    return Form(pack, unpack)


def _best_of(choices: list[Form]) -> Form:
    """One form for a union such as `list[int] | list[float]`.

    The shortest result is chosen, because there no int has become a float.
    """
    if len(choices) == 1:
        return choices[0]

    def convert(converters: list[Convert], given: Any, depth: int) -> Any:
        results, errors = [], []
        for converter in converters:
            try:
                results.append(converter(given, depth))
            except BadValue as error:
                errors.append(error)
        if not results:
            raise errors[0]
        return min(results, key=lambda result: len(repr(result)))

    return Form(
        partial(convert, [form.pack for form in choices]),
        partial(convert, [form.unpack for form in choices]),
    )

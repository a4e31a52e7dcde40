"""A class's fields and their types as text, by which two builds are compared."""

from __future__ import annotations

import dataclasses
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin, is_typeddict

from .._core.values import field_names
from ._classes import CodecError, alternatives, annotations_of, is_enum_or_record


def shape_of(cls: type) -> str:
    """A class's fields and their types, as text. Raises CodecError if the class is not data."""
    if not is_enum_or_record(cls):
        raise CodecError(
            f"{cls.__name__} cannot be encoded: make it a dataclass with typed fields."
        )
    return _outline(cls, ())


def _outline(annotation: Any, enclosing: tuple[Any, ...]) -> str:
    if annotation in enclosing:
        return "itself"
    return " | ".join(
        sorted(_outline_option(each, (*enclosing, annotation)) for each in alternatives(annotation))
    )


def _outline_option(option: Any, enclosing: tuple[Any, ...]) -> str:
    """The text for one member of a union. `enclosing` holds the annotations around that member."""
    cls, arguments = get_origin(option) or option, get_args(option)
    name = getattr(cls, "__name__", str(cls))
    if cls is Annotated:
        return _outline(arguments[0], enclosing)
    if cls is Literal:
        return repr(sorted(repr(getattr(each, "name", each)) for each in arguments))
    if isinstance(cls, type) and issubclass(cls, Enum):
        return f"{name}{sorted(cls.__members__)}"
    if isinstance(cls, type) and ((names := field_names(cls)) is not None or is_typeddict(cls)):
        if len(enclosing) > 1 and dataclasses.is_dataclass(cls) and cls.__eq__ is object.__eq__:
            raise CodecError(
                f"{enclosing[0].__name__} cannot be encoded: a {name} is one object, and would be "
                "copied. Send its node."
            )
        hints = sorted(annotations_of(cls, names).items())
        fields = [f"{field}: {_outline(hint, enclosing)}" for field, hint in hints]
        return f"{name}({', '.join(fields)})"
    inner = [each for each in arguments if not isinstance(each, list)]
    return f"{name}[{', '.join(_outline(each, enclosing) for each in inner)}]" if inner else name

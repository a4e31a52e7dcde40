"""What the codec knows of classes: their fields, and how a class is named and found again."""

from __future__ import annotations

import sys
import types
import typing
from collections.abc import Iterator
from enum import Enum
from typing import Annotated, Any, ClassVar, Final, NewType, TypeVar, Union, get_args, get_origin

import msgspec

from .._core.errors import AddressError, MessagingError
from .._core.values import field_names


class CodecError(MessagingError):
    """A value would not be read back unchanged, or bytes do not make a value."""


class Nodes:
    """How an engine's objects are named as addresses and in fields. The base class knows none."""

    types: tuple[type, ...] = ()
    """The classes of the engine's objects."""

    def name(self, node: Any) -> object:
        """Plain data from which `find` gets the node again, as an address."""
        raise NotImplementedError

    def name_in_field(self, node: Any) -> object:
        """As `name`, for a field, where the node must also come back as the same sort of object."""
        return self.name(node)

    def find(self, name: Any, cls: type | None) -> object:
        """The node, as an address or for a field of class `cls`. The name cannot be trusted."""
        raise AddressError("It names a node, and this end does not share a scene.")

    def find_text(self, text: str) -> object:
        """What an address that arrives as text stands for."""
        return text

    def fits(self, found: object, cls: type) -> bool:
        """Whether an object that `find` gave may go into a field of class `cls`."""
        return isinstance(found, cls)

    def stored_name(self, value: Any) -> object:
        """For a file: a name for any value, such as a list that two objects share. Or None."""
        return None

    def advice_on(self, name: str) -> str:
        """For a file: the end of the error for a class or an Enum's member that is not here."""
        return ""

    def check_fields(self, cls: type, fields: dict[str, Any]) -> None:
        """For a file: told of a record's saved fields when they differ from its class's."""

    def in_order(self, items: Any) -> Any:
        """For a file: the items of a set, in an order that each run repeats."""
        return items


def is_enum_or_record(cls: type) -> bool:
    """Whether the codec writes the class's values by the names of members or of fields."""
    return issubclass(cls, Enum) or field_names(cls) is not None


def annotations_of(cls: Any, names: tuple[str, ...] | None = None) -> dict[str, Any]:
    """The annotations of the named fields, or of all fields. An undeclared field is Any."""
    try:
        hints = typing.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        raise CodecError(
            f"The types of {cls.__name__}'s fields cannot be read: {error}. Define them at the "
            "top of its module, and not only for type checking."
        ) from None
    return hints if names is None else {name: hints.get(name, Any) for name in names}


def alternatives(annotation: Any) -> Iterator[Any]:
    """The members of a union, without aliases and the like."""
    origin = get_origin(annotation)
    if origin is Union or origin is types.UnionType:
        for member in get_args(annotation):
            yield from alternatives(member)
    elif origin in (Final, ClassVar, typing.Required, typing.NotRequired) or (
        origin is Annotated and not any(type(x) is msgspec.Meta for x in annotation.__metadata__)
    ):
        yield from alternatives(get_args(annotation)[0])
    elif isinstance(annotation, NewType):
        yield from alternatives(annotation.__supertype__)
    elif isinstance(annotation, TypeVar):
        yield from alternatives(annotation.__bound__ or Any)
    elif type(alias := origin or annotation).__name__ == "TypeAliasType":
        yield from alternatives(alias.__value__)
    elif (
        annotation is Any or annotation is Final or isinstance(annotation, str | typing.ForwardRef)
    ):
        yield object
    else:
        yield types.NoneType if annotation is None else annotation


def full_name(cls: type) -> str:
    """The text from which `classes_named` finds the class."""
    return f"{cls.__module__}:{cls.__qualname__}"


def classes_named(name: str, *bases: type) -> list[Any]:
    """The classes among `bases` and their subclasses that a plain or a full name may mean.

    Nothing is imported. The module only decides among classes of one name, since one run may import
    what another runs as a script.
    """
    module, _, qualified = name.rpartition(":")
    # A search of all classes takes milliseconds, so first look where the class was defined.
    at_home: Any = getattr(sys.modules.get(module), "__dict__", {}).get(qualified)
    is_that_class = issubclass(type(at_home), type) and full_name(at_home) == name
    if is_that_class and any(base is each for base in bases for each in at_home.__mro__):
        return [at_home]
    found: dict[str, type] = {}
    seen, to_visit = set(map(id, bases)), list(bases)
    for cls in to_visit:
        if (cls.__qualname__ if module else cls.__name__) == qualified:
            # The newest class wins, since `slots=True` makes a dataclass twice.
            found[full_name(cls)] = cls
        children: list[type] = type.__subclasses__(cls)
        for child in children:
            if id(child) not in seen:
                seen.add(id(child))
                to_visit.append(child)
    found |= {full_name(cls): cls for cls in bases if full_name(cls) in found}
    return [found[name]] if name in found else [*found.values()]

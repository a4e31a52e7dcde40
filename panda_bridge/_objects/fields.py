"""The fields of a component class and their types."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from dataclasses import dataclass
from functools import reduce
from inspect import Parameter
from operator import or_
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin, get_type_hints

from dxmessaging._for_bridge import signature_of

from .component import MessageAwareComponent

_INFERRED = (bool, int, float, str)


@dataclass(frozen=True, eq=False)
class Field:
    """The `name` and `annotation` of a component's constructor parameter or public attribute.

    A parameter `is_argument`, and is `required` if it has no default.
    """

    name: str
    annotation: Any  # text, if it names something that its module does not define at run time
    is_argument: bool
    required: bool


def fields_of(component: type[MessageAwareComponent] | MessageAwareComponent) -> list[Field]:
    """A class's constructor parameters and typed public attributes; an instance's others too."""
    cls = component if isinstance(component, type) else type(component)
    types: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base is not MessageAwareComponent:
            types |= {
                name: type(v)
                for name, v in vars(base).items()
                if type(v) in _INFERRED and name not in types
            }
        module = vars(sys.modules[base.__module__]) if base.__module__ in sys.modules else {}
        for name, annotation in annotations_of(base).items():
            types[name] = _resolve(annotation, module)
    types["enabled"] = bool
    for name, value in () if cls is component else vars(component).items():
        types.setdefault(name, type(value))
    fields = {}
    for name, parameter in signature_of(cls).parameters.items():
        if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            required = parameter.default is Parameter.empty
            if name in types and (
                dataclasses.is_dataclass(cls) or parameter.annotation is Parameter.empty
            ):
                annotation = types[name]
            elif parameter.annotation is not Parameter.empty:
                module = getattr(inspect.unwrap(cls.__init__), "__globals__", {})
                annotation = _resolve(parameter.annotation, module)
            else:
                annotation = (
                    type(parameter.default)
                    if type(parameter.default) in _INFERRED
                    else "unannotated value"
                )
            fields[name] = Field(name, annotation, True, required)
    for name, annotation in types.items():
        if not name.startswith("_") and ClassVar not in (annotation, get_origin(annotation)):
            fields.setdefault(name, Field(name, annotation, False, False))
    return list(fields.values())


def _resolve(annotation: Any, module: dict[str, Any]) -> Any:
    """One at a time, so that a name imported only for type checkers spoils only its own field."""
    if isinstance(annotation, dataclasses.InitVar):
        annotation = annotation.type
    if isinstance(annotation, str) and annotation.partition("[")[0].endswith("ClassVar"):
        return ClassVar
    if get_origin(annotation) is ClassVar:
        return ClassVar
    try:
        holder = SimpleNamespace(__annotations__={"field": annotation})
        return _without_aliases(get_type_hints(holder, module)["field"])
    except (NameError, TypeError, AttributeError, RecursionError):
        annotation = getattr(annotation, "__forward_arg__", annotation)
        return f"{annotation}, which is not defined at run time in the component's module"


def annotations_of(cls: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        return get_annotations(cls, format=Format.FORWARDREF)
    return inspect.get_annotations(cls)


def _without_aliases(annotation: Any) -> Any:
    """`type Speed = float` is a float, also inside a list or a union."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if type(origin or annotation).__name__ == "TypeAliasType":
        value = (origin or annotation).__value__
        return _without_aliases(value[arguments] if arguments else value)
    if origin is Annotated:
        return _without_aliases(arguments[0])
    plain = tuple(map(_without_aliases, arguments))
    if plain == arguments:
        return annotation
    return reduce(or_, plain) if origin in (Union, UnionType) else origin[plain]

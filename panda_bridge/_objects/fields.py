"""The fields of a component class and their types."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from dataclasses import dataclass
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, ClassVar, get_origin, get_type_hints

from .component import MessageAwareComponent

_INFERRED = (bool, int, float, str)


@dataclass(frozen=True, eq=False)
class Field:
    """A value of a component: a parameter of its constructor, or a public attribute."""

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
        for name, annotation in inspect.get_annotations(base).items():
            types[name] = _resolve(annotation, module)
    types["enabled"] = bool
    for name, value in () if cls is component else vars(component).items():
        types.setdefault(name, type(value))
    fields = {}
    for name, parameter in inspect.signature(cls).parameters.items():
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
        return get_type_hints(holder, module)["field"]
    except (NameError, TypeError, AttributeError):
        return f"{annotation}, which is not defined at run time in the component's module"

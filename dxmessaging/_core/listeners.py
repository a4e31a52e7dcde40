"""What a listener must look like: how many arguments it takes, and what it is called."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from types import FunctionType, MethodType
from typing import Any

from .callers import ActsForTheGame
from .text import brief

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_MOST_REMEMBERED = 4096
_arities: dict[object, int] = {}


def signature_of(function: Callable[..., object], follow_wrapped: bool = True) -> inspect.Signature:
    """As `inspect.signature`, but an annotation may name what is imported only for typing."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def arity_of(listener: Callable[..., object]) -> int:
    """How many of (message, address) a listener is given. Raises TypeError if it fits no form."""
    function = listener.__func__ if type(listener) is MethodType else listener
    if (
        type(function) is not FunctionType
        or function.__kwdefaults__
        or hasattr(function, "__wrapped__")
        or hasattr(function, "__signature__")
    ):
        return _read_arity(listener)
    # Reading a signature costs ten times the rest of a registration.
    shape = (function.__code__, len(function.__defaults__ or ()), function is listener)
    arity = _arities.get(shape)
    if arity is None:
        if len(_arities) > _MOST_REMEMBERED:
            _arities.clear()
        arity = _arities[shape] = _read_arity(listener)
    return arity


def _read_arity(listener: Callable[..., object]) -> int:
    """How many arguments a listener takes, from 0 to 2. Raises if it cannot be a listener."""
    if not callable(listener):
        raise TypeError(
            f"A listener must be callable, not {brief(listener)}. "
            "Pass the function without calling it."
        )
    _reject_deferred(listener)
    try:
        signature = signature_of(listener, follow_wrapped=False)
        if any(p.kind is Parameter.VAR_POSITIONAL for p in signature.parameters.values()):
            signature = signature_of(listener)  # a decorator that passes everything on
    except (TypeError, ValueError):
        raise TypeError(
            f"The signature of {name_of(listener)} cannot be read. Wrap it in a lambda that says "
            "what it takes, such as `lambda: node.hide()`."
        ) from None
    parameters = signature.parameters.values()
    required = [p for p in parameters if p.default is Parameter.empty]
    arity = sum(p.kind in _POSITIONAL for p in required)
    if arity > 2 or any(p.kind is Parameter.KEYWORD_ONLY for p in required):
        raise TypeError(
            f"{name_of(listener)}{signature} cannot be a listener. It must be callable as f(), "
            "f(message) or f(message, address): give its other parameters defaults."
        )
    first = next(iter(parameters), None)
    return 1 if first and first.kind is Parameter.VAR_POSITIONAL else arity


def _reject_deferred(listener: Callable[..., object]) -> None:
    for function in (listener, type(listener).__call__):
        if (
            inspect.iscoroutinefunction(function)
            or inspect.isgeneratorfunction(function)
            or inspect.isasyncgenfunction(function)
        ):
            raise TypeError(
                f"{name_of(listener)} is an async or generator function, so calling it would run "
                "none of its code. Register a plain function that starts it."
            )


def name_of(listener: Any) -> str:
    """A name such as `Health.take`, which uses the class of a method's own object."""
    if type(listener) is FunctionType:
        listener = getattr(listener, "__wrapped__", listener)
    while type(listener) is not MethodType and isinstance(listener, partial):
        listener = listener.func
    if type(listener) is MethodType:
        owner = listener.__self__
        if isinstance(owner, ActsForTheGame):
            return owner._name_in_reports()
        owner_class = owner if isinstance(owner, type) else type(owner)
        return f"{owner_class.__name__}.{getattr(listener, '__name__', '__call__')}"
    name: str = getattr(listener, "__qualname__", type(listener).__qualname__)
    return name.rpartition("<locals>.")[2]


class _ByEquality:
    """Lets a listener that defines == and no hash be part of a dictionary key."""

    __slots__ = ("listener",)

    def __init__(self, listener: object) -> None:
        self.listener = listener

    def __hash__(self) -> int:
        return hash(type(self.listener))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByEquality) and self.listener == other.listener


def hashable(listener: object) -> object:
    try:
        hash(listener)
    except TypeError:
        return _ByEquality(listener)
    return listener


def do_nothing(*args: object) -> None:
    """The callback that is in place until something sets a real one."""

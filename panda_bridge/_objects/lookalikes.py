"""Warns of a method that was meant as a hook, and that nothing will ever call."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from types import CodeType, FunctionType
from weakref import WeakSet

_OTHER_NAMES = {"on_quit": "on_application_quit", "on_application_exit": "on_application_quit"}
_MESSAGE = re.compile(r"on_?(?:collision|trigger)_?(enter|stay|exit)", re.IGNORECASE)
_warned: WeakSet[FunctionType] = WeakSet()


def warn_of_lookalikes(cls: type, hooks: Collection[str], listeners: Collection[str]) -> None:
    for name in dir(cls):
        method = inspect.getattr_static(cls, name)
        if type(method) is not FunctionType or name in hooks or name in listeners:
            continue
        if (fix := _fix_for(name, hooks)) and method not in _warned and not _is_used(cls, name):
            text, code = f"{cls.__name__}.{name} is never called. {fix}", method.__code__
            warnings.warn_explicit(text, RuntimeWarning, code.co_filename, code.co_firstlineno)
            _warned.add(method)


def _fix_for(name: str, hooks: Collection[str]) -> str | None:
    if match := _MESSAGE.fullmatch(name):
        return f"Put @handles(Collision{match[1].title()}) on it."
    if name.startswith("_"):
        return None
    word = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    word = _OTHER_NAMES.get(word, word)
    # A short hook has too many near neighbours that are ordinary words, such as `restart`.
    close = [hook for hook in hooks if word in (hook, f"on_{hook}") or sorted(word) == sorted(hook)]
    close += get_close_matches(word, [hook for hook in hooks if len(hook) > 8], cutoff=0.88)
    return f"The hook is named {close[0]}." if close else None


def _is_used(cls: type, name: str) -> bool:
    for base in cls.__mro__:
        for attribute, value in vars(base).items():
            if attribute != name and value is inspect.getattr_static(cls, name):
                return True
            for function in (value, getattr(value, "__func__", None), getattr(value, "fget", None)):
                if type(function) is FunctionType and name in _names_in(
                    inspect.unwrap(function).__code__
                ):
                    return True
    return False


def _names_in(code: CodeType) -> Iterator[object]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, CodeType) else (constant,)

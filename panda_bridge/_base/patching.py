"""Replaces methods of the engine's classes, and puts the originals back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import update_wrapper
from typing import Any

from dxmessaging import MessagingError

Method = Callable[..., Any]
Wrap = Callable[[Method], Method]
_INHERITED = object()
_MAY_BE_MISSING: dict[str, tuple[Any]] = {"__await__": (None,), "__del__": (None,)}


class Patch:
    """Wrappers that are in place while at least one user holds them."""

    def __init__(self, wraps: Iterable[tuple[type, str, Wrap]]) -> None:
        self._wraps = list(wraps)
        self._users = 0
        self._replaced: dict[tuple[type, str], tuple[Any, Method]] = {}

    def acquire(self) -> None:
        """Put the wrappers in place, if this is the first user."""
        self._users += 1
        if self._users > 1:
            return
        try:
            wrappers = {}
            for cls, name, wrap in self._wraps:
                for spelling in _spellings(cls, name):
                    original = getattr(cls, spelling, *_MAY_BE_MISSING.get(name, ()))
                    wrapper = wrap(original)
                    if callable(original):
                        update_wrapper(wrapper, original, updated=())
                    wrappers[cls, spelling] = wrapper
                    self._replaced[cls, spelling] = (vars(cls).get(spelling, _INHERITED), wrapper)
            _assign(wrappers)
            for (cls, name), wrapper in wrappers.items():
                if getattr(cls, name) is not wrapper:
                    raise TypeError(f"{cls.__name__}.{name} did not change")
        except (AttributeError, TypeError) as error:
            self.release()
            raise MessagingError(
                f"panda_bridge cannot wrap the engine's methods here ({error}), so it would not "
                "see nodes move or be removed. It needs Panda3D 1.10 on CPython."
            ) from error

    def release(self) -> None:
        """Put the originals back, if this was the last user."""
        self._users -= 1
        if self._users == 0:
            # A wrapper that other code has wrapped in turn stays, and passes every call on.
            _assign(
                {
                    (cls, name): original
                    for (cls, name), (original, wrapper) in self._replaced.items()
                    if vars(cls).get(name) is wrapper
                }
            )
            self._replaced.clear()


def followed_by(note: Method) -> Wrap:
    """For a wrapper that makes the engine's call, and then gives `note` the same arguments."""

    def wrap(original: Method) -> Method:
        def wrapper(*args: Any, **kwargs: Any) -> object:
            result = original(*args, **kwargs)
            note(*args, **kwargs)
            return result

        return wrapper

    return wrap


def _spellings(cls: type, name: str) -> set[str]:
    first, *rest = name.split("_")
    camel_case = first + "".join(word.title() for word in rest)
    return {name, camel_case} if hasattr(cls, camel_case) else {name}


def _assign(methods: Mapping[tuple[type, str], object]) -> None:
    compiled = set()
    for (cls, name), value in methods.items():
        if "DtoolClassDict" in vars(cls):
            vars(cls)["DtoolClassDict"][name] = value
            compiled.add(cls)
        elif value is _INHERITED:
            delattr(cls, name)
        else:
            setattr(cls, name, value)
    # Once for each class: Python 3.13 stops caching for a class after a thousand changes.
    for cls in compiled:
        _forget_cached_methods(cls)


def _forget_cached_methods(cls: type) -> None:
    """Without this, call sites that have already run keep the old method.

    CPython calls `PyType_Modified` when `__abstractmethods__` changes. A call through ctypes would
    fail in a frozen game, whose ctypes needs a libffi that few systems have.
    """
    abstract_methods = vars(type)["__abstractmethods__"]
    abstract_methods.__set__(cls, frozenset())
    abstract_methods.__delete__(cls)

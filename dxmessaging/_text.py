"""Users' objects as short text."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

_LONGEST = 160
_MOST_REMEMBERED = 4096
_writers: dict[type, Callable[[Any], str]] = {}


def brief(value: object) -> str:
    """A bounded repr that never raises, since looking on must not change what a game does."""
    try:
        text = (_writers.get(type(value)) or _choose_writer(type(value)))(value)
    except Exception:
        return f"{type(value).__name__}(?)"
    if "<locals>." in text:
        text = text.replace(type(value).__qualname__, type(value).__name__)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _choose_writer(cls: type) -> Callable[[Any], str]:
    if len(_writers) > _MOST_REMEMBERED:
        _writers.clear()
    method: Any = cls.__repr__
    inner = getattr(method, "__wrapped__", None)
    if method is object.__repr__:
        text = f"{cls.__name__}()"
        _writers[cls] = lambda value: text
    elif isinstance(inner, FunctionType) and inner.__code__.co_filename == "<string>":
        _writers[cls] = inner  # a dataclass's, less the recursion guard that takes most of its time
    else:
        _writers[cls] = repr
    return _writers[cls]

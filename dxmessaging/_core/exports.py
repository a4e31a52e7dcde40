"""Gives a package's public names its own name, in tracebacks, reprs and pickles."""

from types import FunctionType
from typing import Any


def name_exports(namespace: dict[str, Any]) -> None:
    """Set `__module__` on each class and function in `__all__` that a private module defines."""
    for name in namespace["__all__"]:
        value = namespace.get(name)
        if isinstance(value, type | FunctionType) and "._" in value.__module__:
            value.__module__ = namespace["__name__"]

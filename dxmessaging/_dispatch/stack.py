"""Finds the emits under way by reading the stack, so that an emit need keep no record of itself."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])

_emits: set[CodeType] = set()


def begins_an_emit(function: F) -> F:
    """Marks a function that calls an emit's listeners. It must have a `message` parameter."""
    _emits.add(function.__code__)
    return function


def is_emit(frame: FrameType) -> bool:
    return frame.f_code in _emits


def emit_context() -> object:
    """The context of the innermost emit on this thread, or None if it was given none."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code not in _emits:
        frame = frame.f_back
    given = frame and frame.f_locals.get("given")
    return given and given.context

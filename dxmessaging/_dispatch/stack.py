"""Finds the emits under way by reading the stack, so that an emit need keep no record of itself."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])
R = TypeVar("R")

_emits: set[CodeType] = set()


def begins_an_emit(function: F) -> F:
    """Marks a function that each emit passes through once. It must have a `message` parameter."""
    _emits.add(function.__code__)
    return function


def is_emit(frame: FrameType) -> bool:
    return frame.f_code in _emits


def in_context(context: object, emit: Callable[..., R], *arguments: object) -> R:
    """Call a bus's emit. Its own listeners, and not those of emits inside it, see `context`."""
    return emit(*arguments)


def emit_context() -> object:
    """The context of the innermost emit on this thread, or None if it was given none."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code not in _emits:
        frame = frame.f_back
    caller = frame and frame.f_back
    return caller.f_locals["context"] if caller and caller.f_code is in_context.__code__ else None

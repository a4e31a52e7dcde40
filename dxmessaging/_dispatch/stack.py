"""Finds the emits under way by reading the stack, so that an emit need keep no record of itself."""

from collections.abc import Callable
from types import CodeType, FrameType
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])

_emits: set[CodeType] = set()


def begins_an_emit(function: F) -> F:
    """Marks a function that each emit passes through once. It must have a `message` parameter."""
    _emits.add(function.__code__)
    return function


def is_emit(frame: FrameType) -> bool:
    return frame.f_code in _emits

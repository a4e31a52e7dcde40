"""Says which listener an exception came from, and turns a blown stack into the cycle behind it."""

from __future__ import annotations

import sys
from contextlib import suppress
from traceback import walk_stack, walk_tb
from types import FrameType

from .._core.callers import user_frame
from .._core.errors import MessageLoopError
from .._core.listeners import name_of
from .._core.text import brief
from .._registry.plans import Guard
from .planning import listener_behind
from .stack import is_emit

_FEWEST_LAPS = 3


def explain_failure(error: Exception, call: object, message: object) -> None:
    """Add a note to a listener's exception, or raise MessageLoopError in its place."""
    if isinstance(error, MessageLoopError):
        error.__traceback__ = None  # a thousand frames would bury the text
        return
    # Too close to the limit, this overflows in turn, and the next emit up tries again.
    if isinstance(error, RecursionError) and (cycle := _find_cycle(error)):
        steps = "".join(f"\n  {step}" for step in cycle)
        raise MessageLoopError(
            f"These emits trigger each other without end, or too deeply for the stack:{steps}\n"
            "Give the cycle a condition that ends it, or post() one of its messages."
        ) from None
    if call is None or type(call) is Guard:  # a Guard adds its own note
        return
    listener = listener_behind(call)
    note = f"Raised by the listener {name_of(listener)} while it handled {brief(message)}"
    if note not in getattr(error, "__notes__", ()):
        with suppress(AttributeError):  # a frozen dataclass takes no notes
            error.add_note(note)


def _find_cycle(error: RecursionError) -> list[str]:
    frames = [frame for frame, _ in walk_stack(sys._getframe(2).f_back)][::-1]
    frames += [frame for frame, _ in walk_tb(error.__traceback__)]
    # An emit may pass through two marked frames, with no line of the user's between them.
    emits = [*{user_frame(f): n for n, f in enumerate(frames) if is_emit(f)}.values()]
    if not emits or len(frames) - emits[-1] > emits[-1] - emits[0]:
        return []  # the stack went to one listener's own recursion
    steps = [_describe_emit(frames[index]) for index in emits]
    for length in range(1, len(steps) // _FEWEST_LAPS + 1):
        lap = steps[-length:]
        if steps[-length * _FEWEST_LAPS :] == lap * _FEWEST_LAPS:
            first = lap.index(next(step for step in steps if step in lap))
            return lap[first:] + lap[:first]
    return list(dict.fromkeys(steps[1:]))


def _describe_emit(frame: FrameType) -> str:
    sender = user_frame(frame)
    code = sender.f_code
    name = code.co_qualname.rpartition("<locals>.")[2]
    message_type = type(frame.f_locals["message"])
    return f"{name} emits {message_type.__name__} ({code.co_filename}:{sender.f_lineno})"

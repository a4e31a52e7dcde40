"""The bridge's errors, and how it finishes a job although hooks raise."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from traceback import format_exception
from typing import Any

from dxmessaging import AddressError

Errors = list[BaseException]
_MOST_NOTES = 20
# This is deeper than the scene's own work ever nests.
_CALLS_OF_ROOM = 40


class PathError(AddressError):
    """A path is malformed, or does not match exactly one node."""


def attempt(errors: Errors, function: Callable[..., object], *args: object) -> None:
    """Call users' code, and keep what it raises for `raise_first`."""
    try:
        function(*args)
    except BaseException as error:
        errors.append(error)


def _probe_stack() -> None:
    try:
        sys._getframe(sys.getrecursionlimit() // 4)
    except ValueError:
        return  # The stack is far from its limit, as it nearly always is.
    _recurse(_CALLS_OF_ROOM)


def _recurse(depth: int) -> None:
    if depth:
        _recurse(depth - 1)


require_stack_room: Callable[[], object] = _probe_stack
"""Makes a stack that is about to overflow do so now, and not halfway through a change."""
if sys.version_info < (3, 12):
    # On 3.11, `isinstance` of a nested tuple counts as recursion too, and is three times as quick.
    _nested: Any = int
    for _ in range(_CALLS_OF_ROOM):
        _nested = (_nested,)
    require_stack_room = partial(isinstance, 0, _nested)


def has_overflowed(errors: Errors) -> bool:
    """Whether hooks have just recursed without end. Another hook would start that again."""
    return bool(errors) and isinstance(errors[-1], RecursionError)


def raise_first(errors: Errors) -> None:
    """Raise the first error with the others as notes. A request to exit goes before all."""
    if not errors:
        return
    first = next((error for error in errors if not isinstance(error, Exception)), errors[0])
    others = [error for error in errors if error is not first]
    # An error that is a frozen dataclass takes no notes.
    with suppress(AttributeError):
        for other in others[:_MOST_NOTES]:
            first.add_note("Also raised:\n" + "".join(format_exception(other)).rstrip())
        if len(others) > _MOST_NOTES:
            first.add_note(f"And {len(others) - _MOST_NOTES} more.")
    raise first

"""Keeps the inspector's failures out of the game."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

P = ParamSpec("P")


def prints_errors(function: Callable[P, None]) -> Callable[P, None]:
    """Print a function's exceptions and go on, since looking at a game must never end the game."""
    reported: set[type] = set()

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except Exception as error:
            if type(error) not in reported:
                reported.add(type(error))
                error.add_note("The inspector could not show this. The game goes on.")
                traceback.print_exception(error)

    return guarded

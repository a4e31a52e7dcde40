"""A line of an inspector's list, and the colours that lines have."""

from __future__ import annotations

from collections.abc import Callable
from textwrap import wrap
from typing import NamedTuple

Colour = tuple[float, float, float, float]

TEXT: Colour = (0.88, 0.91, 0.96, 1)
DIM: Colour = (0.55, 0.60, 0.69, 1)
ACCENT: Colour = (0.42, 0.76, 1.0, 1)
GOOD: Colour = (0.50, 0.88, 0.60, 1)
WARN: Colour = (1.0, 0.78, 0.36, 1)
BAD: Colour = (1.0, 0.47, 0.47, 1)


class Row(NamedTuple):
    """`note` is shown at the right edge, and `gutter` in a column at the left."""

    text: str
    note: str = ""
    colour: Colour = TEXT
    note_colour: Colour = DIM
    indent: int = 0
    selected: bool = False
    gutter: str = ""
    click: Callable[[], None] | None = None


def wrapped(text: str, colour: Colour, indent: int = 0) -> list[Row]:
    return [Row(part, colour=colour, indent=indent) for part in wrap(text, 50 - 2 * indent)]

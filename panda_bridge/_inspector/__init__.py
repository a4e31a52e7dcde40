"""The in-game inspector."""

from ._inspector import Inspector

__all__ = ["Inspector"]

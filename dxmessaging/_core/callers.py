"""Finds the user's own line on the stack."""

from __future__ import annotations

import sys
from collections.abc import Collection
from types import FrameType

# By module and not by file, since a frozen game's file names are made up.
_packages: dict[str, Collection[str]] = {"dxmessaging": ()}


def hide_frames(package: str, but: Collection[str] = ()) -> None:
    """Make logs and traces look past a package's frames for the user's file and line.

    `but` names its modules that send messages of their own accord.
    """
    _packages[package] = but
    _is_hidden.clear()


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _packages


class _Verdicts(dict[object, bool]):
    def __missing__(self, module: object) -> bool:
        visible = _packages.get(str(module).partition(".")[0])
        hidden = self[module] = visible is not None and module not in visible
        return hidden


_is_hidden = _Verdicts()


def user_frame(frame: FrameType | None = None) -> FrameType:
    """The nearest frame outside the library, from `frame` or the caller upwards."""
    frame = frame or sys._getframe(1)
    while _is_hidden[frame.f_globals.get("__name__")] and frame.f_back:
        frame = frame.f_back
    return frame


class Sender:
    """The user's code that is sending a message."""

    __slots__ = ("cls", "code", "line")

    def __init__(self) -> None:
        frame = user_frame(sys._getframe(1))
        code = self.code = frame.f_code
        self.line = frame.f_lineno or 0
        is_method = code.co_argcount and code.co_varnames[0] == "self"
        self.cls = type(frame.f_locals.get("self")) if is_method else None

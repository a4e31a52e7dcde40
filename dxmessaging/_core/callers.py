"""Finds the user's own line on the stack."""

from __future__ import annotations

import sys
from collections.abc import Collection
from types import CodeType, FrameType

# The packages whose frames are hidden. By module, since a frozen game's file names are made up.
_packages: dict[str, Collection[str]] = {"dxmessaging": ()}


def hide_frames(package: str, but: Collection[str] = ()) -> None:
    """Make logs and traces look past a package's frames for the user's file and line.

    `but` names its modules that send messages of their own accord.
    """
    _packages[package] = but
    _is_hidden.clear()


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _packages


class _HiddenModules(dict[object, bool]):
    def __missing__(self, module: object) -> bool:
        visible = _packages.get(str(module).partition(".")[0])
        hidden = self[module] = visible is not None and module not in visible
        return hidden


_is_hidden = _HiddenModules()


def user_frame(frame: FrameType | None = None) -> FrameType:
    """The nearest frame outside the library, from `frame` or the caller upwards."""
    frame = frame or sys._getframe(1)
    while _is_hidden[frame.f_globals.get("__name__")] and frame.f_back:
        frame = frame.f_back
    return frame


Sender = tuple[CodeType, int, type | None]
"""The user's code that sent a message, its offset in that, and the class of its `self`."""


def find_sender() -> Sender:
    frame = user_frame(sys._getframe(2))
    code = frame.f_code
    is_method = code.co_argcount and code.co_varnames[0] == "self"
    return code, frame.f_lasti, type(frame.f_locals.get("self")) if is_method else None


def line_at(code: CodeType, offset: int) -> int:
    """The line of an instruction."""
    return next((line or 0 for start, end, line in code.co_lines() if start <= offset < end), 0)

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


class ActsForTheGame:
    """An object of the library's that listens or sends for a method or a coroutine of the game."""

    __slots__ = ()

    def _name_in_reports(self) -> str:
        raise NotImplementedError


public_senders: dict[object, str] = {}
"""For each module that sends with none of the game's code on the stack, the name in reports."""

Sender = tuple[CodeType, int, type | str | None]
"""The code that sent a message, its offset in that, and its `self`'s class or the whole name."""


def find_sender() -> Sender:
    frame = user_frame(sys._getframe(2))
    code = frame.f_code
    if (name := public_senders.get(frame.f_globals.get("__name__"))) is not None:
        return code, frame.f_lasti, _acted_for(sys._getframe(2)) or name
    is_method = code.co_argcount and code.co_varnames[0] == "self"
    return code, frame.f_lasti, type(frame.f_locals.get("self")) if is_method else None


def _acted_for(frame: FrameType | None) -> str | None:
    """For a timer or a key that is given `self.emit` itself, so that no line of the game's runs."""
    while frame is not None:
        module, code = frame.f_globals.get("__name__"), frame.f_code
        if not (_is_hidden[module] or module in public_senders):
            break
        is_method = code.co_argcount and code.co_varnames[0] == "self"
        if is_method and isinstance(subject := frame.f_locals.get("self"), ActsForTheGame):
            return subject._name_in_reports()
        frame = frame.f_back
    return None


def line_at(code: CodeType, offset: int) -> int:
    """The line of an instruction."""
    return next((line or 0 for start, end, line in code.co_lines() if start <= offset < end), 0)

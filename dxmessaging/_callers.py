"""Finds the user's own line on the stack."""

from __future__ import annotations

import sys
from types import FrameType

# By package and not by file, since a frozen game's file names are made up.
library_packages = {"dxmessaging", "dxmessaging.diagnostics"}


def user_frame(frame: FrameType | None = None) -> FrameType:
    """The nearest frame outside the library, from `frame` or the caller upwards."""
    frame = frame or sys._getframe(1)
    while frame.f_globals.get("__package__") in library_packages and frame.f_back:
        frame = frame.f_back
    return frame

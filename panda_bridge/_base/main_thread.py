"""Keeps a scene's hooks on the thread that opened it."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable
from threading import get_ident
from typing import Any, TypeVar

from dxmessaging import MessagingError

from .errors import Errors, attempt

A = TypeVar("A")


class MainThread:
    """Tells the scene's thread from others, and keeps their jobs for its next frame.

    The garbage collector counts as another thread: it may run a `__del__` between any two steps.
    """

    def __init__(self) -> None:
        self.closed = False
        self.ident = get_ident()
        self._hooks_run_on: int | None = self.ident
        self._jobs: deque[tuple[Callable[[Any, Errors], object], object]] = deque()

    def is_current(self) -> bool:
        return get_ident() == self._hooks_run_on

    def open(self) -> None:
        gc.callbacks.append(self._note_collection)

    def _note_collection(self, phase: str, info: object) -> None:
        if get_ident() == self.ident:
            self._hooks_run_on = None if phase == "start" else self.ident

    def require(self, action: str) -> None:
        if get_ident() != self.ident:
            raise MessagingError(
                f"{action} needs the thread that opened the scene. From another thread, post a "
                "message, and do it in that message's handler."
            )

    def require_open(self, action: str) -> None:
        if self.closed:
            raise MessagingError(f"{action} needs an open scene, and this one is closed.")
        if get_ident() != self.ident:
            self.require(action)

    def later(self, job: Callable[[A, Errors], object], argument: A) -> None:
        """From any thread: have the main thread do a job at the start of the next frame."""
        if not self.closed:
            self._jobs.append((job, argument))

    def run_jobs(self, errors: Errors) -> None:
        for _ in range(len(self._jobs)):
            # An earlier job may have closed the scene, which empties the queue.
            if self._jobs:
                job, argument = self._jobs.popleft()
                attempt(errors, job, argument, errors)

    def close(self) -> None:
        self.closed = True
        gc.callbacks.remove(self._note_collection)
        self._jobs.clear()

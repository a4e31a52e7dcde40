"""The owner of one component's work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._base.errors import Errors, attempt
from .._base.main_thread import MainThread
from .clock import Clock

if TYPE_CHECKING:
    from .handle import Handle


class Scope:
    """Pauses, resumes and ends the timers, coroutines and other work of a component."""

    __slots__ = (
        "active",
        "clock",
        "enabling",
        "ended",
        "main_thread",
        "name",
        "real_time",
        "timeline",
        "until_disable",
        "work",
    )

    def __init__(self, name: str, clock: Clock, main_thread: MainThread, real_time: bool) -> None:
        self.name = name
        self.clock = clock
        self.main_thread = main_thread
        self.real_time = real_time
        self.timeline = clock.real_time if real_time else clock.game_time
        self.active = self.ended = self.enabling = False
        self.work: dict[Handle[object], None] = {}
        self.until_disable: list[Callable[[], object]] = []  # each ends what on_enable began

    def resume(self, errors: Errors) -> None:
        for handle in list(self.work):
            if self.active:
                attempt(errors, handle._resume)

    def pause(self, errors: Errors) -> None:
        for handle in list(self.work):
            if not self.active:
                attempt(errors, handle._pause)

    def end_what_enabling_began(self, errors: Errors) -> None:
        ends, self.until_disable = self.until_disable, []
        for end in reversed(ends):
            attempt(errors, end)

    def end(self, errors: Errors) -> None:
        for handle in reversed(list(self.work)):
            attempt(errors, handle._expire)
        self.until_disable.clear()

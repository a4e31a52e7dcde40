"""The owner of one component's work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._base.errors import Errors, attempt
from .._base.main_thread import MainThread
from .clock import Clock

if TYPE_CHECKING:
    from .handle import Handle
    from .intervals.playing import Intervals

R = TypeVar("R")
_NONE = frozenset[str]()


class Scope:
    """Pauses, resumes and ends the timers, coroutines and other work of a component.

    `enabling` is set while `on_enable` runs, and while any work that stems from it does. What is
    started then ends at the next `on_disable`.
    """

    __slots__ = (
        "active",
        "changed_set_up",
        "clock",
        "enabling",
        "ended",
        "has_enabling_work",
        "in_on_enable",
        "intervals",
        "main_thread",
        "name",
        "timeline",
        "work",
    )

    def __init__(
        self,
        name: str,
        clock: Clock,
        intervals: Intervals,
        main_thread: MainThread,
        real_time: bool,
    ) -> None:
        self.name = name
        self.clock, self.intervals = clock, intervals
        self.main_thread = main_thread
        self.timeline = clock.real_time if real_time else clock.game_time
        self.active = self.ended = False
        self.enabling = self.in_on_enable = self.has_enabling_work = False
        self.work: dict[Handle[object], None] = {}
        self.changed_set_up: frozenset[str] = _NONE
        """The labels of key hooks, clean-ups and listeners that were set up and may have ended."""

    def note_changed(self, label: str) -> None:
        if label not in self.changed_set_up:
            self.changed_set_up |= {label}

    def run(self, enabling: bool, function: Callable[..., R], *args: object) -> R:
        outer = self.enabling, self.in_on_enable
        self.enabling, self.in_on_enable = enabling, enabling and self.in_on_enable
        try:
            return function(*args)
        finally:
            self.enabling, self.in_on_enable = outer

    def holds_time(self) -> bool:
        """Whether the component's own hold is stopping the time in which it waits."""
        clock = self.clock
        return self.timeline is clock.game_time and any(h in self.work for h in clock.holders())

    def until_disable(self, listener: Callable[..., object]) -> Callable[..., object]:
        """A listener that is registered while `enabling`, made to pass that on to its work."""

        def call(*args: object) -> object:
            if not self.main_thread.is_current():
                return listener(*args)
            return self.run(True, listener, *args)

        wrapper: Any = call
        wrapper.__wrapped__ = listener
        self.has_enabling_work = True
        return call

    def resume(self, errors: Errors) -> None:
        for handle in list(self.work):
            if self.active:
                attempt(errors, handle._resume)

    def pause(self, errors: Errors) -> None:
        for handle in list(self.work):
            if not self.active:
                attempt(errors, handle._pause)

    def ends_quietly(self) -> bool:
        for handle in self.work:
            if not handle._ends_quietly():
                return False
        return True

    def end_quietly(self) -> None:
        self.active, self.ended = False, True
        for handle in [*self.work]:
            handle._expire()

    def end(self, errors: Errors, only_enabling_work: bool = False) -> None:
        """Newest first."""
        self.has_enabling_work = False
        for handle in reversed(list(self.work)):
            if handle._ends_at_disable or not only_enabling_work:
                attempt(errors, self.run, False, handle._expire)

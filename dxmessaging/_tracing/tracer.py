"""Takes over a bus's emits while something watches them, and links each to its cause."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from sys import _getframe
from threading import get_ident
from time import perf_counter
from typing import Any, NamedTuple

from .._core.callers import Sender, find_sender, user_frame
from .._core.rules import ACCEPT_ALL
from .._core.text import brief
from .._dispatch.delivery import ELSEWHERE, Answers, Channel
from .._registry.plans import Plan
from .._registry.registry import Registry
from .._registry.tables import PLAIN_ADDRESSES
from .notes import AddressNote
from .reasons import reasons
from .records import CallRecord
from .tap import Tap
from .traced_emit import TracedEmit

logger = logging.getLogger("dxmessaging")


class Origin(NamedTuple):
    """Where a message was posted, and the emit and the listener that were running."""

    sender: Sender
    emit: TracedEmit | None
    call: CallRecord | None


class Watcher:
    """Something that is told of a bus's emits."""

    began: Callable[[TracedEmit], None] | None = None
    """Given an emit that is about to run its listeners."""

    wants_reasons: Callable[[TracedEmit], bool] | None = None
    """Asked of an emit that nobody has heard."""

    def ended(self, record: TracedEmit) -> None:
        """An emit has finished."""


class _Progress:
    """What one thread is in the middle of."""

    __slots__ = ("flushing", "running")

    def __init__(self) -> None:
        self.running: TracedEmit | None = None
        self.flushing: Origin | None = None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.progress = _Progress()


class Tracer:
    """Stands in front of its channels while a bus has watchers, and tells them of each emit."""

    def __init__(
        self,
        registry: Registry,
        others: Callable[[], list[tuple[str, Registry]]],
        follow_logs: Callable[[Tracer], None],
    ) -> None:
        self.watchers: tuple[Watcher, ...] = ()
        self._registry, self._others = registry, others
        self._follow_logs, self._thread = follow_logs, _Thread()

    def watch(self, watcher: Watcher, watching: bool) -> None:
        with self._registry.lock:
            before = self.watchers
            others = tuple(other for other in before if other is not watcher)
            self.watchers = (*others, watcher) if watching else others
            if bool(before) != bool(self.watchers):
                self._registry.reset_routes()

    def stand_in(self) -> tuple[Callable[..., bool] | None, bool]:
        """The function that must take over each emit, or None, and whether it records each call."""
        self._follow_logs(self)
        taker = self._tap if Tap.current else self._trace if self.watchers else None
        return taker, bool(self.watchers)

    def _tap(self, channel: Channel, message: Any, answers: Answers | None, given: Any) -> bool:
        """Show an emit to the tap, as it is delivered."""
        tap = Tap.current
        if tap is None or tap.thread != get_ident():
            if tap is not None and self._registry.resolver is not PLAIN_ADDRESSES:
                tap.emitting_elsewhere(message)
            if self.watchers:
                return self._trace(channel, message, answers, given)
            return channel.deliver(message, ELSEWHERE, answers, given)
        origin, depth, given.tap = tap.posted_from, tap.depth, tap
        if not isinstance(message, tap.optional) or _is_wanted(given.found[1]):
            if origin is None:
                frame = user_frame(_getframe(2))
                tap.emitting(message, given.found[0], depth, frame.f_code, frame.f_lasti)
            else:
                tap.emitting(message, given.found[0], depth, origin[0], origin[1])
        tap.depth, tap.posted_from = depth + 1, None
        try:
            if self.watchers:
                return self._trace(channel, message, answers, given)
            return channel.deliver(message, ELSEWHERE, answers, given)
        finally:
            tap.depth = depth
            if answers is not None and channel.collects_answers:
                tap.answered([answer for *_, answer in answers], depth)

    def origin(self) -> Origin:
        """Where the post that is being made comes from."""
        running = self._thread.progress.running
        return Origin(find_sender(), running, running.call if running else None)

    def resume(self, origin: Origin) -> None:
        """Credit this thread's next emit to the place where it was posted."""
        if self.watchers:
            self._thread.progress.flushing = origin
        if (tap := Tap.current) is not None and tap.thread == get_ident():
            tap.posted_from = origin.sender

    def _trace(
        self, channel: Channel | None, message: Any, answers: Answers | None, given: Any
    ) -> bool:
        """Record an emit as it is delivered or, with no channel, dropped."""
        thread = self._thread.progress
        outer, origin = thread.running, thread.flushing
        if origin is None:
            sender, parent, cause = find_sender(), outer, outer.call if outer else None
        else:
            (sender, parent, cause), thread.flushing = origin, None
        record = TracedEmit(message, sender, origin is not None, outer.depth + 1 if outer else 0)
        key = given.found[0]._key if channel else None
        if key is None:
            record.address, record._note = "" if channel else "a removed node", None
        else:
            record._note = AddressNote(key, self._registry.resolver)
            record.address = record._note.text
        record.retained = channel is not None and given.found[1].is_catch_up
        if parent is not None and cause is not None:
            record.hang_under(parent, cause)
        for watcher in self.watchers:
            if watcher.began is not None:
                watcher.began(record)
        thread.running = record
        started = record.started = perf_counter()
        try:
            if channel is None:
                record.outcome = "dropped"
                return False
            given.observer = record
            if channel.deliver(message, ELSEWHERE, answers, given):
                return True
            record.outcome = "cancelled"
            return False
        except BaseException:
            record.outcome = "failed"
            raise
        finally:
            record.duration = perf_counter() - started
            thread.running = outer
            for watcher in self.watchers:
                wanted = watcher.wants_reasons
                if wanted and record.outcome == "unheard" and not record.reasons and wanted(record):
                    record.reasons = (
                        *reasons(self._registry, type(message), key, self._others())[1],
                    )
                watcher.ended(record)

    def dropped(self, message: object) -> None:
        if self.watchers:
            self._trace(None, message, None, None)
        self._thread.progress.flushing = None
        if Tap.current is not None:
            Tap.current.posted_from = None
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s was sent to a removed node, and dropped", brief(message))


def _is_wanted(plan: Plan) -> bool:
    """Whether any listener hears it but an accept-all, which a test may add to a recorded game."""
    return any(rule.role is not ACCEPT_ALL for *_, rule in plan.interceptors + plan.receivers)

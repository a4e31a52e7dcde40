"""Takes over a bus's emits while the bus is watched, and links each emit to its cause."""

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
from .reasons import hearers_and_misses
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
    """A trace or a log, which the tracer tells of a bus's emits."""

    began: Callable[[TracedEmit], None] | None = None
    """Called with each emit that is about to run its listeners."""

    wants_reasons: Callable[[TracedEmit], bool] | None = None
    """Called with each emit that nobody has heard. True has the emit's near misses recorded."""

    def ended(self, record: TracedEmit) -> None:
        """An emit has finished."""


class _ThreadState:
    """The emit that one thread is running, and the origin of the post that it will emit next."""

    __slots__ = ("flushing", "running")

    def __init__(self) -> None:
        self.running: TracedEmit | None = None
        self.flushing: Origin | None = None


class _ThreadLocal(threading.local):
    def __init__(self) -> None:
        self.state = _ThreadState()


class Tracer:
    """Takes over a bus's channels while the bus has watchers or a Tap, and reports each emit."""

    def __init__(
        self,
        registry: Registry,
        other_buses: Callable[[], list[tuple[str, Registry]]],
        follow_logs: Callable[[Tracer], None],
    ) -> None:
        self.watchers: tuple[Watcher, ...] = ()
        self._registry, self._other_buses = registry, other_buses
        self._follow_logs, self._thread = follow_logs, _ThreadLocal()

    def watch(self, watcher: Watcher, watching: bool) -> None:
        with self._registry.lock:
            before = self.watchers
            others = tuple(other for other in before if other is not watcher)
            self.watchers = (*others, watcher) if watching else others
            if bool(before) != bool(self.watchers):
                self._registry.reset_routes()

    def current_watcher(self) -> tuple[Callable[..., bool] | None, bool]:
        """The function that takes over each emit, if any, and whether calls are recorded."""
        self._follow_logs(self)
        deliver = self._tap if Tap.current else self._trace if self.watchers else None
        return deliver, bool(self.watchers)

    def _tap(self, channel: Channel, message: Any, answers: Answers | None, given: Any) -> bool:
        """Deliver an emit, and show it to the Tap."""
        tap = Tap.current
        if tap is None or tap.thread != get_ident():
            if tap is not None and self._registry.resolver is not PLAIN_ADDRESSES:
                tap.emitting_elsewhere(message)
            if self.watchers:
                return self._trace(channel, message, answers, given)
            return channel.deliver(message, ELSEWHERE, answers, given)
        origin, depth, given.tap = tap.posted_from, tap.depth, tap
        if not isinstance(message, tap.optional) or _has_own_listener(given.found[1]):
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
        running = self._thread.state.running
        return Origin(find_sender(), running, running.running_call if running else None)

    def resume(self, origin: Origin) -> None:
        """Credit this thread's next emit to the place where it was posted."""
        if self.watchers:
            self._thread.state.flushing = origin
        if (tap := Tap.current) is not None and tap.thread == get_ident():
            tap.posted_from = origin.sender

    def _trace(
        self, channel: Channel | None, message: Any, answers: Answers | None, given: Any
    ) -> bool:
        """Deliver an emit and record it. With no channel, record that the emit was dropped."""
        thread = self._thread.state
        outer, origin = thread.running, thread.flushing
        if origin is None:
            sender, parent, cause = find_sender(), outer, outer.running_call if outer else None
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
            record.add_to_tree(parent, cause)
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
                    buses = self._other_buses()
                    _, misses = hearers_and_misses(self._registry, type(message), key, buses)
                    record.reasons = tuple(misses)
                watcher.ended(record)

    def dropped(self, message: object) -> None:
        if self.watchers:
            self._trace(None, message, None, None)
        self._thread.state.flushing = None
        if Tap.current is not None:
            Tap.current.posted_from = None
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s was sent to a removed node, and dropped", brief(message))


def _has_own_listener(plan: Plan) -> bool:
    """An accept-all listener does not count, since a test may add one to a recorded game."""
    return any(rule.role is not ACCEPT_ALL for *_, rule in plan.interceptors + plan.receivers)

"""Takes over a bus's emits while something watches them, and links each to its cause."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any

from ._callers import Sender, find_sender
from ._delivery import deliver
from ._plans import Plan, Route
from ._probe import Probe
from ._records import CallRecord
from ._table import Table
from ._text import brief

logger = logging.getLogger("dxmessaging")

Origin = tuple[Sender, Probe | None, CallRecord | None]
"""Where a message was posted, and the emit and the listener that were running."""


class Watcher:
    """Something that is told of a bus's emits."""

    began: Callable[[Probe], None] | None = None
    """Given an emit that is about to run its listeners."""

    def ended(self, record: Probe) -> None:
        """An emit has finished."""


class _Thread:
    __slots__ = ("flushing", "ident", "running")

    def __init__(self) -> None:
        self.ident = threading.get_ident()
        self.running: Probe | None = None
        self.flushing: Origin | None = None


class _Local(threading.local):
    def __init__(self) -> None:
        self.thread = _Thread()


class Tracer:
    def __init__(self, table: Table) -> None:
        self.watchers: tuple[Watcher, ...] = ()
        self._beginners: list[Callable[[Probe], None]] = []
        self._table = table
        self._local = _Local()

    def watch(self, watcher: Watcher, watching: bool) -> None:
        table = self._table
        with table.lock:
            others = tuple(other for other in self.watchers if other is not watcher)
            self.watchers = (*others, watcher) if watching else others
            self._beginners = [other.began for other in self.watchers if other.began]
            if table.watched != bool(self.watchers):
                table.watched = bool(self.watchers)
                table.router.reset()

    def origin(self) -> Origin:
        """Where the post that is being made comes from."""
        running = self._local.thread.running
        return find_sender(2), running, running.call if running else None

    def resume(self, origin: Origin) -> None:
        """Credit this thread's next emit to the place where it was posted."""
        if self.watchers:
            self._local.thread.flushing = origin

    def deliver(self, route: Route | None, plan: Plan | None, message: Any, key: object) -> bool:
        """Record an emit as it is delivered or, with no plan, dropped."""
        table, thread = self._table, self._local.thread
        record = Probe()
        outer, origin = thread.running, thread.flushing
        record.posted = origin is not None
        if origin is None:
            record._sender = find_sender(3)
            parent, cause = outer, outer.call if outer else None
        else:
            record._sender, parent, cause = origin
            thread.flushing = None
        record.message_type = type(message)
        record.message = brief(message)
        if key is None:
            record.address = "" if plan else "a removed node"
        else:
            record.address = table.resolver.describe(key)
        record._key_type, record._key_hash = type(key), hash(key)
        record.thread = thread.ident
        record.outcome = "unheard"
        record.calls = []
        record.duration = 0.0
        record.omitted = record.hops = 0
        record.size = 1
        record.call = record.root = None
        if parent is not None and cause is not None:
            record.hang_under(parent, cause)
        record.depth = 0 if outer is None else outer.depth + 1
        if self._beginners:
            for began in self._beginners:
                began(record)
        thread.running = record
        started = record.started = perf_counter()
        try:
            if route is None or plan is None:
                record.outcome = "dropped"
            elif deliver(table, route, plan, message, key, record):
                return True
            else:
                record.outcome = "cancelled"
            return False
        except BaseException:
            record.outcome = "failed"
            raise
        finally:
            record.duration = perf_counter() - started
            thread.running = outer
            for watcher in self.watchers:
                watcher.ended(record)

    def dropped(self, message: object) -> None:
        if self.watchers:
            self.deliver(None, None, message, None)
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s was sent to a removed node, and dropped", brief(message))

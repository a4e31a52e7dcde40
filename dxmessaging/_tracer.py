"""Takes over a bus's emits while something watches them, and links each to its cause."""

from __future__ import annotations

import logging
import sys
import threading
from time import perf_counter
from typing import Any

from ._callers import user_frame
from ._delivery import deliver
from ._plans import Plan, Route
from ._probe import LARGEST_TREE, Probe, Tree
from ._records import CallRecord, EmitRecord
from ._table import Table
from ._text import brief

logger = logging.getLogger("dxmessaging")

# A message that posts itself every frame must not grow one tree for ever.
_MOST_HOPS = 16

Origin = tuple[str, str, int, Probe | None, CallRecord | None]
"""Where a message was sent: the sender, its file and line, and the listener that was running."""


class Watcher:
    """Something that is told of a bus's emits."""

    def began(self, record: EmitRecord, tree: Tree) -> None:
        """An emit is about to run its listeners."""

    def ended(self, record: EmitRecord, tree: Tree) -> None:
        """An emit has finished."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.probes: list[Probe] = []
        self.flushing: Origin | None = None


class Tracer:
    def __init__(self, table: Table) -> None:
        self.watchers: tuple[Watcher, ...] = ()
        self._table = table
        self._thread = _Thread()

    def watch(self, watcher: Watcher, watching: bool) -> None:
        table = self._table
        with table.lock:
            others = tuple(other for other in self.watchers if other is not watcher)
            self.watchers = (*others, watcher) if watching else others
            if table.watched != bool(self.watchers):
                table.watched = bool(self.watchers)
                table.router.reset()

    def origin(self) -> Origin:
        frame = user_frame(sys._getframe(2))
        code = frame.f_code
        sender = code.co_qualname
        if code.co_argcount and code.co_varnames[0] == "self" and "self" in (own := frame.f_locals):
            sender = f"{type(own['self']).__name__}.{code.co_name}"
        elif "<locals>" in sender:
            sender = sender.rpartition("<locals>.")[2]
        probes = self._thread.probes
        probe = probes[-1] if probes else None
        return sender, code.co_filename, frame.f_lineno, probe, probe.call if probe else None

    def resume(self, origin: Origin) -> None:
        """Credit this thread's next emit to the place where it was posted."""
        if self.watchers:
            self._thread.flushing = origin

    def deliver(self, route: Route, plan: Plan, message: Any, key: object) -> bool:
        table = self._table
        probe = self._begin(message, "" if key is None else table.resolver.describe(key))
        outcome = "failed"
        try:
            delivered = deliver(table, route, plan, message, key, probe)
            outcome = "cancelled" if not delivered else "delivered" if probe.heard else "unheard"
            return delivered
        finally:
            self._end(probe, outcome)

    def dropped(self, message: object) -> None:
        if self.watchers:
            self._end(self._begin(message, "a removed node"), "dropped")
        if logger.isEnabledFor(logging.INFO):
            logger.info("%s was sent to a removed node, and dropped", brief(message))

    def _begin(self, message: Any, address: str) -> Probe:
        thread = self._thread
        record = EmitRecord()
        origin = thread.flushing
        record.posted = origin is not None
        if origin is None:
            origin = self.origin()
        else:
            thread.flushing = None
        record.sender, record.file, record.line, parent, cause = origin
        record.message_type = type(message)
        record.message = brief(message)
        record.address = address
        record.thread = threading.get_ident()
        record.outcome = "running"
        record.calls = []
        record.omitted = 0
        record.duration = 0.0
        hops = 0 if parent is None else parent.hops + record.posted
        if parent is None or cause is None or hops > _MOST_HOPS:
            tree, hops = Tree(record), 0
        else:
            tree = parent.tree
            if tree.size >= LARGEST_TREE:
                parent.record.omitted += 1
            else:
                tree.size += 1
                if isinstance(cause.emits, list):
                    cause.emits.append(record)
                else:
                    cause.emits = [record]
        probe = Probe(record, tree, hops, self._table.resolver)
        probes = thread.probes
        record.depth = len(probes)
        for watcher in self.watchers:
            watcher.began(record, tree)
        probes.append(probe)
        record.started = perf_counter()
        return probe

    def _end(self, probe: Probe, outcome: str) -> None:
        self._thread.probes.pop()
        record = probe.record
        record.duration = perf_counter() - record.started
        record.outcome = outcome
        for watcher in self.watchers:
            watcher.ended(record, probe.tree)

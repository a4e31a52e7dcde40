"""Writes traffic to live logs, and to the `dxmessaging` logger while it wants DEBUG records."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial

from .records import EmitRecord
from .tracer import Tracer, Watcher, logger

logger.addHandler(logging.NullHandler())


class TrafficLog(Watcher):
    """Writes a line as an emit begins, so that the line survives a crash inside the emit."""

    def __init__(
        self, write: Callable[[str], object], wanted: Callable[[EmitRecord], bool]
    ) -> None:
        self.began = self._log_sending
        self._write, self._wanted = write, wanted

    def _log_sending(self, record: EmitRecord) -> None:
        if self._wanted(record):
            self._write("  " * record.depth + record.sending)

    def ended(self, record: EmitRecord) -> None:
        if self._wanted(record):
            indent = "  " * (record.depth + 1)
            for call in record.calls:
                if call.verdict and call.verdict != "cancelled":
                    self._write(f"{indent}{call.listener} {call.verdict}")
            if record.outcome not in ("delivered", "failed"):
                self._write(indent + record.ending)


_STANDARD_LOG = TrafficLog(partial(logger.debug, "%s"), lambda record: True)
live_logs: list[TrafficLog] = []


def follow_logger(tracer: Tracer) -> None:
    """Start or stop logging a bus's traffic. Asking at every emit would slow every emit."""
    wanted = logger.isEnabledFor(logging.DEBUG)
    if wanted != (_STANDARD_LOG in tracer.watchers):
        tracer.watch(_STANDARD_LOG, wanted)
    for log in live_logs:
        if log not in tracer.watchers:
            tracer.watch(log, True)

"""Writes traffic to the `dxmessaging` logger while that logger wants DEBUG records."""

from __future__ import annotations

import logging

from ._records import EmitRecord
from ._tracer import Tracer, Watcher, logger

__all__ = ["follow_logger", "logger"]

logger.addHandler(logging.NullHandler())


class _TrafficLog(Watcher):
    """Logs an emit as it begins, so that a crash inside it leaves its line behind."""

    def __init__(self) -> None:
        self.began = self._log_sending

    def _log_sending(self, record: EmitRecord) -> None:
        logger.debug("%s%s", "  " * record.depth, record.sending, extra={"emit": record})

    def ended(self, record: EmitRecord) -> None:
        indent = "  " * (record.depth + 1)
        for call in record.calls:
            if call.verdict and call.verdict != "cancelled":
                logger.debug("%s%s %s", indent, call.listener, call.verdict, extra={"emit": record})
        if record.outcome not in ("delivered", "failed"):
            logger.debug("%s%s", indent, record.ending, extra={"emit": record})


_TRAFFIC_LOG = _TrafficLog()


def follow_logger(tracer: Tracer) -> None:
    """Start or stop logging a bus's traffic. Asking at every emit would slow every emit."""
    wanted = logger.isEnabledFor(logging.DEBUG)
    if wanted != (_TRAFFIC_LOG in tracer.watchers):
        tracer.watch(_TRAFFIC_LOG, wanted)

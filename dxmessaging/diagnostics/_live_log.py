"""One call for a readable log of traffic."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TextIO

from .._bus import all_buses
from .._core.closing import Closable
from .._core.messages import Message, kind_of
from .._for_diagnostics import tracer_of
from .._tracing.records import EmitRecord
from .._tracing.traffic_log import TrafficLog, follow_logger, live_logs


class LiveLog(Closable):
    """A running `log_traffic`. It ends with `close()`, or with its `with` block."""

    def __init__(
        self, write: Callable[[str], object], wanted: Callable[[EmitRecord], bool]
    ) -> None:
        """Only `log_traffic` makes one."""
        self._log = TrafficLog(write, wanted)
        live_logs.append(self._log)
        for bus in list(all_buses):
            follow_logger(tracer_of(bus))

    def close(self) -> None:
        """Stop logging. May be repeated."""
        if self._log in live_logs:
            live_logs.remove(self._log)
            for bus in list(all_buses):
                tracer_of(bus).watch(self._log, False)


def log_traffic(
    *only: type[Message],
    ignore: tuple[type[Message], ...] = (),
    address: str = "",
    stream: TextIO | None = None,
) -> LiveLog:
    """Print every bus's emits as they happen, to `stream` or standard error.

    Name message classes to see only their emits, give `ignore` to hide some classes, and give
    `address` to see only the emits whose target or source has that text in its name.
    """
    ignore = (ignore,) if isinstance(ignore, type) else tuple(ignore)
    for cls in (*only, *ignore):
        if cls is not Message and kind_of(cls) is None:
            raise TypeError(f"Expected message classes, as in log_traffic(Damage), not {cls!r}.")

    def wanted(emit: EmitRecord) -> bool:
        cls = emit.message_type
        return (
            issubclass(cls, only or Message)
            and not issubclass(cls, ignore)
            and address in emit.address
        )

    # This logger has no parent, so the game's own log handlers do not get the unfiltered lines.
    private, handler = logging.Logger("dxmessaging"), logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    private.addHandler(handler)
    return LiveLog(lambda line: private.warning("%s", line), wanted)

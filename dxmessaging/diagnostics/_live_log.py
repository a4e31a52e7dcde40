"""One call for a readable log of traffic."""

from __future__ import annotations

import logging
from typing import Self, TextIO

from .._bus import all_buses
from .._messages import Message, kind_of
from .._records import EmitRecord
from .._traffic_log import follow_logger, logger

_open_logs: list[LiveLog] = []


class LiveLog:
    """A running `log_traffic`. It ends with `close()`, or with its `with` block."""

    def __init__(self, handler: logging.Handler) -> None:
        self._handler = handler
        self._level: int = _open_logs[0]._level if _open_logs else logger.level
        _open_logs.append(self)
        logger.addHandler(handler)
        _set_level(logging.DEBUG)

    def close(self) -> None:
        """Stop logging. May be repeated."""
        if self in _open_logs:
            _open_logs.remove(self)
            logger.removeHandler(self._handler)
            if not _open_logs:
                _set_level(self._level)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def _set_level(level: int) -> None:
    logger.setLevel(level)
    for bus in list(all_buses):
        follow_logger(bus._tracer)


def log_traffic(
    *only: type[Message],
    ignore: tuple[type[Message], ...] = (),
    address: str = "",
    stream: TextIO | None = None,
) -> LiveLog:
    """Print every bus's emits as they happen, to `stream` or standard error.

    Give classes to see only those, `ignore` to hide some, and `address` to see only the emits
    whose target or source has that text in its name.
    """
    ignore = (ignore,) if isinstance(ignore, type) else tuple(ignore)
    for cls in (*only, *ignore):
        if cls is not Message and kind_of(cls) is None:
            raise TypeError(f"Expected message classes, as in log_traffic(Damage), not {cls!r}.")

    def wanted(record: logging.LogRecord) -> bool:
        emit: EmitRecord | None = getattr(record, "emit", None)
        return emit is None or (
            issubclass(emit.message_type, only or Message)
            and not issubclass(emit.message_type, ignore)
            and address in emit.address
        )

    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    handler.addFilter(wanted)
    return LiveLog(handler)

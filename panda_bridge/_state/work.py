"""A component's owned work as records. Each class of work gives its own, and is restored by it."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from .._objects.attachment import Attachment
from .._work.coroutines import Routine
from .._work.handle import Handle, Record, _cancelled_handle
from .._work.holds import Hold
from .._work.timers import Timer

__all__ = ["Hold", "Routine", "Timer"]

cancelled_handle = _cancelled_handle
age_of = attrgetter("_age")
is_done = attrgetter("_done")


def owned_by(attachment: Attachment) -> Iterable[Handle[Any]]:
    return attachment.scope.work if attachment.scope else ()


def record_of(work: Handle[Any]) -> Record:
    return work._record() | {"ends_at_disable": work._ends_at_disable}


def restore(blank: Handle[Any], attachment: Attachment, record: Any) -> None:
    """Make live work of an instance that `object.__new__` gave, to which values may refer."""
    scope = attachment.open_scope()
    scope.run(record.ends_at_disable, blank._restore, scope, record)
    blank._ends_at_disable = record.ends_at_disable
    scope.has_enabling_work |= record.ends_at_disable


def function_name_of(routine: Routine[Any]) -> str:
    return getattr(routine._coroutine, "__qualname__", "")

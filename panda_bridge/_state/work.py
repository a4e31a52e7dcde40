"""A component's owned work as records. Each class of work gives its own, and is restored by it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter, methodcaller
from typing import Any

from .._base.declarations import OWN_NODE, SELF
from .._objects.attachment import Attachment
from .._work.coroutines import AwaitedRoutine, Routine, await_one
from .._work.events import EventHook
from .._work.first_of import FirstOf
from .._work.handle import IN_PLAY, SET_UP, Cleanup, Handle, Record, ended_handle, executing
from .._work.holds import Hold
from .._work.intervals.playing import PlayingInterval
from .._work.intervals.sounds import Sound
from .._work.timers import Timer, Wait
from .._work.waits import MessageWait
from .listeners import Listener

__all__ = [
    "IN_PLAY",
    "SET_UP",
    "AwaitedRoutine",
    "EventHook",
    "FirstOf",
    "Handle",
    "Hold",
    "Listener",
    "Routine",
    "Sound",
    "Timer",
    "await_one",
    "ended_handle",
    "executing",
]

Work = Any
"""A Handle or a Listener."""
_CLASSES = (Timer, Hold, Wait, MessageWait, FirstOf, Routine, PlayingInterval, EventHook, Cleanup)
_BY_KIND = {cls._kind: cls for cls in _CLASSES}

kind_of: Callable[[Work], str] = attrgetter("_kind")
label_of: Callable[[Work], str] = methodcaller("_label")
origin_of: Callable[[Work], int] = attrgetter("_origin")
age_of: Callable[[Work], int] = attrgetter("_age")
is_done: Callable[[Work], bool] = attrgetter("_done")
is_entered: Callable[[Work], bool] = attrgetter("_is_entered")
outcome_of: Callable[[Work], tuple[object, BaseException | None]] = attrgetter("_result", "_error")
begun_at: Callable[[Work], tuple[str, str, int]] = attrgetter("_begun_by")


def owned_by(attachment: Attachment) -> Iterable[Work]:
    return attachment.scope.work if attachment.scope else ()


def waiters_of(work: Work) -> Collection[Work]:
    return work._waiters or ()


def is_a_part(work: Work) -> bool:
    """Whether other work will end it: a `with` block, a `first_of`, or the waiter for a sleep."""
    if work._is_entered or not work._waiters:
        return bool(work._is_entered)
    return work._ends_with_waiter or any(type(each) is FirstOf for each in work._waiters)


def as_a_value(work: Work) -> Any:
    """What the game holds of it."""
    return work.registration if type(work) is Listener else work


def record_of(work: Work) -> Record:
    record: Record = work._record()
    record["ends_at_disable"] = work._ends_at_disable
    return record


def blank(kind: str, attachment: Attachment) -> Work:
    """Work for values to refer to. Until `restore`, it counts as cancelled."""
    return Listener(attachment) if kind == "listener" else ended_handle(cls=_BY_KIND[kind])


def restore(work: Work, attachment: Attachment, record: Any) -> None:
    """Make live work of a blank. `reconnect` follows, once that is done for all."""
    scope = attachment.open_scope()
    if type(work) is MessageWait:
        record.deaths = attachment.store.deaths
        record.own = {OWN_NODE: attachment.game_object, SELF: attachment.component}
    scope.run(record.ends_at_disable, work._restore, scope, record)
    work._ends_at_disable = record.ends_at_disable
    scope.has_enabling_work |= record.ends_at_disable


def reconnect(work: Work, record: Any, origin: int) -> None:
    if not work._done:
        work._origin, work._is_entered = origin, record.entered
        work._reconnect(record)


def order_waiters(work: Work, waiters: list[Work]) -> None:
    """They are woken in the order in which they began to wait."""
    if present := work._waiters:
        work._waiters = {each: None for each in waiters if each in present} | present


def changed_set_up(attachment: Attachment) -> frozenset[str]:
    return attachment.scope.changed_set_up if attachment.scope else frozenset()


def restore_changed_set_up(attachment: Attachment, labels: Iterable[str]) -> None:
    attachment.open_scope().changed_set_up = frozenset(labels)


def rebind(work: Work, function: Callable[..., object], args: tuple[object, ...]) -> None:
    """Have a key hook, a clean-up or a listener call this from now on."""
    work._rebind(function, args)


def restore_held(hook: EventHook, is_down: bool) -> None:
    hook._restore_held(is_down)


def begin_again(coroutine: Any, attachment: Attachment, is_inner: bool, enabling: bool) -> Work:
    """Run a coroutine to its first `await`, as that component's."""
    scope = attachment.open_scope()
    return scope.run(enabling, AwaitedRoutine if is_inner else Routine, scope, coroutine)

"""The history of a bus's registrations."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os.path import basename

from .._core.addresses import AddressResolver
from .._core.callers import user_frame
from .._core.listeners import name_of
from .._core.messages import Message, UntargetedMessage
from .entries import Entry

_MOST_EVENTS = 10_000


@dataclass(frozen=True, slots=True)
class RegistrationInfo:
    """A `listener` of a `message_type` in its `role`, as text, and whether it is `enabled`.

    `priority` and `once` are as it was registered. `addresses` is empty if it needs none.
    """

    message_type: type[Message]
    role: str
    addresses: tuple[str, ...]
    listener: str
    priority: int
    once: bool
    enabled: bool

    def __str__(self) -> str:
        where = f" at {' and '.join(self.addresses)}" if self.addresses else ""
        details = [f"priority {self.priority}"] if self.priority else []
        details += ["once"] * self.once + ["disabled"] * (not self.enabled)
        suffix = f" ({', '.join(details)})" if details else ""
        return f"{self.role} {self.listener} for {self.message_type.__name__}{where}{suffix}"


def describe_entry(
    entry: Entry, resolver: AddressResolver, enabled: bool | None = None
) -> RegistrationInfo:
    rule = entry.rule
    if entry.keys:
        addresses = tuple(map(resolver.describe, entry.keys))
    elif rule.message_type is Message or issubclass(rule.message_type, UntargetedMessage):
        addresses = ()
    else:
        addresses = ("ANY" if entry.pattern is None else str(entry.pattern),)
    return RegistrationInfo(
        rule.message_type,
        rule.role.value,
        addresses,
        name_of(entry.listener),
        rule.priority,
        bool(rule.once),
        entry.is_live() if enabled is None else enabled,
    )


@dataclass(frozen=True, slots=True)
class RegistrationEvent:
    """One `action` on a `registration`: "add", "remove", "enable" or "disable".

    `file` and `line` say whose code did it, and `time` is as from `time.time()`.
    """

    time: float
    action: str
    registration: RegistrationInfo
    file: str
    line: int

    def __str__(self) -> str:
        clock = time.strftime("%H:%M:%S", time.localtime(self.time))
        where = f"{basename(self.file)}:{self.line}"
        return f"{clock}{f'{self.time % 1:.3f}'[1:]} {self.action:7} {self.registration}  {where}"


class RegistrationLog:
    """The latest 10,000 changes to a bus's registrations, oldest first, while `enabled`."""

    def __init__(self) -> None:
        self.enabled: bool = False
        self._events: deque[RegistrationEvent] = deque(maxlen=_MOST_EVENTS)

    def filter(
        self,
        message_type: type[Message] = Message,
        *,
        action: str | None = None,
        role: str | None = None,
        address: str = "",
        listener: str = "",
    ) -> RegistrationLog:
        """A copy with only the events that match. `address` and `listener` are text to look for."""
        copy = RegistrationLog()
        copy._events.extend(
            event
            for event in self
            if issubclass(event.registration.message_type, message_type)
            and action in (None, event.action)
            and role in (None, event.registration.role)
            and address in " ".join(event.registration.addresses)
            and listener in event.registration.listener
        )
        return copy

    def clear(self) -> None:
        """Forget the events so far."""
        self._events.clear()

    def __iter__(self) -> Iterator[RegistrationEvent]:
        return iter(self._events.copy())

    def __len__(self) -> int:
        return len(self._events)

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def _record(self, action: str, entries: Iterable[Entry], resolver: AddressResolver) -> None:
        frame, now = user_frame(), time.time()
        for entry in entries:
            # Only for an add does the token's state say something that the action does not.
            info = describe_entry(entry, resolver, None if action == "add" else True)
            self._events.append(
                RegistrationEvent(now, action, info, frame.f_code.co_filename, frame.f_lineno)
            )

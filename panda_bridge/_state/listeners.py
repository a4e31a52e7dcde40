"""A component's run-time listeners, and the messages that have yet to be heard, for saving."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Literal

from dxmessaging import ANY, Message, MessageRegistrationToken, Registration, UntargetedMessage
from dxmessaging._for_bridge import OMITTED, Entry, passing_entry
from dxmessaging.engine import Declaration, Role

from .._graph.standing import StandingPattern
from .._objects.attachment import Attachment, listener_label
from .._work.handle import IN_PLAY, SET_UP, Record
from .._work.scope import Scope
from .._work.waits import MessageWait, Subscription


class Listener:
    """A registration on a component's token, with the attributes that saving reads of a Handle."""

    _kind = "listener"
    _ends_at_disable = _ends_with_waiter = _is_entered = _done = False
    _waiters = None

    def __init__(self, attachment: Attachment, entry: Entry | None = None) -> None:
        """With no entry, it waits for `_restore`."""
        self.attachment, self.entry, self._origin = attachment, entry, IN_PLAY
        self.registration = entry.registration if entry else Registration(None)
        if entry is not None:
            self._ends_at_disable = entry.is_adapted
            if attachment.scope and self._label() in attachment.scope.changed_set_up:
                self._origin = SET_UP

    def _label(self) -> str:
        return listener_label(self.entry) if self.entry else ""

    def _record(self) -> Record:
        entry: Any = self.entry
        rule = entry.rule
        address: object = ANY
        if entry.keys:
            address = self.attachment.store.connection.resolver.show(entry.keys[0])
        elif isinstance(entry.pattern, StandingPattern):
            address = entry.pattern.text
        return {
            "function": entry.given_listener,
            "message": rule.message_type,
            "args": [address],
            "role": rule.role.value,
            "priority": rule.priority,
            "once": rule.once,
        }

    def _restore(self, owner: Scope, record: Any) -> None:
        (address,) = [OMITTED] if issubclass(record.message, UntargetedMessage) else record.args
        how = Role(record.role), record.message, record.priority, record.once
        connection = self.attachment.store.connection
        self.entry = connection.register_again(
            self.attachment, how, record.function, address, self.registration
        )

    def _reconnect(self, record: Any) -> None:
        pass

    def _rebind(self, function: Any, args: tuple[object, ...]) -> None:
        """Register another function in its place."""
        record = SimpleNamespace(**self._record())
        if function != record.function:
            record.function, scope = function, self.attachment.open_scope()
            self.cancel()
            scope.run(self._ends_at_disable, self._restore, scope, record)

    def cancel(self) -> None:
        self.registration.remove()


def of(attachment: Attachment) -> list[Listener]:
    """A component's listeners, without its declared ones."""
    entries = attachment._entries.values() if attachment._entries else ()
    declared = attachment._roster.fixed
    return [Listener(attachment, each) for each in entries if each.rule not in declared]


def entries_of(work: object) -> list[Entry]:
    """The registrations by which a listener or a `wait_for` hears."""
    if type(work) is Listener:
        return [work.entry] if work.entry else []
    if isinstance(work, MessageWait) and work._subscription:
        return work._subscription.token._account._all_entries()
    return []


def turns_of(entries: list[Entry], attachments: Iterable[Attachment]) -> dict[Entry, float]:
    """For each, how many of the attachments are older, and as a fraction its own order."""
    ages, entries = sorted(each.age for each in attachments), sorted(entries, key=attrgetter("age"))
    return {
        entry: bisect_right(ages, entry.age) + (number + 1) / (len(entries) + 1)
        for number, entry in enumerate(entries)
    }


def restore_turns(turns: list[tuple[Entry, float]], attachments: Iterable[Attachment]) -> None:
    """Among listeners of one priority, the older runs first."""
    ordered = sorted(attachments, key=attrgetter("age"))
    last_ages = [ordered[0].age - 1, *(each.age + each._roster.size for each in ordered)]
    ages = {entry: last_ages[min(int(turn), len(ordered))] + turn % 1 for entry, turn in turns}
    ordered[0].store.connection.set_ages(ages)


def token_state(attachment: Attachment) -> Literal["enabled", "disabled", "closed"]:
    """What the game's own calls have made it."""
    if attachment._closed:
        return "closed"
    return "enabled" if attachment._if_enabled is None else "disabled"


def restore_token_state(attachment: Attachment, state: str) -> None:
    if state != token_state(attachment):
        token: MessageRegistrationToken = attachment.component.token
        attachment.store.connection.switch_quietly(token, state)


def hearer_of(entry: Entry) -> tuple[Any, object]:
    """The component, or None, and a declared method's name, a `wait_for`, or a function."""
    listener = entry.given_listener
    if type(subscription := getattr(listener, "__self__", None)) is Subscription:
        return None, subscription.wait
    is_declared = isinstance(entry.rule, Declaration)
    return entry.owner._subject, listener.__name__ if is_declared else listener


def entry_for(attachment: Attachment | None, hearer: Any, message: Message) -> Entry | None:
    """The reverse of `hearer_of`. A listener that ended with its address gets a passing entry."""
    if isinstance(hearer, MessageWait) and hearer._subscription:
        account, hearer = hearer._subscription.token._account, hearer._subscription.hear
    elif attachment is None:
        return None
    else:
        account = attachment
    for entry in account._all_entries():
        is_it = hearer in (entry.listener, hearer_of(entry)[1])
        if is_it and isinstance(message, entry.rule.message_type):
            return entry
    return passing_entry(account, type(message), hearer) if callable(hearer) else None

"""All that `net` uses of the bus: a relay that takes and emits messages, and shared names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from math import inf
from typing import Any

from ._bus import MessageBus
from ._core.addresses import check_address
from ._core.closing import Closable
from ._core.errors import AddressError, AnswerError, MessagingError
from ._core.listeners import do_nothing
from ._core.messages import (
    OMITTED,
    Message,
    Query,
    TargetedMessage,
    UntargetedMessage,
    is_retained,
    kind_of,
)
from ._core.rules import ACCEPT_ALL, INTERCEPTOR
from ._core.text import brief, printable
from ._default_bus import chosen_bus
from ._dispatch.delivery import ELSEWHERE, Answers, Channel, Given, Taken
from ._dispatch.news import keep_quietly, kept_at
from ._dispatch.planning import all_entries, fixed_plan
from ._dispatch.stack import emit_context
from ._registry.news import Kept, next_serial
from ._registry.tables import PLAIN_ADDRESSES
from ._token import MessageRegistrationToken
from ._tracing.tap import Tap

__all__ = [
    "AddressError",
    "AnswerError",
    "Closable",
    "Kept",
    "Message",
    "MessageBus",
    "MessagingError",
    "Query",
    "Relay",
    "Taken",
    "Tap",
    "UntargetedMessage",
    "brief",
    "check_address",
    "chosen_bus",
    "do_nothing",
    "emit_context",
    "is_retained",
    "kind_of",
    "next_serial",
    "printable",
]

Listener = Callable[[Any, object], object]


class Relay:
    """Uses a bus from `open()` until `close()`. An untargeted message's address is None."""

    def __init__(self, bus: MessageBus) -> None:
        self._bus, self._registry = bus, bus._registry
        self._token = MessageRegistrationToken(bus)
        self._channel_for: Callable[[type], Channel] = cache(bus._channel_for)

    @property
    def is_bus_taken(self) -> bool:
        return self._bus._relay is not None

    @property
    def has_engine(self) -> bool:
        return self._registry.resolver is not PLAIN_ADDRESSES

    def open(self) -> None:
        self._bus._relay = self

    def close(self) -> None:
        self._token.close()
        self._bus._relay = None

    def intercept(self, cls: type[Message], listener: Listener) -> None:
        """Listen ahead of every other interceptor. The listener may return a `Taken`."""
        self._token._register(INTERCEPTOR, cls, listener, OMITTED, -inf, False)  # type: ignore[arg-type]

    def watch(self, cls: type[Message], listener: Listener) -> None:
        """Listen after the interceptors, and ahead of every other listener."""
        self._token._register(ACCEPT_ALL, cls, listener, OMITTED, -inf, False)  # type: ignore[arg-type]

    def emit(self, message: Message, address: object, context: object) -> list[object]:
        """Emit, and return a question's answers. Listeners get `context` from `emit_context()`."""
        channel = self._channel_for(type(message))
        answers: Answers | None = [] if channel.collects_answers else None
        channel.deliver(message, address, answers, Given(context))
        return [answer for _, _, answer in answers] if answers else []

    def emit_past_interceptors(self, message: Message, address: object) -> None:
        self._channel_for(type(message)).deliver(message, address, None, Given(None, False))

    def retain_for_later(self, message: Message, source: object) -> Callable[[], None]:
        """Retain news now. Returns a function that gives it to the present listeners."""
        registry, cls = self._registry, type(message)
        key = None if source is None else registry.resolver.resolve(source, TargetedMessage)
        if key is None and source is not None:
            return do_nothing
        entries = keep_quietly(registry, message, key)
        kept = kept_at(registry, cls, key)

        def give() -> None:
            if kept and kept.edition[0] is message and kept_at(registry, cls, kept.place._key):
                self._channel_for(cls).deliver_to(entries, message, kept.place._key, True)

        return give

    def stoppable_emit(self, message: Message) -> tuple[Callable[[], bool], Callable[[], None]]:
        """Returns a function that emits an untargeted message, and one that stops that emit."""
        channel, registry = self._channel_for(cls := type(message)), self._registry
        plan: Any = fixed_plan(channel.route_of(cls), all_entries(registry, cls, None, message))
        plan.receivers, given = [*plan.receivers], Given(None)
        given.found = registry.everyone, plan, ()
        if watcher := plan.route.watcher:
            return partial(watcher, channel, message, None, given), plan.receivers.clear
        return partial(channel.deliver, message, ELSEWHERE, None, given), plan.receivers.clear

    def resolve(self, text: str) -> object:
        """What an engine takes a text address to mean."""
        return self._registry.resolver.resolve(text, Message)

    def retained(self, classes: Iterable[type]) -> list[Kept]:
        """The retained news of these classes, from every source."""
        with self._registry.lock:
            return [kept for cls in classes for kept in self._registry.news.by_type.get(cls, ())]

    def retained_from(self, cls: type, source: object) -> Kept | None:
        if source is None:
            return kept_at(self._registry, cls, None)
        key = self._registry.resolver.resolve(source, TargetedMessage)
        return None if key is None else kept_at(self._registry, cls, key)

    def source_of(self, kept: Kept) -> object:
        return self._registry.resolver.show(kept.place._key)

    def forget(self, kept: Kept) -> None:
        with self._registry.lock:
            if kept in self._registry.news.by_type.get(type(kept.edition[0]), ()):
                self._registry.discard_news(kept)

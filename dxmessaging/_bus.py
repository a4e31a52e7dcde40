"""The bus: emitting and posting."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from threading import get_ident
from typing import Any, TypeVar, overload
from weakref import WeakSet

from ._core import messages
from ._core.addresses import ANY, NOT_ADDRESSES, check_address
from ._core.errors import AddressError, AnswerError, MessagingError
from ._core.messages import (
    OMITTED,
    BroadcastMessage,
    Message,
    Query,
    TargetedMessage,
    UntargetedMessage,
    current,
    is_retained,
    kind_of,
    reject_message,
)
from ._core.rules import choose_address
from ._dispatch import news
from ._dispatch.delivery import NOWHERE, Answers, Channel, Given
from ._dispatch.failures import explain_failure
from ._dispatch.posts import Post, PostQueue, nobody_else
from ._dispatch.stack import begins_an_emit
from ._registry.entries import Account, Entry
from ._registry.log import RegistrationLog
from ._registry.places import Place
from ._registry.registry import Registry
from ._registry.tables import PLAIN_ADDRESSES
from ._tracing.reasons import why_not_one_answer
from ._tracing.tap import Tap
from ._tracing.tracer import Tracer
from ._tracing.traffic_log import follow_logger

U = TypeVar("U", bound=UntargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)

all_buses: WeakSet[MessageBus] = WeakSet()


def other_buses(registry: Registry) -> list[tuple[str, Registry]]:
    return [
        ("the global bus" if bus is current.bus else "another bus", bus._registry)
        for bus in list(all_buses)
        if bus._registry is not registry
    ]


class MessageBus:
    """Delivers messages to the listeners that tokens have registered with it.

    `max_pending` is how many posted messages may wait for `flush()`.
    """

    def __init__(self, *, max_pending: int = 100_000) -> None:
        if not isinstance(max_pending, int) or max_pending < 1:
            raise ValueError(f"max_pending must be a whole number above 0, not {max_pending!r}.")
        self.max_pending = max_pending
        registry = self._registry = Registry()
        self._posts = PostQueue(registry)
        tracer = self._tracer = Tracer(registry, partial(other_buses, registry), follow_logger)
        self._untargeted = Channel(UntargetedMessage, registry, tracer)
        self._targeted = Channel(TargetedMessage, registry, tracer)
        self._broadcast = Channel(BroadcastMessage, registry, tracer)
        self._questions = Channel(Query, registry, tracer)
        self._places, self._plans_for_everyone = registry.places, registry.everyone._plans
        self._relay: object = None
        self._ask = self._questions.deliver
        self._use_places(None, registry.places)
        all_buses.add(self)

    def _use_places(self, place_type: type | None, places: Mapping[Any, Place]) -> None:
        """Have emits look first among an engine's places, or with no type among the bus's own."""
        registry = self._registry
        registry.objects, unheard = places, Place(None)
        if registry.resolver is PLAIN_ADDRESSES:  # then an unknown address has no own listeners
            unheard._plans = registry.kinds.roots[0].plans
        self._elsewhere = unheard, NOWHERE
        for channel in (self._targeted, self._broadcast, self._questions):
            channel.place_type, channel.objects = place_type, places
        self._emit_at: Callable[[Any, object], bool]
        self._emit_from: Callable[[Any, object], bool]
        self._emit_at = self._targeted.deliver if place_type else self.emit_at
        self._emit_from = self._broadcast.deliver if place_type else self.emit_from

    @property
    def registration_count(self) -> int:
        """The number of registrations that have not ended, disabled ones included."""
        return self._registry.registration_count()

    @property
    def registration_log(self) -> RegistrationLog:
        """The history of this bus's registrations. Set its `enabled` to start it."""
        return self._registry.log

    # The three emits repeat the short loop of `Channel.deliver`, since a call would add a third to
    # the time of an emit. Every decision is in `_dispatch`.

    @begins_an_emit
    def emit(self, message: UntargetedMessage) -> bool:
        """Run the message's listeners now, on this thread. Returns False if it was cancelled.

        Interceptors run first, then global accept-all listeners, handlers and post-processors.
        Within each, lower priority runs first, then the older registration. A listener's
        exception skips the later ones and reaches the caller.
        """
        plan = self._plans_for_everyone.get(type(message))
        if plan is None or plan.bare is None:
            return self._untargeted.deliver(message, None)
        try:
            for call in plan.calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    @begins_an_emit
    def emit_at(self, message: TargetedMessage, target: object) -> bool:
        """Like `emit`, for the listeners of `target` and then those of `ANY`."""
        try:
            place = self._places.get(target) or self._elsewhere[type(target) in NOT_ADDRESSES]
            plan = place._plans.get(type(message))
        except TypeError:
            plan = None
        if plan is None or plan.bare is not self._targeted:
            return self._targeted.deliver(message, target)
        try:
            for call in plan.calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    @begins_an_emit
    def emit_from(self, message: BroadcastMessage, source: object) -> bool:
        """Like `emit`, for the listeners of `source` and then those of `ANY`."""
        try:
            place = self._places.get(source) or self._elsewhere[type(source) in NOT_ADDRESSES]
            plan = place._plans.get(type(message))
        except TypeError:
            plan = None
        if plan is None or plan.bare is not self._broadcast:
            return self._broadcast.deliver(message, source)
        try:
            for call in plan.calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    def _channel_for(self, message_type: type) -> Channel:
        if issubclass(message_type, TargetedMessage):
            return self._questions if issubclass(message_type, Query) else self._targeted
        return self._broadcast if issubclass(message_type, BroadcastMessage) else self._untargeted

    def _deliver(self, message: Message, address: object, context: object = None) -> bool:
        """Emit a message of any kind. An untargeted one's address is ignored."""
        channel = self._channel_for(type(message))
        address = None if channel is self._untargeted else address
        return channel.deliver(message, address, None, None if context is None else Given(context))

    def _without_one_answer(
        self, answers: Answers, passed: bool, query: Message, target: object, default: object
    ) -> object:
        if not answers and default is not OMITTED:
            return default
        named = [(who._entry_for(rule), answer) for who, rule, answer in answers]
        others = other_buses(self._registry)
        raise AnswerError(
            why_not_one_answer(self._registry, others, named, not passed, query, target)
        )

    def _catch_up(self, account: Account, entries: list[Entry] | None = None) -> None:
        """Give retained news to some of an account's listeners: `entries`, or by default all."""
        retained_types = self._registry.news.retained_types
        entries = account._all_entries() if entries is None else entries
        if entries := [entry for entry in entries if entry.rule.message_type in retained_types]:
            news.catch_up(self._registry, entries, self._give_again)

    def _give_again(self, entry: Entry, message: Message, key: object) -> None:
        self._channel_for(type(message)).give_again(entry, message, key)

    @overload
    def latest(self, message_type: type[U]) -> U | None: ...
    @overload
    def latest(self, message_type: type[B], *, source: object) -> B | None: ...
    def latest(self, message_type: type[Message], *, source: object = OMITTED) -> Message | None:
        """The retained message of exactly this class from this source, or None."""
        if source is ANY:
            raise AddressError("latest gives one source's news. For all, register with source=ANY.")
        found = news.kept_from(self._registry, message_type, source)
        return found[0].edition[0] if found else None

    @overload
    def forget(self, message_type: type[UntargetedMessage]) -> None: ...
    @overload
    def forget(self, message_type: type[BroadcastMessage], *, source: object) -> None: ...
    def forget(self, message_type: type[Message], *, source: object = OMITTED) -> None:
        """Drop the retained message of exactly this class from this source, or from ANY."""
        with self._registry.lock:
            for kept in news.kept_from(self._registry, message_type, source):
                self._registry.discard_news(kept)

    @overload
    def post(self, message: UntargetedMessage) -> None: ...
    @overload
    def post(self, message: TargetedMessage, *, target: object) -> None: ...
    @overload
    def post(self, message: BroadcastMessage, *, source: object) -> None: ...
    def post(self, message: Message, *, target: object = OMITTED, source: object = OMITTED) -> None:
        """Queue a message for the next `flush()`. Any thread may call this."""
        kind = kind_of(type(message))
        if kind is None or isinstance(message, Query):
            reject_message(message)
        address = choose_address(type(message), target, source)
        if kind is not UntargetedMessage:
            check_address(address)
            address = self._registry.resolver.hold(address, kind)
            if address is None:
                self._tracer.dropped(message)
                return
        tap = Tap.current
        is_outside = tap is not None and tap.thread != get_ident()
        if not (tap and is_outside and tap.is_replay):
            origin = self._tracer.origin() if self._tracer.watchers or tap else None
            self._posts.put(Post(message, address, origin, is_outside), self.max_pending)

    def flush(self) -> None:
        """Emit, in order, what was posted before this call. After an error the rest stay queued."""
        follow_logger(self._tracer)
        posts, tap = self._posts.take_those_so_far(), Tap.current
        if tap is not None and tap.thread == get_ident():
            posts = self._reported_to(tap, posts)
        for post in posts:
            if post.origin is not None:
                self._tracer.resume(post.origin)
            if post.patterns or post.last_listeners or post.only:
                channel, key = self._channel_for(type(post.message)), self._posts.key_of(post)
                # The rest of a saved emit: its news has been kept already.
                is_late = post.only is nobody_else and is_retained(type(post.message))
                channel.deliver_to(self._posts.listeners_of(post, key), post.message, key, is_late)
            else:
                self._deliver(post.message, post.address)

    def _reported_to(self, tap: Tap, posts: Iterator[Post]) -> Iterator[Post]:
        tap.flushing(self, done := 0)
        for post in posts:
            if post.is_outside:
                tap.came_from_outside(self, post.message, post.address)
            yield post
            if not post.is_outside:
                tap.flushing(self, done := done + 1)

    def clear(self) -> None:
        """End every registration and drop posts and retained news. Tokens stay usable."""
        registry = self._registry
        with registry.lock:
            if registry.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus has an open scene, whose components would stop hearing. Call "
                    "scene.close(), or close another engine's Connection, before bus.clear()."
                )
            if self._relay is not None:
                raise MessagingError(
                    "This bus has a Host or a Guest. Close that before bus.clear()."
                )
            self._posts.clear()
            for entry in registry.entries():
                registry.remove(entry)
            for kept in [kept for same in registry.news.by_type.values() for kept in same]:
                registry.discard_news(kept)
            registry.reset_routes()


# So that `get_type_hints` can read `Message.emit`, whose module cannot import this one.
vars(messages).update(MessageBus=MessageBus)

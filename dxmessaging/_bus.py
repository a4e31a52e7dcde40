"""The bus: emitting and posting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from threading import get_ident
from typing import Any, TypeVar, overload
from weakref import WeakSet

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
    kind_of,
    reject_message,
)
from ._core.rules import choose_address
from ._dispatch.compiling import compiled
from ._dispatch.delivery import CANCELLED, Answers, deliver
from ._dispatch.failures import explain_failure
from ._dispatch.news import kept_from
from ._dispatch.planning import early_plan, plan_for
from ._dispatch.posts import Post, PostQueue
from ._dispatch.stack import begins_an_emit
from ._registry.entries import Entry
from ._registry.log import RegistrationLog
from ._registry.plans import Calls, fixed_plan
from ._registry.registry import PLAIN_ADDRESSES, Registry
from ._registry.routes import Route
from ._tracing.reasons import why_not_one_answer
from ._tracing.tap import Tap
from ._tracing.tracer import Tracer
from ._tracing.traffic_log import follow_logger

U = TypeVar("U", bound=UntargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)

_NOTHING_LEFT: Calls = []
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
        self._untargeted = registry.routes.by_kind[UntargetedMessage]
        self._targeted = registry.routes.by_kind[TargetedMessage]
        self._broadcast = registry.routes.by_kind[BroadcastMessage]
        self._questions = registry.routes.by_kind[Query]
        self._routes = registry.routes.by_type
        self._posts = PostQueue(registry)
        self._tracer = Tracer(registry, partial(other_buses, registry))
        all_buses.add(self)

    @property
    def registration_count(self) -> int:
        """The number of registrations that have not ended, disabled ones included."""
        return self._registry.count

    @property
    def registration_log(self) -> RegistrationLog:
        """The history of this bus's registrations. Set its `enabled` to start it."""
        return self._registry.log

    # The three emits repeat one short loop, because a shared call would add a sixth to the time
    # of an emit. Every decision is in `_dispatch`.

    @begins_an_emit
    def emit(self, message: UntargetedMessage) -> bool:
        """Run the message's listeners now, on this thread. Returns False if it was cancelled.

        Interceptors run first, then global accept-all listeners, handlers and post-processors.
        Within each, lower priority runs first, then the older registration. A listener's
        exception skips the later ones and reaches the caller.
        """
        calls = self._untargeted.get(type(message))
        if calls is None and (calls := self._dispatch(UntargetedMessage, message, None)) is None:
            return False
        result = None
        try:
            for call in calls:
                result = call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return result is not CANCELLED

    @begins_an_emit
    def emit_at(self, message: TargetedMessage, target: object) -> bool:
        """Like `emit`, for the listeners of `target` and then those of `ANY`."""
        try:
            calls = self._targeted[type(message)].get(target)
        except (KeyError, TypeError):
            calls = None
        if calls is None and (calls := self._dispatch(TargetedMessage, message, target)) is None:
            return False
        result = None
        try:
            for call in calls:
                result = call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return result is not CANCELLED

    @begins_an_emit
    def emit_from(self, message: BroadcastMessage, source: object) -> bool:
        """Like `emit`, for the listeners of `source` and then those of `ANY`."""
        try:
            calls = self._broadcast[type(message)].get(source)
        except (KeyError, TypeError):
            calls = None
        if calls is None and (calls := self._dispatch(BroadcastMessage, message, source)) is None:
            return False
        result = None
        try:
            for call in calls:
                result = call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return result is not CANCELLED

    def _dispatch(
        self, kind: type[Message], message: Message, address: object, answers: Answers | None = None
    ) -> Calls | None:
        """Do what a bare loop cannot. Returns the calls left to make, or None if cancelled."""
        route = self._routes.get(type(message))
        if route is None or route.kind is not kind:
            if not issubclass(type(message), kind) or isinstance(message, Query) != (kind is Query):
                reject_message(message)
            route = self._route_of(type(message))
        registry, key, held = self._registry, None, None
        if kind is UntargetedMessage:
            plan = route.shared
        else:
            if type(address) in NOT_ADDRESSES:
                check_address(address)
            resolver = registry.resolver
            if answers is None:
                key = address if resolver is PLAIN_ADDRESSES else resolver.resolve(address, kind)
            elif resolver.is_dead(key := resolver.resolve(address, TargetedMessage)):
                key = None
            if key is None:
                self._tracer.dropped(message)
                return None
            try:
                held = registry.keyed.get(key)
                if resolver is not PLAIN_ADDRESSES:
                    plan = early_plan(registry, route, key, held) or plan_for(registry, route, key)
                else:
                    plan = route.shared if held is None else plan_for(registry, route, key)
            except TypeError:
                check_address(key)
                raise
        version = route.version
        if plan.dropped or plan.refused is version:
            pass
        elif plan.version is version and (
            not plan.addresses or type(address) is str is not type(key)
        ):
            return plan.calls  # no look-up by this address could find them
        elif plan.seen is not version:
            plan.seen = version  # compiling pays only if the listeners stay for a second emit
        elif (calls := compiled(registry, route, plan, address)) is not None:
            return calls
        is_cancelled = (route.tracer or deliver)(plan, message, key, answers, held)
        return None if is_cancelled else _NOTHING_LEFT

    @begins_an_emit
    def _emit_to(
        self, entries: Iterable[Entry], message: Message, key: object, is_new: bool = True
    ) -> bool:
        route = self._routes.get(type(message)) or self._route_of(type(message))
        plan = fixed_plan(route, entries)
        plan.is_new = is_new
        return not (route.tracer or deliver)(plan, message, key, None, None)

    @begins_an_emit
    def _ask(self, message: Query[Any], target: object, default: object) -> Any:
        try:
            calls = self._questions[type(message)].get(target)
        except (KeyError, TypeError):
            calls = None
        if calls is None:
            answers: Answers = []
            if not (calls := self._dispatch(Query, message, target, answers)):
                return self._only(answers, calls is None, message, target, default)
        try:
            answer = calls[0](message)
        except Exception as error:
            explain_failure(error, calls[0], message)
            raise
        return self._only([], False, message, target, default) if answer is None else answer

    @begins_an_emit
    def _ask_all(self, message: Query[Any], target: object) -> list[Any]:
        answers: Answers = []
        for call in self._dispatch(Query, message, target, answers) or ():
            try:
                return [] if (answer := call(message)) is None else [answer]
            except Exception as error:
                explain_failure(error, call, message)
                raise
        return [answer for _, answer in answers]

    def _only(
        self, answers: Answers, stopped: bool, query: Message, target: object, default: object
    ) -> object:
        if len(answers) == 1:
            return answers[0][1]
        if not answers and default is not OMITTED:
            return default
        raise AnswerError(
            why_not_one_answer(
                self._registry, other_buses(self._registry), answers, stopped, query, target
            )
        )

    @overload
    def latest(self, message_type: type[U]) -> U | None: ...
    @overload
    def latest(self, message_type: type[B], *, source: object) -> B | None: ...
    def latest(self, message_type: type[Message], *, source: object = OMITTED) -> Message | None:
        """The retained message of exactly this class from this source, or None."""
        if source is ANY:
            raise AddressError("latest gives one source's news. For all, register with source=ANY.")
        found = kept_from(self._registry, message_type, source)
        return found[0].message if found else None

    @overload
    def forget(self, message_type: type[UntargetedMessage]) -> None: ...
    @overload
    def forget(self, message_type: type[BroadcastMessage], *, source: object) -> None: ...
    def forget(self, message_type: type[Message], *, source: object = OMITTED) -> None:
        """Drop the retained message of exactly this class from this source, or from ANY."""
        with self._registry.lock:
            for kept in kept_from(self._registry, message_type, source):
                self._registry.discard(kept)

    def _route_of(self, message_type: type) -> Route:
        tracer = self._tracer
        with self._registry.lock:
            follow_logger(tracer)
            return self._routes.get(message_type) or self._registry.routes.add(
                message_type, self._registry, tracer.stand_in()
            )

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
            self._posts.put(Post(kind, message, address, origin, is_outside), self.max_pending)

    def flush(self) -> None:
        """Emit, in order, what was posted before this call. After an error the rest stay queued."""
        follow_logger(self._tracer)
        posts, tap = self._posts.take_those_so_far(), Tap.current
        if tap is not None and tap.thread == get_ident():
            posts = self._told_to(tap, posts)
        for post in posts:
            if post.origin is not None:
                self._tracer.resume(post.origin)
            if post.kind is UntargetedMessage:
                self.emit(post.message)
            elif post.kind is TargetedMessage:
                self.emit_at(post.message, post.address)
            elif post.patterns or post.last_listeners:
                key = self._registry.resolver.resolve(post.address, BroadcastMessage)
                self._emit_to(self._posts.listeners_of(post, key), post.message, key)
            else:
                self.emit_from(post.message, post.address)

    def _told_to(self, tap: Tap, posts: Iterator[Post]) -> Iterator[Post]:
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
                    "This bus has an open scene, whose components would go deaf. "
                    "Call scene.close() before bus.clear()."
                )
            if registry.network is not None:
                raise MessagingError(
                    "This bus has a Host or a Guest. Close that before bus.clear()."
                )
            self._posts.clear()
            for entry in registry.entries():
                entry.remove()
            for same in list(registry.news.by_type.values()):
                for kept in list(same.values()):
                    registry.discard(kept)
            registry.routes.reset()

"""The bus: emitting and posting."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload
from weakref import WeakSet

from . import _traffic_log
from ._addresses import ANY, check_address
from ._delivery import deliver
from ._errors import MessagingError
from ._failures import explain_failure
from ._filing import PLAIN_ADDRESSES
from ._messages import (
    OMITTED,
    BroadcastMessage,
    Message,
    TargetedMessage,
    UntargetedMessage,
    kind_of,
    reject_message,
)
from ._plans import Calls
from ._registration_log import RegistrationLog
from ._rules import choose_address
from ._table import Table
from ._tracer import Tracer

if TYPE_CHECKING:
    from ._tracer import Origin

    Post = tuple[int, type[Message], Any, object, Origin | None]

_NOTHING_LEFT: Calls = []
all_buses: WeakSet[MessageBus] = WeakSet()


class MessageBus:
    """Delivers messages to the listeners that tokens have registered with it.

    `max_pending` is how many posted messages may wait for `flush()`.
    """

    __module__ = "dxmessaging"

    def __init__(self, *, max_pending: int = 100_000) -> None:
        if not isinstance(max_pending, int) or max_pending < 1:
            raise ValueError(f"max_pending must be a whole number above 0, not {max_pending!r}.")
        self.max_pending = max_pending
        self._table = Table()
        self._untargeted = self._table.router.untargeted
        self._targeted = self._table.router.targeted
        self._broadcast = self._table.router.broadcast
        self._posts: deque[Post] = deque()
        self._posted = 0
        self._tracer = Tracer(self._table)
        all_buses.add(self)

    @property
    def registration_count(self) -> int:
        """The number of registrations that have not ended, disabled ones included."""
        return self._table.count

    @property
    def registration_log(self) -> RegistrationLog:
        """The history of this bus's registrations. Set its `enabled` to start it."""
        return self._table.log

    # The three emits repeat one short loop, because a shared call would add a sixth to the time
    # of an emit. Every decision is in `_dispatch`.

    def emit(self, message: UntargetedMessage) -> bool:
        """Run the message's listeners now, on this thread. Returns False if it was cancelled.

        Interceptors run first, then global accept-all listeners, handlers and post-processors.
        Within each, lower priority runs first, then the older registration. A listener's
        exception skips the later ones and reaches the caller.
        """
        calls = self._untargeted.get(type(message))
        if calls is None and (calls := self._dispatch(UntargetedMessage, message, None)) is None:
            return False
        try:
            for call in calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    def emit_at(self, message: TargetedMessage, target: object) -> bool:
        """Like `emit`, for the listeners of `target` and then those of `ANY`."""
        try:
            calls = self._targeted[type(message)].get(target)
        except (KeyError, TypeError):
            calls = None
        if calls is None and (calls := self._dispatch(TargetedMessage, message, target)) is None:
            return False
        try:
            for call in calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    def emit_from(self, message: BroadcastMessage, source: object) -> bool:
        """Like `emit`, for the listeners of `source` and then those of `ANY`."""
        try:
            calls = self._broadcast[type(message)].get(source)
        except (KeyError, TypeError):
            calls = None
        if calls is None and (calls := self._dispatch(BroadcastMessage, message, source)) is None:
            return False
        try:
            for call in calls:
                call(message)
        except Exception as error:
            explain_failure(error, call, message)
            raise
        return True

    def _dispatch(self, kind: type[Message], message: Message, address: object) -> Calls | None:
        """Do what a bare loop cannot. Returns the calls left to make, or None if cancelled."""
        table = self._table
        route = table.router.routes.get(type(message))
        if route is None or route.kind is not kind:
            if not issubclass(type(message), kind):
                reject_message(message)
            with table.lock:
                _traffic_log.follow_logger(self._tracer)
                route = table.router.route_of(type(message))
        key = None
        if kind is not UntargetedMessage:
            if address is None or address is ANY or address is OMITTED:
                check_address(address)
            key = table.resolver.resolve(address, kind)
        try:
            if key is None and kind is not UntargetedMessage:
                self._tracer.dropped(message)
                return None
            plan = table.plan_for(route, key)
        except TypeError:
            check_address(key)
            raise
        if table.watched:
            return _NOTHING_LEFT if self._tracer.deliver(route, plan, message, key) else None
        if plan.calls is not None:
            return plan.calls
        return _NOTHING_LEFT if deliver(table, route, plan, message, key, None) else None

    @overload
    def post(self, message: UntargetedMessage) -> None: ...
    @overload
    def post(self, message: TargetedMessage, *, target: object) -> None: ...
    @overload
    def post(self, message: BroadcastMessage, *, source: object) -> None: ...
    def post(self, message: Message, *, target: object = OMITTED, source: object = OMITTED) -> None:
        """Queue a message for the next `flush()`. Any thread may call this."""
        table = self._table
        kind = kind_of(type(message)) or reject_message(message)
        address = choose_address(type(message), target, source)
        if kind is not UntargetedMessage:
            check_address(address)
            address = table.resolver.hold(address, kind)
            if address is None:
                self._tracer.dropped(message)
                return
        origin = self._tracer.origin() if table.watched else None
        with table.lock:
            if len(self._posts) >= self.max_pending:
                raise MessagingError(
                    f"{len(self._posts):,} posted messages are waiting. Call bus.flush() every "
                    "frame, or raise the limit with MessageBus(max_pending=...)."
                )
            self._posted += 1
            self._posts.append((self._posted, kind, message, address, origin))

    def flush(self) -> None:
        """Emit, in order, what was posted before this call. After an error the rest stay queued."""
        _traffic_log.follow_logger(self._tracer)
        posts, last, lock = self._posts, self._posted, self._table.lock
        emits: dict[type, Callable[[Any, object], bool]] = {
            TargetedMessage: self.emit_at,
            BroadcastMessage: self.emit_from,
        }
        while posts:
            with lock:
                if not posts or posts[0][0] > last:
                    return
                _, kind, message, address, origin = posts.popleft()
            if origin is not None:
                self._tracer.resume(origin)
            if kind is UntargetedMessage:
                self.emit(message)
            else:
                emits[kind](message, address)

    def clear(self) -> None:
        """End every registration and drop the pending posts. Tokens stay usable."""
        table = self._table
        with table.lock:
            if table.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus has an open scene, whose components would go deaf. "
                    "Call scene.close() before bus.clear()."
                )
            self._posts.clear()
            for entry in table.entries():
                entry.remove()
            table.router.reset()

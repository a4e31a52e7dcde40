"""Waiting for a message."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from math import inf
from typing import Any

from dxmessaging import (
    ANY,
    AddressError,
    Message,
    TargetedMessage,
    UntargetedMessage,
)
from dxmessaging._for_bridge import ActsForTheGame, BridgeConnection

from .._base.declarations import OWN_NODE, SELF, addresses_for
from .._base.errors import Errors, attempt
from .coroutines import Routine
from .handle import Record
from .scope import Scope
from .timers import Wait, check_seconds

_answering: list[Subscription] = []  # the subscriptions whose coroutines are running now


class AddressDeaths:
    """Ends what waits for a node or a component that has died."""

    def __init__(self, connection: BridgeConnection) -> None:
        self.connection = connection
        self.callbacks: dict[object, dict[Callable[[], None], None]] = {}

    def watch(self, key: object, callback: Callable[[], None]) -> None:
        self.callbacks.setdefault(key, {})[callback] = None

    def unwatch(self, key: object, callback: Callable[[], None]) -> None:
        if (callbacks := self.callbacks.get(key)) is not None:
            callbacks.pop(callback, None)
            if not callbacks:
                del self.callbacks[key]

    def tell(self, key: object) -> None:
        for callback in self.callbacks.pop(key, ()):
            callback()


class Subscription(ActsForTheGame):
    """A wait's registrations. The next wait of a loop takes them over, and misses nothing."""

    __slots__ = ("backlog", "deaths", "died", "key", "scope", "token", "wait", "wanted")

    def __init__(
        self,
        scope: Scope,
        deaths: AddressDeaths,
        wanted: tuple[Any, ...],
        own: dict[object, object],
    ) -> None:
        """`wanted` is the message's class and then its addresses. It begins disabled."""
        self.scope, self.deaths, self.wanted = scope, deaths, wanted
        self.wait: MessageWait | None = None
        self.key: object = None
        self.died = False
        self.backlog: deque[Message] = deque()  # messages from other threads
        self.token = deaths.connection.token_for_new_emits()
        self.token.disable()
        message_type, *addresses = wanted
        register: Any = self.token.register
        keyword = "target" if issubclass(message_type, TargetedMessage) else "source"
        for address in () if scope.ended else addresses:
            if issubclass(message_type, UntargetedMessage):
                register(message_type, self.hear)
            elif address is OWN_NODE or address is SELF:
                register(message_type, self.hear, **{keyword: own[address]})
            else:
                register(message_type, self.hear, **{keyword: address})
                if address is not ANY:
                    self.key = deaths.connection.resolver.keep(address)
                    deaths.watch(self.key, self.address_died)

    def __str__(self) -> str:
        describe = self.deaths.connection.resolver.describe
        return f"{self.wanted[0].__name__}{'' if self.key is None else f' of {describe(self.key)}'}"

    def _name_in_reports(self) -> str:
        """The coroutine that the message will resume, which may wait through a `first_of`."""
        waiter: Any = self.wait
        while waiter is not None and not isinstance(waiter, Routine):
            waiter = next(iter(waiter._waiters or ()), None)
        return f"{self.scope.name}.wait_for" if waiter is None else waiter.innermost_title

    def hear(self, message: Message) -> None:
        if not self.scope.main_thread.is_current():
            self.backlog.append(message)
            self.scope.main_thread.later(Subscription.catch_up, self)
        elif self.backlog:
            self.backlog.append(message)  # it must not overtake another thread's messages
        elif self.wait is not None:
            self.answer(self.wait, message)

    def catch_up(self, errors: Errors) -> None:
        for _ in range(len(self.backlog)):
            if self.wait is not None and self.wait._running:
                attempt(errors, self.answer, self.wait, self.backlog.popleft())

    def answer(self, wait: MessageWait, message: Message) -> None:
        _answering.append(self)
        try:
            wait._remind()
            wait._finish(message)
        finally:
            _answering.pop()
            self.close_if_unused()

    def address_died(self) -> None:
        self.died = True
        if self.wait is not None:
            self.wait._give_up()

    def close_if_unused(self) -> None:
        if self.wait is None and self not in _answering:
            self.token.close()
            self.deaths.unwatch(self.key, self.address_died)
            self.backlog.clear()


class MessageWait(Wait):
    """Ends with a message, or with an error at its time-out or when its address dies."""

    __slots__ = ("_subscription", "_timeout")
    _kind = "wait_for"

    def __init__(
        self,
        owner: Scope,
        deaths: AddressDeaths,
        own_addresses: dict[object, object],
        message_type: type[Message],
        target: object,
        source: object,
        timeout: float | None,
    ) -> None:
        """In a loop, it takes over the subscription of the wait that has just been answered."""
        seconds = inf if timeout is None else check_seconds(timeout)
        wanted = (message_type, *addresses_for(message_type, target, source))
        last = _answering[-1] if _answering else None
        if (
            last is None
            or last.wait
            or last.died
            or last.scope is not owner
            or not _same(last, wanted)
        ):
            last = Subscription(owner, deaths, wanted, own_addresses)
        last.wait = self
        self._subscription: Subscription | None = last
        self._timeout = timeout
        if not owner.active:
            last.token.disable()
        super().__init__(owner, seconds, real_time=False)

    def _describe(self) -> str:
        return f"wait_for {self._subscription}"

    def _record(self) -> Record:
        subscription: Any = self._subscription
        message_type, *addresses = subscription.wanted
        return {
            **super()._record(),
            "message": message_type,
            "args": [] if subscription.died else addresses,
            "timeout": None if self._timeout == inf else self._timeout,
        }

    def _restore(self, owner: Scope, record: Any) -> None:
        """With no address, it is a wait whose address has died."""
        wanted = record.message, *record.args
        subscription = self._subscription = Subscription(owner, record.deaths, wanted, record.own)
        subscription.wait, subscription.died, self._timeout = self, not record.args, record.timeout
        super()._restore(owner, record)
        if subscription.died:
            self._give_up()

    def _needs_game_time(self) -> bool:
        return False  # its message can still come

    def _ring(self) -> None:
        if (subscription := self._subscription) is None:
            return
        what = str(subscription)
        self._remind()
        if subscription.died:
            self._finish(None, AddressError(f"No {what} can come: that address has died."))
        else:
            self._finish(None, TimeoutError(f"No {what} came within {self._timeout} seconds."))

    def _give_up(self) -> None:
        # Not at once: the emit that killed the address may be the very one that is awaited.
        super()._halt()
        self._remaining = 0
        if self._running:
            super()._run()

    def _run(self) -> None:
        super()._run()
        if (subscription := self._subscription) is not None:
            subscription.token.enable()
            if subscription.backlog:
                self._owner.main_thread.later(Subscription.catch_up, subscription)

    def _halt(self) -> None:
        super()._halt()
        if self._subscription is not None:
            self._subscription.token.disable()

    def _release(self) -> None:
        super()._release()
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            subscription.wait = None
            subscription.close_if_unused()


def _same(subscription: Subscription, wanted: tuple[Any, ...]) -> bool:
    """By type too, since text is a path and the string Enum member that equals it is not."""
    old = subscription.wanted
    return type(old[1]) is type(wanted[1]) and old == wanted

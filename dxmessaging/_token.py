"""The token: registering listeners, and ending them together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, overload

from ._bus import MessageBus
from ._core.addresses import Redirect
from ._core.closing import Closable
from ._core.errors import MessagingError
from ._core.listeners import arity_of
from ._core.messages import OMITTED, BroadcastMessage, Message, TargetedMessage, UntargetedMessage
from ._core.rules import (
    ACCEPT_ALL,
    HANDLER,
    INTERCEPTOR,
    POST_PROCESSOR,
    Role,
    Rule,
    choose_address,
    shared_rule,
)
from ._default_bus import chosen_bus
from ._registry.entries import Account, Registration

M = TypeVar("M", bound=Message)
U = TypeVar("U", bound=UntargetedMessage)
T = TypeVar("T", bound=TargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)

Listener: TypeAlias = Callable[[], object] | Callable[[M], object] | Callable[[M, Any], object]
Verdict: TypeAlias = M | bool | Redirect | None
Interceptor: TypeAlias = (
    Callable[[], Verdict[M]] | Callable[[M], Verdict[M]] | Callable[[M, Any], Verdict[M]]
)


class MessageRegistrationToken(Closable):
    """Owns registrations on one bus, by default the global one. Leaving a `with` block closes it.

    A listener is called as `f()`, `f(message)` or `f(message, address)`, by how many arguments
    it requires, and is held strongly until its registration ends. Registering the same listener
    in the same way again returns the first registration.
    """

    __slots__ = ("__weakref__", "_account", "_bus")

    def __init__(self, bus: MessageBus | None = None) -> None:
        self._bus = bus if type(bus) is MessageBus else chosen_bus(bus)
        self._account = Account()

    @overload
    def register(
        self, message_type: type[U], listener: Listener[U], *, priority: int = 0, once: bool = False
    ) -> Registration: ...
    @overload
    def register(
        self,
        message_type: type[T],
        listener: Listener[T],
        *,
        target: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    @overload
    def register(
        self,
        message_type: type[B],
        listener: Listener[B],
        *,
        source: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    def register(
        self,
        message_type: type[Message],
        listener: Callable[..., object],
        *,
        target: object = OMITTED,
        source: object = OMITTED,
        priority: int = 0,
        once: bool = False,
    ) -> Registration:
        """Add a handler for a class of message and its subclasses.

        A targeted class needs `target=` and a broadcast class `source=`; `ANY` means all. Lower
        `priority` runs first. With `once`, the listener is removed just before it runs.
        """
        address = self._choose(message_type, target, source)
        return self._register(HANDLER, message_type, listener, address, priority, once)

    @overload
    def register_interceptor(
        self,
        message_type: type[U],
        listener: Interceptor[U],
        *,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    @overload
    def register_interceptor(
        self,
        message_type: type[T],
        listener: Interceptor[T],
        *,
        target: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    @overload
    def register_interceptor(
        self,
        message_type: type[B],
        listener: Interceptor[B],
        *,
        source: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    def register_interceptor(
        self,
        message_type: type[Message],
        listener: Callable[..., object],
        *,
        target: object = OMITTED,
        source: object = OMITTED,
        priority: int = 0,
        once: bool = False,
    ) -> Registration:
        """Add a listener that runs first and decides the message's fate.

        It returns None or True to pass the message on, False to cancel it, another instance of
        the same class to replace it, or `Redirect(address)`. The parameters are as for `register`.
        """
        address = self._choose(message_type, target, source)
        return self._register(INTERCEPTOR, message_type, listener, address, priority, once)

    @overload
    def register_post_processor(
        self, message_type: type[U], listener: Listener[U], *, priority: int = 0, once: bool = False
    ) -> Registration: ...
    @overload
    def register_post_processor(
        self,
        message_type: type[T],
        listener: Listener[T],
        *,
        target: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    @overload
    def register_post_processor(
        self,
        message_type: type[B],
        listener: Listener[B],
        *,
        source: object,
        priority: int = 0,
        once: bool = False,
    ) -> Registration: ...
    def register_post_processor(
        self,
        message_type: type[Message],
        listener: Callable[..., object],
        *,
        target: object = OMITTED,
        source: object = OMITTED,
        priority: int = 0,
        once: bool = False,
    ) -> Registration:
        """Add a listener that runs after the handlers. The parameters are as for `register`."""
        address = self._choose(message_type, target, source)
        return self._register(POST_PROCESSOR, message_type, listener, address, priority, once)

    def register_global_accept_all(
        self, listener: Listener[Message], *, priority: int = 0, once: bool = False
    ) -> Registration:
        """Add a listener for every message that is not cancelled. It runs before the handlers."""
        return self._register(ACCEPT_ALL, Message, listener, OMITTED, priority, once)

    def _choose(self, message_type: type[Message], target: object, source: object) -> object:
        advice = "" if self._account._subject is None else self._bus._registry.resolver.advice
        return choose_address(message_type, target, source, advice)

    def _register(
        self,
        role: Role,
        message_type: type[Message],
        listener: Callable[..., object],
        address: object,
        priority: int,
        once: bool,
    ) -> Registration:
        """Register a listener in any role, and give it the retained news that it would hear."""
        make_rule = shared_rule if type(priority) is int else Rule
        rule = make_rule(role, message_type, priority, bool(once), arity_of(listener))
        account, registry = self._account, self._bus._registry
        with registry.lock:
            if account._closed:
                raise MessagingError(
                    "This token is closed, or its owner is destroyed. Register on a new token; "
                    "to stop listening for a while, use disable() and not close()."
                )
            registration = registry.register(account, rule, listener, address)
        if message_type in registry.news.retained_types and (entry := registration._entry()):
            self._bus._catch_up(account, [entry])
        return registration

    @property
    def enabled(self) -> bool:
        """Whether its listeners hear: False while disabled, and once closed."""
        return self._account._hearing

    def enable(self) -> None:
        """Let its listeners hear again, each at its old turn in an emit."""
        if not self._account._hearing:
            self._bus._registry.set_enabled(self._account, True)
            if self._bus._registry.news.by_type:
                self._bus._catch_up(self._account)

    def disable(self) -> None:
        """Keep the registrations, and hear nothing until `enable()`."""
        self._bus._registry.set_enabled(self._account, False)

    def close(self) -> None:
        """End all of its registrations for good. May be repeated."""
        self._bus._registry.close(self._account)

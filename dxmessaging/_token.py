"""The token: registering listeners, and ending them together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar, overload

from ._bus import MessageBus
from ._core.addresses import ANY, AddressPattern, Redirect, check_address
from ._core.errors import MessagingError
from ._core.listeners import arity_of, name_of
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
from ._dispatch.news import catch_up
from ._registry.entries import Registration, SingleEntry
from ._registry.registry import Account
from ._tracing.traffic_log import logger

M = TypeVar("M", bound=Message)
U = TypeVar("U", bound=UntargetedMessage)
T = TypeVar("T", bound=TargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)

Listener: TypeAlias = Callable[[], object] | Callable[[M], object] | Callable[[M, Any], object]
Verdict: TypeAlias = M | bool | Redirect | None
Interceptor: TypeAlias = (
    Callable[[], Verdict[M]] | Callable[[M], Verdict[M]] | Callable[[M, Any], Verdict[M]]
)


class MessageRegistrationToken(Account):
    """Owns registrations on one bus, by default the global one. Leaving a `with` block closes it.

    A listener is called as `f()`, `f(message)` or `f(message, address)`, by how many arguments
    it requires, and is held strongly until its registration ends. Registering the same listener
    in the same way again returns the first registration.
    """

    __slots__ = ("_bus", "_closed", "_subject")

    def __init__(self, bus: MessageBus | None = None) -> None:
        self._bus = bus if type(bus) is MessageBus else chosen_bus(bus)
        self._registry = self._bus._registry
        self._hearing = True
        self._closed = False
        self._subject: object = None  # the engine's object whose own token this is
        self._bundle = self._singles = None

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
        advice = "" if self._subject is None else self._registry.resolver.advice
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
        make_rule = shared_rule if type(priority) is int else Rule
        rule = make_rule(role, message_type, priority, bool(once), arity_of(listener))
        registration = self._add(rule, listener, address, None)
        if self._registry.owing:
            self._catch_up()
        return registration

    def _catch_up(self) -> None:
        registry = self._registry
        if self in registry.owing and (
            self._subject is None or registry.resolver.is_ready(self._subject)
        ):
            catch_up(registry, self, self._bus._emit_to)

    def _add(
        self, rule: Rule, listener: Callable[..., object], address: object, order: int | None
    ) -> Registration:
        registry = self._registry
        with registry.lock:
            if self._closed:
                raise MessagingError(
                    "This token is closed, or its owner is destroyed. Register on a new token; "
                    "to stop listening for a while, use disable() and not close()."
                )
            called = listener
            if self._subject is not None and order is None:
                called, address = registry.resolver.adapt(self._subject, listener, address)
            place: object = None
            keys: tuple[object, ...] = ()
            pattern = None
            if address is not OMITTED and address is not ANY:
                check_address(address)
                place = registry.resolver.keep(address)
                if isinstance(place, AddressPattern):
                    pattern = place
                else:
                    keys = (place,)
            if order is None:
                order = registry.next_order
                registry.next_order += 1
            entry = SingleEntry(rule, called, keys, pattern, self, order)
            entry.identity = (
                rule.role,
                rule.message_type,
                rule.priority,
                _hashable(listener),
                place,
            )
            if first := self._duplicate_of(entry):
                logger.info(
                    "%s is already registered for %s", name_of(listener), rule.message_type.__name__
                )
                return first
            if self._singles is None:
                self._singles = {}
            self._singles[entry.identity] = entry
            entry.registration = Registration(entry)
            entry.is_adapted = called is not listener
            registry.add(entry)
            return entry.registration

    def _duplicate_of(self, entry: SingleEntry) -> Registration | None:
        if self._singles and (first := self._singles.get(entry.identity)):
            return first.registration
        for declared in self._bundle.entries() if self._bundle else ():
            rule = declared.rule
            for place in declared.keys or (None,):
                if entry.identity == (
                    rule.role,
                    rule.message_type,
                    rule.priority,
                    declared.listener,
                    place,
                ):
                    return Registration(declared)
        return None

    @property
    def enabled(self) -> bool:
        """Whether its listeners hear: False while disabled, and once closed."""
        return self._hearing

    def enable(self) -> None:
        """Let its listeners hear again, each in its old place in the order."""
        with self._registry.lock:
            if not self._hearing and not self._closed:
                self._registry.set_hearing(self, True)
        if self._registry.owing:
            self._catch_up()

    def disable(self) -> None:
        """Keep the registrations, and hear nothing until `enable()`."""
        with self._registry.lock:
            if self._hearing:
                self._registry.set_hearing(self, False)

    def close(self) -> None:
        """End all of its registrations for good. May be repeated."""
        if not self._closed:
            with self._registry.lock:
                self._closed = True
                self._hearing = False
                self._subject = None
                self._registry.remove_all(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class _ByEquality:
    """Lets a listener that defines == and no hash be part of a dictionary key."""

    __slots__ = ("listener",)

    def __init__(self, listener: object) -> None:
        self.listener = listener

    def __hash__(self) -> int:
        return hash(type(self.listener))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByEquality) and self.listener == other.listener


def _hashable(listener: object) -> object:
    try:
        hash(listener)
    except TypeError:
        return _ByEquality(listener)
    return listener

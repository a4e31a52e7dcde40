"""Waiting for a message."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from dxmessaging import (
    ANY,
    AddressError,
    Message,
    MessageRegistrationToken,
    TargetedMessage,
    UntargetedMessage,
)

from .._base.declarations import OWN_NODE, SELF, addresses_for
from .deaths import AddressDeaths
from .timers import Wait, check_seconds

if TYPE_CHECKING:
    from .scope import Scope


class MessageWait(Wait):
    __slots__ = ("_deaths", "_died", "_key", "_name", "_timeout", "_token")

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
        seconds = inf if timeout is None else check_seconds(timeout)
        self._deaths = deaths
        addresses = addresses_for(message_type, target, source)
        self._name = message_type.__name__
        self._timeout = timeout
        self._key: object = None
        self._died = False
        self._token = MessageRegistrationToken(deaths.connection.bus)
        self._token.disable()
        if not owner.ended:
            for address in addresses:
                self._listen(message_type, address, own_addresses)
        super().__init__(owner, seconds)

    def _listen(
        self, message_type: type[Message], address: object, own: dict[object, object]
    ) -> None:
        register: Any = self._token.register
        if issubclass(message_type, UntargetedMessage):
            register(message_type, self._hear)
            return
        keyword = "target" if issubclass(message_type, TargetedMessage) else "source"
        if address is OWN_NODE or address is SELF:
            register(message_type, self._hear, **{keyword: own[address]})
            return
        register(message_type, self._hear, **{keyword: address})
        if address is not ANY:
            self._key = self._deaths.connection.resolver.keep(address)
            self._deaths.watch(self._key, self._address_died)

    def _hear(self, message: Message) -> None:
        self._finish(message)

    def _ring(self) -> None:
        addresses = self._deaths.connection.resolver
        what = (
            self._name if self._key is None else f"{self._name} of {addresses.describe(self._key)}"
        )
        if self._died:
            self._failure = partial(AddressError, f"No {what} can come: that address has died.")
        else:
            self._failure = partial(TimeoutError, f"No {what} came within {self._timeout} seconds.")
        self._finish()

    def _address_died(self) -> None:
        # Not at once: the emit that killed the address may be the very one that is awaited.
        super()._halt()
        self._died, self._remaining = True, 0
        if self._running:
            super()._run()

    def _run(self) -> None:
        super()._run()
        self._token.enable()

    def _halt(self) -> None:
        super()._halt()
        self._token.disable()

    def _release(self) -> None:
        super()._release()
        self._token.close()
        self._deaths.unwatch(self._key, self._address_died)
        self._key = None

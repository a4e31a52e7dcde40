"""Tells the waits for an address that it has died."""

from __future__ import annotations

from collections.abc import Callable

from dxmessaging._for_bridge import BridgeConnection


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

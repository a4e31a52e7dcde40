"""How a tool remembers an address, and decides whether it is the one that a user asks about."""

from __future__ import annotations

from .._core.addresses import AddressResolver
from .._core.text import brief


class AddressNote:
    """An address as it was at one moment. It holds nothing of the game."""

    __slots__ = ("_hash", "_resolver", "_type", "text")

    def __init__(self, key: object, resolver: AddressResolver) -> None:
        self.text: str = resolver.describe(key)
        """What traces and logs show for it."""
        self._type, self._hash, self._resolver = type(key), hash(key), type(resolver)

    def matches(self, address: object) -> bool:
        """Whether `address` is this one, or the text shown for it, or that text's last steps."""
        if type(address).__module__ == "builtins" or isinstance(address, str):
            path = "/" + self._resolver.without_marks(self.text)
            return self.text in (brief(address), address) or path.endswith(f"/{address}")
        # By identity, since a node's path changes as it moves, and another may have the same.
        address = self._resolver.stands_for(address)
        return isinstance(address, self._type) and hash(address) == self._hash

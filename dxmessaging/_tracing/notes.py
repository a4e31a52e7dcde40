"""Remembers an address for a tool, and matches it with the address that a user asks about."""

from __future__ import annotations

from .._core.addresses import AddressResolver
from .._core.text import brief


class AddressNote:
    """An address as it was at one moment. The note keeps none of the game's objects alive."""

    __slots__ = ("_hash", "_resolver", "_type", "text")

    def __init__(self, key: object, resolver: AddressResolver) -> None:
        self.text: str = resolver.describe(key)
        """What traces and logs show for the address."""
        self._type, self._hash, self._resolver = type(key), hash(key), type(resolver)

    def matches(self, address: object) -> bool:
        """Whether `address` is the noted address, its text, or the last steps of that text."""
        if type(address).__module__ == "builtins" or isinstance(address, str):
            # "walker" means each of its namesakes, and "walker#2" only that one.
            paths = self.text, self._resolver.without_marks(self.text)
            is_ending = any(f"/{path}".endswith(f"/{address}") for path in paths)
            return is_ending or self.text in (brief(address), address)
        # Nodes match by identity, since a path changes in a move, and two nodes may share a path.
        address = self._resolver.stands_for(address)
        return isinstance(address, self._type) and hash(address) == self._hash

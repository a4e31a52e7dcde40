"""Which number a connection gets: an earlier guest's, or a number that no guest has had."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from hmac import compare_digest

from .tls import Identity

TICKET_BYTES = 20
_NUMBER_BYTES = 4

Span = tuple[int, int]
"""The first and the last of a run of guests' numbers."""


class Tickets:
    """A ticket is a guest's number, signed by the host's identity.

    So a later Host with that identity can check a ticket, and no file has to hold one.
    """

    def __init__(self, identity: Identity, is_resumed: bool) -> None:
        self._identity = identity
        # A resumed host cannot know how many guests came after its last save. It numbers its
        # newcomers from a random place, so that none gets an earlier guest's number.
        self._next = 1000 * (1 + secrets.randbelow(10**6)) + 1 if is_resumed else 1
        self.used: list[Span] = []
        """The numbers that are known to have been given out. Saves carry these to later hosts."""
        # The guests who may return. Each has the secret of its latest process, or else b"".
        self._secret_of: dict[int, bytes] = {}
        self._number_of: dict[bytes, int] = {}

    def ticket_for(self, number: int) -> bytes:
        packed = number.to_bytes(_NUMBER_BYTES)
        return (packed + self._identity.sign(b"ticket" + packed))[:TICKET_BYTES]

    def earlier_number(self, secret: bytes, ticket: bytes) -> int | None:
        """The number of a guest who may return. The secret serves until its ticket has arrived."""
        if secret in self._number_of:
            return self._number_of[secret]
        number = int.from_bytes(ticket[:_NUMBER_BYTES])
        is_genuine = compare_digest(ticket, self.ticket_for(number))
        return number if is_genuine and not self._has_left_for_good(number) else None

    def new_number(self) -> int:
        for first, last in self.used:
            if first <= self._next <= last:
                self._next = last + 1
        self._note_used([(self._next, self._next)])
        return self._next

    def is_kept(self, number: int) -> bool:
        return number in self._secret_of

    def keep(self, number: int, secret: bytes = b"") -> None:
        """Let a guest return until `forget`."""
        self.forget(number)
        self._note_used([(number, number)])
        self._secret_of[number] = secret
        if secret:
            self._number_of[secret] = number

    def forget(self, number: int) -> None:
        self._number_of.pop(self._secret_of.pop(number, b""), None)

    def restore(self, host: str, used: list[Span], guests: list[int], is_room: bool) -> list[int]:
        """Take in a save's numbers. Returns those of its `guests` who have a place here again.

        A whole game brings back a guest who has left since the save, and a stored room does not.
        """
        own = guests if host == self._identity.public_name else []
        own = [number for number in own if not (is_room and self._has_left_for_good(number))]
        for number in own:
            self._secret_of.setdefault(number, b"")
        self._note_used([*used, *((number, number) for number in guests)])
        return own

    def _has_left_for_good(self, number: int) -> bool:
        is_used = any(first <= number <= last for first, last in self.used)
        return is_used and not self.is_kept(number)

    def _note_used(self, spans: Iterable[Span]) -> None:
        merged: list[Span] = []
        for first, last in sorted([*self.used, *spans]):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(last, merged[-1][1])
            else:
                merged.append((first, last))
        self.used = merged

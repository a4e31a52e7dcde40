"""What an end tells its own bus. A reason is printable text, and may be a peer's."""

from dataclasses import dataclass

from .._core.messages import UntargetedMessage


@dataclass(frozen=True)
class GuestJoined(UntargetedMessage):
    """On the host. Guests are numbered from 1, and no number is used twice."""

    guest: int


@dataclass(frozen=True)
class GuestLeft(UntargetedMessage):
    """On the host, after the last of that guest's orders."""

    guest: int
    reason: str


@dataclass(frozen=True)
class Connected(UntargetedMessage):
    """On a guest, before any news."""


@dataclass(frozen=True)
class Disconnected(UntargetedMessage):
    """On a guest, once: after the last news, or when it could not join."""

    reason: str

"""What an end tells its own bus. A reason is printable text, and may be a peer's.

Two of these messages are equal if they are about the same guest and have the same reason.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .._relay import UntargetedMessage


class Cause(Enum):
    """Why a connection has ended, or never began."""

    LOST = "lost"
    """The line broke or fell silent. The host keeps the guest's number and grants for `rejoin`."""
    CLOSED = "closed"
    """The other end has quit. A guest loses its grants, and its ticket gives only its number."""
    SENT_AWAY = "sent away"
    """By `host.disconnect`, or because another process has joined with this guest's ticket."""
    OVER_LIMIT = "over limit"
    """The other end sent too much, or what no end of this protocol would."""
    FULL = "full"
    """The host has `max_guests` already."""
    MISMATCH = "mismatch"
    """The two ends have different versions, protocols, kinds or releases."""
    NO_HOST = "no host"
    """No host answered at the invitation's address."""
    WRONG_INVITATION = "wrong invitation"
    """A host answered, but the invitation is not that host's."""


@dataclass(frozen=True)
class GuestJoined(UntargetedMessage):
    """On the host, with the number of a `guest` and the `hello` that it gave.

    Only a `returning` guest reuses a number. Numbers begin at 1, except that a Host that was given
    an identity gives its newcomers large ones.
    """

    guest: int
    # The hello is left out of the repr, because it may hold a password.
    hello: Any = field(default=None, compare=False, repr=False)
    returning: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class GuestLeft(UntargetedMessage):
    """On the host, after the last order of that `guest`. `reason` tells the `cause` in words."""

    guest: int
    reason: str
    cause: Cause = field(default=Cause.LOST, compare=False)


@dataclass(frozen=True)
class Connected(UntargetedMessage):
    """On a guest that has been let in, before any news."""


@dataclass(frozen=True)
class CaughtUp(UntargetedMessage):
    """On a guest, at each joining: after the game's state, and the news that greeted this guest."""


@dataclass(frozen=True)
class Disconnected(UntargetedMessage):
    """On a guest, once for each attempt: after the last news, or when joining has failed.

    `reason` is text for the player, and `cause` is for the game's code.
    """

    reason: str
    cause: Cause = field(default=Cause.LOST, compare=False)

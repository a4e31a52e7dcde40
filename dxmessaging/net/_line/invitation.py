"""The secrets that a game keeps as text: an invitation, an identity and a ticket."""

from __future__ import annotations

import re
import socket
from typing import NamedTuple

from .._errors import NetworkError, logger

_NAME = r"[\w.-]{1,253}"
# This address is reserved for examples, so no machine has it.
_ELSEWHERE = ("192.0.2.1", 9)
_ADDRESS = f"({_NAME}" r"|\[[\w:.%]{2,60}\]):(\d{1,5})"
_INVITATION = re.compile(_ADDRESS + "/([0-9a-f]{64})", re.A)
# A chat or a shell may add these characters around an invitation.
_STRAY_CHARACTERS = " \t\r\n\"'`<>.\u200b\ufeff\u2018\u2019\u201c\u201d"


class Invitation(NamedTuple):
    address: str
    port: int
    key: bytes

    def __str__(self) -> str:
        return f"{self.address}:{self.port}/{self.key.hex()}"


def read_invitation(text: str) -> Invitation:
    if not isinstance(text, str):
        raise TypeError(f"Expected host.invitation, which is text, not a {type(text).__name__}.")
    found = _INVITATION.fullmatch("".join(text[:1000].split()).strip(_STRAY_CHARACTERS).lower())
    if found is None or not 0 < int(found[2]) < 65_536:
        raise NetworkError(
            "That is not a whole invitation, which is address:port/key with a key of 64 digits "
            "and letters. Copy all of the line that the host shows."
        )
    return Invitation(found[1], int(found[2]), bytes.fromhex(found[3]))


def write_secret(kind: str, secret: bytes) -> str:
    """An "identity" or a "ticket" as text. It begins with its kind, so that no two are confused."""
    return f"{kind}-{secret.hex()}"


def read_secret(kind: str, text: str, size: int) -> bytes:
    """The reverse of `write_secret`. An error never shows the text, which may be a real secret."""
    source = "host.identity" if kind == "identity" else "guest.ticket"
    if not isinstance(text, str):
        raise TypeError(f"Expected {source}, which is text, or None, not a {type(text).__name__}.")
    found = re.fullmatch(f"{kind}-([0-9a-f]{{{2 * size}}})", text.strip(_STRAY_CHARACTERS))
    if found is None:
        raise NetworkError(
            f"That is not a whole {kind}. Pass all the text that {source} gave, or None for a "
            "new one."
        )
    return bytes.fromhex(found[1])


def address_in(text: str) -> str:
    """The first address:port in the text, or "" if there is none."""
    found = re.search(_ADDRESS, text, re.A)
    return found[0] if found else ""


def this_machine() -> str:
    """This machine's name or, since other machines look up only ASCII names, its IP address."""
    if re.fullmatch(_NAME, name := socket.gethostname(), re.A):
        return name
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
        try:
            # Connecting a UDP socket only picks an interface, and sends nothing.
            route.connect(_ELSEWHERE)
        except OSError:
            logger.warning("The invitation is for this machine alone. Pass its IP as interface=.")
            return "127.0.0.1"
        return str(route.getsockname()[0])

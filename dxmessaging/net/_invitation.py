"""One line of text that says where a host is, and is the key to it."""

from __future__ import annotations

import re
from typing import NamedTuple

from ._errors import NetworkError

# A key's last bit is never set.
_FORM = re.compile(r"([\w.-]{1,253}|\[[\w:.%]{2,60}\]):(\d{1,5})/([0-9a-f]{62}[0-7][0-9a-f])", re.A)
_AROUND = " \t\r\n\"'`<>.\u200b\ufeff\u2018\u2019\u201c\u201d"  # what a chat or a shell adds


class Invitation(NamedTuple):
    address: str
    port: int
    key: bytes

    def __str__(self) -> str:
        return f"{self.address}:{self.port}/{self.key.hex()}"


def read_invitation(text: str) -> Invitation:
    if not isinstance(text, str):
        raise TypeError(f"Expected host.invitation, which is text, not a {type(text).__name__}.")
    found = _FORM.fullmatch("".join(text[:1000].split()).strip(_AROUND).lower())
    if found is None or not 0 < int(found[2]) < 65_536:
        raise NetworkError(
            "That is not a whole invitation, which is address:port/key with a key of 64 digits "
            "and letters. Copy all of the line that the host shows."
        )
    return Invitation(found[1], int(found[2]), bytes.fromhex(found[3]))

"""The same messages between machines. It needs the extra `net`, and no server."""

try:
    import OpenSSL as _OpenSSL  # noqa: F401
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'dxmessaging.net needs pyOpenSSL. Install the extra: pip install "dxmessaging[net]", or '
        'in a checkout pip install ".[net]".',
        name="OpenSSL",
    ) from None

from ._end import End
from ._errors import NetworkError
from ._guest import Guest
from ._host import Host
from ._messages import CaughtUp, Cause, Connected, Disconnected, GuestJoined, GuestLeft
from ._protocol import Protocol
from ._sharing import NotHereYet, Sharing

__all__ = [
    "CaughtUp",
    "Cause",
    "Connected",
    "Disconnected",
    "End",
    "Guest",
    "GuestJoined",
    "GuestLeft",
    "Host",
    "NetworkError",
    "NotHereYet",
    "Protocol",
    "Sharing",
]

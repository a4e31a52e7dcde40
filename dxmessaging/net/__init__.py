"""The same messages between machines. It needs the extra `net`, and no server."""

try:
    import zmq as _zmq  # noqa: F401
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'dxmessaging.net needs pyzmq. Install the extra: pip install "dxmessaging[net]", or in a '
        'checkout pip install ".[net]".',
        name="zmq",
    ) from None

from ._end import End, Sharing
from ._errors import NetworkError
from ._guest import Guest
from ._host import Host
from ._messages import Connected, Disconnected, GuestJoined, GuestLeft
from ._protocol import Protocol

__all__ = [
    "Connected",
    "Disconnected",
    "End",
    "Guest",
    "GuestJoined",
    "GuestLeft",
    "Host",
    "NetworkError",
    "Protocol",
    "Sharing",
]

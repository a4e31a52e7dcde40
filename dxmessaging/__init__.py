"""A typed, synchronous message bus for games."""

from ._addresses import ANY, Redirect
from ._bus import MessageBus
from ._default_bus import global_bus, use_bus
from ._entries import Registration
from ._errors import AddressError, MessageLoopError, MessagingError
from ._messages import BroadcastMessage, Message, TargetedMessage, UntargetedMessage
from ._token import MessageRegistrationToken

__all__ = [
    "ANY",
    "AddressError",
    "BroadcastMessage",
    "Message",
    "MessageBus",
    "MessageLoopError",
    "MessageRegistrationToken",
    "MessagingError",
    "Redirect",
    "Registration",
    "TargetedMessage",
    "UntargetedMessage",
    "global_bus",
    "use_bus",
]

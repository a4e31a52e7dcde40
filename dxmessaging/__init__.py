"""A typed, synchronous message bus for games."""

from ._bus import MessageBus
from ._core.addresses import ANY, Redirect
from ._core.errors import AddressError, AnswerError, MessageLoopError, MessagingError
from ._core.messages import (
    BroadcastMessage,
    Message,
    Query,
    TargetedMessage,
    UntargetedMessage,
    retained,
)
from ._default_bus import global_bus, use_bus
from ._registry.entries import Registration
from ._token import MessageRegistrationToken

__all__ = [
    "ANY",
    "AddressError",
    "AnswerError",
    "BroadcastMessage",
    "Message",
    "MessageBus",
    "MessageLoopError",
    "MessageRegistrationToken",
    "MessagingError",
    "Query",
    "Redirect",
    "Registration",
    "TargetedMessage",
    "UntargetedMessage",
    "global_bus",
    "retained",
    "use_bus",
]

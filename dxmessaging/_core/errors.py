"""The errors that the bus raises."""


class MessagingError(Exception):
    """The base of this library's own errors."""


class AddressError(MessagingError):
    """A target or a source cannot be used as one."""


class MessageLoopError(MessagingError, RecursionError):
    """Listeners emit to each other without end. The text spells out the cycle."""


class AnswerError(MessagingError):
    """A question got no answer, or several."""

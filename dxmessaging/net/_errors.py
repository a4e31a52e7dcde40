"""What the network raises, and where it logs."""

import logging

from .._relay import MessagingError

logger = logging.getLogger("dxmessaging.net")


class NetworkError(MessagingError):
    """An end cannot be opened or used as asked."""


class _FallbackHandler(logging.Handler):
    """Prints warnings until the game configures logging.

    The package's logger is silent by default, and a dropped message must not be.
    """

    def emit(self, record: logging.LogRecord) -> None:
        handlers = (*logging.getLogger("dxmessaging").handlers, *logging.root.handlers)
        is_configured = len(logger.handlers) > 1 or any(
            type(each) is not logging.NullHandler for each in handlers
        )
        if not is_configured and logging.lastResort is not None:
            logging.lastResort.handle(record)


logger.addHandler(_FallbackHandler(logging.WARNING))

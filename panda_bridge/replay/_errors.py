"""What recording and replaying raise."""

from dxmessaging import MessagingError


class ReplayError(MessagingError):
    """A file cannot be recorded to, or is not a replay that can be played."""


class ReplayDifference(MessagingError, AssertionError):
    """The game did something other than what was recorded. Its text is the report."""

"""Record a game as it is played, and play that again: as a check, as a test, or to look at."""

from ._errors import ReplayDifference, ReplayError
from ._player import Replay, replay
from ._recorder import Recorder, record

__all__ = ["Recorder", "Replay", "ReplayDifference", "ReplayError", "record", "replay"]

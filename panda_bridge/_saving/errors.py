"""What a save or a load raises."""

from __future__ import annotations

from collections.abc import Iterable

from dxmessaging import MessagingError

_MOST_SHOWN = 50


class SaveError(MessagingError):
    """A game cannot be saved, or a file cannot be loaded. `faults` has a line for each cause."""

    def __init__(self, headline: str, faults: Iterable[str] = ()) -> None:
        self.faults: list[str] = [*dict.fromkeys(faults)]
        lines = self.faults[:_MOST_SHOWN]
        if len(self.faults) > _MOST_SHOWN:
            lines.append(f"And {len(self.faults) - _MOST_SHOWN:,} more.")
        super().__init__("\n  ".join([headline, *lines]))

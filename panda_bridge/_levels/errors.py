"""The error that lists a level's faults."""

from dxmessaging import MessagingError


class LevelError(MessagingError):
    """A level's tags cannot be read. `faults` has a line for each mistake."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(faults)
        self.faults: list[str] = faults

    def __str__(self) -> str:
        count = "1 fault" if len(self.faults) == 1 else f"{len(self.faults)} faults"
        lines = "".join(f"\n  {fault}" for fault in self.faults)
        return f"The level's tags have {count}, so nothing was attached:{lines}"

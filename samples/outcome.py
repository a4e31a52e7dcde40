"""How every sample tells its screen and its launcher that a round is over."""

from dataclasses import dataclass

from dxmessaging import UntargetedMessage


class RoundBegan(UntargetedMessage):
    pass


@dataclass(frozen=True)
class RoundEnded(UntargetedMessage):
    won: bool
    headline: str

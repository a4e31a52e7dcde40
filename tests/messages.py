from dataclasses import dataclass

from dxmessaging import BroadcastMessage, TargetedMessage, UntargetedMessage


class Paused(UntargetedMessage):
    pass


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: int = 1


class Burn(Damage):
    pass


class Died(BroadcastMessage):
    pass

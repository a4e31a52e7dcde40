from dataclasses import dataclass

from dxmessaging import BroadcastMessage, Query, TargetedMessage, UntargetedMessage, retained


class Paused(UntargetedMessage):
    pass


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: int = 1


class Burn(Damage):
    pass


class Died(BroadcastMessage):
    pass


@retained
@dataclass(frozen=True)
class Score(UntargetedMessage):
    points: int


@retained
@dataclass(frozen=True)
class Health(BroadcastMessage):
    points: int


@dataclass(frozen=True)
class Price(Query[object]):
    item: str = "bread"

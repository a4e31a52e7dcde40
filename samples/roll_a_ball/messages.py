"""Everything that the game's behaviours say to each other."""

from dataclasses import dataclass

from panda3d.core import Point3, Vec3

from dxmessaging import BroadcastMessage, TargetedMessage, retained


@dataclass(frozen=True)
class Steer(TargetedMessage):
    direction: Vec3


class Boost(TargetedMessage):
    pass


@dataclass(frozen=True)
class Shove(TargetedMessage):
    velocity: Vec3


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: float


class Open(TargetedMessage):
    pass


@dataclass(frozen=True)
class Moved(BroadcastMessage):
    position: Point3
    velocity: Vec3


@retained
@dataclass(frozen=True)
class HealthChanged(BroadcastMessage):
    fraction: float


@retained
@dataclass(frozen=True)
class ManaChanged(BroadcastMessage):
    fraction: float


class Died(BroadcastMessage):
    pass


class GemPlaced(BroadcastMessage):
    pass


@dataclass(frozen=True)
class Collected(BroadcastMessage):
    points: int


@retained
@dataclass(frozen=True)
class ScoreChanged(BroadcastMessage):
    points: int
    gems_left: int

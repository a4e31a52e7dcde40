"""Everything that the game's behaviours say to each other."""

from dataclasses import dataclass
from enum import Enum

from panda3d.core import Point3

from dxmessaging import BroadcastMessage, Query, TargetedMessage, UntargetedMessage, retained


class Kind(Enum):
    """A kind of tower, and its price."""

    CANNON = 40
    FROST = 30


@dataclass(frozen=True)
class BeginLevel(UntargetedMessage):
    number: int  # from 1; 0 is the title menu


@dataclass(frozen=True)
class LevelEnded(UntargetedMessage):
    won: bool


@dataclass(frozen=True)
class Pay(Query[bool]):
    price: int


@dataclass(frozen=True)
class FreePlotAt(Query[Point3]):
    """Answered with the middle of the plot, if there is one and no tower stands on it."""

    point: Point3


@dataclass(frozen=True)
class Build(TargetedMessage):
    kind: Kind


@dataclass(frozen=True)
class Walk(TargetedMessage):
    distance: float


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: float


class Chill(TargetedMessage):
    pass


@dataclass(frozen=True)
class Left(BroadcastMessage):
    """A creep has left the board: slain for its bounty or, with none, through the gate."""

    bounty: int


@dataclass(frozen=True)
class Refused(UntargetedMessage):
    reason: str


@retained
@dataclass(frozen=True)
class Chosen(UntargetedMessage):
    kind: Kind


@retained
@dataclass(frozen=True)
class GoldChanged(BroadcastMessage):
    gold: int


@retained
@dataclass(frozen=True)
class LivesChanged(BroadcastMessage):
    lives: int


@retained
@dataclass(frozen=True)
class WaveBegan(BroadcastMessage):
    level: int
    wave: int
    waves: int


@retained
@dataclass(frozen=True)
class ScoreChanged(BroadcastMessage):
    points: int


@retained
@dataclass(frozen=True)
class Showing(UntargetedMessage):
    """What the screen is to show: the title at level 0, a HUD, or over that how the level ended."""

    level: int
    ending: str = ""
    remark: str = ""
    has_next: bool = False

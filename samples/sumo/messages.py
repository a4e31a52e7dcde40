"""Everything that the game's behaviours say to each other."""

from dataclasses import dataclass

from panda3d.core import Vec2

from dxmessaging import BroadcastMessage, TargetedMessage, UntargetedMessage, retained

RING, RADIUS = 7.0, 0.8
SEATS = {
    "Red": (1, 0.3, 0.25, 1),
    "Blue": (0.25, 0.6, 1, 1),
    "Green": (0.3, 0.85, 0.4, 1),
    "Gold": (1, 0.8, 0.25, 1),
}


@dataclass(frozen=True)
class Steer(TargetedMessage):
    direction: Vec2


class Dash(TargetedMessage):
    pass


@retained
class Begun(UntargetedMessage):
    """A player has steered, so the first round is on."""


class DroppedIn(BroadcastMessage):
    pass


@retained
@dataclass(frozen=True)
class Scored(BroadcastMessage):
    points: int

"""Gold, lives and the score."""

from dataclasses import dataclass

from dxmessaging import ANY
from panda_bridge import MessageAwareComponent, handles

from .messages import BeginLevel, GoldChanged, Left, LevelEnded, LivesChanged, Pay, ScoreChanged


@dataclass
class Wallet(MessageAwareComponent):
    gold: int = 110

    def start(self) -> None:
        self.add(0)

    @handles(Pay)
    def pay(self, bill: Pay) -> bool:
        if bill.price > self.gold:
            return False
        self.add(-bill.price)
        return True

    @handles(Left, source=ANY)
    def collect(self, creep: Left) -> None:
        self.add(creep.bounty)

    def add(self, gold: int) -> None:
        self.gold += gold
        self.broadcast(GoldChanged(self.gold))


@dataclass
class Gate(MessageAwareComponent):
    lives: int = 10

    def start(self) -> None:
        self.broadcast(LivesChanged(self.lives))

    @handles(Left, source=ANY)
    def guard(self, creep: Left) -> None:
        if not creep.bounty:
            self.lives -= 1
            self.broadcast(LivesChanged(self.lives))
            if self.lives == 0:
                self.emit(LevelEnded(won=False))

    @handles(LevelEnded)
    def stop(self) -> None:
        self.enabled = False


@dataclass
class Score(MessageAwareComponent):
    """It is on no level's node, so it lasts from one level to the next."""

    points: int = 0

    @handles(BeginLevel)
    def reset(self, level: BeginLevel) -> None:
        if level.number == 1:
            self.add(-self.points)

    @handles(Left, source=ANY)
    def count(self, creep: Left) -> None:
        self.add(creep.bounty * 5)

    def add(self, points: int) -> None:
        self.points += points
        self.broadcast(ScoreChanged(self.points))

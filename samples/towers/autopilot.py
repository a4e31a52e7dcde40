"""Plays by the messages that a player's clicks would send."""

from dxmessaging import ANY
from panda_bridge import MessageAwareComponent, handles

from .board import Board, Plot
from .levels import LEVELS
from .messages import BeginLevel, Build, FreePlotAt, GoldChanged, Kind, LevelEnded
from .towers import Tower


class Autopilot(MessageAwareComponent):
    gold = level = 0

    def start(self) -> None:
        self.call_later(0.5, BeginLevel(1).emit)
        self.call_every(0.4, self.build)

    @handles(BeginLevel)
    def note_level(self, level: BeginLevel) -> None:
        self.level, self.gold = level.number, 0

    @handles(GoldChanged, source=ANY)
    def note_gold(self, news: GoldChanged) -> None:
        self.gold = news.gold

    @handles(LevelEnded)
    def go_on(self, ending: LevelEnded) -> None:
        if ending.won and self.level < len(LEVELS):
            self.call_later(1, BeginLevel(self.level + 1).emit)

    def build(self) -> None:
        kind = Kind.FROST if len(self.scene.components(Tower)) % 4 == 1 else Kind.CANNON
        if self.gold >= kind.value:
            road = self.scene.component(Board).level.road()
            plots = [plot.node for plot in self.scene.components(Plot)]
            plots.sort(key=lambda plot: sum((plot.get_pos() - c).length() > 4.6 for c in road))
            for plot in plots:
                if FreePlotAt(plot.get_pos()).ask_all("level"):
                    self.send(Build(kind), plot)
                    return

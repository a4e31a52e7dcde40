"""Scoring, winning and losing."""

from dxmessaging import ANY
from panda_bridge import MessageAwareComponent, handles, post_processes

from ..rounds import Decided
from .messages import Collected, Died, GemPlaced, ScoreChanged


class Score(MessageAwareComponent):
    points = gems_left = 0

    @handles(GemPlaced, source=ANY)
    def count(self) -> None:
        self.gems_left += 1
        self.broadcast(ScoreChanged(self.points, self.gems_left))

    @post_processes(Collected, source=ANY)
    def tally(self, gem: Collected) -> None:
        """A post-processor, so it counts only what no interceptor has cancelled."""
        self.points += gem.points
        self.gems_left -= 1
        self.broadcast(ScoreChanged(self.points, self.gems_left))
        if self.gems_left == 0:
            self.end(won=True, headline=f"You win! {self.points} points")

    @handles(Died, source="level/player")
    def lose(self) -> None:
        self.end(won=False, headline="The spikes got you")

    def end(self, won: bool, headline: str) -> None:
        self.enabled = False  # a round ends once
        self.broadcast(Decided(won, headline))

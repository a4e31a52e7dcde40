"""Who steers a ball. Each knows only what a player can see."""

from dataclasses import dataclass
from functools import partial

from panda3d.core import Vec2

from panda_bridge import MessageAwareComponent

from .looks import Look
from .messages import RING, Begun, Dash, Steer

KEYS = {
    ("w", "arrow_up"): Vec2(0, 1),
    ("s", "arrow_down"): Vec2(0, -1),
    ("a", "arrow_left"): Vec2(-1, 0),
    ("d", "arrow_right"): Vec2(1, 0),
}


class Keyboard(MessageAwareComponent):
    def awake(self) -> None:
        self.held: set[str] = set()
        for key in (key for pair in KEYS for key in pair):
            self.accept(key, partial(self.hold, key, True))
            self.accept(f"{key}-up", partial(self.hold, key, False))
        self.accept("space", lambda: self.send(Dash(), self.node))

    def hold(self, key: str, down: bool) -> None:
        (self.held.add if down else self.held.discard)(key)
        self.steer()

    def steer(self) -> None:
        pushes = (push for pair, push in KEYS.items() if self.held.intersection(pair))
        self.send(Steer(sum(pushes, Vec2(0))), self.node)


@dataclass
class Robot(MessageAwareComponent):
    reaction: float  # seconds
    waits: bool = False  # for a player to begin

    def awake(self) -> None:
        self.call_every(self.reaction, self.think)

    def think(self) -> None:
        if self.waits and self.scene.bus.latest(Begun) is None:
            return
        own, balls = self.game_object.require_component(Look), self.scene.components(Look)
        here = own.position.xy + own.velocity.xy * 0.35
        rivals = [b.position.xy for b in balls if b is not own and abs(b.position.z) < 0.02]
        goal = min(rivals, key=lambda place: (place - here).length(), default=Vec2(0))
        if here.length() > RING * 0.8:
            goal = Vec2(0)
        # A little to one side, or two robots would lean on each other for ever.
        way = goal - here + Vec2(goal.y - here.y, here.x - goal.x) * self.reaction
        self.send(Steer(way), self.node)
        if goal.length() > here.length() and way.length() < 2.5:
            self.send(Dash(), self.node)

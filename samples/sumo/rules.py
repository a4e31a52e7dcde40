"""What really happens: how balls roll, meet and fall, and who wins."""

import math
from dataclasses import dataclass
from itertools import combinations

from panda3d.core import Vec3

from dxmessaging import ANY
from panda_bridge import GameObject, MessageAwareComponent, handles

from ..outcome import RoundBegan, RoundEnded
from .messages import RADIUS, RING, SEATS, Begun, Dash, DroppedIn, Scored, Steer

POINTS_TO_WIN = 3


@dataclass
class Body(MessageAwareComponent):
    seat: str
    points: int = 0

    def awake(self) -> None:
        self.steering, self.next_dash = Vec3(0), 0.0
        self.reset()

    @handles(RoundBegan)
    def reset(self) -> None:
        self.score(-self.points)
        self.drop_in()

    def drop_in(self) -> None:
        turn = (0, 2, 1, 3)[list(SEATS).index(self.seat)] * math.tau / 4
        self.position = Vec3(-4 * math.cos(turn), 4 * math.sin(turn), 4)
        self.velocity = Vec3(0)
        self.pushed_by: GameObject | None = None
        self.node.set_pos(self.position)
        self.broadcast(DroppedIn())

    def score(self, points: int) -> None:
        self.points += points
        self.broadcast(Scored(self.points))

    @handles(Steer)
    def steer(self, order: Steer) -> None:
        self.steering = Vec3(order.direction.normalized(), 0)  # however hard it is asked to

    @handles(Dash)
    def dash(self) -> None:
        if self.scene.time >= self.next_dash and self.position.z == 0:
            self.next_dash = self.scene.time + 1.5
            self.velocity += self.steering * 8

    def fixed_update(self, dt: float) -> None:
        if self.position.z == 0 and self.position.xy.length() <= RING:
            self.velocity += (self.steering * 13 - self.velocity * 1.1) * dt
        else:
            self.velocity.z -= 25 * dt
        was_above = self.position.z > 0
        self.position += self.velocity * dt
        if was_above and self.position.z <= 0:
            self.position.z = self.velocity.z = 0

    def late_update(self, dt: float) -> None:
        ahead = self.velocity.xy * self.scene.fixed_alpha / 60  # frames fall between the steps
        self.node.set_pos(self.position + Vec3(ahead, 0))


class Referee(MessageAwareComponent):
    is_over = False

    @handles(Steer, target=ANY)
    def begin_the_first_round(self, order: Steer) -> None:
        if order.direction.length() and self.scene.bus.latest(Begun) is None:
            self.emit(Begun())

    def fixed_update(self, dt: float) -> None:
        bodies = self.scene.components(Body)
        for a, b in combinations(bodies, 2):
            gap = b.position - a.position
            if 0 < gap.length() < 2 * RADIUS:
                way = Vec3(gap.xy.normalized(), 0)
                push = way * (max(0, (a.velocity - b.velocity).dot(way)) * 1.15 + 0.6)
                a.velocity -= push
                b.velocity += push
                a.pushed_by, b.pushed_by = b.game_object, a.game_object
        for body in bodies:
            if body.position.z < -12:
                if body.pushed_by and (winner := body.pushed_by.get_component(Body)):
                    self.award(winner)
                body.drop_in()

    def award(self, body: Body) -> None:
        if not self.is_over:
            body.score(1)
            if body.points == POINTS_TO_WIN:
                self.is_over = True
                self.emit(RoundEnded(True, f"{body.seat} wins!"))
                self.call_later(3, self.begin)

    def begin(self) -> None:
        self.is_over = False
        self.emit(RoundBegan())

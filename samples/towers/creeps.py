"""The enemies, and the waves that they come in."""

from dataclasses import dataclass

from panda3d.core import CollisionNode, CollisionSphere, Point3, Vec3

from dxmessaging import ANY
from panda_bridge import MessageAwareComponent, handles, intercepts

from .. import shapes
from .levels import CELL, Level
from .messages import Chill, Damage, Left, LevelEnded, Walk, WaveBegan


@dataclass
class Creep(MessageAwareComponent):
    road: list[Point3]
    full_health: float
    speed: float = 3.4
    walked: float = 0

    def awake(self) -> None:
        self.health = self.full_health
        self.body = shapes.gem(0.55, 1.1, (1, 1, 1, 1), sides=5)
        self.bar = shapes.box(Vec3(1, 0.12, 0.12), (0.4, 1, 0.4, 1))
        for part, height in ((self.body, 0.5), (self.bar, 1.35)):
            part.reparent_to(self.node)
            part.set_z(height)
        self.body.set_color_scale(0.9, 0.25, 0.7, 1)
        solid = CollisionNode("solid")
        solid.add_solid(CollisionSphere(0, 0, 0, 0.4))
        self.node.attach_new_node(solid)
        self.node.set_pos(self.road[0])

    def update(self, dt: float) -> None:
        # A message to the whole node, so that a status effect on it can change the step.
        self.send(Walk(self.speed * dt), self.game_object)

    @handles(Walk)
    def walk(self, walk: Walk) -> None:
        self.walked += walk.distance
        cell, share = divmod(self.walked / CELL, 1)
        if cell + 1 >= len(self.road):
            self.leave(bounty=0)
            return
        here, there = self.road[int(cell)], self.road[int(cell) + 1]
        self.node.set_pos(here + (there - here) * share)
        self.body.set_h(self.walked * 70)

    @handles(Damage)
    def take(self, damage: Damage) -> None:
        self.health -= damage.amount
        if self.health <= 0:
            self.leave(bounty=6)
        else:
            self.bar.set_sx(self.health / self.full_health)

    @handles(Chill)
    def freeze(self) -> None:
        self.scene.attach(self.node, Frost())

    def leave(self, bounty: int) -> None:
        self.broadcast(Left(bounty))
        self.node.remove_node()


class Frost(MessageAwareComponent):
    """Halves each step for a while. The creep knows nothing of how."""

    def awake(self) -> None:
        self.ice = shapes.gem(0.7, 0.7, (0.5, 0.85, 1, 1))
        self.ice.reparent_to(self.node)
        self.ice.set_z(0.25)
        self.timer = self.call_later(1.6, self.thaw)

    @intercepts(Walk)
    def slow(self, walk: Walk) -> Walk:
        return Walk(walk.distance / 2)

    @intercepts(Chill)
    def prolong(self) -> bool:
        self.timer.cancel()
        self.timer = self.call_later(1.6, self.thaw)
        return False  # so that a second Frost is not added

    def thaw(self) -> None:
        self.ice.remove_node()
        self.game_object.remove_component(self)


@dataclass
class Waves(MessageAwareComponent):
    number: int
    level: Level
    wave: int = 0
    to_come: int = 0
    at_large: int = 0

    def start(self) -> None:
        if not self.wave:  # `start` runs again after a load
            self.next_wave()

    def next_wave(self) -> None:
        waves = self.level.waves
        if self.wave == len(waves):
            self.emit(LevelEnded(won=True))
            return
        self.to_come, self.health = waves[self.wave]
        self.wave += 1
        self.broadcast(WaveBegan(self.number, self.wave, len(waves)))
        self.call_later(3 if self.wave == 1 else 1.5, self.go_on)

    def go_on(self) -> None:
        if self.to_come:
            self.to_come, self.at_large = self.to_come - 1, self.at_large + 1
            self.scene.spawn("creep", self.number, self.health)
            self.call_later(0.55, self.go_on)
        elif self.at_large:
            self.call_later(0, self.go_on)
        else:
            self.next_wave()

    @handles(Left, source=ANY)
    def count(self) -> None:
        self.at_large -= 1

    @handles(LevelEnded)
    def stop(self) -> None:
        self.enabled = False

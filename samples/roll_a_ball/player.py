"""The five behaviours of the player's node."""

from dataclasses import dataclass
from functools import partial

from direct.interval.LerpInterval import LerpColorScaleInterval
from panda3d.core import CollisionHandlerPusher, CollisionNode, CollisionSphere, Quat, Vec3

from panda_bridge import CollisionEnter, CollisionStay, MessageAwareComponent, handles, intercepts

from .. import shapes
from ..outcome import RoundEnded
from .messages import Boost, Damage, Died, HealthChanged, ManaChanged, Moved, Shove, Steer

DIRECTIONS = {
    ("w", "arrow_up"): Vec3(0, 1, 0),
    ("s", "arrow_down"): Vec3(0, -1, 0),
    ("a", "arrow_left"): Vec3(-1, 0, 0),
    ("d", "arrow_right"): Vec3(1, 0, 0),
}


class Keyboard(MessageAwareComponent):
    not_saved = ("held",)

    def awake(self) -> None:
        self.held: set[str] = set()
        for keys in DIRECTIONS:
            for key in keys:
                self.accept(key, partial(self.hold, key, True))
                self.accept(f"{key}-up", partial(self.hold, key, False))
        self.accept("space", self.boost)

    def on_load(self) -> None:
        Steer(Vec3(0)).emit_at(self.node)  # the keys that were held then are not held now

    def hold(self, key: str, down: bool) -> None:
        (self.held.add if down else self.held.discard)(key)
        pushes = (push for keys, push in DIRECTIONS.items() if self.held.intersection(keys))
        Steer(sum(pushes, Vec3(0)).normalized()).emit_at(self.node)

    def boost(self) -> None:
        if not self.scene.paused:
            Boost().emit_at(self.node)


@dataclass
class Ball(MessageAwareComponent):
    radius: float = 0.6
    acceleration: float = 24
    drag: float = 2.4
    boost_speed: float = 9

    def awake(self) -> None:
        self.velocity, self.steering = Vec3(0), Vec3(0)
        self.model = shapes.ball(self.radius, (1, 1, 1, 1), (0.15, 0.6, 1, 1))
        self.model.reparent_to(self.node)
        self.model.set_z(self.radius)
        shapes.shadow(self.radius * 1.5).reparent_to(self.node)

        # Plain Panda3D. The scene takes the collider out again when this node goes.
        collider = self.node.attach_new_node(CollisionNode("body"))
        collider.node().add_solid(CollisionSphere(0, 0, self.radius, self.radius))
        pusher = CollisionHandlerPusher()
        pusher.add_collider(collider, self.node)
        if traverser := self.scene.base.cTrav:
            traverser.add_collider(collider, pusher)

    def fixed_update(self, dt: float) -> None:
        self.velocity += (self.steering * self.acceleration - self.velocity * self.drag) * dt

    def update(self, dt: float) -> None:
        travel = self.velocity * dt
        if travel.length() > self.radius:  # or a slow frame would jump a wall
            travel = travel.normalized() * self.radius
        self.node.set_pos(self.node.get_pos() + travel)
        if travel.length() > 1e-5:
            roll = Quat()
            roll.set_from_axis_angle_rad(
                travel.length() / self.radius, Vec3.up().cross(travel.normalized())
            )
            self.model.set_quat(self.model.get_quat() * roll)

    def late_update(self, dt: float) -> None:
        self.broadcast(Moved(self.node.get_pos(), Vec3(self.velocity)))

    @handles(Steer)
    def steer(self, order: Steer) -> None:
        self.steering = order.direction

    @handles(Boost)
    def boost(self) -> None:
        heading = self.steering if self.steering.length() else self.velocity
        self.velocity += heading.normalized() * self.boost_speed

    @handles(Shove)
    def shove(self, shove: Shove) -> None:
        self.velocity = Vec3(shove.velocity)

    @handles(CollisionEnter)
    @handles(CollisionStay)
    def bounce(self, hit: CollisionEnter | CollisionStay) -> None:
        if hit.other_collider.name == "solid":
            for contact in hit.contacts:
                normal = Vec3(contact.normal.xy, 0).normalized()
                self.velocity -= normal * min(0, self.velocity.dot(normal)) * 1.4

    @handles(RoundEnded)
    def stop(self) -> None:
        self.acceleration = self.boost_speed = 0


@dataclass
class Health(MessageAwareComponent):
    maximum: float = 100

    def awake(self) -> None:
        self.points = self.maximum

    def start(self) -> None:
        self.broadcast(HealthChanged(self.points / self.maximum))

    @handles(Damage)
    def take(self, damage: Damage) -> None:
        self.points = max(0, self.points - damage.amount)
        self.broadcast(HealthChanged(self.points / self.maximum))
        if self.points == 0:
            self.broadcast(Died())
            self.node.remove_node()
        else:
            self.play_interval(
                LerpColorScaleInterval(self.node, 0.5, (1, 1, 1, 1), (1, 0.1, 0.1, 1))
            )


@dataclass
class Armour(MessageAwareComponent):
    """Softens damage before Health hears of it. Neither knows of the other."""

    protection: float = 0.5

    @intercepts(Damage)
    def absorb(self, damage: Damage) -> Damage:
        return Damage(damage.amount * (1 - self.protection))


@dataclass
class Mana(MessageAwareComponent):
    """Pays for each boost, and cancels one that it cannot afford."""

    boost_cost: float = 0.35
    recovery: float = 0.12
    fraction: float = 1

    def start(self) -> None:
        self.change(0)
        self.call_every(0.1, self.recover)

    @intercepts(Boost)
    def pay(self) -> bool:
        if self.fraction < self.boost_cost:
            return False
        self.change(-self.boost_cost)
        return True

    def recover(self) -> None:
        if self.fraction < 1:
            self.change(self.recovery * 0.1)

    def change(self, amount: float) -> None:
        self.fraction = min(1, self.fraction + amount)
        self.broadcast(ManaChanged(self.fraction))

"""The things in the arena. Tags in `arena.egg` place them and set their fields."""

import math
from dataclasses import dataclass, field

from direct.interval.LerpInterval import LerpHprInterval, LerpPosInterval, LerpScaleInterval
from panda3d.core import (
    CollisionCapsule,
    CollisionNode,
    CollisionSphere,
    LColor,
    NodePath,
    Vec2,
    Vec3,
)

from panda_bridge import CollisionEnter, MessageAwareComponent, handles

from .. import shapes
from .messages import Collected, Damage, GemPlaced, Open, Shove

GOLD = LColor(1, 0.78, 0.15, 1)
GREEN = LColor(0.25, 0.9, 0.5, 1)


def add_trigger(node: NodePath, radius: float) -> None:
    """Something that the ball touches without being pushed back."""
    sphere = CollisionSphere(0, 0, 0.6, radius)
    sphere.tangible = False
    node.attach_new_node(CollisionNode("trigger")).node().add_solid(sphere)


@dataclass
class Floor(MessageAwareComponent):
    size: Vec2
    colour: LColor

    def awake(self) -> None:
        shapes.tiles(self.size.x, self.size.y, 2, self.colour).reparent_to(self.node)


@dataclass
class Wall(MessageAwareComponent):
    length: float
    colour: LColor = field(default_factory=lambda: LColor(0.66, 0.7, 0.86, 1))
    height: float = 1.2

    def awake(self) -> None:
        block = shapes.box(Vec3(self.length, 1, self.height), self.colour)
        block.reparent_to(self.node)
        block.set_z(self.height / 2)
        reach = self.length / 2 - 0.4
        capsule = CollisionCapsule(-reach, 0, 0.6, reach, 0, 0.6, 0.5)
        self.node.attach_new_node(CollisionNode("solid")).node().add_solid(capsule)


class Door(MessageAwareComponent):
    @handles(Open, once=True)
    async def open(self) -> None:
        sunk = self.node.get_pos() - Vec3(0, 0, 1.3)
        await self.play_interval(LerpPosInterval(self.node, 0.8, sunk, blendType="easeIn"))
        self.node.remove_node()


@dataclass
class Switch(MessageAwareComponent):
    opens: str  # a path

    def awake(self) -> None:
        shapes.disc(1.25, 0.08, (0.12, 0.14, 0.22, 1)).reparent_to(self.node)
        self.button = shapes.disc(0.95, 0.3, GREEN)
        self.button.reparent_to(self.node)
        add_trigger(self.node, 0.9)

    @handles(CollisionEnter, once=True)
    def press(self) -> None:
        self.play_interval(LerpScaleInterval(self.button, 0.15, (1, 1, 0.35)))
        self.button.set_color_scale(0.55, 0.55, 0.55, 1)
        Open().emit_at(self.opens)


@dataclass
class Pickup(MessageAwareComponent):
    points: int = 10
    colour: LColor = field(default_factory=lambda: GOLD)

    def awake(self) -> None:
        model = shapes.gem(0.45, 1.2, self.colour)
        model.reparent_to(self.node)
        model.set_z(0.95)
        shapes.shadow(0.6).reparent_to(self.node)
        add_trigger(self.node, 0.55)
        self.play_interval(LerpHprInterval(model, 3, (360, 12, 0), (0, 12, 0)), loop=True)

    def start(self) -> None:
        self.broadcast(GemPlaced())

    @handles(CollisionEnter)
    def collect(self) -> None:
        self.broadcast(Collected(self.points))
        self.node.remove_node()


@dataclass
class Hazard(MessageAwareComponent):
    patrol_to: NodePath
    seconds: float = 2.5
    damage: float = 50

    def awake(self) -> None:
        model = shapes.spiky(0.8, (1, 0.2, 0.25, 1))
        model.reparent_to(self.node)
        model.set_z(0.85)
        shapes.shadow(1.2).reparent_to(self.node)
        add_trigger(self.node, 0.7)
        self.home, self.age = self.node.get_pos(), 0.0
        self.play_interval(LerpHprInterval(model, 1.5, (360, 0, 0)), loop=True)

    def update(self, dt: float) -> None:
        self.age += dt
        share = abs(math.remainder(self.age / self.seconds, 2))
        eased = share * share * (3 - 2 * share)
        self.node.set_pos(self.home + (self.patrol_to.get_pos() - self.home) * eased)

    @handles(CollisionEnter)
    def hurt(self, hit: CollisionEnter) -> None:
        if hit.other is not None:
            away = hit.other.node.get_pos() - self.node.get_pos()
            Shove(away.normalized() * 11).emit_at(hit.other)
            Damage(self.damage).emit_at(hit.other)

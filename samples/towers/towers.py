"""The towers, and what they shoot."""

from dataclasses import dataclass

from direct.interval.LerpInterval import LerpPosInterval, LerpScaleInterval
from panda3d.core import LPlanef, NodePath, Point3, Vec3

from panda_bridge import (
    CollisionWatcher,
    Drag,
    DragEnd,
    DragStart,
    MessageAwareComponent,
    PointerEnter,
    PointerExit,
    handles,
)

from .. import shapes
from .messages import Chill, Damage, FreePlotAt

GROUND = LPlanef(Vec3(0, 0, 1), Point3(0))
IRON, ICE, FIRE = (0.2, 0.22, 0.3, 1), (0.5, 0.85, 1, 1), (1, 0.6, 0.15, 1)
SPLASH = 1.3


@dataclass
class Tower(MessageAwareComponent):
    physics: CollisionWatcher
    reach: float = 4.6

    def awake(self) -> None:
        self.home = self.node.get_pos()
        shapes.disc(0.58, 1.1, (0.9, 0.86, 0.78, 1)).reparent_to(self.node)
        self.head = self.node.attach_new_node("head")
        self.head.set_z(1.4)
        self.ring = shapes.glow(self.node, self.reach, (1, 1, 1, 0.2))
        self.ring.hide()
        self.play_interval(LerpScaleInterval(self.node, 0.2, 1, 0.3, blendType="easeOut"))

    @handles(PointerEnter)
    def show_reach(self) -> None:
        self.ring.show()

    @handles(PointerExit)
    def hide_reach(self) -> None:
        self.ring.hide()

    async def flash(self, where: Point3, radius: float, colour: shapes.Colour) -> None:
        flash = shapes.glow(self.node.get_parent(), radius, (colour[0], colour[1], colour[2], 0.4))
        flash.set_pos(where.x, where.y, 0.2)
        await self.play_interval(LerpScaleInterval(flash, 0.25, 1, 0.2, blendType="easeOut"))
        flash.remove_node()


class Cannon(Tower):
    def start(self) -> None:
        shapes.box(Vec3(0.8, 0.8, 0.6), (0.85, 0.3, 0.2, 1)).reparent_to(self.head)
        barrel = shapes.box(Vec3(0.28, 1, 0.28), IRON)
        barrel.reparent_to(self.head)
        barrel.set_y(0.6)
        self.call_every(0.8, self.fire)

    async def fire(self) -> None:
        if self.node.get_pos() == self.home and (
            creeps := self.physics.owners_within(self.home, self.reach)
        ):
            goal = creeps[0].node.get_pos()
            self.head.heads_up(self.node.get_parent(), goal)
            shell: NodePath = shapes.gem(0.2, 0.4, FIRE)
            shell.reparent_to(self.node.get_parent())
            await self.play_interval(
                LerpPosInterval(shell, 0.15, goal, self.home + Vec3(0, 0, 1.4))
            )
            shell.remove_node()
            self.physics.emit_within(Damage(9), goal, SPLASH)
            await self.flash(goal, SPLASH, FIRE)


@dataclass
class FrostTower(Tower):
    reach: float = 3.4

    def start(self) -> None:
        shapes.gem(0.5, 1.5, ICE).reparent_to(self.head)
        self.head.set_z(1.8)
        self.call_every(1.1, self.pulse)

    async def pulse(self) -> None:
        if self.node.get_pos() == self.home and self.physics.emit_within(
            Chill(), self.home, self.reach
        ):
            await self.flash(self.home, self.reach, ICE)


class Draggable(MessageAwareComponent):
    @handles(DragStart)
    @handles(Drag)
    def carry(self, drag: DragStart | Drag) -> None:
        if (point := drag.point_on(GROUND)) is not None:
            self.node.set_pos(point.x, point.y, 0.3)

    @handles(DragEnd)
    def drop(self, drop: DragEnd) -> None:
        tower = self.require_component(Tower)
        if not drop.cancelled:
            tower.home = FreePlotAt(self.node.get_pos()).ask("level", default=tower.home)
        self.node.set_pos(tower.home)

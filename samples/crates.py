"""Knock a stack of crates off its table. Bodies leave the Bullet world with their nodes."""

from dataclasses import dataclass

from panda3d.bullet import (
    BulletBoxShape,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import NodePath, Point3, Quat, Vec3

from dxmessaging import ANY, BroadcastMessage, TargetedMessage
from panda_bridge import CollisionEnter, MessageAwareComponent, Scene, handles, watch_bullet

from . import shapes
from .outcome import RoundEnded
from .overlay import GOLD, SHADE, card, label, show_controls
from .rounds import play_rounds

ROWS = 5
MUZZLE, SHOT_SPEED, GRAVITY = Point3(3, -14, 2), 32, 14


@dataclass(frozen=True)
class Aim(TargetedMessage):
    at: Point3


class Fire(TargetedMessage):
    pass


class Toppled(BroadcastMessage):
    pass


@dataclass(frozen=True)
class Progress(BroadcastMessage):
    crates: int
    shots: int


def add_body(
    world: BulletWorld,
    parent: NodePath,
    name: str,
    shape: BulletShape,
    model: NodePath,
    at: Point3,
    mass: float = 0,
) -> "NodePath[BulletRigidBodyNode]":
    """Plain Panda3D: the scene needs no word of it."""
    body = parent.attach_new_node(BulletRigidBodyNode(name))
    body.node().add_shape(shape)
    body.node().set_mass(mass)
    body.set_pos(at)
    model.reparent_to(body)
    world.attach(body.node())
    return body


@dataclass
class Physics(MessageAwareComponent):
    world: BulletWorld
    update_priority = 100  # after those that push bodies

    def fixed_update(self, dt: float) -> None:
        self.world.do_physics(dt, 0)


@dataclass
class Smooth(MessageAwareComponent):
    """Goes on a body, and draws its model between the body's last two poses."""

    model: NodePath

    def on_enable(self) -> None:
        self.before = self.node.get_transform()

    def fixed_update(self, dt: float) -> None:
        self.before = self.node.get_transform()

    def late_update(self, dt: float) -> None:
        old, new, share = self.before, self.node.get_transform(), self.scene.fixed_alpha
        way = 1 if old.get_quat().dot(new.get_quat()) > 0 else -1  # the shorter way round
        turn = Quat(old.get_quat() * (1 - share) + new.get_quat() * (share * way))
        turn.normalize()
        place = old.get_pos() + (new.get_pos() - old.get_pos()) * share
        self.model.set_pos_quat(self.node.get_parent(), place, turn)


class Crate(MessageAwareComponent):
    @handles(CollisionEnter)
    def land(self, hit: CollisionEnter) -> None:
        if hit.other_collider.name == "ground" and self.node.has_tag("standing"):
            self.node.clear_tag("standing")
            self.node.set_color_scale(0.55, 0.55, 0.6, 1)
            self.broadcast(Toppled())
            self.call_later(2, self.game_object.destroy)


class Shot(MessageAwareComponent):
    def awake(self) -> None:
        self.call_later(4, self.game_object.destroy)


@dataclass
class Cannon(MessageAwareComponent):
    world: BulletWorld

    def awake(self) -> None:
        self.sight = self.node.attach_new_node("sight")
        self.sight.set_light_off()
        self.sight.set_depth_test(False)
        self.sight.set_bin("fixed", 0)
        for size in (Vec3(0.8, 0.01, 0.06), Vec3(0.06, 0.01, 0.8)):
            shapes.box(size, (1, 1, 1, 1)).reparent_to(self.sight)
        self.sight.set_z(3)

    @handles(Aim)
    def aim(self, aim: Aim) -> None:
        self.sight.set_pos(aim.at)

    @handles(Fire)
    def fire(self) -> None:
        model = shapes.ball(0.5, (1, 0.3, 0.25, 1), (1, 0.9, 0.85, 1))
        shot = add_body(self.world, self.node, "shot", BulletSphereShape(0.5), model, MUZZLE, 12)
        flight = self.sight.get_pos() - MUZZLE
        seconds = flight.length() / SHOT_SPEED
        shot.node().set_linear_velocity(flight / seconds + Vec3(0, 0, GRAVITY * seconds / 2))
        self.scene.attach(shot, Shot(), Smooth(model))


class Keyboard(MessageAwareComponent):
    def awake(self) -> None:
        self.at = Point3(0, 0, 3)
        for key, x, z in (("left", -1, 0), ("right", 1, 0), ("up", 0, 1), ("down", 0, -1)):
            for event in (f"arrow_{key}", f"arrow_{key}-repeat"):
                self.accept(event, self.nudge, Vec3(x, 0, z) * 0.35)
        self.accept("space", lambda: Fire().emit_at(self.node))

    def nudge(self, step: Vec3) -> None:
        self.at = Point3((self.at + step).fmax((-5, 0, 1)).fmin((5, 0, 8)))
        Aim(self.at).emit_at(self.node)


class Autopilot(MessageAwareComponent):
    async def start(self) -> None:
        while standing := self.scene.find_all("level/=standing"):
            Aim(min(standing, key=lambda crate: abs(crate.get_x())).get_pos()).emit_at(self.node)
            await self.sleep(1)
            Fire().emit_at(self.node)
            await self.sleep(0.6)


@dataclass
class Referee(MessageAwareComponent):
    crates: int
    shots: int = 0

    def start(self) -> None:
        self.broadcast(Progress(self.crates, self.shots))

    @handles(Fire, target=ANY)
    def count_shot(self) -> None:
        self.shots += 1
        self.broadcast(Progress(self.crates, self.shots))

    @handles(Toppled, source=ANY)
    def count_crate(self) -> None:
        self.crates -= 1
        self.broadcast(Progress(self.crates, self.shots))
        if self.crates == 0:
            RoundEnded(True, f"You win! Shots fired: {self.shots}").emit()


class Hud(MessageAwareComponent):
    def awake(self) -> None:
        card(self.node, 0.04, -0.28, 0.78, 0.24, SHADE)
        self.crates = label(self.node, "", 0.08, -0.15, 0.09, GOLD)
        self.shots = label(self.node, "", 0.08, -0.23, 0.05)

    @handles(Progress, source=ANY)
    def show(self, progress: Progress) -> None:
        self.crates.text = f"Crates left: {progress.crates}"
        self.shots.text = f"Shots fired: {progress.shots}"


def build(scene: Scene, autoplay: bool) -> None:
    base, world = scene.base, BulletWorld()
    world.set_gravity(0, 0, -GRAVITY)
    watch_bullet(scene, world)
    if base.camera is not None:
        base.camera.set_pos(6, -21, 7.5)
        base.camera.look_at(0, 0, 3.2)
    scene.attach(base.a2dTopLeft.attach_new_node("hud"), Hud())
    show_controls(base, "Arrows: aim", "Space: fire", "R: restart")

    def build_level() -> None:
        level = scene.base.render.attach_new_node("level")
        floor = shapes.tiles(120, 120, 3, (0.25, 0.38, 0.57, 1))
        floor.set_z(1)
        add_body(world, level, "ground", BulletBoxShape((500, 500, 1)), floor, Point3(0, 0, -1))
        table = shapes.box(Vec3(6.2, 1.2, 2), (0.66, 0.7, 0.86, 1))
        add_body(world, level, "table", BulletBoxShape((3.1, 0.6, 1)), table, Point3(0, 0, 1))
        for row in range(ROWS):
            for column in range(ROWS - row):
                model = shapes.box(Vec3(1), (1, 0.62 + row * 0.05, 0.26, 1))
                model.set_texture(shapes.framed_texture())
                at = Point3((column - (ROWS - row - 1) / 2) * 1.15, 0, 2.5 + row)
                crate = add_body(
                    world, level, "crate", BulletBoxShape((0.5, 0.5, 0.5)), model, at, 1
                )
                crate.set_tag("standing", "")
                scene.attach(crate, Crate(), Smooth(model))
        scene.attach(level, Physics(world), Referee(ROWS * (ROWS + 1) // 2))
        gunner = Autopilot() if autoplay else Keyboard()
        scene.attach(level.attach_new_node("cannon"), Cannon(world), gunner)

    play_rounds(scene, build_level)

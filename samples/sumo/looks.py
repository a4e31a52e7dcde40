"""What the players see, drawn from the news and from where the balls are."""

import math
from dataclasses import dataclass
from itertools import pairwise

from panda3d.core import NodePath, Quat, Vec3

from panda_bridge import OWN_NODE, MessageAwareComponent, Scene, handles

from .. import shapes
from ..overlay import GOLD, Banner, label, show_controls
from .messages import RADIUS, RING, SEATS, Begun, Scored


@dataclass
class Look(MessageAwareComponent):
    seat: str
    title: str
    update_priority = 1  # after the Body, if this end has that

    def awake(self) -> None:
        self.model = shapes.ball(RADIUS, SEATS[self.seat], (1, 1, 1, 1))
        self.model.reparent_to(self.node)
        self.model.set_z(RADIUS)
        self.shadow = shapes.shadow(RADIUS * 1.5)
        self.shadow.reparent_to(self.node)
        self.position, self.velocity = Vec3(0, 0, -99), Vec3(0)
        board = self.scene.base.a2dTopLeft.attach_new_node("score")
        self.add_cleanup(board.remove_node)
        row = list(SEATS).index(self.seat)
        self.score = label(board, "", 0.06, -0.13 - row * 0.095, 0.075, SEATS[self.seat])

    @handles(Scored, source=OWN_NODE)
    def show(self, scored: Scored) -> None:
        self.score.text = f"{scored.points}  {self.seat} ({self.title})"

    def late_update(self, dt: float) -> None:
        here = Vec3(self.node.get_pos())
        travel, self.position = here - self.position, here
        if travel.length() > 5:  # it has dropped in
            travel = Vec3(0)
        if dt:
            self.velocity = travel / dt
        (self.shadow.show if abs(self.node.get_z()) < 0.02 else self.shadow.hide)()
        if travel.xy.length() > 1e-5:
            roll, axis = Quat(), Vec3.up().cross(travel).normalized()
            roll.set_from_axis_angle_rad(travel.xy.length() / RADIUS, axis)
            self.model.set_quat(self.model.get_quat() * roll)


class Prompt(MessageAwareComponent):
    def awake(self) -> None:
        label(self.node, "Roll to begin", 0, 0.7, 0.11, GOLD, centred=True)

    @handles(Begun)
    def hide(self) -> None:
        self.node.hide()


def _circle(radius: float, z: float) -> list[Vec3]:
    turns = [math.tau * side / 48 for side in range(48)]
    return [Vec3(radius * math.cos(turn), radius * math.sin(turn), z) for turn in turns]


def _band(inner: list[Vec3], outer: list[Vec3], colour: shapes.Colour) -> NodePath:
    faces = [(inner[i - 1], outer[i - 1], outer[i], inner[i]) for i in range(len(inner))]
    return shapes.mesh(faces, colour)


def build_ring(scene: Scene) -> None:
    base = scene.base
    shapes.light_up(base)
    if base.camera is not None and base.camLens is not None:
        base.camLens.set_min_fov(38)
        base.camLens.set_near_far(10, 80)  # so that a shadow stays above the ring
        base.camera.set_pos(0, -17, 16)
        base.camera.look_at(0, -0.9, 0)
    sand, rope = (0.86, 0.72, 0.5, 1), (0.62, 0.2, 0.16, 1)
    # The bands lie side by side, since the software renderer cannot keep thin layers apart.
    edges = (0, 1.35, 1.5, RING - 0.45, RING)
    for (inner, outer), colour in zip(pairwise(edges), (sand, rope, sand, rope), strict=True):
        _band(_circle(inner, 0), _circle(outer, 0), colour).reparent_to(base.render)
    _band(_circle(RING, 0), _circle(RING, -1.2), rope).reparent_to(base.render)
    scene.attach(base.aspect2d.attach_new_node("prompt"), Prompt())
    scene.attach(base.aspect2d.attach_new_node("banner"), Banner("The next match begins shortly"))
    show_controls(base, "Arrows or WASD: roll", "Space: dash", "First to 3 wins")

"""Puts the game together, and goes from one screen to the next."""

from dataclasses import dataclass

from panda3d.core import CollisionTraverser, NodePath, Point3

from panda_bridge import (
    GameObject,
    MessageAwareComponent,
    Scene,
    handles,
    watch_collisions,
    watch_pointer,
)

from ..outcome import RoundEnded
from ..overlay import show_controls
from ..saves import QuickSave
from ..shapes import light_up
from .autopilot import Autopilot
from .board import Board
from .creeps import Creep, Waves
from .levels import LEVELS
from .messages import BeginLevel, Chosen, Kind, LevelEnded, Showing
from .rules import Gate, Score, Wallet
from .screens import Screens
from .towers import Cannon, Draggable, FrostTower


@dataclass
class Campaign(MessageAwareComponent):
    number: int = 0

    @handles(BeginLevel)
    def begin(self, order: BeginLevel) -> None:
        self.number = order.number
        for old in self.scene.find_all("level"):
            old.remove_node()  # all the clean-up there is
        self.scene.spawn("level", self.number)
        self.emit(Showing(self.number))

    @handles(LevelEnded)
    def end(self, ending: LevelEnded) -> None:
        score = f"{self.require_component(Score).points} points"
        if has_next := ending.won and self.number < len(LEVELS):
            title = f"Level {self.number} is safe"
        else:
            title = "You win!" if ending.won else "The gate has fallen"
            self.emit(RoundEnded(ending.won, f"{title} {score}"))
        self.emit(Showing(self.number, title, score, has_next))


def add_kinds(scene: Scene) -> None:
    """All that these build is saved."""
    render, physics = scene.base.render, watch_collisions(scene, CollisionTraverser())

    def campaign() -> GameObject:
        return scene.attach(render.attach_new_node("campaign"), Score(), Campaign())

    def level(number: int) -> NodePath:
        node, layout = render.attach_new_node("level"), LEVELS[max(0, number - 1)]
        scene.attach(node, Board(layout))
        if number:
            scene.attach(node, Wallet(), Gate(), Waves(number, layout))
        return node

    def tower(kind: Kind, place: Point3) -> GameObject:
        node = scene.find("level").attach_new_node("tower")
        node.set_pos(place)
        cls = Cannon if kind is Kind.CANNON else FrostTower
        return scene.attach(node, cls(physics), Draggable())

    def creep(number: int, health: float) -> GameObject:
        node = scene.find("level").attach_new_node("creep")
        return scene.attach(node, Creep(LEVELS[number - 1].road(), health))

    scene.kinds.update(campaign=campaign, level=level, tower=tower, creep=creep)


def build(scene: Scene, autoplay: bool) -> None:
    base = scene.base
    light_up(base)
    if base.camera is not None and base.camLens is not None:
        base.camLens.set_fov(55)  # across, so that a narrow window shows the whole board
        base.camera.set_pos(0, -22.5, 26)
        base.camera.look_at(0, -0.7, 0)
    show_controls(base, "Click a plot: build", "Drag a tower: move", "F5: save", "F9: load")
    watch_pointer(scene)
    add_kinds(scene)
    scene.attach(base.aspect2d.attach_new_node("screens"), Screens())
    slot = QuickSave("towers", lambda: f"{scene.component(Score).points} points")
    scene.attach(base.aspect2d.attach_new_node("saves"), slot)
    scene.spawn("campaign")
    scene.bus.emit(Chosen(Kind.CANNON))
    scene.bus.emit(BeginLevel(0))
    if autoplay:
        scene.attach(base.render.attach_new_node("autopilot"), Autopilot())

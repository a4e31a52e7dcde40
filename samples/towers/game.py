"""Puts the game together, and goes from one screen to the next."""

from dataclasses import dataclass

from panda3d.core import CollisionTraverser

from panda_bridge import (
    CollisionWatcher,
    MessageAwareComponent,
    Scene,
    handles,
    watch_collisions,
    watch_pointer,
)

from ..outcome import RoundEnded
from ..overlay import show_controls
from ..shapes import light_up
from .autopilot import Autopilot
from .board import Board
from .creeps import Waves
from .levels import LEVELS
from .messages import BeginLevel, Chosen, Kind, LevelEnded
from .rules import Gate, Score, Wallet
from .screens import Choices, Hud, Menu, title_menu


@dataclass
class Campaign(MessageAwareComponent):
    physics: CollisionWatcher
    number: int = 0

    @handles(BeginLevel)
    def begin(self, order: BeginLevel) -> None:
        scene, self.number = self.scene, order.number
        for old in (*scene.find_all("level"), *scene.find_all("aspect2d/screen")):
            old.remove_node()  # all the clean-up there is
        node, level = scene.base.render.attach_new_node("level"), LEVELS[max(0, self.number - 1)]
        scene.attach(node, Board(level, self.physics))
        if self.number:
            scene.attach(node, Wallet(), Gate(), Waves(self.number, level))
        screen = scene.base.aspect2d.attach_new_node("screen")
        scene.attach(screen, Hud() if self.number else title_menu())

    @handles(LevelEnded)
    def end(self, ending: LevelEnded) -> None:
        score = f"{self.require_component(Score).points} points"
        choices: Choices = {"Title": BeginLevel(0).emit}
        if ending.won and self.number < len(LEVELS):
            title = f"Level {self.number} is safe"
            choices = {"Next level": BeginLevel(self.number + 1).emit, **choices}
        else:
            title = "You win!" if ending.won else "The gate has fallen"
            self.emit(RoundEnded(ending.won, f"{title} {score}"))
        menu = self.scene.find("aspect2d/screen").attach_new_node("ending")
        self.scene.attach(menu, Menu(title, score, choices))


def build(scene: Scene, autoplay: bool) -> None:
    base = scene.base
    light_up(base)
    if base.camera is not None and base.camLens is not None:
        base.camLens.set_fov(55)  # across, so that a narrow window shows the whole board
        base.camera.set_pos(0, -22.5, 26)
        base.camera.look_at(0, -0.7, 0)
    show_controls(base, "Click a plot: build", "Drag a tower: move")
    watch_pointer(scene)
    campaign = Campaign(watch_collisions(scene, CollisionTraverser()))
    scene.attach(base.render.attach_new_node("campaign"), Score(), campaign)
    campaign.emit(Chosen(Kind.CANNON))
    campaign.emit(BeginLevel(0))
    if autoplay:
        scene.attach(campaign.node, Autopilot())

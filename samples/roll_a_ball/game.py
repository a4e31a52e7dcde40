"""Puts the game together."""

from pathlib import Path

from panda3d.core import CollisionTraverser, Filename, NodePath

from panda_bridge import Scene, attach_tagged, watch_collisions

from ..overlay import show_controls
from ..rounds import play_rounds
from ..saves import QuickSave
from .autopilot import Autopilot
from .display import FollowCamera, Hud, PauseMenu, Sparks
from .player import Armour, Ball, Health, Keyboard, Mana
from .props import Door, Floor, Hazard, Pickup, Switch, Wall
from .rules import Score

ARENA = Filename.from_os_specific(str(Path(__file__).with_name("arena.egg")))
ARENA.make_true_case()  # on Windows the engine refuses a path in another letter case
IN_THE_FILE = [Armour, Ball, Door, Floor, Hazard, Health, Mana, Pickup, Score, Sparks, Switch, Wall]


def build(scene: Scene, autoplay: bool) -> None:
    base = scene.base
    traverser = base.cTrav = CollisionTraverser()
    watch_collisions(scene, traverser)

    if base.camera is not None and base.camLens is not None:
        base.camLens.set_min_fov(40)
        scene.attach(base.camera, FollowCamera())
    scene.attach(base.a2dTopCenter.attach_new_node("hud"), hud := Hud())
    scene.attach(base.aspect2d.attach_new_node("pause"), PauseMenu())
    slot = QuickSave("roll-a-ball", lambda: hud.score.text)
    scene.attach(base.aspect2d.attach_new_node("saves"), slot)
    keys = "Arrows or WASD: roll", "Space: boost", "P: pause", "R: restart", "F5: save", "F9: load"
    show_controls(base, *keys)

    def make_level() -> NodePath:
        level = base.render.attach_new_node("level")
        arena = base.loader.load_model(ARENA.get_fullpath(), okMissing=False)
        arena.get_children().reparent_to(level)
        attach_tagged(scene, level, IN_THE_FILE)
        scene.attach("level/player", Autopilot() if autoplay else Keyboard())
        return level

    scene.kinds["level"] = make_level
    play_rounds(scene, lambda: scene.spawn("level"))

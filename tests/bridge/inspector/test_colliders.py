"""What is drawn is read from the pixels of a game that renders in software."""

import sys

from panda3d.bullet import BulletDebugNode, BulletWorld

from panda_bridge import watch_bullet
from tests.processes import running

GAME = """
from direct.showbase.ShowBase import ShowBase
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import CollisionNode, CollisionSphere, PNMImage, load_prc_file_data
from panda_bridge import Inspector, Scene, watch_bullet

load_prc_file_data("", "load-display p3tinydisplay TinyOffscreenGraphicsPipe\\nwin-size 320 180")
base = ShowBase(windowType="offscreen")
scene, world = Scene(base), BulletWorld()
watch_bullet(scene, world)
base.set_background_color(0, 0, 0)
base.cam.set_pos(50, -20, 0)
ball = base.render.attach_new_node(CollisionNode("ball"))
ball.node().add_solid(CollisionSphere(0, 0, 0, 1))
ball.set_pos(48, 0, 3)
crate = base.render.attach_new_node(BulletRigidBodyNode("crate"))
crate.node().add_shape(BulletBoxShape(1))
crate.set_pos(48, 0, -3)
world.attach(crate.node())
base.taskMgr.add(lambda task: world.do_physics(1 / 60) * 0 or task.cont)

def look():
    for _ in range(3):
        base.taskMgr.step()
    base.win.get_screenshot(image := PNMImage())
    halves = range(90), range(90, 180)
    print([any(image.get_bright(x, y) for x in range(200) for y in half) for half in halves])

inspector = Inspector(scene)
inspector.visible = True
look()
nodes = base.render.count_num_descendants()
inspector.paused = inspector._view._colliders.is_on = True
look()
print(ball.is_hidden(), base.render.count_num_descendants() == nodes)
ball.stash()
look()
inspector.visible = False
look()
"""


def test_both_kinds_are_drawn_in_a_held_game_which_is_left_as_it_was():
    with running([sys.executable, "-c", GAME], stdout=-1) as game:
        assert game.stdout.read().splitlines()[-5:] == [
            "[False, False]",
            "[True, True]",
            "True True",
            "[False, True]",
            "[False, False]",
        ]


def test_the_button_gives_back_what_it_takes(scene, inspector, click, step):
    plain, debugged = BulletWorld(), BulletWorld()
    debugged.set_debug_node(own := BulletDebugNode("own"))
    for world in (plain, debugged):
        watch_bullet(scene, world)
    click("Mouse selects")
    regions = scene.base.win.get_num_display_regions()
    for is_on in (True, False, True):
        click("Colliders")
        assert (debugged.debug_node != own) == is_on
        assert scene.base.win.get_num_display_regions() == regions + is_on
    inspector.visible = False
    assert debugged.debug_node == own and not plain.has_debug_node()
    assert scene.base.win.get_num_display_regions() == regions

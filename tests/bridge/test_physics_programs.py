import os
import subprocess
import sys
from pathlib import Path

import pytest

# glibc then fills freed memory, so that a use after free does not go unnoticed.
ENVIRONMENT = {**os.environ, "MALLOC_PERTURB_": "255"}


def run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_program_that_is_right_without_a_watcher_stays_right():
    program, count = Path(__file__).with_name("physics_program.py"), 150
    watched = run(program, "watched", count)
    assert watched.splitlines() == run(program, "plain", count).splitlines()
    assert watched.count("left: 0") == count


KEPT = """
import gc, sys
from direct.showbase.ShowBase import ShowBase
from panda3d.bullet import *
from panda3d.core import *
from panda_bridge import *

load_prc_file_data("", "audio-library-name null\\nnotify-level-device fatal")
base, world = ShowBase(windowType="none"), BulletWorld()
scene, kind, when = Scene(base), *sys.argv[1:]
if when == "first":
    watch_bullet(scene, world)

class Witness:
    def __del__(self):
        print("freed")

box = base.render.attach_new_node(BulletRigidBodyNode("box"))
box.node().add_shape(BulletSphereShape(1))
box.node().set_mass(1)
box.set_python_tag("witness", Witness())
world.attach(box.node())
if kind == "anchor":
    holder = BulletSoftBodyNode.make_rope(world.get_world_info(), Point3(9), Point3(0), 3, 1)
    holder.append_anchor(4, box.node())
elif kind == "vehicle":
    holder = BulletVehicle(world, box.node())
else:
    holder = BulletSphericalConstraint(box.node(), Point3(1))
world.attach(holder)
if when == "last":
    watch_bullet(scene, world)
box.remove_node()
for _ in range(5):
    world.do_physics(1 / 60, 0)
    base.taskMgr.step()
print("held")
world.remove(holder)
del holder
base.taskMgr.step()
print("end")
"""


@pytest.mark.parametrize("when", ["first", "last"])
@pytest.mark.parametrize("kind", ["anchor", "vehicle", "constraint"])
def test_a_body_lives_for_as_long_as_bullet_points_at_it(kind, when):
    assert run("-c", KEPT, kind, when).split() == ["held", "freed", "end"]

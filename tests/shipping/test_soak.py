"""GameObjects come and go with memory flat. SOAK_OBJECTS=1000000 makes it a long run."""

import gc
import os
import sys

import pytest
from panda3d import bullet
from panda3d.core import (
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
)

from dxmessaging import (
    MessageRegistrationToken,
)
from panda_bridge import (
    CollisionEnter,
    MessageAwareComponent,
    handles,
    watch_bullet,
    watch_collisions,
)
from tests.messages import Damage, Died

WAVE = 200


class Mayfly(MessageAwareComponent):
    hits = 0

    async def start(self):
        self.call_every(0.01, lambda: self.broadcast(Died()))
        self.call_later(999, print)
        self.accept(f"event-{id(self)}-up", print)
        self.play_interval(self.node.hprInterval(9, (90, 0, 0)))
        await self.wait_for(Damage, target=self.node.get_parent(), timeout=999)

    def update(self, dt): ...

    @handles(CollisionEnter)
    def touch(self):
        Mayfly.hits += 1


def resident_megabytes():
    """The peak so far, which takes in the engine's own memory."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


@pytest.mark.dx_no_trace
def test_memory_is_flat(dx_scene, dx_step):
    scene, outsider = dx_scene, MessageRegistrationToken()
    traverser, queue, world = CollisionTraverser(), CollisionHandlerQueue(), bullet.BulletWorld()
    watch_collisions(scene, traverser)
    watch_bullet(scene, world)
    Mayfly.hits, shape = 0, bullet.BulletSphereShape(1)

    def wave():
        level = scene.base.render.attach_new_node("level")
        for number in range(WAVE):
            if number % 10 == 0:
                squad = level.attach_new_node("squad")
            node = squad.attach_new_node("mayfly")
            node.set_x(number // 2 * 5 + number % 2)
            if number % 4 < 2:
                collider = node.attach_new_node(CollisionNode("body"))
                collider.node().add_solid(CollisionSphere(0, 0, 0, 1))
                traverser.add_collider(collider, queue)
            else:
                ghost = node.attach_new_node(bullet.BulletGhostNode("body")).node()
                ghost.add_shape(shape)
                world.attach(ghost)
            scene.attach(node, Mayfly())
            outsider.register(Died, lambda: None, source=node)
            scene.bus.post(Damage(), target=node)
        for _ in range(2):
            world.do_physics(1 / 60, 0)
            dx_step()
        squad.stash()
        level.remove_node()
        dx_step()

    def run(waves):
        for _ in range(waves):
            wave()
        gc.collect()
        return sys.getallocatedblocks(), resident_megabytes()

    waves = int(os.environ.get("SOAK_OBJECTS", 8000)) // WAVE
    warm = run(waves // 4)
    end = run(waves - waves // 4)
    print(f"Python blocks and peak megabytes: {warm} after the warm-up, {end} at the end")
    assert Mayfly.hits == waves * WAVE and scene.bus.registration_count == 0
    assert end[0] - warm[0] < 1000 and end[1] - warm[1] < 8
    assert traverser.get_num_colliders() == world.get_num_ghosts() == 0

"""Questions, retained news, finding by place, and hovering."""

from random import Random

import pytest
from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import (
    CollisionHandlerQueue,
    CollisionNode,
    CollisionRay,
    CollisionSphere,
    CollisionTraverser,
    GeomNode,
    Point3,
    Vec3,
)

from dxmessaging import ANY, MessageRegistrationToken
from dxmessaging_samples import shapes
from panda_bridge import (
    MessageAwareComponent,
    PointerEnter,
    handles,
    watch_bullet,
    watch_collisions,
    watch_pointer,
)
from tests.benchmarks.entities import nodes_under
from tests.benchmarks.listeners import Listener, loop_over
from tests.benchmarks.report import ORDINARY, OURS
from tests.messages import Died, Health, Paused, Price, Score

SIZE = 3000


class Shop(MessageAwareComponent):
    def __init__(self):
        self.calls = 0

    @handles(Price)
    def quote(self, question):
        self.calls += 1
        return 5


def test_ask(measure, dx_base, our_scene, side):
    nodes, message = nodes_under(dx_base.render, SIZE), Price()
    if our_scene:
        group = [our_scene.attach(node, Shop()).components[0] for node in nodes]
        run = loop_over("message.ask(each)", nodes, message=message)
    else:
        group, names = [Listener() for _ in nodes], [f"price-{n}" for n in range(SIZE)]
        for listener, name in zip(group, names, strict=True):
            listener.accept(name, listener.hear)
        statement = "messenger.send(each, [message])"
        run = loop_over(statement, names, messenger=dx_base.messenger, message=message)
    assert measure("ask", SIZE, side, run, SIZE) == sum(each.calls for each in group)


@pytest.mark.parametrize("kind", ["emit", "broadcast"])
@pytest.mark.parametrize("which", [OURS, ORDINARY])
def test_retained(measure, dx_scene, kind, which):
    nodes, listener = nodes_under(dx_scene.base.render, SIZE), Listener()
    units = [dx_scene.attach(node, Shop()).components[0] for node in nodes]
    if kind == "emit":
        message, statement, source = Score(1) if which == OURS else Paused(), "message.emit()", {}
    else:
        message = Health(1) if which == OURS else Died()
        statement, source = "each.broadcast(message)", {"source": ANY}
    MessageRegistrationToken().register(type(message), listener.hear, **source)
    run = loop_over(statement, units, message=message)
    assert measure(f"retained {kind}", SIZE, which, run, SIZE) == listener.calls


@pytest.mark.parametrize("kind", ["traverser", "Bullet"])
def test_owners_within(measure, dx_base, our_scene, side, kind):
    render, dice, world, found = dx_base.render, Random(1), BulletWorld(), []
    nodes = nodes_under(render, 500)
    for node in nodes:
        node.set_pos(dice.uniform(-50, 50), dice.uniform(-50, 50), 0)
        if kind == "Bullet":
            solid = node.attach_new_node(BulletRigidBodyNode("solid")).node()
            solid.add_shape(BulletSphereShape(0.5))
            world.attach(solid)
        else:
            node.attach_new_node(CollisionNode("solid")).node().add_solid(
                CollisionSphere(0, 0, 0, 0.5)
            )
        if our_scene:
            our_scene.attach(node, Shop())
    centres = [Point3(dice.uniform(-40, 40), dice.uniform(-40, 40), 0) for _ in range(20)]

    def by_hand(centre, radius):
        return [node for node in nodes if (node.get_pos() - centre).length() <= radius + 0.5]

    within = by_hand
    if our_scene and kind == "Bullet":
        within = watch_bullet(our_scene, world).owners_within
    elif our_scene:
        within = watch_collisions(our_scene, CollisionTraverser()).owners_within

    def run():
        found[:] = [len(within(centre, 8)) for centre in centres]

    measure(f"owners_within, {kind}", 500, side, run, len(centres))
    assert found == [len(by_hand(centre, 8)) for centre in centres]


@pytest.mark.parametrize("size", [50, 500])
def test_hovering(measure, dx_input, dx_base, dx_step, dx_scene, side, size):
    """A whole frame of the same scene, with the watcher or with a ray that is cast by hand."""
    base, model, listener = dx_base, shapes.box(Vec3(0.9), (1, 1, 1, 1)), Listener()
    base.camera.set_pos(10, -60, 10)
    for number, node in enumerate(nodes := nodes_under(base.render, size)):
        model.copy_to(node)
        node.set_pos(number % 23, 0, number // 23)
        token = dx_scene.attach(node, Shop()).token
        token.register(PointerEnter if side == OURS else Price, listener.hear, target=node)
    if side == OURS:
        watch_pointer(dx_scene)
    else:
        ray, queue, traverser = CollisionRay(), CollisionHandlerQueue(), CollisionTraverser()
        picker = base.cam.attach_new_node(CollisionNode("picker"))
        picker.node().add_solid(ray)
        picker.node().set_from_collide_mask(GeomNode.get_default_collide_mask())
        traverser.add_collider(picker, queue)

        def pick(task):
            if base.mouseWatcherNode.has_mouse():
                ray.set_from_lens(base.camNode, base.mouseWatcherNode.get_mouse())
                traverser.traverse(base.render)
                queue.sort_entries()
                listener.calls = int(queue.get_entry(0).get_into_node_path().parent == nodes[30])
            return task.cont

        base.taskMgr.add(pick)
    dx_input.move_to(nodes[30])
    measure("a hovering frame", size, side, lambda: dx_step(50), 50, 20)
    assert listener.calls == 1

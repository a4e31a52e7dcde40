from random import Random

import pytest
from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import (
    BitMask32,
    CardMaker,
    CollisionBox,
    CollisionCapsule,
    CollisionNode,
    CollisionPlane,
    CollisionPolygon,
    CollisionSphere,
    CollisionTraverser,
    Plane,
    Point3,
    Vec3,
)

from dxmessaging import MessagingError
from panda_bridge import MessageAwareComponent, watch_bullet, watch_collisions
from tests.messages import Damage, Price


@pytest.fixture(params=["traverser", "bullet"])
def world(request):
    return BulletWorld() if request.param == "bullet" else None


@pytest.fixture
def watcher(scene, world):
    return watch_bullet(scene, world) if world else watch_collisions(scene, CollisionTraverser())


@pytest.fixture
def solid(world, watcher):
    def solid(parent, x=0, bit=0):
        node = (BulletRigidBodyNode if world else CollisionNode)("solid")
        if world:
            node.add_shape(BulletSphereShape(1))
        else:
            node.add_solid(CollisionSphere(0, 0, 0, 1))
        node.set_into_collide_mask(BitMask32.bit(bit))
        parent.attach_new_node(node).set_x(x)
        if world:
            world.attach(node)

    return solid


@pytest.fixture
def orc(add, solid):
    def orc(name, x, bit=0, **actions):
        component = add(name, **actions)
        component.node.set_x(x)
        solid(component.node, bit=bit)
        return component.game_object

    return orc


def test_owners_come_once_each_and_nearest_first(watcher, orc, solid, make):
    far, near, _, masked = orc("far", 5), orc("near", -2), orc("out", 5.6), orc("masked", 3, bit=1)
    solid(near.node, x=0.5)
    solid(make("scenery"))
    assert watcher.owners_within((0, 0, 0), 4.5) == [near, masked, far]
    assert watcher.owners_within((0, 0, 0), 4.5, mask=BitMask32.bit(1)) == [masked]


def test_it_is_where_things_are_now(watcher, world, orc, step):
    moved, stashed, removed = orc("moved", 50), orc("stashed", 0), orc("removed", 0)
    step()
    moved.node.find("solid").set_x(-49)
    if world:
        world.do_physics(1 / 30)
    stashed.node.stash()
    removed.node.remove_node()
    assert watcher.owners_within((0, 0, 0), 2) == [moved]
    assert watcher.raycast((-9, 0, 0), (9, 0, 0)).owner is moved


def test_a_sphere_inside_a_collider_touches_it(watcher, orc):
    big = orc("big", 0)
    assert watcher.owners_within((0.2, 0, 0), 0.1) == watcher.owners_within((0, 0, 0), 0) == [big]


def test_a_blast_skips_what_an_earlier_victim_took_along(watcher, orc, log):
    orc("a", 0, hit=lambda self: second.node.remove_node())
    second = orc("b", 1)
    orc("c", 2)
    assert watcher.emit_within(Damage(), (0, 0, 0), 5) == 2
    assert [line for line in log if "hit" in line] == ["a hit", "c hit"]


def test_a_ray_gives_the_first_hit(watcher, orc, solid, make):
    orc("behind", 6)
    first = orc("first", 3, bit=1)
    hit = watcher.raycast((0, 0, 0), (20, 0, 0))
    assert hit.owner is first
    assert hit.point.almost_equal((2, 0, 0), 0.01) and hit.normal.almost_equal((-1, 0, 0), 0.01)
    assert watcher.raycast((0, 0, 0), (20, 0, 0), mask=BitMask32.bit(0)).owner.node.name == "behind"
    assert watcher.raycast((0, 0, 0), (1, 0, 0)) is watcher.raycast((3, 0, 0), (3, 0, 0)) is None
    solid(make("wall"), x=-3)
    assert watcher.raycast((0, 0, 0), (-9, 0, 0)).owner is None


def test_bad_input(watcher, make):
    for point, radius, error in (
        (make("orc"), 1, TypeError),
        ((0, 0), 1, (TypeError, ValueError)),
        ((0, 0, float("nan")), 1, ValueError),
        ((0, 0, 0), -1, ValueError),
    ):
        with pytest.raises(error, match=r"point|radius"):
            watcher.owners_within(point, radius)
    with pytest.raises(TypeError, match="command"):
        watcher.emit_within(Price(), (0, 0, 0), 1)
    watcher.close()
    with pytest.raises(MessagingError, match="closed"):
        watcher.raycast((0, 0, 0), (1, 0, 0))


def test_a_ray_leaves_what_it_starts_in(watcher, orc):
    orc("guard", 0)
    hero = orc("hero", 5)
    assert watcher.raycast((0, 0, 0), (5, 0, 0)).owner is hero


@pytest.mark.parametrize(
    "shape", [CollisionBox((0, 0, 0), 1, 1, 1), CollisionCapsule(0, 0, -1, 0, 0, 1, 1)]
)
def test_a_long_ray_meets_the_near_side(scene, make, shape):
    watcher = watch_collisions(scene, CollisionTraverser())
    make("crate").attach_new_node(CollisionNode("solid")).node().add_solid(shape)
    assert watcher.raycast((-5, 0, 0), (50, 0, 0)).point.x == pytest.approx(-1)
    assert watcher.raycast((0.3, 0, 0), (50, 0, 0)) is None


SOLIDS = {
    "box": lambda: CollisionBox((0, 0, 0), 1, 1, 1),
    "sphere": lambda: CollisionSphere(0, 0, 0, 1),
    "capsule": lambda: CollisionCapsule(0, 0, -1, 0, 0, 1, 0.5),
    "polygon": lambda: CollisionPolygon(
        *(Point3(x, 0, z) for x, z in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
    ),
    "plane": lambda: CollisionPlane(Plane((0.6, 0.8, 0), (0, 0, 0))),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_a_stretched_collider_is_found_at_its_true_distance(scene, make, name):
    """A point that is out along a normal of a convex solid is just so far from that."""
    watcher, dice = watch_collisions(scene, CollisionTraverser()), Random(name)
    wall = scene.attach(make("level/wall"), MessageAwareComponent())
    (body := wall.node.attach_new_node(CollisionNode("body"))).node().add_solid(SOLIDS[name]())
    for _ in range(40):
        for node in (make("level"), wall.node):
            node.set_scale(*(dice.choice([0.2, 1, 3, 20]) for _ in "xyz"))
            node.set_hpr(*(dice.uniform(0, 360) for _ in "hpr"))
        placing = body.get_net_transform().get_mat()
        normal, point = Vec3(0.6, 0.8, 0), Point3(0, 0, dice.uniform(-0.9, 0.9))
        if name in ("box", "polygon"):
            normal, point.y = Vec3(0, 1, 0), name == "box"
        elif name == "capsule":
            point += normal * 0.5
        elif name == "sphere":
            point = Point3(normal := (point + normal).normalized())
        gap = dice.choice([0.5, 4])
        centre = placing.xform_point(point) + placing.xform_vec_general(normal).normalized() * gap
        assert watcher.owners_within(centre, gap * 1.05) == [wall]
        assert watcher.owners_within(centre, gap * 0.95) == []


def test_a_search_with_no_mask_finds_any_bit_and_nothing_drawn(scene, make):
    watcher = watch_collisions(scene, CollisionTraverser())
    wall, sign = (scene.attach(make(name), MessageAwareComponent()) for name in ("wall", "sign"))
    sign.node.attach_new_node(CardMaker("card").generate()).set_pos(-0.5, -2, -0.5)
    body = wall.node.attach_new_node(CollisionNode("body")).node()
    body.add_solid(SOLIDS["box"]())
    body.set_into_collide_mask(BitMask32.bit(31))
    assert watcher.owners_within((0, 0, 0), 3) == [wall]
    assert watcher.raycast((0, -5, 0), (0, 5, 0)).owner is wall

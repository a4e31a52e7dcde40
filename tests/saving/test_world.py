"""The renderer and Bullet say whether the loaded world is the one that never stopped."""

from contextlib import contextmanager
from functools import partial
from io import BytesIO
from operator import ne
from random import Random

import pytest
from hypothesis import settings
from panda3d.bullet import BulletWorld
from panda3d.core import (
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
    FrameBufferProperties,
    GraphicsPipe,
    NodePath,
    WindowProperties,
)

from dxmessaging import MessageBus
from panda_bridge import MessageAwareComponent, Scene, load_game, save_game, watch_bullet
from tests.saving import generated_world as generated
from tests.saving.conftest import assert_passes_the_check

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(settings.default.max_examples // 10)


@pytest.fixture
def draw(dx_base, dx_input):
    properties = FrameBufferProperties()
    properties.set_depth_bits(16)
    size, flags = WindowProperties(size=(64, 64)), GraphicsPipe.BF_refuse_window
    buffer = dx_base.graphicsEngine.make_output(dx_base.pipe, "oracle", 0, properties, size, flags)
    buffer.set_clear_color_active(True)
    buffer.make_display_region().set_camera(dx_base.cam)
    dx_base.camera.set_y(-25)

    def draw():
        dx_base.graphicsEngine.render_frame()
        return bytes(buffer.get_screenshot().get_ram_image())

    return draw


@contextmanager
def new_scene(base):
    with Scene(base, MessageBus()) as scene:
        scene.kinds["level"] = partial(generated.build_level, scene)
        scene.kinds["panda"] = partial(generated.build_panda, scene)
        try:
            yield scene
        finally:
            for node in (*base.render.get_children(), *base.render.get_stashed_children()):
                if node != base.camera:
                    node.remove_node()


def saved(scene):
    save_game(scene, file := BytesIO())
    assert_passes_the_check(scene, file.getvalue())
    return BytesIO(file.getvalue())


def test_the_picture_is_the_same(dx_base, dx_step, draw):
    changed = 0
    for seed in (*range(len(SEEDS) * 3), 228):  # in which a GameObject's plain parent has moved
        dice = Random(seed)
        with new_scene(dx_base) as scene:
            for number in range(2):
                scene.spawn("level", seed * 2 + number)
            dx_step()
            as_built = draw()
            for _ in range(2):  # the second time, what was loaded is edited and saved
                generated.edit(scene, dice)
                expected, file = (draw(), generated.masks_of(scene)), saved(scene)
                generated.edit(scene, dice)
                load_game(scene, file)
                assert (draw(), generated.masks_of(scene)) == expected, seed
            changed += expected[0] != as_built
    assert changed > len(SEEDS) * 2


def test_an_actor_goes_on_moving_as_it_did(dx_base, dx_step, draw):
    def film():
        return b"".join(dx_step(dt=0.113) or draw() for _ in range(4))

    films = set()
    for seed in SEEDS:
        dice = Random(seed)
        with new_scene(dx_base) as scene:
            scene.spawn("panda")
            for act in dice.choices(generated.ACTS, k=3):
                act(scene.component(generated.Thing).node, dice)
                dx_step(dt=dice.uniform(0.01, 0.2), frames=dice.randrange(1, 4))
            if seed % 4 == 0:
                thing = scene.component(generated.Thing)
                hold = thing.slow_scene(dice.choice([0, 0.4]))
                thing.call_later(0.2, hold.cancel, real_time=True)
                dx_step()
            file = saved(scene)
            expected = film()
            load_game(scene, file)
            # Rounding in a blend of frames may change a few pixels. Another pose changes hundreds.
            assert sum(map(ne, film(), expected)) < 40, seed
            films.add(expected)
    assert len(films) > len(SEEDS) / 2


def test_the_bodies_end_in_the_same_places(dx_base, dx_step):
    def play(frames):
        for _ in range(frames):
            world.do_physics(1 / 60, 0)
            dx_step()
        return {node.name: (*node.get_pos(),) for node in scene.find("yard").get_children()}

    # Bullet hides its contacts, so about one yard in 200 goes otherwise: a box that has lost its
    # mask, say, rests on a floor until something wakes it.
    for seed in SEEDS:
        dice, world = Random(seed), BulletWorld()
        world.set_gravity((0, 0, -10))
        with new_scene(dx_base) as scene:
            watch_bullet(scene, world)
            scene.kinds["yard"] = partial(generated.build_yard, scene, world)
            for node in dice.sample([*scene.spawn("yard", seed).get_children()], 4):
                dice.choice(generated.PUSHES)(node, world)
                play(dice.randrange(1, 8))
            file, count = saved(scene), world.get_num_rigid_bodies()
            expected = {name: pytest.approx(at, abs=0.05) for name, at in play(40).items()}
            load_game(scene, file)
            assert (play(40), world.get_num_rigid_bodies()) == (expected, count), seed


@pytest.mark.parametrize("change", [NodePath.unstash, NodePath.remove_node])
def test_namesakes_are_the_same_nodes_whatever_was_stashed(game, scene, change):
    def shelf():
        node = game.render.attach_new_node("shelf")
        for x in range(3):
            (vase := node.attach_new_node("vase")).set_x(x)
            x and vase.stash()
        scene.attach(node.attach_new_node("lamp"), MessageAwareComponent())
        return node

    def vases():
        found = scene.find("shelf").find_all_matches("vase;+s")
        return sorted((vase.get_x(), vase.get_z(), vase.is_stashed()) for vase in found)

    scene.kinds["shelf"] = shelf
    first, second, third = scene.spawn("shelf").find_all_matches("vase;+s")
    change(third if change is NodePath.unstash else first)
    second.set_z(5)
    expected = vases()
    game.again()
    assert vases() == expected


def test_a_load_sweeps_nothing_from_where_it_was_built(game, scene):
    traverser, hits = CollisionTraverser(), CollisionHandlerQueue()
    traverser.set_respect_prev_transform(True)

    def ball(name, x):
        node = game.render.attach_new_node(CollisionNode(name))
        node.node().add_solid(CollisionSphere(0, 0, 0, 1))
        node.set_x(x)
        return node

    def hero():
        traverser.add_collider(node := ball("hero", 0), hits)
        return scene.attach(node, MessageAwareComponent())

    ball("coin", 10)
    scene.kinds["hero"] = hero
    scene.spawn("hero").set_fluid_x(20)
    traverser.traverse(game.render)
    assert hits.get_num_entries() == 1
    game.again()
    traverser.traverse(game.render)
    assert hits.get_num_entries() == 0


def test_scenery_that_play_never_touched_is_not_in_the_file(game, scene):
    def level(count):
        node = game.render.attach_new_node("level")
        for number in range(count):
            node.attach_new_node("rock").set_x(number % 50 + shift)
        return node

    scene.kinds["level"], shift = level, 0
    scene.spawn("level", 0).remove_node()
    scene.spawn("level", 1)
    small = game.save()
    scene.find("level").remove_node()
    scene.spawn("level", 10_000)
    assert len(game.save()) == len(small) + len("0000")
    scene.find("level").get_child(7).hide()
    file, shift = game.save(), 0.5
    game.load(file)
    rocks = scene.find("level").get_children()
    assert [rock.get_x() for rock in rocks if rock.is_hidden()] == [7.5]


def test_a_plain_nodes_tags(game, scene):
    def room():
        node = game.render.attach_new_node("room")
        node.attach_new_node("crate").set_tag("locked", "yes")
        return node

    scene.kinds["room"] = room
    crate = scene.spawn("room").find("crate")
    crate.clear_tag("locked")
    crate.set_tag("broken", "ja, völlig")
    game.again()
    crate = scene.find("room/crate")
    assert {key: crate.get_tag(key) for key in crate.get_tag_keys()} == {"broken": "ja, völlig"}

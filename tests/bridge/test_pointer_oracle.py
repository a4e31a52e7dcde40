"""The pointer picks what is drawn. The software renderer says what that is."""

from itertools import product
from random import Random

import pytest
from direct.actor.Actor import Actor
from direct.gui.DirectGui import DirectWaitBar
from hypothesis import settings
from panda3d.core import (
    BitMask32,
    Camera,
    CardMaker,
    ColorWriteAttrib,
    CompassEffect,
    CS_yup_left,
    CullFaceAttrib,
    FrameBufferProperties,
    GeomNode,
    GraphicsPipe,
    LODNode,
    LPoint2f,
    NodePath,
    OmniBoundingVolume,
    OrthographicLens,
    PerspectiveLens,
    PNMImage,
    RenderState,
    ScissorAttrib,
    SwitchNode,
    TextNode,
    Vec3,
    WindowProperties,
)

from dxmessaging import MessageBus
from panda_bridge import MessageAwareComponent, Scene
from panda_bridge.extension import Picker

SIZE = 96
OURS, OTHERS = BitMask32.bit(1), BitMask32.bit(2)


def card(size=2, x=0):
    maker = CardMaker("card")
    maker.set_frame(x - size, x + size, -size, size)
    return NodePath(maker.generate())


def box(dice):
    whole = NodePath("box")
    for hpr in ((0, 0, 0), (90, 0, 0), (180, 0, 0), (270, 0, 0), (0, 90, 0), (0, -90, 0)):
        (side := card(1)).reparent_to(whole)
        side.set_hpr(hpr)
        side.set_y(side, -1)
    whole.flatten_strong()
    return whole


def two_geoms(dice):
    node = GeomNode("two geoms")
    for x, mode in ((-1.5, CullFaceAttrib.M_cull_none), (1.5, CullFaceAttrib.M_cull_clockwise)):
        geom = card(1.5, x).node().modify_geom(0)
        node.add_geom(geom, RenderState.make(CullFaceAttrib.make(mode)))
    return NodePath(node)


def text(dice):
    node = TextNode("text")
    node.text = "WO"
    node.set_card_as_margin(0.1, 0.1, 0.1, 0.1)
    (path := NodePath(node)).set_scale(4)
    return path


def levels(dice):
    path = NodePath(LODNode("levels"))
    for x, (far, near) in ((-2, (20, 0)), (2, (99, 20))):
        path.node().add_switch(far, near)
        card(2, x).reparent_to(path)
    for _ in range(dice.randrange(3)):
        path.node().force_switch(dice.randrange(2))
        dice.randrange(3) or path.node().clear_force_switch()
    return path


def widget(dice):
    return DirectWaitBar(NodePath("holder"), frameSize=(-3, 3, -2, 2), value=dice.randrange(101))


def squashed(dice):
    (path := dice.choice([box, two_geoms, text])(dice)).set_scale(*dice.choices([0, 2, 3], k=3))
    return path


def scissored(dice):
    (path := card(4)).set_scissor((-2, 0, -2), (2, 0, 2))
    return path


def switch(dice):
    path = NodePath(SwitchNode("switch"))
    for x in (-2, 2):
        card(2, x).reparent_to(path)
    path.node().set_visible_child(dice.randrange(2))
    return path


def posed_actor(dice):
    actor = Actor("models/panda-model", {"walk": "models/panda-walk4"})
    actor.set_scale(0.006)
    (holder := NodePath("holder")).set_python_tag("actor", actor)
    actor.reparent_to(holder)
    joint = actor.control_joint(None, "modelRoot", actor.get_joints()[0].name)
    joint.set_pos(dice.uniform(-900, 900), 0, dice.uniform(-900, 900))
    return holder


SHAPES = [lambda dice: card()] * 3 + [box, box, two_geoms, text, levels, switch, posed_actor]
SHAPES += [widget, squashed, scissored]


def fade(node):
    node.set_transparency(True, 2)
    node.set_alpha_scale(0)


def overlay(node, dice):
    node.set_bin("fixed", dice.randrange(10**6))
    node.set_depth_test(False)
    node.set_depth_write(False)


def backdrop(node, dice):
    node.set_bin("background", dice.randrange(10**6))
    node.set_depth_write(False)


def mask_out(node, dice):
    node.set_attrib(ColorWriteAttrib.make(ColorWriteAttrib.C_off))
    node.set_bin("background", dice.randrange(10**6))
    node.set_depth_test(True)  # without which renderers differ on whether depth is written
    node.set_depth_write(dice.random() < 0.5)


CHANGES = [
    lambda node, dice: node.set_billboard_point_eye(),
    lambda node, dice: node.set_billboard_point_world(),
    lambda node, dice: node.set_billboard_axis(),
    lambda node, dice: node.set_billboard_point_eye(dice.uniform(1, 4)),
    lambda node, dice: node.set_billboard_point_eye(-12, fixed_depth=True),
    lambda node, dice: node.set_compass(),
    lambda node, dice: node.set_effect(CompassEffect.make(NodePath(), CompassEffect.P_z)),
    lambda node, dice: node.set_two_sided(True),
    lambda node, dice: node.set_attrib(CullFaceAttrib.make_reverse()),
    lambda node, dice: node.set_sx(-node.get_sx()),
    lambda node, dice: node.hide(),
    lambda node, dice: node.hide(OURS),
    lambda node, dice: node.hide(OTHERS),
    lambda node, dice: node.show_through(),
    lambda node, dice: fade(node),
    lambda node, dice: node.set_collide_mask(BitMask32.bit(dice.randrange(32))),
    lambda node, dice: node.set_scissor(0.1, 0.55, 0.3, 0.9),
    lambda node, dice: node.set_attrib(ScissorAttrib.make(0.4, 0.9, 0.1, 0.6)),
    mask_out,
    overlay,
    backdrop,
]


def build(scene, dice):
    """Returns the owners. Each is drawn in a red of its own."""
    owners, parents = [None], [scene.base.render]
    for number in range(1, dice.randint(3, 8)):
        node = dice.choice(parents + parents[:1] * 4).attach_new_node(f"thing {number}")
        dice.choice(SHAPES)(dice).reparent_to(node)
        node.set_pos(*(dice.uniform(-4, 4) for _ in "xyz"))
        node.set_hpr(*(dice.uniform(-180, 180) for _ in "hpr"))
        node.set_scale(*(dice.uniform(0.7, 1.5) for _ in "xyz"))
        node.set_color((number * 24 + 12) / 255, 0, 0, 1, number)
        owners.append(scene.attach(node, MessageAwareComponent()))
        parents.append(node)
    return owners


def aim(base, dice):
    lens = PerspectiveLens(50, 50) if dice.random() < 0.8 else OrthographicLens()
    lens.is_perspective() or lens.set_film_size(20, 20)
    lens.set_near_far(1, dice.choice([21, 100]))
    base.cam.node().set_lens(lens)
    base.camera.set_pos(Vec3(*(dice.uniform(-1, 1) for _ in "xyz")).normalized() * 20)
    base.camera.look_at(0, 0, 0)


@pytest.fixture
def draw(dx_base, dx_input):
    base = dx_base
    properties = FrameBufferProperties()
    properties.set_depth_bits(16)
    size = WindowProperties(size=(SIZE, SIZE))
    buffer = base.graphicsEngine.make_output(
        base.pipe, "oracle", 0, properties, size, GraphicsPipe.BF_refuse_window
    )
    buffer.set_clear_color((0, 0, 0, 1))
    buffer.set_clear_color_active(True)
    buffer.make_display_region().set_camera(base.cam)
    base.cam.node().set_camera_mask(OURS)
    base.render.set_texture_off(9)
    # The renderer's own culling goes by bounds that know nothing of a pose or a compass.
    base.render.node().set_bounds(OmniBoundingVolume())
    base.render.node().set_final(True)
    base.render.set_material_off(9)

    def draw():
        base.graphicsEngine.render_frame()
        buffer.get_screenshot(image := PNMImage())
        return [[image.get_red_val(x, y) // 24 for y in range(SIZE)] for x in range(SIZE)]

    draw.buffer = buffer
    return draw


def disagreements(picker, pixels, owners, is_hover):
    for x, y in product(range(12, SIZE - 12, 7), repeat=2):
        around = {pixels[x + i][y + j] for i, j in product(range(-2, 3), repeat=2)}
        if len(around) == 1:
            places = [
                LPoint2f((x + 0.5 + i) / SIZE * 2 - 1, 1 - (y + 0.5 + j) / SIZE * 2)
                for i, j in ((0, 0), (1.2, 0.3), (-0.3, 1.2))  # a sliver may fall between pixels
            ]
            drawn = owners[around.pop()]
            if all(picker.pick(p, is_hover=is_hover).owner is not drawn for p in places):
                yield x, y, drawn, picker.pick(places[0]).node


def test_the_pick_is_the_pixel(dx_base, draw):
    def compare(picker, owners, is_hover):
        """The software renderer now and then drops a whole triangle, but not after a tiny turn."""
        if [*disagreements(picker, draw(), owners, is_hover)]:
            dx_base.camera.set_r(dx_base.camera, 0.01)
            assert [*disagreements(picker, draw(), owners, is_hover)] == []

    def check(seed, is_hover):
        dice = Random(seed)
        with Scene(dx_base, MessageBus()) as scene:
            owners, picker = build(scene, dice), Picker(scene)
            try:
                for _ in range(2):  # the second time, the picker has an index to update
                    for owner in dice.sample(owners[1:], len(owners) // 2):
                        dice.choice(CHANGES)(owner.node, dice)
                    aim(dx_base, dice)
                    compare(picker, owners, is_hover)
            finally:
                picker.close()
                for owner in owners[1:]:
                    owner.destroy()

    for seed in (*range(settings().max_examples // 16), 65536):  # which has a card edge-on
        check(seed, is_hover=seed % 2 == 0)


@pytest.fixture
def check(dx_scene, draw):
    """Makes a node the red owner, compares the picks, and gives its share of the picture."""
    dx_scene.base.cam.node().get_display_region(0).set_camera(NodePath())  # leaves the oracle's
    picker = Picker(dx_scene)

    def check(node):
        node.set_color_scale(36 / 255, 0, 0, node.get_sa())
        owners, pixels = [None, dx_scene.attach(node, MessageAwareComponent())], draw()
        assert [*disagreements(picker, pixels, owners, True)] == []
        return sum(map(sum, pixels)) / SIZE**2

    yield check
    picker.close()


def test_left_handed_coordinates_turn_a_triangle_over(dx_base, check):
    dx_base.cam.node().get_lens().set_coordinate_system(CS_yup_left)
    (node := card()).reparent_to(dx_base.render)
    node.set_z(8)
    drawn = [node.set_p(pitch) or check(node) > 0 for pitch in (90, -90)]
    assert sorted(drawn) == [False, True]


def test_a_fade_that_is_flattened_into_the_vertices_is_seen_through(dx_base, check):
    node = dx_base.render.attach_new_node("ghost")
    (model := dx_base.loader.load_model("models/smiley")).reparent_to(node)
    model.set_y(5)
    assert check(node)
    fade(model)
    model.flatten_strong()
    assert not check(node)


def test_an_inset_covers_the_view_and_an_inactive_region_has_none(dx_base, draw, check):
    (node := card(9)).reparent_to(dx_base.render)
    node.set_y(8)
    inset = draw.buffer.make_display_region(0, 0.5, 0, 1)
    inset.set_sort(5)
    inset.set_clear_color_active(True)
    inset.set_clear_color((0, 0, 0, 1))
    assert check(node) == pytest.approx(0.5, abs=0.02)
    inset.set_clear_color_active(False)
    inset.set_clear_depth_active(True)
    inset.set_camera(camera := NodePath("map").attach_new_node(Camera("map")))
    (ground := card(1)).reparent_to(camera)
    ground.set_y(8)
    ground.set_color(0, 0, 0, 1)
    assert 0.6 < check(node) < 0.95
    dx_base.cam.node().get_display_region(0).set_active(False)
    assert not check(node)

"""A kind's plain nodes, with the engine's other features."""

import subprocess
import sys

import pytest
from direct.actor.Actor import Actor
from direct.gui.DirectGui import DirectButton, OnscreenImage
from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import (
    BitMask32,
    CardMaker,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionTraverser,
    LightAttrib,
    NodePath,
    PointLight,
)

from panda_bridge import MessageAwareComponent, watch_collisions

pytestmark = pytest.mark.filterwarnings("error")


class Fire(MessageAwareComponent):
    heat = 0


@pytest.fixture(params=["first save", "later save"])
def room(request, game, scene, step):
    """Spawns a room that a function fills. Before the first save, nothing watches plain nodes."""

    def room(fill):
        def build():
            fill(node := game.render.attach_new_node("room"))
            return scene.attach(node, MessageAwareComponent())

        scene.kinds["room"] = build
        node = scene.spawn("room")
        step()
        if request.param == "later save":
            game.save()
        return node

    return room


def paths(scene, pattern):
    return sorted(map(str, scene.find_all(pattern)))


@pytest.mark.parametrize("removed", ["b/shelf", "b/shelf/jar"])
def test_a_removal_among_instances(game, scene, room, removed):
    def fill(node):
        (shelf := NodePath("shelf")).attach_new_node("jar")
        for name in "abc":
            shelf.instance_to(node.attach_new_node(name))

    room(fill).find(removed).remove_node()
    expected = paths(scene, "room/**")
    for _ in range(2):
        game.again()
        assert paths(scene, "room/**") == expected


def test_a_smashed_light_stays_out(game, room, step):
    def smash(light):
        game.render.clear_light(light)
        light.remove_node()

    smash(room(lambda n: game.render.set_light(n.attach_new_node(PointLight("bulb")))).find("bulb"))
    step(5)
    game.again()
    lights = game.render.get_attrib(LightAttrib)
    assert not (lights and lights.on_lights)


def test_a_destroyed_widget_is_destroyed_again(game, room):
    buttons = []
    room(lambda node: buttons.append(DirectButton(node)))
    buttons.pop().destroy()
    count = len(DirectGuiWidget.guiDict)
    game.again()
    assert len(DirectGuiWidget.guiDict) == count


def test_hiding_for_one_camera(game, scene, room):
    def masks():
        nodes = [path.node() for path in scene.find_all("room/*")]
        return [(node.draw_control_mask, node.draw_show_mask) for node in nodes]

    node = room(lambda node: [node.attach_new_node(name).hide() for name in ("roof", "marker")])
    node.find("roof").show()
    node.find("roof").hide(BitMask32.bit(1))
    node.find("marker").show_through(BitMask32.bit(2))
    expected = masks()
    game.again()
    assert masks() == expected


def test_a_collider_that_play_took_out_stays_out(game, scene, room):
    def fill(node):
        for name in ("corpse", "sleeper"):
            traverser.add_collider(
                node.attach_new_node(CollisionNode(name)), CollisionHandlerQueue()
            )

    watch_collisions(scene, traverser := CollisionTraverser())
    node = room(fill)
    traverser.remove_collider(node.find("corpse"))
    node.find("sleeper").stash()
    game.again()
    scene.find("room").find("sleeper;+s").unstash()
    assert [each.name for each in traverser.colliders] == ["sleeper"]


def test_scenery_that_play_gives_a_component(game, scene, room):
    node = room(lambda node: [node.attach_new_node("barrel") for _ in range(2)])
    scene.attach(node.get_child(1), fire := Fire())
    fire.heat = 3
    for _ in range(2):
        fire = game.again(Fire)
        assert (fire.heat, fire.node) == (3, scene.find("room").get_child(1))
    fire.node.remove_node()
    game.again()
    assert len(scene.find_all("room/barrel")) == 1 and not scene.components(Fire)


def test_changes_after_flattening(game, scene, room):
    def fill(node):
        (wing := node.attach_new_node("wing")).set_x(3)
        wing.attach_new_node(CardMaker("vase").generate()).set_y(2)

    (node := room(fill)).flatten_light()
    node.find("**/vase").set_z(4)
    node.find("**/vase").set_color_scale(1, 0, 0, 1)
    expected = node.get_tight_bounds(game.render)
    game.again()
    assert scene.find("room").get_tight_bounds(game.render) == expected
    assert scene.find("**/vase").get_color_scale() == (1, 0, 0, 1)


def test_a_node_that_start_makes_and_an_attribute_holds(game, step):
    class Knight(MessageAwareComponent):
        def start(self):
            self.shield = self.node.attach_new_node("shield")

    knight = game.one(Knight)
    step()
    knight.shield.hide()
    knight.shield.set_x(2)
    for _ in range(2):
        shield = game.again(Knight).shield
        assert shield.is_hidden() and shield.get_x() == 2


def test_on_load_finds_widgets_where_play_has_made_others(game, step):
    class Shop(MessageAwareComponent):
        def awake(self):
            self.buttons, self.face = [], OnscreenImage("maps/noise.rgb", parent=self.node)

        def on_load(self):
            self.face.setImage("maps/smiley.rgb")
            for button in self.buttons:
                button.destroy()
            self.buttons = [DirectButton(self.node) for _ in range(2)]

    game.one(Shop).on_load()
    for _ in range(2):
        step()
        shop = game.again(Shop)
        assert shop.node.get_num_children() == 3 and shop.face.get_texture().name == "smiley"


def test_the_legs_walk_on_by_themselves(game, scene, step):
    def panda():
        actor = Actor("models/panda-model", {"walk": "models/panda-walk4"})
        actor.reparent_to(game.render)
        actor.make_subpart("legs", ["Bone_rr_leg_lower"])
        return scene.attach(actor, Fire())

    scene.kinds["panda"] = panda
    scene.spawn("panda").loop("walk", partName="legs")
    step(5, dt=0.093)
    frame = scene.component(Fire).node.get_current_frame("walk", "legs")
    (legs,) = game.again(Fire).node.get_anim_controls("walk", "legs")
    assert legs.is_playing() and legs.get_frame() == frame > 0


URSINA = """
from io import BytesIO
import ursina
from panda_bridge import MessageAwareComponent, Scene, load_game, save_game

app = ursina.Ursina(window_type="none")
scene = Scene(app)

class Sign(MessageAwareComponent):
    def awake(self):
        self.label = ursina.Text("shut", parent=self.node)
        ursina.Entity(parent=self.node, name="nail")

def nails():
    return [each for each in ursina.scene.entities if each.name == "nail"]

scene.kinds["sign"] = lambda: scene.attach(ursina.Entity(), Sign())
scene.spawn("sign")
sign = scene.component(Sign)
sign.label.text, sign.values = "open", (ursina.Vec3(1, 2, 3), ursina.color.red)
ursina.destroy(*nails())
app.step()
save_game(scene, file := BytesIO())
load_game(scene, BytesIO(file.getvalue()))
app.step()
new = scene.component(Sign)
shown = "".join(each.node().text for each in new.label.find_all_matches("**/+TextNode"))
is_same = [(type(v), *v) for v in new.values] == [(type(v), *v) for v in sign.values]
print("RESULT", shown, is_same, nails())
"""


def test_ursinas_texts_vectors_and_destroyed_entities(tmp_path):
    command = [sys.executable, "-c", URSINA]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert "RESULT open True []" in done.stdout, done.stdout + done.stderr

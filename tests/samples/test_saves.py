"""Quick save and quick load, in the middle of play."""

import pytest

from dxmessaging_samples import saves
from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.roll_a_ball import game as roll_a_ball
from dxmessaging_samples.roll_a_ball.messages import Damage
from dxmessaging_samples.roll_a_ball.props import Door, Hazard, Pickup, Switch
from dxmessaging_samples.towers import game as towers
from dxmessaging_samples.towers.board import Plot
from dxmessaging_samples.towers.creeps import Creep, Frost
from dxmessaging_samples.towers.messages import BeginLevel, Chill
from dxmessaging_samples.towers.messages import Damage as Shot
from dxmessaging_samples.towers.towers import Tower

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.dx_no_trace]


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(saves, "FOLDER", tmp_path / "saves")


def picture(scene, *classes):
    labels = [each.node().text for each in scene.base.aspect2d.find_all_matches("**/+TextNode")]
    places = [(cls, each.node.get_pos()) for cls in classes for each in scene.components(cls)]
    return sorted(
        {each for each in labels if each and not each.startswith(("Saved", "Loaded"))}
    ), places


def test_roll_a_ball_is_won_from_a_save(dx_scene, dx_step, dx_messages):
    roll_a_ball.build(dx_scene, True)
    send = dx_scene.base.messenger.send
    dx_step(seconds=5)
    send("f5")
    dx_step(3)
    then = picture(dx_scene, Pickup, Hazard, Door)
    dx_step(seconds=3)
    assert picture(dx_scene, Pickup, Hazard, Door)[0] != then[0]
    send("f9")
    dx_step(3)
    assert picture(dx_scene, Pickup, Hazard, Door) == then
    dx_step(seconds=20)
    assert [ending.won for ending in dx_messages.of(RoundEnded)] == [True]


def test_a_door_goes_on_sinking_and_an_ending_comes_back(dx_scene, dx_step):
    roll_a_ball.build(dx_scene, False)
    send = dx_scene.base.messenger.send
    dx_scene.find("level/player").set_pos(dx_scene.find("level/switch").get_pos())
    dx_step(seconds=0.5)
    Damage(500).emit_at("level/player")
    depth = dx_scene.find("level/door").get_z()
    for key in ("f5", "r", "f9"):
        send(key)
    assert dx_scene.find("level/door").get_z() == pytest.approx(depth) and depth < 0
    assert dx_scene.component(Switch).button.get_sz() == pytest.approx(0.35)
    assert not dx_scene.base.aspect2d.find("banner").is_hidden()
    dx_step(seconds=0.5)
    assert not dx_scene.find_all("level/door")


def test_towers_comes_back_from_the_title(dx_scene, dx_step):
    towers.build(dx_scene, True)
    send = dx_scene.base.messenger.send
    dx_step(seconds=7, dt=0.05)
    Chill().emit_at(dx_scene.components(Creep)[-1].node)
    Shot(1).emit_at(dx_scene.components(Creep)[-1].node)
    send("f5")
    then = picture(dx_scene, Tower, Creep, Frost)
    bars = [creep.bar.get_sx() for creep in dx_scene.components(Creep)]
    assert dx_scene.components(Frost)
    BeginLevel(0).emit()
    send("f9")
    assert picture(dx_scene, Tower, Creep, Frost) == then
    assert [creep.bar.get_sx() for creep in dx_scene.components(Creep)] == bars and min(bars) < 1
    dx_step(seconds=2, dt=0.05)
    assert picture(dx_scene, Creep) != then


def test_a_tower_that_was_being_dragged_goes_home(dx_scene, dx_input, dx_step):
    towers.build(dx_scene, False)
    BeginLevel(1).emit()
    plot = dx_scene.components(Plot)[0].node
    home = plot.get_pos()
    dx_input.click(plot)
    dx_step(seconds=0.3)
    dx_input.move_to(dx_scene.component(Tower).node)
    dx_input.press("mouse1")
    dx_input.move_to((0, -6, 0))
    dx_input.tap("f5")
    assert dx_scene.component(Tower).node.get_pos() != home
    dx_input.tap("f9")
    assert dx_scene.component(Tower).node.get_pos() == home
    dx_input.release("mouse1")
    assert dx_scene.component(Tower).node.get_pos() == home

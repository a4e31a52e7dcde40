"""Quick save and quick load, in the middle of play."""

import pytest

from dxmessaging_samples import saves
from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.roll_a_ball import game as roll_a_ball
from dxmessaging_samples.roll_a_ball.props import Door, Hazard, Pickup
from dxmessaging_samples.towers import game as towers
from dxmessaging_samples.towers.board import Plot
from dxmessaging_samples.towers.creeps import Creep, Frost
from dxmessaging_samples.towers.messages import BeginLevel, Chill
from dxmessaging_samples.towers.towers import Tower

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.dx_no_trace]


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(saves, "FOLDER", tmp_path / "saves")


def picture(scene, *classes):
    labels = [each.node().text for each in scene.base.aspect2d.find_all_matches("**/+TextNode")]
    places = [(cls, each.node.get_pos()) for cls in classes for each in scene.components(cls)]
    return sorted({*labels} - {"", "Saved", "Loaded"}), places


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


def test_towers_comes_back_from_the_title(dx_scene, dx_step):
    towers.build(dx_scene, True)
    send = dx_scene.base.messenger.send
    dx_step(seconds=7, dt=0.05)
    Chill().emit_at(dx_scene.components(Creep)[-1].node)
    send("f5")
    then = picture(dx_scene, Tower, Creep, Frost)
    assert dx_scene.components(Frost)
    BeginLevel(0).emit()
    send("f9")
    assert picture(dx_scene, Tower, Creep, Frost) == then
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

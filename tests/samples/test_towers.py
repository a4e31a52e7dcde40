"""The tower defence, played with the mouse."""

import pytest

from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.towers import game
from dxmessaging_samples.towers.board import Plot
from dxmessaging_samples.towers.creeps import Creep, Frost
from dxmessaging_samples.towers.messages import BeginLevel, Chill, Damage, LevelEnded
from dxmessaging_samples.towers.towers import Cannon, FrostTower, Tower


@pytest.fixture
def hands(dx_input, dx_scene):
    game.build(dx_scene, False)
    dx_input.click("aspect2d/**/play")
    return dx_input


@pytest.fixture
def plots(hands, dx_scene):
    return [plot.node for plot in dx_scene.components(Plot)]


@pytest.fixture
def screen(dx_base):
    return lambda: [
        label.node().text for label in dx_base.aspect2d.find_all_matches("**/+TextNode")
    ]


def test_hovering_buying_and_running_out_of_gold(hands, plots, dx_scene, screen):
    hands.move_to(plots[8])
    assert [plot for plot in plots if plot.has_color_scale()] == [plots[8]]
    hands.click(plots[8])
    hands.click("aspect2d/**/frost")
    for plot in plots[10:13]:
        hands.click(plot)
    assert [type(tower) for tower in dx_scene.components(Tower)] == [Cannon, FrostTower, FrostTower]
    assert {"Gold 10", "Not enough gold"} <= set(screen())


def test_a_drag_moves_a_tower_only_to_a_free_plot(hands, plots, dx_scene, dx_step):
    for plot in plots[:2]:
        hands.click(plot)
    dx_step(seconds=0.3)
    first, _ = dx_scene.components(Tower)
    for goal, ends_on in ((plots[1], 0), ((0, -6, 0), 0), (plots[10], 10)):
        hands.drag(first.node, goal)
        assert first.node.get_pos() == plots[ends_on].get_pos()


def test_the_pause_menu_stops_play_and_covers_the_board(hands, plots, dx_scene, dx_step, screen):
    dx_step(seconds=4)
    hands.click("aspect2d/**/pause")
    creep = dx_scene.components(Creep)[0]
    walked = creep.walked
    hands.click(plots[0])
    assert (creep.walked, dx_scene.components(Tower)) == (walked, [])
    hands.click("aspect2d/**/resume")
    assert creep.walked > walked and "Paused" not in screen()


def test_frost_halves_the_pace_and_does_not_stack(hands, dx_scene, dx_step):
    dx_step(seconds=3.1)
    creep, strides = dx_scene.components(Creep)[0], []
    for chills in (2, 0, 0):
        for _ in range(chills):
            Chill().emit_at(creep.node)
        before = creep.walked
        dx_step(seconds=0.8)
        strides.append((creep.walked - before) / creep.speed / 0.8)
    assert strides == pytest.approx([0.5, 0.5, 1], abs=0.03)
    assert dx_scene.components(Frost) == []


def test_the_score_lasts_from_level_to_level(hands, dx_scene, dx_step, screen):
    dx_step(seconds=3.1)
    Damage(99).emit_at("level/creep")
    LevelEnded(won=True).emit()
    hands.click("aspect2d/**/next")
    assert {"Score 30", "Gold 110", "Level 2, wave 1 of 3"} <= set(screen())


def test_with_no_towers_the_gate_falls(hands, dx_step, dx_messages, screen):
    dx_step(seconds=60, dt=0.1)
    assert [ending.won for ending in dx_messages.of(RoundEnded)] == [False]
    assert {"Lives 0", "The gate has fallen"} <= set(screen())


def test_twenty_levels_leave_what_one_does(hands, dx_scene, dx_step):
    def play():
        BeginLevel(1).emit()
        hands.click(dx_scene.components(Plot)[3].node)
        dx_step(seconds=6, dt=0.1)
        hands.click("aspect2d/**/pause")
        hands.click("aspect2d/**/title")
        base = dx_scene.base
        nodes = base.render.count_num_descendants() + base.render2d.count_num_descendants()
        return dx_scene.bus.registration_count, nodes, len(base.messenger.getEvents())

    assert len({play() for _ in range(20)}) == 1

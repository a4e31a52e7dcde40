"""The action game, which has no code for loading."""

import random
from io import BytesIO

import pytest

from dxmessaging_samples import brawl, saves
from dxmessaging_samples.outcome import RoundEnded
from panda_bridge import load_game, save_game
from tests.replay.conftest import new_game, step

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.dx_no_trace]


def texts(scene):
    labels = scene.base.aspect2d.find_all_matches("**/+TextNode")
    return {each.node().text for each in labels if not each.is_hidden()}


def numbers(scene):
    """All that decides how the level is drawn."""
    found = []
    for node in scene.base.render.find_all_matches("level/**"):
        found += (*node.get_pos(), *node.get_scale(), *node.get_color_scale(), node.is_hidden())
        found += (*node.get_quat().get_forward(), *node.get_quat().get_up())
        found.append(node.get_transparency())
    for fighter in scene.components(brawl.Fighter):
        walk = fighter.body.get_anim_control("walk")
        found += (fighter.health, walk.playing, walk.full_fframe)
    return [float(each) for each in found]


def play(autoplay, seconds, loads_every):
    with new_game() as (scene, _):
        brawl.build(scene, autoplay)
        random.seed(1)
        for frame in range(1, round(seconds / 0.0473)):
            step(dt=0.0473)  # so that no frame ends just where an animation wraps round
            if loads_every and frame % loads_every == 0:
                save_game(scene, file := BytesIO())
                load_game(scene, BytesIO(file.getvalue()))
            yield texts(scene), numbers(scene)


@pytest.mark.parametrize(
    ("autoplay", "seconds", "ending"), [(True, 16, "You win!"), (False, 14, "The pandas win")]
)
def test_loading_all_the_time_changes_nothing(monkeypatch, autoplay, seconds, ending):
    monkeypatch.setattr(brawl, "WAVES", (2, 1) if autoplay else (3,))
    unbroken = list(play(autoplay, seconds, None))
    assert ending in unbroken[-1][0]
    for frame, (words, values) in enumerate(list(play(autoplay, seconds, 5))):
        assert words == unbroken[frame][0], frame
        # The engine keeps a colour to one part in 1,024.
        assert values == pytest.approx(unbroken[frame][1], abs=0.003), frame


def test_keys_and_the_pause_menu(dx_scene, dx_input, dx_step, dx_messages, monkeypatch, tmp_path):
    def hero():
        return dx_scene.find("level/hero").get_x()

    monkeypatch.setattr(saves, "FOLDER", tmp_path)
    brawl.build(dx_scene, False)
    dx_input.press("arrow_left")
    dx_step(seconds=0.5)
    dx_input.tap("p")
    place = hero()
    dx_input.tap("space")
    assert place < -3 and not dx_messages.of(brawl.Spin)
    assert "There is no saved game" in texts(dx_scene)
    dx_input.click("aspect2d/**/save")
    dx_step(seconds=0.5)
    assert hero() < place - 3

    dx_input.release("arrow_left")
    dx_step(seconds=25, dt=0.1)
    assert [ending.won for ending in dx_messages.of(RoundEnded)] == [False]
    dx_input.tap("p")
    assert "Saved game: Wave 1 of 3. Health 5" in texts(dx_scene)
    dx_input.click("aspect2d/**/load")
    assert hero() == place and not dx_scene.paused
    assert "Health 5" in texts(dx_scene) and "The pandas win" not in texts(dx_scene)

"""What recording adds to a frame, how large its file is, and how fast that replays."""

from contextlib import nullcontext, suppress
from random import Random

import pytest
from panda3d.core import GraphicsPipeSelection, load_prc_file_data, unload_prc_file

from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.roll_a_ball import game as roll_a_ball
from dxmessaging_samples.towers import game as towers
from panda_bridge.replay import record as record_to
from panda_bridge.replay import replay
from pytest_dxmessaging._headless import step
from tests.benchmarks.report import OURS, REAL_TIME, UNRECORDED
from tests.benchmarks.test_battle import begin_battle
from tests.replay.conftest import new_game

GAMES = {"roll-a-ball": roll_a_ball.build, "towers": towers.build}


@pytest.fixture
def as_the_samples_are_run():
    page = load_prc_file_data("", "transform-cache false")
    yield
    unload_prc_file(page)


@pytest.fixture(params=[OURS, UNRECORDED])
def which(request, tmp_path):
    with record_to(tmp_path / "a.replay") if request.param == OURS else nullcontext():
        yield request.param


def test_recording_the_battle(measure, dx_scene, dx_step, which):
    field = begin_battle(dx_scene.base, dx_scene)
    dx_step(80)
    measure("recording the battle", 2000, which, lambda: dx_step(20), 20, 10)
    assert field.deaths


@pytest.mark.parametrize("drawn", ["drawn", "not drawn"])
def test_recording_towers(
    measure, dx_base, dx_scene, dx_step, request, drawn, which, as_the_samples_are_run
):
    if drawn == "drawn":  # by the software renderer, and small: a real window takes longer
        pipe = GraphicsPipeSelection.get_global_ptr().make_pipe(
            "TinyOffscreenGraphicsPipe", "p3tinydisplay"
        )
        dx_base.open_main_window(type="offscreen", pipe=pipe, size=(320, 180))
    else:
        request.getfixturevalue("dx_input")
    towers.build(dx_scene, True)
    dx_step(seconds=42, dt=0.1)
    measure(f"recording towers, {drawn}", 1, which, lambda: dx_step(20), 20, 10)
    assert len(dx_scene.find_all("level/tower")) > 3


@pytest.mark.parametrize("name", GAMES)
def test_replaying(timed, measure, record, tmp_path, name, as_the_samples_are_run):
    """Uneven frames, and a new round as soon as one ends."""
    frames, file, dice = 36_000 if timed else 300, tmp_path / "a.replay", Random(1)

    def build(scene):
        GAMES[name](scene, True)
        restart = scene.base.messenger.send
        if name == "roll-a-ball":
            scene.attach(scene.base.aspect2d).token.register(
                RoundEnded, lambda: scene.base.taskMgr.add(lambda task: restart("r"))
            )

    if name == "towers":
        frames = min(frames, 6000)  # the length of a game
    with new_game() as (scene, _), record_to(file):
        build(scene)
        for _ in range(frames):
            step(dt=round(dice.gauss(1 / 60, 0.001), 6))

    def run():
        with new_game() as (scene, _), suppress(SystemExit), replay(file) as playing:
            build(scene)
            scene.base.run()
        assert playing.frames == frames

    measure(f"replaying {name}", frames, OURS, run, frames, 1)
    record(f"replaying {name}", frames, REAL_TIME, 1e9 / 60)
    record(f"bytes of a replay of {name}", frames, OURS, file.stat().st_size)

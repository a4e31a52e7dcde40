"""Save at any frame, load, play on, and get what the game that never stopped gets."""

import io
import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

from dxmessaging import MessageBus
from panda_bridge import Scene, load_game, save_game
from tests.saving.conftest import assert_passes_the_check
from tests.saving.generated_game import add_kinds, play, world_of

FRAMES = [1 / 60, 0.03, 0.05, 0.1, 0.23]


@contextmanager
def new_game(base, seed):
    with Scene(base, MessageBus()) as scene:
        add_kinds(scene)
        random.seed(seed)
        scene.spawn("director")
        try:
            yield scene
        finally:
            for node in base.render.get_children():
                if node != base.camera:
                    node.remove_node()
            for node in base.render.get_stashed_children():
                node.remove_node()


def saved(scene):
    save_game(scene, file := io.BytesIO())
    assert_passes_the_check(scene, file.getvalue())
    return file.getvalue()


@pytest.mark.parametrize("first", range(3))
def test_a_loaded_game_goes_on_as_the_one_that_never_stopped(dx_base, dx_step, first):
    for seed in range(first, settings.default.max_examples // 20, 3):
        lengths = random.Random(seed)
        stretches = [lengths.choices(FRAMES, k=lengths.randrange(1, 15)) for _ in range(3)]
        compare(dx_base, dx_step, seed, *stretches)


def compare(dx_base, dx_step, seed, before, between, after):
    with new_game(dx_base, seed) as scene:
        play(scene, dx_step, before)
        file, then = saved(scene), world_of(scene)
        expected = play(scene, dx_step, between), play(scene, dx_step, after)
    with new_game(dx_base, seed + 1) as scene:
        play(scene, dx_step, after[:4] if seed % 2 else [])
        load_game(scene, io.BytesIO(file))
        assert world_of(scene) == then
        assert play(scene, dx_step, between) == expected[0]
        load_game(scene, io.BytesIO(saved(scene)))  # a save of a loaded game
        assert play(scene, dx_step, after) == expected[1]


def test_in_a_new_process_and_saving_changes_nothing(dx_base, dx_step, tmp_path):
    before, after = [0.05] * 40, [0.03] * 30
    with new_game(dx_base, 7) as scene:
        play(scene, dx_step, before)
        expected = play(scene, dx_step, after)
    with new_game(dx_base, 7) as scene:
        play(scene, dx_step, before)
        save_game(scene, tmp_path / "slot")
        assert play(scene, dx_step, after) == expected
    command = [sys.executable, "-m", "tests.saving.generated_game", tmp_path / "slot", str(after)]
    options = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "PYTHONHASHSEED": "5"}}
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout
    assert json.loads(output.splitlines()[-1]) == expected
    assert len(expected) > 200

"""Generated components, saved at every frame, against a game that never stopped."""

import io
import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import pytest
from panda3d.core import ClockObject

from dxmessaging import MessageBus
from panda_bridge import SaveError, Scene, load_game, save_game
from panda_bridge.replay import record, replay
from tests.saving.conftest import assert_passes_the_check
from tests.saving.generated_work import source_of

pytestmark = pytest.mark.filterwarnings("ignore:.*has stopped game time")
FRAMES = 30
SEEDS = range(int(os.environ.get("GENERATED_GAMES", "8")))


def player_class(seed):
    name = f"generated_{seed}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        exec(compile(source_of(seed), f"{name}.py", "exec"), vars(module))
    return getattr(sys.modules[name], f"Player{seed}")


def play(base, seed, between_frames):
    """What two players have said, and where they are, after each frame."""
    cls, seen = player_class(seed), []
    ClockObject.get_global_clock().dt = 0.1
    with Scene(base, MessageBus()) as scene:

        def build():
            level, diary = base.render.attach_new_node("level"), []
            for name in ("p1", "p2"):
                scene.attach(level.attach_new_node(name), cls(diary))
            return level

        scene.kinds["level"] = build
        scene.spawn("level")
        for frame in range(FRAMES):
            between_frames(scene, frame)
            base.taskMgr.step()
            if frame % 4 == 0:
                base.messenger.send("key")
            players = scene.components(cls)
            poses = [
                (*p.node.get_pos(), *p.node.get_hpr(), p.node.get_sx(), p.level) for p in players
            ]
            seen.append((repr(players[0].diary), scene.paused, [x for pose in poses for x in pose]))
    base.render.node().remove_all_children()
    return seen


def assert_same(seen, expected):
    for frame, (now, wanted) in enumerate(zip(seen, expected, strict=True)):
        assert now[:2] == wanted[:2], frame
        assert now[2] == pytest.approx(wanted[2], abs=1e-3), frame


@pytest.mark.parametrize("seed", SEEDS)
def test_a_game_that_is_loaded_in_every_frame_goes_on_as_if_it_had_never_stopped(dx_base, seed):
    def only_save(scene, frame):
        save_game(scene, file := io.BytesIO())
        assert_passes_the_check(scene, file.getvalue())
        return file.getvalue()

    def save_and_load(scene, frame):
        load_game(scene, io.BytesIO(only_save(scene, frame)))

    expected = play(dx_base, seed, lambda scene, frame: None)
    assert play(dx_base, seed, only_save) == expected
    assert_same(play(dx_base, seed, save_and_load), expected)


def test_a_recording_that_holds_loads_is_replayed(dx_base, tmp_path):
    def save_and_load(scene, frame):
        if frame % 7 == 3:
            save_game(scene, tmp_path / "slot")
            load_game(scene, tmp_path / "slot")

    with record(tmp_path / "game.replay"):
        expected = play(dx_base, 2, save_and_load)
    with replay(tmp_path / "game.replay") as result:
        assert play(dx_base, 2, save_and_load) == expected
    assert result.frames == result.total_frames > 0


OTHER_PROCESS = """
import sys
from direct.showbase.ShowBase import ShowBase
from panda3d.core import ClockObject, load_prc_file_data
from panda_bridge import save_game
from tests.saving.test_generated_work import play

load_prc_file_data("", "audio-library-name null")
base = ShowBase(windowType="none")
ClockObject.get_global_clock().mode = ClockObject.M_non_real_time
for seed in map(int, sys.argv[2:]):
    play(base, seed, lambda scene, frame: save_game(scene, f"{sys.argv[1]}/{seed}-{frame}"))
"""


def test_files_from_another_process_or_python_go_on(dx_base, tmp_path):
    python = os.environ.get("OTHER_PYTHON", sys.executable)
    seeds = SEEDS if "OTHER_PYTHON" in os.environ else SEEDS[:2]
    command = [python, "-c", OTHER_PROCESS, tmp_path, *map(str, seeds)]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], timeout=600)
    for seed in seeds:

        def load(scene, frame, seed=seed):
            load_game(scene, tmp_path / f"{seed}-{frame}")

        assert_same(play(dx_base, seed, load), play(dx_base, seed, lambda scene, frame: None))


def places_in(data):
    """Each value at any depth, as its holder and its key."""
    places = [(data, key) for key in ("work", "values", "posts") if data.setdefault(key, [])]
    places += [(data, "work")]
    for holder, key in places:
        if isinstance(inner := holder[key], dict | list):
            places += [(inner, k) for k in (inner if type(inner) is dict else range(len(inner)))]
    return places


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS[: max(2, len(SEEDS) // 6)])
def test_an_edited_record_gives_a_save_error_or_a_running_game(dx_base, seed):
    dice, refused = random.Random(seed), []

    def load_an_edit(scene, frame):
        save_game(scene, file := io.BytesIO())
        places = places_in(data := json.loads(file.getvalue()))
        others = [holder[key] for holder, key in dice.choices(places, k=5)]
        holder, key = dice.choice(places)
        holder[key] = json.loads(json.dumps(dice.choice([None, 0, 1, 7, "with", [], {}, *others])))
        try:
            load_game(scene, io.BytesIO(json.dumps(data).encode()))
        except SaveError as error:
            refused.append(error)
        for _ in range(3):
            with suppress(Exception):  # the game's own code may fail on an edited variable
                dx_base.taskMgr.step()
        load_game(scene, io.BytesIO(file.getvalue()))

    play(dx_base, seed, load_an_edit)
    assert 0 < len(refused) < FRAMES

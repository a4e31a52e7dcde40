"""Generated components, saved at every frame, against a game that never stopped."""

import io
import os
import sys
from types import ModuleType

import pytest
from panda3d.core import ClockObject

from dxmessaging import MessageBus
from panda_bridge import Scene, load_game, save_game
from tests.saving.conftest import assert_passes_the_check
from tests.saving.generated_work import source_of

pytestmark = pytest.mark.filterwarnings("ignore:.*has stopped game time")
FRAMES = 30
SEEDS = range(int(os.environ.get("GENERATED_GAMES", "25")))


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

import time
from contextlib import contextmanager
from itertools import cycle

import pytest
from panda3d.core import WindowProperties

from dxmessaging import MessageBus, use_bus
from panda_bridge import Scene
from panda_bridge.replay import record
from pytest_dxmessaging import Input
from pytest_dxmessaging._headless import headless_base, step
from tests.replay import game


@contextmanager
def new_game():
    """A scene and hands whose frames are uneven."""
    lengths = cycle((0.011, 0.016, 0.07, 0.002, 0.033))
    with use_bus(MessageBus()), headless_base() as base, Scene(base) as scene:
        yield scene, Input(base, lambda: step(dt=next(lengths)))


def play_everything(scene, hands):
    hands.tap("space")
    hands.press("d")
    hands.move_to((0.3, 0.4))
    hands.release("d")
    hands.click("hero")
    hands.tap("l")
    time.sleep(0.1)
    scene.base.win.request_properties(WindowProperties(size=(1000, 500)))
    hands.move_to(None)
    hands.click("aspect2d/**/DirectButton*")
    hands.click("aspect2d/DirectEntry*")
    for key in ("h", "i", "enter", "p", "space", "p", "s", "space", "space"):
        hands.tap(key)


@pytest.fixture
def recorded(tmp_path):
    """Records the test game as `play` plays it, and gives the file."""

    def recorded(play=play_everything, build=game.build):
        with new_game() as (scene, hands), record(file := tmp_path / "a.replay"):
            build(scene)
            play(scene, hands)
        return file

    return recorded

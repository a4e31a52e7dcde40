"""`dxmessaging-demo`, run as a user runs it."""

import json
import os
import subprocess
import sys
import time

import pytest
from panda3d.core import Filename, PNMImage

from dxmessaging_samples.demo import SAMPLES
from tests.processes import running

DEMO = [sys.executable, "-m", "dxmessaging_samples.demo"]
NO_DISPLAY = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
x11_only = pytest.mark.skipif(
    sys.platform in ("win32", "darwin"), reason="there is always a display"
)


def demo(folder, *arguments):
    return subprocess.run(
        [*DEMO, *arguments], cwd=folder, env=NO_DISPLAY, capture_output=True, text=True, timeout=300
    )


def colours_in(file):
    image = PNMImage(Filename.from_os_specific(str(file)))
    return {
        tuple(image.get_xel(x, y))
        for x in range(0, image.get_x_size(), 9)
        for y in range(0, image.get_y_size(), 9)
    }


@x11_only
@pytest.mark.parametrize(
    "arguments", [(), ("towers",), ("brawl",), ("crates",), ("swarm", "--count", "200")]
)
def test_with_no_display_it_plays_itself_the_same_way_each_time(tmp_path, arguments):
    first = demo(tmp_path, *arguments)
    second = demo(
        tmp_path, *arguments, "--autoplay", "--screenshot", "é x.png", "--trace", "t.json"
    )
    assert (first.returncode, second.returncode, first.stderr) == (0, 0, "")
    assert "There is no display" in first.stdout and "win" in first.stdout
    assert first.stdout.splitlines()[-1] in second.stdout.splitlines()
    pictures = list(tmp_path.glob("*.png"))
    assert len(pictures) == 2 and all(len(colours_in(picture)) > 30 for picture in pictures)
    assert len(json.loads((tmp_path / "t.json").read_text())["traceEvents"]) > 100


def test_list_and_the_bus_sample(tmp_path):
    assert [line.split()[0] for line in demo(tmp_path, "--list").stdout.splitlines()] == list(
        SAMPLES
    )
    assert "goblin is dead" in demo(tmp_path, "bus", "--trace", "t.json").stdout
    assert "cancelled by armour" in (tmp_path / "t.json").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "pong",
        "--count 50",
        "swarm --count 0",
        "--screenshot a.txt",
        "--trace no/folder/t.json",
        "bus --screenshot a.png",
    ],
)
def test_bad_arguments(tmp_path, arguments):
    result = demo(tmp_path, *arguments.split())
    assert result.returncode == 2 and "Traceback" not in result.stderr


# The demo itself, saying what happens so that the test can wait for each thing and not for a time.
NARRATED = """
import os, pathlib, sys
from direct.task.TaskManagerGlobal import taskMgr
from dxmessaging_samples.demo import main

def narrate(task):
    labels = base.aspect2d.find_all_matches("**/+TextNode")
    pathlib.Path("screen.tmp").write_text("\\n".join(label.node().text for label in labels))
    os.replace("screen.tmp", "screen.txt")
    return task.cont

taskMgr.add(narrate, "narrate", sort=55)
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def window(display, tmp_path, request):
    title, first_text, *arguments = request.param

    def expect(text, shown=True):
        screen, deadline = tmp_path / "screen.txt", time.monotonic() + 60
        while not (screen.exists() and (text in screen.read_text()) is shown):
            assert process.poll() is None and time.monotonic() < deadline, text
            time.sleep(0.05)

    def xdotool(words):
        subprocess.run(["xdotool", *words.split()], env=display, check=True)

    with running(
        [sys.executable, "-c", NARRATED, *arguments], cwd=tmp_path, env=display
    ) as process:
        expect(first_text)
        xdotool(f"search --sync --name {title} windowmove 0 0 mousemove 640 360")
        yield process, xdotool, expect


@pytest.mark.parametrize("window", [("Towers", "Play", "towers")], indirect=True)
def test_towers_in_a_real_window(window):
    _, xdotool, expect = window
    xdotool("sleep 0.3 click 1")
    expect("Gold 110")
    xdotool("mousemove 420 338 sleep 0.3 click 1")
    expect("Gold 70")
    xdotool("mousemove 910 645 sleep 0.3 click 1")
    expect("Paused")


@pytest.mark.parametrize("window", [("Roll-a-ball", "Score 0")], indirect=True)
def test_a_real_window_takes_keys_and_clicks(window):
    process, xdotool, expect = window
    xdotool("keydown Left")
    expect("Score 20")
    xdotool("keyup Left key r")
    expect("Score 0")
    xdotool("key F1")
    expect("Click a GameObject")
    expect("Moved from player")
    xdotool("mousemove 1000 145 click 1")
    expect("render/level/player")
    xdotool("mousemove 1080 32 click 1 sleep 0.5 type roar")
    expect("Moved from player", shown=False)
    expect("render/level/player")  # the "r" did not restart the game
    xdotool("key Escape sleep 0.5 key r")
    expect("Click a GameObject")
    xdotool("key F1")
    expect("STATISTICS", shown=False)
    xdotool("key Escape")
    assert process.wait(60) == 0

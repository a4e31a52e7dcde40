"""`dxmessaging record` and `replay`, with real windows, keys and processes."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import running

GAME = str(Path(__file__).with_name("game.py"))
COMMAND = str(Path(sys.executable).with_name("dxmessaging"))
DEMO = [sys.executable, "-m", "dxmessaging_samples.demo"]


@pytest.fixture
def run(tmp_path):
    def run(*words, **variables):
        env = {name: value for name, value in os.environ.items() if name != "DISPLAY"} | variables
        command = words if words[0] == sys.executable else [COMMAND, *words]
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )

    return run


@pytest.fixture
def xdotool(display):
    return lambda words: subprocess.run(
        ["xdotool", *words.split()], env=display, check=True, timeout=60
    )


@pytest.fixture
def start(display, tmp_path):
    return lambda *command: running(command, cwd=tmp_path, env=display, stdout=subprocess.PIPE)


def test_an_unchanged_game_from_a_window_to_none_and_back(start, xdotool, run):
    with start(COMMAND, "record", "a.replay", GAME) as game:
        while "ready" not in game.stdout.readline():
            assert game.poll() is None
        xdotool(
            "search --name ^Game$ windowmove 0 0 windowfocus mousemove 400 300 sleep 0.2 click 1 "
            "key space l keydown d sleep 0.3 keyup d search --name ^Game$ windowsize 900 500 "
            "sleep 0.3 mousemove 50 40 sleep 0.2 click 1 mousemove 500 250 key F1 F7 sleep 0.2 "
            "click 1 key F6 sleep 0.2 key F1 s space sleep 0.3"
        )
        xdotool("key Escape")  # apart, or its release would be sent to a window that has gone
        *_, ending, summary = game.stdout.read().splitlines()
        assert game.wait(30) == 0 and "health 100" not in ending
    again = run("replay", "a.replay", GAME)
    assert (again.returncode, again.stderr) == (0, "")
    counts = summary.removeprefix("Recorded ").partition(" to ")[0]
    assert again.stdout.splitlines()[-2:] == [ending, f"{counts} matched."]
    changed = run("replay", "a.replay", GAME, ARMOUR="1")
    assert changed.returncode == 1 and "left was 99, and is now 100" in changed.stdout
    assert run("replay", "a.replay", GAME, "--no-check", ARMOUR="1").returncode == 0

    with start(COMMAND, "replay", "a.replay", GAME, "--watch", "--until", "30") as game:
        while not (line := game.stdout.readline()).startswith("30 of "):
            assert line
        xdotool("search --name ^Game$ windowmove 0 0 windowfocus mousemove 300 200 key space F7")
        while "The game quits here" not in (line := game.stdout.readline()):
            assert line
        xdotool("key F7")
        assert ending in game.stdout.read() and game.wait(30) == 0


PLAIN = """
import sys, threading, time
from dataclasses import dataclass
from direct.showbase.ShowBase import ShowBase
from panda3d.core import WindowProperties, load_prc_file_data
from dxmessaging import UntargetedMessage

@dataclass
class Seen(UntargetedMessage):
    what: object

load_prc_file_data("", "audio-library-name null")
base, done = ShowBase(), threading.Event()
threading.Thread(target=done.wait, args=[200]).start()
key = base.win.get_keyboard_map().get_mapped_button("w")
Seen([key.name, base.pipe.getDisplayWidth()]).emit()
base.win.requestProperties(WindowProperties(cursor_hidden=True))

def look(task):
    Seen(base.win.getProperties().getCursorHidden()).emit()
    if task.frame == 9:
        done.set()
        base.destroy()
        sys.exit()
    return task.cont

base.taskMgr.add(look)
base.run()
"""


def test_a_game_that_asks_about_its_window_and_has_a_thread(start, run, tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN)
    with start(COMMAND, "record", "a", "plain.py") as game:
        assert game.wait(60) == 0
    for options, summary in (([], "10 frames and 11 messages"), (["--until", "3"], "3 of 10")):
        again = run("replay", "a", "plain.py", *options)
        assert again.returncode == 0 and summary in again.stdout, again.stderr


PLAY = {
    "roll-a-ball": "keydown Left sleep 1 key space keyup Left keydown w sleep 0.7 key p p r",
    "towers": "click 1 sleep 0.5 mousemove 420 338 sleep 0.3 click 1 sleep 0.5 mousemove 420 320 "
    "mousedown 1 sleep 0.2 mousemove 370 290 sleep 0.2 mouseup 1 sleep 4",
    "brawl": "keydown Left sleep 1 key space keyup Left key p p sleep 2 key space sleep 1",
    "crates": "key space keydown Left sleep 0.5 keyup Left key space sleep 2",
    "swarm --count 100": "key 2 sleep 1 key 1 sleep 3",
}
UNEVEN = """
import sys, time
from direct.task.TaskManagerGlobal import taskMgr
from dxmessaging_samples.demo import main
taskMgr.add(lambda task: time.sleep(time.time() * 997 % 0.04) or task.cont)
taskMgr.do_method_later(0.5, lambda task: print("ready"), "ready")
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("sample", PLAY)
def test_each_sample_replays_under_another_hash_seed(start, xdotool, run, display, sample):
    display["PYTHONHASHSEED"] = "1"
    with start(sys.executable, "-c", UNEVEN, *sample.split(), "--record", "a.replay") as game:
        while "ready" not in game.stdout.readline():
            assert game.poll() is None
        xdotool(f"search --name . windowmove 0 0 mousemove 640 360 sleep 0.3 {PLAY[sample]}")
        xdotool("key Escape")
        summary = game.stdout.read().splitlines()[-1].split()
    again = run(*DEMO, *sample.split(), "--replay", "a.replay", PYTHONHASHSEED="2")
    assert (again.returncode, again.stderr) == (0, "")
    assert (
        again.stdout.split() == [*summary[1:6], "matched."] and int(summary[4].replace(",", "")) > 5
    )


WITHOUT_A_WINDOW = """
import os, sys, time
from direct.showbase.ShowBase import ShowBase
from dxmessaging import UntargetedMessage
from helper import NAMES

class Said(UntargetedMessage):
    def __init__(self, name): self.name = name

base = ShowBase(windowType="none")
base.loader.load_model("model.egg")
print(sys.argv[1:])
for frame in range(int(os.environ.get("FRAMES", 5))):
    base.taskMgr.step()
    for name in NAMES: Said(name).emit()
if "hang" in sys.argv:
    print("hanging", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def script(tmp_path):
    (folder := tmp_path / "my game").mkdir()
    (folder / "main.py").write_text(WITHOUT_A_WINDOW)
    (folder / "helper.py").write_text("NAMES = set('abcdefghij')")
    (folder / "model.egg").write_text("<Group> a {}")
    return "my game/main.py"


def test_arguments_imports_models_and_the_order_of_a_set(run, script):
    first = run("record", "a", script, "--until", "3", "-m", "--help")
    assert "['--until', '3', '-m', '--help']" in first.stdout and first.returncode == 0
    second = run("replay", "a", script, "-x", "--", "--watch", PYTHONHASHSEED="7")
    assert second.stdout.splitlines() == ["['-x', '--watch']", "5 frames and 50 messages matched."]
    short = run("replay", "a", script, FRAMES="3")
    assert short.returncode == 1 and "went on to frame 5" in short.stdout


@pytest.mark.skipif(os.name != "posix", reason="the command has a child process there")
def test_a_killed_game(run, script, tmp_path):
    command = [COMMAND, "record", "a", script, "hang"]
    with running(command, cwd=tmp_path, stdout=subprocess.PIPE) as game:
        while "hanging" not in game.stdout.readline():
            assert game.poll() is None
        game.kill()
    again = run("replay", "a", script)
    assert (
        again.returncode == 0
        and "5 frames and 40 messages matched. The file is cut" in again.stdout
    )


def test_a_report_in_another_script_reaches_redirected_output(run, tmp_path):
    game = WITHOUT_A_WINDOW.split("base = ")[0].replace("from helper import NAMES", "")
    (tmp_path / "x.py").write_text(game + "Said('Привет ' + sys.argv[1]).emit()", encoding="utf-8")
    first = run("record", "баг", "x.py", "1", PYTHONIOENCODING="cp1252")
    second = run("replay", "баг", "x.py", "2", PYTHONIOENCODING="cp1252")
    assert (first.returncode, second.returncode, first.stderr + second.stderr) == (0, 1, "")
    assert "Привет 2" in second.stdout.encode().decode("unicode_escape")


@pytest.mark.skipif(os.name != "posix", reason="it signals a group of processes")
def test_ctrl_c_where_the_command_has_a_child_process(run, script, tmp_path):
    as_on_windows = (
        "import os, signal, sys, types; from panda_bridge.replay import _command;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "_command.os = types.SimpleNamespace(**{**vars(os), 'name': 'nt'});"
        "sys.exit(_command.main())"
    )
    command = [sys.executable, "-c", as_on_windows, "record", "a", script, "hang"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(command, cwd=tmp_path, env=env, start_new_session=True, **pipes) as game:
        while "hanging" not in game.stdout.readline():
            assert game.poll() is None
        os.killpg(game.pid, signal.SIGINT)
        output, errors = game.communicate(timeout=60)
    assert game.returncode == 130 and "Recorded 5 frames" in output and "Traceback" not in errors


SAVER = """
import atexit, os, pathlib, shutil, sqlite3, sys
from direct.showbase.ShowBase import ShowBase

base, saves = ShowBase(windowType="none"), pathlib.Path("saves")
base.taskMgr.step()
(saves / "new" / "deep").mkdir(parents=True, exist_ok=True)
(saves / "new" / "next").write_text("the tester's")
os.replace(saves / "new" / "next", saves / "slot")
(saves / "other").unlink(missing_ok=True)
shutil.rmtree(saves / "old", ignore_errors=True)
print("more", file=open(saves / "log", "a"))
scores = sqlite3.connect("file:saves/scores?mode=rwc", uri=True)
scores.executescript("pragma journal_mode=wal; create table if not exists best(points)")
atexit.register((saves / "at exit").write_text, "the tester's")
base.taskMgr.add(lambda task: "crash" in sys.argv and os._exit(9))
base.taskMgr.step()
"""


@pytest.mark.parametrize("ending", ["quit", "crash"])
def test_a_replay_reaches_a_crash_and_leaves_the_files_as_they_were(run, tmp_path, ending):
    (tmp_path / "saver.py").write_text(SAVER)
    code = run("record", "a", "saver.py", ending).returncode
    shutil.rmtree(saves := tmp_path / "saves")
    (saves / "old").mkdir(parents=True)
    files = {saves / name: f"my {name}" for name in ("slot", "other", "log", "at exit", "old/one")}
    for file, text in files.items():
        file.write_text(text)
    assert run("replay", "a", "saver.py", ending).returncode == code == 9 * (ending == "crash")
    left = {file: file.is_dir() or file.read_text() for file in saves.rglob("*")}
    assert left == {**files, saves / "old": True}


WINDOWS = """
from panda3d.core import ClockObject, load_prc_file_data
load_prc_file_data("", "audio-library-name null\\nmax-dt 0.05\\nwindow-title Game")
from time import perf_counter
from direct.actor.Actor import Actor
from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

base, clock = ShowBase(windowType="none"), ClockObject.get_global_clock()
base.taskMgr.step()
base.open_default_window()
seen = [clock.max_dt, base.win.get_pointer(0).x, base.win.move_pointer(0, 9, 9), perf_counter()]
world = NodePath("another world")
second = base.open_window(size=(64, 64), scene=world)
base.taskMgr.step()
panda = Actor("models/panda-model", {"walk": "models/panda-walk4"})
panda.reparent_to(world)
base.camList[-1].reparent_to(world)
panda.set_pos_hpr_scale(0, 20, 0, 0, 0, 0, 0.005, 0.005, 0.005)
foot = panda.expose_joint(None, "modelRoot", "Bone_lf_foot")
panda.loop("walk")
places = {(base.taskMgr.step(), foot.get_y())[1] for _ in range(12)}
print(seen, second.get_x_size(), clock.get_real_time(), len(places) > 1, foot.get_y())
"""


def test_late_windows_actors_clocks_and_the_pointer(start, xdotool, run, tmp_path):
    (tmp_path / "windows.py").write_text(WINDOWS)
    xdotool("mousemove 300 250")
    with start(COMMAND, "record", "a", "windows.py") as game:
        *_, seen, _ = game.stdout.read().splitlines()
    again = run("replay", "a", "windows.py")
    assert again.stdout.splitlines()[-2:] == [seen, "14 frames and 0 messages matched."]
    assert seen.startswith("[0.05") and " True " in seen


URSINA = """
import time
from ursina import Entity, Text, Ursina, window

app = Ursina(size=None)
label, spinner = Text(parent=Entity()), Entity(model="cube")
for frame in range(5):
    label.text, spinner.x = str(time.time()), window.aspect_ratio
    app.step()
print(window.size, window.monitors, label.text)
"""


def test_ursina_gets_the_recorded_time_and_screen(start, run, tmp_path):
    (tmp_path / "game.py").write_text(URSINA)
    with start(COMMAND, "record", "a", "game.py") as game:
        *_, seen, _ = game.stdout.read().splitlines()
    again = run("replay", "a", "game.py")
    assert again.returncode == 0 and seen in again.stdout, again.stdout + again.stderr


def test_playing_on(start, xdotool):
    def finish(game, keys):
        xdotool(f"search --name ^Game$ windowmove 0 0 windowfocus mousemove 9 300 {keys} sleep 0.2")
        xdotool("key Escape")
        words = game.stdout.read().partition("health ")[2].split()
        return int(words[0]), float(words[2])

    with start(COMMAND, "record", "a", GAME) as game:
        while "ready" not in game.stdout.readline():
            assert game.poll() is None
        _, recorded = finish(game, "keydown d sleep 0.5")
        xdotool("keyup d")
    with start(COMMAND, "replay", "a", GAME, "--play-on") as game:
        while "matched. Play on." not in (line := game.stdout.readline()):
            assert line
        health, x = finish(game, "sleep 0.7 key space")
    assert (
        health < 100 and 0 < x < recorded + 0.3
    )  # the key that was held at the end has been let go


def test_a_module(run):
    game = ["-m", "dxmessaging_samples.demo", "bus"]
    assert run("record", "a", *game).returncode == 0
    assert run("replay", "a", *game).stdout.endswith("messages matched.\n")


@pytest.mark.parametrize(
    "words",
    [
        "",
        "record a",
        "record a no.py",
        "record a -m no.such",
        "replay no x.py",
        "record x.py x.py",
        "replay a x.py --until 0",
    ],
)
def test_bad_arguments(run, tmp_path, words):
    (tmp_path / "x.py").write_text("pass")
    result = run(*(words.split() or ["dance"]))
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["x.py"]
    assert (tmp_path / "x.py").read_text() == "pass"


def test_a_games_modules_may_be_named_like_standard_ones(run, tmp_path):
    for name in ("wave", "argparse"):  # the command itself has imported the second
        (tmp_path / f"{name}.py").write_text("from time import time\nbegan = time()")
    (tmp_path / "x.py").write_text("import argparse, wave\nprint(argparse.began, wave.began)")
    first, second = run("record", "a", "x.py"), run("replay", "a", "x.py")
    assert first.returncode == 0 and first.stdout.split()[:2] == second.stdout.split()[:2]


SIZED = """
import sys
from direct.showbase.ShowBase import ShowBase
from panda3d.core import load_prc_file_data

def build(base):
    base.aspect2d.attach_new_node("gauge").set_x(base.a2dRight * base.get_size()[0])

if __name__ == "__main__":
    load_prc_file_data("", "audio-library-name null\\nwin-size " + sys.argv[1])
    build(base := ShowBase(windowType=sys.argv[2]))
    for _ in range(5):
        base.taskMgr.step()
"""


@pytest.mark.parametrize(
    ("size", "kind"),
    [
        ("1000 500", "onscreen"),
        ("300 500", "onscreen"),
        ("300 500", "offscreen"),
        ("800 600", "none"),
    ],
)
def test_a_test_gets_the_size_of_the_recorded_window(
    start, tmp_path, dx_replay, dx_base, size, kind
):
    (tmp_path / "sized.py").write_text(SIZED)
    with start(COMMAND, "record", "a", "sized.py", size, kind) as game:
        assert game.wait(60) == 0
    build = runpy.run_path(str(tmp_path / "sized.py"))["build"]
    assert dx_replay(tmp_path / "a", build=lambda: build(dx_base)).frames == 5

"""Each page's Python blocks run as one program, which must print the page's text blocks."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from panda_bridge._watching.wrappers import WRAPS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}

# Runs the example offscreen, for three seconds of game time where it would run for ever.
RUNNER = """
import runpy
from direct.showbase.ShowBase import ShowBase
from panda3d.core import ClockObject, load_prc_file_data
load_prc_file_data("", "window-type offscreen\\naudio-library-name null\\nmodel-cache-dir")
load_prc_file_data("", "load-display p3tinydisplay TinyOffscreenGraphicsPipe")

def run(base):
    clock = ClockObject.get_global_clock()
    clock.mode, clock.dt = clock.M_non_real_time, 1 / 30
    base.messenger.send("arrow_right")
    for _ in range(90):
        base.taskMgr.step()
    print(*(label.node().text for label in base.aspect2d.find_all_matches("**/+TextNode")))

ShowBase.run = run
runpy.run_path("example.py", run_name="__main__")
"""

# What a page claims of its examples, beyond what they print.
CHECKS = {
    "network.md": """
from direct.showbase.ShowBase import ShowBase
from panda_bridge import Scene
from pytest_dxmessaging._network import _with_own_render
base, ends = ShowBase(windowType="none"), []
first, second, ann, again = (Scene(_with_own_render(base), MessageBus()) for _ in range(4))

def play_until(is_done):
    run_until(lambda: base.taskMgr.step() or is_done())
    assert is_done()

host = host_game(first, 0)
guest = join_game(ann, host.invitation)
play_until(lambda: ann.base.render.find("hero1"))
first.close()
host = host_game(second, int(host.invitation.split("/")[0].split(":")[1]))
play_until(lambda: host.guests == (1,))
guest = join_game(again, host.invitation)
play_until(lambda: again.base.render.find("hero1"))
again.find("hero1").set_x(3)
play_until(lambda: second.find("hero1").get_x() == 3)

from panda_bridge import MessageAwareComponent as Chase
assert [len(orc(*machine).components) for machine in ((second, host), (again, guest))] == [1, 0]
""",
    "saving.md": """
from panda3d.core import ClockObject
clock = ClockObject.get_global_clock()
clock.mode, clock.dt = clock.M_non_real_time, 0.1
for _ in range(76):
    base.taskMgr.step()
    save_game(scene, "slot1.save")
    load_game(scene, "slot1.save")
assert abs(scene.component(Guard).node.get_x() - 15) < 0.5
""",
    "collisions.md": """
from panda3d.core import ClockObject
clock, places = ClockObject.get_global_clock(), []
clock.mode, clock.dt = clock.M_non_real_time, 1 / 144
for _ in range(144):
    base.taskMgr.step()
    places.append(model.get_x(base.render))
assert {round(b - a, 1) for a, b in zip(places[3:], places[4:])} == {1.0}
""",
    "recipes.md": """
from panda_bridge.virtual_window import VirtualWindow
device = VirtualWindow(base, (800, 600)).device
base.disable_mouse()
base.camera.set_pos_hpr(3, 0, 10, 90, -10, 0)

def ground_at(*pixel):
    device.set_pointer_in_window(*pixel) if pixel else device.set_pointer_out_of_window()
    play(0.1)
    return ground_under_mouse()

assert ground_at(400, 300).almost_equal((3 - 56.71, 0, 0), 0.05)  # 10 / tan(10 degrees)
point, on_screen = ground_at(600, 450), Point3()
base.camLens.project(base.cam.get_relative_point(base.render, point), on_screen)
assert abs(point.z) < 0.01 and on_screen.xy.almost_equal((0.5, -0.5), 0.01)
assert ground_at(400, 5) is None and ground_at() is None
""",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def steady(text):
    """Without times and line numbers."""
    return re.sub(r"[\d.]+ ms|\d\d:\d\d:[\d.]+|\.py:\d+", "#", text)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_examples(page, tmp_path):
    cards = "\n".join(blocks("network.md", "python")[:2])  # which testing.md imports
    (tmp_path / "cards.py").write_text(cards, encoding="utf-8")
    program = "\n".join([*blocks(page, "python"), CHECKS.get(page, "")])
    (tmp_path / "example.py").write_text(program, encoding="utf-8")
    command = ["-m", "pytest", "example.py"] if page == "testing.md" else ["-c", RUNNER]
    result = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )
    if page == "testing.md":
        assert "1 failed, 3 passed" in result.stdout
    else:
        assert result.returncode == 0, result.stderr
    for expected in blocks(page, "text") + ["Score: 30"] * (page == "tutorial.md"):
        assert expected and steady(expected) in steady(result.stdout)


def test_every_wrapped_method_is_listed():
    assert [name for _, name, _ in WRAPS if f"`{name}`" not in PAGES["wrapping.md"]] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        prose = re.sub(r"(?s)```.*?```", "", text)
        for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose):
            assert (folder / file).exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[Path(file).name or page], re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w ]", "", h.lower()).replace(" ", "-") for h in headings
                ]


@pytest.mark.parametrize("folder", ["panda_bridge", "pytest_dxmessaging", "samples"])
def test_upper_layers_import_only_public_names(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.level and node.module != "__future__":
                names = (*node.module.split("."), *(alias.name for alias in node.names))
                names = set(names) - ({"_for_bridge"} if folder != "samples" else set())
                assert not any(name.startswith("_") for name in names), file


def test_the_tutorials_own_test_passes(tmp_path):
    for name, language in (("game.py", "python"), ("test_game.py", "py")):
        (tmp_path / name).write_text("\n".join(blocks("tutorial.md", language)), encoding="utf-8")
    command = [sys.executable, "-m", "pytest"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout


def test_the_manual_stays_short():
    written = PAGES.keys() - {"README.md", "api.md"}
    assert sum(len(PAGES[page].split()) for page in written) <= 21_900

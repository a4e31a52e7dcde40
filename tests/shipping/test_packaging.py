"""The wheel, and a game frozen from it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ("dxmessaging", "panda_bridge", "pytest_dxmessaging", "samples")


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    python("-m", "build", "--wheel", "--no-isolation", folder)
    return next((folder / "dist").glob("*-py3-none-any.whl"))


def test_the_wheel_has_every_file_and_its_demo_runs_anywhere(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
        archive.extractall(tmp_path)
    files = (
        path for name in SOURCES for path in (ROOT / name).rglob("*.*") if path.suffix != ".pyc"
    )
    assert names == {
        path.relative_to(ROOT).as_posix().replace("samples/", "dxmessaging_samples/")
        for path in files
    }
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    assert "You win" in python(
        "-m", "dxmessaging_samples.demo", "--autoplay", cwd=tmp_path, env=environment
    )


GAME = """
from dataclasses import dataclass
from direct.showbase.ShowBase import ShowBase
from dxmessaging import TargetedMessage
from dxmessaging.diagnostics import trace
from panda_bridge import Inspector, MessageAwareComponent, Scene, attach_tagged, handles

@dataclass
class Damage(TargetedMessage):
    amount: int

@dataclass
class Health(MessageAwareComponent):
    points: int = 1

    @handles(Damage)
    def take(self, damage):
        self.node.remove_node()

    def on_destroy(self):
        print("destroyed with", self.points)

base = ShowBase(windowType="none")
scene = Scene(base)
Inspector(scene).visible = True
orc = base.render.attach_new_node("orc")
orc.set_tag("components", "Health")
orc.set_tag("Health.points", "25")
attach_tagged(scene, orc, [Health])
base.taskMgr.step()
with trace() as recording:
    Damage(1).emit_at("orc")
print(recording)
for mistake in (
    lambda: Damage(1).emit(),
    lambda: Damage(1).emit_at("orc"),
    lambda: scene.attach(base.render, Health),
):
    try:
        mistake()
    except Exception as error:
        print("refused:", type(error).__name__)
print("asserts:", __debug__)

import time
from dxmessaging import MessageBus, MessageRegistrationToken
from dxmessaging.net import Guest, Host, Protocol
from panda_bridge import share
from panda_bridge.replay import record
protocol, heard = Protocol(news=[Damage]), []
with record("frozen.replay") as recorder:
    share(scene, host := Host(protocol))
    guest = Guest(protocol, host.invitation, MessageBus())
    MessageRegistrationToken(guest.bus).register(Damage, heard.append, target=7)
    for _ in range(1000):
        Damage(3).emit_at(7)
        base.taskMgr.step()
        guest.poll()
        if heard:
            break
        time.sleep(0.01)
print("the guest heard", heard[0], recorder.frames > 0)
"""


@pytest.mark.skipif(
    not os.environ.get("FREEZE_WHEELS"),
    reason="set FREEZE_WHEELS to a folder with the dependencies' wheels",
)
def test_a_frozen_game(wheel, tmp_path):
    """Built with the very `setup.py` of the shipping page."""
    page = (ROOT / "docs" / "shipping.md").read_text(encoding="utf-8")
    (tmp_path / "setup.py").write_text(page.split("```py\n")[1].split("```")[0])
    (tmp_path / "main.py").write_text(GAME)
    (tmp_path / "requirements.txt").write_text("dxmessaging[net]\n")
    shutil.copytree(os.environ["FREEZE_WHEELS"], tmp_path / "wheels")
    shutil.copy(wheel, tmp_path / "wheels")
    python("setup.py", "build_apps", cwd=tmp_path)
    [program] = [path for path in tmp_path.glob("build/*/game*") if path.stem == "game"]
    result = subprocess.run(
        [program], capture_output=True, text=True, timeout=60, cwd=program.parent
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(
        "destroyed with 25\nDamage(amount=1) at render/orc, sent by <module>"
    )
    assert result.stdout.endswith(
        "refused: TypeError\nrefused: PathError\nrefused: TypeError\nasserts: False\n"
        "the guest heard Damage(amount=3) True\n"
    )

"""The wheel, and a game frozen from it."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pefile
import pytest
from packaging.requirements import Requirement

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

import io
from panda_bridge import load_game, save_game

class Bard(MessageAwareComponent):
    async def start(self):
        for verse in range(3):
            await self.next_frame()
            print("verse", verse)

scene.kinds["bard"] = lambda: scene.attach(base.render.attach_new_node("bard"), Bard())
scene.spawn("bard")
for _ in range(5):
    base.taskMgr.step()
    save_game(scene, slot := io.BytesIO())
    load_game(scene, io.BytesIO(slot.getvalue()))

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


@pytest.fixture
def freeze(wheel, tmp_path):
    """Builds GAME with the very files of the shipping page, and gives its folder."""
    if not (wheels := os.environ.get("FREEZE_WHEELS")):
        pytest.skip("set FREEZE_WHEELS to a folder with the dependencies' wheels")
    page = (ROOT / "docs" / "shipping.md").read_text(encoding="utf-8")
    for name, language in (("setup.py", "py"), ("requirements.txt", "ini")):
        (tmp_path / name).write_text(page.split(f"```{language}\n")[1].split("```")[0])
    (tmp_path / "main.py").write_text(GAME)
    shutil.copytree(wheel.parent, tmp_path / "wheels")

    def freeze(**variables):
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}
        python("setup.py", "build_apps", cwd=tmp_path, env=os.environ | offline | variables)
        return next(tmp_path.glob("build/*/game*")).parent

    return freeze


WINDOWS_OWN = re.compile(
    r"(api-ms-win-.*|kernel32|ntdll|user32|gdi32|advapi32|shell32|ole32|oleaut32|ws2_32|wsock32"
    r"|crypt32|bcrypt|bcryptprimitives|rpcrt4|iphlpapi|imm32|opengl32|glu32|winmm|version|cfgmgr32"
    r"|setupapi|hid|dbghelp|msvcrt|comdlg32|comctl32|shlwapi|psapi|userenv|netapi32)\.dll"
)


def test_a_windows_build_has_each_library_that_it_links_to(freeze, tmp_path):
    if sys.platform != "win32":
        with pytest.raises(AssertionError, match=r"Copy python3\.dll here"):
            freeze(GAME_TARGET="win_amd64")
        (tmp_path / "python3.dll").write_text("stands for the real one, which only forwards calls")
    files = {path.name.lower(): path for path in freeze(GAME_TARGET="win_amd64").iterdir()}
    links = set()
    for path in files.values():
        if path.is_file() and path.read_bytes().startswith(b"MZ"):
            with pefile.PE(path, fast_load=True) as library:
                library.parse_data_directories([1])  # the imports
                imports = getattr(library, "DIRECTORY_ENTRY_IMPORT", ())
                links |= {each.dll.decode().lower() for each in imports}
    assert {"python3.dll", "libpanda.dll"} <= links
    assert not {name for name in links - files.keys() if not WINDOWS_OWN.fullmatch(name)}


def test_an_intel_mac_gets_a_cryptography_that_has_a_wheel(wheel):
    with zipfile.ZipFile(wheel) as archive:
        text = archive.read(next(n for n in archive.namelist() if n.endswith("METADATA"))).decode()
    needs = map(Requirement, re.findall("Requires-Dist: (cryptography.*)", text))
    needs = [each for each in needs if "49" not in each.specifier or "48.0.1" not in each.specifier]
    for machine, is_held_back in (("x86_64", True), ("arm64", False)):
        mac = {"sys_platform": "darwin", "platform_machine": machine, "extra": "net"}
        assert [each.marker.evaluate(mac) for each in needs] == [is_held_back]


def test_a_frozen_game(freeze):
    [program] = [path for path in freeze().glob("game*") if path.stem == "game"]
    if sys.platform == "linux":
        libraries = b"".join(path.read_bytes() for path in program.parent.glob("*.so*"))
        assert max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", libraries))) <= 17
    result = subprocess.run(
        [program], capture_output=True, text=True, timeout=60, cwd=program.parent
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(
        "destroyed with 25\nDamage(amount=1) at render/orc, sent by <module>"
    )
    assert result.stdout.endswith(
        "refused: TypeError\nrefused: PathError\nrefused: TypeError\nasserts: False\n"
        "verse 0\nverse 1\nverse 2\nthe guest heard Damage(amount=3) True\n"
    )

"""A replay puts back the files that its game changed, and no others, however it ends."""

import contextlib
import logging
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from direct.stdpy import file as engines
from panda3d import core
from panda3d.core import Filename, MultiplexStream, OFileStream, StreamWriter

from panda_bridge.replay import ReplayError, record, replay
from panda_bridge.replay._files import backups
from tests.processes import running

COMMAND = str(Path(sys.executable).with_name("dxmessaging"))


@pytest.fixture
def replaying(tmp_path, monkeypatch):
    """Gives an empty replay, in a current folder that has the player's `save`."""
    with record(tmp_path / "a"):
        pass
    (tmp_path / "game").mkdir()
    monkeypatch.chdir(tmp_path / "game")
    Path("save").write_text("mine")
    engine_files = core.VirtualFileSystem.get_global_ptr()
    earlier = Filename(engine_files.get_cwd())
    engine_files.chdir(tmp_path / "game")
    yield lambda: replay(tmp_path / "a")
    engine_files.chdir(earlier)


def contents():
    return {path.as_posix(): path.is_dir() or path.read_text() for path in Path().rglob("*")}


def elsewhere(name, text):
    """Another program writes a file."""
    code = "import sys; open(sys.argv[1], 'w').write(sys.argv[2])"
    subprocess.run([sys.executable, "-S", "-c", code, name, text], check=True)


def by_a_draft():
    descriptor, draft = tempfile.mkstemp(dir=".")
    with os.fdopen(descriptor, "w") as file:
        file.write("new")
    os.replace(draft, "save")


def renamed_while_open():
    with open("draft", "w") as file:
        os.replace("draft", "save")
        file.write("new")


def opened_twice():
    with open("save", "a") as first:
        Path("save").write_text("new")
        first.write(" and more")


def by_a_stream(stream):
    StreamWriter(stream, False).append_data(b"new")
    stream.close()


def opened_later():
    (stream := core.FileStream()).open("save", 16)  # std::ios::out
    by_a_stream(stream)


def by_the_engines_open():
    with engines.open("save", "w") as file:
        file.write("new")


WAYS = {
    "write": lambda: Path("save").write_text("new"),
    "dropped": lambda: print("new", file=open("save", "a")),  # noqa: SIM115
    "remove": lambda: os.remove("save"),
    "rename": lambda: os.rename("save", "backup"),
    "copy": lambda: shutil.copy2(__file__, "save"),
    "draft": by_a_draft,
    "twice": opened_twice,
    "constructor": lambda: by_a_stream(OFileStream("save")),
    "stream": opened_later,
    "stdpy": by_the_engines_open,
    "bam": lambda: core.NodePath("a").write_bam_file("save"),
    **({"renamed while open": renamed_while_open} if os.name == "posix" else {}),
}


@pytest.mark.parametrize("way", WAYS)
def test_what_the_game_changes_is_put_back(replaying, way):
    os.utime("save", (1e9, 1e9))
    with replaying():
        WAYS[way]()
        assert not os.path.exists("save") or Path("save").read_bytes() != b"mine"
    assert contents() == {"save": "mine"} and os.path.getmtime("save") == 1e9


def test_the_same_bytes_get_their_date_back_and_a_large_copy_goes(replaying):
    Path("../large").write_bytes(bytes(2**21))
    os.utime("save", (1e9, 1e9))
    with replaying():
        Path("save").write_text("mine")
        shutil.copy2("../large", "large")
    assert contents() == {"save": "mine"} and os.path.getmtime("save") == 1e9


@pytest.mark.parametrize("way", WAYS)
def test_what_another_program_has_changed_since_stays(replaying, way, capsys):
    with replaying():
        WAYS[way]()
        elsewhere("save", "newer")
    assert contents() == {"save": "newer"}
    spare = Path(capsys.readouterr().err.partition("The earlier file is ")[2].rstrip(".\n"))
    assert spare.read_text() == "mine"
    spare.unlink()


def test_the_engine_keeps_to_its_own_current_folder(replaying):
    with replaying():
        os.chdir("..")
        WAYS["bam"]()
        assert Path("game/save").read_bytes() != b"mine"
    assert Path("game/save").read_text() == "mine"


def test_what_another_program_wrote_in_between_is_put_back(replaying):
    with replaying():
        Path("new").write_text("first")
        elsewhere("new", "theirs")
        Path("new").write_text("second")
    assert Path("new").read_text() == "theirs"


def test_folders_return_file_by_file(replaying):
    for name in ("data/other/notes", "old/deep/one", "moved/two"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(name)
    Path("empty").mkdir()
    before = contents()
    with replaying():
        os.makedirs("data/mine")
        os.removedirs("data/mine")
        os.rmdir("empty")
        shutil.rmtree("old")
        os.rename("moved", "elsewhere")
        os.makedirs("new/shared")
        os.makedirs("new/own")
        for name in ("data/other/notes", "new/shared/theirs"):
            elsewhere(name, "theirs")
    theirs = {"data/other/notes": "theirs", "new/shared/theirs": "theirs"}
    assert contents() == before | theirs | {"new": True, "new/shared": True}


def test_a_stream_that_is_still_open_cannot_spoil_the_file(replaying, capsys):
    with replaying():
        (log := MultiplexStream()).add_file(Filename("save"))
        (file := open("save", "a")).write("buffered")  # noqa: SIM115
    StreamWriter(log, False).append_data(b"late\n")
    file.close()
    assert contents() == {"save": "mine"} and not capsys.readouterr().err


def test_a_log_that_windows_will_not_let_go_of_raises_no_alarm(replaying, monkeypatch, capsys):
    unlink = Path.unlink

    def unless_open(path, **options):
        if path.name == "log" and not handler.stream.closed:
            raise PermissionError(13, "The file is being used by another process")
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unless_open)
    with replaying():
        handler = logging.FileHandler("log")
        Path("save").write_text("new")
    assert contents() == {"save": "mine", "log": ""}
    handler.stream.close()
    with replaying():  # or the guard, when the process ends
        pass
    assert contents() == {"save": "mine"} and not capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_does_not_hold_up_the_end(replaying):
    worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[100])
    with replaying():
        Path("save").write_text("new")
        worker.start()
    assert worker.is_alive() and contents() == {"save": "mine"}
    worker.kill()
    worker.join()


GAME = """
import multiprocessing, os, sys, tempfile, time
from concurrent.futures import ProcessPoolExecutor
tempfile.gettempdir()  # which writes while it holds a lock
from panda3d.core import load_prc_file_data
load_prc_file_data("", "notify-output engine.log\\naudio-library-name null")
from direct.showbase.ShowBase import ShowBase

base = ShowBase(windowType="none")
(save := open("save", "w")).write("new")
save.flush()
if "fork" in sys.argv and os.fork() == 0:
    time.sleep(20)
    os._exit(0)
if "pool" in sys.argv:
    (pool := ProcessPoolExecutor(1, multiprocessing.get_context("fork"))).submit(int).result()
print("ready", flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def start(replaying):
    """Starts `dxmessaging replay` of a game that overwrites the save, and waits for a line."""
    Path("../game.py").write_text(GAME)
    Path("engine.log").write_text("why it crashed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    return lambda *words: running([COMMAND, "replay", "../a", "../game.py", *words], **pipes)


def comes_back():
    for _ in range(500):
        with contextlib.suppress(FileNotFoundError):
            if contents() == {"save": "mine", "engine.log": "why it crashed"}:
                return True
        time.sleep(0.02)
    return False


@pytest.mark.skipif(os.name != "posix", reason="it signals a group of processes")
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGKILL", "fork"])
def test_however_the_process_ends(start, ending):
    with start(ending) as game:
        assert game.stdout.readline() == "ready\n" and contents()["save"] == "new"
        if ending == "fork":
            game.kill()
        else:
            os.killpg(game.pid, getattr(signal, ending))
        assert comes_back()
        if ending == "fork":
            os.killpg(game.pid, signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the guard in /proc")
@pytest.mark.parametrize("has_played_since", [False, True])
def test_the_next_replay_finishes_for_a_guard_that_was_killed(
    start, replaying, tmp_path, monkeypatch, has_played_since
):
    (tmp_path / "home").mkdir()  # or the engine ignores it
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))  # away from other tests' replays
    with start() as game:
        assert game.stdout.readline() == "ready\n"
        children = Path(f"/proc/{game.pid}/task/{game.pid}/children").read_text().split()
        (guard,) = [n for n in children if b"journal.py" in Path(f"/proc/{n}/cmdline").read_bytes()]
        os.kill(int(guard), signal.SIGKILL)
        game.kill()
    assert contents()["save"] == "new"
    if has_played_since:
        Path("save").write_text("an hour on")
        os.utime("save", (later := time.time() + 3600, later))
    with start() as game:
        game.communicate("\n")
    assert contents()["save"] == ("an hour on" if has_played_since else "mine")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_two_replays_of_one_file_take_turns(start, replaying, monkeypatch):
    with start() as first:
        assert first.stdout.readline() == "ready\n"
        monkeypatch.setattr(backups, "LONGEST_WAIT", 0)
        with pytest.raises(ReplayError, match="Another replay"), replaying():
            Path("unrelated").write_text("new")
            Path("save").read_text()
        with start("pool") as second:
            assert second.stdout.readline().startswith("Waiting for another replay")
            first.communicate("\n")
            assert second.stdout.readline() == "ready\n"
            second.communicate("\n", timeout=60)
    assert comes_back()

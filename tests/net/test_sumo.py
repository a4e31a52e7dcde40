"""The sample, in three processes."""

import os
import subprocess
import sys
import time

from dxmessaging import MessageBus
from dxmessaging.net import Host, Protocol
from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.overlay import Banner
from dxmessaging_samples.sumo.game import SUMO as PROTOCOL
from dxmessaging_samples.sumo.game import Seating, Status, build, set_up
from dxmessaging_samples.sumo.looks import Prompt
from dxmessaging_samples.sumo.players import Keyboard
from tests.processes import running

SUMO = [sys.executable, "-m", "dxmessaging_samples.demo", "sumo"]
NO_DISPLAY = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
HOST = """
import sys
from direct.task.TaskManagerGlobal import taskMgr
from dxmessaging_samples.demo import main
from dxmessaging_samples.sumo import rules
rules.POINTS_TO_WIN = 99

def tell(task, last=[None]):
    balls = sorted({node.name for node in base.render.get_children()} & {"red", "blue", "green"})
    if balls != last[0]: print(*balls, flush=True)
    if last[0] and len(balls) < len(last[0]): sys.exit(0)
    last[0] = balls
    return task.cont

taskMgr.add(tell)
sys.exit(main(["sumo", *sys.argv[1:]]))
"""


def run(folder, *command):
    return subprocess.run(
        command, cwd=folder, env=NO_DISPLAY, capture_output=True, text=True, timeout=120
    )


def line_with(process, text):
    return next(line for line in process.stdout if text in line)


def test_a_guest_joins_plays_and_leaves_and_both_ends_replay(tmp_path, display):
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE}
    with running(
        [sys.executable, "-c", HOST, "--record", "host"], env=NO_DISPLAY, **options
    ) as host:
        joining = [*SUMO, "--join", line_with(host, "To join").split()[-1]]
        with running([*joining, "--record", "guest"], env=display, **options) as guest:
            line_with(guest, "Joined")
            time.sleep(1)
            keys = "search --name Sumo windowmove 0 0 mousemove 9 9 keydown s sleep 1"
            for words in (keys, "key Escape"):
                subprocess.run(["xdotool", *words.split()], env=display, check=True, timeout=60)
            guests_summary = guest.stdout.read().split()
        lines = host.stdout.read().splitlines()
    assert (
        "blue green red" in lines and lines[-2] == "blue red" and "it closed its end" in lines[-3]
    )
    for summary, command in (
        (lines[-1].split(), [sys.executable, "-c", HOST, "--replay", "host"]),
        (guests_summary, [*joining, "--replay", "guest"]),
    ):
        again = run(tmp_path, *command)
        assert (again.returncode, again.stdout.split()[-6:]) == (0, [*summary[1:6], "matched."])


def test_it_plays_itself_to_the_win(dx_scene, dx_step, dx_messages):
    build(dx_scene, True)
    dx_step(seconds=60)
    assert dx_messages.of(RoundEnded)


def test_nothing_happens_until_a_player_steers(dx_network, dx_step):
    game = dx_network(PROTOCOL, setup=lambda m: set_up(m.scene, m.end, False))
    (guest,), computer = game.guests, game.host.root.find("blue")
    dx_step(seconds=1)
    place = computer.get_pos()
    dx_step(seconds=3)
    assert computer.get_pos() == place and not guest.scene.component(Prompt).node.is_hidden()
    guest.scene.component(Keyboard).hold("w", True)
    dx_step(seconds=1)
    assert computer.get_pos() != place and guest.scene.component(Prompt).node.is_hidden()


def test_a_bad_invitation_and_a_host_that_is_gone(tmp_path):
    cut = run(tmp_path, *SUMO, "--join", "127.0.0.1:5")
    assert cut.returncode == 2 and "Copy all" in cut.stderr and "Traceback" not in cut.stderr
    with Host(Protocol(), MessageBus()) as host:
        pass
    gone = run(tmp_path, *SUMO, "--join", host.invitation)
    assert gone.returncode == 1 and "no host is listening" in gone.stderr


def test_a_guest_comes_back_to_its_ball_and_is_told_when_the_host_leaves(dx_network, dx_step):
    game = dx_network(PROTOCOL, latency=0.05, setup=lambda m: set_up(m.scene, m.end, False))
    (guest,) = game.guests
    keyboard, status = guest.scene.component(Keyboard), guest.scene.component(Status)
    game.cut(guest)
    dx_step(2)
    keyboard.hold("w", True)
    assert "Trying again" in status.line.text
    dx_step(seconds=2)
    assert not status.line.text and len(guest.root.find_all_matches("green")) == 1
    assert keyboard.node.get_y() > 4.5  # it dropped in at 4
    RoundEnded(True, "Red wins!").emit(game.host.bus)
    dx_step(6)
    assert not guest.scene.component(Banner).node.is_hidden()
    game.host.shared.close()
    dx_step(6)
    assert status.line.text == "The host has left the game."
    assert guest.scene.component(Banner).node.is_hidden()


def test_a_seat_is_kept_only_for_a_while_and_not_from_a_newcomer(dx_network, dx_step):
    game = dx_network(PROTOCOL, 3, setup=lambda m: set_up(m.scene, m.end, False), max_guests=3)
    for guest in game.guests[:2]:
        game.cut(guest)
        guest.scene.paused = True
    dx_step(2)
    seating = game.host.scene.component(Seating)
    game.join()
    dx_step(5)
    assert [*seating.balls] == [0, 2, 3, 4]
    dx_step(seconds=31, dt=0.25)
    assert [*seating.balls] == [0, 3, 4, -1] and not seating.away

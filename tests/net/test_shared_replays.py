"""Each end of a shared game is recorded in a process of its own, and replayed with no other."""

import subprocess
import sys
from pathlib import Path

import pytest

from panda_bridge.replay import replay
from tests.net import recorded_moves, recorded_scene
from tests.processes import running

HERO = ((1.0, 2.0, 3.0), "RED", True, {"bag": [1.5, (b"x", None)]})
SWORDS = ["render/level/sword", "render/level/hero/hand/sword"]
SEEN = {
    "host": [HERO, *((sword, True, "render/level/hero") for sword in SWORDS), "over", 0],
    "guest": [HERO, *((thing, "render/level/hero") for thing in ("render", *SWORDS)), "over", 0],
}


@pytest.mark.parametrize("end", SEEN)
def test_what_release_0_2_recorded_still_plays(dx_base, dx_bus, dx_step, end):
    invitation = f"localhost:1/{'0' * 64}" if end == "guest" else None
    with replay(Path(__file__).with_name(f"nodes-1-{end}.replay")) as result:
        assert recorded_scene.play(dx_base, dx_step, invitation) == SEEN[end]
    assert result.frames == result.total_frames and result.messages > 5


def test_what_release_0_3_recorded_still_plays(dx_network, dx_step):
    with replay(Path(__file__).with_name("moves-0.3.0.replay")) as result:
        recorded_moves.play(dx_network, dx_step)
    assert result.frames == result.total_frames and result.messages > 300


GAME = """
import hashlib, sys, time
from direct.showbase.ShowBase import ShowBase
from panda3d.core import load_prc_file_data
from dxmessaging import MessageRegistrationToken
from dxmessaging.net import *
from panda_bridge import Scene, share
from panda_bridge.replay import record, replay

load_prc_file_data("", "audio-library-name null\\nnotify-level-device fatal")
base, (how, file, *invitation) = ShowBase(windowType="none"), sys.argv[1:]
with (record if how == "record" else replay)(file), Scene(base) as scene:
    end = Guest(Protocol(), *invitation) if invitation else Host(Protocol())
    shared = share(scene, end, {"orc": base.render.attach_new_node})
    token = MessageRegistrationToken()
    coin, seen, ended = scene.attach(base.render.attach_new_node("coin")), [], []
    token.register(Disconnected if invitation else GuestLeft, ended.append)
    if not invitation:
        print(end.invitation, flush=True)
        shared.sync(shared.spawn("orc", "hosts"), rate=30)
        token.register(GuestJoined, lambda: shared.sync(shared.spawn("orc", "guests"), mover=1))
    while not ended and scene.frame < 2000:
        time.sleep(0.01 * (how == "record"))
        base.taskMgr.step()
        hosts, guests = map(base.render.find, ("hosts", "guests"))
        if guests:
            (own := guests if invitation else hosts).set_pos_hpr(own, (0.1, 0, 0), (1, 1, 0))
            seen.append((hosts.get_mat(), guests.get_mat(), shared.host_time, coin.destroyed))
            if not invitation and len(seen) == 25:
                coin.destroy(), guests.set_z(99), shared.teleport(guests)
            if not invitation and len(seen) > 50 and guests.get_x() > 2 and coin.destroyed:
                end.disconnect(1)
    numbers = [[*a.get_row(3), *b.get_row(0), *b.get_row(3), *rest] for a, b, *rest in seen]
    print(hashlib.sha1(repr(numbers).encode()).hexdigest(), coin.destroyed, guests.get_z() > 90)
"""


def test_movement_and_the_hosts_time_come_back_exactly_at_either_end(tmp_path):
    def run(*words):
        return running([sys.executable, "-c", GAME, *words], cwd=tmp_path, stdout=subprocess.PIPE)

    with run("record", "host") as host:
        invitation = host.stdout.readline().strip()
        with run("record", "guest", invitation) as guest:
            first = [each.stdout.read() for each in (host, guest)]
    with run("replay", "host") as host, run("replay", "guest", invitation) as guest:
        host.stdout.readline()
        assert [each.stdout.read() for each in (host, guest)] == first
        assert host.wait(20) == guest.wait(20) == 0
    assert all(each.split()[1:] == ["True", "True"] for each in first)

"""What players feel of movement: bytes, the host's frame, and delay."""

import random
import time
from math import cos, sin
from statistics import mean, median

import pytest

from dxmessaging.net import Host, Protocol
from panda_bridge import share
from tests.benchmarks.peers import GAME, other_end, until, wait_for_a_frame
from tests.benchmarks.report import BUDGET, OURS, SYNC_FRAMES, SYNC_MOTIONS

HEADERS = 22 + 52  # TLS's, and TCP's with IP's, which the line in memory does not have


def with_orcs(machine):
    machine.scene.kinds["orc"] = lambda: machine.root.attach_new_node("orc")


def herd(shared, count, how="walking"):
    """Gives the function that moves them to where they are in a frame."""
    dice = random.Random(1)
    orcs = [(shared.spawn("orc"), [dice.uniform(0.1, 1) for _ in "xyzhpr"]) for _ in range(count)]
    for orc, _ in orcs:
        shared.sync(orc)

    def move(frame):
        for orc, rates in orcs:
            turn = rates[0] * frame / 60
            if how == "walking":
                orc.set_pos_hpr(9 * cos(turn), 9 * sin(turn), 0, turn * 57.3, 0, 0)
            else:
                orc.set_pos_hpr(*[90 * sin(rate * (frame + 99) / 60) for rate in rates])

    return move


@pytest.mark.parametrize("how", SYNC_MOTIONS)
def test_bytes_for_each_guest(timed, record, dx_network, dx_step, how):
    game = dx_network(Protocol(), setup=with_orcs)
    move, wire, sizes = (
        herd(game.host.shared, 100, how),
        game._network.listen_in(game.guests[0].end),
        [],
    )
    for frame in range(630 if timed else 36):
        move(frame)
        dx_step()
        sizes.append(len(wire) + HEADERS * bool(wire))
        wire.clear()
    assert any(sizes[30:])
    record(f"bytes a second, {how}", 100, OURS, mean(sizes[30:]) * 60)
    record(f"bytes a second, {how}", 100, BUDGET, 25_000)


def test_a_host_with_a_thousand_movers(timed, record, dx_scene, dx_step):
    """A whole frame of the engine's, on sockets. Only the game's own moving is left out."""
    host, times = Host(GAME), []
    shared = share(dx_scene, host)
    with other_end("audience", host.invitation):
        until(lambda: len(host.guests) == 16, dx_step)
        dx_scene.kinds["orc"] = lambda: dx_scene.base.render.attach_new_node("orc")
        move = herd(shared, 1000 if timed else 100)
        for frame in range(330 if timed else 6):
            wait_for_a_frame()
            move(frame)
            began = time.perf_counter()
            dx_step()
            times.append(time.perf_counter() - began)
        assert len(host.guests) == 16
    typical = [median(times[-300:][phase::3]) for phase in range(3)]  # poses go every third frame
    for which, seconds in zip(SYNC_FRAMES, (mean(typical), max(typical)), strict=True):
        record(f"a host's {which} frame, 16 guests", 1000, OURS, seconds * 1e9)
        record(f"a host's {which} frame, 16 guests", 1000, BUDGET, 2e6)


def test_delay(timed, record, dx_network, dx_step):
    game = dx_network(Protocol(), latency=0.08, jitter=0.02, setup=with_orcs)
    game.host.shared.sync(orc := game.host.shared.spawn("orc"))
    dx_step(10)
    seen = game.guests[0].root.find("orc")

    def walk():
        orc.set_x(orc.get_x() + 1 / 60)
        dx_step()
        return orc.get_x() - seen.get_x()

    behind = max(walk() for _ in range(3600 if timed else 30))
    game.stall(game.guests[0], 2)
    late = [frame for frame in range(1, 241) if walk() > 0.2]
    record("drawn behind, at 80 ± 20 ms", 1, OURS, behind * 1e9)
    record("drawn behind, at 80 ± 20 ms", 1, BUDGET, 2e8)
    record("caught up after a stall", 1, OURS, ((late[-1] + 1) / 60 - 2) * 1e9)
    record("caught up after a stall", 1, BUDGET, 5e8)

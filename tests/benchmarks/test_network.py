"""Two processes on the loopback address, beside the engine's own networking."""

import subprocess
import sys
import time
from contextlib import closing
from queue import SimpleQueue
from statistics import median
from threading import Thread

import pytest

from dxmessaging import MessageBus, MessageRegistrationToken
from dxmessaging.net import Host
from tests.benchmarks import peers
from tests.benchmarks.peers import FRAME, GAME, ROUND, Moved, Nudged, until, wait_for_a_frame
from tests.benchmarks.report import BUDGET, OURS
from tests.processes import running


def other_end(way, where):
    command = [sys.executable, "-m", "tests.benchmarks.peers", way, str(where)]
    return running(command, stdout=subprocess.PIPE)


@pytest.mark.parametrize("way", peers.WAYS)
def test_messages_a_second(measure, dx_base, tmp_path, way):
    lines, counts = SimpleQueue(), []
    with (
        closing(peers.WAYS[way](dx_base, tmp_path)) as sender,
        other_end(way, sender.where) as other,
    ):
        reader = Thread(target=lambda: [lines.put(line) for line in other.stdout], daemon=True)
        reader.start()

        def next_line():
            until(lambda: not lines.empty(), lambda: [sender.poll(), time.sleep(0.0002)])
            return lines.get().strip()

        def run():
            for _ in range(ROUND // FRAME):
                sender.send(FRAME)
                sender.poll()
            counts.append(next_line())

        while next_line() != "ready":
            pass
        assert measure("a message between processes", 1, way, run, ROUND, 8) == int(counts[-1])
        other.terminate()
        reader.join(10)


def test_a_round_trip(timed, record):
    sent, trips = {}, []
    with Host(GAME, MessageBus()) as host, other_end("echo", host.invitation):
        until(lambda: host.guests, host.poll)
        host.grant(host.guests[0], 7)
        MessageRegistrationToken(host.bus).register(
            Nudged, lambda nudged: trips.append(time.monotonic() - sent[nudged.x]), target=7
        )
        for frame in range(120 if timed else 10):
            wait_for_a_frame()
            sent[frame] = time.monotonic()
            Moved(frame, 0, 0).emit_from(7, host.bus)
            host.poll()
        until(lambda: len(trips) == len(sent), lambda: wait_for_a_frame() or host.poll())
    record("a round trip at 60 Hz", 1, OURS, median(trips) * 1e9)
    record("a round trip at 60 Hz", 1, BUDGET, 2e9 / 60)


def test_a_host_with_a_crowd(timed, record):
    times = []
    with Host(GAME, MessageBus()) as host, other_end("crowd", host.invitation):
        until(lambda: len(host.guests) == 64, host.poll)
        for _ in range(120 if timed else 5):
            wait_for_a_frame()
            began = time.perf_counter()
            for source in range(100):
                Moved(1.5, 2.5, source).emit_from(source, host.bus)
            host.poll()
            times.append(time.perf_counter() - began)
        assert len(host.guests) == 64
    record("a host's frame with 100 news", 64, OURS, median(times) * 1e9)
    record("a host's frame with 100 news", 64, BUDGET, 2e6)

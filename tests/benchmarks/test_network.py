"""Two processes on the loopback address, beside the engine's own networking."""

import time
from statistics import median

import pytest

from dxmessaging import MessageBus, MessageRegistrationToken
from dxmessaging.net import Host
from tests.benchmarks import peers
from tests.benchmarks.peers import GAME, ROUND, Moved, Nudged, other_end, until, wait_for_a_frame
from tests.benchmarks.report import BUDGET, OURS


@pytest.mark.parametrize("way", peers.WAYS)
def test_messages_a_second(timed, record, tmp_path, way):
    """The sender is a process of its own too, since a repository changes the one that it is in."""
    with other_end("send", f"{way} {8 if timed else 1} {tmp_path}") as sender:
        *_, seconds, count = sender.stdout.read().split()
    assert int(count) == ROUND * (8 if timed else 1)
    record("a message between processes", 1, way, float(seconds) / ROUND * 1e9)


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

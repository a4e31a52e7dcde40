"""Slow, silent and overfull lines."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import pytest

from dxmessaging import ANY, BroadcastMessage, MessageBus, retained
from dxmessaging.net import Cause, Guest, Protocol
from dxmessaging.net._for_bridge import MemoryNetwork
from dxmessaging.net._line import socket_stream
from dxmessaging.net._line.stream import HEADER, LATEST, PACKET, PING, frame
from tests.net.conftest import Said, Say, in_memory, on_sockets
from tests.processes import running


@retained
@dataclass(frozen=True)
class Chunk(BroadcastMessage):
    data: bytes


@pytest.fixture
def impatient(monkeypatch):
    """The keep-alive ticks are ten times as quick, so 0.6 seconds of silence end a line."""
    monkeypatch.setattr(socket_stream, "sleep", lambda seconds: time.sleep(seconds / 10))


class Cable:
    """Between one guest and a host, at 400 KB/s. It keeps what it carries."""

    def __init__(self, table, host):
        place, key = host.invitation.split("/")
        self.listener = table.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.invitation = f"127.0.0.1:{self.listener.getsockname()[1]}/{key}"
        self.is_dead, self.carried = False, bytearray()
        Thread(target=self.connect, args=[int(place.split(":")[1])], daemon=True).start()

    def connect(self, port):
        near = self.listener.accept()[0]
        with near, socket.create_connection(("127.0.0.1", port)) as far:
            (back := Thread(target=self.carry, args=(far, near), daemon=True)).start()
            self.carry(near, far)
            back.join()

    def carry(self, source, sink):
        with suppress(OSError):
            source.settimeout(20)
            while data := source.recv(4000):
                if not self.is_dead:
                    self.carried += data
                    sink.sendall(data)
                time.sleep(len(data) / 400_000)
            sink.shutdown(socket.SHUT_WR)


@on_sockets
def test_only_silence_ends_a_line(table, host, impatient):
    guest = table.guest(cable := Cable(table, host))
    time.sleep(0.9)  # in which neither polls
    Said(text := "a secret " * 40_000).emit(host.bus)
    table.settle(host, guest)
    assert guest.heard[1:] == [Said(text)] and guest.round_trip > 0
    assert len(cable.carried) > len(text) and b"a secret" not in cable.carried
    assert bytes.fromhex(host.invitation[-32:]) not in cable.carried
    cable.is_dead = True
    assert "lost" in table.reason(guest) and "lost" in table.reason(host)
    assert guest.heard[-1].cause is host.heard[-1].cause is Cause.LOST


@on_sockets
def test_a_guest_that_does_not_poll_is_kept_and_gets_all_its_news(table, host, guest, impatient):
    """A transport that reads by itself into a bounded queue, as `websockets` does, drops it."""
    news = [Said(f"{number:<500000}") for number in range(40)]
    for said in news:
        said.emit(host.bus)
    # That is 20 MB, and the guest is idle for over twice the silence that would end its line.
    wakes_at = time.monotonic() + 1.5
    table.until(lambda: time.monotonic() > wakes_at, but=[guest])
    assert host.guests == (guest.number,) and guest.heard == []
    table.settle(host, guest)
    assert guest.heard == news and guest.connected and host.guests == (guest.number,)


@on_sockets
def test_another_host_is_never_told_the_password(table, host, monkeypatch):
    other, heard = table.host(), []
    monkeypatch.setattr(socket_stream.SocketStream, "open", lambda stream, data: heard.append(data))
    guest = table.guest(f"{other.invitation.split('/')[0]}/{host.invitation.split('/')[1]}")
    assert guest.heard[0].cause is Cause.WRONG_INVITATION and heard == []


def test_a_large_state_goes_at_the_pace_at_which_it_is_read(table):
    host, sizes = table.host(protocol := Protocol(news=[Chunk, Said])), []
    for source in range(140 if table.network else 80):
        Chunk(bytes(1_000_000)).emit_from(source, host.bus)
    count = len(host.heard)
    guest = table.add(Guest(protocol, host.invitation, MessageBus()))
    guest.token.register(Chunk, lambda chunk: sizes.append(len(chunk.data)), source=ANY)
    table.until(lambda: host.guests, but=[guest])
    for _ in range(600 if table.network else 50):
        Said("meanwhile").emit(host.bus)
        table.step(but=[guest])
    guest.poll()
    assert len(sizes) < 5
    table.until(lambda: Said("meanwhile") in guest.heard[count:])
    assert sizes == [1_000_000] * count and guest.connected


@on_sockets
def test_a_crowd_and_last_words(table, host):
    guests = [table.guest(host) for _ in range(8)]
    for number in range(40):
        Said(f"{number:<9000}").emit(host.bus)
        host.poll()
    host.close()
    for guest in guests:
        assert table.reason(guest) == "the host closed the game"
        assert [int(said.text) for said in guest.heard[1:-1]] == list(range(40))


@in_memory
def test_latency_a_stall_and_silence(table):
    table.network.latency = 0.1
    host = table.host(max_rate=100)
    guest = table.guest(host)
    received = table.network.listen_in(guest)
    Said("news").emit(host.bus)
    table.run(0.1)
    assert b"news" not in received
    table.step()
    assert guest.heard[-1] == Said("news") and b"news" in received
    table.network.stall(guest, 5.5)
    for number in range(330):
        for _ in range(1 + number % 2):
            Say("steady").emit(guest.bus)
        table.step()
    assert len(host.heard) == 2
    table.run(0.2)
    assert host.heard[2:] == [Say("steady")] * 495
    table.network.stall(guest, 7)
    table.run(5.9)
    assert guest.connected and host.guests
    table.run(0.2)
    assert guest.heard[-1].cause is host.heard[-1].cause is Cause.LOST
    with pytest.raises(ValueError, match="jitter at most"):
        MemoryNetwork(0.01, 0.02)
    with pytest.raises(TypeError, match="a Guest"):
        table.network.cut(host)


@in_memory
def test_pings_from_one_who_never_reads_do_not_pile_up(table, host, guest):
    for _ in range(6):
        Said("x" * 900_000).emit(host.bus)
    table.run(0.1, but=[guest])
    stream = host._line._peers[1].stream
    before = stream.backlog
    guest._line.stream.put(frame(PING) * 10_000)
    table.run(0.1, but=[guest])
    assert 0 < before <= stream.backlog < before + 20


CAPPED_HOST = """
import resource, sys, time
from dxmessaging import MessageRegistrationToken
from dxmessaging.net import GuestLeft, Host
from tests.net.conftest import GAME, Said, Say

host, token = Host(GAME), MessageRegistrationToken()
token.register(GuestLeft, lambda left: print(left.reason, flush=True))
token.register(Say, lambda say: Said("x" * 900_000).emit() if say.text else sys.exit())
host.poll()
with open("/proc/self/statm") as pages:
    cap = int(pages.read().split()[5]) * resource.getpagesize() + 250 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
print(host.invitation, flush=True)
for _ in range(6000):
    host.poll()
    time.sleep(0.005)
"""


@on_sockets
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="caps memory as Linux does")
def test_no_guest_can_fill_the_hosts_memory(table):
    def pour(guest, first, filler):
        """Up to a gigabyte, as fast as the host will take it."""
        guest._line.stream.put(first)
        guest._line.stream.put_lazily(iter([filler] * (2**30 // len(filler))))

    command, pipe = [sys.executable, "-c", CAPPED_HOST], subprocess.PIPE
    with running(command, stdout=pipe, stderr=pipe) as host:
        invitation = host.stdout.readline()
        honest, endless, flooding, greedy = (table.guest(invitation) for _ in range(4))
        pour(endless, HEADER.pack(2**30, PACKET), bytes(2**20))
        assert "size limit" in table.reason(endless)
        pour(flooding, frame(LATEST), frame(LATEST, bytes(60_000)))
        assert "orders a second" in table.reason(flooding)
        for _ in range(400):
            Say("each of these is answered with a megabyte").emit(greedy.bus)
        honest.close()
        greedy.poll()
        reasons = [host.stdout.readline() for _ in range(4)]
        assert any("stopped reading" in reason for reason in reasons)
        Say("").emit(table.guest(invitation).bus)
        table.until(lambda: host.poll() is not None, but=[greedy])
        assert host.returncode == 0 and "MemoryError" not in host.stderr.read()

import gc
import os
import random
import socket
import subprocess
import sys
from dataclasses import make_dataclass

import msgspec
import pytest

from dxmessaging import MessageBus, UntargetedMessage
from dxmessaging.codec import Codec
from dxmessaging.net import Cause, GuestLeft, Host, NetworkError, Protocol
from dxmessaging.net import _wire as wire
from dxmessaging.net._line import invitation as _invitation
from dxmessaging.net._line import socket_stream
from dxmessaging.net._line.stream import HEADER, JOIN, PACKET, frame
from tests.net.conftest import GAME, Said, Say, Steer, Wave, in_memory, on_sockets
from tests.processes import running

pack = msgspec.msgpack.encode
SAY, STEER = GAME.orders.index(Say), GAME.orders.index(Steer)


def port_of(host):
    return int(host.invitation.partition("/")[0].rpartition(":")[2])


@pytest.fixture
def rogue(table, host, guest):
    """A guest that sends what no Guest would. Afterwards the other must have lost nothing."""
    rogue = table.guest(host)
    rogue.raw = rogue._line.stream.put
    host.grant(rogue.number, 1)
    yield rogue
    table.settle(host, guest)
    assert guest.connected


def batch(items):
    return frame(PACKET, wire.encode(wire.ItemBatch([(*item, 0) for item in items])))


def test_a_wrong_invitation_and_no_host(table, host):
    place, key = host.invitation.split("/")
    for at in (0, 63):  # in the fingerprint, and in the password
        wrong = table.guest(f"{place}/{key[:at]}{'1' if key[at] == '0' else '0'}{key[at + 1 :]}")
        assert "refused the invitation" in table.reason(wrong) and host.heard == []
        assert wrong.heard[0].cause is Cause.WRONG_INVITATION
    host.close()
    assert "no host is listening" in table.reason(late := table.guest(host))
    assert late.heard[0].cause is Cause.NO_HOST


@pytest.mark.parametrize(
    ("name", "address"), [("Иван-ПК", "127.0.0.1"), ("Zo's Mac", "127.0.0.1"), ("DESK-1", "desk-1")]
)
def test_a_machine_of_any_name_gives_an_invitation_that_reads(monkeypatch, name, address):
    monkeypatch.setattr(socket, "gethostname", lambda: name)
    monkeypatch.setattr(_invitation, "_ELSEWHERE", ("127.0.0.1", 9))
    invitation = _invitation.Invitation(_invitation.this_machine(), 1, bytes(32))
    assert _invitation.read_invitation(str(invitation)).address == address


def test_the_port_in_use(host):
    with pytest.raises(NetworkError, match=r"in use.*another port"):
        Host(GAME, MessageBus(), port_of(host))
    host.close()
    Host(GAME, host.bus, port_of(host)).close()


@pytest.mark.parametrize("change", ["fields", "missing", "way"])
def test_another_protocol_is_refused_by_name(table, host, caplog, change):
    other = make_dataclass("Say", [("text", bytes)], bases=(UntargetedMessage,))
    orders = [Steer, Wave, *[other] * (change == "fields")]
    protocol = Protocol(orders=orders, news=[*GAME.news, *[Say] * (change == "way")])
    assert "Say" in table.reason(table.guest(host, protocol))
    assert "Say" in caplog.text and host.heard == []


def test_a_full_game_and_sending_a_guest_away(table):
    host = table.host(max_guests=1)
    first = table.guest(host)
    assert table.reason(table.guest(host)) == "the game is full"
    host.disconnect(first.number, "cheating\n\x1b[2J")
    assert table.reason(first) == table.reason(host) == r"cheating\n\x1b[2J"
    assert table.guest(host).connected


@pytest.mark.parametrize(
    "item",
    [
        (99, b"", pack(None)),
        (-1, b"", pack([1, "ball", None])),
        (SAY, b"", pack({"text": 5})),
        (SAY, b"", pack({"text": "cut"})[:-1]),
        (SAY, b"", b"\x81\xa4text\xa2\xff\xfe"),
        (SAY, b"", b"\x82\xa4text\xa0\xa1x" + b"\x91" * 30_000 + b"\x00"),
        (STEER, pack(1), pack({"angle": float("nan")})),
        (STEER, pack(2), pack({"angle": 1.0})),
        (STEER, b"", pack({"angle": 1.0})),
        (STEER, b"\x91" * 30_000 + b"\x00", pack({"angle": 1.0})),
        (STEER, pack({"enum": ["os", "system\n", "x"]}), pack({"angle": 1.0})),
        (STEER, pack({"node": 1}), pack({"angle": 1.0})),
    ],
    ids=range(12),
)
@in_memory
def test_a_bad_order_is_dropped_and_logged(table, host, rogue, caplog, item):
    host.heard.clear()
    rogue.raw(batch([item, (SAY, b"", Codec().encode(Say("good")))]))
    table.settle(host, rogue)
    assert host.heard == [Say("good")] and "Guest 2's" in caplog.messages[0]
    assert all(text.isprintable() for text in caplog.messages)


@in_memory
def test_random_orders_fill_no_log(table, host, rogue, caplog):
    rng = random.Random(1)
    for _ in range(40):
        items = [(rng.randrange(3), rng.randbytes(2), rng.randbytes(9)) for _ in range(200)]
        rogue.raw(batch(items))
    table.until(lambda: host._present[rogue.number].faults > 7000)
    assert 20 < len(caplog.messages) < 70


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (frame(PACKET, random.Random(2).randbytes(500)), "not in the protocol"),
        (frame(PACKET, b"\x91" * 60_000), "not in the protocol"),
        (frame(PACKET, wire.encode(wire.JoinRequest(1, True, b""))), "not in the protocol"),
        (frame(JOIN, bytes(40)), "not in the protocol"),
        (frame(99), "not in the protocol"),
        (HEADER.pack(100_000, PACKET), "size limit"),
    ],
    ids=range(6),
)
def test_bad_bytes_end_that_guest_alone(table, host, rogue, data, why):
    rogue.raw(data)
    assert why in table.reason(host) and why in table.reason(rogue)
    assert host.heard[-1].cause is rogue.heard[-1].cause is Cause.OVER_LIMIT


@on_sockets
def test_a_stranger_at_the_port(table, host, guest):
    for data in (b"", b"GET / HTTP/1.0\r\n\r\n", b"\xff" * 64, random.Random(3).randbytes(9999)):
        with socket.create_connection(("127.0.0.1", port_of(host)), timeout=5) as stranger:
            stranger.sendall(data)
            table.settle(host, guest)
    assert host.heard == []


def test_a_flood(table, host, rogue):
    for _ in range(60_000):
        Say("spam").emit(rogue.bus)
    assert "5,000 orders a second" in table.reason(rogue) and "a second" in table.reason(host)
    assert len(host.heard) < 40_000


@in_memory
def test_a_guest_that_stops_reading(table, host, guest, rogue):
    sent = 0
    while rogue.number in host.guests and sent < 200:
        sent += Said("x" * 900_000).emit(host.bus)
        table.step(but=[rogue])
    table.until(lambda: len(guest.heard) == sent)
    assert 64e6 < sent * 900_000 < 150e6 and host.heard[-1].cause is Cause.LOST
    assert "stopped reading" in table.reason(host) and "stopped reading" in table.reason(rogue)


def test_a_burst_of_news_is_no_backlog(table, host, guest):
    for _ in range(20):
        Said("x" * 900_000).emit(host.bus)
    table.settle(host, guest)
    assert len(guest.heard) == 20


def test_a_listener_that_raises_in_a_poll(table, host, guest, caplog):
    host.token.register(Say, lambda say: Said(say.text).emit(host.bus) and 1 / len(say.text))
    guest.token.register(Said, lambda said: 1 / len(said.text))
    for text in ("a", "", "b"):
        Say(text).emit(guest.bus)
    with pytest.raises(ZeroDivisionError):
        table.until(lambda: len(guest.heard) == 3)
    table.until(lambda: len(guest.heard) == 3)
    assert "ZeroDivisionError" in caplog.text and "your Say made a listener" in caplog.text


PEER = """
import sys, time
from dxmessaging.net import Guest, Host
from tests.net.conftest import GAME, Said, Say
end = Guest(GAME, sys.argv[1]) if sys.argv[1:] else Host(GAME)
print(getattr(end, "invitation", ""), flush=True)
number, deadline = 0, time.monotonic() + 30
while time.monotonic() < deadline:
    for _ in range(3 if getattr(end, "guests", True) else 0):
        (Say if sys.argv[1:] else Said)(f"{number} " + "x" * 300).emit()
        number += 1
    end.poll()
    time.sleep(0.002)
"""


@on_sockets
@pytest.mark.parametrize("victim", ["guest", "host"])
def test_an_end_that_is_killed(table, victim):
    host = table.host() if victim == "guest" else None
    command = [sys.executable, "-c", PEER, *([host.invitation] if host else [])]
    with running(command, stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        survivor = host or table.guest(line)
        table.until(lambda: len(survivor.heard) > 300)
        process.kill()
        assert "lost" in table.reason(survivor)
    numbers = [int(message.text.split()[0]) for message in survivor.heard[1:-1]]
    assert numbers == list(range(len(numbers)))


def come_and_go(table, host, times):
    for number in range(times):
        guest = table.guest(host)
        host.grant(guest.number, number)
        table.stack.pop_all()
        guest.close()
        table.ends.remove(guest)
        table.until(lambda: host.heard and isinstance(host.heard[-1], GuestLeft))
        host.heard.clear()
    if not table.network:
        table.until(lambda: not socket_stream.keep_alive.streams)
    gc.collect()
    return sys.getallocatedblocks()


def test_joins_leave_no_memory(table, host, monkeypatch):
    # A guest who quits keeps its number, and the host has a limit for those.
    monkeypatch.setattr("dxmessaging.net._host._MOST_AWAY", 5)
    times = 1000 if table.network else 60
    before = come_and_go(table, host, 30)
    assert come_and_go(table, host, times) - before < 150
    host.close()


@on_sockets
@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files in /proc")
def test_joins_leave_no_socket(table):
    come_and_go(table, None, 0)
    at_first, host = len(os.listdir("/proc/self/fd")), table.host()
    come_and_go(table, host, 5)
    host.close()
    assert len(os.listdir("/proc/self/fd")) == at_first


@in_memory
def test_orders_that_pile_up_while_the_host_stalls_are_no_flood(table):
    host = table.host(max_rate=100)
    guest = table.guest(host)
    for _ in range(60 * 20):
        Say("steady").emit(guest.bus)
        table.step(but=[host])
    table.settle(host, guest)
    assert host.heard.count(Say("steady")) == 1200

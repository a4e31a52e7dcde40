"""Three ways to carry one message between two processes. As a program, it is either end.

The receiver prints a line when it is ready, and one after each round of messages.
"""

import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from direct.distributed.ClientRepository import ClientRepository
from direct.distributed.DistributedObject import DistributedObject
from direct.distributed.ServerRepository import ServerRepository
from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    ConnectionWriter,
    Datagram,
    DatagramIterator,
    Filename,
    NetDatagram,
    PointerToConnection,
    QueuedConnectionListener,
    QueuedConnectionManager,
    QueuedConnectionReader,
    URLSpec,
    load_prc_file_data,
)

from dxmessaging import BroadcastMessage, MessageBus, MessageRegistrationToken, TargetedMessage
from dxmessaging.net import Guest, Host, Protocol, Sharing
from tests.processes import running

ROUND, FRAME = 5000, 100
DC = """
from direct.distributed import DistributedObject
from tests.benchmarks.peers import Ball
dclass DistributedObject {};
dclass Ball : DistributedObject { moved(uint32, float64, float64, float64) broadcast; };
"""


@dataclass(frozen=True)
class Moved(BroadcastMessage):
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Nudged(TargetedMessage):
    x: float
    y: float
    z: float


GAME = Protocol(orders=[Nudged], news=[Moved])
heard = 0


def hear(*fields):
    global heard
    heard += 1
    if heard % ROUND == 0:
        print(heard, flush=True)


class Ball(DistributedObject):
    def moved(self, *fields):
        hear(*fields)

    def announceGenerate(self):
        super().announceGenerate()
        if not self.cr.isLocalId(self.doId):
            print("ready", flush=True)


def until(is_done, poll, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError
        poll()


def new_base():
    load_prc_file_data("", "audio-library-name null\nnotify-level-device fatal")
    return ShowBase(windowType="none")


def free_port():
    with Host(GAME, MessageBus()) as host:
        return int(host.invitation.partition("/")[0].rpartition(":")[2])


class Ours:
    def __init__(self, base, folder):
        self.host = Host(GAME, MessageBus())
        self.where, self.poll, self.close = self.host.invitation, self.host.poll, self.host.close

    def send(self, count):
        for _ in range(count):
            Moved(1.5, 2.5, 3.5).emit_from(7, self.host.bus)

    @staticmethod
    def receive(where):
        guest = Guest(GAME, where)
        MessageRegistrationToken().register(Moved, lambda moved: hear(moved), source=7)
        until(lambda: guest.connected, guest.poll)
        print("ready", flush=True)
        until(lambda: not guest.connected, guest.poll)


class Writer:
    def __init__(self, base, folder):
        self.manager, self.where, self.connection = QueuedConnectionManager(), free_port(), None
        self.listener = QueuedConnectionListener(self.manager, 0)
        self.writer = ConnectionWriter(self.manager, 0)
        self.socket = self.manager.open_TCP_server_rendezvous("127.0.0.1", self.where, 1)
        self.listener.add_connection(self.socket)

    def poll(self):
        if self.connection is None and self.listener.new_connection_available():
            self.listener.get_new_connection(pointer := PointerToConnection())
            self.connection = pointer.p()
            self.connection.set_no_delay(True)

    def send(self, count):
        until(lambda: self.connection is not None, self.poll)
        for _ in range(count):
            datagram = Datagram()
            datagram.add_uint32(7)
            for value in (1.5, 2.5, 3.5):
                datagram.add_float64(value)
            self.writer.send(datagram, self.connection)

    def close(self):
        for each in filter(None, (self.connection, self.socket)):
            self.manager.close_connection(each)

    @staticmethod
    def receive(where):
        manager = QueuedConnectionManager()
        reader = QueuedConnectionReader(manager, 0)
        reader.add_connection(manager.open_TCP_client_connection("127.0.0.1", int(where), 5000))

        def poll():
            while reader.data_available() and reader.get_data(datagram := NetDatagram()):
                fields = DatagramIterator(datagram)
                hear(
                    fields.get_uint32(),
                    fields.get_float64(),
                    fields.get_float64(),
                    fields.get_float64(),
                )

        print("ready", flush=True)
        until(manager.reset_connection_available, poll)


def connect(base, port, file):
    client = ClientRepository(dcFileNames=[Filename.from_os_specific(file).get_fullpath()])
    client.connect([URLSpec(f"http://127.0.0.1:{port}")])
    until(client.haveCreateAuthority, base.taskMgr.step)
    client.setInterestZones([2])
    return client


class Repositories:
    """The server and the sending client are one process, as a host is."""

    def __init__(self, base, folder):
        file, port = Path(folder, "game.dc"), free_port()
        file.write_text(DC)
        self.where, self.poll = f"{port} {file}", base.taskMgr.step
        names = [Filename.from_os_specific(str(file)).get_fullpath()]
        self.server = ServerRepository(port, "127.0.0.1", dcFileNames=names)
        self.client = connect(base, port, str(file))
        self.ball = self.client.createDistributedObject("Ball", zoneId=2)

    def send(self, count):
        for _ in range(count):
            self.ball.sendUpdate("moved", [7, 1.5, 2.5, 3.5])

    def close(self):
        self.client.disconnect()
        self.server.qcm.close_connection(self.server.tcpRendezvous)

    @staticmethod
    def receive(where):
        base = new_base()
        client = connect(base, *where.split(" ", 1))
        until(lambda: not client.isConnected(), base.taskMgr.step)


WAYS = {"ours": Ours, "ConnectionWriter": Writer, "ClientRepository": Repositories}


def other_end(way, where):
    command = [sys.executable, "-m", "tests.benchmarks.peers", way, str(where)]
    return running(command, stdout=subprocess.PIPE)


def send(words):
    """Prints the seconds of its best round, and how many messages arrived."""
    (way, rounds, folder), lines, times = words.split(" ", 2), SimpleQueue(), []
    with closing(WAYS[way](new_base(), folder)) as sender, other_end(way, sender.where) as other:
        reader = Thread(target=lambda: [lines.put(line) for line in other.stdout])
        reader.start()

        def next_line():
            until(lambda: not lines.empty(), lambda: [sender.poll(), time.sleep(0.0002)])
            return lines.get().strip()

        while next_line() != "ready":
            pass
        for _ in range(int(rounds)):
            began = time.perf_counter()
            for _ in range(ROUND // FRAME):
                sender.send(FRAME)
                sender.poll()
            count = next_line()
            times.append(time.perf_counter() - began)
        other.terminate()
        reader.join(10)
    print(min(times), count)


def echo(invitation):
    """At 60 frames a second: orders back what it has heard."""
    guest = Guest(GAME, invitation)
    token = MessageRegistrationToken()
    token.register(Moved, lambda moved: Nudged(moved.x, 0, 0).emit_at(7), source=7)
    until(lambda: guest.connected, guest.poll)
    until(lambda: not guest.connected, lambda: wait_for_a_frame(0.004) or guest.poll())


def crowd(invitation):
    guests = [Guest(GAME, invitation, MessageBus()) for _ in range(64)]
    until(lambda: all(guest.connected for guest in guests), lambda: [g.poll() for g in guests])
    time.sleep(60)  # their sockets still read, and leave the other core to the host


def audience(invitation):
    """Sixteen guests that read and acknowledge poses, and leave the cores to the host."""
    guests = [Guest(GAME, invitation, MessageBus()) for _ in range(16)]
    for guest in guests:
        guest.sharing = Sharing()
    for _ in range(60 * 60):
        wait_for_a_frame(1 / 120)
        for guest in guests:
            guest.poll()


def wait_for_a_frame(phase=0.0):
    time.sleep(1 / 60 - (time.monotonic() + phase) % (1 / 60))


if __name__ == "__main__":
    from tests.benchmarks import peers

    way, where = sys.argv[1:]
    (peers.WAYS[way].receive if way in WAYS else getattr(peers, way))(where)

"""Every test starts both ends itself, on the loopback address, and every loop is bounded."""

import socket
import time
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass

import pytest

from dxmessaging import (
    BroadcastMessage,
    MessageBus,
    MessageRegistrationToken,
    TargetedMessage,
    UntargetedMessage,
)
from dxmessaging.net import CaughtUp, Disconnected, Guest, GuestLeft, Host, Protocol
from dxmessaging.net._for_bridge import MemoryNetwork
from tests.messages import Damage, Health, Score


@dataclass(frozen=True)
class Steer(TargetedMessage):
    angle: float


@dataclass(frozen=True)
class Say(UntargetedMessage):
    text: str


class Wave(BroadcastMessage):
    pass


@dataclass(frozen=True)
class Said(UntargetedMessage):
    text: str


GAME = Protocol(orders=[Steer, Say, Wave], news=[Said, Damage, Health, Score])
FRAME = 1 / 60
on_sockets = pytest.mark.parametrize("table", ["sockets"], indirect=True)
in_memory = pytest.mark.parametrize("table", ["memory"], indirect=True)


class Table:
    """A host and its guests. Each end has `heard`, and `token`. Sockets have no `network`."""

    def __init__(self, stack, network):
        self.stack, self.network, self.ends = stack, network, []

    def add(self, end):
        end.heard, end.token = [], MessageRegistrationToken(end.bus)
        # CaughtUp has tests of its own, and would only lengthen every list.
        end.token.register_global_accept_all(
            lambda message: end.heard.append(message) if message != CaughtUp() else None
        )
        self.ends.append(self.stack.enter_context(end))
        return end

    def host(self, protocol=GAME, bus=None, **options):
        return self.add(Host(protocol, bus or MessageBus(), **options))

    def guest(self, host, protocol=GAME, bus=None, **options):
        invitation = getattr(host, "invitation", host)
        guest = self.add(Guest(protocol, invitation, bus or MessageBus(), **options))
        self.until(lambda: guest.heard)
        return guest

    def until(self, is_done, seconds=20, but=()):
        deadline = time.monotonic() + seconds
        while not is_done():
            assert time.monotonic() < deadline
            self.step(but)

    def step(self, but=()):
        for end in self.ends:
            if end not in but:
                end.poll()
        if self.network:
            self.network.advance(FRAME)
        else:
            time.sleep(0.001)

    def run(self, seconds, but=()):
        """In memory."""
        for _ in range(round(seconds / FRAME)):
            self.step(but)

    def cut(self, host, guest):
        """Until both ends know. They have then heard nothing."""
        if self.network:
            self.network.cut(guest)
        else:
            guest._line.stream.socket.shutdown(socket.SHUT_RDWR)
        self.until(lambda: not guest.connected and guest.number not in host.guests)
        endings = host.heard[-1], guest.heard[-1]
        host.heard.clear()
        guest.heard.clear()
        return endings

    def settle(self, host, *guests):
        """Until all that was emitted before has been there and back."""
        for guest in guests:
            Say(mark := f"mark {time.monotonic()}").emit(guest.bus)
            self.until(lambda: Say(mark) in host.heard)
            Said(mark).emit(host.bus)
            self.until(lambda: Said(mark) in guest.heard)  # noqa: B023
        for end in self.ends:
            end.heard[:] = [m for m in end.heard if not getattr(m, "text", "").startswith("mark")]

    def reason(self, end, **options):
        def reasons():
            return [m.reason for m in end.heard if isinstance(m, GuestLeft | Disconnected)]

        self.until(reasons, **options)
        [reason] = reasons()
        return reason


@pytest.fixture(params=["memory", "sockets"])
def table(request):
    medium = MemoryNetwork() if request.param == "memory" else nullcontext()
    with medium as network, ExitStack() as stack:
        yield Table(stack, network)


@pytest.fixture
def host(table):
    return table.host()


@pytest.fixture
def guest(table, host):
    guest = table.guest(host)
    guest.heard.clear()
    host.heard.clear()
    return guest

import subprocess
import sys
from dataclasses import dataclass
from enum import Enum

import pytest

from dxmessaging import ANY, AddressError, MessageBus, MessagingError, Redirect, UntargetedMessage
from dxmessaging.codec import CodecError
from dxmessaging.diagnostics import trace
from dxmessaging.net import Connected, Guest, GuestJoined, Host, NetworkError, Protocol
from tests.messages import Burn, Damage, Health, Paused, Price, Score
from tests.net.conftest import GAME, Said, Say, Steer, Wave


class Team(Enum):
    RED = 1


def test_each_message_meets_interceptors_once_on_the_host(table, host, guest):
    health = {}
    for end in (host, guest):
        health[end] = 10
        end.token.register_interceptor(Damage, lambda d: Damage(d.amount - 2), target="orc")
        end.token.register_interceptor(Say, lambda say: Say(say.text + "!"))
        end.token.register(
            Damage, lambda d, end=end: health.update({end: health[end] - d.amount}), target="orc"
        )
    host.token.register(Say, lambda: Damage(5).emit_at("orc", host.bus))
    with trace(guest.bus) as recording:
        assert Say("hit").emit(guest.bus)
    table.until(lambda: guest.heard)
    assert (host.heard, guest.heard) == ([Say("hit!"), Damage(3)], [Damage(3)])
    assert list(health.values()) == [7, 7] and "sent it to the host" in str(recording)


def test_only_what_is_listed_and_passed_travels_and_nothing_echoes(table, host, guest, log):
    other = table.guest(host)
    host.token.register_interceptor(Damage, lambda: False, target=1)
    host.token.register_interceptor(Damage, lambda: Redirect(3), target=2)
    guest.token.register(Damage, lambda _, target: log.append(target), target=ANY)
    for target in (1, 2):
        Damage().emit_at(target, host.bus)
    Paused().emit(host.bus)
    Say("the host's own").emit(host.bus)
    Said("a guest's own").emit(other.bus)
    with pytest.warns(RuntimeWarning, match="Burn stays on this machine"):
        Burn().emit_at(4, host.bus)
    table.settle(host, guest, other)
    assert guest.heard == [Damage()] and log == [3] and Said("a guest's own") not in host.heard


def test_order_is_kept_and_nothing_is_lost_or_repeated(table, host, guest):
    host.token.register(Say, lambda say: Said(say.text).emit(host.bus))
    texts = [str(number) * (1 + number % 7) for number in range(15_000)]
    for text in texts:
        Say(text).emit(guest.bus)
    table.until(lambda: len(guest.heard) >= len(texts))
    assert [said.text for said in guest.heard] == texts


def test_a_host_that_is_slow_to_poll_loses_nothing(table, host, guest):
    for number in range(3000):
        Say(str(number)).emit(guest.bus)
        guest.poll()
    guest.close()
    assert table.reason(host) == "it closed its end" and len(host.heard) == 3001


@pytest.mark.parametrize("address", [7, 2.5, "orc/**", Team.RED, (1, ("a", Team.RED))])
def test_grants_and_the_sender(table, host, guest, log, caplog, address):
    def steer(order, target):
        log.append((host.sender, target))
        Paused().emit(host.bus)

    host.token.register(Steer, steer, target=ANY)
    host.token.register(Paused, lambda: log.append(host.sender))
    other = table.guest(host)
    for change in (host.grant, host.revoke):
        change(guest.number, address)
        for end in (guest, other):
            Steer(1).emit_at(address, end.bus)
        table.settle(host, guest, other)
    Steer(1).emit_at(address, host.bus)
    assert log == [(guest.number, address), None, (None, address), None]
    assert (
        caplog.text.count("Guest 2's Steer was dropped") == 2 and "host says: your" in caplog.text
    )


def test_a_broadcast_order_needs_a_grant_too(table, host, guest):
    host.grant(guest.number, "me")
    for source in ("me", "you"):
        Wave().emit_from(source, guest.bus)
    table.settle(host, guest)
    assert len(host.heard) == 1


def test_a_late_guest_gets_the_retained_news_once(table, host, guest):
    host.token.register(GuestJoined, lambda: Said("welcome").emit(host.bus))
    for points in (1, 2):
        Health(points).emit_from("orc", host.bus)
        Score(points).emit(host.bus)
    Said("before").emit(host.bus)
    late = table.guest(host)
    table.settle(host, guest, late)
    assert late.heard == [Connected(), Health(2), Score(2), Said("welcome")]
    assert len(guest.heard) == 6 and host.guests == (guest.number, late.number) == (1, 2)


def test_an_order_before_the_welcome_waits_for_it(table, host):
    host.token.register(GuestJoined, lambda joined: host.grant(joined.guest, 1))
    early = table.add(Guest(GAME, f'  "{host.invitation.upper()}"\r\n', MessageBus()))
    Steer(2).emit_at(1, early.bus)
    table.until(lambda: Steer(2) in host.heard)
    assert host.heard[0] == GuestJoined(1)


@pytest.mark.parametrize(
    ("message", "address", "error", "text"),
    [
        (Steer(float("nan")), 1, CodecError, "must be finite"),
        (Steer("left"), 1, CodecError, "Steer.angle holds .left., a str"),
        (Steer(1), object(), AddressError, "means nothing in another process"),
        (Steer(1), "x" * 40_000, CodecError, "the limit is 32,768"),
    ],
    ids=["nan", "type", "address", "size"],
)
def test_a_mistake_is_raised_at_the_sender(guest, message, address, error, text):
    with pytest.raises(error, match=text):
        message.emit_at(address, guest.bus)


def test_a_protocol_says_what_cannot_travel():
    class Plain(UntargetedMessage):
        def __init__(self, value):
            self.value = value

    @dataclass(eq=False)
    class Thing:
        size: int

    @dataclass
    class Holds(UntargetedMessage):
        thing: list[Thing]

    for lists, error, text in (
        ({"orders": [Say], "news": [Say]}, ValueError, "listed twice"),
        ({"news": [Price]}, TypeError, "Query"),
        ({"private": [Score]}, TypeError, "has no address"),
        ({"news": [Health], "private": [Health]}, ValueError, "listed twice"),
        ({"hello": Say("hi")}, TypeError, "hello is a class"),
        ({"orders": Say}, TypeError, r"\[Say\]"),
        ({"news": [Say("hi")]}, TypeError, "classes of message"),
        ({"news": [Plain]}, CodecError, "make it a dataclass"),
        ({"news": [Holds]}, CodecError, "would be copied"),
    ):
        with pytest.raises(error, match=text):
            Protocol(**lists)


def test_mistakes_in_opening_and_closing(table, host, guest):
    for bad, error, text in (
        (lambda: Guest(GAME, host.invitation[:-3], MessageBus()), NetworkError, "Copy all"),
        (lambda: Guest(GAME, host.invitation, host.bus), NetworkError, "bus of its own"),
        (lambda: Host(GAME, MessageBus(), port=70_000), ValueError, "port must be"),
        (lambda: Host([Say]), TypeError, "Protocol"),
        (lambda: host.grant(guest, 1), TypeError, "guest's number"),
        (host.bus.clear, MessagingError, "Close that"),
    ):
        with pytest.raises(error, match=text):
            bad()
    Said("last words").emit(host.bus)
    for _ in range(2):
        host.close()
        host.poll()
    assert table.reason(guest) == "the host closed the game" and guest.heard[0] == Said(
        "last words"
    )
    assert not guest.connected and not Say("anyone?").emit(guest.bus)
    for _ in range(2):
        guest.close()
    assert Say("alone").emit(guest.bus) and guest.bus.registration_count == 1


def test_without_the_extra_it_says_what_to_install():
    program = (
        "import sys; sys.modules['OpenSSL'] = None\n"
        "from panda_bridge import *; import dxmessaging.net"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install "dxmessaging[net]"' in result.stderr.splitlines()[-1]

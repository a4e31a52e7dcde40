"""What an end does for a `Sharing`, with one that has no engine."""

from dataclasses import dataclass

import pytest

from dxmessaging import BroadcastMessage, MessageBus, retained
from dxmessaging.net import (
    Cause,
    Connected,
    Guest,
    GuestJoined,
    NotHereYet,
    Protocol,
    Sharing,
)
from tests.messages import Damage, Health, Score
from tests.net.conftest import FRAME, Said, Say, in_memory


class Thing:
    def __init__(self, name):
        self.name = name


@retained
@dataclass(frozen=True)
class Aims(BroadcastMessage):
    at: Thing


GAME = Protocol(orders=[Say], news=[Said, Damage, Health, Score, Aims])


class World(Sharing):
    """An announcement is `parent/child`. The latest is a clock."""

    types = (Thing,)

    def __init__(self, *kinds):
        self.kinds, self.things, self.made, self.log = kinds, {}, [], []
        self.clock, self.asked, self.seen = 0, [], []

    def add(self, name):
        return self.things.setdefault(name, Thing(name))

    def name(self, thing):
        return thing.name if thing.name in self.things else "gone"

    def find(self, name, cls):
        if name not in self.things and name != "gone" and not self.is_host:
            raise NotHereYet(f"There is no {name}.", name)
        return self.things.get(name) or Thing("gone")

    def has_appeared(self, awaited):
        return awaited in self.things

    def summary(self):
        return [f"the kind {kind!r}" for kind in self.kinds]

    def for_newcomer(self):
        return self.made

    def joining(self, is_returning):
        self.log.append(f"joining {is_returning}")

    def caught_up(self):
        self.log.append("caught up")

    def hear(self, data):
        parent, child = data.decode().split("/")
        if parent:
            self.find(parent, None)
        self.log.append(self.add(child).name)

    def latest(self, since):
        self.asked.append(since)
        return (self.clock, str(self.clock).encode()) if self.clock > since else None

    def hear_latest(self, data, guest):
        self.seen.append((int(data), guest))


def shared(end, *kinds):
    world = end.sharing = World(*kinds)
    world.is_host, world.log = hasattr(end, "guests"), getattr(end, "heard", [])
    return end


def spawn(host, path):
    with host.holding_news() as moment:
        Health(len(path)).emit_from(host.sharing.add(path.split("/")[1]), host.bus)
        host.announce(path.encode())
        host.sharing.made.append((moment, path.encode()))


@pytest.fixture
def host(table):
    return shared(table.host(GAME), "orc")


@pytest.fixture
def join(table, host):
    def join(kinds=("orc",)):
        guest = shared(table.add(Guest(GAME, host.invitation, MessageBus())), *kinds)
        table.until(lambda: guest.heard)
        return guest

    return join


def test_the_order_of_joining_and_returning(table, host, join):
    spawn(host, "/a")
    host.token.register(GuestJoined, lambda new: new.returning or spawn(host, "/own"))
    table.settle(host, guest := join())
    assert guest.heard == [
        *("joining False", Connected(), "a", Health(2), "caught up"),
        *("own", Health(4)),
    ]
    table.cut(host, guest)
    guest.rejoin()
    table.settle(host, guest)
    assert guest.heard == ["joining True", Connected(), "a", "own", "caught up"]


def test_news_is_sent_though_its_block_raises(table, host, join):
    guest = join()
    with pytest.raises(OSError), host.holding_news():
        Score(3).emit(host.bus)
        raise OSError
    table.settle(host, guest)
    assert guest.bus.latest(Score) == Score(3)


@in_memory
def test_a_missing_kind_is_refused_by_name(table, host, join, dx_scene):
    assert join(["orc", "a guest's own spark"]).connected
    host.heard.clear()
    with_engine = table.add(Guest(GAME, host.invitation, dx_scene.bus))
    table.step(but=[with_engine])
    assert "the kind 'orc'" in table.reason(shared(with_engine)) and host.heard == []
    shared_late = join([])
    assert "the kind 'orc'" in table.reason(shared_late) and len(shared_late.heard) == 1
    assert with_engine.heard[-1].cause is shared_late.heard[0].cause is Cause.MISMATCH


@in_memory
def test_state_waits_for_its_object_in_order(table, host, join, caplog):
    level, guest = host.sharing.add("level"), join()
    guest.heard.clear()
    Health(1).emit_from(level, host.bus)
    spawn(host, "level/cart")
    spawn(host, "cart/orc")
    Health(2).emit_from(level, host.bus)
    Damage().emit_at(level, host.bus)
    Score(1).emit(host.bus)
    table.run(9)
    assert guest.heard == [Score(1)] and len(caplog.messages) == 1 and "Damage" in caplog.text
    table.run(30)
    assert caplog.text.count("still waiting") == 1
    guest.token.register(Said, lambda: guest.sharing.add("level"))
    Said("load").emit(host.bus)
    Score(2).emit(host.bus)
    table.step()
    assert guest.heard[2:] == ["cart", Health(10), "orc", Health(8), Health(2), Score(2)]
    assert not guest._waiting.entries and not guest._waiting.awaited


@in_memory
def test_newer_news_replaces_what_waits_and_the_dead_are_not_awaited(table, host, join):
    early = join()
    far, near = host.sharing.add("far"), host.sharing.add("near")
    early.sharing.add("near")
    for source, thing in ((1, far), (1, near), (2, far)):
        Aims(thing).emit_from(source, host.bus)
    table.step()
    early.sharing.add("far")
    del host.sharing.things["far"], host.sharing.things["near"]
    table.settle(host, early, late := join())
    for guest, names in ((early, ["near", "far"]), (late, ["gone", "gone"])):
        assert [guest.bus.latest(Aims, source=source).at.name for source in (1, 2)] == names


def test_the_latest_goes_both_ways_and_is_made_once(table, host, join, caplog):
    ann, bob = join(), join()
    table.settle(host, ann, bob)
    host.sharing.asked.clear()
    host.sharing.clock, ann.sharing.clock, bob.sharing.clock = 5, 6, 7.5
    table.until(lambda: ann.sharing.seen and bob.sharing.seen and caplog.text)
    table.settle(host, ann, bob)
    assert ann.sharing.seen == bob.sharing.seen == [(5, None)] and host.sharing.seen == [(6, 1)]
    assert host.sharing.asked.count(0) == 1 and "Guest 2's movement" in caplog.text


@in_memory
def test_nothing_piles_up_in_a_stall(table, host, join):
    table.network.latency, table.network.jitter = 0.08, 0.02
    ann, bob = join(), join()

    def play(seconds):
        for _ in range(round(seconds / FRAME)):
            for end in table.ends:
                end.sharing.clock += 1
            table.step()

    play(3)
    assert [clock for clock, _ in ann.sharing.seen[:170]] == list(range(1, 171))
    for trip in (ann.round_trip, host.round_trip(ann.number)):
        assert 0.13 < trip < 0.22
    table.network.stall(ann, 4)
    play(4.4)
    hosts_view = [clock for clock, guest in host.sharing.seen if guest == ann.number]
    for seen in ([clock for clock, _ in ann.sharing.seen], hosts_view):
        assert len(seen) < 180 + 50 and host.sharing.clock - seen[-1] < 8
    assert len(bob.sharing.seen) > 435

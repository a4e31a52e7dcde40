"""Admission, private news, questions and coming back."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pytest

from dxmessaging import (
    ANY,
    AnswerError,
    BroadcastMessage,
    MessageBus,
    Query,
    TargetedMessage,
    UntargetedMessage,
    retained,
)
from dxmessaging.codec import CodecError
from dxmessaging.net import (
    Cause,
    Connected,
    Disconnected,
    Guest,
    GuestJoined,
    GuestLeft,
    NetworkError,
    Protocol,
)
from panda_bridge import MessageAwareComponent, handles
from tests.messages import Health, Score
from tests.net.conftest import Said, Say, Steer, in_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Hello:
    name: str


@retained
@dataclass(frozen=True)
class Hand(BroadcastMessage):
    cards: list[str]


@dataclass(frozen=True)
class Whisper(TargetedMessage):
    text: str


@retained
@dataclass(frozen=True)
class Shown(UntargetedMessage):
    cards: list[str]


class Listing(Query[T], Generic[T]):
    pass


@dataclass(frozen=True)
class Peek(Listing[tuple[str, ...]]):
    count: int


LISTS = {"orders": [Say, Steer, Peek], "news": [Said, Health, Score, Shown]}
CARDS = Protocol(**LISTS, private=[Hand, Whisper], hello=Hello)


@pytest.fixture
def host(table):
    return table.host(CARDS, max_guests=2)


@pytest.fixture
def join(table, host):
    def join(name="Ann", bus=None):
        guest = table.add(Guest(CARDS, host.invitation, bus or MessageBus(), hello=Hello(name)))
        stream, guest.received = guest._line.stream, bytearray()
        take = stream.take
        stream.take = lambda: guest.received.extend(taken := take()) or taken
        table.until(lambda: guest.heard)
        return guest

    return join


def test_private_news_is_in_no_other_guests_bytes(table, host, join):
    ann, bob = join(), join("Bob")
    Hand(["ace of spades"]).emit_from("north", host.bus)
    Whisper("too early").emit_at("north", host.bus)
    for _ in range(2):
        host.grant(ann.number, "north")
    host.grant(bob.number, "south")
    for text in ("first", "second"):
        Said(text).emit(host.bus)
        Whisper(f"psst {text}").emit_at("north", host.bus)
        host.revoke(ann.number, "north")
    table.settle(host, ann, bob)
    hand, first = Hand(["ace of spades"]), Whisper("psst first")
    assert ann.heard == [Connected(), hand, Said("first"), first, Said("second")]
    bob.close()
    table.until(lambda: host.guests == (1,))
    table.settle(host, late := join("Cy"))
    for secret in (b"ace of spades", b"psst", b"north"):
        assert secret in ann.received and secret not in bob.received + late.received
    assert b"second" in bob.received and b"psst second" not in ann.received


def test_the_state_comes_after_admission_and_once(table, host, join):
    Score(1).emit(host.bus)
    Shown(["old"]).emit(host.bus)
    Health(5).emit_from("spy", host.bus)
    Hand(["kept"]).emit_from("north", host.bus)

    def admit(joined):
        Said(f"hello {joined.hello.name}").emit(host.bus)
        Shown(["new"]).emit(host.bus)
        Hand(["dealt"]).emit_from("east", host.bus)
        host.bus.forget(Health, source="spy")
        for seat in ("north", "east"):
            host.grant(joined.guest, seat)

    host.token.register(GuestJoined, admit)
    table.settle(host, ann := join())
    emitted = [Said("hello Ann"), Shown(["new"]), Hand(["dealt"])]
    assert ann.heard == [Connected(), Score(1), Hand(["kept"]), *emitted]


@pytest.mark.parametrize("how", ["disconnect", "raise"])
def test_a_refused_guest_gets_the_reason_and_no_state(table, host, join, caplog, how):
    Shown(["the table"]).emit(host.bus)
    Hand(["a hand"]).emit_from("north", host.bus)

    def refuse(joined):
        host.grant(joined.guest, "north")
        Said("sorry").emit(host.bus)
        host.disconnect(joined.guest, "locked") if how == "disconnect" else {}["password"]
        Said("the table is safe").emit(host.bus)

    host.token.register(GuestJoined, refuse)
    eve = join("Eve")
    reason = table.reason(eve)
    assert eve.heard == [Said("sorry"), Disconnected(reason)] and table.reason(host) == reason
    assert b"the table" not in eve.received and b"a hand" not in eve.received
    assert reason == "locked" if how == "disconnect" else "KeyError" in caplog.text
    assert eve.heard[-1].cause is Cause.SENT_AWAY and not host._holders
    eve.heard.clear()
    eve.rejoin()
    assert "no place" in table.reason(eve)


@in_memory
def test_mistakes_with_a_hello(table, host):
    for protocol, hello, error, text in (
        (CARDS, None, TypeError, r"needs hello=Hello\(...\)"),
        (Protocol(), Hello("Ann"), TypeError, "has no hello"),
        (CARDS, Hello(5), CodecError, "name"),
        (CARDS, Hello("x" * 40_000), CodecError, "limit"),
    ):
        with pytest.raises(error, match=text):
            Guest(protocol, host.invitation, host.bus.__class__(), hello=hello)
    without = table.guest(host, Protocol(**LISTS, private=[Hand, Whisper]))
    assert "a hello" in table.reason(without) and without.heard[0].cause is Cause.MISMATCH
    public = Protocol(orders=LISTS["orders"], news=[*LISTS["news"], Hand], private=[Whisper])
    assert "Hand" in table.reason(table.guest(host, public))


def test_retained_news_is_captured_as_it_is_emitted(table):
    bus, before, after = MessageBus(), ["2h"], ["3h"]
    Shown(before).emit(bus)
    host = table.host(CARDS, bus)
    Hand(after).emit_from(1, bus)
    before.append("hole card")
    after.append("hole card")
    late = table.guest(host, CARDS, hello=Hello("Ann"))
    host.grant(late.number, 1)
    table.settle(host, late)
    assert late.heard == [Connected(), Shown(["2h"]), Hand(["3h"])]


@in_memory
def test_older_news_that_cannot_travel_is_logged(table, caplog):
    Score("many").emit(bus := MessageBus())
    assert table.guest(table.host(bus=bus)).heard == [Connected()]
    assert caplog.text.count("No guest will get Score") == 1


def test_a_returning_guest_has_its_place_and_the_hosts_world(table, host, join):
    ann = join()
    host.grant(ann.number, "north")
    host.grant(ann.number, "east")
    for source in ("same", "changed", "forgotten"):
        Health(1).emit_from(source, host.bus)
    Hand(["lost"]).emit_from("east", host.bus)
    table.settle(host, ann)
    with pytest.raises(NetworkError, match="is connected"):
        ann.rejoin()
    assert [each.cause for each in table.cut(host, ann)] == [Cause.LOST] * 2
    assert not Say("cancelled").emit(ann.bus)
    Health(2).emit_from("changed", host.bus)
    host.bus.forget(Health, source="forgotten")
    host.revoke(ann.number, "east")
    Hand(["new"]).emit_from("north", host.bus)
    bob = join("Bob")
    for _ in range(2):
        ann.rejoin()
    Steer(1).emit_at("north", ann.bus)
    table.settle(host, ann, bob)
    assert ann.heard == [Connected(), Health(2), Hand(["new"])] and ann.number == 1
    points = [ann.bus.latest(Health, source=at) for at in ("same", "changed", "forgotten")]
    assert points == [Health(1), Health(2), None] and ann.bus.latest(Hand, source="east") is None
    joins = [(m.guest, m.hello.name, m.returning) for m in host.heard if type(m) is GuestJoined]
    assert joins == [(2, "Bob", False), (1, "Ann", True)] and host.heard[-1] == Steer(1)


def test_joining_afresh_leaves_nothing_over(table, host, join):
    Score(1).emit(host.bus)
    Health(1).emit_from("orc", host.bus)
    table.settle(host, first := join())
    first.close()
    assert table.reason(host) and host.heard[-1].cause is Cause.CLOSED
    host.bus.forget(Score)
    table.settle(host, second := join(bus=first.bus))
    assert second.heard == [Connected(), Health(1)] and second.bus.latest(Score) is None
    assert second.number == 2 and not host.heard[-1].returning
    with pytest.raises(NetworkError, match="closed"):
        first.rejoin()


@in_memory
def test_a_guest_takes_over_its_own_dead_slot_in_a_full_game(table, host, join):
    ann, _ = join(), join("Bob")
    table.network.cut(ann, is_noticed_by_host=False)
    assert join("Cy").heard[0].cause is Cause.FULL and not ann.connected
    ann.rejoin()
    table.run(10)
    assert host.heard[2:] == [GuestLeft(1, "its connection was lost"), GuestJoined(1)]
    assert ann.connected and host.guests == (2, 1)


def test_who_cannot_return(table, host, join):
    ann, bob = join(), join("Bob")
    for guest in (ann, bob):
        host.grant(guest.number, "north")
        table.cut(host, guest)
    host.disconnect(bob.number)
    cy, _ = join("Cy"), join("Di")
    for guest, cause in ((bob, Cause.SENT_AWAY), (ann, Cause.FULL)):
        guest.rejoin()
        assert table.reason(guest) and guest.heard[0].cause is cause
    host.disconnect(cy.number)
    table.until(lambda: not cy.connected)
    cy.heard.clear()
    for guest in (cy, ann):
        guest.rejoin()
    table.until(lambda: cy.heard and ann.connected)
    assert cy.heard[0].cause is Cause.SENT_AWAY and host.guests == (4, 1)
    assert [each.number for [each] in host._holders.values()] == [1]


def test_a_question_is_answered_to_its_asker_alone(table, host, join, caplog):
    ann, bob = join(), join("Bob")

    def peek(question):
        Said(f"{host.sender} peeks").emit(host.bus)
        return [None, ("top card",), ["the joker", 5]][question.count]

    host.token.register(Peek, peek, target=ANY)
    host.token.register(Peek, lambda: ("another",), target="twice")
    for target in ("deck", "twice"):
        host.grant(ann.number, target)
    good, cancelled = ann.ask(Peek(1), "deck"), ann.ask(Peek(1), "deck")
    cancelled.cancel()
    good.add_done_callback(lambda _: ann.heard.append("answered"))
    bad = {
        "No handler answered": ann.ask(Peek(0), "deck"),
        "answer cannot be sent": ann.ask(Peek(2), "deck"),
        "made a listener on the host raise": ann.ask(Peek(3), "deck"),
        "by 2 handlers": ann.ask(Peek(1), "twice"),
        "not granted": bob.ask(Peek(1), "deck"),
    }
    with pytest.raises(NetworkError, match="would never end"):
        good.result()
    table.settle(host, ann, bob)
    assert good.result() == ("top card",) and b"top card" not in bob.received
    assert ann.heard[1:3] == [Said("1 peeks"), "answered"] and b"the joker" not in ann.received
    unanswered = ann.ask(Peek(1), "deck")
    table.cut(host, ann)
    bad |= {"was lost": unanswered, "not connected": ann.ask(Peek(1), "deck")}
    bad["closed"] = bob.ask(Peek(1), "deck")
    bob.close()
    for text, answer in bad.items():
        with pytest.raises(AnswerError, match=text):
            answer.result()


@in_memory
def test_a_component_awaits_an_answer(table, host, join, dx_scene, dx_step, log):
    ann = join()
    host.grant(ann.number, 7)
    host.token.register(Peek, lambda peek: ("card",) * peek.count or None, target=7)

    class Player(MessageAwareComponent):
        async def start(self):
            log.append(await ann.ask(Peek(2), 7))
            with pytest.raises(AnswerError):
                await self.first_of(ann.ask(Peek(0), 7), self.sleep(60))
            log.append("none")

    dx_scene.attach(dx_scene.base.render.attach_new_node("player"), Player())
    for _ in range(12):
        dx_step()
        table.step()
    assert log == [("card", "card"), "none"]
    with pytest.raises(NetworkError, match=r"await guest\.ask"):
        Peek(1).ask(7, bus=ann.bus, default=())
    with pytest.raises(TypeError, match="among the orders"):
        ann.ask(Say("what?"), 7)


@in_memory
@pytest.mark.parametrize("how", ["cancel", "disconnect", "raise"])
def test_a_refusal_skips_the_later_listeners_and_logs_no_hello(table, host, join, caplog, log, how):
    def refuse(joined):
        return how != "cancel" and (host.disconnect(joined.guest) if how == "disconnect" else 1 / 0)

    Score(1).emit(host.bus)
    register = host.token.register_interceptor if how == "cancel" else host.token.register
    register(GuestJoined, refuse)
    host.token.register(GuestJoined, log.append)
    eve = join("hunter" + "2")
    table.run(0.1)
    assert [m.cause for m in eve.heard] == [Cause.SENT_AWAY] and not log and not host.guests
    assert any(type(m) is GuestLeft for m in host.heard) == (how != "cancel")
    assert "hunter2" not in caplog.text


def test_a_refusal_after_an_await_is_reported(dx_network, dx_step, caplog):
    class Gate(MessageAwareComponent):
        @handles(GuestJoined)
        async def check(self, joined):
            await self.next_frame()
            game.host.end.disconnect(joined.guest)

    game = dx_network(Protocol(), 0)
    game.host.scene.attach(game.host.root, Gate())
    game.join()
    dx_step(6)
    assert "before the GuestJoined listener's first await" in caplog.text

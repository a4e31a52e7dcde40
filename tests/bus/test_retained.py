import gc
import sys
import weakref
from dataclasses import dataclass
from threading import Thread

import pytest

from dxmessaging import (
    ANY,
    AddressError,
    BroadcastMessage,
    MessageRegistrationToken,
    Redirect,
    UntargetedMessage,
    retained,
)
from dxmessaging.diagnostics import explain, trace
from tests.messages import Damage, Died, Health, Score


class Bonus(Score):
    pass


@pytest.mark.parametrize("emits", [1, 5])
def test_a_late_handler_gets_the_last_one_at_once(bus, token, log, emits):
    for points in range(emits):
        Score(points).emit()
    token.register(Score, lambda score: log.append(score))
    assert log == [Score(emits - 1)] == [bus.latest(Score)]


def test_each_class_and_source_is_kept_and_given_oldest_first(token, log):
    for message, source in ((Health(1), "a"), (Health(2), "b"), (Health(3), "a")):
        message.emit_from(source)
    Bonus(1).emit()
    Score(2).emit()
    token.register(Health, lambda news, source: log.append((news.points, source)), source=ANY)
    token.register(Health, lambda news: log.append(news.points), source="b")
    token.register_post_processor(Score, lambda score: log.append(score))
    assert log == [(2, "b"), (3, "a"), 2, Bonus(1), Score(2)]


def test_enabling_gives_only_what_was_missed(token, log):
    token.register(Health, lambda news: log.append(news.points), source=ANY)
    Health(1).emit_from("a")
    Health(2).emit_from("b")
    for change in (None, Health(3), None):
        token.disable()
        if change:
            change.emit_from("b")
        token.enable()
    assert log == [1, 2, 3]


def test_one_that_is_disabled_just_before_its_turn_is_owed_it(bus, token, log):
    MessageRegistrationToken().register(Score, lambda: token.disable(), priority=-1)
    token.register(Score, lambda score: log.append(score.points))
    for points in range(4):
        Score(points).emit()
        token.enable()
    assert log == [0, 1, 2, 3]


def test_one_that_registers_during_the_emit_hears_it_once(token, log, say):
    token.register(Score, lambda: token.register(Score, say("late")), once=True)
    Score(1).emit()
    assert log == ["late"]


def test_what_passed_the_interceptors_is_kept(bus, token, log):
    verdicts = [Health(9), False, Redirect("b")]
    token.register_interceptor(Health, lambda: verdicts.pop(0), source="a")
    for points in (1, 2, 3):
        Health(points).emit_from("a")
    assert [bus.latest(Health, source=s) for s in "abc"] == [Health(9), Health(3), None]


def test_interceptors_and_accept_all_get_only_new_emits(token, log, say):
    Score(1).emit()
    token.register_interceptor(Score, say("interceptor"))
    token.register_global_accept_all(say("all"))
    token.register(Score, say("handler"))
    assert log == ["handler"]


def test_forgetting_frees_the_message_and_its_source(bus, token, log, say):
    class Source:
        pass

    sources = [Source() for _ in range(3)]
    for source in sources * 3:
        Health(1).emit_from(source)
    Score(1).emit()
    refs = [weakref.ref(source) for source in sources]
    bus.forget(Health, source=sources[0])
    assert [bus.latest(Health, source=source) for source in sources[:2]] == [None, Health(1)]
    bus.forget(Health, source=ANY)
    del source, sources
    gc.collect()
    assert not any(ref() for ref in refs)
    bus.clear()
    token.register(Score, say("score"))
    assert log == [] and bus.latest(Score) is None


def test_an_emit_after_forgetting_is_kept_again(bus, token, say):
    token.register(Health, say("gauge"), source="a")
    for points in range(6):
        Health(points).emit_from("a")
        Score(points).emit()
        assert (bus.latest(Health, source="a"), bus.latest(Score)) == (
            Health(points),
            Score(points),
        )
        if points == 3:
            bus.forget(Health, source="a")
            bus.forget(Score)


def test_mistakes_name_the_fix(bus):
    with pytest.raises(TypeError, match="A command is not state"):
        retained(Damage)
    with pytest.raises(TypeError, match="Put @retained"):
        bus.latest(Died, source="a")
    with pytest.raises(TypeError, match="source="):
        bus.latest(Health)
    with pytest.raises(AddressError, match="one source"):
        bus.latest(Health, source=ANY)


@pytest.mark.parametrize("kind", [UntargetedMessage, BroadcastMessage])
def test_the_decorators_go_in_either_order(bus, kind):
    cls = dataclass(frozen=True, slots=True)(retained(type("News", (kind,), {})))
    source = {} if kind is UntargetedMessage else {"source": 1}
    bus.post(cls(), **source)
    bus.flush()
    assert bus.latest(cls, **source) == cls()


def test_tools_show_it(token, say):
    Score(7).emit()
    assert "gets the retained Score(points=7)" in str(explain(Score))
    with trace() as recording:
        token.register(Score, say("hud"))
    assert "Score(points=7), retained, and fetched by test_tools_show_it" in str(recording)


def test_the_last_value_that_each_listener_hears_is_the_latest(bus, token):
    first, second = [], []

    def revive(news):
        first.append(news.points)
        if not news.points:
            Health(50).emit_from("hero")

    token.register(Health, revive, source="hero")
    token.register_post_processor(Health, lambda news: second.append(news.points), source=ANY)
    Health(0).emit_from("hero")
    assert (first, second) == ([0, 50], [50])


def test_a_listener_that_an_interceptor_registers_ends_on_the_new_value(bus, token):
    heard = []
    Score(1).emit()
    token.register_interceptor(Score, lambda: bool(token.register(Score, heard.append)))
    Score(2).emit()
    assert heard == [Score(1), Score(2)]


def test_another_thread_emits_while_a_listener_catches_up(bus, token):
    heard = []

    def show(score):
        if score.points == 1:
            other = Thread(target=Score(2).emit)
            other.start()
            other.join()
        heard.append(score.points)

    Score(1).emit()
    token.register(Score, show)
    assert heard == [1, 2]


def test_two_threads_emit_at_once(bus, token):
    heard = []

    def show(score):
        if score.points == 1:
            other = Thread(target=Score(2).emit)
            other.start()
            other.join()
        heard.append(score.points)

    token.register(Score, show)
    Score(1).emit()
    assert heard[-1] == bus.latest(Score).points == 2


def test_listeners_register_while_another_thread_emits(bus):
    emitter = Thread(target=lambda: [Score(points).emit() for points in range(2000)])
    logs, interval = [[] for _ in range(40)], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        emitter.start()
        for log in logs:
            MessageRegistrationToken().register(Score, lambda s, log=log: log.append(s.points))
        emitter.join()
    finally:
        sys.setswitchinterval(interval)
    assert all(log[-1] == 1999 and log == sorted(set(log)) for log in logs)


def test_news_that_stays_does_not_remember_every_listener_for_ever(bus):
    Score(1).emit()
    for _ in range(2000):
        with MessageRegistrationToken() as token:
            token.register(Score, lambda: None)
    [kept] = bus._registry.news.by_type[Score]
    assert len(kept.told(kept.edition)) < 100

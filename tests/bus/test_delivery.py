import sys
import traceback

import pytest

from dxmessaging import (
    ANY,
    AddressError,
    MessageLoopError,
    MessageRegistrationToken,
    Redirect,
    TargetedMessage,
    UntargetedMessage,
)
from tests.messages import Burn, Damage, Died, Paused


def test_the_steps_of_an_emit(token, log, say):
    token.register_post_processor(Damage, say("post any"), target=ANY, priority=-9)
    token.register_post_processor(Damage, say("post"), target="orc")
    token.register(Damage, say("any"), target=ANY, priority=-9)
    token.register(Damage, say("own"), target="orc")
    token.register_global_accept_all(say("all"), priority=9)
    token.register_interceptor(Damage, say("intercept"), target="orc", priority=1)
    token.register_interceptor(Damage, say("intercept any"), target=ANY)
    token.register(Damage, say("elsewhere"), target="elf")
    assert Damage().emit_at("orc") is True
    assert log == ["intercept any", "intercept", "all", "own", "any", "post", "post any"]


def test_priority_then_age_across_the_ancestry_and_through_a_pause(token, log, say):
    other = MessageRegistrationToken()
    other.register(Burn, say(1), target=0)
    token.register(TargetedMessage, say(2), target=0)
    token.register(Burn, say(3), target=0)
    token.register(Damage, say(0), target=0, priority=-1)
    other.disable()
    other.enable()
    Burn().emit_at(0)
    assert log == [0, 1, 2, 3]


def test_only_an_interceptors_result_matters(token, log, say):
    token.register(Paused, lambda: False)
    token.register_global_accept_all(lambda: False)
    token.register_post_processor(Paused, say("ran"))
    assert Paused().emit() is True and log == ["ran"]


def test_cancel_and_replace(token, log):
    token.register_interceptor(Damage, lambda m: Damage(m.amount - 2), target=0)
    token.register_interceptor(Damage, lambda m: m.amount > 0, target=ANY)
    token.register_global_accept_all(log.append)
    token.register(Damage, log.append, target=0)
    assert (Damage(5).emit_at(0), Damage(2).emit_at(0)) == (True, False)
    assert log == [Damage(3), Damage(3)]


@pytest.mark.parametrize("verdict", [0, 1, "no", Burn(), Damage, Died()])
def test_any_other_verdict_is_an_error(token, verdict):
    token.register_interceptor(Damage, lambda: verdict, target=0)
    with pytest.raises(TypeError, match="Return None or True"):
        Damage().emit_at(0)


def test_bad_redirects(token):
    token.register_interceptor(Paused, lambda: Redirect("orc"))
    token.register_interceptor(Damage, lambda: Redirect(ANY), target=0)
    with pytest.raises(TypeError, match="no address"):
        Paused().emit()
    with pytest.raises(AddressError):
        Damage().emit_at(0)


def test_redirect_runs_the_new_address_and_no_interceptor_twice(token, log, say):
    token.register_interceptor(Damage, say("any early"), target=ANY, priority=-1)
    token.register_interceptor(Damage, lambda: Redirect("guard"), target="king")
    token.register_interceptor(Damage, say("king late"), target="king", priority=1)
    token.register_interceptor(Damage, say("any late"), target=ANY, priority=2)
    token.register_interceptor(Damage, say("guard's"), target="guard", priority=-5)
    token.register(Damage, say("king"), target="king")
    token.register(Damage, lambda m, at: log.append(at), target=ANY)
    assert Damage().emit_at("king")
    assert log == ["any early", "guard's", "any late", "guard"]


def test_redirects_in_a_ring_end(token, log):
    token.register_interceptor(Died, lambda: Redirect("b"), source="a")
    token.register_interceptor(Died, lambda: Redirect("a"), source="b")
    token.register(Died, lambda m, source: log.append(source), source=ANY)
    Died().emit_from("a")
    assert log == ["a"]


def test_a_redirect_reaches_only_those_live_when_the_emit_began(token, log, say):
    asleep, blinking = MessageRegistrationToken(), MessageRegistrationToken()
    asleep.register(Damage, say("was asleep"), target="b")
    blinking.register(Damage, say("blinked"), target="b")
    asleep.disable()

    def meddle():
        asleep.enable()
        blinking.disable()
        token.register(Damage, say("new"), target="b")
        return Redirect("b")

    token.register_interceptor(Damage, meddle, target="a")
    token.register_interceptor(Damage, blinking.enable, target="b")
    Damage().emit_at("a")
    assert log == ["blinked"]


def test_changes_during_an_emit(token, log, say):
    asleep, napping, blinking, closing = (MessageRegistrationToken() for _ in range(4))

    def meddle():
        token.register(Paused, say("new"))
        removed.remove()
        asleep.enable()
        napping.disable()
        blinking.disable()
        blinking.enable()
        closing.close()

    first = token.register(Paused, meddle)
    removed = token.register(Paused, say("removed"))
    for label, other in zip("ANBC", (asleep, napping, blinking, closing), strict=True):
        other.register(Paused, say(label))
    asleep.disable()
    Paused().emit()
    assert log == ["B"]
    first.remove()
    Paused().emit()
    assert log == ["B", "A", "B", "new"]


def test_nested_emits_finish_first_and_once_is_removed_before_it_runs(bus, token, log, say):
    def outer():
        log.append(bus.registration_count)
        Paused().emit()
        log.append("outer")

    token.register(Paused, outer, once=True)
    token.register(Paused, say("second"))
    Paused().emit()
    assert log == [1, "second", "outer", "second"]


@pytest.mark.parametrize("form", ["none", "message", "address"])
def test_an_exception_reaches_the_emitter_with_a_note(token, log, say, form):
    error = KeyError("mine")

    class Orc:
        def none(self):
            raise error

        def message(self, message):
            raise error

        def address(self, message, address):
            raise error

    bad = token.register(Damage, getattr(Orc(), form), target=0)
    token.register(Damage, say("later"), target=0)
    for _ in range(2):
        with pytest.raises(KeyError) as caught:
            Damage(5).emit_at(0)
    assert caught.value is error and log == []
    assert error.__notes__ == [
        f"Raised by the listener Orc.{form} while it handled Damage(amount=5)"
    ]
    bad.remove()
    assert Damage().emit_at(0) and log == ["later"]


def test_a_broken_repr_does_not_hide_the_error(token):
    class Shy(UntargetedMessage):
        def __repr__(self):
            raise RuntimeError

    token.register(Shy, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Shy().emit()


def test_an_endless_chain_spells_out_its_cycle_once(token):
    def hit_back():
        Damage().emit_at(0)

    def complain():
        Died().emit_from(0)

    token.register(Paused, hit_back)
    token.register(Damage, complain, target=0)
    token.register(Died, hit_back, source=0)
    for _ in range(2):
        with pytest.raises(MessageLoopError) as caught:
            Paused().emit()
        text = "".join(traceback.format_exception(caught.value))
        assert text.count("hit_back emits Damage") == text.count("complain emits Died") == 1
        assert len(text.splitlines()) < 25 and isinstance(caught.value, RecursionError)


def test_a_listeners_own_recursion_is_not_called_a_loop(token):
    def dive():
        dive()

    token.register(
        Damage, lambda m: Damage(m.amount - 1).emit_at(0) if m.amount else dive(), target=0
    )
    with pytest.raises(RecursionError) as caught:
        Damage(5).emit_at(0)
    assert type(caught.value) is RecursionError


def test_a_chain_100_deep_works(token, log):
    assert sys.getrecursionlimit() == 1000

    def count_down(message, target):
        log.append(message.amount)
        if message.amount > 1:
            Damage(message.amount - 1).emit_at(target)

    token.register(Damage, count_down, target=ANY)
    Damage(100).emit_at(0)
    assert log == list(range(100, 0, -1))

import functools
import gc
import weakref
from dataclasses import dataclass

import pytest
from panda3d.core import NodePath

from dxmessaging import (
    ANY,
    Message,
    MessageRegistrationToken,
    MessagingError,
)
from tests.messages import Damage, Died, Paused

ROLES = ["register", "register_interceptor", "register_post_processor"]


@pytest.mark.parametrize("role", [*ROLES, "register_global_accept_all"])
def test_three_forms_work_in_every_role(token, log, role):
    def add(listener):
        if role == "register_global_accept_all":
            token.register_global_accept_all(listener)
        else:
            getattr(token, role)(Damage, listener, target="orc")

    add(lambda: log.append(()))
    add(lambda m: log.append((m,)))
    add(lambda m, a: log.append((m, a)))
    Damage().emit_at("orc")
    assert log == [(), (Damage(),), (Damage(), "orc")]


def test_arguments_follow_what_is_required(token, log):
    def passes_on(function):
        return functools.wraps(function)(lambda *args: function(*args))

    class Callable:
        def __call__(self, message, address):
            log.append(address)

    token.register(Paused, lambda i=7: log.append(i))
    token.register(Paused, lambda *args: log.append(len(args)))
    token.register(Paused, lambda m, *rest, k=1: log.append(rest))
    token.register(Paused, functools.partial(log.append, "partial"))
    token.register(Paused, passes_on(lambda: log.append("wrapped")))
    token.register(Paused, Callable())
    Paused().emit()
    assert log == [7, 1, (), "partial", "wrapped", None]


async def coroutine_function(message): ...


def generator_function(message):
    yield


@pytest.mark.parametrize(
    ("listener", "fix"),
    [
        (lambda a, b, c: None, r"f\(message, address\)"),
        (lambda m, *, k: None, "defaults"),
        (NodePath("n").hide, "lambda"),
        (coroutine_function, "async"),
        (functools.partial(coroutine_function), "async"),
        (generator_function, "generator"),
        (None, "without calling"),
    ],
)
def test_bad_listeners(bus, token, listener, fix):
    with pytest.raises(TypeError, match=fix):
        token.register(Paused, listener)
    assert bus.registration_count == 0


@pytest.mark.parametrize(
    ("cls", "keywords", "fix"),
    [
        (Damage, {}, "target="),
        (Damage, {"source": 1}, "target="),
        (Died, {"target": 1}, "source="),
        (Died, {"source": 1, "target": 1}, "source="),
        (Paused, {"target": ANY}, "leave out"),
        (Paused(), {}, "not for an instance"),
        (Message, {}, "accept_all"),
        ("paused", {}, "subclass of"),
        (Paused, {"priority": "high"}, "number"),
        (Paused, {"priority": float("nan")}, "number"),
    ],
)
@pytest.mark.parametrize("role", ROLES)
def test_bad_parameters(token, role, cls, keywords, fix):
    with pytest.raises(TypeError, match=fix):
        getattr(token, role)(cls, lambda: None, **keywords)


def test_duplicates_return_the_first_and_run_once(bus, token, log):
    first = token.register(Damage, log.append, target=1)
    assert token.register(Damage, log.append, target=1.0, once=True) is first
    Damage().emit_at(1)
    Damage().emit_at(1)
    assert len(log) == 2 and bus.registration_count == 1
    token.register(Damage, log.append, target=1, priority=1)
    token.register(Damage, log.append, target=ANY)
    token.register_post_processor(Damage, log.append, target=1)
    MessageRegistrationToken().register(Damage, log.append, target=1)
    assert bus.registration_count == 5
    first.remove()
    assert token.register(Damage, log.append, target=1) is not first


def test_unhashable_listeners_are_compared_by_equality(bus, token):
    @dataclass
    class Listener:
        name: str

        def __call__(self): ...

    first = token.register(Paused, Listener("a"))
    assert token.register(Paused, Listener("a")) is first
    token.register(Paused, Listener("b"))
    first.remove()
    assert bus.registration_count == 1


def test_token_lifetime(bus, token, log, say):
    registration = token.register(Paused, say("a"))
    assert token.enabled
    token.disable()
    token.disable()
    token.register(Paused, say("b"))
    Paused().emit()
    assert (log, bus.registration_count, token.enabled) == ([], 2, False)
    token.enable()
    token.enable()
    Paused().emit()
    token.close()
    for repeat in (token.close, token.enable, token.disable, registration.remove):
        repeat()
    Paused().emit()
    assert (log, bus.registration_count, token.enabled) == (["a", "b"], 0, False)
    with pytest.raises(MessagingError, match="closed"):
        token.register(Paused, say("c"))


def test_context_managers(bus, log, say):
    with MessageRegistrationToken() as token:
        with token.register(Paused, say("inner")):
            token.register(Paused, say("outer"))
            Paused().emit()
        Paused().emit()
    Paused().emit()
    assert log == ["inner", "outer", "outer"]


def test_clear_ends_everything_and_tokens_stay_usable(bus, token, log):
    old = token.register(Paused, log.append)
    token.register(Damage, log.append, target=1)
    bus.post(Paused())
    bus.clear()
    assert bus.registration_count == 0
    token.register(Paused, log.append)
    old.remove()
    bus.flush()
    assert log == []
    Paused().emit()
    assert len(log) == 1


class Thing:
    def hear(self): ...


@pytest.mark.parametrize("listeners", [1, 40])
def test_listeners_and_addresses_are_held_exactly_while_registered(token, listeners):
    address, stranger, things = Thing(), Thing(), [Thing() for _ in range(listeners)]
    token.register(Damage, lambda: None, target=ANY)
    held = [token.register(Damage, thing.hear, target=address) for thing in things]
    for send in (Damage().emit_at, Died().emit_from):
        send(address)
        send(stranger)
    references = [weakref.ref(item) for item in (stranger, address, *things)]
    del address, stranger, things
    gc.collect()
    assert [reference() is None for reference in references[:3]] == [True, False, False]
    for registration in held:
        registration.remove()
    assert all(reference() is None for reference in references)

"""The rest of the bus, against `messenger` doing the nearest thing."""

import subprocess
import sys
from contextlib import nullcontext
from itertools import repeat

import pytest
from direct.showbase.Messenger import Messenger

from dxmessaging import ANY, MessageRegistrationToken
from dxmessaging.diagnostics import trace
from tests.benchmarks.listeners import Listener, all_heard, listeners, repeats_for, sending
from tests.benchmarks.report import OURS, PLAIN
from tests.messages import Burn, Damage

FEATURES = {
    "interceptors": lambda t, x: t.register_interceptor(Burn, x.hear, target=7),
    "post-processors": lambda t, x: t.register_post_processor(Burn, x.hear, target=7),
    "accept-all": lambda t, x: t.register_global_accept_all(x.hear),
    "listeners for a base class": lambda t, x: t.register(Damage, x.hear, target=7),
    "listeners with no argument": lambda t, x: t.register(Burn, x.hear_nothing, target=7),
    "ANY listeners": lambda t, x: t.register(Burn, x.hear, target=ANY),
    "ANY listeners that take the address": lambda t, x: t.register(Burn, x.hear_at, target=ANY),
    "traced emit": lambda t, x: t.register(Burn, x.hear, target=7),
    "emit that nobody hears": lambda t, x: t.register(Burn, x.hear, target=8),
}


@pytest.mark.parametrize(
    ("work", "size"),
    [*((work, size) for work in FEATURES for size in (1, 100)), ("traced emit", 10)],
)
def test_feature(measure, dx_bus, work, size, side):
    group, times, message, token = (
        listeners(size),
        repeats_for(size),
        Burn(),
        MessageRegistrationToken(),
    )
    unheard = "nobody" in work

    def run():
        for _ in repeat(None, times):
            dx_bus.emit_at(message, 7)

    if side == PLAIN:
        run = sending(group, message, times, sent="other" if unheard else "event")
    else:
        for listener in group:
            FEATURES[work](token, listener)
    with trace(dx_bus) if work == "traced emit" else nullcontext():
        done = measure(work, size, side, run, times)
    assert all_heard(group, 0 if unheard else done)


@pytest.mark.parametrize("size", [1000, 100_000])
@pytest.mark.parametrize("spread", ["one address", "many addresses"])
def test_register_and_remove(measure, dx_bus, spread, size, side):
    group, token, messenger, peak = listeners(size), MessageRegistrationToken(), Messenger(), set()
    places = [
        (listener, str(n if spread == "many addresses" else 0)) for n, listener in enumerate(group)
    ]

    def ours():
        held = [token.register(Damage, listener.hear, target=at) for listener, at in places]
        peak.add(dx_bus.registration_count)
        for registration in held:
            registration.remove()

    def plain():
        for listener, at in places:
            messenger.accept(at, listener, listener.hear)
        peak.add(len(messenger._id2object))
        for listener, at in places:
            messenger.ignore(at, listener)

    measure(f"register and remove, {spread}", size, side, ours if side == OURS else plain, size, 5)
    assert peak == {size} and dx_bus.registration_count == 0 and messenger.isEmpty()


@pytest.mark.parametrize("size", [10, 1000])
def test_registration_between_emits(measure, dx_bus, size, side):
    group, visitor, message = listeners(size), Listener(), Damage()
    token, messenger, times = MessageRegistrationToken(), Messenger(), 20
    for listener in group:
        token.register(Damage, listener.hear, target=7)
        messenger.accept("event", listener, listener.hear)

    def ours():
        for _ in repeat(None, times):
            with token.register(Damage, visitor.hear, target=7):
                dx_bus.emit_at(message, 7)

    def plain():
        for _ in repeat(None, times):
            messenger.accept("event", visitor, visitor.hear)
            messenger.send("event", [message])
            messenger.ignore("event", visitor)

    done = measure("register, emit, remove", size, side, ours if side == OURS else plain, times, 10)
    assert all_heard([*group, visitor], done)


@pytest.mark.parametrize("size", [1000, 10_000])
def test_post_and_flush(measure, dx_base, dx_bus, size, side):
    listener, message, messenger = Listener(), Damage(), dx_base.messenger
    MessageRegistrationToken().register(Damage, listener.hear, target=7)
    listener.accept("event", listener.hear)

    def ours():
        for _ in repeat(None, size):
            dx_bus.post(message, target=7)
        dx_bus.flush()

    def plain():
        for _ in repeat(None, size):
            messenger.send("event", [message], taskChain="default")
        dx_base.taskMgr.step()

    done = measure("post and flush", size, side, ours if side == OURS else plain, size, 5)
    assert listener.calls == done


@pytest.mark.parametrize("module", ["dxmessaging", "panda_bridge"])
def test_import_time(benchmark, record, module, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    first = "import direct.showbase.ShowBase\n" * (module == "panda_bridge")
    code = f"{first}from time import perf_counter as now\nt = now()\n"
    code += f"import {module}\nprint(now() - t)"
    seconds = []
    benchmark.pedantic(
        lambda: seconds.append(float(subprocess.check_output([sys.executable, "-c", code]))),
        rounds=5,
    )
    record(f"import {module}{', after ShowBase' * bool(first)}", 1, OURS, min(seconds) * 1e9)
    assert min(seconds) > 0

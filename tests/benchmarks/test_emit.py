"""Emitting, against each peer used in its fastest documented way with the same bound methods."""

import blinker
import esper
import psygnal
import pyee
import pytest

from dxmessaging import MessageRegistrationToken
from tests.benchmarks.listeners import all_heard, listeners, loop_over, repeats_for, sending
from tests.benchmarks.report import BARE, OURS, PEERS
from tests.messages import Damage, Died, Paused

SIZES = (1, 7, 10, 100, 1000)


def loop(statement, times, **names):
    return loop_over(statement, [None] * times, **names)


def peer_run(peer, group, times):
    message, methods = Paused(), [listener.hear for listener in group]
    if peer == BARE:
        return loop(
            "for method in methods: method(message)", times, methods=methods, message=message
        )
    if peer == "messenger":
        return sending(group, message, times)
    hub, connect, statement = {
        "blinker": (blinker.Signal(), lambda m: hub.connect(m, weak=False), "hub.send(message)"),
        "pyee": (pyee.EventEmitter(), lambda m: hub.add_listener("e", m), "hub.emit('e', message)"),
        "psygnal": (
            psygnal.SignalInstance((Paused,)),
            lambda m: hub.connect(m),
            "hub.emit_fast(message)",
        ),
        "esper": (esper, lambda m: hub.set_handler("e", m), "hub.dispatch_event('e', message)"),
    }[peer]
    esper.event_registry.clear()
    for method in methods:
        connect(method)
    return loop(statement, times, hub=hub, message=message)


OUR_WAYS = {
    "bus.emit": (Paused(), {}, "bus.emit(message)"),
    "bus.emit_at": (Damage(), {"target": 7}, "bus.emit_at(message, 7)"),
    "bus.emit_from": (Died(), {"source": 7}, "bus.emit_from(message, 7)"),
    "message.emit": (Paused(), {}, "message.emit()"),
    "message.emit_at": (Damage(), {"target": 7}, "message.emit_at(7)"),
    "message.emit_from": (Died(), {"source": 7}, "message.emit_from(7)"),
}


@pytest.mark.parametrize("side", [*OUR_WAYS, BARE, *PEERS])
@pytest.mark.parametrize("size", SIZES)
def test_emit(measure, dx_bus, side, size):
    group, times = listeners(size), repeats_for(size)
    if side in OUR_WAYS:
        message, address, statement = OUR_WAYS[side]
        token = MessageRegistrationToken()
        for listener in group:
            token.register(type(message), listener.hear, **address)
        done = measure(side, size, OURS, loop(statement, times, bus=dx_bus, message=message), times)
    else:
        done = measure("peers", size, side, peer_run(side, group, times), times)
    assert all_heard(group, done)

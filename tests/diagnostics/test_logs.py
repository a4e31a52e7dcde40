import inspect
import io
import logging
import subprocess
import sys
from dataclasses import dataclass

import pytest

from dxmessaging import (
    ANY,
    MessageRegistrationToken,
    TargetedMessage,
)
from dxmessaging.diagnostics import (
    log_traffic,
    message_types,
    registrations,
)
from panda_bridge import (
    MessageAwareComponent,
    NodeRemoved,
    handles,
)
from tests.messages import Burn, Damage, Died, Paused


def take(): ...


def test_the_registration_log(bus, token):
    log = bus.registration_log
    token.register(Paused, take).remove()
    assert len(log) == 0
    log.enabled = True
    line = inspect.currentframe().f_lineno
    token.register_post_processor(Damage, take, target="orc")
    token.disable()
    token.enable()
    token.close()
    assert [(event.action, event.file, event.line - line) for event in log] == [
        (action, __file__, number)
        for number, action in enumerate(("add", "disable", "enable", "remove"), 1)
    ]
    assert f"add     post-processor take for Damage at 'orc'  test_logs.py:{line + 1}" in str(log)
    assert (
        len(log.filter(Damage, action="add", role="post-processor", address="orc", listener="take"))
        == 1
    )
    for miss in (
        {"message_type": Died},
        {"role": "handler"},
        {"address": "elf"},
        {"listener": "give"},
    ):
        assert len(log.filter(**miss)) == 0
    log.clear()
    other = MessageRegistrationToken()
    for _ in range(5001):
        other.register(Paused, take).remove()
    assert len(log) == 10_000


def test_the_log_names_the_users_line_through_the_bridge(dx_scene):
    class Orc(MessageAwareComponent):
        @handles(Damage)
        def take(self): ...

    dx_scene.bus.registration_log.enabled = True
    node = dx_scene.base.render.attach_new_node("orc")
    dx_scene.attach(node, Orc())
    node.remove_node()
    assert [(event.action, event.file) for event in dx_scene.bus.registration_log] == [
        ("add", __file__),
        ("disable", __file__),
        ("remove", __file__),
    ]
    assert "handler Orc.take for Damage at render/orc and Orc of render/orc" in str(
        dx_scene.bus.registration_log
    )


def test_the_listing_is_in_calling_order(bus, token):
    asleep = MessageRegistrationToken()
    asleep.register(Damage, take, target=ANY, once=True)
    asleep.disable()
    token.register(Burn, take, target=1, priority=2)
    token.register_interceptor(Damage, take, target=2)
    token.register(Died, take, source=1)
    assert str(registrations(bus, Damage)).splitlines() == [
        "interceptor take for Damage at 2",
        "handler take for Burn at 1 (priority 2)",
        "handler take for Damage at ANY (once, disabled)",
    ]
    assert [len(registrations(**which)) for which in ({}, {"address": 1}, {"token": asleep})] == [
        4,
        2,
        1,
    ]


def test_the_listing_for_any(token):
    token.register(Damage, take, target=1)
    token.register(Damage, take, target=ANY)
    assert str(registrations(address=ANY)) == "handler take for Damage at ANY"


def test_the_catalogue():
    class Family(TargetedMessage):
        pass

    @dataclass(slots=True)
    class Slotted(Family):
        pass

    assert message_types(Family) == [Slotted]
    assert {Burn, Died, NodeRemoved} <= set(
        message_types()
    ) and TargetedMessage not in message_types()


def test_the_live_log(bus, token, caplog):
    token.register(Damage, lambda: Died().emit_from("orc"), target="orc")
    token.register_interceptor(Burn, lambda: False, target=ANY)
    Damage().emit_at("orc")
    everything, some = io.StringIO(), io.StringIO()
    with (
        log_traffic(stream=everything),
        log_traffic(Damage, ignore=(Burn,), address="orc", stream=some),
    ):
        for message, target in ((Damage(), "orc"), (Burn(), "orc"), (Damage(), "elf")):
            message.emit_at(target)
    Damage().emit_at("orc")
    assert [line[13:].split(", sent")[0] for line in everything.getvalue().splitlines()] == [
        "Damage(amount=1) at 'orc'",
        "  Died() from 'orc'",
        "    heard by nobody",
        "Burn(amount=1) at 'orc'",
        "  cancelled by <lambda>",
        "Damage(amount=1) at 'elf'",
        "  heard by nobody",
    ]
    assert len(some.getvalue().splitlines()) == 1 and caplog.records == []
    with pytest.raises(TypeError, match="message classes"):
        log_traffic("Damage")


def test_the_standard_logger_gets_traffic_and_oddities(bus, token, caplog):
    with caplog.at_level(logging.DEBUG, "dxmessaging"):
        token.register(Paused, take)
        token.register(Paused, take)
        Paused().emit()
    assert [record.levelname for record in caplog.records] == ["INFO", "DEBUG"]
    assert "already registered" in caplog.text and "Paused(), sent by" in caplog.text


def test_silent_unless_configured():
    code = "import logging, dxmessaging; logging.getLogger('dxmessaging').warning('odd')"
    assert subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT) == b""

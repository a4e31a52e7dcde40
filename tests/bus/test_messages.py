import enum
import gc
import subprocess
import sys
import weakref
from dataclasses import dataclass

import attrs
import msgspec
import pydantic
import pytest

from dxmessaging import (
    ANY,
    AddressError,
    BroadcastMessage,
    Message,
    MessageBus,
    MessageRegistrationToken,
    TargetedMessage,
    UntargetedMessage,
    global_bus,
    use_bus,
)
from tests.messages import Burn, Damage, Died, Paused


@dataclass(frozen=True, slots=True)
class Slotted(UntargetedMessage):
    value: int = 0


@attrs.frozen
class Attrs(UntargetedMessage):
    value: int = 0


class Struct(msgspec.Struct, UntargetedMessage):
    value: int = 0


class Model(pydantic.BaseModel, UntargetedMessage):
    value: int = 0


class Command(UntargetedMessage, enum.Enum):
    GO = 1


MADE_AT_RUN_TIME = type("Made", (UntargetedMessage,), {})


@pytest.mark.parametrize(
    "message", [Paused(), Slotted(), Attrs(), Struct(), Model(), Command.GO, MADE_AT_RUN_TIME()]
)
def test_any_class_can_be_a_message_and_is_not_copied(token, log, message):
    token.register(type(message), log.append)
    assert message.emit() is True
    assert len(log) == 1 and log[0] is message


def test_slotted_message_has_no_dict():
    assert not hasattr(Slotted(), "__dict__")


@pytest.mark.parametrize("bases", [(Message,), (TargetedMessage, BroadcastMessage), (Paused, Died)])
def test_a_class_has_exactly_one_kind(bases):
    with pytest.raises(TypeError, match="exactly one"):
        type("Bad", bases, {})


def test_listener_hears_subclasses_only_downwards(token, log, say):
    token.register(Damage, say("damage"), target="orc")
    token.register(Burn, say("burn"), target="orc")
    token.register(BroadcastMessage, say("news"), source="orc")
    Burn().emit_at("orc")
    Damage().emit_at("orc")
    Died().emit_from("orc")
    assert log == ["damage", "burn", "damage", "news"]


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda bus: Damage().emit(), r"emit_at\(target\)"),
        (lambda bus: Damage().emit_from("orc"), r"emit_at\(target\)"),
        (lambda bus: Died().emit_at("orc"), r"emit_from\(source\)"),
        (lambda bus: Paused().emit_at("orc"), r"emit\(\)"),
        (lambda bus: bus.emit(Died()), r"emit_from\(source\)"),
        (lambda bus: bus.emit_from(Damage(), "orc"), r"emit_at\(target\)"),
        (lambda bus: bus.emit(Paused), r"Paused\(\.\.\.\)"),
        (lambda bus: bus.post(Damage, target="orc"), r"Damage\(\.\.\.\)"),
        (lambda bus: Paused.emit(), "on an instance"),
        (lambda bus: Damage.emit_at("orc"), "on an instance"),
        (lambda bus: Damage().emit_at(), "address is missing"),
        (lambda bus: Paused().emit("orc"), "MessageBus"),
        (lambda bus: Damage().emit_at("orc", 5), "MessageBus"),
        (lambda bus: bus.emit("paused"), "Expected an instance"),
        (lambda bus: bus.emit(Message()), "Expected an instance"),
        (lambda bus: bus.post(Damage()), "target="),
        (lambda bus: bus.post(Died(), target="orc"), "source="),
        (lambda bus: bus.post(Paused(), target="orc"), "leave out"),
        (lambda bus: MessageRegistrationToken("bus"), "MessageBus"),
    ],
)
def test_mistakes_name_the_fix(bus, token, mistake, fix):
    token.register(Damage, lambda: None, target="orc")
    Damage().emit_at("orc")  # a cached plan must not hide the mistake
    with pytest.raises(TypeError, match=fix):
        mistake(bus)


@pytest.mark.parametrize("address", [None, ANY, [1], ([],)])
def test_bad_addresses(bus, token, address):
    token.register(Damage, lambda: None, target=ANY)
    Damage().emit_at(1)
    for send in (
        lambda: Damage().emit_at(address),
        lambda: Died().emit_from(address),
        lambda: bus.post(Damage(), target=address),
    ):
        with pytest.raises(AddressError):
            send()
    if address is not ANY:
        with pytest.raises(AddressError):
            token.register(Damage, lambda: None, target=address)


def test_addresses_compare_as_dictionary_keys(token, log, say):
    token.register(Damage, say("zero"), target=0)
    token.register(Damage, say("pair"), target=("orc", 1))
    for address in (0.0, False, ("orc", 1.0), "0"):
        Damage().emit_at(address)
    assert log == ["zero", "zero", "pair"]


def test_buses_are_separate_and_use_bus_swaps_the_default(bus, token, log, say):
    other = MessageBus()
    token.register(Paused, say("first"))
    with use_bus(other) as swapped:
        assert swapped is other is global_bus()
        late = MessageRegistrationToken()
        Paused().emit()
    late.register(Paused, say("other"))
    assert global_bus() is bus and log == []
    Paused().emit(other)
    Paused().emit()
    assert log == ["other", "first"]


def test_classes_made_at_run_time_are_not_kept_for_ever():
    bus = MessageBus()
    first = type("First", (UntargetedMessage,), {})
    bus.emit(first())
    first = weakref.ref(first)
    for _ in range(4200):
        bus.emit(type("Later", (UntargetedMessage,), {})())
    gc.collect()
    assert first() is None


def test_the_bus_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import dxmessaging.diagnostics, dxmessaging.engine;"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "{'dxmessaging'}"
    )

import _thread
import gc
import json
import re
import shutil
import subprocess
import time
import weakref
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from dxmessaging import (
    ANY,
    Redirect,
    TargetedMessage,
    UntargetedMessage,
    global_bus,
)
from dxmessaging.diagnostics import (
    FlowGraph,
    trace,
)
from panda_bridge import (
    Inspector,
    MessageAwareComponent,
    handles,
)
from tests.messages import Burn, Damage, Died, Paused


class Orc:
    def __init__(self, token, name):
        self.name = name
        token.register(Damage, self.take, target=name)

    def take(self, damage):
        if damage.amount > 2:
            Died().emit_from(self.name)
            global_bus().post(Paused())


def shown(recording):
    return re.sub(r" \[[\d.]+ ms\]| \(\w+\.py:\d+\)", "", str(recording)).splitlines()


def test_a_trace_is_a_tree_of_causes(bus, token):
    def armour(damage):
        return Damage(damage.amount - 1) if damage.amount > 1 else False

    def attack():
        Damage(4).emit_at("decoy")
        Damage(1).emit_at("orc")
        with pytest.raises(ZeroDivisionError):
            Burn().emit_at("trap")
        bus.flush()

    Orc(token, "orc")
    token.register_interceptor(Damage, lambda: Redirect("orc"), target="decoy")
    token.register_interceptor(Damage, armour, target="orc")
    token.register(Burn, lambda: 1 / 0, target="trap")
    with trace(bus) as recording:
        attack()
    Paused().emit()
    assert shown(recording) == [
        "Damage(amount=4) at 'decoy', sent by attack",
        "  interceptor <lambda>: redirected to 'orc'",
        "  interceptor armour: replaced it with Damage(amount=3)",
        "  handler Orc.take",
        "    Died() from 'orc', sent by Orc.take: heard by nobody",
        "    Paused(), posted by Orc.take: heard by nobody",
        "Damage(amount=1) at 'orc', sent by attack: cancelled by armour",
        "  interceptor armour: cancelled",
        "Burn(amount=1) at 'trap', sent by attack: failed in <lambda>",
        "  handler <lambda>: raised ZeroDivisionError('division by zero')",
    ]
    first = recording.roots[0]
    assert (first.file, first.line) == (__file__, attack.__code__.co_firstlineno + 1)
    assert first.duration > first.calls[2].duration > first.calls[2].emits[0].duration > 0
    assert len(recording) == 5
    assert shown(recording.filter(Died)) == shown(recording)[:6]
    assert shown(recording.filter(Damage, address="trap")) == shown(recording)[8:]


def test_a_method_bound_before_the_trace_is_traced(bus, token):
    emit = bus.emit
    token.register(Paused, lambda: None)
    emit(Paused())
    with trace(bus) as recording:
        emit(Paused())
    assert len(recording) == 1


def test_memory_is_bounded(bus, token):
    token.register(Paused, lambda: bus.post(Paused()))
    token.register(Damage, lambda: [Died().emit_from(n) for n in range(25_000)], target=0)
    with trace(bus, limit=100) as recording:
        Paused().emit()
        for _ in range(1000):
            bus.flush()
        assert 20 < len(recording) <= 50 and "earlier emits were dropped" in str(recording)
        Damage().emit_at(0)
    assert len(recording) < 20_000 and "more" in str(recording).splitlines()[-1]
    recording.clear()
    assert str(recording) == ""


def test_no_tool_keeps_the_dead(dx_scene):
    @dataclass
    class Holding(TargetedMessage):
        thing: object

    class Holder(MessageAwareComponent):
        @handles(Holding)
        def hear(self):
            self.scene.bus.post(Paused())

    dx_scene.bus.registration_log.enabled = True
    node, holder = dx_scene.base.render.attach_new_node("orc"), Holder()
    node.set_python_tag("tag", tag := Holder())
    inspector = Inspector(dx_scene)
    inspector.visible, inspector.selected = True, dx_scene.attach(node, holder)
    with trace() as recording:
        Holding(holder).emit_at(holder)
        Holding(node).emit_at(node)
        assert len(recording.filter(address=node)) == len(recording.filter(address=holder)) == 1
        assert len(recording.filter(address="orc")) == 2
        node.remove_node()
        Holding(0).emit_at(node)
    references = [weakref.ref(holder), weakref.ref(tag)]
    del holder, tag
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert "at Holder of render/orc" in str(recording) and recording.roots[-1].outcome == "dropped"


def test_the_chrome_format(bus, token, tmp_path):
    Orc(token, 'é"')
    with trace(bus) as recording:
        Damage(3).emit_at('é"')
        bus.flush()
    recording.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["Damage", "Orc.take", "Died", "Paused"]
    for outer, inner in ((0, 1), (1, 2)):
        assert spans[outer]["ts"] <= spans[inner]["ts"]
        assert spans[inner]["ts"] + spans[inner]["dur"] <= spans[outer]["ts"] + spans[outer]["dur"]
    assert [event["ph"] for event in events if event["cat"] == "post"] == ["s", "f"]
    assert all({"pid", "tid", "ts"} <= set(event) for event in events)


@pytest.fixture
def battle(bus, token):
    class Avenger:
        def strike(self, message, source):
            if source == 0:
                Damage(1).emit_at(1)

    class Menu:
        def show(self): ...

    for name in range(1000):
        Orc(token, name)
    token.register(Died, Avenger().strike, source=ANY)
    token.register(Paused, Menu().show)
    with trace(bus) as recording:
        for name in range(1000):
            Damage(3).emit_at(name)
        bus.flush()
    return recording


def arrows(graph):
    names = dict(re.findall(r'(n\d+) \[label="(.*?)", shape', graph.dot()))
    return {
        (names[a], names[b], n)
        for a, b, n in re.findall(r'(n\d+) -> (n\d+) \[label="(.*?)"', graph.dot())
    }


def test_the_flow_graph_groups_counts_and_marks_cycles(battle):
    assert arrows(FlowGraph(battle)) == {
        ("battle", "Damage", "1000"),
        ("Damage", "Orc", "1001 (cycle)"),
        ("Orc", "Died", "1000 (cycle)"),
        ("Died", "Avenger", "1000 (cycle)"),
        ("Avenger", "Damage", "1 (cycle)"),
        ("Orc", "Paused", "1000"),
        ("Paused", "Menu", "1000"),
    }
    assert FlowGraph(battle).mermaid().count("(cycle)") == 4
    near = {("Orc", "Paused", "1000"), ("Paused", "Menu", "1000")}
    assert (
        arrows(FlowGraph(battle, around=Paused)) == arrows(FlowGraph(battle, around="Menu")) == near
    )
    with pytest.raises(ValueError, match="It has: Avenger"):
        FlowGraph(battle, around="Elf")


def test_names_stay_text(bus):
    name = '"]; x -> y [ <b>&amp; \\N %% `end` 魔法'
    with trace(bus) as recording:
        type(name, (UntargetedMessage,), {})().emit()
    label = re.search(r'n1\(\["([\w #;]*)"\]\)\n', FlowGraph(recording).mermaid())[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    svg = subprocess.check_output(["dot", "-Tsvg"], input=FlowGraph(recording).dot().encode())
    assert name in [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_flush_or_a_trace_inside_a_listener_is_recorded(bus, token, log):
    def listen():
        with trace(bus) as inner:
            Damage().emit_at(0)
        log.append(inner)
        bus.flush()

    token.register(Paused, listen)
    with trace(bus) as outer:
        bus.post(Died(), source=0)
        Paused().emit()
    assert [emit.message_type for emit in outer] == [Paused, Damage, Died]
    assert [emit.message_type for emit in log[0]] == [Damage]


def test_a_filter_follows_a_node_and_not_its_name(dx_scene):
    first, second = (dx_scene.base.render.attach_new_node("orc") for _ in range(2))
    with trace() as recording:
        Damage().emit_at(first)
    for change in (first.stash, first.remove_node):
        change()
        assert [len(recording.filter(address=node)) for node in (first, second)] == [1, 0]


def test_a_post_with_no_python_caller(dx_bus, dx_messages):
    _thread.start_new_thread(dx_bus.post, (Paused(),))
    deadline = time.monotonic() + 30
    while not dx_messages.sent and time.monotonic() < deadline:
        dx_bus.flush()
    assert len(dx_messages.of(Paused)) == 1


def test_an_emit_that_recurs_is_recorded_as_the_first_was(dx_scene, log):
    orc, token = dx_scene.base.render.attach_new_node("orc"), dx_scene.attach("render").token
    game_object = dx_scene.attach(orc)
    token.register(Damage, log.append, target=ANY)
    token.register(Died, log.append, source="**/orc")
    token.register(Paused, log.append)
    with trace() as recording:
        for _ in range(5):
            for address in (orc, game_object, 7, 8):
                Damage().emit_at(address)
            Died().emit_from(orc)
            Paused().emit()
    assert [(emit.address, emit.outcome) for emit in recording] == 5 * [
        (address, "delivered")
        for address in ("render/orc", "render/orc", "7", "8", "render/orc", "")
    ]
    assert len(log) == 30

"""Both directions: an unchanged game always matches, and a changed one never does."""

import itertools
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import attrs
import pytest
from direct.gui.DirectGui import DirectEntry, DirectLabel, DirectWaitBar
from direct.interval.FunctionInterval import Func
from direct.stdpy import file as engines
from hypothesis import given, settings
from hypothesis import strategies as st
from panda3d.core import (
    CollisionHandlerPusher,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
    Filename,
    NodePath,
    PNMImage,
    TextNode,
    Vec3,
)

from dxmessaging import ANY, MessageRegistrationToken, Redirect, UntargetedMessage
from dxmessaging.net import Host, Protocol
from panda_bridge import MessageAwareComponent, handles, intercepts
from panda_bridge.replay import ReplayDifference, record, replay
from panda_bridge.replay._compared.graph import GraphScanner
from pytest_dxmessaging._headless import step
from tests.messages import Damage, Price
from tests.replay.conftest import new_game
from tests.replay.game import Note

_files = itertools.count()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("believing")


def report(folder, play, changed=None):
    """What a replay of `changed` says of a recording of `play`. Empty if it matches."""
    with new_game() as (scene, _), record(file := folder / f"{next(_files)}") as recorder:
        play(scene)
    assert not recorder.refusal
    try:
        with new_game() as (scene, _), suppress(SystemExit), replay(file):
            (changed or play)(scene)
    except ReplayDifference as difference:
        return str(difference)
    return ""


@dataclass
class Heal:
    amount: int
    note: int = field(default=0, compare=False)


@dataclass
class Poison(Heal):
    pass


@attrs.frozen(kw_only=True)
class Keyed(UntargetedMessage):
    amount: int


class Loot:
    def __init__(self, gold):
        self._gold = gold


def chain(last):
    for _ in range(3000):
        last = [last]
    return last


VALUES = {
    "a number": lambda n: 5_000_000_000 + 4_000_000_000 * n,
    "a float": lambda n: 0.1 + n * 1e-9,
    "a name": lambda n: f"rpg{n} {id(report)} {object()} {id(folder):x}",
    "long text": lambda n: "x" * 9000 + str(n),
    "a long list": lambda n: [0] * 9000 + [n],
    "a large dict": lambda n: {key: n * (key == 700) for key in range(900)},
    "a set": lambda n: {(key, n) for key in range(100)},
    "a class": lambda n: (Heal, Poison)[n](5),
    "a field that is not compared": lambda n: Heal(5, n),
    "keywords": lambda n: Keyed(amount=n),
    "a plain object": Loot,
    "a vector": lambda n: [Vec3(0, 0, n)],
    "a deep chain": chain,
    "a function": lambda n: (chain, report)[n],
    "a class itself": lambda n: (Heal, Poison)[n],
    "an exception": lambda n: ValueError(n),
    "a file's name": lambda n: Filename(str(n)),
    "bytes": lambda n: bytes(9000) + bytes([n]),
}


class Orc(MessageAwareComponent):
    @handles(Damage)
    def take(self, damage):
        self.node.set_z(self.node.get_z() - damage.amount)


def act(scene, orcs, what, place, changed):
    """`changed` is 0 or 1."""
    orc, other = (orcs[(place + n * changed) % len(orcs)] for n in (0, 1))
    match what:
        case "hit":
            Damage(0).emit_at(other)
        case "point at":
            Note([other.node, orc.components[0]]).emit()
        case "move":
            orc.node.set_x(place + 100 * changed)
        case "turn":
            orc.node.set_h(place + 0.5 * changed)
        case "hide":
            (orc.node.attach_new_node("helmet").hide if changed else int)()
            orc.node.attach_new_node("helmet") if not changed else None
        case "grow":
            for _ in range(1 + changed):
                orc.node.attach_new_node(f"wart {id(orc)}")
        case "write":
            orc.node.find("**/+TextNode").node().text = f"{place + 100 * changed} {time.time()}"
        case "label":
            orcs.label["text"] = str(place + 100 * changed)
        case "event":
            scene.base.messenger.send("shout", [place + changed, orc.node])
        case "relayed event":
            Func(scene.base.messenger.send, "level-1", [place + changed]).start()
        case "ask":
            with orc.token.register(Price, lambda: place + changed, target=orc):
                Price().ask(orc)
        case "respawn":
            orcs.append(new_orc(scene))
            orcs.remove(orc)
            orc.node.remove_node()
            Note(changed).emit()
        case _:
            Note(VALUES[what](changed)).emit()


def new_orc(scene):
    (node := scene.base.render.attach_new_node("orc")).attach_new_node(TextNode("name"))
    return scene.attach(node, Orc())


def game_of(script, changed=None):
    class Orcs(list):
        pass

    def play(scene):
        orcs = Orcs(new_orc(scene) for _ in range(3))
        orcs.label = DirectLabel(text="")
        for number, (what, place) in enumerate(script):
            act(scene, orcs, what, place, int(number == changed))
            step()

    return play


ACTS = ["hit", "point at", "move", "turn", "hide", "grow", "write", "label", "event", "respawn"]
ACTS += ["relayed event", "ask"]
SCRIPTS = st.lists(st.tuples(st.sampled_from(ACTS), st.integers(0, 5)), min_size=1, max_size=8)


@settings(max_examples=settings().max_examples // 12)
@given(SCRIPTS, st.integers(0, 7))
def test_generated_games(folder, script, changed):
    assert report(folder, game_of(script)) == ""
    assert report(folder, game_of(script), game_of(script, changed % len(script))) != ""


@pytest.mark.parametrize("what", VALUES)
def test_a_change_anywhere_in_a_field(folder, what):
    assert report(folder, game_of([(what, 0)])) == ""
    assert "message 1 differs" in report(folder, game_of([(what, 0)]), game_of([(what, 0)], 0))


@pytest.mark.parametrize(
    ("what", "text"),
    [
        ("hit", "the address was render/orc (orc number 2), and is now render/orc (orc number 3)"),
        (
            "move",
            "render/orc (number 2) differs.\n  its pos was (1.0, 0.0, 0.0), and is now (101.0,",
        ),
        ("turn", "its hpr was (1.0, 0.0, 0.0), and is now (1.5, 0.0, 0.0)"),
        ("hide", "it was shown, and is now hidden"),
        ("grow", "the node render/orc (number 2)/wart <id> (number 2) is extra."),
        ("label", "its text was '1', and is now '101'"),
        ("event", "'shout' differs.\n  recorded: sent with [1, render/orc (orc number 2)]"),
        ("a class", "what was Heal(amount=5, note=0), and is now Poison(amount=5, note=0)"),
    ],
)
def test_what_a_report_says(folder, what, text):
    assert text in report(folder, game_of([(what, 1)]), game_of([(what, 1)], 0))


def test_a_busy_world_is_compared_within_a_second_and_at_its_end(folder):
    def game(wrong_from):
        def play(scene):
            nodes = [scene.base.render.attach_new_node("ant") for _ in range(1500)]
            for frame in range(1, 90):
                for node in nodes:
                    node.set_x(frame)
                nodes[700].set_y(frame >= wrong_from)
                step()

        return play

    assert 20 <= int(report(folder, game(99), game(20)).split()[1].rstrip(":")) < 80
    assert "ant (number 701) differs" in report(folder, game(99), game(89))


def test_what_stands_still_is_not_visited(dx_base):
    level, hero = (dx_base.render.attach_new_node(name) for name in ("level", "hero"))
    for _ in range(1000):
        level.attach_new_node("rock")
    (world := GraphScanner(str)).changes()
    hero.set_x(1)
    assert len(world.changes().appearances) == 1 and world.visits < 20


def test_the_report_names_the_interceptors(folder):
    def game(factor, verdict=None):
        class Shield(MessageAwareComponent):
            @intercepts(Damage)
            def halve(self, damage):
                return Damage(damage.amount * factor)

        def play(scene):
            hero = scene.attach(scene.base.render.attach_new_node("hero"), Shield())
            token = MessageRegistrationToken()
            token.register(Damage, lambda damage: Note(damage.amount).emit(), target=ANY)
            token.register_interceptor(Damage, lambda: verdict, target=ANY, priority=-1)
            Damage(10).emit_at(hero)
            Note("over").emit()

        return play

    assert "Shield.halve replaced it with Damage(amount=20)" in report(folder, game(1), game(2))
    assert "it with Damage(amount=10)\n  now:      <lambda> cancelled it" in report(
        folder, game(1), game(1, False)
    )
    assert "<lambda> redirected it to 'render'" in report(
        folder, game(1), game(1, Redirect("render"))
    )


@pytest.mark.parametrize(
    ("gap", "shift", "is_blamed"), [(1, 0.001, True), (1, 0, False), (9, 0.001, False)]
)
def test_a_pusher_is_blamed_if_it_pushed_a_node_that_differs(folder, gap, shift, is_blamed):
    def game(x, points):
        def play(scene):
            pusher, traverser = CollisionHandlerPusher(), CollisionTraverser()
            for place in (x, gap):
                (node := scene.base.render.attach_new_node(CollisionNode("one"))).set_x(place)
                node.node().add_solid(CollisionSphere(0, 0, 0, 1))
                pusher.add_collider(node, node)
                traverser.add_collider(node, pusher)
            traverser.traverse(scene.base.render)
            step()
            Note(points).emit()

        return play

    said = report(folder, game(0, 1), game(shift, 2))
    assert "was 1, and is now 2" in said and ("memory addresses" in said) is is_blamed


def test_the_time_is_input_even_to_a_loop_that_waits(folder):
    def play(scene):
        step()
        end, reads = time.monotonic() + 0.02, 0
        while time.monotonic() < end:
            reads += 1
        Note([reads, time.time_ns(), time.perf_counter()]).emit()

    original = time.time
    assert report(folder, play) == "" and time.time is original
    assert max(folder.iterdir(), key=lambda file: int(file.name)).stat().st_size < 20_000


def test_a_thread_posts_exactly_or_the_recording_stops(folder):
    def posting(make):
        def play(scene):
            MessageRegistrationToken().register(Damage, lambda: None, target=ANY)
            scene.attach(scene.base.render).token.register(
                Note, lambda note: scene.base.messenger.send("got", [repr(note)])
            )
            (thread := threading.Thread(target=lambda: scene.bus.post(Note(make())))).start()
            thread.join()
            step(2)

        return play

    assert report(folder, posting(lambda: {(1, 2): {3}}), posting(lambda: "live")) == ""
    with new_game() as (scene, _), record(folder / "999999") as recorder:
        posting(lambda: NodePath("a loaded model"))(scene)
    assert "a loaded model is not in the scene" in recorder.refusal
    (folder / "999999").unlink()


def test_an_invitation_on_the_screen_is_not_in_the_file(tmp_path):
    keys = []

    def play(scene):
        with Host(Protocol()) as host:
            keys.append(key := host.invitation.partition("/")[2])
            DirectLabel(text=f"Join {host.invitation}")
            Note([*host.invitation.split("/"), key[:32] + "\n" + key[32:]]).emit()
            step()

    assert report(tmp_path, play) == ""
    data, unpack, plain = next(tmp_path.iterdir()).read_bytes()[17:], zlib.decompressobj(), b""
    while data:
        size = int.from_bytes(data[:4], "little")
        plain, data = plain + unpack.decompress(data[20 : 20 + size]), data[20 + size :]
    assert b"Join <hidden>" in plain and keys[0][:16].encode() not in plain


@pytest.mark.parametrize(
    "make", [lambda n: DirectEntry(initialText=str(n)), lambda n: DirectWaitBar(value=n)]
)
def test_what_a_widget_shows(folder, make):
    assert "its text was" in report(folder, *(lambda _, n=n: (make(n), step()) for n in (1, 2)))


def test_a_renamed_script_gets_its_times(folder):
    def script(name):
        return lambda scene: eval(compile("Note(time.time()).emit()", name, "eval"))

    assert report(folder, script("game.py"), script("copy.py")) == ""


def test_what_the_engine_writes_is_put_back_and_a_changed_file_is_named(tmp_path):
    (files := tmp_path / "files").mkdir()
    bam, png, score = (files / name for name in ("level.bam", "map.png", "score"))

    def play(scene):
        Note(score.read_text()).emit()
        scene.base.render.write_bam_file(Filename.from_os_specific(str(bam)))
        PNMImage(2, 2).write(png)
        with engines.open(str(score), "w") as file:
            file.write("the tester's")
        step()

    score.write_text("0")
    with new_game() as (scene, _), record(tmp_path / "a"):
        time.sleep(0.02)  # a file's time is coarse
        play(scene)
    for file in (bam, png, score):
        file.write_text("mine")
    named = pytest.raises(ReplayDifference, match=r"has read .*score, which has changed")
    with new_game() as (scene, _), named, replay(tmp_path / "a"):
        play(scene)
    assert [file.read_bytes() for file in (bam, png, score)] == [b"mine"] * 3


def test_a_file_that_the_game_wrote_before_reading_it_is_not_blamed(folder):
    def game(points):
        def play(scene):
            time.sleep(0.02)
            (folder / "scratch").write_text("the same in each run")
            Note([(folder / "scratch").read_text(), points]).emit()

        return play

    said = report(folder, game(1), game(2))
    assert "differs" in said and "scratch" not in said

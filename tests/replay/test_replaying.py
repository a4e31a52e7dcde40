import gc
import sys
import threading
import time
import weakref
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from direct.actor.Actor import Actor
from panda3d.core import ClockObject, Event, EventParameter, EventQueue

from dxmessaging import ANY, MessageRegistrationToken, MessagingError, UntargetedMessage
from dxmessaging.diagnostics import trace
from panda_bridge import Inspector, MessageAwareComponent
from panda_bridge.replay import ReplayDifference, record, replay
from pytest_dxmessaging import MessageRecorder, ReplayFixture
from tests.messages import Damage
from tests.replay import game
from tests.replay.conftest import new_game, play_everything
from tests.replay.game import Blow, Hero, Note

HERE = Path(__file__).parent


def replayed(file, build=game.build, **options):
    with new_game() as (scene, _):
        heard = MessageRecorder(scene.bus)
        return ReplayFixture(HERE)(file, build=lambda: build(scene), **options), heard


def test_every_kind_of_input_comes_back(recorded):
    playing, heard = replayed(recorded())
    notes = [note.what for note in heard.of(Note)]
    assert "go" in notes and "hi" in notes and (1000, 500) in notes
    assert len(heard.of(Blow)) == 5 and len(heard.of(game.Loaded)) == 1
    assert playing.frames == playing.total_frames > 35 and playing.messages > 25
    assert str(playing) == f"{playing.frames} frames and {playing.messages} messages matched."


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_plays_into_a_built_scene(dx_replay, dx_scene, version):
    hero = game.build(dx_scene)
    assert (playing := dx_replay(f"version-{version}.replay")).messages > 25 and hero.health < 80
    assert ("no scene graph" in str(playing)) == (version == 1)


def test_a_changed_handler_is_reported_at_its_first_effect(recorded, monkeypatch):
    file = recorded()
    monkeypatch.setattr(Hero, "armour", 2)
    with pytest.raises(ReplayDifference) as raised:
        replayed(file)
    frame, then, now, field, causes, blow, wounded = str(raised.value).splitlines()
    assert frame == "Frame 1: message 2 differs." and causes == "Its causes:"
    left = int(field.split()[2].rstrip(","))
    assert field == f"  left was {left}, and is now {left + 2}"
    assert f"Wounded(left={left}, " in then and f"Wounded(left={left + 2}, " in now
    assert "from render/hero, sent by Hero.take (game.py:" in now
    assert blow.startswith("  Blow(") and wounded.startswith("    Wounded(")
    assert "unchecked" in str(replayed(file, check=False)[0])


@pytest.mark.parametrize("change", ["is missing", "is extra"])
def test_missing_and_extra(recorded, change):
    def with_echo(scene):
        hero = game.build(scene)
        hero.token.register(Blow, lambda: Note("ouch").emit(), target=ANY, priority=-1)

    first, second = (with_echo, game.build) if "missing" in change else (game.build, with_echo)
    with pytest.raises(ReplayDifference, match=rf"(?s)Frame 1: message 3 {change}.*ouch.*Blow"):
        replayed(recorded(build=first), second)


def test_a_crash_is_raised_again_until_it_is_fixed(recorded, monkeypatch):
    def play(scene, hands):
        hands.tap("space")
        with pytest.raises(ZeroDivisionError):
            hands.tap("x")

    file = recorded(play)
    with pytest.raises(ZeroDivisionError):
        replayed(file)
    monkeypatch.setattr(Hero, "crash", lambda self: self.emit(Note("fine")))
    assert "raised ZeroDivisionError('division by zero') there" in str(replayed(file)[0])


def test_until_and_live_input_and_live_posts(recorded):
    def meddling(scene):
        hero = game.build(scene)
        scene.base.win.get_input_device(0).button_down("space")
        thread = threading.Thread(target=lambda: scene.bus.post(Blow(9), target=hero))
        thread.start()
        thread.join()

    assert str(replayed(recorded(), meddling, until=7)[0]).startswith("7 of ")


def test_the_inspector_and_a_trace_leave_no_mark(recorded):
    def play(scene, hands):
        inspector = Inspector(scene)
        hands.tap("space")
        with trace():
            for key in ("f1", "f7", "f6", "f6"):
                hands.tap(key)
            hands.click("hero")
            assert inspector.selected is not None
            inspector.paused, inspector.speed = False, 0.25
            for _ in range(9):
                hands.tap("space")
            inspector.visible = False
        play_everything(scene, hands)

    playing, heard = replayed(recorded(play))
    assert playing.frames == playing.total_frames and len(heard.of(Blow)) == 15


def test_the_real_clock_with_long_frames_and_frames_drawn_by_hand(recorded):
    def build(scene):
        hero = game.build(scene)
        hero.accept("b", lambda: [time.sleep(0.15), scene.base.graphicsEngine.render_frame()])
        hero.call_every(0.01, lambda: Note(ClockObject.get_global_clock().dt).emit())

    def play(scene, hands):
        ClockObject.get_global_clock().mode = ClockObject.M_normal
        hands._step = scene.base.taskMgr.step
        for key in "bdb":
            hands.tap(key)
        assert 0.2 <= scene.time < 0.28

    assert replayed(recorded(play, build), build)[0].messages > 20


def test_a_post_for_what_dies_before_the_flush(recorded):
    def build(scene):
        hero = game.build(scene)
        MessageRegistrationToken().register(Damage, lambda _, at: Note(at.name).emit(), target=ANY)
        twins = [scene.attach(scene.base.render.attach_new_node("twin")) for _ in range(3)]
        twins[1].token.register(Damage, lambda: Note("second").emit(), target=twins[1])

        def post():
            for twin in twins[1:]:
                thread = threading.Thread(target=lambda: scene.bus.post(Damage(), target=twin))  # noqa: B023
                thread.start()
                thread.join()
            twins[2].destroy()

        hero.accept("k", post)

    _, heard = replayed(recorded(lambda _, hands: hands.tap("k"), build), build)
    assert [note.what for note in heard.of(Note)][1:] == ["second", "twin", "twin"]


def test_any_message_can_be_compared_in_bounded_time(recorded):
    @dataclass
    class Tile(MessageAwareComponent):
        neighbours: list

    class Odd(UntargetedMessage):
        def __init__(self, value):
            self.value = value

    def build(scene):
        loop = []
        loop += [loop] * 50
        tiles = []
        tiles += [Tile(tiles) for _ in range(50)]
        values = (float("nan"), "\ud800", 10**500, loop, tiles, {object(): 1, object(): 2}, b"\xff")
        for value in (*values, scene, scene.base.render.get_mat(), lambda: 0, range(10**9)):
            Odd(value).emit()

    assert replayed(recorded(lambda *_: None, build), build)[0].messages == 11


@pytest.mark.parametrize("cause", ["is not data", "bus.post instead"])
def test_what_cannot_be_recorded_is_refused_and_the_game_goes_on(tmp_path, capsys, cause):
    @dataclass
    class Handle(UntargetedMessage):
        lock: type(threading.Lock())

    with new_game() as (scene, hands), record(tmp_path / "a") as recorder:
        hero = game.build(scene)
        hands.tap("space")
        send = scene.bus.post if "data" in cause else scene.bus.emit
        thread = threading.Thread(target=send, args=[Handle(threading.Lock())])
        thread.start()
        thread.join()
        health = hero.health
        for _ in range(2):
            hands.tap("space")
        assert hero.health <= health - 10
    assert cause in recorder.refusal and cause in capsys.readouterr().err
    assert cause in str(replayed(tmp_path / "a")[0])


def test_one_at_a_time_and_nothing_is_left(recorded, tmp_path):
    from direct.task.Task import TaskManager

    step, threads, file = TaskManager.step, threading.active_count(), recorded()
    with replay(file, check=False), pytest.raises(MessagingError, match="already under way"):
        record(tmp_path / "b")
    assert TaskManager.step is step and threading.active_count() == threads
    assert not (tmp_path / "b").exists()
    with pytest.raises(ReplayDifference, match=r"set-up: message 1 is missing"), replay(file):
        pass


def test_an_actors_joints_move_as_they_would_in_a_window(dx_input, dx_base, dx_step):
    panda = Actor("models/panda-model", {"walk": "models/panda-walk4"})
    panda.reparent_to(dx_base.render)
    panda.set_pos_hpr_scale((0, 30, 0), 0, 0.005)
    foot = panda.exposeJoint(None, "modelRoot", "Bone_lf_foot")
    panda.loop("walk")
    assert len({(dx_step(5), foot.get_y())[1] for _ in range(4)}) == 4


def test_a_background_load_ends_in_the_same_frame(recorded):
    def build(scene):
        def load():
            scene.base.loader.load_model("models/panda", callback=lambda model: Note("in").emit())

        game.build(scene).accept("b", load)

    file = recorded(lambda _, hands: [hands.tap(key) for key in "bzzz"], build)
    assert Note("in") in replayed(file, build)[1].of(Note)


@pytest.mark.parametrize("values", [(5_000_000_000, 9_000_000_000), ("0xff0000", "0x00ff00")])
def test_what_only_looks_like_an_address_counts(recorded, values):
    old, new = (lambda scene, value=value: Note(value).emit() for value in values)
    with pytest.raises(ReplayDifference, match="what was"):
        replayed(recorded(lambda *_: None, old), new)


@pytest.mark.parametrize("check", [True, False])
def test_a_fatal_exit_is_no_success(recorded, check):
    def build(scene):
        game.build(scene).accept("d", lambda: sys.exit("no level"))

    with pytest.raises(ReplayDifference, match=r"no level|is missing"):
        replayed(recorded(), build, check=check)


def test_a_breakpoint_does_not_hold_a_replay_that_nobody_sees(recorded):
    def build(scene):
        game.build(scene)
        Inspector(scene).break_on("Blow")

    playing, _ = replayed(recorded(), build)
    assert playing.frames == playing.total_frames


def test_a_game_that_has_ended_is_freed(recorded):
    file, bases = recorded(), weakref.WeakSet()

    def build(scene):
        bases.add(scene.base)
        game.build(scene)

    for _ in range(5):
        replayed(file, build)
    gc.collect()
    assert len(bases) <= 1


def test_a_replay_leaves_the_frame_cap_as_it_was(recorded):
    file = recorded(lambda scene, hands: hands.tap("space"))
    with new_game() as (scene, _):
        clock = ClockObject.get_global_clock()
        clock.set_frame_rate(50)
        ReplayFixture(HERE)(file, build=lambda: game.build(scene))
        clock.tick()
        assert clock.dt == pytest.approx(1 / 50)


def test_emoji_and_an_input_method_reach_the_game_whoever_looks_on(tmp_path):
    def play(look_on, is_live=True):
        heard = []
        with new_game() as (scene, _), suppress(SystemExit), look_on(scene):
            base, device = scene.base, scene.base.win.get_input_device(0)
            base.buttonThrowers[0].node().set_candidate_event("text")
            base.buttonThrowers[0].node().set_keystroke_event("text")
            base.accept("text", lambda *values: heard.append(values))
            if is_live:
                for unit in (ord("a"), 0xD83D, 0xDE00):
                    device.keystroke(unit)
                device.candidate("か 1\nな\ud83d", 1, 2, 3)
            base.taskMgr.step()
        return heard

    plain, file = play(nullcontext), tmp_path / "a.replay"
    assert len(plain) == 4 and plain[-1] == ("か 1\nな\ud83d",)
    assert play(lambda scene: closing(Inspector(scene))) == plain
    assert play(lambda scene: record(file)) == plain
    assert play(lambda scene: replay(file), is_live=False) == plain


def test_a_live_window_event_from_before_the_first_frame_is_not_heard(recorded):
    def build(scene):
        game.build(scene)
        scene.attach(scene.base.render, listener := MessageAwareComponent())
        listener.accept("window-event", lambda window: Note("window").emit())

    def build_as_the_system_reports(scene):
        build(scene)
        event = Event("window-event")
        event.add_parameter(EventParameter(scene.base.win))
        EventQueue.get_global_event_queue().queue_event(event)

    file = recorded(lambda scene, hands: hands.tap("space"), build)
    assert replayed(file, build_as_the_system_reports)[0].frames == 2

"""Owned work goes on after a load, or `save_game` names what it cannot hold."""

import json
import traceback
from dataclasses import dataclass, field
from itertools import cycle
from random import Random

import pytest
from direct.actor.Actor import Actor
from direct.gui.OnscreenText import OnscreenText
from direct.interval.IntervalGlobal import (
    Func,
    LerpFunc,
    LerpTexOffsetInterval,
    ProjectileInterval,
    Sequence,
    SoundInterval,
    Wait,
)
from direct.task import Task
from panda3d.core import Point3

from dxmessaging import ANY, BroadcastMessage, UntargetedMessage, retained
from panda_bridge import MessageAwareComponent, SaveError, handles
from tests.messages import Died


class Dawn(UntargetedMessage):
    pass


@dataclass
class Keys:
    down: list = field(default_factory=list)

    def press(self):
        self.down.append("w")


@dataclass
class Npc(MessageAwareComponent):
    diary: list = field(default_factory=list)

    def say(self, *words):
        self.diary.append(words[0] if len(words) == 1 else words)


def test_a_traceback_and_a_description_show_the_games_own_line(game, step):
    class Thief(Npc):
        async def steal(self):
            await self.sleep(1)
            raise KeyError("lock")

    thief = game.one(Thief)
    thief.job = thief.start_coroutine(thief.steal())
    before = str(thief.job)
    assert str(game.again(Thief).job) == before and "test_work.py:" in before
    with pytest.raises(KeyError) as caught:
        step(seconds=2)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.name, last.line) == ("steal", 'raise KeyError("lock")')


def test_it_goes_on_in_except_and_finally_blocks(game, step):
    class Guard(Npc):
        async def watch(self):
            try:
                try:
                    await self.wait_for(Dawn, timeout=0.5)
                except TimeoutError:
                    await self.sleep(1)
                    raise
                finally:
                    self.say("finally")
            except TimeoutError as error:
                await self.sleep(1)
                self.say(str(error))

    (guard := game.one(Guard)).start_coroutine(guard.watch())
    for _ in range(6):
        step(dt=0.5)
        guard = game.again(Guard)
    assert guard.diary == ["finally", "No Dawn came within 0.5 seconds."]


def test_loops_over_nodes_a_cycle_and_a_list_that_grows(game, step):
    class Walker(Npc):
        def awake(self):
            self.route = ["a", "b"]
            for name in "xy":
                self.node.attach_new_node(name)

        async def walk(self):
            for child in self.node.get_children():
                await self.next_frame()
                self.say(child.name)
            for stop in self.route:
                await self.next_frame()
                self.route += ["c"] * (stop == "b")
            for stop in cycle(self.route):
                await self.next_frame()
                self.say(stop)

    (walker := game.one(Walker)).start_coroutine(walker.walk())
    for _ in range(12):
        step()
        walker = game.again(Walker)
    assert "".join(walker.diary) == "xyabcabca"


class Unsavable(Npc):
    async def with_a_generator(self):
        numbers = (n for n in range(3))
        await self.sleep(1)
        self.say(next(numbers))

    async def with_a_future(self):
        await Task.pause(1)

    async def in_an_expression(self):
        self.say(await self.sleep(1))

    async def with_a_label(self):
        label = OnscreenText("hello")
        await self.sleep(1)
        label.destroy()

    async def with_the_engines_interval(self):
        (move := self.node.posInterval(9, Point3(1))).start()
        try:
            await self.sleep(1)
        finally:
            move.pause()

    async def with_a_dead_generator(self):
        numbers = (n for n in range(3))
        self.say(next(numbers))
        await self.sleep(1)
        numbers = 5
        self.say(numbers)

    def scroll(self):
        self.play_interval(LerpTexOffsetInterval(self.node, 1, (1, 0)))


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("with_a_generator", "`numbers` holds a generator. Loop over a list"),
        ("with_a_future", "it awaits the engine"),
        ("in_an_expression", "on a line of its own"),
        ("with_a_label", "`label` holds a OnscreenText. Keep that in an attribute"),
        ("with_the_engines_interval", "self.play_interval"),
        ("scroll", "LerpTexOffsetInterval"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*interval that no component owned")
def test_what_cannot_be_held_is_named_and_may_be_dropped(game, step, monkeypatch, method, words):
    npc = game.one(Unsavable)
    if coroutine := getattr(npc, method)():
        npc.start_coroutine(coroutine)
    with pytest.raises(SaveError) as caught:
        game.save()
    (fault,) = caught.value.faults
    assert words in fault and f"Unsavable.{method}" in fault and "test_work.py:" in fault
    assert f"not_saved = ({method!r},)" in fault
    monkeypatch.setattr(Unsavable, "not_saved", (method,), raising=False)
    npc = game.again(Unsavable)
    step(seconds=2)
    assert npc.diary == []


def test_a_variable_that_is_never_read_again_is_left_out(game, step):
    (npc := game.one(Unsavable)).start_coroutine(npc.with_a_dead_generator())
    npc = game.again(Unsavable)
    step(seconds=1.1)
    assert npc.diary == [0, 5]


def test_what_start_began_and_cannot_be_held_begins_again_with_all_that_it_began(game, step):
    class Bard(Npc):
        async def start(self):
            verses = (n for n in range(9))
            await self.sleep(1)
            self.call_every(1, self.say, "drum")
            with self.slow_scene(1):
                for verse in verses:
                    await self.sleep(1)
                    self.say(verse)

    game.one(Bard)
    step(2, dt=1)
    bard = game.again(Bard)
    step(3, dt=1)
    assert bard.diary == ["drum", 0, "drum", 0, "drum", 1]


def test_an_engine_object_is_found_by_its_attribute_and_an_interval_is_put_back(game, step):
    class Dancer(Npc):
        def awake(self):
            self.sounds = {"hum": self.scene.base.loader.load_sfx("models/audio/sfx/GUI_click.wav")}
            self.model = Actor("models/panda-model", {"walk": "models/panda-walk4"})
            self.model.reparent_to(self.node)
            self.move = None

        async def dance(self):
            sound, model = self.sounds["hum"], self.model
            walk = model.actorInterval("walk", playRate=-0.5, startFrame=3)
            self.move = Sequence(SoundInterval(sound, duration=1), walk, Func(model.loop, "walk"))
            await self.move
            self.say(sound is self.sounds["hum"], model is self.model, model.getCurrentAnim())

    (dancer := game.one(Dancer)).start_coroutine(dancer.dance())
    step(8, dt=0.25)
    data = game.save()
    step(dt=0.25)
    frame = dancer.model.getCurrentFrame("walk")
    game.load(data)
    step(dt=0.25)
    dancer = game.scene.component(Dancer)
    assert dancer.model.getCurrentFrame("walk") == frame > 3 and dancer.move.get_t() == 2.25
    dancer.move.pause()
    dancer = game.again(Dancer)
    step(seconds=9, dt=0.25)
    assert dancer.diary == []
    dancer.move.resume()
    step(seconds=9, dt=0.25)
    assert dancer.diary == [(True, True, "walk")]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: n.quatInterval(1, hpr=(170, 20, 0), blendType="easeOut"),
        lambda n: n.posHprScaleInterval(1, (3, 0, 0), (720, 0, 0), 2, other=n.get_top()),
        lambda n: n.colorScaleInterval(1, (1, 0, 0, 0.5), (1, 1, 1, 1)),
        lambda n: ProjectileInterval(n, startPos=n.get_pos(), endPos=Point3(9, 0, 0), duration=1),
        lambda n: Sequence(n.posInterval(0.4, (1, 0, 0), fluid=1), n.posInterval(0.3, (0, 4, 0))),
        lambda n: LerpFunc(n.set_z, 0.7, 1, 5, "easeIn"),
    ],
)
@pytest.mark.parametrize("rate", [1, -0.5])
def test_an_interval_stays_on_its_track(game, step, make, rate):
    def poses(between):
        npc, seen = game.one(Npc), []
        npc.node.set_pos(1, 2, 3)
        (interval := make(npc.node)).setPlayRate(rate)
        npc.play_interval(interval, loop=True)
        for _ in range(15):
            step(dt=0.125)
            node = game.scene.component(Npc).node
            seen += [*node.get_pos(), *node.get_quat(), *node.get_color_scale()]
            seen += node.get_prev_transform().get_pos()
            between()
        game.scene.component(Npc).node.remove_node()
        return seen

    assert poses(game.again) == pytest.approx(poses(game.save), abs=1e-4)


def test_a_save_in_a_sequence_makes_each_call_once(game, step):
    files = []

    class Director(Npc):
        def checkpoint(self):
            files.append(game.save())

        def play(self):
            calls = Func(self.say, 1), Func(self.checkpoint), Func(self.say, 2)
            self.play_interval(Sequence(Wait(1), *calls, Wait(1), Func(self.say, 3)))

    game.one(Director).play()
    step(seconds=3)
    game.load(files[0])
    step(seconds=3)
    assert game.scene.component(Director).diary == [1, 2, 3] and len(files) == 1


class TestTheCallerOfSaveGame:
    def test_it_ends_there_with_its_holds_and_its_waiter_goes_on(self, game, step):
        files = []

        class Bed(Npc):
            async def night(self):
                await self.start_coroutine(self.rest())
                self.say("morning")

            async def rest(self):
                await self.next_frame()
                with self.pause_scene():
                    files.append(game.save())
                    await self.sleep(1, real_time=True)
                self.say("rested")

        (bed := game.one(Bed)).start_coroutine(bed.night())
        step()
        game.load(files[0])
        step(seconds=2)
        assert game.scene.component(Bed).diary == ["morning"] and not game.scene.paused

    def test_a_loop_that_start_began_begins_again(self, game, step):
        files = []

        class Autosave(Npc):
            async def start(self):
                while True:
                    await self.sleep(1)
                    files.append(game.save())

        game.one(Autosave)
        step(dt=1)
        game.load(files[0])
        step(2, dt=1)
        assert len(files) == 3

    def test_one_that_only_led_to_it_and_has_more_to_do_is_refused(self, game, step):
        class Sun(Npc):
            @handles(Dawn)
            def autosave(self):
                game.save()

            async def shine(self, days):
                for _ in range(days):
                    await self.sleep(1)
                    self.emit(Dawn())

            async def rise_once(self):
                self.emit(Dawn())

        (sun := game.one(Sun)).start_coroutine(sun.rise_once())
        sun.start_coroutine(sun.shine(2))
        with pytest.raises(SaveError, match=r"Sun\.shine \(test_work.py:\d+\).* posted message"):
            step(dt=1)


class TestListenersAndKeys:
    def test_a_rebound_key_is_kept_and_a_cancelled_one_stays_cancelled(self, game):
        settings = {"jump": "space"}

        class Hero(Npc):
            def awake(self):
                self.keys = Keys()
                self.accept(settings["jump"], self.say, "jump")
                self.accept("w", self.keys.press)
                self.tutorial = self.accept("h", self.help)

            def help(self):
                self.say("help")

        (hero := game.one(Hero)).tutorial.cancel()
        hero.accept("e", lambda: hero.say("use"))
        data = game.save()
        settings["jump"] = "j"
        for _ in range(2):
            game.load(data)
            data = game.save()
        for event in ("space", "j", "h", "e", "w"):
            game.scene.base.messenger.send(event)
        hero = game.scene.component(Hero)
        assert hero.diary == ["jump", "use"] and hero.keys.down == ["w"]

    @pytest.mark.parametrize("is_still_down", [False, True])
    def test_a_key_that_was_held_is_released_unless_it_still_is(self, game, step, is_still_down):
        class Hero(Npc):
            def awake(self):
                self.accept("w", self.diary.append, "w")
                self.accept("w-up", self.diary.remove, "w")

        game.one(Hero)
        game.scene.base.messenger.send("w")
        data = game.save()
        if not is_still_down:
            game.scene.base.messenger.send("w-up")
        game.load(data)
        step()
        assert game.scene.component(Hero).diary == ["w"] * is_still_down

    def test_a_listener_keeps_its_turn_its_registration_and_its_token(self, game):
        class Ears(Npc):
            @handles(Died, source=ANY)
            def declared(self):
                self.say("declared")

        first = game.one(Npc)
        first.ticket = first.token.register(Died, first.say, source=ANY)
        first.token.disable()
        game.one(Ears).diary = first.diary
        game.again()
        first = game.scene.components(Npc)[0]
        Died().emit_from(first.node)
        first.token.enable()
        Died().emit_from(first.node)
        first.ticket.remove()
        Died().emit_from(first.node)
        heard = ["registered" if isinstance(each, Died) else each for each in first.diary]
        assert heard == ["declared", "registered", "declared", "declared"]

    def test_a_handler_of_retained_news_does_not_double_its_work(self, game, step):
        @retained
        class Night(UntargetedMessage):
            pass

        class Owl(Npc):
            @handles(Night)
            def wake(self):
                self.accept("x", self.say, "x")
                self.call_later(1, self.say, "hoot")

        game.one(Owl)
        Night().emit()
        owl = game.again(Owl)
        game.scene.base.messenger.send("x")
        step(seconds=2)
        assert owl.diary == ["x", "hoot"]


class TestMessagesOnTheirWay:
    def test_a_post_from_a_dead_source_reaches_those_who_listened_there(self, game, step, log):
        class Hunter(Npc):
            async def hunt(self, prey):
                self.token.register(Died, lambda: self.say("registered"), source=prey)
                await self.wait_for(Died, source=prey)
                self.say("awaited")

        prey, hunter = game.spawn("prey"), game.one(Hunter)
        game.scene.attach(game.render).token.register(Died, log.append, source=ANY)
        hunter.start_coroutine(hunter.hunt(prey))
        game.scene.bus.post(Died(), source=prey)
        prey.remove_node()
        game.again()
        hunter, _ = game.again(Hunter), log.clear()
        step()
        assert hunter.diary == ["registered", "awaited"] and log == []

    @pytest.mark.parametrize("cls", [Dawn, retained(type("Day", (BroadcastMessage,), {}))])
    def test_an_emit_goes_on_for_those_who_had_yet_to_hear_it(self, game, step, cls):
        files, address = [], {} if cls is Dawn else {"source": ANY}

        class Crop(Npc):
            @handles(cls, **address)
            def grow(self):
                self.say("grown")
                if self.node.name == "saver" and not files:
                    files.append(game.save())

        nodes = [game.spawn(name, Crop) for name in ("early", "saver", "late")]
        cls().emit() if cls is Dawn else cls().emit_from(nodes[0])
        game.load(files[0])
        step(2)
        assert [each.diary for each in game.scene.components(Crop)] == [["grown"]] * 3


def test_a_spawn_may_run_a_coroutine_of_a_huds(game, step):
    class Hud(Npc):
        async def fade(self):
            with self.slow_scene(0.5):
                await self.sleep(1)
            self.say("faded")

    class Door(Npc):
        async def enter(self):
            await self.scene.component(Hud).fade()
            self.say("through")

    game.scene.attach(game.scene.base.aspect2d, hud := Hud())
    (door := game.one(Door)).start_coroutine(door.enter())
    step(dt=1)
    door = game.again(Door)
    step(dt=0.9)
    assert hud.diary == []
    step(dt=0.2)
    assert (hud.diary, door.diary) == (["faded"], ["through"])


def test_a_stored_rooms_work_stands_still_and_goes_on(game, step):
    class Drip(Npc):
        async def start(self):
            for number in range(3):
                await self.sleep(1)
                self.say(number)

    room = game.one(Drip).node
    step(3, dt=0.5)
    data = game.save(only=room)
    room.remove_node()
    step(seconds=5)
    game.load(data)
    step(dt=0.5)
    assert game.scene.component(Drip).diary == [0, 1]


class TestPatches:
    SOURCE = """
class Smith(Npc):
    async def work(self, price):
        self.diary.append("begin")
        with self.slow_scene(0.5):
            await self.next_frame()
            self.call_later(2, lambda: self.say("lambda"))
            spare = 7
            await self.hammer()
        self.say("done", price)

    async def hammer(self):
        for blow in range(2):
            await self.sleep(0.5)
            self.say(blow)
"""

    @pytest.mark.parametrize(
        ("old", "new", "diary"),
        [
            ("range(2)", "range(9)", [1, ("done", 5), "lambda"]),
            ('"done", price', '"done", price + 1', [1, ("done", 6), "lambda"]),
            (
                "self.say(blow)",
                "self.say(blow); await self.sleep(0)",
                [0, 1, ("done", 5), "lambda"],
            ),
            ("spare = 7", "spare = 7; await self.sleep(0)", [0, 1, ("done", 5), "lambda"]),
            ('"done", price', '"done", spare', [0, 1, ("done", 7), "lambda"]),
            ("spare = 7", "spare = 7; (lambda: self.diary)()", [1, ("done", 5), "lambda"]),
        ],
    )
    def test_a_coroutine_keeps_its_place_or_begins_again(self, game, step, caplog, old, new, diary):
        def spawn(source):
            exec(source, globals())
            game.scene.kinds["smith"] = lambda: game.scene.attach(
                game.render.attach_new_node("smith"), globals()["Smith"]()
            )

        spawn(self.SOURCE)
        smith = game.scene.game_object(game.scene.spawn("smith")).components[0]
        smith.start_coroutine(smith.work(5))
        step(6, dt=0.25)
        data = json.loads(game.save())
        spawn(self.SOURCE.replace(old, new))
        with caplog.at_level("INFO", "dxmessaging"):
            game.load(data)
        step(seconds=9, dt=0.25)
        assert game.scene.component(Npc).diary == ["begin", 0, *diary]
        assert ("begins again" in caplog.text) is (diary[0] == 0)
        assert game.scene.time > 7  # so no hold is left


@pytest.mark.parametrize("wrap", [lambda lerp: lerp, Sequence], ids=["lerp", "sequence"])
def test_an_interval_that_no_component_owns_is_not_lost_silently(game, step, wrap):
    class Coin(MessageAwareComponent):
        def awake(self):
            self.spin = wrap(self.node.hprInterval(1, (360, 0, 0)))
            self.spin.loop()
            self.add_cleanup(self.spin.pause)

    game.one(Coin)
    slide = wrap(game.spawn("gate", MessageAwareComponent).posInterval(1, (0, 0, 5)))
    slide.start()
    step()
    with pytest.warns(RuntimeWarning, match="self.play") as caught:
        game.again()
    slide.pause()
    assert ["'gate'" in str(each.message) for each in caught] == [True]


def test_a_components_own_random_numbers_go_on(game):
    class Dealer(MessageAwareComponent):
        def awake(self):
            self.deck = self.same = Random(7)

    (dealer := game.one(Dealer)).deck.gauss(0, 1)
    loaded = game.again(Dealer)
    assert loaded.deck is loaded.same and loaded.deck.getstate() == dealer.deck.getstate()


def test_a_patched_coroutine_that_its_own_check_ends_is_not_lost_silently(game, step):
    class Orc(MessageAwareComponent):
        is_dying = False

        async def die(self):
            if not self.is_dying:
                self.is_dying = True
                await self.sleep(1)

    (orc := game.one(Orc)).start_coroutine(orc.die())
    data = json.loads(game.save())
    next(each for each in data["work"] if "frames" in each)["frames"][0]["shape"] = "older"
    with pytest.warns(RuntimeWarning, match=r"Orc\.die has changed.*on_load"):
        game.load(data)

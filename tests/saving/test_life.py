"""A load is an ordinary life, and the file has the last word."""

import json
import random
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from enum import Enum
from functools import partial

import pytest
from direct.actor.Actor import Actor
from direct.gui.DirectGui import DirectButton, OnscreenText
from panda3d import core

from dxmessaging import ANY, BroadcastMessage, TargetedMessage, UntargetedMessage, retained
from panda_bridge import (
    CollisionEnter,
    GameLoaded,
    MessageAwareComponent,
    SaveError,
    handles,
    load_game,
    save_game,
    watch_collisions,
)

pytestmark = pytest.mark.filterwarnings("error")
ROUTE = [1, 2]


class Box(MessageAwareComponent):
    pass


class Team(Enum):
    RED = 1


class Blast(TargetedMessage):
    pass


@retained
@dataclass(frozen=True)
class Score(BroadcastMessage):
    points: int


@retained(saved=False)
@dataclass(frozen=True)
class Volume(UntargetedMessage):
    level: int


@retained
class Quest(UntargetedMessage):
    pass


class Axe:
    @classmethod
    def forge(cls):
        pass


def chop():
    pass


def test_start_runs_inside_the_load_and_undoes_nothing(game, scene, step, log):
    class Hero(MessageAwareComponent):
        def start(self):
            log.append((scene.loading, getattr(self, "gold", None)))
            self.gold, self.pet = random.random(), scene.spawn("box")
            self.node.set_x(9), self.node.set_tag("new", "")
            self.game_object.add_component(Box())
            save_game(scene, "nowhere/at/all.save") if scene.loading else None

    game.spawn("box", Box).remove_node()
    hero = game.one(Hero)
    step()
    hero.gold = 500
    hero.node.set_x(1), hero.node.clear_tag("new")
    state, hero = random.getstate(), game.again(Hero)
    step()
    assert log == [(False, None), (True, 500)] and hero.gold == 500 and random.getstate() == state
    assert hero.pet == scene.find("box") and len(scene.components(Box)) == 2
    assert hero.node.get_x() == 1 and not hero.node.has_tag("new")


def test_what_a_load_spawns_and_removes_has_a_whole_life(game, scene, step, log):
    class Orc(MessageAwareComponent):
        def start(self):
            log.append(self)

        def on_destroy(self):
            log.remove(self)

    class Camp(MessageAwareComponent):
        def start(self):
            scene.spawn("orc")

    game.spawn("orc", lambda: Box()).remove_node()
    scene.kinds["orc"] = lambda: scene.attach(game.render.attach_new_node("orc"), Orc())
    game.one(Camp)
    step(2)
    orc = game.again(Orc)
    assert log == [orc]


def test_a_barrel_that_dies_again_kills_no_survivor(game, scene):
    class Barrel(MessageAwareComponent):
        def on_destroy(self):
            scene.emit_at_all(Blast(), "**/guard")

    class Guard(MessageAwareComponent):
        health = 2

        @handles(Blast)
        def hurt(self):
            self.health -= 1
            if not self.health:
                self.node.remove_node()

    def yard():
        node = game.render.attach_new_node("yard")
        scene.attach(node.attach_new_node("barrel"), Barrel())
        scene.attach(node.attach_new_node("guard"), Guard())
        return node

    scene.kinds["yard"] = yard
    scene.spawn("yard").find("barrel").remove_node()
    assert game.again(Guard).health == 1 and not scene.components(Barrel)


def test_a_parent_that_start_builds(game, scene, step):
    class Hero(MessageAwareComponent):
        def start(self):
            self.hand = self.node.attach_new_node(core.CardMaker("hand").generate())

    hero = game.one(Hero)
    step()
    game.spawn("sword", Box).reparent_to(hero.hand)
    hero = game.again(Hero)
    assert scene.find("hero/hand") == hero.hand == scene.component(Box).node.get_parent()


@pytest.mark.parametrize("cls", [set, list, deque, dict])
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_collection_is_filled_in_place(game, log, cls, is_shared):
    class Player(MessageAwareComponent):
        def awake(self):
            log.append(held := cls())
            self.held = held

    player = game.one(Player)
    player.held = saved = cls({"w": 1})
    player.other = player.held if is_shared else None
    player = game.again(Player)
    assert player.held is log[-1] and player.held == saved
    assert (player.other is player.held) is is_shared


def test_a_modules_table_is_not_filled_in_place(game):
    class Walker(MessageAwareComponent):
        def awake(self):
            self.route = ROUTE
            self.first = self.second = []

    walker = game.one(Walker)
    walker.route, walker.second = [3], [4]
    walker = game.again(Walker)
    assert (walker.route, ROUTE, walker.first, walker.second) == ([3], [1, 2], [], [4])


def test_the_games_own_classes_and_functions_are_values(game):
    box = game.one(Box)
    box.tools = [Axe, chop, Axe.forge, box.node.hide, ROUTE.append, Blast, print]
    box.bound = partial(chop, 1, by=box)
    new = game.again(Box)
    assert new.tools[:3] == [Axe, chop, Axe.forge] and new.tools[5:] == [Blast, print]
    assert new.tools[3].__self__ == new.node and new.tools[4].__self__ is ROUTE
    assert (new.bound.func, new.bound.args, new.bound.keywords) == (chop, (1,), {"by": new})


@pytest.mark.parametrize(
    "name",
    [
        {"global": "os:system"},
        {"global": f"{__name__}:subprocess.run"},
        {"global": f"{__name__}:save_game"},
        {"global": f"{__name__}:partial"},
        {"global": f"{__name__}:sys"},
        {"global": "antigravity:geohash"},
        {"global": "tests.saving.not_imported:main"},
        {"type": "subprocess:Popen"},
        {"type": "antigravity:Balloon"},
        {"builtin": "eval"},
        {"method": "write_bam_file", "on": "#1"},
        {"method": "writeBamFile", "on": "#1"},
        {"method": "__class__", "on": "#1"},
        {"method": "__subclasses__", "on": {"type": f"{__name__}:Axe"}},
        {"partial": [{"node": {"global": "os:system"}}, {"tuple": []}, {"dict": []}]},
    ],
    ids=str,
)
def test_a_file_names_nothing_else(game, name):
    box = game.one(Box)
    data, modules = json.loads(game.save()), set(sys.modules)
    data["spawns"][0]["objects"][""]["components"][0]["extra"] = {"tool": {"node": name}}
    with pytest.raises(SaveError, match=r"Box\.tool"):
        game.load(data)
    assert box.active and set(sys.modules) == modules


@pytest.mark.parametrize("source", [1, Team.RED, ("seat", 2)])
def test_news_from_a_plain_source_and_news_that_is_not_saved(game, scene, source):
    game.one(Box)
    Score(1).emit_from(source), Volume(1).emit()
    data = game.save()
    Score(9).emit_from(source), Score(9).emit_from(7), Volume(2).emit()
    game.load(data)
    assert scene.bus.latest(Score, source=source) == Score(1)
    assert (scene.bus.latest(Score, source=7), scene.bus.latest(Volume)) == (None, Volume(2))


class Hud(MessageAwareComponent):
    def awake(self):
        self.heard = []

    @handles(GameLoaded)
    @handles(Score, source=ANY)
    def hear(self, message):
        self.heard.append((message, self.scene.loading))


def test_a_hud_hears_of_the_load_and_then_the_news(game, scene):
    scene.attach(scene.base.aspect2d, hud := Hud())
    (box := game.one(Box)).broadcast(Score(1))
    room = game.save(only=box.node)
    hud.heard.clear()
    game.again()
    game.load(room)
    assert hud.heard == [(GameLoaded(), False), (Score(1), False), (Score(1), False)]


def test_a_hud_gets_the_old_news_back_after_a_failed_load(game, scene):
    class Hero(MessageAwareComponent):
        def awake(self):
            self.broadcast(Score(100)), Quest().emit()

    scene.attach(scene.base.aspect2d, hud := Hud())
    hero, _ = game.one(Hero), game.one(Box)
    data, scene.kinds["box"] = game.save(), lambda: 1 / 0
    hero.broadcast(Score(7)), scene.bus.forget(Quest)
    with pytest.raises(SaveError):
        game.load(data)
    assert hud.heard[-1][0] == Score(7) and scene.bus.latest(Quest) is None and not scene.loading


def test_posts_stay_with_the_game_that_made_them(game, scene, step, log):
    class Ear(MessageAwareComponent):
        @handles(Blast, target=ANY)
        def hear(self):
            log.append(self)

        def on_destroy(self):
            scene.bus.post(Blast(), target=1)

    old, data = game.one(Ear), game.save()
    scene.bus.post(Blast(), target=1)
    game.load(data)
    step()
    assert log == [old]


@pytest.mark.parametrize("owner", ["a spawn", "a GameObject", "nothing"])
@pytest.mark.parametrize("lit", ["render", "a sibling"])
def test_a_light_goes_with_its_owner(game, scene, owner, lit):
    target = game.render if lit == "render" else game.render.attach_new_node("floor")

    def torch():
        node = game.render.attach_new_node("torch")
        target.set_light(node.attach_new_node(core.PointLight("flame")))
        return node

    scene.kinds["torch"] = torch
    if owner == "a spawn":
        scene.spawn("torch")
        game.again()
        assert len(target.get_attrib(core.LightAttrib).on_lights) == 1
    else:
        scene.attach(torch()) if owner == "a GameObject" else torch()
    scene.find("torch").remove_node()
    assert target.has_attrib(core.LightAttrib) is (owner == "nothing")


def test_a_scene_with_nothing_spawned_is_not_saved(game, scene):
    scene.attach(game.render.attach_new_node("hero"), Box())
    with pytest.raises(SaveError, match=r"scene\.spawn"):
        game.save()


@pytest.mark.parametrize("is_game_object", [False, True])
@pytest.mark.parametrize("sort", ["TextNode", "OnscreenText", "DirectButton"])
def test_text_and_widgets(game, scene, sort, is_game_object):
    def label():
        if sort == "TextNode":
            node = game.render.attach_new_node(core.TextNode("label"))
        else:
            node = (OnscreenText if sort == "OnscreenText" else DirectButton)(text="hi")
            node.reparent_to(game.render), node.set_name("label")
        return scene.attach(node, Box()) if is_game_object else node

    scene.kinds["label"] = label
    core.NodePath.set_pos(scene.spawn("label"), 1, 2, 3)
    widgets = len(DirectButton.guiDict)
    game.again()
    assert scene.find("label").get_pos() == (1, 2, 3) and len(DirectButton.guiDict) == widgets


@pytest.mark.parametrize("is_game_object", [False, True])
@pytest.mark.parametrize("ending", ["a load", "cleanup", "remove_node"])
def test_a_plain_spawn_in_an_actors_hand(game, scene, ending, is_game_object):
    def hero():
        (actor := Actor("models/panda-model")).reparent_to(game.render)
        return scene.attach(actor, Box()) if is_game_object else actor

    scene.kinds.update(hero=hero, sword=lambda hand: hand.attach_new_node("sword"))
    actor = scene.spawn("hero")
    scene.spawn("sword", actor.expose_joint(None, "modelRoot", "Bone_lf_foot_nub"))
    game.again() if ending == "a load" else getattr(actor, ending)()
    game.again()
    assert len(scene.find_all("**/sword")) == (ending == "a load") and not actor.getPartNames()


def test_an_overlap_with_a_levels_own_watcher(game, scene, step):
    class Pool(MessageAwareComponent):
        splashes = 0

        def awake(self):
            self.traverser = core.CollisionTraverser()
            self.add_cleanup(watch_collisions(scene, self.traverser).close)

        @handles(CollisionEnter)
        def splash(self):
            self.splashes += 1

    def garden():
        node = game.render.attach_new_node("garden")
        for name, component in (("pool", pool := Pool()), ("hero", Box())):
            (solid := core.CollisionNode(name)).add_solid(core.CollisionSphere(0, 0, 0, 1))
            scene.attach(path := node.attach_new_node(solid), component)
        pool.traverser.add_collider(path, core.CollisionHandlerQueue())
        return node

    scene.kinds["garden"] = garden
    scene.spawn("garden")
    watch_collisions(scene, core.CollisionTraverser())
    for _ in range(3):
        step(2)
        pool = game.again(Pool)
    step(2)
    assert pool.splashes == 1


def test_a_tilde_is_the_home_folder(game, scene, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path)), monkeypatch.setenv("USERPROFILE", str(tmp_path))
    game.one(Box)
    save_game(scene, "~/slot")
    load_game(scene, "~/slot")
    assert (tmp_path / "slot").exists()


URSINA = """
from io import BytesIO
from ursina import Entity, Ursina, destroy
from panda_bridge import MessageAwareComponent, Scene, load_game, save_game

app, shots, ends = Ursina(window_type="none"), [], []
scene = Scene(app)

class Gun(Entity):
    def input(self, key): shots.append(self.name)
    def on_destroy(self): ends.append(self.name)

def armed(name):
    Gun(name="scope", parent=(gun := Gun(name=name)))
    return scene.attach(gun, MessageAwareComponent())

scene.kinds.update(armed=armed, plain=lambda: Gun(name="plain"))
scene.spawn("armed", "on"), scene.spawn("plain")
scene.spawn("armed", "off").enabled = False
save_game(scene, file := BytesIO())
load_game(scene, BytesIO(file.getvalue()))
app.step()
app.input("space")
on, off = (each.node for each in scene.components(MessageAwareComponent))
print("RESULT", sorted(set(shots) - {"scope"}), len(shots) <= 4, len(ends), off.enabled, end=" ")
destroy(on)
print(ends.count("on"))
"""


def test_ursinas_entities_end_with_their_spawn(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", URSINA], capture_output=True, text=True, cwd=tmp_path
    )
    assert "RESULT ['on', 'plain'] True 5 False 2" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("hook", ["awake", "start"])
@pytest.mark.parametrize("is_listed", [False, True])
def test_a_label_that_a_hook_makes_outside_the_spawn(game, scene, step, hook, is_listed):
    class Orc(MessageAwareComponent):
        def make_label(self):
            label = OnscreenText(text="orc")
            self.labels = [label] if is_listed else label

        def on_destroy(self):
            (self.labels[0] if is_listed else self.labels).destroy()

    setattr(Orc, hook, Orc.make_label)
    first, *_ = [game.one(Orc) for _ in range(3)]
    step()
    first.node.remove_node()
    for _ in range(3):
        game.again()
        held = [each.labels[0] if is_listed else each.labels for each in scene.components(Orc)]
        assert {*held} == {*scene.find_all("aspect2d/+TextNode")} and len({*held}) == 2


def test_a_start_that_fails_in_the_later_world_only_warns(game, scene, step):
    class Hero(MessageAwareComponent):
        def start(self):
            self.gold, self.foe = 0, scene.find("boss")

    boss, hero = game.spawn("boss"), game.one(Hero)
    step()
    boss.remove_node()
    hero.gold = 5
    with pytest.warns(RuntimeWarning, match=r"ran start again \(test_life.*PathError"):
        assert game.again(Hero).gold == 5


@pytest.mark.parametrize("hook", ["awake", "start"])
def test_the_dead_leave_a_roster_that_they_have_joined(game, scene, step, log, hook):
    class Squad(MessageAwareComponent):
        def awake(self):
            self.members, self.alive = [], 0

    class Orc(MessageAwareComponent):
        def join(self):
            (squad := scene.component(Squad)).members.append(self)
            squad.alive += 1

        def on_destroy(self):
            if squads := scene.components(Squad):
                squads[0].members.remove(self)
                squads[0].alive -= 1
                log.append(squads[0].alive)

    def camp():
        scene.attach(node := game.render.attach_new_node("camp"), Squad())
        for _ in range(2):
            scene.attach(node.attach_new_node("orc"), Orc())
        return node

    setattr(Orc, hook, Orc.join)
    scene.kinds["camp"] = camp
    node = scene.spawn("camp")
    step()
    scene.components(Orc)[0].node.remove_node()
    data = game.save()
    node.remove_node()
    log.clear()
    game.load(data)
    squad = scene.component(Squad)
    assert log[0] > 0 and (squad.members, squad.alive) == (scene.components(Orc), 1)


def test_a_spawned_gauge_ends_on_the_files_news(game, scene, step):
    class Hero(MessageAwareComponent):
        def start(self):
            self.broadcast(Score(10))

    class Gauge(MessageAwareComponent):
        @handles(Score, source=ANY)
        def show(self, score):
            self.node.set_python_tag("shown", score.points)

    hero, _ = game.one(Hero), game.one(Gauge)
    step()
    hero.broadcast(Score(4))
    assert game.again(Gauge).node.get_python_tag("shown") == 4


def test_what_a_rooms_start_announces_stands(game, scene, step):
    class Cave(MessageAwareComponent):
        def start(self):
            Quest().emit()

    cave = game.one(Cave)
    step()
    room = game.save(only=cave.node)
    scene.bus.forget(Quest)
    game.load(room)
    assert scene.bus.latest(Quest) is not None


@pytest.mark.parametrize("where", ["a timer", "fixed_update", "update"])
def test_a_load_in_mid_frame_keeps_updates_and_time_together(game, scene, step, where):
    class Watch(MessageAwareComponent):
        seconds = steps = 0

        def update(self, dt):
            self.seconds += dt

        def fixed_update(self, dt):
            self.steps += 1

    def load(*_):
        if scene.time > 0.55 and data:
            game.load(data.pop())

    game.one(Watch)
    step(dt=0.25)
    data = [game.save()]
    loader = type("Loader", (MessageAwareComponent,), {where: load})()
    scene.attach(scene.base.aspect2d, loader)
    if where == "a timer":
        loader.call_later(0.375, load)
    step(4, dt=0.25)
    watch = scene.component(Watch)
    assert not data and watch.seconds == scene.time and watch.steps == int(scene.time * 60)

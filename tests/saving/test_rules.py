"""What is saved, and what is not."""

import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from functools import partial
from math import inf

import pytest
from direct.fsm.FSM import FSM
from panda3d.core import NodePath, Point3, Quat, TextNode, Vec3

from dxmessaging import ANY, BroadcastMessage, UntargetedMessage, retained
from panda_bridge import (
    GameObject,
    MessageAwareComponent,
    SaveError,
    handles,
    intercepts,
    load_game,
    save_game,
)

pytestmark = pytest.mark.filterwarnings("error")


class Box(MessageAwareComponent):
    pass


@dataclass
class Health(MessageAwareComponent):
    points: int = 10


@dataclass(eq=False, slots=True)
class Waypoint:
    next: "Waypoint | None" = None


@dataclass
class Item:
    name: str
    tags: list[str] = field(default_factory=list)


@retained
@dataclass(frozen=True)
class Score(UntargetedMessage):
    points: int


@retained
class GameOver(UntargetedMessage):
    pass


@retained
@dataclass(frozen=True)
class Aiming(BroadcastMessage):
    at: NodePath


def test_values_come_back_type_for_type(game):
    values = {
        "numbers": (1, 1.0, True, -inf, 10**30, 1j, b"\xff", "é\n", None),
        "collections": [{1: {2}}, frozenset("ab"), deque([1], 3), Counter("aab")],
        "things": {Point3(1, 2, 3): Item("sword", ["sharp"]), "turn": Quat(0, 1, 0, 0)},
        "large": 10**5000 // 10**4990,
        "endless": inf,
        "any": {"any": 1},
    }
    vars(game.one(Box)).update(values)
    loaded = vars(game.again(Box))
    assert repr([loaded[name] for name in values]) in {
        repr([*values.values()]).replace("'a', 'b'", order).replace("'b', 'a'", order)
        for order in ("'a', 'b'", "'b', 'a'")
    }


def test_a_value_that_breaks_its_annotation_is_still_saved(game):
    game.one(Health).points = 2.5
    assert game.again(Health).points == 2.5


@pytest.mark.parametrize(
    "make", [list, dict, set, deque, Vec3, partial(Item, "a"), partial(defaultdict, list), Waypoint]
)
def test_what_was_shared_is_shared_and_what_was_only_equal_is_not(game, make):
    box = game.one(Box)
    box.first, box.other = make(), make()
    box.inside = ({"deep": box.first},)
    new = game.again(Box)
    assert new.first is new.inside[0]["deep"] and new.first is not new.other
    assert type(new.first) is type(box.first) and repr(new.first) == repr(box.first)


def test_cycles_and_long_chains(game):
    box, chain = game.one(Box), [Waypoint() for _ in range(3000)]
    for one, other in zip(chain, chain[1:] + chain[:1], strict=True):
        one.next = other
    box.route, box.loop = chain[0], []
    box.loop.append(box.loop)
    new, length = game.again(Box), 1
    place = new.route.next
    while place is not new.route:
        place, length = place.next, length + 1
    assert length == 3000 and new.loop[0] is new.loop


def test_what_had_died_comes_back_destroyed_and_apart(game, dx_messages):
    box, first, second = game.one(Box), game.one(Health), game.one(Health)
    first.points = 4
    box.grudges = {first.game_object: 1, second.game_object: 2}
    box.part, box.copy, box.emptied = first, NodePath(first.node), second.node
    first.node.remove_node()
    box.emptied.remove_node()
    new = game.again(Box)
    assert [(each.destroyed, n) for each, n in new.grudges.items()] == [(True, 1), (True, 2)]
    assert new.part.game_object is next(iter(new.grudges)) and not new.part.active
    assert new.part.points == 4 and new.part.node == new.copy and not new.copy.has_parent()
    assert new.emptied.is_empty() and game.scene.components(Health) == []


def test_what_is_not_data_stays_fresh_and_the_rest_is_named(game):
    class Base(MessageAwareComponent):
        not_saved = ("cache",)

    class Sign(Base):
        not_saved = "dice"

        def awake(self):
            self.cache, self.dice = [], random.Random()
            self.text, self.actions = TextNode("fresh"), {"go": self.awake}
            self.template, self.key = NodePath("template"), self.accept("k", print)

    old = game.one(Sign)
    old.cache.append(1)
    new = game.again(Sign)
    assert new.cache == [] and new.text is not old.text and not new.key.done
    assert new.actions == {"go": new.awake} and new.template.name == "template"
    new.other, new.mixed = random.SystemRandom(), [(3, len)]
    with pytest.raises(SaveError) as caught:
        game.save()
    assert [fault.split()[0] for fault in caught.value.faults] == ["Sign.other", "Sign.mixed"]
    assert all("not_saved" in fault for fault in caught.value.faults)


def test_slots_and_a_state_machine(game):
    @dataclass(slots=True)
    class Lean(MessageAwareComponent):
        size: int = 1

    class Brain(MessageAwareComponent, FSM):
        def __init__(self):
            FSM.__init__(self, "brain")

    game.one(Lean).size = 5
    game.one(Brain).request("Angry")
    assert game.again(Lean).size == 5 and game.scene.component(Brain).state == "Angry"


def test_hooks_run_in_order_and_see_all_restored(game, step, log):
    class Hooked(MessageAwareComponent):
        value = 0

        def awake(self):
            log.append(("awake", self.value))

        def on_load(self):
            log.append(("on_load", self.value, self.scene.component(Health).points))

        def start(self):
            log.append(("start", self.value))

    game.one(Hooked).value = 1
    game.one(Health).points = 2
    step()
    log.clear()
    game.again()
    step()
    assert log == [("awake", 0), ("start", 1), ("on_load", 1, 2)]


def test_timers_neither_double_nor_ring_again(game, step, log):
    class Bell(MessageAwareComponent):
        def awake(self):
            self.call_later(1, self.__ring, "awake")

        async def start(self):
            self.soon = self.call_later(1, self.__ring, "soon")
            self.later = [self.call_later(4, self.__ring, "later")]
            await self.sleep(0.5)
            self.call_every(2, self.__ring, "every")

        def __ring(self, why):
            log.append((why, round(self.scene.time, 3)))
            self.soon = None

    game.one(Bell)
    step(seconds=3, dt=0.25)
    bell = game.again(Bell)
    step(seconds=0.75, dt=0.25)
    assert bell.soon is None and [each.remaining for each in bell.later] == [0.25]
    step(seconds=3, dt=0.25)
    assert log == [
        ("awake", 1),
        ("soon", 1),
        ("every", 2.5),
        ("later", 4),
        ("every", 4.5),
        ("every", 6.5),
    ]


def test_strays_warn_once(game):
    boxes = [game.one(Box), game.one(Box)]
    for box in boxes:
        game.scene.attach(box.node.attach_new_node("stray"), Health())
    with pytest.warns(RuntimeWarning) as caught:
        game.again()
    assert ["scene.spawn" in str(each.message) for each in caught] == [True]
    assert {each.filename.rpartition("saving")[2][1:] for each in caught} == {"conftest.py"}


def test_an_added_component_is_made_again_whatever_its_constructor(game):
    class Poison(MessageAwareComponent):
        def __init__(self, seconds):
            self.left = seconds

        def awake(self):
            self.strength = self.left * 2

    @dataclass
    class Homing(MessageAwareComponent):
        target: GameObject
        done: object = None

        def awake(self):
            self.token.register(Aiming, self.on_load, source=self.target)

    box, first = game.one(Box), game.one(Health)
    box.game_object.add_component(Poison(3), Homing(first.game_object), Homing(first.game_object))
    box.get_component(Homing).target = game.one(Health).game_object
    first.node.remove_node()
    _, poison, living, dead = game.again(Box).game_object.components
    assert (poison.left, poison.strength) == (3, 6) and dead.target.destroyed
    assert living.target is game.scene.component(Health).game_object
    living.done = len
    with pytest.raises(SaveError, match=r"Homing\.done .* added in play"):
        game.save()


def test_what_hooks_spawn_or_add_during_a_load_does_not_stay(game):
    class Looted(MessageAwareComponent):
        def on_destroy(self):
            if not self.scene._parts._closing:
                self.scene.spawn("health")

    class Summons(MessageAwareComponent):
        def awake(self):
            self.pet = self.scene.spawn("health")
            self.game_object.add_component(Box())

    game.spawn("health", Health).remove_node()
    game.one(Looted).game_object.add_component(Summons())
    summons = game.again(Summons)
    assert summons.pet == game.scene.component(Health).node
    assert [*map(type, summons.game_object.components)] == [Looted, Summons, Box]


def test_a_part_outlives_its_spawn_and_a_holder_is_made_again(game, scene):
    def chest():
        node = game.render.attach_new_node("chest")
        scene.attach(node.attach_new_node("sword"), Health())
        return node

    scene.kinds["chest"] = chest
    hand = game.spawn("player", Box).attach_new_node("hand")
    hand.set_z(2)
    scene.spawn("chest")
    scene.find("chest/sword").reparent_to(hand)
    scene.find("chest").remove_node()
    for _ in range(2):
        assert game.again(Health).node == scene.find("player/hand/sword")
        assert scene.find_all("chest") == [] and scene.find("**/sword").get_z(game.render) == 2


def test_news_is_heard_again_and_is_not_intercepted_again(game, scene, log):
    class Hud(MessageAwareComponent):
        @intercepts(Score)
        def double(self, score):
            return Score(score.points * 2)

        @handles(Score)
        @handles(Aiming, source=ANY)
        def show(self, news):
            log.append(news)

    class Counter(MessageAwareComponent):
        heard = 0

        def awake(self):
            log.append(("awake", self.scene.bus.latest(Score)))

        @handles(Score)
        def count(self):
            self.heard += 1

    scene.attach(scene.base.aspect2d, Hud())
    counter = game.one(Counter)
    Score(1).emit()
    counter.broadcast(Aiming(counter.node))
    scene.paused = True
    data, scene.paused = game.save(), False
    Score(5).emit()
    GameOver().emit()
    log.clear()
    game.load(data)
    new = scene.component(Counter)
    assert log == [("awake", Score(2)), Score(2), Aiming(new.node)] and new.heard == 1
    assert scene.bus.latest(GameOver) is None and not scene.paused


def test_what_is_not_spawned_is_left_alone(dx_input, game, scene, step, log):
    hud, camera = MessageAwareComponent(), scene.base.camera
    scene.attach(camera, hud)
    camera.reparent_to(game.spawn("player", Box))
    camera.set_y(-9)
    data = game.save()
    step(seconds=5, dt=0.5)
    hud.call_later(1, log.append, "rang")
    hud.play_interval(game.render.attach_new_node("mote").posInterval(2, (2, 0, 0)))
    game.load(data)
    assert scene.time == 0 and camera.get_parent() == scene.find("player") and camera.get_y() == -9
    step(seconds=1, dt=0.5)
    assert log == ["rang"] and scene.find("mote").get_x() == pytest.approx(1)
    camera.reparent_to(game.render)


def test_from_inside_a_handler_and_a_timer(game, scene, step, tmp_path, log):
    class Checkpoint(MessageAwareComponent):
        @handles(Score)
        def reach(self):
            self.scene.bus.forget(Score)
            self.call_later(1, self.die)
            self.scene.component(Health).game_object.destroy_later()
            save_game(self.scene, tmp_path / "slot")

        def die(self):
            log.append(self.scene.time)
            load_game(self.scene, tmp_path / "slot")

    game.one(Checkpoint), game.one(Health)
    step(dt=2)
    Score(1).emit()
    step(3, dt=0.75)
    assert log == [3, 3] and scene.time == 2.25 and scene.components(Health) == []


def test_a_save_from_on_destroy_leaves_out_the_dying(game, scene):
    saves = []

    class LastWords(MessageAwareComponent):
        def on_destroy(self):
            if not saves:
                saves.append(game.save())
                with pytest.raises(SaveError, match="Post a message"):
                    game.load(saves[0])

    game.one(Health)
    game.one(LastWords).node.reparent_to(game.spawn("box", Box))
    scene.find("box").remove_node()
    game.load(saves[0])
    assert [type(each) for each in scene.components(MessageAwareComponent)] == [Health]


@pytest.fixture
def rooms(game, scene):
    def room(name):
        node = game.render.attach_new_node(name)
        scene.attach(node.attach_new_node("guard"), Box())
        scene.attach(node.attach_new_node("coin"), Health())
        return node

    def world():
        scene.spawn("room", "attic")
        return game.render.attach_new_node("world")

    scene.kinds.update(room=room, world=world)
    return lambda name: scene.game_object(f"{name}/guard").components[0]


def test_a_room_is_put_away_within_a_whole_save(game, scene, step, rooms):
    player, cellar = game.one(Box), scene.spawn("room", "cellar")
    rooms("cellar").foe = player
    scene.find("cellar/coin").reparent_to(player.node)
    game.spawn("dropped", Health).reparent_to(cellar)
    player.cellar = game.save(only=cellar)
    cellar.remove_node()
    step(dt=3)
    game.again()
    player = scene.game_object("box").components[0]
    step(dt=1)
    for _ in range(2):  # the second takes the place of the first
        game.load(player.cellar)
        assert rooms("cellar").foe is player and scene.time == 4
        places = sorted(str(each.node) for each in scene.components(Health))
        assert places == ["render/box/coin", "render/cellar/dropped"]
    game.again()
    assert rooms("cellar").foe.node == scene.find("box") and len(scene.components(Health)) == 2


def test_a_room_that_another_kind_spawned(game, scene, rooms):
    world = scene.spawn("world")
    rooms("attic").home, rooms("attic").land = scene.find("attic/coin"), world
    data = game.save(only="attic")
    scene.find("attic").remove_node()
    game.load(data)
    assert (rooms("attic").home, rooms("attic").land) == (scene.find("attic/coin"), world)
    game.again()
    assert rooms("attic").land == scene.find("world")
    with pytest.raises(SaveError, match="was not spawned"):
        game.save(only="attic/coin")


def test_a_parent_that_is_not_spawned_may_have_been_built_again(game, scene):
    scene.kinds["orc"] = lambda parent: scene.attach(parent.attach_new_node("orc"), Box())
    scene.spawn("orc", game.render.attach_new_node("level"))
    data = game.save()
    scene.find("level").remove_node()
    with pytest.raises(SaveError, match="render/level"):
        game.load(data)
    assert scene.components(Box) == []
    level = game.render.attach_new_node("level")
    game.load(data)
    assert scene.component(Box).node.get_parent() == level


def test_a_kind_that_listens_to_a_node_does_not_own_it(game, scene):
    class Watcher(MessageAwareComponent):
        def awake(self):
            self.token.register(Aiming, print, source=tower)
            scene.attach(scene.base.aspect2d, Box())

    tower = game.render.attach_new_node("tower")
    game.one(Watcher)
    game.again()
    assert tower.has_parent() and scene.base.aspect2d.has_parent()


def test_the_same_game_gives_the_same_bytes(game):
    box, others = game.one(Box), [game.one(Health) for _ in range(9)]
    box.words, box.parts = set("abcdefgh"), {*others}
    box.nodes, box.owners = {each.node for each in others}, {each.game_object for each in others}
    game.again()  # which gives the spawns new names
    before = game.save()
    game.load(before)
    assert game.save().partition(b'"spawns"')[2] == before.partition(b'"spawns"')[2]
    assert b'["a","b","c","d","e","f","g","h"]' in before

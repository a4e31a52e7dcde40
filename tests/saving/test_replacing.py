"""A load builds beside the running game, and counts nothing twice."""

import json
from dataclasses import dataclass

import pytest
from panda3d.core import CardMaker

from dxmessaging import ANY, BroadcastMessage, UntargetedMessage, retained
from dxmessaging.net import Protocol
from panda_bridge import MessageAwareComponent, NodeRemoved, SaveError, handles
from tests.saving.conftest import Game

pytestmark = pytest.mark.filterwarnings("error")


@retained
@dataclass(frozen=True)
class Gold(UntargetedMessage):
    coins: int


@retained
class Locked(BroadcastMessage):
    pass


class Door(MessageAwareComponent):
    heard = None

    def awake(self):
        Gold(0).emit()
        self.broadcast(Locked())

    @handles(Gold)
    def hear(self, gold):
        self.heard = gold.coins


@pytest.mark.parametrize("fault", ["a kind", "a parent", "a reference"])
def test_a_failed_load_leaves_the_very_same_game(dx_input, game, scene, step, log, fault):
    class Walker(Door):
        async def start(self):
            await self.sleep(1)
            log.append("woke")

        def on_disable(self):
            log.append(self)

        def on_destroy(self):
            log.append("destroyed")

    def half_built():
        scene.base.aspect2d.attach_new_node("bar")
        scene.attach(game.render.attach_new_node("half"), Door())
        assert scene.find("walker") == scene.component(Walker).node != walker.node
        scene.base.camera.reparent_to(scene.find("half"))
        raise OSError("no model")

    walker, camera = game.one(Walker), scene.base.camera
    game.render.attach_new_node("tree")
    walker.box = game.spawn("box")
    data = json.loads(game.save())
    if fault == "a kind":
        scene.kinds["box"] = half_built
    elif fault == "a parent":
        data["spawns"][1]["objects"][""]["parent"] = "render/nowhere"
    else:
        data["values"] = [{"gone": "game object", "of": "#2"}]
        data["spawns"][0]["objects"][""]["components"][0]["extra"]["box"] = {"node": {"value": 0}}
    camera.reparent_to(walker.node)
    walker.unsavable = object()
    Gold(5).emit()
    step(dt=0.5)
    before = [*game.render.children], [*scene.base.aspect2d.children]
    with pytest.raises(SaveError, match="was not loaded"):
        game.load(data)
    assert ([*game.render.children], [*scene.base.aspect2d.children]) == before
    assert scene.components(Door) == [walker] and camera.get_parent() == walker.node
    assert (walker.heard, scene.bus.latest(Gold), scene.time) == (5, Gold(5), 0.5)
    step(dt=0.5)
    Gold(6).emit()
    assert walker.heard == 6 and log[1:] == ["destroyed", "woke"] and log[0] is not walker
    camera.reparent_to(game.render)


@pytest.mark.parametrize(("parent", "words"), [("#9", "not in the file"), ("#1", "below itself")])
def test_a_wrong_parent_is_found_before_any_kind_runs(game, scene, parent, words):
    game.spawn("box")
    data = json.loads(game.save())
    data["spawns"][0]["objects"][""]["parent"] = parent
    scene.kinds["box"] = lambda: 1 / 0
    with pytest.raises(SaveError, match=words):
        game.load(data)


def test_a_kind_that_misses_a_node_is_told_the_fix(game, scene):
    field = game.spawn("field")
    scene.kinds["crop"] = lambda: scene.find("field").attach_new_node("crop")
    scene.spawn("crop").reparent_to(game.render)
    field.remove_node()
    with pytest.raises(SaveError, match=r"'crop' raised PathError.*as an argument"):
        game.again()


def test_the_old_game_ends_among_its_own(game, scene, log):
    class Orc(MessageAwareComponent):
        def on_destroy(self):
            log.append((scene.components(Door), scene.find_all("door")))
            Gold(9).emit()

    game.one(Orc)
    door = game.one(Door)
    new = game.again(Door)
    assert log == [([door], [door.node])] and new.heard == 0 and scene.bus.latest(Gold) == Gold(0)


def test_a_guest_loses_the_old_game_before_it_builds_the_new(dx_network, step):
    def setup(machine):
        def crop():
            (field,) = machine.root.find_all_matches("field")
            return field.attach_new_node("crop")

        machine.scene.kinds.update(field=lambda: machine.root.attach_new_node("field"), crop=crop)

    network = dx_network(Protocol(), guests=1, setup=setup)
    network.host.shared.spawn("field"), network.host.shared.spawn("crop")
    step(10)
    Game(network.host.scene).again()
    step(10)
    assert len(network.guests[0].root.find_all_matches("field/crop")) == 1


@pytest.mark.parametrize("is_room", [False, True])
def test_the_dead_undo_their_hooks_and_a_counter_can_sit_that_out(game, scene, log, is_room):
    class Orc(MessageAwareComponent):
        def awake(self):
            self.bar = scene.base.aspect2d.attach_new_node("bar")

        def start(self):
            self.marker = scene.base.aspect2d.attach_new_node("marker")

        def on_destroy(self):
            self.bar.remove_node(), self.marker.remove_node()

    def cave():
        node = game.render.attach_new_node("cave")
        scene.attach(node.attach_new_node("orc"), Orc())
        return node

    scene.kinds["cave"] = cave
    room = scene.spawn("cave")
    scene.base.taskMgr.step()
    room.find("orc").remove_node()
    data = game.save(only=room if is_room else None)
    room.remove_node()
    log.clear()
    token = scene.attach(scene.base.aspect2d).token
    token.register(NodeRemoved, lambda: log.append(scene.loading), source=ANY)
    game.load(data)
    assert log == [True] and not (scene.loading or scene.components(Orc))
    assert not (scene.find_all("aspect2d/bar") or scene.find_all("aspect2d/marker"))
    token.close()


def test_forgotten_news_stays_so_and_a_room_leaves_the_rest(game, scene):
    door = game.one(Door)
    scene.bus.forget(Gold), scene.bus.forget(Locked, source=door.node)
    node = game.again(Door).node
    assert scene.bus.latest(Gold) is scene.bus.latest(Locked, source=node) is None
    Gold(5).emit()
    game.load(game.save(only=node))
    assert scene.bus.latest(Gold) == Gold(5)


@pytest.mark.parametrize("in_this_run", [False, True])
def test_a_room_is_replaced_after_a_whole_load(game, scene, in_this_run):
    room = game.save(only=game.one(Door).node)
    game.again()
    game.load(room if in_this_run else room + b"\n")
    assert len(scene.components(Door)) == 1


@pytest.mark.parametrize("in_its_kind", [False, True])
def test_scenery_that_was_flattened_in_play_keeps_its_place(game, scene, in_its_kind):
    def level():
        node = game.render.attach_new_node("level")
        (wing := node.attach_new_node("wing")).set_pos_hpr((5, 0, 0), (90, 0, 0))
        wing.attach_new_node(CardMaker("wall").generate())
        scene.attach(wing.attach_new_node("door"), Door())
        node.set_pos_hpr((1, 2, 3), (0, 0, 90))
        if in_its_kind:
            node.flatten_light()
        return node

    def bounds():
        return [x for corner in scene.find("level").get_tight_bounds(game.render) for x in corner]

    scene.kinds["level"] = level
    (node := scene.spawn("level")).set_y(7)
    node.flatten_strong()
    expected = pytest.approx(bounds(), abs=1e-4)
    for _ in range(2):
        game.again()
        assert bounds() == expected


def test_guests_notice_nothing_of_a_failed_load(dx_network, step):
    def setup(machine):
        machine.scene.kinds["door"] = lambda: machine.root.attach_new_node("door")
        machine.scene.kinds["box"] = lambda: machine.root.attach_new_node("box")

    network = dx_network(Protocol(news=[Gold]), guests=1, setup=setup)
    host, guest = network.host, network.guests[0]
    host.shared.spawn("door"), host.scene.spawn("box")
    data = Game(host.scene).save()
    host.bus.emit(Gold(5))
    step(10)
    door, host.scene.kinds["box"] = guest.root.find("door"), lambda: 1 / 0
    with pytest.raises(SaveError):
        Game(host.scene).load(data)
    step(10)
    assert [*guest.root.children] == [door] and guest.bus.latest(Gold) == Gold(5)

"""The rules for a patched game, one by one."""

from dataclasses import dataclass

import pytest

from dxmessaging import ANY, BroadcastMessage, retained
from panda_bridge import MessageAwareComponent, SaveError

pytestmark = pytest.mark.filterwarnings("error")


class Coffer(MessageAwareComponent):
    gems = 0
    key = None


@retained
@dataclass(frozen=True)
class Richness(BroadcastMessage):
    gems: int


@pytest.fixture
def farm(game, scene):
    """Sets the kind to one that builds these paths. Those that end in "chest" get a Coffer."""

    def build(paths, kind):
        top = game.render.attach_new_node(kind)
        for path in paths:
            node = top
            for name in path.split("/"):
                node = node.find(name) or node.attach_new_node(name)
                node.set_x(10 if name == "barn" else 0)
            if name.endswith("chest"):
                scene.attach(node, Coffer())
        return top

    def farm(*paths, kind="farm"):
        scene.kinds[kind] = lambda: build(paths, kind)

    return farm


def test_a_chest_that_a_patch_moves_under_a_barn(game, scene, farm):
    farm("chest", "old chest", "vase")
    scene.spawn("farm")
    chest, old = scene.components(Coffer)
    chest.gems, chest.key = 99, chest
    chest.node.set_x(3)
    old.node.remove_node()
    scene.find("farm/vase").remove_node()
    file = game.save()
    farm("barn/chest", "barn/old chest", "barn/vase")
    game.load(file)
    chest = scene.component(Coffer)
    assert (chest.gems, chest.key, chest.node.get_x(game.render)) == (99, chest, 3)
    assert [*scene.find("farm/barn").get_children()] == [chest.node]


def test_two_namesakes_are_not_guessed_between(game, scene, farm):
    farm("chest")
    scene.spawn("farm")
    (running := scene.component(Coffer)).gems = 99
    file = game.save()
    farm("barn/chest", "shed/chest")
    with pytest.raises(SaveError, match=r'renamed=\{"farm/chest": '):
        game.load(file)
    assert scene.component(Coffer) is running
    game.load(file, renamed={"farm/chest": "farm/shed/chest"})
    assert [each.gems for each in scene.components(Coffer)] == [0, 99]


def test_a_dead_chest_that_is_no_longer_built_is_no_fault(game, scene, farm):
    farm("chest", "big chest")
    scene.spawn("farm")
    scene.find("farm/chest").remove_node()
    file = game.save()
    farm("big chest")
    game.load(file)
    assert scene.component(Coffer).node.name == "big chest"


def test_one_table_serves_the_saves_of_every_version(game, scene, farm):
    table = {"farm": "ranch", "ranch": "estate", "ranch/chest": "ranch/oak chest"}
    table["estate/oak chest"] = "estate/barn/iron chest"
    files = []
    for kind, path in [("farm", "chest"), ("ranch", "oak chest"), ("estate", "barn/iron chest")]:
        scene.kinds.clear()
        farm(path, kind=kind)
        top = scene.spawn(kind)
        scene.component(Coffer).gems = len(files) + 1
        scene.component(Coffer).node.set_tag("lock", "picked")
        files.append(game.save())
        top.remove_node()
    for gems, file in enumerate(files, 1):
        game.load(file, renamed=table)
        assert scene.component(Coffer).gems == gems
        assert scene.find("estate/barn/iron chest").get_tag("lock") == "picked"


def test_a_dropped_kind_takes_its_news_and_leaves_what_stood_in_it(game, scene, farm, log):
    farm("chest")
    scene.spawn("farm")
    chest, hero = scene.component(Coffer), game.one(Coffer)
    hero.key, hero.gems = chest, 5
    hero.node.reparent_to(chest.node)
    chest.broadcast(Richness(1))
    hero.broadcast(Richness(5))
    file = game.save()
    del scene.kinds["farm"]
    with pytest.raises(SaveError, match=r'renamed=\{"farm": None\}'):
        game.load(file)
    game.load(file, renamed={"farm": None})
    hero = scene.component(Coffer)
    assert (hero.gems, hero.node.get_parent(), hero.key.game_object.destroyed) == (
        5,
        game.render,
        1,
    )
    hero.token.register(Richness, lambda news: log.append(news), source=ANY)
    assert log == [Richness(5)]


def test_it_runs_after_migrate(game, scene, farm):
    def migrate(data, version):
        data["spawns"][0]["kind"] = "ranch"

    farm("chest")
    scene.spawn("farm")
    file = game.save()
    scene.kinds["estate"] = scene.kinds.pop("farm")
    game.load(file, migrate=migrate, renamed={"ranch": "estate"})
    assert scene.component(Coffer)


@pytest.mark.parametrize("table", [["farm"], {"farm": 3}, {"farm": ""}, {"farm/chest": "cave/box"}])
def test_a_wrong_table_changes_nothing(game, scene, farm, table):
    farm("chest")
    scene.spawn("farm")
    running = scene.component(Coffer)
    with pytest.raises((TypeError, ValueError), match="renamed"):
        game.load(game.save(), renamed=table)
    assert scene.component(Coffer) is running


def test_a_renamed_class_is_one_fault_however_often_it_is_named(game):
    for coffer in (game.one(Coffer), game.one(Coffer)):
        coffer.key = coffer
        coffer.call_later(1, coffer.node.hide)
    with pytest.raises(SaveError) as caught:
        game.load(game.save().replace(b":Coffer", b":Strongbox"))
    assert len(caught.value.faults) == 1, caught.value

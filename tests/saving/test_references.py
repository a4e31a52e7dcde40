"""What attributes hold of a stored room, and of nodes that no load can build."""

import sys
from dataclasses import dataclass
from types import ModuleType

import pytest
from direct.fsm.FSM import FSM
from direct.showbase.DirectObject import DirectObject

from panda_bridge import MessageAwareComponent, SaveError
from panda_bridge._saving.values.game_code import GameCode

pytestmark = pytest.mark.filterwarnings("error")


class Keeper(MessageAwareComponent):
    held = None
    coins = 0


@dataclass
class Errand:
    giver: object


@pytest.mark.parametrize("whole_loads", [0, 1, 2])
def test_references_into_a_room_live_again_with_it(game, scene, whole_loads):
    def shop():
        node = game.render.attach_new_node("shop")
        node.attach_new_node("counter")
        scene.attach(node.attach_new_node("clerk"), Keeper())
        return node

    def parts():
        clerk = scene.game_object("shop/clerk").get_component(Keeper)
        return [clerk, (clerk.game_object,), {"at": scene.find("shop/counter")}, Errand(clerk.node)]

    scene.kinds["shop"] = shop
    hero, room = game.one(Keeper), scene.spawn("shop")
    hero.held = parts()
    hero.held[0].coins = 7
    stored = game.save(only=room)
    room.remove_node()
    for _ in range(whole_loads):
        hero = game.again(Keeper)
    assert hero.held[1][0].destroyed
    game.load(stored)
    assert hero.held == parts() and hero.held[0].coins == 7


def test_a_node_that_play_made_is_never_a_silent_stand_in(game):
    hero = game.one(Keeper)
    hero.held = [hero.node.attach_new_node("arrow")]
    with pytest.warns(RuntimeWarning, match=r"Keeper\.held held the node 'arrow'.*scene\.spawn"):
        game.again()


def test_on_load_may_make_that_node_again(game):
    class Archer(Keeper):
        def on_load(self):
            self.held = self.node.attach_new_node("arrow")

    game.one(Archer).on_load()
    hero = game.again(Archer)
    assert hero.held.get_parent() == hero.node


@pytest.mark.parametrize("base", [FSM, DirectObject])
def test_the_games_own_state_machine_is_not_taken_for_the_engines(game, base):
    game.one(Keeper).held = object.__new__(type("Mind", (base,), {}))
    with pytest.raises(SaveError, match=r"Keeper\.held.*not_saved"):
        game.save()


@pytest.mark.parametrize("first", ["the_enemies", "the_level"])
def test_a_function_has_one_name_whichever_module_is_read_first(scene, monkeypatch, first):
    sources = {
        "the_enemies": "class Turret(Keeper):\n def aim(self): ...\nEFFECTS = [lambda: 1]",
        "the_level": "from the_enemies import *\nALL = [Turret]\nclass Waves(Keeper): ...",
    }
    for name, source in sources.items():
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        module.Keeper = Keeper
        exec(source, vars(module))
    enemies, code = sys.modules["the_enemies"], GameCode(scene)
    code.index(first)
    assert code.name_of(enemies.Turret.aim, "the_enemies") == "the_enemies:Turret.aim"
    for name in sources:
        assert code.named(f"{name}:EFFECTS.0") is enemies.EFFECTS[0]

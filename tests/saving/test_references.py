"""What attributes hold of a stored room, and of nodes that no load can build."""

from dataclasses import dataclass

import pytest

from panda_bridge import MessageAwareComponent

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

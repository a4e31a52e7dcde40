"""The game of the files that release 0.3.0 wrote. `write_the_files` made them."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from dxmessaging import UntargetedMessage, retained
from panda_bridge import MessageAwareComponent, handles, load_game, save_game

HERE = Path(__file__).parent


@retained
@dataclass(frozen=True)
class Gold(UntargetedMessage):
    coins: int


@dataclass(frozen=True)
class Said(UntargetedMessage):
    words: str


class Hero(MessageAwareComponent):
    def awake(self):
        self.key = self.accept("j", self.say, "jump")
        self.map_key = self.accept("m", self.say, "map")
        self.room = self.slow = None

    async def start(self):
        while True:
            await self.sleep(10)
            self.say("still here")

    def say(self, words):
        self.emit(Said(words))


class Rat(MessageAwareComponent):
    bites = 0


class Hud(MessageAwareComponent):
    @handles(Gold)
    def show(self, gold):
        self.coins = gold.coins


def build(scene):
    def cellar():
        node = scene.base.render.attach_new_node("cellar")
        for _ in range(2):
            scene.attach(node.attach_new_node("rat"), Rat())
        return node

    scene.kinds["hero"] = lambda: scene.attach(scene.base.render.attach_new_node("hero"), Hero())
    scene.kinds["cellar"] = cellar
    scene.attach(scene.base.aspect2d.attach_new_node("hud"), Hud())


def play_until_the_save(scene, step):
    scene.spawn("hero")
    cellar, hero = scene.spawn("cellar"), scene.component(Hero)
    step(dt=0.25)
    first, second = scene.components(Rat)
    first.node.remove_node()
    second.bites, second.foe = 2, hero
    save_game(scene, room := BytesIO(), only=cellar)
    cellar.remove_node()
    hero.room, hero.slow = room.getvalue(), hero.slow_scene(0.5)
    hero.map_key.cancel()
    hero.call_later(1, hero.say, "rested")
    Gold(7).emit()


def play_with_a_load(scene, step):
    build(scene)
    scene.kinds["rat"] = lambda: scene.attach(scene.base.render.attach_new_node("rat"), Rat())
    scene.spawn("rat")
    Gold(3).emit()
    step()
    save_game(scene, file := BytesIO())
    Gold(4).emit()
    load_game(scene, BytesIO(file.getvalue()))
    step(2)


def write_the_files(folder):
    from panda_bridge import Scene
    from panda_bridge.replay import record
    from pytest_dxmessaging._headless import headless_base, step

    with headless_base() as base, Scene(base) as scene:
        build(scene)
        play_until_the_save(scene, step)
        save_game(scene, folder / "format-1-work.save")
        scene.bus.forget(Gold)
    with headless_base() as base, Scene(base) as scene, record(folder / "0.3.0-load.replay"):
        play_with_a_load(scene, step)

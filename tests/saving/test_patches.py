"""A save from before a patch keeps all that still exists, or says which `renamed` entry to add."""

import ast
import re
import sys
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from random import Random
from types import ModuleType

import pytest
from hypothesis import settings

from dxmessaging import MessageBus
from panda_bridge import SaveError, Scene, load_game, save_game

pytestmark = pytest.mark.filterwarnings("error")

SOURCE = """
from dataclasses import dataclass, field
from enum import Enum
from panda_bridge import MessageAwareComponent

class {Metal}(Enum):
    {GOLD} = 1
    TIN = 2

@dataclass
class {Loot}:
    {amount}: int = 1
    metal: {Metal} = {Metal}.TIN

@dataclass
class {Chest}(MessageAwareComponent):
    {gems}: int = 0
    items: list = field(default_factory=list)
    friend: object = None
    rings = 0
    {new_field}

    def {ring}(self, times):
        self.rings += times

    async def {glow}(self, item):
        await self.sleep(1)
        self.rings += item.{amount}
"""
WORDS = {
    word: word
    for word in ["Metal", "GOLD", "Loot", "amount", "Chest", "gems", "ring", "glow", "farm"]
}


class Version:
    """A game's words, and its chests by their numbers, each as the names on the path to it."""

    def __init__(self, dice):
        self.words, self.fresh = WORDS | {"new_field": ""}, count()
        folders = [[], ["yard"], ["yard", "shed"], ["field"]]
        self.chests = {n: [*dice.choice(folders), f"chest{n}"] for n in range(4)}

    def rename_a_word(self, dice):
        word = dice.choice([*WORDS])
        self.words[word] = f"{word}_{next(self.fresh)}"

    def add_a_field(self, dice):
        self.words["new_field"] = "title: str = 'new'"

    def move_a_chest(self, dice):
        path = self.chests[dice.choice([*self.chests])]
        path[:-1] = dice.choice([[], ["barn"], ["barn", "loft"], ["field"]])

    def rename_a_chest(self, dice):
        self.chests[dice.choice([*self.chests])][-1] = f"trunk{next(self.fresh)}"

    def rename_a_folder(self, dice):
        for path in self.chests.values():
            path[:] = ["garden" if name == "yard" else name for name in path]

    def drop_a_chest(self, dice):
        del self.chests[dice.choice([*self.chests])]

    PATCHES = (
        *[rename_a_word] * 4,
        *(add_a_field, move_a_chest, rename_a_chest, rename_a_folder, drop_a_chest),
    )

    @contextmanager
    def running(self, base):
        module = sys.modules["patched_game"] = ModuleType("patched_game")
        exec(SOURCE.format(**self.words), vars(module))
        self.classes = {
            word: getattr(module, self.words[word]) for word in ("Metal", "Loot", "Chest")
        }
        try:
            with Scene(base, MessageBus()) as scene:
                scene.kinds[self.words["farm"]] = lambda: self.build(scene)
                yield scene
        finally:
            del sys.modules["patched_game"]
            for cls in self.classes.values():  # as the next process would not have them
                cls.__name__ = cls.__qualname__ = "Gone"
            base.render.find_all_matches("top").detach()

    def build(self, scene):
        top, self.built = scene.base.render.attach_new_node("top"), {}
        for number, path in self.chests.items():
            node = top
            for name in path:
                node = node.find(name) or node.attach_new_node(name)
            scene.attach(node, self.built.setdefault(number, self.classes["Chest"]()))
        return top


def play(version):
    for number, chest in version.built.items():
        item = version.classes["Loot"](50 + number, version.classes["Metal"].GOLD)
        chest.gems, chest.items, chest.friend = 90 + number, [item], version.built[3 - number]
        chest.call_later(1, chest.ring, 1000)
        chest.start_coroutine(chest.glow(item))


def answer(old, version, paths):
    """What the game's author, who knows the patch, puts in the entry that an error shows."""
    if "/" not in old:
        return version.words[old.rpartition(".")[2]]
    number = next(n for n, path in paths.items() if old.partition("/")[2] == "/".join(path))
    path = version.chests.get(number)
    return path and "/".join([version.words["farm"], *path])


def load_as_the_errors_say(scene, file, version, paths):
    renamed = {}
    while True:
        try:
            load_game(scene, BytesIO(file), renamed=renamed)
            return renamed
        except SaveError as error:
            shown = [re.search(r"renamed=(\{.*?\})", fault) for fault in error.faults]
            olds = {old for each in shown if each for old in ast.literal_eval(each[1])}
            assert olds - renamed.keys(), error
            renamed |= {old: answer(old, version, paths) for old in olds}


def test_generated_patches(dx_base, dx_step):
    needed = 0
    for seed in range(settings.default.max_examples // 7):
        dice = Random(seed)
        version = Version(dice)
        with version.running(dx_base) as scene:
            scene.spawn("farm")
            play(version)
            dx_step()
            save_game(scene, file := BytesIO())
        paths = {number: [*path] for number, path in version.chests.items()}
        for patch in dice.choices(Version.PATCHES, k=dice.randint(1, 3)):
            patch(version, dice)
        with version.running(dx_base) as scene:
            needed += bool(load_as_the_errors_say(scene, file.getvalue(), version, paths))
            dx_step(3, dt=0.5)
            words = version.words
            for number, chest in version.built.items():
                (item,) = chest.items
                assert getattr(chest, words["gems"]) == 90 + number, seed
                assert getattr(item, words["amount"]) == 50 + number, seed
                assert (item.metal.name, chest.rings) == (words["GOLD"], 1050 + number), seed
                if friend := version.built.get(3 - number):
                    assert chest.friend is friend, seed
                else:
                    assert chest.friend is None or chest.friend.game_object.destroyed, seed
    assert 0.5 < needed / (seed + 1) < 0.95

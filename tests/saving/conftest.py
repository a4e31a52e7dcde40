import io
import json

import pytest

from panda_bridge import load_game, save_game
from panda_bridge._saving.checking import faults_of
from panda_bridge._saving.files import from_bytes
from panda_bridge._saving.values.unpacking import Classes


def assert_passes_the_check(scene, data):
    """Every file that `save_game` writes is one that `load_game` takes."""
    assert faults_of(from_bytes(data, None), Classes(scene), scene) == []


class Game:
    """A scene, with short ways to spawn, save and load."""

    def __init__(self, scene):
        self.scene, self.render = scene, scene.base.render

    def spawn(self, name, *makers):
        """A node of that name, with a component from each of those functions."""

        def build():
            node = self.render.attach_new_node(name)
            return self.scene.attach(node, *(make() for make in makers))

        self.scene.kinds[name] = build
        return self.scene.spawn(name)

    def one(self, cls):
        self.spawn(cls.__name__.lower(), cls)
        return self.scene.components(cls)[-1]

    def save(self, **options):
        save_game(self.scene, file := io.BytesIO(), **options)
        assert_passes_the_check(self.scene, file.getvalue())
        return file.getvalue()

    def load(self, data, **options):
        data = data if type(data) is bytes else json.dumps(data).encode()
        load_game(self.scene, io.BytesIO(data), **options)

    def again(self, cls=None):
        self.load(self.save())
        return cls and self.scene.component(cls)


@pytest.fixture
def game(dx_scene):
    return Game(dx_scene)

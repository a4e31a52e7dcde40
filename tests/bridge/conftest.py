import pytest

from panda_bridge import MessageAwareComponent, handles
from tests.messages import Damage


@pytest.fixture
def render(dx_scene):
    return dx_scene.base.render


@pytest.fixture
def make(render):
    """`make("a/b")` makes whichever nodes of that path are missing, and returns the last."""

    def make(path):
        node = render
        for name in path.split("/"):
            node = node.find(name) or node.attach_new_node(name)
        return node

    return make


@pytest.fixture
def spy(log):
    """A component class that logs its life as "name hook", and then runs `actions[hook]`."""

    class Spy(MessageAwareComponent):
        def __init__(self, name, **actions):
            self.name, self.actions = name, actions

        def note(self, hook):
            log.append(f"{self.name} {hook}")
            if hook in self.actions:
                self.actions[hook](self)

        def awake(self):
            self.note("awake")

        def on_enable(self):
            self.note("enable")

        def on_disable(self):
            self.note("disable")

        def on_destroy(self):
            self.note("destroy")

        @handles(Damage)
        def hit(self):
            self.note("hit")

    return Spy


@pytest.fixture
def add(scene, make, spy, log):
    """Attach a spy at a path, named after its node, and leave the log as it was."""

    def add(path, **actions):
        node = make(path) if isinstance(path, str) else path
        component, length = spy(node.name, **actions), len(log)
        scene.attach(node, component)
        del log[length:]
        return component

    return add


@pytest.fixture
def worker(scene, make):
    """A component with no behaviour, to start work on."""
    component = MessageAwareComponent()
    scene.attach(make("worker"), component)
    return component

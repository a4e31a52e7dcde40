"""One entity in both styles: three listeners and an update, about 100 to a parent."""

from direct.showbase.DirectObject import DirectObject
from direct.task.TaskManagerGlobal import taskMgr

from dxmessaging import TargetedMessage
from panda_bridge import MessageAwareComponent, handles
from tests.messages import Damage, Paused


class Heal(TargetedMessage):
    pass


class Component(MessageAwareComponent):
    def __init__(self):
        self.calls = 0

    @handles(Damage)
    def take(self, message):
        self.calls += 1

    @handles(Heal)
    def heal(self, message):
        self.calls += 1

    @handles(Paused)
    def pause(self, message):
        self.calls += 1

    def update(self, dt):
        self.calls += 1


class Entity(DirectObject):
    def __init__(self, node, number):
        self.calls, self.node, self.number = 0, node, number
        self.listen()

    def listen(self):
        self.accept(f"damage-{self.number}", self.take)
        self.accept(f"heal-{self.number}", self.take)
        self.accept("paused", self.take)
        self.task = taskMgr.add(self.update, "update")

    def ignore_everything(self):
        self.ignore_all()
        self.task.remove()
        self.task = None

    def take(self, message):
        self.calls += 1

    def update(self, task):
        self.calls += 1
        return task.cont


def parents_for(root, count):
    """The parent of each of `count` nodes."""
    squads = [root.attach_new_node(f"squad{n}") for n in range(count // 100 + 1)]
    return [squads[n // 100] for n in range(count)]


def nodes_under(root, count):
    return [parent.attach_new_node(f"n{n}") for n, parent in enumerate(parents_for(root, count))]


def populate(scene, nodes):
    """Components if there is a scene, and otherwise plain entities."""
    if scene is None:
        return [Entity(node, number) for number, node in enumerate(nodes)]
    return [scene.attach(node, Component()).components[0] for node in nodes]

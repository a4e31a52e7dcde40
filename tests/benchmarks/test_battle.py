"""A whole frame of a game, written as the manual teaches it and as plain Panda3D would have it.

2,000 units have an update. In each frame an eighth of them hit a random unit through its armour.
Each hit is heard with its source, and each death by a pattern, which replaces the unit.
"""

from dataclasses import dataclass
from random import Random

import pytest
from direct.showbase.DirectObject import DirectObject
from direct.showbase.MessengerGlobal import messenger
from direct.task.TaskManagerGlobal import taskMgr

from dxmessaging import ANY, BroadcastMessage, TargetedMessage
from panda_bridge import MessageAwareComponent, handles, intercepts
from tests.benchmarks.entities import parents_for

HEALTH, BLOW, ARMOUR, FRAMES = 21, 5, 2, 20


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: int


@dataclass(frozen=True)
class Hit(BroadcastMessage):
    amount: int


class Died(BroadcastMessage):
    pass


class Field:
    def __init__(self, root, size, spawn):
        self.parents, self.spawn, self.dice = parents_for(root, size), spawn, Random(1)
        self.hits = self.deaths = 0
        self.units, self.fallen = [], []
        self.units += [spawn(self, place) for place in range(size)]

    def replace_the_fallen(self):
        while self.fallen:
            place = self.fallen.pop()
            self.units[place] = self.spawn(self, place)


class Unit(MessageAwareComponent):
    def __init__(self, field, place):
        self.field, self.place, self.turn, self.health = field, place, place % 8, HEALTH

    def update(self, dt):
        self.turn += 1
        if self.turn == 8:
            self.turn, units = 0, self.field.units
            Damage(BLOW).emit_at(units[int(self.field.dice.random() * len(units))])

    @handles(Damage)
    def take(self, damage):
        self.health -= damage.amount
        self.broadcast(Hit(damage.amount))
        if self.health <= 0:
            self.field.fallen.append(self.place)
            self.broadcast(Died())
            self.node.remove_node()


class Armour(MessageAwareComponent):
    @intercepts(Damage)
    def armour(self, damage):
        return Damage(damage.amount - ARMOUR)


class ArmouredUnit(Unit, Armour):
    pass


@dataclass
class Referee(MessageAwareComponent):
    field: Field

    @handles(Hit, source=ANY)
    def count_hit(self, hit, source):
        self.field.hits += 1

    @handles(Died, source="**/unit")
    def count_death(self):
        self.field.deaths += 1

    def late_update(self, dt):
        self.field.replace_the_fallen()


class PlainUnit(DirectObject):
    def __init__(self, field, place):
        self.field, self.place, self.turn, self.health = field, place, place % 8, HEALTH
        self.node = field.parents[place].attach_new_node("unit")
        self.accept(f"damage-{id(self)}", self.take)
        self.task = taskMgr.add(self.update, "update")

    def update(self, task):
        self.turn += 1
        if self.turn == 8:
            self.turn, units = 0, self.field.units
            target = units[int(self.field.dice.random() * len(units))]
            messenger.send(f"damage-{id(target)}", [BLOW])
        return task.cont

    def armour(self, amount):
        return amount - ARMOUR

    def take(self, amount):
        amount = self.armour(amount)
        self.health -= amount
        messenger.send("hit", [amount, self.node])
        if self.health <= 0:
            self.field.fallen.append(self.place)
            messenger.send("died", [self.node])
            self.ignore_all()
            self.task.remove()
            self.task = None
            self.node.remove_node()


class PlainReferee(DirectObject):
    def __init__(self, field):
        self.field = field
        self.accept("hit", self.count_hit)
        self.accept("died", self.count_death)
        taskMgr.add(self.replace, "replace", sort=40)

    def count_hit(self, amount, source):
        self.field.hits += 1

    def count_death(self, source):
        self.field.deaths += 1

    def replace(self, task):
        self.field.replace_the_fallen()
        return task.cont


def begin_battle(base, scene, size=2000, apart=False, through=None):
    def spawn(field, place):
        components = (Unit(field, place), Armour()) if apart else (ArmouredUnit(field, place),)
        return scene.attach(field.parents[place].attach_new_node("unit"), *components)

    make = through(spawn) if through else spawn
    field = Field(base.render, size, make if scene else PlainUnit)
    if scene:
        scene.attach(base.render.attach_new_node("referee"), Referee(field))
    else:
        PlainReferee(field)
    return field


@pytest.mark.parametrize("work", ["a frame of the battle", "the battle, two components a unit"])
@pytest.mark.parametrize("size", [2000, 10_000])
def test_battle(measure, dx_base, dx_step, our_scene, side, work, size):
    field = begin_battle(dx_base, our_scene, size, apart="two" in work)
    dx_step(80)  # until deaths come at a steady rate
    field.hits = field.deaths = 0
    frames = measure(work, size, side, lambda: dx_step(FRAMES), FRAMES, 10)
    assert field.hits / frames == pytest.approx(size / 8, rel=0.05)
    assert field.deaths / frames == pytest.approx(size / 8 / 7, rel=0.2)

"""Two more whole games, each as the manual teaches it and as plain Panda3D would have it.

The siege: 2,000 creeps walk, each with health that it announces, a gauge that follows that, and a
bounty. 400 towers shoot on timers at NodePaths, and some shots poison. The dead are replaced.

The dogfight: 1,000 ships with a shield, a hull and a gun on a timer. Each bullet is an object with
an update and a fuse, and half of them hit. A wrecked ship is stashed, and returns after a while.
"""

from dataclasses import dataclass
from random import Random

import pytest
from direct.showbase.DirectObject import DirectObject
from direct.showbase.MessengerGlobal import messenger
from direct.task.TaskManagerGlobal import taskMgr

from dxmessaging import ANY, BroadcastMessage, TargetedMessage, UntargetedMessage, retained
from panda_bridge import OWN_NODE, MessageAwareComponent, handles, intercepts
from tests.benchmarks.entities import parents_for

FRAMES, RELOAD, POISON, FUSE, FLIGHT, REPAIR = 30, 0.05, 0.25, 1.0, 30, 0.5


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: int
    poisons: bool = False


@retained
@dataclass(frozen=True)
class HealthChanged(BroadcastMessage):
    fraction: float


@retained
@dataclass(frozen=True)
class ScoreChanged(UntargetedMessage):
    points: int


@dataclass(frozen=True)
class Killed(BroadcastMessage):
    bounty: int


class World:
    def __init__(self, root, size):
        self.parents, self.dice = parents_for(root, size), Random(1)
        self.targets, self.vacant = [None] * size, list(range(size))
        self.shots = self.kills = self.shown = 0

    def aim(self):
        self.shots += 1
        return self.targets[int(self.dice.random() * len(self.targets))]


class Scorekeeper(MessageAwareComponent):
    points = 0

    def __init__(self, world):
        self.world = world

    @handles(Killed, source=ANY)
    def count(self, killed):
        self.world.kills += 1
        self.points += killed.bounty
        self.emit(ScoreChanged(self.points))

    @handles(ScoreChanged)
    def show(self, score):
        self.world.shown = score.points


class PlainScorekeeper(DirectObject):
    points = 0

    def __init__(self, world):
        self.world = world
        self.accept("killed", self.count)
        self.accept("score", self.show)

    def count(self, bounty):
        self.world.kills += 1
        self.points += bounty
        messenger.send("score", [self.points])

    def show(self, points):
        self.world.shown = points


class Gauge(MessageAwareComponent):
    width = 0.0

    @handles(HealthChanged, source=OWN_NODE)
    def show(self, health):
        self.width = health.fraction


class PlainGauge(DirectObject):
    def __init__(self, key):
        self.width = 1.0
        self.accept(f"health-{key}", self.show)

    def show(self, fraction):
        self.width = fraction


# The siege


class Walker(MessageAwareComponent):
    def awake(self):
        self.distance, self.speed = 0.0, 2.0

    def update(self, dt):
        self.distance += self.speed * dt


@dataclass
class Health(MessageAwareComponent):
    points: int = 24

    def start(self):
        self.broadcast(HealthChanged(1.0))

    @handles(Damage)
    def take(self, damage):
        self.points -= damage.amount
        self.broadcast(HealthChanged(self.points / 24))
        if self.points <= 0:
            self.broadcast(Killed(5))
            self.node.remove_node()
        elif damage.poisons:
            self.call_later(POISON, self.sicken)

    def sicken(self):
        self.send(Damage(1), self.node)


@dataclass
class Berth(MessageAwareComponent):
    world: World
    place: int

    def on_destroy(self):
        self.world.vacant.append(self.place)


@dataclass
class Tower(MessageAwareComponent):
    world: World
    poisons: bool

    def on_enable(self):
        self.call_every(RELOAD, self.shoot)

    def shoot(self):
        target = self.world.aim()
        if target.has_parent():
            Damage(3, self.poisons).emit_at(target)


class PlainCreep(DirectObject):
    def __init__(self, world, place, node):
        self.world, self.place, self.node, self.key = world, place, node, node.get_key()
        self.distance, self.speed, self.points = 0.0, 2.0, 24
        self.gauge = PlainGauge(self.key)
        self.accept(f"damage-{self.key}", self.take)
        self.add_task(self.update, "update")
        messenger.send(f"health-{self.key}", [1.0])

    def update(self, task):
        self.distance += self.speed * self.world.clock.dt
        return task.cont

    def take(self, amount, poisons):
        self.points -= amount
        messenger.send(f"health-{self.key}", [self.points / 24])
        if self.points <= 0:
            messenger.send("killed", [5])
            self.ignore_all()
            self.remove_all_tasks()
            self.gauge.ignore_all()
            self.node.detach_node()
            self.world.vacant.append(self.place)
        elif poisons:
            self.do_method_later(POISON, self.sicken, "poison")

    def sicken(self, task):
        messenger.send(f"damage-{self.key}", [1, False])


class PlainTower(DirectObject):
    def __init__(self, world, poisons):
        self.world, self.poisons = world, poisons
        self.do_method_later(RELOAD - 1e-6, self.shoot, "shoot")

    def shoot(self, task):
        target = self.world.aim()
        if target.has_parent():
            messenger.send(f"damage-{target.get_key()}", [3, self.poisons])
        return task.again


def begin_siege(base, scene, size):
    world = World(base.render, size)

    def fill(task):
        while world.vacant:
            place = world.vacant.pop()
            node = world.targets[place] = world.parents[place].attach_new_node("creep")
            if scene:
                scene.attach(node, Walker(), Health(), Gauge(), Berth(world, place))
            else:
                PlainCreep(world, place, node)
        return True

    fill(taskMgr.add(fill, "fill", sort=45))
    for number, parent in enumerate(parents_for(base.render, size // 5)):
        node = parent.attach_new_node("tower")
        if scene:
            scene.attach(node, Tower(world, number % 4 == 0))
        else:
            PlainTower(world, number % 4 == 0)
    return world


# The dogfight


@dataclass
class Bullet(MessageAwareComponent):
    target: object
    hits: bool
    frames: int = 0

    def awake(self):
        self.call_later(FUSE, self.game_object.destroy)

    def update(self, dt):
        self.frames += 1
        if self.frames == FLIGHT and self.hits:
            Damage(4).emit_at(self.target)
            self.node.remove_node()


class Shield(MessageAwareComponent):
    @intercepts(Damage)
    def absorb(self, damage):
        return Damage(damage.amount - 1)


class Hull(MessageAwareComponent):
    def on_enable(self):
        self.points = 9
        self.broadcast(HealthChanged(1.0))

    @handles(Damage)
    def take(self, damage):
        self.points -= damage.amount
        self.broadcast(HealthChanged(self.points / 9))
        if self.points <= 0:
            self.broadcast(Killed(1))
            self.call_later(REPAIR, self.node.unstash, while_inactive=True)
            self.node.stash()


@dataclass
class Gun(MessageAwareComponent):
    world: World
    reload: float

    def on_enable(self):
        self.call_every(self.reload, self.shoot)

    def shoot(self):
        bullet = Bullet(self.world.aim(), self.world.shots % 2 == 0)
        self.scene.attach(self.node.get_parent().attach_new_node("bullet"), bullet)


class PlainBullet(DirectObject):
    def __init__(self, node, target, hits):
        self.node, self.target, self.hits, self.frames = node, target, hits, 0
        self.add_task(self.update, "update")
        self.do_method_later(FUSE - 1e-6, self.destroy, "fuse")

    def update(self, task):
        self.frames += 1
        if self.frames == FLIGHT and self.hits:
            messenger.send(f"damage-{self.target.get_key()}", [4])
            self.destroy(task)
        return task.cont

    def destroy(self, task):
        self.remove_all_tasks()
        self.node.remove_node()


class PlainShip(DirectObject):
    def __init__(self, world, node, reload):
        self.world, self.node, self.key, self.reload = world, node, node.get_key(), reload
        self.gauge = PlainGauge(self.key)
        self.launch()

    def launch(self):
        self.points = 9
        self.accept(f"damage-{self.key}", self.take)
        self.do_method_later(self.reload, self.shoot, "shoot")
        messenger.send(f"health-{self.key}", [1.0])

    def absorb(self, amount):
        return amount - 1

    def take(self, amount):
        self.points -= self.absorb(amount)
        messenger.send(f"health-{self.key}", [self.points / 9])
        if self.points <= 0:
            messenger.send("killed", [1])
            self.ignore_all()
            self.remove_all_tasks()
            self.do_method_later(REPAIR, self.come_back, "repair")
            self.node.stash()

    def come_back(self, task):
        self.node.unstash()
        self.launch()

    def shoot(self, task):
        node = self.node.get_parent().attach_new_node("bullet")
        PlainBullet(node, self.world.aim(), self.world.shots % 2 == 0)
        return task.again


def begin_dogfight(base, scene, size):
    world = World(base.render, size // 2)
    for place, parent in enumerate(world.parents):
        node, reload = parent.attach_new_node("ship"), 0.25 + world.dice.random() / 4
        world.targets[place] = node
        if scene:
            scene.attach(node, Shield(), Hull(), Gauge(), Gun(world, reload))
        else:
            PlainShip(world, node, reload)
    return world


# Each with its shots and kills in a frame, at size 2,000.
GAMES = {"the siege": (begin_siege, 133, 15.5), "the dogfight": (begin_dogfight, 38, 5.3)}


@pytest.mark.parametrize("work", GAMES)
@pytest.mark.parametrize("size", [2000, 10_000])
def test_game(measure, dx_base, dx_step, our_scene, side, work, size):
    begin, shots, kills = GAMES[work]
    world = begin(dx_base, our_scene, size)
    world.clock = dx_base.taskMgr.globalClock
    if our_scene:
        our_scene.attach(dx_base.render.attach_new_node("score"), Scorekeeper(world))
    else:
        PlainScorekeeper(world)
    dx_step(300)  # until deaths come at a steady rate
    world.shots = world.kills = 0
    frames = measure(work, size, side, lambda: dx_step(FRAMES), FRAMES, 10)
    assert world.shots / frames == pytest.approx(shots * size / 2000, rel=0.1)
    assert world.kills / frames == pytest.approx(kills * size / 2000, rel=0.2) and world.shown

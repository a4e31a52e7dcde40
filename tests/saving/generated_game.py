"""A game that plays itself by `random`, with all its state in attributes and in its own timers."""

import json
import random
import sys
from dataclasses import dataclass, field
from enum import Enum

from panda3d.core import ClockObject, NodePath, Point3, Vec3

from dxmessaging import (
    ANY,
    BroadcastMessage,
    MessageRegistrationToken,
    TargetedMessage,
    UntargetedMessage,
    retained,
)
from panda_bridge import GameObject, MessageAwareComponent, handles, intercepts, load_game

LOG = []


class Mood(Enum):
    CALM = 1
    WILD = 2


@dataclass(frozen=True)
class Hit(TargetedMessage):
    amount: int


@dataclass(frozen=True)
class Shout(BroadcastMessage):
    number: int


@retained
@dataclass(frozen=True)
class Wounded(BroadcastMessage):
    health: int


@retained
@dataclass(frozen=True)
class Weather(UntargetedMessage):
    wind: Vec3


@dataclass(eq=False)
class Band:
    members: list = field(default_factory=list)
    rival: "Band | None" = None


def note(part, *what):
    LOG.append(repr((round(part.scene.time, 7), part.node.name, type(part).__name__, *what)))


@dataclass
class Unit(MessageAwareComponent):
    health: int = 9
    friend: "Unit | None" = None
    mood: Mood = Mood.CALM

    def awake(self):
        self.bag, self.seen, self.band, self.home = [], set(), Band([self]), self.node
        self.heading, self.steps, self.shouts, self.foe = Vec3(1, 0, 0), 0, 0, None
        self.fuse = self.call_later(random.choice([0, 0.1, 0.35]), self.ring, "awake")

    def start(self):
        self.pulse = self.call_every(random.choice([0.1, 0.15, 0.4]), self.ring, "start")

    def on_enable(self):
        self.call_later(0.2, self.ring, "enable")

    def ring(self, why, *more):
        note(self, why, *map(shown, more), self.fuse.done, random.random())

    def fixed_update(self, dt):
        self.steps += 1

    def update(self, dt):
        self.node.set_pos(self.node.get_pos() + self.heading * dt)
        note(self, "update", self.steps)

    @handles(Hit)
    def hurt(self, hit):
        self.health -= hit.amount
        note(self, hit, self.health)
        self.broadcast(Wounded(self.health))
        if self.health <= 0:
            self.node.remove_node()

    @handles(Hit, once=True)
    def first_blood(self):
        note(self, "first blood")

    @handles(Shout, source=ANY)
    def hear(self, shout, source):
        self.shouts += 1
        note(self, shout, source.name)


@dataclass
class Shield(MessageAwareComponent):
    giver: GameObject
    charges: int = 2

    def start(self):
        self.call_later(0.7, self.fade, while_inactive=True)

    def update(self, dt):
        note(self, "update")

    @intercepts(Hit)
    def absorb(self, hit):
        self.charges -= 1
        return Hit(hit.amount // 2)

    def fade(self):
        self.game_object.remove_component(self)


class Director(MessageAwareComponent):
    runs_while_paused = True

    def awake(self):
        self.made, self.hold = 0, None
        self.call_every(0.05, self.direct)

    def direct(self):
        for _ in range(3):
            units = self.scene.components(Unit)
            if len(units) < 4:
                self.spawn()
            else:
                random.choice(MOVES)(self, *random.sample(units, 2))

    def spawn(self, a=None, b=None):
        self.made += 1
        kind = random.choice(["unit", "unit", "squad"])
        self.scene.spawn(kind, f"u{self.made}", Point3(random.random(), 0, 0), boss=a)

    def pause(self, a, b):
        if self.hold is None:
            self.hold = random.choice([self.pause_scene, lambda: self.slow_scene(0.5)])()
            self.call_later(0.12, self.resume)

    def resume(self):
        self.hold.cancel()
        self.hold = None


def reparent(director, a, b):
    if not a.node.is_ancestor_of(b.node):
        random.choice([a.node.reparent_to, a.node.wrt_reparent_to])(b.node)


def stash(director, a, b):
    if a.node.has_parent():
        a.node.unstash() if a.node.is_stashed() else a.node.stash()


def befriend(director, a, b):
    a.friend, b.friend, a.foe, b.home = b, a, b.game_object, a.node
    a.seen.add(b.node.name)


def share(director, a, b):
    a.bag, a.heading = b.bag, b.heading
    a.band.rival, b.band.rival = b.band, a.band
    b.band.members.append(a)


def change(director, a, b):
    a.bag.append((random.random(), Mood.WILD, b.game_object))
    a.heading.y += 1
    a.mood = Mood.WILD


def rearm(director, a, b):
    a.fuse.cancel()
    a.fuse = a.call_later(random.choice([0, 0.05, 0.3]), a.ring, "again", b, a.bag)


def strip(director, a, b):
    a.game_object.remove_component(a.game_object.components[-1])


MOVES = [
    *(Director.spawn, Director.spawn, Director.pause),
    *(reparent, reparent, stash, stash, befriend, share, change, rearm, strip),
    lambda d, a, b: d.send(Hit(random.randrange(8)), a.node),
    lambda d, a, b: d.scene.emit_down(Hit(3), a.node),
    lambda d, a, b: d.scene.emit_at_all(Hit(1), "u*"),
    lambda d, a, b: a.broadcast(Shout(random.randrange(99))),
    lambda d, a, b: d.emit(Weather(Vec3(random.random()))),
    lambda d, a, b: a.game_object.add_component(Shield(b.game_object)),
    lambda d, a, b: setattr(a, "enabled", not a.enabled),
    lambda d, a, b: a.node.reparent_to(d.scene.base.render),
    lambda d, a, b: a.node.detach_node(),
    lambda d, a, b: a.node.show() if a.node.is_hidden() else a.node.hide(),
    lambda d, a, b: a.node.set_hpr_scale((random.random() * 360, 10, 0), (1, 2, 1)),
    lambda d, a, b: a.node.remove_node(),
]


def add_kinds(scene):
    def unit(name, pos, boss=None, parent=None):
        node = (parent or scene.base.render).attach_new_node(name)
        node.set_pos(pos)
        scene.attach(node, Unit(friend=boss))
        return node

    def squad(name, pos, boss):
        node = unit(name, pos, boss)
        row = node.attach_new_node("row")
        unit(f"{name} left", pos, parent=row)
        unit(f"{name} right", pos, parent=row)
        scene.spawn("unit", f"{name} scout", pos, parent=node)
        return node

    def director():
        return scene.attach(scene.base.render.attach_new_node("director"), Director())

    scene.kinds.update(unit=unit, squad=squad, director=director)


def shown(value, seen=None):
    """With the same number for the same object, so that sharing and cycles are compared."""
    seen = {} if seen is None else seen
    if isinstance(value, MessageAwareComponent):
        if value not in value.game_object.components:
            return "ended", type(value).__name__, getattr(value, "health", None)
        return value.node.name, value.game_object.components.index(value)
    if isinstance(value, GameObject):
        return "destroyed" if value.destroyed else value.node.name
    if isinstance(value, NodePath):
        return value.name if value in LIVING else "removed"
    if hasattr(value, "remaining"):
        return round(value.remaining, 7)
    if isinstance(value, list | Band | Vec3):
        if id(value) in seen:
            return f"number {seen[id(value)]}"
        seen[id(value)] = len(seen)
        value = vars(value).values() if isinstance(value, Band) else value
    elif not isinstance(value, tuple):
        return repr(sorted(value) if isinstance(value, set) else value)
    return [shown(item, seen) for item in value]


LIVING = set()


def world_of(scene):
    nodes = [*scene.base.render.find_all_matches("**/u*")]
    nodes += sorted(scene.base.render.find_all_matches("**/u*;+s"), key=str)
    nodes += sorted((each.node for each in scene.detached()), key=str)
    LIVING.update(nodes)
    times = round(scene.time, 9), round(scene.fixed_alpha, 9)
    seen, world = {}, [times, scene.paused, scene.bus.latest(Weather)]
    for node in [scene.find("director"), *nodes]:
        world.append((str(node), node.is_stashed(), node.is_hidden(), [*map(list, node.get_mat())]))
        world.append(scene.bus.latest(Wounded, source=node))
        for part in scene.game_object(node).components:
            own = {k: shown(v, seen) for k, v in sorted(vars(part).items()) if k[0] != "_"}
            world.append((type(part).__name__, part.enabled, own))
    LIVING.clear()
    return [*map(repr, world)]


def play(scene, step, frames):
    """Returns every message and each thing that a component did, and then the world."""
    LOG.clear()
    with MessageRegistrationToken(scene.bus) as token:
        token.register_global_accept_all(lambda message: LOG.append(repr(message)))
        LOG.clear()
        for dt in frames:
            step(dt=dt)
    return [*LOG, *world_of(scene)]


if __name__ == "__main__":
    from direct.showbase.ShowBase import ShowBase

    from panda_bridge import Scene
    from pytest_dxmessaging._headless import step

    new = Scene(ShowBase(windowType="none"))
    ClockObject.get_global_clock().mode = ClockObject.M_slave
    add_kinds(new)
    load_game(new, sys.argv[1])
    print(json.dumps(play(new, step, json.loads(sys.argv[2]))))

"""A small game with every kind of input. A replay of it is kept for good, so only add to it."""

import os
import random
import threading
import time
from dataclasses import dataclass
from enum import Enum

from direct.gui.DirectGui import DirectButton, DirectEntry
from direct.showbase.ShowBase import ShowBase
from panda3d.core import CardMaker, ClockObject, NodePath, Vec3, load_prc_file_data

from dxmessaging import BroadcastMessage, TargetedMessage, UntargetedMessage
from panda_bridge import Click, Inspector, MessageAwareComponent, Scene, handles, watch_pointer


class Quality(Enum):
    FINE = 1


@dataclass(frozen=True)
class Note(UntargetedMessage):
    what: object


@dataclass(frozen=True)
class Blow(TargetedMessage):
    amount: int


@dataclass(frozen=True)
class Wounded(BroadcastMessage):
    left: int
    where: Vec3


@dataclass(frozen=True)
class Loaded(TargetedMessage):
    when: float
    quality: Quality
    place: Vec3
    into: NodePath


class Hero(MessageAwareComponent):
    health, armour = 100, int(os.environ.get("ARMOUR", "0"))

    def awake(self):
        self.accept("space", lambda: self.send(Blow(random.randint(5, 50)), self.node))
        self.accept("raw-p", lambda: setattr(self.scene, "paused", not self.scene.paused))
        self.accept("s", lambda: setattr(self.scene, "time_scale", 0.3))
        self.accept("l", self.load)
        self.accept("x", self.crash)
        self.accept("aspectRatioChanged", lambda: self.emit(Note(self.scene.base.get_size())))
        self.call_every(0.1, lambda: self.emit(Note(self.scene.time)))
        self.emit(Note({"seed", "and", "set", random.random(), id(self), repr(object())}))

    def update(self, dt):
        mouse = self.scene.base.mouseWatcherNode
        if mouse.is_button_down("d"):
            self.node.set_x(self.node.get_x() + dt)
            self.emit(Note(mouse.get_mouse() if mouse.has_mouse() else None))

    def load(self):
        def work():
            time.sleep(0.002)
            loaded = Loaded(time.time(), Quality.FINE, Vec3(1, 2, 3), self.node)
            self.scene.bus.post(loaded, target=self)

        self.scene.bus.post(Note("loading"))
        threading.Thread(target=work).start()

    def crash(self):
        return 1 / 0

    @handles(Loaded)
    def use(self, loaded):
        self.emit(Note([loaded.when, loaded.into == self.node]))

    @handles(Click)
    def poke(self, click):
        self.send(Blow(1), self.node)

    @handles(Blow)
    def take(self, blow):
        self.health -= blow.amount - self.armour
        self.broadcast(Wounded(self.health, self.node.get_pos()))


def build(scene):
    base = scene.base
    base.disable_mouse()
    base.camera.set_y(-10)
    watch_pointer(scene)
    card = CardMaker("hero")
    card.set_frame(-1, 1, -1, 1)
    scene.attach(base.render.attach_new_node(card.generate()), hero := Hero())
    DirectButton(base.a2dTopLeft, text="Go", pos=(0.2, 0, -0.2), scale=0.2, command=Note("go").emit)
    DirectEntry(pos=(-1, 0, -0.8), scale=0.1, command=lambda text: Note(text).emit())
    clock = ClockObject.get_global_clock()
    base.taskMgr.do_method_later(0.2, lambda task: Note(clock.frame_time).emit() and None, "later")
    return hero


if __name__ == "__main__":
    load_prc_file_data("", "audio-library-name null\nwindow-title Game\nnotify-level-device fatal")
    scene = Scene(ShowBase())
    Inspector(scene)
    hero = build(scene)
    hero.accept("escape", scene.base.userExit)
    hero.call_later(0.3, lambda: print("ready", flush=True))
    scene.base.taskMgr.add(lambda task: time.sleep(time.time() * 997 % 0.03) or task.cont)
    try:
        scene.base.run()
    finally:
        print("health", hero.health, "at", hero.node.get_x())

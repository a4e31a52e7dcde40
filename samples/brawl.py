"""Hold off three waves of pandas. It can be saved at any moment, and needs no `on_load`."""

import math
import random
from dataclasses import dataclass
from typing import cast

from direct.actor.Actor import Actor
from direct.interval.LerpInterval import (
    LerpColorScaleInterval,
    LerpHprInterval,
    LerpPosInterval,
    LerpScaleInterval,
)
from panda3d.core import AudioSound, NodePath, Point3, TransparencyAttrib, Vec3

from dxmessaging import ANY, BroadcastMessage, TargetedMessage, retained
from panda_bridge import (
    OWN_NODE,
    GameObject,
    MessageAwareComponent,
    NodeRemoved,
    Scene,
    handles,
    intercepts,
)

from . import shapes
from .menus import Menu
from .outcome import RoundBegan
from .overlay import GOLD, SHADE, card, label, show_controls
from .rounds import Decided, play_rounds
from .saves import QuickSave, Saved

WAVES, RADIUS, REACH = (2, 3, 5), 10, 3.4
WHITE, RED, CLEAR = (1, 1, 1, 1), (1, 0.15, 0.1, 1), (1, 1, 1, 0)
KEYS = {"arrow_up": (0, 1), "arrow_down": (0, -1), "arrow_left": (-1, 0), "arrow_right": (1, 0)}


@dataclass(frozen=True)
class Walk(TargetedMessage):
    step: Vec3


class Spin(TargetedMessage):
    pass


@dataclass(frozen=True)
class Hit(TargetedMessage):
    push: Vec3


class Died(BroadcastMessage):
    pass


@retained
@dataclass(frozen=True)
class HealthChanged(BroadcastMessage):
    health: int


@retained
@dataclass(frozen=True)
class WaveBegan(BroadcastMessage):
    number: int


def load_sound(scene: Scene, name: str) -> AudioSound:
    return cast(AudioSound, scene.base.loader.load_sfx(f"models/audio/sfx/{name}.wav"))


def in_arena(point: Point3) -> Point3:
    return Point3(point * (RADIUS / max(RADIUS, point.length())))


@dataclass
class Fighter(MessageAwareComponent):
    """What the hero and the pandas share: walking, being hit, and dying."""

    body: Actor
    health: int

    def awake(self) -> None:
        self.thud = load_sound(self.scene, "GUI_click")
        self.thud.set_play_rate(0.5)
        self.is_reeling = False
        self.body.loop("walk")
        self.broadcast(HealthChanged(self.health))

    @handles(Walk)
    def walk(self, walk: Walk) -> None:
        if not self.is_reeling:
            self.node.set_pos(in_arena(self.node.get_pos() + walk.step))
            self.node.set_h(math.degrees(math.atan2(walk.step.x, -walk.step.y)))

    @intercepts(Hit)
    def is_open_to_hits(self) -> bool:
        return not self.is_reeling

    @handles(Hit)
    async def take(self, hit: Hit) -> None:
        self.health, self.is_reeling = self.health - 1, True
        self.broadcast(HealthChanged(self.health))
        self.play_sound(self.thud)
        self.play_interval(LerpColorScaleInterval(self.body, 0.4, WHITE, RED))
        landing = in_arena(self.node.get_pos() + hit.push)
        await self.play_interval(LerpPosInterval(self.node, 0.4, landing, blendType="easeOut"))
        if self.health > 0:
            self.is_reeling = False
        else:
            await self.die()

    async def die(self) -> None:
        self.body.stop()
        self.broadcast(Died())
        await self.play_interval(LerpHprInterval(self.body, 0.3, (0, 0, 90), blendType="easeIn"))
        self.node.set_transparency(TransparencyAttrib.M_alpha)
        await self.play_interval(LerpColorScaleInterval(self.node, 0.8, CLEAR, WHITE))
        self.node.remove_node()


@dataclass
class Hero(MessageAwareComponent):
    body: NodePath
    is_spinning = False

    def awake(self) -> None:
        self.swish = load_sound(self.scene, "GUI_rollover")
        self.ring = shapes.glow(self.node, REACH, (1, 0.84, 0.3, 0.4))
        self.ring.hide()

    @handles(Spin)
    async def spin(self) -> None:
        if self.is_spinning:
            return
        self.is_spinning = True
        self.play_sound(self.swish)
        self.ring.show()
        self.play_interval(LerpHprInterval(self.body, 0.3, (360, 0, 0), (0, 0, 0)))
        await self.play_interval(LerpScaleInterval(self.ring, 0.2, 1, 0.3))
        for panda in self.scene.find_all("level/panda"):
            if (away := panda.get_pos() - self.node.get_pos()).length() < REACH + 0.6:
                self.send(Hit(away.normalized() * 4), panda)
        self.ring.hide()
        await self.sleep(0.4)
        self.is_spinning = False

    @handles(Died, source=OWN_NODE)
    def stop(self) -> None:
        self.enabled = False


@dataclass
class Panda(MessageAwareComponent):
    body: NodePath

    async def start(self) -> None:
        self.hero = self.scene.find("level/hero")
        await self.play_interval(LerpScaleInterval(self.node, 0.5, 1, 0.05, blendType="easeOut"))
        while True:
            if await self.first_of(self.attack(), self.wait_for(Hit)):  # a hit cuts it short
                self.body.set_p(0)
                await self.sleep(0.7)

    async def attack(self) -> None:
        speed = random.uniform(2.5, 4)
        while (way := self.way_to_hero()).length() > 3.2:
            before = self.scene.time
            await self.next_frame()
            self.send(Walk(way.normalized() * speed * (self.scene.time - before)), self.node)
        await self.play_interval(LerpHprInterval(self.body, 0.5, (0, -35, 0), blendType="easeOut"))
        await self.play_interval(LerpHprInterval(self.body, 0.1, (0, 0, 0)))
        if (way := self.way_to_hero()).length() < 3.4:
            self.send(Hit(way.normalized() * 2), self.hero)
        await self.sleep(0.8)

    def way_to_hero(self) -> Vec3:
        return self.hero.get_pos() - self.node.get_pos()

    @handles(Died, source=OWN_NODE)
    @handles(Died, source="level/hero")
    def stop(self) -> None:
        self.enabled = False


class Waves(MessageAwareComponent):
    async def start(self) -> None:
        for number, count in enumerate(WAVES, 1):
            self.broadcast(WaveBegan(number))
            for _ in range(count):
                await self.sleep(0.9)
                self.scene.spawn("panda", self.node, random.uniform(0, math.tau))
            while self.scene.find_all("level/panda"):
                await self.sleep(0.2)
        self.broadcast(Decided(True, "You win!"))

    @handles(Died, source="level/hero")
    def lose(self) -> None:
        self.enabled = False
        self.broadcast(Decided(False, "The pandas win"))


class Keyboard(MessageAwareComponent):
    """It is not spawned, so a key that is held stays held through a load."""

    def awake(self) -> None:
        self.held: set[str] = set()
        for key in KEYS:
            self.accept(key, self.held.add, key)
            self.accept(f"{key}-up", self.held.discard, key)
        self.accept("space", self.scene.emit_at_all, Spin(), "level/hero", while_paused=False)

    def update(self, dt: float) -> None:
        way = sum((Vec3(*KEYS[key], 0) for key in self.held), Vec3(0))
        if way.normalize():
            self.scene.emit_at_all(Walk(way * 7 * dt), "level/hero")


class Autopilot(MessageAwareComponent):
    def update(self, dt: float) -> None:
        ways = [each.get_pos() - self.node.get_pos() for each in self.scene.find_all("level/panda")]
        if ways and (way := min(ways, key=Vec3.length)).length() < REACH:
            self.send(Spin(), self.node)
        elif ways:
            self.send(Walk(way.normalized() * 3 * dt), self.node)


class Hud(MessageAwareComponent):
    def awake(self) -> None:
        card(self.node, -5, -0.16, 10, 0.16, SHADE)
        self.wave = label(self.node, "", -0.4, -0.105, 0.07, GOLD, centred=True)
        self.health = label(self.node, "", 0.4, -0.105, 0.07, (1, 0.5, 0.5, 1), centred=True)

    @handles(WaveBegan, source=ANY)
    def show_wave(self, wave: WaveBegan) -> None:
        self.wave.text = f"Wave {wave.number} of {len(WAVES)}"

    @handles(HealthChanged, source="level/hero")
    def show_health(self, news: HealthChanged) -> None:
        self.health.text = f"Health {news.health}"

    @handles(NodeRemoved, source="level/hero")
    def show_no_health(self) -> None:  # a hero who is gone has no news to save
        self.show_health(HealthChanged(0))


class PauseMenu(MessageAwareComponent):
    def awake(self) -> None:
        self.accept("p", self.toggle)

    def toggle(self) -> None:
        if self.node.find("menu"):
            self.close()
            return
        slot = self.require_component(QuickSave)
        choices = {"Resume": self.close, "Save": slot.save, "Load": slot.load}
        menu = Menu("Paused", slot.contents(), choices)
        self.scene.attach(self.node.attach_new_node("menu"), menu)
        menu.pause_scene()  # until the menu's node is removed

    @handles(RoundBegan)
    @handles(Saved)
    def close(self) -> None:
        for menu in self.node.find_all_matches("menu"):
            menu.remove_node()


def add_fighter(level: NodePath, name: str, model: str, walk: str, scale: float) -> Actor:
    body = Actor(f"models/{model}", {"walk": f"models/{walk}"})
    body.reparent_to(level.attach_new_node(name))
    body.set_scale(scale)
    shapes.shadow(1.5).reparent_to(body.get_parent())
    return body


def build(scene: Scene, autoplay: bool) -> None:
    base = scene.base
    if base.camera is not None:
        base.camera.set_pos(0, -34, 25)
        base.camera.look_at(0, -0.5, 0)
    shapes.disc(RADIUS + 1.5, 1, (0.36, 0.55, 0.3, 1)).copy_to(base.render).set_z(-1)
    hud = Hud()
    scene.attach(base.a2dTopCenter.attach_new_node("hud"), hud)
    slot = QuickSave("brawl", lambda: f"{hud.wave.text}. {hud.health.text}")
    scene.attach(base.aspect2d.attach_new_node("pause"), slot, PauseMenu())
    keys = "Arrows: walk", "Space: spin", "P: pause", "R: restart", "F5: save", "F9: load"
    show_controls(base, *keys)
    if autoplay:
        random.seed(1)  # so that each run is the same
    else:
        scene.attach(base.render.attach_new_node("keyboard"), Keyboard())

    def level() -> GameObject:
        node = base.render.attach_new_node("level")
        body = add_fighter(node, "hero", "panda", "panda-walk", 0.26)
        scene.attach(body.get_parent(), Fighter(body, 5), Hero(body))
        if autoplay:
            scene.attach(body.get_parent(), Autopilot())
        return scene.attach(node, Waves())

    def panda(level: NodePath, bearing: float) -> GameObject:
        body = add_fighter(level, "panda", "panda-model", "panda-walk4", 0.003)
        body.get_parent().set_pos(math.cos(bearing) * RADIUS, math.sin(bearing) * RADIUS, 0)
        return scene.attach(body.get_parent(), Fighter(body, 2), Panda(body))

    scene.kinds.update(level=level, panda=panda)
    play_rounds(scene, lambda: scene.spawn("level"))

"""Two armies that fight by targeted messages, take orders by pattern, and are replaced."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from random import Random
from time import perf_counter

from panda3d.core import NodePath

from dxmessaging import ANY, BroadcastMessage, TargetedMessage
from panda_bridge import GameObject, MessageAwareComponent, Scene, handles

from . import shapes
from .outcome import RoundEnded
from .overlay import GOLD, SHADE, card, label, show_controls
from .rounds import play_rounds

COLOURS = {"red": (1, 0.3, 0.25, 1), "blue": (0.3, 0.7, 1, 1)}
FORWARD = {"red": 1, "blue": -1}
SQUAD = 100  # the engine slows down when one node has thousands of children


@dataclass(frozen=True, slots=True)
class Damage(TargetedMessage):
    amount: int


@dataclass(frozen=True, slots=True)
class March(TargetedMessage):
    pace: float  # 1 charges, 0 holds, and -1 falls back


@dataclass(frozen=True, slots=True)
class Replace(TargetedMessage):
    name: str


@dataclass(frozen=True, slots=True)
class Fell(BroadcastMessage):
    team: str


@dataclass(frozen=True, slots=True)
class Losses(BroadcastMessage):
    red: int
    blue: int


Cells = dict[tuple[int, int], GameObject]


@dataclass
class Field:
    """The map: plain data, which says whom a unit can reach."""

    half_width: float
    dice: Random = field(default_factory=lambda: Random(7))
    cells: dict[str, Cells] = field(default_factory=lambda: {"red": {}, "blue": {}})


@dataclass
class Unit(MessageAwareComponent):
    team: str
    ground: Field

    def awake(self) -> None:
        self.body, self.address = self.node, self.game_object
        self.friends = self.ground.cells[self.team]
        self.foes = self.ground.cells["blue" if self.team == "red" else "red"]
        self.speed = (
            FORWARD[self.team] * self.ground.half_width * self.ground.dice.uniform(0.12, 0.2)
        )
        dice, width = self.ground.dice, self.ground.half_width
        self.x = -FORWARD[self.team] * width * dice.uniform(0.45, 1)
        self.y = width * dice.triangular(-0.55, 0.55)
        self.health, self.pace, self.rest, self.cell = 30, 1.0, 0.0, (round(self.x), round(self.y))
        self.body.set_pos(self.x, self.y, 0.4)

    def on_destroy(self) -> None:
        self.leave_cell()

    def leave_cell(self) -> None:
        if self.friends.get(self.cell) is self.address:
            del self.friends[self.cell]

    def update(self, dt: float) -> None:
        if foe := self.foes.get(self.cell):
            self.rest -= dt
            if self.rest <= 0:
                self.rest = 0.05
                # Holding ground hits harder, which is the player's reason to give orders.
                Damage(self.ground.dice.randint(1, 3) + (self.pace == 0)).emit_at(foe)
        elif self.pace:
            self.x += self.speed * self.pace * dt
            if abs(self.x) > self.ground.half_width:
                # In a new row, or each army would end up with rows that the other never enters.
                self.x = -FORWARD[self.team] * self.ground.half_width
                self.y = self.ground.half_width * self.ground.dice.triangular(-0.55, 0.55)
                self.body.set_y(self.y)
            self.body.set_x(self.x)
            if round(self.x) != self.cell[0]:
                self.leave_cell()
                self.cell = (round(self.x), round(self.y))
        if self.active:
            self.friends[self.cell] = self.address

    @handles(March)
    def obey(self, order: March) -> None:
        self.pace = order.pace

    @handles(Damage)
    def take(self, damage: Damage) -> None:
        self.health -= damage.amount
        if self.health <= 0:
            self.broadcast(Fell(self.team))
            self.send(Replace(self.body.name), self.body.get_parent())
            self.body.remove_node()


@dataclass
class Squad(MessageAwareComponent):
    """Replaces its fallen. A new unit costs no more than a pooled one, and carries nothing over."""

    team: str
    ground: Field
    model: NodePath

    def recruit(self, name: str) -> None:
        unit = self.model.copy_to(self.node)
        unit.name = name
        unit.set_tag("team", self.team)
        self.scene.attach(unit, Unit(self.team, self.ground))

    @handles(Replace)
    def replace(self, order: Replace) -> None:
        self.call_later(1.5, partial(self.recruit, order.name))


@dataclass
class Commander(MessageAwareComponent):
    team: str
    by_hand: bool

    async def start(self) -> None:
        if self.by_hand:
            for key, pace in (("1", 1), ("2", 0), ("3", -1)):
                self.accept(key, partial(self.order, pace))
            return
        while True:
            await self.sleep(3 if self.team == "red" else 5)
            self.order(0)
            await self.sleep(1.5 if self.team == "red" else 0.4)
            self.order(1)

    def order(self, pace: float) -> None:
        self.scene.emit_at_all(March(pace), f"**/=team={self.team}")


@dataclass
class Referee(MessageAwareComponent):
    limit: int
    autoplay: bool
    losses: Counter[str] = field(default_factory=Counter)

    def start(self) -> None:
        self.call_every(
            0.25, lambda: self.broadcast(Losses(self.losses["red"], self.losses["blue"]))
        )

    @handles(Fell, source=ANY)
    def count(self, fell: Fell) -> None:
        self.losses[fell.team] += 1
        if self.losses[fell.team] == self.limit:
            winner = "Red" if fell.team == "blue" else "Blue"
            self.enabled = False
            RoundEnded(self.autoplay or winner == "Red", f"{winner} wins!").emit()


@dataclass
class Meter(MessageAwareComponent):
    """Counts every message, and times each frame's logic from the posts to the last late update."""

    units: int
    update_priority = math.inf

    def awake(self) -> None:
        card(self.node, 0.04, -0.42, 1.1, 0.38, SHADE)
        self.rate = label(self.node, "", 0.08, -0.14, 0.075, GOLD)
        self.cost = label(self.node, "", 0.08, -0.22, 0.052)
        label(
            self.node,
            f"{self.units:,} units. The first to lose {self.units:,} is beaten.",
            0.08,
            -0.295,
            0.046,
        )
        self.score = label(self.node, "", 0.08, -0.37, 0.046)
        self.messages = self.frames = 0
        self.began = self.seconds = 0.0
        self.token.register_global_accept_all(self.count)
        task = self.scene.base.taskMgr.add(self.begin_frame, "meter", sort=1)
        self.add_cleanup(task.remove)
        self.call_every(1, self.show)
        self.show()
        self.show_losses(Losses(0, 0))

    def count(self, message: object) -> None:
        self.messages += 1

    def begin_frame(self, task: object) -> bool:
        self.began = perf_counter()
        return True

    def late_update(self, dt: float) -> None:
        self.seconds += perf_counter() - self.began
        self.frames += 1

    def show(self) -> None:
        self.rate.text = f"{self.messages:,} messages a second"
        self.cost.text = f"{self.seconds / max(1, self.frames) * 1000:.1f} ms of logic a frame"
        self.messages, self.frames, self.seconds = 0, 0, 0.0

    @handles(Losses, source=ANY)
    def show_losses(self, losses: Losses) -> None:
        self.score.text = f"Red has lost {losses.red:,}, and blue {losses.blue:,}."


def build(scene: Scene, autoplay: bool, count: int) -> None:
    base, half_width = scene.base, math.sqrt(count) * 0.8
    if base.camera is not None:
        base.camera.set_pos(0, -half_width * 1.6, half_width * 1.85)
        base.camera.look_at(0, half_width * 0.02, 0)
    scene.attach(base.a2dTopLeft.attach_new_node("meter"), Meter(count))
    show_controls(base, "You are red.", "1: charge", "2: hold", "3: fall back", "R: restart")

    def build_level() -> None:
        level = scene.base.render.attach_new_node("level")
        ground = Field(half_width)
        shapes.tiles(
            half_width * 2.2, half_width * 1.2, half_width / 10, (0.17, 0.23, 0.3, 1)
        ).reparent_to(level)
        for team, colour in COLOURS.items():
            army, model = level.attach_new_node(team), shapes.gem(0.42, 1.3, colour, sides=4)
            for number in range(count // 2):
                if number % SQUAD == 0:
                    squad = Squad(team, ground, model)
                    scene.attach(army.attach_new_node("squad"), squad)
                squad.recruit(f"{team}{number}")
            scene.attach(army, Commander(team, by_hand=team == "red" and not autoplay))
        scene.attach(level, Referee(count, autoplay))

    play_rounds(scene, build_level)

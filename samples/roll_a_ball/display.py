"""What the player sees. These outlive the level, and hear each new one through patterns."""

import math

from direct.interval.LerpInterval import LerpPosHprScaleInterval
from direct.interval.MetaInterval import Parallel
from panda3d.core import NodePath, Point3, Vec3

from dxmessaging import ANY
from panda_bridge import Handle, MessageAwareComponent, PauseChanged, handles

from .. import shapes
from ..outcome import RoundBegan
from ..overlay import GOLD, SHADE, card, label
from .messages import Collected, Died, HealthChanged, ManaChanged, Moved, ScoreChanged


class FollowCamera(MessageAwareComponent):
    OFFSET = Vec3(0, -17, 19)

    def awake(self) -> None:
        self.focus, self.goal = Point3(0), Point3(0)

    @handles(Moved, source="level/player")
    def aim(self, moved: Moved) -> None:
        self.goal = Point3(moved.position * 0.6 + moved.velocity * 0.1)

    def late_update(self, dt: float) -> None:
        self.focus += (self.goal - self.focus) * (1 - math.exp(-4 * dt))
        self.node.set_pos(self.focus + self.OFFSET)
        self.node.look_at(self.focus)


class Hud(MessageAwareComponent):
    def awake(self) -> None:
        card(self.node, -5, -0.12, 10, 0.12, SHADE)
        self.score = label(self.node, "", -1.28, -0.085, 0.075, GOLD)
        self.gems = label(self.node, "", -0.8, -0.075, 0.052)
        self.health = self.gauge("Health", -0.2, (1, 0.33, 0.36, 1))
        self.mana = self.gauge("Mana", 0.6, (0.3, 0.65, 1, 1))

    def gauge(self, name: str, x: float, colour: shapes.Colour) -> NodePath:
        label(self.node, name, x + 0.09, -0.075, 0.052, centred=True)
        card(self.node, x + 0.19, -0.081, 0.5, 0.042, (1, 1, 1, 0.16))
        return card(self.node, x + 0.19, -0.081, 0.5, 0.042, colour)

    @handles(ScoreChanged, source=ANY)
    def show_score(self, score: ScoreChanged) -> None:
        self.score.text = f"Score {score.points}"
        self.gems.text = f"Gems left: {score.gems_left}"

    @handles(HealthChanged, source="level/player")
    def show_health(self, health: HealthChanged) -> None:
        self.health.set_sx(max(health.fraction, 0.001))

    @handles(ManaChanged, source="level/player")
    def show_mana(self, mana: ManaChanged) -> None:
        self.mana.set_sx(max(mana.fraction, 0.001))


class PauseMenu(MessageAwareComponent):
    runs_while_paused = True

    def awake(self) -> None:
        card(self.node, -5, 0.3, 10, 0.22, SHADE)
        label(self.node, "Paused", 0, 0.37, 0.12, centred=True)
        self.hold: Handle[None] | None = None
        self.accept("p", self.toggle)
        self.node.hide()

    def toggle(self) -> None:
        if self.hold:
            self.resume()
        else:
            self.hold = self.pause_scene()

    @handles(RoundBegan)
    def resume(self) -> None:
        if self.hold:
            self.hold.cancel()
        self.hold = None

    @handles(PauseChanged)
    def follow(self, pause: PauseChanged) -> None:
        (self.node.show if pause.paused else self.node.hide)()


class Sparks(MessageAwareComponent):
    """An effect that neither the gems nor the player know about."""

    @handles(Collected, source=ANY)
    @handles(Died, source=ANY)
    async def burst(self, message: Collected | Died, source: NodePath) -> None:
        burst = self.node.attach_new_node("burst")
        burst.set_pos(source, 0, 0, 0.9)
        flights = []
        for index in range(10):
            spark = shapes.gem(0.16, 0.4, GOLD if isinstance(message, Collected) else (1, 1, 1, 1))
            spark.reparent_to(burst)
            turn = math.tau * index / 10
            end = Point3(math.cos(turn), math.sin(turn), 0.4 + index % 2 * 0.5) * 1.8
            flights.append(
                LerpPosHprScaleInterval(spark, 0.5, end, (180, 90, 0), 0.05, blendType="easeOut")
            )
        await self.play_interval(Parallel(*flights))  # type: ignore[call-overload]
        burst.remove_node()

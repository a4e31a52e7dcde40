"""Plays the game with the same messages that the keyboard sends."""

from panda3d.core import Point3, Vec3

from panda_bridge import MessageAwareComponent

from .messages import Boost, Moved, Steer

ROUTE = "gem1 gem2 gem3 switch gem4 bend gem5 gem6 gem7 gem8 corner doorstep gem9 gem10 gem11"


class Autopilot(MessageAwareComponent):
    def awake(self) -> None:
        self.stops = [self.scene.find(f"level/**/{name}").get_pos() for name in ROUTE.split()]

    async def start(self) -> None:
        while self.stops:
            await self.roll_to(self.stops[0])
            del self.stops[0]
        Steer(Vec3(0)).emit_at(self.node)

    async def roll_to(self, goal: Point3) -> None:
        may_boost = True
        while True:
            ball = await self.wait_for(Moved, source=self.node)
            offset = goal - ball.position
            if offset.length() < 0.8:
                return
            Steer((offset - ball.velocity * 0.22).normalized()).emit_at(self.node)
            if may_boost and offset.length() > 8:
                may_boost = False
                Boost().emit_at(self.node)

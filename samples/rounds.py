"""Builds a level, and on R tears it down and builds it again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from dxmessaging import ANY, BroadcastMessage, retained
from panda_bridge import GameLoaded, MessageAwareComponent, Scene, handles

from .outcome import RoundBegan, RoundEnded
from .overlay import Banner
from .shapes import light_up


@retained
@dataclass(frozen=True)
class Decided(BroadcastMessage):
    """How a level that can be saved ends its round. As its retained news, it is saved with it."""

    won: bool
    headline: str


@dataclass
class Rounds(MessageAwareComponent):
    build_level: Callable[[], object]

    def awake(self) -> None:
        self.accept("r", self.restart)
        self.begin()

    def begin(self) -> None:
        RoundBegan().emit(self.scene.bus)
        self.build_level()

    def restart(self) -> None:
        self.scene.find("level").remove_node()  # all the clean-up there is
        self.begin()

    @handles(GameLoaded)
    def go_on(self) -> None:
        self.emit(RoundBegan())

    @handles(Decided, source=ANY)
    def end(self, news: Decided) -> None:
        self.emit(RoundEnded(news.won, news.headline))


def play_rounds(scene: Scene, build_level: Callable[[], object]) -> None:
    """`build_level` makes the node `render/level`."""
    light_up(scene.base)
    scene.attach(scene.base.aspect2d.attach_new_node("banner"), Banner())
    scene.attach(scene.base.render.attach_new_node("rounds"), Rounds(build_level))

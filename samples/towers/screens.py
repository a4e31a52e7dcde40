"""The menus and the HUD. Each is built when it is needed, and its widgets go with its node."""

import sys

from direct.gui.DirectFrame import DirectFrame
from direct.interval.LerpInterval import LerpColorScaleInterval

from dxmessaging import ANY
from panda_bridge import MessageAwareComponent, handles

from ..menus import LIT, PICKED, PLAIN, Choices, Menu, button
from ..overlay import GOLD, SHADE, WHITE, label
from .messages import (
    BeginLevel,
    Chosen,
    GoldChanged,
    Kind,
    LivesChanged,
    Refused,
    ScoreChanged,
    Showing,
    WaveBegan,
)


def title_menu() -> Menu:
    remark = "Click a stone plot to build. Drag a tower to move it."
    return Menu("Towers", remark, {"Play": BeginLevel(1).emit, "Quit": sys.exit})


class Screens(MessageAwareComponent):
    """It is not spawned, and follows a loaded game by retained news, as the HUD does."""

    @handles(Showing)
    def show(self, showing: Showing) -> None:
        for old in self.node.get_children():
            old.remove_node()
        screen = self.node.attach_new_node("screen")
        self.scene.attach(screen, Hud() if showing.level else title_menu())
        if showing.ending:
            choices: Choices = {"Title": BeginLevel(0).emit}
            if showing.has_next:
                choices = {"Next level": BeginLevel(showing.level + 1).emit, **choices}
            menu = Menu(showing.ending, showing.remark, choices)
            self.scene.attach(screen.attach_new_node("ending"), menu)


class Hud(MessageAwareComponent):
    def awake(self) -> None:
        DirectFrame(self.node, frameSize=(-9, 9, 0.84, 1), frameColor=SHADE)
        self.gold, self.lives, self.wave, self.score = (
            label(self.node, "", x, 0.895, 0.07, colour, centred=True)
            for x, colour in ((-1, GOLD), (-0.5, (1, 0.5, 0.5, 1)), (0.2, WHITE), (1, WHITE))
        )
        self.warning = self.node.attach_new_node("warning")
        self.warning.set_transparency(1)
        self.reason = label(self.warning, "", 0, -0.66, 0.075, (1, 0.5, 0.4, 1), centred=True)
        self.buttons = {
            kind: button(
                self.node, f"{kind.name.title()} {kind.value}", x, -0.79, Chosen(kind).emit
            )
            for kind, x in zip(Kind, (-0.75, -0.22), strict=True)
        }
        button(self.node, "Pause", 0.75, -0.79, self.pause)

    def pause(self) -> None:
        node = self.node.attach_new_node("pause menu")
        menu = Menu("Paused", "", {"Resume": node.remove_node, "Title": BeginLevel(0).emit})
        self.scene.attach(node, menu)
        menu.pause_scene()  # for as long as the menu lasts

    @handles(Chosen)
    def show_choice(self, chosen: Chosen) -> None:
        for kind, widget in self.buttons.items():
            widget["frameColor"] = PICKED if kind is chosen.kind else (PLAIN, LIT, LIT, PLAIN)

    @handles(GoldChanged, source="level")
    def show_gold(self, news: GoldChanged) -> None:
        self.gold.text = f"Gold {news.gold}"

    @handles(LivesChanged, source="level")
    def show_lives(self, news: LivesChanged) -> None:
        self.lives.text = f"Lives {news.lives}"

    @handles(WaveBegan, source="level")
    def show_wave(self, news: WaveBegan) -> None:
        self.wave.text = f"Level {news.level}, wave {news.wave} of {news.waves}"

    @handles(ScoreChanged, source=ANY)
    def show_score(self, news: ScoreChanged) -> None:
        self.score.text = f"Score {news.points}"

    @handles(Refused)
    def warn(self, refused: Refused) -> None:
        self.reason.text = refused.reason
        self.play_interval(LerpColorScaleInterval(self.warning, 1.5, (1, 1, 1, 0), WHITE))

"""On-screen text and bars, and the banner that ends a round."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from direct.interval.LerpInterval import LerpScaleInterval
from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    CardMaker,
    DynamicTextFont,
    NodePath,
    SamplerState,
    TextFont,
    TextNode,
    TransparencyAttrib,
)

from panda_bridge import MessageAwareComponent, handles

from .outcome import RoundBegan, RoundEnded
from .shapes import Colour

WHITE, GOLD, SHADE = (1, 1, 1, 1), (1, 0.84, 0.3, 1), (0.03, 0.04, 0.09, 0.72)


@cache
def _font_for(size: float) -> TextFont:
    """The default font, drawn at about the size that it is shown, which keeps it sharp."""
    font = TextNode.get_default_font().make_copy()
    if isinstance(font, DynamicTextFont):
        font.clear()
        font.pixels_per_unit = size * 640
        font.set_page_size(512, 512)
        font.minfilter = SamplerState.FT_linear
    return font


def label(
    parent: NodePath,
    text: str,
    x: float,
    y: float,
    size: float,
    colour: Colour = WHITE,
    centred: bool = False,
) -> TextNode:
    node = TextNode("label")
    node.font = _font_for(size)
    node.text = text
    node.set_text_color(colour)
    node.set_align(TextNode.A_center if centred else TextNode.A_left)
    path = parent.attach_new_node(node)
    path.set_pos(x, 0, y)
    path.set_scale(size)
    return node


def card(
    parent: NodePath, x: float, y: float, width: float, height: float, colour: Colour
) -> NodePath:
    """With its origin at its bottom left, so that scaling it fills a gauge."""
    maker = CardMaker("card")
    maker.set_frame(0, width, 0, height)
    path = parent.attach_new_node(maker.generate())
    path.set_pos(x, 0, y)
    path.set_color(colour)
    path.set_transparency(TransparencyAttrib.M_alpha)
    return path


def show_controls(base: ShowBase, *controls: str) -> None:
    strip = base.a2dBottomCenter.attach_new_node("controls")
    card(strip, -5, 0, 10, 0.11, SHADE)
    text = "     ".join((*controls, "F1: inspector", "Esc: quit"))
    label(strip, text, 0, 0.04, 0.046, (0.85, 0.89, 0.97, 1), centred=True)


@dataclass
class Banner(MessageAwareComponent):
    """The win screen."""

    remark: str = "Press R to play again"

    def awake(self) -> None:
        card(self.node, -5, -0.2, 10, 0.46, SHADE)
        self.headline = label(self.node, "", 0, 0.04, 0.15, centred=True)
        label(self.node, self.remark, 0, -0.11, 0.06, centred=True)
        self.hide()

    @handles(RoundBegan)
    def hide(self) -> None:
        self.node.hide()

    @handles(RoundEnded)
    def show(self, ending: RoundEnded) -> None:
        self.headline.text = ending.headline
        self.headline.set_text_color(GOLD if ending.won else (1, 0.45, 0.4, 1))
        self.node.show()
        self.play_interval(LerpScaleInterval(self.node, 0.25, 1, 0.6, blendType="easeOut"))

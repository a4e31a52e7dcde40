"""A button, and a menu of buttons that covers the screen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from direct.gui import DirectGuiGlobals
from direct.gui.DirectButton import DirectButton
from direct.gui.DirectFrame import DirectFrame
from panda3d.core import NodePath

from panda_bridge import MessageAwareComponent

from .overlay import GOLD, SHADE, label

PLAIN, LIT, PICKED = (0.17, 0.24, 0.4, 1), (0.27, 0.38, 0.6, 1), (0.75, 0.48, 0.1, 1)
Choices = Mapping[str, Callable[[], object]]


def button(
    parent: NodePath, text: str, x: float, y: float, do: Callable[[], object]
) -> DirectButton:
    widget = DirectButton(
        parent,
        pos=(x, 0, y),
        frameSize=(-0.24, 0.24, -0.055, 0.055),
        frameColor=(PLAIN, LIT, LIT, PLAIN),
        relief=DirectGuiGlobals.FLAT,
        command=do,
    )
    widget.name = text.split()[0].lower()
    label(widget, text, 0, -0.016, 0.06, centred=True)
    return widget


@dataclass
class Menu(MessageAwareComponent):
    title: str
    remark: str
    choices: Choices

    def awake(self) -> None:
        DirectFrame(self.node, frameSize=(-9, 9, -1, 1), frameColor=SHADE, state="normal")
        label(self.node, self.title, 0, 0.33, 0.2, GOLD, centred=True)
        label(self.node, self.remark, 0, 0.18, 0.06, centred=True)
        for row, (text, action) in enumerate(self.choices.items()):
            button(self.node, text, 0, -0.15 * row, action)

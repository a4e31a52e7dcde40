"""What only later Pythons can write."""

import subprocess
import sys

import pytest

START = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
from direct.showbase.ShowBase import ShowBase
from dxmessaging import *
from panda_bridge import *

if TYPE_CHECKING:
    from elsewhere import Hidden

class Hit(TargetedMessage): pass
scene = Scene(ShowBase(windowType="none"))
node = scene.base.render.attach_new_node("orc")
node.set_tag("components", "Orc")
node.set_tag("Orc.speed", "2.5")
"""
ALIASES = """
type Speed = float
type Pair[T] = tuple[T, T]

@dataclass
class Orc(MessageAwareComponent):
    speed: Speed | None
    legs: list[Pair[Speed]]

node.set_tag("Orc.legs", "1 2; 3 4")
attach_tagged(scene, node, [Orc])
print(scene.components(Orc))
"""
ONLY_FOR_TYPING = """
@dataclass
class Orc(MessageAwareComponent):
    speed: float
    friend: Hidden | None = None

    @handles(Hit)
    def take(self, hit: Hidden, *, extra: Hidden = None) -> Hidden: print("took")
    def update(self, dt: Hidden): pass

def listener(hit: Hidden): print("heard")

attach_tagged(scene, node, [Orc])
MessageRegistrationToken().register(Hit, listener, target=node)
Hit().emit_at(node)
"""


@pytest.mark.parametrize(
    ("version", "program", "printed"),
    [
        ((3, 12), ALIASES, "[Orc(speed=2.5, legs=[(1.0, 2.0), (3.0, 4.0)])]"),
        ((3, 14), ONLY_FOR_TYPING, "took\nheard"),
    ],
    ids=["aliases", "names only for typing"],
)
def test_annotations(version, program, printed):
    if sys.version_info < version:
        pytest.skip("needs a later Python")
    result = subprocess.run([sys.executable, "-c", START + program], capture_output=True, text=True)
    assert printed in result.stdout, result.stderr

"""Text for a message must not depend on how much the message leads to."""

from collections import OrderedDict, namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace

import attrs
import msgspec
import pydantic
import pytest

from dxmessaging import UntargetedMessage
from dxmessaging._for_bridge import brief
from dxmessaging.diagnostics import FlowGraph, trace


@dataclass(eq=False)
class Tile:
    neighbours: list = field(default_factory=list)


def grid(size=8):
    tiles = {(x, y): Tile() for x in range(size) for y in range(size)}
    for (x, y), tile in tiles.items():
        near = ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1))
        tile.neighbours += [tiles[place] for place in near if place in tiles]
    return tiles[0, 0]


class ByHand:
    def __init__(self, to):
        self.to = to

    def __repr__(self):
        return f"<by hand {self.to!r}>"


class Model(pydantic.BaseModel):
    to: object


HOLDERS = [
    ByHand,
    KeyError,
    namedtuple("Pair", "to"),
    attrs.make_class("Attrs", ["to"]),
    msgspec.defstruct("Struct", ["to"]),
    lambda to: Model(to=to),
    lambda to: SimpleNamespace(to=to),
    lambda to: OrderedDict(to=to),
    lambda to: {"to": (to,), 1: [to]},
]


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_tangle_is_cut_short_and_a_small_value_is_whole(holder):
    assert len(brief(holder(grid()))) <= 160
    assert brief(holder([1, "a"])) == repr(holder([1, "a"]))


@pytest.mark.parametrize(
    "make", [lambda: 10**100_000, lambda: "x" * 10**7, lambda: [[0] * 10**4] * 10**6]
)
def test_huge_values(make):
    assert 10 < len(brief(make())) <= 160


def test_a_listeners_exception_names_a_tangled_message(bus, token):
    moved = dataclass(type("Moved", (UntargetedMessage,), {"__annotations__": {"to": Tile}}))
    token.register(moved, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError, match=r"Moved\(to=Tile\(neighbours=\[Tile"):
        moved(grid()).emit()


def test_mermaid_stays_within_its_limits(dx_bus):
    classes = [type(f"Message{n}", (UntargetedMessage,), {}) for n in range(700)]
    with trace() as recording:
        for cls in (*classes, classes[-1]):
            cls().emit()
    text = FlowGraph(recording).mermaid()
    assert text.count("-->") == 500 and len(text) < 50_000
    assert "Message699" in text and "Left out: the 200 quietest" in text

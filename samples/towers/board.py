"""The ground, and the plots that towers are built on."""

from dataclasses import dataclass

from panda3d.core import NodePath, Point3, Vec3

from panda_bridge import (
    Click,
    MessageAwareComponent,
    PointerEnter,
    PointerExit,
    handles,
)

from .. import shapes
from .levels import CELL, Level
from .messages import Build, Chosen, FreePlotAt, Kind, Pay, Refused
from .towers import Tower

ROAD, STONE, LEAVES = (0.36, 0.3, 0.27, 1), (0.62, 0.66, 0.72, 1), (0.12, 0.42, 0.25, 1)


class Highlight(MessageAwareComponent):
    @handles(PointerEnter)
    def light_up(self) -> None:
        self.node.set_light_off()
        self.node.set_color_scale(1, 0.9, 0.4, 1)

    @handles(PointerExit)
    def dim(self) -> None:
        self.node.clear_light()
        self.node.clear_color_scale()


@dataclass
class Plot(MessageAwareComponent):
    kind: Kind = Kind.CANNON

    @handles(Chosen)
    def choose(self, chosen: Chosen) -> None:
        self.kind = chosen.kind

    @handles(Click)
    def click(self) -> None:
        self.send(Build(self.kind), self.node)

    @handles(Build)
    def build(self, order: Build) -> None:
        if FreePlotAt(self.node.get_pos()).ask("level", default=None) is None:
            self.emit(Refused("That plot is taken"))
        elif not Pay(order.kind.value).ask("level"):
            self.emit(Refused("Not enough gold"))
        else:
            self.scene.spawn("tower", order.kind, self.node.get_pos())


@dataclass
class Board(MessageAwareComponent):
    level: Level

    def awake(self) -> None:
        scenery, level = self.node.attach_new_node("scenery"), self.level
        for marks, colour, top in ((".o^", level.ground, 0), ("S#G", ROAD, -0.15)):
            block = shapes.box(Vec3(CELL, CELL, 1), colour)
            block.set_texture(shapes.framed_texture())
            place(block, scenery, level.cells(marks), top - 0.5)
        place(shapes.disc(0.16, 0.6, ROAD), scenery, level.cells("^"))
        for radius, height in ((0.8, 1.0), (0.58, 1.65)):
            place(shapes.gem(radius, radius * 2.2, LEAVES), scenery, level.cells("^"), height)
        place(shapes.disc(0.85, 0.05, (0.5, 0.15, 0.6, 1)), scenery, level.cells("S"), -0.1)
        place(shapes.box(Vec3(1.5, 1.7, 1.6), STONE), scenery, level.cells("G"), 0.6)
        place(shapes.gem(0.6, 1.5, (1, 0.84, 0.3, 1), 4), scenery, level.cells("G"), 2.2)
        scenery.flatten_strong()
        for plot in place(shapes.disc(0.82, 0.15, STONE), self.node, level.cells("o")):
            plot.name = "plot"
            self.scene.attach(plot, Plot(), Highlight())

    @handles(FreePlotAt)
    def find_plot(self, question: FreePlotAt) -> Point3 | None:
        taken = [tower.home for tower in self.scene.components(Tower)]
        for cell in self.level.cells("o"):
            if (cell - question.point).length() < CELL * 0.7 and cell not in taken:
                return cell
        return None


def place(model: NodePath, parent: NodePath, cells: list[Point3], z: float = 0) -> list[NodePath]:
    copies = [model.copy_to(parent) for _ in cells]
    for copy, cell in zip(copies, cells, strict=True):
        copy.set_pos(cell.x, cell.y, z)
    return copies

"""The maps. A road of # runs from S to the gate at G; o is a plot, and ^ a tree."""

from dataclasses import dataclass

from panda3d.core import Point3

from ..shapes import Colour

CELL = 2


@dataclass(frozen=True)
class Level:
    ground: Colour
    waves: tuple[tuple[int, int], ...]  # how many creeps, and the health of each
    text: str

    def cells(self, marks: str) -> list[Point3]:
        rows = self.text.split()
        return [
            Point3(x - (len(row) - 1) / 2, (len(rows) - 1) / 2 - y, 0) * CELL
            for y, row in enumerate(rows)
            for x, mark in enumerate(row)
            if mark in marks
        ]

    def road(self) -> list[Point3]:
        road, rest = self.cells("S"), self.cells("#G")
        while rest:
            road.append(min(rest, key=lambda cell: (cell - road[-1]).length()))
            rest.remove(road[-1])
        return road


LEVELS = (
    Level(
        (0.3, 0.56, 0.3, 1),
        ((6, 20), (9, 34), (12, 48)),
        """
        ^..o.o..^...o.^
        S#####o.o####o.
        .o.o.#...#oo#..
        ^...o#o.o#.o#o.
        ..^..#####..##G
        .^...o.o.o^...^
        ^..^......^.^..
        """,
    ),
    Level(
        (0.74, 0.6, 0.38, 1),
        ((8, 30), (12, 46), (16, 64)),
        """
        ..^.o.o.o.o..^.
        ^..#########o..
        ..o#o.o.o.o#..^
        S###..######o..
        .o.o.o#o.o.....
        ^....o########G
        ..^....o.o.o.^.
        """,
    ),
)

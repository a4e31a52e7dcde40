"""The inspector's parts, in the pixels of a window 720 high.

They are plain nodes. DirectGui would need the game's events to run, and would add to its input.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable

from panda3d.core import CardMaker, LVector3f, NodePath, TextNode

from .guard import prints_errors
from .rows import ACCENT, DIM, TEXT, Colour, Row

WIDTH, ROW_HEIGHT, HEADER_HEIGHT = 340, 15, 21
_MARGIN, _TEXT_SIZE, _INDENT, _DEEPEST_INDENT = 8, 13, 11, 12
_PANEL: Colour = (0.06, 0.07, 0.10, 0.93)
_HEADER: Colour = (0.12, 0.15, 0.21, 1)
_FIELD: Colour = (0.20, 0.24, 0.33, 1)
_SELECTED: Colour = (0.17, 0.30, 0.47, 1)
_LIT: Colour = (0.62, 0.40, 0.08, 1)
# TextNode reads some control characters as markup.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\ud800-\udfff]")

Caption = Callable[[], tuple[str, bool]]
RowSource = Callable[[int, int], tuple[list[Row], int]]


def place(node: NodePath, x: float, y: float) -> None:
    """Set a node's place on the screen, in whichever coordinate system the game uses."""
    node.set_pos(LVector3f.rfu(x, 0, y))


def _card(parent: NodePath, left: float, right: float, height: float, colour: Colour) -> NodePath:
    maker = CardMaker("card")
    maker.set_frame(left, right, -height, 0)
    card = parent.attach_new_node(maker.generate())
    card.set_color(colour)
    return card


def _stretch(card: NodePath, height: float) -> None:
    card.set_scale(LVector3f(1) + LVector3f.up() * (max(height, 0.01) - 1))


class Label:
    def __init__(self, parent: NodePath, x: float, y: float, right: bool = False) -> None:
        self._node = TextNode("label")
        self._node.set_align(TextNode.A_right if right else TextNode.A_left)
        self.path = parent.attach_new_node(self._node)
        self.path.set_scale(_TEXT_SIZE)
        place(self.path, x, y)

    def show(self, text: str, colour: Colour, room: float = WIDTH) -> float:
        """Show the text, cut to fit in `room`. Returns its width."""
        text = _CONTROL_CHARACTERS.sub(" ", text[:120])
        if self._width(text) > room:
            fits = bisect_right(range(len(text)), room, key=lambda n: self._width(text[:n] + "..."))
            text = text[: max(fits - 1, 0)] + "..."
        self._node.set_wtext(text)
        self._node.set_text_color(colour)
        return self._width(text)

    def _width(self, text: str) -> float:
        return self._node.calc_width(text) * _TEXT_SIZE


class Header:
    """A strip with buttons. `caption` gives a button's text, and whether the button is lit."""

    def __init__(self, parent: NodePath) -> None:
        self.path = parent.attach_new_node("header")
        _card(self.path, 0, WIDTH, HEADER_HEIGHT, _HEADER)
        self._buttons: list[tuple[range, Callable[[], None]]] = []
        self._captions: list[tuple[NodePath, Label, int, Caption]] = []

    def add_button(
        self, left: int, width: int, caption: Caption, click: Callable[[], None]
    ) -> None:
        card = _card(self.path, left, left + width, HEADER_HEIGHT - 4, _FIELD)
        place(card, 0, -2)
        self._buttons.append((range(left, left + width), click))
        self._captions.append((card, Label(self.path, left + 4, -15), width, caption))

    def refresh(self) -> None:
        for card, label, width, caption in self._captions:
            text, is_lit = caption()
            label.show(text, TEXT, width - 6)
            card.set_color(_LIT if is_lit else _FIELD)

    def click(self, x: float) -> bool:
        for span, click in self._buttons:
            if int(x) in span:
                click()
                return True
        return False


class Section:
    """A titled list that folds, with only as many nodes as it has room for lines."""

    def __init__(self, parent: NodePath, title: str, share: int, source: RowSource) -> None:
        self.share, self.is_open, self.top, self.height = share, True, 0.0, 0.0
        self._title, self._source = title.upper(), source
        self._path = parent.attach_new_node(title)
        self.header = Header(self._path)
        self._heading = Label(self.header.path, _MARGIN, -15)
        self.note = Label(self.header.path, WIDTH - _MARGIN, -15, right=True)
        self._body = self._path.attach_new_node("body")
        self._lines: list[tuple[NodePath, Label, Label]] = []
        self._drawn: list[tuple[object, ...]] = []
        self._rows: list[Row] = []
        self._first = self._total = 0

    def arrange(self, top: float, length: int) -> None:
        (self._path.show if top else self._path.hide)()
        self.top, self.height = top, HEADER_HEIGHT + length * ROW_HEIGHT
        place(self._path, 0, -top)
        self._heading.show(f"{'-' if length else '+'} {self._title}", ACCENT)
        self._body.remove_node()
        body = self._body = self._path.attach_new_node("body")
        place(body, 0, -HEADER_HEIGHT)
        _card(body, 0, WIDTH, length * ROW_HEIGHT, _PANEL)
        self._lines, self._drawn = [], [()] * length
        for index in range(length):
            line = body.attach_new_node("line")
            place(line, 0, -index * ROW_HEIGHT)
            card = _card(line, 0, WIDTH, ROW_HEIGHT, _SELECTED)
            self._lines.append((card, Label(line, 0, -11), Label(line, WIDTH - _MARGIN, -11, True)))
        self._thumb = _card(body, WIDTH - 4, WIDTH - 1, 1, DIM)

    @prints_errors
    def refresh(self) -> None:
        """Fetch the visible rows, redraw the rows that have changed, and move the scroll bar."""
        self.header.refresh()
        if not (length := len(self._lines)):
            return
        self._rows, self._total = self._source(self._first, length)
        if self._first > (last := max(0, self._total - length)):
            self._first = last
            self._rows, self._total = self._source(last, length)
        for index, (card, text, note) in enumerate(self._lines):
            row = self._rows[index] if index < len(self._rows) else Row("")
            if row[:-1] != self._drawn[index]:
                self._drawn[index] = row[:-1]
                x = _MARGIN + min(row.indent, _DEEPEST_INDENT) * _INDENT
                note_room = max(WIDTH * 0.4, WIDTH - x - 30 - len(row.text) * 7.5)
                taken = note.show(row.note, row.note_colour, note_room)
                place(text.path, x, -11)
                text.show(row.text, row.colour, WIDTH - x - taken - 2 * _MARGIN)
                (card.show if row.selected else card.hide)()
        if self._total > length:
            height = length * ROW_HEIGHT
            _stretch(self._thumb, size := max(12, height * length / self._total))
            place(self._thumb, 0, (size - height) * self._first / (self._total - length))
        (self._thumb.show if self._total > length else self._thumb.hide)()

    def click(self, x: float, y: float) -> None:
        if y < HEADER_HEIGHT:
            self.is_open ^= not self.header.click(x)
        elif (index := int(y - HEADER_HEIGHT) // ROW_HEIGHT) < len(self._rows) and (
            click := self._rows[index].click
        ):
            click()

    def scroll(self, rows: int) -> None:
        self._first = max(0, self._first + rows * max(1, self._total // 300))

    def scroll_to(self, row: int) -> None:
        self._first = max(0, row - len(self._lines) // 2)


def paged(rows: Callable[[], list[Row]]) -> RowSource:
    """A source for a list that is short enough to make all of its rows each time."""

    def source(first: int, count: int) -> tuple[list[Row], int]:
        every = rows()
        return every[first : first + count], len(every)

    return source

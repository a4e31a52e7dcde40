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
_GUTTER_SIZE, _FEWEST_LINES = 7, 3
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
        self._lines: list[tuple[NodePath, Label, Label, Label]] = []
        self._drawn: list[tuple[object, ...]] = []
        self._rows: list[Row] = []
        self._first = self.total = 0

    @property
    def length(self) -> int:
        return len(self._lines)

    def arrange(self, top: float, length: int) -> None:
        """Give the section its place and its number of lines. A `top` of 0 hides it."""
        (self._path.show if top else self._path.hide)()
        place(self._path, 0, -top)
        self.top, height = top, HEADER_HEIGHT + length * ROW_HEIGHT
        if height != self.height:
            self.height, length_before = height, self.length
            self._build(length)
            self.keep_selected_in_view(length_before)

    def _build(self, length: int) -> None:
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
            gutter, note = Label(line, _MARGIN, -11), Label(line, WIDTH - _MARGIN, -11, True)
            self._lines.append((card, gutter, Label(line, 0, -11), note))
        self._thumb = _card(body, WIDTH - 4, WIDTH - 1, 1, DIM)

    @prints_errors
    def refresh(self) -> None:
        """Fetch the visible rows, redraw the rows that have changed, and move the scroll bar."""
        self.header.refresh()
        if not (length := len(self._lines)):
            return
        self._rows, self.total = self._source(self._first, length)
        if self._first > (last := max(0, self.total - length)):
            self._first = last
            self._rows, self.total = self._source(last, length)
        gutter_width = max((len(row.gutter) for row in self._rows), default=0) * _GUTTER_SIZE
        left = _MARGIN + (gutter_width and gutter_width + _MARGIN)
        for index, (card, gutter, text, note) in enumerate(self._lines):
            row = self._rows[index] if index < len(self._rows) else Row("")
            if (drawn := (*row[:-1], left)) != self._drawn[index]:
                self._drawn[index] = drawn
                gutter.show(row.gutter, DIM)
                x = left + min(row.indent, _DEEPEST_INDENT) * _INDENT
                note_room = max(WIDTH * 0.4, WIDTH - x - 30 - len(row.text) * 7.5)
                taken = note.show(row.note, row.note_colour, note_room)
                place(text.path, x, -11)
                text.show(row.text, row.colour, WIDTH - x - taken - 2 * _MARGIN)
                (card.show if row.selected else card.hide)()
        if self.total > length:
            height = length * ROW_HEIGHT
            _stretch(self._thumb, size := max(12, height * length / self.total))
            place(self._thumb, 0, (size - height) * self._first / (self.total - length))
        (self._thumb.show if self.total > length else self._thumb.hide)()

    def click(self, x: float, y: float) -> None:
        if y < HEADER_HEIGHT:
            self.is_open ^= not self.header.click(x)
        elif (index := int(y - HEADER_HEIGHT) // ROW_HEIGHT) < len(self._rows) and (
            click := self._rows[index].click
        ):
            click()

    def keep_selected_in_view(self, within: int) -> None:
        """Scroll down to the last highlighted row among the first `within`, and refresh."""
        if 0 < self.length < within:
            rows, _ = self._source(self._first, within)
            last = max((index for index, row in enumerate(rows) if row.selected), default=0)
            self._first += max(0, last + 1 - self.length)
        self.refresh()

    def scroll(self, rows: int) -> None:
        self._first = max(0, self._first + rows * max(1, self.total // 300))

    def scroll_to(self, row: int) -> None:
        self._first = max(0, row - len(self._lines) // 2)


def share_lines(
    sections: list[Section], lines: int, least: dict[Section, int]
) -> dict[Section, int]:
    """Each section gets what its rows need or, where that is too much, its share of the rest."""
    lengths = {section: max(least.get(section, 0), _FEWEST_LINES) for section in sections}
    for _ in range(lines - sum(lengths.values()) if sections else 0):
        neediest = min(sections, key=lambda s: (lengths[s] >= s.total, lengths[s] / s.share))
        lengths[neediest] += 1
    return lengths


def paged(rows: Callable[[], list[Row]]) -> RowSource:
    """A source for a list that is short enough to make all of its rows each time."""

    def source(first: int, count: int) -> tuple[list[Row], int]:
        every = rows()
        return every[first : first + count], len(every)

    return source

"""The inspector's DirectGui parts. Their units are the pixels of a window 720 high."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import partial

from direct.gui import DirectGuiGlobals as DGG
from direct.gui.DirectButton import DirectButton
from direct.gui.DirectEntry import DirectEntry
from direct.gui.DirectFrame import DirectFrame
from panda3d.core import LVector3f, MouseWatcherRegion, NodePath, PGItem, TextNode

from .guard import harmless
from .rows import ACCENT, DIM, TEXT, Colour, Row

WIDTH, ROW_HEIGHT, HEADER_HEIGHT = 380, 18, 26
_MARGIN, _TEXT_SIZE, _INDENT, _DEEPEST_INDENT = 10, 14, 13, 12
_PANEL: Colour = (0.06, 0.07, 0.10, 1)
_HEADER: Colour = (0.12, 0.15, 0.21, 1)
_FIELD: Colour = (0.20, 0.24, 0.33, 1)
_SELECTED: Colour = (0.17, 0.30, 0.47, 1)
_CLEAR: Colour = (0, 0, 0, 0)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # TextNode reads some as markup

RowSource = Callable[[int, int], tuple[list[Row], int]]


def place(node: NodePath, x: float, y: float) -> None:
    """In whichever coordinate system the game uses."""
    node.set_pos(LVector3f.rfu(x, 0, y))


def panel(parent: NodePath) -> DirectFrame:
    return DirectFrame(
        parent=parent, frameSize=(0, WIDTH, -720, 0), frameColor=_PANEL, state=DGG.NORMAL
    )


class Label:
    def __init__(self, parent: NodePath, x: float, y: float, right: bool = False) -> None:
        self._node = TextNode("label")
        self._node.set_align(TextNode.A_right if right else TextNode.A_left)
        self.path = parent.attach_new_node(self._node)
        self.path.set_scale(_TEXT_SIZE)
        place(self.path, x, y)

    def show(self, text: str, colour: Colour, room: float = WIDTH) -> float:
        """Returns the width that it takes, after cutting it to fit."""
        text = _CONTROL_CHARACTERS.sub(" ", text[:120])
        if self._width(text) > room:
            fits = bisect_right(range(len(text)), room, key=lambda n: self._width(text[:n] + "..."))
            text = text[: max(fits - 1, 0)] + "..."
        self._node.set_wtext(text)
        self._node.set_text_color(colour)
        return self._width(text)

    def _width(self, text: str) -> float:
        return self._node.calc_width(text) * _TEXT_SIZE


class Section:
    """A titled list with a fixed number of widgets, however long its content."""

    def __init__(
        self,
        parent: DirectFrame,
        title: str,
        top: int,
        length: int,
        source: RowSource,
        changed: Callable[[], None],
    ) -> None:
        self._source, self._changed = source, changed
        self._first = self._total = 0
        self._rows: list[Row] = []
        self._drawn: list[tuple[object, ...]] = [()] * length
        self.header = DirectFrame(
            parent=parent,
            frameSize=(0, WIDTH, -HEADER_HEIGHT, 0),
            frameColor=_HEADER,
        )
        place(self.header, 0, -top)
        Label(self.header, _MARGIN, -18).show(title.upper(), ACCENT)
        self.note = Label(self.header, WIDTH - _MARGIN, -18, right=True)
        self._top = top + HEADER_HEIGHT + 3
        self._lines = [self._make_line(parent, index) for index in range(length)]
        self._thumb = DirectFrame(
            parent=parent, frameSize=(WIDTH - 4, WIDTH - 1, -1, 0), frameColor=DIM
        )

    def _make_line(self, parent: DirectFrame, index: int) -> tuple[DirectButton, Label, Label]:
        button = _flat_button(
            parent, (0, WIDTH, -ROW_HEIGHT, 0), _CLEAR, partial(self._click, index)
        )
        place(button, 0, -self._top - index * ROW_HEIGHT)
        for wheel, rows in (("wheel_up", -3), ("wheel_down", 3)):
            button.bind(f"{PGItem.get_press_prefix()}{wheel}-", self._scroll, [rows])
        return button, Label(button, _MARGIN, -13), Label(button, WIDTH - _MARGIN, -13, right=True)

    @harmless
    def refresh(self) -> None:
        length = len(self._lines)
        self._rows, self._total = self._source(self._first, length)
        if self._first > (last := max(0, self._total - length)):
            self._first = last
            self._rows, self._total = self._source(last, length)
        for index, (button, text, note) in enumerate(self._lines):
            row = self._rows[index] if index < len(self._rows) else Row("")
            if row[:-1] != self._drawn[index]:
                self._drawn[index] = row[:-1]
                x = _MARGIN + min(row.indent, _DEEPEST_INDENT) * _INDENT
                note_room = max(WIDTH * 0.4, WIDTH - x - 30 - len(row.text) * 8)
                taken = note.show(row.note, row.note_colour, note_room)
                place(text.path, x, -13)
                text.show(row.text, row.colour, WIDTH - x - taken - 2 * _MARGIN)
                button["frameColor"] = _SELECTED if row.selected else _CLEAR
        height = length * ROW_HEIGHT
        if self._total > length:
            size = max(12, height * length / self._total)
            self._thumb["frameSize"] = (WIDTH - 4, WIDTH - 1, -size, 0)
            place(
                self._thumb, 0, -self._top - (height - size) * self._first / (self._total - length)
            )
            self._thumb.show()
        else:
            self._thumb.hide()

    @harmless
    def _click(self, index: int) -> None:
        if index < len(self._rows) and (click := self._rows[index].click):
            click()
            self._changed()

    @harmless
    def _scroll(self, rows: int, event: object) -> None:
        self._first = max(0, self._first + rows * max(1, self._total // 300))
        self.refresh()


def whole(rows: Callable[[], list[Row]]) -> RowSource:
    """A source for a list that is short enough to word in full."""

    def source(first: int, count: int) -> tuple[list[Row], int]:
        every = rows()
        return every[first : first + count], len(every)

    return source


def switch(
    parent: DirectFrame, x: int, labels: tuple[str, str], changed: Callable[[bool], None]
) -> None:
    on = False

    def flip() -> None:
        nonlocal on
        on = not on
        label.show(labels[on], TEXT)
        changed(on)

    button = _flat_button(parent, (x, x + 64, -22, -4), _FIELD, flip)
    label = Label(button, x + 7, -18)
    label.show(labels[on], TEXT)


def text_field(
    parent: DirectFrame, x: int, hint: str, changed: Callable[[str], None]
) -> DirectEntry:
    entry = DirectEntry(
        parent=parent,
        scale=_TEXT_SIZE,
        width=11,
        overflow=1,
        relief=DGG.FLAT,
        frameColor=_FIELD,
        frameSize=(-0.4, 11.4, -0.31, 1.08),
        text_fg=TEXT,
        rolloverSound=None,
        clickSound=None,
    )
    place(entry, x, -18)
    placeholder = Label(parent, x + 3, -18)
    placeholder.show(hint, DIM)

    def edited(event: object) -> None:
        placeholder.show("" if entry.get() else hint, DIM)
        changed(entry.get())

    def take_keys(typing: bool) -> None:
        """Only while typing: with the flag on, even hovering would take the game's keys."""
        keys = MouseWatcherRegion.SF_other_button if typing else 0
        entry.guiItem.set_suppress_flags(MouseWatcherRegion.SF_mouse_button | keys)

    entry["focusInCommand"] = partial(take_keys, True)
    entry["focusOutCommand"] = partial(take_keys, False)
    entry.bind(DGG.TYPE, edited)
    entry.bind(DGG.ERASE, edited)
    return entry


def _flat_button(
    parent: DirectFrame,
    size: tuple[int, int, int, int],
    colour: Colour,
    command: Callable[[], None],
) -> DirectButton:
    return DirectButton(
        parent=parent,
        frameSize=size,
        frameColor=colour,
        relief=DGG.FLAT,
        pressEffect=0,
        command=command,
        rolloverSound=None,
        clickSound=None,
    )

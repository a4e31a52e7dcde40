"""The GameObject tree, as rows. The tree keeps no GameObject alive."""

from __future__ import annotations

import re
import weakref
from functools import partial

from panda3d.core import NodePath

from ..._inner_seam import shown_path
from ...extension import Branch, Extension, GameObject
from ..rows import BAD, DIM, TEXT, WARN, Row
from ..text_field import TextFilter

_LARGEST_OPEN_BRANCH = 40
_Line = tuple[Branch, int, bool]
"""A branch, its depth, and whether it is below a root."""


class Tree:
    def __init__(self, extension: Extension, wanted: TextFilter) -> None:
        self._extension, self._wanted = extension, wanted
        # The keys of the branches that the user has opened or closed.
        self._toggled: set[int] = set()
        self._selected: weakref.ref[GameObject] | None = None
        self.must_scroll = False

    @property
    def selected(self) -> GameObject | None:
        game_object = self._selected() if self._selected else None
        return None if game_object is None or game_object.destroyed else game_object

    def reveal(self, game_object: GameObject | None) -> None:
        """Select a GameObject, and have the list scroll to it."""
        self._selected = None if game_object is None else weakref.ref(game_object)
        self.must_scroll = game_object is not None

    def place_of_selected(self) -> int:
        """The selected GameObject's row, after opening the branches above it."""
        self.must_scroll, game_object = False, self.selected
        ancestors = NodePath.get_ancestors(game_object.node)[1:] if game_object else []
        lines = self._lines(set(map(hash, ancestors)))
        return next((n for n, line in enumerate(lines) if line[0].game_object is game_object), 0)

    def rows(self, first: int, count: int) -> tuple[list[Row], int]:
        """`count` rows from `first`, and the number of all rows. Only those rows' text is made."""
        lines = self._lines(set())
        if not lines and self._wanted.words:
            return [Row("No GameObject matches the filter.", colour=DIM)], 1
        return [self._row(*line) for line in lines[first : first + count]], len(lines)

    def _lines(self, to_open: set[int]) -> list[_Line]:
        if self._wanted.words:
            return self._matching_lines()
        stack = [(top, 0, top.is_root) for top in reversed(self._extension.tops())]
        lines = []
        while stack:
            branch, depth, rooted = line = stack.pop()
            if branch.game_object or len(branch):
                lines.append(line)
            if to_open and hash(branch.node) in to_open and not self._is_open(branch, depth):
                self._toggled ^= {hash(branch.node)}
            if len(branch) and self._is_open(branch, depth):
                stack += [(child, depth + 1, rooted or child.is_root) for child in branch][::-1]
        return lines

    def _matching_lines(self) -> list[_Line]:
        """The GameObjects whose path and components match the filter, below their ancestors."""
        lines: list[_Line] = []
        stack = [(top, 0, top.is_root) for top in reversed(self._extension.tops())]
        # The ancestors of the branch in hand that no match has brought into the list yet.
        unlisted: list[_Line] = []
        while stack:
            branch, depth, rooted = line = stack.pop()
            while unlisted and unlisted[-1][1] >= depth:
                unlisted.pop()
            unlisted.append(line)
            if branch.game_object and self._wanted.matches(
                f"{shown_path(branch.node)} {_classes_of(branch)}"
            ):
                lines += unlisted
                unlisted.clear()
            if len(branch):
                stack += [(child, depth + 1, rooted or child.is_root) for child in branch][::-1]
        return lines

    def _is_open(self, branch: Branch, depth: int) -> bool:
        by_default = depth == 0 or len(branch) <= _LARGEST_OPEN_BRANCH
        return by_default != (hash(branch.node) in self._toggled)

    def _row(self, branch: Branch, depth: int, rooted: bool) -> Row:
        game_object, is_open = branch.game_object, self._is_open(branch, depth)
        text = _name_of(branch.node)
        if len(branch) and not (is_open or self._wanted.words):
            text = f"+ {text} ({len(branch):,})"
        if branch.active:
            note, colour = _classes_of(branch), TEXT if game_object else DIM
        else:
            note, colour = ("inactive", WARN) if rooted else ("detached", BAD)
        click = partial(
            self._click, hash(branch.node), weakref.ref(game_object) if game_object else None
        )
        is_selected = game_object is not None and game_object is self.selected
        note_colour = DIM if branch.active else colour
        return Row(text, note, colour, note_colour, depth, is_selected, click=click)

    def _click(self, key: int, reference: weakref.ref[GameObject] | None) -> None:
        """The first click selects a GameObject, and the next opens or closes its branch."""
        if reference is None or reference() is self.selected:
            self._toggled ^= {key}
        else:
            self._selected = reference


def _name_of(node: NodePath) -> str:
    """A node's name, and its number among its namesakes."""
    name, number = node.name, re.search(r"#\d+\Z", shown_path(node))
    return (name or "(unnamed)") + (number[0] if number and not name.endswith(number[0]) else "")


def _classes_of(branch: Branch) -> str:
    components = branch.game_object.components if branch.game_object else ()
    return ", ".join([type(component).__name__ for component in components])

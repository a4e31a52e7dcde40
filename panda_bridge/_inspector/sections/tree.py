"""The GameObject tree and the selected object, as rows. The tree keeps no GameObject alive."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from functools import partial

from panda3d.core import NodePath

from dxmessaging._for_bridge import brief
from dxmessaging.diagnostics import RegistrationInfo, registrations

from ...extension import (
    Branch,
    Extension,
    GameObject,
    MessageAwareComponent,
    Scene,
    fields_of,
    work_of,
)
from ..rows import ACCENT, BAD, DIM, GOOD, TEXT, WARN, Row, wrapped

_LARGEST_OPEN_BRANCH = 40
_MOST_WORK = 50


class Tree:
    def __init__(self, scene: Scene, extension: Extension) -> None:
        self._scene, self._extension = scene, extension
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
        return [self._row(*line) for line in lines[first : first + count]], len(lines)

    def _lines(self, to_open: set[int]) -> list[tuple[Branch, int, bool]]:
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

    def _is_open(self, branch: Branch, depth: int) -> bool:
        by_default = depth == 0 or len(branch) <= _LARGEST_OPEN_BRANCH
        return by_default != (hash(branch.node) in self._toggled)

    def _row(self, branch: Branch, depth: int, rooted: bool) -> Row:
        game_object, is_open = branch.game_object, self._is_open(branch, depth)
        text = branch.node.name or "(unnamed)"
        if len(branch) and not is_open:
            text = f"+ {text} ({len(branch):,})"
        if branch.active:
            names = (type(c).__name__ for c in game_object.components) if game_object else ()
            note, colour = ", ".join(names), TEXT if game_object else DIM
        else:
            note, colour = ("inactive", WARN) if rooted else ("detached", BAD)
        click = partial(
            self._click, hash(branch.node), weakref.ref(game_object) if game_object else None
        )
        is_selected = game_object is not None and game_object is self.selected
        return Row(text, note, colour, DIM if branch.active else colour, depth, is_selected, click)

    def _click(self, key: int, reference: weakref.ref[GameObject] | None) -> None:
        """The first click selects a GameObject, and the next opens or closes its branch."""
        if reference is None or reference() is self.selected:
            self._toggled ^= {key}
        else:
            self._selected = reference

    def details(self) -> list[Row]:
        """The selected GameObject's components, with their fields, listeners and work."""
        game_object = self.selected
        if game_object is None:
            return [Row("Click a GameObject, above or in the game.", colour=DIM)]
        rows = [Row(str(game_object.node), colour=ACCENT)]
        own_registrations: set[RegistrationInfo] = set()
        for component in game_object.components:
            state = (
                "active" if component.active else "inactive" if component.enabled else "disabled"
            )
            rows.append(
                Row(type(component).__name__, state, TEXT, GOOD if component.active else WARN)
            )
            rows += [Row(f"{k} = {v}", colour=DIM, indent=1) for k, v in _fields(component)]
            listed = registrations(token=component.token)
            rows += map(_registration, listed)
            own_registrations.update(listed)
            work = work_of(component)
            if len(work) > _MOST_WORK:
                work[_MOST_WORK:] = [f"... and {len(work) - _MOST_WORK:,} more"]
            for first, *rest in (wrapped(line, GOOD, 2) for line in work):
                rows += [first._replace(indent=1), *rest]
        heard = registrations(self._scene.bus, address=game_object)
        if others := [info for info in heard if info not in own_registrations]:
            rows += [Row("Others listening here"), *map(_registration, others)]
        return rows


def _fields(component: MessageAwareComponent) -> Iterator[tuple[str, str]]:
    for field in fields_of(component):
        if not field.name.startswith("_") and not hasattr(MessageAwareComponent, field.name):
            try:
                value = getattr(component, field.name)
            except Exception:
                # The component does not keep this parameter, or the property fails.
                continue
            yield field.name, f"{value:.4g}" if isinstance(value, float) else brief(value)


def _registration(info: RegistrationInfo) -> Row:
    text = f"{info.message_type.__name__} > {info.listener}"
    return Row(text, info.role, ACCENT if info.enabled else DIM, indent=1)

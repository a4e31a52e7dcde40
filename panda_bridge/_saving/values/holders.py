"""Names an object that a file cannot copy, such as a sound, by the attributes that hold it."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from panda3d.core import NodePath

from dxmessaging._for_bridge import is_record, is_vector

from ..._inner_seam import Attachment, Handle, SceneState
from ...extension import GameObject, MessageAwareComponent
from .game_code import GameCode
from .layouts import SCALARS, Layouts

Path = tuple[Any, ...]
"""A component or the ShowBase, and then attributes' names, keys and indices."""
_DEEPEST, _LARGEST_TABLE = 4, 1000
_COLLECTIONS: tuple[type, ...] = (list, tuple, set, dict, deque)
_HAVE_OWN_NAMES = (MessageAwareComponent, GameObject, Handle)


class Holders:
    """Where each object is held, apart from the data in attributes that are saved."""

    def __init__(
        self, state: SceneState, saved: list[Attachment], base: object, code: GameCode
    ) -> None:
        self._state, self._saved, self._base, self._code = state, saved, base, code

    def paths_to(self, value: object) -> list[Path]:
        return self._paths.get(id(value), [])

    @cached_property
    def _paths(self) -> dict[int, list[Path]]:
        """By the id of each object that a file cannot copy, the attributes that lead to it."""
        paths: dict[int, list[Path]] = defaultdict(list)
        # Each value comes with the classes that are copied there. With any, dataclasses are too.
        due: list[tuple[Path, object, tuple[type, ...]]] = [((self._base,), self._base, ())]
        saved, layouts = {*self._saved}, Layouts()
        for attachment in self._state.all_attachments():
            component, layout = attachment.component, layouts[attachment.blueprint.cls]
            for name, value in layout.attributes_of(component).items():
                if type(value) not in SCALARS and not name.startswith("_dx_"):
                    copied = (
                        (_COLLECTIONS if layout[name] else ()) if attachment in saved else (tuple,)
                    )
                    due.append(((component, name), value, copied))
        for path, value, copied in due:  # which grows meanwhile
            cls = type(value)
            if cls in SCALARS or cls is NodePath or issubclass(cls, _HAVE_OWN_NAMES):
                continue
            if not (cls in copied or (copied and (is_record(cls) or is_vector(cls)))):
                paths[id(value)].append(path)
            if len(path) <= _DEEPEST and len(paths.get(id(value), ())) <= 1:
                due += [((*path, step), part, copied) for step, part in self._steps_from(value)]
        return paths

    def _steps_from(self, value: Any) -> Iterator[tuple[object, object]]:
        table = _table_of(value, self._base, self._code)
        if len(table) <= _LARGEST_TABLE:
            pairs = table.items() if isinstance(table, dict) else enumerate(table)
            yield from ((step, part) for step, part in pairs if type(step) in (str, int))


def _table_of(value: Any, base: object, code: GameCode) -> Any:
    """The items or attributes that a path may go on to. Only the game's objects show theirs."""
    if type(value) in (dict, list, tuple):
        return value
    is_open = value is base or isinstance(value, MessageAwareComponent)
    return getattr(value, "__dict__", ()) if is_open or code.owns(type(value).__module__) else ()


def place_of(path: Path, base: object, code: GameCode) -> tuple[Any, Any]:
    """The table and the key that a path ends with. Raises LookupError."""
    value, *steps, last = path
    for step in steps:
        value = _table_of(value, base, code)[step]
    if str(last).startswith(("__", "_dx_")) or any(str(s).startswith("__") for s in steps):
        raise KeyError(last)
    return _table_of(value, base, code), last

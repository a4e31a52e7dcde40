"""Gives a fresh component its saved attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any

from panda3d.core import NodePath

from ..._inner_seam import Attachment
from ..format import Component
from .layouts import items_of
from .packing import parts_within
from .unpacking import CONTAINERS, SceneUnpacker, refill


def set_attributes(
    component: Any, saved: Component, unpacker: SceneUnpacker, is_final: bool
) -> None:
    """Until it `is_final`, one that names a missing node waits, since `start` may build that."""
    layout = unpacker.classes.layouts[type(component)]
    if not (saved.extra or saved.deleted) and layout.is_plain(saved.fields):
        vars(component).update(saved.fields)
        return
    fresh, unpacker.module = layout.attributes_of(component), layout.cls.__module__
    for name, data, annotation in layout.saved_attributes(saved):
        missing, widgets, lost = unpacker.missing, unpacker.missing_widgets, len(unpacker.lost)
        as_built = copy(fresh[name]) if type(fresh.get(name)) in CONTAINERS else None
        if not annotation:
            value = data
        elif made := {path for path in _nodes_in(fresh.get(name)) if unpacker.is_new(path)}:
            value = _saved_unless_rebuilt(fresh[name], made, data, annotation, name, unpacker)
        else:
            value = unpacker.unpack_into(fresh.get(name), data, annotation, name)
        if unpacker.missing_widgets > widgets and name in fresh and _has_only_nodes(value):
            # A stand-in has no `destroy` or `setText`, so `on_load` gets the widgets as built.
            if as_built is not None:
                refill(fresh[name], as_built)
        elif is_final or unpacker.missing == missing:
            object.__setattr__(component, name, value)
            unpacker.with_stand_ins += [(component, name, *each) for each in unpacker.lost[lost:]]
    for name in saved.deleted:
        with suppress(AttributeError):
            if layout[name]:
                object.__delattr__(component, name)


def warnings_of_stand_ins(unpacker: SceneUnpacker) -> Iterator[str]:
    """For after `on_load`, which may have replaced them."""
    held: dict[tuple[int, str], set[int]] = {}
    for component, name, stand_in, node in unpacker.with_stand_ins:
        if (key := (id(component), name)) not in held:
            held[key] = {*map(id, parts_within(getattr(component, name, None)))}
        if id(stand_in) in held[key]:
            held[key].clear()  # one warning is enough for a whole pool
            yield (
                f"{type(component).__name__}.{name} held the node {node.rpartition('/')[2]!r}, "
                "which no kind builds, so it now holds a stand-in. Make that node with "
                f"scene.spawn, set the attribute in on_load, or list it: not_saved = ({name!r},)."
            )


def _saved_unless_rebuilt(
    fresh: object,
    made: set[NodePath],
    data: Any,
    annotation: Any,
    name: str,
    unpacker: SceneUnpacker,
) -> object:
    """A health bar that a hook has made again stays. Its name in the file means the old one."""
    doubts = unpacker.outside + unpacker.missing
    value = unpacker.unpack(data, annotation, name)
    is_doubtful = unpacker.outside + unpacker.missing > doubts
    if is_doubtful and not made.issubset(_nodes_in(value)):
        return fresh
    return unpacker.refilled(fresh, value) if type(data) is list or "node" not in data else value


def _has_only_nodes(value: object) -> bool:
    return all(isinstance(each, NodePath) for each in items_of(value))


def _nodes_in(value: object) -> list[NodePath]:
    return [each for each in parts_within(value) if isinstance(each, NodePath) and each]


class AsBuilt:
    """The attributes as `awake` left them, which is what the dead must find as they die again.

    An orc that joins a roster in `awake` leaves it in `on_destroy`, and the saved roster lacks it.
    """

    def __init__(self, attachments: Iterable[Attachment]) -> None:
        self._components = [each.component for each in attachments if each.is_live]
        self._built = [*map(_copy_of_attributes, self._components)]

    def note_the_saved(self) -> None:
        self._saved = [*map(_copy_of_attributes, self._components)]

    def put_back_the_untouched(self) -> None:
        """One that `start` has changed since has what `start` did for the dead, and stays."""
        for component, built, saved in zip(self._components, self._built, self._saved, strict=True):
            now = _copy_of_attributes(component)
            for name in built.keys() & saved.keys() & now.keys():
                (value, items), (saved_value, saved_items) = now[name], saved[name]
                if value is saved_value and [*map(id, items)] == [*map(id, saved_items)]:
                    value, items = built[name]
                    vars(component)[name] = value
                    if isinstance(value, CONTAINERS):
                        refill(value, items)


def _copy_of_attributes(component: object) -> dict[str, tuple[Any, Any]]:
    """Each value, with a copy of its items if it is a collection."""
    own = getattr(component, "__dict__", {}).items()
    return {name: (v, copy(v) if isinstance(v, CONTAINERS) else ()) for name, v in own}

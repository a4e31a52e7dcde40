"""References into a stored room, which live again when that room is loaded."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from panda3d.core import NodePath

from dxmessaging._for_bridge import field_names, is_record
from dxmessaging.codec import full_name

from ..._inner_seam import Attachment, attachment_of, head_of, path_of
from ..._node_codec import place_in_its_class
from ...extension import GameObject, MessageAwareComponent
from .layouts import SCALARS, Layouts

Swap = Callable[[Any], Any]


class StoredReference(NamedTuple):
    value: object  # a NodePath, a GameObject or a component, which an attribute holds
    name: Any  # what it is called in the room's file
    kind: str  # of its spawn, since a file from another game may use the same id


Table = dict[int, StoredReference]
"""By the id of each value."""


def node_name_in(name: Any) -> str:
    """The node in a name that the Packer wrote. Empty for a name that has none."""
    match name:
        case str(node) | {"of": str(node)} | {"game object": str(node)} | {"given": str(node)}:
            return node
    return ""


def references_into(
    attachments: Iterable[Attachment],
    name_inside: Callable[[NodePath], str],
    kinds: dict[str, str],
    earlier: Table,
) -> Table:
    """What these components hold of a room, and what they still hold of the `earlier` rooms.

    `name_inside` gives "" for a node outside the room. `kinds` has its spawns' kinds, by their ids.
    """
    table: Table = {}

    def note(value: Any) -> Any:
        name = _name_of(value, name_inside)
        if kind := kinds.get(head_of(node_name_in(name))):
            table[id(value)] = StoredReference(value, name, kind)
        elif id(value) in earlier:
            table[id(value)] = earlier[id(value)]
        return value

    swap_references(attachments, note)
    return table


def _name_of(value: Any, name_inside: Callable[[NodePath], str]) -> object:
    if isinstance(value, GameObject):
        return {"game object": name_inside(path_of(value))}
    if isinstance(value, NodePath):
        name = "" if NodePath.is_empty(value) else name_inside(NodePath.get_ancestor(value, 0))
        return name if type(value) is NodePath else {"given": name}
    if (attachment := attachment_of(value)) is None or not attachment.is_live:
        return ""
    node = name_inside(path_of(attachment.game_object))
    return {"of": node, "class": full_name(type(value)), "n": place_in_its_class(value)}


def swap_references(attachments: Iterable[Attachment], swap: Swap) -> None:
    """Put `swap(value)` in place of each node, GameObject and component in their attributes."""
    layouts, seen = Layouts(), set[int]()
    for attachment in attachments:
        component = attachment.component
        for name, value in [*layouts[attachment.blueprint.cls].attributes_of(component).items()]:
            is_own = type(value) not in SCALARS and not name.startswith("_dx_")
            if is_own and (new := _swapped(value, swap, seen)) is not value:
                object.__setattr__(component, name, new)


def _swapped(value: Any, swap: Swap, seen: set[int], depth: int = 0) -> Any:
    """A collection or a dataclass is changed in place. Only a tuple has to be made again."""
    if isinstance(value, NodePath | GameObject | MessageAwareComponent):
        return swap(value)
    cls, is_fixed = type(value), isinstance(value, tuple | frozenset)
    if cls in SCALARS or depth > 32 or (id(value) in seen and not is_fixed):
        return value
    seen.add(id(value))
    names = (field_names(cls) or ()) if is_record(cls) and not is_fixed else ()
    parts = _parts_of(value, names)
    new = [
        part if type(part) in SCALARS else _swapped(part, swap, seen, depth + 1) for part in parts
    ]
    if all(first is second for first, second in zip(parts, new, strict=True)):
        return value
    if is_fixed:
        return getattr(cls, "_make", cls)(new)  # a NamedTuple has `_make`
    if names:
        for name, part in zip(names, new, strict=True):
            object.__setattr__(value, name, part)
    else:
        _put_in(value, new)
    return value


def _parts_of(value: Any, names: Iterable[str]) -> list[Any]:
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [*value]
    return [getattr(value, name, None) for name in names]


def _put_in(collection: Any, parts: list[Any]) -> None:
    """In place of its own. A dict's parts are each key and then its value."""
    collection.clear()
    if isinstance(collection, dict):
        collection.update(dict(zip(parts[::2], parts[1::2], strict=True)))
    elif isinstance(collection, set):
        collection.update(parts)
    else:
        collection.extend(parts)

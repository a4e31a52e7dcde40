"""The selected GameObject, as rows: its node, and its components' fields, listeners and work."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from panda3d.core import LVecBase3f, NodePath

from dxmessaging.diagnostics import RegistrationInfo, registrations

from ..._inner_seam import actors, attachment_of, shown_path
from ...extension import GameObject, MessageAwareComponent, Scene, fields_of, work_of
from ..rows import ACCENT, DIM, GOOD, TEXT, WARN, Row, wrapped
from .editing import Editor, ShownValue, editable_type, text_of
from .tree import Tree

_MOST_WORK = 50
_MOST_ACTORS = 3


class Details:
    """A row holds only the key of its value, so the panel keeps no component alive."""

    def __init__(self, scene: Scene, tree: Tree) -> None:
        self._scene, self._tree, self.editor = scene, tree, Editor()

    def rows(self) -> list[Row]:
        if (game_object := self._tree.selected) is None:
            rows = [Row("Click a GameObject, above or in the game.", colour=DIM)]
        else:
            rows = self._rows_of(game_object)
        if self.editor.field is not None and not any(row.selected for row in rows):
            # The object has died. The typing goes on, or the game would get the rest of the keys.
            rows[:0] = self.editor.rows(Row(""))
        return rows

    def _rows_of(self, game_object: GameObject) -> list[Row]:
        """Its path, transform and animations, and each component's fields, listeners and work."""
        rows = [Row(shown_path(game_object.node), colour=ACCENT)]
        rows += self._value_rows(_transform_of(game_object))
        rows += _animations(game_object)
        own_registrations: set[RegistrationInfo] = set()
        for component in game_object.components:
            state = (
                "active" if component.active else "inactive" if component.enabled else "disabled"
            )
            rows.append(
                Row(type(component).__name__, state, ACCENT, GOOD if component.active else WARN)
            )
            rows += self._value_rows(_fields_of(component))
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

    def _value_rows(self, values: Iterator[ShownValue]) -> Iterator[Row]:
        for shown in values:
            try:
                text = text_of(value := shown.read())
            except Exception:
                # The component does not keep this parameter, or the property fails.
                continue
            row = Row(f"{shown.key[1]} = {text}", colour=DIM, indent=1)
            if editable_type(shown.annotation, value) is not None:
                row = row._replace(colour=TEXT, click=partial(self._begin_edit, shown.key))
            yield from self.editor.rows(row) if shown.key == self.editor.key else [row]

    def _find(self, key: object) -> ShownValue | None:
        if (game_object := self._tree.selected) is None:
            return None
        groups = _transform_of(game_object), *map(_fields_of, game_object.components)
        return next((shown for group in groups for shown in group if shown.key == key), None)

    def _begin_edit(self, key: object) -> None:
        if (shown := self._find(key)) is not None:
            self.editor.begin(shown)

    def finish_edit(self) -> None:
        self.editor.finish(self._find(self.editor.key))


def _transform_of(game_object: GameObject) -> Iterator[ShownValue]:
    node = game_object.node
    key = f"node {NodePath.get_key(node)}"  # not an id, which the next object may get
    for name, read, write in (
        ("position", node.get_pos, node.set_pos),
        ("rotation", node.get_hpr, node.set_hpr),
        ("scale", node.get_scale, partial(_set_scale, node)),
    ):
        yield ShownValue((key, name), f"the {name} of {node.name}", None, read, write)


def _set_scale(node: NodePath, scale: LVecBase3f) -> None:
    if min(map(abs, scale)) < 1e-3:
        raise ValueError("Panda3D cannot place what has a scale near 0. Use 0.001 or more.")
    node.set_scale(scale)


def _fields_of(component: MessageAwareComponent) -> Iterator[ShownValue]:
    """The game's own public fields, after `enabled`."""
    attachment = attachment_of(component)
    age = attachment and attachment.age  # not an id, which the next component may get
    for field in sorted(fields_of(component), key=lambda field: field.name != "enabled"):
        name = field.name
        if name == "enabled" or not (name.startswith("_") or hasattr(MessageAwareComponent, name)):
            read, write = partial(getattr, component, name), partial(setattr, component, name)
            title = f"{type(component).__name__}.{name}"
            yield ShownValue((age, name), title, field.annotation, read, write)


def _animations(game_object: GameObject) -> Iterator[Row]:
    """What plays on the Actor that is the node, or on those that belong to it."""
    scene, node = game_object.scene, game_object.node
    found: Any = dict.fromkeys(actors.below(node))
    own = (each for each in found if each == node or scene.owner_of(each) is game_object)
    for actor in islice(own, _MOST_ACTORS):
        # `is_playing()` sets a slowed animation's rate and restores it, which `playing` does not.
        playing = {
            f"{name}, frame {control.frame} of {control.num_frames}": None
            for parts in actor.getAnimControlDict().values()
            for animations in parts.values()
            for name, animation in animations.items()
            if (control := animation.animControl) and control.playing
        }
        for text in playing or ["none playing"]:
            yield Row(f"animation = {text}", colour=GOOD if playing else DIM, indent=1)


def _registration(info: RegistrationInfo) -> Row:
    text = f"{info.message_type.__name__} > {info.listener}"
    return Row(text, info.role, ACCENT if info.enabled else DIM, indent=1)

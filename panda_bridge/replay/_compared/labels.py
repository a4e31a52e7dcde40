"""Identifies a node: by its name in the file, and by its path in a report."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError, MessagingError

from ..._inner_seam import Names, parts_of, private_names
from ..._node_codec import place_in_its_class
from ...extension import Extension, GameObject, MessageAwareComponent, Scene, open_scenes
from .masks import Masks


class Labels:
    def __init__(self, masks: Masks) -> None:
        self._masks = masks
        self._names: dict[Scene, Names] = {}
        self._extensions: list[Extension] = []

    def names_in(self, scene: Scene) -> Names:
        if (names := self._names.get(scene)) is None:
            self._extensions.append(extension := Extension(scene, partial(self._names.pop, scene)))
            names = self._names[scene] = private_names(extension, self._masks.text)
        return names

    def begin_frame(self) -> None:
        if len(scenes := open_scenes()) != len(self._names):
            self._extensions = [each for each in self._extensions if not each.closed]
            for scene in scenes:
                self.names_in(scene)

    def close(self) -> None:
        while self._extensions:
            self._extensions.pop().close()

    def of(self, node: Any) -> str:
        """The label in the file for a NodePath, a GameObject or a component."""
        if type(node) is GameObject:
            scenes = [node.scene]
        elif isinstance(node, MessageAwareComponent):
            try:
                number = f" {place + 1}" if (place := place_in_its_class(node)) > 0 else ""
                return f"{self.of(node.game_object)}/:{type(node).__name__}{number}"
            except MessagingError:
                # The component has not been attached.
                return type(node).__name__
        else:
            scenes = open_scenes()
        for scene in scenes:
            # The node may not be in this scene, or the scene may have closed.
            with suppress(MessagingError):
                return self.names_in(scene).name_of(node) or self._label_of_removed(node)
        return self._masks.text(
            NodePath.__repr__(node if isinstance(node, NodePath) else node.node)
        )

    def _label_of_removed(self, node: Any) -> str:
        path = node.node if isinstance(node, GameObject) else node
        return f"a removed {self._masks.text(path.name) if path else 'node'}"

    def find(self, label: str) -> NodePath | None:
        """The node that has a label, or whose component has it, if that node is still there."""
        for names in self._names.values():
            with suppress(AddressError):
                if node := names.find(label.partition("/:")[0]):
                    return node
        return None

    def shown(self, label: str) -> str:
        """The node's path now, or else where it was built, and its place among its namesakes."""
        name, _, component = label.partition("/:")
        steps = [parts_of(step) for step in name.split("/")]
        path = str(self.find(name) or "/".join(text for text, *_ in steps))
        notes = [
            f"{text} number {place + 1}" + f" of round {generation + 1}" * bool(generation)
            for text, generation, place in steps
            if generation or place
        ]
        return f"{component} of " * bool(component) + path + f" ({', '.join(notes)})" * bool(notes)

"""Names the nodes in what other threads post, by their place in the graph."""

from __future__ import annotations

import re
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError, MessageBus
from dxmessaging.codec import Codec

from .._naming import SceneNodes
from ..extension import Extension, open_scenes


def codec_for(bus: MessageBus) -> Codec:
    scene = next((scene for scene in open_scenes() if scene.bus is bus), None)
    return Codec(_ByPlace(scene) if scene else None, finite=False)


def _name(path: NodePath) -> str:
    return re.sub(r"(?<=pg)\d+", "", path.name)


class _ByPlace(SceneNodes):
    """Each step is a name, and which of the siblings with that name it is."""

    def _namesakes(self, parent: NodePath | None, name: str) -> list[NodePath]:
        if parent is None:
            with Extension(self.scene) as extension:
                paths = [top.node.get_top() for top in extension.tops()]
        else:
            paths = [*parent.get_children(), *parent.get_stashed_children()]
        return [path for path in paths if _name(path) == name]

    def name_path(self, path: NodePath) -> object:
        steps, parent = [], None
        for each in reversed(path.get_ancestors()):
            kin = self._namesakes(parent, _name(each))
            steps.append([_name(each), kin.index(each) if each in kin else -1])
            parent = each
        return steps

    def find_path(self, name: Any) -> NodePath:
        path: NodePath | None = None
        for step, place in name:
            kin = self._namesakes(path, step)
            if 0 <= place < len(kin):
                path = kin[place]
            else:  # it had died by the flush, and only listeners for ANY heard
                path = NodePath(step) if path is None else path.attach_new_node(step)
        if path is None:
            raise AddressError("It names no node.")
        return path

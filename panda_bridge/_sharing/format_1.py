"""Reads the nodes and the spawns in a replay file of format 1, as release 0.2.0 wrote them."""

from __future__ import annotations

from typing import Any

import msgspec
from panda3d import core
from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief, number_count
from dxmessaging.codec.format_1 import OldCodec

from .._inner_seam import STAND_IN
from ..extension import GameObject
from .changes import Removed
from .guest_sharing import GuestSharing
from .host_sharing import HostSharing
from .scene_sharing import SceneSharing


class _OldNames(SceneSharing):
    """A name was a spawn's number, or a list: a number or a root, then the path at that time."""

    def find_path(self, name: Any) -> NodePath:
        if type(name) is str:
            return super().find_path(name)
        start, *steps = name if type(name) is list else [name]
        if start in ("render", "render2d"):
            path: NodePath = getattr(self.scene.base, start)
        elif (spawn := self.names.by_name.get(f"@{start}")) is not None:
            path = spawn.path
        else:
            return NodePath(STAND_IN)
        for step in steps:
            found = [c for c in (*path.children, *path.stashed_children) if c.name == step]
            if len(found) != 1:
                raise AddressError(f"This end does not have exactly one node {brief(name)}.")
            path = found[0]
        return path.get_ancestor(0)

    def find(self, name: Any, cls: type | None) -> object:
        """A field's declared class said which form of the node it held."""
        if type(name) in (int, list) and cls not in (None, NodePath):
            name = {"game object" if cls is GameObject else "given": name}
        return super().find(name, cls)


class OldHostSharing(_OldNames, HostSharing):
    pass


class OldGuestSharing(_OldNames, GuestSharing):
    def hear(self, data: bytes) -> None:
        number, kind, arguments = msgspec.msgpack.decode(data)
        if kind is None:
            self._hear_removal(Removed(f"@{number}"))
        elif f"@{number}" not in self.names.by_name:
            self.build(f"@{number}", kind, *self._unpack(arguments))

    def _unpack(self, data: Any) -> Any:
        """A spawn's arguments, from the tagged form of release 0.2.0."""
        match data:
            case {"vector": [name, *numbers]} if number_count(vars(core).get(name)):
                return vars(core)[name](*numbers)
            case {"list": items}:
                return [*map(self._unpack, items)]
            case {"tuple": items}:
                return tuple(map(self._unpack, items))
            case {"dict": items}:
                return dict(map(self._unpack, items))
            case {"game object": {"node": name}}:
                return self.find(name, GameObject)
            case {"one": value}:
                return OldCodec(self).unpack_address(value)
        return data

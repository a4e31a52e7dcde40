"""Names a scene's nodes and components so that another process can find them."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import Nodes

from .extension import GameObject, MessageAwareComponent, Scene


class SceneNodes(Nodes):
    """A subclass says how a NodePath is named. This adds GameObjects and components."""

    types = (NodePath, GameObject, MessageAwareComponent)

    def __init__(self, scene: Scene) -> None:
        self.scene: Scene = scene

    def name_path(self, path: NodePath) -> object:
        """Plain data from which `find_path` gets it again."""
        raise NotImplementedError

    def find_path(self, name: Any) -> NodePath:
        """Raises AddressError if there is none."""
        raise NotImplementedError

    def name(self, node: Any) -> object:
        """See `Nodes`."""
        if isinstance(node, MessageAwareComponent):
            kin = [each for each in node.game_object.components if type(each) is type(node)]
            place = kin.index(node) if node in kin else -1
            return {"of": self.name(node.game_object), "class": type(node).__name__, "n": place}
        if isinstance(node, GameObject):
            node = node.node
        if NodePath.is_empty(node):
            raise AddressError("It holds an empty NodePath. Send it before you remove the node.")
        return self.name_path(NodePath.get_ancestor(node, 0))

    def find(self, name: Any, cls: type | None) -> object:
        """See `Nodes`."""
        match name:
            case {"of": owner, "class": str(wanted), "n": int(place)}:
                game_object = self.scene.game_object(self.find_path(owner))
                components = game_object.components if game_object else ()
                kin = [each for each in components if type(each).__name__ == wanted]
                if not 0 <= place < len(kin) or not isinstance(kin[place], cls or object):
                    raise AddressError(f"Its node has no {brief(wanted)} here.")
                return kin[place]
        path = self.find_path(name)
        if cls is None or cls is NodePath:
            return path.get_ancestor(0)
        game_object = self.scene.game_object(path)
        if game_object is None and cls is GameObject and not path.has_parent():
            game_object = self.scene.attach(path)  # for one that had died when it was named
            game_object.destroy()
        for candidate in (game_object, game_object and game_object.node):
            if isinstance(candidate, cls):
                return candidate
        raise AddressError(f"{path} is not a {cls.__name__} here.")

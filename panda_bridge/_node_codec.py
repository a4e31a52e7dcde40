"""A scene's nodes, GameObjects and components as data for the codec."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import Nodes, classes_named

from ._inner_seam import GONE, STAND_IN, Names
from .extension import GameObject, MessageAwareComponent, Scene


def place_in_its_class(component: MessageAwareComponent) -> int:
    """Among its node's components of exactly that class, from 0. It is -1 once it has ended."""
    kin = [each for each in component.game_object.components if type(each) is type(component)]
    return next((n for n, each in enumerate(kin) if each is component), -1)


class SceneNodes(Nodes):
    """A node is its name. In a field, any other form of it says which it is."""

    types = (NodePath, GameObject, MessageAwareComponent)

    def __init__(self, scene: Scene, names: Names) -> None:
        self.scene, self.names = scene, names

    def name(self, node: Any) -> object:
        if not isinstance(node, MessageAwareComponent):
            return self.names.name_of(node)
        place = place_in_its_class(node)
        return {"of": self.name(node.game_object), "class": type(node).__name__, "n": place}

    def name_in_field(self, node: Any) -> object:
        if isinstance(node, GameObject):
            return {"game object": GONE if node._has_ended() else self.name(node)}
        is_plain = type(node) is NodePath or not isinstance(node, NodePath)
        return self.name(node) if is_plain else {"given": self.name(node)}

    def is_gone(self, address: object) -> bool:
        """Whether `find` gave this for a node that has been removed."""
        if isinstance(address, MessageAwareComponent):
            address = address.node
        return isinstance(address, NodePath) and address.name == STAND_IN

    def find_path(self, name: Any) -> NodePath:
        if type(name) is not str:
            raise AddressError(f"{brief(name)} names no node.")
        # Only listeners for ANY hear of a stand-in.
        return self.names.find(name) or NodePath(STAND_IN)

    def find_text(self, text: str) -> object:
        """From an end that has no scene. It is never searched as a pattern."""
        return self.find_path("render/" + text.removeprefix("render/"))

    def find(self, name: Any, cls: type | None) -> object:
        match name:
            case {"of": owner, "class": str(wanted), "n": int(place)}:
                return self._component(self.find_path(owner), wanted, place, cls)
            case {"game object": name}:
                return self._game_object(self.find_path(name))
            case {"given": name}:  # an Actor or a widget
                game_object = self.scene.game_object(path := self.find_path(name))
                return game_object.node if game_object else path
        return self.find_path(name)

    def _game_object(self, path: NodePath) -> GameObject:
        game_object = self.scene.game_object(path) or self.scene.attach(path)
        if self.is_gone(path):
            game_object.destroy()
        return game_object

    def _component(self, path: NodePath, wanted: str, place: int, cls: type | None) -> object:
        game_object = self.scene.game_object(path)
        components = game_object.components if game_object else ()
        kin = [each for each in components if type(each).__name__ == wanted]
        if 0 <= place < len(kin):
            return kin[place]
        if place >= 0 and not self.is_gone(path):
            raise AddressError(f"Its node has no {brief(wanted)} here.")
        ended = MessageAwareComponent()
        self.scene.attach(NodePath(STAND_IN), ended).destroy()
        classes = classes_named(wanted, cls if cls and cls is not object else MessageAwareComponent)
        if not classes or not issubclass(classes[-1], MessageAwareComponent):
            return ended
        # One of its own class that has ended. None of the game's code runs for it.
        stand_in = object.__new__(classes[-1])
        object.__setattr__(stand_in, "_dx_attachment", ended._dx_attachment)
        return stand_in

"""A scene's nodes, GameObjects and components as data for the codec."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import Nodes, classes_named

from ._inner_seam import GONE, STAND_IN, Names, has_ended
from .extension import GameObject, MessageAwareComponent, Scene


def place_in_its_class(component: MessageAwareComponent) -> int:
    """The index among the node's components of exactly this class. -1 once the component ends."""
    same_class = [
        each for each in component.game_object.components if type(each) is type(component)
    ]
    return next((n for n, each in enumerate(same_class) if each is component), -1)


class SceneNodes(Nodes):
    """Writes a node as its name. A GameObject, a component or an Actor also says which it is."""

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
            return {"game object": GONE if has_ended(node) else self.name(node)}
        is_plain = type(node) is NodePath or not isinstance(node, NodePath)
        return self.name(node) if is_plain else {"given": self.name(node)}

    def is_gone(self, address: object) -> bool:
        """Whether the address is the stand-in that `find` gives for a removed node."""
        if isinstance(address, MessageAwareComponent):
            address = address.node
        return isinstance(address, NodePath) and address.name == STAND_IN

    def find_path(self, name: Any) -> NodePath:
        if type(name) is not str:
            raise AddressError(f"{brief(name)} names no node.")
        # Only listeners for ANY hear of a stand-in.
        return self.names.find(name) or NodePath(STAND_IN)

    def find_text(self, text: str) -> object:
        """The node for a path from a peer that has no scene. The text is never a pattern."""
        return self.find_path("render/" + text.removeprefix("render/"))

    def find(self, name: Any, cls: type | None) -> object:
        match name:
            case {"of": owner, "class": str(class_name), "n": int(place)}:
                return self._find_component(self.find_path(owner), class_name, place, cls)
            case {"game object": name}:
                return self._find_game_object(self.find_path(name))
            # A "given" node is a subclass of NodePath, such as an Actor or a widget.
            case {"given": name}:
                game_object = self.scene.game_object(path := self.find_path(name))
                return game_object.node if game_object else path
        return self.find_path(name)

    def _find_game_object(self, path: NodePath) -> GameObject:
        game_object = self.scene.game_object(path) or self.scene.attach(path)
        if self.is_gone(path):
            game_object.destroy()
        return game_object

    def _find_component(
        self, path: NodePath, class_name: str, place: int, cls: type | None
    ) -> object:
        """The component at that place among its class, or a stand-in for one that has ended."""
        game_object = self.scene.game_object(path)
        components = game_object.components if game_object else ()
        same_class = [each for each in components if type(each).__name__ == class_name]
        if 0 <= place < len(same_class):
            return same_class[place]
        if place >= 0 and not self.is_gone(path):
            raise AddressError(f"Its node has no {brief(class_name)} here.")
        ended = MessageAwareComponent()
        self.scene.attach(NodePath(STAND_IN), ended).destroy()
        classes = classes_named(
            class_name, cls if cls and cls is not object else MessageAwareComponent
        )
        if not classes or not issubclass(classes[-1], MessageAwareComponent):
            return ended
        # The stand-in has the wanted class, and has ended. None of the game's code runs for it.
        stand_in = object.__new__(classes[-1])
        object.__setattr__(stand_in, "_dx_attachment", ended._dx_attachment)
        return stand_in

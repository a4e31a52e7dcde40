"""A spawned node is known by its number, and any other by its path from one or from a root."""

from __future__ import annotations

import re
from collections import OrderedDict
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief

from .._naming import SceneNodes
from ..extension import GameObject, Scene

_STAND_IN = "a removed node"
_ROOTS = ("render", "render2d")
_MOST_STEPS, _MOST_REMEMBERED = 64, 4096


def _children_named(parent: NodePath, name: str) -> list[NodePath]:
    """Stashed ones too. The name is only ever text, whatever pattern characters it has."""
    pattern = re.sub(rb"[^A-Za-z0-9]", b"?", name.encode()).decode() or "*"
    return [each for each in parent.find_all_matches(f"{pattern};+s") if each.name == name]


class SharedNames(SceneNodes):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.spawned: dict[int, NodePath] = {}
        self._numbers: dict[NodePath, int] = {}
        # News may outlive its source, and an order may cross its target's removal.
        self._removed: OrderedDict[int, None] = OrderedDict()  # the keys of their paths
        # A search of the graph for each message would be slow. Each is checked as it is used.
        self._names: WeakKeyDictionary[GameObject, tuple[str, list[Any]]] = WeakKeyDictionary()
        self._found: WeakValueDictionary[tuple[Any, ...], GameObject] = WeakValueDictionary()

    def add(self, number: int, path: NodePath) -> None:
        if path in self._numbers:
            raise AddressError(
                f"{path} was spawned before. A kind must build a new node each time."
            )
        self.spawned[number], self._numbers[path] = path, number

    def remove(self, number: int) -> None:
        path = self.spawned.pop(number)
        del self._numbers[path]
        self.note_removal(None, path)

    def spawned_below(self, path: NodePath) -> list[NodePath]:
        below = path.find_all_matches("**/*;+s") if len(self.spawned) > 1 else ()
        return [each for each in below if each in self._numbers]

    def note_removal(self, message: object, path: NodePath) -> None:
        self._removed[hash(path)] = None
        if len(self._removed) > _MOST_REMEMBERED:
            self._removed.popitem(last=False)

    def name_path(self, path: NodePath) -> object:
        if (number := self._numbers.get(path)) is not None:
            return number
        game_object = self.scene.game_object(path)
        if game_object and (known := self._names.get(game_object)) and known[0] == str(path):
            return known[1]
        name = self._name_by_steps(path)
        if game_object:
            self._names[game_object] = str(path), name
        return name

    def _name_by_steps(self, path: NodePath) -> list[Any]:
        steps: list[Any] = []
        roots = {getattr(self.scene.base, root): root for root in _ROOTS}
        ancestors = path.get_ancestors()
        if ancestors[-1] not in roots and any(hash(each) in self._removed for each in ancestors):
            return [0]
        for each in ancestors:
            if start := self._numbers.get(each) or roots.get(each):
                return [start, *reversed(steps)]
            if not each.has_parent():
                break
            if (count := len(_children_named(each.get_parent(), each.name))) > 1:
                raise AddressError(
                    f"The other end could not tell which node {path} is: {count} are called "
                    f"{brief(each.name)} there. Name them apart, or make them with shared.spawn."
                )
            steps.append(each.name)
        if path.name == _STAND_IN:
            return [0]
        raise AddressError(
            f"{path} is not under render, so the other end cannot find it by its path. Make it "
            "with shared.spawn, or load it on both ends."
        )

    def is_gone(self, address: object) -> bool:
        return isinstance(address, NodePath) and address.name == _STAND_IN

    def find_text(self, text: str) -> object:
        return self.find_path(["render", *text.removeprefix("render/").split("/")])

    def find_path(self, name: Any) -> NodePath:
        if type(name) is int and name in self.spawned:
            return self.spawned[name]
        match [name] if type(name) is int else name:
            case [int(number), *_] if number not in self.spawned:
                return NodePath(_STAND_IN)  # of which only listeners for ANY hear
            case [int() | str() as start, *steps] if len(steps) <= _MOST_STEPS and all(
                type(step) is str and len(step) < 1000 for step in steps
            ):
                return self._walk(start, steps)
        raise AddressError(f"{brief(name)} names no node.")

    def _walk(self, start: int | str, steps: list[Any]) -> NodePath:
        known = self._found.get(key := (start, *steps))
        if known and not known.destroyed and self.name_path(known.node.get_ancestor(0)) == [*key]:
            return known.node
        path: NodePath | None = self.spawned.get(start) if isinstance(start, int) else None
        if start in _ROOTS:
            path = getattr(self.scene.base, str(start))
        for step in steps:
            found = [] if path is None else _children_named(path, step)
            path = found[0] if len(found) == 1 else None
        if path is None:
            raise AddressError(
                f"This end does not have exactly one node {brief('/'.join(map(str, key)))}. Load "
                "it on both ends, or make it with shared.spawn."
            )
        if game_object := self.scene.game_object(path):
            self._found[key] = game_object
        return path

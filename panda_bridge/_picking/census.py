"""Keeps a list of a graph's shifting nodes. The engine cannot search for a billboard."""

from __future__ import annotations

from typing import Any, NamedTuple

from panda3d.core import GeomNode, LPoint3f, LVector3f, NodePath, PandaNode, UpdateSeq

from .._base.patching import Method, Patch
from .._graph.links import address_of
from .looks import may_be_out_of_order
from .shifting import Shifter, is_shifting

# In a graph where things only move, a hover looks again at so many nodes a frame, on average.
_VISITS_A_FRAME, _MOST_SAVED_VISITS = 3, 2000
_effects_set = 0


class _Branch(NamedTuple):
    node: PandaNode  # held, so that its address is not reused
    version: int  # the engine's, which changes with anything at or below the node
    children: dict[int, _Branch]
    shifters: list[Shifter]
    has_layers: bool


class Census:
    def __init__(self) -> None:
        self.shifters: list[Shifter] = []
        self.has_layers = False  # whether anything may be drawn out of the order of depth
        self._top: _Branch | None = None
        self._sequence = UpdateSeq()
        self._signs: object = None
        self._followed = self._turn = 0
        self._visits = _MOST_SAVED_VISITS

    def update(self, root: NodePath, is_hover: bool) -> None:
        """A hover misses no spawn, removal or move, and may be a little late for other changes."""
        node = root.node()
        if self._top is not None and self._top.node != node:
            self._top = None
        node.get_bounds(self._sequence)
        version = self._sequence.get_seq()
        if self._top is None or self._top.version != version:
            signs = node.get_nested_vertices(), _effects_set
            self._visits = min(self._visits + _VISITS_A_FRAME, _MOST_SAVED_VISITS)
            if not is_hover or self._top is None or signs != self._signs or self._visits > 0:
                self._signs, self._top = signs, self._survey(root, node, version, self._top, True)
                self.shifters, self.has_layers = self._top.shifters, self._top.has_layers
                self._visits = max(self._visits, -_MOST_SAVED_VISITS)
        if self.shifters:
            self._turn = (self._turn + 1) % len(self.shifters)
            for shifter in [self.shifters[self._turn]] if is_hover else self.shifters:
                shifter.measure()  # the engine does not tell of a new pose
            for shifter in self.shifters if version != self._followed else ():
                shifter.follow()
            self._followed = version

    def _survey(
        self, path: NodePath, node: Any, version: int, old: _Branch | None, is_root: bool = False
    ) -> _Branch:
        states = node.get_geom_states() if isinstance(node, GeomNode) else ()
        has_layers = any(map(may_be_out_of_order, (node.get_state(), *states)))
        children, shifters, known = {}, [], old.children if old else {}
        for child in node.get_children():
            child.get_bounds(self._sequence)
            branch, now = known.get(address := address_of(child)), self._sequence.get_seq()
            if branch is None or branch.version != now:
                branch = self._survey(NodePath(path, child), child, now, branch)
            children[address] = branch
            shifters += branch.shifters
            has_layers |= branch.has_layers
        self._visits -= len(children) + 8
        if not is_root and is_shifting(node):
            shifters = [Shifter(path)]
        return _Branch(node, version, children, shifters, has_layers)

    def near(self, start: LPoint3f, way: LVector3f) -> list[Shifter]:
        """Those whose sphere a ray passes through. `way` is one unit long."""
        (ox, oy, oz), (dx, dy, dz) = start, way
        found = []
        for shifter in self.shifters:
            x, y, z, square = shifter.sphere
            x, y, z = x - ox, y - oy, z - oz
            along = x * dx + y * dy + z * dz
            if x * x + y * y + z * z - along * along * 0.9999999 <= square:
                found.append(shifter)
        return found


def _marking_a_change(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> object:
        global _effects_set
        result = original(self, *args, **kwargs)
        PandaNode.mark_bounds_stale(NodePath.node(self) if isinstance(self, NodePath) else self)
        _effects_set += 1
        return result

    return wrapper


_SETTERS = ("set_effect", "set_effects")
_OF_PATHS = ("set_billboard_axis", "set_billboard_point_eye", "set_billboard_point_world")
EFFECT_PATCH = Patch(
    [
        *((PandaNode, name, _marking_a_change) for name in _SETTERS),
        *((NodePath, name, _marking_a_change) for name in (*_SETTERS, *_OF_PATHS, "set_compass")),
    ]
)

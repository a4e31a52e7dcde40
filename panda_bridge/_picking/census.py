"""Lists the nodes that the engine's ray gets wrong. The engine cannot search for a billboard."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from panda3d.core import BitMask32, GeomNode, LPoint3f, LVector3f, NodePath, PandaNode, UpdateSeq

from .._inner_seam import address_of, followed_by
from ..extension import Patch
from .looks import may_ignore_depth
from .regions import SCISSOR
from .shifting import Shifter, is_shifting

# In a graph where things only move, a hover looks again at so many nodes a frame, on average.
_VISITS_A_FRAME, _MOST_SAVED_VISITS = 3, 2000
DRAWN = GeomNode.get_default_collide_mask()
_effects_set = 0


@dataclass(slots=True)
class _Branch:
    node: PandaNode  # held, so that its address is not reused
    version: int  # the engine's, which changes with anything at or below the node
    children: dict[int, _Branch] = field(default_factory=dict)
    shifters: list[Shifter] = field(default_factory=list)
    has_layers: bool = False
    other_bits: int = 0


class Census:
    def __init__(self) -> None:
        self.shifters: list[Shifter] = []
        self.has_layers = False  # whether anything may be drawn regardless of depth, or cut off
        self.mask = DRAWN  # with a bit of each model that the game has given another collide mask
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
                self._signs, self._top = signs, self._survey(root, version)
                self.mask = DRAWN | BitMask32(self._top.other_bits)
                self.shifters, self.has_layers = self._top.shifters, self._top.has_layers
                self._visits = max(self._visits, -_MOST_SAVED_VISITS)
        if self.shifters:
            self._turn = (self._turn + 1) % len(self.shifters)
            for shifter in [self.shifters[self._turn]] if is_hover else self.shifters:
                shifter.measure()  # the engine does not tell of a new pose
            for shifter in self.shifters if version != self._followed else ():
                shifter.follow()
            self._followed = version

    def _survey(self, root: NodePath, version: int) -> _Branch:
        """Looks again only at the branches that have changed."""
        changed = [(root, top := _Branch(root.node(), version), self._top)]
        for path, branch, old in changed:
            for child in branch.node.get_children():
                child.get_bounds(self._sequence)
                address, now = address_of(child), self._sequence.get_seq()
                below = known = old.children.get(address) if old else None
                if below is None or below.version != now:
                    changed.append((NodePath(path, child), below := _Branch(child, now), known))
                branch.children[address] = below
            self._visits -= len(branch.children) + 8
        for path, branch, _ in reversed(changed):
            node, states = branch.node, [path.get_state()]
            if isinstance(node, GeomNode):
                states += node.get_geom_states()
                if not (mask := node.get_into_collide_mask()).has_bits_in_common(DRAWN):
                    branch.other_bits = mask.get_word()
            branch.has_layers = node.has_effect(SCISSOR) or any(map(may_ignore_depth, states))
            for below in branch.children.values():
                branch.shifters += below.shifters
                branch.has_layers |= below.has_layers
                branch.other_bits |= below.other_bits
            if branch is not top and is_shifting(node):
                branch.shifters = [Shifter(path)]
        return top

    def near(self, start: LPoint3f, way: LVector3f) -> list[Shifter]:
        """The shifters whose sphere a ray passes through. `way` is one unit long."""
        (ox, oy, oz), (dx, dy, dz) = start, way
        found = []
        for shifter in self.shifters:
            x, y, z, square = shifter.sphere
            x, y, z = x - ox, y - oy, z - oz
            along = x * dx + y * dy + z * dz
            if x * x + y * y + z * z - along * along * 0.9999999 <= square:
                found.append(shifter)
        return found


@followed_by
def _marking_a_change(node: Any, /, *args: Any, **kwargs: Any) -> None:
    global _effects_set
    PandaNode.mark_bounds_stale(NodePath.node(node) if isinstance(node, NodePath) else node)
    _effects_set += 1


_SETTERS = ("set_effect", "set_effects")
_BILLBOARDS = ("set_billboard_axis", "set_billboard_point_eye", "set_billboard_point_world")
_OF_PATHS = (*_SETTERS, *_BILLBOARDS, "set_compass", "set_scissor")
EFFECT_PATCH = Patch(
    [
        *((PandaNode, name, _marking_a_change) for name in _SETTERS),
        *((NodePath, name, _marking_a_change) for name in _OF_PATHS),
    ]
)

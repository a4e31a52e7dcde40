"""Keeps a list of the special nodes in a graph, since the engine cannot search for a billboard."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from panda3d.core import BitMask32, GeomNode, LPoint3f, LVector3f, NodePath, PandaNode, UpdateSeq

from .._inner_seam import address_of, followed_by
from ..extension import Patch
from .draw_state import may_ignore_depth
from .regions import SCISSOR
from .special_nodes import SpecialBranch, is_special

# In a graph where things only move, hovers scan this many nodes a frame, on average.
_VISITS_A_FRAME, _MOST_SAVED_VISITS = 3, 2000
DRAWN = GeomNode.get_default_collide_mask()
_effects_set = 0


@dataclass(slots=True)
class _IndexedNode:
    """What the last scan found at and below one node."""

    # The node is held, so that its address is not reused.
    node: PandaNode
    # The engine's version of the node's bounds, which changes with anything at or below the node.
    version: int
    children: dict[int, _IndexedNode] = field(default_factory=dict)
    specials: list[SpecialBranch] = field(default_factory=list)
    has_layers: bool = False
    other_bits: int = 0


class SpecialIndex:
    """What a picker must know of a graph before it casts its ray."""

    def __init__(self) -> None:
        self.specials: list[SpecialBranch] = []
        # Whether anything may be drawn regardless of depth, or be cut off.
        self.has_layers = False
        # The ray's mask. It gains the bits of each model that the game has given another mask.
        self.mask = DRAWN
        self._top: _IndexedNode | None = None
        self._sequence = UpdateSeq()
        self._counts: object = None
        self._placed_at_version = self._next_measured = 0
        self._visits_left = _MOST_SAVED_VISITS

    def update(self, root: NodePath, is_hover: bool) -> None:
        """A hover misses no spawn, removal or move, and may be a little late for other changes."""
        node = root.node()
        if self._top is not None and self._top.node != node:
            self._top = None
        node.get_bounds(self._sequence)
        version = self._sequence.get_seq()
        if self._top is None or self._top.version != version:
            # A spawn, a removal or a new effect changes one of these counts, and a move does not.
            counts = node.get_nested_vertices(), _effects_set
            self._visits_left = min(self._visits_left + _VISITS_A_FRAME, _MOST_SAVED_VISITS)
            if not is_hover or self._top is None or counts != self._counts or self._visits_left > 0:
                self._counts, self._top = counts, self._scan(root, version)
                self.mask = DRAWN | BitMask32(self._top.other_bits)
                self.specials, self.has_layers = self._top.specials, self._top.has_layers
                self._visits_left = max(self._visits_left, -_MOST_SAVED_VISITS)
        if self.specials:
            # The engine does not tell of a new pose, so each hover measures one branch again.
            self._next_measured = (self._next_measured + 1) % len(self.specials)
            for special in [self.specials[self._next_measured]] if is_hover else self.specials:
                special.measure()
            for special in self.specials if version != self._placed_at_version else ():
                special.update_sphere()
            self._placed_at_version = version

    def _scan(self, root: NodePath, version: int) -> _IndexedNode:
        """Index a graph again. The records of the branches that have not changed are reused."""
        changed = [(root, top := _IndexedNode(root.node(), version), self._top)]
        for path, record, old in changed:
            for child in record.node.get_children():
                child.get_bounds(self._sequence)
                address, child_version = address_of(child), self._sequence.get_seq()
                below = known = old.children.get(address) if old else None
                if below is None or below.version != child_version:
                    below = _IndexedNode(child, child_version)
                    changed.append((NodePath(path, child), below, known))
                record.children[address] = below
            self._visits_left -= len(record.children) + 8
        for path, record, _ in reversed(changed):
            node, states = record.node, [path.get_state()]
            if isinstance(node, GeomNode):
                states += node.get_geom_states()
                if not (mask := node.get_into_collide_mask()).has_bits_in_common(DRAWN):
                    record.other_bits = mask.get_word()
            record.has_layers = node.has_effect(SCISSOR) or any(map(may_ignore_depth, states))
            for below in record.children.values():
                record.specials += below.specials
                record.has_layers |= below.has_layers
                record.other_bits |= below.other_bits
            if record is not top and is_special(node):
                record.specials = [SpecialBranch(path)]
        return top

    def near(self, start: LPoint3f, direction: LVector3f) -> list[SpecialBranch]:
        """The special branches whose sphere a ray passes through. `direction` has length 1."""
        (ox, oy, oz), (dx, dy, dz) = start, direction
        found = []
        for special in self.specials:
            x, y, z, radius_squared = special.sphere
            x, y, z = x - ox, y - oy, z - oz
            along = x * dx + y * dy + z * dz
            if x * x + y * y + z * z - along * along * 0.9999999 <= radius_squared:
                found.append(special)
        return found


@followed_by
def _marking_a_change(node: Any, /, *args: Any, **kwargs: Any) -> None:
    """Setting an effect does not change a node's version, so a scan would skip the node."""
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

"""Finds and compares changes to the scene graph's shape, transforms, visibility and text."""

from __future__ import annotations

import builtins
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from math import isclose
from typing import Any

from panda3d.core import (
    CharacterJointEffect,
    Datagram,
    LMatrix4f,
    NodePath,
    PandaNode,
    PGEntry,
    PGItem,
    PGSliderBar,
    PGVirtualFrame,
    PGWaitBar,
    SwitchNode,
    TextNode,
    TransformState,
    UpdateSeq,
)

from dxmessaging._for_bridge import brief

from ..._inner_seam import roots_of
from ...extension import open_scenes
from .._stored.records import Appearance, GraphChanges

_JOINT, _ALL_SHOWN = CharacterJointEffect.get_class_type(), 2**32 - 1
_MATRIX = struct.Struct("<16f")
_DEFAULT_APPEARANCE: Appearance = (b"", _ALL_SHOWN, "")


class _ScannedNode:
    __slots__ = ("appearance", "children", "must_rescan", "node", "number", "parent", "version")

    def __init__(self, node: Any, number: int, parent: _ScannedNode | None, version: int) -> None:
        # The node is held, so that no other node can get its memory address.
        self.node, self.number, self.parent = node, number, parent
        self.children: dict[int, _ScannedNode] = {}
        self.appearance = _DEFAULT_APPEARANCE
        # The engine's version of the bounds, which changes with anything at or below the node.
        self.version = version
        # A widget's text and a switch's child can change while the version stays the same.
        self.must_rescan = False


class GraphScanner:
    """Visits only the branches that have changed, so a node that stands still costs nothing."""

    def __init__(self, mask_text: Callable[[str], str]) -> None:
        self.visits = 0
        self._mask_text, self._count, self._version = mask_text, 0, UpdateSeq()
        self._top = _ScannedNode(None, 0, None, -1)

    def changes(self) -> GraphChanges:
        """What has changed since the last call. `visits` becomes the cost of this scan."""
        changes, stack, self.visits = GraphChanges(), [self._top], 0
        while stack:
            scanned = stack.pop()
            if scanned.node is None:
                stack += self._scan_children(_roots(), scanned, changes)
                continue
            if (appearance := self._appearance_of(scanned)) != scanned.appearance:
                scanned.appearance = appearance
                changes.appearances.append((scanned.number, *appearance))
            if scanned.children or scanned.node.get_num_children():
                stack += self._scan_children(scanned.node.get_children(), scanned, changes)
        return changes

    def _scan_children(
        self, nodes: Iterable[Any], parent: _ScannedNode, changes: GraphChanges
    ) -> list[_ScannedNode]:
        """Add a parent's new and removed children to `changes`. Returns the children to visit."""
        old, kept, new, changed, version = parent.children, {}, [], [], self._version
        for node in nodes:
            node.get_bounds(version)
            if (scanned := old.pop(address := node.this, None)) is None:
                if not PandaNode.has_tag(node, "unrecorded"):
                    new.append((self._name_of(node), node, version.get_seq()))
                continue
            kept[address] = scanned
            if scanned.version != (current := version.get_seq()) or scanned.must_rescan:
                scanned.version = current
                changed.append(scanned)
        gone = [*old.values()]
        for scanned in gone:
            changes.gone.append(scanned.number)
            gone += scanned.children.values()
            scanned.node = scanned.parent = None
        for name, node, current in sorted(new, key=lambda each: each[0]):
            self._count += 1
            scanned = kept[node.this] = _ScannedNode(node, self._count, parent, current)
            changes.new.append((scanned.number, parent.number, name))
            changed.append(scanned)
            above = scanned if isinstance(node, PGItem | SwitchNode) else None
            while above is not None and not above.must_rescan:
                above.must_rescan, above = True, above.parent
        parent.children = kept
        self.visits += len(kept)
        return changed

    def _name_of(self, node: PandaNode) -> str:
        try:
            return self._mask_text(node.name) or f"({type(node).__name__})"
        except UnicodeDecodeError:
            return "?"

    def _appearance_of(self, scanned: _ScannedNode) -> Appearance:
        """A node's matrix, camera masks and text. A widget's text includes its state."""
        node, matrix, text = scanned.node, b"", ""
        transform = PandaNode.get_transform(node)
        if not (
            transform.is_identity() or transform.is_invalid() or _is_placed_by_drawing(scanned)
        ):
            transform.get_mat().write_datagram_fixed(data := Datagram())
            matrix = data.get_message()
        if isinstance(node, TextNode):
            text = self._mask_text(node.get_wtext())
        elif isinstance(node, PGEntry):
            text = self._mask_text(node.get_plain_wtext())
        elif isinstance(node, PGItem):
            # Reading a widget's labels costs as much as this many visits.
            self.visits += 30
            states: Any = map(node.get_state_def, range(node.get_num_state_defs()))
            labels = (label for each in states for label in each.find_all_matches("**/+TextNode"))
            text = self._mask_text(" ".join({label.node().get_wtext(): None for label in labels}))
            # An inactive widget's state shows, for example, whether a box is ticked.
            if not node.get_active() and node.get_state():
                text += f" in state {node.get_state()}"
            if isinstance(node, PGWaitBar):
                text += f" {node.get_value():.5g} of {node.get_range():.5g}"
        elif isinstance(node, SwitchNode):
            text = f"child {node.get_visible_child()}"
        shown, decided = node.get_draw_show_mask(), node.get_draw_control_mask()
        return matrix, shown.get_word() | (shown & decided).get_word() << 32, text

    def numbers_of(self, addresses: set[int]) -> list[int]:
        """The numbers that the changes have given to the nodes at these memory addresses."""
        return [scanned.number for scanned in self._every() if scanned.node.this in addresses]

    def find(self, number: int) -> NodePath | None:
        found = (scanned.node for scanned in self._every() if scanned.number == number)
        return next(map(NodePath.any_path, found), None)

    def _every(self) -> list[_ScannedNode]:
        every = [*self._top.children.values()]
        for scanned in every:
            every += scanned.children.values()
        return every

    def close(self) -> None:
        self._scan_children((), self._top, GraphChanges())


def _is_placed_by_drawing(scanned: _ScannedNode) -> bool:
    """A joint or a scroll bar moves only in a frame that is drawn, and some frames are not."""
    return scanned.node.has_effect(_JOINT) or (
        scanned.parent is not None and isinstance(scanned.parent.node, PGSliderBar | PGVirtualFrame)
    )


def _roots() -> list[PandaNode]:
    base = getattr(builtins, "base", None)
    paths = [getattr(base, name, None) for name in ("render", "render2d", "render2dp")]
    for scene in open_scenes():
        paths += roots_of(scene)
    return [*{path.node(): None for path in paths if path and not path.has_parent()}]


class GraphCopy:
    """A scene graph, as a series of GraphChanges has described it."""

    def __init__(self) -> None:
        self._places: dict[int, tuple[int, str]] = {}
        self._appearances: dict[int, Appearance] = {}

    def apply(self, changes: GraphChanges) -> None:
        for number in changes.gone:
            self._places.pop(number, None)
            self._appearances.pop(number, None)
        for number, parent, name in changes.new:
            self._places[number] = parent, name
        for number, *appearance in changes.appearances:
            self._appearances[number] = tuple(appearance)  # type: ignore[assignment]

    def matrix_of(self, number: int) -> bytes:
        return self._appearances.get(number, _DEFAULT_APPEARANCE)[0]

    def by_path(self) -> dict[str, tuple[int, Appearance]]:
        """Each node's number and appearance."""
        paths, counts, nodes = {0: ""}, Counter[tuple[int, str]](), {}
        for number, place in self._places.items():
            counts[place] += 1
            step = place[1] + f" (number {counts[place]})" * (counts[place] > 1)
            path = paths[number] = f"{paths.get(place[0], '?')}/{step}"
            nodes[path[1:]] = number, self._appearances.get(number, _DEFAULT_APPEARANCE)
        return nodes


def graph_difference(recorded: GraphCopy, replayed: GraphCopy) -> tuple[str, int]:
    """A report, and the number of the replayed node that it is about, or else of its parent."""
    old, new = recorded.by_path(), replayed.by_path()
    found = []
    for path in old | new:
        if path not in old or path not in new:
            above = path.rpartition("/")[0]
            if not above or (above in old and above in new):
                number = new.get(path, new.get(above, [0]))[0]
                found.append(
                    (f"the node {path} is {'missing' if path in old else 'extra'}.", number)
                )
        elif (was := old[path][1]) != (now := new[path][1]) and (
            lines := _appearance_differences(was, now)
        ):
            found.append(("\n".join([f"the node {path} differs.", *lines]), new[path][0]))
    others = f"\n{len(found) - 1:,} more differ." * (len(found) > 1)
    return (found[0][0] + others, found[0][1]) if found else ("", 0)


def _appearance_differences(old: Appearance, new: Appearance) -> list[str]:
    """A report's line for each way in which two appearances of a node differ."""
    lines = [
        f"  {what} was {brief(a)}, and is now {brief(b)}"
        for what, (a, b) in _transform_pairs(_numbers(old[0]), _numbers(new[0])).items()
        if a != b
    ]
    if _visibility(old[1]) != _visibility(new[1]):
        lines.append(f"  it was {_visibility(old[1])}, and is now {_visibility(new[1])}")
    if old[2] != new[2]:
        lines.append(f"  its text was {_quoted(old[2])}, and is now {_quoted(new[2])}")
    return lines


def _transform_pairs(old: tuple[float, ...], new: tuple[float, ...]) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each part of a transform in which two matrices may differ."""
    pairs: dict[str, tuple[Any, Any]] = {}
    for rows, parts in ((slice(12, 16), ["pos"]), (slice(0, 12), ["hpr", "scale", "shear"])):
        # Processors differ in the last digits.
        slack = 2e-6 * max(1, *map(abs, old[:12])) if rows.start == 0 else 1e-5
        numbers = zip(old[rows], new[rows], strict=True)
        if all(isclose(a, b, rel_tol=2e-6, abs_tol=slack) or str(a) == str(b) for a, b in numbers):
            continue
        for part in parts:
            pairs[f"its {part}"] = _transform_part(old, part), _transform_part(new, part)
        if all(a == b for a, b in pairs.values()):
            every = zip(old, new, strict=True)
            pairs["a part of its matrix"] = max(every, key=lambda pair: abs(pair[0] - pair[1]))
    return pairs


def _numbers(matrix: bytes) -> tuple[float, ...]:
    if len(matrix) == _MATRIX.size:
        return _MATRIX.unpack(matrix)
    return tuple(float(n % 5 == 0) for n in range(16))


def _transform_part(numbers: tuple[float, ...], part: str) -> tuple[float, ...]:
    if part == "pos" or not all(abs(number) < 1e30 for number in numbers):
        vector: Any = numbers[12:15]
    else:
        vector = getattr(TransformState.make_mat(LMatrix4f(*numbers)), f"get_{part}")()
    return tuple(round(number, 5) + 0 for number in vector)


def _quoted(text: str) -> str:
    return repr(text) if len(text) < 300 else brief(text)


def _visibility(mask: int) -> str:
    if mask == _ALL_SHOWN:
        return "shown"
    if mask > _ALL_SHOWN:
        return f"shown through to the cameras {mask >> 32:#x}"
    return "hidden" if mask == _ALL_SHOWN >> 1 else f"shown to the cameras {mask:#x}"

"""The scene graph's shape, transforms, visibility and text: what changes, and how two differ."""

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
from .._stored.records import Look, WorldChanges

_JOINT, _ALL_SHOWN = CharacterJointEffect.get_class_type(), 2**32 - 1
_MATRIX = struct.Struct("<16f")


class _Seen:
    __slots__ = ("children", "hides_changes", "look", "node", "number", "parent", "version")

    def __init__(self, node: Any, number: int, parent: _Seen | None) -> None:
        self.node, self.number, self.parent = (
            node,
            number,
            parent,
        )  # held, so no other has its address
        self.children: dict[int, _Seen] = {}
        self.version = -1  # the engine's, which changes with anything at or below the node
        self.hides_changes = False  # from that version, as a widget's text does
        self.look: Look | None = None


class World:
    """Visits only the branches that have changed, so what stands still costs nothing."""

    def __init__(self, mask_text: Callable[[str], str]) -> None:
        self.visits = 0
        self._mask_text, self._count, self._version = mask_text, 0, UpdateSeq()
        self._top = _Seen(None, 0, None)

    def changes(self) -> WorldChanges:
        """Since it was last asked."""
        changes, stack, self.visits = WorldChanges(), [self._top], 0
        while stack:
            seen = stack.pop()
            if seen.node is None:
                stack += self._changed_among(_roots(), seen, changes)
                continue
            if (look := self._look_of(seen)) != seen.look:
                seen.look = look
                changes.looks.append((seen.number, *look))
            if seen.children or seen.node.get_num_children():
                stack += self._changed_among(seen.node.get_children(), seen, changes)
        return changes

    def _changed_among(
        self, nodes: Iterable[Any], parent: _Seen, changes: WorldChanges
    ) -> list[_Seen]:
        old, kept, new, changed, version = parent.children, {}, [], [], self._version
        for node in nodes:
            node.get_bounds(version)
            if (seen := old.pop(address := node.this, None)) is None:
                if not PandaNode.has_tag(node, "unrecorded"):
                    new.append((self._name_of(node), node, version.get_seq()))
                continue
            kept[address] = seen
            if seen.version != (now := version.get_seq()) or seen.hides_changes:
                seen.version = now
                changed.append(seen)
        gone = [*old.values()]
        for seen in gone:
            changes.gone.append(seen.number)
            gone += seen.children.values()
            seen.node = seen.parent = None
        for name, node, now in sorted(new, key=lambda each: each[0]):
            self._count += 1
            seen = kept[node.this] = _Seen(node, self._count, parent)
            seen.version, seen.look = now, (b"", _ALL_SHOWN, "")
            changes.new.append((seen.number, parent.number, name))
            changed.append(seen)
            above: _Seen | None = seen if isinstance(node, PGItem | SwitchNode) else None
            while above is not None and not above.hides_changes:
                above.hides_changes, above = True, above.parent
        parent.children = kept
        self.visits += len(kept)
        return changed

    def _name_of(self, node: PandaNode) -> str:
        try:
            return self._mask_text(node.name) or f"({type(node).__name__})"
        except UnicodeDecodeError:
            return "?"

    def _look_of(self, seen: _Seen) -> Look:
        node, matrix, text = seen.node, b"", ""
        transform = PandaNode.get_transform(node)
        if not (transform.is_identity() or transform.is_invalid() or _is_placed_by_drawing(seen)):
            transform.get_mat().write_datagram_fixed(data := Datagram())
            matrix = data.get_message()
        if isinstance(node, TextNode):
            text = self._mask_text(node.get_wtext())
        elif isinstance(node, PGEntry):
            text = self._mask_text(node.get_plain_wtext())
        elif isinstance(node, PGItem):
            self.visits += 30  # what this costs
            states: Any = map(node.get_state_def, range(node.get_num_state_defs()))
            labels = (label for each in states for label in each.find_all_matches("**/+TextNode"))
            text = self._mask_text(" ".join({label.node().get_wtext(): None for label in labels}))
            if not node.get_active() and node.get_state():  # such as a ticked box
                text += f" in state {node.get_state()}"
            if isinstance(node, PGWaitBar):
                text += f" {node.get_value():.5g} of {node.get_range():.5g}"
        elif isinstance(node, SwitchNode):
            text = f"child {node.get_visible_child()}"
        shown, decided = node.get_draw_show_mask(), node.get_draw_control_mask()
        return matrix, shown.get_word() | (shown & decided).get_word() << 32, text

    def numbers_of(self, addresses: set[int]) -> list[int]:
        """The numbers that the changes have given to the nodes with those addresses."""
        every = [*self._top.children.values()]
        for seen in every:
            every += seen.children.values()
        return [seen.number for seen in every if seen.node.this in addresses]

    def close(self) -> None:
        self._changed_among((), self._top, WorldChanges())


def _is_placed_by_drawing(seen: _Seen) -> bool:
    """A joint or a scroll bar moves only in a frame that is drawn, and not all are."""
    return seen.node.has_effect(_JOINT) or (
        seen.parent is not None and isinstance(seen.parent.node, PGSliderBar | PGVirtualFrame)
    )


def _roots() -> list[PandaNode]:
    base = getattr(builtins, "base", None)
    paths = [getattr(base, name, None) for name in ("render", "render2d", "render2dp")]
    for scene in open_scenes():
        paths += roots_of(scene)
    return [*{path.node(): None for path in paths if path and not path.has_parent()}]


class Model:
    """A world, as its changes have described it."""

    def __init__(self) -> None:
        self._places: dict[int, tuple[int, str]] = {}
        self._looks: dict[int, Look] = {}

    def apply(self, changes: WorldChanges) -> None:
        for number in changes.gone:
            self._places.pop(number, None)
            self._looks.pop(number, None)
        for number, parent, name in changes.new:
            self._places[number] = parent, name
        for number, *look in changes.looks:
            self._looks[number] = tuple(look)  # type: ignore[assignment]

    def matrix_of(self, number: int) -> bytes:
        return self._looks.get(number, (b"",))[0]

    def by_path(self) -> dict[str, Look]:
        paths, counts, looks = {0: ""}, Counter[tuple[int, str]](), {}
        for number, place in self._places.items():
            counts[place] += 1
            step = place[1] + f" (number {counts[place]})" * (counts[place] > 1)
            path = paths[number] = f"{paths.get(place[0], '?')}/{step}"
            looks[path[1:]] = self._looks.get(number, (b"", _ALL_SHOWN, ""))
        return looks


def world_difference(then: Model, now: Model) -> str:
    old, new = then.by_path(), now.by_path()
    found = []
    for path in old | new:
        if path not in old or path not in new:
            above = path.rpartition("/")[0]
            if not above or (above in old and above in new):
                found.append(f"the node {path} is {'missing' if path in old else 'extra'}.")
        elif old[path] != new[path] and (lines := _contrast(old[path], new[path])):
            found.append("\n".join([f"the node {path} differs.", *lines]))
    others = f"\n{len(found) - 1:,} more differ." * (len(found) > 1)
    return found[0] + others if found else ""


def _contrast(old: Look, new: Look) -> list[str]:
    pairs: dict[str, tuple[object, object]] = {}
    first, second = (_numbers(look[0]) for look in (old, new))
    for rows, parts in ((slice(12, 16), ["pos"]), (slice(0, 12), ["hpr", "scale", "shear"])):
        # Processors differ in the last digits.
        slack = 2e-6 * max(1, *map(abs, first[:12])) if rows.start == 0 else 1e-5
        numbers = zip(first[rows], second[rows], strict=True)
        if not all(
            isclose(a, b, rel_tol=2e-6, abs_tol=slack) or str(a) == str(b) for a, b in numbers
        ):
            for part in parts:
                pairs[f"its {part}"] = _part(first, part), _part(second, part)
            if all(a == b for a, b in pairs.values()):
                pairs["a part of its matrix"] = max(
                    zip(first, second, strict=True), key=lambda p: abs(p[0] - p[1])
                )
    pairs["it"] = _visibility(old[1]), _visibility(new[1])
    pairs["its text"] = old[2], new[2]
    return [
        f"  {what} was {_said(a)}, and is now {_said(b)}"
        if what != "it"
        else f"  it was {a}, and is now {b}"
        for what, (a, b) in pairs.items()
        if a != b
    ]


def _numbers(matrix: bytes) -> tuple[float, ...]:
    if len(matrix) == _MATRIX.size:
        return _MATRIX.unpack(matrix)
    return tuple(float(n % 5 == 0) for n in range(16))


def _part(numbers: tuple[float, ...], part: str) -> tuple[float, ...]:
    if part == "pos" or not all(abs(number) < 1e30 for number in numbers):
        vector: Any = numbers[12:15]
    else:
        vector = getattr(TransformState.make_mat(LMatrix4f(*numbers)), f"get_{part}")()
    return tuple(round(number, 5) + 0 for number in vector)


def _said(value: object) -> str:
    return repr(value) if isinstance(value, str) and len(value) < 300 else brief(value)


def _visibility(mask: int) -> str:
    if mask == _ALL_SHOWN:
        return "shown"
    if mask > _ALL_SHOWN:
        return f"shown through to the cameras {mask >> 32:#x}"
    return "hidden" if mask == _ALL_SHOWN >> 1 else f"shown to the cameras {mask:#x}"

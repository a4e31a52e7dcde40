"""Each node of a spawn as its kind left it, so that a save can tell what play has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from panda3d.core import NodePath, PandaNode

from dxmessaging import AddressError

from .._graph.links import address_of, watched
from .names import Names
from .properties import NODE_CLASSES, Property

Row = tuple[Any, int, bool, list[Any]]
"""A node, the index of its parent's row or -1, whether it is stashed, and its readings.

It holds the node and no path, since a path would keep a detached spawn alive. The first reading is
the node's name.
"""


def read_rows(tops: list[Any]) -> list[Row]:
    """Of these nodes and all below them, parents first. It runs for each spawn."""
    rows: list[Row] = []
    due = [(top, -1, False) for top in tops]
    for node, parent, is_stashed in due:  # which grows meanwhile
        if count := node.get_num_children():
            due += [(node.get_child(n), len(rows), False) for n in range(count)]
        if node.get_num_stashed():
            due += [(child, len(rows), True) for child in node.get_stashed()]
        readings = [read(node) for read in NODE_CLASSES[type(node)].readers]
        rows.append((node, parent, is_stashed, readings))
    return rows


class BuiltNodes:
    """The first row is the spawn's own node. A row whose node has been removed holds None."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.gone: dict[int, tuple[str, type]] = {}  # by row, a removed node's name and class
        self._flattened: set[int] = set()  # the rows whose readings flattening has changed
        self._merged: set[int] = set()  # the rows whose nodes flattening has moved or deleted

    @cached_property
    def _by_address(self) -> dict[int, list[int]]:
        """A node that has instances has several rows."""
        found = defaultdict(list)
        for index, (node, *_) in enumerate(self.rows):
            found[node and address_of(node)].append(index)
        return found

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for index, (_, parent, *_) in enumerate(self.rows):
            found[parent].append(index)
        return found

    def rows_of(self, node: PandaNode) -> list[int]:
        return [n for n in self._by_address.get(address_of(node), ()) if self.rows[n][0]]

    def is_as_built(self, node: PandaNode) -> bool:
        """Whether a load builds the node under the same parent, and flattening has not met it."""
        return any(
            self._has_its_parent(n) and n not in self._merged and n not in self._flattened
            for n in self.rows_of(node)
        )

    def _has_its_parent(self, index: int) -> bool:
        node, parent, *_ = self.rows[index]
        above = self.rows[parent][0]
        return parent < 0 or (above is not None and node.find_parent(above) >= 0)

    def displaced(self) -> list[int]:
        """The rows whose nodes have another parent or none, or have been stashed or unstashed."""
        if len(self.rows) == 1:  # as most spawns have, and a save asks each
            return []
        rows, found = self.rows, []
        for index, (node, parent, is_stashed, _) in enumerate(rows):
            if node is None or parent < 0:
                continue
            above = rows[parent][0]
            has_left = above is None or node.find_parent(above) < 0
            if has_left or (above.find_stashed(node) >= 0) is not is_stashed:
                found.append(index)
        return [index for index in found if index not in self._merged]

    def changes(self, placed: Container[int] = ()) -> Iterator[tuple[int, Property, Any, Any]]:
        """Each property that differs: its row, its data as it was built, and its data now.

        For the nodes whose addresses are in `placed`, it skips what is always saved of GameObjects.
        """
        for index, (node, _, _, built) in enumerate(self.rows):
            if node is None:
                continue
            readers, properties, always_saved = NODE_CLASSES[type(node)]
            skipped = always_saved if address_of(node) in placed else 0
            now = built[:skipped] + [read(node) for read in readers[skipped:]]
            if now == built or index in self._merged:
                continue
            for row, place in properties:
                if now[place] != built[place]:
                    before, after = row.to_data(built[place]), row.to_data(now[place])
                    if before != after:
                        yield index, row, before, after

    def path_of(self, index: int, top: NodePath) -> NodePath:
        """Through the parents that it still has, since one of them may have instances."""
        below = []
        while self.rows[index][1] >= 0 and self._has_its_parent(index):
            below.append(self.rows[index][0])
            index = self.rows[index][1]
        path = NodePath.any_path(self.rows[index][0]) if index else top.get_ancestor(0)
        for node in reversed(below):
            path = NodePath(path, node)
        return path

    def successors(self) -> dict[int, PandaNode]:
        """By a removed node's row, a later plain child of its parent with its class and name."""
        waiting: dict[tuple[int, type, str], list[int]] = defaultdict(list)
        for index, (_, cls) in sorted(self.gone.items(), reverse=True):
            waiting[self.rows[index][1], cls, self.rows[index][3][0]].append(index)
        found = {}
        for parent in {parent for parent, _, _ in waiting if parent >= 0 and self.rows[parent][0]}:
            for child in self.rows[parent][0].get_children():
                name = NODE_CLASSES[type(child)].readers[0](child)
                rows = waiting.get((parent, type(child), name))
                if rows and not self.rows_of(child) and child not in watched:
                    found[rows.pop()] = child
        return found

    def addresses_in_place(self) -> set[int]:
        rows = enumerate(self.rows)
        return {address_of(row[0]) for n, row in rows if row[0] and self._has_its_parent(n)}

    def stand_in_for_lost_instances(self, in_place: set[int]) -> None:
        """A node that has left one parent and kept another has not moved: an instance is gone."""
        for index in self.displaced():
            node, parent, is_stashed, readings = self.rows[index]
            if node and address_of(node) in in_place and not self._has_its_parent(index):
                self._let_go_of([index])
                stand_in = PandaNode(readings[0] or "")
                self.rows[index] = stand_in, parent, is_stashed, read_rows([stand_in])[0][3]
                vars(self).pop("_by_address", None)

    def dropped(self) -> list[int]:
        """The rows whose nodes nothing else holds: they were removed while nothing was watching."""
        nodes = ((index, self.rows[index][0]) for index in self.displaced())
        return [n for n, node in nodes if node.get_ref_count() == len(self.rows_of(node))]

    def name_as_built(self, names: Names, top: NodePath, indices: list[int]) -> None:
        """Name these nodes and their siblings, if they were changed while nothing was watching."""
        for above in sorted({self.rows[index][1] for index in indices} - {-1}):
            with suppress(AddressError):  # the parent is nowhere
                parent = names.record_of(self.path_of(above, top)) if self.rows[above][0] else None
                if parent is None or parent.families:
                    continue
                for index in self._children[above]:
                    if (row := self.rows[index])[0] is not None:
                        names.name_as(self.path_of(index, top), parent, row[3][0] or "")

    def note_removed(self, node: PandaNode, name: str, parent: PandaNode | None) -> None:
        """Let go of a branch. `parent` tells the node's instances apart."""
        due = self.rows_of(node)
        if len(due) > 1:
            due = [n for n in due if parent is not None and self.rows[self.rows[n][1]][0] == parent]
        if due:  # the others are the same child, in other instances of its parent
            self.gone[due[0]] = name, type(self.rows[due[0]][0])
        self._let_go_of(due)

    def _let_go_of(self, due: list[int]) -> None:
        for index in due:  # which grows meanwhile
            children = self._children.get(index, ())
            due += [n for n in children if self.rows[n][0] and self._has_its_parent(n)]
        for index in due:
            self.rows[index] = None, self.rows[index][1], False, self.rows[index][3][:1]

    def ignore_flattening(self, before: list[Row]) -> None:
        """What flattening has changed since those rows were read is not play's doing."""
        for node, parent, _, readings in before:
            now = [read(node) for read in NODE_CLASSES[type(node)].readers]
            for index in self.rows_of(node):
                if parent >= 0 and node.find_parent(before[parent][0]) < 0:
                    self._merged.add(index)
                for place, reading in enumerate(readings):
                    if reading != now[place] and place:
                        self.rows[index][3][place] = now[place]
                        self._flattened.add(index)
                    elif reading != now[place]:  # it has been merged with a sibling
                        self._merged.add(index)

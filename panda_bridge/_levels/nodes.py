"""A level's nodes in file order, and how a tag refers to one of them."""

from __future__ import annotations

import re

from panda3d.core import GeomNode, LensNode, LightNode, NodePath

from .._inner_seam import shown_path
from .._text_values import suggest
from ..extension import PathError, Scene
from .gltf import depth_first, is_gltf

_PATTERN_SYNTAX = re.compile(r"[*?\[;]|(?:^|/)[-+=@]")
Names = tuple[str, ...]


class _Candidates:
    """The nodes that one reference may mean, by how near they are to any other node."""

    def __init__(self, paths: list[NodePath]) -> None:
        self.paths = paths
        self._highest_below: dict[NodePath, list[NodePath]] = {}
        for path in sorted(paths, key=NodePath.get_num_nodes) if len(paths) > 1 else ():
            for ancestor in path.get_ancestors():
                highest = self._highest_below.setdefault(ancestor, [])
                if not highest or highest[0].get_num_nodes() == path.get_num_nodes():
                    highest.append(path)

    def nearest_to(self, node: NodePath) -> list[NodePath]:
        """The highest candidates in the smallest branch that holds both a candidate and `node`."""
        for ancestor in node.get_ancestors() if len(self.paths) > 1 else ():
            if ancestor in self._highest_below:
                return self._highest_below[ancestor]
        return self.paths


class LevelNodes:
    """Lists a level's nodes, and finds the one that a tag means."""

    def __init__(self, root: NodePath, scene: Scene) -> None:
        self.all = depth_first(root)
        # The node whose tags are being read.
        self.current = root
        self._root = root
        self._scene = scene
        self._by_ending: dict[int, dict[Names, list[NodePath]]] = {}
        self._matches: dict[Names, tuple[_Candidates, list[NodePath]]] = {}

    def find(self, text: str, is_pointer: bool = False) -> NodePath:
        """Find a node by the end of its path, by a pattern from the root, or in the wider scene."""
        names = (text,) if is_pointer else tuple(name.strip() for name in text.split("/"))
        matches, whole = self._matching(names)
        # A whole path from the root means that node, except in a copy of a collection.
        found = whole
        if len(whole) != 1 or is_pointer or len(self._named(self.current.name)) > 1:
            found = matches.nearest_to(self.current)
        if len(found) == 1:
            return found[0].get_ancestor(0)
        if found:
            shown = ", ".join(map(shown_path, found[:5]))
            raise ValueError(
                f"{text!r} matches {len(found)} nodes that are equally near: {shown}. "
                "Add its parent's name."
            )
        try:
            if not is_pointer and _PATTERN_SYNTAX.search(text):
                return self._scene.find(text, self._root)
            if not is_pointer and len(outside := self._scene.find_all(text)) == 1:
                return outside[0]
        except PathError as error:
            raise ValueError(str(error)) from None
        known = list({path.name: None for path in self.all[1:2000]})
        hint = suggest(names[-1], known, "level's nodes")
        raise ValueError(f"The level has no node {text[:80]!r}. {hint[:200]}")

    def _named(self, name: str) -> list[NodePath]:
        return self._matching((name,))[0].paths

    def _matching(self, names: Names) -> tuple[_Candidates, list[NodePath]]:
        """The nodes whose path ends in these names, and the nodes with exactly that path."""
        if names not in self._matches:
            found = self._ending_with(len(names)).get(tuple(map(str.casefold, names)), [])
            whole = found
            if len(found) > 1:
                found = [path for path in found if _ending(path, len(names)) == names] or found
                whole = [path for path in found if path.get_ancestor(len(names)) == self._root]
                found = [path for path in found if not _is_data(path)] or found
            self._matches[names] = _Candidates(found), whole
        return self._matches[names]

    def _ending_with(self, length: int) -> dict[Names, list[NodePath]]:
        """An index, since searching the level for each reference would be quadratic."""
        if length not in self._by_ending:
            index = self._by_ending[length] = {}
            for path in self.all[1:]:
                if path.get_num_nodes() > length:
                    key = tuple(map(str.casefold, _ending(path, length)))
                    index.setdefault(key, []).append(path)
        return self._by_ending[length]


def _is_data(path: NodePath) -> bool:
    """Whether a node is an object's mesh, light or camera, which often has an object's name."""
    node = path.node()
    if node.has_tags() or not (
        isinstance(node, GeomNode | LensNode | LightNode) or type(node).__name__ == "Character"
    ):
        return False
    above = list(path.get_ancestors())[1:]
    return any(each.name == node.name for each in above[:2]) or any(map(is_gltf, above))


def _ending(path: NodePath, length: int) -> Names:
    return tuple(path.get_node(index).name for index in reversed(range(length)))

"""A level's nodes in file order, and how a tag refers to one of them."""

from __future__ import annotations

import re

from panda3d.core import NodePath

from ..extension import PathError, Scene
from .values import suggest

_PATTERN_SYNTAX = re.compile(r"[*?\[;]|(?:^|/)[-+=@]")


class LevelNodes:
    def __init__(self, root: NodePath, scene: Scene) -> None:
        self.all: list[NodePath] = []
        self._root = root
        self._scene = scene
        self._by_ending: dict[int, dict[tuple[str, ...], list[NodePath]]] = {}
        stack = [root.get_ancestor(0)]
        while stack:
            path = stack.pop()
            self.all.append(path)
            node = path.node()
            if node.get_num_stashed():
                stack += reversed(list(path.get_stashed_children()))
            if node.get_num_children():
                stack += reversed(list(path.get_children()))

    def find(self, text: str) -> NodePath:
        """By name or by the end of its path; by a pattern from the root; or in the wider scene."""
        names = tuple(name.strip() for name in text.split("/"))
        found = self._ending_with(len(names)).get(tuple(map(str.casefold, names)), [])
        if len(found) > 1:
            found = [path for path in found if _ending(path, len(names)) == names] or found
        if len(found) > 1:
            found = [p for p in found if p.get_ancestor(len(names)) == self._root] or found
        if len(found) == 1:
            return found[0].get_ancestor(0)
        if found:
            shown = ", ".join(map(str, found[:5]))
            raise ValueError(
                f"{text!r} matches {len(found)} nodes: {shown}. Add its parent's name."
            )
        try:
            if _PATTERN_SYNTAX.search(text):
                return self._scene.find(text, self._root)
            if len(outside := self._scene.find_all(text)) == 1:
                return outside[0]
        except PathError as error:
            raise ValueError(str(error)) from None
        known = list({path.name: None for path in self.all[1:2000]})
        hint = suggest(names[-1], known, "level's nodes")
        raise ValueError(f"The level has no node {text[:80]!r}. {hint[:200]}")

    def _ending_with(self, length: int) -> dict[tuple[str, ...], list[NodePath]]:
        """An index, since searching the level for each reference would be quadratic."""
        if length not in self._by_ending:
            index = self._by_ending[length] = {}
            for path in self.all[1:]:
                if path.get_num_nodes() > length:
                    key = tuple(map(str.casefold, _ending(path, length)))
                    index.setdefault(key, []).append(path)
        return self._by_ending[length]


def _ending(path: NodePath, length: int) -> tuple[str, ...]:
    return tuple(path.get_node(index).name for index in reversed(range(length)))

"""A path in a registration: it hears whichever nodes match when a message is sent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from panda3d.core import NodePath

from dxmessaging import Message
from dxmessaging.engine import AddressPattern, PatternIndex

from .._base.node_messages import NodeDeactivated
from .links import Link
from .mirror import Mirror
from .paths import PathFinder
from .patterns import parse
from .trie import Reading, Trie

Matched = tuple[AddressPattern, ...]


class StandingPattern(AddressPattern):
    """One path, however many listeners have it."""

    def __init__(self, mirror: Mirror, paths: PathFinder, text: str) -> None:
        self.text = text
        self.pattern = parse(text)
        self._mirror, self._paths = mirror, paths

    def __repr__(self) -> str:
        return f"pattern {self.text!r}"

    def matches(self, key: object, message: Message | None) -> bool:
        index = StandingIndex(self._mirror, self._paths)
        index.add(self)
        return bool(index.matching(key, message))


class StandingIndex(PatternIndex):
    """Reads all of a class's patterns at once, backwards from a node up, which costs its depth."""

    def __init__(self, mirror: Mirror, paths: PathFinder) -> None:
        self.mirror, self._paths = mirror, paths
        self._patterns: dict[StandingPattern, None] = {}
        self._removed = 0
        self._tries: dict[tuple[bool, bool], Trie] = {}  # by finding stashed, and hidden, nodes

    def add(self, pattern: Any) -> None:
        self._patterns[pattern] = None
        self._enter(self._tries, pattern)

    def _enter(self, tries: dict[tuple[bool, bool], Trie], standing: StandingPattern) -> None:
        pattern = standing.pattern
        first, *rest = pattern.steps
        trie = tries.setdefault((pattern.finds_stashed, pattern.finds_hidden), Trie())
        trie = trie.follow(reversed(rest))
        trie.follow([first]).ends.append(standing)
        if first.test is not None:
            trie.named.setdefault(first.text, []).append(standing)

    def remove(self, pattern: Any) -> None:
        """It stays in the tries, unheeded, until those are mostly such."""
        del self._patterns[pattern]
        self._removed += 1
        if self._removed > len(self._patterns):
            tries: dict[tuple[bool, bool], Trie] = {}
            for each in self._patterns:
                self._enter(tries, each)
            self._tries, self._removed = tries, 0

    def matching(self, key: object, message: Any) -> Matched:
        return self.read(key, type(message) is NodeDeactivated, [])

    def matcher(self, key: object) -> Callable[[Any], Matched]:
        return _Memo(self, key).matching

    def read(self, key: object, just_left: bool, readings: list[Reading]) -> Matched:
        if not isinstance(key, NodePath):
            return ()
        found: list[StandingPattern] = []
        link = self.mirror.links.get(key) or self.mirror.peek(key)
        try:
            for flags, trie in (*self._tries.items(),):
                found += self._climb(link, trie, *flags, just_left, readings)
        except UnicodeDecodeError:  # a name from a file that is not UTF-8
            readings.append((object, None))
        if self._removed or len(found) > 1:
            return (*[each for each in dict.fromkeys(found) if each in self._patterns],)
        return (*found,)

    def _climb(
        self,
        link: Link | None,
        first: Trie,
        finds_stashed: bool,
        finds_hidden: bool,
        just_left: bool,
        readings: list[Reading],
    ) -> list[StandingPattern]:
        mirror, paths = self.mirror, self._paths
        found: list[StandingPattern] = []
        render = mirror.links.get(paths.render)
        tries = [first]  # each is one way to read a pattern so far
        while link is not None and tries:
            if (
                len(tries) == 1
                and finds_hidden
                and not just_left
                and (deep := tries[0].rest_is_deep)
            ):
                # Only `**` is left, as in most patterns, so what lies between does not matter.
                while (
                    link.parent is not None
                    and link is not render
                    and (finds_stashed or not link.stashed)
                ):
                    link = link.parent
                return found + deep.ends if link is render else found
            node, stashed = link.node, link.stashed and not just_left
            is_start, onward = link in mirror.roots or node == paths.aspect2d_node, []
            may_pass = finds_stashed or not stashed
            if not finds_hidden:
                readings.append((node.is_overall_hidden, hidden := node.is_overall_hidden()))
            for trie in tries:
                if trie.deep is not None and trie.deep not in tries:
                    tries.append(trie.deep)  # `**` may stand for no node at all
                if is_start:
                    found += self._starting_at(link, trie)
                if finds_hidden or not hidden:
                    if trie.repeats and may_pass and trie not in onward:
                        onward.append(trie)
                    if trie.has_steps:
                        for passed in trie.passed_by(node, readings):
                            if stashed if passed.only_stashed else may_pass:
                                onward.append(passed)
            tries = onward
            link = mirror.departed.get(link, link.parent) if just_left else link.parent
        return found

    def _starting_at(self, link: Link, trie: Trie) -> list[StandingPattern]:
        paths = self._paths
        found: list[StandingPattern] = []
        if trie.named:
            name = "aspect2d" if link.path == paths.aspect2d else link.node.name
            if name != "aspect2d" or link.path == paths.aspect2d:
                found += trie.named.get(name, ())
        if trie.ends and link.path == paths.render:
            found += [
                each for each in trie.ends if trie.repeats or not paths.starts(each.pattern)[1]
            ]
        return found


class _Memo:
    """What one node matched. That holds until a node moves, or one of its readings changes."""

    __slots__ = ("_index", "_key", "_matched", "_mirror", "_moves", "_readings")

    def __init__(self, index: StandingIndex, key: object) -> None:
        self._index, self._mirror, self._key = index, index.mirror, key
        self._moves = -1
        self._readings: list[Reading] = []
        self._matched: Matched = ()

    def matching(self, message: Any) -> Matched:
        if type(message) is NodeDeactivated:
            return self._index.matching(self._key, message)
        try:
            if self._moves == self._mirror.moves:
                for read, value in self._readings:
                    if read() != value:
                        break
                else:
                    return self._matched
        except UnicodeDecodeError:
            pass
        readings: list[Reading] = []
        moves, matched = self._mirror.moves, self._index.read(self._key, False, readings)
        if matched != self._matched:
            self._matched = matched
        self._moves, self._readings = moves, readings
        return self._matched

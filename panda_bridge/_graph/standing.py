"""A path in a registration: it hears whichever nodes match when a message is sent."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any

from panda3d.core import NodePath, PandaNode

from dxmessaging import Message
from dxmessaging.engine import AddressPattern, PatternIndex

from .._base.node_messages import NodeDeactivated
from .links import Link
from .mirror import Mirror
from .paths import PathFinder
from .patterns import parse
from .trie import Reading, Trie

Matched = tuple[AddressPattern, ...]
_versions = count()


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
        return bool(index.read(key, type(message) is NodeDeactivated, []))


class StandingIndex(PatternIndex):
    """Reads all of a class's patterns at once, backwards from a node up, which costs its depth."""

    def __init__(self, mirror: Mirror, paths: PathFinder) -> None:
        self.mirror, self._paths = mirror, paths
        self._patterns: dict[Any, None] = {}
        self._removed = 0
        self._tries: dict[tuple[bool, bool], Trie] = {}  # by (finds_stashed, finds_hidden)
        self._look: tuple[Callable[[PandaNode], object], int] | None = None  # from `_new_look`

    def add(self, pattern: Any) -> None:
        self._patterns[pattern] = None
        self._enter(self._tries, pattern)
        self._look = None

    def _enter(self, tries: dict[tuple[bool, bool], Trie], standing: StandingPattern) -> None:
        pattern = standing.pattern
        first, *rest = pattern.steps
        trie = tries.setdefault((pattern.finds_stashed, pattern.finds_hidden), Trie())
        trie = trie.follow(reversed(rest))
        trie.follow([first]).ends.append(standing)
        if first.test is not None:
            trie.named.setdefault(first.text, []).append(standing)

    def remove(self, pattern: Any) -> None:
        """The pattern stays in the tries, and is ignored, until most of theirs are removed."""
        del self._patterns[pattern]
        self._removed, self._look = self._removed + 1, None
        if self._removed > len(self._patterns):
            tries: dict[tuple[bool, bool], Trie] = {}
            for each in self._patterns:
                self._enter(tries, each)
            self._tries, self._removed = tries, 0

    def matching(self, key: Any, message: Any) -> Matched:
        """Siblings with the same name, tags and type match alike, so their parent caches that.

        That holds until a node moves, or something that was read of an ancestor changes.
        """
        mirror = self.mirror
        link = mirror.links.get(key)
        parent = link and link._parent
        if (
            link is None
            or parent is None
            or link._stashed
            or link._id in mirror.roots
            or link._id == self._paths.aspect2d_id
            or type(message) is NodeDeactivated
        ):
            return self.read(key, type(message) is NodeDeactivated, [])
        try:
            look, version = self._look or self._new_look()
            seen = version, look(link._engine_node)
            known = parent._matches and parent._matches.get(seen)
            if known and known[0] == mirror.moves:
                for read, value in known[1]:
                    if read() != value:
                        break
                else:
                    return known[2]  # type: ignore[no-any-return]
        except UnicodeDecodeError:
            return self.read(key, False, [])
        if parent._matches is None or len(parent._matches) > 2 * len(parent._children or ()) + 16:
            parent._matches = {}
        readings: list[Reading] = []
        known = parent._matches[seen] = mirror.moves, readings, self.read(key, False, readings)
        return known[2]

    def _new_look(self) -> tuple[Callable[[PandaNode], object], int]:
        """A function that gives all that the patterns' last steps read of a node, and a version."""
        readers: dict[object, Callable[[PandaNode], object]] = {}
        for (_, finds_hidden), trie in (*self._tries.items(),):
            for each in filter(None, (trie, trie.deep)):
                readers |= each.readers()
            if not finds_hidden:
                readers[PandaNode.is_overall_hidden] = PandaNode.is_overall_hidden
        every = [*readers.values()]
        look = every[0] if len(every) == 1 else lambda node: (*[read(node) for read in every],)
        made = self._look = look, next(_versions)
        return made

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
        of_ancestors: list[Reading],
    ) -> list[StandingPattern]:
        mirror, paths = self.mirror, self._paths
        found: list[StandingPattern] = []
        render = paths.render.get_key()
        readings: list[Reading] = []  # those of the node itself are not kept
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
                    link._parent is not None
                    and link._id != render
                    and (finds_stashed or not link._stashed)
                ):
                    link = link._parent
                return found + deep.ends if link._id == render else found
            node, stashed = link._engine_node, link._stashed and not just_left
            is_start, onward = link._id in mirror.roots or link._id == paths.aspect2d_id, []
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
            tries, readings = onward, of_ancestors
            link = mirror.departed.get(link._id, link._parent) if just_left else link._parent
        return found

    def _starting_at(self, link: Link, trie: Trie) -> list[StandingPattern]:
        paths = self._paths
        found: list[StandingPattern] = []
        if trie.named:
            name = "aspect2d" if link._key == paths.aspect2d else link._engine_node.name
            if name != "aspect2d" or link._key == paths.aspect2d:
                found += trie.named.get(name, ())
        if trie.ends and link._key == paths.render:
            found += [
                each for each in trie.ends if trie.repeats or not paths.starts(each.pattern)[1]
            ]
        return found

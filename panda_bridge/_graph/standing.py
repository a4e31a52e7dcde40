"""A path in a registration: it hears whichever nodes match when a message is sent."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

from panda3d.core import NodePath, PandaNode

from dxmessaging import Message
from dxmessaging.engine import AddressPattern, PatternIndex

from .._base.node_messages import NodeDeactivated
from .links import Link
from .mirror import Mirror
from .paths import PathFinder
from .patterns import Pattern, parse
from .trie import Reading, Trie, advance

Matched = tuple[AddressPattern, ...]
_versions = count()


class StandingPattern(AddressPattern):
    """One path, however many listeners have it."""

    def __init__(self, mirror: Mirror, paths: PathFinder, text: str) -> None:
        self.text = text
        self.pattern = parse(text)
        self._mirror, self._paths = mirror, paths
        self._label = _label_of(self.pattern)

    def __repr__(self) -> str:
        return f"pattern {self.text!r}"

    def matches(self, key: object, message: Message | None) -> bool:
        index = StandingIndex(self._mirror, self._paths)
        index.add(self)
        return bool(index.match_upwards(key, type(message) is NodeDeactivated, []))


@dataclass(frozen=True)
class _LabelReader:
    """Reads one text of a node, and one of each of its nearest ancestors."""

    reads: tuple[str | None, ...]
    """From the node upwards: NAME, a tag's key, or None to read nothing there."""

    def __call__(self, key: object) -> Hashable:
        if not isinstance(key, NodePath) or key.get_num_nodes() < len(self.reads):
            return None
        nodes = [
            (key.get_node(up), reads) for up, reads in enumerate(self.reads) if reads is not None
        ]
        try:
            return (*(node.get_tag(reads) if reads else node.name for node, reads in nodes),)
        except UnicodeDecodeError:
            return None


def _label_of(pattern: Pattern) -> tuple[_LabelReader, Hashable] | None:
    """The exact names and tag values that a pattern asks for after its last `**`."""
    # The node that a path calls aspect2d may have another name.
    steps = [*takewhile(lambda step: step.test and step.text != "aspect2d", pattern.steps[::-1])]
    reader = _LabelReader((*(None if step.whole is None else step.reads for step in steps),))
    label = (*(step.whole for step in steps if step.whole is not None),)
    return (reader, label) if label else None


class StandingIndex(PatternIndex):
    """Reads all of a class's patterns at once, backwards from a node up, which costs its depth."""

    def __init__(self, mirror: Mirror, paths: PathFinder) -> None:
        self.mirror, self._paths = mirror, paths
        self._patterns: dict[Any, None] = {}
        self._removed = 0
        # One trie for each pair of flags: (finds_stashed, finds_hidden).
        self._tries: dict[tuple[bool, bool], Trie] = {}
        self._signer: tuple[Callable[[PandaNode], object], int] | None = None

    def add(self, pattern: Any) -> None:
        self._patterns[pattern] = None
        self._add_to_tries(self._tries, pattern)
        self._signer = None

    def _add_to_tries(
        self, tries: dict[tuple[bool, bool], Trie], standing: StandingPattern
    ) -> None:
        pattern = standing.pattern
        first, *rest = pattern.steps
        trie = tries.setdefault((pattern.finds_stashed, pattern.finds_hidden), Trie())
        trie = trie.follow(reversed(rest))
        trie.follow([first]).ends.append(standing)
        if first.test is not None:
            trie.named.setdefault(first.text, []).append(standing)

    def remove(self, pattern: Any) -> None:
        """The pattern stays in the tries, and is ignored, until most patterns are removed."""
        del self._patterns[pattern]
        self._removed, self._signer = self._removed + 1, None
        if self._removed > len(self._patterns):
            tries: dict[tuple[bool, bool], Trie] = {}
            for each in self._patterns:
                self._add_to_tries(tries, each)
            self._tries, self._removed = tries, 0

    def matching(self, key: Any, message: Any) -> Matched:
        """Siblings with the same name, tags and type match alike, so their parent caches that.

        The cache holds until a node moves, or something that was read of an ancestor changes.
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
            return self.match_upwards(key, type(message) is NodeDeactivated, [])
        try:
            signature_of, version = self._signer or self._make_signer()
            signature = version, signature_of(link._engine_node)
            if cached := parent._matches and parent._matches.get(signature):
                moves, readings, matched = cached
                if moves == mirror.moves:
                    for read, value in readings:
                        if read() != value:
                            break
                    else:
                        return matched  # type: ignore[no-any-return]
        except UnicodeDecodeError:
            return self.match_upwards(key, False, [])
        if parent._matches is None or len(parent._matches) > 2 * len(parent._children or ()) + 16:
            parent._matches = {}
        moves, readings = mirror.moves, []
        matched = self.match_upwards(key, False, readings)
        parent._matches[signature] = moves, readings, matched
        return matched

    def _make_signer(self) -> tuple[Callable[[PandaNode], object], int]:
        """A function that gives all that the patterns' last steps read of a node, and a version."""
        readers: dict[object, Callable[[PandaNode], object]] = {}
        for (_, finds_hidden), trie in (*self._tries.items(),):
            for each in filter(None, (trie, trie.deep)):
                readers |= each.readers()
            if not finds_hidden:
                readers[PandaNode.is_overall_hidden] = PandaNode.is_overall_hidden
        every = [*readers.values()]
        sign = every[0] if len(every) == 1 else lambda node: (*[read(node) for read in every],)
        made = self._signer = sign, next(_versions)
        return made

    def match_upwards(self, key: object, just_left: bool, readings: list[Reading]) -> Matched:
        """The patterns that match a node. `readings` gains what was read of its ancestors.

        A node that has `just_left` the scene is matched at the place that it had.
        """
        if not isinstance(key, NodePath):
            return ()
        found: list[StandingPattern] = []
        link = self.mirror.links.get(key) or self.mirror.peek(key)
        try:
            for flags, trie in (*self._tries.items(),):
                found += self._match_trie(link, trie, *flags, just_left, readings)
        except UnicodeDecodeError:
            # A name from a file is not UTF-8. This reading never holds, so nothing is cached.
            readings.append((object, None))
        if self._removed or len(found) > 1:
            return (*[each for each in dict.fromkeys(found) if each in self._patterns],)
        return (*found,)

    def _match_trie(
        self,
        link: Link | None,
        first: Trie,
        finds_stashed: bool,
        finds_hidden: bool,
        just_left: bool,
        of_ancestors: list[Reading],
    ) -> list[StandingPattern]:
        """Walk from a node to its root, and through one trie's steps alongside."""
        mirror, aspect2d_id = self.mirror, self._paths.aspect2d_id
        may_skip = finds_hidden and not just_left
        found: list[StandingPattern] = []
        # The node's own readings are dropped, since its signature stands for them.
        readings: list[Reading] = []
        # Each of these is one way in which the nodes so far can be the end of a pattern.
        tries = [first]
        while link is not None and tries:
            if may_skip and len(tries) == 1 and tries[0].deep is not None:
                rest = self._skip_to_render(link, tries[0], tries[0].deep, finds_stashed)
                if rest is not None:
                    return found + rest
            for trie in tries:
                # A `**` may stand for no node at all.
                if trie.deep is not None and trie.deep not in tries:
                    tries.append(trie.deep)
            if link._id in mirror.roots or link._id == aspect2d_id:
                found += self._starting_at(link, tries)
            node = link._engine_node
            if not finds_hidden:
                readings.append((node.is_overall_hidden, hidden := node.is_overall_hidden()))
                if hidden:
                    break
            tries = advance(tries, node, link._stashed and not just_left, finds_stashed, readings)
            readings = of_ancestors
            link = mirror.departed.get(link._id, link._parent) if just_left else link._parent
        return found

    def _skip_to_render(
        self, link: Link, trie: Trie, deep: Trie, finds_stashed: bool
    ) -> list[StandingPattern] | None:
        """If only `**` is left, as in most patterns, the nodes up to render need not be read.

        Gives the patterns that match then, or None if other steps are left.
        """
        if trie.has_steps or trie.ends or deep.has_steps:
            return None
        render = self._paths.render_id
        while (
            link._parent is not None and link._id != render and (finds_stashed or not link._stashed)
        ):
            link = link._parent
        return deep.ends if link._id == render else []

    def _starting_at(self, root: Link, tries: list[Trie]) -> list[StandingPattern]:
        """The patterns that are complete at a root: they name it, or it is render."""
        paths = self._paths
        found: list[StandingPattern] = []
        for trie in tries:
            if trie.named:
                name = "aspect2d" if root._key == paths.aspect2d else root._engine_node.name
                if name != "aspect2d" or root._key == paths.aspect2d:
                    found += trie.named.get(name, ())
            if trie.ends and root._key == paths.render:
                found += [
                    each for each in trie.ends if trie.repeats or not paths.starts(each.pattern)[1]
                ]
        return found

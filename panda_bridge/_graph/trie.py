"""Patterns, last step first, arranged so that a node meets only the steps that it may pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from panda3d.core import PandaNode

from .patterns import NAME, Step

Reading = tuple[Callable[[], object], object]
"""A function that reads something of a node which may change unseen, and the value it gave."""
_FEW = 4


def _type_of(node: PandaNode) -> int:
    return node.get_type().index


def _tag_reader(key: str) -> Callable[[PandaNode], object]:
    return lambda node: node.get_tag(key) or node.has_tag(key)


class _StepIndex:
    """The next steps that read one thing: the name, or one tag."""

    __slots__ = ("by_part", "unindexed", "whole")

    def __init__(self) -> None:
        self.whole: dict[str, list[Trie]] = {}
        self.unindexed: list[Trie] = []
        # Beyond a few, steps with wildcards are indexed by a part's length, and then by the part.
        self.by_part: dict[int, dict[str, list[Trie]]] = {}

    def add(self, trie: Trie, step: Step) -> None:
        if step.whole is not None:
            self.whole.setdefault(step.whole, []).append(trie)
        elif not step.parts or len(self.unindexed) < _FEW:
            self.unindexed.append(trie)
        else:
            rarest = min(
                step.parts, key=lambda p: (len(self.by_part.get(len(p), {}).get(p, ())), -len(p))
            )
            self.by_part.setdefault(len(rarest), {}).setdefault(rarest, []).append(trie)

    def passed_by(self, node: PandaNode, text: str) -> list[Trie]:
        found = self.whole.get(text, [])
        if not self.unindexed:
            return found
        candidates, folded = dict.fromkeys(self.unindexed), text.lower()
        for length, tries in self.by_part.items():
            for start in range(len(folded) - length + 1):
                if same := tries.get(folded[start : start + length]):
                    candidates.update(dict.fromkeys(same))
        return found + [trie for trie in candidates if trie.test(node)]


class Trie:
    """The patterns that end in the same steps, and the steps that come before those."""

    __slots__ = (
        "_by_reading",
        "_by_step",
        "_by_type",
        "deep",
        "ends",
        "has_steps",
        "named",
        "only_stashed",
        "repeats",
        "test",
    )

    def __init__(self, step: Step | None = None) -> None:
        self.test: Any = step and step.test
        self.only_stashed = step is not None and step.only_stashed
        # Whether this trie's own step is `**`, which may pass any number of nodes.
        self.repeats = step is not None and step.test is None
        # Whether any step other than `**` comes next, and the trie that a `**` leads to.
        self.has_steps = False
        self.deep: Trie | None = None
        # The patterns that have no more steps.
        self.ends: list[Any] = []
        # The patterns with one step left, by that step's text, which may be a root's name.
        self.named: dict[str, list[Any]] = {}
        self._by_step: dict[tuple[str, bool], Trie] = {}
        self._by_reading: dict[str, _StepIndex] = {}
        self._by_type: list[Trie] = []

    def follow(self, steps: Iterable[Step]) -> Trie:
        """The trie that these steps lead to, made if it is missing."""
        trie = self
        for step in steps:
            onward = trie._by_step.get((step.text, step.ignores_case))
            if onward is None:
                onward = trie._by_step[step.text, step.ignores_case] = Trie(step)
                trie.has_steps |= step.test is not None
                if step.test is None:
                    trie.deep = onward
                elif step.reads is None:
                    trie._by_type.append(onward)
                else:
                    trie._by_reading.setdefault(step.reads, _StepIndex()).add(onward, step)
            trie = onward
        return trie

    def readers(self) -> dict[object, Callable[[PandaNode], object]]:
        """Functions of a node, which together give all that `passed_by` depends on."""
        found: dict[object, Callable[[PandaNode], object]] = (
            {type: _type_of} if self._by_type else {}
        )
        if len(self._by_reading) > _FEW:
            return found | {None: lambda node: (node.name, *node.tags.items())}
        return found | {
            key: _tag_reader(key) if key else PandaNode.get_name for key in self._by_reading
        }

    def passed_by(self, node: PandaNode, readings: list[Reading]) -> list[Trie]:
        """The next tries whose step a node passes. `readings` gains what was read of the node."""
        found = [trie for trie in self._by_type if trie.test(node)] if self._by_type else []
        table = self._by_reading
        if len(table) <= _FEW:
            keys = [*table]
        else:
            readings.append((node.get_tag_keys, tags := node.get_tag_keys()))
            keys = [key for key in (NAME, *tags) if key in table]
        for key in keys:
            read = partial(node.get_tag, key) if key else node.get_name
            readings.append((read, text := read()))
            if key and not text:
                readings.append((partial(node.has_tag, key), has_tag := node.has_tag(key)))
                if not has_tag:
                    continue
            found += table[key].passed_by(node, text)
        return found


def advance(
    tries: list[Trie],
    node: PandaNode,
    is_stashed: bool,
    finds_stashed: bool,
    readings: list[Reading],
) -> list[Trie]:
    """The tries that are reached from these by passing one node."""
    may_pass = finds_stashed or not is_stashed
    onward = []
    for trie in tries:
        if trie.repeats and may_pass and trie not in onward:
            onward.append(trie)
        if trie.has_steps:
            for passed in trie.passed_by(node, readings):
                if is_stashed if passed.only_stashed else may_pass:
                    onward.append(passed)
    return onward

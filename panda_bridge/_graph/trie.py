"""Patterns, last step first, arranged so that a node meets only the steps that it may pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from panda3d.core import PandaNode

from .patterns import NAME, Step

Reading = tuple[Callable[[], object], object]
"""A way to read something of a node that may change unseen, and what it gave."""
_FEW = 4


def _type_of(node: PandaNode) -> int:
    return node.get_type().index


def _tag_reader(key: str) -> Callable[[PandaNode], object]:
    return lambda node: node.get_tag(key) or node.has_tag(key)


class _Steps:
    """The next steps that read one thing: the name, or one tag."""

    __slots__ = ("by_part", "loose", "whole")

    def __init__(self) -> None:
        self.whole: dict[str, list[Trie]] = {}
        self.loose: list[Trie] = []
        self.by_part: dict[int, dict[str, list[Trie]]] = {}  # by the part's length

    def add(self, trie: Trie, step: Step) -> None:
        if step.whole is not None:
            self.whole.setdefault(step.whole, []).append(trie)
        elif not step.parts or len(self.loose) < _FEW:
            self.loose.append(trie)
        else:
            rarest = min(
                step.parts, key=lambda p: (len(self.by_part.get(len(p), {}).get(p, ())), -len(p))
            )
            self.by_part.setdefault(len(rarest), {}).setdefault(rarest, []).append(trie)

    def passed_by(self, node: PandaNode, text: str) -> list[Trie]:
        found = self.whole.get(text, [])
        if not self.loose:
            return found
        candidates, folded = dict.fromkeys(self.loose), text.lower()
        for length, tries in self.by_part.items():
            for start in range(len(folded) - length + 1):
                if same := tries.get(folded[start : start + length]):
                    candidates.update(dict.fromkeys(same))
        return found + [trie for trie in candidates if trie.test(node)]


class Trie:
    """The patterns that end in the same steps, and the steps that come before those."""

    __slots__ = (
        "_all",
        "_steps",
        "_types",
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
        self.repeats = step is not None and step.test is None  # it is a `**`
        self.has_steps = False  # other than `**`
        self.deep: Trie | None = None
        self.ends: list[Any] = []  # the patterns that have no more steps, and start here
        self.named: dict[str, list[Any]] = {}  # those whose one step left names their root
        self._all: dict[tuple[str, bool], Trie] = {}
        self._steps: dict[str, _Steps] = {}
        self._types: list[Trie] = []

    @property
    def rest_is_deep(self) -> Trie | None:
        """Its `**`, if that is the first step of every pattern that has come this far."""
        deep = self.deep
        if deep is None or self.has_steps or self.ends or deep.has_steps:
            return None
        return deep

    def follow(self, steps: Iterable[Step]) -> Trie:
        """The trie that these steps lead to, made if it is missing."""
        trie = self
        for step in steps:
            onward = trie._all.get((step.text, step.ignores_case))
            if onward is None:
                onward = trie._all[step.text, step.ignores_case] = Trie(step)
                trie.has_steps |= step.test is not None
                if step.test is None:
                    trie.deep = onward
                elif step.reads is None:
                    trie._types.append(onward)
                else:
                    trie._steps.setdefault(step.reads, _Steps()).add(onward, step)
            trie = onward
        return trie

    def readers(self) -> dict[object, Callable[[PandaNode], object]]:
        """Functions of a node, which together give all that `passed_by` depends on."""
        found: dict[object, Callable[[PandaNode], object]] = {type: _type_of} if self._types else {}
        if len(self._steps) > _FEW:
            return found | {None: lambda node: (node.name, *node.tags.items())}
        return found | {key: _tag_reader(key) if key else PandaNode.get_name for key in self._steps}

    def passed_by(self, node: PandaNode, readings: list[Reading]) -> list[Trie]:
        found = [trie for trie in self._types if trie.test(node)] if self._types else []
        table = self._steps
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

"""A path in a registration: it hears whichever nodes match when a message is sent."""

from __future__ import annotations

from panda3d.core import NodePath

from dxmessaging import Message
from dxmessaging.engine import AddressPattern

from .._base.node_messages import NodeDeactivated
from .links import Link
from .mirror import Mirror
from .paths import PathFinder
from .patterns import parse


class StandingPattern(AddressPattern):
    def __init__(self, mirror: Mirror, paths: PathFinder, text: str) -> None:
        self.text = text
        self._pattern = parse(text)
        self._last_test = self._pattern.steps[-1].test
        self.hint = self._pattern.steps[-1].name
        self._mirror, self._paths = mirror, paths

    def __repr__(self) -> str:
        return f"pattern {self.text!r}"

    def matches(self, key: object, message: Message | None) -> bool:
        try:
            return self._matches(key, message)
        except UnicodeDecodeError:  # a name from a file that is not UTF-8
            return False

    def _matches(self, key: object, message: Message | None) -> bool:
        """Read the pattern backwards from the node up, which costs its depth and no more."""
        if not isinstance(key, NodePath):
            return False
        last = self._last_test
        if last is not None and not last(key.node()):
            return False
        pattern, mirror = self._pattern, self._mirror
        steps = pattern.steps
        starts, used = self._paths.starts(pattern)
        just_left = type(message) is NodeDeactivated
        link: Link | None = mirror.peek(key)
        # Each number is one way to read the pattern so far: how many steps it has left.
        readings = [len(steps)]
        while link is not None and readings:
            node, stashed = link.node, link.stashed and not just_left
            usable = pattern.finds_hidden or not node.is_overall_hidden()
            onward: list[int] = []
            for left in readings:
                if left == used:
                    if link.path in starts:
                        return True
                    continue
                step = steps[left - 1]
                if step.test is None and left - 1 not in readings:
                    readings.append(left - 1)  # `**` may stand for no node at all
                if usable and (
                    stashed if step.only_stashed else pattern.finds_stashed or not stashed
                ):
                    after = left if step.test is None else left - 1
                    if after not in onward and (step.test is None or step.test(node)):
                        onward.append(after)
            readings = onward
            link = mirror.departed.get(link, link.parent) if just_left else link.parent
        return False

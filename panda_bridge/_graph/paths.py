"""Finds nodes by path, and says why a path does not give exactly one."""

from __future__ import annotations

from difflib import get_close_matches
from itertools import islice

from panda3d.core import NodePath

from .._base.errors import PathError
from .links import ancestor_of
from .mirror import Mirror
from .namesakes import NUMBER, shown_path
from .patterns import Pattern, Step, parse, query_for

_ANY_DEPTH = parse("**").steps
_MOST_SHOWN = 5
_MOST_COMPARED = 5000


class PathFinder:
    """Searches a scene's roots by path."""

    def __init__(self, mirror: Mirror, render: NodePath, aspect2d: NodePath) -> None:
        self._mirror = mirror
        self.render = ancestor_of(render, 0)
        self._only_render = [self.render]
        self.aspect2d = ancestor_of(aspect2d, 0)
        self.render_id, self.aspect2d_id = self.render.get_key(), self.aspect2d.get_key()

    def starts(self, pattern: Pattern, under: NodePath | None = None) -> tuple[list[NodePath], int]:
        """Where the search starts, and how many of the pattern's steps that uses up."""
        if under is not None:
            return [under], 0
        first = pattern.steps[0].text
        if first == "**":
            return self._only_render, 0
        if first == "aspect2d":
            return [self.aspect2d], 1
        named = [
            root._key for root in self._mirror.roots.values() if root._engine_node.name == first
        ]
        return (named, 1) if named else (self._only_render, 0)

    def find_all(self, text: str, under: NodePath | None = None) -> list[NodePath]:
        pattern = parse(text)
        starts, used = self.starts(pattern, under)
        return _search(starts, pattern.steps[used:], pattern.flags)

    def find(self, text: str, under: NodePath | None = None) -> NodePath:
        """The one node that matches. Raises PathError, with the reason, for none or several."""
        pattern = parse(text)
        starts, used = self.starts(pattern, under)
        query = pattern.query_below_first if used else pattern.query
        if len(starts) == 1 and query and not pattern.has_several_deep_steps:
            found = starts[0].find_all_matches(query)
            if len(found) == 1:
                return found[0]
        matches = self.find_all(text, under)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise PathError(
                f"The path {text!r} matches {len(matches):,} nodes: {_listing(matches)}. Make it "
                "more exact, or use scene.find_all or scene.emit_at_all."
            )
        raise PathError(f"No node matches the path {text!r}. {self.why_not(text, under)}")

    def why_not(self, text: str, under: NodePath | None = None) -> str:
        """The near misses of a path that matches nothing."""
        pattern = parse(text)
        starts, used = self.starts(pattern, under)
        steps, flags = pattern.steps[used:], pattern.flags
        for flag, trouble in (("+s", "Stashed"), ("+h", "Hidden"), ("+i", "In other letter case")):
            if found := _search(starts, steps, flags + flag):
                return f"{trouble}: {_listing(found)}. The flag ';{flag}' would find that."
        if (bare := NUMBER.sub("", text)) != text and bare and self.find_all(bare, under):
            return f"Only reports number namesakes. Use scene.find_all({bare!r}), or rename them."
        reached = len(steps) - 1
        while not (parents := _search(starts, steps[:reached], flags)):
            reached -= 1
        children = (child for parent in parents for child in parent.children)
        names = list({child.name: None for child in islice(children, _MOST_COMPARED)})
        missing = steps[reached].text
        close = get_close_matches(missing, names)
        typo = f"For {missing!r}, did you mean {' or '.join(map(repr, close))}?"
        if close and reached < len(steps) - 1:
            return typo
        if elsewhere := self._where_else(starts, steps[-1]):
            return elsewhere
        if close:
            return typo
        if missing in (".", ".."):
            return "A path has no '.' or '..'. To start from a node, use scene.find(under=...)."
        if reached and steps[reached - 1].test is None:
            return f"Nothing at any depth matches {missing!r}."
        return f"Under {_listing(parents)} there is: {_listing(names) or 'nothing'}."

    def _where_else(self, starts: list[NodePath], step: Step) -> str:
        """The nodes that match a path's last step at any other place, or "" if there are none."""
        last = (*_ANY_DEPTH, step)
        roots = [root._key for root in self._mirror.roots.values()]
        if found := _search([*starts, *roots], last, "+s"):
            return f"Elsewhere: {_listing(found)}. Give the whole path, or start it with '**/'."
        tops = [top._key for top in self._mirror.tops() if top._key not in roots][:_MOST_COMPARED]
        test = step.test
        if found := _search(tops, last, "+s") + [top for top in tops if test and test(top.node())]:
            return f"Detached from the scene: {_listing(found)}."
        return ""


def _search(starts: list[NodePath], steps: tuple[Step, ...], flags: str) -> list[NodePath]:
    """The nodes that match, in the engine's order. Several `**` would make its own search slow."""
    deep = [index for index, step in enumerate(steps) if step.test is None]
    if len(deep) < 2:
        return _find_each(starts, query_for(steps, flags))
    # One `**` at a time, so that each node is passed on once and not once for each way to it.
    found = _find_each(starts, query_for(steps[: deep[0]], flags))
    for begin, end in zip(deep, [*deep[1:], len(steps)], strict=True):
        highest, covered = [], set[NodePath]()
        for start in found:
            if start not in covered:
                highest.append(start)
                if len(found) > 1:
                    covered.update(start.find_all_matches(f"**;{flags}"))
        found = _find_each(highest, query_for(steps[begin:end], flags))
    wanted = set(found)
    last = (*_ANY_DEPTH, steps[-1]) if steps[-1].test else _ANY_DEPTH
    in_order = _find_each(starts, query_for(last, flags + "+s"))
    return [path for path in in_order if path in wanted]


def _find_each(starts: list[NodePath], query: str) -> list[NodePath]:
    if not query:
        return [ancestor_of(start, 0) for start in starts]
    return list({match: None for start in starts for match in start.find_all_matches(query)})


def _listing(items: list[NodePath] | list[str]) -> str:
    more = f" and {len(items) - _MOST_SHOWN:,} more" if len(items) > _MOST_SHOWN else ""
    texts = sorted(n if isinstance(n, str) else shown_path(n) for n in items[:_MOST_SHOWN])
    return ", ".join(texts) + more

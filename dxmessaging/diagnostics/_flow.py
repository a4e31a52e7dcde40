"""Who emits what to whom, as a diagram."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from .._tracing.records import EmitRecord

# By default, Mermaid refuses a larger diagram.
_MERMAID_EDGES, _MERMAID_CHARACTERS = 500, 50_000
_DOT_ESCAPES = str.maketrans({'"': "&quot;", "\\": "\\\\", "\n": "\\n"})


class _Box(NamedTuple):
    """A message class or, with no `message_type`, a class or function that sends or listens."""

    name: str
    message_type: type | None


_Edge = tuple[_Box, _Box]


def _box_of_function(name: str) -> _Box:
    """`Orc.attack` belongs to the box `Orc`, so that a thousand orcs share one box."""
    return _Box(name.partition(".")[0], None)


def _edges_on_cycles(edges: Collection[_Edge]) -> list[_Edge]:
    successors: dict[_Box, list[_Box]] = {}
    for start, end in edges:
        successors.setdefault(start, []).append(end)

    @cache
    def reachable(start: _Box) -> set[_Box]:
        seen, stack = {start}, [start]
        while stack:
            new = set(successors.get(stack.pop(), ())) - seen
            seen |= new
            stack += new
        return seen

    return [(start, end) for start, end in edges if start in reachable(end)]


class FlowGraph:
    """The senders, messages and listeners of a recording, grouped by class, with counts.

    An arrow is marked as a cycle when its message, through what it caused, led back to its own
    class. `around` keeps only what is within `depth` messages of one class or name.
    """

    def __init__(
        self, recording: Iterable[EmitRecord], *, around: type | str | None = None, depth: int = 1
    ) -> None:
        """Count the arrows, and find the cycles among the messages' causes."""
        self._counts: Counter[_Edge] = Counter()
        causes: dict[tuple[_Box, _Box], set[_Box]] = {}
        cause_of: dict[EmitRecord, tuple[_Box, _Box]] = {}
        for record in recording:
            message = _Box(record.message_type.__name__, record.message_type)
            cause, sender = cause_of.pop(record, None) or (None, _box_of_function(record.sender))
            self._counts[sender, message] += 1
            if cause is not None:
                causes.setdefault((cause, message), set()).add(sender)
            for call in record.calls:
                listener = _box_of_function(call.listener)
                self._counts[message, listener] += 1
                cause_of.update(dict.fromkeys(call.emits, (message, listener)))
        self._cycles = {
            edge
            for cause, effect in _edges_on_cycles(causes)
            for through in causes[cause, effect]
            for edge in ((cause, through), (through, effect))
        }
        if around is not None:
            self._keep_near(around, depth)

    def _boxes(self, edges: Iterable[_Edge] | None = None) -> dict[_Box, str]:
        boxes = dict.fromkeys(box for edge in edges or self._counts for box in edge)
        return {box: f"n{number}" for number, box in enumerate(boxes)}

    def _keep_near(self, around: type | str, depth: int) -> None:
        name = around if isinstance(around, str) else around.__name__
        near = {box for box in self._boxes() if box.name == name}
        if not near:
            known = ", ".join(sorted({box.name for box in self._boxes()})) or "nothing"
            raise ValueError(f"The recording has no {name!r}. It has: {known}.")
        kept: set[_Edge] = set()
        # From a message, its senders and listeners are one step away. A class needs two steps.
        for _ in range(2 * depth - any(box.message_type for box in near)):
            kept |= {edge for edge in self._counts if not near.isdisjoint(edge)}
            near |= {box for edge in kept for box in edge}
        self._counts = Counter({edge: n for edge, n in self._counts.items() if edge in kept})

    def _label(self, edge: _Edge) -> str:
        return f"{self._counts[edge]}{' (cycle)' if edge in self._cycles else ''}"

    def mermaid(self) -> str:
        """The graph as a Mermaid flowchart. Past Mermaid's limits, only the busiest part."""
        ranked = sorted(self._counts, key=lambda e: (e not in self._cycles, -self._counts[e]))
        count = _MERMAID_EDGES
        while True:
            kept = set(ranked[:count])
            text = self._flowchart([edge for edge in self._counts if edge in kept])
            if len(text) <= _MERMAID_CHARACTERS or count == 1:
                return text
            count = count * 9 // 10

    def _flowchart(self, edges: list[_Edge]) -> str:
        boxes = self._boxes(edges)
        lines = ["flowchart LR"]
        for box, key in boxes.items():
            text = "".join(c if c.isalnum() or c == " " else f"#{ord(c)};" for c in box.name)
            lines.append(f'    {key}(["{text}"])' if box.message_type else f'    {key}["{text}"]')
        for edge in edges:
            lines.append(f'    {boxes[edge[0]]} -->|"{self._label(edge)}"| {boxes[edge[1]]}')
        if cycles := [str(n) for n, edge in enumerate(edges) if edge in self._cycles]:
            lines.append(f"    linkStyle {','.join(cycles)} stroke:#d33,stroke-width:3px")
        if left_out := len(self._counts) - len(edges):
            note = f"Left out: the {left_out} quietest arrows. Use around= or dot() for them"
            lines.append(f'    note["{note}"]')
        return "\n".join(lines)

    def dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        boxes = self._boxes()
        lines = ["digraph messages {", "    rankdir=LR;", '    node [fontname="sans-serif"];']
        for box, key in boxes.items():
            text = html.escape(box.name, quote=False).translate(_DOT_ESCAPES)
            shape = "ellipse" if box.message_type else "box"
            lines.append(f'    {key} [label="{text}", shape={shape}];')
        for edge in self._counts:
            style = ', color="#dd3333", penwidth=2' if edge in self._cycles else ""
            lines.append(
                f'    {boxes[edge[0]]} -> {boxes[edge[1]]} [label="{self._label(edge)}"{style}];'
            )
        return "\n".join([*lines, "}"])

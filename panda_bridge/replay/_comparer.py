"""Compares what a replayed game does with what the file says."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from panda3d.core import CollisionHandlerPhysical, NodePath

from dxmessaging._for_bridge import printable

from .._inner_seam import followed_by
from ._compared.differences import (
    FrameEmits,
    differing_label,
    first_difference,
    interception_difference,
)
from ._compared.events import event_difference
from ._compared.graph import GraphCopy, graph_difference
from ._format_1 import differ_only_by_address
from ._inputs.recorded_window import Wraps
from ._session import GameSession
from ._stored.frame_reader import FrameReader
from ._stored.records import Check

_PUSHER_HINT = (
    "The game has a crowd under a collision handler that moves nodes. The engine takes those in "
    "the order of their memory addresses, so it cannot always repeat where they end up. If this "
    "began with a small difference in a position, that may be the cause."
)


class Comparer:
    def __init__(self, session: GameSession, reader: FrameReader, reads: dict[str, float]) -> None:
        """`reads` fills with each file that the game reads, and when that file was modified."""
        self._session, self._reader, self._files_read = session, reader, reads
        self._recorded_graph, self._replayed_graph = GraphCopy(), GraphCopy()
        self._checks: deque[Check] = deque()
        # True while both copies of the graph have been given the same nodes.
        self._is_in_step = True
        self._check_report = ""
        # The node that the report is about, if that is known.
        self.differing_node: NodePath | None = None
        self._pushers: dict[int, CollisionHandlerPhysical] = {}
        self._pushed_addresses: set[int] = set()
        self._has_pushed = self._has_compared_graph = False
        self.wraps: Wraps = [
            (CollisionHandlerPhysical, "add_collider", followed_by(self._note_pusher))
        ]

    def _note_pusher(
        self, pusher: Any, collider: object, target: Any, *_: object, **__: object
    ) -> None:
        self._pushers[pusher.this] = pusher
        self._pushed_addresses.add(target.node().this)

    def begin_frame(self) -> None:
        while self._checks:
            self._skip(self._checks.popleft())
        self._checks.extend(self._reader.outcome.checks if self._reader.outcome else ())

    def _skip(self, check: Check) -> None:
        """Pass over a check whose moment the replayed game did not reach."""
        if check.graph is not None:
            self._recorded_graph.apply(check.graph)
            self._is_in_step = False

    def check(self, moment: str) -> None:
        """Compare the events and the scene graph, if the recording has a check at this moment."""
        events = self._session.events.take()
        self._has_pushed |= any(pusher.has_contact() for pusher in self._pushers.values())
        if not any(check.moment == moment for check in self._checks):
            return
        while (check := self._checks.popleft()).moment != moment:
            self._skip(check)
        found = event_difference(check.events, events, self._session.labels.shown)
        self._has_compared_graph = check.graph is not None
        if check.graph is not None:
            self._recorded_graph.apply(check.graph)
            self._replayed_graph.apply(changes := self._session.graph.changes())
            if not (self._is_in_step and changes == check.graph):
                report, number = graph_difference(self._recorded_graph, self._replayed_graph)
                if report and not (found or self._check_report):
                    found, self.differing_node = report, self._session.graph.find(number)
                # Numbers that differ in their last digits leave both copies with the same nodes.
                old = check.graph
                self._is_in_step &= changes.new == old.new and changes.gone == old.gone
        self._check_report = self._check_report or "\n".join(map(printable, found.split("\n")))

    def compare_frame(self, required: int, allows_more: bool) -> tuple[int, str]:
        """How many emits match, and the report. See `first_difference` for the arguments."""
        reader, emits, shown = self._reader, self._session.emits, self._session.labels.shown
        interceptions = reader.outcome.interceptions if reader.outcome else []
        recorded = FrameEmits(reader.emits(), reader.sites, interceptions, shown)
        if reader.format == 1:
            is_equivalent = partial(differ_only_by_address, ids=self._session.masks.ids)
            recorded = recorded._replace(is_equivalent=is_equivalent)
        replayed = FrameEmits(emits.emits, emits.sites, emits.interceptions, shown)
        matched, emit_report = first_difference(recorded, replayed, required, allows_more)
        # A message says more about a difference than an event or a node does.
        report = emit_report or self._check_report
        label = differing_label(recorded, replayed, matched) if emit_report else ""
        # A file of format 1 has no interceptions.
        if reader.format > 1:
            index, further = interception_difference(recorded, replayed, matched, bool(report))
            if further and not report:
                label = differing_label(recorded, replayed, index)
            report = "\n".join(filter(None, (report, further)))
        if label:
            self.differing_node = self._session.labels.find(label)
        return matched, report and "\n".join([report, *map(printable, self._likely_causes())])

    def _likely_causes(self) -> Iterator[str]:
        """A hint for each thing that the game does which no recording can repeat."""
        if self._session.has_read_a_save and self._session.revision == 0:
            yield (
                "The file is from 0.3.0, whose loads ran hooks in another order, and whose saves "
                "held no grants or syncs. Record again."
            )
        if self._may_be_caused_by_pusher():
            yield _PUSHER_HINT
        if (event := self._session.events.sent_by_a_thread) is not None:
            yield f"Another thread sends the event {event}, in a frame that differs. Use bus.post."
        changed = [
            name
            for name, modified in self._files_read.items()
            if modified > self._reader.start.began and Path(name) != self._reader.path.resolve()
        ]
        for name in changed[:3]:
            yield (
                f"The game has read {name}, which has changed since the recording began. Replay "
                "with that file as it was then."
            )

    def _may_be_caused_by_pusher(self) -> bool:
        """False if nothing was pushed, or if each pushed node is exactly where it was recorded."""
        if not self._has_pushed or len(self._pushed_addresses) < 2:
            return False
        numbers = self._session.graph.numbers_of(self._pushed_addresses)
        return not self._has_compared_graph or any(
            self._recorded_graph.matrix_of(number) != self._replayed_graph.matrix_of(number)
            for number in numbers
        )

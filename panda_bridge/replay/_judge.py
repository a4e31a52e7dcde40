"""Compares what a replayed game does with what the file says."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from panda3d.core import CollisionHandlerPhysical

from dxmessaging._for_bridge import printable

from .._inner_seam import followed_by
from ._compared.differences import Excuse, Side, first_difference, interception_difference
from ._compared.events import event_difference
from ._compared.world import Model, world_difference
from ._inputs.recorded_window import Wraps
from ._session import Session
from ._stored.records import Check
from ._stored.script import Script

_PUSHERS = (
    "The game has a crowd under a collision handler that moves nodes. The engine takes those in "
    "the order of their memory addresses, so it cannot always repeat where they end up. If this "
    "began with a small difference in a position, that may be the cause."
)


class Judge:
    def __init__(
        self, session: Session, script: Script, excuse: Excuse | None, files_read: dict[str, float]
    ) -> None:
        self._session, self._script, self._excuse = session, script, excuse
        self._files_read = files_read
        self._then, self._now = Model(), Model()
        self._checks: deque[Check] = deque()
        self._is_in_step = True  # whether the two models have been given the same changes
        self._found = ""
        self._pushers: dict[int, CollisionHandlerPhysical] = {}  # by address
        self._pushed_nodes: set[int] = set()  # their addresses
        self._has_pushed = self._has_seen_world = False
        self.wraps: Wraps = [
            (CollisionHandlerPhysical, "add_collider", followed_by(self._note_a_pusher))
        ]

    def _note_a_pusher(
        self, pusher: Any, collider: object, target: Any, *_: object, **__: object
    ) -> None:
        self._pushers[pusher.this] = pusher
        self._pushed_nodes.add(target.node().this)

    def begin_frame(self) -> None:
        while self._checks:
            self._pass_over(self._checks.popleft())
        self._checks.extend(self._script.after.checks if self._script.after else ())

    def _pass_over(self, check: Check) -> None:
        """The game did not come to that moment."""
        if check.world is not None:
            self._then.apply(check.world)
            self._is_in_step = False

    def check(self, moment: str) -> None:
        events = self._session.events.take()
        self._has_pushed |= any(pusher.has_contact() for pusher in self._pushers.values())
        if not any(check.moment == moment for check in self._checks):
            return
        while (check := self._checks.popleft()).moment != moment:
            self._pass_over(check)
        found = event_difference(check.events, events, self._session.labels.shown)
        self._has_seen_world = check.world is not None
        if check.world is not None:
            self._then.apply(check.world)
            self._now.apply(changes := self._session.world.changes())
            if not (self._is_in_step and changes == check.world):
                found = found or world_difference(self._then, self._now)
                # Numbers that differ in their last digits leave both with the same nodes.
                self._is_in_step &= (changes.new, changes.gone) == (
                    check.world.new,
                    check.world.gone,
                )
        self._found = self._found or "\n".join(map(printable, found.split("\n")))

    def verdict(self, may_end: int, may_go_on: bool) -> tuple[int, str]:
        """How many emits match, and the report. A message says most, so it goes first."""
        script, emits, shown = self._script, self._session.emits, self._session.labels.shown
        changes = script.after.changes if script.after else []
        then = Side(script.emits(), script.sites, changes, shown, self._excuse)
        now = Side(emits.emits, emits.sites, emits.changes, shown)
        matched, report = first_difference(then, now, may_end, may_go_on)
        changed = (
            ""
            if self._excuse
            else interception_difference(then, now, matched, bool(report or self._found))
        )
        report = "\n".join(filter(None, (report or self._found, changed)))
        return matched, report and "\n".join([report, *map(printable, self._likely_causes())])

    def _likely_causes(self) -> Iterator[str]:
        """What the game does that no recording can repeat."""
        if self._session.has_read_a_save and self._script.start.revision == 0:
            yield "The file is from 0.3.0, whose loads ran hooks in another order. Record again."
        if self._may_be_a_pusher():
            yield _PUSHERS
        if (event := self._session.events.from_a_thread) is not None:
            yield f"Another thread sends the event {event}, in a frame that differs. Use bus.post."
        changed = [
            name
            for name, modified in self._files_read.items()
            if modified > self._script.start.began and Path(name) != self._script.path.resolve()
        ]
        for name in changed[:3]:
            yield (
                f"The game has read {name}, which has changed since the recording began. Replay "
                "with that file as it was then."
            )

    def _may_be_a_pusher(self) -> bool:
        """Not if nothing was pushed, or if each pushed node is exactly where it was recorded."""
        if not self._has_pushed or len(self._pushed_nodes) < 2:
            return False
        numbers = self._session.world.numbers_of(self._pushed_nodes)
        return not self._has_seen_world or any(
            self._then.matrix_of(number) != self._now.matrix_of(number) for number in numbers
        )

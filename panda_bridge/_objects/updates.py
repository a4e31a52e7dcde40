"""Calls the components' `start` and update hooks."""

from __future__ import annotations

from functools import partial
from operator import attrgetter
from typing import Protocol

from .._work.clock import Clock
from .._work.timeline import TOLERANCE
from .phase import Hook, Phase

UPDATE_HOOKS = ("fixed_update", "update", "late_update")
MOST_FIXED_STEPS = 1000
RANK = attrgetter("_subject.update_priority", "_first_age")


class Starter(Protocol):
    def start(self) -> None: ...


class Updates:
    """The hooks that each frame calls, by rank, and the time that it hands them."""

    def __init__(self, clock: Clock, fixed_dt: float) -> None:
        self.unstarted: dict[Starter, None] = {}
        self._clock = clock
        self._fixed_dt = fixed_dt
        self.unstepped_time = {True: 0.0, False: 0.0}  # since the last step, by `game_runs`
        self.phases = {hook: Phase() for hook in UPDATE_HOOKS}
        self.phases_in_pause = {hook: Phase() for hook in UPDATE_HOOKS}

    def add_for_pauses(self, name: str, priority: float, age: int, hook: Hook) -> Hook:
        """For a component that ignores the pause and the scale. Gives its hook for other frames."""
        if name != "fixed_update":
            hook = partial(self._in_real_time, hook)
        self.phases_in_pause[name].add(priority, age, hook)
        return hook

    def _in_real_time(self, hook: Hook, dt: float) -> None:
        hook(self._clock.real_dt)

    @property
    def fixed_alpha(self) -> float:
        return min(1.0, max(0.0, self.unstepped_time[True] / self._fixed_dt))

    def start(self) -> None:
        unstarted = self.unstarted
        for each in sorted(unstarted, key=RANK) if unstarted else ():
            if each in unstarted:
                del unstarted[each]
                each.start()

    def fixed_update(self) -> None:
        clock, unstepped = self._clock, self.unstepped_time
        runs = clock.game_runs
        unstepped[runs] += clock.dt if runs else clock.real_dt
        steps = int((unstepped[runs] + TOLERANCE) / self._fixed_dt)
        unstepped[runs] -= steps * self._fixed_dt  # steps past the limit are dropped
        jumps = clock.jumps
        for _ in range(min(steps, MOST_FIXED_STEPS)):
            if clock.jumps == jumps:  # a load ends the time of its frame
                self._run("fixed_update", self._fixed_dt)

    def update(self) -> None:
        self._run("update", self._clock.dt)

    def late_update(self) -> None:
        self._run("late_update", self._clock.dt)

    def _run(self, name: str, dt: float) -> None:
        running, idle = self.phases[name], self.phases_in_pause[name]
        if not self._clock.game_runs:
            running, idle = idle, running
        idle.tidy()
        running.run(dt)

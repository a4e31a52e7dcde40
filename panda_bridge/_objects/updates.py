"""Calls the components' `start` and update hooks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .._work.clock import Clock
from .._work.timeline import TOLERANCE
from .phase import Hook, Phase, Rank

UPDATE_HOOKS = ("fixed_update", "update", "late_update")
MOST_FIXED_STEPS = 1000


class Updates:
    """The hooks that each frame calls, by rank, and the time that it hands them."""

    def __init__(self, clock: Clock, fixed_dt: float) -> None:
        self.unstarted: dict[Rank, Callable[[], None]] = {}
        self._clock = clock
        self._fixed_dt = fixed_dt
        self._fixed_debts = {True: 0.0, False: 0.0}  # of the game's frames, and of paused ones
        self._phases = {hook: Phase() for hook in UPDATE_HOOKS}
        self._phases_in_pause = {hook: Phase() for hook in UPDATE_HOOKS}

    def add(self, name: str, rank: Rank, hook: Hook, runs_while_paused: bool) -> None:
        if runs_while_paused:
            if name != "fixed_update":
                hook = partial(self._in_real_time, hook)
            self._phases_in_pause[name].add(rank, hook)
        self._phases[name].add(rank, hook)

    def remove(self, name: str, rank: Rank, runs_while_paused: bool) -> None:
        self._phases[name].remove(rank)
        if runs_while_paused:
            self._phases_in_pause[name].remove(rank)

    def _in_real_time(self, hook: Hook, dt: float) -> None:
        hook(self._clock.real_dt)

    def start(self) -> None:
        for rank in sorted(self.unstarted):
            if start := self.unstarted.pop(rank, None):
                start()

    def fixed_update(self) -> None:
        clock, debts = self._clock, self._fixed_debts
        runs = clock.game_runs
        debts[runs] += clock.dt if runs else clock.real_dt
        steps = int((debts[runs] + TOLERANCE) / self._fixed_dt)
        debts[runs] -= steps * self._fixed_dt  # what a slow frame cannot repay is let go
        for _ in range(min(steps, MOST_FIXED_STEPS)):
            self._run("fixed_update", self._fixed_dt)

    def update(self) -> None:
        self._run("update", self._clock.dt)

    def late_update(self) -> None:
        self._run("late_update", self._clock.dt)

    def _run(self, name: str, dt: float) -> None:
        running, idle = self._phases[name], self._phases_in_pause[name]
        if not self._clock.game_runs:
            running, idle = idle, running
        idle.tidy()
        running.run(dt)

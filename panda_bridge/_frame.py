"""The three Panda3D tasks that serve all of a scene's components."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import AsyncTask, ClockObject, PStatCollector

from ._audit import Audit
from ._blueprint import UPDATE_HOOKS
from ._coroutines import call_as_owned
from ._errors import Errors, attempt, raise_first
from ._phase import Hook, Phase
from ._timeline import TOLERANCE, Timeline

if TYPE_CHECKING:
    from ._attachment import Attachment
    from ._game_object import GameObject
    from ._intervals import PlayingInterval
    from ._world import World

# The engine runs input at -50, events at 0, intervals at 20, collisions at 30 and rendering at 50.
CLOCK_SORT, EARLY_SORT, LATE_SORT = -60, 10, 40
MOST_FIXED_STEPS = 5

Job = Callable[[], None]


class Frame:
    def __init__(self, world: World, fixed_dt: float) -> None:
        self.fixed_dt = fixed_dt
        self.paused = False
        self.time_scale = 1.0
        self.doomed: dict[GameObject, None] = {}
        self.intervals: dict[int, PlayingInterval] = {}
        self.finishing: dict[PlayingInterval, None] = {}  # the intervals whose end is looked for
        self.retiming: dict[PlayingInterval, None] = {}
        self.between_fixed_steps: list[Job] = []
        self.detectors: list[Job] = []
        self._world = world
        self._audit = Audit(world)
        self._game_time, self._real_time = Timeline(), Timeline()
        self._phases = {hook: Phase() for hook in UPDATE_HOOKS}
        self._phases_in_pause = {hook: Phase() for hook in UPDATE_HOOKS}
        self._unstarted: dict[Attachment, None] = {}
        self._real_dt = self._dt = self._fixed_debt = 0.0
        self._tasks: list[AsyncTask] = []

    def open(self) -> None:
        early: dict[str, Job] = {
            "Audit": self._catch_up,
            "Posts": self._world.bus.flush,
            "Start": self._start,
            "Timers": self._ring,
            "FixedUpdate": self._fixed_update,
            "Update": partial(self._update, "update"),
        }
        late: dict[str, Job] = {
            "Collisions": self._detect,
            "Intervals": self._finish_intervals,
            "LateUpdate": partial(self._update, "late_update"),
            "Destroy": self._destroy_doomed,
        }
        tasks: list[tuple[str, int, Mapping[str, Job]]] = [
            ("clock", CLOCK_SORT, {"Clock": self._tick}),
            ("update", EARLY_SORT, early),
            ("late", LATE_SORT, late),
        ]
        for name, sort, jobs in tasks:
            timed = [(PStatCollector(f"App:Scene:{label}"), job) for label, job in jobs.items()]
            self._tasks.append(
                taskMgr.add(self._run, f"panda_bridge.{name}", sort=sort, extraArgs=[timed])
            )

    def close(self) -> None:
        while self._tasks:
            self._tasks.pop().remove()
        self.doomed.clear()

    def timeline_of(self, attachment: Attachment) -> Timeline:
        return self._real_time if attachment.blueprint.runs_while_paused else self._game_time

    def rate_of(self, attachment: Attachment) -> float:
        if attachment.blueprint.runs_while_paused:
            return 1.0
        return 0.0 if self.paused else self.time_scale

    def set_pace(self, paused: bool, time_scale: float) -> None:
        self.paused, self.time_scale = paused, time_scale
        errors: Errors = []
        for interval in list(self.intervals.values()):
            attempt(errors, interval.retime)
        raise_first(errors)

    def enlist(self, attachment: Attachment) -> None:
        if not attachment.started:
            self._unstarted[attachment] = None
            return
        for name in attachment.blueprint.update_hooks:
            hook = getattr(attachment.component, name)
            if attachment.blueprint.runs_while_paused:
                if name != "fixed_update":
                    hook = partial(self._in_real_time, hook)
                self._phases_in_pause[name].add(attachment.rank, hook)
            self._phases[name].add(attachment.rank, hook)

    def dismiss(self, attachment: Attachment) -> None:
        if not attachment.started:
            del self._unstarted[attachment]
            return
        for name in attachment.blueprint.update_hooks:
            self._phases[name].remove(attachment.rank)
            if attachment.blueprint.runs_while_paused:
                self._phases_in_pause[name].remove(attachment.rank)

    def _in_real_time(self, hook: Hook, dt: float) -> None:
        hook(self._real_dt)

    def _run(self, jobs: list[tuple[PStatCollector, Job]]) -> Any:
        for collector, job in jobs:
            if self._world.closed:
                break
            collector.start()
            try:
                job()
            finally:
                collector.stop()
        return AsyncTask.DS_cont

    def _tick(self) -> None:
        """Before input, so that a wait begun by a key is not credited with this frame's time."""
        self._real_dt = ClockObject.get_global_clock().dt
        self._real_time.advance(self._real_dt)
        if not self.paused:
            self._game_time.advance(self._real_dt * self.time_scale)

    def _catch_up(self) -> None:
        self._dt = 0.0 if self.paused else self._real_dt * self.time_scale
        errors: Errors = []
        self._world.drain_inbox(errors)
        self._audit.run(errors)
        raise_first(errors)

    def _start(self) -> None:
        unstarted = self._unstarted
        for attachment in sorted(unstarted, key=attrgetter("rank")):
            if attachment in unstarted:
                del unstarted[attachment]
                attachment.started = True
                self.enlist(attachment)
                call_as_owned(attachment, attachment.component.start)

    def _ring(self) -> None:
        self._real_time.ring()
        if not self.paused:
            self._game_time.ring()

    def _fixed_update(self) -> None:
        self._fixed_debt += self._real_dt if self.paused else self._dt
        steps = int((self._fixed_debt + TOLERANCE) / self.fixed_dt)
        self._fixed_debt -= steps * self.fixed_dt  # what a slow frame cannot repay is let go
        for step in range(min(steps, MOST_FIXED_STEPS)):
            if step:
                for job in self.between_fixed_steps:
                    job()
            self._run_phase("fixed_update", self.fixed_dt)

    def _update(self, name: str) -> None:
        self._run_phase(name, self._dt)

    def _run_phase(self, name: str, dt: float) -> None:
        running, idle = self._phases[name], self._phases_in_pause[name]
        if self.paused:
            running, idle = idle, running
        idle.tidy()
        running.run(dt)

    def _detect(self) -> None:
        for detect in self.detectors.copy():
            detect()

    def _finish_intervals(self) -> None:
        while self.retiming:
            self.retiming.popitem()[0].retime(between_steps=True)
        for interval in list(self.finishing):
            interval.finish_if_over()

    def _destroy_doomed(self) -> None:
        errors: Errors = []
        while self.doomed:
            batch, self.doomed = self.doomed, {}
            for game_object in batch:
                attempt(errors, game_object.destroy)
        raise_first(errors)

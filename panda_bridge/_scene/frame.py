"""The named stages of a frame, and the Panda3D tasks that run them."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any

from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import AsyncTask, PStatClient, PStatCollector

Job = Callable[[], object]


class Stage(Enum):
    """A part of the frame. They run in this order, and PStats shows each under its value."""

    BEGIN = "Begin"
    """`scene.frame` goes up, before the engine reads input."""
    CATCH_UP = "Audit"
    """Changes made by other threads and by C++ code take effect."""
    POSTS = "Posts"
    """Posted messages are emitted, and then the pointer's."""
    START = "Start"
    """New components run `start`."""
    TIMERS = "Timers"
    """Timers, coroutines and owned intervals run."""
    FIXED_UPDATE = "FixedUpdate"
    """`fixed_update` runs, as many times as are due."""
    UPDATE = "Update"
    """`update` runs. The engine's own intervals and collisions follow."""
    COLLISIONS = "Collisions"
    """Collision messages are sent."""
    INTERVALS = "Intervals"
    """Intervals that began in this frame take their first pose."""
    LATE_UPDATE = "LateUpdate"
    """`late_update` runs."""
    DESTROY = "Destroy"
    """`destroy_later` takes effect."""


# The engine runs input at -50, events at 0, intervals at 20, collisions at 30 and rendering at 50.
_TASKS = {
    Stage.BEGIN: ("clock", -60),
    Stage.CATCH_UP: ("update", 10),
    Stage.COLLISIONS: ("late", 40),
}


class Jobs:
    """What runs at one stage, oldest first."""

    __slots__ = ("collector", "jobs")

    def __init__(self, stage: Stage) -> None:
        self.collector = PStatCollector(f"App:Scene:{stage.value}")
        self.jobs: dict[Job, None] = {}


class Frame:
    """Runs the jobs of each stage, from a fixed number of tasks."""

    def __init__(self) -> None:
        self.stages = {stage: Jobs(stage) for stage in Stage}
        self._tasks: list[AsyncTask] = []

    def open(self) -> None:
        for stage, jobs in self.stages.items():
            if stage in _TASKS:
                name, sort = _TASKS[stage]
                group: list[Jobs] = []
                task = taskMgr.add(_run, f"panda_bridge.{name}", sort=sort, extraArgs=[group])
                self._tasks.append(task)
            group.append(jobs)

    def close(self) -> None:
        while self._tasks:
            self._tasks.pop().remove()
        for stage in self.stages.values():
            stage.jobs.clear()


def _run(stages: list[Jobs]) -> Any:
    is_profiled = PStatClient.is_connected()
    for stage in stages:
        if is_profiled:
            stage.collector.start()
        try:
            for job in (*(jobs := stage.jobs),):
                if job in jobs:  # an earlier job may have removed it
                    job()
        finally:
            if is_profiled:
                stage.collector.stop()
    return AsyncTask.DS_cont

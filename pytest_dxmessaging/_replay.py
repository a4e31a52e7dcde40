"""Plays a recording in a test."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panda_bridge.replay import Replay


class ReplayFixture:
    """The type of the `dx_replay` fixture."""

    def __init__(self, folder: Path) -> None:
        """Only the fixture makes one."""
        self._folder = folder

    def __call__(
        self,
        file: str | PathLike[str],
        *,
        build: Callable[[], object] | None = None,
        check: bool = True,
        until: int | None = None,
    ) -> Replay:
        """Play a file, from the current folder or the test's, and raise what the game raises.

        `build` sets up the game with the recorded seed of `random`, if the test has not.
        """
        from direct.task.TaskManagerGlobal import taskMgr

        from panda_bridge.replay import replay

        __tracebackhide__ = True
        beside = self._folder / file
        path = beside if beside.exists() and not Path(file).exists() else file
        with suppress(SystemExit), (playing := replay(path, check=check, until=until)):
            if build is None:
                playing.already_built()
            else:
                build()
            while True:
                taskMgr.step()
        return playing

"""A pause or a slow motion that lasts only as long as its holder."""

from __future__ import annotations

from typing import Any

from .handle import Handle, Record
from .scope import Scope


class Hold(Handle[None]):
    """Pauses the scene, or with a factor scales its time, while its component is active."""

    __slots__ = ("_factor",)
    _kind = "hold"

    def __init__(self, owner: Scope, factor: float | None) -> None:
        self._factor = factor
        try:
            super().__init__(owner)
        except BaseException:
            self.cancel()  # a listener for PauseChanged has raised, and nobody gets this handle
            raise

    def _run(self) -> None:
        if self._factor is None:
            self._owner.clock.set_pause(self, True)
        else:
            self._owner.clock.set_factor(self, self._factor)

    def _halt(self) -> None:
        if self._factor is None:
            self._owner.clock.set_pause(self, False)
        else:
            self._owner.clock.set_factor(self, 1.0)

    _release = _halt

    def _record(self) -> Record:
        return {"factor": self._factor}

    def _restore(self, owner: Scope, record: Any) -> None:
        Hold.__init__(self, owner, record.factor)

    def _describe(self) -> str:
        return "pause_scene" if self._factor is None else f"slow_scene {self._factor:g}"

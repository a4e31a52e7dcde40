"""Keys and other messenger events."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from direct.showbase.DirectObject import DirectObject

from ._coroutines import call_as_owned
from ._handle import Handle, require_callable
from ._stages import ALIVE

if TYPE_CHECKING:
    from ._attachment import Attachment


class EventHook(Handle[None]):
    """For a key's "-up" event it follows the key too, so that a pause cannot leave it held."""

    __slots__ = ("_function", "_held", "_listener", "_owed", "_pressed_in_pause")

    def __init__(self, owner: Attachment, event: str, function: Callable[..., object]) -> None:
        if not isinstance(event, str):
            raise TypeError(
                f"accept takes the name of a Panda3D event, such as 'space', not {event!r}. "
                "For a message class, use @handles or self.token.register."
            )
        self._function: Callable[..., object] | None = require_callable(function)
        self._listener = DirectObject()
        self._held = self._pressed_in_pause = False
        self._owed: tuple[object, ...] | None = None
        super().__init__(owner)
        if self._done:
            return
        if event.endswith("-up"):
            self._listener.accept(event.removesuffix("-up"), self._press)
            self._listener.accept(event, self._lift)
        else:
            self._listener.accept(event, self._hear)

    def _hear(self, *args: object) -> None:
        if self._running and self._function is not None:
            call_as_owned(self._owner, self._function, *args)

    def _press(self, *args: object) -> None:
        if self._running:
            self._held = True
        elif not self._held:
            self._pressed_in_pause = True

    def _lift(self, *args: object) -> None:
        if not self._running and not self._pressed_in_pause:
            self._owed = args
        self._held = self._pressed_in_pause = False
        self._hear(*args)

    def _run(self) -> None:
        owed, self._owed = self._owed, None
        if owed is not None:
            self._hear(*owed)

    def _expire(self) -> None:
        # Begun in on_enable, it will not be there for the real key-up.
        if self._held and not self._done and self._owner.stage is ALIVE:
            self._finish(then=self._function)
        else:
            self.cancel()

    def _release(self) -> None:
        self._listener.ignore_all()
        self._function = self._owed = None

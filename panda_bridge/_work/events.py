"""Keys and other messenger events."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from direct.showbase.DirectObject import DirectObject
from panda3d.core import ButtonRegistry

from .coroutines import call_as_owned
from .handle import Handle, require_callable

if TYPE_CHECKING:
    from .scope import Scope

_dispatching: list[str] = []  # the events whose hooks are running


def _key_released_by(event: str) -> str | None:
    """Not every "-up" is a key's: "level-up" is not."""
    key = event.removesuffix("-up")
    name = key.rpartition("-")[2] or key[-1:]  # after a prefix such as "raw-" or "gamepad-"
    is_button = len(name) == 1 or bool(ButtonRegistry.ptr().find_button(name))
    return key if key != event and is_button else None


class EventHook(Handle[None]):
    """For a key's "-up" event it follows the key too, so that a pause cannot leave it held."""

    __slots__ = ("_event", "_function", "_held", "_key", "_listener", "_owed", "_pressed_in_pause")

    def __init__(self, owner: Scope, event: str, function: Callable[..., object]) -> None:
        if not isinstance(event, str):
            raise TypeError(
                f"accept takes the name of a Panda3D event, such as 'space', not {event!r}. "
                "For a message class, use @handles or self.token.register."
            )
        self._function: Callable[..., object] | None = require_callable(function)
        self._listener = DirectObject()
        self._event, self._key = event, _key_released_by(event)
        self._held = self._pressed_in_pause = False
        self._owed: tuple[object, ...] | None = None
        super().__init__(owner)
        if self._done:
            return
        if self._key is not None:
            self._listener.accept(self._key, self._press)
            self._listener.accept(event, self._lift)
        else:
            self._listener.accept(event, self._hear)

    def _hear(self, *args: object) -> None:
        if self._running and self._function is not None:
            _dispatching.append(self._event)
            try:
                call_as_owned(self._owner, self._function, *args)
            finally:
                _dispatching.pop()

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

    def _halt(self) -> None:
        if self._key in _dispatching:  # paused by the very press, before it has heard of that
            self._held = True

    def _expire(self) -> None:
        # Begun in on_enable, it will not be there for the real key-up.
        if self._held and self._function and not self._owner.ended:
            self._finish(then=partial(call_as_owned, self._owner, self._function))
        else:
            self.cancel()

    def _release(self) -> None:
        self._listener.ignore_all()
        self._function = self._owed = None

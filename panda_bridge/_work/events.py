"""Keys and other messenger events."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

from direct.showbase.DirectObject import DirectObject
from panda3d.core import ButtonRegistry

from dxmessaging._for_bridge import ActsForTheGame, name_of

from .._base.errors import attempt
from .coroutines import call_as_owned
from .handle import Record, Standing, require_callable
from .scope import Scope

_MODIFIERS = ("shift-", "control-", "alt-", "meta-")  # in the engine's order
CHORDS = ["".join(chord) for size in range(5) for chord in combinations(_MODIFIERS, size)]
_dispatching: list[str] = []  # the events whose hooks are running


class _Key(NamedTuple):
    """The engine names a press with its modifiers, as "shift-w", and the release without."""

    presses: list[str]
    release: str


def _key_released_by(event: str) -> _Key | None:
    """Not every "-up" is a key's: "level-up" is not."""
    press = event.removesuffix("-up")
    name = press.rpartition("-")[2] or press[-1:]  # after a prefix such as "raw-" or "gamepad-"
    if press == event or not (len(name) == 1 or ButtonRegistry.ptr().find_button(name)):
        return None
    prefix = press.removesuffix(name)
    if prefix in CHORDS[1:]:
        return _Key([press], f"{name}-up")
    return _Key([prefix + chord + name for chord in CHORDS], event)


class EventHook(Standing, ActsForTheGame):
    """For a key's "-up" event it follows the key too, so that nothing can leave it held."""

    __slots__ = (
        "_args",
        "_event",
        "_held",
        "_key",
        "_listener",
        "_missed_release",
        "_pressed_unheard",
        "_while_paused",
    )
    _kind = "key"

    def __init__(
        self,
        owner: Scope,
        event: str,
        function: Callable[..., object],
        args: tuple[object, ...],
        while_paused: bool,
    ) -> None:
        """Accept the event, and for a key's release also its presses."""
        if not isinstance(event, str):
            raise TypeError(
                f"accept takes the name of a Panda3D event, such as 'space', not {event!r}. "
                "For a message class, use @handles or self.token.register."
            )
        self._function, self._args = require_callable(function), args
        listener = self._listener = DirectObject()
        self._event, self._key = event, _key_released_by(event)
        self._while_paused = while_paused
        self._held = self._pressed_unheard = False
        self._missed_release: tuple[object, ...] | None = None
        super().__init__(owner)
        if self._done:
            return
        listener.accept(event, self._hear if self._key is None else self._lift)
        if self._key is not None:
            for press in self._key.presses:
                listener.accept(press, self._press)
            if self._key.release != event:
                listener.accept(self._key.release, self._lift_if_held)
            if event.startswith("raw-"):  # the engine releases only the others
                listener.accept("window-event", self._lift_without_focus)
            if not while_paused:
                owner.clock.on_pause[self._follow_pause] = None

    def _describe(self) -> str:
        return f"accept {self._event!r} {name_of(self._function)}"

    def _name_in_reports(self) -> str:
        return f"{self._owner.name}.accept"

    def _is_hearing(self) -> bool:
        return self._running and (self._while_paused or not self._owner.clock.paused)

    def _hear(self, *args: object) -> None:
        if self._is_hearing() and self._function is not None:
            _dispatching.append(self._event)
            try:
                call_as_owned(
                    self._owner, self._ends_at_disable, self._function, *self._args, *args
                )
            except Exception as error:
                if not self._fail(error):
                    raise
            finally:
                _dispatching.pop()

    def _press(self, *args: object) -> None:
        if self._is_hearing():
            self._held = True
        elif not self._held:
            self._pressed_unheard = True

    def _lift(self, *args: object) -> None:
        if not self._is_hearing() and not self._pressed_unheard:
            self._missed_release = args
        self._held = self._pressed_unheard = False
        self._hear(*args)

    def _lift_if_held(self, *args: object) -> None:
        if self._held and not self._done:
            self._lift(*args)

    def _lift_without_focus(self, window: Any) -> None:
        if not window.get_properties().get_foreground():
            self._lift_if_held()

    def _follow_pause(self) -> None:
        if self._is_hearing():
            self._run()
        else:
            self._halt()

    def _run(self) -> None:
        if self._missed_release is not None and self._is_hearing():
            args, self._missed_release = self._missed_release, None
            self._hear(*args)

    def _halt(self) -> None:
        # The press itself has paused this hook, before `_press` ran. The key still counts as held.
        if self._key is not None and not set(_dispatching).isdisjoint(self._key.presses):
            self._held = True

    def _expire(self) -> None:
        # A hook from on_enable ends before the real key-up, so it is called for that now.
        if (
            (self._held or self._missed_release is not None)
            and self._function
            and not self._owner.ended
        ):
            args = self._missed_release or ()
            self._finish_with(call_as_owned, self._owner, False, self._function, *self._args, *args)
        else:
            self.cancel()

    def _release(self) -> None:
        self._listener.ignore_all()
        self._owner.clock.on_pause.pop(self._follow_pause, None)
        self._function = self._missed_release = None
        self._args = ()

    def _record(self) -> Record:
        return {
            "event": self._event,
            "function": self._function,
            "args": self._args,
            "while_paused": self._while_paused,
            "held": self._held or self._missed_release is not None,
        }

    def _restore(self, owner: Scope, record: Any) -> None:
        args = (*record.args,)
        EventHook.__init__(self, owner, record.event, record.function, args, record.while_paused)

    def _rebind(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self._function, self._args = function, args

    def _restore_held(self, is_down: bool) -> None:
        """The key was held as the game was saved. If it is not now, it is released next frame."""
        self._held = True
        if not is_down:
            self._owner.main_thread.later(
                lambda hook, errors: attempt(errors, hook._lift_if_held), self
            )

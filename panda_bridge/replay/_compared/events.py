"""Collects the messenger's events. The engine sends some in an order of its own, so none counts."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any

from dxmessaging._for_bridge import brief

from .._stored.records import Event
from .differences import same
from .values import Values, shown

# These tell of the machine, or of when a widget was first drawn, and not of the game.
_NOT_THE_GAMES = re.compile(r"window-event|connect-device|-pg\d|^async_|^TaskManager-|^resetClock$")
# These call `send` when the game has given it to them, as in Func(messenger.send, "done").
_RELAYS = ("direct.gui", "direct.task", "direct.interval.Function", "direct.showbase.Messenger")


class Events:
    def __init__(self, values: Values) -> None:
        self._values, self._thread = values, get_ident()
        self._sent: list[Event] = []
        self.from_a_thread: str | None = None

    def noting(self, send: Callable[..., object]) -> Callable[..., object]:
        def wrapper(messenger: Any, event: Any, *args: Any, **kwargs: Any) -> object:
            if get_ident() != self._thread:
                self.from_a_thread = brief(event)
            else:
                sender = sys._getframe(1).f_globals.get("__name__", "")
                arguments = args[0] if args else kwargs.get("sentArgs", [])
                if not sender.startswith("direct."):
                    self._note(event, arguments)
                elif sender == "direct.showbase.ShowBase" or _NOT_THE_GAMES.search(str(event)):
                    pass
                elif sender.startswith(_RELAYS):
                    self._note(event, arguments)
                elif messenger.whoAccepts(event):
                    name = self._values.text(str(event))
                    self._sent.append((re.sub(r"-\d+", "", name), []))  # as in Sequence-12
            return send(messenger, event, *args, **kwargs)

        return wrapper

    def _note(self, event: object, arguments: object) -> None:
        try:
            self._sent.append((str(self._values.of(event)), self._values.of(arguments)))
        except Exception:  # looking on must not change what a game does
            self._sent.append((type(event).__name__, []))

    def take(self) -> list[Event]:
        sent, self._sent = self._sent, []
        return sent


def event_difference(then: list[Event], now: list[Event], node: Callable[[str], str]) -> str:
    if then == now:
        return ""
    missing, extra = list(then), []
    for event in now:
        place = next((n for n, old in enumerate(missing) if same(list(old), list(event))), None)
        if place is None:
            extra.append(event)
        else:
            del missing[place]
    if not (missing or extra):
        return ""
    name = (missing or extra)[0][0]
    old, new = (
        next(
            (f"sent with {shown(each, node)}" for event, each in side if event == name), "not sent"
        )
        for side in (missing, extra)
    )
    return f"the event {name!r} differs.\n  recorded: {old}\n  now:      {new}"

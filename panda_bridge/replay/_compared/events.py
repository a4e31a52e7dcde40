"""Collects the messenger's events. Their order is ignored, since the engine's own order varies."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any

from dxmessaging._for_bridge import brief

from .._stored.records import Event
from .differences import remove_match
from .values import ShowNode, Values, shown

# These events tell of the machine, or of when a widget was first drawn, and not of the game.
_IGNORED = re.compile(r"window-event|connect-device|-pg\d|^async_|^TaskManager-|^resetClock$")
# These modules call `send` on the game's behalf, as in Func(messenger.send, "done").
_RELAYS = ("direct.gui", "direct.task", "direct.interval.Function", "direct.showbase.Messenger")


class Events:
    def __init__(self, values: Values) -> None:
        self._values, self._thread = values, get_ident()
        self._sent: list[Event] = []
        self.sent_by_a_thread: str | None = None

    def wrap_send(self, send: Callable[..., object]) -> Callable[..., object]:
        """Note each event that the game sends, and each event of `direct`'s that is accepted."""

        def wrapper(messenger: Any, event: Any, *args: Any, **kwargs: Any) -> object:
            if get_ident() != self._thread:
                self.sent_by_a_thread = brief(event)
            else:
                sender = sys._getframe(1).f_globals.get("__name__", "")
                arguments = args[0] if args else kwargs.get("sentArgs", [])
                if not sender.startswith("direct."):
                    self._note(event, arguments)
                elif sender == "direct.showbase.ShowBase" or _IGNORED.search(str(event)):
                    pass
                elif sender.startswith(_RELAYS):
                    self._note(event, arguments)
                elif messenger.whoAccepts(event):
                    # A running number, as in Sequence-12, is left out.
                    name = re.sub(r"-\d+", "", self._values.text(str(event)))
                    self._sent.append((name, []))
            return send(messenger, event, *args, **kwargs)

        return wrapper

    def _note(self, event: object, arguments: object) -> None:
        try:
            self._sent.append((str(self._values.of(event)), self._values.of(arguments)))
        except Exception:
            # Recording must not change what a game does.
            self._sent.append((type(event).__name__, []))

    def take(self) -> list[Event]:
        sent, self._sent = self._sent, []
        return sent


def event_difference(recorded: list[Event], replayed: list[Event], show_node: ShowNode) -> str:
    """A report on the first event that only one side has, or "" if the events match."""
    if recorded == replayed:
        return ""
    missing = [list(event) for event in recorded]
    extra = [event for event in replayed if not remove_match(missing, list(event))]
    if not (missing or extra):
        return ""
    name = (missing or extra)[0][0]

    def sending(events: list[Any]) -> str:
        texts = (f"sent with {shown(args, show_node)}" for event, args in events if event == name)
        return next(texts, "not sent")

    old, new = sending(missing), sending(extra)
    return f"the event {name!r} differs.\n  recorded: {old}\n  now:      {new}"

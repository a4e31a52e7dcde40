"""The one observer that may see the emits of every bus, and stand in for what is outside."""

from __future__ import annotations

from collections.abc import Callable
from threading import get_ident
from types import CodeType
from typing import Any, ClassVar, TypeVar

from .._core.callers import Sender
from .._core.messages import Message
from .._registry.places import Place

R = TypeVar("R")


class Tap:
    """What a recorder or a replay subclasses. It belongs to the thread that made it."""

    current: ClassVar[Tap | None] = None
    """The Tap that `set_tap` was given."""
    is_replay: bool = False
    """If so, posts from other threads are dropped, and the network opens no socket."""
    optional: ClassVar[tuple[type, ...]] = ()
    """Classes that an engine may not bother to emit. It sees only those that are heard."""
    format: int = 2
    """The format of a replay's file, which says how network arrivals are written in it."""

    def __init__(self) -> None:
        self.thread: int = get_ident()
        self.depth: int = 0
        """The number of emits under way on its thread."""
        self.has_read_a_save: bool = False
        self.posted_from: Sender | None = None
        """Where its thread's next emit was posted, if it was."""

    def emitting(
        self, message: Message, place: Place, depth: int, code: CodeType, offset: int
    ) -> None:
        """An emit begins, at a Place, from that instruction of the user's code."""

    def intercepted(self, interceptor: object, verdict: object, depth: int) -> None:
        """An interceptor has replaced, redirected or cancelled the emit that is under way."""

    def answered(self, answers: list[object], depth: int) -> None:
        """The question that is under way has ended."""

    def hide(self, secret: str) -> None:
        """Keep a secret, such as a password, out of the recording. It differs in each run."""

    def emitting_elsewhere(self, message: Message) -> None:
        """Another thread emits on a bus that has an engine's connection."""

    def flushing(self, bus: Any, done: int) -> None:
        """Called as a flush begins, and after each post from the Tap's thread, with their count."""

    def came_from_outside(self, bus: Any, message: Message, address: object) -> None:
        """A flush is about to emit what another thread has posted."""

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        """What has arrived from the network, as plain data."""
        return fetch()

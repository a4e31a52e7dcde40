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
    """The one that `set_tap` was given."""
    is_replay: bool = False
    """If so, posts from other threads are dropped, and the network opens no socket."""
    optional: ClassVar[tuple[type, ...]] = ()
    """Classes that an engine may not bother to emit. It sees only those that are heard."""
    format: int = 2
    """That of a replay's file, which says how its arrivals are written."""

    def __init__(self) -> None:
        self.thread: int = get_ident()
        self.depth: int = 0
        """The number of emits under way on its thread."""
        self.posted_from: Sender | None = None
        """Where its thread's next emit was posted, if it was."""

    def emitting(
        self, message: Message, place: Place, depth: int, code: CodeType, offset: int
    ) -> None:
        """An emit begins, at a Place, from that instruction of the user's code."""

    def intercepted(self, interceptor: object, verdict: object, depth: int) -> None:
        """One has replaced, redirected or cancelled the emit that is under way."""

    def answered(self, answers: list[object], depth: int) -> None:
        """The question that is under way has ended."""

    def hide(self, secret: str) -> None:
        """This text must not be written down, and is another in each run."""

    def emitting_elsewhere(self, message: Message) -> None:
        """Another thread emits on a bus that has an engine's connection."""

    def flushing(self, bus: Any, done: int) -> None:
        """A flush has emitted this many posts of its own thread's: none, and then one more."""

    def came_from_outside(self, bus: Any, message: Message, address: object) -> None:
        """A flush is about to emit what another thread has posted."""

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        """What has arrived from the network, as plain data."""
        return fetch()

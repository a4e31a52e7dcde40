"""The hooks by which a recording or a replay sees every bus's emits and its outside input."""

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
    """The base class of a recording and of a replay. A Tap belongs to the thread that made it."""

    current: ClassVar[Tap | None] = None
    """The Tap that `set_tap` was given."""
    is_replay: bool = False
    """In a replay, posts from other threads are dropped, and the network opens no socket."""
    is_checking: bool = False
    """Whether this is a replay that compares the game with its file, so no tool may change it."""
    optional: ClassVar[tuple[type, ...]] = ()
    """Message classes that an engine may skip. A Tap sees such a message only if it is heard."""
    format: int = 2
    """The format of a replay's file, which says how network arrivals are stored."""
    revision: int = 1
    """The revision of the library's behaviour that a replay repeats. Up to 0.3.0 it was 0."""

    def __init__(self) -> None:
        self.thread: int = get_ident()
        self.depth: int = 0
        """The number of emits under way on the Tap's thread."""
        self.has_read_a_save: bool = False
        self.posted_from: Sender | None = None
        """If the next emit on the Tap's thread comes from a post, the code that posted it."""

    def emitting(
        self, message: Message, place: Place, depth: int, code: CodeType, offset: int
    ) -> None:
        """An emit begins at `place`. The user's `code` sent it, by the instruction at `offset`."""

    def intercepted(self, interceptor: object, verdict: object, depth: int) -> None:
        """An interceptor has replaced, redirected or cancelled the emit that is under way."""

    def answered(self, answers: list[object], depth: int) -> None:
        """The question that is under way has ended."""

    def hide(self, secret: str) -> None:
        """Keep a secret that differs in each run, such as a password, out of the recording."""

    def emitting_elsewhere(self, message: Message) -> None:
        """Another thread emits on a bus that has an engine's connection."""

    def edited(self, what: str) -> bool:
        """The inspector has changed one of the game's values. Returns whether a recording stops."""
        return False

    def flushing(self, bus: Any, done: int) -> None:
        """A flush begins, or has emitted a post of the Tap's thread. `done` counts such posts."""

    def came_from_outside(self, bus: Any, message: Message, address: object) -> None:
        """A flush is about to emit what another thread has posted."""

    def reading(self, name: str, read: Callable[[], R]) -> R:
        """Return a number that the library reads for the game, and that a replay must repeat."""
        return read()

    def receive(self, fetch: Callable[[], list[R]]) -> list[R]:
        """Return what `fetch` reads from the network or from a save, as plain data."""
        return fetch()

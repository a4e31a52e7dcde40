"""The host's answer to a question, as a future."""

from __future__ import annotations

from collections.abc import Generator
from concurrent.futures import Future
from threading import get_ident
from typing import TypeVar

from ._errors import NetworkError

A = TypeVar("A")


class Answer(Future[A]):
    """A future that a component's coroutine or an engine's task can await."""

    def __init__(self) -> None:
        super().__init__()
        self._polling_thread = get_ident()

    def __await__(self) -> Generator[None, None, A]:
        while not self.done():
            # Each yield waits for one frame.
            yield
        return self.result()

    def result(self, timeout: float | None = None) -> A:
        """The answer. Raises AnswerError if the host gave no answer."""
        self._refuse_to_block()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """The AnswerError if the host gave no answer, or else None."""
        self._refuse_to_block()
        return super().exception(timeout)

    def _refuse_to_block(self) -> None:
        if not self.done() and get_ident() == self._polling_thread:
            raise NetworkError(
                "The answer comes in a later poll, so waiting here would never end. Await it, or "
                "use done() or add_done_callback()."
            )

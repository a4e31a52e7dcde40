"""Waiting for whichever of several things ends first."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Coroutine, Iterable
from inspect import isawaitable
from typing import Any

from .._base.errors import Errors, attempt, raise_first
from .coroutines import Routine, await_one
from .handle import Handle, Record, Waiters, WorkCancelled, wake_all
from .scope import Scope


def discard(work: Iterable[object]) -> None:
    """Leave nothing behind of work that has been refused."""
    for each in work:
        if isinstance(each, Coroutine):
            each.close()


class FirstOf(Handle[Any]):
    """Ends as the first of its rivals does, and cancels the rest. A cancelled one drops out."""

    __slots__ = ("_rivals",)
    _ends_with_waiter = True
    _kind = "first_of"

    def __init__(self, owner: Scope, work: tuple[Awaitable[object], ...]) -> None:
        """Starts each coroutine in turn, until one of the rivals has ended."""
        wrong = [each for each in work if not isawaitable(each)]
        if wrong or not work:
            discard(work)
            for each in work:
                if isinstance(each, Handle) and each._ends_with_waiter and not each._waiters:
                    each.cancel()
            raise TypeError(
                f"first_of takes what can be awaited, not {wrong[0] if wrong else 'nothing'!r}. "
                "Write first_of(self.sleep(1), self.patrol()), with no list and no await inside."
            )
        self._rivals: list[Handle[Any]] = [each for each in work if isinstance(each, Handle)]
        for rival in self._rivals:
            rival._add_waiter(self)
        super().__init__(owner)
        unstarted = deque(each for each in work if not isinstance(each, Handle))
        try:
            self._decide()
            while unstarted and not self._done:
                each = unstarted.popleft()
                rival = Routine(owner, each if isinstance(each, Coroutine) else await_one(each))
                if self._done:
                    rival.cancel()
                else:
                    self._rivals.append(rival)
                    rival._add_waiter(self)
                    self._decide()
        except BaseException:
            self.cancel()
            raise
        finally:
            discard(unstarted)
        self.wake_soon()

    def _describe(self) -> str:
        # A coroutine has a line of its own.
        rivals = [r.title if isinstance(r, Routine) else str(r) for r in self._rivals]
        return f"first_of({'; '.join(rivals)})"

    def _needs_game_time(self) -> bool:
        return all(rival._needs_game_time() for rival in self._rivals)

    def _winner(self) -> Handle[Any] | None:
        for rival in self._rivals:
            if rival._done and type(rival._error) is not WorkCancelled:
                rival._noticed = True
                return rival
        return None

    def _decide(self) -> None:
        if winner := self._winner():
            self._finish(winner._result, winner._error)

    def wake(self) -> Waiters | None:
        if (winner := self._winner()) is None:
            self.wake_soon()
            return None
        waiters = self._end(winner._result, winner._error)
        if winner._error is not None and not waiters:
            winner._noticed = False  # nobody awaits this either, so the frame must hear of it
        try:
            self._release()
        except BaseException:
            wake_all(waiters or {})  # although a loser's `finally` has raised
            raise
        return waiters

    def wake_soon(self) -> None:
        if all(rival._done for rival in self._rivals) and not self._winner():
            self.cancel()

    def _release(self) -> None:
        rivals, self._rivals = self._rivals, []
        errors: Errors = []
        for rival in rivals:
            attempt(errors, rival._remove_waiter, self)
            attempt(errors, rival.cancel)
        raise_first(errors)

    def _record(self) -> Record:
        return {"args": self._rivals}

    def _restore(self, owner: Scope, record: Any) -> None:
        self._rivals = []
        Handle.__init__(self, owner)

    def _reconnect(self, record: Any) -> None:
        if not all(isinstance(each, Handle) and each is not self for each in record.args):
            raise TypeError("first_of can wait only for other work.")
        self._rivals = [*record.args]
        for rival in self._rivals:
            rival._add_waiter(self)
        if any(rival._done for rival in self._rivals):  # the save came before it was told
            self._owner.main_thread.later(FirstOf._decide_late, self)

    def _decide_late(self, errors: Errors) -> None:
        if not self._done:
            attempt(errors, wake_all, {self: None})

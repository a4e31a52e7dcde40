"""Keeps destructions in order while their hooks are free to change the scene."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from panda3d.core import NodePath

from dxmessaging import MessagingError

from .._base.errors import Errors, attempt, raise_first
from .._graph.links import Link

# A chain of explosions would overflow the stack, so past this the next removal waits its turn.
_DEEPEST = 24
_MOST_RETRIES = 100_000


class Destructions:
    """The destructions under way in all scenes, and the removals that wait for them to end."""

    def __init__(self) -> None:
        self.under_way: list[NodePath] = []  # removing one of these, or an ancestor, has to wait
        self.waiting: deque[Callable[[], object]] = deque()
        self.clean_ups: dict[int, Callable[[], object]] = {}  # of Actors and widgets, held up
        self.exhausted = 0  # how many have had their last generation of new components
        self._retrying = False

    def is_too_deep(self) -> bool:
        return len(self.under_way) >= _DEEPEST

    def holds_up(self, links: Iterable[Link]) -> bool:
        return any(link.path.is_ancestor_of(path) for link in links for path in self.under_way)

    def finish(self, errors: Errors) -> None:
        """Once none is under way, do what had to wait. Then raise what the hooks raised."""
        waiting = self.waiting
        if waiting and not self.under_way and not self._retrying:
            self._retrying = True
            try:
                for _ in range(_MOST_RETRIES):
                    if not waiting:
                        break
                    attempt(errors, waiting.popleft())
                else:
                    waiting.clear()
                    raise MessagingError(
                        "Hooks create and remove nodes without end. Post a message."
                    )
            finally:
                self._retrying = False
        if errors:
            raise_first(errors)

    def when_idle(self, job: Callable[[], object]) -> None:
        """Do a job now, or as soon as no destruction is under way."""
        if self.under_way:
            self.waiting.append(partial(self.when_idle, job))
        else:
            job()


destructions = Destructions()

"""Keeps destructions in order while their hooks are free to change the scene."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from panda3d.core import NodePath

from dxmessaging import MessagingError

from .._base.errors import Errors, attempt, raise_first
from .._base.life import ALIVE, DEAD
from .._graph.links import Link, watched

# Hooks may attach to what is being destroyed, and what they attach may do so again.
_MOST_GENERATIONS = 8
# A chain of explosions would overflow the stack, so past this the next removal waits its turn.
_DEEPEST = 24
_MOST_RETRIES = 100_000


@dataclass(slots=True)
class Ended:
    """A destroyed GameObject's path, and the Actor or widget that `attach` was given, if any."""

    path: NodePath
    given: NodePath | None


class Destructions:
    """The destructions under way in all scenes, and the removals that wait for them to end."""

    def __init__(self) -> None:
        self.under_way: list[NodePath] = []  # removing one of these, or an ancestor, has to wait
        self.waiting: deque[Callable[[], object]] = deque()
        self.clean_ups: dict[int, Callable[[], object]] = {}  # by an Actor's or widget's id
        self.exhausted = 0  # how many destructions have reached `_MOST_GENERATIONS`
        self.keeping_nodes: dict[Link, Callable[[], None]] = {}  # each waiting `keep_node=True`
        self._retrying = False

    def put_off(self, top: Link, end_branch: Callable[[], None]) -> None:
        """Have a `destroy(keep_node=True)` wait until the destructions under way are over."""
        self.keeping_nodes[top] = end_branch
        self.waiting.append(partial(self._end_put_off, top))

    def make_way_at(self, link: Link | None) -> None:
        """Before an attach, finish each waiting `destroy(keep_node=True)` at or above its node."""
        while link is not None:
            self._end_put_off(link)
            link = link._parent

    def _end_put_off(self, top: Link) -> None:
        if (end_branch := self.keeping_nodes.pop(top, None)) and top._life is not DEAD:
            end_branch()

    def is_too_deep(self) -> bool:
        return len(self.under_way) >= _DEEPEST

    def holds_up(self, links: Iterable[Link]) -> bool:
        return any(link._key.is_ancestor_of(path) for link in links for path in self.under_way)

    def destroy_below(
        self, find_tops: Callable[[], list[Link]], tops: list[Link], errors: Errors
    ) -> list[Ended]:
        """Destroy every GameObject at or below some links, until hooks have left no new ones."""
        ended: list[Ended] = []
        under_way = self.under_way
        generation, depth = 0, len(under_way)
        try:
            while tops:
                generation += 1
                if generation == _MOST_GENERATIONS:
                    self.exhausted += 1
                before = len(ended)
                for top in tops:
                    top = top._mirror.links.get(top._key, top)  # a hook may have replaced the link
                    if top._children:
                        under_way.append(top._key)
                        for link in top._children_first():
                            # A hook may have moved it to safety.
                            if link._life is ALIVE and top._key.is_ancestor_of(link._key):
                                link._game_object._end(ended, errors)
                        under_way.pop()
                    elif top._life is ALIVE:
                        top._game_object._end(ended, errors)
                if len(ended) == before or (len(tops) == 1 and top._engine_node not in watched):
                    break
                tops = find_tops()
        finally:
            # Even if the stack overflows in here, later removals must not wait for this one.
            del under_way[depth:]
            if generation >= _MOST_GENERATIONS:
                self.exhausted -= 1
        return ended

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
                    self.keeping_nodes.clear()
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

"""The calls of one update hook, in order, kept so that a frame is a bare loop over them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

Rank = tuple[float, int]
Hook = Callable[[float], None]


def _vacant(dt: float) -> None:
    """Holds the place of a hook that has left, so that the loop tests nothing."""


class Phase:
    def __init__(self) -> None:
        self._ranks: list[Rank] = []
        self._hooks: list[Hook] = []
        self._joining: dict[Rank, Hook] = {}
        self._just_left: set[Rank] = set()
        self._vacancies = 0

    def add(self, rank: Rank, hook: Hook) -> None:
        if rank in self._just_left:  # switched off and on since this run began: it keeps its turn
            self._hooks[bisect_left(self._ranks, rank)] = hook
            self._vacancies -= 1
        else:
            self._joining[rank] = hook

    def remove(self, rank: Rank) -> None:
        if self._joining.pop(rank, None) is None:
            self._hooks[bisect_left(self._ranks, rank)] = _vacant
            self._just_left.add(rank)
            self._vacancies += 1

    def run(self, dt: float) -> None:
        self.tidy()
        for hook in self._hooks:
            hook(dt)

    def tidy(self) -> None:
        """Let in those that have joined, and close up the vacancies once they are many."""
        if not self._joining and not self._just_left:
            return
        self._just_left.clear()
        joining, self._joining = self._joining, {}
        if (len(joining) + self._vacancies) * 4 > len(self._ranks):
            hooks = {
                r: h for r, h in zip(self._ranks, self._hooks, strict=True) if h is not _vacant
            }
            hooks.update(joining)
            self._ranks = sorted(hooks)
            self._hooks = [hooks[rank] for rank in self._ranks]
            self._vacancies = 0
            return
        ranks, calls = self._ranks, self._hooks
        newcomers = []
        for rank in sorted(joining):
            index = bisect_left(ranks, rank) if ranks[-1] >= rank else len(ranks)
            if index < len(ranks) and ranks[index] == rank:
                calls[index] = joining[rank]
                self._vacancies -= 1
            else:
                newcomers.append((index, rank))
        if newcomers:  # one pass over what comes after the first of them, however many they are
            start = last = newcomers[0][0]
            new_ranks: list[Rank] = []
            new_calls: list[Hook] = []
            for index, rank in newcomers:
                if index > last:
                    new_ranks += ranks[last:index]
                    new_calls += calls[last:index]
                new_ranks.append(rank)
                new_calls.append(joining[rank])
                last = index
            ranks[start:last], calls[start:last] = new_ranks, new_calls

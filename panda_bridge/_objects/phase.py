"""The calls of one update hook, in order, kept so that a frame is a bare loop over them."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Callable
from itertools import compress, repeat
from operator import is_not

Hook = Callable[[float], None]
_MOST_INSERTED = 64  # hooks in one frame. An insert is linear, so more are merged in one go


def _vacant(dt: float) -> None:
    """Holds the place of a hook that has left, so that the loop tests nothing."""


class _Lane:
    """The hooks of one priority. They are sorted by age, so a new component's is appended."""

    __slots__ = ("ages", "hooks", "returning", "vacancies")

    def __init__(self) -> None:
        self.ages = array("q")  # an array, so that a search has few cache misses
        self.hooks: list[Hook] = []
        self.returning: dict[int, Hook] = {}  # by age: inserted before the next run
        self.vacancies = 0

    def tidy(self) -> None:
        """Put returning hooks back in order of age, and close the gaps if there are many."""
        returning, self.returning = self.returning, {}
        if len(returning) > _MOST_INSERTED:
            merged = dict(zip(self.ages, self.hooks, strict=True)) | returning
            self.vacancies -= len(self.ages) + len(returning) - len(merged)
            self.ages = array("q", sorted(merged))
            self.hooks = [*map(merged.__getitem__, self.ages)]
        else:
            for age, hook in returning.items():
                index = bisect_left(self.ages, age)
                if index < len(self.ages) and self.ages[index] == age:
                    self.hooks[index] = hook
                    self.vacancies -= 1
                else:
                    self.ages.insert(index, age)
                    self.hooks.insert(index, hook)
        if self.vacancies * 8 > len(self.ages):
            taken = [*map(is_not, self.hooks, repeat(_vacant))]
            self.ages = array("q", compress(self.ages, taken))
            self.hooks = [*compress(self.hooks, taken)]
            self.vacancies = 0


class Phase:
    def __init__(self) -> None:
        self._lanes: dict[float, _Lane] = {}
        self._by_priority: list[_Lane] = []
        self._changed: dict[float, _Lane] = {}
        self._just_left: set[int] | None = None  # None except during a run

    def add(self, priority: float, age: int, hook: Hook) -> None:
        lane = self._lanes.get(priority)
        if lane is None:
            lane = self._lanes[priority] = self._changed[priority] = _Lane()
        if self._just_left is None and (not lane.ages or age > lane.ages[-1]):
            lane.ages.append(age)
            lane.hooks.append(hook)
        elif self._just_left and age in self._just_left:  # off and on in this run: same turn
            lane.hooks[bisect_left(lane.ages, age)] = hook
            lane.vacancies -= 1
        else:
            lane.returning[age], self._changed[priority] = hook, lane

    def remove(self, priority: float, age: int) -> None:
        lane = self._changed[priority] = self._lanes[priority]
        if not lane.returning or lane.returning.pop(age, None) is None:
            lane.hooks[bisect_left(lane.ages, age)] = _vacant
            lane.vacancies += 1
            if self._just_left is not None:
                self._just_left.add(age)

    def run(self, dt: float) -> None:
        if self._changed:
            self.tidy()
        if self._by_priority:
            self._just_left = set()
            try:
                for lane in self._by_priority:
                    for hook in lane.hooks:
                        hook(dt)
            finally:
                self._just_left = None

    def tidy(self) -> None:
        """Insert the hooks that are enabled again, and drop the vacancies once they are many."""
        is_sorted = len(self._by_priority) == len(self._lanes)
        while self._changed:
            priority, lane = self._changed.popitem()
            lane.tidy()
            if not lane.ages:
                del self._lanes[priority]
                is_sorted = False
        if not is_sorted:
            self._by_priority = [self._lanes[priority] for priority in sorted(self._lanes)]

"""Removes on a guest what the host has removed, or does so when its level has been loaded."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import islice
from logging import getLogger

from panda3d.core import NodePath

from .._inner_seam import Named, Names, NoSuchNode, parts_of, spell_step
from ..extension import Scene
from .changes import Loss, Removed, top_of

_MOST_OWED = 65_536


class Removals:
    def __init__(
        self, scene: Scene, names: Names, find: Callable[[str], NodePath | None],
        is_shared: Callable[[Named], bool],
    ) -> None:  # fmt: skip
        """`find` raises NoSuchNode. What `is_shared` is removed only when the host says so."""
        self._scene, self._names, self._find, self._is_shared = scene, names, find, is_shared
        self._owed: dict[str, dict[str, list[Removed]]] = {}  # by parent, and what that lacks
        self._order: deque[tuple[str, Removed]] = deque()
        self._families: dict[str, int] = {}  # how many each of those parents had, when last seen
        self.listed: set[str] = set()  # what the host has, and a newcomer is yet to be told of
        self.had_before: set[int] = set()  # the keys of a returning guest's nodes

    def hear(self, removed: Removed) -> None:
        above, _, step = removed.name.rpartition("/")
        try:
            path = self._find(removed.name)
        except NoSuchNode as error:
            path, parent = None, self._names.by_name.get(above)
            if error.missing in self._names.by_name:
                return None  # a spawn of this end's own has that number
            is_first = parent is not None and parts_of(step)[0] not in (parent.families or ())
            if is_first and removed.loss is Loss.THING and not parts_of(step)[1]:
                return self._owe(error.missing, removed)
            if parent is None or (is_first and removed.spared):
                return self._owe(error.missing, removed)
        if removed.born:
            self._thin_out(removed)
        elif path is not None and removed.loss is not Loss.HOLDER:
            self.remove(path)
        self._settle(removed)

    def _settle(self, removed: Removed) -> None:
        if removed.is_last:
            self._names.outlive(*parts_of(removed.name)[:2])
        # The next level may be here already, and may be replaced too within this frame.
        if (parent := self._names.by_name.get(removed.name.rpartition("/")[0])) is not None:
            self._names.name_new_children(parent)

    def _thin_out(self, removed: Removed) -> None:
        names, (above, _, step) = self._names, removed.name.rpartition("/")
        text, generation, _ = parts_of(step)
        parent = names.by_name.get(above)
        if parent is None or (family := (parent.families or {}).get(text)) is None:
            return
        stem, is_old = f"{parent.name}/{text}", family.generation < generation
        last = names.by_name.get(spell_step(stem, family.generation, family.born - 1))
        if (
            removed.loss is not Loss.THING
            and removed.spared == {removed.born - 1}
            and family.living == 1
            and family.born < removed.born
            and last is not None
            and last.key not in self.had_before
        ):  # the host built each level before it removed the one before, and this is the latest
            names.rename(last.name, spell_step(stem, generation, removed.born - 1))
            family.generation, family.born = generation, removed.born
        elif family.generation <= generation:
            count = family.born if is_old else min(family.born, removed.born)
            places = [place for place in range(count) if is_old or place not in removed.spared]
            for name in [spell_step(stem, family.generation, place) for place in places]:
                if (named := names.by_name.get(name)) is not None:
                    self._take_away(named.path, removed.loss)

    def _take_away(self, path: NodePath, loss: Loss) -> None:
        if loss is not Loss.HOLDER:
            return self.remove(path)
        below = [each for each in path.find_all_matches("**/*;+s") if not self._is_kept(each)]
        for game_object in [*filter(None, map(self._scene.game_object, below))]:
            if not game_object.destroyed and path.is_ancestor_of(game_object.node):
                self.remove(game_object.node)

    def _is_kept(self, path: NodePath) -> bool:
        # A newcomer has had no cause yet to name what the host has taken out of this.
        named = (by_key := self._names.by_key).get(path.get_key())
        if named is None and self.listed and path.get_parent().get_key() in by_key:
            named = self._names.record_of(path)
        return named is not None and (named.name in self.listed or self._is_shared(named))

    def is_in_what_is_kept(self, path: NodePath) -> bool:
        return any(map(self._is_kept, path.get_ancestors()))

    def remove(self, path: NodePath) -> None:
        # The host may have moved these away first. If not, their own removal follows.
        for each in path.find_all_matches("**/*;+s"):
            if self._is_kept(each) and path.is_ancestor_of(each):
                each.wrt_reparent_to(self._scene.base.render)
        path.get_ancestor(0).remove_node()

    def put_down_what_it_carries(self, path: NodePath) -> None:
        """A level's sword may well be in the host's world, although this hero is not."""
        for each in path.find_all_matches("**/*;+s"):
            named = self._names.by_key.get(each.get_key())
            if named is not None and not top_of(named.name):
                home = self._names.by_name.get(named.name.rpartition("/")[0])
                if home is not None and not path.is_ancestor_of(home.path):
                    each.wrt_reparent_to(home.path)

    def _owe(self, missing: str, removed: Removed) -> None:
        parent = missing.rpartition("/")[0]
        self._owed.setdefault(parent, {}).setdefault(missing, []).append(removed)
        if parent not in self._families and (named := self._names.by_name.get(parent)):
            self._families[parent] = len(named.families or ())
        self._order.append((missing, removed))
        if len(self._order) > _MOST_OWED:
            self._cancel(*self._order.popleft())

    def _cancel(self, missing: str, removed: Removed) -> bool:
        lacks = self._owed.get(missing.rpartition("/")[0], {})
        if is_owed := removed in lacks.get(missing, ()):
            lacks[missing].remove(removed)
            if not lacks[missing]:
                del lacks[missing]
        return is_owed

    def catch_up(self) -> None:
        by_name = self._names.by_name
        for above, lacks in [*self._owed.items()]:
            new: list[str] = []
            if (parent := by_name.get(above)) is not None and lacks:
                self._names.name_new_children(parent)
                families = parent.families or {}
                new += islice(
                    reversed(families), max(0, len(families) - self._families.get(above, 0))
                )
                self._families[above] = len(families)
            elif above or not lacks:
                del self._owed[above]
                self._families.pop(above, None)
                continue
            due = [(n, each) for n in sorted(lacks.keys() & by_name.keys()) for each in lacks[n]]
            # What appears beside something that the host has not lost is a part of a level.
            lost = {
                parts_of(n)[0] for n, r in due if r.is_last and (r.name, r.loss) == (n, Loss.THING)
            }
            strangers = lost if new and lost >= {f"{above}/{text}" for text in new} else set()
            for missing, removed in due:
                if self._cancel(missing, removed) and parts_of(missing)[0] not in strangers:
                    self.hear(removed)
            for stem in sorted(strangers):
                self._take_for_the_next(stem)

    def _take_for_the_next(self, stem: str) -> None:
        if (named := self._names.by_name.get(stem)) and named.family:
            self._names.renumber(stem, named.family, 1)
            getLogger("dxmessaging.net").warning(
                "%s is kept, although the host removed its own before this was built. If it is a "
                "part of a level, build it together with the rest. If not, use scene.spawn.",
                named.path,
            )

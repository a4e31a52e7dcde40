"""Removes on a guest what the host has removed: at once, or when the level has been loaded."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import islice
from logging import getLogger

from panda3d.core import NodePath

from .._inner_seam import Named, Names, NoSuchNode, parts_of, spell_step
from ..extension import Scene
from .camera import GuestCamera
from .changes import RemovalKind, Removed, outer_spawn_of

_MOST_DEFERRED = 65_536


class GuestRemovals:
    def __init__(
        self,
        scene: Scene,
        names: Names,
        find: Callable[[str], NodePath | None],
        is_shared: Callable[[Named], bool],
        camera: GuestCamera,
    ) -> None:
        """`find` raises NoSuchNode. A node that `is_shared` goes only when the host says so."""
        self._scene, self._names, self._find, self._is_shared = scene, names, find, is_shared
        self._camera = camera
        # The removals that wait for a node, by the parent's name and then the missing node's name.
        self._deferred: dict[str, dict[str, list[Removed]]] = {}
        self._deferred_order: deque[tuple[str, Removed]] = deque()
        # How many families of children each parent in `_deferred` had when it was last looked at.
        self._family_counts: dict[str, int] = {}
        # The names that the host has listed as living, and has yet to announce to this guest.
        self.listed: set[str] = set()
        self.keys_before_rejoin: set[int] = set()

    def hear(self, removed: Removed) -> None:
        """Apply a removal, or defer it if its node may belong to a level that is still loading."""
        parent_name, _, step = removed.name.rpartition("/")
        try:
            path = self._find(removed.name)
        except NoSuchNode as error:
            path, parent = None, self._names.by_name.get(parent_name)
            if error.missing in self._names.by_name:
                # A different local spawn of this guest's has that number, and must stay.
                return None
            is_unborn = parent is not None and parts_of(step)[0] not in (parent.families or ())
            if is_unborn and removed.kind is RemovalKind.SINGLE and not parts_of(step)[1]:
                return self._defer(error.missing, removed)
            if parent is None or (is_unborn and removed.survivors):
                return self._defer(error.missing, removed)
        if removed.born:
            self._remove_namesakes(removed)
        elif path is not None and removed.kind is not RemovalKind.PLAIN_BRANCH:
            self.remove(path)
        self._update_names(removed)

    def _update_names(self, removed: Removed) -> None:
        if removed.is_last:
            self._names.end_generation(*parts_of(removed.name)[:2])
        # The next level may be here already, and may be replaced too within this frame.
        if (parent := self._names.by_name.get(removed.name.rpartition("/")[0])) is not None:
            self._names.name_new_children(parent)

    def _remove_namesakes(self, removed: Removed) -> None:
        """For a newcomer: remove each namesake in a family that the host no longer has."""
        names, (parent_name, _, step) = self._names, removed.name.rpartition("/")
        text, generation, _ = parts_of(step)
        parent = names.by_name.get(parent_name)
        if parent is None or (family := (parent.families or {}).get(text)) is None:
            return
        stem, is_old = f"{parent.name}/{text}", family.generation < generation
        last = names.by_name.get(spell_step(stem, family.generation, family.born - 1))
        # The host built each level before it removed the level before. So this guest's only level
        # is the host's latest, and takes that name.
        if (
            removed.kind is not RemovalKind.SINGLE
            and removed.survivors == {removed.born - 1}
            and family.living == 1
            and family.born < removed.born
            and last is not None
            and last.key not in self.keys_before_rejoin
        ):
            names.rename(last.name, spell_step(stem, generation, removed.born - 1))
            family.generation, family.born = generation, removed.born
        elif family.generation <= generation:
            count = family.born if is_old else min(family.born, removed.born)
            places = [place for place in range(count) if is_old or place not in removed.survivors]
            for name in [spell_step(stem, family.generation, place) for place in places]:
                if (named := names.by_name.get(name)) is not None:
                    self._remove_by_kind(named.path, removed.kind)

    def _remove_by_kind(self, path: NodePath, kind: RemovalKind) -> None:
        if kind is not RemovalKind.PLAIN_BRANCH:
            return self.remove(path)
        below = [each for each in path.find_all_matches("**/*;+s") if not self._is_kept(each)]
        for game_object in [*filter(None, map(self._scene.game_object, below))]:
            if not game_object.destroyed and path.is_ancestor_of(game_object.node):
                self.remove(game_object.node)

    def _is_kept(self, path: NodePath) -> bool:
        # A newcomer may not yet have named a node that the host has moved out of this branch.
        named = (by_key := self._names.by_key).get(path.get_key())
        if named is None and self.listed and path.get_parent().get_key() in by_key:
            named = self._names.record_of(path)
        return named is not None and (named.name in self.listed or self._is_shared(named))

    def is_in_kept_branch(self, path: NodePath) -> bool:
        return any(map(self._is_kept, path.get_ancestors()))

    def remove(self, path: NodePath) -> None:
        # The host may have moved the shared nodes out first. If not, their own removal follows.
        for each in path.find_all_matches("**/*;+s"):
            if self._is_kept(each) and path.is_ancestor_of(each):
                each.wrt_reparent_to(self._scene.base.render)
        self._camera.get_off(path)
        path.get_ancestor(0).remove_node()

    def return_level_nodes(self, path: NodePath) -> None:
        """Before a spawn is removed, put each level's node below it back where it was built.

        A level's sword may well be in the host's world, although the hero who holds it is not.
        """
        for each in path.find_all_matches("**/*;+s"):
            named = self._names.by_key.get(each.get_key())
            if named is not None and not outer_spawn_of(named.name):
                origin = self._names.by_name.get(named.name.rpartition("/")[0])
                if origin is not None and not path.is_ancestor_of(origin.path):
                    each.wrt_reparent_to(origin.path)

    def _defer(self, missing: str, removed: Removed) -> None:
        parent = missing.rpartition("/")[0]
        self._deferred.setdefault(parent, {}).setdefault(missing, []).append(removed)
        if parent not in self._family_counts and (named := self._names.by_name.get(parent)):
            self._family_counts[parent] = len(named.families or ())
        self._deferred_order.append((missing, removed))
        if len(self._deferred_order) > _MOST_DEFERRED:
            self._undefer(*self._deferred_order.popleft())

    def _undefer(self, missing: str, removed: Removed) -> bool:
        by_missing = self._deferred.get(missing.rpartition("/")[0], {})
        if was_deferred := removed in by_missing.get(missing, ()):
            by_missing[missing].remove(removed)
            if not by_missing[missing]:
                del by_missing[missing]
        return was_deferred

    def apply_deferred(self) -> None:
        """Apply the deferred removals whose nodes have appeared."""
        for parent_name, by_missing in [*self._deferred.items()]:
            if (parent := self._names.by_name.get(parent_name)) is not None and by_missing:
                self._apply_due(by_missing, self._new_stems(parent_name, parent))
            elif by_missing and not parent_name:
                # A root or a spawn has no parent to look under.
                self._apply_due(by_missing, set())
            else:
                del self._deferred[parent_name]
                self._family_counts.pop(parent_name, None)

    def _new_stems(self, parent_name: str, parent: Named) -> set[str]:
        """The families, as `parent/text`, that have appeared under a parent since the last look."""
        self._names.name_new_children(parent)
        families = parent.families or {}
        count = max(0, len(families) - self._family_counts.get(parent_name, 0))
        self._family_counts[parent_name] = len(families)
        return {f"{parent_name}/{text}" for text in islice(reversed(families), count)}

    def _apply_due(self, by_missing: dict[str, list[Removed]], new_stems: set[str]) -> None:
        appeared = sorted(by_missing.keys() & self._names.by_name.keys())
        due = [(missing, removed) for missing in appeared for removed in by_missing[missing]]
        lost_stems = {
            parts_of(missing)[0]
            for missing, removed in due
            if removed.is_last and removed.name == missing and removed.kind is RemovalKind.SINGLE
        }
        # A node that appears beside something that the host still has is a part of a level. If
        # the host has lost all that appeared, the nodes are taken to be this guest's own.
        local_stems = lost_stems if new_stems and lost_stems >= new_stems else set()
        for missing, removed in due:
            if self._undefer(missing, removed) and parts_of(missing)[0] not in local_stems:
                self.hear(removed)
        for stem in sorted(local_stems):
            self._keep_as_next_generation(stem)

    def _keep_as_next_generation(self, stem: str) -> None:
        if (named := self._names.by_name.get(stem)) and named.family:
            self._names.renumber(stem, named.family, 1)
            getLogger("dxmessaging.net").warning(
                "%s is kept, although the host removed its own before this was built. If it is a "
                "part of a level, build it together with the rest. If not, use scene.spawn.",
                named.path,
            )

"""Decides which of a host's removals its guests are told of, at once or when they join."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

from panda3d.core import NodePath

from .._inner_seam import Named, Names, Spawn, parts_of, spell_step
from ..extension import Scene
from .changes import Change, Generations, RemovalKind, Removed, outer_spawn_of, shared_name

_MOST_NAMES_AT_ONCE = 1000


class HostRemovals:
    """Keeps one note for each family of namesakes, so a long game takes no more room."""

    def __init__(self, scene: Scene, names: Names) -> None:
        self._scene, self._names = scene, names
        # The GameObject whose name is about to end.
        self._game_object: Named | None = None
        # For each spawn, the removals of the nodes that its kind built beside the spawn's own node.
        self._removed_parts: dict[str, list[tuple[int, Change]]] = {}

    def note_game_object(self, path: NodePath, being_removed: list[NodePath]) -> None:
        """Note that the guests must be told of a GameObject's removal, unless it is local."""
        names, camera = self._names, self._scene.base.camera
        if (
            path.get_key() not in names.by_key
            and path.get_top().get_key() not in names.mirror.roots
        ):
            return
        if (named := names.record_of(path)) is None or (camera and camera.is_ancestor_of(path)):
            return
        for branch in being_removed:
            above = names.by_key.get(branch.get_key())
            is_inside = above is not None and named.name.startswith(above.name + "/")
            if is_inside and (type(above) is Spawn or self._scene.game_object(branch)):
                # The guests remove the GameObject together with that branch.
                return
        self._game_object = named

    def removal_for(
        self, named: Named, was_synced: bool, moment: Callable[[], int]
    ) -> Removed | None:
        """What to announce when a node's name ends, or None if the guests need not be told."""
        is_tracked, self._game_object = named is self._game_object or was_synced, None
        name, spawn_name, family = named.name, outer_spawn_of(named.name), named.family
        if spawn_name and spawn_name in (name, *named.aliases):
            self._removed_parts.pop(spawn_name, None)
            return Removed(spawn_name) if spawn_name.startswith("@") or was_synced else None
        # This is a pool's node, which a kind has taken as its own.
        if shared := shared_name(named):
            return Removed(shared)
        if name.startswith("render2d") and not was_synced:
            return None
        if "/" not in name or family is None:
            if spawn_name not in self._names.by_name:
                return Removed(name) if was_synced else None
            if not (is_tracked or type(named) is Spawn):
                return None
            removed = Removed(name)
            self._removed_parts.setdefault(spawn_name, []).append((moment(), removed))
            return removed
        if not is_tracked and (spawn_name or not named.families):
            return None
        if is_tracked:
            kind = RemovalKind.BRANCH if named.families else RemovalKind.SINGLE
        else:
            kind = RemovalKind.PLAIN_BRANCH
        family.last_removal = moment(), kind
        return Removed(name, kind, not family.living)

    def for_newcomer(self, shared: list[str]) -> list[tuple[int, Change]]:
        """The generations and the `shared` names, and then each removal with its moment."""
        for parent in [*self._names.by_key.values()]:
            if any(not family.living for family in (parent.families or {}).values()):
                # The next level may have no name yet.
                self._names.name_new_children(parent)
        generations, living = self._names.generations(), self._living_places()
        removals = [each for parts in self._removed_parts.values() for each in parts]
        for parent in self._names.by_key.values():
            for text, family in (parent.families or {}).items():
                if family.last_removal and family.born:
                    # Send the dead generation's number, so that a late guest removes its own
                    # copies, and does not take them for the next generation.
                    generations[stem := f"{parent.name}/{text}"] = family.generation
                    moment, kind = family.last_removal
                    first = spell_step(stem, family.generation, 0)
                    survivors = frozenset(living[family])
                    removed = Removed(first, kind, not survivors, family.born, survivors)
                    removals.append((moment, removed))
        return [*((0, part) for part in _in_parts(generations, shared)), *removals]

    def _living_places(self) -> defaultdict[object, set[int]]:
        """The places of the living namesakes, in each family that has had a removal."""
        living: defaultdict[object, set[int]] = defaultdict(set)
        for named in self._names.by_key.values():
            if (family := named.family) is not None and family.last_removal:
                name = next(n for n in (named.name, *named.aliases) if "/" in n)
                living[family].add(parts_of(name)[2])
        return living


def _in_parts(generations: dict[str, int], shared: list[str]) -> Iterator[Generations]:
    """Split both lists, so that no announcement is too large."""
    pairs, most = [pair for pair in generations.items() if pair[1]], _MOST_NAMES_AT_ONCE
    for n in range(0, max(len(pairs), len(shared)), most):
        yield Generations(dict(pairs[n : n + most]), False, shared[n : n + most])
    yield Generations({}, True)

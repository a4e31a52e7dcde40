"""Which of a host's removals its guests are told of, now or when they come."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from panda3d.core import NodePath

from .._inner_seam import Named, Names, Spawn, parts_of, spell_step
from ..extension import Scene
from .changes import Ages, Change, Loss, Removed, shared_name, top_of

_MOST_AGES_AT_ONCE = 1000


class Losses:
    """It keeps one note for each family of namesakes, so a long game takes no more room."""

    def __init__(self, scene: Scene, names: Names) -> None:
        self._scene, self._names = scene, names
        self._game_object: Named | None = None  # whose name is about to end
        self._parts: dict[str, list[tuple[int, Change]]] = {}  # built beside a spawn's own node

    def note_game_object(self, path: NodePath, being_removed: list[NodePath]) -> None:
        names, camera = self._names, self._scene.base.camera
        if (
            path.get_key() not in names.by_key
            and path.get_top().get_key() not in names.mirror.roots
        ):
            return
        if (named := names.record_of(path)) is None or (camera and camera.is_ancestor_of(path)):
            return
        for top in being_removed:
            above = names.by_key.get(top.get_key())
            is_inside = above is not None and named.name.startswith(above.name + "/")
            if is_inside and (type(above) is Spawn or self._scene.game_object(top)):
                return  # it goes with that
        self._game_object = named

    def of(self, named: Named, was_synced: bool, moment: Callable[[], int]) -> Removed | None:
        """What to announce as a name ends."""
        is_known, self._game_object = named is self._game_object or was_synced, None
        name, top, family = named.name, top_of(named.name), named.family
        if top and top in (name, *named.aliases):
            self._parts.pop(top, None)
            return Removed(top) if top.startswith("@") or was_synced else None
        if shared := shared_name(named):  # a pool's node, that a kind has taken
            return Removed(shared)
        if name.startswith("render2d") and not was_synced:
            return None
        if "/" not in name or family is None:
            if top not in self._names.by_name:
                return Removed(name) if was_synced else None
            if not (is_known or type(named) is Spawn):
                return None
            self._parts.setdefault(top, []).append((moment(), removed := Removed(name)))
            return removed
        if not is_known and (top or not named.families):
            return None
        loss = (Loss.BRANCH if named.families else Loss.THING) if is_known else Loss.HOLDER
        family.last_loss = moment(), loss
        return Removed(name, loss, not family.living)

    def for_newcomer(self, shared: list[str]) -> list[tuple[int, Change]]:
        for parent in [*self._names.by_key.values()]:
            if any(not family.living for family in (parent.families or {}).values()):
                self._names.name_new_children(parent)  # the next level may have no name yet
        generations, living = self._names.generations(), defaultdict(set)
        for named in self._names.by_key.values():
            if (family := named.family) is not None and family.last_loss:
                name = next(n for n in (named.name, *named.aliases) if "/" in n)
                living[family].add(parts_of(name)[2])
        removals = [each for parts in self._parts.values() for each in parts]
        for parent in self._names.by_key.values():
            for text, family in (parent.families or {}).items():
                if family.last_loss and family.born:
                    # A newcomer's own stand for those that have died, and not for the next.
                    generations[stem := f"{parent.name}/{text}"] = family.generation
                    moment, loss = family.last_loss
                    first, spared = (
                        spell_step(stem, family.generation, 0),
                        frozenset(living[family]),
                    )
                    removals.append((moment, Removed(first, loss, not spared, family.born, spared)))
        ages = [item for item in generations.items() if item[1]]
        starts = range(0, max(len(ages), len(shared)), most := _MOST_AGES_AT_ONCE)
        parts: list[tuple[int, Change]] = [
            (0, Ages(dict(ages[n : n + most]), False, shared[n : n + most])) for n in starts
        ]
        return [*parts, (0, Ages({}, True)), *removals]

"""Finds the saved nodes of a spawn that a patch has put elsewhere in it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from urllib.parse import unquote

from panda3d.core import NodePath

from ..._inner_seam import SceneState, Spawn, attachments_on, head_of, parts_of
from .. import ledger
from ..finding import Finder
from ..format import SavedNode, SavedSpawn
from .renaming import entry, short_name


def text_of(name: str) -> str:
    """The node's own name, as it was built. Empty for a spawn, which is known by its kind."""
    step = re.search(r"[/+]([^/+#]*)\Z", name)
    return unquote(parts_of(step[1])[0]) if step else ""


class MovedNodes:
    """For one spawn, whose kind has just returned. It tells the finder where each node is now."""

    def __init__(
        self, spawned: SavedSpawn, spawn: Spawn, finder: Finder, state: SceneState
    ) -> None:
        self._spawned, self._spawn, self._finder, self._state = spawned, spawn, finder, state
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self._missing: list[str] = []  # by the rest of their names
        self._claimed: set[int] = set()  # the keys of the nodes that the file has a record for

    def _is_game_object(self, rest: str) -> bool:
        saved = self._spawned.objects.get(rest)
        return rest in self._spawned.objects and not (
            saved and (saved.plain or self._is_plain_in_format_1(saved))
        )

    def _is_plain_in_format_1(self, saved: SavedNode) -> bool:
        return self._finder.file_format == 1 and not saved.components

    def _claim(self, rest: str) -> bool:
        """Whether the node is at its path, or is not wanted."""
        name, saved = self._spawned.id + rest, self._spawned.objects.get(rest)
        if (path := self._finder.find(name)) is None:
            return self._finder.is_dropped(name)
        is_attached = saved and any(each.added is None for each in saved.components)
        if is_attached and path.get_key() not in self._state.game_objects:
            return False  # it may be inside a new holder of the same name
        self._claimed.add(path.get_key())
        return True

    def find_all(self) -> None:
        """The highest first, since what is below a moved node has moved with it."""
        spawned = self._spawned
        wanted = [*filter(self._is_game_object, spawned.objects)]
        wanted += [rest for rest in spawned.scenery if rest not in spawned.objects]
        self._missing = [rest for rest in wanted if not self._claim(rest)]
        while self._missing and (moved := self._the_highest_that_is_certain()):
            for rest, path in moved.items():
                self._finder.note_moved(spawned.id + rest, path)
            self._missing = [rest for rest in self._missing if not self._claim(rest)]
        self._report()

    def _the_highest_that_is_certain(self) -> dict[str, NodePath]:
        claims = Counter(map(text_of, self._missing))
        found = {}
        for rest in self._missing:
            if (
                claims[text := text_of(rest)] == 1
                and len(paths := self._namesakes(rest, text)) == 1
            ):
                found[rest] = paths[0]
        depth = min((rest.count("/") for rest in found), default=0)
        return {rest: path for rest, path in found.items() if rest.count("/") == depth}

    def _unclaimed_game_objects(self, test: Callable[[NodePath], bool]) -> list[NodePath]:
        parts = [named for _, named in ledger.parts_of(self._spawn, self._state.names) if named]
        return [each.path for each in parts if each.key not in self._claimed and test(each.path)]

    def _namesakes(self, rest: str, text: str) -> list[NodePath]:
        if self._is_game_object(rest):
            return self._unclaimed_game_objects(
                lambda path: self._state.names.text_of(path) == text
            )
        # The file does not list untouched scenery, so another vase of many is not the broken one.
        if not (self._spawned.scenery[rest].lone and (built := self._spawn.as_built)):
            return []
        rows = [n for n, row in enumerate(built.rows) if row[0] is not None and row[3][0] == text]
        paths = [built.path_of(index, self._spawn.path) for index in rows]
        return [path for path in paths if path.get_key() not in self._claimed]

    def _report(self) -> None:
        """A living GameObject that is not found is a fault. Changed scenery is a warning."""
        spawned = self._spawned
        for rest in self._missing:
            old = spawned.kind + rest
            if self._finder.find(spawned.id + rest) is not None:
                continue  # it is no GameObject any more, and its components are reported
            if not self._is_game_object(rest):
                if not spawned.scenery[rest].gone:
                    self.warnings.append(
                        f"What play had changed of {old!r} is left out, since its kind no longer "
                        f"builds that. Load with {entry(old, spawned.kind + '/its new path')} or "
                        f"{entry(old, None)}."
                    )
            elif spawned.objects[rest] is not None:
                guess = self._guess(rest)
                self.faults.append(
                    f"The kind {spawned.kind!r} no longer builds the GameObject {old!r}. "
                    + (f"If it is now {guess!r}, load with {entry(old, guess)}. " if guess else "")
                    + f"If it is gone, load with {entry(old, None)}. A kind that builds at random "
                    "needs its seed as an argument."
                )

    def _guess(self, rest: str) -> str | None:
        """An unclaimed GameObject of the same name, or else with the same components."""
        saved, game_objects = self._spawned.objects[rest], self._state.game_objects
        classes = {short_name(each.cls) for each in saved.components} if saved else set()

        def is_alike(path: NodePath) -> bool:
            fresh = attachments_on(found) if (found := game_objects.get(path.get_key())) else ()
            return not classes.isdisjoint(each.blueprint.cls.__name__ for each in fresh)

        for path in self._namesakes(rest, text_of(rest)) + self._unclaimed_game_objects(is_alike):
            self._claimed.add(path.get_key())
            name = self._state.names.name_of(path)
            return self._spawned.kind + name[len(head_of(name)) :]
        return None

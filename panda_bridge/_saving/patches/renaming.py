"""The `renamed` table of a load: what each old kind, class, member and node is called now."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache

from dxmessaging._for_bridge import brief
from dxmessaging.codec import classes_named, full_name

from ..._inner_seam import escaped, head_of
from ..format import Game, SavedSpawn
from ..values.layouts import attributes_of_class

_STARTS_A_STEP = re.compile(r"[/+#]")


class Dropped(Exception):
    """The table maps a name to None."""


def entry(old: str, new: str | None) -> str:
    """As the game would write it, for an error."""
    quoted = [json.dumps(name and name[:200], ensure_ascii=False) for name in (old, new)]
    return f"renamed={{{quoted[0]}: {'None' if new is None else quoted[1]}}}"


def advice(old: str, new: str = "its new name") -> str:
    return f"If it has been renamed, load with {entry(old, new)}. {entry(old, None)} drops it"


def short_name(class_name: str) -> str:
    return re.split(r"[:.]", class_name)[-1]


class Renaming:
    """Each method gives the name of today, or raises Dropped.

    One table serves the saves of every earlier version, so an entry may match nothing, and a name
    that was changed twice leads through both entries.
    """

    def __init__(self, table: Mapping[str, str | None], game: Game, kinds: Collection[str]) -> None:
        self._table, self._kinds = table, kinds
        self.dropped_spawns: set[str] = set()  # their ids
        self._saved_classes = {*map(short_name, game.methods)}
        self._classes_named = cache(lambda name: classes_named(name, object))
        self.class_name, self._members_of = cache(self._class_name), cache(self._find_members)
        known = sorted({*kinds, *(each.kind for each in game.spawns)}, key=len, reverse=True)
        nodes = [old for old in table if _STARTS_A_STEP.search(old) and old not in known]
        nodes.sort(key=len, reverse=True)  # a chest's own entry counts before its barn's
        self._nodes = [self._node_rule(old, table[old], known) for old in nodes]

    @staticmethod
    def checked(table: object) -> Mapping[str, str | None]:
        if not isinstance(table, Mapping) or not all(
            type(old) is str and (new is None or (type(new) is str and new))
            for old, new in table.items()
        ):
            raise TypeError(f"renamed maps each old name to a new one or None, not {brief(table)}.")
        return table

    def _follow(
        self, name: str, table: Mapping[str, str | None], exists: Callable[[str], object]
    ) -> str:
        for turn in range(len(table)):
            if name not in table or (turn and exists(name)):
                break
            if (new := table[name]) is None:
                raise Dropped
            name = new
        return name

    def kind(self, old: str) -> str:
        """A kind and a class may share a name, and the entry may be for the class alone."""
        if old in self._kinds and old in self._saved_classes:
            return new if (new := self._table.get(old)) is not None and new in self._kinds else old
        new = self._follow(old, self._table, self._kinds.__contains__)
        return new if new in self._kinds or old not in self._kinds else old

    def _class_name(self, old: str) -> str:
        short = short_name(old)
        if (key := old if old in self._table else short) not in self._table:
            return old
        stem = old.removesuffix(short)

        def found(name: str) -> list[type]:
            return self._classes_named(stem + name) or self._classes_named(name)

        if self._table[key] is None and self._classes_named(old) and short in self._kinds:
            return old  # the entry is for the kind
        classes = found(new := self._follow(key, self._table, found))
        if len(classes) == 1:
            return full_name(classes[0])
        return old if self._classes_named(old) and not classes else new

    def _find_members(self, class_name: str) -> tuple[dict[str, str | None], list[type]]:
        """The entries for a class of today and for its bases, under their old names too."""
        classes = self._classes_named(class_name)
        titles = {short_name(class_name), *(b.__name__ for cls in classes for b in cls.__mro__)}
        members = {}
        for old, new in self._table.items():
            owner, _, member = old.rpartition(".")
            if owner and not titles.isdisjoint(map(short_name, self._later_names(owner))):
                members[member] = new and short_name(new)
        return members, classes

    def _later_names(self, name: str) -> list[str]:
        names = [name]
        for each in names:
            if (new := self._table.get(each)) is not None and new not in names:
                names.append(new)
        return names

    def member(self, class_name: str, old: str, beside: Collection[str] = ()) -> str:
        """A field, a method or an Enum's member. `class_name` is the name of today."""
        members, classes = self._members_of(class_name)
        if old not in members:
            return old

        def exists(name: str) -> bool:
            return any(hasattr(cls, name) or name in attributes_of_class(cls) for cls in classes)

        new = self._follow(old, members, exists)
        # A save from after the patch has the new field, and may use the old name for another.
        return old if new in beside and new not in members else new

    def code_name(self, old: str) -> str:
        """Of a function or a global, such as "game:Orc.awake.<locals>.<lambda>"."""
        module, _, path = old.partition(":")
        steps: list[str] = []
        for step in path.split("."):
            if step.startswith("<kind "):
                step = f"<kind {self.kind(step[6:-1])}>"
            elif steps and steps[-1] != "<locals>":
                step = self.member(f"{module}:{'.'.join(steps)}", step)
            elif steps or not hasattr(sys.modules.get(module), step):
                renamed = self.class_name(f"{module}:{'.'.join([*steps, step])}")
                step = short_name(renamed)
            steps.append(step)
        return f"{module}:{'.'.join(steps)}"

    def _node_rule(
        self, old: str, new: str | None, kinds: list[str]
    ) -> tuple[re.Pattern[str], str | None]:
        """A pattern for the node and all below it, and the steps that replace the old ones."""

        def split(name: str) -> tuple[str, str]:
            ends = [len(kind) for kind in kinds if name.startswith(kind)]
            ends += [found.start() for found in _STARTS_A_STEP.finditer(name)]
            end = next((end for end in ends if _STARTS_A_STEP.match(name, end)), len(name))
            return name[:end], name[end:]

        (kind, steps), (new_kind, new_steps) = split(old), split(new or old)
        names, new_names = self._later_names(kind), self._later_names(new_kind)
        if not new_steps or {*names}.isdisjoint(new_names):
            raise ValueError(
                f"In {entry(old, new)}, the new name must be a path below the same kind, such as "
                f'"{kind}/barn/trunk".'
            )
        spawn = "|".join(re.escape(escaped(name)) for name in names)
        # A spawn's own node may also be spelt as a part of it, after a "+".
        pattern = rf"(#(?:{spawn})(?:[~^]\d+)*(?:\+[^/#]*)??){re.escape(steps)}(?=/|\Z)"
        return re.compile(pattern), new and new_steps

    def node(self, name: str, kind: str, spawned: SavedSpawn | None) -> str:
        """One step of renaming for a node of a spawn of that kind."""
        head, prefix = head_of(name), f"#{escaped(kind)}"
        rest = re.sub(r"(?<=#)[^/+#~^]+", lambda inner: self.kind(inner[0]), name[len(head) :])
        for pattern, steps in self._nodes:
            if found := pattern.search(whole := prefix + rest):
                if steps is None:
                    raise Dropped
                top = whole[: found.end(1)] + steps
                is_from_after_the_patch = spawned and top[len(prefix) :] in spawned.objects
                if not is_from_after_the_patch or any(p.search(top) for p, _ in self._nodes):
                    return head + (top + whole[found.end() :])[len(prefix) :]
        return head + rest

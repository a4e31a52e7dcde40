"""What is kept for a named node, and how a name is spelt.

`render/level/orc~2^1` is the third orc in that level, after all earlier orcs there had died once.
`#7` is a spawn, `#7/sword` is below it, `#7#imp~1` is the second imp that its kind spawned, and
`#7+bar` is something else that its kind built.
"""

from __future__ import annotations

import re
from typing import Any

from panda3d.core import NodePath

GONE = ""
"""The name of every node that has been removed."""

_ESCAPES = {ord(sign): f"%{ord(sign):02X}" for sign in "%/~^#+@"}
_SIGNS = re.compile(r"[%/~^#+@]|-pg\d")
_HEAD = re.compile(r"(?:[#@]\d+)?")
_STEP = re.compile(r"(.*?)(?:~(\d{1,9}))?(?:\^(\d{1,9}))?", re.DOTALL)


class Family:
    """The namesakes that have been born under one parent."""

    __slots__ = ("born", "generation", "last_removal", "living")

    def __init__(self, generation: int = 0) -> None:
        # The generation goes up when a namesake is born after all the others have died.
        self.generation = generation
        # Both counts are of this generation only.
        self.born = self.living = 0
        # A host's note of the latest removal, for the guests who come later.
        self.last_removal: Any = None

    def next_step(self, text: str) -> str:
        if self.born and not self.living:
            self.generation, self.born = self.generation + 1, 0
        self.born, self.living = self.born + 1, self.living + 1
        return spell_step(text, self.generation, self.born - 1)


class Named:
    """A node that has a name."""

    __slots__ = (
        "aliases",
        "built_by",
        "families",
        "family",
        "first_components",
        "has_moved",
        "key",
        "name",
        "path",
    )

    def __init__(self, name: str, path: NodePath, family: Family | None = None) -> None:
        self.name, self.path, self.key, self.family = name, path, path.get_key(), family
        # The families of the node's children, by their text.
        self.families: dict[str, Family] | None = None
        # If the node has moved, the siblings that come before it may have no name yet.
        self.has_moved = True
        # The names that the node has in a run which named it sooner or later than this run did.
        self.aliases: tuple[str, ...] = ()
        # For a GameObject, the spawn whose kind made it. That spawn may have been removed since.
        self.built_by: Spawn | None = None
        # The attachments that a kind gave the node.
        self.first_components: tuple[Any, ...] = ()

    def has_had_child(self, text: str, generation: int, place: int) -> bool:
        """Whether this step has been given to a child, which may have been removed since."""
        family = (self.families or {}).get(text)
        return family is not None and (generation, place) < (family.generation, family.born)


class Spawn(Named):
    """A node that a kind's function can build again."""

    __slots__ = (
        "age",
        "args",
        "as_built",
        "built",
        "inner",
        "is_shared",
        "kind",
        "kwargs",
        "last_age",
        "outer",
    )
    age: int
    """The age that the next attached component would get, at the moment its kind was called."""
    last_age: int
    """The same age, at the moment its kind returned."""
    kind: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outer: Spawn | None
    """The spawn whose kind spawned this one, and so will again."""
    inner: tuple[Spawn, ...]
    built: tuple[str, ...]
    """The names of the GameObjects that its kind made, apart from its own and the inner spawns'."""
    is_shared: bool
    as_built: Any
    """The `BuiltNodes` of a spawn that has no outer one, and otherwise None."""


def escaped(text: str) -> str:
    """A node's own name as a step. DirectGui's running numbers differ from run to run."""
    if _SIGNS.search(text):
        text = re.sub(r"(?<=-pg)\d+", "", text).translate(_ESCAPES)
    return text or "%"


def spell_step(text: str, generation: int, place: int) -> str:
    """The reverse of `parts_of`."""
    step = f"{text}~{place}" if place else text
    return f"{step}^{generation}" if generation else step


def parts_of(step: str) -> tuple[str, int, int]:
    """A step's text, its generation, and its place among the namesakes."""
    text, place, generation = _STEP.fullmatch(step).groups()  # type: ignore[union-attr]
    return text, int(generation or 0), int(place or 0)


def head_of(name: str) -> str:
    """The name of the outermost spawn in a name. Empty for a node that no spawn built."""
    return _HEAD.match(name)[0]  # type: ignore[index]

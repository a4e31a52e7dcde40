"""Gives a scene's nodes their names, and finds a node by its name.

A node is named after the place where it was built, when a name is first needed. The name then
follows the node, so each call that would move, rename or remove it names it first: see `changes`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from panda3d.core import NodePath, WeakNodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import brief

from .._graph.links import ancestor_of, is_empty, was_removed
from .._graph.mirror import Mirror
from .._objects.game_object import GameObject
from .records import GONE, Family, Named, Spawn, escaped, head_of, parts_of, spell_step

STAND_IN = "a removed node"
_MOST_REMEMBERED, _MOST_STEPS = 32_768, 200


class NoSuchNode(AddressError):
    """The scene has had no such node. `missing` names the highest node that is not there."""

    def __init__(self, name: str, missing: str) -> None:
        super().__init__(f"There is no node {brief(name)} here. Load it on both ends, or spawn it.")
        self.missing = missing


class Building:
    """A spawn whose kind is running."""

    __slots__ = ("families", "game_objects", "inner", "name", "placed")

    def __init__(self, name: str) -> None:
        self.name = name
        # The nodes that the kind has put into the scene, by key.
        self.placed: dict[int, NodePath] = {}
        self.families: dict[str, Family] = {}
        self.game_objects: list[GameObject] = []
        self.inner: list[Spawn] = []


class Names:
    """The names of one scene's nodes. Runs or machines that build alike give the same names."""

    def __init__(self, mirror: Mirror, mask_text: Callable[[str], str] = str) -> None:
        """`mask_text` takes out of a node's own name what differs from run to run."""
        self.mirror, self._mask_text = mirror, mask_text
        self.by_key: dict[int, Named] = {}
        self.by_name: dict[str, Named] = {}
        self.building: list[Building] = []
        self.on_name_ended: list[Callable[[Named], object]] = []
        # Stands for the parent of each root.
        self._above_roots = Named("", NodePath())
        # The keys of removed nodes. When the first set is full, it replaces the second.
        self._removed: tuple[set[int], set[int]] = set(), set()
        # Each family whose nodes have all been removed, as its table and its text, oldest first.
        self._empty_families: deque[tuple[dict[str, Family], str]] = deque()
        # On a guest, the generation that each family has on the host.
        self._generations: dict[str, int] = {}
        # While a guest catches up, a level that it loads again is still the host's present level.
        self.is_catching_up = False
        self._sweep_at = 1024

    def name_of(self, node: NodePath | GameObject) -> str:
        """A node's name, or GONE if it is removed. Raises AddressError if nobody could find it."""
        if isinstance(node, GameObject):
            if (known := self.by_key.get(node._id)) is not None:
                return known.name
            node = node._key
        elif is_empty(node):
            if was_removed(node):
                return GONE
            raise AddressError("It holds an empty NodePath, as `find` gives when nothing matches.")
        known = self.by_key.get(NodePath.get_key(node)) or self.record_of(ancestor_of(node, 0))
        return GONE if known is None else known.name

    def record_of(self, path: NodePath) -> Named | None:
        """A node's record, or None if it is removed. Names it and its ancestors if need be."""
        unnamed: list[NodePath] = []
        parent: Named | None = None
        while path and (parent := self.by_key.get(path.get_key())) is None:
            if self.is_removed(path):
                return None
            unnamed.append(path)
            path = path.get_parent()
        if parent is None and (top := unnamed[-1]) not in self.mirror.links:
            if top.name == STAND_IN:
                return None
            if not self.building:
                raise AddressError(
                    f"{unnamed[0]} is not in the scene, so no other run or machine could find it. "
                    "Put it under render, or make it with spawn."
                )
        parent = parent or self._above_roots
        for path in reversed(unnamed):
            key = path.get_key()
            if parent is self._above_roots and self.building and key not in self.mirror.roots:
                self.building[-1].placed[key] = path
            self._name_children(parent, key, "" if parent.name else escaped(self.text_of(path)))
            parent = self.by_key.get(key) or self._assign_name(path, parent)
        return parent

    def name_new_children(self, parent: Named) -> None:
        """Name the unnamed children at the end of a node's list, where new children usually are."""
        by_key, path, new = self.by_key, parent.path, []
        if parent.families is None and head_of(parent.name):
            # All that a kind built is named at once, so that a load gives the same names.
            self._assign_names([*path.get_children(), *path.get_stashed_children()], parent)
        for index in reversed(range(path.get_num_children() if path else 0)):
            child = path.get_child(index)
            if (known := by_key.get(child.get_key())) is None:
                new.append(child)
            elif not known.has_moved:
                break
            else:
                known.has_moved = False
        self._assign_names(reversed(new), parent)

    def _name_children(
        self, parent: Named, wanted: int | str, text: str, is_quick: bool = False
    ) -> None:
        """Name a node's children, the likeliest first, until the `wanted` key or name is known."""
        self.name_new_children(parent)
        if wanted not in self.by_key and wanted not in self.by_name and not is_quick:
            if path := parent.path:
                rest = self._newly_stashed(path, wanted)
                rest = rest or [*path.get_children(), *path.get_stashed_children()]
            else:
                tops = [link._key.get_ancestor(0) for link in self.mirror.tops()]
                rest = [top for top in tops if escaped(self.text_of(top)) == text]
            self._assign_names(rest, parent)

    def _newly_stashed(self, path: NodePath, wanted: int | str) -> list[NodePath]:
        """The unnamed stashed children at the end of the list, if they include the wanted key."""
        node, new = path.node(), []
        for index in reversed(range(node.get_num_stashed())):
            if (child := NodePath(path, node.get_stashed(index))).get_key() in self.by_key:
                break
            new.append(child)
        return new[::-1] if any(child.get_key() == wanted for child in new) else []

    def _assign_names(self, paths: Iterable[NodePath], parent: Named) -> None:
        for path in paths:
            if path.get_key() not in self.by_key and not self.is_removed(path):
                self._assign_name(path, parent).has_moved = False

    def _assign_name(self, path: NodePath, parent: Named) -> Named:
        for building in self.building:
            is_inside = parent.name.partition("/")[0].startswith(building.name + "+")
            if path.get_key() in building.placed and not is_inside:
                return self.assign_name_in(building, path)
        if parent.families is None:
            parent.families = {}
        return self._add(path, parent.name and parent.name + "/", parent.families)

    def name_as(self, path: NodePath, parent: Named, text: str) -> None:
        """Name a node after the parent and the text that it had, unless it has a name."""
        if path.get_key() not in self.by_key and not self.is_removed(path):
            parent.families = parent.families or {}
            self._add(path, parent.name + "/", parent.families, self._mask_text(text))

    def assign_name_in(self, building: Building, path: NodePath) -> Named:
        return self._add(path, building.name + "+", building.families)

    def next_name_in(self, building: Building, sign: str, text: str) -> str:
        """The name of the next inner spawn (`#`) or other part (`+`) that a kind builds."""
        text = escaped(text)
        family = building.families.setdefault(text if sign == "+" else sign + text, Family())
        return building.name + sign + family.next_step(text)

    def text_of(self, path: NodePath) -> str:
        try:
            return self._mask_text(path.name)
        except UnicodeDecodeError:  # An old model file may have a name that is not UTF-8.
            return "?"

    def _add(
        self, path: NodePath, prefix: str, families: dict[str, Family], text: str | None = None
    ) -> Named:
        text = escaped(self.text_of(path) if text is None else text)
        if (family := families.get(text)) is None:
            family = families[text] = Family(self._generations.get(prefix + text, 0))
        named = Named(prefix + family.next_step(text), path, family)
        self.by_key[named.key] = self.by_name[named.name] = named
        return named

    def find(self, name: str, is_quick: bool = False) -> NodePath | None:
        """A name's node, or None if it is removed. Raises NoSuchNode if there never was one.

        With `is_quick`, the search may overlook a stashed node.
        """
        known = self.by_name.get(name) or self._search(name, is_quick)
        return None if known is None else known.path.get_ancestor(0)

    def _search(self, name: str, is_quick: bool) -> Named | None:
        """Go down from the lowest known node in a name, and name the children on the way."""
        steps = name.split("/", _MOST_STEPS)
        parent, known_steps = self._lowest_known(steps)
        if name == GONE or (name[0] in "#@" and not known_steps):
            return None
        for step in steps[known_steps:]:
            whole = f"{parent.name}/{step}" if parent.name else step
            if whole not in self.by_name:
                text, generation, place = parts_of(step)
                if not parent.has_had_child(text, generation, place):
                    is_root = parent is self._above_roots
                    self._name_children(parent, whole, text, is_quick and not is_root)
                if whole not in self.by_name:
                    on_host = self._generations.get(whole[: -len(step)] + text, 0)
                    if parent.has_had_child(text, generation, place) or generation < on_host:
                        return None
                    raise NoSuchNode(name, whole)
            parent = self.by_name[whole]
        return parent

    def find_latest(self, name: str) -> NodePath | None:
        """For a name from another run, in which a level may have been built more or less often."""
        parent = self._above_roots
        for step in name.split("/", _MOST_STEPS):
            text, _, place = parts_of(step)
            stem = f"{parent.name}/{text}" if parent.name else text
            whole = spell_step(stem, 0, place)
            if whole not in self.by_name:
                self._name_children(parent, whole, text)
                if family := (parent.families or {}).get(text):
                    whole = spell_step(stem, family.generation, place)
                if whole not in self.by_name:
                    return None
            parent = self.by_name[whole]
        return parent.path.get_ancestor(0)

    def _lowest_known(self, steps: list[str]) -> tuple[Named, int]:
        """The lowest ancestor in a name that has a record, and how many steps lead to it."""
        for count in range(len(steps) - 1, 0, -1):
            if (known := self.by_name.get("/".join(steps[:count]))) is not None:
                return known, count
        return self._above_roots, 0

    def is_removed(self, path: NodePath) -> bool:
        key = path.get_key()
        return key in self._removed[0] or key in self._removed[1]

    def mark_removed(self, key: int) -> None:
        """End a removed node's name, and remember for a while not to name the node again."""
        newer = self._removed[0]
        newer.add(key)
        if len(newer) > _MOST_REMEMBERED:
            self._removed = set(), newer
        if (named := self.by_key.pop(key, None)) is not None:
            self._forget(named)

    def unmark_removed(self, key: int) -> None:
        """A node that was removed is in use again, through another NodePath. It counts as new."""
        for keys in self._removed:
            keys.discard(key)

    def _forget(self, named: Named) -> None:
        del self.by_name[named.name]
        for alias in named.aliases:
            del self.by_name[alias]
        if (family := named.family) is not None:
            family.living -= 1
            if not family.living:
                self._note_empty_family(named.name)
                if self._generations or self.is_catching_up:
                    self._take_hosts_generation(named.name, family)
        for callback in self.on_name_ended:
            callback(named)

    def _take_hosts_generation(self, name: str, family: Family) -> None:
        generation = self._generations.get(parts_of(name)[0], 0)
        if self.is_catching_up or generation > family.generation:
            family.generation, family.born = generation, 0

    def _note_empty_family(self, name: str) -> None:
        """Forget the oldest empty families, or bullets with numbered names would fill memory."""
        above, _, step = name.rpartition("/")
        if (parent := self.by_name.get(above)) is not None and parent.families:
            self._empty_families.append((parent.families, parts_of(step)[0]))
        if len(self._empty_families) > _MOST_REMEMBERED:
            families, text = self._empty_families.popleft()
            if (family := families.get(text)) and not (family.living or family.generation):
                del families[text]

    def sweep(self) -> None:
        """Now and then, let go of the branches that the game has detached and dropped."""
        if len(self.by_key) < self._sweep_at:
            return
        # Our own paths keep such a branch alive. So drop them, and see whether its top survives.
        links = self.mirror.links
        loose = [
            (named, WeakNodePath(named.path.get_top()), WeakNodePath(named.path), named.path.node())
            for named in self.by_key.values()
            if named.path.get_top() not in links
        ]
        for named, *_ in loose:
            named.path = NodePath()
            del self.by_key[named.key]
        for named, top, path, node in loose:
            is_dropped = top.was_deleted()
            named.path = NodePath.any_path(node) if path.was_deleted() else path.get_node_path()
            if is_dropped:
                self._forget(named)
            else:
                named.key = named.path.get_key()
                self.by_key[named.key] = named
        self._sweep_at = max(1024, 2 * len(self.by_key))

    def generations(self) -> dict[str, int]:
        """How often each family that is not spawned has died out and come again."""
        return {
            f"{parent.name}/{text}": generation
            for parent in self.by_key.values()
            for text, family in (parent.families or {}).items()
            if (generation := family.generation + (family.born and not family.living))
        }

    def adopt_generations(self, generations: dict[str, int], renames: bool = True) -> None:
        """Number a guest's level as the host does, for whom it may be the third to be built.

        Without `renames`, only the levels that are built from now on get the host's numbers.
        """
        self._generations = generations
        for parent in sorted(self.by_key.values(), key=lambda named: len(named.name)):
            for text, family in (parent.families or {}).items():
                generation = generations.get(f"{parent.name}/{text}", 0)
                if not family.living:
                    family.generation, family.born = generation, 0
                elif renames and generation != family.generation:
                    self.renumber(f"{parent.name}/{text}", family, generation)

    def renumber(self, stem: str, family: Family, generation: int) -> None:
        for place in range(family.born):
            self.rename(
                spell_step(stem, family.generation, place), spell_step(stem, generation, place)
            )
        family.generation = generation

    def rename(self, old: str, new: str) -> None:
        """Change a node's name, and the names of all the nodes that were built below it."""
        if (top := self.by_name.get(old)) is None or top.name != old:
            return
        below = (
            [name for name in self.by_name if name.startswith(old + "/")] if top.families else []
        )
        for name in (old, *below):
            named, renamed = self.by_name.pop(name), new + name[len(old) :]
            self.by_name[renamed] = named
            named.aliases = tuple(renamed if each == name else each for each in named.aliases)
            if named.name == name:
                named.name = renamed

    def end_generation(self, stem: str, generation: int) -> None:
        """Note on a guest that the host has removed a whole generation of `parent/text`."""
        above, _, text = stem.rpartition("/")
        if (parent := self.by_name.get(above)) is not None:
            generations, stem = self._generations, f"{parent.name}/{text}"
            generations[stem] = max(generations.pop(stem, 0), generation + 1)
            if len(generations) > 2 * _MOST_REMEMBERED:
                del generations[next(iter(generations))]
            if (family := (parent.families or {}).get(text)) and not family.living:
                self._take_hosts_generation(stem, family)

    def clear(self) -> None:
        self.by_key.clear()
        self.by_name.clear()
        self._empty_families.clear()

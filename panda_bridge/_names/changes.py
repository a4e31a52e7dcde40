"""Has a node named before it is moved, renamed or removed, and ends its name with it.

The scene's wrappers call these functions only while names matter: see `Watch.begin`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from threading import get_ident
from typing import Any

from panda3d.core import NodePath

from dxmessaging._for_bridge import do_nothing

from .._base.patching import Method, Patch
from .._graph.links import ancestor_of, is_empty
from .names import Names
from .records import Named, Spawn

watches: list[Watch] = []
"""Those that are on."""


class Watch:
    """One scene's share of the wrappers."""

    def __init__(self, names: Names) -> None:
        self.names, self._mirror = names, names.mirror
        self.is_on = False
        self.has_plain_spawns = False  # whether any spawn has been no GameObject
        self.on_begin: Callable[[], object] = do_nothing
        self.before_change: Callable[[Named, bool], object] = do_nothing
        # A node's place is the one that it has after the frame in which it is built. So it does not
        # matter how a level was put together, nor whether that was seen.
        self._new: dict[int, NodePath] = {}
        self._spawned: set[int] = set()  # those of them that have their place, from a kind
        self._leaving: list[NodePath] = []  # the nodes whose removal has had to wait

    def begin(self) -> None:
        """For a recording, sharing, a save, or a spawn with parts. It lasts as the scene does."""
        if not self.is_on:
            self.on_begin()
            _PATCH.acquire()
            watches.append(self)
            self.is_on = True

    def close(self) -> None:
        if self.is_on:
            self.is_on = False
            watches.remove(self)
            _PATCH.release()
            self._new.clear()
        self.names.clear()

    def next_frame(self) -> None:
        if self.is_on:
            self._new.clear()
            self._spawned.clear()
            leaving, self._leaving = self._leaving, []
            for path in leaving:
                self.removed(path)
            self.names.sweep()

    def entering(self, path: NodePath) -> None:
        self._new[key := path.get_key()] = path
        if self.names.building:
            self.names.building[-1].placed[key] = path

    def settle(self, keys: Iterable[int]) -> None:
        """A kind has returned, and a load or another machine will build its nodes as they are."""
        self._spawned.update(keys)

    def _is_being_built(self, path: NodePath) -> bool:
        for key in map(NodePath.get_key, path.get_ancestors()):
            if key in self._new and key not in self._spawned:
                return True
            if not self.names.building and type(self.names.by_key.get(key)) is Spawn:
                break
        return False

    def _is_in_scene(self, path: NodePath) -> bool:
        return path.get_top().get_key() in self._mirror.roots

    def changing(self, path: NodePath, is_back: bool = True) -> bool:
        """Returns whether it is coming from outside the scene."""
        names = self.names
        if (named := names.by_key.get(path.get_key())) is None:
            if not self._is_in_scene(path):
                if is_back and names.is_removed(path.get_top()):
                    for key in _keys_below(path):
                        names.unmark_removed(key)
                return True
            link = self._mirror.links.get(path)
            is_settled = link is not None and (link._game_object or not is_back)
            is_settled = is_settled and not names.building
            if is_settled or not self._is_being_built(path):
                named = names.record_of(path)
            else:
                self._new[path.get_key()] = path
        elif not is_back and named.family and named.family.living == 1 and path.has_parent():
            # A namesake that is built before this goes is its sibling, asked for or not.
            parent = names.by_key.get(path.get_parent().get_key())
            if parent is not None:
                names.name_new_children(parent)
        if named is not None:
            named.has_moved = True
            self.before_change(named, not is_back)
        return False

    def plain_spawns_below(self, path: NodePath) -> list[NodePath]:
        """The spawns at or below a path that are no GameObjects."""
        found = map(self.names.by_key.get, _keys_below(path))
        links = self._mirror.links
        paths = [named.path for named in found if type(named) is Spawn]
        return [each for each in paths if not (each in links and links[each]._game_object)]

    def removed(self, path: NodePath) -> None:
        if path.has_parent():
            self._leaving.append(path)
            return
        for key in _keys_below(path):
            self._new.pop(key, None)
            self.names.mark_removed(key)


def _keys_below(path: NodePath) -> list[int]:
    node = path.node()
    if not (node.get_num_children() or node.get_num_stashed()):
        return [path.get_key()]
    return [each.get_key() for each in reversed(path.find_all_matches("**;+s"))]


def own_watches() -> list[Watch]:
    thread = get_ident()
    return [watch for watch in watches if watch._mirror.main_thread.ident == thread]


def name_before_a_change(node: NodePath) -> None:
    if not is_empty(node):
        path = ancestor_of(node, 0)
        for watch in own_watches():
            if watch.changing(path):
                watch.entering(path)  # first, since hooks may name it as it enters


def name_before_unstashing(node: NodePath) -> None:
    """Only a load needs that, to tell a kind's namesakes apart. Stored replays rely on the rest."""
    for watch in () if is_empty(node) else own_watches():
        by_key, path = watch.names.by_key, ancestor_of(node, 0)
        above = () if path.get_key() in by_key else map(NodePath.get_key, path.get_ancestors())
        if any(type(by_key.get(key)) is Spawn for key in above):
            watch.changing(path)


def note_new_node(made: NodePath) -> NodePath:
    for watch in watches:
        if made and watch._mirror.main_thread.ident == get_ident():
            watch.entering(made.get_ancestor(0))
    return made


def _renames(original: Method) -> Method:
    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        name_before_a_change(self)
        return original(self, *args, **kwargs)

    return wrapper


def _renames_by_property(original: Any) -> Any:
    return property(original.__get__, _renames(original.__set__))


def _copies(original: Method) -> Method:
    def wrapper(self: NodePath, /, *args: Any, **kwargs: Any) -> object:
        return note_new_node(original(self, *args, **kwargs))

    return wrapper


# The methods that only names need. The scene's own wrappers cover the rest.
_PATCH = Patch(
    [
        (NodePath, "set_name", _renames),
        (NodePath, "name", _renames_by_property),
        (NodePath, "copy_to", _copies),
    ]
)

"""The paths that scenes care about, and the index that lets a wrapper dismiss all others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Protocol

from panda3d.core import NodePath, PandaNode

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from .mirror import Mirror

    G = TypeVar("G", default=Any)
else:
    from typing import TypeVar

    G = TypeVar("G")  # the GameObject, of which the graph knows nothing

# Called unbound, because a NodePath subclass may have attributes with these names.
node_of = NodePath.node
is_empty = NodePath.is_empty
ancestor_of = NodePath.get_ancestor  # with 0, the fastest way to copy a NodePath

address_of: Callable[[object], int] = attrgetter("this")  # the C++ object behind a wrapper


def was_removed(path: NodePath) -> bool:
    """Whether this is the very NodePath that `remove_node` emptied."""
    return NodePath.get_error_type(path) == NodePath.ET_removed


class Follower(Protocol):
    """Something other than a GameObject that shares the fate of a node."""

    def node_moved(self, active: bool) -> None:
        """The node has entered the scene, or left it."""

    def node_removed(self) -> None:
        """The node is being removed, and is followed no longer."""


class Link(Generic[G]):
    """One path in one scene's mirror of the graph. `path` is private: users only get copies."""

    __slots__ = (
        "active",
        "children",
        "followers",
        "game_object",
        "had_game_object",
        "mirror",
        "node",
        "parent",
        "path",
        "stashed",
    )

    def __init__(self, mirror: Mirror[G], path: NodePath, parent: Link[G] | None) -> None:
        self.mirror = mirror
        self.path = path
        self.node: PandaNode = path.node()
        self.parent = parent
        self.stashed: bool = parent is not None and parent.node.find_stashed(self.node) >= 0
        self.active: bool = parent is not None and parent.active and not self.stashed
        self.children: dict[Link[G], None] | None = None
        self.game_object: G | None = None
        self.had_game_object = False
        self.followers: dict[Follower, None] | None = None

    def is_stale(self) -> bool:
        """Whether the engine's graph has changed here since the mirror last looked."""
        path, parent, node = self.path, self.parent, self.node
        if parent is None:
            return path.has_parent() or path.node() != node
        return (
            path.get_parent() != parent.path
            or path.node() != node
            or (parent.node.find_stashed(node) >= 0) is not self.stashed
        )

    def descend(self) -> list[Link[G]]:
        """This link and all below it, parents first and siblings in order of arrival."""
        return self._walk(reversed)

    def ascend(self) -> list[Link[G]]:
        """This link and all below it, children first and siblings in order of arrival."""
        return self._walk(iter)[::-1]

    def _walk(self, push_order: Callable[[dict[Link, None]], Iterable[Link]]) -> list[Link]:
        found, stack = [], [self]
        while stack:
            link = stack.pop()
            found.append(link)
            if link.children:
                stack += push_order(link.children)
        return found


# A node that is instanced, or is in several scenes, has several links. They are grouped by parent
# node, because a change to one edge of the graph can only move the paths that use that edge.
_ByParent = dict[PandaNode | None, dict[Link, None]]
watched: dict[PandaNode, Link | _ByParent] = {}
_filed_under: dict[Link, PandaNode | None] = {}


def watch(link: Link) -> None:
    held = watched.setdefault(link.node, link)
    if held is link:
        return
    if isinstance(held, Link):
        first, held = held, {}
        _file(held, first)
        watched[link.node] = held
    _file(held, link)


def _file(groups: _ByParent, link: Link) -> None:
    parent = _filed_under[link] = link.parent.path.node() if link.parent else None
    groups.setdefault(parent, {})[link] = None


def unwatch(link: Link) -> None:
    held = watched[link.node]
    if not isinstance(held, Link):
        parent = _filed_under.pop(link)
        del held[parent][link]
        if not held[parent]:
            del held[parent]
        if held:
            return
    del watched[link.node]


def links_of(node: PandaNode, parents: Iterable[PandaNode | None] | None = None) -> list[Link]:
    """A node's links: all, or at least those under one of `parents` (None is no parent)."""
    held = watched.get(node)
    if held is None:
        return []
    if isinstance(held, Link):
        return [held]
    groups = list(held.values()) if parents is None else [held.get(p, {}) for p in parents]
    return [link for group in groups for link in list(group)]


def links_cut_with(path: NodePath) -> list[Link]:
    """The path's links, and those of the other instances that hang from the same edge."""
    node = path.node()
    parent = parent_node(path)
    return [
        link
        for link in links_of(node, (parent,))
        if link.path == path or (parent is not None and parent_node(link.path) == parent)
    ]


def parent_node(path: NodePath) -> PandaNode | None:
    parent = NodePath.get_parent(path)
    return parent.node() if parent else None

"""The paths that scenes care about, and the index that lets a wrapper dismiss all others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from panda3d.core import NodePath, PandaNode

from dxmessaging._for_bridge import UNSETTLED
from dxmessaging.engine import Place

from .._base.life import ALIVE, BARE, DYING, Life

if TYPE_CHECKING:
    from .mirror import Mirror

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


class Tie(Follower, Protocol):
    """A follower as a link holds it. `link` is kept up to date."""

    link: Any


class Link(Place):
    """The one record of a path in one scene: its place in the graph, and its address on the bus.

    GameObject is its subclass, so all names are private. So is `_key`, the NodePath, of which users
    only get copies.
    """

    __slots__ = (
        "_children",
        "_engine_node",
        "_followers",
        "_id",
        "_in_scene",
        "_life",
        "_matches",
        "_mirror",
        "_parent",
        "_stashed",
    )
    _key: NodePath

    def __init__(self, mirror: Any, path: NodePath, parent: Any) -> None:
        """Only the scene makes one."""
        self._key, self._members, self._plans = path, (), UNSETTLED  # `Place.__init__`, inlined
        self._entries = self._news = self._kind = None
        self._mirror: Mirror = mirror
        self._id: int = path.get_key()
        self._engine_node: PandaNode = path.node()
        self._parent: Link | None = parent
        self._stashed: bool = (
            parent is not None and parent._engine_node.find_stashed(self._engine_node) >= 0
        )
        self._in_scene: bool = parent is not None and parent._in_scene and not self._stashed
        self._life: Life = BARE
        self._children: dict[int, Link] | None = None
        self._followers: dict[Tie, None] | None = None
        # A `StandingIndex` caches here which patterns this link's children match.
        self._matches: dict[object, Any] | None = None

    @property
    def _game_object(self) -> Any:
        """This link while it is a live or dying GameObject, or else None."""
        return self if self._life is ALIVE or self._life is DYING else None

    def _shown(self, registry: object) -> NodePath:
        return self._key.get_ancestor(0)

    def _is_stale(self) -> bool:
        """Whether the engine's graph has changed here since the mirror last looked."""
        path, parent, node = self._key, self._parent, self._engine_node
        if parent is None:
            return path.has_parent() or path.node() != node
        return (
            path.get_parent() != parent._key
            or path.node() != node
            or (parent._engine_node.find_stashed(node) >= 0) is not self._stashed
        )

    def _parents_first(self) -> list[Link]:
        """This link and all below it, parents first and siblings in order of arrival."""
        return self._walk(reversed)

    def _children_first(self) -> list[Link]:
        """This link and all below it, children first and siblings in order of arrival."""
        return self._walk(iter)[::-1]

    def _walk(self, push_order: Callable[[Any], Iterable[Link]]) -> list[Link]:
        found, stack = [], [self]
        while stack:
            link = stack.pop()
            found.append(link)
            if link._children:
                stack += push_order(link._children.values())
        return found


# A node that is instanced, or is in several scenes, has several links. They are grouped by parent
# node, because a change to one edge of the graph can only move the paths that use that edge.
_ByParent = dict[PandaNode | None, dict[Link, None]]
watched: dict[PandaNode, Link | _ByParent] = {}
_filed_under: dict[Link, PandaNode | None] = {}


def watch(link: Link) -> None:
    held = watched.setdefault(link._engine_node, link)
    if held is link:
        return
    if not isinstance(held, dict):
        first, held = held, {}
        _file(held, first)
        watched[link._engine_node] = held
    _file(held, link)


def _file(groups: _ByParent, link: Link) -> None:
    parent = _filed_under[link] = link._parent._key.node() if link._parent else None
    groups.setdefault(parent, {})[link] = None


def unwatch(link: Link) -> None:
    held = watched[link._engine_node]
    if isinstance(held, dict):
        parent = _filed_under.pop(link)
        del held[parent][link]
        if not held[parent]:
            del held[parent]
        if held:
            return
    del watched[link._engine_node]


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
        if link._key == path or (parent is not None and parent_node(link._key) == parent)
    ]


def parent_node(path: NodePath) -> PandaNode | None:
    parent = NodePath.get_parent(path)
    return parent.node() if parent else None

"""A scene's copy of the part of the graph that leads to its GameObjects. It runs no user code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from threading import RLock

from panda3d.core import NodePath

from dxmessaging._for_bridge import do_nothing

from .._base.life import ALIVE, BARE, DEAD, DYING, VACATED
from .._base.main_thread import MainThread
from .links import Link, Tie, ancestor_of, unwatch, watch, watched
from .namesakes import forget_numbers, note_move


class Mirror:
    """The links of one scene, each with whether it is in the scene now. Most tables go by `_id`."""

    def __init__(self, main_thread: MainThread, link_type: type[Link]) -> None:
        self.main_thread = main_thread
        self.links: dict[NodePath, Link] = {}
        self.roots: dict[int, Link] = {}
        self.departed: dict[int, Link] = {}  # the parent that each leaving link has just left
        self.moves = 0  # goes up whenever a link may have moved
        # The paths that another thread has used as addresses, and that still need a link.
        self.strays: set[NodePath] = set()
        self.lock = RLock()  # replaced by the bus's, so that no thread registers on a dropped link
        self._link_type = link_type
        self._tops: dict[int, Link] = {}
        self.on_detach: Callable[[Link], object] = do_nothing
        """Is given the top of a branch that has been detached."""
        self.on_moved: Callable[[list[Link]], object] = do_nothing
        """Is given the tops of the branches that have moved, after their hooks have run."""
        self.on_stray: Callable[[Link], object] = do_nothing
        """Is given the new link of a path in `strays`."""

    def link(self, path: NodePath) -> Link:
        """The link for a plain NodePath, made along with its ancestors' if need be."""
        links = self.links
        if (link := links.get(path)) is not None:
            return link
        if (parent := links.get(path.get_parent())) is None:
            for step in self._nearest(path)[1][:0:-1]:
                parent = self.link(step) if step.has_parent() else self._add(step, None)
        return self._add(path.get_ancestor(0), parent)

    def _add(self, path: NodePath, parent: Link | None) -> Link:
        link = self.links[path] = self._link_type(self, path, parent)
        if watched.setdefault(link._engine_node, link) is not link:
            watch(link)
        if parent is None or parent._children is None:
            self._siblings_under(parent)[link._id] = link
        else:
            parent._children[link._id] = link
        if self.strays and path in self.strays:
            self.on_stray(link)
        return link

    def _siblings_under(self, parent: Link | None) -> dict[int, Link]:
        if parent is None:
            return self._tops
        if parent._children is None:
            parent._children = {}
        return parent._children

    def tops(self) -> list[Link]:
        """The links with no parent: roots, and the heads of detached branches."""
        return list(self._tops.values())

    def at_or_above(self, path: NodePath) -> Link | None:
        """The nearest link that the mirror has."""
        link = self.links.get(path)
        while link is None and (path := path.get_parent()):
            link = self.links.get(path)
        return link

    def peek(self, path: NodePath) -> Link:
        """A link for looking upwards from any path. The mirror does not keep it."""
        found = self.links.get(path)
        if found is not None:
            return found
        link, missing = self._nearest(path)
        for step in missing[:0:-1]:
            link = Link(self, step, link)
        return Link(self, missing[0], link)

    def _nearest(self, path: NodePath) -> tuple[Link | None, list[NodePath]]:
        """The nearest link above a path that has none, and the paths between, lowest first."""
        missing = [ancestor_of(path, 0)]
        while parent := missing[-1].get_parent():
            link = self.links.get(parent)
            if link is not None:
                return link, missing
            missing.append(parent)
        return None, missing

    def retire(self, link: Link) -> None:
        """Drop a destroyed GameObject's link. If its path is still needed, that gets a new one."""
        if not (link._children or link._followers or link._id in self.roots):
            return self._drop(link)
        successor = self.links[link._key] = self._link_type(self, link._key, None)
        successor._life = VACATED if link._life is DEAD else BARE
        successor._engine_node, successor._parent = link._engine_node, link._parent
        successor._stashed, successor._in_scene = link._stashed, link._in_scene
        successor._children, successor._followers = link._children, link._followers
        link._children = link._followers = None
        unwatch(link)
        watch(successor)
        self._siblings_under(successor._parent)[successor._id] = successor
        if successor._id in self.roots:
            self.roots[successor._id] = successor
        for child in successor._children.values() if successor._children else ():
            child._parent = successor
        for tie in successor._followers or ():
            tie.link = successor

    def prune(self, link: Link | None) -> None:
        """Drop a link, and then its ancestors, if nothing needs them."""
        if link is not None and not link._children:
            with self.lock:
                if self._is_idle(link) and self.links.get(link._key) is link:
                    self._drop(link)

    def _is_idle(self, link: Link) -> bool:
        return not (
            link._children
            or link._life is ALIVE
            or link._life is DYING
            or link._followers
            or link._id in self.roots
            or link._entries
            or link._news
        )

    def _drop(self, link: Link) -> None:
        while True:
            del self.links[link._key]
            unwatch(link)
            parent = link._parent
            del (parent._children if parent and parent._children else self._tops)[link._id]
            if parent is None or parent._children or not self._is_idle(parent):
                return
            link = parent

    def follow(self, path: NodePath, tie: Tie) -> None:
        link = tie.link = self.link(path)
        if link._followers is None:
            link._followers = {}
        link._followers[tie] = None

    def unfollow(self, tie: Tie) -> None:
        if tie.link._followers:
            tie.link._followers.pop(tie, None)
        self.prune(self.links.get(tie.link._key))

    def refresh(self, links: Iterable[Link]) -> list[Link]:
        """Read these paths from the engine again. Returns the links that have entered or left."""
        self.moves += 1
        pending = list(links)
        moved = []
        left: list[Link | None] = []
        while pending:
            if (link := self.links.get(pending.pop()._key)) is not None:
                note_move(link)
                moved.append(link)
                left.append(link._parent)
                pending += self._relink(link)
        changed = []
        for link in reversed(moved):
            stack = [link]
            while stack:
                step = stack.pop()
                parent = step._parent
                active = step._id in self.roots or (
                    parent is not None and parent._in_scene and not step._stashed
                )
                if active is not step._in_scene:
                    step._in_scene = active
                    changed.append(step)
                    if step._children:
                        stack += reversed(step._children.values())
        for parent in left:
            self.prune(parent)
        return changed

    def _relink(self, link: Link) -> list[Link]:
        """Move a link to where its path now is. Returns links to do first if it has to wait."""
        old, above = link._parent, link._key.get_parent()
        node = link._key.node()
        parent = self.link(above) if above else None
        waits: list[Link] = []
        if parent is not old and link._children:
            # After a change that was not seen, the new parent may still be mirrored below it.
            chain, step = [], parent
            while step is not None and step is not link:
                chain.append(step)
                step = step._parent
            if step is link:
                waits, parent = [link, *chain], None
        if parent is not old or node != link._engine_node:
            unwatch(link)
            if parent is not old:
                del self._siblings_under(old)[link._id]
                if old is not None and link._in_scene:
                    self.departed[link._id] = old
                self._siblings_under(parent)[link._id] = link
            replaced = node != link._engine_node
            link._engine_node, link._parent = node, parent
            watch(link)
            for child in link._children.values() if replaced and link._children else ():
                unwatch(child)  # it is filed by its parent's node
                watch(child)
        link._stashed = parent is not None and above.node().find_stashed(node) >= 0
        return waits

    def clear(self) -> None:
        for link in self.links.values():
            unwatch(link)
            link._children = None
        self.links.clear()
        self.roots.clear()
        self.departed.clear()
        self._tops.clear()
        forget_numbers()

"""A scene's copy of the part of the graph that leads to its GameObjects. It runs no user code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic

from panda3d.core import NodePath

from .._base.main_thread import MainThread
from .links import Follower, G, Link, ancestor_of, unwatch, watch


class Mirror(Generic[G]):
    """The links of one scene, each with whether it is in the scene now."""

    def __init__(self, main_thread: MainThread) -> None:
        self.main_thread = main_thread
        self.links: dict[NodePath, Link[G]] = {}
        self.roots: dict[Link, None] = {}
        self.departed: dict[Link, Link] = {}  # the parent that each leaving link has just left
        self.moves = 0  # goes up whenever a link may have moved
        self._tops: dict[Link[G], None] = {}
        self.on_detach: Callable[[Link[G]], object] = id  # given the top of the branch

    def link(self, path: NodePath) -> Link[G]:
        """The link for a plain NodePath, made along with its ancestors' if need be."""
        found = self.links.get(path)
        if found is not None:
            return found
        parent = self.links.get(path.get_parent())
        if parent is None:
            parent, missing = self._nearest(path)
            for step in missing[:0:-1]:
                parent = self._add(step, parent)
        return self._add(ancestor_of(path, 0), parent)

    def _add(self, path: NodePath, parent: Link | None) -> Link[G]:
        link = self.links[path] = Link(self, path, parent)
        watch(link)
        self._adopt(parent, link)
        return link

    def tops(self) -> list[Link[G]]:
        """The links with no parent: roots, and the heads of detached branches."""
        return list(self._tops)

    def at_or_above(self, path: NodePath) -> Link[G] | None:
        """The nearest link that the mirror has."""
        link = self.links.get(path)
        while link is None and (path := path.get_parent()):
            link = self.links.get(path)
        return link

    def peek(self, path: NodePath) -> Link[G]:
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

    def prune(self, link: Link | None) -> None:
        """Drop a link, and then its ancestors, if nothing needs them."""
        while (
            link is not None
            and not (link.children or link.game_object or link.followers or link in self.roots)
            and self.links.get(link.path) is link
        ):
            del self.links[link.path]
            unwatch(link)
            parent = link.parent
            del (parent.children if parent and parent.children else self._tops)[link]
            link = parent

    def follow(self, path: NodePath, follower: Follower) -> Link[G]:
        link = self.link(path)
        if link.followers is None:
            link.followers = {}
        link.followers[follower] = None
        return link

    def unfollow(self, link: Link, follower: Follower) -> None:
        if link.followers:
            link.followers.pop(follower, None)
        self.prune(link)

    def refresh(self, links: Iterable[Link]) -> list[Link[G]]:
        """Read these links from the engine again. Returns those whose `active` has changed."""
        self.moves += 1
        pending = list(links)
        moved = []
        left: list[Link | None] = []
        while pending:
            link = pending.pop()
            if self.links.get(link.path) is link:
                moved.append(link)
                left.append(link.parent)
                pending += self._relink(link)
        changed = []
        for link in reversed(moved):
            stack = [link]
            while stack:
                step = stack.pop()
                parent = step.parent
                active = step in self.roots or (
                    parent is not None and parent.active and not step.stashed
                )
                if active is not step.active:
                    step.active = active
                    changed.append(step)
                    if step.children:
                        stack += reversed(step.children)
        for parent in left:
            self.prune(parent)
        return changed

    def _relink(self, link: Link) -> list[Link[G]]:
        """Move a link to where its path now is. Returns links to do first if it has to wait."""
        old, above = link.parent, link.path.get_parent()
        node = link.path.node()
        parent = self.link(above) if above else None
        waits: list[Link] = []
        if parent is not old and link.children:
            # After a change that was not seen, the new parent may still be mirrored below it.
            chain, step = [], parent
            while step is not None and step is not link:
                chain.append(step)
                step = step.parent
            if step is link:
                waits, parent = [link, *chain], None
        if parent is not old or node != link.node:
            unwatch(link)
            if parent is not old:
                del (old.children if old and old.children else self._tops)[link]
                if old is not None and link.active:
                    self.departed[link] = old
                self._adopt(parent, link)
            replaced = node != link.node
            link.node, link.parent = node, parent
            watch(link)
            if replaced:
                for child in link.children or ():
                    unwatch(child)  # it is filed by its parent's node
                    watch(child)
        link.stashed = parent is not None and above.node().find_stashed(node) >= 0
        return waits

    def clear(self) -> None:
        for link in self.links.values():
            unwatch(link)
            link.children = None
        self.links.clear()
        self.roots.clear()
        self.departed.clear()
        self._tops.clear()

    def _adopt(self, parent: Link | None, link: Link) -> None:
        if parent is None:
            self._tops[link] = None
        elif parent.children is None:
            parent.children = {link: None}
        else:
            parent.children[link] = None

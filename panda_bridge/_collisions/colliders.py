"""Keeps colliders out of the physics while their nodes are out of the scene."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from panda3d.core import NodePath

from ..extension import Extension, Scene
from .messages import Contact

Report = Callable[[NodePath, NodePath, Callable[[], list[Contact]]], None]
"""Takes two touching colliders, and a way to read their contacts as the first one feels them."""


class Physics(Protocol):
    """A traverser or a Bullet world, as a watcher uses it."""

    @property
    def address(self) -> int:
        """The engine object's identity."""

    @property
    def collider_types(self) -> tuple[str, ...]:
        """The names of the node types that it can hold."""

    def open(self, scene: Scene, extension: Extension, report: Report) -> None: ...
    def close(self) -> None: ...
    def detect(self) -> None:
        """Report what touches in this frame, unless that has been done."""

    def newcomers(self) -> Iterable[NodePath]:
        """At least the colliders that have been added since this was last asked."""

    def contains(self, collider: NodePath) -> bool: ...
    def take_out(self, collider: NodePath) -> object:
        """Remove a collider, and return what `put_back` and `forget` need."""

    def put_back(self, collider: NodePath, state: Any) -> None: ...
    def forget(self, collider: NodePath, state: Any) -> None:
        """Let go of a collider that was taken out and will not return."""


class Colliders:
    def __init__(self, extension: Extension, physics: Physics) -> None:
        self.extension = extension
        self.physics = physics
        self.members: dict[NodePath, _Member] = {}

    def enrol(self, colliders: Iterable[NodePath]) -> None:
        """Follow colliders, except those that are neither in the scene nor under a GameObject."""
        for path in colliders:
            if member := self.members.get(path):
                if member.parked is not None:  # the game has put it back while its node is away
                    member.node_moved(False)
            elif self.extension.is_known(path):
                member = _Member(self, path.get_ancestor(0))
                self.members[member.path] = member
                member.node_moved(self.extension.follow(path, member))

    def enrol_below(self, top: NodePath) -> None:
        """As a branch leaves, find the colliders that it gained since the last frame."""
        for name in self.physics.collider_types:
            found = (top, *top.find_all_matches(f"**/+{name};+s"))
            self.enrol(p for p in found if p not in self.members and self.physics.contains(p))

    def close(self) -> None:
        for member in list(self.members.values()):
            member.release()


class _Member:
    __slots__ = ("colliders", "parked", "path")

    def __init__(self, colliders: Colliders, path: NodePath) -> None:
        self.colliders = colliders
        self.parked: tuple[object] | None = None
        self.path = path

    def node_moved(self, active: bool) -> None:
        physics, path = self.colliders.physics, self.path
        if active and self.parked is not None:
            (state,), self.parked = self.parked, None
            physics.put_back(path, state)
        elif not active:
            if physics.contains(path):
                self.parked = (physics.take_out(path),)
            elif self.parked is None:
                self.release()  # the game has taken it out itself

    def node_removed(self) -> None:
        self.node_moved(False)
        if self.parked is not None:
            self.colliders.physics.forget(self.path, *self.parked)
            self.release()

    def release(self) -> None:
        self.parked = None
        if self.colliders.members.get(self.path) is self:
            del self.colliders.members[self.path]
            self.colliders.extension.unfollow(self)

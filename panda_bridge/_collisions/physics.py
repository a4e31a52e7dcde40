"""Tracks what the game has put in one traverser or Bullet world.

A collider or a body is *parked* while the bridge has taken it out because its node is inactive.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, ClassVar

from panda3d.core import BitMask32, LPoint3f, LVector3f, NodePath

from ..extension import Extension, Following, Patch
from .touches import Touches

Method = Callable[..., Any]


class PhysicsMember:
    """A collider or a body that the game has put in the physics, and has not taken out."""

    __slots__ = ("followings", "key", "parked", "path", "physics", "state", "was_in_scene")

    def __init__(self, physics: Physics, key: Hashable, path: NodePath) -> None:
        self.physics, self.key, self.path = physics, key, path
        self.followings: dict[Extension, Following] = {}
        self.parked = self.was_in_scene = False
        # What the physics needs in order to put a parked member back.
        self.state: Any = None

    def follow(self, extension: Extension) -> None:
        if self.physics.members.get(self.key) is self and extension not in self.followings:
            following = self.followings[extension] = extension.follow(self.path, self)
            self.was_in_scene |= following.active

    def node_moved(self, active: bool) -> None:
        self.was_in_scene = True
        if self.parked is active and self.physics.members.get(self.key) is self:
            self.parked = not active
            (self.physics.put_back if active else self.physics.take_out)(self)

    def node_removed(self) -> None:
        if self.was_in_scene or any(f.is_under_game_object for f in self.followings.values()):
            self.node_moved(False)
            if self.physics.members.get(self.key) is self:
                self.physics.release(self)
                self.physics.remove_member(self.key)


class Physics:
    """A watched traverser or world. It parks the members that leave the scene, until they return.

    Wrappers report the game's own calls, so the game's calls always win. All of the scenes that
    watch one engine object share one Physics.
    """

    patch: ClassVar[Patch]
    save_name: ClassVar[str] = "overlaps"
    """The name under which a saved game keeps the touching pairs."""
    watched: ClassVar[dict[int, Any]]
    """A subclass's instances, by the engine object's address."""

    def __init__(self, engine: Any) -> None:
        self.engine = engine
        self.members: dict[Hashable, PhysicsMember] = {}
        self.watchers: dict[Extension, Touches] = {}

    def resume(self, touches: Touches, overlaps: list[tuple[NodePath, NodePath]]) -> None:
        """Restore the overlaps of a saved game."""
        self.read_members()
        for pair in overlaps:
            # A saved pair with no member in it belongs to another watcher.
            if any(collider in self.members for collider in pair):
                touches.resume(pair, *pair)

    def open(self, extension: Extension, touches: Touches) -> None:
        if not self.watchers:
            self.patch.acquire()
            self.watched[self.engine.this] = self
        self.watchers[extension] = touches
        self.read_members()
        for member in list(self.members.values()):
            member.follow(extension)
            following = member.followings[extension]
            if not following.active and following.is_under_game_object:
                member.node_moved(False)

    def close(self, extension: Extension) -> None:
        """The last watcher leaves the physics as the game made it."""
        del self.watchers[extension]
        for member in list(self.members.values()):
            member.followings.pop(extension, None)
            if not self.watchers:
                member.node_moved(True)
        if not self.watchers:
            self.members.clear()
            del self.watched[self.engine.this]
            self.patch.release()

    def add_member(self, key: Hashable, path: NodePath) -> PhysicsMember:
        member = self.members.get(key)
        if member is None:
            member = self.members[key] = PhysicsMember(self, key, path.get_ancestor(0))
            for extension in list(self.watchers):
                extension.soon(partial(member.follow, extension))
        member.parked = False
        return member

    def remove_member(self, key: Hashable) -> PhysicsMember | None:
        member = self.members.pop(key, None)
        while member is not None and member.followings:
            extension, following = member.followings.popitem()
            extension.soon(following.stop)
        return member

    def sync_members(self, in_engine: dict[Hashable, NodePath]) -> None:
        """Make the members match what is in the engine, after calls that no wrapper saw."""
        for key, member in list(self.members.items()):
            if not member.parked and key not in in_engine:
                self.remove_member(key)
        for key, path in in_engine.items():
            self.add_member(key, path)

    def current_readers(self) -> Iterable[Touches]:
        """The touches of each watcher whose scene runs on this thread."""
        return [touches for each, touches in self.watchers.items() if each.on_main_thread()]

    def read_members(self) -> None:
        """Read what the engine object holds."""
        raise NotImplementedError

    def detect(self, touches: Touches, root: NodePath) -> None:
        """Note in `touches` what touches in this frame, unless a wrapper has done so."""
        raise NotImplementedError

    def within(
        self, root: NodePath, centre: LPoint3f, radius: float, mask: BitMask32 | None
    ) -> Iterable[NodePath]:
        """The colliders that a sphere touches."""
        raise NotImplementedError

    def along(
        self, root: NodePath, start: LPoint3f, end: LPoint3f, mask: BitMask32 | None
    ) -> Iterable[tuple[NodePath, LPoint3f, LVector3f]]:
        """Each collider between two points, with its point and normal, nearest first."""
        raise NotImplementedError

    def take_out(self, member: PhysicsMember) -> None:
        """Remove a member from the engine object, to park it."""
        raise NotImplementedError

    def put_back(self, member: PhysicsMember) -> None:
        """Return a parked member to the engine object."""
        raise NotImplementedError

    def release(self, member: PhysicsMember) -> None:
        """Drop what still refers to a parked member, whose node is being removed."""
        raise NotImplementedError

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


class Member:
    """A collider or a body that the game has put in the physics, and has not taken out."""

    __slots__ = ("followings", "key", "parked", "path", "physics", "state", "was_in_scene")

    def __init__(self, physics: Physics, key: Hashable, path: NodePath) -> None:
        self.physics, self.key, self.path = physics, key, path
        self.followings: dict[Extension, Following] = {}
        self.parked = self.was_in_scene = False
        self.state: Any = None  # what the physics needs in order to put it back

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
                self.physics.let_go(self)
                self.physics.removed(self.key)


class Physics:
    """Parks what leaves the scene, and puts it back as it returns.

    It learns of the game's own calls from wrappers, so those always win. All of the scenes that
    watch one engine object share it.
    """

    patch: ClassVar[Patch]
    title: ClassVar[str] = "overlaps"  # in a saved game
    watched: ClassVar[dict[int, Any]]  # a subclass's instances, by the engine object's address

    def __init__(self, engine: Any) -> None:
        self.engine = engine
        self.members: dict[Hashable, Member] = {}
        self.watchers: dict[Extension, Touches] = {}

    def resume(self, touches: Touches, overlaps: list[tuple[NodePath, NodePath]]) -> None:
        """Restore the overlaps of a saved game."""
        self.read_members()
        for pair in overlaps:
            if any(collider in self.members for collider in pair):  # or another watcher found it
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

    def added(self, key: Hashable, path: NodePath) -> Member:
        member = self.members.get(key)
        if member is None:
            member = self.members[key] = Member(self, key, path.get_ancestor(0))
            for extension in list(self.watchers):
                extension.soon(partial(member.follow, extension))
        member.parked = False
        return member

    def removed(self, key: Hashable) -> Member | None:
        member = self.members.pop(key, None)
        while member is not None and member.followings:
            extension, following = member.followings.popitem()
            extension.soon(following.stop)
        return member

    def match(self, inside: dict[Hashable, NodePath]) -> None:
        """Catch up with calls that the wrappers did not see."""
        for key, member in list(self.members.items()):
            if not member.parked and key not in inside:
                self.removed(key)
        for key, path in inside.items():
            self.added(key, path)

    def readers(self) -> Iterable[Touches]:
        return [touches for each, touches in self.watchers.items() if each.on_main_thread()]

    def read_members(self) -> None:
        """Read what the engine object holds."""
        raise NotImplementedError

    def detect(self, touches: Touches, root: NodePath) -> None:
        """Report what touches in this frame, unless that has been done."""
        raise NotImplementedError

    def within(
        self, root: NodePath, centre: LPoint3f, radius: float, mask: BitMask32 | None
    ) -> Iterable[NodePath]:
        raise NotImplementedError

    def along(
        self, root: NodePath, start: LPoint3f, end: LPoint3f, mask: BitMask32 | None
    ) -> Iterable[tuple[NodePath, LPoint3f, LVector3f]]:
        """Each collider, point and normal, nearest first."""
        raise NotImplementedError

    def take_out(self, member: Member) -> None:
        raise NotImplementedError

    def put_back(self, member: Member) -> None:
        raise NotImplementedError

    def let_go(self, member: Member) -> None:
        """A member has been taken out, and will not return."""
        raise NotImplementedError

"""The pairs of colliders that touch, from one frame to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from panda3d.core import LPoint3f, NodePath

from ..extension import Extension, GameObject, Story, attempt, raise_first
from .messages import EVERY_COLLISION, CollisionEnter, CollisionExit, CollisionStay, Contact, make


class _Overlap(Story):
    __slots__ = ("_collider", "_extension", "_far_collider", "contacts", "impulse", "other")
    kinds, middle_type = EVERY_COLLISION, CollisionStay
    contacts: tuple[Contact, ...]
    impulse: float

    def __init__(
        self, extension: Extension, owner: GameObject, collider: NodePath, far_collider: NodePath
    ) -> None:
        super().__init__(extension, owner)
        self._extension, self._collider, self._far_collider = extension, collider, far_collider
        self.other: GameObject | None = None

    def beginning(self) -> CollisionEnter:
        near, far = self._collider, self._far_collider
        return make(CollisionEnter, self.other, near, far, self.contacts, self.impulse)

    def middle(self) -> CollisionStay | None:
        if not self._extension.game_runs:
            return None
        near, far = self._collider, self._far_collider
        return make(CollisionStay, self.other, near, far, self.contacts, self.impulse)

    def ending(self) -> CollisionExit:
        return make(CollisionExit, self.other, self._collider, self._far_collider)


class Side:
    """One collider of a touch."""

    __slots__ = ("collider", "far", "following", "key", "story", "touch")
    far: Side

    def __init__(self, touch: Touch, key: Hashable, collider: NodePath) -> None:
        self.touch, self.key, self.collider = touch, key, collider
        self.following = touch.touches.extension.follow(collider, self)
        self.story: _Overlap | None = None

    def node_moved(self, active: bool) -> None:
        # Ended at once, so that a pooled bullet that returns before the next frame hits anew.
        if not active:
            self.touch.end()

    def node_removed(self) -> None:
        self.touch.end()


class Touch:
    """Two colliders in contact. A physics fills in `contacts`, as seen from one side."""

    __slots__ = ("contacts", "ended", "impulse", "reading", "seen_from", "sides", "touches")
    seen_from: Side
    sides: tuple[Side, ...]

    def __init__(self, touches: Touches) -> None:
        self.touches = touches
        self.reading = -1  # the number of the latest reading that found it
        self.contacts: tuple[Contact, ...] | None = None  # None if they have not been read
        self.impulse = 0.0
        self.ended = False

    def needs_contacts(self) -> bool:
        """Resting bodies are most of a physics world, and usually nobody wants their stays."""
        for side in self.sides:
            story = side.story
            if story is None:
                if side.following.owner is not None:
                    return True
            elif story.hears_middle or story.is_behind():
                return True
        return False

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            touches = self.touches
            del touches.current[self]
            touches.unconfirmed.discard(self)
            touches.ended.append(self)
            touches._left = None
            for side in self.sides:
                touches.sides.pop(side.key, None)
                side.following.stop()


class Touches:
    """Takes a physics' readings, and once a frame has each side's owner told of them."""

    def __init__(self, extension: Extension) -> None:
        self.extension = extension
        self.sides: dict[Hashable, Side] = {}  # by both colliders' keys, its own first
        self.current: dict[Touch, None] = {}
        self.ended: list[Touch] = []
        self.unconfirmed: set[Touch] = set()  # from a save, and not yet found by the physics
        self.reading = self.told_up_to = 0
        self._left: dict[NodePath, list[Side]] | None = None  # the sides of `ended`, by collider

    def begin(self, keys: tuple[Hashable, Hashable], first: NodePath, second: NodePath) -> Side:
        touch = Touch(self)
        near, far = touch.sides = Side(touch, keys, first), Side(touch, keys[::-1], second)
        near.far, far.far, touch.seen_from = far, near, near
        self.sides[near.key], self.sides[far.key], self.current[touch] = near, far, None
        return near

    def overlaps(self) -> list[tuple[NodePath, NodePath]]:
        """For a save: each collider whose owner has been told of a touch, and the other one."""
        # One that has ended since the last frame still owes its exits.
        owing = [t for t in self.ended if all(side.collider.has_parent() for side in t.sides)]
        touches = (*self.current, *owing)
        sides = [side for touch in touches for side in touch.sides if side.story is not None]
        return [(side.collider, side.far.collider) for side in sides]

    def resume(self, keys: tuple[Hashable, Hashable], near: NodePath, far: NodePath) -> Touch:
        """After a load, so that a player who stood in the lava does not enter it again."""
        side = self.sides.get(keys) or self.begin(keys, near, far)
        side.touch.reading = self.reading
        self._resume_story(side)
        # A collider that is not spawned has stayed, and so does its overlap with what is replaced.
        if self._left is None:
            self._left = defaultdict(list)
            for old in (each for touch in self.ended for each in touch.sides):
                self._left[old.collider].append(old)
        for old in reversed(self._left.get(far, ())):
            if old.story is not None and side.far.story is None:
                met, heir = old.story.other, side.following.owner
                if met and heir and met.destroyed and met._key.name == heir._key.name:
                    old.story = None
                    self._resume_story(side.far)
        if any(each and not each.active for each in (s.following.owner for s in side.touch.sides)):
            side.touch.end()
        return side.touch

    def _resume_story(self, side: Side) -> None:
        if (owner := side.following.owner) is not None and side.story is None:
            side.story = _Overlap(self.extension, owner, side.collider, side.far.collider)
            side.story.other = side.far.following.owner
            side.story.resume()

    def tell(self) -> None:
        errors: list[BaseException] = []
        extension = self.extension
        since, self.told_up_to = self.told_up_to, self.reading
        for touch in [touch for touch in self.current if touch.reading <= since]:
            touch.end()
        extension.send_owed_ends(errors)
        ended, self.ended, self._left = self.ended, [], None
        for touch in ended:
            for side in touch.sides:
                self._end_story(side, errors)
                del side.far  # no cycle is left for the collector to find
            touch.sides = ()
            del touch.seen_from
        for touch in list(self.current):
            if touch.ended:
                continue
            near, far = touch.seen_from, touch.seen_from.far
            one, other = near.following.owner, far.following.owner
            if (
                one is other
                or not (one is None or one.active)
                or not (other is None or other.active)
            ):
                one = other = None
            contacts, touch.contacts = touch.contacts, None
            # Both sides are told even if the first's handler removes it, as a bullet's does.
            if one is not None or near.story is not None:
                self._tell_side(near, one, other, contacts, errors)
            if other is not None or far.story is not None:
                if contacts is not None:
                    contacts = (*[Contact(LPoint3f(p), -n, depth) for p, n, depth in contacts],)
                self._tell_side(far, other, one, contacts, errors)
        raise_first(errors)

    def _tell_side(
        self,
        side: Side,
        owner: GameObject | None,
        met: GameObject | None,
        contacts: tuple[Contact, ...] | None,
        errors: list[BaseException],
    ) -> None:
        story = side.story
        if story is not None and story.owner is not owner:
            self._end_story(side, errors)
            story = None
        if owner is None or not owner.active or self.extension.closed:
            return
        if story is None:
            story = side.story = _Overlap(self.extension, owner, side.collider, side.far.collider)
        if contacts is not None:
            story.other, story.contacts, story.impulse = met, contacts, side.touch.impulse
            story.go_on(errors)

    def _end_story(self, side: Side, errors: list[BaseException]) -> None:
        story, side.story = side.story, None
        if story is not None:
            attempt(errors, story.end, errors)

    def clear(self) -> None:
        for table in (self.sides, self.current, self.ended, self.unconfirmed):
            table.clear()

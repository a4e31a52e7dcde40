"""The pairs of colliders that touch, from one frame to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from panda3d.core import LPoint3f, NodePath

from .._inner_seam import path_of
from ..extension import Extension, GameObject, Story, attempt, raise_first
from .messages import (
    EVERY_COLLISION,
    CollisionEnter,
    CollisionExit,
    CollisionStay,
    Contact,
    make_message,
)


class _Overlap(Story):
    """The enter, the stays and the exit that one side's owner gets."""

    __slots__ = ("_collider", "_extension", "_other_collider", "contacts", "impulse", "other")
    kinds, middle_type = EVERY_COLLISION, CollisionStay
    contacts: tuple[Contact, ...]
    impulse: float

    def __init__(
        self, extension: Extension, owner: GameObject, collider: NodePath, other_collider: NodePath
    ) -> None:
        super().__init__(extension, owner)
        self._extension, self._collider, self._other_collider = extension, collider, other_collider
        self.other: GameObject | None = None

    def beginning(self) -> CollisionEnter:
        own, other = self._collider, self._other_collider
        return make_message(CollisionEnter, self.other, own, other, self.contacts, self.impulse)

    def middle(self) -> CollisionStay | None:
        if not self._extension.game_runs:
            return None
        own, other = self._collider, self._other_collider
        return make_message(CollisionStay, self.other, own, other, self.contacts, self.impulse)

    def ending(self) -> CollisionExit:
        return make_message(CollisionExit, self.other, self._collider, self._other_collider)


class TouchSide:
    """One collider of a touch."""

    __slots__ = ("collider", "following", "key", "opposite", "story", "touch")
    opposite: TouchSide

    def __init__(self, touch: Touch, key: Hashable, collider: NodePath) -> None:
        self.touch, self.key, self.collider = touch, key, collider
        self.following = touch.touches.extension.follow(collider, self)
        self.story: _Overlap | None = None

    def node_moved(self, active: bool) -> None:
        # The touch ends at once, so that a pooled bullet which is back by the next frame hits anew.
        if not active:
            self.touch.end()

    def node_removed(self) -> None:
        self.touch.end()


class Touch:
    """Two colliders in contact. A physics fills in `contacts`, as seen from one side."""

    __slots__ = ("contacts", "ended", "impulse", "reading", "seen_from", "sides", "touches")
    seen_from: TouchSide
    sides: tuple[TouchSide, ...]

    def __init__(self, touches: Touches) -> None:
        self.touches = touches
        # The number of the latest reading that found this pair.
        self.reading = -1
        # None until a reading has copied the contacts, which it does only if they are needed.
        self.contacts: tuple[Contact, ...] | None = None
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
            touches._ended_sides = None
            for side in self.sides:
                touches.sides.pop(side.key, None)
                side.following.stop()


class Touches:
    """Collects what touches, and once a frame sends the messages to each side's owner.

    A *reading* is one look at the engine's contacts. A frame may have several.
    """

    def __init__(self, extension: Extension) -> None:
        self.extension = extension
        # A side is found by the keys of both colliders, with its own collider's first.
        self.sides: dict[Hashable, TouchSide] = {}
        self.current: dict[Touch, None] = {}
        self.ended: list[Touch] = []
        # The touches that a load has restored, and that the physics has not found yet.
        self.unconfirmed: set[Touch] = set()
        self.reading = self.last_sent_reading = 0
        # The sides of the ended touches, by collider. A load makes this index on demand.
        self._ended_sides: dict[NodePath, list[TouchSide]] | None = None

    def begin(
        self, keys: tuple[Hashable, Hashable], first: NodePath, second: NodePath
    ) -> TouchSide:
        touch = Touch(self)
        side, opposite = TouchSide(touch, keys, first), TouchSide(touch, keys[::-1], second)
        side.opposite, opposite.opposite = opposite, side
        touch.sides, touch.seen_from = (side, opposite), side
        self.sides[side.key], self.sides[opposite.key], self.current[touch] = side, opposite, None
        return side

    def overlaps(self) -> list[tuple[NodePath, NodePath]]:
        """For a save: each collider whose owner has had an enter, with the collider it touches."""
        # A touch that has ended since the last frame counts, since its exits are not sent yet.
        ended = [t for t in self.ended if all(side.collider.has_parent() for side in t.sides)]
        touches = (*self.current, *ended)
        sides = [side for touch in touches for side in touch.sides if side.story is not None]
        return [(side.collider, side.opposite.collider) for side in sides]

    def resume(self, keys: tuple[Hashable, Hashable], first: NodePath, second: NodePath) -> Touch:
        """Restore a saved touch, so that a player who stood in the lava does not enter it again."""
        side = self.sides.get(keys) or self.begin(keys, first, second)
        side.touch.reading = self.reading
        self._resume_story(side)
        # If the load has kept the second collider and rebuilt the first, the second's overlap with
        # the destroyed owner goes on with the owner that replaces it.
        for old in reversed(self._ended_sides_of(second)):
            if old.story is not None and side.opposite.story is None:
                was, now = old.story.other, side.following.owner
                if was and now and was.destroyed and path_of(was).name == path_of(now).name:
                    old.story = None
                    self._resume_story(side.opposite)
        if any(each and not each.active for each in (s.following.owner for s in side.touch.sides)):
            side.touch.end()
        return side.touch

    def _ended_sides_of(self, collider: NodePath) -> Sequence[TouchSide]:
        if self._ended_sides is None:
            self._ended_sides = defaultdict(list)
            for side in (each for touch in self.ended for each in touch.sides):
                self._ended_sides[side.collider].append(side)
        return self._ended_sides.get(collider, ())

    def _resume_story(self, side: TouchSide) -> None:
        if (owner := side.following.owner) is not None and side.story is None:
            side.story = _Overlap(self.extension, owner, side.collider, side.opposite.collider)
            side.story.other = side.opposite.following.owner
            side.story.resume()

    def send_messages(self) -> None:
        """Send the exits of the touches that this frame did not find, then the enters and stays."""
        errors: list[BaseException] = []
        last_sent, self.last_sent_reading = self.last_sent_reading, self.reading
        for touch in [touch for touch in self.current if touch.reading <= last_sent]:
            touch.end()
        self.extension.send_owed_ends(errors)
        if self.ended:
            self._send_exits(errors)
        for touch in list(self.current):
            if touch.ended:
                continue
            side, opposite = touch.seen_from, touch.seen_from.opposite
            owner, other = side.following.owner, opposite.following.owner
            if (
                owner is other
                or not (owner is None or owner.active)
                or not (other is None or other.active)
            ):
                owner = other = None
            contacts, touch.contacts = touch.contacts, None
            # Both sides are told even if the first's handler removes its node, as a bullet's does.
            if owner is not None or side.story is not None:
                self._send_to_side(side, owner, other, contacts, errors)
            if other is not None or opposite.story is not None:
                if contacts is not None:
                    contacts = (*[Contact(LPoint3f(p), -n, depth) for p, n, depth in contacts],)
                self._send_to_side(opposite, other, owner, contacts, errors)
        raise_first(errors)

    def _send_exits(self, errors: list[BaseException]) -> None:
        ended, self.ended, self._ended_sides = self.ended, [], None
        for touch in ended:
            # The cycles are broken here, so that the garbage collector has nothing to find.
            for side in touch.sides:
                self._end_story(side, errors)
                del side.opposite
            touch.sides = ()
            del touch.seen_from

    def _send_to_side(
        self,
        side: TouchSide,
        owner: GameObject | None,
        other: GameObject | None,
        contacts: tuple[Contact, ...] | None,
        errors: list[BaseException],
    ) -> None:
        """Send a side's enter or stay. If its owner has changed, the old owner gets an exit."""
        story = side.story
        if story is not None and story.owner is not owner:
            self._end_story(side, errors)
            story = None
        if owner is None or not owner.active or self.extension.closed:
            return
        if story is None:
            story = side.story = _Overlap(
                self.extension, owner, side.collider, side.opposite.collider
            )
        if contacts is not None:
            story.other, story.contacts, story.impulse = other, contacts, side.touch.impulse
            story.go_on(errors)

    def _end_story(self, side: TouchSide, errors: list[BaseException]) -> None:
        story, side.story = side.story, None
        if story is not None:
            attempt(errors, story.end, errors)

    def clear(self) -> None:
        for table in (self.sides, self.current, self.ended, self.unconfirmed):
            table.clear()

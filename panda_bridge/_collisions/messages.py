"""What a collision tells the owners of its colliders."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from panda3d.core import LPoint3f, LVector3f, NodePath

from dxmessaging import TargetedMessage

from ..extension import GameObject, sent_by_a_part


class Contact(NamedTuple):
    """One point of contact in world space. It is a copy, so it stays valid for ever."""

    point: LPoint3f
    normal: LVector3f
    """Of length 1, pointing away from the other collider: the way to move to get clear."""
    depth: float


@dataclass(frozen=True, slots=True)
class Collision(TargetedMessage):
    """The fields of the three collision messages."""

    other: GameObject | None
    """The other collider's owner, or None if it has none. In an exit it may be destroyed."""
    collider: NodePath
    """The collider on this side."""
    other_collider: NodePath
    """The collider on the other side."""
    contacts: tuple[Contact, ...]
    """Empty in an exit."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(with {self.other_collider})"


class CollisionEnter(Collision):
    """Two colliders have begun to touch. Sent to the nearest owner of each."""

    __slots__ = ()


class CollisionStay(Collision):
    """Two colliders still touch. Sent in each frame between the enter and the exit."""

    __slots__ = ()


class CollisionExit(Collision):
    """Two colliders no longer touch, or one of them has left the scene."""

    __slots__ = ()


sent_by_a_part(Collision, "Call watch_collisions(scene, traverser) or watch_bullet(scene, world).")

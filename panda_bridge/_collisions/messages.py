"""What a collision tells the owners of its colliders."""

from dataclasses import dataclass, fields
from typing import NamedTuple, TypeVar

from panda3d.core import LPoint3f, LVector3f, NodePath

from dxmessaging import TargetedMessage

from .._inner_seam import path_as_a_value
from ..extension import GameObject, sent_by_a_part


class Contact(NamedTuple):
    """One point of contact in world space. It is a copy, so it stays valid for ever."""

    point: LPoint3f
    """Where the two touch."""
    normal: LVector3f
    """Of length 1, pointing away from the other collider: the way to move to get clear."""
    depth: float
    """How far the two overlap, along `normal`."""


class RayHit(NamedTuple):
    """Where a ray first meets a collider, in world space."""

    owner: GameObject | None
    """The collider's owner, or None if it has none."""
    collider: NodePath
    """The collider that was met."""
    point: LPoint3f
    """Where the ray meets it."""
    normal: LVector3f
    """The surface's normal there."""


@dataclass(frozen=True, slots=True)
class _Collision(TargetedMessage):
    """The fields of the three collision messages."""

    other: GameObject | None
    """The other collider's owner, or None if it has none. In an exit it may be destroyed."""
    collider: NodePath
    """The collider on this side."""
    other_collider: NodePath
    """The collider on the other side."""
    contacts: tuple[Contact, ...]
    """Empty in an exit."""
    impulse: float = 0.0
    """How hard Bullet pushed the two apart, in the frame's hardest step. 0 from a traverser."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(with {path_as_a_value(self.other_collider)})"


class CollisionEnter(_Collision):
    """Two colliders have begun to touch. Sent to the nearest owner of each."""

    __slots__ = ()


class CollisionStay(_Collision):
    """Two colliders still touch. Sent in each frame between the enter and the exit."""

    __slots__ = ()


class CollisionExit(_Collision):
    """Two colliders no longer touch, or one of them has left the scene."""

    __slots__ = ()


sent_by_a_part(_Collision, "Call watch_collisions(scene, traverser) or watch_bullet(scene, world).")


class _EveryCollision(CollisionEnter, CollisionStay, CollisionExit):
    """Never sent. Its audience is every listener for any of the three collision messages."""

    __slots__ = ()


COLLISION, EVERY_COLLISION = _Collision, _EveryCollision
_set_other, _set_collider, _set_other_collider, _set_contacts, _set_impulse = (
    vars(_Collision)[field.name].__set__ for field in fields(_Collision)
)
C = TypeVar("C", bound=_Collision)


def make_message(
    cls: type[C],
    other: GameObject | None,
    collider: NodePath,
    other_collider: NodePath,
    contacts: tuple[Contact, ...] = (),
    impulse: float = 0.0,
) -> C:
    """Make a message with its own NodePaths, in half the time that a frozen dataclass takes."""
    message = object.__new__(cls)
    _set_other(message, other)
    _set_collider(message, collider.get_ancestor(0))
    _set_other_collider(message, other_collider.get_ancestor(0))
    _set_contacts(message, contacts)
    _set_impulse(message, impulse)
    return message

"""What the pointer tells the owner of the thing under it."""

from dataclasses import dataclass, field

from panda3d.core import LPlanef, LPoint3f, LVector3f, NodePath

from dxmessaging import TargetedMessage

from ..extension import GameObject, sent_by_a_part


@dataclass(frozen=True, slots=True)
class _Pointer(TargetedMessage):
    """The fields of the pointer's messages, in world space."""

    button: str | None
    """As the engine names it: "mouse1" to "mouse3". None in an enter and an exit."""
    point: LPoint3f
    """On the nearest thing under the pointer or, with nothing there, on the last such thing."""
    normal: LVector3f
    """The surface's normal at `point`, on the side that is seen."""
    ray: tuple[LPoint3f, LVector3f]
    """The ray's start at the camera, and its direction."""
    over: GameObject | None = None
    """In a Drag or a DragEnd: the nearest owner under the pointer, apart from what is dragged."""
    cancelled: bool = False
    """In a DragEnd or a PointerUp: whether something other than the player's release ended it."""
    # This field is not compared, so that a replay file from before the field still matches.
    node: NodePath | None = field(default=None, compare=False)
    """The very mesh, text or collider that `point` is on, or None with nothing there."""

    def point_on(self, plane: LPlanef) -> LPoint3f | None:
        """Where the pointer meets a plane, such as the ground. None if it points away from it."""
        (start, direction), point = self.ray, LPoint3f()
        meets = plane.intersects_line(point, start, start + direction)
        return point if meets and (point - start).dot(direction) >= 0 else None

    def __repr__(self) -> str:
        x, y, z = self.point
        return f"{type(self).__name__}({self.button or 'hover'} at {x:.2f}, {y:.2f}, {z:.2f})"


class PointerEnter(_Pointer):
    """The pointer has come onto the target. Does not bubble."""

    __slots__ = ()


class PointerExit(_Pointer):
    """The pointer has left the target. Does not bubble."""

    __slots__ = ()


class PointerDown(_Pointer):
    """A button has been pressed on the target."""

    __slots__ = ()


class PointerUp(_Pointer):
    """The button that was pressed on the target has been released, wherever the pointer is."""

    __slots__ = ()


class Click(_Pointer):
    """A button has been pressed and released on the target, with no drag between."""

    __slots__ = ()


class DragStart(_Pointer):
    """The pointer has moved a few pixels since it was pressed. Has the place of that press."""

    __slots__ = ()


class Drag(_Pointer):
    """The pointer has moved in a drag."""

    __slots__ = ()


class DragEnd(_Pointer):
    """The drag is over. Sent before the PointerUp."""

    __slots__ = ()


class _EveryHover(PointerEnter, PointerExit):
    """Never sent. Its audience is every listener for PointerEnter or PointerExit."""

    __slots__ = ()


POINTER = _Pointer
EVERY_HOVER = _EveryHover
sent_by_a_part(_Pointer, "Call watch_pointer(scene).")

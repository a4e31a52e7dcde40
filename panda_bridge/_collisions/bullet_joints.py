"""Bullet's joints point at their bodies without holding them, and crash if one is gone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from panda3d.bullet import BulletConstraint, BulletVehicle, BulletWorld

# The engine's own methods, taken before they are wrapped.
engine_attach, engine_remove = BulletWorld.attach, BulletWorld.remove
_engine_attach_constraint = BulletWorld.attach_constraint
_LEAST_SWEPT = 32


@dataclass(eq=False)
class _Dependent:
    """A constraint, a vehicle or a soft body, with the bodies that it points at."""

    engine_object: Any
    bodies: dict[int, Any]
    parked: bool = False
    # The argument with which a constraint was attached, or None if no wrapper saw that call.
    linked_collision: bool | None = None


class KeptBodies:
    """Keeps bodies alive for as long as the game holds something that points at them."""

    def __init__(self) -> None:
        self.dependents: dict[int, _Dependent] = {}
        self._sweep_order: deque[int] = deque()

    def keep(self, engine_object: Any, bodies: Iterable[Any]) -> None:
        """`engine_object` must be our own wrapper, so that a count above 1 means others hold it."""
        if engine_object.this not in self.dependents:
            self.dependents[engine_object.this] = _Dependent(engine_object, {})
            self._sweep_order.append(engine_object.this)
        self.dependents[engine_object.this].bodies.update((body.this, body) for body in bodies)

    def sweep(self, everything: bool = False) -> None:
        """Release the bodies of the dependents that the game has dropped, a few in each call."""
        count = len(self._sweep_order)
        for _ in range(count if everything else min(count, _LEAST_SWEPT + count // 8)):
            address = self._sweep_order.popleft()
            if self.dependents[address].engine_object.get_ref_count() > 1:
                self._sweep_order.append(address)
            else:
                dependent = self.dependents.pop(address)
                del dependent.engine_object  # It must be freed before its bodies are.


kept_bodies = KeptBodies()


class Joints:
    """The constraints and vehicles of one world. Each is in it only while all its bodies are."""

    def __init__(self, world: Any, is_taken_out: Callable[[Any], bool]) -> None:
        self.all: dict[int, _Dependent] = {}
        self.parked = 0
        self._world, self._is_taken_out = world, is_taken_out
        self._of_body: dict[int, dict[_Dependent, None]] = {}

    def add(self, engine_object: Any, linked_collision: bool | None) -> None:
        """Track a joint that is in the world. The game must not share this Python wrapper."""
        self.remove(engine_object.this)
        if isinstance(engine_object, BulletVehicle):
            bodies: list[Any] = [engine_object.get_chassis()]
        else:
            bodies = [engine_object.get_rigid_body_a(), engine_object.get_rigid_body_b()]
        by_address = {body.this: body for body in bodies if body is not None}
        joint = _Dependent(engine_object, by_address, linked_collision=linked_collision)
        self.all[engine_object.this] = joint
        for address in by_address:
            self._of_body.setdefault(address, {})[joint] = None
        is_constraint = isinstance(engine_object, BulletConstraint)
        if is_constraint and any(map(self._is_taken_out, by_address.values())):
            self._park(joint)

    def remove(self, address: int) -> _Dependent | None:
        joint = self.all.pop(address, None)
        if joint is not None:
            self.parked -= joint.parked
            for body in joint.bodies:
                del self._of_body[body][joint]
                if not self._of_body[body]:
                    del self._of_body[body]
        return joint

    def park_joints_of(self, body: int) -> bool:
        """Returns whether the body has left the world too, as a chassis does with its vehicle."""
        inside = [joint for joint in self._of_body.get(body, ()) if not joint.parked]
        for joint in inside:
            if joint.linked_collision is None:
                first, *others = joint.bodies.values()
                joint.linked_collision = bool(others) and not first.check_collision_with(others[0])
        body_has_left = False
        for joint in inside:
            if isinstance(joint.engine_object, BulletVehicle):
                if body_has_left:
                    engine_attach(self._world, joint.bodies[body])
                body_has_left = True
            self._park(joint)
        return body_has_left

    def _park(self, joint: _Dependent) -> None:
        joint.parked, self.parked = True, self.parked + 1
        engine_remove(self._world, joint.engine_object)

    def restore_joints_of(self, body: int) -> None:
        """Attach each of a body's parked joints whose bodies are all back in the world."""
        for joint in self._of_body.get(body, ()):
            if joint.parked and not any(map(self._is_taken_out, joint.bodies.values())):
                joint.parked, self.parked = False, self.parked - 1
                if isinstance(joint.engine_object, BulletVehicle):
                    engine_attach(self._world, joint.engine_object)
                else:
                    linked = bool(joint.linked_collision)
                    _engine_attach_constraint(self._world, joint.engine_object, linked)

    def release_joints_of(self, body: int) -> None:
        for joint in list(self._of_body.get(body, ())):
            self.remove(joint.engine_object.this)
            kept_bodies.keep(joint.engine_object, joint.bodies.values())

"""Bullet's joints point at their bodies without holding them, and crash if one is gone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from panda3d.bullet import BulletConstraint, BulletVehicle, BulletWorld

# The engine's own methods, taken before they are wrapped.
attach, remove = BulletWorld.attach, BulletWorld.remove
_attach_constraint = BulletWorld.attach_constraint
_SWEEP = 32


@dataclass(eq=False)
class _Holder:
    """A constraint, a vehicle or a soft body, with the bodies that it points at."""

    thing: Any
    bodies: dict[int, Any]
    parked: bool = False
    unlinks: bool | None = None  # its `linked_collision`; None if that is not known


class KeptBodies:
    """Keeps bodies alive for as long as the game holds something that points at them."""

    def __init__(self) -> None:
        self.holders: dict[int, _Holder] = {}
        self._turns: deque[int] = deque()

    def keep(self, thing: Any, bodies: Iterable[Any]) -> None:
        """`thing` must be our own Python wrapper, so that a count above 1 means others hold it."""
        if thing.this not in self.holders:
            self.holders[thing.this] = _Holder(thing, {})
            self._turns.append(thing.this)
        self.holders[thing.this].bodies.update((body.this, body) for body in bodies)

    def sweep(self, whole: bool = False) -> None:
        count = len(self._turns)
        for _ in range(count if whole else min(count, _SWEEP + count // 8)):
            address = self._turns.popleft()
            if self.holders[address].thing.get_ref_count() > 1:
                self._turns.append(address)
            else:
                holder = self.holders.pop(address)
                del holder.thing  # before its bodies


kept_bodies = KeptBodies()


class Joints:
    """The constraints and vehicles of one world. Each is in it only while all its bodies are."""

    def __init__(self, world: Any, is_out: Callable[[Any], bool]) -> None:
        self.all: dict[int, _Holder] = {}
        self.parked = 0
        self._world, self._is_out = world, is_out
        self._of_body: dict[int, dict[_Holder, None]] = {}

    def added(self, thing: Any, unlinks: bool | None) -> None:
        """`thing` is in the world, and is a wrapper that the game does not have."""
        self.removed(thing.this)
        if isinstance(thing, BulletVehicle):
            bodies: list[Any] = [thing.get_chassis()]
        else:
            bodies = [thing.get_rigid_body_a(), thing.get_rigid_body_b()]
        joint = _Holder(thing, {b.this: b for b in bodies if b is not None}, unlinks=unlinks)
        self.all[thing.this] = joint
        for address in joint.bodies:
            self._of_body.setdefault(address, {})[joint] = None
        if isinstance(thing, BulletConstraint) and any(map(self._is_out, joint.bodies.values())):
            self._park(joint)

    def removed(self, address: int) -> _Holder | None:
        joint = self.all.pop(address, None)
        if joint is not None:
            self.parked -= joint.parked
            for body in joint.bodies:
                del self._of_body[body][joint]
                if not self._of_body[body]:
                    del self._of_body[body]
        return joint

    def park_those_of(self, body: int) -> bool:
        """Returns whether the body has left too, as a vehicle's chassis does with it."""
        inside = [joint for joint in self._of_body.get(body, ()) if not joint.parked]
        for joint in inside:
            if joint.unlinks is None:
                first, *others = joint.bodies.values()
                joint.unlinks = bool(others) and not first.check_collision_with(others[0])
        left = False
        for joint in inside:
            if isinstance(joint.thing, BulletVehicle):
                if left:
                    attach(self._world, joint.bodies[body])
                left = True
            self._park(joint)
        return left

    def _park(self, joint: _Holder) -> None:
        joint.parked, self.parked = True, self.parked + 1
        remove(self._world, joint.thing)

    def return_those_of(self, body: int) -> None:
        for joint in self._of_body.get(body, ()):
            if joint.parked and not any(map(self._is_out, joint.bodies.values())):
                joint.parked, self.parked = False, self.parked - 1
                if isinstance(joint.thing, BulletVehicle):
                    attach(self._world, joint.thing)
                else:
                    _attach_constraint(self._world, joint.thing, bool(joint.unlinks))

    def let_go_of(self, body: int) -> None:
        for joint in list(self._of_body.get(body, ())):
            self.removed(joint.thing.this)
            kept_bodies.keep(joint.thing, joint.bodies.values())

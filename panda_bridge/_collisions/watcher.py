"""Joins a traverser or a Bullet world to a scene."""

from __future__ import annotations

from functools import partial
from math import inf, isfinite
from numbers import Real
from typing import Any

from panda3d.core import BitMask32, LPoint3f, LVecBase3f

from dxmessaging import MessagingError, Query, TargetedMessage
from dxmessaging._for_bridge import Closable, brief

from .._inner_seam import owner_finder, path_of
from ..extension import Extension, GameObject, Scene, Stage
from .messages import COLLISION, RayHit
from .physics import Physics
from .touches import Touches

Point = LVecBase3f | tuple[float, float, float]
_watched: set[tuple[object, Physics]] = set()


class CollisionWatcher(Closable):
    """Sends the collision messages of a traverser or a Bullet world. It closes with its scene."""

    def __init__(self, scene: Scene, physics: Any) -> None:
        """Only `watch_collisions` and `watch_bullet` make one."""
        if isinstance(scene, Scene) and (scene, physics) in _watched:
            raise MessagingError(
                "The scene already watches this, and would send each collision twice. Call it "
                "once, or close() the first watcher."
            )
        extension = self._extension = Extension(scene, self._on_close)
        self._scene, self._owner_of = scene, owner_finder(scene)
        self._physics: Physics = physics
        self._touches = Touches(extension)
        _watched.add((scene, physics))
        physics.open(extension, self._touches)
        extension.sends(COLLISION)
        extension.run_at(Stage.COLLISIONS, self._run)
        resume = partial(physics.resume, self._touches)
        extension.saves_pairs(physics.save_name, self._touches.overlaps, resume)

    def owners_within(
        self, point: Point, radius: float, *, mask: BitMask32 | None = None
    ) -> list[GameObject]:
        """The active owners of the colliders that a sphere touches now, nearest first."""
        if not isinstance(radius, (int, float, Real)) or not 0 <= float(radius) < inf:
            raise ValueError(f"radius must be a number from 0 up, not {radius!r}.")
        centre, scene = self._checked_point(point), self._scene
        render = scene.base.render
        colliders = self._physics.within(render, centre, float(radius), mask)
        found = dict.fromkeys(map(self._owner_of, colliders))
        owners = [owner for owner in found if owner and owner.active]
        if len(owners) > 1:
            owners.sort(key=lambda each: (path_of(each).get_pos(render) - centre).length_squared())
        return owners

    def emit_within(
        self,
        message: TargetedMessage,
        point: Point,
        radius: float,
        *,
        mask: BitMask32 | None = None,
    ) -> int:
        """Emit at each of `owners_within` that is still there at its turn. Returns how many."""
        if not isinstance(message, TargetedMessage) or isinstance(message, Query):
            raise TypeError(f"Expected a command, such as Damage(5), not {brief(message)}.")
        sent = 0
        for owner in self.owners_within(point, radius, mask=mask):
            if owner.active:
                self._scene.bus.emit_at(message, owner)
                sent += 1
        return sent

    def raycast(self, start: Point, end: Point, *, mask: BitMask32 | None = None) -> RayHit | None:
        """The first collider on the way from one point to another, not one that it starts in."""
        first, last = self._checked_point(start), self._checked_point(end)
        if first == last:
            return None
        render = self._scene.base.render
        for collider, point, normal in self._physics.along(render, first, last, mask):
            owner = self._scene.owner_of(collider)
            if owner is None or owner.active:
                return RayHit(owner, collider, point, normal)
        return None

    def _checked_point(self, point: Point) -> LPoint3f:
        if self._extension.closed:
            raise MessagingError("This watcher is closed. Use the one for the present level.")
        try:
            checked = LPoint3f(*point)
        except TypeError:
            raise TypeError(
                f"Expected a point in the world, such as node.get_pos(render), not {brief(point)}."
            ) from None
        if len(point) != 3 or not isfinite(checked.length_squared()):
            raise ValueError(f"A point must be three finite numbers, not {brief(point)}.")
        return checked

    def close(self) -> None:
        """Stop watching, and put back what is parked. May be repeated."""
        self._extension.close()

    def _run(self) -> None:
        self._physics.detect(self._touches, self._scene.base.render)
        self._touches.send_messages()

    def _on_close(self) -> None:
        _watched.remove((self._scene, self._physics))
        self._physics.close(self._extension)
        self._touches.clear()

"""Turns what touches in each frame into enter, stay and exit messages, for any physics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from panda3d.core import LPoint3f, NodePath

from dxmessaging import MessagingError

from ._colliders import Colliders, Physics
from ._collision_messages import CollisionEnter, CollisionExit, CollisionStay, Contact
from ._errors import Errors, attempt, raise_first
from ._game_object import GameObject
from ._links import ancestor_of
from ._scene import Scene
from ._stages import ALIVE

Pair = frozenset[NodePath]
_watched: set[tuple[Scene, int]] = set()


# A pair of colliders as they stood at detection: each with its owner and its top node, and then
# the contacts as the first feels them, or None if nobody needs to be told.
_Side = tuple[NodePath, GameObject | None, NodePath]
_Touch = tuple[_Side, _Side, list[Contact] | None]
# For each collider of a pair: the owner that was sent the enter, and whom it met.
_Entered = dict[NodePath, tuple[GameObject, GameObject | None]]
_NONE: _Entered = {}


class _OwedExit:
    """Waits for a GameObject that left the scene between an enter and its exit."""

    def __init__(self, watcher: CollisionWatcher, to: GameObject, message: CollisionExit) -> None:
        self.watcher, self.to, self.message = watcher, to, message
        watcher._owed[self] = None
        watcher._world.mirror.follow(to._link.path, self)

    def node_moved(self, active: bool) -> None:
        if active:
            self.watcher._due.append((self.to, self.message))
            self.node_removed()

    def node_removed(self) -> None:
        self.watcher._owed.pop(self, None)
        self.watcher._world.mirror.unfollow(self.to._link, self)


class CollisionWatcher:
    """Sends the collision messages of a traverser or a Bullet world. It closes with its scene."""

    __module__ = "panda_bridge"

    def __init__(self, scene: Scene, physics: Any) -> None:
        """Only `watch_collisions` and `watch_bullet` make one."""
        if not isinstance(scene, Scene):
            raise TypeError(f"The first argument is the Scene, not {scene!r}.")
        world = self._world = scene._world
        world.require_open("Watching collisions")
        self._key = (scene, physics.address)
        if self._key in _watched:
            raise MessagingError(
                "The scene already watches this, and would send each collision twice. Call it "
                "once, or close() the first watcher."
            )
        self._physics: Physics = physics
        self._colliders = Colliders(world, physics)
        self._touching: dict[Pair, _Touch] = {}
        self._entered: dict[Pair, _Entered] = {}
        self._owed: dict[_OwedExit, None] = {}
        self._due: list[tuple[GameObject, CollisionExit]] = []
        self._closed = False
        physics.open(world, self._report)
        _watched.add(self._key)
        world.closers.append(self.close)
        world.frame.detectors.append(self._run)
        world.before_leaving.append(self._colliders.enrol_below)

    def close(self) -> None:
        """Stop watching, and leave the physics as it is. May be repeated."""
        if self._closed:
            return
        self._closed = True
        world = self._world
        _watched.remove(self._key)
        world.closers.remove(self.close)
        world.frame.detectors.remove(self._run)
        world.before_leaving.remove(self._colliders.enrol_below)
        self._colliders.close()
        self._physics.close()
        for owed in list(self._owed):
            owed.node_removed()
        for table in (self._touching, self._entered, self._due):
            table.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _report(self, first: NodePath, second: NodePath, read: Callable[[], list[Contact]]) -> None:
        pair, owner_of = frozenset((first, second)), self._world.mirror.owner_of
        one, other, entered = owner_of(first), owner_of(second), self._entered.get(pair, _NONE)
        # Resting bodies are most of a physics world, and usually nobody wants their stays.
        wanted = self._has_news(one, entered.get(first)) or self._has_news(
            other, entered.get(second)
        )
        sides = (first, one, first.get_top()), (second, other, second.get_top())
        self._touching[pair] = (*sides, read() if wanted else None)

    def _has_news(self, owner: GameObject | None, told: tuple[GameObject, object] | None) -> bool:
        if told is None:
            return owner is not None
        path = told[0]._link.path
        return told[0] is not owner or self._world.connection.would_hear(CollisionStay, path)

    def _run(self) -> None:
        if self._closed:
            return
        self._colliders.enrol(self._physics.newcomers())
        self._physics.detect()
        touching, self._touching = self._touching, {}
        due, self._due = self._due, []
        errors: Errors = []
        for to, message in due:
            self._send_exit(to, message, errors)
        for pair in [pair for pair in self._entered if pair not in touching]:
            entered = self._entered.pop(pair, _NONE)
            for collider in list(entered):
                self._tell_exit(pair, collider, entered, errors)
        for pair, (first, second, contacts) in touching.items():
            if contacts is not None and _is_still_there(*first) and _is_still_there(*second):
                # Once begun, a pair tells both sides: a victim hears of a bullet that is now gone.
                self._touch(pair, first, second, contacts, False, errors)
                self._touch(pair, second, first, contacts, True, errors)
        raise_first(errors)

    def _touch(
        self,
        pair: Pair,
        side: _Side,
        far_side: _Side,
        contacts: list[Contact],
        mirror: bool,
        errors: Errors,
    ) -> None:
        collider, owner, _ = side
        entered = self._entered.get(pair, _NONE)
        told = entered.get(collider)
        if told is not None and told[0] is not owner:
            self._tell_exit(pair, collider, entered, errors)
            told = None
        if owner is None or not owner._active or self._closed:
            return
        if told is None:
            self._entered.setdefault(pair, {})[collider] = (owner, far_side[1])
        elif mirror and not self._has_news(owner, told):
            return
        if mirror:
            contacts = [
                Contact(LPoint3f(point), -normal, depth) for point, normal, depth in contacts
            ]
        kind = CollisionEnter if told is None else CollisionStay
        message = kind(
            far_side[1], ancestor_of(collider, 0), ancestor_of(far_side[0], 0), (*contacts,)
        )
        attempt(errors, self._world.bus.emit_at, message, owner._link.path)

    def _tell_exit(self, pair: Pair, collider: NodePath, entered: _Entered, errors: Errors) -> None:
        owner, other = entered.pop(collider)
        far = next((path for path in pair if path != collider), collider)
        message = CollisionExit(other, ancestor_of(collider, 0), ancestor_of(far, 0), ())
        self._send_exit(owner, message, errors)

    def _send_exit(self, to: GameObject, message: CollisionExit, errors: Errors) -> None:
        if to._stage is ALIVE and not self._closed:
            if to._active:
                attempt(errors, self._world.bus.emit_at, message, to._link.path)
            else:
                _OwedExit(self, to, message)


def _is_still_there(collider: NodePath, owner: GameObject | None, top: NodePath) -> bool:
    return (owner is None or owner._active) and collider.get_top() == top

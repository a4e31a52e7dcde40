"""Turns what touches in each frame into enter, stay and exit messages, for any physics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from panda3d.core import LPoint3f, NodePath

from dxmessaging import MessagingError

from ._colliders import Colliders, Physics
from ._collision_messages import CollisionEnter, CollisionExit, CollisionStay, Contact
from ._errors import Errors, attempt, raise_first
from ._game_object import GameObject
from ._links import ancestor_of
from ._scene import Scene
from ._stages import ALIVE

Pair = tuple[NodePath, NodePath]
_watched: set[tuple[Scene, int]] = set()


class _Side(NamedTuple):
    """A collider as it stood at detection."""

    owner: GameObject | None
    top: NodePath

    def has_left(self, collider: NodePath) -> bool:
        return (self.owner is not None and not self.owner._active) or collider.get_top() != self.top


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
        self._sides: dict[NodePath, _Side] = {}
        self._touching: dict[Pair, tuple[_Side, _Side, list[Contact] | None]] = {}
        self._entered: dict[Pair, list[tuple[GameObject, GameObject | None] | None]] = {}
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
        for table in (self._sides, self._touching, self._entered, self._due):
            table.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _report(self, first: NodePath, second: NodePath, read: Callable[[], list[Contact]]) -> None:
        flipped = hash(first) > hash(second)
        pair = (second, first) if flipped else (first, second)
        sides = self._side(pair[0]), self._side(pair[1])
        entered = self._entered.get(pair) or (None, None)
        # Resting bodies are most of a physics world, and usually nobody wants their stays.
        wanted = False
        for (owner, _), told in zip(sides, entered, strict=True):
            if told is None or told[0] is not owner:
                wanted = wanted or owner is not None or told is not None
            elif owner is not None:
                wanted = wanted or self._world.connection.would_hear(
                    CollisionStay, owner._link.path
                )
        contacts = read() if wanted else None
        self._touching[pair] = (*sides, _mirrored(contacts) if contacts and flipped else contacts)

    def _side(self, collider: NodePath) -> _Side:
        side = self._sides.get(collider)
        if side is None:
            owner = self._world.mirror.peek(collider).owner()
            side = self._sides[collider] = _Side(owner, collider.get_top())
        return side

    def _run(self) -> None:
        if self._closed:
            return
        self._colliders.enrol(self._physics.newcomers())
        self._physics.detect()
        touching, self._touching = self._touching, {}
        due, self._due = self._due, []
        self._sides.clear()
        errors: Errors = []
        for to, message in due:
            self._send_exit(to, message, errors)
        for pair in [pair for pair in self._entered if pair not in touching]:
            self._part(pair, errors)
        for pair, (first, second, contacts) in touching.items():
            if contacts is None or first.has_left(pair[0]) or second.has_left(pair[1]):
                continue
            # Once begun, a pair tells both sides: a victim hears of a bullet that is now gone.
            self._touch(pair, 0, first.owner, second.owner, contacts, errors)
            self._touch(pair, 1, second.owner, first.owner, contacts, errors)
        raise_first(errors)

    def _touch(
        self,
        pair: Pair,
        side: int,
        owner: GameObject | None,
        other: GameObject | None,
        contacts: list[Contact],
        errors: Errors,
    ) -> None:
        if self._closed:
            return
        entered = self._entered.setdefault(pair, [None, None])
        told = entered[side]
        if told is not None and told[0] is not owner:
            self._tell_exit(pair, side, entered, errors)
            told = None
        if owner is not None and owner._active:
            entered[side] = (owner, other)
            felt = tuple(_mirrored(contacts) if side else contacts)
            kind = CollisionEnter if told is None else CollisionStay
            message = kind(other, ancestor_of(pair[side], 0), ancestor_of(pair[1 - side], 0), felt)
            attempt(errors, self._world.bus.emit_at, message, owner._link.path)

    def _part(self, pair: Pair, errors: Errors) -> None:
        if entered := self._entered.pop(pair, None):
            self._tell_exit(pair, 0, entered, errors)
            self._tell_exit(pair, 1, entered, errors)

    def _tell_exit(
        self,
        pair: Pair,
        side: int,
        entered: list[tuple[GameObject, GameObject | None] | None],
        errors: Errors,
    ) -> None:
        told, entered[side] = entered[side], None
        if told is not None:
            own, other = ancestor_of(pair[side], 0), ancestor_of(pair[1 - side], 0)
            self._send_exit(told[0], CollisionExit(told[1], own, other, ()), errors)

    def _send_exit(self, to: GameObject, message: CollisionExit, errors: Errors) -> None:
        if to._stage is ALIVE and not self._closed:
            if to._active:
                attempt(errors, self._world.bus.emit_at, message, to._link.path)
            else:
                _OwedExit(self, to, message)


def _mirrored(contacts: list[Contact]) -> list[Contact]:
    return [Contact(LPoint3f(point), -normal, depth) for point, normal, depth in contacts]

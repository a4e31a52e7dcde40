"""Turns what touches in each frame into enter, stay and exit messages, for any physics."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from panda3d.core import LPoint3f, NodePath

from dxmessaging import MessagingError

from ._attachment import Attachment
from ._colliders import Colliders, Physics
from ._collision_messages import CollisionEnter, CollisionExit, CollisionStay, Contact
from ._errors import Errors, attempt, raise_first
from ._game_object import GameObject
from ._links import ancestor_of
from ._scene import Scene
from ._stages import ALIVE

Pair = frozenset[NodePath]
_watched: set[tuple[Scene, int]] = set()


# A collider as it stood at detection, with its owner and its top node.
_Side = tuple[NodePath, GameObject | None, NodePath]
# Two sides, their owners' departures from the scene so far, and the contacts as the first feels
# them. An object that leaves and returns between two frames, as a pooled bullet does, hits anew.
_Touch = tuple[_Side, _Side, int, list[Contact]]
# The owner that was sent the enter, whom it met, the departures by then, and who was listening.
_Told = tuple[GameObject, GameObject | None, int, list[Attachment]]
_Entered = dict[NodePath, _Told]
_NONE: _Entered = {}


class _Exit(NamedTuple):
    to: GameObject
    message: CollisionExit
    hearers: list[Attachment]  # of the enter


class _OwedExit:
    """Waits for a GameObject that left the scene between an enter and its exit."""

    def __init__(self, watcher: CollisionWatcher, parting: _Exit) -> None:
        self.watcher, self.parting = watcher, parting
        watcher._owed[self] = None
        watcher._world.mirror.follow(parting.to._link.path, self)

    def node_moved(self, active: bool) -> None:
        if active:
            self.watcher._due.append(self.parting)
            self.node_removed()

    def node_removed(self) -> None:
        self.watcher._owed.pop(self, None)
        self.watcher._world.mirror.unfollow(self.parting.to._link, self)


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
        self._touching: dict[Pair, _Touch | None] = {}  # None if nobody needs to be told
        self._entered: dict[Pair, _Entered] = {}
        self._owed: dict[_OwedExit, None] = {}
        self._due: list[_Exit] = []
        self._missed: dict[Attachment, list[CollisionExit]] = {}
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
        for table in (self._touching, self._entered, self._due, self._missed):
            table.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _report(self, first: NodePath, second: NodePath, read: Callable[[], list[Contact]]) -> None:
        pair, owner_of = frozenset((first, second)), self._world.mirror.owner_of
        one, other, entered = owner_of(first), owner_of(second), self._entered.get(pair, _NONE)
        departures = _departures(one, other)
        # Resting bodies are most of a physics world, and usually nobody wants their stays.
        if self._has_news(one, entered.get(first), departures) or self._has_news(
            other, entered.get(second), departures
        ):
            sides = (first, one, first.get_top()), (second, other, second.get_top())
            self._touching[pair] = (*sides, departures, read())
        else:
            self._touching[pair] = None

    def _has_news(self, owner: GameObject | None, told: _Told | None, departures: int) -> bool:
        if told is None:
            return owner is not None
        if told[0] is not owner or told[2] != departures:
            return True
        return self._world.connection.would_hear(CollisionStay, told[0]._link.path)

    def _run(self) -> None:
        if self._closed:
            return
        self._colliders.enrol(self._physics.newcomers())
        self._physics.detect()
        touching, self._touching = self._touching, {}
        due, self._due = self._due, []
        errors: Errors = []
        self._make_up_missed(list(self._missed), errors)
        for parting in due:
            self._send_exit(parting, errors)
        for pair in [pair for pair in self._entered if pair not in touching]:
            entered = self._entered.pop(pair, _NONE)
            for collider in list(entered):
                self._tell_exit(pair, collider, entered, errors)
        for pair, touch in touching.items():
            if touch is not None and _is_still_so(touch):
                # Once begun, a pair tells both sides: a victim hears of a bullet that is now gone.
                self._tell(pair, touch, False, errors)
                self._tell(pair, touch, True, errors)
        raise_first(errors)

    def _tell(self, pair: Pair, touch: _Touch, mirror: bool, errors: Errors) -> None:
        first, second, departures, contacts = touch
        (collider, owner, _), far_side = (second, first) if mirror else (first, second)
        entered = self._entered.get(pair, _NONE)
        told = entered.get(collider)
        if told is not None and (told[0] is not owner or told[2] != departures):
            self._tell_exit(pair, collider, entered, errors)
            told = None
        if owner is None or not owner._active or self._closed:
            return
        if told is None:
            self._make_up_missed(owner._attachments, errors)
            hearing = [each for each in owner._attachments if each.token.enabled]
            self._entered.setdefault(pair, {})[collider] = (owner, far_side[1], departures, hearing)
        elif mirror and not self._has_news(owner, told, departures):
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
        owner, other, _, hearers = entered.pop(collider)
        far = next((path for path in pair if path != collider), collider)
        message = CollisionExit(other, ancestor_of(collider, 0), ancestor_of(far, 0), ())
        self._send_exit(_Exit(owner, message, hearers), errors)

    def _send_exit(self, parting: _Exit, errors: Errors) -> None:
        to, message, hearers = parting
        if to._stage is not ALIVE or self._closed:
            return
        if not to._active:
            _OwedExit(self, parting)
            return
        for each in hearers:
            if each.stage is ALIVE and not each.token.enabled and _listens_for_exits(each):
                self._missed.setdefault(each, []).append(message)
        attempt(errors, self._world.bus.emit_at, message, to._link.path)

    def _make_up_missed(self, attachments: Iterable[Attachment], errors: Errors) -> None:
        """A component that was disabled during its exit gets one of its own when it is back."""
        for each in attachments:
            if each.stage is not ALIVE or each.token.enabled:
                for message in self._missed.pop(each, ()):
                    if each.stage is ALIVE:
                        attempt(errors, self._world.bus.emit_at, message, each.component)


def _listens_for_exits(attachment: Attachment) -> bool:
    return issubclass(CollisionExit, attachment.blueprint.declarations.types)


def _departures(one: GameObject | None, other: GameObject | None) -> int:
    return (one._departures if one else 0) + (other._departures if other else 0)


def _is_still_so(touch: _Touch) -> bool:
    """False if an earlier handler of this frame has taken either collider out of the scene."""
    for collider, owner, top in touch[:2]:
        if (owner is not None and not owner._active) or collider.get_top() != top:
            return False
    return _departures(touch[0][1], touch[1][1]) == touch[2]

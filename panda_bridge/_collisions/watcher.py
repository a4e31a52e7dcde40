"""Turns what touches in each frame into enter, stay and exit messages, for any physics."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from panda3d.core import LPoint3f, NodePath

from dxmessaging import MessagingError
from dxmessaging.diagnostics import registrations

from ..extension import (
    Extension,
    GameObject,
    MessageAwareComponent,
    Scene,
    Stage,
    attempt,
    raise_first,
)
from .colliders import Colliders, Physics
from .messages import Collision, CollisionEnter, CollisionExit, CollisionStay, Contact

Pair = frozenset[NodePath]
_watched: set[tuple[Scene, int]] = set()


class _Side(NamedTuple):
    """A collider as it stood at detection."""

    collider: NodePath
    owner: GameObject | None
    top: NodePath


class _Touch(NamedTuple):
    first: _Side
    second: _Side
    departures: int  # of both owners: one that leaves and returns between two frames hits anew
    contacts: list[Contact]  # as the first feels them


class _Told(NamedTuple):
    """An enter that has been sent."""

    owner: GameObject
    other: GameObject | None
    departures: int
    hearers: list[MessageAwareComponent]


_Entered = dict[NodePath, _Told]
_NONE: _Entered = {}


class _Exit(NamedTuple):
    to: GameObject
    message: CollisionExit
    hearers: list[MessageAwareComponent]  # of the enter


class _OwedExit:
    """Waits for a GameObject that left the scene between an enter and its exit."""

    def __init__(self, watcher: CollisionWatcher, parting: _Exit) -> None:
        self.watcher, self.parting = watcher, parting
        watcher._extension.follow(parting.to, self)

    def node_moved(self, active: bool) -> None:
        if active:
            self.watcher._due.append(self.parting)
            self.node_removed()

    def node_removed(self) -> None:
        self.watcher._extension.unfollow(self)


class CollisionWatcher:
    """Sends the collision messages of a traverser or a Bullet world. It closes with its scene."""

    def __init__(self, scene: Scene, physics: Any) -> None:
        """Only `watch_collisions` and `watch_bullet` make one."""
        self._key = (scene, physics.address)
        if self._key in _watched:
            raise MessagingError(
                "The scene already watches this, and would send each collision twice. Call it "
                "once, or close() the first watcher."
            )
        extension = self._extension = Extension(scene, self._let_go)
        self._scene = scene
        self._physics: Physics = physics
        self._colliders = Colliders(extension, physics)
        self._touching: dict[Pair, _Touch | None] = {}  # None if nobody needs to be told
        self._entered: dict[Pair, _Entered] = {}
        self._due: list[_Exit] = []
        self._missed: dict[MessageAwareComponent, list[CollisionExit]] = {}
        physics.open(scene, extension, self._report)
        _watched.add(self._key)
        extension.sends(Collision)
        extension.run_at(Stage.COLLISIONS, self._run)
        extension.before_leaving(self._colliders.enrol_below)

    def close(self) -> None:
        """Stop watching, and leave the physics as it is. May be repeated."""
        self._extension.close()

    def _let_go(self) -> None:
        _watched.remove(self._key)
        self._colliders.close()
        self._physics.close()
        for table in (self._touching, self._entered, self._due, self._missed):
            table.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _report(self, first: NodePath, second: NodePath, read: Callable[[], list[Contact]]) -> None:
        pair, owner_of = frozenset((first, second)), self._scene.owner_of
        one, other, entered = owner_of(first), owner_of(second), self._entered.get(pair, _NONE)
        departures = self._departures(one, other)
        # Resting bodies are most of a physics world, and usually nobody wants their stays.
        if self._has_news(one, entered.get(first), departures) or self._has_news(
            other, entered.get(second), departures
        ):
            sides = _Side(first, one, first.get_top()), _Side(second, other, second.get_top())
            self._touching[pair] = _Touch(*sides, departures, read())
        else:
            self._touching[pair] = None

    def _departures(self, *owners: GameObject | None) -> int:
        return sum(map(self._extension.departures, filter(None, owners)))

    def _is_still_so(self, touch: _Touch) -> bool:
        """False if an earlier handler of this frame has taken either collider out of the scene."""
        for collider, owner, top in (touch.first, touch.second):
            if (owner is not None and not owner.active) or collider.get_top() != top:
                return False
        return self._departures(touch.first.owner, touch.second.owner) == touch.departures

    def _has_news(self, owner: GameObject | None, told: _Told | None, departures: int) -> bool:
        if told is None:
            return owner is not None
        if told.owner is not owner or told.departures != departures:
            return True
        return self._extension.would_hear(CollisionStay, told.owner)

    def _run(self) -> None:
        self._colliders.enrol(self._physics.newcomers())
        self._physics.detect()
        touching, self._touching = self._touching, {}
        due, self._due = self._due, []
        errors: list[BaseException] = []
        self._make_up_missed(list(self._missed), errors)
        for parting in due:
            self._send_exit(parting, errors)
        for pair in [pair for pair in self._entered if pair not in touching]:
            entered = self._entered.pop(pair, _NONE)
            for collider in list(entered):
                self._tell_exit(pair, collider, entered, errors)
        for pair, touch in touching.items():
            if touch is not None and self._is_still_so(touch):
                # Once begun, a pair tells both sides: a victim hears of a bullet that is now gone.
                self._tell(pair, touch, False, errors)
                self._tell(pair, touch, True, errors)
        raise_first(errors)

    def _tell(self, pair: Pair, touch: _Touch, mirror: bool, errors: list[BaseException]) -> None:
        first, second, departures, contacts = touch
        (collider, owner, _), far_side = (second, first) if mirror else (first, second)
        entered = self._entered.get(pair, _NONE)
        told = entered.get(collider)
        if told is not None and (told.owner is not owner or told.departures != departures):
            self._tell_exit(pair, collider, entered, errors)
            told = None
        if owner is None or not owner.active or self._extension.closed:
            return
        if told is None:
            self._make_up_missed(owner.components, errors)
            hearing = [each for each in owner.components if each.token.enabled]
            self._entered.setdefault(pair, {})[collider] = _Told(
                owner, far_side.owner, departures, hearing
            )
        elif mirror and not self._has_news(owner, told, departures):
            return
        if mirror:
            contacts = [
                Contact(LPoint3f(point), -normal, depth) for point, normal, depth in contacts
            ]
        kind = CollisionEnter if told is None else CollisionStay
        message = kind(
            far_side.owner,
            collider.get_ancestor(0),
            far_side.collider.get_ancestor(0),
            (*contacts,),
        )
        attempt(errors, self._scene.bus.emit_at, message, owner)

    def _tell_exit(
        self, pair: Pair, collider: NodePath, entered: _Entered, errors: list[BaseException]
    ) -> None:
        owner, other, _, hearers = entered.pop(collider)
        far = next((path for path in pair if path != collider), collider)
        message = CollisionExit(other, collider.get_ancestor(0), far.get_ancestor(0), ())
        self._send_exit(_Exit(owner, message, hearers), errors)

    def _send_exit(self, parting: _Exit, errors: list[BaseException]) -> None:
        to, message, hearers = parting
        if to.destroyed or self._extension.closed:
            return
        if not to.active:
            _OwedExit(self, parting)
            return
        for each in hearers:
            if _is_attached(each) and not each.token.enabled and _listens_for_exits(each):
                self._missed.setdefault(each, []).append(message)
        attempt(errors, self._scene.bus.emit_at, message, to)

    def _make_up_missed(
        self, attachments: Iterable[MessageAwareComponent], errors: list[BaseException]
    ) -> None:
        """A component that was disabled during its exit gets one of its own when it is back."""
        for each in attachments:
            if not _is_attached(each) or each.token.enabled:
                for message in self._missed.pop(each, ()):
                    if _is_attached(each):
                        attempt(errors, self._scene.bus.emit_at, message, each)


def _is_attached(component: MessageAwareComponent) -> bool:
    return component in component.game_object.components


def _listens_for_exits(component: MessageAwareComponent) -> bool:
    listed = registrations(message_type=CollisionExit, token=component.token)
    return any(len(info.addresses) > 1 for info in listed)

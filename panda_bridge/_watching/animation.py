"""Keeps Actors on their scene's clock, by scaling the play rates of their animations.

The engine animates by its own clock, which ticks as it renders. So it is enough to set the rates
once, at the end of a frame in which the scene's pace or an Actor's place has changed.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from direct.actor.Actor import Actor
from panda3d.core import AnimControl, AnimInterface, NodePath

from .._base.patching import Method, Wrap
from .._graph.links import ancestor_of, is_empty, node_of
from .._objects.store import Store, owner_at
from .leftovers import actors

_MOST_NOTED = 256  # moves in one frame. With more, every Actor is looked at
_get_rate, _set_rate = AnimInterface.get_play_rate, AnimInterface.set_play_rate


@dataclass(slots=True)
class _Scaled:
    """An animation that does not run at the rate that the game gave it."""

    control: AnimControl
    own_rate: float
    factor: float


class _Animator:
    """Serves every open scene, since an Actor can move from one to another."""

    def __init__(self) -> None:
        self._paces: dict[Store, float] = {}
        self._moved: list[NodePath] = []
        self._unsearched: list[Store] = []  # which may have Actors that are older than they are
        self._scaled: dict[int, _Scaled] = {}  # by the control's address
        self._by_actor: dict[int, tuple[weakref.ref[Actor], list[int]]] = {}

    def open(self, store: Store) -> None:
        self._paces[store] = 1.0
        self._unsearched.append(store)
        store.on_owner_change = self.note

    def close(self, store: Store) -> None:
        del self._paces[store]
        self._moved.clear()
        self._unsearched = [each for each in self._unsearched if each is not store]
        for key in list(self._by_actor):
            self._restore(key)
        for actor in actors.living() if self._paces else ():
            self._scale(actor)

    def note(self, path: NodePath) -> None:
        """The Actors at or below a path may have another owner, or have left the scene."""
        if type(path) is not NodePath and isinstance(path, Actor):
            actors.add(path)
        if actors.by_node and len(self._moved) <= _MOST_NOTED and not is_empty(path):
            self._moved.append(ancestor_of(path, 0))

    def end_frame(self, store: Store) -> None:
        clock = store.clock
        # The frame's mean, so that a hit-stop which ends in mid-frame leaves no Actor behind.
        pace = round(clock.dt / clock.real_dt, 9) if clock.real_dt else clock.rate
        if pace == self._paces[store] and not self._moved and not self._unsearched:
            return
        moved, self._moved = self._moved, []
        is_everywhere = pace != self._paces[store] or len(moved) > _MOST_NOTED
        self._paces[store], store.scales_actors = pace, pace != 1
        while self._unsearched:
            for top in self._unsearched.pop().mirror.tops():
                is_everywhere |= bool([*_actors_below(top._key)])
        if is_everywhere:
            due = actors.living()
        else:
            is_usual = not self._scaled and all(each == 1 for each in self._paces.values())
            paths = [p for p in set(moved) if not (is_usual and store.mirror.peek(p)._in_scene)]
            due = [actor for path in paths for actor in _actors_below(path)]
        for actor in due:
            self._scale(actor)

    def _factor_of(self, actor: Actor) -> float:
        """An instanced Actor has one pose, so it goes on while any of its owners does."""
        node = node_of(actor)
        paths = [ancestor_of(actor, 0)]
        if node.get_num_parents() > 1:
            paths = [NodePath(NodePath.any_path(parent), node) for parent in node.get_parents()]
        factors = []
        for store, pace in self._paces.items():
            for link in map(store.mirror.peek, paths):
                if (owner := owner_at(link, or_bare=True)) is not None:
                    if any(each.blueprint.runs_while_paused for each in owner._members):
                        return 1.0
                    factors.append(pace if link._in_scene else 0.0)
        return max(factors, default=1.0)

    def _scale(self, actor: Actor) -> None:
        self._restore(key := id(actor))
        if (factor := self._factor_of(actor)) != 1:
            addresses: list[int] = []
            self._by_actor[key] = weakref.ref(actor, lambda _: self._restore(key)), addresses
            for control in _controls_of(actor):
                if (address := control.this) not in self._scaled:  # type: ignore[attr-defined]
                    addresses.append(address)
                    self._scaled[address] = scaled = _Scaled(control, _get_rate(control), factor)
                    _set_rate(control, scaled.own_rate * factor)

    def _restore(self, key: int) -> None:
        for address in self._by_actor.pop(key, (None, ()))[1]:
            scaled = self._scaled.pop(address)
            _set_rate(scaled.control, scaled.own_rate)

    def at_own_rate(self, original: Method) -> Method:
        """The game reads, sets and starts an animation as if no scene had scaled it."""

        def wrapper(control: Any, /, *args: Any, **kwargs: Any) -> object:
            if not self._scaled or (scaled := self._scaled.get(control.this)) is None:
                return original(control, *args, **kwargs)
            _set_rate(control, scaled.own_rate)
            try:
                return original(control, *args, **kwargs)
            finally:
                scaled.own_rate = _get_rate(control)
                _set_rate(control, scaled.own_rate * scaled.factor)

        return wrapper

    def property_at_own_rate(self, original: Any) -> Any:
        return property(self.at_own_rate(original.__get__), self.at_own_rate(original.__set__))

    def binding(self, original: Method) -> Method:
        """An Actor makes the control of an animation when that is first used."""

        def wrapper(actor: Actor, /, *args: Any, **kwargs: Any) -> object:
            self.note(actor)
            return original(actor, *args, **kwargs)

        return wrapper


def _actors_below(path: NodePath) -> Iterator[Actor]:
    return filter(None, map(actors.around, path.find_all_matches("**/+Character;+s")))


def _controls_of(actor: Actor) -> Iterator[AnimControl]:
    for parts in actor.getAnimControlDict().values():
        for animations in parts.values():
            yield from filter(None, (each.animControl for each in animations.values()))


animator = _Animator()
_RATED = ("play", "loop", "pingpong", "is_playing", "get_play_rate", "set_play_rate")
ANIMATION_WRAPS: list[tuple[type, str, Wrap]] = [
    *((AnimInterface, name, animator.at_own_rate) for name in (*_RATED, "get_frame_rate")),
    *((AnimInterface, name, animator.property_at_own_rate) for name in ("play_rate", "frame_rate")),
    (Actor, "_Actor__bindAnimToPart", animator.binding),
]

"""Keeps Actors on their scene's clock, by scaling the play rates of their animations.

The engine animates by its own clock, which ticks as it renders. So it is enough to set the rates
once, at the end of a frame in which the scene's pace or an Actor's place has changed.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from direct.actor.Actor import Actor
from panda3d.core import AnimControl, AnimInterface, ClockObject, NodePath, PandaNode

from .._base.patching import Method, Wrap
from .._graph.links import ancestor_of, is_empty, node_of
from .._objects.store import Store, owner_at
from .leftovers import actors

# With more moves than this in one frame, every Actor is checked.
_MOST_MOVES = 256
_clock = ClockObject.get_global_clock()
_get_rate, _set_rate = AnimInterface.get_play_rate, AnimInterface.set_play_rate


@contextmanager
def clock_moved(seconds: float) -> Iterator[None]:
    """In the block, the engine's clock shows a time that is so much later."""
    now, mode = _clock.frame_time, _clock.mode
    _clock.mode, _clock.frame_time = ClockObject.M_slave, now + seconds
    try:
        yield
    finally:
        _clock.frame_time, _clock.mode = now, mode


@dataclass(slots=True)
class _ScaledAnimation:
    """An animation that does not run at the rate that the game gave it."""

    control: AnimControl
    own_rate: float
    factor: float


class _Animator:
    """Serves every open scene, since an Actor can move from one to another."""

    def __init__(self) -> None:
        self._paces: dict[Store, float] = {}
        self._moved: list[NodePath] = []
        # The scenes that have not yet been searched for Actors which are older than they are.
        self._new_scenes: list[Store] = []
        # The scaled animations by their controls' addresses, and those addresses by Actor.
        self._scaled: dict[int, _ScaledAnimation] = {}
        self._by_actor: dict[int, tuple[weakref.ref[Actor], list[int]]] = {}
        self._must_check_all = False
        # The Actors that the game has dropped, and whose nodes are still on a GameObject.
        self._dropped: dict[int, Actor] = {}
        # A frame's time, and the addresses of the controls that were started in that frame.
        self._started: tuple[float, set[int]] = 0.0, set()
        # The first and last frames of the controls that play only a part, by their addresses. The
        # engine does not tell them. Each start renews its entry, so a reused address is harmless.
        self.played_frames: dict[int, tuple[float, float]] = {}
        # Whether any Actor so far has had several instances.
        self.has_instances = False

    def open(self, store: Store) -> None:
        self._paces[store] = 1.0
        self._new_scenes.append(store)
        store.on_owner_change = self.note

    def close(self, store: Store) -> None:
        del self._paces[store]
        self._moved.clear()
        self._new_scenes = [each for each in self._new_scenes if each is not store]
        for key in list(self._by_actor):
            self._restore(key)
        for actor in actors.living() if self._paces else ():
            self._scale(actor)
        if not self._paces:
            self._dropped.clear()
            self.played_frames.clear()
            self.has_instances = False

    def note(self, path: NodePath) -> None:
        """The Actors at or below a path may have another owner, or have left the scene."""
        if type(path) is not NodePath and isinstance(path, Actor):
            actors.add(path)
        if actors.by_node and len(self._moved) <= _MOST_MOVES and not is_empty(path):
            self._moved.append(ancestor_of(path, 0))

    def note_nodes(self, values: tuple[object, ...]) -> None:
        """As `note`, for a call that is given nodes. A call with none may have moved any node."""
        nodes = [value for value in values if isinstance(value, PandaNode)]
        self._must_check_all |= not nodes and not (values and isinstance(values[0], str))
        for node in nodes:
            if node.get_num_children():
                self.note(NodePath.any_path(node))

    def begin_frame(self, store: Store) -> None:
        """Takes back the part of a long frame that the scene does not count."""
        if lost := store.clock.lost_time():
            fresh = self._started[1] if self._started[0] == _clock.frame_time else ()
            owned = [actor for actor in actors.living() if store in self._factors_of(actor)]
            controls: list[Any] = [each for actor in owned for each in controls_of(actor)]
            rates = [(each, _get_rate(each)) for each in controls if each.this not in fresh]
            # An animation that is halted keeps its place, so each is halted at an earlier time.
            with clock_moved(-lost):
                for control, _ in rates:
                    _set_rate(control, 0)
            for control, rate in rates:
                _set_rate(control, rate)

    def end_frame(self, store: Store) -> None:
        """Set the rates of the Actors that have moved, or of all Actors if the pace has changed."""
        clock = store.clock
        # With the frame's mean pace, a hit-stop that ends in mid-frame leaves no Actor behind.
        pace = round(clock.dt / clock.real_dt, 9) if clock.real_dt else clock.rate
        checks_all = pace != self._paces[store] or self._must_check_all
        if not (checks_all or self._moved or self._new_scenes):
            return
        moved, self._moved, self._must_check_all = self._moved, [], False
        checks_all |= len(moved) > _MOST_MOVES
        self._paces[store], store.scales_actors = pace, pace != 1
        while self._new_scenes:
            for top in self._new_scenes.pop().mirror.tops():
                checks_all |= bool([*actors.below(top._key)])
        if checks_all:
            due = actors.living()
        else:
            is_usual = not (self._scaled or self._dropped) and {*self._paces.values()} == {1}
            paths = [p for p in set(moved) if not (is_usual and store.mirror.peek(p)._in_scene)]
            due = [actor for path in paths for actor in actors.below(path)]
        for actor in due:
            self._scale(actor)
        for key in [key for key, actor in [*self._dropped.items()] if is_empty(actor)]:
            del self._dropped[key]

    def _factors_of(self, actor: Actor) -> dict[Store, float]:
        """An Actor's speed in each scene. Instances share a pose, so it plays while any does."""
        paths, factors = [*_paths_to(node_of(actor))], {}
        self.has_instances |= len(paths) > 1
        for store, pace in self._paces.items():
            links = [*map(store.mirror.peek, paths)]
            for owner in filter(None, (owner_at(link, or_bare=True) for link in links)):
                if any(each.blueprint.runs_while_paused for each in owner._members):
                    return {}
                factors[store] = pace if any(link._in_scene for link in links) else 0.0
        return factors

    def _scale(self, actor: Actor) -> None:
        self._restore(key := id(actor))
        if not (factors := self._factors_of(actor)):
            self._dropped.pop(key, None)
        elif (factor := max(factors.values())) != 1:
            addresses: list[int] = []
            self._by_actor[key] = weakref.ref(actor, lambda _: self._restore(key)), addresses
            for control in controls_of(actor):
                if (address := control.this) not in self._scaled:  # type: ignore[attr-defined]
                    addresses.append(address)
                    self._scaled[address] = scaled = _ScaledAnimation(
                        control, _get_rate(control), factor
                    )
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

    def noting_starts(self, original: Method) -> Method:
        start = self.at_own_rate(original)

        def wrapper(control: Any, /, *args: Any, **kwargs: Any) -> object:
            if self._started[0] != _clock.frame_time:
                self._started = _clock.frame_time, set()
            self._started[1].add(control.this)
            result = start(control, *args, **kwargs)
            self.note_played_frames(control, (*args, *kwargs.values()))
            return result

        return wrapper

    def note_played_frames(self, control: Any, arguments: tuple[Any, ...]) -> None:
        """`arguments` are those of `play`, `loop` or `pingpong`, which may end with two frames."""
        if len(arguments) < 2:
            self.played_frames.pop(control.this, None)
        else:
            self.played_frames[control.this] = float(arguments[-2]), float(arguments[-1])

    def property_at_own_rate(self, original: Any) -> Any:
        return property(self.at_own_rate(original.__get__), self.at_own_rate(original.__set__))

    def scaling_new_controls(self, original: Method) -> Method:
        """An Actor makes the control of an animation when that is first used."""

        def wrapper(actor: Actor, /, *args: Any, **kwargs: Any) -> object:
            self.note(actor)
            control = original(actor, *args, **kwargs)
            if not is_empty(actor) and all(each.main_thread.is_current() for each in self._paces):
                # This cannot wait for `end_frame`, since a task may run after that.
                self._scale(actor)
            return control

        return wrapper

    def keeping_dropped_actors(self, original: Method | None) -> Method:
        """Wraps `Actor.__del__`. Only the Python object knows the controls, which may play on."""

        def wrapper(actor: Actor) -> None:
            if original is not None:
                original(actor)
            if self._paces and vars(actor).get("_Actor__animControlDict") and not is_empty(actor):
                self._dropped[id(actor)] = actor
                self.note(actor)

        return wrapper


def _paths_to(node: PandaNode) -> Iterator[NodePath]:
    """The path to every instance of a node, whichever of its ancestors is shared."""
    stack = [[node]]
    while stack:
        nodes = stack.pop()
        if parents := nodes[-1].get_parents():
            stack += ([*nodes, parent] for parent in parents)
        else:
            yield reduce(NodePath, nodes[-2::-1], NodePath.any_path(nodes[-1]))


def controls_of(actor: Actor) -> Iterator[AnimControl]:
    for parts in actor.getAnimControlDict().values():
        for animations in parts.values():
            yield from filter(None, (each.animControl for each in animations.values()))


animator = _Animator()
_RATED = ("is_playing", "get_play_rate", "set_play_rate", "get_frame_rate")
ANIMATION_WRAPS: list[tuple[type, str, Wrap]] = [
    *((AnimInterface, name, animator.at_own_rate) for name in _RATED),
    *((AnimInterface, name, animator.noting_starts) for name in ("play", "loop", "pingpong")),
    *((AnimInterface, name, animator.property_at_own_rate) for name in ("play_rate", "frame_rate")),
    (Actor, "_Actor__bindAnimToPart", animator.scaling_new_controls),
    (Actor, "__del__", animator.keeping_dropped_actors),
]

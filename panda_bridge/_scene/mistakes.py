"""Warnings of mistakes that no single call reveals."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from panda3d.core import NodePath

from dxmessaging._for_bridge import BridgeConnection, user_frame

from .._graph.links import Link
from .._graph.namesakes import shown_path
from .._objects.game_object import GameObject
from .._objects.store import Store
from .._work.clock import Clock

# A pool that is filled in one go is no leak, so a pile must have grown over several frames.
_LARGEST_PILE, _FEWEST_FRAMES = 300, 5

needs_a_sender: dict[type, str] = {}
"""The message classes that only an optional part sends, each with how to start that part."""


class MissingSenders:
    """Warns once of a listener for what no part of this scene sends."""

    def __init__(self, connection: BridgeConnection) -> None:
        self.senders: Counter[type] = Counter()
        self._new_types = connection.new_types
        self._warned: set[type] = set()

    def check(self) -> None:
        for cls in self._new_types():
            for base in cls.__mro__:
                if base in needs_a_sender and not self.senders[base] and base not in self._warned:
                    self._warned.add(base)
                    text = f"{cls.__name__} has a listener, and nothing in its scene sends it."
                    warnings.warn(f"{text} {needs_a_sender[base]}", RuntimeWarning, stacklevel=1)


def warn_of_attach_after_removal(store: Store) -> None:
    """Warn of an attach to a node just removed, such as a burn on what the same blow has killed."""
    while store.attached_after_removal:
        game_object = store.attached_after_removal.pop()
        roots = [link._key for link in store.mirror.roots.values()]
        if game_object.components and NodePath.get_top(game_object.node) not in roots:
            where = shown_path(game_object.node)
            warnings.warn(
                f"{type(game_object.components[-1]).__name__} was attached to {where}, "
                "which had just been removed, and will never run or end. Keep the GameObject, and "
                "check its `destroyed` first.",
                RuntimeWarning,
                stacklevel=1,
            )


@dataclass(eq=False)
class _Pile:
    """What one line of the game has detached.

    It keeps a GameObject of each branch, with how often that had left the scene by then.
    """

    detached: WeakKeyDictionary[GameObject, int] = field(default_factory=WeakKeyDictionary)
    frames: int = 0
    last_frame: int = -1
    # Whether the line has turned out to fill a pool, or has had its warning.
    is_settled: bool = False


class DetachLeakWarner:
    """Warns once of a line whose detached GameObjects keep piling up and never return."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._piles: dict[tuple[str, int], _Pile] = {}

    def add(self, top: Link) -> None:
        frame = user_frame()
        if frame.f_globals["__name__"].startswith("panda_bridge."):
            return  # The audit has found this detachment, so the game's line is not known.
        place = (frame.f_code.co_filename, frame.f_lineno)
        pile = self._piles.get(place) or self._piles.setdefault(place, _Pile())
        if pile.is_settled:
            return
        if pile.last_frame != self._clock.frame:
            pile.frames, pile.last_frame = pile.frames + 1, self._clock.frame
        if first := next(
            (link._game_object for link in top._parents_first() if link._game_object), None
        ):
            pile.is_settled = first in pile.detached
            pile.detached[first] = first._departures
        if len(pile.detached) >= _LARGEST_PILE and pile.frames >= _FEWEST_FRAMES:
            self._warn_if_leaking(pile, place)

    def _warn_if_leaking(self, pile: _Pile, place: tuple[str, int]) -> None:
        living = {each: count for each, count in pile.detached.items() if not each.destroyed}
        pile.detached = WeakKeyDictionary(living)
        if any(each.active or each._departures != count for each, count in living.items()):
            pile.is_settled = True
        elif len(living) * 2 >= _LARGEST_PILE:
            pile.is_settled = True
            text = (
                f"This line has detached {len(living)} GameObjects, and none has come back. The "
                "scene keeps each until it is destroyed: call remove_node() instead."
            )
            warnings.warn_explicit(text, RuntimeWarning, *place)

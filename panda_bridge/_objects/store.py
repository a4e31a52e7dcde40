"""The GameObjects and components of one scene."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Container
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from panda3d.core import NodePath

from dxmessaging._for_bridge import do_nothing

from .._base.errors import Errors, attempt, raise_first
from .._graph.links import Link
from .._graph.mirror import Mirror
from .._work.clock import Clock
from .._work.intervals.playing import Intervals
from .._work.waits import AddressDeaths
from .updates import Updates

if TYPE_CHECKING:
    from .attachment import Attachment
    from .game_object import GameObject


class Store:
    """Lists a scene's GameObjects and components, and holds the parts that they call on."""

    def __init__(
        self,
        scene: Any,
        mirror: Mirror,
        deaths: AddressDeaths,
        clock: Clock,
        updates: Updates,
    ) -> None:
        self.scene = scene  # only for `component.scene`
        self.mirror, self.main_thread = mirror, mirror.main_thread
        self.deaths, self.connection, self.bus = deaths, deaths.connection, deaths.connection.bus
        self.emit_at, self.emit_from = self.connection.emit_at, self.connection.emit_from
        self.news = self.connection.news
        self.clock, self.intervals, self.updates = clock, Intervals(), updates
        self.game_objects: dict[int, GameObject] = {}
        self.aside: set[int] = set()  # the ids of those that a load hides meanwhile
        self.pending_destroy: dict[GameObject, None] = {}
        self.last_destroyed: deque[int] = deque(maxlen=64)  # the ids of their links
        # The GameObjects that were made in this frame on a path in `last_destroyed`.
        self.attached_after_removal: list[GameObject] = []
        self.scales_actors = False  # whether any Actor in the scene may be off its own rate
        self.on_owner_change: Callable[[NodePath], object] = do_nothing
        """Is given a path whose Actors may now belong to another GameObject."""
        self.new_game_objects: list[GameObject] | None = None
        """While a spawn is being built, this list gains each new GameObject."""
        self.named: Container[int] = ()
        """The ids of the GameObjects whose end `on_named_end` is told of."""
        self.on_named_end: Callable[[int], object] = do_nothing
        self.on_removal: Callable[[NodePath], object] | None = None
        """Is given each GameObject's node as that is removed."""
        self.on_nodes_kept: Callable[[], object] = do_nothing
        """Is called when GameObjects end and their nodes stay."""

    def attachments_of(self, cls: type) -> list[Attachment]:
        """The attachments of a class's components, oldest first."""
        rosters: list[Any] = self.connection.rosters()
        groups = [group for group in rosters if issubclass(next(iter(group)).blueprint.cls, cls)]
        found = [attachment for group in groups for attachment in group]
        if self.aside:
            found = [each for each in found if each._place._id not in self.aside]
        if len(groups) > 1:
            found.sort(key=attrgetter("_first_age"))
        return found

    def owner_of(self, path: NodePath) -> GameObject | None:
        """The nearest GameObject with components, at or above a path."""
        return owner_at(self.mirror.at_or_above(path))

    def rematch_below(self, tops: list[Link]) -> None:
        """Give retained news to the standing patterns that a move has made its source match."""
        if self.news and self.connection.patterns_hear_news():
            errors: Errors = []
            present = [link for top in tops if (link := self.mirror.links.get(top._key))]
            self.connection.rematch_all(
                [link for top in present for link in top._parents_first()], errors
            )
            raise_first(errors)

    def destroy_pending(self) -> None:
        errors: Errors = []
        while self.pending_destroy:
            batch, self.pending_destroy = self.pending_destroy, {}
            for game_object in batch:
                attempt(errors, game_object.destroy)
        raise_first(errors)


def owner_at(link: Link | None, or_bare: bool = False) -> GameObject | None:
    """`or_bare` also counts one that was given to `attach` and has no components."""
    while link is not None:
        if link._members or (or_bare and link._game_object and link._game_object._given):
            return link  # type: ignore[return-value]
        link = link._parent
    return None

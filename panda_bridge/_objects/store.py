"""The GameObjects and components of one scene."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

from panda3d.core import NodePath

from .._base.errors import Errors, attempt, raise_first
from .._graph.links import Link
from .._graph.mirror import Mirror
from .._work.clock import Clock
from .._work.deaths import AddressDeaths
from .._work.intervals import Intervals
from .updates import Updates

if TYPE_CHECKING:
    from .attachment import Attachment
    from .game_object import GameObject


class Store:
    """Lists a scene's GameObjects and components, and holds the parts that they call on."""

    def __init__(
        self,
        scene: Any,
        mirror: Mirror[GameObject],
        deaths: AddressDeaths,
        clock: Clock,
        updates: Updates,
    ) -> None:
        self.scene = scene  # only for `component.scene`
        self.mirror, self.main_thread = mirror, mirror.main_thread
        self.deaths, self.connection, self.bus = deaths, deaths.connection, deaths.connection.bus
        self.clock, self.intervals, self.updates = clock, Intervals(), updates
        self.game_objects: list[GameObject] = []
        self.attachments: dict[type, dict[Attachment, None]] = {}
        self.attached = 0  # so far
        self.pending_destroy: dict[GameObject, None] = {}
        self.last_destroyed: deque[int] = deque(maxlen=64)  # the keys of their paths
        self.revived: list[GameObject] = []  # made in this frame, on one of those paths

    def attachments_of(self, cls: type) -> list[Attachment]:
        groups = [group for own, group in self.attachments.items() if issubclass(own, cls)]
        found = [attachment for group in groups for attachment in group]
        if len(groups) > 1:
            found.sort(key=lambda attachment: attachment.rank[1])
        return found

    def owner_of(self, path: NodePath) -> GameObject | None:
        """The nearest GameObject with components, at or above a path."""
        return owner_at(self.mirror.at_or_above(path))

    def destroy_pending(self) -> None:
        errors: Errors = []
        while self.pending_destroy:
            batch, self.pending_destroy = self.pending_destroy, {}
            for game_object in batch:
                attempt(errors, game_object.destroy)
        raise_first(errors)


def owner_at(link: Link[GameObject] | None) -> GameObject | None:
    while link is not None:
        if link.game_object is not None and link.game_object._attachments:
            return link.game_object
        link = link.parent
    return None

"""All that saving reads and sets of a scene, beyond what a game can."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from panda3d.core import NodePath, PandaNode

from .._base.life import DYING
from .._graph.links import address_of
from .._names.names import STAND_IN, Building
from .._objects.attachment import Attachment
from .._objects.component import MessageAwareComponent
from .._objects.destruction import destructions
from .._objects.game_object import GameObject
from .._scene.parts import Parts
from .._watching.leftovers import actors
from .._work.handle import Handle, setting_up
from .aside import Aside

# A GameObject's and a component's own fields are private, since a game sees those classes.
attachments_on: Callable[[GameObject], tuple[Attachment, ...]] = attrgetter("_members")
attachment_of: Callable[[MessageAwareComponent], Attachment | None] = attrgetter("_dx_attachment")
path_of: Callable[[GameObject], NodePath] = attrgetter("_key")
engine_node_of: Callable[[GameObject], PandaNode] = attrgetter("_engine_node")
has_ended: Callable[[GameObject], bool] = GameObject._has_ended


class HostRecord(NamedTuple):
    # Which host it is, each run of guests' numbers that it has given out, and who has a place.
    places: tuple[str, list[tuple[int, int]], list[int]]
    grants: list[tuple[int, object]]  # each a guest and an address
    syncs: list[tuple[NodePath, float, int | None]]  # each with its rate and its mover


class SharedScene(Protocol):
    """A host's part in a save and in a load."""

    def spawn(self, kind: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NodePath:
        """Spawn on the guests too."""

    def record(self) -> HostRecord: ...

    def loading(self, is_room: bool) -> AbstractContextManager[object]:
        """Around steps 2 to 5, of which the guests get only the outcome."""

    def restore(self, record: HostRecord, is_room: bool) -> None:
        """Within `loading`, once the nodes are placed and the news is back."""


class ClockRecord(NamedTuple):
    time: float
    since_fixed_step: float
    since_update: float  # game time that no `update` has been given yet, as in a timer


class SceneState:
    """One scene, as saving sees it. Its GameObjects are listed by the keys of their paths."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._store, self._links = parts, parts.store, parts.mirror.links
        self.spawner, self.names = parts.spawner, parts.spawner.names
        self.connection, self.game_objects = parts.connection, parts.store.game_objects
        self.pairs = parts.pairs
        self._by_scope: dict[object, Attachment] = {}
        self.host: SharedScene | None = parts.host

    @contextmanager
    def loading(self) -> Iterator[None]:
        """A `start` may load a game, and not all that the load does is then a part of that."""
        self._parts.is_loading, outer_hooks = True, [*setting_up]
        setting_up.clear()
        try:
            yield
        finally:
            self._parts.is_loading = False
            setting_up.extend(outer_hooks)

    @contextmanager
    def noting_failed_kinds(self) -> Iterator[list[Building]]:
        """Gives a list of what each kind that raises in the block had built."""
        self.spawner.failures = []
        try:
            yield self.spawner.failures
        finally:
            self.spawner.failures = None

    def clock_record(self) -> ClockRecord:
        time, since_update = self._parts.clock.record()
        return ClockRecord(time, self._store.updates.unstepped_time[True], since_update)

    def restore_clock(self, record: ClockRecord) -> None:
        """All work keeps the time that it has left."""
        game_time = self._parts.clock.game_time
        self._store.intervals.jump(game_time, record.time)
        self._parts.clock.restore(record.time, record.since_update)
        self._store.updates.unstepped_time[True] = record.since_fixed_step

    @property
    def is_removing(self) -> bool:
        """While it is, another removal may have to wait."""
        return bool(destructions.under_way)

    def dying_keys(self) -> set[int]:
        """Of the GameObjects whose removal is under way, which may be an ancestor's."""
        tops = filter(None, map(self._links.get, destructions.under_way))
        return {
            link._id
            for top in tops
            # A removal is also under way at a node that only loses a component.
            if top._life is DYING or all(each.is_live for each in top._members)  # type: ignore[attr-defined]
            for link in top._parents_first()
        }

    @property
    def to_destroy_later(self) -> dict[GameObject, None]:
        return self._store.pending_destroy

    def watching_for_new_nodes(self) -> Callable[[NodePath], bool]:
        """Gives a test of whether a node has been put into the scene since this call."""
        entered, earlier = self.spawner.watch._new, {*self.spawner.watch._new}
        return lambda path: (key := NodePath.get_key(path)) in entered and key not in earlier

    def is_known(self, path: NodePath) -> bool:
        """Whether the node is a GameObject, or above one."""
        return path in self._links

    def attachments_below(self, path: NodePath) -> list[Attachment]:
        links = top._parents_first() if (top := self._links.get(path)) else []
        return [each for link in links for each in link._members]  # type: ignore[misc]

    def arrival_order(self, parent: NodePath) -> list[int]:
        """The keys of a node's known children, in the order that `emit_down` follows."""
        link = self._links.get(parent)
        return [*link._children] if link and link._children else []

    def restore_arrival_order(self, parent: NodePath, keys: list[int]) -> None:
        link = self._links[parent]
        link._children = {key: (link._children or {})[key] for key in keys}

    def all_attachments(self) -> list[Attachment]:
        return [each for roster in self.connection.rosters() for each in roster]  # type: ignore[misc]

    def owner_of_work(self, handle: Handle[Any]) -> Attachment:
        if handle._owner not in self._by_scope:
            self._by_scope = {each.scope: each for each in self.all_attachments()}
        return self._by_scope[handle._owner]

    def actor_at(self, path: NodePath) -> NodePath | None:
        return actors.by_node.get(address_of(path.node()))

    def aside(self, paths: list[NodePath]) -> Aside:
        return Aside(self._store, paths)

    def end_stand_in(self, game_object: GameObject) -> None:
        """Destroy a GameObject that has no components, unheard by any listener."""
        game_object._end_quietly()

    def ended_component(self, cls: Any, owner: GameObject) -> Any:
        """A component that has been destroyed. None of the game's code runs for it."""
        blank: Any = MessageAwareComponent()
        self.end_stand_in(self._store.scene.attach(NodePath(STAND_IN), blank))
        blank._dx_attachment._place, ended = owner, object.__new__(cls)
        object.__setattr__(ended, "_dx_attachment", blank._dx_attachment)
        return ended


def set_enabled_before_attach(component: MessageAwareComponent, enabled: bool) -> None:
    """Whatever its class has made of the name `enabled`."""
    component._dx_enabled = enabled

"""What an optional part is built on: collisions, levels, the inspector, or one of your own.

It also has the scene's own public names, so that such a part needs no other import.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from panda3d.core import NodePath

from dxmessaging import Message, MessagingError
from dxmessaging._for_bridge import Closable, sent_only_if_heard

from ._base.errors import PathError, attempt, raise_first
from ._base.life import BARE, RELEASED
from ._base.node_messages import NodeRemoved
from ._base.patching import Patch
from ._graph.links import Follower, Link, ancestor_of
from ._objects import attaching
from ._objects.component import MessageAwareComponent
from ._objects.fields import Field, fields_of
from ._objects.game_object import GameObject
from ._objects.store import owner_at
from ._scene.frame import Stage
from ._scene.mistakes import needs_a_sender
from ._scene.parts import Pairs, SavedPairs
from ._scene.parts import open_scenes as _open_scenes
from ._scene.scene import Node, Scene
from ._scene.stepping import (
    REPEATABLE_LOADS,
    ButtonChange,
    FrameWrapper,
    give_buttons,
    take_buttons,
)
from ._scene.stories import PendingEnds, Story
from ._work.coroutines import Routine
from ._work.holds import Hold

if TYPE_CHECKING:
    from ._picking.aiming import picked_at
    from ._picking.picker import Pick, Picker

_OF_PICKING = {"picked_at": "aiming", "Pick": "picker", "Picker": "picker"}

__all__ = [
    "REPEATABLE_LOADS",
    "Branch",
    "ButtonChange",
    "Extension",
    "Field",
    "Follower",
    "Following",
    "FrameWrapper",
    "GameObject",
    "MessageAwareComponent",
    "Node",
    "NodeRemoved",
    "Patch",
    "PathError",
    "Pick",
    "Picker",
    "Scene",
    "Stage",
    "Story",
    "attach_all",
    "attempt",
    "fields_of",
    "give_buttons",
    "open_scenes",
    "picked_at",
    "raise_first",
    "sent_by_a_part",
    "take_buttons",
    "work_of",
]


class Extension(Closable):
    """An optional part's use of a scene. All that it begins ends at `close()`, or with the scene.

    `on_close` is called then, once, while the scene's GameObjects are still there.
    """

    def __init__(self, scene: Scene, on_close: Callable[[], object] | None = None) -> None:
        if not isinstance(scene, Scene):
            raise TypeError(f"The first argument is the Scene, not {scene!r}.")
        self.closed: bool = False
        """Whether it has been closed."""
        self._parts = scene._parts
        self._parts.main_thread.require_open("An optional part")
        self._following: dict[_FollowerProxy, None] = {}
        self._pending_ends: PendingEnds = PendingEnds(self._parts.connection, self.follow)
        self._undo = ExitStack()
        self._parts.closers.append(self.close)
        self._undo.callback(self._parts.closers.remove, self.close)
        if on_close is not None:
            self._undo.callback(on_close)

    def run_at(self, stage: Stage, job: Callable[[], object]) -> None:
        """Call `job` in every frame, paused or not, after the scene's own work at that stage."""
        self._require_open()
        jobs, own = self._parts.frame.stages[stage].jobs, partial(job)
        jobs[own] = None
        self._undo.callback(jobs.pop, own, None)

    def sends(self, message_type: type[Message]) -> None:
        """Say that this part sends a class that is marked with `sent_by_a_part`."""
        senders = self._parts.missing_senders.senders
        senders[message_type] += 1
        self._undo.callback(senders.subtract, [message_type])

    def saves_pairs(
        self, name: str, now: Callable[[], Pairs], resume: Callable[[Pairs], None]
    ) -> None:
        """Have a save keep the pairs of nodes that `now` gives. A load passes them to `resume`."""
        self._parts.pairs.append(pairs := SavedPairs(name, now, resume))
        self._undo.callback(self._parts.pairs.remove, pairs)

    def node_path(self, node: Node) -> NodePath:
        """A new NodePath, for whatever the scene takes as a node."""
        return ancestor_of(self._parts.addresses.live_path(node), 0)

    def follow(self, node: Node, follower: Follower) -> Following:
        """Tell `follower` what becomes of a node, until its removal or `Following.stop`."""
        self._require_open()
        return Following(self, self._parts.addresses.live_path(node), follower)

    @property
    def game_object_count(self) -> int:
        """How many GameObjects the scene has."""
        return len(self._parts.store.game_objects)

    def tops(self) -> list[Branch]:
        """The roots, and the heads of the detached branches that the scene knows."""
        return [Branch(link) for link in self._parts.mirror.tops()]

    def send_owed_ends(self, errors: list[BaseException]) -> None:
        """Once a frame, before any `Story` goes on: send each end that a listener has missed."""
        self._pending_ends.send(errors)

    def listens_for(self, *message_types: type[Message]) -> bool:
        """Whether anything is registered for one of these classes, at whatever address."""
        return self._parts.connection.listens_for(*message_types)

    @property
    def game_runs(self) -> bool:
        """Whether this frame is one of the game's, and has not been paused since it began."""
        clock = self._parts.clock
        return clock.game_runs and not clock.is_stopped

    def _holds(self) -> list[tuple[str, str]]:
        """The class of each component that pauses or slows the scene, and its call."""
        holders = (*self._parts.clock._pauses, *self._parts.clock.factors)
        return sorted((each._owner.name, str(each)) for each in holders if isinstance(each, Hold))

    def soon(self, job: Callable[[], object]) -> None:
        """Call `job` now or, from another thread, at the start of the next frame."""
        if self._parts.main_thread.is_current():
            job()
        else:
            self._parts.main_thread.later(lambda job, _: None if self.closed else job(), job)

    def on_main_thread(self) -> bool:
        """Whether hooks may run here and now."""
        return self._parts.main_thread.is_current()

    def close(self) -> None:
        """End all that the extension began, and call `on_close`. May be repeated."""
        self.closed = True
        self._pending_ends.close()
        while self._following:
            self._following.popitem()[0].stop()
        self._undo.close()

    def _require_open(self) -> None:
        self._parts.main_thread.require("An Extension")
        if self.closed:
            raise MessagingError("This Extension is closed. Make a new one on an open scene.")


class Following:
    """A node that an extension follows."""

    __slots__ = ("_proxy",)

    def __init__(self, extension: Extension, path: NodePath, follower: Follower) -> None:
        """Only `Extension.follow` makes one."""
        self._proxy = _FollowerProxy(follower, extension._following)
        extension._parts.mirror.follow(path, self._proxy)

    @property
    def active(self) -> bool:
        """Whether the node is in the scene."""
        return self._proxy.link._in_scene

    @property
    def owner(self) -> GameObject | None:
        """The node's owner, as `scene.owner_of` gives it."""
        return owner_at(self._proxy.link)

    @property
    def is_under_game_object(self) -> bool:
        """Whether there is a GameObject at or above the node, or was until it was destroyed."""
        link: Link | None = self._proxy.link
        while link is not None and (link._life is BARE or link._life is RELEASED):
            link = link._parent
        return link is not None

    def stop(self) -> None:
        """Tell the follower no more, and let go of the node. May be repeated."""
        self._proxy.stop()


class _FollowerProxy:
    """What the mirror holds for a follower. It passes on each call until it is stopped."""

    __slots__ = ("_all", "_follower", "link")
    link: Link

    def __init__(self, follower: Follower, proxies: dict[_FollowerProxy, None]) -> None:
        self._follower: Follower | None = follower
        self._all, proxies[self] = proxies, None

    def node_moved(self, active: bool) -> None:
        if self._follower is not None:
            self._follower.node_moved(active)

    def node_removed(self) -> None:
        if self._follower is not None:
            try:
                self._follower.node_removed()
            finally:
                self.stop()

    def stop(self) -> None:
        if self._follower is not None:
            self._follower = None
            self._all.pop(self, None)
            self.link._mirror.unfollow(self)


class Branch:
    """A node that the scene knows: a root, a GameObject, or an ancestor of one.

    It says whether it `is_root`, whether it is `active`, and which `game_object` it has, if any.
    """

    __slots__ = ("_link", "active", "game_object", "is_root")

    def __init__(self, link: Any) -> None:
        """Only an Extension makes one."""
        self._link: Link = link
        self.game_object: GameObject | None = link._game_object
        self.active: bool = link._in_scene
        self.is_root: bool = link._id in link._mirror.roots

    @property
    def node(self) -> NodePath:
        """A new NodePath for the node."""
        return ancestor_of(self._link._key, 0)

    def __len__(self) -> int:
        return len(self._link._children or ())

    def __iter__(self) -> Iterator[Branch]:
        return map(Branch, (*(self._link._children or {}).values(),))


def sent_by_a_part(message_type: type[Message], fix: str) -> None:
    """Have a scene warn, with `fix`, of a listener for this class while no part `sends` it."""
    needs_a_sender[message_type] = fix
    sent_only_if_heard(message_type)


def open_scenes() -> list[Scene]:
    """Every scene that is open, oldest first."""
    return list(_open_scenes)


def attach_all(
    scene: Scene, requests: Sequence[tuple[Node, Sequence[MessageAwareComponent]]]
) -> list[GameObject]:
    """As `scene.attach`, for many nodes at once: all components wake before any is enabled."""
    return attaching.attach_all(scene._parts.store, scene._parts.addresses, requests)


def work_of(component: MessageAwareComponent, only_coroutines: bool = False) -> list[str]:
    """A line for each timer, coroutine or other work that a component has, oldest first."""
    scope = component._dx_attachment and component._dx_attachment.scope
    return [
        str(work)
        for work in (scope.work if scope else ())
        if isinstance(work, Routine)
        or not (only_coroutines or (work._ends_with_waiter and work._waiters))
    ]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Picking is an optional part itself, so it is imported when it is first asked for."""
        if name not in _OF_PICKING:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"panda_bridge._picking.{_OF_PICKING[name]}"), name)

"""The parts of one open scene, and how they are opened and closed."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

from dxmessaging import MessageBus
from dxmessaging._for_bridge import BridgeConnection

from .._base.errors import Errors, attempt, raise_first
from .._base.life import ALIVE
from .._base.main_thread import MainThread
from .._base.node_messages import PauseChanged
from .._graph.links import Link
from .._graph.mirror import Mirror
from .._graph.paths import PathFinder
from .._names.spawning import Spawner
from .._objects.activation import nodes_moved
from .._objects.attachment import method_of
from .._objects.destruction import destructions
from .._objects.game_object import GameObject
from .._objects.store import Store
from .._objects.updates import RANK, Updates
from .._watching.animation import animator
from .._watching.audit import Audit
from .._watching.lights import Lights
from .._watching.wrappers import ENGINE_PATCH
from .._work.clock import Clock
from .._work.waits import AddressDeaths
from .addresses import SceneAddresses
from .frame import Frame, Stage
from .mistakes import DetachLeakWarner, MissingSenders, warn_of_attach_after_removal

open_scenes: dict[Any, None] = {}
Pairs = list[tuple[NodePath, NodePath]]


class SavedPairs(NamedTuple):
    """The arguments of `Extension.saves_pairs`."""

    name: str
    now: Callable[[], Pairs]
    resume: Callable[[Pairs], None]


class Parts:
    """Makes a scene's parts, hands each what it needs, and closes them. No part refers to this."""

    def __init__(
        self, scene: object, base: ShowBase, bus: MessageBus | None, fixed_dt: float, max_dt: float
    ) -> None:
        self.base = base
        self.closers: list[Callable[[], None]] = []  # one for each open extension
        # For saving: each extension's pairs of nodes, and the host that shares this scene.
        self.pairs: list[SavedPairs] = []
        self.host: Any = None
        self.is_loading = False
        self.main_thread, self.clock, self.frame = MainThread(), Clock(max_dt), Frame()
        self.mirror = Mirror(self.main_thread, GameObject)
        self.paths = PathFinder(self.mirror, base.render, base.aspect2d)
        self.addresses = SceneAddresses(self.mirror, self.paths)
        self._closing = self._quitting = False
        ENGINE_PATCH.acquire()
        try:
            self.connection = BridgeConnection(bus, self.addresses, GameObject, self.mirror.links)
        except BaseException:
            ENGINE_PATCH.release()
            raise
        updates = Updates(self.clock, fixed_dt)
        self.store = Store(scene, self.mirror, AddressDeaths(self.connection), self.clock, updates)
        self._audit = Audit(self.store)
        self.spawner = Spawner(self.store)
        for root in (base.render, base.render2d, getattr(base, "render2dp", None)):
            if root:
                self.add_root(root)
        self._lights = Lights(self.mirror, self.spawner.is_spawn)
        self.addresses.open(self.store)
        self.missing_senders = MissingSenders(self.connection)
        self.mirror.on_detach = DetachLeakWarner(self.clock).add
        self.mirror.on_moved = self._moved
        self.clock.announce_pause = self._announce_pause
        animator.open(self.store)
        stages = self.frame.stages
        for stage, job in (
            (Stage.BEGIN, self.clock.begin_frame),
            (Stage.BEGIN, partial(animator.begin_frame, self.store)),
            (Stage.CATCH_UP, self._catch_up),
            (Stage.POSTS, self.connection.bus.flush),
            (Stage.START, updates.start),
            (Stage.TIMERS, self.clock.advance),
            (Stage.TIMERS, self.store.intervals.step),
            (Stage.FIXED_UPDATE, updates.fixed_update),
            (Stage.UPDATE, updates.update),
            (Stage.INTERVALS, self.store.intervals.begin_new),
            (Stage.LATE_UPDATE, updates.late_update),
            (Stage.DESTROY, self.store.destroy_pending),
            (Stage.DESTROY, partial(animator.end_frame, self.store)),
            (Stage.DESTROY, self.missing_senders.check),
            (Stage.DESTROY, partial(warn_of_attach_after_removal, self.store)),
        ):
            stages[stage].jobs[job] = None
        self.main_thread.open()
        self.frame.open()
        open_scenes[scene] = None
        base.finalExitCallbacks.append(self._quit)

    def _catch_up(self) -> None:
        errors: Errors = []
        self.main_thread.run_jobs(errors)
        self._audit.run(errors)
        self.spawner.watch.next_frame()
        raise_first(errors)

    def _moved(self, tops: list[Link]) -> None:
        for top in tops:
            animator.note(top._key)
        self.store.rematch_below(tops)

    def _announce_pause(self, paused: bool) -> None:
        if not self._closing:
            self.connection.bus.emit(PauseChanged(paused))

    def add_root(self, path: NodePath) -> None:
        link = self.mirror.link(path)
        self.mirror.roots[link._id] = link
        errors: Errors = []
        nodes_moved([link], errors)
        raise_first(errors)

    def close(self) -> None:
        if not self._closing:
            self.main_thread.require("close")
            self._closing = True
            destructions.when_idle(self._close)

    def _close(self) -> None:
        """Close the extensions, destroy every GameObject, and then let go of the engine."""
        errors: Errors = []
        for close in self.closers[::-1]:
            attempt(errors, close)
        for key in [*self.mirror.strays]:
            self.addresses.reconcile(key, errors)
        destructions.destroy_below(self._tops, self._tops(), errors)
        self.main_thread.close()
        self.spawner.watch.close()
        self.store.pending_destroy.clear()
        self.frame.close()
        animator.close(self.store)
        self._lights.close()
        del open_scenes[self.store.scene]
        self.connection.bus.forget(PauseChanged)
        self.connection.close()
        self.mirror.clear()
        ENGINE_PATCH.release()
        if self._quit in self.base.finalExitCallbacks:
            self.base.finalExitCallbacks.remove(self._quit)
        destructions.finish(errors)

    def _tops(self) -> list[Link]:
        # Catch up first with moves that were not seen, or a GameObject would be passed over.
        self.mirror.refresh([link for link in self.mirror.links.values() if link._is_stale()])
        return self.mirror.tops()

    def _quit(self) -> None:
        """ShowBase may call this again, and an exception would stop its shutdown."""
        if self._quitting:
            return
        self._quitting = True
        errors: Errors = []
        for attachment in sorted(self.store.attachments_of(object), key=RANK):
            if attachment.life is ALIVE:
                attempt(errors, method_of(attachment._subject, "on_application_quit"))
        attempt(errors, self.close)
        for error in errors:
            if not isinstance(error, SystemExit):
                traceback.print_exception(error)

"""The parts of one open scene, and how they are opened and closed."""

from __future__ import annotations

import traceback
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from threading import get_ident
from typing import TYPE_CHECKING, Any, TypeVar

from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

from dxmessaging import MessageBus, MessagingError
from dxmessaging.engine import Connection

from ._activation import nodes_moved
from ._addresses import SceneAddresses
from ._destruction import destroy_below, finish, when_idle
from ._errors import Errors, attempt, raise_first
from ._frame import Frame
from ._links import Link
from ._mirror import Mirror
from ._paths import PathFinder
from ._stages import ALIVE
from ._wrappers import ENGINE_PATCH

if TYPE_CHECKING:
    from ._attachment import Attachment
    from ._game_object import GameObject
    from ._scene import Scene

A = TypeVar("A")


class World:
    def __init__(
        self, scene: Scene, base: ShowBase, bus: MessageBus | None, fixed_dt: float
    ) -> None:
        self.scene = scene
        self.base = base
        self.closed = False
        self.game_objects: list[GameObject] = []
        self.attachments: dict[type, dict[Attachment, None]] = {}
        self.attached = 0
        self.closers: list[Callable[[], None]] = []  # of the optional parts
        self.before_leaving: list[Callable[[Link], None]] = []  # given the top of each branch
        self.mirror = Mirror(self)
        self.paths = PathFinder(self.mirror, base.render, base.aspect2d)
        self.addresses = SceneAddresses(self)
        self.frame = Frame(self, fixed_dt)
        self._thread = get_ident()
        self._inbox: deque[tuple[Callable[[Any, Errors], None], object]] = deque()
        self._closing = self._quitting = False
        ENGINE_PATCH.acquire()
        try:
            self.connection = Connection(bus, self.addresses)
        except BaseException:
            ENGINE_PATCH.release()
            raise
        self.bus = self.connection.bus
        for root in (base.render, base.render2d, getattr(base, "render2dp", None)):
            if root:
                self.add_root(root)
        for key in list(self.connection.heard):
            if isinstance(key, NodePath):
                self.addresses.reconcile(key, [])
        self.frame.open()
        base.finalExitCallbacks.append(self._quit)

    def add_root(self, path: NodePath) -> None:
        link = self.mirror.link(path)
        self.mirror.roots[link] = None
        errors: Errors = []
        nodes_moved([link], errors)
        raise_first(errors)

    def attachments_of(self, cls: type) -> list[Attachment]:
        groups = [group for own, group in self.attachments.items() if issubclass(own, cls)]
        found = [attachment for group in groups for attachment in group]
        if len(groups) > 1:
            found.sort(key=lambda attachment: attachment.rank[1])
        return found

    def on_main_thread(self) -> bool:
        return get_ident() == self._thread

    def require_main_thread(self, action: str) -> None:
        if get_ident() != self._thread:
            raise MessagingError(
                f"{action} needs the thread that opened the scene. From another thread, post a "
                "message, and do it in that message's handler."
            )

    def require_open(self, action: str) -> None:
        if self.closed:
            raise MessagingError(f"{action} needs an open scene, and this one is closed.")
        if get_ident() != self._thread:
            self.require_main_thread(action)

    def later(self, job: Callable[[A, Errors], None], argument: A) -> None:
        """From any thread: have the main thread do a job at the start of the next frame."""
        if not self.closed:
            self._inbox.append((job, argument))

    def drain_inbox(self, errors: Errors) -> None:
        for _ in range(len(self._inbox)):
            if self._inbox:  # a job may close the scene
                job, argument = self._inbox.popleft()
                attempt(errors, job, argument, errors)

    def close(self) -> None:
        if not self._closing:
            self.require_main_thread("close")
            self._closing = True
            when_idle(self._close)

    def _close(self) -> None:
        errors: Errors = []
        for close in self.closers[::-1]:
            attempt(errors, close)
        destroy_below(self._tops, self._tops(), errors)
        self.closed = True
        self._inbox.clear()
        self.frame.close()
        self.connection.close()
        self.mirror.clear()
        ENGINE_PATCH.release()
        if self._quit in self.base.finalExitCallbacks:
            self.base.finalExitCallbacks.remove(self._quit)
        finish(errors)

    def _tops(self) -> list[Link]:
        # Catch up first with moves that were not seen, or a GameObject would be passed over.
        self.mirror.refresh([link for link in self.mirror.links.values() if link.is_stale()])
        return self.mirror.tops()

    def _quit(self) -> None:
        """ShowBase may call this again, and an exception would stop its shutdown."""
        if self._quitting:
            return
        self._quitting = True
        errors: Errors = []
        for attachment in sorted(self.attachments_of(object), key=attrgetter("rank")):
            if attachment.stage is ALIVE:
                attempt(errors, attachment.component.on_application_quit)
        attempt(errors, self.close)
        for error in errors:
            if not isinstance(error, SystemExit):
                traceback.print_exception(error)

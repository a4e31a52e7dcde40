"""The base class of a behaviour."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

from panda3d.core import NodePath

from dxmessaging import (
    BroadcastMessage,
    Message,
    MessageRegistrationToken,
    MessagingError,
    TargetedMessage,
    UntargetedMessage,
)
from dxmessaging.engine import OMITTED

from .._base.declarations import OWN_NODE, SELF
from .._work.coroutines import Routine
from .._work.events import EventHook
from .._work.handle import Cleanup, Handle
from .._work.intervals import PlayingInterval
from .._work.timers import Timer, Wait
from .._work.waits import MessageWait
from .enabled import Enabled

if TYPE_CHECKING:
    from direct.interval.Interval import Interval
    from panda3d.direct import CInterval

    from .._scene.scene import Scene
    from .attachment import Attachment
    from .game_object import GameObject

R = TypeVar("R")
U = TypeVar("U", bound=UntargetedMessage)
T = TypeVar("T", bound=TargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)


def compare_by_identity(cls: type) -> None:
    """Two orcs with equal health are two addresses. @dataclass leaves a class's own == alone."""
    for name in ("__eq__", "__ne__", "__hash__"):
        setattr(cls, name, getattr(object, name))


class MessageAwareComponent:
    """A behaviour on a node. Override the hooks that you need; none has to call `super()`.

    All work that it starts through its own methods pauses while it is inactive and ends when it
    is destroyed. What it starts or registers inside `on_enable` ends at the next `on_disable`.
    """

    update_priority: float = 0
    """Lower starts and updates first. Ties go in order of attachment."""
    listens_while_inactive: ClassVar[bool] = False
    """Keep hearing messages while inactive."""
    runs_while_paused: ClassVar[bool] = False
    """Ignore the scene's `paused` and `time_scale`, as a menu must."""

    if TYPE_CHECKING:
        enabled: bool
        """Its own switch. A class attribute or field of this name is the starting value."""
        _attachment: Attachment | None
        _starts_enabled: bool | None
        _blueprint: ClassVar[Any]
    else:
        # Not annotated, so that tools which read a subclass's annotations see only its own.
        enabled = Enabled()
        _attachment = _starts_enabled = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        compare_by_identity(cls)

    def _attached(self) -> Attachment:
        attachment = self._attachment
        if attachment is None:
            raise MessagingError(
                f"This {type(self).__name__} is not attached yet. Use its node, scene and token "
                "from awake() on, not in __init__, and attach it with scene.attach(node, ...)."
            )
        return attachment

    @property
    def node(self) -> NodePath:
        """Its node. Never empty: after destruction it is a plain NodePath to the removed node."""
        return (self._attachment or self._attached()).game_object.node

    @property
    def game_object(self) -> GameObject:
        """The GameObject that it is attached to."""
        return self._attached().game_object

    @property
    def scene(self) -> Scene:
        """The scene that it is attached in."""
        scene: Scene = (self._attachment or self._attached()).store.scene
        return scene

    @property
    def token(self) -> MessageRegistrationToken:
        """For registrations made at run time. It sleeps and dies with the component."""
        return self._attached().token

    @property
    def active(self) -> bool:
        """Whether it is enabled and its node is in the scene."""
        return self._attachment is not None and self._attachment.active

    def broadcast(self, message: BroadcastMessage) -> bool:
        """Emit news from its node, on its scene's bus. Returns False if it was cancelled."""
        game_object = (self._attachment or self._attached()).game_object
        return game_object._store.bus.emit_from(message, game_object)

    def awake(self) -> None:
        """Once, inside `attach`, when all components of that call are in place. Register here."""

    def on_enable(self) -> None:
        """Each time it becomes active."""

    def on_disable(self) -> None:
        """Each time it stops being active."""

    def start(self) -> Coroutine[Any, Any, object] | None:
        """Once, before its first update. Announce here. It may be `async def`."""

    def fixed_update(self, dt: float) -> None:
        """Every `fixed_dt` seconds of game time while active, at most 5 times a frame."""

    def update(self, dt: float) -> None:
        """Each frame while active."""

    def late_update(self, dt: float) -> None:
        """Each frame while active, after intervals and collisions and before rendering."""

    def on_application_quit(self) -> None:
        """When ShowBase shuts down, before anything is destroyed."""

    def on_destroy(self) -> None:
        """Once, last. The node is still in place, and it may emit."""

    def call_later(
        self, seconds: float, fn: Callable[[], object], *, while_inactive: bool = False
    ) -> Handle[None]:
        """Call `fn` once after some game time. `while_inactive` keeps the timer from pausing."""
        return Timer(self._attached().open_scope(), seconds, fn, False, while_inactive)

    def call_every(
        self, seconds: float, fn: Callable[[], object], *, while_inactive: bool = False
    ) -> Handle[None]:
        """Call `fn` each time that much game time has passed, catching up after a long frame."""
        return Timer(self._attached().open_scope(), seconds, fn, True, while_inactive)

    def play_interval(self, interval: Interval | CInterval, loop: bool = False) -> Handle[None]:
        """Play a Panda3D interval in game time. Cancelling stops it where it is."""
        return PlayingInterval(self._attached().open_scope(), interval, loop)

    def accept(self, event: str, fn: Callable[..., object]) -> Handle[None]:
        """Call `fn` with the arguments of a key or any other messenger event."""
        return EventHook(self._attached().open_scope(), event, fn)

    def add_cleanup(self, fn: Callable[[], object]) -> Handle[None]:
        """Call `fn` when its other work ends, newest first. Cancelling withdraws it."""
        return Cleanup(self._attached().open_scope(), fn)

    def start_coroutine(self, coro: Coroutine[Any, Any, R]) -> Handle[R]:
        """Run a coroutine to its first `await` now, if active. Awaiting it gives its result."""
        return Routine(self._attached().open_scope(), coro)

    def sleep(self, seconds: float) -> Handle[None]:
        """To await: some game time."""
        return Wait(self._attached().open_scope(), seconds)

    def next_frame(self) -> Handle[None]:
        """To await: the next frame, just before the updates."""
        return Wait(self._attached().open_scope(), 0)

    @overload
    def wait_for(self, message_type: type[U], *, timeout: float | None = None) -> Handle[U]: ...
    @overload
    def wait_for(
        self, message_type: type[T], *, target: object = ..., timeout: float | None = None
    ) -> Handle[T]: ...
    @overload
    def wait_for(
        self, message_type: type[B], *, source: object, timeout: float | None = None
    ) -> Handle[B]: ...
    def wait_for(
        self,
        message_type: type[Message],
        *,
        target: object = OMITTED,
        source: object = OMITTED,
        timeout: float | None = None,
    ) -> Handle[Any]:
        """To await: the next such message. The addresses are as for `handles`.

        The `await` raises TimeoutError after `timeout` seconds of game time, and AddressError if
        the address dies first.
        """
        attachment = self._attached()
        own: dict[object, object] = {OWN_NODE: attachment.game_object, SELF: self}
        return MessageWait(
            attachment.open_scope(),
            attachment.store.deaths,
            own,
            message_type,
            target,
            source,
            timeout,
        )


def _refuse(name: str, component: object, value: object) -> None:
    raise TypeError(
        f"{type(component).__name__}.{name} is set by the scene. Give yours another name"
        + (", or set `enabled` to switch the component." if name == "active" else ".")
    )


# Added here so that type checkers still see these as read-only.
SET_BY_SCENE = ("node", "game_object", "scene", "token", "active")
for _name in SET_BY_SCENE:
    _property = vars(MessageAwareComponent)[_name]
    setattr(MessageAwareComponent, _name, _property.setter(partial(_refuse, _name)))

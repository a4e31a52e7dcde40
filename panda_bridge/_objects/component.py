"""The base class of a behaviour."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from functools import partial
from threading import get_ident
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, TypeVar, TypeVarTuple, overload

from direct.interval.Interval import Interval
from panda3d.core import AudioSound, NodePath
from panda3d.direct import CInterval

from dxmessaging import (
    BroadcastMessage,
    Message,
    MessageRegistrationToken,
    MessagingError,
    TargetedMessage,
    UntargetedMessage,
)
from dxmessaging._for_bridge import OMITTED

from .._base.declarations import OWN_NODE, SELF
from .._base.life import ALIVE
from .._work.clock import check_scale
from .._work.coroutines import Routine
from .._work.events import EventHook
from .._work.first_of import FirstOf, discard
from .._work.handle import Cleanup, Handle
from .._work.holds import Hold
from .._work.intervals.playing import PlayingInterval, caller
from .._work.intervals.sounds import interval_for
from .._work.scope import Scope
from .._work.timers import Timer, Wait, check_seconds
from .._work.waits import MessageWait
from .enabled import Enabled

if TYPE_CHECKING:
    from .._scene.scene import Scene
    from .attachment import Attachment
    from .game_object import GameObject

Args = TypeVarTuple("Args")
R = TypeVar("R")
R2 = TypeVar("R2")
R3 = TypeVar("R3")
U = TypeVar("U", bound=UntargetedMessage)
T = TypeVar("T", bound=TargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)


def compare_by_identity(cls: type) -> None:
    """Two orcs with equal health are two addresses. @dataclass leaves a class's own == alone."""
    for name in ("__eq__", "__ne__", "__hash__"):
        setattr(cls, name, getattr(object, name))


def original_methods(cls: type) -> dict[str, Any]:
    """A class's own functions as it defined them, whatever a test has patched since."""
    known: dict[type, dict[str, Any]] = vars(cls).get("_dx_methods", {})
    if cls in known:
        return known[cls]
    return {name: value for name, value in vars(cls).items() if type(value) is FunctionType}


def _attachment_of(component: MessageAwareComponent) -> Attachment:
    attachment = component._dx_attachment
    if attachment is None:
        raise MessagingError(
            f"This {type(component).__name__} is not attached yet. Use its node, scene and token "
            "from awake() on, not in __init__, and attach it with scene.attach(node, ...)."
        )
    return attachment


def _scope_of(component: MessageAwareComponent, coroutines: Iterable[object] = ()) -> Scope:
    """Asked before any work is set up, so that a refusal leaves nothing behind."""
    attachment = component._dx_attachment
    if attachment and (scope := attachment.scope) and scope.main_thread.ident == get_ident():
        return scope
    try:
        attachment = component._dx_attachment or _attachment_of(component)
        attachment.store.main_thread.require("Starting a component's work")
    except MessagingError:
        discard(coroutines)
        raise
    return attachment.scope or attachment.open_scope()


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
    not_saved: ClassVar[Collection[str]] = ()
    """The attributes, and the methods whose work, `save_game` leaves out. Its bases' count too."""

    if TYPE_CHECKING:
        enabled: bool
        """Its own switch. A class attribute or field of this name is the starting value."""
        _dx_attachment: Attachment | None
        _dx_enabled: bool | None
        _dx_blueprint: ClassVar[Any]
        _dx_methods: ClassVar[dict[type, dict[str, Any]]]
    else:
        # Not annotated, so that tools which read a subclass's annotations see only its own.
        enabled = Enabled()
        _dx_attachment = _dx_enabled = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        compare_by_identity(cls)
        cls._dx_methods = {base: original_methods(base) for base in cls.__mro__[:-1]}

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """A copy or a pickle has its fields and its `enabled`, and is not attached."""
        recipe = super().__reduce_ex__(protocol)
        if isinstance(recipe, str) or len(recipe) < 3 or self._dx_attachment is None:
            return recipe

        def detached(state: object) -> object:
            if not isinstance(state, dict) or "_dx_attachment" not in state:
                return state
            return {**state, "_dx_attachment": None, "_dx_enabled": self.enabled}

        state = recipe[2]  # a class with slots gives two dictionaries
        state = tuple(map(detached, state)) if type(state) is tuple else detached(state)
        return (*recipe[:2], state, *recipe[3:])

    @property
    def node(self) -> NodePath:
        """Its node. Never empty: after destruction it is a plain NodePath to the removed node."""
        game_object = (self._dx_attachment or _attachment_of(self))._place
        return game_object._node or game_object.node

    @property
    def game_object(self) -> GameObject:
        """The GameObject that it is attached to."""
        return _attachment_of(self)._place

    @property
    def scene(self) -> Scene:
        """The scene that it is attached in."""
        scene: Scene = (self._dx_attachment or _attachment_of(self)).store.scene
        return scene

    @property
    def token(self) -> MessageRegistrationToken:
        """For registrations made at run time. It sleeps and dies with the component."""
        attachment = _attachment_of(self)
        if attachment.token is None:
            attachment.token = attachment.store.connection.token_of(attachment)
        return attachment.token

    @property
    def active(self) -> bool:
        """Whether it is enabled and its node is in the scene."""
        held = self._dx_attachment
        return held is not None and held.life is ALIVE and held.enabled and held._place._active

    def broadcast(self, message: BroadcastMessage) -> bool:
        """Emit news from its node, on its scene's bus. Returns False if it was cancelled."""
        attachment = self._dx_attachment or _attachment_of(self)
        return attachment.store.emit_from(message, attachment._place)

    def emit(self, message: UntargetedMessage) -> bool:
        """Emit a message for everyone, on its scene's bus. Returns False if it was cancelled."""
        return (self._dx_attachment or _attachment_of(self)).store.bus.emit(message)

    def send(self, message: TargetedMessage, target: object) -> bool:
        """Emit at a target, on its scene's bus. Returns False if it was cancelled."""
        attachment = self._dx_attachment or _attachment_of(self)
        if target is OWN_NODE or target is SELF:
            target = self if target is SELF else attachment._place
        return attachment.store.emit_at(message, target)

    def get_component(self, cls: type[R]) -> R | None:
        """The first component of this class or a subclass on its GameObject, or None."""
        for each in (self._dx_attachment or _attachment_of(self))._place._members:
            if isinstance(each._subject, cls):
                return each._subject
        return None

    def require_component(self, cls: type[R]) -> R:
        """Like `get_component`, but a miss raises MessagingError."""
        return _attachment_of(self)._place.require_component(cls)

    def awake(self) -> None:
        """Once, inside `attach`, when all components of that call are in place. Register here."""

    def on_enable(self) -> None:
        """Each time it becomes active."""

    def on_disable(self) -> None:
        """Each time it stops being active."""

    def on_load(self) -> None:
        """Once, when `load_game` has built it and restored everything."""

    def start(self) -> Coroutine[Any, Any, object] | None:
        """Once, before its first update. Announce here. It may be `async def`."""

    def fixed_update(self, dt: float) -> None:
        """Every `fixed_dt` seconds of game time while active."""

    def update(self, dt: float) -> None:
        """Each frame while active."""

    def late_update(self, dt: float) -> None:
        """Each frame while active, after intervals and collisions and before rendering."""

    def on_application_quit(self) -> None:
        """When ShowBase shuts down, before anything is destroyed."""

    def on_destroy(self) -> None:
        """Once, last. The node is still in place, and it may emit."""

    def call_later(
        self,
        seconds: float,
        fn: Callable[[*Args], object],
        *args: *Args,
        while_inactive: bool = False,
        real_time: bool = False,
    ) -> Handle[None]:
        """Call `fn(*args)` once after some game time.

        With `while_inactive` the timer goes on while the component is inactive, and with
        `real_time` it ignores the scene's pause and scale.
        """
        return Timer(_scope_of(self), seconds, fn, args, False, while_inactive, real_time)

    def call_every(
        self,
        seconds: float,
        fn: Callable[[*Args], object],
        *args: *Args,
        while_inactive: bool = False,
        real_time: bool = False,
    ) -> Handle[None]:
        """Call `fn(*args)` for each such period of game time, catching up after a long frame."""
        return Timer(_scope_of(self), seconds, fn, args, True, while_inactive, real_time)

    def play_interval(self, interval: Interval | CInterval, loop: bool = False) -> Handle[None]:
        """Play a Panda3D interval in game time. Cancelling stops it where it is."""
        return PlayingInterval(_scope_of(self), interval, loop, caller())

    def play_sound(self, sound: AudioSound, loop: bool = False) -> Handle[None]:
        """Play a sound from its start. It waits in a pause, and ends with the component.

        With no audio device a sound has no length, so one that does not loop ends at once.
        """
        return PlayingInterval(_scope_of(self), interval_for(sound), loop, caller())

    def accept(
        self, event: str, fn: Callable[..., object], *args: object, while_paused: bool = True
    ) -> Handle[None]:
        """Call `fn` for a key or any other messenger event: with `args`, then the event's own."""
        return EventHook(_scope_of(self), event, fn, args, while_paused)

    def pause_scene(self) -> Handle[None]:
        """Hold the scene paused until this is cancelled, or its `with` block ends."""
        return Hold(_scope_of(self), None)

    def slow_scene(self, factor: float) -> Handle[None]:
        """Multiply the scene's speed until this is cancelled, or its `with` block ends."""
        return Hold(_scope_of(self), check_scale(factor, "The factor of slow_scene"))

    def add_cleanup(self, fn: Callable[[], object]) -> Handle[None]:
        """Call `fn` when its other work ends, newest first. Cancelling withdraws it."""
        return Cleanup(_scope_of(self), fn)

    def start_coroutine(self, coro: Coroutine[Any, Any, R]) -> Handle[R]:
        """Run a coroutine to its first `await` now, if active. Awaiting it gives its result."""
        return Routine(_scope_of(self, (coro,)), coro)

    def sleep(self, seconds: float, *, real_time: bool = False) -> Handle[None]:
        """To await: some game time. `real_time` ignores the scene's pause and scale."""
        return Wait(_scope_of(self), check_seconds(seconds), real_time)

    def next_frame(self) -> Handle[None]:
        """To await: the next frame, just before the updates."""
        return Wait(_scope_of(self), 0.0, False)

    @overload
    def first_of(self, a: Awaitable[R], b: Awaitable[R2], /) -> Handle[R | R2]: ...
    @overload
    def first_of(
        self, a: Awaitable[R], b: Awaitable[R2], c: Awaitable[R3], /
    ) -> Handle[R | R2 | R3]: ...
    @overload
    def first_of(self, *work: Awaitable[R]) -> Handle[R]: ...
    def first_of(self, *work: Awaitable[object]) -> Handle[Any]:
        """To await: the result of whichever ends first. The rest are cancelled."""
        return FirstOf(_scope_of(self, work), work)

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
        attachment = _attachment_of(self)
        own: dict[object, object] = {OWN_NODE: attachment._place, SELF: self}
        return MessageWait(
            _scope_of(self),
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

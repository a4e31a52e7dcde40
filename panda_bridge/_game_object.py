"""A path in the scene graph, with the components attached to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from panda3d.core import NodePath

from dxmessaging import MessageRegistrationToken, MessagingError

from ._destruction import remove_component
from ._links import Link, ancestor_of, is_empty
from ._stages import ALIVE, DEAD, RELEASED

if TYPE_CHECKING:
    from ._attachment import Attachment
    from ._component import MessageAwareComponent
    from ._world import World

C = TypeVar("C")
_MOST_GIVEN = 4


class GameObject:
    """A node that the scene knows. `Scene.attach` makes one; as an address it is its node."""

    __module__ = "panda_bridge"
    __slots__ = (
        "__weakref__",
        "_active",
        "_announced",
        "_attachments",
        "_departures",
        "_given",
        "_index",
        "_link",
        "_node",
        "_stage",
        "_token",
        "_world",
    )

    def __init__(self, link: Any) -> None:
        """Only the scene makes one."""
        self._link: Link = link
        self._world: World = link.world
        world = self._world
        self._stage = ALIVE
        self._active: bool = link.active
        self._announced = self._active
        self._departures = 0  # how often it has left the scene
        self._attachments: tuple[Attachment, ...] = ()
        self._token: MessageRegistrationToken | None = None
        self._node: NodePath | None = None
        self._given: tuple[NodePath, ...] = ()  # checked for a `remove_node` that was not seen
        self._index = len(world.game_objects)
        world.game_objects.append(self)
        link.game_object = self

    @property
    def node(self) -> NodePath:
        """Its node, never empty: the Actor or widget given to `attach`, or a plain NodePath."""
        node = self._node
        if node is None or is_empty(node):
            node = ancestor_of(self._link.path, 0)
            if self._node is None and not self.destroyed:
                self._node = node
        return node

    @property
    def components(self) -> tuple[MessageAwareComponent, ...]:
        """Its components, in order of attachment."""
        return tuple(attachment.component for attachment in self._attachments)

    def get_component(self, cls: type[C]) -> C | None:
        """Its first component of this class or a subclass, or None."""
        for attachment in self._attachments:
            if isinstance(attachment.component, cls):
                return attachment.component
        return None

    def require_component(self, cls: type[C]) -> C:
        """Like `get_component`, but a miss raises MessagingError."""
        component = self.get_component(cls)
        if component is None:
            present = ", ".join(type(c).__name__ for c in self.components) or "no components"
            raise MessagingError(
                f"{self._link.path} has no {cls.__name__}; it has {present}. Attach one before, "
                "or in the same attach call as, the component that needs it."
            )
        return component

    def remove_component(self, component: MessageAwareComponent) -> None:
        """End one component as destruction would. The GameObject stays. May be repeated."""
        attachment = getattr(component, "_attachment", None)
        if attachment is None or attachment.game_object is not self:
            raise MessagingError(
                f"{component!r} is not a component of {self._link.path}. Pass an instance from "
                "this GameObject, such as game_object.require_component(Health)."
            )
        self._world.require_main_thread("remove_component")
        remove_component(attachment)

    @property
    def token(self) -> MessageRegistrationToken:
        """A token that sleeps and dies with the node, for code that cannot be a component."""
        if self._token is None:
            self._token = MessageRegistrationToken(self._world.bus)
            if self.destroyed:
                self._token.close()
            elif not self._active:
                self._token.disable()
        return self._token

    @property
    def active(self) -> bool:
        """Whether its node is in the scene, with nothing stashed on the way from a root."""
        return self._active

    @property
    def destroyed(self) -> bool:
        """Whether it has ended."""
        return self._stage is DEAD or self._stage is RELEASED

    def destroy(self) -> None:
        """Call `remove_node()` on its node. Does nothing once it is destroyed."""
        if self._stage is ALIVE or self._stage is RELEASED:
            ancestor_of(self._link.path, 0).remove_node()

    def destroy_later(self) -> None:
        """Destroy it at the end of this frame, after `late_update`."""
        if self._stage is ALIVE or self._stage is RELEASED:
            self._world.frame.doomed[self] = None

    def __repr__(self) -> str:
        return f"<GameObject {self._link.path}{' (destroyed)' if self.destroyed else ''}>"

    def _remember(self, given: NodePath) -> None:
        if type(given) is not NodePath and (self._node is None or type(self._node) is NodePath):
            self._node = given
        if not self._given:
            self._given = (given,)
        elif not any(given is other for other in self._given):
            self._given = (*self._given[: _MOST_GIVEN - 1], given)

    def _unlist(self, stage: str) -> None:
        """Take it out of the scene's books."""
        self._stage = stage
        self._active = False
        self._attachments = self._given = ()
        self._node = None
        world, link = self._world, self._link
        last = world.game_objects.pop()
        if last is not self:
            world.game_objects[self._index] = last
            last._index = self._index
        link.game_object = None
        world.mirror.prune(link)

"""A path in the scene graph, with the components attached to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn, Self, TypeVar

from panda3d.core import NodePath

from dxmessaging import MessageRegistrationToken, MessagingError
from dxmessaging._for_bridge import brief

from .._base.errors import Errors, attempt, has_overflowed, require_stack_room
from .._base.life import ALIVE, DEAD, DYING, RELEASED, Life
from .._base.node_messages import ACTIVATED, DEACTIVATED, REMOVED, NodeRemoved
from .._graph.links import Link, is_empty
from .._graph.namesakes import path_as_a_value, shown_path
from .attachment import Attachment, end_all
from .destruction import Ended, destructions

if TYPE_CHECKING:
    from .._scene.scene import Scene
    from .component import MessageAwareComponent
    from .store import Store

C = TypeVar("C")
_MOST_GIVEN = 4


class GameObject(Link):
    """A node that the scene knows. `Scene.attach` makes one; as an address it is its node."""

    __slots__ = (
        "__weakref__",
        "_active",
        "_announced",
        "_departures",
        "_given",
        "_node",
        "_store",
        "_token",
    )
    _members: tuple[Attachment, ...]

    def _begin(self, store: Store) -> None:
        """Turn a plain link into a live GameObject."""
        self._store = store
        self._life = ALIVE
        self._active = self._announced = self._in_scene
        self._departures = 0  # how often it has left the scene
        self._token: MessageRegistrationToken | None = None
        self._node: NodePath | None = None
        self._given: tuple[NodePath, ...] = ()  # checked for a `remove_node` that was not seen
        store.game_objects[self._id] = self
        if store.new_game_objects is not None:
            store.new_game_objects.append(self)

    @property
    def node(self) -> NodePath:
        """Its node, never empty: the Actor or widget given to `attach`, or a plain NodePath."""
        node = self._node
        if node is None or is_empty(node):
            node = self._key.get_ancestor(0)
            if self._node is None and self._life is not DEAD and self._life is not RELEASED:
                self._node = node
        return node

    @property
    def components(self) -> tuple[MessageAwareComponent, ...]:
        """Its components, in order of attachment."""
        return tuple(attachment._subject for attachment in self._members)

    @property
    def scene(self) -> Scene:
        """The scene that it is in."""
        scene: Scene = self._store.scene
        return scene

    def add_component(self, *components: MessageAwareComponent) -> None:
        """As `scene.attach` on its node."""
        self.scene.attach(self, *components)

    def get_component(self, cls: type[C]) -> C | None:
        """Its first component of this class or a subclass, or None."""
        for attachment in self._members:
            if isinstance(attachment._subject, cls):
                return attachment._subject
        return None

    def require_component(self, cls: type[C]) -> C:
        """Like `get_component`, but a miss raises MessagingError."""
        component = self.get_component(cls)
        if component is None:
            present = ", ".join(type(c).__name__ for c in self.components) or "no components"
            raise MessagingError(
                f"{shown_path(self._key)} has no {cls.__name__}; it has {present}. Attach one "
                "before, or in the same attach call as, the component that needs it."
            )
        return component

    def remove_component(self, component: MessageAwareComponent) -> None:
        """End one component as destruction would. The GameObject stays. May be repeated."""
        attachment = getattr(component, "_dx_attachment", None)
        if attachment is None or attachment._place is not self:
            raise MessagingError(
                f"{brief(component)} is not a component of {shown_path(self._key)}. Pass an "
                "instance from this GameObject, such as game_object.require_component(Health)."
            )
        self._store.main_thread.require("remove_component")
        require_stack_room()
        attachment.remove()

    @property
    def token(self) -> MessageRegistrationToken:
        """A token that sleeps and dies with the node, for code that cannot be a component."""
        if self._token is None:
            self._token = self._store.connection.token_of(self)
            if self.destroyed:
                self._token.close()
            elif not self._active:
                self._store.connection.set_token_hearing(self._token, False)
        return self._token

    @property
    def active(self) -> bool:
        """Whether its node is in the scene, with nothing stashed on the way from a root."""
        return self._active

    @property
    def destroyed(self) -> bool:
        """Whether it has ended."""
        return self._life is DEAD or self._life is RELEASED

    def destroy(self, *, keep_node: bool = False) -> None:
        """Call `remove_node()` on its node. Does nothing once it is destroyed.

        `keep_node` ends every GameObject at or below the node and leaves the nodes as they are,
        for a pool that gives them new components.
        """
        if self._life is not ALIVE and self._life is not RELEASED:
            return
        if not keep_node:
            self._key.get_ancestor(0).remove_node()
            return
        self._store.main_thread.require("destroy(keep_node=True)")
        require_stack_room()
        links = self._links_here()
        if destructions.holds_up(links) or destructions.is_too_deep():
            destructions.put_off(self, self._end_branch)
        else:
            self._end_branch()

    def _links_here(self) -> list[Link]:
        link = self._mirror.links.get(self._key)
        return [] if link is None else [link]

    def _end_branch(self) -> None:
        errors: Errors = []
        self._store.on_owner_change(self._key)
        self._store.on_nodes_kept()
        named, self._store.named = self._store.named, ()  # a name lasts as long as its node
        try:
            destructions.destroy_below(self._links_here, self._links_here(), errors)
        finally:
            self._store.named = named
        destructions.finish(errors)

    def destroy_later(self) -> None:
        """Destroy it at the end of this frame, after `late_update`."""
        if self._life is ALIVE or self._life is RELEASED:
            self._store.pending_destroy[self] = None

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy of a component refers to the same GameObjects

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot be pickled. Save its path, and find it again on loading.")

    def __repr__(self) -> str:
        state = " (destroyed)" if self.destroyed else ""
        return f"<GameObject {path_as_a_value(self._key)}{state}>"

    def _remember(self, given: NodePath) -> None:
        """Keep a NodePath that `attach` was given, to notice if `remove_node` empties it unseen."""
        if type(given) is not NodePath and (self._node is None or type(self._node) is NodePath):
            self._node = given
        if not self._given:
            self._given = (given,)
        elif not any(given is other for other in self._given):
            self._given = (*self._given[: _MOST_GIVEN - 1], given)

    def _listen(self) -> None:
        if self._token is not None:
            self._store.connection.set_token_hearing(self._token, self._active)
        if self._active:
            for attachment in self._members:
                attachment.listen()

    def _begin_to_enter(self) -> None:
        """Switch its listeners on. `_enter` follows, once that is done for the whole branch."""
        if self._life is ALIVE:
            self._active = True
            self._listen()

    def _enter(self, errors: Errors) -> None:
        for attachment in self._members:
            attachment.update_activity(errors)
        due = self._life is ALIVE and self._active and not self._announced
        if due and not has_overflowed(errors):
            self._announced = True
            if self._token is not None:
                attempt(errors, self._store.connection.catch_up, self._token)
            attempt(errors, self._store.emit_from, ACTIVATED, self)

    def _leave(self, errors: Errors) -> None:
        if self._life is not ALIVE or not self._active:
            return
        self._active = False
        self._departures += 1
        if self._announced:
            self._announced = False
            attempt(errors, self._store.emit_from, DEACTIVATED, self)
        self._listen()
        for attachment in self._members:
            attachment.update_activity(errors)

    def _end(self, ended: list[Ended], errors: Errors) -> None:
        """Destroy it and its components, and leave its node."""
        store, path, given = self._store, self._key, self._node
        if self._is_quiet():
            self._end_quietly()
        else:
            self._life = DYING
            destructions.under_way.append(path)
            if store.connection.would_hear(NodeRemoved, self):
                attempt(errors, store.emit_from, REMOVED, self)
            self._active = False
            if self._token is not None:
                store.connection.set_token_hearing(self._token, False)
            end_all(self._members, errors)
            if self._token is not None:
                self._token.close()
            self._unlist(DEAD)
            destructions.under_way.pop()
        ended.append(Ended(path, None if type(given) is NodePath else given))

    def _is_quiet(self) -> bool:
        """Whether its end runs no code of the game's, so that no step needs to be kept in order."""
        for attachment in self._members:
            scope = attachment.scope
            if not (attachment.blueprint.ends_silently and (scope is None or scope.ends_quietly())):
                return False
        return self._token is None and not self._store.connection.would_hear(NodeRemoved, self)

    def _end_quietly(self) -> None:
        deaths = self._store.deaths
        for attachment in self._members:
            attachment.life, attachment.token = DEAD, None
            if attachment.active:
                attachment.leave_updates()
            if attachment.scope is not None:
                attachment.scope.end_quietly()
            if deaths.callbacks:
                deaths.tell(attachment._subject)
        self._unlist(DEAD)

    def _release_if_unused(self) -> None:
        """A bare node's GameObject goes quietly, once nothing listens to it."""
        with self._mirror.lock:
            is_used = self._given or self._token or self._entries or self._news
            if self._life is ALIVE and not is_used:
                self._unlist(RELEASED)

    def _has_ended(self) -> bool:
        """Unlike `destroyed`, False for one that was only released, whose node lives on."""
        return self._life is DEAD

    def _unlist(self, life: Life) -> None:
        """Take it off the bus, the store and the mirror, once its hooks have run."""
        store, mirror = self._store, self._mirror
        mirror.lock.acquire()
        try:
            components = store.connection.end(self)
            if store.deaths.callbacks:
                store.deaths.tell(self._key)
            self._life, self._active, self._given, self._node = life, False, (), None
            del store.game_objects[self._id]
            if life is DEAD:
                store.last_destroyed.append(self._id)
                # `destroy(keep_node=True)` sets `named` to (): the node stays.
                if store.on_removal is not None and store.named != ():
                    store.on_removal(self._key)
                if self._id in store.named:
                    store.on_named_end(self._id)
                if store.pending_destroy:
                    store.pending_destroy.pop(self, None)
            mirror.retire(self)
        finally:
            mirror.lock.release()
        del components  # only now may their finalizers run

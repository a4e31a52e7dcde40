"""Teaches the bus about nodes, paths, GameObjects and components.

A node's key is a private, plain copy of its NodePath. A component is its own key, and so is a
destroyed GameObject, which no listener can be filed under.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from panda3d.core import NodePath, PandaNode

from dxmessaging import AddressError, Message, MessagingError, TargetedMessage
from dxmessaging._for_bridge import brief
from dxmessaging.engine import AddressResolver

from .._base.declarations import OWN_NODE, OWN_NODE_ADVICE, SELF
from .._base.errors import Errors
from .._base.life import DEAD
from .._graph.links import ancestor_of, is_empty, was_removed
from .._graph.mirror import Mirror
from .._graph.namesakes import NUMBER, shown_path
from .._graph.paths import PathFinder
from .._graph.patterns import parse
from .._graph.standing import StandingIndex, StandingPattern
from .._objects.attachment import Attachment
from .._objects.component import MessageAwareComponent
from .._objects.game_object import GameObject
from .._objects.store import Store
from .near_misses import near_miss, why_disabled

_OTHER_ENGINE_TYPES = (GameObject, MessageAwareComponent, PandaNode)


@dataclass(frozen=True, slots=True)
class _TextEnumKey:
    """The key of a string Enum, which would otherwise be found by the text that equals it."""

    value: str


class SceneAddresses(AddressResolver):
    """Resolves the addresses of one scene."""

    advice = OWN_NODE_ADVICE
    _store: Store

    def __init__(self, mirror: Mirror, paths: PathFinder) -> None:
        self._mirror, self._links, self._paths = mirror, mirror.links, paths
        self._main_thread = mirror.main_thread
        self._patterns: WeakValueDictionary[str, StandingPattern] = WeakValueDictionary()

    def open(self, store: Store) -> None:
        """Take over the nodes that the bus had listeners for."""
        self._store = store
        self._mirror.on_stray, self._mirror.lock = store.connection.adopt, store.connection.lock
        for key in list(store.connection.own_places):
            if isinstance(key, NodePath):
                self.reconcile(key, [])

    def resolve(self, address: object, kind: type[Message]) -> object:
        """The key for an emit, with the commonest types first. None drops the message."""
        if type(address) is GameObject and address._store is self._store:
            return address if address._life is DEAD else address._key
        if isinstance(address, NodePath):
            if type(address) is NodePath and (link := self._links.get(address)):
                return link._key
            if not is_empty(address):
                # The key is a copy, since a listener may empty the sender's NodePath.
                return ancestor_of(address, 0)
            if kind is TargetedMessage and was_removed(address):
                return None
            raise _empty_path_error(address)
        if type(address) is str:
            return self._paths.find(address)
        if not isinstance(address, _OTHER_ENGINE_TYPES):
            return _TextEnumKey(address) if isinstance(address, str) else address
        if isinstance(address, GameObject):
            if address._life is DEAD:
                return address
            self._check_scene(address)
            return address._key
        if isinstance(address, MessageAwareComponent):
            self._attachment_of(address)
            return address
        raise AddressError(
            f"{address} is a PandaNode, which may be in the scene many times. Use its NodePath: "
            "`node`, not `node.node()`."
        )

    def hold(self, address: object, kind: type[Message]) -> object:
        key = self.resolve(address, kind)
        if type(key) is NodePath and (link := self._links.get(key)):
            game_object = link._game_object
            if game_object is not None and game_object._given:
                # If this GameObject is destroyed, the post must not reach the next on its node.
                return game_object
        return key

    def keep(self, address: object) -> object:
        if type(address) is str:
            if (pattern := self._patterns.get(address)) is None:
                pattern = StandingPattern(self._mirror, self._paths, address)
            return self._patterns.setdefault(address, pattern)
        key = self.check_alive(address)
        if type(key) is not NodePath:
            return key
        if not self._main_thread.is_current():
            self._mirror.strays.add(key)
            self._main_thread.later(self.reconcile, key)
            return key
        return self._game_object_at(key)._key

    def _game_object_at(self, path: NodePath) -> GameObject:
        game_object: GameObject = self._mirror.link(path)  # type: ignore[assignment]
        if game_object._game_object is None:
            game_object._begin(self._store)
        return game_object

    def adapt(
        self, subject: object, listener: Callable[..., object], address: object
    ) -> tuple[Callable[..., object], object]:
        if not isinstance(subject, MessageAwareComponent):
            return listener, subject if address is OWN_NODE else address
        attachment = self._attachment_of(subject)
        if address is OWN_NODE or address is SELF:
            address = subject if address is SELF else attachment._place
        return attachment.adapt(listener), address

    def is_dead(self, key: object) -> bool:
        if isinstance(key, MessageAwareComponent):
            return self._attachment_of(key).life is DEAD
        return isinstance(key, GameObject)

    def is_ready(self, subject: object) -> bool:
        if isinstance(subject, MessageAwareComponent):
            return self._attachment_of(subject).is_ready()
        return isinstance(subject, GameObject) and subject._announced

    def owns(self, address: object) -> bool:
        if isinstance(address, MessageAwareComponent) and address._dx_attachment is not None:
            address = address._dx_attachment._place
        if isinstance(address, GameObject):
            return address._store is self._store
        return (
            isinstance(address, NodePath)
            and not is_empty(address)
            and self._mirror.at_or_above(ancestor_of(address, 0)) is not None
        )

    def adopt(self, address: object) -> object:
        if type(address) is str:
            raise MessagingError(
                f"This bus has the text address {address!r}, and a scene would read it as a path. "
                "Open the scene first, use an Enum, or give the scene a bus of its own."
            )
        if isinstance(address, NodePath):
            if is_empty(address):
                raise MessagingError(
                    "This bus has a listener or a post for a node that was removed before the "
                    "scene opened. Open the scene first, so that it can see removals."
                )
            return ancestor_of(address, 0)
        return _TextEnumKey(address) if isinstance(address, str) else address

    def show(self, key: object) -> object:
        if type(key) is NodePath:
            return key.get_ancestor(0)
        if type(key) is _TextEnumKey:
            return key.value
        return ancestor_of(key._key, 0) if isinstance(key, GameObject) else key

    def member_of(self, key: object) -> Attachment | None:
        attachment = key._dx_attachment if isinstance(key, MessageAwareComponent) else None
        if attachment is None or attachment.store is not self._store or attachment.life is DEAD:
            return None
        return attachment

    @staticmethod
    def without_marks(description: str) -> str:
        # `@@` is the engine's mark for a stashed node.
        return NUMBER.sub("", description.replace("/@@", "/"))

    @staticmethod
    def stands_for(address: object) -> object:
        return address._key if isinstance(address, GameObject) else address

    def index_patterns(self) -> StandingIndex:
        return StandingIndex(self._mirror, self._paths)

    def released(self, key: object) -> None:
        if type(key) is NodePath:
            link = self._links.get(key)
            if link is None or link._game_object is None or not link._game_object._given:
                if self._main_thread.is_current():
                    self.reconcile(key, [])
                else:
                    self._main_thread.later(self.reconcile, key)

    def reconcile(self, key: NodePath, errors: Errors) -> None:
        """Give a bare node a GameObject while it has listeners, and release that afterwards."""
        self._mirror.strays.discard(key)
        connection, link = self._store.connection, self._links.get(key)
        if key in connection.own_places or (link is not None and (link._entries or link._news)):
            connection.adopt(self._game_object_at(key))
        elif link is not None and link._game_object is not None:
            link._game_object._release_if_unused()
        else:
            self._mirror.prune(link)

    def check_alive(self, address: object) -> object:
        """The key for an address that can be listened to. Text is only checked for its syntax."""
        if type(address) is str:
            return parse(address)
        key = self.resolve(address, Message)
        if self.is_dead(key):
            raise AddressError(f"{self.describe(key)} can no longer be used: it is destroyed.")
        return key

    def live_path(self, node: object) -> NodePath:
        """A plain NodePath for whatever the scene takes as a node. Do not keep or change it."""
        if type(node) is NodePath and node:
            return node
        if isinstance(node, MessageAwareComponent):
            node = self._attachment_of(node)._place
        key = self._paths.find(node) if type(node) is str else self.check_alive(node)
        if not isinstance(key, NodePath):
            raise TypeError(f"Expected a NodePath, a path or a GameObject, not {brief(node)}.")
        return key

    def path_unless_dead(self, node: object) -> NodePath | None:
        if isinstance(node, MessageAwareComponent):
            node = self._attachment_of(node)._place
        if isinstance(node, NodePath) and is_empty(node) and was_removed(node):
            return None
        if isinstance(node, GameObject) and node._life is DEAD:
            return None
        return self.live_path(node)

    def describe(self, key: object) -> str:
        if isinstance(key, NodePath):
            return shown_path(key)
        if isinstance(key, GameObject):
            return shown_path(key._key)
        if isinstance(key, MessageAwareComponent) and key._dx_attachment is not None:
            return f"{type(key).__name__} of {shown_path(key._dx_attachment._place._key)}"
        return super().describe(self.show(key))

    def near_misses(self, key: object, listened: object) -> str | None:
        return near_miss(self._paths, key, listened)

    def why_disabled(self, subject: object) -> str | None:
        return why_disabled(subject)

    def _attachment_of(self, component: MessageAwareComponent) -> Attachment:
        attachment = component._dx_attachment
        if attachment is None:
            raise AddressError(
                f"This {type(component).__name__} is not attached, so it is not an address yet. "
                "Call scene.attach(node, component) first."
            )
        if attachment.life is not DEAD:
            self._check_scene(attachment._place)
        return attachment

    def _check_scene(self, game_object: GameObject) -> None:
        if game_object._store is not self._store:
            raise AddressError(
                f"{game_object!r} belongs to another scene. Use that scene's bus, or use its node."
            )


def _empty_path_error(path: NodePath) -> AddressError:
    if was_removed(path):
        return AddressError(
            "This NodePath was emptied by remove_node(). Broadcast before you remove the node, "
            "or from on_destroy; a component's self.node is never empty."
        )
    if NodePath.get_error_type(path) == NodePath.ET_not_found:
        return AddressError(
            "This NodePath is from a find() that found nothing. Pass the path as text, or use "
            "scene.find(), to be told what is wrong with it."
        )
    return AddressError("An empty NodePath is not an address. Give it a node: NodePath('name').")

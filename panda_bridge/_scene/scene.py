"""The scene: where components are attached and nodes are found."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Self, TypeAlias, TypeVar, cast

from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

from dxmessaging import MessageBus, MessagingError, TargetedMessage
from dxmessaging._for_bridge import Closable, emit_context

from .._graph.namesakes import shown_path
from .._objects import component, game_object
from .._objects.attaching import attach
from .._objects.component import MessageAwareComponent
from .._objects.game_object import GameObject
from .._work.clock import check_scale
from . import hierarchy
from .hierarchy import Bubble, check_targeted
from .parts import Parts

C = TypeVar("C")
Node: TypeAlias = NodePath | GameObject | str
"""Whatever the scene takes as a node. Text is a path."""


class Scene(Closable):
    """Joins a bus, by default the global one, to a ShowBase's scene graph, until `close()`.

    While it is open, the engine's methods that move and remove nodes are wrapped, and text is a
    path wherever the scene or its bus takes a node or an address. A real frame counts for at most
    `max_dt` seconds.
    """

    __slots__ = ("__weakref__", "_parts")  # so that `scene.pause = True` is an error

    def __init__(
        self,
        base: ShowBase,
        bus: MessageBus | None = None,
        *,
        fixed_dt: float = 1 / 60,
        max_dt: float = 0.1,
    ) -> None:
        if not isinstance(base, ShowBase) or not hasattr(base, "taskMgr"):
            raise TypeError(
                f"A Scene needs a live ShowBase, as in Scene(ShowBase()), not {base!r}."
            )
        if not isinstance(fixed_dt, int | float) or not 0 < fixed_dt < inf:
            raise ValueError(f"fixed_dt must be a number of seconds above 0, not {fixed_dt!r}.")
        if not isinstance(max_dt, int | float) or not max_dt > 0:
            raise ValueError(f"max_dt must be a number of seconds above 0, not {max_dt!r}.")
        self._parts: Parts = Parts(self, base, bus, fixed_dt, max_dt)

    @property
    def bus(self) -> MessageBus:
        """The bus that its components listen on."""
        return self._parts.connection.bus

    @property
    def base(self) -> ShowBase:
        """The ShowBase that it was opened on."""
        return self._parts.base

    def attach(self, node: Node, *components: MessageAwareComponent) -> GameObject:
        """Add components to a node, wake them, and enable them if the node is in the scene.

        Returns the node's GameObject, whose `node` is the NodePath.
        """
        return attach(self._parts.store, self._parts.addresses, node, components)

    @property
    def kinds(self) -> dict[str, Callable[..., NodePath | GameObject]]:
        """By name, the functions that `spawn` calls. Each builds a new node and returns it."""
        return self._parts.spawner.kinds

    def spawn(self, kind: str, /, *args: object, **kwargs: object) -> NodePath:
        """Call a kind's function, and remember how, so that its node can be built again.

        Returns a NodePath, even if the kind returned a GameObject. `game_object(node)` gives that.
        """
        return self._parts.spawner.spawn(kind, args, kwargs)

    def game_object(self, node: Node) -> GameObject | None:
        """The GameObject of exactly this node, or None."""
        path = self._parts.addresses.path_unless_dead(node)
        link = None if path is None else self._parts.mirror.links.get(path)
        return None if link is None else link._game_object

    def owner_of(self, node: Node) -> GameObject | None:
        """The nearest GameObject with components at or above a node, or None."""
        path = self._parts.addresses.path_unless_dead(node)
        return None if path is None else self._parts.store.owner_of(path)

    def components(self, cls: type[C]) -> list[C]:
        """Its components of this class or a subclass, inactive ones too, in order of attachment."""
        if not isinstance(cls, type):
            raise TypeError(f"Expected a class, as in scene.components(Health), not {cls!r}.")
        return cast(list[C], [found._subject for found in self._parts.store.attachments_of(cls)])

    def component(self, cls: type[C]) -> C:
        """Its only component of this class or a subclass. None or several raise MessagingError."""
        found = self.components(cls)
        if not found:
            raise MessagingError(
                f"The scene has no {cls.__name__}. Attach it first, or look for it from start()."
            )
        if len(found) > 1:
            nodes = ", ".join(
                shown_path(cast(MessageAwareComponent, each).node) for each in found[:5]
            )
            raise MessagingError(
                f"The scene has {len(found):,} of {cls.__name__}, on {nodes}. "
                "Use scene.components, or a GameObject's get_component."
            )
        return found[0]

    def find(self, path: str, under: Node | None = None) -> NodePath:
        """The one node that matches a path. None or several raise PathError."""
        return self._parts.paths.find(path, self._start_of_search(path, under))

    def find_all(self, pattern: str, under: Node | None = None) -> list[NodePath]:
        """Every node that matches, each once, in the engine's breadth-first order."""
        return self._parts.paths.find_all(pattern, self._start_of_search(pattern, under))

    def _start_of_search(self, text: str, under: Node | None) -> NodePath | None:
        if type(text) is not str:
            raise TypeError(f"Expected a path as plain text, such as '**/door', not {text!r}.")
        return None if under is None else self._parts.addresses.live_path(under)

    def emit_at_all(self, message: TargetedMessage, pattern: str) -> int:
        """Emit at every node that matches and is still there at its turn. Returns how many."""
        check_targeted(message)
        return hierarchy.emit_at_each(self._parts.store, message, self.find_all(pattern))

    def emit_down(self, message: TargetedMessage, node: Node) -> int:
        """Emit at each GameObject at or below a node, parents first. Returns how many."""
        check_targeted(message)
        path = self._parts.addresses.path_unless_dead(node)
        return 0 if path is None else hierarchy.emit_down(self._parts.store, message, path)

    def emit_up(self, message: TargetedMessage, node: Node) -> bool:
        """Emit at each GameObject from a node up to its root.

        Returns False if a handler called `scene.bubble.stop()` or an interceptor cancelled it.
        """
        check_targeted(message)
        path = self._parts.addresses.path_unless_dead(node)
        if path is None:
            return False
        return hierarchy.emit_up(self._parts.store, message, Bubble(path))

    @property
    def bubble(self) -> Bubble | None:
        """In a listener, the `emit_up` that its message is part of, or None."""
        context = emit_context()
        return context if isinstance(context, Bubble) else None

    def add_root(self, node: Node) -> None:
        """Count a node and all under it as in the scene, from now on."""
        self._parts.main_thread.require_open("add_root")
        self._parts.add_root(self._parts.addresses.live_path(node))

    def detached(self) -> list[GameObject]:
        """The GameObjects under no root. They are kept until reattached or destroyed."""
        mirror = self._parts.mirror
        found = []
        stack = mirror.tops()[::-1]
        while stack:
            link = stack.pop()
            if link._id not in mirror.roots:
                if link._game_object is not None:
                    found.append(link._game_object)
                stack += reversed((link._children or {}).values())
        return found

    @property
    def paused(self) -> bool:
        """While True, updates, timers, intervals and Actors stop. Messages and keys do not.

        It is also True, whatever it is set to, while a component holds a `pause_scene`.
        """
        return self._parts.clock.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._parts.main_thread.require("Pausing")
        self._parts.clock.set_pause(self, bool(paused))

    def step(self) -> None:
        """While paused: let the next frame be one of the game's."""
        self._parts.main_thread.require_open("step")
        if not self.paused:
            raise MessagingError(
                "scene.step() runs one frame of a paused game. Set scene.paused = True first; to "
                "run a frame yourself, call base.taskMgr.step()."
            )
        self._parts.clock.steps += 1

    @property
    def loading(self) -> bool:
        """Whether a load, or the host's, is building and removing. A death's jingle checks this."""
        return self._parts.is_loading

    @property
    def time(self) -> float:
        """The seconds of game time since it opened. In a timer, the moment that it fell due."""
        return self._parts.clock.game_time.now

    @property
    def frame(self) -> int:
        """The frames that have begun since it opened, paused ones too."""
        return self._parts.clock.frame

    @property
    def time_scale(self) -> float:
        """Seconds of game time per real second, before any `slow_scene` multiplies it."""
        return self._parts.clock.factors.get(self, 1.0)

    @time_scale.setter
    def time_scale(self, scale: float) -> None:
        self._parts.main_thread.require("Setting time_scale")
        self._parts.clock.set_factor(self, check_scale(scale, "time_scale"))

    @property
    def fixed_alpha(self) -> float:
        """How far game time is past the last fixed step, from 0 to 1."""
        return self._parts.store.updates.fixed_alpha

    def close(self) -> None:
        """End every GameObject and component, and leave the nodes as they are. May be repeated."""
        self._parts.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy of a component refers to the same scene


# So that `get_type_hints` can read the methods of classes whose modules cannot import these.
for _module in (component, game_object):
    vars(_module).update(
        Scene=Scene, GameObject=GameObject, MessageAwareComponent=MessageAwareComponent
    )

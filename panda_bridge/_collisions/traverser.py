"""Collision messages from Panda3D's own collision system."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

from panda3d.core import (
    CollisionEntry,
    CollisionHandler,
    CollisionHandlerPhysical,
    CollisionHandlerQueue,
    CollisionTraverser,
    LPoint3f,
    LVector3f,
    NodePath,
)

from ..extension import Extension, Patch, Scene
from .colliders import Report
from .messages import Contact
from .watcher import CollisionWatcher

_WORLD_SPACE = NodePath()
_listening: dict[int, list[_TraverserPhysics]] = {}


def watch_collisions(scene: Scene, traverser: CollisionTraverser) -> CollisionWatcher:
    """Send CollisionEnter, CollisionStay and CollisionExit for a traverser's colliders.

    Add colliders with any handler, as usual. In a frame in which nothing has run the traverser,
    the scene runs it over `render`.
    """
    if not isinstance(traverser, CollisionTraverser):
        raise TypeError(
            f"Expected a CollisionTraverser, not {traverser!r}. base.cTrav is 0 until you set it."
        )
    return CollisionWatcher(scene, _TraverserPhysics(traverser))


class _TraverserPhysics:
    """Reads each traversal as it happens, whoever runs it.

    A queue keeps its entries. A pusher does not, and moves its colliders clear, so a second
    traverser tests the colliders of all other handlers just before.
    """

    collider_types = ("CollisionNode",)

    def __init__(self, traverser: CollisionTraverser) -> None:
        self.address: int = cast(Any, traverser).this
        self._traverser = traverser
        self._shadow = CollisionTraverser("panda_bridge")
        self._shadow_queue = CollisionHandlerQueue()
        self._shadowed: set[NodePath] = set()
        self._queues: dict[int, CollisionHandlerQueue] = {}
        self._traversed = False

    def open(self, scene: Scene, extension: Extension, report: Report) -> None:
        self._scene, self._extension, self._report = scene, extension, report
        _PATCH.acquire()
        _listening.setdefault(self.address, []).append(self)

    def close(self) -> None:
        _listening[self.address].remove(self)
        if not _listening[self.address]:
            del _listening[self.address]
        _PATCH.release()
        self._shadow.clear_colliders()

    def detect(self) -> None:
        if not self._traversed:
            self._traverser.traverse(self._scene.base.render)
        self._traversed = False

    def before_traversal(self, root: NodePath) -> None:
        self._traversed = True
        traverser, shadow = self._traverser, self._shadow
        self._queues.clear()
        shadowed = []
        for collider in traverser.get_colliders():
            handler = traverser.get_handler(collider)
            if isinstance(handler, CollisionHandlerQueue):
                self._queues[cast(Any, handler).this] = handler
            else:
                shadowed.append(collider)
        if (wanted := set(shadowed)) != self._shadowed:
            self._shadowed = wanted
            shadow.clear_colliders()
            for collider in shadowed:
                shadow.add_collider(collider, self._shadow_queue)
        if shadowed:
            shadow.respect_prev_transform = traverser.respect_prev_transform
            shadow.traverse(root)
            self._read([self._shadow_queue])
            self._shadow_queue.clear_entries()

    def after_traversal(self) -> None:
        self._read(self._queues.values())

    def _read(self, queues: Iterable[CollisionHandlerQueue]) -> None:
        pairs: dict[tuple[NodePath, NodePath], list[CollisionEntry]] = {}
        for queue in queues:
            for entry in queue.get_entries():
                mover, struck = entry.get_from_node_path(), entry.get_into_node_path()
                if (struck, mover) not in pairs:  # two moving colliders find each other
                    pairs.setdefault((mover, struck), []).append(entry)
        for (mover, struck), entries in pairs.items():
            self._report(mover, struck, partial(_contacts, entries))

    def newcomers(self) -> Iterable[NodePath]:
        return self._traverser.get_colliders()

    def contains(self, collider: NodePath) -> bool:
        return self._traverser.has_collider(collider)

    def take_out(self, collider: NodePath) -> CollisionHandler:
        handler = self._traverser.get_handler(collider)
        self._traverser.remove_collider(collider)
        return handler

    def put_back(self, collider: NodePath, state: CollisionHandler) -> None:
        if not self._traverser.has_collider(collider):
            self._traverser.add_collider(collider, state)

    def forget(self, collider: NodePath, state: CollisionHandler) -> None:
        if isinstance(state, CollisionHandlerPhysical):
            state.remove_collider(collider)


def _contacts(entries: list[CollisionEntry]) -> list[Contact]:
    contacts = []
    for entry in entries:
        if entry.has_surface_point():
            point = LPoint3f(entry.get_surface_point(_WORLD_SPACE))
            normal, depth = LVector3f(0), 0.0
            if entry.has_surface_normal():
                normal = entry.get_surface_normal(_WORLD_SPACE).normalized()
            if entry.has_interior_point():
                depth = (point - entry.get_interior_point(_WORLD_SPACE)).length()
            contacts.append(Contact(point, normal, depth))
    return contacts


def _reading_traversals(original: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(self: CollisionTraverser, /, *args: Any, **kwargs: Any) -> object:
        root = args[0] if args else kwargs.get("root")
        readers = [
            p for p in _listening.get(cast(Any, self).this, ()) if p._extension.on_main_thread()
        ]
        if isinstance(root, NodePath) and root:
            for physics in readers:
                physics.before_traversal(root)
        result = original(self, *args, **kwargs)
        for physics in readers:
            physics.after_traversal()
        return result

    return wrapper


_PATCH = Patch([(CollisionTraverser, "traverse", _reading_traversals)])

"""Collision messages from Panda3D's own collision system."""

from __future__ import annotations

from collections.abc import Iterable
from types import NoneType
from typing import Any, ClassVar

from panda3d.core import (
    BitMask32,
    BoundingBox,
    CollisionEntry,
    CollisionHandler,
    CollisionHandlerPhysical,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionPlane,
    CollisionRay,
    CollisionSolid,
    CollisionSphere,
    CollisionTraverser,
    GeomNode,
    LPoint3f,
    LVector3f,
    NodePath,
)

from .._inner_seam import followed_by, traversers
from ..extension import Extension, Patch, Scene
from .messages import Contact
from .physics import Method, Physics, PhysicsMember
from .stretched import STRETCHABLE, is_within
from .touches import Touches
from .watcher import CollisionWatcher

_WORLD_SPACE = NodePath()
# With the GeomNodes' bit, a probe would meet all visible geometry too.
_EVERY_COLLIDER = ~GeomNode.get_default_collide_mask()
_ANY_DISTANCE = 1e12
# The engine's own methods, taken before they are wrapped.
_engine_add, _engine_remove = CollisionTraverser.add_collider, CollisionTraverser.remove_collider
_engine_traverse = CollisionTraverser.traverse


def watch_collisions(scene: Scene, traverser: CollisionTraverser) -> CollisionWatcher:
    """Send CollisionEnter, CollisionStay and CollisionExit for a traverser's colliders.

    Add colliders with any handler, as usual. In a frame in which nothing has run the traverser,
    the scene runs it over `render`.
    """
    if not isinstance(traverser, CollisionTraverser):
        raise TypeError(
            f"Expected a CollisionTraverser, not {traverser!r}. base.cTrav is 0 until you set it."
        )
    engine: Any = traverser
    physics = _WatchedTraverser.watched.get(engine.this) or _WatchedTraverser(engine)
    return CollisionWatcher(scene, physics)


class _WatchedTraverser(Physics):
    """Reads each traversal as it happens, whoever runs it. A member's state is its handler.

    A queue keeps its entries. A pusher does not, and moves its colliders clear, so a second
    traverser tests the colliders of all other handlers just before.
    """

    watched: ClassVar[dict[int, _WatchedTraverser]] = traversers

    def __init__(self, engine: CollisionTraverser) -> None:
        super().__init__(engine)
        self._second_traverser = CollisionTraverser("panda_bridge")
        self._probe_node = CollisionNode("panda_bridge")
        self._second_queue = CollisionHandlerQueue()
        # Each collider in the traverser, with its queue, or None if it has another handler.
        self._queue_of: dict[NodePath, CollisionHandlerQueue | None] = {}
        self._queues: list[CollisionHandlerQueue] | None = None

    def read_members(self) -> None:
        colliders = self.engine.get_colliders()
        for collider in set(self._queue_of).difference(colliders):
            self.note_gone(collider)
        self.sync_members({collider: collider for collider in colliders})
        for collider in colliders:
            self.note_added(collider)

    def note_added(self, collider: NodePath) -> None:
        member = self.add_member(collider.get_ancestor(0), collider)
        handler = member.state = self.engine.get_handler(collider)
        self._queues = None
        if isinstance(handler, CollisionHandlerQueue):
            self._queue_of[member.path] = handler
            _engine_remove(self._second_traverser, collider)
        else:
            self._queue_of[member.path] = None
            _engine_add(self._second_traverser, collider, self._second_queue)

    def note_gone(self, collider: NodePath) -> None:
        self._queue_of.pop(collider, None)
        self._queues = None
        _engine_remove(self._second_traverser, collider)

    def take_out(self, member: PhysicsMember) -> None:
        self.note_gone(member.path)
        if not _engine_remove(self.engine, member.path):
            # The game has removed the collider by a call that no wrapper saw.
            self.remove_member(member.key)

    def put_back(self, member: PhysicsMember) -> None:
        if not self.engine.has_collider(member.path):
            _engine_add(self.engine, member.path, member.state)
        self.note_added(member.path)

    def release(self, member: PhysicsMember) -> None:
        handler: CollisionHandler = member.state
        if isinstance(handler, CollisionHandlerPhysical):
            handler.remove_collider(member.path)

    def within(
        self, root: NodePath, centre: LPoint3f, radius: float, mask: BitMask32 | None
    ) -> Iterable[NodePath]:
        """The engine finds the candidates by their bounds, and each is then tested exactly."""
        # A huge sphere with the real sphere's bounds meets every candidate, however it is scaled.
        wide = CollisionSphere(centre, _ANY_DISTANCE)
        # A box, since the engine may shrink a bounding sphere as it carries that down the graph.
        wide.set_bounds(BoundingBox(centre - LVector3f(radius), centre + LVector3f(radius)))
        found, unsure = [], list[NodePath]()
        is_world = root.get_net_transform().is_identity()
        for entry in self._probe(root, mask, wide, [root]):
            solid: Any = entry.get_into()
            path = entry.get_into_node_path()
            transform = path.get_net_transform() if is_world else path.get_transform(root)
            is_even = transform.has_uniform_scale() and not transform.has_nonzero_shear()
            # Spheres are the commonest solids, and are quicker to test here than by a second probe.
            if is_even and type(solid) is CollisionSphere:
                gap = transform.get_mat().xform_point(solid.get_center())
                gap -= centre
                scale = abs(transform.get_uniform_scale())
                if gap.length() <= radius + solid.get_radius() * scale:
                    found.append(path)
            elif is_even or type(solid) not in STRETCHABLE:
                unsure.append(path)
            elif is_within(solid, transform.get_mat(), centre, radius):
                found.append(path)
        if unsure:
            entries = self._probe(root, mask, CollisionSphere(centre, radius), {*unsure})
            met = {*map(CollisionEntry.get_into_node_path, entries)}
            found += filter(met.__contains__, unsure)
        return found

    def along(
        self, root: NodePath, start: LPoint3f, end: LPoint3f, mask: BitMask32 | None
    ) -> Iterable[tuple[NodePath, LPoint3f, LVector3f]]:
        # A ray, since the engine's segment may give the far side of a box.
        direction, reach = (end - start).normalized(), (end - start).length()
        ray = CollisionRay(start, direction)
        for entry in self._probe(root, mask, ray, [root], nearest_first=True):
            for point, normal, _ in _contact(entry):
                if (distance := (point - start).dot(direction)) > reach:
                    return
                is_flat = isinstance(entry.get_into(), CollisionPlane | NoneType)
                # A ray that starts inside a solid meets it at no distance, or from behind.
                if is_flat or (distance > 1e-5 and normal.dot(direction) < 0):
                    yield entry.get_into_node_path(), point, normal

    def _probe(
        self,
        root: NodePath,
        mask: BitMask32 | None,
        solid: CollisionSolid,
        branches: Iterable[NodePath],
        nearest_first: bool = False,
    ) -> list[CollisionEntry]:
        """The entries of a solid, placed in `root`'s space, against each of the branches."""
        node, traverser, queue = self._probe_node, CollisionTraverser(), CollisionHandlerQueue()
        if not node.get_num_parents():
            # The probe must be in the graph. Stashed, it is met by nothing and changes no bounds.
            node.set_into_collide_mask(BitMask32())
            root.node().add_stashed(node)
        node.clear_solids()
        node.add_solid(solid)
        node.set_from_collide_mask(_EVERY_COLLIDER if mask is None else mask)
        _engine_add(traverser, NodePath(root, node), queue)
        entries: list[CollisionEntry] = []
        for branch in branches:
            _engine_traverse(traverser, branch)
            if nearest_first:
                queue.sort_entries()
            entries += queue.get_entries()
        return entries

    def close(self, extension: Extension) -> None:
        NodePath.any_path(self._probe_node).detach_node()
        super().close(extension)

    def detect(self, touches: Touches, root: NodePath) -> None:
        if touches.reading == touches.last_sent_reading:
            self.engine.traverse(root)

    def traverse(self, root: NodePath, engine_call: Method) -> object:
        """Make the game's own call of `traverse`, and read what it finds."""
        engine, second, readers = self.engine, self._second_traverser, self.current_readers()
        if engine.get_num_colliders() != len(self._queue_of):
            self.read_members()
        for touches in readers:
            touches.reading += 1
        if readers and second.get_num_colliders():
            second.respect_prev_transform = engine.respect_prev_transform
            _engine_traverse(second, root)
            _read(self._second_queue, readers)
            self._second_queue.clear_entries()
        result = engine_call(engine, root)
        if self._queues is None:
            queues: list[Any] = [queue for queue in self._queue_of.values() if queue is not None]
            self._queues = list({queue.this: queue for queue in queues}.values())
        for queue in self._queues:
            _read(queue, readers)
        return result


def _read(queue: CollisionHandlerQueue, readers: Iterable[Touches]) -> None:
    entries = queue.get_entries()
    for touches in readers:
        sides, reading, last_sent = touches.sides, touches.reading, touches.last_sent_reading
        for entry in entries:
            pair = (entry.get_from_node_path(), entry.get_into_node_path())
            side = sides.get(pair) or touches.begin(pair, *pair)
            touch = side.touch
            if touch.reading != reading:
                was_read = touch.reading > last_sent and touch.contacts is not None
                touch.reading, touch.seen_from = reading, side
                touch.contacts = _contact(entry) if was_read or touch.needs_contacts() else None
            # Two moving colliders find each other, so only one side's entries are added.
            elif touch.seen_from is side and touch.contacts is not None:
                touch.contacts += _contact(entry)


def _contact(entry: CollisionEntry) -> tuple[Contact, ...]:
    if not entry.has_surface_point():
        return ()
    point, normal, inner = LPoint3f(), LVector3f(), LPoint3f()
    depth = 0.0
    if entry.get_all(_WORLD_SPACE, point, normal, inner) or entry.has_interior_point():
        inner -= point
        depth = inner.length()
    normal.normalize()
    return (tuple.__new__(Contact, (point, normal, depth)),)


def _reading_traversals(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> object:
        physics, values = _WatchedTraverser.watched.get(self.this), (*args, *kwargs.values())
        if physics and len(values) == 1 and isinstance(values[0], NodePath) and values[0]:
            return physics.traverse(values[0], original)
        return original(self, *args, **kwargs)

    return wrapper


def _note_addition(engine: Any, /, collider: NodePath, handler: object) -> None:
    if physics := _WatchedTraverser.watched.get(engine.this):
        physics.note_added(NodePath.get_ancestor(collider, 0))


def _noting_removals(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> object:
        result = original(self, *args, **kwargs)
        if physics := _WatchedTraverser.watched.get(self.this):
            collider = NodePath(args[0] if args else kwargs["collider"])
            physics.note_gone(collider)
            return physics.remove_member(collider) is not None or result
        return result

    return wrapper


def _note_clearing(engine: Any) -> None:
    if physics := _WatchedTraverser.watched.get(engine.this):
        for key in list(physics.members):
            physics.remove_member(key)
        physics.read_members()


_WatchedTraverser.patch = Patch(
    [
        (CollisionTraverser, "traverse", _reading_traversals),
        (CollisionTraverser, "add_collider", followed_by(_note_addition)),
        (CollisionTraverser, "remove_collider", _noting_removals),
        (CollisionTraverser, "clear_colliders", followed_by(_note_clearing)),
    ]
)

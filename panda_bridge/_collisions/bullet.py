"""Collision messages from a Bullet world. Bullet itself is imported only when one is watched."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from ..extension import Extension, Scene, Stage
from .colliders import Report
from .messages import Contact
from .watcher import CollisionWatcher

if TYPE_CHECKING:
    from panda3d.bullet import BulletPersistentManifold, BulletWorld


def watch_bullet(scene: Scene, world: BulletWorld) -> CollisionWatcher:
    """Send CollisionEnter, CollisionStay and CollisionExit for a world's bodies and ghosts.

    Attach bodies and call `world.do_physics` as usual, best from a `fixed_update`.
    """
    from panda3d.bullet import BulletWorld

    if not isinstance(world, BulletWorld):
        raise TypeError(f"Expected a BulletWorld, not {world!r}.")
    return CollisionWatcher(scene, _BulletPhysics(world))


class _BulletPhysics:
    """Polls the manifolds. Bullet's own events need a flag on each body, and come per point."""

    collider_types = ("BulletBodyNode", "BulletBaseCharacterControllerNode")

    def __init__(self, bullet: BulletWorld) -> None:
        from panda3d import bullet as module

        self.address: int = cast(Any, bullet).this
        self._bullet: Any = bullet
        self._rigid_body = module.BulletRigidBodyNode
        self._body_types = (module.BulletBodyNode, module.BulletBaseCharacterControllerNode)
        self._inside: dict[PandaNode, NodePath] = {}
        self._stock_print: list[object] = []
        self._new: list[NodePath] = []
        self._neighbours: dict[PandaNode, list[PandaNode]] | None = None
        # The constraints and vehicles that left with a body, under each body that they need.
        self._joints: dict[PandaNode, dict[int, tuple[Any, list[PandaNode]]]] = {}

    def open(self, scene: Scene, extension: Extension, report: Report) -> None:
        self._report = report
        extension.run_at(
            Stage.BETWEEN_FIXED_STEPS, self.detect
        )  # or a short bounce would be missed

    def close(self) -> None:
        for table in (self._inside, self._stock_print, self._new, self._joints):
            table.clear()
        self._neighbours = None

    def detect(self) -> None:
        self._neighbours = None
        for (first, second), manifolds in self._touching().items():
            self._report(
                self._path(first), self._path(second), partial(_contacts, first, manifolds)
            )

    def _touching(self) -> dict[tuple[PandaNode, PandaNode], list[BulletPersistentManifold]]:
        pairs: dict[tuple[PandaNode, PandaNode], list[BulletPersistentManifold]] = {}
        for manifold in self._bullet.get_manifolds():
            if manifold.get_num_manifold_points():
                first, second = manifold.get_node0(), manifold.get_node1()
                if first is not None and second is not None:
                    pair = (second, first) if (second, first) in pairs else (first, second)
                    pairs.setdefault(pair, []).append(manifold)
        return pairs

    def _path(self, node: PandaNode) -> NodePath:
        return self._inside.get(node) or NodePath.any_path(node)

    def _take_stock(self) -> None:
        known, self._stock_print = self._inside, self._fingerprint()
        nodes = [node for group in self._groups() for node in group]
        if nodes != list(known):
            self._inside = {node: self._path(node) for node in nodes}
            self._new += [path for node, path in self._inside.items() if node not in known]

    def newcomers(self) -> Iterable[NodePath]:
        self._take_stock()
        new, self._new = self._new, []
        return [path for path in new if path.node() in self._inside]

    def contains(self, collider: NodePath) -> bool:
        node = collider.node()
        if isinstance(node, self._body_types) and self._fingerprint() != self._stock_print:
            self._take_stock()
        return node in self._inside

    def _fingerprint(self) -> list[object]:
        """Bullet cannot say whether it has a body. It adds at the end, so this shows changes."""
        return [
            (len(group), group[len(group) - 1]) if len(group) else 0 for group in self._groups()
        ]

    def _groups(self) -> tuple[Any, ...]:
        bullet = self._bullet
        return bullet.rigid_bodies, bullet.ghosts, bullet.characters, bullet.soft_bodies

    def take_out(self, collider: NodePath) -> LVector3f | None:
        node: Any = collider.node()
        gravity = None
        if isinstance(node, self._rigid_body):
            gravity = LVector3f(node.get_gravity())  # attaching resets it to the world's
            self._take_out_joints(node)
            self._wake_neighbours(node)
        self._bullet.remove(node)
        del self._inside[node]
        self._stock_print = self._fingerprint()
        return gravity if gravity != self._bullet.get_gravity() else None

    def _take_out_joints(self, node: PandaNode) -> None:
        """Bullet would crash on a constraint or a vehicle whose body has been freed."""
        joints = [(vehicle, [vehicle.get_chassis()]) for vehicle in self._bullet.vehicles]
        for constraint in self._bullet.constraints:
            ends = (constraint.get_rigid_body_a(), constraint.get_rigid_body_b())
            joints.append((constraint, [end for end in ends if end is not None]))
        for joint, bodies in joints:
            if node in bodies:
                self._bullet.remove(joint)
                for body in bodies:
                    self._joints.setdefault(body, {})[cast(Any, joint).this] = (joint, bodies)

    def _wake_neighbours(self, node: PandaNode) -> None:
        """A sleeping crate would hang in the air when the one under it goes."""
        if self._neighbours is None:
            self._neighbours = {}
            for first, second in self._touching():
                self._neighbours.setdefault(first, []).append(second)
                self._neighbours.setdefault(second, []).append(first)
        for neighbour in self._neighbours.pop(node, ()):
            if isinstance(neighbour, self._rigid_body) and not neighbour.is_static():
                neighbour.set_active(True)

    def put_back(self, collider: NodePath, state: LVector3f | None) -> None:
        node: Any = collider.node()
        if not self.contains(collider):
            self._bullet.attach(node)
            self._inside[node] = collider
            self._stock_print = self._fingerprint()
        if isinstance(node, self._rigid_body):
            node.set_active(True)
            if state is not None:
                node.set_gravity(state)
        for joint, bodies in list(self._joints.get(node, {}).values()):
            if all(body in self._inside for body in bodies):
                self._bullet.attach(joint)
                self._drop_joint(joint, bodies)

    def forget(self, collider: NodePath, state: object) -> None:
        for joint, bodies in list(self._joints.get(collider.node(), {}).values()):
            self._drop_joint(joint, bodies)

    def _drop_joint(self, joint: Any, bodies: list[PandaNode]) -> None:
        for body in set(bodies):
            del self._joints[body][cast(Any, joint).this]
            if not self._joints[body]:
                del self._joints[body]


def _contacts(first: PandaNode, manifolds: list[BulletPersistentManifold]) -> list[Contact]:
    contacts = []
    for manifold in manifolds:
        sign = 1 if manifold.get_node0() == first else -1
        for point in manifold.get_manifold_points():
            position = LPoint3f(point.get_position_world_on_b())
            normal = point.get_normal_world_on_b() * sign
            contacts.append(Contact(position, normal, max(0.0, -point.get_distance())))
    return contacts

"""Tracks the bodies of a Bullet world, and reads its contacts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from panda3d.bullet import (
    BulletConstraint,
    BulletGhostNode,
    BulletRigidBodyNode,
    BulletSoftBodyNode,
    BulletSphereShape,
    BulletVehicle,
    BulletWorld,
)
from panda3d.core import BitMask32, LPoint3f, LVector3f, NodePath, PandaNode, TransformState

from .._inner_seam import address_of, bullet_worlds, followed_by
from ..extension import Extension, Patch
from .bullet_joints import Joints, engine_attach, engine_remove, kept_bodies
from .messages import Contact
from .physics import Method, Physics, PhysicsMember
from .touches import Touches

# Bullet also lists points that are merely near. A contact begins at no distance, and lasts
# through the jitter of a body at rest.
_TOUCHING, _STILL_TOUCHING = 1e-4, 0.02
# A Python tag, since a table of such bodies would keep them alive.
_TAKEN_OUT = "panda_bridge.taken_out_of"
_KINDS = ("rigid_body", "soft_body", "ghost", "character", "vehicle", "constraint")


class WatchedWorld(Physics):
    """Polls the manifolds, since Bullet's own events need a flag on each body.

    A member's key is its node's address. Its state is its gravity, if that is not the world's.
    """

    watched: ClassVar[dict[int, WatchedWorld]] = bullet_worlds
    save_name = "contacts"

    def __init__(self, engine: BulletWorld) -> None:
        super().__init__(engine)
        self.joints = Joints(engine, self._is_taken_out)
        self._parked_count = 0
        self._has_unread_step = self.has_stepped = False
        # The bodies that were near each other at the last reading, and an index made on demand.
        self._pairs: list[tuple[int, int]] = []
        self._neighbours: dict[int, list[int]] | None = None

    def _is_taken_out(self, body: Any) -> bool:
        """Whether the bridge, and not the game, has taken a body out of this world."""
        member = self.members.get(body.this)
        if member is not None:
            return member.parked
        return bool(body.get_python_tag(_TAKEN_OUT) == self.engine.this)

    def _body_lists(self) -> tuple[Any, ...]:
        engine = self.engine
        return engine.rigid_bodies, engine.ghosts, engine.characters, engine.soft_bodies

    def read_members(self) -> None:
        engine, joints = self.engine, self.joints
        nodes = [node for bodies in self._body_lists() for node in bodies]
        unknown = [node for node in engine.soft_bodies if node.this not in self.members]
        self.sync_members({node.this: NodePath.any_path(node) for node in nodes})
        self._parked_count = sum(member.parked for member in self.members.values())
        for soft_body in unknown:
            # Bullet does not list a soft body's anchors, so any rigid body may be one.
            kept_bodies.keep(soft_body, engine.rigid_bodies)
        untracked = {each.this: each for each in (*engine.constraints, *engine.vehicles)}
        for address, joint in list(joints.all.items()):
            if not joint.parked and untracked.pop(address, None) is None:
                joints.remove(address)
        for each in untracked.values():
            joints.add(each, None)

    def _catch_up(self) -> None:
        """Read the world again if its counts show a call that the wrappers did not see."""
        engine, joints = self.engine, self.joints
        bodies = sum(map(len, self._body_lists())) + self._parked_count
        others = engine.get_num_constraints() + engine.get_num_vehicles() + joints.parked
        if bodies != len(self.members) or others != len(joints.all):
            self.read_members()

    def game_attaches_body(self, node: Any) -> None:
        node.clear_python_tag(_TAKEN_OUT)
        self._forget(node.this)
        path = self.add_member(node.this, NodePath.any_path(node)).path
        self.joints.restore_joints_of(node.this)
        if isinstance(node, BulletSoftBodyNode) and address_of(node) not in kept_bodies.dependents:
            anchored = any(each.is_attached() for each in node.get_nodes())
            kept_bodies.keep(path.node(), self.engine.rigid_bodies if anchored else ())

    def game_attaches_joint(
        self, joint: Any, linked_collision: bool, engine_call: Callable[[], object]
    ) -> None:
        engine = self.engine
        group = "vehicles" if isinstance(joint, BulletVehicle) else "constraints"
        count_before = len(getattr(engine, group))
        engine_call()
        if len(getattr(engine, group)) > count_before:
            own_wrapper = getattr(engine, group)[count_before]
            self.joints.add(own_wrapper, linked_collision)
            chassis = own_wrapper.get_chassis() if group == "vehicles" else None
            if chassis is not None and self._is_taken_out(chassis):
                # Removing a vehicle removes its chassis, which must be in the world for that.
                engine_attach(engine, chassis)
                self.joints.park_joints_of(chassis.this)

    def game_removes(self, subject: Any, engine_call: Callable[[], object]) -> None:
        """The engine is not asked to remove what the bridge has taken out already."""
        if isinstance(subject, PandaNode):
            if not self._is_taken_out(subject):
                engine_call()
            self._game_has_removed(subject)
            return
        joint = self.joints.remove(subject.this)
        if not (joint.parked if joint else subject.this in kept_bodies.dependents):
            engine_call()
        if joint is not None and isinstance(subject, BulletVehicle):
            self._game_has_removed(subject.get_chassis())

    def _game_has_removed(self, node: Any) -> None:
        self._forget(node.this)
        node.clear_python_tag(_TAKEN_OUT)

    def _forget(self, address: int) -> None:
        if (member := self.remove_member(address)) is not None:
            self._parked_count -= member.parked

    def moved_elsewhere(self, node: Any) -> None:
        """The game has given a body to another world, so it must not return to this one."""
        if (member := self.members.get(node.this)) is not None and member.parked:
            self._forget(node.this)
            node.set_python_tag(_TAKEN_OUT, self.engine.this)

    def take_out(self, member: PhysicsMember) -> None:
        member.parked = False
        self._catch_up()
        if self.members.get(member.key) is not member:
            return
        member.parked, self._parked_count = True, self._parked_count + 1
        node: Any = member.path.node()
        if isinstance(node, BulletRigidBodyNode):
            # Attaching a body resets its gravity to the world's.
            gravity = LVector3f(node.get_gravity())
            member.state = gravity if gravity != self.engine.get_gravity() else None
        self._wake_neighbours(node.this)
        if not self.joints.park_joints_of(node.this):
            engine_remove(self.engine, node)

    def _wake_neighbours(self, address: int) -> None:
        """A sleeping crate would hang in the air when the crate under it goes."""
        if self._neighbours is None:
            self._neighbours = {}
            for first, second in self._pairs:
                self._neighbours.setdefault(first, []).append(second)
                self._neighbours.setdefault(second, []).append(first)
        for neighbour in self._neighbours.pop(address, ()):
            node = member.path.node() if (member := self.members.get(neighbour)) else None
            if isinstance(node, BulletRigidBodyNode) and not node.is_static():
                node.set_active(True)

    def put_back(self, member: PhysicsMember) -> None:
        node: Any = member.path.node()
        self._parked_count -= 1
        engine_attach(self.engine, node)
        if isinstance(node, BulletRigidBodyNode):
            node.set_active(True)
            if member.state is not None:
                node.set_gravity(member.state)
        self.joints.restore_joints_of(node.this)

    def release(self, member: PhysicsMember) -> None:
        node: Any = member.path.node()
        node.set_python_tag(_TAKEN_OUT, self.engine.this)
        self._parked_count -= 1
        self.joints.release_joints_of(node.this)

    def within(
        self, root: NodePath, centre: LPoint3f, radius: float, mask: BitMask32 | None
    ) -> Iterable[NodePath]:
        probe = BulletGhostNode("probe")
        probe.add_shape(BulletSphereShape(radius))
        probe.set_transform(TransformState.make_pos(centre))
        result = self.engine.contact_test(probe)
        found = []
        for contact in result.get_contacts():
            node = contact.get_node1() if contact.get_node0() == probe else contact.get_node0()
            if contact.get_manifold_point().get_distance() <= 0 and (
                mask is None or mask.has_bits_in_common(node.get_into_collide_mask())
            ):
                found.append(NodePath.any_path(node))
        return found

    def along(
        self, root: NodePath, start: LPoint3f, end: LPoint3f, mask: BitMask32 | None
    ) -> Iterable[tuple[NodePath, LPoint3f, LVector3f]]:
        result = self.engine.ray_test_all(start, end, BitMask32.all_on() if mask is None else mask)
        for hit in sorted(result.get_hits(), key=lambda hit: hit.get_hit_fraction()):
            yield NodePath.any_path(hit.get_node()), hit.get_hit_pos(), hit.get_hit_normal()

    def has_body(self, node: Any) -> bool:
        """As the game sees it: a stashed body is only parked."""
        return node.this in self.members

    def close(self, extension: Extension) -> None:
        super().close(extension)
        # There may be no later frame in which to finish the sweep.
        kept_bodies.sweep(everything=True)

    def before_step(self) -> None:
        """Read the last step's contacts, or a short bounce within one frame would be missed."""
        if self._has_unread_step:
            for touches in self.current_readers():
                self._read(touches)
        self._has_unread_step = True

    def detect(self, touches: Touches, root: NodePath) -> None:
        self._has_unread_step = False
        self._catch_up()
        self._read(touches)
        if touches.unconfirmed:
            self._keep_unconfirmed(touches)
        kept_bodies.sweep()

    def resume(self, touches: Touches, overlaps: list[tuple[NodePath, NodePath]]) -> None:
        self.has_stepped = False
        for first, second in overlaps:
            keys = address_of(first.node()), address_of(second.node())
            # A saved pair whose body is no member belongs to another world.
            if keys[0] in self.members and not (touch := touches.resume(keys, first, second)).ended:
                touches.unconfirmed.add(touch)

    def _keep_unconfirmed(self, touches: Touches) -> None:
        """A loaded pair has no manifold before the first step, nor while both bodies sleep."""
        for touch in [*touches.unconfirmed]:
            nodes: list[Any] = [side.collider.node() for side in touch.sides]
            rests = all(
                type(node) is BulletRigidBodyNode and (node.is_static() or not node.is_active())
                for node in nodes
            )
            if touch.reading == touches.reading or (self.has_stepped and not rests):
                touches.unconfirmed.remove(touch)
            else:
                touch.reading = touches.reading

    def _read(self, touches: Touches) -> None:
        """Note each pair of members that touches. Of a frame's steps, the hardest is kept."""
        touches.reading += 1
        sides, reading, last_sent = touches.sides, touches.reading, touches.last_sent_reading
        pairs = self._pairs = []
        self._neighbours = None
        members = self.members
        for manifold in self.engine.get_manifolds():
            points = manifold.get_manifold_points()
            if not points:
                continue
            first, second = manifold.get_node0(), manifold.get_node1()
            if first is None or second is None:
                continue
            pair = (first.this, second.this)
            pairs.append(pair)
            side = sides.get(pair)
            reach, impulse, found = _TOUCHING if side is None else _STILL_TOUCHING, 0.0, []
            for point in points:
                push, distance = point.get_applied_impulse(), point.get_distance()
                if distance <= reach or push > 0:
                    impulse += push
                    found.append((point, distance))
            if not found:
                continue
            if side is None:
                if pair[0] not in members or pair[1] not in members:
                    continue
                side = touches.begin(pair, members[pair[0]].path, members[pair[1]].path)
            touch = side.touch
            # A compound shape has a manifold for each part, so one reading may find a pair again.
            if touch.reading == reading:
                if touch.contacts is not None:
                    touch.contacts += _contacts(found, touch.seen_from is side)
                    touch.impulse += impulse
                continue
            if touch.reading <= last_sent or touch.contacts is None or impulse >= touch.impulse:
                touch.seen_from, touch.impulse = side, impulse
                touch.contacts = _contacts(found, True) if touch.needs_contacts() else None
                touch.reading = reading


def _contacts(points: list[tuple[Any, float]], as_first: bool) -> tuple[Contact, ...]:
    contacts = []
    for point, distance in points:
        normal = point.get_normal_world_on_b()
        fields = (
            point.get_position_world_on_b(),
            normal if as_first else -normal,
            -distance if distance < 0 else 0.0,
        )
        contacts.append(tuple.__new__(Contact, fields))
    return (*contacts,)


def _subject_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The body, constraint or vehicle among a call's arguments, or None."""
    values = (*args, *kwargs.values())
    return next(
        (v for v in values if isinstance(v, PandaNode | BulletConstraint | BulletVehicle)), None
    )


def _noting_attachments(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> None:
        subject, world = _subject_among(args, kwargs), WatchedWorld.watched.get(self.this)
        if isinstance(subject, PandaNode):
            original(self, *args, **kwargs)
            if world is not None:
                world.game_attaches_body(subject)
            for other in list(WatchedWorld.watched.values()):
                other.moved_elsewhere(subject)
        elif world is None or subject is None:
            original(self, *args, **kwargs)
        else:
            linked = bool(args[1] if len(args) > 1 else kwargs.get("linked_collision"))
            world.game_attaches_joint(subject, linked, lambda: original(self, *args, **kwargs))

    return wrapper


def _noting_removals(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> None:
        subject, world = _subject_among(args, kwargs), WatchedWorld.watched.get(self.this)
        if world is None or subject is None:
            original(self, *args, **kwargs)
        else:
            world.game_removes(subject, lambda: original(self, *args, **kwargs))

    return wrapper


def _reading_steps(original: Method) -> Method:
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> object:
        if world := WatchedWorld.watched.get(self.this):
            world.before_step()
        steps = original(self, *args, **kwargs)
        if world and steps:
            world.has_stepped = True
        return steps

    return wrapper


def _note_anchors(soft_body: PandaNode, /, *args: Any, **kwargs: Any) -> None:
    path = NodePath.any_path(soft_body)
    # An ancestor holds the soft body alive in turn, so keeping the ancestor would leak both.
    above = [each.node() for each in path.get_ancestors()]
    bodies = [v for v in (*args, *kwargs.values()) if isinstance(v, PandaNode)]
    kept_bodies.keep(path.node(), [body for body in bodies if body not in above])


WatchedWorld.patch = Patch(
    [
        *(
            (BulletWorld, name, _noting_attachments)
            for name in ("attach", *(f"attach_{k}" for k in _KINDS))
        ),
        *(
            (BulletWorld, name, _noting_removals)
            for name in ("remove", *(f"remove_{k}" for k in _KINDS))
        ),
        (BulletWorld, "do_physics", _reading_steps),
        *(
            (BulletSoftBodyNode, name, followed_by(_note_anchors))
            for name in ("append_anchor", "append_linear_joint", "append_angular_joint")
        ),
    ]
)

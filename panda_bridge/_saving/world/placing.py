"""Where a node is, and how it moves: read from the engine, and given back to it."""

from __future__ import annotations

from math import inf
from typing import Any

from panda3d.core import (
    Character,
    LMatrix4f,
    LQuaternionf,
    LVecBase3f,
    NodePath,
    PandaNode,
    TransformState,
)

from ..._inner_seam import SceneState, baked, entity_at, set_tags, shown_path
from ...extension import attempt
from ..files import SaveError
from ..format import SavedNode

_ZERO, _ONE = LVecBase3f(0), LVecBase3f(1)
# A TextNode has methods of these names, for its text.
_get_transform, _set_transform = PandaNode.get_transform, PandaNode.set_transform
_BODY = "BulletRigidBodyNode"  # by name, since a game without Bullet must not load it


def children_of(parent: NodePath) -> tuple[list[int], int]:
    """Their keys in the engine's order, the stashed ones last, and how many are not stashed."""
    keys = [*map(NodePath.get_key, parent.get_children())]
    count = len(keys)
    if parent.node().get_num_stashed():
        keys += map(NodePath.get_key, parent.get_stashed_children())
    return keys, count


def _numbers(vector: Any) -> Any:
    x, y, z = numbers = vector.x, vector.y, vector.z
    if not -inf < x + y + z < inf:
        raise ValueError(numbers)
    return numbers


def _rows(matrix: Any) -> Any:
    return [(*_numbers(row), row.w) for row in map(matrix.get_row, range(4))]


def _matrix(rows: Any) -> LMatrix4f:
    return LMatrix4f(*(number for row in rows for number in row))


def note(node: Any, key: int, saved: SavedNode) -> None:
    """Raises ValueError for NaN."""
    _note_pose(node, saved)
    try:
        saved.name = node.name
        if node.has_tags():
            saved.tags = {tag: node.get_tag(tag) for tag in sorted(node.get_tag_keys())}
    except UnicodeDecodeError:  # from an old model file, which gives it again
        saved.name = None
    if key in baked:
        saved.baked = _rows(baked[key][1])


def restore(path: NodePath, node: Any, saved: SavedNode, file_format: int) -> None:
    """The reverse of `note`."""
    if saved.name is not None and node.name != saved.name:
        path.set_name(saved.name)
    if saved.tags or (saved.name is not None and node.has_tags()):
        set_tags(node, saved.tags)
    if saved.joint and (joint := _joint_for(path)) is not None:
        joint.add_net_transform(node)
    if saved.hidden is not None or file_format == 1:
        node.set_overall_hidden(bool(saved.hidden))
    _restore_pose(node, saved)


def flatten_again(path: NodePath, saved: SavedNode) -> None:
    """Push into the node's meshes what flattening after its kind had pushed there."""
    if saved.baked:
        wanted, done = _matrix(saved.baked), baked.get(path.get_key())
        if done is None or not wanted.almost_equal(done[1]):
            rest = TransformState.make_mat(wanted)
            if done is not None:
                rest = rest.compose(TransformState.make_mat(done[1]).get_inverse())
            path.set_transform(rest)
            path.flatten_light()


def keep_its_place(path: NodePath, old_parent: NodePath) -> None:
    """Take the node's transform as relative to the parent that it had."""
    if old_parent != path.get_parent() and not path.is_ancestor_of(old_parent):
        path.set_transform(old_parent, path.get_transform())
        path.node().reset_prev_transform()


def _joint_for(path: NodePath) -> Any:
    """The joint that `expose_joint` would make this node for, or None."""
    above: Any = path.get_parent().node() if path.has_parent() else None
    return above.find_joint(path.name) if type(above) is Character else None


def _note_pose(node: Any, saved: SavedNode) -> None:
    """In the form that it was given, so it comes back exactly."""
    transform = _get_transform(node)
    if transform.components_given():
        saved.pos = _numbers(transform.get_pos())
        if not transform.hpr_given():
            saved.quat = (*transform.get_quat(),)
        elif (hpr := transform.get_hpr()) != _ZERO:
            saved.hpr = _numbers(hpr)
        if (scale := transform.get_scale()) != _ONE:
            saved.scale = _numbers(scale)
        if transform.has_nonzero_shear():
            saved.shear = _numbers(transform.get_shear())
    elif not transform.is_identity():
        saved.matrix = _rows(transform.get_mat())
    if type(node).__name__ == _BODY:
        saved.velocity = _numbers(node.get_linear_velocity())
        saved.spin = _numbers(node.get_angular_velocity())
        saved.asleep = not node.is_active()


def _restore_pose(node: Any, saved: SavedNode) -> None:
    """Set a node's transform and, for a rigid body, its motion."""
    scale, shear = saved.scale or _ONE, saved.shear or _ZERO
    make: Any = TransformState
    if saved.matrix:
        transform = make.make_mat(_matrix(saved.matrix))
    elif saved.quat:
        turn = LQuaternionf(*saved.quat)
        transform = make.make_pos_quat_scale_shear(saved.pos, turn, scale, shear)
    elif not (saved.hpr or saved.scale or saved.shear):
        transform = make.make_pos(saved.pos)
    else:
        transform = make.make_pos_hpr_scale_shear(saved.pos, saved.hpr or _ZERO, scale, shear)
    _set_transform(node, transform)
    node.reset_prev_transform()  # or a traverser would sweep it from where it was built
    if saved.velocity and type(node).__name__ == _BODY:
        node.clear_forces()  # a `start` may have pushed it
        node.set_linear_velocity(saved.velocity)
        node.set_angular_velocity(saved.spin or _ZERO)
        if node.is_active() is saved.asleep and not node.is_static():
            node.set_active(not saved.asleep, False)


def give_parents(moves: list[tuple[NodePath, NodePath]], errors: list[BaseException]) -> None:
    """A node whose new parent is still below it waits until that has moved out."""
    while moves:
        waiting = []
        for path, parent in moves:
            if path.is_ancestor_of(parent):
                waiting.append((path, parent))
            else:
                attempt(errors, path.reparent_to, parent)
        if len(waiting) == len(moves):
            raise SaveError(f"It puts {shown_path(moves[0][0])} below itself.")
        moves = waiting


def set_stashed(path: NodePath, is_stashed: bool) -> None:
    if (entity := entity_at(path)) is not None:
        entity.enabled = not is_stashed  # which stashes it, and stops its own `update`
    else:
        (path.stash if is_stashed else path.unstash)(path.get_sort())


def give_places(
    parent: NodePath,
    family: list[tuple[NodePath, int, SavedNode]],
    state: SceneState,
    errors: list[BaseException],
) -> None:
    """Stash, unstash, and put siblings in the order that `find_all` and `emit_down` follow."""
    family.sort(key=lambda each: each[2].place)
    wanted = {key: saved for _, key, saved in family}
    keys, count = children_of(parent)
    shown, stashed = [key for key in keys[:count] if key in wanted], {*keys[count:]}
    present, in_order = {*keys}, 0
    for path, key, saved in family:
        if key not in present:  # a hook has taken it away
            continue
        if saved.stashed is not (key in stashed):
            attempt(errors, set_stashed, path, saved.stashed)
        if not saved.stashed:
            while in_order < len(shown) and shown[in_order] != key:
                in_order += 1  # that one is stashed, or is moved to the end at its turn
            if in_order == len(shown):
                attempt(errors, path.reparent_to, parent, path.get_sort())
    _restore_arrivals(parent, wanted, state)


def _restore_arrivals(parent: NodePath, wanted: dict[int, SavedNode], state: SceneState) -> None:
    ranks = {
        key: each.place if each.arrival is None else each.arrival for key, each in wanted.items()
    }
    arrived = state.arrival_order(parent)
    listed = [key for key in arrived if key in ranks]
    if (in_order := sorted(listed, key=ranks.__getitem__)) != listed:
        turns = iter(in_order)
        state.restore_arrival_order(
            parent, [next(turns) if key in ranks else key for key in arrived]
        )

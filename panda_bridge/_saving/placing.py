"""Where a node is, and how it moves: read from the engine, and given back to it."""

from __future__ import annotations

from collections import defaultdict
from math import inf
from typing import Any

from panda3d.core import Character, LMatrix4f, LQuaternionf, LVecBase3f, NodePath, TransformState

from .._inner_seam import Resumer, baked
from ..extension import attempt
from .files import SaveError
from .format import Thing

_ZERO, _ONE = LVecBase3f(0), LVecBase3f(1)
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


def note_node(node: Any, key: int, thing: Thing) -> None:
    """Its name and tags, which are addresses, and whether it has been flattened."""
    try:
        thing.name = node.name
        if node.has_tags():
            thing.tags = {tag: node.get_tag(tag) for tag in sorted(node.get_tag_keys())}
    except UnicodeDecodeError:  # from an old model file, which gives it again
        thing.name = None
    if key in baked:
        thing.baked = _rows(baked[key][1])


def set_node(path: NodePath, node: Any, key: int, thing: Thing) -> None:
    """The reverse."""
    if thing.name is not None:
        if node.name != thing.name:
            path.set_name(thing.name)
        if thing.tags or node.has_tags():
            for tag in {*node.get_tag_keys()} - thing.tags.keys():
                path.clear_tag(tag)
            for tag, value in thing.tags.items():
                path.set_tag(tag, value)
    if thing.baked:
        wanted, done = _matrix(thing.baked), baked.get(key)
        if done is None or not wanted.almost_equal(done[1]):
            rest = TransformState.make_mat(wanted)
            if done is not None:
                rest = rest.compose(TransformState.make_mat(done[1]).get_inverse())
            path.set_transform(rest)
            path.flatten_light()


def joint_for(path: NodePath) -> Any:
    """The joint that `expose_joint` would make this node for, or None."""
    above: Any = path.get_parent().node() if path.has_parent() else None
    return above.find_joint(path.name) if type(above) is Character else None


def note_pose(node: Any, thing: Thing) -> None:
    """In the form that it was given, so it comes back exactly. Raises ValueError for NaN."""
    transform = node.get_transform()
    if transform.components_given():
        thing.pos = _numbers(transform.get_pos())
        if not transform.hpr_given():
            thing.quat = (*transform.get_quat(),)
        elif (hpr := transform.get_hpr()) != _ZERO:
            thing.hpr = _numbers(hpr)
        if (scale := transform.get_scale()) != _ONE:
            thing.scale = _numbers(scale)
        if transform.has_nonzero_shear():
            thing.shear = _numbers(transform.get_shear())
    elif not transform.is_identity():
        thing.matrix = _rows(transform.get_mat())
    if node.is_overall_hidden():
        thing.hidden = True
    if type(node).__name__ == _BODY:
        thing.velocity = _numbers(node.get_linear_velocity())
        thing.spin = _numbers(node.get_angular_velocity())
        thing.asleep = not node.is_active()


def set_pose(node: Any, thing: Thing) -> None:
    scale, shear = thing.scale or _ONE, thing.shear or _ZERO
    make: Any = TransformState
    if thing.matrix:
        transform = make.make_mat(_matrix(thing.matrix))
    elif thing.quat:
        turn = LQuaternionf(*thing.quat)
        transform = make.make_pos_quat_scale_shear(thing.pos, turn, scale, shear)
    elif not (thing.hpr or thing.scale or thing.shear):
        transform = make.make_pos(thing.pos)
    else:
        transform = make.make_pos_hpr_scale_shear(thing.pos, thing.hpr or _ZERO, scale, shear)
    node.set_transform(transform)
    if node.is_overall_hidden() is not thing.hidden:
        node.set_overall_hidden(thing.hidden)
    if thing.velocity and type(node).__name__ == _BODY:
        node.set_linear_velocity(thing.velocity)
        node.set_angular_velocity(thing.spin or _ZERO)
        if node.is_active() is thing.asleep and not node.is_static():
            node.set_active(not thing.asleep, False)


Placement = tuple[NodePath, Thing, NodePath | None]


def give_parents(placements: list[Placement], errors: list[BaseException]) -> None:
    """One whose new parent is still below it waits until that has moved out."""
    due = [each for each in placements if each[0].get_parent() != (each[2] or NodePath())]
    while due:
        waiting = []
        for each in due:
            path, _, parent = each
            if parent is None:
                attempt(errors, path.detach_node)
            elif path.is_ancestor_of(parent):
                waiting.append(each)
            else:
                attempt(errors, path.reparent_to, parent)
        if len(waiting) == len(due):
            raise SaveError(f"It puts {due[0][0]} below itself.")
        due = waiting


def give_places(placements: list[Placement], resumer: Resumer, errors: list[BaseException]) -> None:
    """Stash, unstash, and put siblings in the order that `find_all` and `emit_down` follow."""
    families: dict[NodePath, list[Placement]] = defaultdict(list)
    for each in placements:
        if each[2] is not None:
            families[each[2]].append(each)
    for parent, family in families.items():
        family.sort(key=lambda each: each[1].place)
        wanted = {path.get_key(): thing for path, thing, _ in family}
        keys, count = children_of(parent)
        shown, stashed = [key for key in keys[:count] if key in wanted], {*keys[count:]}
        present, in_order = {*keys}, 0
        for (path, thing, _), key in zip(family, wanted, strict=False):
            if key not in present:  # a hook has taken it away
                continue
            if thing.stashed:
                if key not in stashed:
                    attempt(errors, path.stash, path.get_sort())
                continue
            while in_order < len(shown) and shown[in_order] != key:
                in_order += 1  # that one is stashed, or is moved to the end at its turn
            if in_order == len(shown):
                attempt(errors, path.reparent_to, parent, path.get_sort())
        _order_links(resumer.links.get(parent), wanted)


def _order_links(link: Any, wanted: dict[int, Thing]) -> None:
    if link is not None and link._children and len(wanted) > 1:
        children, things = link._children, wanted.items()
        ranks = {
            key: thing.place if thing.arrival is None else thing.arrival for key, thing in things
        }
        saved = [key for key in children if key in ranks]
        if (in_order := sorted(saved, key=ranks.__getitem__)) != saved:
            turns = iter(in_order)
            keys = [next(turns) if key in ranks else key for key in children]
            link._children = {key: children[key] for key in keys}

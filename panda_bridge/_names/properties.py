"""What is saved of a node: one row for each property, with how to read it and how to set it."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta
from panda3d.core import (
    BitMask32,
    ColorAttrib,
    ColorScaleAttrib,
    LMatrix4f,
    LQuaternionf,
    LVecBase3f,
    NodePath,
    PandaNode,
    TransformState,
    TransparencyAttrib,
)

Number = Annotated[float, Meta(ge=-3.5e38, le=3.5e38)]
Three = tuple[Number, Number, Number]
Four = tuple[Number, Number, Number, Number]
_Priority = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
_Mask = Annotated[int, Meta(ge=0, lt=2**32)]
_Mode = Annotated[int, Meta(ge=0, le=TransparencyAttrib.M_dual)]


def _as_it_is(value: Any) -> Any:
    return value


class Property(NamedTuple):
    key: str  # in the file
    owner: str  # the class of node that has it, by name, so that Bullet need not be loaded
    read: Callable[[Any], Any]  # called for each node of each spawn, so it is the engine's own
    to_data: Callable[[Any], Any]  # from what `read` gives
    data_type: Any
    write: Callable[[Any, Any], object]  # given the node and the data


bullet_worlds: dict[int, Any] = {}
"""Each `WatchedWorld` by its engine's address, oldest first. They are listed here, so that a game
without Bullet does not load it.
"""
_UNWATCHED = "unwatched"  # in place of a world, while none is watched


def _world_of(node: Any) -> object:
    """The watched world that has a body, or None."""
    if not bullet_worlds:
        return _UNWATCHED
    return next((world for world in bullet_worlds.values() if world.has_body(node)), None)


def _world_data(world: object) -> object:
    if world in (worlds := [*bullet_worlds.values()]):
        return worlds.index(world)
    return None if world is None else _UNWATCHED


def _set_world(node: Any, place: Any) -> None:
    present: Any = _world_data(_world_of(node))
    if place != present and _UNWATCHED not in (place, present):
        worlds = [*bullet_worlds.values()]
        if present is not None:
            worlds[present].engine.remove(node)
        if place is not None:
            worlds[min(place, len(worlds) - 1)].engine.attach(node)


traversers: dict[int, Any] = {}
"""Each watched traverser by its engine's address."""


def _is_a_collider(node: Any) -> bool | None:
    """Whether a watched traverser has the node, or None while none is watched."""
    if not traversers:
        return None
    path = NodePath.any_path(node)
    return any(path in traverser.members for traverser in traversers.values())


def _set_collider(node: Any, is_a_collider: bool | None) -> None:
    """It can only be taken out, since a file does not hold its handler."""
    for traverser in traversers.values() if is_a_collider is False else ():
        traverser.engine.remove_collider(NodePath.any_path(node))


def _out_of_its_world(name: str) -> Callable[[Any, Any], None]:
    """Bullet decides whether a body moves, and gives it gravity, as it enters a world."""

    def write(node: Any, data: Any) -> None:
        if getattr(node, name) != data:
            place = _world_data(_world_of(node))
            _set_world(node, None)
            setattr(node, name, data)
            _set_world(node, place)

    return write


def _is_asleep(node: Any) -> bool:
    """Not of a static body, which Bullet counts as asleep, and which wakes when it gets a mass."""
    return not (node.active or node.static)


def _set_asleep(node: Any, is_asleep: bool) -> None:
    if node.is_active() is is_asleep:
        node.set_active(not is_asleep, False)


def settle_body(node: Any) -> None:
    """Tell Bullet where a body is now, without the speed that it would work out from the move."""
    is_asleep, is_kinematic = not node.is_active(), node.is_kinematic()
    node.set_kinematic(False)
    node.set_transform_dirty()
    node.set_kinematic(is_kinematic)
    if is_asleep:
        _set_asleep(node, True)


def transform_numbers(transform: Any) -> list[float] | None:
    """In the form that it was given, so that it comes back exactly. None if it is invalid."""
    if not transform.components_given():
        return None if transform.is_invalid() else [n for row in transform.get_mat() for n in row]
    turn = transform.get_hpr() if transform.hpr_given() else transform.get_quat()
    return [*transform.get_pos(), *transform.get_scale(), *transform.get_shear(), *turn]


def transform_from(numbers: Any) -> Any:
    make: Any = TransformState
    if len(numbers) == 16:
        return make.make_mat(LMatrix4f(*numbers))
    pos, scale, shear = (LVecBase3f(*numbers[at : at + 3]) for at in (0, 3, 6))
    if len(numbers) == 12:
        return make.make_pos_hpr_scale_shear(pos, LVecBase3f(*numbers[9:]), scale, shear)
    return make.make_pos_quat_scale_shear(pos, LQuaternionf(*numbers[9:13]), scale, shear)


def _attribute(key: str, cls: Any, to_data: Any, data_type: Any, make: Any) -> Property:
    """A part of the render state. Its data is None, or its own data and its priority."""

    def from_state(state: Any) -> Any:
        found = state.get_attrib(cls)
        return None if found is None else (to_data(found), state.get_override(cls))

    def write(node: Any, data: Any) -> None:
        if data is None:
            node.clear_attrib(cls)
        else:
            node.set_attrib(make(data[0]), data[1])

    optional = tuple[data_type, _Priority] | None
    return Property(key, "PandaNode", PandaNode.get_state, from_state, optional, write)


def _colour_data(colour: Any) -> Any:
    is_flat = colour.color_type == ColorAttrib.T_flat
    return (*colour.color,) if is_flat else colour.color_type == ColorAttrib.T_vertex


def _colour_from(data: Any) -> Any:
    if type(data) is bool:
        return ColorAttrib.make_vertex() if data else ColorAttrib.make_off()
    return ColorAttrib.make_flat(data)


def _scale_data(scale: Any) -> Any:
    return (*scale.get_scale(),), scale.is_off()


def _scale_from(data: Any) -> Any:
    off: Any = ColorScaleAttrib.make_off()
    return off.set_scale(data[0]) if data[1] else ColorScaleAttrib.make(data[0])


def _plain(key: str, owner: str, name: str, to_data: Any, data_type: Any, make: Any) -> Property:
    """One that the engine's node has as a Python property."""

    def write(node: Any, data: Any) -> None:
        setattr(node, name, make(data))

    return Property(key, owner, attrgetter(name), to_data, data_type, write)


def _of_a_body(name: str, data_type: Any) -> Property:
    return Property(name, _BODY, attrgetter(name), _as_it_is, data_type, _out_of_its_world(name))


def _name_of(node: Any) -> str | None:
    try:
        name: str = node.name
    except UnicodeDecodeError:  # from an old model file, which gives it again
        return None
    return name


def _tags_of(node: Any) -> dict[str, str] | None:
    try:
        return {key: node.get_tag(key) for key in node.get_tag_keys()} if node.has_tags() else None
    except UnicodeDecodeError:
        return None


def set_tags(node: Any, tags: dict[str, str] | None) -> None:
    for key in {*node.get_tag_keys()}.difference(tags or ()):
        node.clear_tag(key)
    for key, value in (tags or {}).items():
        node.set_tag(key, value)


def _set_transform(node: Any, numbers: Any) -> None:
    PandaNode.set_transform(node, transform_from(numbers))  # a TextNode's own is for its text
    node.reset_prev_transform()  # or a traverser would sweep it from where it was


def _words(masks: Any) -> tuple[int, ...]:
    return (*map(BitMask32.get_word, masks),)


def _set_draw_masks(node: Any, words: tuple[int, int]) -> None:
    """They say for which cameras the node is hidden, or shown through a hidden parent."""
    controlled, shown = map(BitMask32, words)
    node.adjust_draw_mask(controlled & shown, controlled & ~shown, ~controlled)


def _set_text_colour(node: Any, colour: Any) -> None:
    if colour is None:
        node.clear_text_color()
    else:
        node.set_text_color(colour)


def _text_colour_data(colour: Any) -> Any:
    return None if colour is None else (*colour,)


_NODE, _BODY, _word = "PandaNode", "BulletRigidBodyNode", BitMask32.get_word
_Transform = Annotated[list[Number], Meta(min_length=12, max_length=16)]
_World = Annotated[int, Meta(ge=0)] | Literal["unwatched"] | None
_get_transform = PandaNode.get_transform
_draw_masks = attrgetter("draw_control_mask", "draw_show_mask")
_text_colour = attrgetter("text_color")

# They are set in this order.
PROPERTIES = (
    Property("name", _NODE, _name_of, _as_it_is, str, PandaNode.set_name),
    Property("tags", _NODE, _tags_of, _as_it_is, dict[str, str] | None, set_tags),
    Property("transform", _NODE, _get_transform, transform_numbers, _Transform, _set_transform),
    Property("draw_masks", _NODE, _draw_masks, _words, tuple[_Mask, _Mask], _set_draw_masks),
    _attribute("color", ColorAttrib, _colour_data, Four | bool, _colour_from),
    _attribute("color_scale", ColorScaleAttrib, _scale_data, tuple[Four, bool], _scale_from),
    _attribute(
        "transparency", TransparencyAttrib, attrgetter("mode"), _Mode, TransparencyAttrib.make
    ),
    _plain("into_mask", _NODE, "into_collide_mask", _word, _Mask, BitMask32),
    _plain("from_mask", "CollisionNode", "from_collide_mask", _word, _Mask, BitMask32),
    Property("collider", "CollisionNode", _is_a_collider, _as_it_is, bool | None, _set_collider),
    _plain("text", "TextNode", "text", _as_it_is, str, _as_it_is),
    Property(
        "text_color", "TextNode", _text_colour, _text_colour_data, Four | None, _set_text_colour
    ),
    _of_a_body("mass", Annotated[float, Meta(ge=0, le=3.5e38)]),
    _of_a_body("static", bool),
    _of_a_body("kinematic", bool),
    Property("world", "BulletBodyNode", _world_of, _world_data, _World, _set_world),
    _plain("velocity", _BODY, "linear_velocity", tuple, Three, _as_it_is),
    _plain("spin", _BODY, "angular_velocity", tuple, Three, _as_it_is),
    Property("asleep", _BODY, _is_asleep, _as_it_is, bool, _set_asleep),
)
_ALWAYS_SAVED = ("name", "tags", "transform", "velocity", "spin", "asleep")
"""Of a GameObject, whether or not play has changed them, as a kind may draw them at random."""


class NodeClass(NamedTuple):
    """The properties of one class of node. Several may be made from one reading."""

    readers: tuple[Callable[[Any], Any], ...]
    properties: tuple[tuple[Property, int], ...]  # each with the place of its reader
    always_saved: int  # how many of the first readers are for `_ALWAYS_SAVED`


class _NodeClasses(dict[type, NodeClass]):
    def __missing__(self, cls: type) -> NodeClass:
        names = {base.__name__ for base in cls.__mro__}
        rows = [row for row in PROPERTIES if row.owner in names]
        first = [row for row in rows if row.key in _ALWAYS_SAVED]
        readers = (*dict.fromkeys(row.read for row in first + rows),)
        properties = (*((row, readers.index(row.read)) for row in rows),)
        return self.setdefault(cls, NodeClass(readers, properties, len(first)))


NODE_CLASSES = _NodeClasses()


def all_data_of(node: Any) -> dict[str, Any]:
    """By key, each property's data. For a node that has no reading as built to compare with."""
    rows = (row for row, _ in NODE_CLASSES[type(node)].properties if row.key != "name")
    return {row.key: row.to_data(row.read(node)) for row in rows}

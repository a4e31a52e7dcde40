"""A saved game, which docs/saving.md describes. Format 2 has only added keys to format 1."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FORMAT = 2
CAMERA = "camera"
"""The name of `base.camera`, wherever the game has put it."""

Number = Annotated[float, Meta(ge=-3.5e38, le=3.5e38)]
Three = tuple[Number, Number, Number]
Four = tuple[Number, Number, Number, Number]
Seconds = Annotated[float, Meta(ge=-1e15, le=1e300)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
Id = Annotated[str, Meta(pattern=r"^[#@][0-9]{1,15}\Z")]


class _Part(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Component(_Part, rename={"cls": "class"}):
    cls: str
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}  # attributes that its class does not mention
    enabled: bool = True
    start: Literal["due", "running", "done"] = "done"
    added: Count | None = None  # its turn among the spawns and the other added components
    removed: bool = False
    spent: list[str] = []
    deleted: list[str] = []  # attributes


class SavedNode(_Part):
    """A GameObject, or a plain node above one."""

    parent: str | None
    place: Count = 0  # among its siblings
    pos: Three = (0.0, 0.0, 0.0)
    hpr: Three | None = None
    components: list[Component] = []
    quat: Four | None = None
    scale: Three | None = None
    shear: Three | None = None
    matrix: tuple[Four, Four, Four, Four] | None = None
    arrival: Count | None = None  # its place in the scene's own order, where that differs
    stashed: bool = False
    hidden: bool = False
    dying: bool = False
    velocity: Three | None = None
    spin: Three | None = None
    asleep: bool = False
    name: str | None = None  # None leaves that, and the tags, as they are built
    tags: dict[str, str] = {}
    joint: bool = False  # whether it follows its Actor's joint of that name
    baked: tuple[Four, Four, Four, Four] | None = None  # what flattening has pushed down from it


class SavedSpawn(_Part):
    id: Id
    kind: str
    objects: dict[str, SavedNode | None]  # by the rest of their names. None for one that is gone
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    shared: bool = False


class Work(_Part):
    """A timer, or a hold of the scene."""

    owner: Any
    method: str | None = None
    remaining: Seconds | None = None  # None is for ever
    every: Annotated[float, Meta(gt=0, le=1e300)] | None = None
    args: list[Any] = []
    hold: bool = False
    cancels: Count | None = None  # the work whose `cancel` it calls
    factor: Annotated[float, Meta(ge=0, le=10_000)] | None = None
    while_inactive: bool = False
    real_time: bool = False
    ends_at_disable: bool = False


class Value(_Part):
    """What is one object and has no name: data that is shared, or something that has died."""

    data: Any = None
    gone: Literal["node", "game object"] | None = None
    of: Any = None  # the node of a GameObject, or the GameObject of a component
    component: Component | None = None


class SavedNews(_Part):
    message: Any
    source: Any = None  # a node or a component
    address: Any = None  # any other source


class SavedScene(_Part):
    """What only a save of the whole scene has."""

    time: Annotated[float, Meta(ge=0, le=1e15)]
    since_fixed_step: Annotated[float, Meta(ge=-1, le=1e15)]
    spawned: Count
    random: str
    gauss: float | None = None
    since_update: Annotated[float, Meta(ge=0, le=1e15)] = 0.0


class Game(_Part):
    format: int
    version: Any
    scene: SavedScene | None
    spawns: list[SavedSpawn]
    room: Id | None = None  # the spawn that was given as `only`
    riders: dict[
        str, SavedNode
    ] = {}  # what is not spawned and hangs below a spawn, as a camera does
    others: dict[Id, str] = {}  # the kinds of the spawns that it refers to and does not hold
    work: list[Work] = []
    methods: dict[str, list[str]] = {}  # by class, so that a timer on a newer one is left alone
    values: list[Value] = []
    news: list[SavedNews] = []
    news_classes: list[str] = []  # all that had been retained, so what it lacks was forgotten
    pairs: dict[str, list[tuple[str, str]]] = {}

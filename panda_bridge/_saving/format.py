"""A saved game, which docs/saving.md describes. Format 2 has only added keys to format 1."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from .._inner_seam import Four, Number, Three

FORMAT = 2
CAMERA = "camera"
"""The name of `base.camera`, wherever the game has put it."""

Seconds = Annotated[float, Meta(ge=-1e15, le=1e300)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
_Frame = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Guest = Annotated[int, Meta(ge=1, le=2**31)]
_Rate = Annotated[float, Meta(ge=0.1, le=240)]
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
    token: Literal["enabled", "disabled", "closed"] = "enabled"
    changed: tuple[str, ...] = ()  # the labels of set-up work that may have ended in play


class SavedNode(_Part):
    """A GameObject, or a node above one that play has made or flattened."""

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
    hidden: bool | None = None  # None leaves that to the spawn's `scenery`
    dying: bool = False
    velocity: Three | None = None
    spin: Three | None = None
    asleep: bool = False
    plain: bool = False  # whether it is no GameObject that a kind built
    name: str | None = None  # None leaves that as it is built, and the tags if there are none
    tags: dict[str, str] = {}
    joint: bool = False  # only in format 1: whether it follows its Actor's joint of that name
    baked: tuple[Four, Four, Four, Four] | None = None  # what flattening has pushed down from it


class Scenery(_Part):
    """What play has changed of a node that a kind built."""

    changes: dict[str, Any] = {}  # by the keys of the table in _names/properties.py
    place: SavedNode | None = None  # only its parent, its place among siblings and its stashing
    gone: bool = False
    lone: bool = False  # whether its kind built no namesake, so that a patch may move it


class SavedAnimation(_Part):
    lod: str
    part: str
    clip: str
    effect: Annotated[float, Meta(ge=0, le=1e9)]
    mode: Literal["pose", "play", "loop", "pingpong"]
    frames: tuple[_Frame, _Frame] | None
    progress: _Frame
    rate: _Frame


class SavedJoint(_Part):
    part: str
    joint: str
    node: str  # which follows the joint
    local: bool = False


class SavedActor(_Part):
    animations: list[SavedAnimation] = []
    # By part: whether animations are blended, whether frames are, and how.
    blends: dict[str, tuple[bool, bool, Literal[0, 1, 2, 3]]] = {}
    joints: list[SavedJoint] = []


class SavedSpawn(_Part):
    id: Id
    kind: str
    objects: dict[str, SavedNode | None]  # by the rest of their names. None for one that is gone
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    shared: bool = False
    scenery: dict[str, Scenery] = {}  # by the rest of their names too
    actors: dict[str, SavedActor] = {}
    made: dict[str, dict[str, Any]] = {}  # all properties of later nodes, which a hook may make too


class SavedFrame(_Part):
    """One coroutine function, as `frames.Paused` describes it."""

    function: Any
    variables: dict[str, Any] = {}
    arguments: dict[str, Any] = {}
    wait: Count | None = None
    blocks: tuple[tuple[Literal["for", "with", "except", "raise"], Any], ...] = ()
    shape: str = ""
    left_out: tuple[str, ...] = ()
    handling: Any = None


Kind = Literal[
    "timer", "hold", "sleep", "wait_for", "first_of", "coroutine", "interval", "key", "cleanup",
    "listener",
]  # fmt: skip


class Work(_Part):
    """A piece of owned work. The keys that a kind of work does not use are left out."""

    owner: Any
    kind: Kind = "timer"
    label: str = ""  # by which it is matched with work that the fresh build begins
    set_up: bool = False  # whether a kind, `awake`, `on_enable` or `start` began it
    fresh: bool = False  # whether the file does not hold it, so that the fresh build's stays
    ends_at_disable: bool = False
    entered: bool = False  # whether it is a `with` block's
    part_of: tuple[Count, Count] | None = None  # the work that will end it, and which frame
    begun_by: Count | None = None  # a coroutine of its owner's
    waiters: tuple[Count, ...] = ()  # in order, if there are several
    # What it calls: its owner's method, or another function. `args` are also addresses or rivals.
    method: str | None = None
    function: Any = None
    args: tuple[Any, ...] = ()
    # Timers, waits and holds.
    remaining: Seconds | None = None  # None is for ever
    every: Annotated[float, Meta(gt=0, le=1e300)] | None = None
    timeout: Seconds | None = None
    factor: Annotated[float, Meta(ge=0, le=10_000)] | None = None
    while_inactive: bool = False
    real_time: bool = False
    # Key hooks and listeners.
    event: str = ""
    while_paused: bool = True
    held: bool = False
    message: Any = None
    role: str = "handler"
    priority: Any = 0
    once: bool = False
    turns: tuple[Annotated[float, Meta(ge=0, le=1e15)], ...] = ()
    # Coroutines.
    frames: tuple[SavedFrame, ...] = ()
    awaits: Any = None
    # Intervals.
    interval: Any = None
    held_at: tuple[Any, ...] = ()  # the attributes that hold it
    position: Seconds | None = None
    lag: Number = 0.0
    unplayed: Annotated[float, Meta(ge=-1, le=1e15)] = 0.0
    rate: Annotated[float, Meta(ge=-1e9, le=1e9)] = 1.0
    loops: bool = False
    playing: bool = True
    awaited: bool = False
    calls: tuple[tuple[Count, float, Annotated[int, Meta(ge=0, le=7)]], ...] = ()
    # Only in format 1.
    hold: bool = False
    cancels: Count | None = None  # the work whose `cancel` it calls


class SavedPost(_Part):
    """A message that the spawns' listeners, or only these, have yet to hear."""

    message: Any
    address: Any = None
    listeners: list[tuple[Any, Any]] | None = None  # each a component, and what of it hears


class Value(_Part):
    """What is one object and has no name: data that is shared, or something that has died."""

    data: Any = None
    gone: Literal["node", "game object"] | None = None
    of: Any = None  # the node of a GameObject, or the GameObject of a component
    component: Component | None = None
    recipe: str | None = None  # for an object that is made from `data`, such as an interval
    state: Any = None  # what that is given once all that it refers to is there
    stored: Any = None  # for what has left with a stored room, its name there


class SavedNews(_Part):
    message: Any
    source: Any = None  # a node or a component
    address: Any = None  # any other source


class SavedNetwork(_Part):
    """What only a host's save has. Nobody can work a ticket or the identity out from it."""

    host: str  # the public name of the host's identity
    used: list[tuple[_Guest, _Guest]]  # the first and last of each run of numbers given out
    guests: Annotated[list[_Guest], Meta(max_length=2000)]  # who have a place, here or away
    grants: list[tuple[_Guest, Any]] = []  # each with its address
    syncs: list[tuple[str, _Rate, _Guest | None]] = []  # each a node, with its rate and its mover


class SavedScene(_Part):
    """What only a save of the whole scene has."""

    time: Annotated[float, Meta(ge=0, le=1e15)]
    since_fixed_step: Annotated[float, Meta(ge=-1, le=1e15)]
    spawned: Count
    random: str
    gauss: float | None = None
    since_update: Annotated[float, Meta(ge=0, le=1e15)] = 0.0


class Outline(Struct):
    """All that `read_summary` needs of a Game."""

    format: int
    spawns: Raw
    summary: Any = None


class Game(_Part):
    format: int
    version: Any
    scene: SavedScene | None
    spawns: list[SavedSpawn]
    summary: Any = None
    room: Id | None = None  # the spawn that was given as `only`
    riders: dict[
        str, SavedNode
    ] = {}  # what is not spawned and hangs below a spawn, as a camera does
    others: dict[Id, str] = {}  # the kinds of the spawns that it refers to and does not hold
    work: list[Work] = []
    unowned_lerps: list[str] = []  # the nodes that the engine's own intervals were changing
    methods: dict[str, list[str]] = {}  # by class, so that a timer on a newer one is left alone
    attributes: dict[str, dict[str, str]] = {}  # by class, each with its annotation or ""
    posts: list[SavedPost] = []
    values: list[Value] = []
    news: list[SavedNews] = []
    news_classes: list[str] = []  # all that had been retained, so what it lacks was forgotten
    pairs: dict[str, list[tuple[str, str]]] = {}
    network: SavedNetwork | None = None

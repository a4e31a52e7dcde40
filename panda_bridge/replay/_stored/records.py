"""What a replay holds. This is a stored format: format 2 only adds fields to format 1's records.

A record is an array whose first item is its tag, and defaults at its end may be left out. The order
is a Start, a FrameOutcome for the set-up, a FrameInput and a FrameOutcome per frame, and a Stop.
"""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from ...extension import ButtonChange

Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]
Pixels = Annotated[int, Meta(ge=0, le=65_535)]
Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Pointer = tuple[bool, Coordinate, Coordinate]
Emit = tuple[int, int, Any, list[Any]]
"""An emit's Site number, its depth inside other emits, its address, and its fields' values."""
Interception = tuple[int, int, int, list[Any]]
"""An interceptor's Site number, the emit's depth, the frame's emits so far, and the new values."""
Event = tuple[str, Any]
"""A messenger event's name and arguments."""
Appearance = tuple[bytes, int, str]
"""A node's matrix, the cameras that it is shown to, and its text."""
Results = dict[str, list[tuple[float | int | bool | list[Any] | None, int]]]
"""For each function and calling file: each result, and how many times in a row it came."""


class Site(Struct, array_like=True, frozen=True):
    """A class of message and the line that sends it, or the interceptor that changes it.

    `word` is the "at" or "from" before the address, or the interceptor's verb, such as "replaced".
    """

    name: str
    word: str
    fields: tuple[str, ...]
    sender: str


class Window(Struct, array_like=True, frozen=True):
    width: Pixels
    height: Pixels
    foreground: bool
    minimized: bool
    open: bool
    fullscreen: bool = False
    cursor_hidden: bool = False
    mouse_mode: Annotated[int, Meta(ge=0, le=2)] = 0


class ThreadPost(Struct, array_like=True):
    """A message that another thread has posted.

    Buses are numbered in the order of their first flushes. The message came in that bus's `flush`
    of this frame, after `posts_before` of the main thread's posts.
    """

    bus: int
    flush: int
    posts_before: int
    module: str
    name: str
    data: bytes
    address: Any


class GraphChanges(Struct, array_like=True):
    """Nodes are numbered in the order in which they are first seen. A root's parent is 0."""

    gone: list[int] = []
    # Each new node's number, its parent's number, and its name.
    new: list[tuple[int, int, str]] = []
    appearances: list[tuple[int, bytes, int, str]] = []


class Check(Struct, array_like=True):
    """The events, and the changes to the scene graph if that was scanned, since the last Check.

    `moment` is "frame" at a frame's end, or else "set-up", "exit", "destroy" or "close".
    """

    moment: str
    events: list[Event]
    graph: GraphChanges | None


class Start(Struct, array_like=True, tag=0):
    """The first record. `began` is from `time.time`."""

    seed: int
    hash_seed: Annotated[int, Meta(ge=0, lt=2**32)] | None
    began: float = float("inf")
    # The revision of the library's own behaviour, which is 1 from release 0.4.0 on.
    revision: int = 0


class FrameInput(Struct, array_like=True, tag=1, omit_defaults=True):
    """What a frame is given. It is written as the frame begins, in case the frame never ends.

    `pointer` and `window` are None while they stay as they were.
    """

    dt: Seconds
    time: Seconds
    clock_mode: Annotated[int, Meta(ge=0, le=7)]
    pointer: Pointer | None = None
    buttons: list[ButtonChange] = []
    window: Window | None = None
    random_state: list[int] | None = None
    other_windows: list[tuple[Pointer, list[ButtonChange]]] = []


class FrameOutcome(Struct, array_like=True, tag=2, omit_defaults=True):
    """What happened from a frame's start until the next frame's start, or in the game's set-up."""

    # A list of Emit, which is decoded only if it is compared.
    emits: Raw
    emits_in_frame: int
    # The clock's dt and time after each tick.
    ticks: list[tuple[Seconds, Seconds]] = []
    # Each Site replaces any earlier Site with the same number.
    sites: dict[int, Site] = {}
    # One list for each poll of the network, or read of a save.
    received: list[list[Any]] = []
    thread_posts: list[ThreadPost] = []
    window_events: Annotated[int, Meta(ge=0, le=10_000)] = 0
    opened: Window | None = None
    error: str | None = None
    # The display's width and height, and each raw key's button and label, if the game has asked.
    display: dict[str, Pixels] = {}
    keyboard: list[tuple[str, str, str]] = []
    results: Results = {}
    checks: list[Check] = []
    interceptions: list[Interception] = []
    # The window's size after the set-up, or (0, 0) for a game with no window at all.
    size: tuple[Pixels, Pixels] | None = None


class EarlyInput(Struct, array_like=True, tag=4):
    """Input for the next FrameOutcome, which is written at once in case it ends the game."""

    received: list[list[Any]]
    thread_posts: list[ThreadPost]


class Stop(Struct, array_like=True, tag=3):
    """The last record. `refusal` says why the recording stopped before the game, if it did."""

    refusal: str


Record = Start | FrameInput | FrameOutcome | EarlyInput | Stop

"""What a replay holds. This is a stored format: format 2 has only added to the ends of format 1's.

A record is an array whose first item is its tag, and defaults at its end may be left out. The order
is a Start, an After for the set-up, a Before and an After for each frame, and a Stop.
"""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from ...extension import ButtonChange

Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]
Pixels = Annotated[int, Meta(ge=0, le=65_535)]
Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Pointer = tuple[bool, Coordinate, Coordinate]
Emit = tuple[int, int, Any, list[Any]]
"""The number of its Site, the emits that it is inside, its address, and its fields' values."""
Change = tuple[int, int, int, list[Any]]
"""What an interceptor did: its Site, the emit's depth, the emits so far, and the new values."""
Event = tuple[str, Any]
"""A messenger event's name and arguments."""
Look = tuple[bytes, int, str]
"""A node's matrix, the cameras that it is shown to, and its text."""
Results = dict[str, list[tuple[float | int | bool | list[Any] | None, int]]]
"""For each function and calling file: what it gave, and how many times in a row."""


class Site(Struct, array_like=True, frozen=True):
    """A class of message and the line that sends it, or the interceptor that changes it."""

    name: str
    word: str  # "at" or "from", before the address; or what the interceptor does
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


class Outside(Struct, array_like=True):
    """What another thread has posted."""

    bus: int  # in the order of their first flushes
    flush: int  # of that bus, in this frame
    after: int  # how many of the main thread's posts, in that flush
    module: str
    name: str
    data: bytes
    address: Any


class WorldChanges(Struct, array_like=True):
    """Nodes are numbered as they are first seen. A root's parent is 0."""

    gone: list[int] = []
    new: list[tuple[int, int, str]] = []  # each with its parent and its name
    looks: list[tuple[int, bytes, int, str]] = []


class Check(Struct, array_like=True):
    """What has happened since the last one."""

    moment: str  # "frame" at a frame's end, "set-up", "exit", "destroy" or "close"
    events: list[Event]
    world: WorldChanges | None  # None if it was not looked at


class Start(Struct, array_like=True, tag=0):
    """The first record."""

    seed: int
    hash_seed: Annotated[int, Meta(ge=0, lt=2**32)] | None
    began: float = float("inf")  # as `time.time` gives it
    revision: int = 0  # of the library's own behaviour: 1 from release 0.4.0 on


class Before(Struct, array_like=True, tag=1, omit_defaults=True):
    """What a frame is given. It is written as the frame begins, in case that never ends."""

    dt: Seconds
    time: Seconds
    clock_mode: Annotated[int, Meta(ge=0, le=7)]
    pointer: Pointer | None = None  # each of these is None while it stays
    buttons: list[ButtonChange] = []
    window: Window | None = None
    random_state: list[int] | None = None
    others: list[tuple[Pointer, list[ButtonChange]]] = []  # for each further window


class After(Struct, array_like=True, tag=2, omit_defaults=True):
    """What happened from then until the next frame. The first is for the game's set-up."""

    emits: Raw  # a list of Emit, read only if it is compared
    inside: int  # how many of those came before the frame's end
    ticks: list[tuple[Seconds, Seconds]] = []  # the clock's dt and time after each
    sites: dict[int, Site] = {}  # each replaces any earlier one of its number
    received: list[list[Any]] = []  # for each poll of the network, or read of a save
    outside: list[Outside] = []
    window_events: Annotated[int, Meta(ge=0, le=10_000)] = 0
    opened: Window | None = None
    error: str | None = None
    display: dict[str, Pixels] = {}  # its width and height, if the game has asked
    keyboard: list[tuple[str, str, str]] = []  # each raw key, its button and its label, likewise
    results: Results = {}
    checks: list[Check] = []
    changes: list[Change] = []
    size: tuple[Pixels, Pixels] | None = None  # after the set-up. (0, 0) for no window at all


class Early(Struct, array_like=True, tag=4):
    """The start of these lists of the next After, written at once in case they end the game."""

    received: list[list[Any]]
    outside: list[Outside]


class Stop(Struct, array_like=True, tag=3):
    """The last record."""

    refusal: str  # why the recording stopped before the game did, if it did


Record = Start | Before | After | Early | Stop

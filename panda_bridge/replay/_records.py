"""What a replay holds. This is version 1 of a stored format: docs/replay.md describes it."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from ..extension import ButtonChange

Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]
Pixels = Annotated[int, Meta(ge=0, le=65_535)]
Emit = tuple[int, int, str, list[Any]]
"""The number of its Site, the emits that it is inside, its address, and its fields' values."""


class Site(Struct, array_like=True, frozen=True):
    """A class of message, and the line that sends it."""

    name: str
    word: str  # "at" or "from", before the address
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


class Start(Struct, array_like=True, tag=0):
    """The first record."""

    seed: int
    hash_seed: Annotated[int, Meta(ge=0, lt=2**32)] | None


class Before(Struct, array_like=True, tag=1, omit_defaults=True):
    """What a frame is given. It is written as the frame begins, in case that never ends."""

    dt: Seconds
    time: Seconds
    clock_mode: Annotated[int, Meta(ge=0, le=7)]
    pointer: tuple[bool, float, float] | None = None  # each of these is None while it stays
    buttons: list[ButtonChange] = []
    window: Window | None = None
    random_state: list[int] | None = None


class After(Struct, array_like=True, tag=2, omit_defaults=True):
    """What happened from then until the next frame. The first is for the game's set-up."""

    emits: Raw  # a list of Emit, read only if it is compared
    inside: int  # how many of those came before the frame's end
    ticks: list[tuple[Seconds, Seconds]] = []  # the clock's dt and time after each
    sites: dict[int, Site] = {}  # each replaces any earlier one of its number
    received: list[list[Any]] = []
    outside: list[Outside] = []
    window_events: Annotated[int, Meta(ge=0, le=10_000)] = 0
    opened: Window | None = None
    error: str | None = None
    display: dict[str, Pixels] = {}  # its width and height, if the game has asked
    keyboard: list[tuple[str, str, str]] = []  # each raw key, its button and its label, likewise


class Stop(Struct, array_like=True, tag=3):
    """The last record."""

    refusal: str  # why the recording stopped before the game did, if it did


Record = Start | Before | After | Stop

"""How an engine adds its objects to a game, and the state that waits for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from itertools import count
from typing import NamedTuple

from .._relay import AddressError, printable
from ..codec import Nodes
from ._errors import logger
from ._wire import Item

_ROUND_TRIPS_OF_PATIENCE = 20  # which are measured twice a second, and are all the clock an end has


class NotHereYet(AddressError):
    """From a guest's `Sharing.find` or `hear`: an object that it needs may still be loading.

    `awaited` is what `has_appeared` will be asked about. Name the topmost thing that is missing,
    such as the level and not its door, so that there are few to ask about.
    """

    def __init__(self, text: str, awaited: Hashable = None) -> None:
        super().__init__(text)
        self.awaited: Hashable = awaited


class Sharing(Nodes):
    """How an engine adds its objects to a game, as `panda_bridge.share` does.

    Set it as an end's `sharing` before the first poll. It has two lanes:

    - **In order with the news**, from the host to all: `host.announce(data)` reaches each guest's
      `hear`, and `for_newcomer` stands in for what a late guest has missed.
    - **The latest**, both ways, for what is soon out of date: `latest` reaches `hear_latest`.

    For a clock, put the host's time in `latest` and `opening`: it is half of
    `guest.round_trip` old as it is heard.

    A replay calls `latest` never, and all the rest as the recorded game did. One of format 1 gives
    `find` and `hear` what release 0.2.0 wrote, and never says `caught_up`.
    """

    def is_gone(self, address: object) -> bool:
        """Whether `find` gave this for an object that has been removed.

        The host reads and writes its retained news again for each late guest, so a field that has
        died since is sent as whatever `name` calls its stand-in.
        """
        return False

    def summary(self) -> list[str] | None:
        """What a guest must have if its host does, each as a phrase such as "the kind 'orc'".

        One that is lacking refuses the guest by name. None, or no Sharing, is not compared.
        """
        return []

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        """On the host: what a guest who joins or returns must hear among the retained news.

        Each has the moment that `host.holding_news()` gave. It is asked after GuestJoined's
        listeners, and what they announced follows it: so a later moment than theirs is left out,
        and a guest may hear of the removal of what it never had.
        """
        return []

    def opening(self) -> bytes:
        """On the host: what a newcomer's `hear_latest` is given before Connected, if anything."""
        return b""

    def before_news(self) -> None:
        """On the host: the last chance to announce what must arrive first. It must be quick."""

    def guest_gone(self, guest: int) -> None:
        """On the host: that guest has left for good."""

    def joining(self, is_returning: bool) -> None:
        """On a guest, before Connected. What was waiting is dropped, and `for_newcomer` follows.

        If it `is_returning`, the host is the same, and retained news that has not changed is not
        emitted again. So keep the objects that are listed again, and remove the rest when
        it has `caught_up`.
        """

    def caught_up(self) -> None:
        """On a guest: all of `for_newcomer` has been heard, or waits. The host has nothing else."""

    def hear(self, data: bytes) -> None:
        """On a guest: that, and whatever the host has given to `announce`.

        Raise NotHereYet, before changing anything, to hear it again once its object has appeared.
        Retained news waits likewise when `find` raises that, and other news is dropped and logged.
        What waits is tried in the order in which it came, and holds up nothing else.
        """

    def has_appeared(self, awaited: Hashable) -> bool:
        """On a guest: whether what waits for this is worth trying again. It must be quick.

        It is asked as each `receive` begins and ends and, while few things are awaited, before each
        message. Say True too for what will never come, and then give a stand-in for it.
        """
        return True

    def latest(self, since: int) -> tuple[int, bytes] | None:
        """What has changed after the mark `since`, with a new mark. None if nothing has.

        `send` asks only for a peer that has been reading the earlier ones, so nothing piles up in
        a stall, and it asks once for all the guests that have the same mark. A new connection's is
        0. Whatever is returned arrives, in order, and after the news or the orders so far. It may
        take 1 MB from a host and 32 KB from a guest. It must change nothing that the game can see.
        """
        return None

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        """What a peer's `latest` gave. On the host, that is the `guest`'s, and cannot be trusted.

        There an exception is logged as that guest's fault.
        """


def lacking(hosts: list[str] | None, guests: list[str] | None) -> str:
    """Why a guest with this summary is refused, or nothing."""
    if hosts is None or guests is None or not (missing := {*hosts} - {*guests}):
        return ""
    return f"the host has {printable(min(missing))}, and the guest does not"


class _Entry(NamedTuple):
    turn: int
    item: Item
    awaited: Hashable
    text: str


class Waiting:
    """A guest's state whose objects are not there yet. Newer news replaces older, by its key."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, _Entry] = {}
        self.awaited: Counter[Hashable] = Counter()
        self._turns = count()
        self._ages: dict[Hashable, int] = {}

    def add(self, key: Hashable, item: Item, error: NotHereYet, turn: int | None) -> None:
        """With no key, nothing will replace it."""
        turn = next(self._turns) if turn is None else turn
        self.entries[turn if key is None else key] = _Entry(turn, item, error.awaited, str(error))
        self.awaited[error.awaited] += 1

    def remove(self, key: Hashable) -> None:
        if (entry := self.entries.pop(key, None)) is not None:
            self.awaited[entry.awaited] -= 1
            if not self.awaited[entry.awaited]:
                del self.awaited[entry.awaited]

    def keys_to_try(self, sharing: Sharing) -> list[Hashable]:
        """None or all, since one that is applied may make what a later one needs."""
        if not any(map(sharing.has_appeared, [*self.awaited])):
            return []
        return sorted(self.entries, key=lambda key: self.entries[key].turn)

    def grow_older(self) -> None:
        """A level that never loads must not go unmentioned."""
        self._ages = {each: self._ages.get(each, 0) + 1 for each in self.awaited}
        late = {each for each, age in self._ages.items() if age == _ROUND_TRIPS_OF_PATIENCE}
        if late:
            text = next(entry.text for entry in self.entries.values() if entry.awaited in late)
            logger.warning("Some of the host's state is still waiting. %s", printable(text))

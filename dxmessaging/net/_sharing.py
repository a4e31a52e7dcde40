"""How an engine adds its objects to a game, and the state that waits for those objects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import NamedTuple

from .._relay import AddressError, printable
from ..codec import Nodes
from ._errors import logger
from ._wire import Item

# Round trips are measured twice a second, and are the only clock that an end has.
_ROUND_TRIPS_BEFORE_WARNING = 20


class NotHereYet(AddressError):
    """Raised by a guest's `Sharing.find` or `hear` for an object that may still be loading.

    `awaited` is what `has_appeared` will be asked about. Name the topmost object that is missing,
    such as the level and not its door, so that there are few objects to ask about.
    """

    def __init__(self, text: str, awaited: Hashable = None) -> None:
        super().__init__(text)
        self.awaited: Hashable = awaited


class Sharing(Nodes):
    """How an engine adds its objects to a game, as `panda_bridge.share` does.

    Set an instance as an end's `sharing` before the first poll. Data travels in two lanes:

    - **In order with the news**, from the host to all: `host.announce(data)` reaches each guest's
      `hear`, and `for_newcomer` stands in for what a late guest has missed.
    - **The latest**, both ways, for what is soon out of date: `latest` reaches `hear_latest`.

    For a clock, put the host's time in `latest` and `opening`. That time is half of
    `guest.round_trip` old when the guest hears it.

    A replay never calls `latest`, and calls the other methods as the recorded game did. A replay of
    format 1 gives `find` and `hear` what release 0.2.0 wrote, and never calls `caught_up`.
    """

    def is_gone(self, address: object) -> bool:
        """Whether the address is the stand-in that `find` gives for a removed object.

        The host reads and writes its retained news again for each late guest. So an object in a
        field that has died since is sent as whatever `name` calls its stand-in.
        """
        return False

    def summary(self) -> list[str] | None:
        """What a guest must have if its host does, each as a phrase such as "the kind 'orc'".

        A guest that lacks a phrase is refused with it. None, or no Sharing, is not compared.
        """
        return []

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        """On the host: what a guest who joins or returns must hear among the retained news.

        Each entry has the moment that `host.holding_news()` gave. This is called after
        GuestJoined's listeners, and their announcements are sent after these entries. So an entry
        whose moment is after GuestJoined began is left out, and a guest may hear of the removal of
        an object that it never had.
        """
        return []

    def opening(self) -> bytes:
        """On the host: what a newcomer's `hear_latest` is given before Connected, if anything."""
        return b""

    def before_news(self) -> None:
        """On the host: the last chance to announce what must precede the news. Keep this quick."""

    def guest_gone(self, guest: int) -> None:
        """On the host: that guest has quit or has been sent away, and has lost its grants."""

    def joining(self, is_returning: bool) -> None:
        """On a guest, before Connected. Waiting state is dropped, and `for_newcomer` follows.

        If the guest `is_returning`, the Host is the same one and has not been restarted. Retained
        news that has not changed is then not emitted again. So keep the objects that are listed
        again, and remove the other objects in `caught_up`.
        """

    def caught_up(self) -> None:
        """On a guest: all of `for_newcomer` has been heard, or waits. No more state follows."""

    def hear(self, data: bytes) -> None:
        """On a guest: an entry of the host's `for_newcomer`, or what the host gave to `announce`.

        Raise NotHereYet, before changing anything, to hear the data again once the object has
        appeared. Retained news waits likewise when `find` raises NotHereYet, and other news is
        dropped and logged. Waiting items are tried in order of arrival, and hold up nothing else.
        """

    def has_appeared(self, awaited: Hashable) -> bool:
        """On a guest: whether the items that wait for `awaited` are worth trying again.

        Keep this quick: it is called as each `receive` begins and ends and, while few objects are
        awaited, before each message. Return True too for an object that will never come, and then
        give a stand-in for that object.
        """
        return True

    def latest(self, since: int) -> tuple[int, bytes] | None:
        """What has changed after the mark `since`, with a new mark. None if nothing has.

        `send` calls this only for a peer that has been reading the earlier data, so nothing piles
        up in a stall, and only once for all the guests that have the same mark. A new connection's
        mark is 0. The returned data arrives, in order, and after the news or the orders so far. The
        limit is 1 MB from a host and 32 KB from a guest. This method must change nothing that the
        game can see.
        """
        return None

    def hear_latest(self, data: bytes, guest: int | None) -> None:
        """What a peer's `latest` gave. On the host the data is `guest`'s, and cannot be trusted.

        An exception on the host is logged as that guest's fault.
        """

    def _is_in_a_load(self) -> bool:
        """On a guest: whether a host's load is being heard. Listeners get its news afterwards."""
        return False

    def _emits_itself(self, cls: type) -> bool:
        """On a guest: whether the Sharing emits this class, so that the host's copy is dropped."""
        return False

    def _describe_order(self, address: object) -> bytes:
        """On a guest that has just encoded an order: what the host's `_around_order` is given."""
        return b""

    def _around_order(self, data: bytes, guest: int) -> AbstractContextManager[object]:
        """On the host: a block in which to deliver that order. Raises for bad `data`."""
        return nullcontext()


def sharing_mismatch(host_summary: list[str] | None, guest_summary: list[str] | None) -> str:
    """Why a guest with this summary is refused, or "" if the guest lacks nothing."""
    if (
        host_summary is None
        or guest_summary is None
        or not (missing := {*host_summary} - {*guest_summary})
    ):
        return ""
    return f"the host has {printable(min(missing))}, and the guest does not"


class _WaitingItem(NamedTuple):
    turn: int
    item: Item
    awaited: Hashable
    text: str


class WaitingItems:
    """A guest's state whose objects are not there yet. Newer news replaces older, by its key."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, _WaitingItem] = {}
        self.awaited: Counter[Hashable] = Counter()
        self._turns = count()
        self._ages: dict[Hashable, int] = {}

    def add(self, key: Hashable, item: Item, error: NotHereYet, turn: int | None) -> None:
        """Keep an item. With no key, no later item replaces it. An earlier `turn` is kept."""
        turn = next(self._turns) if turn is None else turn
        self.entries[turn if key is None else key] = _WaitingItem(
            turn, item, error.awaited, str(error)
        )
        self.awaited[error.awaited] += 1

    def remove(self, key: Hashable) -> None:
        if (entry := self.entries.pop(key, None)) is not None:
            self.awaited[entry.awaited] -= 1
            if not self.awaited[entry.awaited]:
                del self.awaited[entry.awaited]

    def keys_to_try(self, sharing: Sharing) -> list[Hashable]:
        """No keys or all keys, since applying one item may make what a later item needs."""
        if not any(map(sharing.has_appeared, [*self.awaited])):
            return []
        return sorted(self.entries, key=lambda key: self.entries[key].turn)

    def warn_of_long_waits(self) -> None:
        """Called for each round trip, so that a level which never loads does not go unmentioned."""
        self._ages = {each: self._ages.get(each, 0) + 1 for each in self.awaited}
        late = {each for each, age in self._ages.items() if age == _ROUND_TRIPS_BEFORE_WARNING}
        if late:
            text = next(entry.text for entry in self.entries.values() if entry.awaited in late)
            logger.warning("Some of the host's state is still waiting. %s", printable(text))

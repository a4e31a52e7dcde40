"""A host's guests in a saved game, and what those guests hear of a load."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from .._relay import AddressError, next_serial
from . import _wire as wire
from ._host import Host, parts_of
from ._line.tickets import Span
from ._wire import Item

if TYPE_CHECKING:
    from ._host import _Audience, _GuestRecord

Grant = tuple[int, object]
"""A guest's number, and an address."""
_News = dict[tuple[int, bytes], Item]
_Grants = dict[bytes, tuple["_GuestRecord", ...]]


class HostSaves:
    def __init__(self, host: Host) -> None:
        self._host = host

    def places(self) -> tuple[str, list[Span], list[int]]:
        """The identity's public name, the numbers that have been used, and the guests' numbers."""
        host, line = self._host, self._host._line
        guests = sorted({*host._present, *host._away})
        return (line.identity.public_name, line.tickets.used, guests) if line else ("", [], guests)

    def grants(self) -> list[Grant]:
        found: list[Grant] = []
        for address_key, holders in self._host._holders.items():
            with suppress(AddressError):
                address = self._host._unpack_address(address_key)
                found += [(record.number, address) for record in holders]
        return found

    def restore_places(
        self, name: str, used: list[Span], guests: list[int], is_room: bool
    ) -> set[int]:
        """Takes what `places` gave, and returns the numbers that still mean the same guests.

        Guest 1 of another identity's save is not this host's guest 1.
        """
        host, line = self._host, self._host._line
        guests = [number for number in guests if number not in host._sent_away]
        own = host._recorded(
            lambda: line.tickets.restore(name, used, guests, is_room) if line else []
        )
        for number in own:
            if host._record_of(number) is None:
                host._keep_place(number)
        return {*own}

    def restore_grants(
        self, grants: list[Grant], own: set[int], is_replaced: Callable[[object], bool]
    ) -> None:
        """Give the `own` guests their saved grants, in place of those that the load has replaced.

        Any other guest keeps its grants, except at an address that the save gives to somebody
        else, whose private news has just come back.
        """
        host = self._host
        saved = {host._pack_address(address) for _, address in grants}
        for number, address in self.grants():
            is_stale = number in own and any(map(is_replaced, parts_of(address)))
            if is_stale or host._pack_address(address) in saved:
                host.revoke(number, address)
        for number, address in grants:
            if number in own:
                host.grant(number, address)

    @contextmanager
    def loading(self, announce_spawns: Callable[[], None]) -> Iterator[None]:
        """Send none of the block's news, and then the state that has come of it.

        A load runs hooks again, whose messages are not things that have happened in the game.
        """
        host, copies = self._host, self._host._copies
        began, earlier_news, earlier_grants = next_serial(), copies.by_address(), {**host._holders}
        host._is_loading = True
        try:
            yield
        finally:
            host._is_loading = False
            copies.capture_loaded_news(began)
            host.share_forgetting()
            changes = [*self._changes(earlier_news, earlier_grants)]
            for audience, item in changes:
                if item[3] <= began:
                    host._post(audience, item)
            announce_spawns()
            for audience, item in changes:
                if item[3] > began:
                    host._post(audience, item)

    def _changes(self, old: _News, old_grants: _Grants) -> Iterator[tuple[_Audience, Item]]:
        """What each guest must forget, and then what it must hear, to have a late guest's news."""
        new, grants = self._host._copies.by_address(), self._host._holders
        for key in old:
            number, address_key = key
            forget = wire.FORGET, wire.encode(number), address_key, 0
            yield from self._only_for(key, forget, old_grants, grants if key in new else None)
        for key, item in new.items():
            yield from self._only_for(
                key, item, grants, old_grants if old.get(key) == item else None
            )

    def _only_for(
        self, key: tuple[int, bytes], item: Item, grants: _Grants, but: _Grants | None
    ) -> Iterator[tuple[_Audience, Item]]:
        """The item for the guests whom `grants` let see some news, and whom `but` does not."""
        number, address_key = key
        if number < len(self._host._protocol.news):
            if but is None:
                yield None, item
        else:
            left_out = but.get(address_key, ()) if but else ()
            if audience := tuple(
                each for each in grants.get(address_key, ()) if each not in left_out
            ):
                yield audience, item

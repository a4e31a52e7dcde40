"""A host's guests in a saved game, and what those guests hear of a load."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from .._relay import AddressError, brief, next_serial
from . import _wire as wire
from ._errors import logger
from ._host import Host
from ._line.tickets import Span
from ._wire import Item

if TYPE_CHECKING:
    from ._host import _Audience, _GuestRecord

Grant = tuple[int, object]
"""A guest's number, and an address."""
Places = tuple[str, list[Span], list[int]]
"""The identity's public name, the numbers that have been used, and the guests' numbers."""
_News = dict[tuple[int, bytes], Item]
_Grants = dict[bytes, tuple["_GuestRecord", ...]]


class HostSaves:
    def __init__(self, host: Host) -> None:
        self._host = host
        # During a load, the grants that there were before it.
        self._earlier_grants: _Grants = {}

    def places(self) -> Places:
        host, line = self._host, self._host._line
        guests = sorted({*host._present, *host._away})
        # A replay has no line, and must write the same file, by which a stored room is known.
        found: list[tuple[str, list[Span]]] = []
        if not host._is_old_replay:
            found = host._recorded(
                lambda: [(line.identity.public_name, line.tickets.used)] if line else []
            )
        name, used = found[0] if found else ("", [])
        return name, used, guests

    def has_place(self, guest: int | None) -> bool:
        return guest is not None and self._host._record_of(guest) is not None

    def grants(self) -> list[Grant]:
        found: list[Grant] = []
        for address_key, holders in self._host._holders.items():
            with suppress(AddressError):
                address = self._host._unpack_address(address_key)
                found += [(record.number, address) for record in holders]
        return found

    def restore_places(self, places: Places, is_room: bool) -> set[int]:
        """Returns the numbers that still mean the same guests.

        Guest 1 of another identity's save is not this host's guest 1.
        """
        (name, used, guests), host, line = places, self._host, self._host._line
        guests = [number for number in guests if number not in host._sent_away]
        own = host._recorded(
            lambda: line.tickets.restore(name, used, guests, is_room) if line else []
        )
        for number in own:
            if host._record_of(number) is None:
                host._keep_place(number)
        return {*own}

    def restore_grants(self, grants: list[Grant], own: set[int], is_room: bool) -> None:
        """In a load, after its news: give the `own` guests their saved grants, and no others.

        Around a room, and for a guest whom the save does not know, the earlier grants stay.
        """
        host, saved_holders = self._host, dict[bytes, set[int]]()
        grants = [grant for grant in grants if grant[0] in own]
        for number, address in grants:
            saved_holders.setdefault(host._pack_address(address), set()).add(number)
        for number, address in self.grants():
            key = host._pack_address(address)
            earlier_holders = {record.number for record in self._earlier_grants.get(key, ())}
            if number in own:
                if not (is_room and number in earlier_holders):
                    host.revoke(number, address)
            elif number in earlier_holders and not is_room:
                holders = saved_holders.get(key, set())
                # A seat may have changed hands since the save, and its cards have come back.
                if holders - earlier_holders or (not holders and self._has_private_news(address)):
                    text = "Guest %d has lost its grant for %s, which is not its own in the save."
                    logger.warning(text, number, brief(address))
                    host.revoke(number, address)
        for number, address in grants:
            host.grant(number, address)

    def _has_private_news(self, address: object) -> bool:
        host = self._host
        return any(host._relay.retained_from(cls, address) for cls in host._protocol.private)

    @contextmanager
    def loading(self, announce_spawns: Callable[[], None]) -> Iterator[None]:
        """Send none of the block's news, and then the state that has come of it.

        A load runs hooks again, whose messages are not things that have happened in the game.
        """
        host, copies = self._host, self._host._copies
        began, earlier_news = next_serial(), copies.by_address()
        host._is_loading, self._earlier_grants = True, {**host._holders}
        try:
            yield
        finally:
            host._is_loading, earlier_grants, self._earlier_grants = False, self._earlier_grants, {}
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

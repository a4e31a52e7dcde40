"""The bus's extension point: how an engine teaches it new types of address.

`panda_bridge` is built on this module. A game needs none of it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ._bus import MessageBus
from ._core.addresses import AddressPattern, AddressResolver, PatternIndex, RelativeAddress
from ._core.callers import hide_frames
from ._core.errors import MessagingError
from ._core.messages import BroadcastMessage, Message, TargetedMessage
from ._core.rules import Role
from ._default_bus import chosen_bus, connected, global_bus, set_global_bus
from ._dispatch import news
from ._dispatch.planning import plan_for
from ._registry.declarations import Declaration, Declarations, Own
from ._registry.entries import Account
from ._registry.members import Member
from ._registry.places import Place
from ._registry.tables import PLAIN_ADDRESSES
from ._token import MessageRegistrationToken

__all__ = [
    "AddressPattern",
    "AddressResolver",
    "Connection",
    "Declaration",
    "Declarations",
    "Member",
    "Own",
    "PatternIndex",
    "Place",
    "RelativeAddress",
    "Role",
    "hide_frames",
]


class Connection:
    """An engine's use of a `bus` through its `resolver`, until `close()`. A bus has one at most.

    Addresses that the bus already has are given to `resolver.adopt`, which may refuse them. An
    engine whose objects are of a subclass of `Place` names that, and its own table of them by key.
    """

    def __init__(
        self,
        bus: MessageBus | None,
        resolver: AddressResolver,
        place_type: type[Place] | None = None,
        places: Mapping[Any, Place] | None = None,
    ) -> None:
        """Have the bus resolve addresses by `resolver`, also those that it holds already."""
        self.bus: MessageBus = chosen_bus(bus)
        self.resolver: AddressResolver = resolver
        registry = self._registry = self.bus._registry
        # The bus's own methods, since a call in between would show in the cost of each life.
        self.join: Callable[[Member, Place, object, Declarations, bool], None] = registry.join
        """`join(member, place, subject, declarations, hearing)` gives a place one more member."""
        self.set_hearing: Callable[[Member, bool], None] = registry.set_hearing
        """Enables or disables a member, and gives it no retained news."""
        self.leave: Callable[[Member], None] = registry.leave
        """Ends a member, and the registrations for its subject."""
        self.end: Callable[[Place], object] = registry.end
        """`forget`, for a place that the engine has at hand."""
        self.emit_at: Callable[[TargetedMessage, object], bool] = self.bus._targeted.deliver
        """As the bus's method, and quicker at the engine's own places."""
        self.emit_from: Callable[[BroadcastMessage, object], bool] = self.bus._broadcast.deliver
        """The same for a broadcast."""
        with registry.lock:
            if registry.resolver is not PLAIN_ADDRESSES:
                raise MessagingError(
                    "This bus already has an open scene. Close that one, or give the new one a "
                    "bus of its own: Scene(base, MessageBus())."
                )
            keys = [(old, resolver.adopt(old._key)) for old in registry.places.values()]
            posts = [(post, resolver.adopt(post.address)) for post in self.bus._posts.waiting]
            for post, address in posts:
                post.address = address
            self._rekey(keys)
            self._take_addresses(
                resolver, place_type, registry.places if places is None else places
            )
        connected.append(self.bus)
        set_global_bus(global_bus())

    def _rekey(self, keys: list[tuple[Place, object]]) -> None:
        for old, key in keys:
            if key is not old._key:
                self._registry.move(old, new := Place(key))
                self._registry.places[key] = new

    def _take_addresses(
        self, resolver: AddressResolver, place_type: type | None, places: Mapping[Any, Place]
    ) -> None:
        self._registry.resolver = resolver
        self.bus._use_places(place_type, places)
        self._registry.reset_routes()

    def adopt(self, place: Place) -> None:
        """Have a new place of the engine's take over what the bus has under its key."""
        with self._registry.lock:
            if (old := self._registry.places.get(place._key)) is not None:
                self._registry.move(old, place)

    def forget(self, key: object) -> None:
        """End all that is at a dead address. Registrations still hear the emits under way."""
        if (place := self._registry.find(key)) is not None:
            self.end(place)
        else:
            self._registry.source_dies(key)

    def would_hear(self, message_type: type[Message], place: Place) -> bool:
        """False only if that emit would reach no listener and no trace, so it can be skipped."""
        if (plan := place._plans.get(message_type)) is None:
            route = self.bus._channel_for(message_type).route_of(message_type)
            with self._registry.lock:
                plan = plan_for(self._registry, route, place)
        return not plan.bare or bool(plan.calls)

    def token_of(self, owner: Member | object) -> MessageRegistrationToken:
        """A token for a member, or a new one for another of the engine's objects."""
        token = MessageRegistrationToken(self.bus)
        token._account = owner if isinstance(owner, Member) else Account(owner)
        return token

    def set_token_hearing(self, token: MessageRegistrationToken, hearing: bool) -> None:
        """`set_hearing`, for an object that is no member. The token's own switch is separate."""
        self._registry.set_hearing(token._account, hearing)

    def catch_up(self, owner: Member | MessageRegistrationToken) -> None:
        """Give a member or a token the retained news that waited until its subject `is_ready`."""
        if not isinstance(owner, Member):
            self.bus._catch_up(owner._account)
        elif owner._entries or not self._registry.news.retained_types.isdisjoint(
            owner._roster.declarations._types
        ):
            self.bus._catch_up(owner)

    def rematch(self, place: Place) -> None:
        """Give a place's retained news to the patterns that it has come to match."""
        for kept in news.with_other_matches(self._registry, [place]):
            news.offer(self._registry, kept, self.bus._give_again)

    def close(self) -> None:
        """End the members and the patterns, and give the bus its plain addresses back."""
        registry = self._registry
        with registry.lock:
            for member in [m for roster in registry.rosters.values() for m in roster.members]:
                registry.leave(member)
            for entry in registry.entries():
                if entry.pattern is not None:
                    registry.remove(entry)
            self._rekey([(old, self.resolver.show(old._key)) for old in registry.places.values()])
            for post in self.bus._posts.waiting:
                if not self.resolver.is_dead(post.address):
                    post.address = self.resolver.show(post.address)
            self._take_addresses(PLAIN_ADDRESSES, None, registry.places)
            registry.kinds.clear()
            registry.newly_listened.clear()
        if self.bus in connected:
            connected.remove(self.bus)
        set_global_bus(global_bus())

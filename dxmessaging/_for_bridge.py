"""What `panda_bridge` and the pytest plugin use beyond `engine`. It changes without notice."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sized
from threading import RLock
from typing import Any

from ._bus import MessageBus, all_buses
from ._core.addresses import check_address
from ._core.callers import ActsForTheGame, line_at, public_senders, user_frame
from ._core.closing import Closable
from ._core.errors import MessagingError
from ._core.listeners import arity_of, do_nothing, name_of, signature_of
from ._core.messages import OMITTED, BroadcastMessage, Message, is_retained, is_saved_news
from ._core.rules import Role, Rule, check_priority, choose_address
from ._core.text import brief, engine_reprs, printable
from ._core.values import field_names, is_matrix, is_record, is_vector, number_count
from ._dispatch import news
from ._dispatch.audience import Audience
from ._dispatch.posts import Post, nobody_else
from ._dispatch.stack import emit_context, is_emit
from ._dispatch.unheard import Unheard, in_mid_emit, waiting
from ._registry.entries import Account, Entry, Registration
from ._registry.members import Member
from ._registry.news import next_serial
from ._registry.places import UNSETTLED, Place
from ._token import MessageRegistrationToken
from ._tracing.notes import AddressNote
from ._tracing.tap import Tap
from .engine import Connection, Declaration

__all__ = [
    "OMITTED",
    "UNSETTLED",
    "ActsForTheGame",
    "AddressNote",
    "Audience",
    "BridgeConnection",
    "Closable",
    "Entry",
    "Tap",
    "Unheard",
    "brief",
    "check_address",
    "check_priority",
    "choose_address",
    "do_nothing",
    "emit_context",
    "emit_in_context",
    "engine_reprs",
    "field_names",
    "is_emit",
    "is_matrix",
    "is_record",
    "is_retained",
    "is_saved_news",
    "is_vector",
    "line_at",
    "name_of",
    "note_address",
    "number_count",
    "passing_entry",
    "printable",
    "public_senders",
    "sent_only_if_heard",
    "set_tap",
    "signature_of",
    "user_frame",
]


Admits = Callable[[object], bool]


class _ForNewEmits(Account):
    __slots__ = ()
    _takes_news = False


class BridgeConnection(Connection):
    """A Connection, with the methods that only the bridge needs."""

    @property
    def news(self) -> Sized:
        """Empty while nothing is retained. It stays up to date."""
        return self._registry.news.by_type

    @property
    def lock(self) -> RLock:
        """While it is held, no other thread files a listener or news at a place."""
        return self._registry.lock

    @property
    def own_places(self) -> dict[object, Place]:
        """The places that the bus has made itself, by key. It stays up to date."""
        return self._registry.places

    def patterns_hear_news(self) -> bool:
        general, retained_types = self._registry.general, self._registry.news.retained_types
        return any(general[cls].index for cls in general.keys() & retained_types)

    def rematch_all(self, places: Iterable[Place], errors: list[BaseException]) -> None:
        """As `rematch` for each place. `errors` gains what the listeners raise."""
        for kept in news.with_other_matches(self._registry, places):
            try:
                news.offer(self._registry, kept, self.bus._give_again)
            except BaseException as error:
                errors.append(error)

    def rosters(self) -> list[dict[Member, None]]:
        """The members of each class, oldest first."""
        return [roster.members for roster in self._registry.rosters.values()]

    def audience(self, message_type: type[Message], place: Place) -> Audience:
        return Audience(self.bus._channel_for(message_type), message_type, place)

    def new_types(self) -> set[type]:
        """The classes that have gained a listener since this was last asked."""
        registry = self._registry
        types, registry.newly_listened = registry.newly_listened, set()
        return types

    def listens_for(self, *message_types: type[Message]) -> bool:
        """Whether anything is registered for one of these classes, at whatever address."""
        listened = self._registry.listened.keys()
        for cls in message_types:  # a generator would cost more than the test
            if not listened.isdisjoint(cls.__mro__):
                return True
        return False

    def token_for_new_emits(self) -> MessageRegistrationToken:
        """A token whose listeners are given no retained news."""
        token = MessageRegistrationToken(self.bus)
        token._account = _ForNewEmits()
        return token

    def retained_classes(self) -> list[type]:
        """Each class that has had news retained on this bus."""
        return [cls for cls in self._registry.news.retained_types if is_retained(cls)]

    def all_news(self) -> list[tuple[Message, object]]:
        """Each retained message with its source's key, or None, oldest first."""
        with self.lock:
            every = [kept for group in self._registry.news.by_type.values() for kept in group]
        every.sort(key=lambda kept: kept.edition[1])
        return [(kept.edition[0], kept.place._key) for kept in every]

    def keep_quietly(self, message: Message, source: object) -> None:
        """Retain news as if each listener that hears now had been given it."""
        key = self._key_of(source)
        if key is not None or source is None:  # otherwise its source has died
            news.keep_quietly(self._registry, message, key)

    def has_hearers(self, message: Message, source: object, admits: Admits) -> bool:
        entries = news.hearers(self._registry, message, self._key_of(source))
        return any(admits(entry.owner._subject) for entry in entries)

    def give_news(self, message: Message, source: object, admits: Admits) -> None:
        """Give news that is still retained to each listener whose subject, or None, is admitted."""
        kept = news.kept_at(self._registry, type(message), key := self._key_of(source))
        if kept is not None and kept.edition[0] is message:
            entries = [
                each
                for each in news.hearers(self._registry, message, key)
                if admits(each.owner._subject)
            ]
            channel = self.bus._channel_for(type(message))
            channel.deliver_to(entries, message, kept.place._key, is_catch_up=True)

    def _key_of(self, source: object) -> object:
        return None if source is None else self.resolver.resolve(source, BroadcastMessage)

    def spent(self, member: Member) -> list[str]:
        """A label for each of a member's declarations with `once` that has run."""
        gone: list[object] = [*member._spent]
        if member._roster.fixed:
            live = [entry.rule for entry in (member._entries or {}).values()]
            gone += [each for each in member._roster.fixed if each not in live]
        return [_label_of(each) for each in gone if isinstance(each, Declaration) and each.once]

    def set_spent(self, member: Member, labels: list[str]) -> None:
        """End each declaration with `once` that has one of these labels."""
        for entry in member._all_entries():
            rule = entry.rule
            if isinstance(rule, Declaration) and rule.once and _label_of(rule) in labels:
                self._registry.remove(entry)

    def unheard(self) -> list[Unheard]:
        """In the order in which the running game would deliver them."""
        return [*in_mid_emit(self._registry), *waiting(self._registry, self.bus._posts)]

    def post_again(
        self, message: Message, address: object, only: Callable[[Entry], bool] | list[Entry] | None
    ) -> None:
        """Post a saved message: for the listeners that pass a test, for just some, or for all."""
        held = None if address is None else self.resolver.hold(address, BroadcastMessage)
        post = Post(message, held, None, False)
        if isinstance(only, list):
            post.only, post.last_listeners = nobody_else, (*only,)
        else:
            post.only = only
        self.bus._posts.put(post, self.bus.max_pending)

    def register_again(
        self,
        member: Member,
        how: tuple[Role, type[Message], int, bool],
        listener: Callable[..., object],
        address: object,
        registration: Registration,
    ) -> Entry | None:
        """Register a saved listener as `registration`. It has had the retained news already."""
        rule = Rule(*how, arity_of(listener))
        if entry := self._registry.register(member, rule, listener, address)._entry():
            registration._find, registration._registry = weakref.ref(entry), self._registry
            entry.registration = registration
        return entry

    def set_ages(self, ages: dict[Entry, Any]) -> None:
        """A fraction puts a listener between two that were registered one after the other."""
        with self.lock:
            for entry, age in ages.items():
                entry.age = age
                if entry.keys:
                    entry.place._retire_own_plans()
            self._registry.reset_routes()

    def switch_quietly(self, token: MessageRegistrationToken, state: str) -> None:
        """Make a token "enabled", "disabled" or "closed", and give it no retained news."""
        if state == "closed":
            token.close()
        else:
            self._registry.set_enabled(token._account, state == "enabled")

    def remove_adapted(self, member: Member) -> None:
        """End a member's registrations whose listeners `adapt` replaced."""
        for entry in [*(member._entries or {}).values()]:
            if entry.is_adapted:
                self._registry.remove(entry)


def passing_entry(owner: Account, cls: type[Message], listener: Callable[..., object]) -> Entry:
    """A handler that is registered nowhere, for one saved message."""
    rule = Rule(Role.HANDLER, cls, 0, False, arity_of(listener))
    age = next_serial() - 2**62  # in the order of the calls, and unlike any registered entry's
    return Entry(rule, listener, (), None, owner, age)


def _label_of(declaration: Declaration) -> str:
    return f"{declaration._function.__name__} {declaration.message_type.__name__}"


def emit_in_context(
    bus: MessageBus, message: Message, address: object, context: object = None
) -> bool:
    """Emit a message of any kind. `emit_context()` gives its own listeners the context."""
    return bus._deliver(message, address, context)


def set_tap(tap: Tap | None) -> None:
    """Show every bus's emits to one Tap. None stops that."""
    if tap is not None and Tap.current is not None:
        raise MessagingError("A recording or a replay is already under way. Close it first.")
    Tap.current = tap
    for bus in list(all_buses):
        with bus._registry.lock:
            bus._registry.reset_routes()


def sent_only_if_heard(message_type: type[Message]) -> None:
    """Mark a class that an engine may not bother to emit. A Tap sees only those that are heard."""
    Tap.optional += (message_type,)


def note_address(bus: MessageBus, address: object) -> AddressNote:
    """Remember an address that a listener was given, as a trace would."""
    return AddressNote(address, bus._registry.resolver)

"""Keeps retained news, and gives it to each listener that would hear it and has not."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from threading import get_ident
from typing import Any

from .._core.addresses import ANY, check_address
from .._core.messages import (
    OMITTED,
    BroadcastMessage,
    Message,
    TargetedMessage,
    is_retained,
    kind_of,
)
from .._core.rules import HANDLER, INTERCEPTOR, POST_PROCESSOR, choose_address
from .._registry.entries import Entry
from .._registry.members import DeclaredEntry
from .._registry.news import Edition, Kept, ages_in, next_serial
from .._registry.places import Place
from .._registry.plans import Matched, in_calling_order
from .._registry.registry import Registry
from .planning import all_entries, general_entries, matcher_for, own_entries, patterns_matching

Give = Callable[[Entry, Any, object], None]
Missed = tuple[Edition, Kept, Entry]
_MOST_LAPS = 4  # while another thread keeps emitting. After those, its own emits deliver the news


def kept_at(registry: Registry, message_type: type, key: object) -> Kept | None:
    place = registry.find(key)
    return place._news.get(message_type) if place and place._news else None


def kept_from(registry: Registry, message_type: type[Message], source: object) -> list[Kept]:
    """A class's retained news from one source, or from ANY, as a user gives that."""
    if source is OMITTED and kind_of(message_type) is BroadcastMessage:
        raise TypeError(f"{message_type.__name__} is kept for each source: say which with source=.")
    address = choose_address(message_type, OMITTED, source)
    if not is_retained(message_type):
        raise TypeError(f"{message_type.__name__} is never kept. Put @retained on its class.")
    if address is ANY:
        return [*registry.news.by_type.get(message_type, ())]
    key = None
    if address is not OMITTED:
        check_address(address)
        if (key := registry.resolver.resolve(address, TargetedMessage)) is None:
            return []
    return [kept] if (kept := kept_at(registry, message_type, key)) else []


def keep(registry: Registry, place: Place, edition: Edition, matched: Matched) -> Kept | None:
    """Retain a message that has passed the interceptors, unless its source is dead."""
    with registry.lock:
        if place._key is not None:
            if place._has_ended() or registry.resolver.is_dead(place._key):
                return None
            place = registry.place_at(registry.resolver.keep(place._key)) or place
        kept = registry.news.keep(place, edition)
        registry.news.file(kept, matched)
        return kept


def may_hear_now(registry: Registry, entry: Entry, place: Place, message: object) -> bool:
    """Whether to call a listener. One that is skipped gets a retained message later."""
    news = registry.news
    if entry.is_live() and not (news.catching_up and is_retained(type(message))):
        return True
    with registry.lock:
        if entry.is_live():
            if news.catching_up.get(entry.age) in (None, get_ident()):
                return True
            news.skipped.add(entry.age)  # another thread may be giving it older news
        kept = place._news and place._news.get(type(message))
        if kept and (edition := kept.edition)[0] is message:
            kept.told(edition).discard(entry.age)
    return False


def hearers(registry: Registry, message: Message, key: object) -> list[Entry]:
    """The listeners that would be given this news now."""
    return [
        entry
        for entry in all_entries(registry, type(message), key, message)
        if entry.is_live() and entry.owner._takes_news and entry.rule.role is not INTERCEPTOR
    ]


def keep_quietly(registry: Registry, message: Message, key: object) -> list[Entry]:
    """Retain news as if its `hearers` had been given it, and return them."""
    with registry.lock:
        entries, ancestry = hearers(registry, message, key), type(message).__mro__
        ages = tuple(entry.age for entry in entries)
        matched = () if key is None else patterns_matching(registry, ancestry, key, message)
        place = registry.everyone if key is None else registry.find(key) or Place(key)
        keep(registry, place, (message, next_serial(), get_ident(), ages, ()), matched)
    return entries


def cut_short(registry: Registry, kept: Kept, edition: Edition, last_age: int) -> None:
    """An exception has ended an emit, so note that its later listeners have not had the news."""
    with registry.lock:
        if kept.edition is edition and last_age in (ages := ages_in(edition)):
            kept.told(edition).difference_update(ages[ages.index(last_age) + 1 :])


def catch_up(registry: Registry, entries: list[Entry], give: Give) -> None:
    """Give some listeners all the retained news that they have not had."""
    _give_missed(registry, lambda: [(k, e) for e in entries for k in _heard_by(registry, e)], give)


def offer(registry: Registry, kept: Kept, give: Give) -> None:
    """Give one source's news to each listener that would hear it and has not had it."""

    def candidates() -> list[tuple[Kept, Entry]]:
        message, key = kept.edition[0], kept.place._key
        if kept_at(registry, type(message), key) is not kept:
            return []
        matched = patterns_matching(registry, type(message).__mro__, key, message)
        kept.has_new_match = False
        if matched != kept.patterns:
            moved_on = registry.news.file(kept, matched)
            for entry in general_entries(registry, type(message).__mro__, moved_on):
                kept.told(kept.edition).discard(entry.age)
        return [(kept, entry) for entry in all_entries(registry, type(message), key, message)]

    _give_missed(registry, candidates, give)


def with_other_matches(registry: Registry, places: Iterable[Place]) -> list[Kept]:
    """The news at these places whose source has come to match other patterns than it did."""
    changed = []
    matchers: dict[type, Callable[[object, object], Matched]] = {}
    with registry.lock:
        for place in places:
            for cls, kept in place._news.items() if place._news else ():
                if cls not in matchers:
                    matchers[cls] = matcher_for(registry, cls.__mro__)
                registry.news.read_labels_again(kept)
                matched = matchers[cls](place._key, kept.edition[0])
                if kept.has_new_match or (
                    matched != kept.patterns and {*matched} != {*kept.patterns}
                ):
                    changed.append(kept)
    return changed


def repeat(registry: Registry, kept: Kept, entry: Entry, give: Give) -> None:
    """Give the latest news again, to a listener that may have got two threads' news swapped."""
    with registry.lock:
        kept.told(kept.edition).discard(entry.age)
    _give_missed(registry, lambda: [(kept, entry)], give)


def _heard_by(registry: Registry, entry: Entry) -> Iterable[Kept]:
    news = registry.news
    for cls in news.by_type:
        if not issubclass(cls, entry.rule.message_type):
            continue
        if entry.keys:
            yield from filter(None, [kept_at(registry, cls, key) for key in entry.keys])
        else:
            yield from news.matching(entry.pattern, cls) if entry.pattern else news.by_type[cls]


def _is_ready(registry: Registry, entry: Entry) -> bool:
    owner = entry.owner
    return (
        entry.is_live()
        and owner._takes_news
        and entry.rule.role in (HANDLER, POST_PROCESSOR)
        and (owner._subject is None or registry.resolver.is_ready(owner._subject))
    )


def _give_missed(
    registry: Registry, find: Callable[[], list[tuple[Kept, Entry]]], give: Give
) -> None:
    """Give the news that `find` pairs with listeners, oldest first.

    Meanwhile other threads' emits skip those listeners, or older news could arrive after newer.
    """
    news, held = registry.news, dict[int, Entry]()
    due: list[Missed] = []
    try:
        for lap in range(_MOST_LAPS):
            with registry.lock:
                ready = [(kept, entry) for kept, entry in find() if _is_ready(registry, entry)]
                if lap == _MOST_LAPS - 1:
                    _end_catching_up(registry, held)
                for _, entry in ready if lap == 0 else ():
                    if entry.age not in news.catching_up:
                        news.catching_up[entry.age], held[entry.age] = get_ident(), entry
                        (entry.owner if type(entry) is DeclaredEntry else entry)._hearer = None
                due = _missed_among(registry, ready)
            while due:
                edition, kept, entry = due.pop()
                if kept.edition is edition:  # if not, the emit that replaced it has been heard
                    give(entry, edition[0], kept.place._key)
            with registry.lock:
                if news.skipped.isdisjoint(held):
                    return _end_catching_up(registry, held)
                news.skipped.difference_update(held)
    finally:
        if held or due:
            with registry.lock:
                for edition, kept, entry in due:
                    kept.told(edition).discard(entry.age)
                _end_catching_up(registry, held)


def _missed_among(registry: Registry, pairs: list[tuple[Kept, Entry]]) -> list[Missed]:
    """The news that these listeners have not had, last first. From now on they count as told."""
    due = []
    for kept, entry in pairs:
        if entry.age not in (told := kept.told(edition := kept.edition)):
            if len(told) > kept.prune_at:
                _prune_told(registry, kept, told)
            told.add(entry.age)
            due.append((edition, kept, entry))
    if len(due) > 1:
        turns = {e.age: n for n, e in enumerate(in_calling_order(d[2] for d in due))}
        due.sort(key=lambda each: (each[0][1], turns[each[2].age]), reverse=True)
    return due


def _prune_told(registry: Registry, kept: Kept, told: set[int]) -> None:
    """Drop ended listeners from `told`: a million enemies may come and go while the news stays."""
    ancestry = frozenset(type(kept.edition[0]).__mro__)
    groups = [registry.general[cls] for cls in ancestry if cls in registry.general]
    general = [
        e for group in groups for pattern in group.by_pattern for e in group.entries(pattern)
    ]
    told &= {entry.age for entry in (*general, *own_entries(kept.place, ancestry))}
    kept.prune_at = len(told) + len(general) + 64


def _end_catching_up(registry: Registry, held: dict[int, Entry]) -> None:
    while held:
        age, entry = held.popitem()
        del registry.news.catching_up[age]
        registry.news.skipped.discard(age)
        (entry.owner if type(entry) is DeclaredEntry else entry)._update_hearer()

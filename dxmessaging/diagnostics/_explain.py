"""Answers "why was it not delivered?" without emitting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from .._bus import MessageBus, all_buses
from .._core.addresses import check_address
from .._core.messages import OMITTED, Message, TargetedMessage, kind_of
from .._core.rules import Role, choose_address
from .._default_bus import chosen_bus, global_bus
from .._dispatch.planning import all_entries
from .._registry.entries import Entry
from .._registry.log import describe_entry
from .._registry.registry import Registry
from ._listing import Listing, listing_of

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Explanation:
    """Who would hear an emit, in order, and who nearly would. Print it."""

    title: str
    would_run: Listing
    near_misses: tuple[str, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.title} would run:" if self.would_run else f"Nobody would hear {self.title}."
        ]
        lines += [f"  {number}. {info}" for number, info in enumerate(self.would_run, 1)]
        if self.near_misses:
            lines += ["Near misses:", *(f"  - {miss}" for miss in self.near_misses)]
        return "\n".join(lines)


def explain(
    message_type: type[Message] | Message,
    *,
    target: object = OMITTED,
    source: object = OMITTED,
    bus: MessageBus | None = None,
) -> Explanation:
    """Say who would run for an emit, and why those close to it would not. Nothing is called."""
    cls = type(message_type) if isinstance(message_type, Message) else message_type
    address = choose_address(cls, target, source)
    kind, ancestry = kind_of(cls) or Message, frozenset(cls.__mro__)
    bus = chosen_bus(bus)
    registry, key, title = bus._registry, None, cls.__name__
    if address is not OMITTED:
        check_address(address)
        key = registry.resolver.resolve(address, kind)
        if key is None:
            miss = "The target was emptied by remove_node(), so the emit returns False."
            return Explanation(f"{title} at a removed node", Listing(), (miss,))
        word = "at" if kind is TargetedMessage else "from"
        title = f"{title} {word} {registry.resolver.describe(key)}"
    reached = all_entries(registry, ancestry, key, None)
    running = [entry for entry in reached if entry.owner._hearing]
    misses = Counter(_near_misses(registry, cls, key, reached))
    for other in list(all_buses):
        if other is not bus:
            where = "the global bus" if other is global_bus() else "another bus"
            for entry in all_entries(other._registry, ancestry, key, None):
                if entry.rule.role is not Role.ACCEPT_ALL:
                    misses[_miss(entry, other._registry, f"it is on {where}")] += 1
    lines = [miss if count == 1 else f"{miss} ({count} times)" for miss, count in misses.items()]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN:,} more"]
    return Explanation(title, listing_of(running, registry), tuple(lines))


def _near_misses(registry: Registry, cls: type, key: object, reached: list[Entry]) -> Iterator[str]:
    resolver = registry.resolver
    for entry in reached:
        if not entry.owner._hearing:
            yield _miss(
                entry, registry, resolver.why_disabled(entry.owner) or "its token is disabled"
            )
        elif entry.rule.role is Role.INTERCEPTOR:
            yield _miss(
                entry, registry, "it stands in the way, and may cancel, replace or redirect"
            )
    skip, near_miss = set(reached), cache(partial(resolver.near_misses, key))
    with registry.lock:
        entries = registry.entries()
    for entry in entries:
        if entry in skip:
            continue
        heard = entry.rule.message_type
        if issubclass(cls, heard):
            for place in entry.keys or (entry.pattern,):
                if reason := near_miss(place):
                    yield _miss(entry, registry, reason)
                    break
        elif key in entry.keys or not (
            entry.keys or (entry.pattern and not entry.pattern.matches(key, None))
        ):
            if issubclass(heard, cls):
                yield _miss(entry, registry, f"it listens only for the subclass {heard.__name__}")
            elif heard.__name__ == cls.__name__:
                yield _miss(
                    entry,
                    registry,
                    f"it listens for another class of that name, from {heard.__module__}",
                )


def _miss(entry: Entry, registry: Registry, reason: str) -> str:
    return f"{describe_entry(entry, registry.resolver, enabled=True)}: {reason}"

"""Answers "why was it not delivered?" without emitting."""

from __future__ import annotations

from dataclasses import dataclass

from .._bus import MessageBus, other_buses
from .._core.addresses import check_address
from .._core.messages import OMITTED, Message, TargetedMessage, kind_of
from .._core.rules import choose_address
from .._core.text import brief
from .._default_bus import chosen_bus
from .._dispatch.news import kept_at
from .._for_diagnostics import registry_of
from .._tracing.reasons import hearers_and_misses
from ._listing import Listing, listing_of


@dataclass(frozen=True)
class Explanation:
    """Who `would_run` for the emit in `title`, in order. It prints as a report.

    `near_misses` says why others just miss it, and `retained` shows the news kept there, if any.
    """

    title: str
    would_run: Listing
    near_misses: tuple[str, ...]
    retained: str | None = None

    def __str__(self) -> str:
        lines = [
            f"{self.title} would run:" if self.would_run else f"Nobody would hear {self.title}."
        ]
        lines += [f"  {number}. {info}" for number, info in enumerate(self.would_run, 1)]
        if self.retained is not None:
            lines.append(f"A handler that begins to hear gets the retained {self.retained}.")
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
    """Say which listeners an emit would run, and why others just miss it. Nothing is called."""
    cls = type(message_type) if isinstance(message_type, Message) else message_type
    address = choose_address(cls, target, source)
    kind = kind_of(cls) or Message
    bus = chosen_bus(bus)
    registry, key, title = registry_of(bus), None, cls.__name__
    if address is not OMITTED:
        check_address(address)
        key = registry.resolver.resolve(address, kind)
        if key is None:
            miss = "The target was emptied by remove_node(), so the emit returns False."
            return Explanation(f"{title} at a removed node", Listing(), (miss,))
        word = "at" if kind is TargetedMessage else "from"
        title = f"{title} {word} {registry.resolver.describe(key)}"
    running, misses = hearers_and_misses(registry, cls, key, other_buses(registry))
    kept = kept_at(registry, cls, key)
    return Explanation(
        title, listing_of(running, registry), (*misses,), brief(kept.edition[0]) if kept else None
    )

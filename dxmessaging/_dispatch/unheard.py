"""The messages that some listeners have yet to hear: those in mid-emit, and the waiting posts."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from .._core.messages import Message, Query, is_retained
from .._registry.entries import Entry
from .._registry.plans import Guard
from .._registry.registry import Registry
from .news import kept_at
from .planning import all_entries, listener_behind
from .posts import PostQueue, nobody_else
from .stack import is_emit


class Unheard(NamedTuple):
    message: Message
    key: object
    listeners: list[Entry]
    is_open: bool
    """Whether it is also for the listeners that register before it is delivered."""


def in_mid_emit(registry: Registry) -> Iterator[Unheard]:
    """On this thread, innermost first."""
    frame: FrameType | None = sys._getframe()
    inner = ["", ""]  # the names of the last two functions
    while frame is not None:
        if is_emit(frame) and (plan := (own := frame.f_locals).get("plan")):
            message, key = own["message"], getattr(own.get("place"), "_key", None)
            is_intercepting = inner[1] == "_intercept" and inner[0] != "_redirect"
            has_begun = "call" in own or is_intercepting
            if has_begun and plan.channel.registry is registry and not isinstance(message, Query):
                kept = kept_at(registry, type(message), key) if is_retained(type(message)) else None
                if is_intercepting or kept is None or kept.edition[0] is message:  # not overtaken
                    yield Unheard(message, key, _later_listeners(own), False)
        inner, frame = [inner[1], frame.f_code.co_name], frame.f_back


def _later_listeners(own: dict[str, Any]) -> list[Entry]:
    """`own` are the variables of a function that is emitting."""
    plan, turn = own["plan"], -1
    steps = [(own["members"][w] if type(w) is int else w, rule) for w, _, _, rule in plan.receivers]
    entries: list[Entry] = [who._entry_for(rule) for who, rule in steps]
    if "who" in own:
        turn = steps.index((own["who"], own["rule"]))
    elif type(call := own.get("call")) is Guard:
        turn = plan.receivers.index(call.args[-1])
    elif call is not None:
        call = listener_behind(call)
        # The component that is being called may have ended, and then has only its function.
        listeners = [each.listener for each in entries]
        turn = listeners.index(call if call in listeners else call.__func__)
    return [each for each in entries[turn + 1 :] if each.is_live()]


def waiting(registry: Registry, posts: PostQueue) -> Iterator[Unheard]:
    resolver = registry.resolver
    for post in [*posts.waiting]:
        key = posts.key_of(post)
        listeners = [*posts.listeners_of(post, key)]
        # Its source may have moved or died, and those who listened there still hear it.
        present = {
            each.age for each in all_entries(registry, type(post.message), key, post.message)
        }
        is_usual = present.issuperset(each.age for each in listeners) and not resolver.is_dead(key)
        yield Unheard(post.message, key, listeners, is_usual and post.only is not nobody_else)

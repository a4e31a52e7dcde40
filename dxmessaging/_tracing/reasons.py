"""Explains near misses: the listeners that almost hear an emit, and why they do not."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial

from .._core.errors import AddressError
from .._core.listeners import name_of
from .._core.messages import TargetedMessage
from .._core.rules import Role
from .._core.text import brief
from .._dispatch.planning import all_entries
from .._registry.entries import Entry
from .._registry.log import describe_entry
from .._registry.registry import Registry

_MOST_SHOWN = 20


def hearers_and_misses(
    registry: Registry, cls: type, key: object, others: Iterable[tuple[str, Registry]]
) -> tuple[list[Entry], list[str]]:
    """The entries that would run, and the near misses. `others` are other buses, with names."""
    reached = all_entries(registry, cls, key, None)
    misses = Counter(_near_misses(registry, cls, key, reached))
    for where, other in others:
        for entry in all_entries(other, cls, key, None):
            if entry.rule.role is not Role.ACCEPT_ALL:
                misses[_miss_line(entry, other, f"it is on {where}")] += 1
    lines = [miss if count == 1 else f"{miss} ({count} times)" for miss, count in misses.items()]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN:,} more"]
    return [entry for entry in reached if entry.is_live()], lines


def why_not_one_answer(
    registry: Registry,
    others: Iterable[tuple[str, Registry]],
    answers: list[tuple[Entry, object]],
    stopped: bool,
    query: object,
    target: object,
) -> str:
    """The text of the error for a question that got no answer, or more than one."""
    resolver = registry.resolver
    try:
        key = resolver.resolve(target, TargetedMessage)
    except AddressError:
        # A handler has removed the node that the target's path led to.
        key = None
    asked = f"{brief(query)} at {'a removed node' if key is None else resolver.describe(key)}"
    if answers:
        lines = [f"{name_of(entry.listener)}: {brief(answer)}" for entry, answer in answers]
        return _with_bullets(
            f"{asked} got {len(answers)} answers. Use ask_all, or ask one component.", lines
        )
    fix = "Pass default= if that may happen."
    if key is None or resolver.is_dead(key):
        return f"{asked} got no answer, because that is destroyed. {fix}"
    running, lines = hearers_and_misses(registry, type(query), key, others)
    if stopped:
        return _with_bullets(f"{asked} was cancelled by an interceptor. {fix}", lines)
    silent = [
        _miss_line(entry, registry, "it returned None") for entry in running if entry.rule.answers
    ]
    return _with_bullets(f"Nobody answered {asked}. {fix}", silent + lines)


def _with_bullets(heading: str, lines: list[str]) -> str:
    return "\n  - ".join([heading, *lines[: _MOST_SHOWN + 1]])


def _near_misses(registry: Registry, cls: type, key: object, reached: list[Entry]) -> Iterator[str]:
    """A line for each listener that is disabled, may intercept, or has a near address or class."""
    resolver = registry.resolver
    for entry in reached:
        if not entry.owner._hearing:
            why = resolver.why_disabled(entry.owner._subject) or "its token is disabled"
            yield _miss_line(entry, registry, why)
        elif entry.rule.role is Role.INTERCEPTOR:
            why = "it stands in the way, and may cancel, replace or redirect"
            yield _miss_line(entry, registry, why)
    reached_ages = {entry.age for entry in reached}
    near_miss = cache(partial(resolver.near_misses, key))
    for entry in registry.entries():
        if entry.age in reached_ages:
            continue
        heard = entry.rule.message_type
        if issubclass(cls, heard):
            for place in entry.keys or (entry.pattern,):
                if reason := near_miss(place):
                    # A `wait_for` listens at its node and at its component, and one is enough.
                    if all(entry.listener != each.listener for each in reached):
                        yield _miss_line(entry, registry, reason)
                    break
        elif _hears_key(entry, key) and (reason := _why_another_class(heard, cls)):
            yield _miss_line(entry, registry, reason)


def _hears_key(entry: Entry, key: object) -> bool:
    if entry.keys:
        return key in entry.keys
    return entry.pattern is None or entry.pattern.matches(key, None)


def _why_another_class(heard: type, sent: type) -> str | None:
    """Why a listener for `heard` misses `sent`, if the two classes are easily confused."""
    name, module = heard.__name__, heard.__module__
    if issubclass(heard, sent):
        return f"it listens only for the subclass {name}"
    current: object = sys.modules.get(module)
    for part in heard.__qualname__.split("."):
        current = getattr(current, part, None)
    if isinstance(current, type) and any(
        (base.__module__, base.__qualname__) == (module, heard.__qualname__)
        for base in sent.__mro__
    ):
        if current is heard:
            trouble = f"the sender still uses the old {name}. Reload the sender's module too"
        else:
            trouble = (
                f"it waits for the old {name}. Reload the listener's module too and register or "
                "attach it again"
            )
        return (
            f"{module} was reloaded, and {trouble}, or keep message classes in a module that is "
            "never reloaded"
        )
    if name == sent.__name__:
        return f"it listens for another class of that name, from {module}"
    return None


def _miss_line(entry: Entry, registry: Registry, reason: str) -> str:
    return f"{describe_entry(entry, registry.resolver, enabled=True)}: {reason}"

"""The part of a registration that does not depend on who listens or where."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from numbers import Real
from typing import TYPE_CHECKING

from .messages import (
    OMITTED,
    BroadcastMessage,
    Message,
    Query,
    TargetedMessage,
    UntargetedMessage,
    kind_of,
)
from .text import brief


class Role(Enum):
    """The step of an emit in which a listener runs.

    In order: `INTERCEPTOR`, `ACCEPT_ALL`, `HANDLER` and `POST_PROCESSOR`.
    """

    INTERCEPTOR = "interceptor"
    ACCEPT_ALL = "global accept-all"
    HANDLER = "handler"
    POST_PROCESSOR = "post-processor"

    if not TYPE_CHECKING:
        # Enum's own hash is written in Python, and would slow every registration.
        __hash__ = object.__hash__


# Reading an Enum's member is slow on Python 3.11.
INTERCEPTOR, ACCEPT_ALL, HANDLER, POST_PROCESSOR = Role

CHECKED = -1
"""In place of an arity, for a listener that needs more than a call: it runs once, or is traced."""
_STEPS = {role: step for step, role in enumerate(Role)}


def check_priority(priority: float, name: str) -> float:
    if not (isinstance(priority, Real) and priority == priority):
        raise TypeError(f"{name} must be a number, not {priority!r}. Lower runs first.")
    return priority


class Rule:
    """How a listener listens. All instances of a class share the rules that it declares."""

    __slots__ = ("answers", "arity", "form", "message_type", "once", "priority", "role", "step")

    answers: bool
    arity: int
    form: int
    message_type: type[Message]
    once: bool
    priority: int
    role: Role
    step: int

    def __init__(
        self, role: Role, message_type: type[Message], priority: int, once: bool, arity: int
    ) -> None:
        if type(priority) is not int:
            check_priority(priority, "priority")
        self.role = role
        self.step = _STEPS[role]
        self.message_type = message_type
        self.answers = role is HANDLER and issubclass(message_type, Query)
        self.priority = priority
        self.once = once
        self.arity = arity
        self.form = CHECKED if once else arity


shared_rule: Callable[[Role, type, int, bool, int], Rule] = lru_cache(maxsize=1024)(Rule)
"""Most registrations are alike, and a rule each would double what the collector has to visit."""

_KEYWORDS = {TargetedMessage: "target", BroadcastMessage: "source"}


def choose_address(
    message_type: object, target: object, source: object, advice: str = ""
) -> object:
    """The one of `target` and `source` that the class needs, or OMITTED if it needs neither."""
    kind = kind_of(message_type)
    if kind is None or not isinstance(message_type, type):
        raise TypeError(_not_a_message_class(message_type))
    name = message_type.__name__
    if kind is UntargetedMessage:
        if target is OMITTED and source is OMITTED:
            return OMITTED
        raise TypeError(f"{name} is an UntargetedMessage: leave out target= and source=.")
    address, other = (target, source) if kind is TargetedMessage else (source, target)
    if address is OMITTED or other is not OMITTED:
        keyword = _KEYWORDS[kind]
        raise TypeError(
            f"{name} is a {kind.__name__}: give it {keyword}= and no other address. "
            f"A listener can hear them all with {keyword}=ANY.{advice.format(keyword)}"
        )
    return address


def _not_a_message_class(value: object) -> str:
    if value is Message:
        return "Message is of no kind. To hear everything, use register_global_accept_all."
    if isinstance(value, Message):
        name = type(value).__name__
        return f"Listen for the class {name}, not for an instance: write {name}, not {name}(...)."
    return (
        "Expected a subclass of UntargetedMessage, TargetedMessage or BroadcastMessage, "
        f"not {brief(value)}. The message class comes first, then the listener."
    )

"""Looks up retained news, and gives it to those who have begun to hear."""

from __future__ import annotations

from collections.abc import Callable

from .._core.addresses import ANY, check_address
from .._core.messages import (
    OMITTED,
    BroadcastMessage,
    Message,
    TargetedMessage,
    is_retained,
    kind_of,
)
from .._core.rules import choose_address
from .._registry.kept import Kept
from .._registry.plans import in_calling_order
from .._registry.registry import Account, Registry


def kept_from(registry: Registry, message_type: type[Message], source: object) -> list[Kept]:
    if source is OMITTED and kind_of(message_type) is BroadcastMessage:
        raise TypeError(f"{message_type.__name__} is kept for each source: say which with source=.")
    address = choose_address(message_type, OMITTED, source)
    if not is_retained(message_type):
        raise TypeError(f"{message_type.__name__} is never kept. Put @retained on its class.")
    if address is ANY:
        return list(registry.news.by_type.get(message_type, {}).values())
    key = None
    if address is not OMITTED:
        check_address(address)
        if (key := registry.resolver.resolve(address, TargetedMessage)) is None:
            return []
    return [kept] if (kept := registry.news.get(message_type, key)) else []


def catch_up(registry: Registry, token: Account, emit_to: Callable[..., object]) -> None:
    """Give a token's listeners what they are owed, oldest first."""
    with registry.lock:
        debts = registry.owing.pop(token, [])
    places = {entry: n for n, entry in enumerate(in_calling_order({d.entry for d in debts}))}
    debts.sort(key=lambda debt: (debt.serial, places[debt.entry]), reverse=True)
    try:
        while debts:
            serial, kept, entry = debts.pop()
            if kept.serial == serial:  # or it has been replaced, and heard as that happened
                emit_to((entry,), kept.message, kept.key, is_new=False)
    finally:
        for serial, kept, entry in debts:
            if kept.serial == serial:
                kept.note_missed(entry)

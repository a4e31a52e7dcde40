"""The three kinds of message."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from .text import brief

if TYPE_CHECKING:
    from .._bus import MessageBus


class Addressed(Protocol):
    def emit_at(self, message: TargetedMessage, target: object, /) -> bool: ...
    def emit_from(self, message: BroadcastMessage, source: object, /) -> bool: ...


class _Current:
    """Holds the global bus where the messages' own methods reach it without a call."""

    __slots__ = ("addressed", "bus")
    bus: MessageBus
    addressed: Addressed  # that bus or, while an engine is connected to another, what chooses


current = _Current()


class _Omitted:
    def __repr__(self) -> str:
        return "<omitted>"


OMITTED: Any = _Omitted()


class Message:
    """The common base of the three kinds. Subclass one of them, not this."""

    __slots__ = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__ != __name__ and sum(issubclass(cls, kind) for kind in KINDS) != 1:
            raise TypeError(
                f"{cls.__name__} must have exactly one of UntargetedMessage, TargetedMessage "
                "and BroadcastMessage as a base."
            )

    if not TYPE_CHECKING:
        # Hidden from type checkers, so that they flag the wrong emit too.
        def emit(self=OMITTED, *args, **kwargs):
            reject_message(self)

        emit_at = emit_from = emit


class UntargetedMessage(Message):
    """A message for everyone, such as "the game is paused"."""

    __slots__ = ()

    def emit(self, bus: MessageBus | None = None) -> bool:
        """Deliver this on `bus`, or on the global bus. See `MessageBus.emit`."""
        try:
            return (current.bus if bus is None else bus).emit(self)
        except AttributeError:
            _check_bus(bus, "emit")
            raise


class TargetedMessage(Message):
    """A command sent to something, such as "take 5 damage"."""

    __slots__ = ()

    def emit_at(self, target: object, bus: MessageBus | None = None) -> bool:
        """Deliver this to `target` on `bus`, or on the global bus. See `MessageBus.emit`."""
        try:
            return (current.addressed if bus is None else bus).emit_at(self, target)
        except AttributeError:
            _check_bus(bus, "emit_at")
            raise


class BroadcastMessage(Message):
    """News sent from something, such as "I died"."""

    __slots__ = ()

    def emit_from(self, source: object, bus: MessageBus | None = None) -> bool:
        """Deliver this from `source` on `bus`, or on the global bus. See `MessageBus.emit`."""
        try:
            return (current.addressed if bus is None else bus).emit_from(self, source)
        except AttributeError:
            _check_bus(bus, "emit_from")
            raise


# `Damage.emit_at(orc)` is an argument short. These defaults let it reach the bus, which names
# the fix, at no cost to a correct call.
UntargetedMessage.emit.__defaults__ = (OMITTED, None)
TargetedMessage.emit_at.__defaults__ = (OMITTED, OMITTED, None)
BroadcastMessage.emit_from.__defaults__ = (OMITTED, OMITTED, None)

KINDS: dict[type[Message], str] = {
    UntargetedMessage: "emit()",
    TargetedMessage: "emit_at(target)",
    BroadcastMessage: "emit_from(source)",
}


def kind_of(message_type: object) -> type[Message] | None:
    """Which of the three kinds a class is, if any."""
    if isinstance(message_type, type):
        for kind in KINDS:
            if issubclass(message_type, kind):
                return kind
    return None


def reject_message(message: object) -> NoReturn:
    """Raise the TypeError for something that was emitted in the wrong way."""
    if kind := kind_of(type(message)):
        name = type(message).__name__
        raise TypeError(f"{name} is of the kind {kind.__name__}: send it with {KINDS[kind]}.")
    if isinstance(message, type) and (kind := kind_of(message)):
        name = message.__name__
        raise TypeError(f"{name} is a class: send an instance, as in {name}(...).{KINDS[kind]}.")
    raise TypeError(
        f"Expected an instance of an UntargetedMessage, TargetedMessage or BroadcastMessage "
        f"class, not {brief(message)}. If you called the method on the class, call it on an "
        "instance: Damage(5).emit_at(orc), not Damage.emit_at(orc)."
    )


def _check_bus(bus: object, method: str) -> None:
    if bus is not None and not hasattr(bus, method):
        raise TypeError(
            f"The last argument of {method}() is a MessageBus, not {brief(bus)}. Put data in the "
            "message's fields, and use a TargetedMessage to send to something."
        ) from None

"""The three kinds of message."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, overload

from .text import brief

if TYPE_CHECKING:
    from .._bus import MessageBus


A_co = TypeVar("A_co", covariant=True)
D = TypeVar("D")
M = TypeVar("M", bound="type[UntargetedMessage] | type[BroadcastMessage]")


class _Current:
    """Holds the global bus where the messages' own methods reach it without a call."""

    __slots__ = ("ask", "bus", "choose", "emit_at", "emit_from")
    bus: MessageBus
    choose: Callable[[Message, object], MessageBus]  # picks the bus for an emit that names none
    # The global bus's methods. While a scene is open on another bus, they pick one by address.
    emit_at: Callable[[Any, object], bool]
    emit_from: Callable[[Any, object], bool]
    ask: Callable[[Any, object, Any], bool]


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
            return (current.emit_at if bus is None else bus._emit_at)(self, target)
        except AttributeError:
            _check_bus(bus, "emit_at")
            raise


class BroadcastMessage(Message):
    """News sent from something, such as "I died"."""

    __slots__ = ()

    def emit_from(self, source: object, bus: MessageBus | None = None) -> bool:
        """Deliver this from `source` on `bus`, or on the global bus. See `MessageBus.emit`."""
        try:
            return (current.emit_from if bus is None else bus._emit_from)(self, source)
        except AttributeError:
            _check_bus(bus, "emit_from")
            raise


class Query(TargetedMessage, Generic[A_co]):
    """A question, such as "can you afford this?". Its handlers answer with their return value.

    None is no answer; 0 and False are answers.
    """

    __slots__ = ()

    @overload
    def ask(self, target: object, *, bus: MessageBus | None = None) -> A_co: ...
    @overload
    def ask(self, target: object, *, default: D, bus: MessageBus | None = None) -> A_co | D: ...
    def ask(self, target: object, *, default: Any = OMITTED, bus: MessageBus | None = None) -> Any:
        """The one answer. Several raise AnswerError, and so does none unless there is a default."""
        answers: list[Any] = []
        try:
            ask = current.ask if bus is None else bus._ask
        except AttributeError:
            _check_bus(bus, "ask")
            raise
        passed = ask(self, target, answers)
        if len(answers) == 1:
            return answers[0][2]
        bus = bus or current.choose(self, target)
        return bus._without_one_answer(answers, passed, self, target, default)

    def ask_all(self, target: object, *, bus: MessageBus | None = None) -> list[A_co]:
        """Every answer, in calling order."""
        _check_bus(bus, "ask_all")
        answers: list[Any] = []
        (current.ask if bus is None else bus._ask)(self, target, answers)
        return [answer for _, _, answer in answers]


@overload
def retained(cls: M, /) -> M: ...
@overload
def retained(*, saved: bool) -> Callable[[M], M]: ...
def retained(cls: Any = OMITTED, /, *, saved: bool = True) -> Any:
    """Mark an untargeted or broadcast class, and its subclasses, as state.

    A bus keeps the last one from each source, and gives it to each handler that begins to hear.
    With `saved=False`, as for a volume setting, saving and loading a game leave it alone.
    """
    if cls is OMITTED:
        return partial(retained, saved=saved)
    if kind_of(cls) not in (UntargetedMessage, BroadcastMessage):
        raise TypeError(
            f"@retained is for an UntargetedMessage or a BroadcastMessage class, not {brief(cls)}. "
            "A command is not state: broadcast what it has changed."
        )
    setattr(cls, "__dx_retained__", bool(saved))  # noqa: B010
    return cls


def is_retained(message_type: type) -> bool:
    return hasattr(message_type, "__dx_retained__")


def is_saved_news(message_type: type) -> bool:
    return getattr(message_type, "__dx_retained__", False)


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
_OF_A_COMPONENT: dict[type[Message], str] = {
    UntargetedMessage: "self.emit(message)",
    TargetedMessage: "self.send(message, target)",
    BroadcastMessage: "self.broadcast(message)",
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
    if isinstance(message, Query):
        name = type(message).__name__
        raise TypeError(f"{name} is a Query, whose answer would be lost: write .ask(target).")
    if kind := kind_of(type(message)):
        name = type(message).__name__
        own = _OF_A_COMPONENT[kind]
        raise TypeError(
            f"{name} is of the kind {kind.__name__}: send it with {KINDS[kind]}, or from a "
            f"component with {own}."
        )
    if isinstance(message, type) and (kind := kind_of(message)):
        name = message.__name__
        raise TypeError(f"{name} is a class: send an instance, as in {name}(...).{KINDS[kind]}.")
    raise TypeError(
        f"Expected an instance of an UntargetedMessage, TargetedMessage or BroadcastMessage "
        f"class, not {brief(message)}. The message comes before its address. If you called the "
        "method on the class, call it on an instance: Damage(5).emit_at(orc), not "
        "Damage.emit_at(orc)."
    )


def _check_bus(bus: object, method: str) -> None:
    if bus is not None and not hasattr(bus, "_targeted"):
        raise TypeError(
            f"The last argument of {method}() is a MessageBus, not {brief(bus)}. "
            "Put data in the message's fields, and use a TargetedMessage to send to something."
        ) from None

"""The decorators that declare a component's method as a listener."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from inspect import isfunction
from typing import Any, Final, Generic, ParamSpec, Protocol, TypeVar, overload

from dxmessaging import (
    ANY,
    BroadcastMessage,
    Message,
    Redirect,
    TargetedMessage,
    UntargetedMessage,
)
from dxmessaging._for_bridge import OMITTED, brief, check_address, choose_address
from dxmessaging.engine import RelativeAddress, Role

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
M = TypeVar("M")
M_contra = TypeVar("M_contra", contravariant=True)
V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)
U = TypeVar("U", bound=UntargetedMessage)
T = TypeVar("T", bound=TargetedMessage)
B = TypeVar("B", bound=BroadcastMessage)


class _Own(RelativeAddress):
    """The addresses that differ from one component to the next. Saves store this class's name."""

    OWN_NODE = "OWN_NODE"
    SELF = "SELF"


OWN_NODE: Final = _Own.OWN_NODE
"""In a declaration or `self.token`: the node that the component is attached to."""
SELF: Final = _Own.SELF
"""In a declaration or `self.token`: the component alone."""
OWN_NODE_ADVICE = " For its own node, write {}=OWN_NODE."


@dataclass(frozen=True, eq=False)
class Mark:
    """One use of a decorator."""

    role: Role
    message_type: type[Message]
    addresses: tuple[object, ...]
    priority: int
    once: bool


def marks_on(function: object) -> tuple[Mark, ...]:
    return getattr(function, "_dx_marks", ()) if isfunction(function) else ()


# Each protocol asks two things of a method: that it takes the message, and what its own signature
# is. The decorator hands the signature back whole, which is what lets declarations stack.
class _TakesNothing(Protocol[P, R_co, V_co]):
    """A method with no parameter but `self`."""

    @overload
    def __call__(self, component: Any, /) -> V_co: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class _TakesMessage(Protocol[P, R_co, M_contra, V_co]):  # pyright: ignore[reportInvalidTypeVarUse]
    """A method that takes the message."""

    @overload
    def __call__(self, component: Any, message: M_contra, /) -> V_co: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class _TakesAddress(Protocol[P, R_co, M_contra, V_co]):  # pyright: ignore[reportInvalidTypeVarUse]
    """A method that takes the message and its address."""

    @overload
    def __call__(self, component: Any, message: M_contra, address: Any, /) -> V_co: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class Decorator(Generic[M, V]):
    """Marks a method that takes the message `M` and returns `V`."""

    def __init__(self, mark: Mark) -> None:
        self._mark = mark

    @overload
    def __call__(self, method: _TakesAddress[P, R, M, V], /) -> Callable[P, R]: ...
    @overload
    def __call__(self, method: _TakesMessage[P, R, M, V], /) -> Callable[P, R]: ...
    @overload
    def __call__(self, method: _TakesNothing[P, R, V], /) -> Callable[P, R]: ...
    def __call__(self, method: Any, /) -> Any:
        if not isfunction(method):
            raise TypeError(
                f"Only a plain method can be declared as a listener, not {brief(method)}."
            )
        vars(method)["_dx_marks"] = (self._mark, *marks_on(method))
        return method


def addresses_for(message_type: object, target: object, source: object) -> tuple[object, ...]:
    """Where a component listens. An untargeted message is heard at ANY."""
    targeted = isinstance(message_type, type) and issubclass(message_type, TargetedMessage)
    if targeted and target is OMITTED and source is OMITTED:
        return OWN_NODE, SELF
    address = choose_address(message_type, target, source, OWN_NODE_ADVICE)
    if address is OMITTED or address is ANY:
        return (ANY,)
    if address is not OWN_NODE and address is not SELF:
        check_address(address)
    return (address,)


def _declare(
    role: Role, message_type: Any, target: object, source: object, priority: int, once: bool
) -> Decorator[Any, Any]:
    if isfunction(message_type):
        raise TypeError("The decorator needs the message class, as in @handles(Damage).")
    addresses = addresses_for(message_type, target, source)
    return Decorator(Mark(role, message_type, addresses, priority, once))


@overload
def handles(
    message_type: type[U], *, priority: int = 0, once: bool = False
) -> Decorator[U, object]: ...
@overload
def handles(
    message_type: type[T], *, target: object = ..., priority: int = 0, once: bool = False
) -> Decorator[T, object]: ...
@overload
def handles(
    message_type: type[B], *, source: object, priority: int = 0, once: bool = False
) -> Decorator[B, object]: ...
def handles(
    message_type: type[Message],
    *,
    target: object = OMITTED,
    source: object = OMITTED,
    priority: int = 0,
    once: bool = False,
) -> Decorator[Any, Any]:
    """Declare a method as a handler. The parameters are as for a token's `register`.

    A targeted class with no `target=` is heard at both `OWN_NODE` and `SELF`. Text is a standing
    pattern. An `async def` method is started as a coroutine that the component owns.
    """
    return _declare(Role.HANDLER, message_type, target, source, priority, once)


@overload
def intercepts(
    message_type: type[U], *, priority: int = 0, once: bool = False
) -> Decorator[U, U | bool | Redirect | None]: ...
@overload
def intercepts(
    message_type: type[T], *, target: object = ..., priority: int = 0, once: bool = False
) -> Decorator[T, T | bool | Redirect | None]: ...
@overload
def intercepts(
    message_type: type[B], *, source: object, priority: int = 0, once: bool = False
) -> Decorator[B, B | bool | Redirect | None]: ...
def intercepts(
    message_type: type[Message],
    *,
    target: object = OMITTED,
    source: object = OMITTED,
    priority: int = 0,
    once: bool = False,
) -> Decorator[Any, Any]:
    """Declare a method as an interceptor. The parameters are as for `handles`."""
    return _declare(Role.INTERCEPTOR, message_type, target, source, priority, once)


@overload
def post_processes(
    message_type: type[U], *, priority: int = 0, once: bool = False
) -> Decorator[U, object]: ...
@overload
def post_processes(
    message_type: type[T], *, target: object = ..., priority: int = 0, once: bool = False
) -> Decorator[T, object]: ...
@overload
def post_processes(
    message_type: type[B], *, source: object, priority: int = 0, once: bool = False
) -> Decorator[B, object]: ...
def post_processes(
    message_type: type[Message],
    *,
    target: object = OMITTED,
    source: object = OMITTED,
    priority: int = 0,
    once: bool = False,
) -> Decorator[Any, Any]:
    """Declare a method as a post-processor. The parameters are as for `handles`."""
    return _declare(Role.POST_PROCESSOR, message_type, target, source, priority, once)

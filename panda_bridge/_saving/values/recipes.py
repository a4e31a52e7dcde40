"""Takes apart, and makes again, the objects that work holds and that are not plain data.

Each has a recipe's name, the parts that it is made from, and a state that it is given afterwards.
Only the state may lead back to the object itself.
"""

from __future__ import annotations

import builtins
import gc
import sys
from ast import literal_eval
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count, cycle
from random import Random
from types import CellType, FunctionType
from typing import Any, NamedTuple

from panda3d.core import NodePath, NodePathCollection

import dxmessaging
from dxmessaging._for_bridge import is_vector

from ..._inner_seam import Handle, WorkCancelled, work


class TakenApart(NamedTuple):
    recipe: str
    parts: list[Any]
    state: list[Any] | None = None


class Recipe(NamedTuple):
    make: Callable[..., Any]
    set_state: Callable[..., object] | None = None


ERRORS: dict[str, type] = {
    cls.__name__: cls
    for cls in (
        *vars(builtins).values(),
        *vars(dxmessaging).values(),
        CancelledError,
        WorkCancelled,
    )
    if isinstance(cls, type) and issubclass(cls, Exception)
}
"""The exception classes that a file may name, beside the game's own."""
_ITERATORS: dict[object, str] = {
    f: f.__name__ for f in (iter, reversed, enumerate, zip, map, filter)
}
_DEQUE_ITERATORS: tuple[type, ...] = (type(iter(deque())), type(reversed(deque())))


def _is_ursinas_vector(cls: object) -> bool:
    return isinstance(cls, type) and is_vector(cls) and cls.__module__.startswith("ursina.")


def has_a_recipe(cls: type) -> bool:
    if cls is Random or _is_ursinas_vector(cls):
        return True
    is_pythons = cls.__module__ in ("builtins", "collections", "_collections", "itertools")
    is_iterator = is_pythons and hasattr(cls, "__next__") and not hasattr(cls, "send")
    return is_iterator or issubclass(
        cls, CellType | range | BaseException | suppress | NodePathCollection
    )


def take_apart(value: Any) -> TakenApart | None:
    """None for an iterator that cannot be read without using it up."""
    if type(value) is CellType:
        with suppress(ValueError):  # its variable has not been set
            return TakenApart("cell", [], [value.cell_contents])
        return TakenApart("cell", [])
    if isinstance(value, Handle):
        result, error = work.outcome_of(value)
        return TakenApart("ended", [result, error])
    if isinstance(value, BaseException):
        own = {name: part for name, part in vars(value).items() if name != "__notes__"}
        return TakenApart("error", [type(value)], [value.args, own])
    if type(value) is range:
        return TakenApart("range", [value.start, value.stop, value.step])
    if type(value) is suppress:
        return TakenApart("suppress", [*vars(value)["_exceptions"]])
    if type(value) is NodePathCollection:
        return TakenApart("nodes", [*value])
    if type(value) is Random:
        _, numbers, gauss = value.getstate()
        return TakenApart("random", [numbers, gauss])
    if _is_ursinas_vector(type(value)):
        return TakenApart("ursina", [type(value).__module__, type(value).__name__, *value])
    return _iterator_parts(value)


def _iterator_parts(iterator: Any) -> TakenApart | None:
    if type(iterator) is count:  # which shows its state only as text
        return TakenApart("count", [*literal_eval(f"({repr(iterator)[6:-1]},)")])
    if type(iterator) is cycle:
        return _cycle_parts(iterator)
    if type(iterator).__module__ == "itertools":
        return None
    try:
        make, arguments, *state = iterator.__reduce__()
    except (TypeError, RuntimeError):  # RuntimeError if its dict has changed size
        return None
    if make in _DEQUE_ITERATORS:
        return TakenApart("iter", [(*make(*arguments),)])
    if make not in _ITERATORS:
        return None
    return TakenApart(
        _ITERATORS[make], [*arguments], state if state and state[0] is not None else None
    )


def _cycle_parts(iterator: Any) -> TakenApart | None:
    """It holds the items so far, and in its first lap also their source."""
    held = [each for each in gc.get_referents(iterator) if each is not cycle]
    seen = next(each for each in held if type(each) is list)
    if len(held) == 1:  # a whole lap leaves it where it was
        return TakenApart("cycle", [[next(iterator) for _ in seen]])
    source = _iterator_parts(next(each for each in held if each is not seen))
    if source is None or source.recipe not in ("iter", "reversed"):
        return None
    rest = RECIPES[source.recipe].make(*source.parts)
    if source.state:
        rest.__setstate__(*source.state)
    return TakenApart("cycle", [[*rest, *seen]])


def _make_error(cls: Any) -> BaseException:
    if not issubclass(cls, BaseException):
        raise TypeError(f"{cls} is no exception.")
    error: BaseException = cls.__new__(cls)
    return error


def _fill_error(error: BaseException, args: tuple[object, ...], own: dict[str, object]) -> None:
    error.args = args
    vars(error).update(own)


def _make_ended(result: object, error: object) -> Handle[Any]:
    if not isinstance(error, Exception | None):
        raise TypeError("Work ends with an exception, or with none.")
    return work.ended_handle(result, error)


def _fill_function(function: FunctionType, defaults: Any, keyword_defaults: Any) -> None:
    function.__defaults__, function.__kwdefaults__ = defaults, keyword_defaults


def _make_nodes(*paths: NodePath) -> NodePathCollection:
    return NodePathCollection(paths)


def _make_random(numbers: tuple[int, ...], gauss: float | None) -> Random:
    made = Random(0)
    made.setstate((3, numbers, gauss and float(gauss)))
    return made


def _make_ursinas_vector(module: str, title: str, *numbers: float) -> object:
    if not _is_ursinas_vector(cls := getattr(sys.modules.get(module), "__dict__", {}).get(title)):
        raise LookupError(f"Ursina has no vector {title!r:.50}, or is not imported")
    return cls(*numbers)  # type: ignore[misc]


def _set_position(iterator: Any, position: object) -> None:
    iterator.__setstate__(position)


RECIPES: dict[str, Recipe] = {
    "cell": Recipe(CellType, lambda cell, value: setattr(cell, "cell_contents", value)),
    "ended": Recipe(_make_ended),
    "error": Recipe(_make_error, _fill_error),
    "function": Recipe(lambda function: function, _fill_function),
    "range": Recipe(range),
    "suppress": Recipe(suppress),
    "nodes": Recipe(_make_nodes),
    "random": Recipe(_make_random),
    "ursina": Recipe(_make_ursinas_vector),
    "count": Recipe(count),
    "cycle": Recipe(cycle),
    **{name: Recipe(make, _set_position) for make, name in _ITERATORS.items()},  # type: ignore[arg-type]
}

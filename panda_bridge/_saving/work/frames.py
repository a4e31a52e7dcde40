"""A waiting coroutine as data, and a coroutine that goes on from that data.

The new coroutine is the game's own function, with a prologue that takes its variables and its stack
and jumps to the `await`. No code is made from a file, and the data is the same on each Python.
This is the only file that knows of bytecode.
"""

from __future__ import annotations

import dis
import gc
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from inspect import CO_COROUTINE, CO_VARARGS, CO_VARKEYWORDS
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, NamedTuple
from zlib import crc32

from bytecode import Bytecode
from bytecode.instr import Instr, Label, TryBegin, TryEnd

IS_TESTED_PYTHON = sys.implementation.name == "cpython" and sys.version_info < (3, 15)

Stack = tuple[str, ...]
"""What each slot of the interpreter's stack is for.

"for" is a loop's iterator and "with" a manager's `__exit__`, which from Python 3.14 has its "self"
above it. "except" is the exception that was being handled before an `except` or `finally` block,
and "raise" the one that a `finally` will raise again. A "value" is a part of an expression.
"""
_WITH = ("with", "self") if sys.version_info >= (3, 14) else ("with",)
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")
_ORIGINAL = "_dx_original"


class CannotHold(Exception):
    """Its text says why, and what to write instead."""


class Paused(NamedTuple):
    """One coroutine function in a chain of them, each of which awaits the next."""

    function: Any
    arguments: dict[str, Any]
    """The parameters that are never read again, in case it has to begin again."""
    variables: dict[str, Any]
    """One that an inner function shares is its cell."""
    wait: int | None = None
    """Which `await` it is at, in the order of the source. None if it has not begun."""
    blocks: tuple[tuple[str, Any], ...] = ()
    """The purpose and the value of each slot of its stack."""
    shape: str = ""
    left_out: tuple[str, ...] = ()
    """The variables that have a value, and are never read again."""
    handling: BaseException | None = None


class _Await(NamedTuple):
    """One in the compiled code. The compiler copies those in a `finally` or a `while` test."""

    at: int  # the index of its GET_AWAITABLE
    number: int  # in the order of the source
    stack: Stack


class _Analysis:
    """What can be told of one function from its code."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.body: list[Any] = [*_editable(code)]
        self.slots = (*dict.fromkeys((*code.co_varnames, *code.co_cellvars)),)
        self.cells = [name for name in self.slots if name in code.co_cellvars]
        count = code.co_argcount + code.co_kwonlyargcount
        count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
        self.parameters = code.co_varnames[:count]
        self._labels = {item: at for at, item in enumerate(self.body) if type(item) is Label}
        self._handlers: list[TryBegin | None] = []
        handler = None
        for item in self.body:
            if isinstance(item, TryBegin | TryEnd):
                handler = item if isinstance(item, TryBegin) else None
            self._handlers.append(handler)

    def _after(self, at: int) -> Iterator[tuple[int, str]]:
        """Where the code may go from one index: "on", by a "jump", or by an "error"."""
        item = self.body[at]
        if (handler := self._handlers[at]) is not None:
            yield self._labels[handler.target], "error"
        if isinstance(item, Instr) and item.has_jump():
            yield self._labels[item.arg], "jump"  # type: ignore[index]
        if not (isinstance(item, Instr) and item.is_final()):
            yield at + 1, "on"

    def ahead_of(self, start: int, until_stored: str | None = None) -> Iterator[Instr]:
        """The instructions that may run after one, on the paths that do not set that variable."""
        seen, due = set(), [at for at, _ in self._after(start)]
        while due:
            if (at := due.pop()) not in seen and at < len(self.body):
                seen.add(at)
                if isinstance(item := self.body[at], Instr):
                    yield item
                if ("STORE", until_stored) not in _uses(item):
                    due += [following for following, _ in self._after(at)]

    @cached_property
    def _stacks(self) -> dict[int, Stack]:
        """The stack before each instruction that can be reached."""
        stacks: dict[int, Stack] = {}
        due: list[tuple[int, Stack]] = [(0, ())]
        while due:
            at, stack = due.pop()
            if at in stacks:
                continue
            stacks[at], item = stack, self.body[at]
            for following, way in self._after(at):
                if way == "error":
                    handler: Any = self._handlers[at]
                    caught = ("value",) * (1 + handler.push_lasti)
                    if item is handler:
                        due.append((following, stack[: handler.stack_depth] + caught))
                elif isinstance(item, Instr):
                    due.append((following, _stack_after(stack, item, way == "jump")))
                else:
                    due.append((following, stack))
        return stacks

    @cached_property
    def awaits(self) -> list[_Await | None]:
        """One for each SEND, in the order of the code. None for `async for` and `async with`."""
        starts: list[int | None] = []
        start = None
        for at, item in enumerate(self.body):
            name = getattr(item, "name", "")
            if name == "GET_AWAITABLE" and item.arg == 0 and at in self._stacks:
                start = at
            elif name == "SEND":
                starts.append(start)
                start = None
        places = {at: _place_of(self.body[at]) for at in starts if at is not None}
        in_order = sorted({*places.values()})
        return [
            None if at is None else _Await(at, in_order.index(places[at]), self._stacks[at][:-1])
            for at in starts
        ]

    def copy_to_resume(self, number: int, purposes: Stack) -> _Await | None:
        """The compiled `await` of this number that has these blocks, if there is no doubt."""
        copies = [each for each in self.awaits if each and each.number == number]
        fitting = [each for each in copies if _purposes(each.stack) == purposes]
        # A `finally` is copied for each way out of its block, and some have the same stack.
        is_certain = len(fitting) == 1 or (fitting and fitting == copies)
        return fitting[0] if is_certain and "value" not in purposes else None

    @cached_property
    def shape(self) -> str:
        """A digest of its awaits, blocks and variable names. A patch that keeps it keeps places."""
        awaits = {
            (each.number, self._awaited_name(each), *_purposes(each.stack))
            for each in self.awaits
            if each and "value" not in each.stack
        }
        return f"{crc32(repr((sorted(awaits), sorted(_variables_in(self.code)))).encode()):08x}"

    def _awaited_name(self, wait: _Await) -> str:
        """Such as "sleep" or "wait_for": the last name that was loaded below the arguments."""
        for at in range(wait.at - 1, 0, -1):
            if isinstance(item := self.body[at], Instr) and at in self._stacks:
                height = len(self._stacks[at]) + item.stack_effect(False) - len(wait.stack)
                if height <= 0:
                    break
                if height <= 2 and item.name.endswith(("_ATTR", "LOAD_METHOD", "LOAD_GLOBAL")):
                    return str(item.arg[-1] if isinstance(item.arg, tuple) else item.arg)
        return ""

    @cache  # noqa: B019
    def read_after(self, wait: _Await) -> frozenset[str]:
        """The variables whose present values may still be read."""
        if not {"locals", "vars", "eval"}.isdisjoint(self.code.co_names):
            return frozenset(self.slots)
        names = {
            name
            for name in self.slots
            if any(("LOAD", name) in _uses(item) for item in self.ahead_of(wait.at, name))
        }
        # `super()` reads the first parameter.
        return frozenset(names | {*self.slots[: "__class__" in self.code.co_freevars]})

    @cache  # noqa: B019
    def needed_after(self, wait: _Await) -> frozenset[str]:
        """With the cells that are only set again, since an inner function may read them."""
        used = {name for item in self.ahead_of(wait.at) for _, name in _uses(item)}
        return self.read_after(wait) | used.intersection(self.cells)


_analyses: dict[int, _Analysis] = {}  # by id, since equal code may be from another file


def _analysis_of(code: CodeType) -> _Analysis:
    return _analyses.get(id(code)) or _analyses.setdefault(id(code), _Analysis(code))


def _editable(code: CodeType) -> Bytecode:
    return Bytecode.from_code(code, conserve_exception_block_stackdepth=True)


def _place_of(item: Any) -> tuple[int, int]:
    return item.location.lineno or 0, item.location.col_offset or 0


def _purposes(stack: Stack) -> Stack:
    return (*(each for each in stack if each != "self"),)


def _uses(item: Any) -> list[tuple[str, str]]:
    """Each "LOAD", "STORE" or "DELETE" of a variable. Newer Pythons do two in one instruction."""
    words = getattr(item, "name", "").split("_")
    if {"FAST", "DEREF", "CLOSURE"}.isdisjoint(words):
        return []
    actions = [word for word in words if word in ("LOAD", "STORE", "DELETE")]
    names = item.arg if isinstance(item.arg, tuple) else (item.arg,)
    return [(a, getattr(name, "name", name)) for a, name in zip(actions, names, strict=True)]


def _variables_in(code: CodeType) -> set[str]:
    """With those of its comprehensions, which are its own from Python 3.12."""
    names = {*code.co_varnames, *code.co_cellvars} - {".0"}
    inner = [each for each in code.co_consts if getattr(each, "co_name", "") in _COMPREHENSIONS]
    return names.union(*map(_variables_in, inner))


def _stack_after(stack: Stack, item: Instr, jumps: bool) -> Stack:
    size, name, argument = len(stack) + item.stack_effect(jumps), item.name, item.arg
    if name == "RETURN_GENERATOR":
        return ("value",)
    if name == "FOR_ITER":
        stack = (*stack[:-1], "for")
    elif name == "BEFORE_WITH":
        stack = (*stack[:-1], *_WITH)
    elif name == "LOAD_SPECIAL" and argument == 0:  # `__enter__`, above the manager's `__exit__`
        stack = (*stack[:-3], *_WITH)
    elif name == "PUSH_EXC_INFO":
        stack = (*stack[:-1], "except", "raise")
    elif name == "SWAP" and isinstance(argument, int):
        stack = (*stack[:-argument], stack[-1], *stack[1 - argument : -1], stack[-argument])
    return (*stack, *["value"] * size)[:size]


@cache
def _await_at(analysis: _Analysis, running: _Analysis, offset: int) -> _Await:
    """`running` is of the same code, or of that with a prologue."""
    sends = [each.offset for each in dis.get_instructions(running.code) if each.opname == "SEND"]
    wait = analysis.awaits[sum(each <= offset for each in sends) - 1]
    if wait is None or "value" in wait.stack:
        raise CannotHold(
            "it awaits inside an expression, an `async for` or an `async with`. Await on a line of "
            "its own, as in `x = await self.walk()`"
        )
    if analysis.copy_to_resume(wait.number, _purposes(wait.stack)) is None:
        raise CannotHold(
            "it awaits in a `finally` that has several ways out. Await after the block"
        )
    return wait


def capture(coroutine: Any) -> Paused:
    """Of a coroutine that is waiting, or has not begun. It goes on undisturbed."""
    code, frame = coroutine.cr_code, coroutine.cr_frame
    # Only the garbage collector is shown the function, the cells and the stack, in that order.
    held = gc.get_referents(coroutine)
    function = next(each for each in held if type(each) is FunctionType and each.__code__ is code)
    function = vars(function).get(_ORIGINAL, function)
    values = dict(snapshot := frame.f_locals)
    if type(snapshot) is dict:
        snapshot.clear()  # or this copy would keep its values alive until the coroutine ends
    if not coroutine.cr_suspended:
        return Paused(function, {}, {n: v for n, v in values.items() if n not in code.co_freevars})
    if not IS_TESTED_PYTHON:
        raise CannotHold("this version of Python is too new. Use 3.11 to 3.14, or timers")
    analysis = _analysis_of(function.__code__)
    wait = _await_at(analysis, _analysis_of(code), frame.f_lasti)
    if analysis.cells:
        cells = [each for each in held if type(each) is CellType]
        values.update(zip(analysis.cells, cells, strict=False))
    needed = analysis.needed_after(wait)
    top, awaited = len(held) - 1, coroutine.cr_await
    while held[top] is not awaited:
        top -= 1
    left_out = [name for name in analysis.slots if name in values and name not in needed]
    return Paused(
        function,
        {name: _contents(values[name]) for name in left_out if name in analysis.parameters},
        {name: values[name] for name in analysis.slots if name in needed and name in values},
        wait.number,
        (*_blocks(wait.stack, held[top - len(wait.stack) : top]),) if wait.stack else (),
        analysis.shape,
        (*left_out,),
        held[-1] if "except" in wait.stack and isinstance(held[-1], BaseException) else None,
    )


def _blocks(stack: Stack, slots: list[Any]) -> Iterator[tuple[str, Any]]:
    for purpose, value in zip(stack, slots, strict=True):
        if purpose == "self":
            yield "with", value
        elif purpose != "with":
            yield purpose, value
        elif "self" not in _WITH:
            yield "with", value.__self__


def _contents(value: Any) -> Any:
    try:
        return value.cell_contents if type(value) is CellType else value
    except ValueError:  # the variable has not been set
        return None


def what_lies_ahead(frame: FrameType) -> tuple[bool, bool]:
    """Whether a running coroutine may yet await, and whether it may come to this line again."""
    if not IS_TESTED_PYTHON:
        return True, True
    analysis = _analysis_of(frame.f_code)
    compiled = [
        each for each in dis.get_instructions(frame.f_code) if each.opname != "EXTENDED_ARG"
    ]
    indices = [at for at, item in enumerate(analysis.body) if isinstance(item, Instr)]
    at = indices[sum(each.offset <= frame.f_lasti for each in compiled) - 1]
    ahead = [*analysis.ahead_of(at)]
    awaits = any(each.name in ("GET_AWAITABLE", "GET_ANEXT") for each in ahead)
    return awaits, any(each is analysis.body[at] for each in ahead)


def is_a_coroutines(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & CO_COROUTINE)


def is_coroutine_function(function: object) -> bool:
    return type(function) is FunctionType and bool(function.__code__.co_flags & CO_COROUTINE)


def keeps_its_place(
    code: CodeType, shape: str, number: int, purposes: Stack, left_out: tuple[str, ...]
) -> bool:
    """False after a patch that has changed its shape, or that reads a variable which is lost."""
    if not IS_TESTED_PYTHON or (analysis := _analysis_of(code)).shape != shape:
        return False
    wait = analysis.copy_to_resume(number, purposes)
    return wait is not None and analysis.read_after(wait).isdisjoint(left_out)


def begin_again(function: Any, values: dict[str, Any]) -> Any:
    """A new coroutine, given those of these values that are its parameters."""
    code = function.__code__
    values = {name: _contents(value) for name, value in values.items()}
    named = code.co_argcount + code.co_kwonlyargcount
    rest = iter(code.co_varnames[named:])
    extra = values.get(next(rest), ()) if code.co_flags & CO_VARARGS else ()
    keywords = {**values.get(next(rest), {})} if code.co_flags & CO_VARKEYWORDS else {}
    by_place = code.co_argcount if extra else code.co_posonlyargcount
    keywords |= {name: values[name] for name in code.co_varnames[by_place:named] if name in values}
    return function(*(values.get(name) for name in code.co_varnames[:by_place]), *extra, **keywords)


def revive(paused: Paused, awaited: object) -> Any:
    """A coroutine whose first step awaits `awaited`, at the place where `paused` waited.

    The interpreter does not check its stack or its variables, so each is made safe here.
    """
    function, analysis = paused.function, _analysis_of(paused.function.__code__)
    purposes = (*(purpose for purpose, _ in paused.blocks),)
    if paused.wait is None or (wait := analysis.copy_to_resume(paused.wait, purposes)) is None:
        raise TypeError(f"{function.__qualname__} has no such await.")
    stack = [slot for purpose, value in paused.blocks for slot in _slots_for(purpose, value)]
    stack.append(awaited)
    if "except" in purposes:
        stack += _slots_for("raise", paused.handling)
    variables = []
    for name in analysis.slots:
        value = paused.variables.get(name)
        if name not in analysis.cells:
            value = _contents(value)
        elif type(value) is not CellType:
            value = CellType(value)
        variables.append(value)
    code = _with_a_prologue(analysis, wait)
    made = FunctionType(code, function.__globals__, closure=function.__closure__)
    vars(made)[_ORIGINAL] = function
    return made(*variables, stack[::-1])


def _slots_for(purpose: str, value: Any) -> list[object]:
    if purpose == "for":
        return [iter(value)]
    if purpose == "with":
        leave = type(value).__exit__
        return [leave, value] if "self" in _WITH else [leave.__get__(value)]
    if not (isinstance(value, BaseException) or (value is None and purpose == "except")):
        raise TypeError(f"{value!r:.80} is not an exception.")
    return [value]


@cache
def _with_a_prologue(analysis: _Analysis, wait: _Await) -> CodeType:
    """Each variable becomes a parameter. The last is the stack, with its top first."""
    body, is_handling = _editable(analysis.code), "except" in wait.stack
    body.insert(wait.at, target := Label())
    prologue = [
        Instr("LOAD_FAST", "<stack>"),
        Instr("DELETE_FAST", "<stack>"),
        Instr("UNPACK_SEQUENCE", len(wait.stack) + 1 + is_handling),
        *map(Instr, ("PUSH_EXC_INFO", "POP_TOP", "POP_TOP") if is_handling else ()),
        Instr("JUMP_FORWARD", target),
    ]
    names = [getattr(item, "name", "") for item in analysis.body]
    start = names.index("RESUME") + 1
    # A variable that is a cell is given as one, and must not be put into another.
    opening = [item for item in body[:start] if getattr(item, "name", "") != "MAKE_CELL"]
    body[:start] = opening + prologue
    body.argnames, body.argcount = [*analysis.slots, "<stack>"], len(analysis.slots) + 1
    body.posonlyargcount = body.kwonlyargcount = 0
    body.flags &= ~(CO_VARARGS | CO_VARKEYWORDS)
    size = analysis.code.co_stacksize + 3
    return body.to_code(stacksize=size, compute_exception_stack_depths=False)
